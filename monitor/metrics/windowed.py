"""One model at one moment: its rows, what is known of its labels, and the figures of any window, made on demand."""

from collections.abc import Callable, Iterable
from copy import copy
from functools import cached_property, partial

import numpy as np

from monitor.backends.cache import CountCache
from monitor.core.metric_specs import METRICS
from monitor.core.results import Subject
from monitor.core.times import DAY, WEEK, micros, parse_duration
from monitor.counts.design_effect import FEW_BATCHES, design_effect_of, in_batches
from monitor.counts.histogram import Binning, Histogram
from monitor.counts.model_queries import DECISIONS, FLAGGED, LABELS, Strata
from monitor.counts.query import Array
from monitor.counts.timeline import USUAL_WIDTH, Timeline, bucket_width, summed_back
from monitor.labels.profile import SCORED_DECISIONS, LabelProfile, expected_shares, learn_profile
from monitor.labels.strata import class_families, score_edges
from monitor.metrics.figures import FLAGGED_ONLY, VOLUMES, Figures
from monitor.metrics.outcomes import NEARLY_ALL, Outcomes
from monitor.metrics.shares import SHARES, Share

_MARKS = 1024
_BURSTS_LIKE = {"flagged_per_day": "flag_rate", "true_positives": "precision", "false_positives": "precision"}


def length_of(window: str) -> int:
    return micros(parse_duration(window))


class WindowedMetrics:
    def __init__(
        self,
        cache: CountCache,
        oldest: int | None,
        breakdowns: tuple[str, ...],
        strata: Strata | None = None,
        seen_silence: Callable[[int], int] = lambda width: 0,
    ) -> None:
        """`breakdowns` are the segment columns that will be asked for. `strata` may carry over those learned before."""
        self.cache, self.queries, self.model, self.at = cache, cache.queries, cache.queries.model, cache.at
        self.oldest = max(cache.since + 1, min(self.at if oldest is None else oldest, self.at))
        self.lengths = {window: length_of(window) for window in self.model.all_windows}
        self.longest = max(self.lengths.values(), default=DAY)
        self.breakdowns = breakdowns
        self.timeline = cache.timeline(bucket_width(self.longest, self.at - self.oldest), self.oldest)
        self.label_profile: LabelProfile = learn_profile(
            cache, self.timeline, self.oldest, seen_silence(self.timeline.width)
        )
        self._figures: dict[tuple[int, int, str | None, bool], Figures] = {}
        self._complete: dict[str, bool] = {}
        self._design_effects: dict[str, float] = {}
        self.strata = self._learn_strata() if strata is None else strata

    @cached_property
    def unsampled(self) -> frozenset[int]:
        """The calls whose labelled rows do not stand for the rest."""
        labels = self.model.labels
        if labels.default is not None:
            return frozenset()
        return frozenset(
            SCORED_DECISIONS if labels.missing == "unknown" or labels.constant else self.label_profile.one_sided
        )

    @cached_property
    def banded_timeline(self) -> Timeline:
        if self.strata == Strata():
            return self.timeline
        return next(self.cache.timelines(self.timeline.width, self.oldest, strata=self.strata))[1]

    @cached_property
    def expected_shares(self) -> Array:
        return expected_shares(self.banded_timeline, self.label_profile)

    def folded_values(self, by: str) -> list[str]:
        """The values that the figures fold into (other), and that targets judge all the same."""
        unfolded = self.queries.vocabulary.segment_names(self.model.segments.index(by), unfolded=True)
        return unfolded[len(self.queries.groups(by)) :]

    def unfolded(self) -> "WindowedMetrics":
        """The same moment, with each of those values as a group of its own."""
        twin = copy(self)
        twin.cache = self.cache.unfolded()
        twin.queries = twin.cache.queries
        twin.breakdowns = ()
        twin._figures = {}
        return twin

    def showing(self, subjects: Iterable[Subject]) -> "WindowedMetrics":
        """A scene in which each subject's segment value is a group."""
        folded = any(each.segment and each.segment_value not in self.queries.groups(each.segment) for each in subjects)
        return self.unfolded() if folded else self

    def wait(self, metric: str) -> int:
        if not METRICS[metric].needs_labels:
            return 0
        return self.label_profile.wait(
            [FLAGGED] if metric in FLAGGED_ONLY or self.model.task != "binary" else SCORED_DECISIONS
        )

    def complete(self, window: str) -> bool:
        """Whether the window that ends now needs no waiting, because every row of it is labelled."""
        if window not in self._complete:
            self._complete[window] = self._is_complete(window)
        return self._complete[window]

    def _is_complete(self, window: str) -> bool:
        if self.model.labels.maturity is not None or self.model.labels.constant:
            return False
        outcomes = self.figures(window, self.at, settled=False).outcomes
        if outcomes.rows[-1].any():
            return bool((outcomes.rows[-1] == outcomes.labelled_rows[-1]).all())
        waiting = slice(self.timeline.upto(self.at - self.label_profile.wait()), None)
        return bool((self.timeline.rows[:, waiting] == self.timeline.labelled[:, waiting]).all())

    def end(self, window: str, metric: str) -> int:
        """Where the window ends for the figure to trust."""
        wait = self.wait(metric)
        return self.at if not wait or self.complete(window) else self.at - wait

    def trusted(self, window: str, metric: str, by: str | None = None) -> Figures:
        settled = METRICS[metric].needs_labels and not self.complete(window)
        return self.figures(window, self.end(window, metric), by, settled=settled)

    def figures(self, window: str, end: int, by: str | None = None, *, settled: bool) -> Figures:
        """The last group is all rows together; without `by`, only that one is to be relied on."""
        by = by or next(iter(self.breakdowns), None)
        length = self.lengths.get(window) or length_of(window)
        key = length, end, by, settled
        if key not in self._figures:
            table = self.cache.table(self.queries.outcomes(by, self.strata), end - length, end)
            groups = len(self.queries.groups(by))
            outcomes = Outcomes(table, self.queries, self.strata, groups, self.unsampled if settled else None)
            self._figures[key] = Figures(
                outcomes,
                self._histogram_maker(end - length, end, by),
                self.days_between(end - length, end),
                settled and self.queries.default is not None,
            )
        return self._figures[key]

    def age(self, at: int) -> int:
        """How long the model had existed. One whose rows begin about where reading does is taken to be older still."""
        if self.oldest - self.cache.since <= DAY:
            return at - self.cache.since
        return at - self.oldest

    def days_between(self, start: int, end: int) -> float:
        """What a figure per day divides by. Part of a first day is not scaled up: traffic swings within a day."""
        length = end - start
        return min(length, max(self.age(end), DAY)) / DAY

    def growth(self, window: str, metric: str) -> list[float]:
        """The extremes of what a figure may be multiplied by, at the same rate, once the model fills the window."""
        length, end = length_of(window), self.end(window, metric)
        age = max(self.age(end), 1)
        if metric not in VOLUMES or age >= length:
            return [1]
        if METRICS[metric].unit == "rows":
            return [1, length / age]
        # The rows of a nightly batch stand for the hours until the next one, too.
        busy = np.flatnonzero(self.timeline.rows.sum(axis=0))
        longest_pause = int(np.diff(busy).max(initial=0)) * self.timeline.width
        divisor = self.days_between(end - length, end) * DAY
        return [divisor / age, divisor / min(length, age + longest_pause)]

    def histogram(self, start: int, end: int, by: str | None = None, marks: int = _MARKS) -> Histogram:
        return self._histogram_maker(start, end, by, marks)()

    def _histogram_maker(self, start: int, end: int, by: str | None, marks: int = _MARKS) -> Callable[[], Histogram]:
        """It holds no reference to the scene, whose arrays are then freed as soon as an evaluation ends."""
        binning, groups, rows = (
            Binning(marks, self.strata.edges),
            len(self.queries.groups(by)),
            self.rows_between(start, end),
        )
        return partial(self.cache.histogram, self.queries.scores(by), start, end, groups, binning, rows)

    def rows_between(self, start: int, end: int) -> int:
        """To the nearest bucket."""
        return int(self.timeline.rows[:, self.timeline.upto(start) : self.timeline.upto(end) + 1].sum())

    def settle(self, timeline: Timeline, metric: str) -> Timeline:
        """With the default label, if there is one, on the rows that are old enough for it."""
        if self.queries.default is None or not METRICS[metric].needs_labels:
            return timeline
        return timeline.defaulted(self.at - self.wait(metric))

    def design_effect(self, metric: str) -> float:
        like = metric if metric in SHARES else _BURSTS_LIKE.get(metric, "accuracy")
        if self.model.task != "binary" and METRICS[like].needs_labels:
            like = "accuracy"
        if like not in self._design_effects:
            self._design_effects[like] = self.design_effect_in(
                self.settle(self.timeline, like), SHARES[like], self.wait(like)
            )
        return self._design_effects[like]

    def design_effect_in(self, timeline: Timeline, share: Share, wait: int) -> float:
        """Over the last week that has settled, and all since unless half-labelled bursts make it look calmer."""
        first, settled = timeline.upto(self.at - wait - WEEK), timeline.upto(self.at - wait)
        rows = timeline.rows.sum(axis=0)
        if in_batches(rows[first:]):  # a week of them is too few to tell an incident from their usual scatter
            first = min(first, int(np.flatnonzero(rows)[-FEW_BATCHES:][0]))
        masks = np.array([share.hits.ravel(), (share.hits + share.misses).ravel()])
        series = np.einsum("mc,ct->mt", masks, timeline.plain.reshape(DECISIONS * LABELS, -1)[:, first:])
        stretches = (
            [series, series[:, : settled - first]] if WEEK / 20 < wait < 4 * (self.at - self.oldest) / 5 else [series]
        )
        buckets = min(USUAL_WIDTH, self.timeline.width) // timeline.width
        return max(design_effect_of(*summed_back(stretch, buckets)) for stretch in stretches)

    def _learn_strata(self) -> Strata:
        start = self.at - self.label_profile.wait() - max(self.longest, 2 * WEEK)
        end = self.at - self.label_profile.wait([FLAGGED])
        span = slice(self.timeline.upto(start), self.timeline.upto(end))
        rows, labelled = (
            each[list(SCORED_DECISIONS), span].sum(axis=1) for each in (self.timeline.rows, self.timeline.labelled)
        )
        sampled = [
            0 < labelled[decision] < NEARLY_ALL * rows[decision] and decision not in self.unsampled
            for decision in SCORED_DECISIONS
        ]
        if not any(sampled) or self.model.labels.default is not None or self.model.task == "regression":
            return Strata()
        design_effect, (edges, families) = self.design_effect("labelled_share"), Strata()
        if self.model.task == "multiclass":
            table = self.cache.table(self.queries.outcomes(None, Strata()), start, end)
            families = class_families(table, self.queries, design_effect)
        if self.model.scored:
            # Enough rows for some thousands of labels in the call that has the fewest.
            most = max(100_000, int(rows.sum() * 5000 / labelled[sampled].min()))
            query, total = self.queries.scores(None), int(rows.sum())
            scores = self.cache.sampled_histogram(query, start, end, Binning(512), total, min(most, 5_000_000)).overall
            edges = score_edges(scores, design_effect, 2 if families else 5)
        return Strata(edges, families)
