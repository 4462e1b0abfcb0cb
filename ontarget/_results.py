"""What the functions return: the commands' JSON, as pandas frames that show in a notebook."""

import html
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import pandas as pd

_TIMES = frozenset(
    [
        "at",
        "time",
        "window_end",
        "from",
        "to",
        "settled_until",
        "opened_at",
        "closed_at",
        "fired_at",
        "resolved_at",
    ]
)
_NUMBERS = frozenset(
    [
        "value",
        "lower",
        "upper",
        "provisional",
        "hits",
        "min",
        "max",
        "score",
        "chance",
        "a",
        "b",
        "difference",
        "errors",
        "allowed_errors",
        "budget_used",
    ]
)
_MOST_ROWS_SHOWN = 40
_SUBJECT = ("model", "target", "segment_value")


def as_frame(records: Sequence[Mapping[str, Any]], columns: Sequence[str] = ()) -> pd.DataFrame:
    """It has `columns` even without rows. Times are in UTC, and an undefined number is NaN."""
    names = list(dict.fromkeys([*columns, *(key for record in records for key in record)]))
    frame = pd.DataFrame(list(records), columns=names)
    for name in _TIMES.intersection(names):
        frame[name] = pd.to_datetime(frame[name], utc=True, format="ISO8601")
    for name in _NUMBERS.intersection(names):
        if frame[name].isna().all():
            frame[name] = frame[name].astype(float)
    return frame


class _Shown:
    """Shows as sentences and tables, in a terminal and in a notebook."""

    def _parts(self) -> Iterator[str | pd.DataFrame]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return "\n\n".join(map(_as_text, self._parts()))

    def _repr_html_(self) -> str:
        return "\n".join(map(_as_html, self._parts()))


def _as_text(part: str | pd.DataFrame) -> str:
    if isinstance(part, str):
        return part
    return part.to_string(index=False, max_rows=_MOST_ROWS_SHOWN, na_rep="-", float_format=_number)


def _as_html(part: str | pd.DataFrame) -> str:
    if isinstance(part, str):
        return f"<p>{html.escape(part)}</p>"
    return part.to_html(index=False, max_rows=_MOST_ROWS_SHOWN, na_rep="-", float_format=_number)


def _number(value: float) -> str:
    return f"{round(value, 4):,.10g}" if abs(value) >= 1 else f"{value:.4g}"


def _table(frame: pd.DataFrame, *columns: str) -> Iterator[pd.DataFrame]:
    """Those of the columns that hold anything, unless there are no rows."""
    if len(frame):
        yield frame[list(columns)].dropna(axis="columns", how="all")


@dataclass(frozen=True, eq=False, repr=False)
class CheckResult(_Shown):
    """The figures and verdicts at one moment."""

    at: datetime
    ok: bool  # false where the command would exit non-zero
    measurements: pd.DataFrame
    verdicts: pd.DataFrame
    models: dict[str, dict[str, Any]]  # by name: rows read and left out, waits, budgets and notes
    errors: dict[str, str]  # by model, where others could be evaluated

    def _parts(self) -> Iterator[str | pd.DataFrame]:
        yield f"{'OK' if self.ok else 'Not OK'} at {self.at:%Y-%m-%d %H:%M} UTC."
        for model, error in self.errors.items():
            yield f"Error in model {model}: {error}"
        verdicts = self.verdicts
        yield from _table(verdicts, *_SUBJECT, "status", "value", "min", "max")
        yield from verdicts.reason[verdicts.status != "met"].unique()[:_MOST_ROWS_SHOWN]
        measured = self.measurements
        overall = measured[measured.segment.isna() & measured["class"].isna()]
        defined = overall[overall.value.notna()]
        if len(defined):
            yield _by_window(defined)
        yield from overall.reason.dropna().unique()
        for name, model_details in self.models.items():
            for note in filter(None, [model_details["data_missing"], *model_details["notes"]]):
                yield f"{name}: {note}"


def _by_window(measured: pd.DataFrame) -> pd.DataFrame:
    """A row for each metric, with the time up to which it has settled, and a column for each window."""
    keys = ["model", "metric", "window_end"]
    table = measured.pivot_table("value", keys, "window", sort=False)
    table = table.rename_axis(columns=None).reset_index()
    return table.assign(window_end=table.window_end.dt.floor("min"))


@dataclass(frozen=True, eq=False, repr=False)
class ThresholdsResult(_Shown):
    """What other thresholds would give, and the one that is recommended."""

    threshold: float | dict[str, Any] | None  # recommended, in the form that a model takes
    reason: str
    window_ends: dict[str, datetime]  # by metric
    live: dict[str, Any] | None  # the figures at the threshold in use
    recommended: dict[str, Any] | None
    curve: pd.DataFrame
    segments: pd.DataFrame  # with `by`
    capacities: pd.DataFrame
    compared: pd.DataFrame

    def _parts(self) -> Iterator[str | pd.DataFrame]:
        yield self.reason
        points = {"live": self.live, "recommended": self.recommended}
        table = pd.DataFrame({role: point for role, point in points.items() if point})
        table = table[[not name.endswith(("_lower", "_upper")) for name in map(str, table.index)]]
        if len(table):
            table["window_end"] = [self.window_ends.get(name) for name in table.index]
            yield table.rename_axis("figure").reset_index()


@dataclass(frozen=True, eq=False, repr=False)
class BacktestResult(_Shown):
    """What the policy would have sent."""

    pages: pd.DataFrame
    alerts: pd.DataFrame
    series: pd.DataFrame  # each target's overall measurement at every step
    assumptions: list[str]  # and why a lack of pages may say nothing

    def _parts(self) -> Iterator[str | pd.DataFrame]:
        yield f"Pages and warnings that the policy would have sent: {len(self.pages):,}."
        yield from _table(self.alerts, *_SUBJECT, "name", "fired_at", "resolved_at")
        yield from self.assumptions


@dataclass(frozen=True, eq=False, repr=False)
class ComplianceResult(_Shown):
    """How each target fared over a period."""

    start: datetime
    end: datetime
    targets: pd.DataFrame
    incidents: pd.DataFrame

    def _parts(self) -> Iterator[str | pd.DataFrame]:
        yield f"From {self.start:%Y-%m-%d %H:%M} to {self.end:%Y-%m-%d %H:%M} UTC."
        figures = ("value", "min", "max", "met", "budget_used", "settled_until")
        hours = ("hours_breached", "hours_unknown", "incidents")
        yield from _table(self.targets, *_SUBJECT, *figures, *hours)
        yield from self.targets.reason.dropna().unique()


@dataclass(frozen=True, eq=False, repr=False)
class CompareResult(_Shown):
    """Two versions side by side. Each difference is B less A."""

    conclusion: str  # a sentence
    finding: str
    more_labels: int | None  # that it takes to tell
    method: str
    paired: bool
    n: int
    window_end: datetime
    metrics: pd.DataFrame

    def _parts(self) -> Iterator[str | pd.DataFrame]:
        yield self.method
        yield from _table(self.metrics, *self.metrics.columns)
        yield self.conclusion
