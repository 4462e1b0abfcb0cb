"""Files that a lenient reader gets wrong without a word. Each is read rightly, or refused with its cause."""

import csv
import io
import json
import random

import pytest

from monitor.core.errors import UserError
from monitor.sources.files.text import LONGEST_LINE
from testbed.mirror import Mirror
from tests.sources.test_files import CSV, save

TIME = "2026-03-10 11:00:00"
RECORDS = [{"id": key, "time": TIME, "score": key / 10, "label": key % 2} for key in range(8)]
EXPECTED = [(str(key), key / 10, str(key % 2)) for key in range(8)]


def read(tmp_path, content, *more, **settings):
    files = Mirror({"path": save(tmp_path / "log", content), **settings}).pull()
    assert files.faults == []
    return [tuple(row[name] for name in ("id", "score", "label", *more)) for row in files.rows]


def lines(header, records, separator=","):
    rows = [
        [str(record.get(name.lower(), 0.77)) for name in header.split(",")] for record in records
    ]
    return "".join(separator.join(row) + "\n" for row in [header.split(","), *rows])


def with_notes(first, second, separator=",", header="id,time,note,score,label"):
    notes = ["fine", first, "fine", "fine", "fine", second, "fine", "fine"]
    return lines(
        header,
        [record | {"note": note} for record, note in zip(RECORDS, notes, strict=True)],
        separator,
    )


@pytest.mark.parametrize(
    "header", ["id,time,note,score,label", "note,id,time,score,label", "id,time,score,label,note"]
)
@pytest.mark.parametrize(
    ("separator", "written", "meant"),
    [
        (",", [r'"a 27\" screen"', r'"a 24\" screen"'], ['a 27" screen', 'a 24" screen']),
        (",", [r'"27\""', r'"24\""'], ['27"', '24"']),
        (",", [r'"27\", black"', "fine"], ['27", black', "fine"]),
        (",", [r'"{\"a\":1,\"b\":2}"', r'"c,d\\"'], ['{"a":1,"b":2}', "c,d\\"]),
        (",", ['"say \\"a\nb\\""', "fine"], ['say "a\nb"', "fine"]),
        (",", ['"C:\\dir\\"', '5" disk'], ["C:\\dir\\", '5" disk']),
        (",", ['"Hi" she said', '"a, b"'], ['"Hi" she said', "a, b"]),
        (",", ['"a\nb, c, d, e, f"', "fine"], ["a\nb, c, d, e, f", "fine"]),
        ("\t", ['"so it begins', 'a 27"'], ['"so it begins', 'a 27"']),
        ("\t", ['"so it begins', '"and again'], ['"so it begins', '"and again']),
        ("\t", ['"so it begins', "fine"], ['"so it begins', "fine"]),
        ("\t", ['"', '"'], ['"', '"']),
        ("\t", ['"a\tb\nc"', '"d ""e"""'], ["a\tb\nc", 'd "e"']),
    ],
)
def test_quotes_swallow_no_rows(tmp_path, header, separator, written, meant):
    rows = read(tmp_path, with_notes(*written, separator, header), "s0", segments="note")
    assert [row[:3] for row in rows] == EXPECTED
    assert [rows[1][3], rows[5][3]] == meant


@pytest.mark.parametrize("second", ['a 27"', '"and again', '"a, b"'])
def test_a_quote_left_open_among_commas_is_refused_with_its_line(tmp_path, second):
    with pytest.raises(UserError, match=r"quote .* line 3\b"):
        read(tmp_path, with_notes('"so it begins', second))


@pytest.mark.parametrize(
    "escaped", [{}, {"doublequote": False, "escapechar": "\\", "quoting": csv.QUOTE_ALL}]
)
def test_any_text_comes_back_as_it_was_written(tmp_path, escaped):
    rng = random.Random(3)
    notes = [
        "<" + "".join(rng.choices('ab1 ,"\n\\', k=rng.randrange(200))) + ">" for _ in range(10_000)
    ]
    content = io.StringIO()
    rows = [[key, TIME, 0.5, 1, note] for key, note in enumerate(notes)]
    csv.writer(content, **escaped).writerows([["id", "time", "score", "label", "note"], *rows])
    assert [row[3] for row in read(tmp_path, content.getvalue(), "s0", segments="note")] == notes


@pytest.mark.parametrize(
    "later",
    [
        "id,time,latency,score,label",
        "id,time,score,label,latency",
        "label,latency,score,time,id",
        "ID,TIME,LATENCY,SCORE,LABEL",
        "id,time,size,score,latency,label",
        "id,time,score,label",
    ],
)
@pytest.mark.parametrize("mark", ["", "\ufeff"])
def test_each_row_is_read_by_the_header_above_it(tmp_path, later, mark):
    first = "id,time,score,latency,label"
    content = (
        lines(first, RECORDS[:3]) + mark + lines(later, RECORDS[3:6]) + lines(first, RECORDS[6:])
    )
    assert read(tmp_path, content) == EXPECTED


def test_a_later_header_far_into_the_file(tmp_path):
    content = lines("id,time,score,ms,label", RECORDS * 5000) + lines(
        "id,time,ms,score,label", RECORDS
    )
    assert read(tmp_path, content)[-8:] == EXPECTED


def test_rows_above_a_wider_header_are_not_its_title(tmp_path):
    content = lines("time,score,label", RECORDS[:4]) + lines("time,ms,score,label", RECORDS[4:])
    scores = Mirror({"path": save(tmp_path / "a.csv", content)}).pull().column("score")
    assert scores == [record["score"] for record in RECORDS]


@pytest.mark.parametrize(
    ("later", "message"),
    [
        (lines("id,time,latency,label", RECORDS), "header on line 10 .* 'score'"),
        (lines("id,ts,label,score", RECORDS), "header on line 10 .* 'time'"),
        (lines("id,time,score,label", RECORDS, ";"), "later header is separated by ';'"),
    ],
    ids=["no score", "no time", "semicolons"],
)
def test_a_later_header_that_cannot_be_followed_is_refused(tmp_path, later, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, lines("id,time,score,label", RECORDS) + later)


@pytest.mark.parametrize("gaps", [[""], [" "], ["\n", "\n", "\n", ""], ["", "\r\n"], ["\0"]])
def test_json_objects_need_no_line_break_between_them(tmp_path, gaps):
    notes = ['}{"id": 1}', "}{"]
    records = [{"note": notes[key % 2]} | record for key, record in enumerate(RECORDS)]
    content = "".join(
        json.dumps(record) + gaps[key % len(gaps)] for key, record in enumerate(records)
    )
    assert read(tmp_path, content) == EXPECTED


def test_a_stream_of_objects_may_be_longer_than_a_line_and_unfinished(tmp_path):
    stream = "".join(map(json.dumps, RECORDS)) * 5000
    assert len(stream) > LONGEST_LINE
    files = Mirror({"path": save(tmp_path / "stream", stream + '{"id": 9, "ti')}).pull()
    assert sum(key is not None for key in files.column("id")) == 40_000
    assert [fault.rows for fault in files.faults] == [1]


LAYOUTS = {
    "columns": lambda rows: {
        name: {key: row[name] for key, row in enumerate(rows)} for name in rows[0]
    },
    "index": lambda rows: dict(enumerate(rows)),
    "split": lambda rows: {"columns": list(rows[0]), "data": [list(row.values()) for row in rows]},
    "table": lambda rows: {"schema": {"fields": []}, "data": rows},
    "values": lambda rows: [list(row.values()) for row in rows],
    "lists": lambda rows: {name: [row[name] for row in rows] for name in rows[0]},
    "page": lambda rows: {"count": len(rows), "results": rows},
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(("copies", "indent"), [(1, None), (1, 2), (10_000, None), (5000, 4)])
def test_a_whole_table_in_one_json_value_is_named(tmp_path, layout, copies, indent):
    with pytest.raises(UserError, match="orient='records'"):
        read(tmp_path, json.dumps(LAYOUTS[layout](RECORDS * copies), indent=indent))


def test_one_record_with_nested_values_is_no_table(tmp_path):
    assert (
        read(tmp_path, json.dumps(RECORDS[1] | {"boxes": [{"x": 1}, {"x": 2}]}, indent=2))
        == EXPECTED[1:2]
    )


@pytest.mark.parametrize(
    "content",
    [
        lines("id,time,score,label", RECORDS).replace("\n0,", "\n0\0\0,"),
        lines("id,time,score,label", RECORDS).replace(",1\n", ",1\0\n"),
        "\0" * 5000 + lines("id,time,score,label", RECORDS),
        "\0" * 5000 + "\n".join(map(json.dumps, RECORDS)),
    ],
    ids=["early", "in labels", "truncated under its writer", "the same in JSON"],
)
def test_nul_bytes_are_padding(tmp_path, content):
    assert read(tmp_path, content) == EXPECTED


@pytest.mark.parametrize(
    ("log", "kind"),
    [
        ("_delta_log/0.json", "Delta Lake"),
        ("metadata/v1.metadata.json", "Iceberg"),
        ("metadata/v1.metadata.json.gz", "Iceberg"),
        (".hoodie/hoodie.properties", "Hudi"),
    ],
)
@pytest.mark.parametrize(
    "path", [".", "lake", "**/*.csv", "lake/*/data/*/*.csv", "lake/scores", "lake/scores/data"]
)
def test_the_files_of_a_table_with_a_log_are_refused(tmp_path, log, kind, path):
    save(tmp_path / "lake/scores" / log, "{}")
    save(tmp_path / "lake/scores/data/day=1/part.csv", CSV)
    with pytest.raises(UserError, match=f"lake/scores .*{kind}|{kind} table .*lake/scores:"):
        Mirror({"path": tmp_path / path}).pull()


def test_a_table_with_a_log_beside_the_files_does_no_harm(tmp_path):
    save(tmp_path / "table/_delta_log/0.json", "{}")
    save(tmp_path / "table/part.parquet", "PAR1")
    save(tmp_path / "exports/a.csv", CSV)
    assert len(Mirror({"path": tmp_path / "**/*.csv"}).pull().rows) == 3


@pytest.mark.parametrize("header", ["id,time,score,label", "ms,id,time,label,score"])
def test_a_header_on_the_line_of_a_row_is_refused(tmp_path, header):
    with pytest.raises(UserError, match="line 9 holds a row and then a header"):
        read(tmp_path, lines(header, RECORDS).rstrip() + lines(header, RECORDS))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (json.dumps(RECORDS) * 2, "one object on each line"),
        (",".join(map(json.dumps, RECORDS)), "one object on each line"),
        (json.dumps(RECORDS).replace("score", "Score", 1), "both 'Score' and 'score'"),
    ],
    ids=["two arrays", "commas", "two spellings"],
)
def test_other_json_that_cannot_be_read_is_named(tmp_path, content, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, content)
