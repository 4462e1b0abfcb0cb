"""Each type that pandas, Polars and Spark write to Parquet."""

import uuid
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from monitor.core.times import micros
from testbed.mirror import Mirror

MIDNIGHT = datetime(2026, 3, 9, tzinfo=UTC)
UUID = uuid.UUID(int=0xABC)


def read(folder, options=None, **columns):
    rows = {"id": ["a"], "time": [MIDNIGHT], "score": [0.75], "label": [1]} | columns
    pq.write_table(pa.table(rows), folder / "rows.parquet", **options or {})
    return Mirror({"path": folder / "rows.parquet"}).pull()


@pytest.mark.parametrize("int96", [False, True])
@pytest.mark.parametrize("zone", [None, "UTC", "America/New_York"])
@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_timestamps(tmp_path, unit, zone, int96):
    times = pa.array([MIDNIGHT, MIDNIGHT - timedelta(days=60), None], pa.timestamp(unit, zone))
    rows = {"id": ["a", "b", "c"], "score": [0.5] * 3, "label": [1] * 3}
    mirror = read(tmp_path, {"use_deprecated_int96_timestamps": int96}, time=times, **rows)
    assert mirror.column("t") == [micros(MIDNIGHT), None]


@pytest.mark.parametrize("kind", [pa.date32(), pa.date64()], ids=str)
def test_dates(tmp_path, kind):
    assert read(tmp_path, time=pa.array([MIDNIGHT.date()], kind)).column("t") == [micros(MIDNIGHT)]


@pytest.mark.parametrize(
    "scores",
    [pa.array(np.array([0.75], kind)) for kind in ("float16", "float32")]
    + [pa.array([Decimal("0.750")]), ["0.75"]],
)
def test_scores(tmp_path, scores):
    assert read(tmp_path, score=scores).column("score") == [0.75]


@pytest.mark.parametrize(
    ("ids", "expected"),
    [
        (pa.array([2**63 + 1], pa.uint64()), str(2**63 + 1)),
        (pa.array([Decimal("7.00")]), "7"),
        (pa.array(["x"], pa.large_string()), "x"),
        (pa.array(["x"]).dictionary_encode(), "x"),
        (pa.array([b"x"]), "x"),
        (pa.array([UUID.bytes], pa.uuid()), str(UUID)),
    ],
)
def test_ids(tmp_path, ids, expected):
    assert read(tmp_path, id=ids).column("id") == [expected]


@pytest.mark.parametrize(
    ("labels", "expected"), [(pa.nulls(1), None), ([np.nan], None), ([1.0], "1"), ([True], "true")]
)
def test_labels(tmp_path, labels, expected):
    assert read(tmp_path, label=labels).column("label") == [expected]
