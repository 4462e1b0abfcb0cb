"""From URLs and paths to the text of a configuration that `check` has been tried on."""

import math
import os
import re
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import duckdb
from pydantic import ValidationError

from monitor.backends.ledger.store import Ledgers
from monitor.cli.init.discover import database_tables, file_tables
from monitor.cli.init.feedback import propose_conflicts
from monitor.cli.init.history import (
    how_chosen,
    meanings,
    positives_score_lower,
    read_history,
    targets,
)
from monitor.cli.init.interview import Interview
from monitor.cli.init.picker import Settings
from monitor.cli.init.profile import Table
from monitor.cli.init.render import render
from monitor.cli.init.roles import propose
from monitor.cli.init.split_times import with_joined_times
from monitor.config.checks import check_model
from monitor.config.locations import is_on_s3
from monitor.config.model import Labels
from monitor.config.problems import spelled
from monitor.config.root import Config
from monitor.config.urls import PASSWORD, backend, database_file, file_url, normalised
from monitor.config.variables import expand
from monitor.core.errors import UserError
from monitor.core.secrets import PASSWORD_AS_PARAMETER, hide_passwords
from monitor.evaluation.evaluator import evaluate_once

_HEADER_BYTES = 16  # hold the magic numbers of SQLite and DuckDB


@dataclass
class Draft:
    """The configuration that `init` is about to write, in `folder`."""

    folder: Path
    text: str = ""
    ends_at: datetime | None = None  # if that is long ago
    unset_variables: list[str] = field(default_factory=list)
    _urls: dict[str, str] = field(default_factory=dict)
    _written_urls: dict[str, str] = field(default_factory=dict)

    def build(self, places: Sequence[str], interview: Interview, now: datetime) -> None:
        name = interview.flags["name"]
        _check_flags(interview.flags)
        with closing(Ledgers(None, Config.model_fields["memory"].default)) as ledgers:
            db = ledgers.open(name)
            model, threshold = propose(db, self._tables(db, places, interview), interview)
            for rows in (model["predictions"], model["labels"]):
                if "path" in rows:
                    if not is_on_s3(rows["path"]):
                        rows["path"] = self._shortened(Path(rows["path"]))
                    if encoding := interview.flags["encoding"]:
                        rows["encoding"] = encoding
            # A score needs a threshold to be valid, though the history does not depend on it.
            for_now = {"threshold": 0.5} if threshold.score else {}
            reviewer = model["labels"].pop("reviewer", None)
            history = read_history(db, self._config(name, model | for_now), now)
            model["labels"] |= propose_conflicts(db, model, reviewer, interview)
            if model["task"] == "binary" and "label" in model["labels"]:
                model["labels"] |= meanings(history, interview)
            can_tell = threshold.score is not None and "correct" not in model["labels"]
            can_tell &= model["task"] == "binary"
            is_lower = can_tell and positives_score_lower(db, model["labels"])
            model |= threshold.propose(is_lower)
        if "constant" not in model["labels"]:
            model["labels"] |= how_chosen(history, interview)
        model["windows"] = history.windows
        outcome = evaluate_once(self._config(name, model), history.end)[name]
        if isinstance(outcome, UserError):
            raise UserError(
                f"{outcome}\nNothing was written;"
                " `ontarget init --help` lists the flags that correct a guess."
            )
        used = {model[side].get("source") for side in ("predictions", "labels")}
        sources = {source: url for source, url in self._written_urls.items() if source in used}
        self.text = render(name, model, sources, list(targets(outcome, model["task"])))
        if history.end != now:
            self.ends_at = history.end

    def _tables(
        self, db: duckdb.DuckDBPyConnection, places: Sequence[str], interview: Interview
    ) -> list[Table]:
        urls = [url for url in map(_as_url, places) if url]
        paths = [place for place in places if not _as_url(place)]
        endpoint = interview.flags["endpoint"]
        if endpoint and not any(map(is_on_s3, paths)):
            raise UserError("--endpoint: applies only to a path that starts with s3://")
        tables = list(file_tables(db, paths, interview.flags["encoding"], endpoint))
        named = {interview.flags["predictions"], interview.flags["labels"]}
        for number, url in enumerate(urls, 1):
            source = "db"
            prefix = ""
            if len(urls) > 1:
                source = f"db{number}"
                prefix = f"{source}:"
            self._add_source(source, url)
            tables += database_tables(db, source, self._urls[source], named, prefix)
        if not tables:
            raise UserError("there is no table that can be read")
        return [with_joined_times(db, table, self._backend_of(table)) for table in tables]

    def _backend_of(self, table: Table) -> str:
        if "source" in table.location:
            return backend(self._urls[table.location["source"]])
        return "duckdb"

    def _add_source(self, source: str, given: str) -> None:
        try:
            hide_passwords(url := expand(given, Path.cwd()))
            self._urls[source] = url = normalised(url, Path.cwd())
            path = database_file(url)
        except ValueError as error:
            raise UserError(f"the source {error}" if "URL" in str(error) else str(error)) from None

        def reference(found: re.Match[str]) -> str:
            """A variable that already holds the password, or else a new one."""
            holders = [name for name, value in os.environ.items() if value == unquote(found[2])]
            name = next(
                (name for name in holders if re.search("PASS|SECRET|TOKEN|KEY", name.upper())), None
            )
            if name is None:
                secret = "password" if found.re is PASSWORD else found[1][:-1]
                name = f"{source}_{secret}".upper()
                self.unset_variables.append(name)
            return f"{found[1]}${{{name}}}"

        if path:
            self._written_urls[source] = file_url(backend(url), Path(self._shortened(path)))
        else:
            self._written_urls[source] = PASSWORD_AS_PARAMETER.sub(
                reference, PASSWORD.sub(reference, url)
            )

    def _shortened(self, path: Path) -> str:
        return str(path.relative_to(self.folder) if path.is_relative_to(self.folder) else path)

    def _config(self, name: str, model: Settings) -> Config:
        try:
            config = Config.model_validate(
                {"sources": self._urls, "models": {name: model}}, context={"folder": self.folder}
            )
            problems = [
                f"{spelled(place)}: {text}"
                for place, text in check_model(config.models[name], {}, self._urls)
            ]
        except ValidationError as error:
            problems = [
                f"{each['loc'][-1]}: {each['msg'].removeprefix('Value error, ')}"
                for each in error.errors()
            ]
        if problems:
            raise UserError("\n".join(problems))
        return config


def _check_flags(flags: Mapping[str, Any]) -> None:
    """Before any file is read with them."""
    keys = ("encoding", "timezone", "time_format", "endpoint")
    given = {key: flags[key] for key in keys if flags[key]}
    try:
        Labels.model_validate(given)
    except ValidationError as error:
        first = error.errors()[0]
        flag = str(first["loc"][0]).replace("_", "-")
        raise UserError(f"--{flag}: {first['msg'].removeprefix('Value error, ')}") from None
    if not math.isfinite(flags["threshold"] or 0):
        raise UserError("--threshold: must be a number, such as 0.7")
    if flags["threshold"] is not None and flags["threshold_column"]:
        raise UserError("give either --threshold or --threshold-column")


def _as_url(place: str) -> str | None:
    """A SQLite or DuckDB file may be given by its path."""
    if is_on_s3(place):
        return None
    if re.match(r"(gs|abfss?|hdfs|https?|s?ftp)://", place):
        raise UserError("files must be local or on S3; mount or copy them")
    if re.match(r"[\w+]{2,}:/|\$\{", place):
        return place
    is_connection_string = re.match(r"(?i)jdbc:|[\w.-]{2,}:.*@|(host|dbname|server)=\S*[ ;]", place)
    if is_connection_string and not Path(place).exists():
        return place  # to be refused as a URL, which does not repeat its password
    if not Path(place).is_file():
        return None
    with Path(place).open("rb") as file:
        header = file.read(_HEADER_BYTES)
    if header.startswith(b"SQLite format 3"):
        return file_url("sqlite", Path(place))
    if header[8:12] == b"DUCK":
        return file_url("duckdb", Path(place))
    return None
