"""One evaluation's connection to the user's engine."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import pyarrow as pa

from monitor.core.errors import UserError
from monitor.counts.query import Frame
from monitor.sources.arrow import batches_of, gathered
from monitor.sources.databases.connections import Connections
from monitor.sources.databases.limiter import Tables
from monitor.sources.databases.session import Row, Session


class EngineConnection:
    """Opened on first use. In PostgreSQL it is one transaction, with one snapshot of the rows."""

    def __init__(self, connections: Connections, source: str, tables: Tables, place: str) -> None:
        self._connections = connections
        self._source = source
        self._tables = tables
        self._place = place
        self._stack = ExitStack()
        self._session: Session | None = None

    @contextmanager
    def session(self) -> Iterator[Session]:
        """Connects if need be, and turns the driver's errors into UserError."""
        if self._session is None:
            self._session = self._stack.enter_context(
                self._connections.session(self._source, self._tables)
            )
        session = self._session
        try:
            if session.interrupted:
                raise InterruptedError
            yield session
        except UserError:
            raise
        except Exception as error:  # each driver has its own classes
            cause = session.describe_error(error)
            raise UserError(f"{self._place}: the query in {self._source} failed: {cause}") from None

    def rows(self, query: str) -> list[Row]:
        with self.session() as session:
            return session.rows(query)

    def frame(self, query: str, integers: tuple[str, ...]) -> Frame:
        """The columns of an answer without NULLs: `integers` as int64, the rest as float64."""
        with self.session() as session:
            schema, batches = session.stream(query)
            types = dict.fromkeys(integers, pa.int64())
            wanted = pa.schema([(name, types.get(name, pa.float64())) for name in schema.names])
            table = pa.Table.from_batches([batch.cast(wanted) for batch in batches], wanted)
        numbers = batches_of(table)
        return {name: gathered(numbers, name) for name in schema.names}

    def end(self) -> None:
        self._session = None
        self._stack.close()
