"""A chart's axis: where a value lies along it, and which round values to label."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import UTC, datetime

_MINUTE = 60  # seconds
_HOUR = 60 * _MINUTE
_DAY = 24 * _HOUR
_TIME_STEPS = [
    *(1, 5, 15, 30),
    *(count * _MINUTE for count in (1, 2, 5, 15, 30)),
    *(count * _HOUR for count in (1, 3, 6, 12)),
    *(count * _DAY for count in (1, 2, 7)),
]
_ROUND_FACTORS = (1, 2, 5, 10)
_SUFFIXES = {"G": 1e9, "M": 1e6, "k": 1e3}
_ROUNDING = 1e-9  # so that floating-point error neither adds nor drops a tick
_FLAT = 1e-4  # values this close, as a share of their size, would get identical labels
_FLAT_MARGIN = 0.05  # the room around such values, as a share of their size
_LEAST_MARGIN = 0.001  # and around zero
_MOST_STEPS = 5  # more labels than this collide on a phone


@dataclass(frozen=True)
class Axis:
    """A range with a tick at each multiple of `step`."""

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
        first = math.ceil(self.low / self.step - _ROUNDING)
        last = math.floor(self.high / self.step + _ROUNDING)
        steps = range(first, last + 1)
        return [(self.place(step * self.step), self.spell(step * self.step)) for step in steps]


def number_axis(
    values: Iterable[float | None], title: str = "", *, ratio: bool = False, margin: float = 0
) -> Axis:
    """Holds every value, with round ends. The margin stops at zero, and for a ratio at 1."""
    known = [value for value in values if value is not None and math.isfinite(value)] or [0, 1]
    low = min(known)
    high = max(known)
    if math.isclose(low - margin, high + margin, rel_tol=_FLAT, abs_tol=_ROUNDING):
        margin = max(abs(low) * _FLAT_MARGIN, _LEAST_MARGIN)
    low = low - margin if low < 0 else max(low - margin, 0)
    high = min(high + margin, 1) if ratio and high <= 1 else high + margin
    step = _round_step((high - low) / _MOST_STEPS)
    low = math.floor(low / step + _ROUNDING) * step
    high = math.ceil(high / step - _ROUNDING) * step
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
        time = datetime.fromtimestamp(seconds, UTC)
        if seconds % _DAY == 0:
            return time.strftime("%b %d")
        return time.strftime("%H:%M" if step >= _MINUTE else "%H:%M:%S")

    return Axis(first, last, step, spell)


def _round_step(least: float) -> float:
    power = 10.0 ** math.floor(math.log10(least))
    steps = (power * factor for factor in _ROUND_FACTORS)
    return next(step for step in steps if step >= least * (1 - _ROUNDING))


def _percent(value: float) -> str:
    return f"{value * 100:.6g}%"


def _number(value: float) -> str:
    for suffix, size in _SUFFIXES.items():
        if abs(value) >= size:
            return f"{value / size:.7g}{suffix}"
    return f"{value:.7g}"
