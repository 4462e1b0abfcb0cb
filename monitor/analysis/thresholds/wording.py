"""The sentences of threshold advice."""

from collections.abc import Iterable, Iterator, Sequence
from math import isnan

from monitor.analysis.thresholds.cuts import Cuts
from monitor.analysis.thresholds.goals import Goal, Measure, Requirement, moved_metrics
from monitor.analysis.thresholds.search import Search
from monitor.core.metric_specs import METRICS
from monitor.core.names import exact
from monitor.core.results import SweepPoint
from monitor.core.times import moment, spoken_age, spoken_time

_MOST_VALUES_NAMED = 3
_TRADED = ("precision", "recall")


def setting(point: SweepPoint) -> str:
    """Never rounded, so that it can be copied into a configuration."""
    high = "each row's own" if isnan(point.threshold) else exact(point.threshold)
    if point.negative_below is None:
        return high
    return f"{high} with negative_below {exact(point.negative_below)}"


def everything_met(search: Search) -> str:
    """Such as "every target with 95% confidence"."""
    goal = search.goal
    model = search.sweep.model
    every = "every target" if goal.of_targets else "every requirement"
    if goal.of_targets and any(
        each.metric not in moved_metrics(model) for each in model.all_targets
    ):
        every += " that a threshold affects"
    return f"{every} {'on the rows seen' if goal.plain else 'with 95% confidence'}"


def promise(search: Search, cuts: Cuts, name: str, unproven: Sequence[Requirement] = ()) -> str:
    """For an incident. It gives no live figure, because the verdict beside it has that."""
    goal = search.goal
    doubted = {_target(each): None for each in unproven}
    proven = [each for each in goal.requirements if _target(each) not in doubted]
    mended = [each for each in proven if each.breached] or proven
    met = everything_met(search)
    if unproven:
        met = f"{_listed(map(_target, mended))} with 95% confidence"
    sentence = f"{name} would meet {met}"
    if figures := _figures(search, cuts, _worth_quoting(search, mended, proven)):
        sentence += f": {figures}"
    if goal.since:
        sentence += f" on the rows since {spoken_time(moment(goal.since))}"
    sentences = [f"{sentence}."]
    in_doubt = {each.measure.metric for each in unproven}
    if any(each.measure.by and each.measure.metric not in in_doubt for each in proven):
        sentences += thin_segments(search)
    if unproven:
        sentences.append(f"It cannot yet vouch for {_listed(doubted)}, which it may miss.")
    return " ".join(sentences)


def thin_segments(search: Search) -> Iterator[str]:
    for by, values in search.thin_segments().items():
        names = ", ".join(sorted(values)[:_MOST_VALUES_NAMED])
        if len(values) > _MOST_VALUES_NAMED:
            names += f" and {len(values) - _MOST_VALUES_NAMED} more"
        yield f"There are too few labels to be sure of {by} {names}."


def _target(requirement: Requirement) -> str:
    """The same words for the requirements that differ only in their period."""
    measure = requirement.measure
    if METRICS[measure.metric].unit == "rows":  # whose limit depends on the time covered
        return f"the limit on {measure}"
    return str(requirement._replace(measure=measure._replace(window=None, since=None), only=None))


def _listed(names: Iterable[str]) -> str:
    return " and ".join(dict.fromkeys(names))


def _worth_quoting(
    search: Search, mended: Sequence[Requirement], proven: Sequence[Requirement]
) -> list[Requirement]:
    """A page is short: what broke, and what it is traded against if that is of the same rows."""
    ends = {search.sweep.span(each.measure).end for each in mended}
    traded = [
        each
        for each in proven
        if each.measure.metric in _TRADED and search.sweep.span(each.measure).end in ends
    ]
    return [*mended, *traded]


def _figures(search: Search, cuts: Cuts, requirements: Sequence[Requirement]) -> str:
    """One for each metric, with its own period where they differ."""
    sweep = search.sweep
    shown: dict[str, Requirement] = {}
    for each in requirements:
        is_one_figure = not each.measure.by or (each.breached and len(each.only or ()) == 1)
        if is_one_figure and METRICS[each.measure.metric].unit != "rows":
            shown.setdefault(str(each.measure), each)
    ends = {sweep.span(each.measure).end for each in shown.values()}
    figures = []
    for name, requirement in shown.items():
        measure = _quoted(requirement.measure, search.goal)
        values = sweep.figure(measure, cuts, None).value[:, 0]
        value = values[0]
        place = ""
        if requirement.only:
            (only,) = requirement.only
            value = values[sweep.windowed.queries.groups(measure.by).index(only)]
            place = f" in {only}"
        figure = f"{name} {METRICS[measure.metric].spell(value)}{place}"
        if not search.goal.since:
            figure += f" over {measure.window or sweep.window}"
        if len(ends) > 1:
            end = moment(sweep.span(measure).end)
            figure += f" (up to {spoken_age(end, moment(sweep.windowed.at))})"
        figures.append(figure)
    return ", ".join(figures)


def _quoted(measure: Measure, goal: Goal) -> Measure:
    """A ratio is quoted on all the rows since the onset, even if its target's window is shorter."""
    if goal.since and METRICS[measure.metric].unit == "ratio":
        return measure._replace(window=None)
    return measure
