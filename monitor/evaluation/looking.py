"""One look at one model, for the commands that ask about a window and segment values by name."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from datetime import datetime

from monitor.config.model import Model
from monitor.config.root import Config
from monitor.core.errors import UserError
from monitor.core.names import choices
from monitor.core.times import HOUR, length_of, micros
from monitor.counts.counts import Counts
from monitor.counts.query import CountQuery, Span
from monitor.counts.requests import CountsRequest
from monitor.evaluation.cycle import CycleResult
from monitor.evaluation.evaluator import evaluators

_ROUNDING = HOUR  # a page rounds the window of its command up to whole hours


def named_model(config: Config, name: str) -> Model:
    if name not in config.models:
        raise UserError(f"There is no model {name!r}; {choices(name, config.models)}.")
    return config.models[name]


@contextmanager
def look(
    config: Config, name: str, at: datetime, window: str, pinned: Collection[tuple[str, str]]
) -> Iterator[CycleResult]:
    """The (segment, value) pairs in `pinned` are told apart, however rare they are."""
    model = config.models[name]
    if model.history and length_of(window) >= micros(model.history) + _ROUNDING:
        raise UserError(
            f"--window {window} is longer than the history of model {name}. Raise `history`, or"
            f" take a shorter window; {choices(window, model.all_windows)}."
        )
    # As one of the model's windows, it gets its rows read however long it is.
    widened = model.model_copy(update={"windows": (*model.windows, window)})
    with (
        evaluators(config.model_copy(update={"models": {name: widened}})) as models,
        models[name].explained(),
    ):
        yield models[name].look(micros(at), pinned)


def counts_of(found: CycleResult, query: CountQuery, span: Span) -> Counts:
    request = CountsRequest(query, span)
    found.count([request])
    return found.windowed.answers[request]


def slowest_metric(model: Model) -> str:
    """One that waits for the labels of all answered rows."""
    return "mae" if model.task == "regression" else "accuracy"


def settled_span(found: CycleResult, window: str, metric: str) -> Span:
    """The rows that the metric's `value` is taken from."""
    windowed = found.windowed
    found.count(windowed.requests(window, ()))
    end = windowed.end(window, metric)
    return windowed.scope.span(end - length_of(window), end)


def values_with_rows(found: CycleResult, column: str) -> dict[str, int]:
    """The code of each value of a segment that has rows anywhere in the history."""
    scope = found.windowed.scope.unfolded()
    query = CountQuery((scope.queries.group_axis(column),))
    counts = counts_of(found, query, Span(scope.since, scope.at))
    names = scope.queries.groups(column)
    return {names[code]: code for code in counts.columns["group"].tolist()}


def codes_of_value(found: CycleResult, column: str, value: str, known: dict[str, int]) -> list[int]:
    """Those among `known` that the value names: itself, or else its other spellings."""
    if value in known:
        return [known[value]]
    windowed = found.windowed
    index = windowed.model.segments.index(column)
    alike = windowed.queries.vocabulary.codes_spelt_like(index, [value])
    return [code for code in alike if code in known.values()]
