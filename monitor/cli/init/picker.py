"""Gives the columns of one table their roles, each column at most one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import duckdb

from monitor.cli.init.interview import ANY_FIT, Interview, existing
from monitor.cli.init.profile import Field, Table

Settings = dict[str, Any]
Fit = Callable[[Field], float]


@dataclass
class Picker:
    """A sampled table, and which of its columns have a role already."""

    db: duckdb.DuckDBPyConnection
    table: Table
    interview: Interview
    _taken: set[str] = field(default_factory=set)

    @property
    def unused(self) -> list[Field]:
        return [column for column in self.table.fields if column.name not in self._taken]

    def fits(self, fit: Fit) -> dict[str, float]:
        return {
            column.name: 0 if column.name in self._taken else fit(column)
            for column in self.table.fields
        }

    def find(self, flag: str, role: str, fit: Fit, least: float = ANY_FIT) -> Field | None:
        name = self.interview.prefer(flag, self.question(role), self.fits(fit), least)
        if name is None:
            return None
        return self.named(flag, [name])[0]

    def require(self, flag: str, role: str, fit: Fit) -> Field:
        name = self.interview.choose(flag, self.question(role), self.fits(fit))
        return self.named(flag, [name])[0]

    def named(self, flag: str, given: Sequence[str]) -> list[Field]:
        columns = {column.name: column for column in self.table.fields}
        names = [existing(flag, name, list(columns)) for name in given]
        self._taken.update(names)
        return [columns[name] for name in names]

    def uniqueness(self, columns: Sequence[Field | None]) -> float:
        """Of the columns together."""
        if not self.table.rows:
            return 1
        key = ", ".join(column.sql for column in columns if column)
        [(distinct,)] = self.select(f"count(DISTINCT ({key}))")
        return float(distinct / self.table.rows)

    def select(self, columns: str, rest: str = "") -> list[tuple[Any, ...]]:
        return self.db.execute(f"SELECT {columns} FROM {self.table.sample} {rest}").fetchall()

    def question(self, role: str) -> str:
        return f"Which column of {self.table.name} {role}?"
