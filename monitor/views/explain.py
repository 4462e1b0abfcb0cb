"""The text of `check --explain`."""

from collections.abc import Iterable, Iterator
from typing import Any

from monitor.core.times import moment, spoken_duration, spoken_time
from monitor.evaluation.explain import (
    TIME_COLUMNS,
    TOO_OLD,
    RowAccount,
    Rows,
    SourceRows,
    WindowRows,
    unreadable_setting,
)

_COUNT_WIDTH = 14
_INDENT = " " * (_COUNT_WIDTH + 2)  # lines up with the words after a count
_LONGEST_VALUE = 60  # characters
_KEY_SEPARATOR = "\x1f"  # between the parts of an id of several columns
_REASONS = {
    "no_time": "have no time that can be read",
    "future_prediction": "are dated after the evaluation; if local, set `timezone`",
    "repeated_prediction": "repeat an id, whose latest row counts",
    "future_label": "became known after the evaluation",
    "replaced_label": "repeat or were replaced by another label of the same id",
    "pooled_label": "are an id's further labels, weighed by `conflicts` and the order of the sources",
    "disputed_label": "disagree, with no time or majority to decide between them",
    "label_not_understood": "mean neither positive nor negative",
    "label_before_prediction": "predate their prediction; if rightly, set `known_in_advance`",
    "label_without_prediction": "match no prediction in the history",
}
_SELECTION = {
    "observable": "cannot show their outcome, so they get no default label",
    "chance": "had a chance under 1 of getting a label",
    "label chance": "have a label whose chance was under 1",
    "amount": "have an amount",
    "no amount": "have none that can be used, and add nothing to figures in money",
}


def explanation(accounts: Iterable[RowAccount]) -> str:
    return "".join(f"\n{line}" for account in accounts for line in _account(account))


def _account(account: RowAccount) -> Iterator[str]:
    yield f"Rows of {account.model} as of {_time(account.at)}"
    for stage, rows in account.engine_counts.items():
        yield _counted(rows, stage.replace("_", " "))
    for source in account.sources:
        yield from _source(source, account.history)
    if account.joined is not None:
        yield "  joined"
        yield _counted(account.joined["predictions"], "predictions count")
        yield _counted(account.joined["labelled"], "of them have a label")
    for setting, rows in account.selection.items():
        yield _counted(rows, _SELECTION[setting])
    for source_name, rows in account.label_sources.items():
        yield _counted(rows, f"take it from {source_name}")
    for window in account.windows:
        yield from _window(window, account.at)
    if account.failed:
        yield "  cannot be read"
    yield ""


def _source(source: SourceRows, history: int) -> Iterator[str]:
    yield f"  {source.side}: {source.origin or 'on the prediction rows'}"
    read = "read"
    if source.dated:
        first, last = map(_time, source.dated)
        read = f"read, dated {first} to {last}"
    yield from _rows(source.read, read)
    for reason, rows in source.left_out.items():
        yield from _rows(rows, _reason(reason, history))


def _reason(reason: str, history: int) -> str:
    if reason == TOO_OLD:
        return f"are older than the history of {spoken_duration(history)}"
    return _REASONS.get(reason) or f"have a {unreadable_setting(reason)} that cannot be read"


def _rows(rows: Rows, wording: str) -> Iterator[str]:
    yield _counted(rows.n, wording)
    for example in rows.examples:
        values = ", ".join(_value(column, value) for column, value in example.items())
        yield f"{_INDENT}e.g. {values or 'an empty row'}"


def _window(window: WindowRows, at: int) -> Iterator[str]:
    yield f"  window {window.window}"
    for period in window.periods:
        end = _time(period.end)
        if period.end != at:
            end += ", where labels have settled"
        wording = f"up to {end}: {period.labelled:,} labelled; {period.outside:,} lie outside"
        yield _counted(period.rows, wording)
    if window.reason:
        yield _INDENT + window.reason


def _counted(rows: int, wording: str) -> str:
    return f"{rows:>{_COUNT_WIDTH},}  {wording}"


def _time(time: int) -> str:
    try:
        return spoken_time(moment(time))
    except OverflowError:
        return "a time beyond the calendar"


def _value(column: str, value: Any) -> str:
    if column in TIME_COLUMNS.values():
        return _time(value)
    name = "unreadable" if column == "fault" else column
    text = str(value).replace(_KEY_SEPARATOR, " + ")
    return f"{name} {text[:_LONGEST_VALUE]!r}"
