"""Finds what changed in a PostgreSQL table without reading it again.

The rows are sorted into slots, by time or else by their place on disk, and each slot is a part of the ledger. Every
row carries `xmin`, the transaction that wrote it, so any insert, update or delete changes its slot's digest: the
number of rows and the sum of their `xmin`. The newest slots are simply read each cycle. For the others, one aggregate
in the same snapshot shows that nothing changed, and only when something did are they compared one by one.
"""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC
from typing import ClassVar
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from monitor.core.times import DAY, MINUTE, SECOND, micros, moment
from monitor.sources.arrow import as_arrow, as_numpy, as_ticks
from monitor.sources.databases.reading import Reading
from monitor.sources.filters import TimeKind
from monitor.sources.source import Batch, Bookmark
from monitor.sql import quoting

_SLOT = 10 * MINUTE
_PAGES = 64
_UNDATED = -(2**31)
_XIDS = 2**32
_YEAR_2000 = 10_957 * DAY
_REREAD_PER_PROOF = (
    10  # how many times as long as the aggregate it takes to read the rows and join them
)

Digests = dict[int, tuple[int, int]]


@dataclass(frozen=True)
class _ByTime:
    reading: Reading
    kind: TimeKind
    present: int  # on the column's own clock
    extra_columns: ClassVar[dict[str, str]] = {}  # that `slots_of` needs from the server

    @property
    def slot(self) -> str:
        slot = f"floor(date_part('epoch', {self.reading.time_column}) / {_SLOT // SECOND})"
        return f"CAST(least(greatest({slot}, {_UNDATED}), {-_UNDATED - 1}) AS int)"  # greatest skips a NULL

    def slots_of(self, batch: pa.RecordBatch) -> NDArray[np.int64]:
        """The same as `slot`, which would add two thirds to the server's work of sending a row."""
        times = batch[f"c_{self.reading.projection.dated_by}"]
        (ticks, dated), tick = as_ticks(times), DAY if pa.types.is_date(times.type) else 1
        # The server counts from 2000. Moving that to 1970 made `infinity` overflow, and moving it back undoes it.
        ticks = (ticks - _YEAR_2000 // tick).astype(np.int64)
        slots = ticks // _SLOT if tick == 1 else ticks * (tick // _SLOT)
        return np.where(
            dated, np.clip(slots + _YEAR_2000 // _SLOT, _UNDATED, -_UNDATED - 1), _UNDATED
        )

    def from_slot(self, slot: int) -> str:
        return f"{self.reading.time_column} >= {self._edge(slot)}"

    def before_slot(self, slot: int) -> str:
        return f"({self.reading.time_column} < {self._edge(slot)} OR {self.reading.time_column} IS NULL)"

    def mark(self, slots: Digests) -> int | None:
        """Rows dated in the future must not hide those that arrive before them."""
        newest = max((slot for slot in slots if 0 < slot <= self.present // _SLOT), default=None)
        return None if newest is None else newest - 1

    def _edge(self, slot: int) -> str:
        return self.reading.session.time_literal(moment(slot * _SLOT), self.kind)


class _ByPlace:
    slot = f"(ctid::text::point)[0]::int / {_PAGES}"
    extra_columns: ClassVar[dict[str, str]] = {"slot": slot}

    def slots_of(self, batch: pa.RecordBatch) -> NDArray[np.int64]:
        return as_numpy(batch["c_slot"]).astype(np.int64)

    def from_slot(self, slot: int) -> str:
        return f"ctid >= CAST('({slot * _PAGES},0)' AS tid)"

    def before_slot(self, slot: int) -> str:
        return f"ctid < CAST('({slot * _PAGES},0)' AS tid)"

    def mark(self, slots: Digests) -> int | None:
        return max(slots, default=None)


class Slots:
    def __init__(
        self, reading: Reading, kind: TimeKind, since: int, bookmark: Bookmark, now: int
    ) -> None:
        self._reading, self._since, self._bookmark = reading, since, bookmark
        zone = ZoneInfo(reading.projection.rows.timezone if kind == "timestamp" else "UTC")
        present = micros(moment(now).astimezone(zone).replace(tzinfo=UTC))
        self._axis = (
            _ByTime(reading, kind, present) if kind in ("zoned", "timestamp") else _ByPlace()
        )
        self._wanted = reading.later_than(kind, since)
        self._digests: Digests = {
            slot: (rows, total) for slot, rows, total in bookmark.get("digests", ())
        }
        # age() counts back from one transaction id that is fixed until ours ends, and is far cheaper than a cast.
        [(age_of_3,)] = reading.session.rows("SELECT age(CAST('3' AS xid))")
        self._origin = age_of_3 + 3

    def pull(self, prove: bool) -> Iterator[Batch]:
        mark, storage = self._bookmark.get("mark"), self._storage()
        if mark is None or storage != self._bookmark.get("storage"):
            self._bookmark["storage"] = storage
            self._digests = {}
            started = time.perf_counter()
            yield from self._read("true", None)
            self._reading.seconds = (
                time.perf_counter() - started
            )  # the server runs ahead, so waiting for it is little
        else:
            changed = self._changed_before(mark) if prove else []
            if changed:
                listed = f"{self._axis.slot} IN ({', '.join(map(str, changed))})"
                start = self._axis.from_slot(changed[0]) if changed[0] > 0 else "true"
                yield from self._read(
                    f"{start} AND {self._axis.before_slot(max(0, changed[-1]) + 1)} AND {listed}",
                    changed,
                )
            yield from self._read(
                self._axis.from_slot(mark), [slot for slot in self._digests if slot >= mark]
            )
        self._bookmark["mark"] = self._axis.mark(self._digests)
        self._bookmark["rows"] = sum(rows for rows, _ in self._digests.values())
        self._bookmark["digests"] = [[slot, *digest] for slot, digest in self._digests.items()]

    def _storage(self) -> str:
        """Changes with what alters rows and leaves their `xmin`: a column replaced, or the table rewritten."""
        table = f"CAST({quoting.text(self._reading.relation)} AS regclass)"
        partitions = (
            f"SELECT relid FROM pg_partition_tree({table}) WHERE {isinstance(self._axis, _ByPlace)}"
        )
        [(storage,)] = self._reading.session.rows(f"""SELECT concat(
            ARRAY(SELECT pg_relation_filenode(relid) FROM ({partitions} UNION SELECT {table}) r ORDER BY 1),
            ARRAY(SELECT (attname, atttypid) FROM pg_attribute WHERE attrelid = {table} ORDER BY attnum))""")
        return str(storage)

    def _digest(self, rows: int, ages: int) -> tuple[int, int]:
        return rows, (rows * self._origin - ages) % _XIDS

    def _changed_before(self, mark: int) -> list[int]:
        session, known = (
            self._reading.session,
            {slot: digest for slot, digest in self._digests.items() if slot < mark},
        )
        older = (
            f"FROM {self._reading.relation} WHERE {self._wanted} AND {self._axis.before_slot(mark)}"
        )
        started = time.perf_counter()
        [(rows, ages)] = session.rows(f"SELECT count(*), coalesce(sum(age(xmin)), 0) {older}")
        self._reading.seconds = _REREAD_PER_PROOF * (time.perf_counter() - started)
        expected = (
            sum(rows for rows, _ in known.values()),
            sum(total for _, total in known.values()) % _XIDS,
        )
        if self._digest(rows, ages) == expected:
            return []
        by_slot = session.rows(
            f"SELECT {self._axis.slot}, count(*), sum(age(xmin)) {older} GROUP BY 1"
        )
        actual = {slot: self._digest(rows, ages) for slot, rows, ages in by_slot}
        return sorted(
            slot for slot in known.keys() | actual.keys() if known.get(slot) != actual.get(slot)
        )

    def _read(self, where: str, slots: list[int] | None) -> Iterator[Batch]:
        for slot in slots or ():
            self._digests.pop(slot, None)
        query = self._reading.query(
            f"{self._wanted} AND {where}", {"age": "age(xmin)"} | self._axis.extra_columns
        )
        with self._reading.select(query, self._since, self._note) as select:
            yield Batch(select, None if slots is None else tuple(slots))

    def _note(self, batch: pa.RecordBatch) -> pa.Array:
        """Add the rows to the digests, and return their slots."""
        parts = self._axis.slots_of(batch)
        stamps = np.sort(parts << 32 | as_numpy(batch["c_age"]).view(np.uint32))
        slots, ages = stamps >> 32, stamps & _XIDS - 1
        starts = np.flatnonzero(np.diff(slots, prepend=slots[0] - 1))
        digests = slots[starts], np.diff(starts, append=len(slots)), np.add.reduceat(ages, starts)
        for slot, rows, age in np.column_stack(digests).tolist():
            before, more = self._digests.get(slot, (0, 0)), self._digest(rows, age)
            self._digests[slot] = before[0] + more[0], (before[1] + more[1]) % _XIDS
        return as_arrow(parts)
