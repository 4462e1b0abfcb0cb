"""A chart's axis: where a value lies along it, and which round values to label."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import UTC, datetime

_MINUTE, _HOUR, _DAY = 60, 3600, 86400
_TIME_STEPS = [
    count * unit
    for unit, counts in (
        (1, (1, 5, 15, 30)),
        (_MINUTE, (1, 2, 5, 15, 30)),
        (_HOUR, (1, 3, 6, 12)),
        (_DAY, (1, 2, 7)),
    )
    for count in counts
]
_MOST_STEPS = 5  # more labels than this collide on a phone


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    step: float
    spell: Callable[[float], str]
    title: str = ""

    def place(self, value: float) -> float:
        """In percent of the axis."""
        return round(100 * (value - self.low) / (self.high - self.low), 2)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        steps = range(
            math.ceil(self.low / self.step - 1e-9), math.floor(self.high / self.step + 1e-9) + 1
        )
        return [(self.place(step * self.step), self.spell(step * self.step)) for step in steps]


def number_axis(
    values: Iterable[float | None], title: str = "", *, ratio: bool = False, margin: float = 0
) -> Axis:
    """An axis with round ends that holds every value. The margin stops at zero, and for a ratio at 1."""
    known = [value for value in values if value is not None and math.isfinite(value)] or [0, 1]
    low, high = min(known), max(known)
    if math.isclose(low - margin, high + margin, rel_tol=1e-4, abs_tol=1e-9):
        margin = max(abs(low) * 0.05, 0.001)
    low = low - margin if low < 0 else max(low - margin, 0)
    high = min(high + margin, 1) if ratio and high <= 1 else high + margin
    step = _round_step((high - low) / _MOST_STEPS)
    low, high = math.floor(low / step + 1e-9) * step, math.ceil(high / step - 1e-9) * step
    return Axis(low, high, step, _percent if ratio else _number, title)


def tight_axis(low: float, high: float, title: str) -> Axis:
    """From one value to another, with no room at the ends."""
    return Axis(low, high, _round_step((high - low) / (_MOST_STEPS + 1)), _number, title)


def time_axis(first: float, last: float) -> Axis:
    """From and to seconds since 1970."""
    first = min(first, last - 1)
    least = (last - first) / _MOST_STEPS
    step = next((step for step in _TIME_STEPS if step >= least), math.ceil(least / _DAY) * _DAY)

    def spell(seconds: float) -> str:
        pattern = "%b %d" if seconds % _DAY == 0 else "%H:%M" if step >= _MINUTE else "%H:%M:%S"
        return datetime.fromtimestamp(seconds, UTC).strftime(pattern)

    return Axis(first, last, step, spell)


def _round_step(least: float) -> float:
    power = 10.0 ** math.floor(math.log10(least))
    return next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least * (1 - 1e-9))


def _percent(value: float) -> str:
    return f"{value * 100:.6g}%"


def _number(value: float) -> str:
    size, suffix = next(
        (pair for pair in ((1e9, "G"), (1e6, "M"), (1e3, "k")) if abs(value) >= pair[0]), (1, "")
    )
    return f"{value / size:.7g}{suffix}"
