"""The least that a ledger does with a source, so that sources are tested by their contract."""

import json
from datetime import UTC, datetime

import duckdb

from monitor.config.root import Config
from monitor.core.errors import UserError
from monitor.core.times import DAY, micros
from monitor.sources.databases.connections import Connections
from monitor.sources.open import open_sources
from monitor.sources.source import Fault

AT = datetime(2026, 3, 10, 12, tzinfo=UTC)
NOW = micros(AT)


class Mirror:
    def __init__(self, predictions, labels=None, url=None, top=None, side=0, **model):
        model = {"predictions": predictions, "labels": labels or {}, "threshold": 0.5, **model}
        sources = {"app": url} if url else {}
        self.config = Config.model_validate(
            {"sources": sources, "models": {"m": model}, **(top or {})}
        )
        self.connections = Connections(self.config)
        self.source = open_sources("m", self.config, self.connections)[side]
        self.dated_by = ("t", "known")[side]
        self.db = duckdb.connect().execute("SET TimeZone = 'Asia/Tokyo'")
        self.bookmark = {}
        self.rows = []
        self.read = 0  # rows that the last pull handed over

    def pull(self, now=NOW, since=NOW - 30 * DAY):
        bookmark = json.loads(json.dumps(self.bookmark))
        self.read = 0
        try:
            for batch in self.source.pull(self.db, since, bookmark, now):
                self._apply(batch)
        except duckdb.Error as error:
            raise UserError(self.source.describe_failure(error)) from error
        self.bookmark = bookmark
        self.source.refuse(self.faults, len(self.rows))
        return self

    def _apply(self, batch):
        fresh = []
        if batch.select:
            names = self.db.sql(batch.select).columns
            fresh = [
                dict(zip(names, row, strict=True))
                for row in self.db.execute(batch.select).fetchall()
            ]
        if batch.parts is not None:
            kept = [row for row in self.rows if row["part"] not in batch.parts]
        elif batch.after is not None:
            kept = [row for row in self.rows if (row[self.dated_by] or 0) <= batch.after]
        else:
            kept = []
        self.rows = kept + fresh
        self.read += len(fresh)

    @property
    def faults(self):
        found = {}
        for row in self.rows:
            if row.get("fault"):
                setting, _, text = row["fault"].partition(": ")
                found.setdefault(setting, []).append(text)
        return [Fault(setting, len(texts), tuple(texts[:5])) for setting, texts in found.items()]

    def column(self, name):
        return [row[name] for row in self.rows]

    def table(self, *names):
        return sorted((tuple(row[name] for name in names) for row in self.rows), key=repr)
