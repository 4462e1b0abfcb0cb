import re
import unicodedata

import duckdb
import pytest

from monitor.core.times import HOUR, MINUTE
from monitor.sources.base import time_formats
from monitor.sources.instants import instant
from monitor.sources.values import Column, canonical, number
from monitor.sql import quoting
from monitor.sql.dialect import SPACES
from testbed.mirror import NOW

db = duckdb.connect().execute("SET TimeZone = 'Asia/Tokyo'")


def read(reader, value, kind="VARCHAR", origin="typed", **settings):
    expression = reader(Column("v0", kind, origin), **settings)
    return db.execute(
        f"SELECT {expression} FROM (SELECT CAST({quoting.text(value)} AS {kind}) AS v0)"
    ).fetchone()[0]


def time(value, kind="VARCHAR", zone="UTC", time_format=None):
    return read(instant, value, kind, zone=zone, time_format=time_format)


@pytest.mark.parametrize(
    ("value", "kind", "expected"),
    [
        ("7", "BIGINT", "7"),
        ("7", "DOUBLE", "7"),
        ("7", "DECIMAL(9, 2)", "7"),
        ("1e16", "DOUBLE", "10000000000000000"),
        ("0.5", "FLOAT", "0.5"),
        ("nan", "DOUBLE", None),
        ("7.0", "VARCHAR", "7"),
        (" 7.00\t", "VARCHAR", "7"),
        ("007", "VARCHAR", "007"),
        ("1.10", "VARCHAR", "1.10"),
        ("9007199254740993", "VARCHAR", "9007199254740993"),
        ("NA", "VARCHAR", "NA"),
        ("\u00a0New York ", "VARCHAR", "New York"),
        ("Zu\u0308rich", "VARCHAR", "Zürich"),
        ("  ", "VARCHAR", None),
        ("", "VARCHAR", None),
        ("0A0A0A0A-0000-4000-8000-00000000000B", "VARCHAR", "0a0a0a0a-0000-4000-8000-00000000000b"),
        ("0A0A0A0A-0000-4000-8000-00000000000B", "UUID", "0a0a0a0a-0000-4000-8000-00000000000b"),
    ],
)
def test_canonical_text(value, kind, expected):
    assert read(canonical, value, kind) == expected


@pytest.mark.parametrize("origin", ["typed", "comma-separated"])
def test_the_quick_paths_agree_with_the_rule(origin):
    cores = [
        "7",
        "-7.00",
        "7,0",
        "7,000",
        "0.0",
        "-0.0",
        "07.0",
        "1.2.0",
        "a.0",
        "a b",
        "e\u0301 0",
        "ann@example.com",
        "",
    ]
    cores.append("0A0A0A0A-0000-4000-8000-00000000000B")
    whole = r"^(0|-?[1-9]\d*)(?:\.0+" + (")$" if origin == "typed" else "|,00?)$")
    for core in cores:
        expected = re.sub(whole, r"\1", unicodedata.normalize("NFC", core.lower())) or None
        padded = [text for space in ("", *SPACES) for text in (space + core, core + space)]
        query = f"SELECT DISTINCT {canonical(Column('v0', 'VARCHAR', origin))} FROM (SELECT unnest(?) AS v0)"
        assert db.execute(query, [padded]).fetchall() == [(expected,)], core


@pytest.mark.parametrize("kind", ["FLOAT", "DOUBLE", "DECIMAL(38, 30)", "VARCHAR"])
@pytest.mark.parametrize(
    "value", ["0.7", "0.8", "0.001", "12.3", "-0.35", "0.7310586", "0.00000001234"]
)
def test_a_number_of_any_type_equals_the_same_threshold(value, kind):
    assert read(number, value, kind) == float(value)


@pytest.mark.parametrize(
    ("value", "with_commas", "with_semicolons"),
    [
        ("0,7", 0.7, 0.7),
        ("0,125", 0.125, 0.125),
        ("1,234", None, 1.234),
        ("1.234,5", 1234.5, 1234.5),
        ("1,234.5", 1234.5, 1234.5),
        ("1\u202f234,5", 1234.5, 1234.5),
        ("1,5E-3", 0.0015, 0.0015),
        ("57%", 0.57, 0.57),
        ("57,5 %", 0.575, 0.575),
        ("\u22120.5", -0.5, -0.5),
        ("1,2,3", None, None),
        ("1 2", None, None),
        ("high", None, None),
    ],
)
def test_numbers_as_spreadsheets_write_them(value, with_commas, with_semicolons):
    assert read(number, value, origin="comma-separated") == with_commas
    assert read(number, value, origin="otherwise separated") == with_semicolons


@pytest.mark.parametrize(
    "value",
    [
        "2026-03-10 12:00:00",
        "2026-03-10T12:00:00Z",
        "2026-03-10t12:00:00z",
        "2026-03-10T12:00:00.000000000Z",
        "2026-03-10 12:00:00.000",
        "2026-03-10 12:00:00,000",
        " 2026-03-10 12:00 ",
        "2026/3/10 12:00",
        "2026-03-10T14:00:00+02:00",
        "2026-03-10T14:00:00.000+02:00",
        "2026-03-10T14:00+02",
        "2026-03-10 14:00:00 +0200",
        "2026-03-10 14:00:00 +0200 EET",
        "2026-03-10T02:30:00-09:30",
        "2026-03-10 12:00:00 UTC",
        "2026-03-10 12:00:00 PM",
        "20260310T120000Z",
        "20260310120000",
        "10 Mar 2026 12:00",
        "March 10, 2026 12:00 PM",
        "Tue, 10 Mar 2026 12:00:00 GMT",
        "1773144000",
        "1773144000.0",
        "1773144000,0",
        "1.773144E+12",
        "1773144000000",
        "1773144000000000",
        "1773144000000000000",
        "46091.5",
    ],
)
def test_spellings_of_one_instant(value):
    assert time(value) == NOW


@pytest.mark.parametrize(
    "value",
    [
        "10/03/2026 12:00",
        "25.03.2026",
        "01/02/03",
        "01-02-24 10:00",
        "2026-03-10 12:00:00 CST",
        "2026-13-01",
        "0",
        "x",
    ],
)
def test_an_ambiguous_or_impossible_time_is_not_read(value):
    assert time(value) is None


@pytest.mark.parametrize(
    ("value", "kind"),
    [
        ("2026-03-10 08:00:00", "VARCHAR"),
        ("2026-03-10 8:00", "VARCHAR"),
        ("2026-03-10 08:00:00", "TIMESTAMP"),
        ("2026-03-10 08:00:00", "TIMESTAMP_NS"),
        ("2026-03-10 12:00:00Z", "TIMESTAMP WITH TIME ZONE"),
        ("2026-03-10 12:00:00Z", "VARCHAR"),
        ("1773144000", "INTEGER"),
        ("1773144000000", "DOUBLE"),
        ("1773144000", "DECIMAL(18, 3)"),
    ],
)
def test_the_time_zone_applies_only_to_times_without_one(value, kind):
    assert time(value, kind, "America/New_York") == NOW


def test_a_date_is_its_local_midnight():
    assert time("2026-03-10", "DATE", "Europe/Berlin") == NOW - 13 * HOUR
    assert time("20260310", "INTEGER") == NOW - 12 * HOUR


@pytest.mark.parametrize(
    "value", ["10/03/2026 11:30", "10.3.26 11:30:00", "10-03-2026 11:30:00.0 AM"]
)
def test_the_suggested_format_reads_the_sample(value):
    assert time(value, time_format=time_formats(value)[0]) == NOW - 30 * MINUTE


def test_a_two_digit_year_is_not_taken_for_a_four_digit_one():
    assert time("10/03/26", time_format="%d/%m/%Y") is None
