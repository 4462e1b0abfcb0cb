"""How long labels take where they carry no time: from how the labelled share rises with age."""

from typing import NamedTuple

import numpy as np

from monitor.core.cells import NO, YES
from monitor.core.times import DAY
from monitor.counts.design_effect import design_effect_of
from monitor.counts.query import Array
from monitor.counts.timeline import Timeline, summed_back
from monitor.labels.g_test import g_if_lower
from monitor.labels.surges import surged

SHORTEST_FLAT = DAY // 2  # rows that span less cannot show that the share has stopped rising
FULLY_LABELLED = 0.97  # old rows with a lower labelled share are a sample, or are still waiting
_FEWEST_OF_A_KIND = 3
_RAREST_KIND = 0.02  # of the labels; fewer are strays among labels of one kind
_FEWEST_DAYS = 4  # that show how much the labelled share varies
_LARGEST_DESIGN_EFFECT = 10  # more is likelier a slow rise or a weekly rhythm than chance

_BANDS_PER_DOUBLING = 4  # of age, so that a wait is found to within about a fifth
_TOLERATED_LOSS = 0.01  # of the rarer class's labels, which a settled band may still lack
_RAREST_CLASS = 0.05  # a rarer class counts as this common, or any shortfall would matter
_MOST_STRETCH = 2  # of a wait that was found in a sample

# G statistics. Dozens of bands are tested, so proof takes four standard errors.
_PROVEN = 16
_PROVEN_IN_ONE_BAND = 12  # counts only where the younger bands together are proven short too
_SUGGESTIVE = 4  # two standard errors will do for where a proven rise ends


def wait_from_shares(timeline: Timeline, decision: int) -> int:
    """The age beyond which the labelled share stops rising; zero unless it clearly rises."""
    wait = _end_of_rise(timeline, decision)
    if not wait:
        return 0
    step = _step_down(timeline, decision)
    labelled = timeline.labelled[decision]
    if not surged(timeline.rows[decision], step, timeline.width):
        return wait
    if labelled[step:].mean() < labelled[:step].mean() / 2:
        return wait
    # The share fell because rows surged while labels came much as before. That is no wait.
    after_step = _wait_after(timeline, decision, step)
    return wait if after_step is None else after_step


def as_independent_rows(timeline: Timeline, decision: int) -> Timeline:
    """With counts shrunk by the design effect of the labelled share from day to day.

    An entity's rows tend to get labels together, so a few hours may lack labels by chance.
    """
    day = DAY // timeline.width
    labelled = summed_back(timeline.labelled[decision, :-day], day)
    rows = summed_back(timeline.rows[decision, :-day], day)
    if np.count_nonzero(rows > 1) < _FEWEST_DAYS:
        return timeline
    effect = min(design_effect_of(labelled, rows), _LARGEST_DESIGN_EFFECT)
    return timeline.mapped(lambda counts: counts / effect)


def wait_if_cut(timeline: Timeline, decision: int) -> int | None:
    """The wait, were the newest rows' lower share a cut in reviews. None if it looks like none.

    After a cut the share is flat in age, and both kinds of label still come. Some late labels
    look the same.
    """
    step = _step_down(timeline, decision)
    kinds = timeline.plain[decision, [NO, YES], step:].sum(axis=-1)
    if kinds.min() < max(_FEWEST_OF_A_KIND, _RAREST_KIND * kinds.sum()):
        return None
    wait = _wait_after(timeline, decision, step)
    if wait is None:
        return None
    flat_for = timeline.at - timeline.end_of(step) - wait
    return wait if flat_for >= max(wait, SHORTEST_FLAT) else None


def _step_down(timeline: Timeline, decision: int) -> int:
    """The bucket that best divides better labelled rows from worse labelled ones after them.

    It is the peak of the cumulative sum of labels above the average share (a CUSUM).
    """
    rows = timeline.rows[decision]
    labelled = timeline.labelled[decision]
    return int(np.argmax(np.cumsum(labelled - rows * labelled.sum() / rows.sum()))) + 1


def _wait_after(timeline: Timeline, decision: int, step: int) -> int | None:
    """From the rows after `step` alone. None if those just before it are still waiting too."""
    if _end_of_rise(timeline.mapped(lambda counts: counts[..., :step]), decision):
        return None
    return _end_of_rise(timeline.mapped(lambda counts: counts[..., step:]), decision)


class _Share(NamedTuple):
    """Labelled rows out of all rows, by band of age with the youngest first."""

    labelled: Array
    rows: Array

    @property
    def value(self) -> Array:
        share: Array = self.labelled / self.rows
        return share

    def take(self, bands: Array | slice) -> "_Share":
        return _Share(self.labelled[bands], self.rows[bands])

    def g_below(self, other: "_Share") -> Array:
        return g_if_lower(*self, *other)


def _by_age(timeline: Timeline, decision: int) -> tuple[_Share, Array]:
    """The bands that have rows, which widen with age, and the age at which each ends."""
    step = 1 / _BANDS_PER_DOUBLING
    doublings = np.arange(0, np.log2(timeline.length) + step, step)
    starts = np.unique(np.floor(2**doublings).astype(np.int64) - 1)
    starts = starts[starts < timeline.length]
    ends = np.append(starts[1:], timeline.length) * timeline.width
    rows = np.add.reduceat(timeline.rows[decision, ::-1], starts)
    labelled = np.add.reduceat(timeline.labelled[decision, ::-1], starts)
    return _Share(labelled, rows).take(rows > 0), ends[rows > 0]


def _end_of_rise(timeline: Timeline, decision: int) -> int:
    """The age at which the last band ends that is clearly less labelled than the older rows."""
    every_band, ends = _by_age(timeline, decision)
    labels = every_band.labelled.sum()
    if len(ends) < 2 or not labels:
        return 0
    # The oldest band has nothing to be compared with.
    bands = every_band.take(slice(-1))
    so_far = _Share(np.cumsum(bands.labelled), np.cumsum(bands.rows))
    older = _Share(labels - so_far.labelled, every_band.rows.sum() - so_far.rows)

    # The missing labels may all be of the rarer class, so it sets how small a shortfall matters.
    rarer = timeline.plain[decision, [NO, YES]].sum(axis=-1).min() / labels
    settled_share = older.value * (1 - max(rarer, _RAREST_CLASS) * _TOLERATED_LOSS)

    # A gap in the past, with better labelled rows after it, is not a wait.
    below_each_band = g_if_lower(bands.labelled[:, None], bands.rows[:, None], *bands)
    rising = np.tril(below_each_band).max(axis=1) < _PROVEN

    gradual = _gradual_rise(bands, so_far, older, settled_share, rising)
    short = (bands.labelled == 0) | (bands.g_below(older) > _PROVEN_IN_ONE_BAND)
    short &= (bands.value < settled_share) & rising
    short |= gradual > _PROVEN
    short &= so_far.g_below(older) > _PROVEN
    if not short.any():
        return 0
    last = int(np.flatnonzero(short)[-1])
    while last + 1 < len(gradual) and gradual[last + 1] > _SUGGESTIVE:
        last += 1

    wait = float(ends[last])
    plateau = older.value[last]
    if plateau < FULLY_LABELLED:
        # In a sample, noise hides the tail of the rise. A more gradual rise has a longer tail.
        halfway = ends[np.argmax(np.append(bands.value, 1) >= plateau / 2)]
        wait *= min(max(wait / halfway, 1) ** 0.5, _MOST_STRETCH)
    return int(wait)


def _gradual_rise(
    bands: _Share, so_far: _Share, older: _Share, settled_share: Array, rising: Array
) -> Array:
    """By band, the G statistic for the rows from its age to twice that lacking labels.

    A gradual rise shows only over several bands together.
    """
    count = len(bands.rows)
    last = np.minimum(np.arange(count) + _BANDS_PER_DOUBLING - 1, count - 1)
    doubling = _Share(
        so_far.labelled[last] - so_far.labelled + bands.labelled,
        so_far.rows[last] - so_far.rows + bands.rows,
    )
    gaps = np.cumsum(~rising)
    without_gap = rising & (gaps[last] == gaps)
    material = doubling.value < settled_share[last]
    return np.where(without_gap & material, doubling.g_below(older.take(last)), 0)
