"""Several sheets over several spans as one sheet, so that one run of the join answers them all.

Each sheet's spans are cut at one another's ends into stretches, and each stretch of each sheet has a slot.
"""

from collections.abc import Iterator, Mapping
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


class Slot(NamedTuple):
    query: CountQuery
    start: int
    end: int


@dataclass(frozen=True)
class Batch:
    wanted: Mapping[CountQuery, set[Span]]
    dialect: EngineDialect

    @cached_property
    def slots(self) -> list[Slot]:
        return [slot for query in self.wanted for slot in self._stretches(query)]

    @property
    def cell_bits(self) -> int:
        return 62 - bits(len(self.slots))

    @property
    def span(self) -> Span:
        return Span(min(slot.start for slot in self.slots), max(slot.end for slot in self.slots))

    def query(self, joined: str, most_exact: int) -> str:
        queries, slots, zero = list(self.wanted), self.slots, self.dialect.number(0)
        stretches = [
            f"copy = {queries.index(slot.query)} AND t > {slot.start} AND t <= {slot.end} AND {slot.query.where}"
            for slot in slots
        ]
        slot = f"CASE {' '.join(f'WHEN {stretch} THEN {index}' for index, stretch in enumerate(stretches))} END"
        rows = f"(SELECT c.*, {slot} AS slot FROM ({self.dialect.copies(joined, len(queries))}) c)"

        def each(values: list[str]) -> str:
            return f"CASE {' '.join(f'WHEN copy = {index} THEN {value}' for index, value in enumerate(values))} END"

        cell = each([query.cell(self.dialect) for query in queries])
        names = list(dict.fromkeys(name for query in queries for name in query.totals))
        sums = tuple(
            (name, each([query.totals.get(name, zero) for query in queries])) for name in names
        )
        scored = any(query.by_score for query in queries)
        axes = Axis("slot", "slot", bits(len(slots))), Axis("cell", cell, self.cell_bits)
        whole = CountQuery(axes, sums, "slot >= 0", scored)
        score = each(["score" if query.by_score else zero for query in queries])
        counts = counting_query(whole, [(rows, self.span, "1")], self.dialect, score)
        return sketching_query(counts, names, most_exact, self.dialect) if scored else counts

    def answers(self, frame: Frame) -> Iterator[tuple[tuple[CountQuery, Span], list[Frame]]]:
        """Each span's answer, in the frames of its stretches."""
        slot_of, stretches = frame["cell"] >> self.cell_bits, {}
        frame["cell"] &= 2**self.cell_bits - 1
        for index, slot in enumerate(self.slots):
            names = [
                "cell",
                "n",
                *slot.query.totals,
                *(RUN_COLUMNS if slot.query.by_score else ()),
            ]
            rows = np.flatnonzero(slot_of == index)
            stretches[slot] = {name: frame[name][rows] for name in names}
        for query, spans in self.wanted.items():
            for span in spans:
                yield (
                    (query, span),
                    [stretches[slot] for slot in self._stretches(query) if _covers(span, slot)],
                )

    def _stretches(self, query: CountQuery) -> list[Slot]:
        spans = self.wanted[query]
        between = (
            Slot(query, *ends)
            for ends in pairwise(sorted({end for span in spans for end in span[:2]}))
        )
        return [slot for slot in between if any(_covers(span, slot) for span in spans)]


def _covers(span: Span, slot: Slot) -> bool:
    return span.start <= slot.start and slot.end <= span.end
