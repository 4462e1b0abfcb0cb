"""One run of `ontarget compliance`: how each target fared over a period, from the rows."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from monitor.config.root import Config
from monitor.core.errors import UserError
from monitor.core.interruption import interrupted
from monitor.core.tags import in_rows
from monitor.core.times import micros, moment, spoken_time
from monitor.counts.model_queries import Selection, one_if
from monitor.counts.query import Axis, CountQuery, Span
from monitor.counts.unusable import RETRACTED
from monitor.evaluation.cycle import CycleResult
from monitor.evaluation.evaluator import Evaluator, evaluators
from monitor.evaluation.history import LONGEST_HISTORY
from monitor.evaluation.slices import Slices
from monitor.evaluation.standings import Standing, standings
from monitor.labels.selection import SelectionSearch
from monitor.labels.strata import StrataLearner
from monitor.metrics.periods import window_of
from monitor.metrics.windowed import WindowedMetrics

_LONGEST_PERIOD = timedelta(days=3660)  # ten years
_MONTH = timedelta(days=30)


@dataclass(frozen=True)
class ModelCompliance:
    """How one model's targets fared."""

    model: str
    standings: list[Standing]
    rows: int  # in the period
    unusable_labels: int  # on those rows: not understood, unreadable or disputed
    rows_held: tuple[datetime, datetime] | None  # the first and last, if the period has none


@dataclass(frozen=True)
class Compliance:
    """All that the command prints. The period holds its start, and not its end."""

    start: datetime
    end: datetime
    at: datetime  # labels count if they were known by then
    models: list[ModelCompliance]


def compliance(
    config: Config, start: datetime | None, end: datetime | None, at: datetime
) -> Compliance:
    """Without `start` the period is one calendar month, and without either it is the last."""
    start, end = _period(start, end, at)
    window = window_of(micros(end - start))
    # As one of the model's windows, the period is read whole and its labels are learned from.
    models = {
        name: model.model_copy(update={"windows": (window,), "history": None})
        for name, model in config.models.items()
    }
    if not any(model.targets for model in models.values()):
        raise UserError(f"there are no targets to report on in {', '.join(models)}")
    results = []
    with evaluators(config.model_copy(update={"models": models})) as opened:
        for name, evaluator in opened.items():
            try:
                results.append(_of_model(evaluator, micros(start), micros(end), micros(at)))
            except UserError as error:
                raise UserError(f"model {name}: {error}") from error
            evaluator.close()
    if not any(result.rows for result in results):
        raise UserError(_no_rows(results, start, end))
    return Compliance(start, end, at, results)


def latest_month(config: Config, name: str, at: datetime) -> Compliance | str:
    """Of one model, for a report: up to `at`. A failure gives its reason."""
    try:
        return compliance(config.only((name,)), at - _MONTH, None, at)
    except UserError as error:
        if interrupted.is_set():
            raise
        return str(error)


def _period(
    start: datetime | None, end: datetime | None, at: datetime
) -> tuple[datetime, datetime]:
    if end is None:
        end = at if start else _month_start(at)
    advice = "give a month, as in --from 2026-02-01 --to 2026-03-01, or neither for the last one"
    if micros(end) <= 0:
        raise UserError(f"the period ends before 1970; {advice}")
    if start is None:
        start = _month_start(end - timedelta(microseconds=1))
    if start >= at:
        raise UserError(f"the period has not begun by {spoken_time(at)}; {advice}")
    end = min(end, at)
    if end - start < timedelta(seconds=1):
        raise UserError(f"--from must be earlier than --to; {advice}")
    if end - start > _LONGEST_PERIOD:
        raise UserError(f"the period is longer than the limit of ten years; {advice}")
    return start, end


def _month_start(time: datetime) -> datetime:
    return time.replace(day=1, hour=0, minute=0, second=0, microsecond=0)


def _no_rows(results: list[ModelCompliance], start: datetime, end: datetime) -> str:
    lines = [f"there are no predictions from {spoken_time(start)} to {spoken_time(end)}"]
    for result in results:
        held = "none at all"
        if result.rows_held:
            first, last = map(spoken_time, result.rows_held)
            held = f"them from {first} to {last}"
        lines.append(f"{result.model} has {held}")
    return "; ".join([*lines, "choose a period with --from and --to"])


def _of_model(evaluator: Evaluator, start: int, end: int, at: int) -> ModelCompliance:
    # Spans of rows hold their end and not their start, and a calendar period is the other way round.
    span = Span(start - 1, end - 1)
    with evaluator.explained():
        evaluator.history.earlier = at - end
        found = evaluator.look(at)
        rows, unusable = _rows_and_unusable_labels(found, span)
        windowed = _as_labelled_in(found, span)
        parts = [(windowed, found.count)]
        parts += [part[1:] for part in Slices(evaluator.model).parts(windowed, found.count)]
        fared = [each for part, count in parts for each in standings(part, count, span)]
        rows_held = None if rows else _rows_held(evaluator, at)
    fared.sort(key=lambda each: evaluator.model.targets.index(each.target))
    return ModelCompliance(evaluator.name, fared, rows, unusable, rows_held)


def _rows_and_unusable_labels(found: CycleResult, span: Span) -> tuple[int, int]:
    axis = Axis("unusable_label", one_if(f"unusable > {RETRACTED}"), 1)
    request = found.windowed.scope.counts(CountQuery((axis,)), span.start, span.end)
    found.count([request])
    counts = found.windowed.answers[request]
    tags = found.windowed.queries.pairs_per_row
    unusable = int(counts.rows @ counts.columns[axis.name])
    return in_rows(int(counts.rows.sum()), tags), in_rows(unusable, tags)


def _rows_held(evaluator: Evaluator, at: int) -> tuple[datetime, datetime] | None:
    newest = evaluator.history.newest
    if newest is None:
        return None
    evaluator.history.earlier = LONGEST_HISTORY
    return moment(evaluator.look(at).windowed.oldest), moment(newest)


def _as_labelled_in(found: CycleResult, span: Span) -> WindowedMetrics:
    """With the strata of the period, since rows may be chosen for review in another way today."""
    today = found.windowed
    profile = today.label_profile
    answers = today.answers
    if span.end + profile.wait() >= today.at:
        return today
    then = replace(today.scope.selected(Selection()), at=span.end + profile.wait())
    found.count([then.history])
    search = SelectionSearch(then, then.history.overall(answers), profile)
    found.count(search.requests())
    selection = search.selection(answers)
    learner = StrataLearner()
    for requests in learner.rounds(then.selected(selection).as_observed, profile, answers):
        found.count(requests)
    scope = today.scope.selected(selection)
    windowed = WindowedMetrics(scope, answers, today.timeline, profile, learner.strata, ())
    windowed.by_entity = today.by_entity
    return windowed
