"""Tries every source of a configuration, for `validate --connect`."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

import duckdb

from monitor.backends.ledger.store import Ledgers
from monitor.config.root import Config
from monitor.core.errors import UserError
from monitor.counts.decision_rule import DecisionRule
from monitor.sources.databases.connections import Connections
from monitor.sources.open import open_sources
from monitor.sources.source import Source


def try_sources(config: Config) -> None:
    """Raises one UserError with all that cannot be read."""
    problems: list[str] = []
    with (
        closing(Ledgers(None, config.memory)) as ledgers,
        closing(Connections(config)) as connections,
    ):
        for source_name in config.sources:
            with _noting(problems), connections.session(source_name):
                pass
        for name, model in config.models.items():
            db = ledgers.open(name)
            for source in filter(None, open_sources(name, config, connections)):
                with _noting(problems):
                    _read_a_row(source, db)
            ledgers.release(db)
            with _noting(problems):
                DecisionRule.of(model, connections.scalar)
    if problems:
        raise UserError("\n".join(dict.fromkeys(problems)))


def _read_a_row(source: Source, db: duckdb.DuckDBPyConnection) -> None:
    try:
        source.sample(db, 1)
    except duckdb.Error as error:
        raise UserError(source.describe_failure(error)) from None


@contextmanager
def _noting(problems: list[str]) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        problems.append(str(error))
