"""How much of its error budget a target has used in a period."""

from monitor.config.model import Model, Target
from monitor.core.formulas import Ratio
from monitor.core.metric_specs import METRICS
from monitor.core.results import Budget, Measurement
from monitor.core.times import moment
from monitor.metrics.periods import PeriodMetrics
from monitor.policy.burn_rate import ErrorBudget


def has_budget(target: Target, model: Model) -> bool:
    """Whether its metric is a share of rows, so that its limit allows a number of errors."""
    spec = METRICS[target.metric]
    return isinstance(spec.formula, Ratio) and not spec.is_class_mean(model.task, target.of_class)


def budget_of(period: PeriodMetrics, target: Target, measurement: Measurement) -> Budget | None:
    """`measurement` is one of the period's. An undefined figure has no budget."""
    if measurement.value is None or not has_budget(target, period.model):
        return None
    formula = METRICS[target.metric].formula
    assert isinstance(formula, Ratio)
    outcomes = period.trusted(period.window, target.metric, measurement.segment).outcomes
    place = [-1]  # the group of all rows
    if measurement.segment:
        place = [period.queries.groups(measurement.segment).index(measurement.segment_value or "")]
    totals = outcomes.totals
    if measurement.of_class is not None:
        totals = outcomes.class_totals
        place.append(period.queries.vocabulary.classes.index(measurement.of_class))
    hits = float(totals.rows_in(formula.hits).total[*place])
    misses = float(totals.rows_in(formula.misses).total[*place])
    return Budget(
        start=moment(period.start),
        end=moment(period.until),
        errors=hits if target.bound == "max" else misses,
        allowed=ErrorBudget.of(target).allowed * (hits + misses),
    )
