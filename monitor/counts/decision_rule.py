"""How a score becomes a decision. This is the only place that compares one with a threshold.

Thresholds are in the user's own scale. A joined row's score is the user's times `direction`, so
it always rises towards positive.

The 32-bit rule: a score or threshold of 0.7 that was stored in 32 bits reads as 0.699999988, yet
it was meant to equal 0.7. So a value that is the 32-bit rounding of another ties with it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from monitor.config.model import (
    Model,
    Threshold,
    ThresholdBySegment,
    ThresholdColumn,
    ThresholdQuery,
)
from monitor.core.errors import UserError
from monitor.core.names import exact
from monitor.core.results import NO_SEGMENT_VALUE
from monitor.counts.query import Array
from monitor.sql.dialect import Dialect

_LARGEST_FLOAT32 = float(np.finfo(np.float32).max)
# The column of a joined row that holds each setting, where that differs between rows.
CUT_COLUMNS = {"threshold": "cut", "negative_below": "low_cut"}


def _rounded_to_float32(values: Array) -> Array:
    """The nearest 32-bit values, as doubles. One that is too large for 32 bits stays as it is."""
    fits = np.abs(values) <= _LARGEST_FLOAT32
    return np.where(fits, np.where(fits, values, 0).astype(np.float32), values)


def _is_float32(values: Array) -> Array:
    with np.errstate(over="ignore"):
        unchanged: Array = values.astype(np.float32) == values
    return unchanged


def as_written(values: Array) -> Array:
    """The values, with each 32-bit one as the decimal that it stands for: 0.699999988 is 0.7."""
    written = values.astype(np.float64)
    narrow = _is_float32(written)
    written[narrow] = written[narrow].astype(np.float32).astype(str).astype(np.float64)
    return written


@dataclass(frozen=True)
class FixedThreshold:
    """One number for all rows, from the configuration or from a query."""

    value: float

    def required_columns(self) -> list[str]:
        return []

    def limit_sql(self, dialect: Dialect, direction: int) -> str:
        return dialect.number(direction * self.value)

    def met_sql(self, dialect: Dialect, direction: int, strict: bool) -> str:
        limit = direction * self.value
        rounded = float(_rounded_to_float32(np.array(limit)))
        tie = f"score = {dialect.number(rounded)}"
        if strict:
            above = f"score > {dialect.number(limit)}"
            return f"({above} AND NOT {tie})" if rounded > limit else above
        at_least = f"score >= {dialect.number(limit)}"
        return f"({at_least} OR {tie})" if rounded < limit else at_least


@dataclass(frozen=True)
class RowThreshold:
    """Each joined row has its own in a column: the one it was served with, or its segment's."""

    column: str

    def required_columns(self) -> list[str]:
        return [self.column]

    def limit_sql(self, dialect: Dialect, direction: int) -> str:
        return self.column if direction > 0 else f"(0 - {self.column})"

    def met_sql(self, dialect: Dialect, direction: int, strict: bool) -> str:
        limit = self.limit_sql(dialect, direction)
        score_was_rounded = f"score = {dialect.as_float32(limit)}"
        limit_was_rounded = f"{limit} = {dialect.as_float32('score')}"
        tie = f"coalesce(({score_was_rounded} OR {limit_was_rounded}), false)"
        if strict:
            return f"(score > {limit} AND NOT {tie})"
        return f"(score >= {limit} OR {tie})"


def segment_threshold_sql(setting: ThresholdBySegment, value: str, dialect: Dialect) -> str:
    """SQL for a row's threshold. `value` is SQL for the text of its segment value.

    It goes by the text, so a value that is folded into (other) still gets its own threshold.
    """
    values_at: dict[float, list[str]] = {}
    for name, threshold in setting.values.items():
        values_at.setdefault(threshold, []).append(dialect.text(name))
    named = f"coalesce({value}, {dialect.text(NO_SEGMENT_VALUE)})"
    cases = [
        f"WHEN {named} IN ({', '.join(names)}) THEN {dialect.number(threshold)}"
        for threshold, names in values_at.items()
    ]
    default = dialect.number(setting.default)
    return f"CASE {' '.join(cases)} ELSE {default} END" if cases else default


# A further form needs these three methods, and a case in `_resolved`.
LiveThreshold = FixedThreshold | RowThreshold


class BinEdges(NamedTuple):
    """For each of some thresholds, the least score that meets it."""

    float64: Array
    float32: Array  # for scores that were stored in 32 bits

    @classmethod
    def at(cls, limits: Array, strict: bool) -> "BinEdges":
        rounded = _rounded_to_float32(limits)
        if strict:
            return cls(np.nextafter(limits, np.inf), np.nextafter(rounded, np.inf))
        return cls(limits, rounded)

    def sorted(self) -> "BinEdges":
        """In rising order, without repeats."""
        float64, first = np.unique(self.float64, return_index=True)
        return BinEdges(float64, np.maximum.accumulate(self.float32[first]))

    def met_by(self, scores: Array) -> Array:
        """How many of these sorted edges each score meets."""
        met = np.searchsorted(self.float64, scores, "right")
        narrow = _is_float32(scores)
        met[narrow] = np.searchsorted(self.float32, scores[narrow], "right")
        return met

    def needed_for(self, edges: "BinEdges") -> Array:
        """How many of these sorted edges a score must meet to meet each of `edges`, a subset."""
        needed: Array = np.searchsorted(self.float64, edges.float64) + 1
        return needed


@dataclass(frozen=True)
class DecisionRule:
    """A model's thresholds as they stand in one cycle, with their queries already run."""

    threshold: LiveThreshold | None = None
    negative_below: LiveThreshold | None = None
    strict: bool = False  # applies to `threshold` alone
    direction: int = 1  # -1 where lower is positive

    @classmethod
    def of(cls, model: Model, run_query: Callable[[str, str], float]) -> "DecisionRule":
        """`run_query` takes a source's name and a query, and gives the one number found."""
        rule = cls(
            _resolved(model.threshold, CUT_COLUMNS["threshold"], run_query),
            _resolved(model.negative_below, CUT_COLUMNS["negative_below"], run_query),
            model.strict,
            model.direction,
        )
        rule._check_order()
        return rule

    @property
    def fixed_threshold(self) -> float | None:
        """None where it differs between rows, or there is none."""
        return _fixed_value(self.threshold)

    @property
    def fixed_negative_below(self) -> float | None:
        return _fixed_value(self.negative_below)

    def required_columns(self) -> list[str]:
        """A row with NULL in any of these cannot be decided."""
        columns = ["score"]
        for threshold in filter(None, (self.threshold, self.negative_below)):
            columns += threshold.required_columns()
        return columns

    def threshold_sql(self, dialect: Dialect) -> str:
        """On the scale of a joined row's score."""
        if self.threshold is None:
            return dialect.double("NULL")
        return self.threshold.limit_sql(dialect, self.direction)

    def meets_threshold_sql(self, dialect: Dialect) -> str:
        if self.threshold is None:
            return "false"
        return self.threshold.met_sql(dialect, self.direction, self.strict)

    def meets_negative_below_sql(self, dialect: Dialect) -> str:
        """SQL for whether a score is too high to be negative."""
        if self.negative_below is None:
            return "false"
        return self.negative_below.met_sql(dialect, self.direction, strict=False)

    def threshold_edges(self, candidates: Array) -> BinEdges:
        """The least scores that would meet `threshold`, were it each of the candidates."""
        return BinEdges.at(self.direction * candidates, self.strict)

    def negative_below_edges(self, candidates: Array) -> BinEdges:
        return BinEdges.at(self.direction * candidates, strict=False)

    def bin_edges(self, candidates: Array) -> BinEdges:
        """Sorted edges that let rows be decided again, with any candidate as either threshold."""
        edges = [self.threshold_edges(candidates)]
        if self.negative_below is not None:
            edges.append(self.negative_below_edges(candidates))
        return BinEdges(*np.concatenate(edges, axis=1)).sorted()

    def _check_order(self) -> None:
        high = self.fixed_threshold
        low = self.fixed_negative_below
        if high is None or low is None or self.direction * (low - high) <= 0:
            return
        side = "above" if self.direction > 0 else "below"
        raise UserError(
            f"negative_below ({exact(low)}) is {side} the threshold ({exact(high)});"
            " check their queries"
        )


def _resolved(
    setting: Threshold | None, column: str, run_query: Callable[[str, str], float]
) -> LiveThreshold | None:
    match setting:
        case None:
            return None
        case ThresholdColumn() | ThresholdBySegment():
            return RowThreshold(column)
        case ThresholdQuery():
            found = run_query(setting.source, setting.query)
            return FixedThreshold(as_written(np.array([found])).item())
    return FixedThreshold(setting)


def _fixed_value(threshold: LiveThreshold | None) -> float | None:
    return threshold.value if isinstance(threshold, FixedThreshold) else None
