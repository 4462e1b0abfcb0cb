import gzip
import json
import os
import time

import duckdb
import pytest

from monitor.core.errors import UserError
from monitor.core.times import DAY, HOUR
from monitor.sources.files.text import LONGEST_LINE
from testbed.mirror import NOW, Mirror

HEADER = "id,time,score,city,label\n"
CSV = (
    HEADER
    + "007,2026-03-10 11:00:00,0.9,Zürich,1\n8,2026-03-10 11:00:00,0.25,NA,0\n9,2026-03-10 11:00:00,0.5,São Paulo,\n"
)
ROWS = [
    ("007", NOW - HOUR, 0.9, "Zürich", "1"),
    ("8", NOW - HOUR, 0.25, "NA", "0"),
    ("9", NOW - HOUR, 0.5, "São Paulo", None),
]
COLUMNS = ("id", "t", "score", "s0", "label")
JSON = "".join(
    json.dumps(
        {"id": key, "time": t // 1000, "score": score, "city": city}
        | ({"label": int(label)} if label else {})
    )
    + "\n"
    for key, t, score, city, label in ROWS
)


def save(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def mirror(path, **settings):
    return Mirror({"path": path, "segments": ["city"], **settings})


def line(key):
    return f"{key},2026-03-10 11:00:00,0.9,Oslo,1\n"


def settle():
    time.sleep(0.05)  # a file written this instant is read once more


FORMS = {
    "plain": CSV,
    "no last line break": CSV.rstrip(),
    "crlf": CSV.replace("\n", "\r\n"),
    "cr": CSV.replace("\n", "\r"),
    "mixed line breaks": CSV.replace("\n", "\r\n", 2),
    "bom": "\ufeff" + CSV,
    "bom and title": "\ufeffExport\r\n\r\n" + CSV.replace("\n", "\r\n"),
    "utf-16": CSV.replace(",", "\t").encode("utf-16"),
    "utf-16 without bom": CSV.encode("utf-16-be"),
    "cp1252": CSV.encode("cp1252"),
    "semicolons": CSV.replace(",", ";").replace(".", ","),
    "sep line": "sep=;\n" + CSV.replace(",", ";"),
    "pipes": CSV.replace(",", "|"),
    "spaces after commas": CSV.replace(",", ", "),
    "all quoted": "".join('"' + row.replace(",", '","') + '"\n' for row in CSV.splitlines()),
    "spaces before quotes": "".join(
        '"' + row.replace(",", '", "') + '"\n' for row in CSV.splitlines()
    ),
    "padded title": "Scores, by time,,,\n,,,,\n" + CSV,
    "title over two lines": '"Weekly\nexport",,,,\n' + CSV,
    "blank rows": "\n\n" + CSV.replace("\n", "\n,,,,\n\n  \n"),
    "untidy header": CSV.replace(HEADER, "ID, Time ,Score\u00a0,CITY,Label\n"),
    "trailing separators": CSV.replace("\n", ",,\n"),
    "empty last cell left out": CSV.replace("Paulo,", "Paulo"),
    "header repeated": CSV + HEADER,
    "line break in a value": CSV.replace("label", "label,note").replace(
        ",1\n", ',1,"a\nb ""c"""\n'
    ),
    "gzip": gzip.compress(CSV.encode()),
    "gzipped utf-16": gzip.compress(CSV.encode("utf-16")),
    "json lines": JSON,
    "json lines from windows": ("\ufeff" + JSON.replace("\n", "\r\n\r\n")),
    "json lines gzipped": gzip.compress(JSON.encode()),
    "json array": json.dumps([json.loads(row) for row in JSON.splitlines()], indent=2),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_file_as_people_save_it(tmp_path, form):
    assert mirror(save(tmp_path / "it's [1].txt", FORMS[form])).pull().table(*COLUMNS) == ROWS


def test_a_code_page_that_shows_only_late_in_the_file(tmp_path):
    content = HEADER + line(1) * 40_000 + line(2).replace("Oslo", "Málaga")
    assert set(mirror(save(tmp_path / "a.csv", content.encode("cp1252"))).pull().column("s0")) == {
        "Oslo",
        "Málaga",
    }


@pytest.mark.parametrize(
    "city", ["Москва".encode("cp1251"), "Zürich".encode() + " Köln".encode("cp1252")]
)
def test_text_that_would_be_garbled_asks_for_its_encoding(tmp_path, city):
    with pytest.raises(UserError, match="set encoding"):
        mirror(save(tmp_path / "a.csv", (HEADER + line(1)).encode().replace(b"Oslo", city))).pull()


def test_a_declared_encoding_is_never_second_guessed(tmp_path):
    path = save(tmp_path / "a.csv", (HEADER + line(1).replace("Oslo", "Łódź")).encode("cp1250"))
    assert mirror(path, encoding="cp1250").pull().column("s0") == ["Łódź"]
    with pytest.raises(UserError, match="set encoding"):
        mirror(path, encoding="utf-8").pull()


def test_nested_and_rare_json_fields(tmp_path):
    rows = [
        {"id": 2**60 + i, "time": "2026-03-10", "out": {"p": 0.5}, "geo.city": "Oslo"}
        for i in range(5000)
    ]
    rows[-1]["Label"] = True
    path = save(tmp_path / "a.jsonl", "\n".join(map(json.dumps, rows)))
    read = (
        Mirror({"path": path, "score": "out.p", "segments": "geo.city"})
        .pull()
        .table("id", "score", "s0", "label")
    )
    assert read[-2:] == [
        (str(2**60 + 4998), 0.5, "Oslo", None),
        (str(2**60 + 4999), 0.5, "Oslo", "true"),
    ]


def test_partitioned_parquet_whose_schema_has_changed(tmp_path):
    for folder, columns in (
        ("city=007", "1 AS id, 0.7::FLOAT AS score"),
        ("city=a%2Fb", "'2' AS ID, 0.1 AS score, true AS label"),
    ):
        save(tmp_path / folder / "_SUCCESS", "x")
        duckdb.sql(
            f"COPY (SELECT {columns}, DATE '2026-03-10' AS time) TO '{tmp_path / folder}/part.parquet'"
        )
    for path in (tmp_path, tmp_path / "**/*.parquet", tmp_path / "city=*"):
        assert mirror(path).pull().table("id", "score", "s0", "label") == [
            ("1", 0.7, "007", None),
            ("2", 0.1, "a/b", "true"),
        ]


def test_only_changed_files_are_read(tmp_path):
    for key in range(3):
        save(tmp_path / f"{key}.csv", HEADER + line(key))
    settle()
    files = mirror(tmp_path / "*.csv").pull()
    assert (files.pull(NOW + 1).read, files.bookmark["checked"]) == (0, NOW + 1)
    save(tmp_path / "1.csv", HEADER + line(5))
    (tmp_path / "2.csv").unlink()
    assert (files.pull().read, sorted(files.column("id"))) == (1, ["0", "5"])


def test_rotation_neither_loses_nor_repeats_rows(tmp_path):
    log = save(tmp_path / "scores.csv", HEADER + line(1))
    files = mirror(tmp_path / "scores.csv*").pull()
    log.rename(tmp_path / "scores.csv.1")
    save(log, "")
    assert files.pull().column("id") == ["1"]
    save(log, HEADER + line(2))
    assert sorted(files.pull().column("id")) == ["1", "2"]


@pytest.mark.parametrize(
    "content",
    [
        CSV + "10,2026-03-1",
        CSV + '10,2026-03-10,0.1,"Os',
        JSON + '{"id": 10, "ti',
        (CSV + "1,Zü").encode()[:-1],
    ],
)
def test_half_a_line_is_counted_and_not_used(tmp_path, content):
    files = mirror(save(tmp_path / "a.log", content)).pull()
    assert [row for row in files.table(*COLUMNS) if any(row)] == ROWS
    assert [(fault.setting, fault.rows) for fault in files.faults] == [("row", 1)]


@pytest.mark.parametrize(
    "content", [b"PAR1 and no footer", gzip.compress(CSV.encode(), mtime=0)[:-20], b"id,ti"]
)
def test_a_broken_file_is_awaited_while_fresh_and_an_error_later(tmp_path, content):
    save(tmp_path / "a.csv", CSV)
    files = mirror(tmp_path).pull()
    broken = save(tmp_path / "b", content)
    assert files.pull(NOW + 1).table(*COLUMNS) == ROWS
    assert files.bookmark["checked"] == NOW
    with pytest.raises(UserError, match=str(broken)):
        mirror(tmp_path).pull()
    os.utime(broken, (0, 0))
    with pytest.raises(UserError, match=str(broken)):
        files.pull()


def test_rows_before_since_are_left_and_undated_ones_kept(tmp_path):
    path = save(tmp_path / "a.csv", HEADER + line(1) + "2,2026-03-09 12:00:00,1,,\n3,,1,,\n")
    assert mirror(path).pull(since=NOW - DAY).column("id") == ["1", "3"]


@pytest.mark.parametrize("zone", ["Pacific/Kiritimati", "Pacific/Pago_Pago"])
@pytest.mark.parametrize(
    "spelling",
    [
        "moment",
        "timezone($zone, moment)",
        "timezone($zone, moment)::TIMESTAMP_NS",
        "epoch_ms(moment)",
        "epoch(moment)::INTEGER",
    ],
)
def test_skipping_old_row_groups_loses_no_row_at_the_edge(tmp_path, zone, spelling):
    column = spelling.replace("$zone", f"'{zone}'")
    hourly = f"make_timestamptz({NOW - 30 * DAY} + (range - 5000) * {HOUR})"
    rows = f"SELECT range AS id, CASE WHEN range > 0 THEN {hourly} END AS moment FROM range(5100)"
    path = tmp_path / "scores.parquet"
    duckdb.sql(
        f"COPY (SELECT id, {column} AS time, 0.5 AS score, 1 AS label FROM ({rows})) TO '{path}' (ROW_GROUP_SIZE 2048)"
    )
    assert set(Mirror({"path": path, "timezone": zone}).pull().column("id")) == set(
        map(str, [0, *range(5001, 5100)])
    )


def test_probabilities_give_the_class_and_its_confidence(tmp_path):
    path = save(
        tmp_path / "a.csv",
        "time,a,b,label\n2026-03-10,0.2,0.8,NA\n2026-03-10,0.5,0.5,x\n2026-03-10,,nan,x\n",
    )
    files = Mirror(
        {"path": path, "probabilities": {"NA": "a", "1.0": "b"}}, task="multiclass"
    ).pull()
    assert [(row["predicted"], row["score"], row["label"]) for row in files.rows] == [
        ("1", 0.8, "NA"),
        ("NA", 0.5, "x"),
        (None, None, "x"),
    ]
    assert "id" not in files.rows[0]


def test_a_few_bad_values_are_only_counted(tmp_path):
    files = mirror(
        save(
            tmp_path / "a.csv", HEADER + line(1) * 50 + "2,2026-03-10,oops,,\n3,2026-03-10,N/A,,\n"
        )
    ).pull()
    assert [(fault.setting, fault.samples) for fault in files.faults] == [("score", ("oops",))]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            CSV.replace("score", "scores"),
            "predictions.score: .* has no column 'score'; did you mean 'scores'",
        ),
        (JSON.replace("score", "scores"), "predictions.score: .* did you mean 'scores'"),
        (CSV.replace("city", "town"), "predictions.segments: .* has no column 'city'"),
        (CSV.replace("city", "score"), "2 columns named 'score'"),
        (
            HEADER + line(1) * 99 + "2,25/03/2026 11:30,1,,\n",
            'time_format to "%d/%m/%Y %H:%M" or "%m/%d/%Y %H:%M"',
        ),
        (CSV.replace("0.", "p"), "predictions.score: 3 of 3 rows .* 'p9'"),
        (CSV.replace(".", ","), "more values than the header"),
        (HEADER + line("1.23457E+15"), "rounded these ids"),
        (HEADER + line(1) + '2,2026-03-10,0.1,"Oslo,1\n' + line(3) * 9, "quote"),
        (b"PK\3\4\0\0\x08\0 a workbook", "not CSV, JSON Lines or Parquet"),
        (HEADER + "x" * 2 * LONGEST_LINE, "longer than the limit"),
    ],
    ids=range(11),
)
def test_what_cannot_be_read_is_named(tmp_path, content, message):
    with pytest.raises(UserError, match=message):
        mirror(save(tmp_path / "a.csv", content)).pull()


def test_a_path_that_matches_nothing_is_an_error_unless_its_folder_is_still_empty(tmp_path):
    assert mirror(tmp_path / "*.csv").pull().rows == []
    save(tmp_path / "scores.csv", CSV)
    for pattern in ("score.csv", "score-*.csv"):
        with pytest.raises(UserError, match=r"no file matches .* did you mean 'scores\.csv'"):
            mirror(tmp_path / pattern).pull()
