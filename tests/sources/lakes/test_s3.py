import gzip
import io
import re

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from monitor.core.errors import UserError
from testbed.mirror import Mirror
from testbed.s3 import KEY_ID, SECRET

TIME = "2026-03-10T10:00:00Z"


def csv(*ids, score=0.9):
    return "".join(["id,time,score,label\n", *(f"{i},{TIME},{score},1\n" for i in ids)]).encode()


def ids(mirror):
    return sorted(mirror.pull().column("id"))


@pytest.fixture
def folder(s3):
    return s3.new_folder()


@pytest.fixture
def at(proxy):
    return lambda path, **more: Mirror({"path": path, "endpoint": proxy.endpoint, **more})


@pytest.fixture
def small_pages(monkeypatch):
    from monitor.sources.files.lakes import s3

    monkeypatch.setattr(s3, "_KEYS_PER_PAGE", 2)


def test_every_format_is_read_with_its_folders_as_columns(s3, folder, at):
    parquet = io.BytesIO()
    pq.write_table(pa.table({"id": ["p"], "time": [TIME], "score": [0.9], "label": [1]}), parquet)
    s3.put(f"{folder}/country=NZ/a b+ü%20.csv", csv("c"))
    s3.put(f"{folder}/country=DE/a.gz", gzip.compress(csv("g")))
    s3.put(f"{folder}/country=FR/a.parquet", parquet.getvalue())
    s3.put(f"{folder}/country=US/a", f'{{"id": "j", "time": "{TIME}", "score": 1, "label": 1}}')
    s3.put(f"{folder}/_SUCCESS", b"done")
    s3.put(f"{folder}/_temporary/0/a.csv", csv("unfinished"))
    s3.put(f"{folder}-archive/a.csv", csv("beside"))
    found = at(folder, segments="country").pull().table("id", "s0")
    assert found == [("c", "NZ"), ("g", "DE"), ("j", "US"), ("p", "FR")]


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("", "abcd"),
        ("a.csv", "a"),
        ("*.csv", "a"),
        ("a.csv*", "ab"),
        ("**/*.csv", "acd"),
        ("x*", "cd"),
        ("*/y/[d]*", "d"),
    ],
)
def test_a_path_is_an_object_a_folder_or_a_glob(s3, folder, at, pattern, expected):
    for name, key in zip("abcd", ["a.csv", "a.csv.1", "x/c.csv", "x/y/d.csv"], strict=True):
        s3.put(f"{folder}/{key}", csv(name))
    assert ids(at(f"{folder}/{pattern}")) == list(expected)


def test_a_cycle_fetches_only_new_and_changed_objects(s3, folder, at, proxy, small_pages):
    for name in "abcde":
        s3.put(f"{folder}/{name}", csv(name))
    mirror = at(folder)
    assert ids(mirror) == list("abcde")
    assert len(proxy.take_fetched()) == 5
    assert ids(mirror) == list("abcde")
    assert not proxy.take_fetched()
    s3.put(f"{folder}/a", csv("z"))  # of the same size, and maybe in the same second
    s3.put(f"{folder}/f", csv("f"))
    s3.delete(f"{folder}/b")
    assert ids(mirror) == list("cdefz")
    assert {path[-1] for path in proxy.take_fetched()} == {"a", "f"}


@pytest.mark.parametrize(
    "layout",
    ["date=2026-{}-{}", "dt=2026{}{}", "year=2026/month={}/day={}", "all/2026/{}/{}/23"],
)
def test_folders_of_days_before_the_history_are_not_fetched(s3, folder, at, proxy, layout):
    s3.put(f"{folder}/{layout.format('01', '20')}/old", csv("old"))
    s3.put(f"{folder}/{layout.format('02', '07')}/edge", csv("edge"))
    s3.put(f"{folder}/{layout.format('03', '10')}/new", csv("new"))
    s3.put(f"{folder}/signup_date=2020-01-01/other", csv("other"))
    assert ids(at(folder)) == ["edge", "new", "other"]
    assert len(proxy.take_fetched()) == 3


def test_labels_without_a_time_are_read_whatever_their_folder(s3, folder, proxy):
    s3.put(f"{folder}/date=2020-01-01/a", csv("a"))
    labels = {"path": folder, "endpoint": proxy.endpoint}
    assert ids(Mirror({"path": "unused"}, labels, side=1)) == ["a"]


def without_token(body):
    return re.sub(rb"<NextContinuationToken>.*</NextContinuationToken>", b"", body)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda body: (403, b"<Error><Code>AccessDenied</Code></Error>"),
        lambda body: (200, without_token(body)),
        lambda body: (200, body[: len(body) // 2]),
        lambda body: (200, b"<html><body>Sign in</body></html>"),
        lambda body: (200, b""),
    ],
)
def test_a_listing_that_breaks_off_is_a_failure(s3, folder, at, proxy, small_pages, spoil):
    for name in "abcde":
        s3.put(f"{folder}/{name}", csv(name))
    mirror = at(folder).pull()
    proxy.alter = lambda path, status, body: spoil(body) if "token" in path else (status, body)
    with pytest.raises(UserError, match=f"predictions.path: cannot list {folder}"):
        mirror.pull()
    proxy.alter = lambda path, status, body: (status, body)
    assert ids(mirror) == list("abcde")


def test_an_object_that_cannot_be_fetched_or_read_is_named(s3, folder, at, proxy):
    s3.put(f"{folder}/a.parquet", b"half")
    with pytest.raises(UserError, match=f"cannot read {folder}/a.parquet") as error:
        at(folder).pull()
    assert "ontarget-" not in str(error.value)
    proxy.alter = lambda path, status, body: (status, body) if "?" in path else (404, b"")
    with pytest.raises(UserError, match=f"cannot read {folder}/a.parquet.*404"):
        at(folder).pull()


def test_a_path_that_matches_nothing_is_a_failure(folder, at):
    with pytest.raises(UserError, match="no object matches"):
        at(folder).pull()
    with pytest.raises(UserError, match="NoSuchBucket"):
        at("s3://no-such-bucket/a").pull()


def test_credentials_appear_in_no_message(folder, at, proxy):
    echo = f"<Error><Code>InvalidAccessKeyId</Code><Message>{KEY_ID} {SECRET}</Message></Error>"
    proxy.alter = lambda *_: (403, echo.encode())
    with pytest.raises(UserError, match=r"InvalidAccessKeyId.*\*\*\* \*\*\*"):
        at(folder).pull()


def test_replaced_credentials_are_taken_up(s3, folder, at, monkeypatch):
    s3.put(f"{folder}/a", csv("a"))
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "an-expired-secret")
    mirror = at(folder)
    with pytest.raises(UserError, match="SignatureDoesNotMatch"):
        mirror.pull()
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", SECRET)
    assert ids(mirror) == ["a"]


@pytest.mark.parametrize(
    ("log", "kind"),
    [
        ("_delta_log/0.json", "Delta Lake"),
        ("metadata/v1.metadata.json", "Iceberg"),
        (".hoodie/hoodie.properties", "Hudi"),
    ],
)
def test_the_files_of_a_table_are_refused(s3, folder, at, log, kind):
    s3.put(f"{folder}/scores/{log}", b"{}")
    s3.put(f"{folder}/scores/data/a.csv", csv("a"))
    s3.put(f"{folder}/export/b.csv", csv("b"))
    for path in ("", "**/*.csv", "scores", "scores/data", "scores/*/*.csv"):
        with pytest.raises(UserError, match=f"(?s)(?=.*{folder}/scores)(?=.*{kind})"):
            at(f"{folder}/{path}").pull()
    assert ids(at(f"{folder}/*/b.csv")) == ["b"]
