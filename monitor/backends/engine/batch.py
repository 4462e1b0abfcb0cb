"""Several count queries over several spans as one, so that one run of the join answers them all.

Each query's spans are cut at one another's ends. Each part is a slot, and the slot's number goes in
the high bits of the cell.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from monitor.backends.engine.dialects.base import EngineDialect
from monitor.backends.engine.sketch import RUN_COLUMNS, sketching_query
from monitor.counts.model_queries import bits
from monitor.counts.query import Axis, CountQuery, Frame, Span, counting_query

INTEGERS = ("cell", "n", "spread")
_USABLE_BITS = 62  # of a signed 64-bit integer, with one to spare


class Slot(NamedTuple):
    """One query over the rows with start < t <= end."""

    query: CountQuery
    start: int
    end: int


@dataclass(frozen=True)
class Batch:
    """Queries that are sent together, with the spans wanted of each."""

    wanted: Mapping[CountQuery, set[Span]]
    dialect: EngineDialect

    @cached_property
    def slots(self) -> list[Slot]:
        return [slot for query in self.wanted for slot in self._slots_of(query)]

    @property
    def cell_bits(self) -> int:
        return _USABLE_BITS - bits(len(self.slots))

    @property
    def span(self) -> Span:
        return Span(min(slot.start for slot in self.slots), max(slot.end for slot in self.slots))

    def query(self, joined: str, most_exact: int) -> str:
        """The SQL. Each joined row is copied once for each count query."""
        queries = list(self.wanted)
        zero = self.dialect.number(0)
        slot_number = _case(
            (
                f"copy = {queries.index(slot.query)} AND t > {slot.start} AND t <= {slot.end}"
                f" AND {slot.query.where}",
                str(index),
            )
            for index, slot in enumerate(self.slots)
        )
        copies = self.dialect.copies(joined, len(queries))
        rows = f"(SELECT c.*, {slot_number} AS slot FROM ({copies}) c)"

        def by_copy(values: Iterable[str]) -> str:
            return _case((f"copy = {index}", value) for index, value in enumerate(values))

        cell = by_copy(query.cell(self.dialect) for query in queries)
        names = list(dict.fromkeys(name for query in queries for name in query.totals))
        sums = tuple(
            (name, by_copy(query.totals.get(name, zero) for query in queries)) for name in names
        )
        by_score = any(query.by_score for query in queries)
        axes = Axis("slot", "slot", bits(len(self.slots))), Axis("cell", cell, self.cell_bits)
        whole = CountQuery(axes, sums, "slot >= 0", by_score)
        score = by_copy("score" if query.by_score else zero for query in queries)
        counts = counting_query(whole, [(rows, self.span, "1")], self.dialect, score)
        if by_score:
            return sketching_query(counts, names, most_exact, self.dialect)
        return counts

    def answers(self, frame: Frame) -> Iterator[tuple[tuple[CountQuery, Span], list[Frame]]]:
        """Each span's answer, as the frames of its slots."""
        slot_of = frame["cell"] >> self.cell_bits
        frame["cell"] &= 2**self.cell_bits - 1
        frames = {}
        for index, slot in enumerate(self.slots):
            names = ["cell", "n", *slot.query.totals]
            if slot.query.by_score:
                names += RUN_COLUMNS
            rows = np.flatnonzero(slot_of == index)
            frames[slot] = {name: frame[name][rows] for name in names}
        for query, spans in self.wanted.items():
            slots = self._slots_of(query)
            for span in spans:
                yield (query, span), [frames[slot] for slot in slots if _covers(span, slot)]

    def _slots_of(self, query: CountQuery) -> list[Slot]:
        spans = self.wanted[query]
        ends = sorted({end for span in spans for end in (span.start, span.end)})
        between = [Slot(query, start, end) for start, end in pairwise(ends)]
        return [slot for slot in between if any(_covers(span, slot) for span in spans)]


def _case(branches: Iterable[tuple[str, str]]) -> str:
    whens = " ".join(f"WHEN {condition} THEN {value}" for condition, value in branches)
    return f"CASE {whens} END"


def _covers(span: Span, slot: Slot) -> bool:
    return span.start <= slot.start and slot.end <= span.end
