"""What to try in a breach, where one threshold that meets every target is not the answer.

That is a threshold for the segment that broke, or one that mends the breach while some other target
has too few settled rows since the onset to be promised.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from monitor.analysis.diagnosis.errors import Breach
from monitor.analysis.diagnosis.summary import blamed_values
from monitor.analysis.thresholds.advice import ThresholdAnalysis
from monitor.analysis.thresholds.goals import Goal, Requirement
from monitor.analysis.thresholds.search import Search
from monitor.analysis.thresholds.stepped import UNCHANGED, SteppedSweep
from monitor.analysis.thresholds.wording import promise
from monitor.core.names import exact
from monitor.core.results import FOLDED_SEGMENT_VALUES, Proposal

_MOST_VALUES = 3  # where more have broken, it is the model that has


class Broken(NamedTuple):
    """The values of one segment that a breach is confined to."""

    by: str
    values: tuple[str, ...]


def broken_segment(breaches: Sequence[Breach]) -> Broken | None:
    """Those with a breach of their own, or else those that the diagnosis blames."""
    subjects = [breach.verdict.subject for breach in breaches]
    found = [(each.segment, str(each.segment_value)) for each in subjects if each.segment]
    found += [pair for breach in breaches for pair in _where_values(breach)]
    if not found:
        found = [pair for breach in breaches for pair in blamed_values(breach)]
    columns = {column for column, _ in found}
    values = sorted({value for _, value in found})
    if len(columns) != 1 or len(values) > _MOST_VALUES or FOLDED_SEGMENT_VALUES in values:
        return None
    return Broken(columns.pop(), tuple(values))


def _where_values(breach: Breach) -> Iterator[tuple[str, str]]:
    """Those of its target's `where`, as the rows spell them."""
    if breach.verdict.subject.segment:
        return
    for column in breach.where:
        names = breach.windowed.queries.groups(column)
        rows = breach.errors(column).rows.sum(axis=1)
        yield from ((column, names[code]) for code in np.flatnonzero(rows))


def propose(analysis: ThresholdAnalysis, goal: Goal, broken: Broken | None) -> Proposal | None:
    """With `broken`, the other values' rows are decided as they are now."""
    if not goal.in_breach or goal.worsening or analysis.nothing_to_search(goal):
        return None
    sweep = analysis.sweep
    candidates = analysis.candidates(goal._replace(both_cuts=False))
    thresholds = candidates.high[:: sweep.model.direction]
    if broken:
        is_broken = np.isin(sweep.windowed.queries.groups(broken.by), broken.values)
        sweep = SteppedSweep(sweep, np.where(is_broken, 0, UNCHANGED), thresholds[None])
        candidates = sweep.steps
        goal = goal._replace(requirements=tuple(_for(each, broken) for each in goal.requirements))
    search = Search(sweep, goal, candidates)
    best = search.best() or Search(sweep, _lenient(goal), candidates).best()
    if best is None:
        return None
    threshold = float(thresholds[int(best.high[0])] if broken else best.high[0])
    name = f"Threshold {exact(threshold)}"
    if broken:
        name += f" for {broken.by} {' and '.join(broken.values)} alone"
    unproven = search.unproven(best)
    return Proposal(
        promise(search, best, name, unproven),
        threshold,
        segment=broken.by if broken else None,
        segment_values=broken.values if broken else (),
        unproven=tuple(dict.fromkeys(each.measure.metric for each in unproven)),
    )


def _for(requirement: Requirement, broken: Broken) -> Requirement:
    if requirement.measure.by != broken.by:
        return requirement
    has_own_breach = requirement.only is not None
    return requirement._replace(only=frozenset(broken.values), breached=has_own_breach)


def _lenient(goal: Goal) -> Goal:
    """On the rows since the onset, only the breached targets need proof."""
    requirements = [
        each._replace(needs_proof=each.breached or not each.measure.since)
        for each in goal.requirements
    ]
    return goal._replace(requirements=tuple(requirements))
