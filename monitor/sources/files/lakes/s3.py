"""Objects in a bucket of S3, or of a store that speaks its protocol."""

import fnmatch
import glob
import re
import shutil
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any
from urllib.parse import urlsplit

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from botocore.parsers import ResponseParserError
from urllib3.exceptions import HTTPError

from monitor.core.errors import UserError
from monitor.core.secrets import hide
from monitor.sources.base import error_summary
from monitor.sources.files.lakes.ages import day_of_path, is_old
from monitor.sources.files.listing import (
    ICEBERG_METADATA,
    TABLE_LOGS,
    Stamp,
    digest,
    is_data,
    is_iceberg_metadata,
    refuse_files_of_table,
)
from monitor.sources.files.stores import Access, Cutoff

_DOWNLOADS_AT_ONCE = 8  # small objects take a round trip each, and little else
_CLIENT = Config(
    connect_timeout=10,
    read_timeout=30,
    retries={"mode": "standard", "total_max_attempts": 3},
    max_pool_connections=_DOWNLOADS_AT_ONCE,
)
_KEYS_PER_PAGE = 1000  # the most that S3 gives
_DEFAULT_REGION = "us-east-1"  # S3 redirects from it, and other stores accept it
_FAILURES = (BotoCoreError, ClientError, ResponseParserError, HTTPError, OSError, ValueError)
_NO_CREDENTIALS = (
    "no AWS credentials were found; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY,"
    " or AWS_PROFILE, or give the machine a role"
)


class _DeniedError(UserError):
    """The credentials are valid, but give no right to this."""


class Bucket:
    """A `Store` for an s3:// URL of an object, a folder or a glob."""

    def __init__(self, url: str, endpoint: str | None) -> None:
        self.root = url.rstrip("/")
        self._name, _, self._pattern = self.root.removeprefix("s3://").partition("/")
        with _failing_to(f"reach {url}"):
            self._session = boto3.Session()
            self._region = self._session.region_name or _DEFAULT_REGION
            self._client = self._session.client(
                "s3", self._region, endpoint_url=endpoint, config=_CLIENT
            )
        self.access()  # hides the credentials before any request can fail

    def files(self, cutoff: Cutoff | None) -> dict[str, Stamp]:
        start = re.split(r"[*?[]", self._pattern)[0]
        if start == self._pattern:
            base = _as_folder(start)
            objects = self._objects(base)
            if not objects and (single := self._single_object()):
                return single
            matches = list(objects)
        else:
            base = _as_folder(start.rpartition("/")[0])
            objects = self._objects(start)
            parts = self._pattern.split("/")
            matches = [key for key in objects if _matches(key.split("/"), parts)]
        if not matches and base not in objects:  # an empty folder is an object of its own name
            raise UserError(f"no object matches {self.root}")
        keys = [key for key in matches if _is_data(key.removeprefix(base))]
        self._refuse_tables_below(objects, keys)
        self._refuse_tables_around(base)
        if cutoff:
            days = {key: day_of_path(key.removeprefix(base), cutoff.column) for key in keys}
            keys = [key for key in keys if not is_old(days[key], cutoff)]
        return {self._url(key): objects[key] for key in sorted(keys)}

    def has_folder(self, folder: str) -> bool:
        if glob.has_magic(self._pattern):
            return False
        return self._has_any(f"{_as_folder(self._pattern)}{folder}/")

    def files_in(self, folder: str) -> dict[str, Stamp]:
        if glob.has_magic(self._pattern):
            return {}
        objects = self._objects(f"{_as_folder(self._pattern)}{folder}/", Delimiter="/")
        return {self._url(key): stamp for key, stamp in objects.items()}

    def fetch(self, paths: Sequence[str], scratch: Path) -> list[Path]:
        with ThreadPoolExecutor(_DOWNLOADS_AT_ONCE) as pool:
            return list(pool.map(partial(self._download, scratch=scratch), paths))

    def may_be_unfinished(self, stamp: Stamp) -> bool:
        return False  # an object appears whole or not at all

    def access(self) -> Access:
        with _failing_to(f"reach {self.root}"):
            found = self._session.get_credentials()
            if found is None:
                raise UserError(f"cannot reach {self.root}: {_NO_CREDENTIALS}")
            keys = found.get_frozen_credentials()
        for secret in (keys.access_key, keys.secret_key, keys.token):
            hide(secret or "")
        endpoint = self._client.meta.endpoint_url
        if re.fullmatch(r"s3(\.[\w-]+)?\.amazonaws\.com", urlsplit(endpoint).netloc):
            endpoint = None  # follows from the bucket's region
        return Access(endpoint, self._region, keys.access_key, keys.secret_key, keys.token)

    def _url(self, key: str) -> str:
        return f"s3://{self._name}/{key}"

    def _page(self, prefix: str, **options: Any) -> dict[str, Any]:
        with _failing_to(f"list {self._url(prefix)}"):
            page: dict[str, Any] = self._client.list_objects_v2(
                Bucket=self._name, Prefix=prefix, **options
            )
        if "IsTruncated" not in page:
            raise UserError(
                f"cannot list {self._url(prefix)}: the answer is not a listing; check `endpoint`"
            )
        headers = page["ResponseMetadata"]["HTTPHeaders"]
        self._region = headers.get("x-amz-bucket-region") or self._region
        return page

    def _objects(self, prefix: str, **options: Any) -> dict[str, Stamp]:
        """By key. boto3's paginator would take a listing that breaks off for a whole one."""
        found: dict[str, Stamp] = {}
        tokens = set()
        while True:
            page = self._page(prefix, MaxKeys=_KEYS_PER_PAGE, **options)
            found |= {entry["Key"]: _stamp(entry) for entry in page.get("Contents", ())}
            if not page["IsTruncated"]:
                return found
            token = page.get("NextContinuationToken")
            if not token or token in tokens:
                raise UserError(
                    f"cannot list {self._url(prefix)}: the listing broke off after"
                    f" {len(found):,} objects"
                )
            tokens.add(token)
            options["ContinuationToken"] = token

    def _has_any(self, prefix: str) -> bool:
        page = self._page(prefix, MaxKeys=1)
        return bool(page.get("Contents"))

    def _single_object(self) -> dict[str, Stamp]:
        objects = self._objects(self._pattern, Delimiter="/")
        if self._pattern not in objects:
            return {}
        return {self.root: objects[self._pattern]}

    def _refuse_tables_below(self, listed: Collection[str], keys: Collection[str]) -> None:
        """Only a table's log says which of its files are current."""
        for folder, kind in sorted(set(filter(None, map(_table_of_log, listed)))):
            if any(key.startswith(folder) for key in keys):
                refuse_files_of_table(self._url(folder).rstrip("/"), kind)

    def _refuse_tables_around(self, base: str) -> None:
        folder = base
        while True:
            with suppress(_DeniedError):  # rights are often given to one prefix only
                if kind := self._table_at(folder, base):
                    refuse_files_of_table(self._url(folder).rstrip("/"), kind)
            if not folder:
                return
            folder = _as_folder(folder.removesuffix("/").rpartition("/")[0])

    def _table_at(self, folder: str, base: str) -> str | None:
        for kind, log in TABLE_LOGS.items():
            if self._has_any(f"{folder}{log}/"):
                return kind
        if base == folder or base.startswith((f"{folder}data/", f"{folder}{ICEBERG_METADATA}/")):
            metadata = self._objects(f"{folder}{ICEBERG_METADATA}/", Delimiter="/")
            if any(map(is_iceberg_metadata, metadata)):
                return "Iceberg"
        return None

    def _download(self, url: str, scratch: Path) -> Path:
        # A shallow clone's log names files in other buckets.
        bucket, _, key = url.partition("://")[2].partition("/")
        with (
            _failing_to(f"read {url}"),
            NamedTemporaryFile(dir=scratch, suffix=_suffix(key), delete=False) as copy,
            closing(self._client.get_object(Bucket=bucket, Key=key)["Body"]) as body,
        ):
            shutil.copyfileobj(body, copy)
        return Path(copy.name)


@contextmanager
def _failing_to(action: str) -> Iterator[None]:
    try:
        yield
    except _FAILURES as error:
        message = f"cannot {action}: {error_summary(error)}"
        if isinstance(error, ClientError) and error.response["Error"].get("Code") == "AccessDenied":
            raise _DeniedError(message) from None
        raise UserError(message) from None


def _as_folder(key: str) -> str:
    return f"{key}/" if key else ""


def _suffix(key: str) -> str:
    """The one suffix that says how a file is read."""
    return ".parquet" if key.endswith(".parquet") else ""


def _stamp(entry: dict[str, Any]) -> Stamp:
    modified = int(entry["LastModified"].timestamp())
    return [entry["Size"], modified, digest(entry.get("ETag"))]


def _is_data(relative_key: str) -> bool:
    names = relative_key.split("/")
    return bool(names[-1]) and is_data(names)


def _matches(names: Sequence[str], pattern: Sequence[str]) -> bool:
    """Whether the glob matches the key or one of its folders. Only `**` spans folders."""
    if not pattern:
        return True
    if pattern[0] == "**":
        return any(_matches(names[skipped:], pattern[1:]) for skipped in range(len(names)))
    if not names or not fnmatch.fnmatchcase(names[0], pattern[0]):
        return False
    return _matches(names[1:], pattern[1:])


def _table_of_log(key: str) -> tuple[str, str] | None:
    """The folder and the kind of the table, if the key is part of a table's log."""
    logs = TABLE_LOGS
    if is_iceberg_metadata(key):
        logs = {"Iceberg": ICEBERG_METADATA}
    for kind, log in logs.items():
        place = f"/{key}".rfind(f"/{log}/")
        if place >= 0:
            return key[:place], kind
    return None
