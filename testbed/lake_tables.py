"""Delta Lake and Iceberg tables, written by their own libraries behind one interface."""

import pyarrow as pa
from deltalake import DeltaTable, write_deltalake
from pyiceberg.catalog.sql import SqlCatalog

from testbed.s3 import KEY_ID, REGION, SECRET


class Delta:
    def __init__(self, path, rows, endpoint=None, partition_by=None, **properties):
        self.path = str(path)
        self._options = endpoint and {
            "AWS_ENDPOINT_URL": endpoint,
            "AWS_ALLOW_HTTP": "true",
            "AWS_REGION": REGION,
            "AWS_ACCESS_KEY_ID": KEY_ID,
            "AWS_SECRET_ACCESS_KEY": SECRET,
        }
        configuration = {f"delta.{key}": value for key, value in properties.items()}
        self._write(rows, partition_by=partition_by, configuration=configuration)

    def _write(self, rows, **options):
        write_deltalake(self.path, rows, storage_options=self._options, **options)

    @property
    def table(self):
        return DeltaTable(self.path, storage_options=self._options)

    def append(self, rows):
        self._write(rows, mode="append", schema_mode="merge")

    def delete(self, condition):
        self.table.delete(condition)

    def replace(self, condition, rows):
        self._write(rows, mode="overwrite", predicate=condition)

    def compact(self):
        self.table.optimize.compact()


class Iceberg:
    def __init__(self, path, rows, endpoint=None, partition_by=None):
        self.path = str(path)
        properties = {}
        if endpoint:
            properties = {
                "s3.endpoint": endpoint,
                "s3.region": REGION,
                "s3.access-key-id": KEY_ID,
                "s3.secret-access-key": SECRET,
            }
        catalog = SqlCatalog("test", uri="sqlite://", **properties)
        catalog.create_namespace("ml")
        self.table = catalog.create_table("ml.rows", rows.schema, location=self.path)
        with self.table.update_spec() as spec:
            for column in partition_by or ():
                spec.add_identity(column)
        self.table.append(rows)

    def append(self, rows):
        with self.table.update_schema() as schema:
            schema.union_by_name(rows.schema)
        self.table.append(rows)

    def delete(self, condition):
        self.table.delete(condition)

    def replace(self, condition, rows):
        self.table.overwrite(rows, condition)

    def compact(self):
        self.table.overwrite(pa.table(self.table.scan().to_arrow()))
