"""What a threshold is asked to do: one measure to make best, and requirements to meet."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from monitor.config.model import Model, Target, ThresholdQuery
from monitor.core.metric_specs import METRICS, SWEPT_METRICS
from monitor.core.results import Verdict
from monitor.core.times import moment, spoken_time

Where = tuple[tuple[str, tuple[str, ...]], ...]  # segment columns, each with the values to keep


class Measure(NamedTuple):
    """A metric, and the rows to take it over."""

    metric: str
    of_class: str | None = None
    by: str | None = None
    window: str | None = None  # where it is not the sweep's
    since: int | None = None  # leaves out the rows up to this time
    where: Where = ()

    def __str__(self) -> str:
        words = [self.metric]
        if self.of_class:
            words.append(f"of class {self.of_class}")
        words += [f"in {column} {' or '.join(values)}" for column, values in self.where]
        return " ".join(words)


class Requirement(NamedTuple):
    """A limit that a threshold must keep a measure within."""

    measure: Measure
    bound: Literal["min", "max"]
    limit: float
    only: frozenset[str] | None = None  # the segment values that it is for, if not all
    breached: bool = False  # whether its target is
    needs_proof: bool = True  # if not, it is enough that the rows seen do not speak against it

    @property
    def sign(self) -> int:
        """Of the direction in which it gets easier."""
        return 1 if self.bound == "min" else -1

    @property
    def spares_small_segments(self) -> bool:
        """Whether a segment value with too few labels is excused from proving it."""
        is_for_breached_values = bool(self.only) and self.breached
        return bool(self.measure.by) and self.needs_proof and not is_for_breached_values

    def __str__(self) -> str:
        limit = METRICS[self.measure.metric].spell(self.limit)
        words = [f"{self.measure} at {'least' if self.bound == 'min' else 'most'} {limit}"]
        if self.measure.by:
            words.append(f"for each {self.measure.by}")
        if self.only:
            words.append("in breach")
        if self.measure.since:
            words.append(f"since {spoken_time(moment(self.measure.since))}")
        elif self.measure.window:
            words.append(f"over {self.measure.window}")
        return " ".join(words)


class Goal(NamedTuple):
    """The best objective among the thresholds that meet every requirement."""

    requirements: tuple[Requirement, ...]
    objective: Measure | None = None  # None leaves it to the kind of model
    sign: int = 1  # -1 minimises
    plain: bool = False  # whether the requirements need hold only on the rows seen
    both_cuts: bool = False
    of_targets: bool = False  # whether the requirements are the model's targets
    in_breach: bool = False  # whether one of those is breached
    since: int | None = None  # the onset of an incident, before which rows are no guide
    worsening: bool = False  # whether the incident is still growing, so that no row is

    @property
    def measures(self) -> list[Measure]:
        required = [requirement.measure for requirement in self.requirements]
        if self.objective:
            required.append(self.objective)
        if self.since:  # each period at which the objective's rows may end
            metrics = ("precision", "accuracy", "coverage")
            required += [Measure(metric, since=self.since) for metric in metrics]
        return required


def abstains(model: Model) -> bool:
    return model.task == "multiclass" or model.negative_below is not None


def has_two_cuts(model: Model) -> bool:
    """Whether negative_below is one number for all rows, so that it can be advised too."""
    return isinstance(model.negative_below, float | ThresholdQuery)


def moved_metrics(model: Model) -> list[str]:
    """Those that depend on the threshold."""
    moved = [metric for metric in SWEPT_METRICS if metric in model.metrics]
    if model.hides_true_class:
        return [metric for metric in moved if not METRICS[metric].needs_true_class]
    return moved


def from_targets(model: Model, breached: Sequence[Verdict] = ()) -> Iterator[Requirement]:
    """A ratio means the same over any window. A volume is held to its own."""
    names = {verdict.subject.target for verdict in breached}
    for target in model.all_targets:
        if target.metric not in SWEPT_METRICS:
            continue
        window = None if METRICS[target.metric].unit == "ratio" else target.window
        for by in dict.fromkeys((None, target.by)):
            yield _requirement(target, by, window)._replace(breached=target.name in names)


def from_breaches(model: Model, breached: Sequence[Verdict]) -> Iterator[Requirement]:
    """A breached target must also hold over its own window, undiluted by earlier rows."""
    for target in model.all_targets:
        if target.metric not in SWEPT_METRICS:
            continue
        for by in dict.fromkeys((None, target.by)):
            own = [each for each in breached if each.subject[:2] == (target.name, by)]
            if not own:
                continue
            only = frozenset(str(each.subject.segment_value) for each in own) if by else None
            yield _requirement(target, by, target.window)._replace(only=only, breached=True)


def _requirement(target: Target, by: str | None, window: str | None) -> Requirement:
    where = tuple(target.where.items())
    measure = Measure(target.metric, target.of_class, by, window, where=where)
    return Requirement(measure, target.bound, target.limit)
