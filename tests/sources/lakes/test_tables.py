import json
import shutil
import struct
import subprocess
import sys
import zlib
from datetime import timedelta

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyiceberg.manifest import (
    DataFile,
    DataFileContent,
    FileFormat,
    ManifestContent,
    ManifestWriterV2,
)
from pyiceberg.typedef import Record
from pyroaring import BitMap64
from sklearn.metrics import precision_score

from monitor.core.errors import UserError
from monitor.core.times import micros
from testbed.lake_tables import Delta, Iceberg
from testbed.mirror import AT, Mirror
from tests.support import configure, evaluate, find

RECENT = AT - timedelta(hours=2)


def rows(ids, score=0.9, time=RECENT, **more):
    count = len(ids)
    columns = {
        "id": list(ids),
        "time": pa.array([time] * count, pa.timestamp("us", "UTC")),
        "score": [score] * count,
        "label": [int(i % 3 > 0) for i in ids],
    }
    return pa.table(columns | {name: [value] * count for name, value in more.items()})


def scores(mirror):
    return {int(i): score for i, score in mirror.pull().table("id", "score")}


@pytest.fixture(params=[Delta, Iceberg])
def kind(request):
    return request.param


@pytest.fixture(params=["disk", "s3"])
def place(request, tmp_path):
    if request.param == "disk":
        return {"path": str(tmp_path / "my table")}
    s3 = request.getfixturevalue("s3")
    return {"path": s3.new_folder(), "endpoint": s3.endpoint}


def test_each_change_reaches_the_rows_and_only_its_files_are_read(kind, place):
    table = kind(place["path"], rows([1, 2, 3]), place.get("endpoint"))
    mirror = Mirror(place)
    assert scores(mirror) == {1: 0.9, 2: 0.9, 3: 0.9}
    assert mirror.pull().read == 0
    table.append(rows([4, 5]))
    assert mirror.pull().read == 2
    table.delete("id = 4")
    assert mirror.pull().read == 1
    table.replace("id = 2", rows([2], 0.1))
    expected = {1: 0.9, 2: 0.1, 3: 0.9, 5: 0.9}
    assert scores(mirror) == expected
    assert (mirror.read, len(mirror.rows)) == (3, 4)
    table.compact()
    assert scores(mirror) == expected
    assert len(mirror.rows) == 4
    table.delete("id > 0")
    assert scores(mirror) == {}


def test_check_gives_the_figure_of_the_current_rows(kind, place, tmp_path):
    table = kind(place["path"], rows(range(60)), place.get("endpoint"))
    table.replace("id < 20", rows(range(20), 0.1))
    table.delete("id > 50")
    config = configure(tmp_path, predictions=place, labels={}, threshold=0.5)
    expected = precision_score([i % 3 > 0 for i in range(51)], [i >= 20 for i in range(51)])
    assert find(evaluate(config), "precision").value == pytest.approx(expected)


def test_partitions_and_added_columns_are_columns(kind, place):
    table = kind(place["path"], rows([1], shop="a b/%é"), place.get("endpoint"), ["shop"])
    table.append(rows([2], shop="c", output={"country": "NZ"}))
    mirror = Mirror(place | {"segments": ["shop", "output.country"]})
    assert mirror.pull().table("id", "s0", "s1") == [("1", "a b/%é", None), ("2", "c", "NZ")]
    with pytest.raises(UserError, match=r"no column 'scor'.*score"):
        Mirror(place | {"score": "scor"}).pull()


def test_files_of_old_rows_are_not_fetched(kind, s3, proxy):
    table = kind(s3.new_folder(), rows([1], time=AT - timedelta(days=60)), s3.endpoint)
    table.append(rows([2]))
    table.append(pa.concat_tables([rows([3], time=AT - timedelta(days=60)), rows([4], time=None)]))
    mirror = Mirror({"path": table.path, "endpoint": proxy.endpoint})
    assert set(scores(mirror)) == {2, 4}
    assert sum(path.endswith(".parquet") for path in proxy.take_fetched()) == 2
    mirror.pull()
    assert not any(path.endswith(".parquet") for path in proxy.take_fetched())


def test_a_copied_table_is_read_where_it_now_is(kind, tmp_path):
    table = kind(tmp_path / "written", rows([1, 2]))
    shutil.copytree(table.path, tmp_path / "copy")
    shutil.rmtree(table.path)
    assert set(scores(Mirror({"path": tmp_path / "copy"}))) == {1, 2}


def test_a_missing_data_file_is_a_failure(kind, tmp_path):
    kind(tmp_path, rows([1])).append(rows([2]))
    next(tmp_path.rglob("*.parquet")).unlink()
    with pytest.raises(UserError, match=r"cannot read .*\.parquet"):
        Mirror({"path": tmp_path}).pull()


@pytest.mark.parametrize(
    ("package", "marker", "extra"),
    [
        ("deltalake", "_delta_log/0.json", "delta"),
        ("pyiceberg", "metadata/v1.metadata.json", "iceberg"),
        ("boto3", None, "s3"),
    ],
)
def test_a_missing_extra_is_reported_with_its_command(
    tmp_path, monkeypatch, package, marker, extra
):
    place = {"path": "s3://bucket/a", "endpoint": "http://127.0.0.1:1"}
    if marker:
        (tmp_path / marker).parent.mkdir()
        (tmp_path / marker).touch()
        place = {"path": tmp_path}
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(UserError, match=rf"ontarget\[{extra}\]. Run: .* pip install {package}"):
        Mirror(place).pull()


def test_plain_files_import_no_extra(tmp_path):
    pq.write_table(rows([1]), tmp_path / "a.parquet")
    program = (
        f"import sys; from testbed.mirror import Mirror; Mirror({{'path': '{tmp_path}'}}).pull();"
        "print({'boto3', 'deltalake', 'pyiceberg'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"


def log_of(folder, version):
    return folder / "_delta_log" / f"{version:020}.json"


def action(folder, name):
    actions = map(json.loads, log_of(folder, 0).read_text().splitlines())
    return next(each[name] for each in actions if name in each)


def commit(folder, version, *actions):
    log_of(folder, version).write_text("\n".join(map(json.dumps, actions)))


def with_deletion_vector(folder, added, deleted):
    """As the protocol's "Deletion Vector Format" has it. The library only reads them."""
    bitmap = struct.pack("<I", 1681511377) + BitMap64(deleted).serialize()
    file = folder / f"vector{len(deleted)}.bin"
    size = struct.pack(">I", len(bitmap))
    file.write_bytes(b"\x01" + size + bitmap + struct.pack(">I", zlib.crc32(bitmap)))
    vector = {"storageType": "p", "pathOrInlineDv": file.as_uri(), "offset": 1}
    return added | {
        "deletionVector": vector | {"sizeInBytes": len(bitmap), "cardinality": len(deleted)}
    }


def test_delta_deletion_vectors_remove_their_rows(tmp_path):
    folder = tmp_path / "my table"
    Delta(folder, rows(range(5), shop="a b"), None, ["shop"], enableDeletionVectors="true")
    mirror = Mirror({"path": folder}).pull()
    whole = action(folder, "add")
    first = with_deletion_vector(folder, whole, [1])
    commit(folder, 1, {"remove": whole}, {"add": first})
    assert set(scores(mirror)) == {0, 2, 3, 4}
    commit(folder, 2, {"remove": first}, {"add": with_deletion_vector(folder, whole, [1, 3])})
    assert set(scores(mirror)) == {0, 2, 4}
    assert mirror.pull().read == 0


@pytest.mark.parametrize("mode", ["name", "id"])
def test_delta_columns_are_followed_through_a_rename(tmp_path, mode):
    written = rows([1], 0.2, output={"p": 0.7}, shop="a")
    Delta(tmp_path, written, None, ["shop"], **{"columnMapping.mode": mode})
    mirror = Mirror({"path": tmp_path, "segments": "shop"})
    assert mirror.pull().table("score", "s0") == [(0.2, "a")]
    metadata = action(tmp_path, "metaData")
    schema = metadata["schemaString"].replace('"score"', '"old"').replace('"output"', '"answer"')
    commit(tmp_path, 1, {"metaData": metadata | {"schemaString": schema}})
    with pytest.raises(UserError, match="no column 'score'"):
        mirror.pull()
    assert scores(Mirror({"path": tmp_path, "score": "answer.p"})) == {1: 0.7}


def test_delta_timestamps_are_instants_however_they_are_stored(tmp_path):
    Delta(tmp_path, rows([1]))
    file = next(tmp_path.glob("*.parquet"))
    pq.write_table(rows([1]), file, use_deprecated_int96_timestamps=True, store_schema=False)
    mirror = Mirror({"path": tmp_path, "timezone": "Asia/Tokyo"})
    assert mirror.pull().column("t") == [micros(RECENT)]


@pytest.mark.parametrize("feature", ["catalogManaged", "fromTheFuture"])
def test_an_unknown_delta_feature_is_refused_by_name(tmp_path, feature):
    Delta(tmp_path, rows([1]))
    versions = {"minReaderVersion": 3, "minWriterVersion": 7}
    features = {"readerFeatures": [feature], "writerFeatures": [feature]}
    commit(tmp_path, 1, {"protocol": versions | features})
    with pytest.raises(UserError, match=f"(?i)Delta Lake.*{feature[:7]}.?{feature[7:]}"):
        Mirror({"path": tmp_path}).pull()


@pytest.mark.parametrize(
    "spoil",
    [
        lambda folder: log_of(folder, 0).write_text("{}\n"),
        lambda folder: log_of(folder, 0).unlink(),
        lambda folder: log_of(folder, 1).unlink(),
        lambda folder: log_of(folder, 2).write_text(log_of(folder, 2).read_text()[:-40]),
        lambda folder: log_of(folder, 1).write_text("not JSON"),
    ],
)
def test_a_broken_delta_log_is_refused(tmp_path, spoil):
    table = Delta(tmp_path, rows([1]))
    table.append(rows([2]))
    table.append(rows([3]))
    spoil(tmp_path)
    with pytest.raises(UserError, match="cannot read the Delta Lake table"):
        Mirror({"path": tmp_path}).pull()


def test_iceberg_columns_are_followed_through_a_rename(tmp_path):
    table = Iceberg(tmp_path, rows([1], 0.2, better=0.7)).table
    mirror = Mirror({"path": tmp_path}).pull()
    table.update_schema().rename_column("score", "old").commit()
    table.update_schema().rename_column("better", "score").commit()
    assert scores(mirror) == {1: 0.7}


def test_an_iceberg_table_is_read_at_its_current_snapshot(tmp_path):
    written = Iceberg(tmp_path, rows([1]))
    first = written.table.current_snapshot().snapshot_id
    written.append(rows([2]))
    written.table.manage_snapshots().rollback_to_snapshot(first).commit()
    mirror = Mirror({"path": tmp_path})
    assert set(scores(mirror)) == {1}
    Iceberg(tmp_path, rows([3]))  # dropped and made anew, so its versions start again
    assert set(scores(mirror)) == {3}


def test_two_iceberg_commits_of_one_version_are_refused(tmp_path):
    Iceberg(tmp_path, rows([1]))
    newest = max(tmp_path.glob("metadata/*.metadata.json"))
    shutil.copy(newest, newest.with_name(f"{newest.name[:6]}00000000{newest.name[14:]}"))
    with pytest.raises(UserError, match="have the same version"):
        Mirror({"path": tmp_path}).pull()


def add_iceberg_deletes(table, file, content, monkeypatch):
    """The library only reads delete files, so its manifest writer is made to list one."""
    deletes = DataFile.from_args(
        content=content,
        file_path=str(file),
        file_format=FileFormat.PARQUET,
        partition=Record(),
        record_count=1,
        file_size_in_bytes=file.stat().st_size,
    )
    deletes.spec_id = 0
    monkeypatch.setattr(ManifestWriterV2, "content", lambda _: ManifestContent.DELETES)
    with table.transaction() as change, change.update_snapshot().fast_append() as snapshot:
        snapshot.append_data_file(deletes)


def test_iceberg_position_deletes_remove_their_rows(tmp_path, monkeypatch):
    table = Iceberg(tmp_path, rows([0, 1, 2])).table
    mirror = Mirror({"path": tmp_path}).pull()
    [task] = table.scan().plan_files()
    file = tmp_path / "data/deletes.parquet"
    pq.write_table(pa.table({"file_path": [task.file.file_path], "pos": [1]}), file)
    add_iceberg_deletes(table, file, DataFileContent.POSITION_DELETES, monkeypatch)
    assert set(scores(mirror)) == {0, 2}


def test_iceberg_equality_deletes_are_refused_by_name(tmp_path, monkeypatch):
    table = Iceberg(tmp_path, rows([0, 1, 2])).table
    file = tmp_path / "data/deletes.parquet"
    pq.write_table(pa.table({"id": [1]}), file)
    add_iceberg_deletes(table, file, DataFileContent.EQUALITY_DELETES, monkeypatch)
    with pytest.raises(UserError, match=r"Iceberg table.*equality deletes"):
        Mirror({"path": tmp_path}).pull()
