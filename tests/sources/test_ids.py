"""Ids that a floating-point column has rounded, and ids that it holds exactly."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from monitor.core.errors import UserError
from testbed.mirror import Mirror

TIME = "2026-03-10 11:00:00"
ROUNDED = r"predictions.id: .* rounded these ids"


def table_of(database, kind, ids):
    database.run(
        f"CREATE TABLE scores (id {kind}, time TIMESTAMP NULL, score DOUBLE PRECISION, label INTEGER)"
    )
    database.run(
        "INSERT INTO scores VALUES " + ", ".join(f"({each}, '{TIME}', 0.5, 1)" for each in ids)
    )
    return Mirror({"source": "app", "table": "scores"}, url=database.url)


@pytest.mark.parametrize(("kind", "bits"), [("DOUBLE PRECISION", 53), ("FLOAT4", 24)])
def test_a_float_column_in_a_table_gives_exact_ids_or_none(database, kind, bits):
    limit = 2 ** (53 if database.kind == "sqlite" else bits)  # whose floats all have 64 bits
    exact = [7, limit // 2 + 1, limit // 2 + 2, limit // 2 + 3]
    source = table_of(database, kind, [*exact, limit + 1]).pull()
    assert set(source.column("id")) == {*map(str, exact), None}
    database.run(f"UPDATE scores SET id = id + {100 * limit}")
    with pytest.raises(UserError, match=ROUNDED):
        source.pull()


def test_long_ids_in_an_exact_column_are_kept(database):
    ids = [2**60, 2**60 + 1]
    assert set(table_of(database, "DECIMAL(30, 0)", ids).pull().column("id")) == set(map(str, ids))


@pytest.mark.parametrize(
    ("kind", "first"), [(pa.float64(), 2**53), (pa.float64(), -(2**60)), (pa.float32(), 2**24)]
)
def test_rounded_ids_in_parquet_are_refused(tmp_path, kind, first):
    ids = pa.array([float(first), float(first + 1)], kind)
    pq.write_table(
        pa.table({"id": ids, "time": [TIME] * 2, "score": [0.5] * 2, "label": [1] * 2}),
        tmp_path / "a",
    )
    with pytest.raises(UserError, match=ROUNDED):
        Mirror({"path": str(tmp_path / "a")}).pull()


@pytest.mark.parametrize(
    "text", ["1.79e+18", "1.2345678901234568E18", "9007199254740992.0", "9.007199254740992e+15"]
)
@pytest.mark.parametrize(
    "layout",
    [
        "id,time,score,label\n{},{},0.5,1\n",
        '{{"id": {}, "time": "{}", "score": 0.5, "label": 1}}\n',
    ],
)
def test_rounded_ids_in_text_are_refused(tmp_path, layout, text):
    (tmp_path / "a").write_text(layout.format(text, TIME))
    with pytest.raises(UserError, match=ROUNDED):
        Mirror({"path": str(tmp_path / "a")}).pull()


@pytest.mark.parametrize(
    "text", ["12e45", "1e18", "v1.2e18", "1790000000000000001", "1790000000000000001.5"]
)
def test_text_that_only_resembles_a_rounded_id_is_kept(tmp_path, text):
    (tmp_path / "a").write_text(f"id,time,score,label\n{text},{TIME},0.5,1\n")
    assert Mirror({"path": str(tmp_path / "a")}).pull().column("id") == [text]


def test_text_in_a_binary_column_matches_the_same_text(mysql):
    source = table_of(mysql, "BINARY(16)", ["'order-7'", "'order-0123456789'"])
    assert set(source.pull().column("id")) == {"order-7", "order-0123456789"}
