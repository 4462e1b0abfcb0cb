"""The error budgets of a cycle, over the latest month of settled rows."""

from collections.abc import Iterable, Iterator

from monitor.config.model import Target
from monitor.core.results import Budget, Subject, Verdict
from monitor.core.times import DAY, HOUR
from monitor.counts.requests import AnyRequest
from monitor.evaluation.history import history_needed
from monitor.metrics.periods import PeriodMetrics
from monitor.metrics.windowed import WindowedMetrics
from monitor.policy.budgets import budget_of, has_budget
from monitor.policy.scopes import breakdowns_judged

_PERIOD = 30 * DAY
_LIFETIME_IN_AN_ENGINE = HOUR  # it joins the month's rows afresh, and a month changes slowly


class BudgetMemory:
    """Keeps one model's budgets between the cycles that do not count them."""

    def __init__(self, *, in_an_engine: bool) -> None:
        self._lifetime = _LIFETIME_IN_AN_ENGINE if in_an_engine else 0
        self._counted_at: int | None = None
        self._budgets: dict[Subject, Budget] = {}

    def is_due(self, at: int) -> bool:
        return self._counted_at is None or abs(at - self._counted_at) >= self._lifetime

    def keep(self, at: int, found: dict[Subject, Budget]) -> None:
        self._counted_at = at
        self._budgets = found

    def under(self, verdicts: Iterable[Verdict]) -> dict[Subject, Budget]:
        """Those of the verdicts' subjects, unless a fault in the labels withholds the figure."""
        subjects = (verdict.subject for verdict in verdicts if not verdict.figure_withheld)
        return {each: self._budgets[each] for each in subjects if each in self._budgets}


def budget_requests(windowed: WindowedMetrics) -> Iterator[AnyRequest]:
    """What `budgets` reads."""
    for _, period, by in _periods(windowed):
        yield from period.period_requests(by)


def budgets(windowed: WindowedMetrics) -> dict[Subject, Budget]:
    found = {}
    for target, period, by in _periods(windowed):
        for measurement in period.measurements(by, target.of_class):
            subject = Subject(target.name, by, measurement.segment_value)
            if budget := budget_of(period, target, measurement):
                found[subject] = budget
    return found


def _periods(windowed: WindowedMetrics) -> Iterator[tuple[Target, PeriodMetrics, str | None]]:
    model = windowed.model
    # A daemon may hold more rows than a fresh check reads, and the two must agree.
    earliest = windowed.at - history_needed(model, windowed.label_profile.wait())
    for target in model.targets:
        if not has_budget(target, model):
            continue
        end = windowed.at - windowed.wait(target.metric)
        start = min(max(end - _PERIOD, earliest), end)
        period = PeriodMetrics(windowed, target.metric, start, end)
        for by in breakdowns_judged(target, model):
            yield target, period, by
