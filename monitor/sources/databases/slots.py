"""Finds what changed in a PostgreSQL table without reading it again.

The rows are sorted into slots, by time or else by their place on disk, and each slot is a part of
the ledger. Every row carries `xmin`, the transaction that wrote it, so any insert, update or delete
changes its slot's digest: the number of rows and the sum of their `xmin`. The slots from the
watermark on are simply read each cycle. For the others, one aggregate in the same snapshot shows
that nothing changed, and only when something did are they compared one by one.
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

# A slot is small enough to read again for one changed row, and a month has only thousands.
_SLOT_DURATION = 10 * MINUTE
_PAGES_PER_SLOT = 64
# Slots are 32-bit integers. The first also holds the rows that have no date.
_FIRST_SLOT = -(2**31)
_LAST_SLOT = 2**31 - 1
_XID_BITS = 32
_XIDS = 2**_XID_BITS  # transaction ids wrap around
_FIRST_XID = 3  # lower ones are reserved
_YEAR_2000 = 10_957 * DAY
# Reading and joining the rows takes about this many times as long as the aggregate over them.
_READ_COST_PER_AGGREGATE = 10

Digests = dict[int, tuple[int, int]]  # the count of rows and the sum of their xmin, by slot


@dataclass(frozen=True)
class _ByTime:
    """Slots that are periods of the time column."""

    reading: Reading
    kind: TimeKind
    present: int  # on the column's own clock
    extra_columns: ClassVar[dict[str, str]] = {}  # that `slots_of` needs from the server

    @property
    def slot(self) -> str:
        seconds = f"date_part('epoch', {self.reading.time_column})"
        slot = f"floor({seconds} / {_SLOT_DURATION // SECOND})"
        # greatest skips a NULL.
        return f"CAST(least(greatest({slot}, {_FIRST_SLOT}), {_LAST_SLOT}) AS int)"

    def slots_of(self, batch: pa.RecordBatch) -> NDArray[np.int64]:
        """The same as `slot`, which would add two thirds to the server's work of sending a row."""
        times = batch[f"c_{self.reading.projection.dated_by}"]
        ticks, is_dated = as_ticks(times)
        # The server counts from 2000. The driver's shift to 1970 makes `infinity` overflow, and
        # shifting back undoes that.
        if pa.types.is_date(times.type):
            days = (ticks - _YEAR_2000 // DAY).astype(np.int64)
            slots = days * (DAY // _SLOT_DURATION)
        else:
            slots = (ticks - _YEAR_2000) // _SLOT_DURATION
        slots = np.clip(slots + _YEAR_2000 // _SLOT_DURATION, _FIRST_SLOT, _LAST_SLOT)
        return np.where(is_dated, slots, _FIRST_SLOT)

    def from_slot(self, slot: int) -> str:
        return f"{self.reading.time_column} >= {self._edge(slot)}"

    def before_slot(self, slot: int) -> str:
        column = self.reading.time_column
        return f"({column} < {self._edge(slot)} OR {column} IS NULL)"

    def watermark(self, slots: Digests) -> int | None:
        """Rows dated in the future must not hide those that arrive before them."""
        past = [slot for slot in slots if 0 < slot <= self.present // _SLOT_DURATION]
        if not past:
            return None
        return max(past) - 1

    def _edge(self, slot: int) -> str:
        return self.reading.session.time_literal(moment(slot * _SLOT_DURATION), self.kind)


class _ByPage:
    """Slots that are ranges of disk pages, for a table without a typed time column."""

    slot = f"(ctid::text::point)[0]::int / {_PAGES_PER_SLOT}"
    extra_columns: ClassVar[dict[str, str]] = {"slot": slot}

    def slots_of(self, batch: pa.RecordBatch) -> NDArray[np.int64]:
        return as_numpy(batch["c_slot"]).astype(np.int64)

    def from_slot(self, slot: int) -> str:
        return f"ctid >= CAST('({slot * _PAGES_PER_SLOT},0)' AS tid)"

    def before_slot(self, slot: int) -> str:
        return f"ctid < CAST('({slot * _PAGES_PER_SLOT},0)' AS tid)"

    def watermark(self, slots: Digests) -> int | None:
        return max(slots, default=None)


def _scheme_for(reading: Reading, kind: TimeKind, now: int) -> _ByTime | _ByPage:
    if kind == "zoned":
        return _ByTime(reading, kind, now)
    if kind == "timestamp":
        clock = moment(now).astimezone(ZoneInfo(reading.projection.rows.timezone))
        return _ByTime(reading, kind, micros(clock.replace(tzinfo=UTC)))
    return _ByPage()


class Slots:
    """One pull from a table, which reads only the slots that are new or have changed."""

    def __init__(
        self, reading: Reading, kind: TimeKind, since: int, bookmark: Bookmark, now: int
    ) -> None:
        self._reading = reading
        self._since = since
        self._bookmark = bookmark
        self._scheme = _scheme_for(reading, kind, now)
        self._wanted = reading.later_than(kind, since)
        self._digests: Digests = {
            slot: (rows, total) for slot, rows, total in bookmark.get("digests", ())
        }
        # age() counts back from a transaction id that is fixed until ours ends. It is far cheaper
        # than a cast of xmin.
        [(age,)] = reading.session.rows(f"SELECT age(CAST('{_FIRST_XID}' AS xid))")
        self._origin = age + _FIRST_XID

    def pull(self, check_older: bool) -> Iterator[Batch]:
        watermark = self._bookmark.get("mark")
        storage = self._storage()
        if watermark is None or storage != self._bookmark.get("storage"):
            self._bookmark["storage"] = storage
            yield from self._read_all()
        else:
            if check_older:
                yield from self._read_changed(watermark)
            newest = [slot for slot in self._digests if slot >= watermark]
            yield from self._read(self._scheme.from_slot(watermark), newest)
        self._bookmark["mark"] = self._scheme.watermark(self._digests)
        self._bookmark["rows"] = sum(rows for rows, _ in self._digests.values())
        self._bookmark["digests"] = [[slot, *digest] for slot, digest in self._digests.items()]

    def _read_all(self) -> Iterator[Batch]:
        self._digests = {}
        started = time.perf_counter()
        yield from self._read("true", None)
        # The server runs ahead of us, so the time spent waiting for it would understate the cost.
        self._reading.seconds = time.perf_counter() - started

    def _read_changed(self, watermark: int) -> Iterator[Batch]:
        changed = self._changed_before(watermark)
        if not changed:
            return
        conditions = []  # the range lets the server use an index
        if changed[0] > 0:
            conditions.append(self._scheme.from_slot(changed[0]))
        conditions.append(self._scheme.before_slot(max(0, changed[-1]) + 1))
        conditions.append(f"{self._scheme.slot} IN ({', '.join(map(str, changed))})")
        yield from self._read(" AND ".join(conditions), changed)

    def _storage(self) -> str:
        """Changes when rows do and their `xmin` does not: at a rewrite, or a replaced column."""
        table = f"CAST({quoting.text(self._reading.relation)} AS regclass)"
        by_page = isinstance(self._scheme, _ByPage)
        partitions = f"SELECT relid FROM pg_partition_tree({table}) WHERE {by_page}"
        relations = f"{partitions} UNION SELECT {table}"
        files = f"SELECT pg_relation_filenode(relid) FROM ({relations}) r ORDER BY 1"
        columns = f"""SELECT (attname, atttypid) FROM pg_attribute
            WHERE attrelid = {table} ORDER BY attnum"""
        query = f"SELECT concat(ARRAY({files}), ARRAY({columns}))"
        [(storage,)] = self._reading.session.rows(query)
        return str(storage)

    def _digest(self, rows: int, ages: int) -> tuple[int, int]:
        """From the sum of the rows' ages, since xmin = origin - age."""
        return rows, (rows * self._origin - ages) % _XIDS

    def _changed_before(self, watermark: int) -> list[int]:
        session = self._reading.session
        known = {slot: digest for slot, digest in self._digests.items() if slot < watermark}
        is_older = self._scheme.before_slot(watermark)
        older = f"FROM {self._reading.relation} WHERE {self._wanted} AND {is_older}"
        started = time.perf_counter()
        [(rows, ages)] = session.rows(f"SELECT count(*), coalesce(sum(age(xmin)), 0) {older}")
        self._reading.seconds = _READ_COST_PER_AGGREGATE * (time.perf_counter() - started)
        known_rows = sum(rows for rows, _ in known.values())
        known_xmins = sum(xmins for _, xmins in known.values()) % _XIDS
        if self._digest(rows, ages) == (known_rows, known_xmins):
            return []
        by_slot = f"SELECT {self._scheme.slot}, count(*), sum(age(xmin)) {older} GROUP BY 1"
        actual = {slot: self._digest(rows, ages) for slot, rows, ages in session.rows(by_slot)}
        slots = known.keys() | actual.keys()
        return sorted(slot for slot in slots if known.get(slot) != actual.get(slot))

    def _read(self, where: str, slots: list[int] | None) -> Iterator[Batch]:
        """The rows that pass `where` replace those of the `slots`, or with None, all."""
        for slot in slots or ():
            self._digests.pop(slot, None)
        extra = {"age": "age(xmin)"} | self._scheme.extra_columns
        query = self._reading.query(f"{self._wanted} AND {where}", extra)
        with self._reading.select(query, self._since, self._add_to_digests) as select:
            yield Batch(select, None if slots is None else tuple(slots))

    def _add_to_digests(self, batch: pa.RecordBatch) -> pa.Array:
        """Returns the slot of each row."""
        row_slots = self._scheme.slots_of(batch)
        # Slot and age are packed into one integer, so that one sort groups the ages by slot.
        packed = np.sort((row_slots << _XID_BITS) | as_numpy(batch["c_age"]).view(np.uint32))
        slots = packed >> _XID_BITS
        ages = packed & (_XIDS - 1)
        starts = np.flatnonzero(np.diff(slots, prepend=slots[0] - 1))
        counts = np.diff(starts, append=len(slots))
        age_sums = np.add.reduceat(ages, starts)
        for slot, rows, age_sum in np.column_stack([slots[starts], counts, age_sums]).tolist():
            earlier_rows, earlier_xmins = self._digests.get(slot, (0, 0))
            _, xmins = self._digest(rows, age_sum)
            self._digests[slot] = (earlier_rows + rows, (earlier_xmins + xmins) % _XIDS)
        return as_arrow(row_slots)
