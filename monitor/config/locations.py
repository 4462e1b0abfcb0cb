"""The `path` of files, which is local or on S3, and the `endpoint` of a store other than AWS."""

import re
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import AfterValidator, PlainValidator, TypeAdapter, ValidationInfo

from monitor.config.base import LocalPath
from monitor.config.frames import Frame

_S3_SCHEME = re.compile(r"s3a?://")  # Spark and Hadoop write s3a
_BUCKET = re.compile(r"[\w.-]+(/|$)")
_LOCAL_PATH = TypeAdapter(LocalPath)
_KEYS_ELSEWHERE = "credentials go in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"


def is_on_s3(path: object) -> bool:
    return isinstance(path, str) and _S3_SCHEME.match(path) is not None


def s3_url(given: str) -> str:
    """In the one spelling that the sources take."""
    rest = given.partition("://")[2]
    if not _BUCKET.match(rest):
        raise ValueError(f"must start with a bucket, as in s3://bucket/scores; {_KEYS_ELSEWHERE}")
    return f"s3://{rest}"


def _as_files_path(given: Any, info: ValidationInfo) -> Path | str:
    if isinstance(given, Frame):
        return given
    if is_on_s3(given):
        return s3_url(given)
    if re.match(r"\w{2,}:/", str(given)):
        raise ValueError("must be a local path or start with s3://; mount or copy other files")
    return _LOCAL_PATH.validate_python(given, context=info.context)


def _as_endpoint(given: str) -> str:
    parts = urlsplit(given)
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError("must be a URL such as https://minio.example:9000")
    if "@" in given or parts.query:
        raise ValueError(f"must hold only the store's address; {_KEYS_ELSEWHERE}")
    return given.rstrip("/")


# A local path, an s3:// URL as text, or a caller's frame.
FilesPath = Annotated[Path | str, PlainValidator(_as_files_path, json_schema_input_type=str)]
Endpoint = Annotated[str, AfterValidator(_as_endpoint)]
