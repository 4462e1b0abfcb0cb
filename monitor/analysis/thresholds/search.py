"""Finds the best threshold among those that meet the requirements, or the one that comes nearest."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from monitor.analysis.thresholds.cuts import Cuts
from monitor.analysis.thresholds.goals import Goal, Measure, Requirement, abstains
from monitor.analysis.thresholds.sweep import Sweep, width
from monitor.counts.query import Array
from monitor.metrics.shares import SHARES

_RISK = 0.05
_FEWEST_ROWS = 100
_TINY_RISK = 0.2
_FIGURES_PER_STEP = 2000


class Shortfall(NamedTuple):
    """How near the best candidate comes to the requirement that blocks."""

    requirement: Requirement
    alone: bool  # whether no candidate meets it, whatever the other requirements
    cuts: Cuts | None = None  # None where it cannot be judged at all
    segment_value: str | None = None
    value: float = np.nan
    assured: float = np.nan
    rows: int = 0


@dataclass(eq=False)
class Search:
    sweep: Sweep
    goal: Goal
    candidates: Cuts

    def best(self) -> Cuts | None:
        # Confidence limits are dear, so they are worked out only for the best of those that pass on the rows seen.
        cuts = self._by_merit
        for requirement in sorted(
            self.goal.requirements, key=lambda each: each.measure.by is not None
        ):
            cuts = cuts.take(self._margins(requirement, cuts, None).min(axis=0) >= 0)
        start, step = 0, max(1, self._step // 16)
        while len((some := cuts.take(slice(start, start + step))).high):
            for requirement in self.goal.requirements:
                some = some.take(self._margins(requirement, some, self.tail).min(axis=0) >= 0)
            if len(some.high):
                return some.take(slice(1))
            start, step = start + step, step * 2
        return None

    def shortfall(self) -> Shortfall | None:
        """None where no candidate could be ranked, so that no requirement is to blame."""
        cuts = self._by_merit.take(slice(None, None, len(self._by_merit.high) // self._step + 1))
        if not len(cuts.high) or not self.goal.requirements:
            return None
        margins = np.array(
            [self._margins(each, cuts, self.tail).min(axis=0) for each in self.goal.requirements]
        )
        met = margins >= 0
        # Blame one that nothing meets; else the first that can be given up to meet the most of the others.
        others = met.sum(axis=0) - met
        blocker = int(np.lexsort((-np.where(met, -1, others).max(axis=1), met.any(axis=1)))[0])
        requirement, alone = self.goal.requirements[blocker], not met[blocker].any()
        nearest = np.lexsort((-margins[blocker], -others[blocker] * (not alone), met[blocker]))[:1]
        if np.isinf(margins[blocker, nearest[0]]):
            return Shortfall(requirement, alone)
        cuts = cuts.take(nearest)
        group = int(self._margins(requirement, cuts, self.tail).argmin())
        value, lower, upper, rows = np.array(
            self.sweep.figure(requirement.measure, cuts, self.tail)[:4]
        )[:, group, 0]
        name = self.sweep.windowed.queries.groups(requirement.measure.by)[group] or None
        return Shortfall(
            requirement,
            alone,
            cuts,
            name,
            value,
            lower if requirement.sign > 0 else upper,
            round(rows),
        )

    def thin_segments(self) -> dict[str, set[str]]:
        """By segment column: the values that were not asked to prove their requirement."""
        thin: dict[str, set[str]] = {}
        for requirement, (groups, _) in self._thin.items():
            by = str(requirement.measure.by)
            for group in np.flatnonzero(groups).tolist():
                thin.setdefault(by, set()).add(self.sweep.windowed.queries.groups(by)[group])
        return thin

    @cached_property
    def objective(self) -> Measure:
        model = self.sweep.model
        # Abstaining on all but the surest rows makes any other figure look perfect.
        objective = self.goal.objective or Measure("coverage" if abstains(model) else "f1")
        # With the misses out of sight, the most recall is still the most positives caught.
        replaceable = model.task == "binary" and (
            objective.metric == "recall" or self.goal.objective is None
        )
        spread = self.candidates.take(slice(None, None, len(self.candidates.high) // 50 + 1))
        if replaceable and np.isnan(self.sweep.figure(objective, spread, None).value).all():
            return Measure("true_positives")
        return objective

    @cached_property
    def tail(self) -> float | None:
        """The chance left to each limit, so that among all the candidates it is _RISK that any passes by luck.

        Neighbouring thresholds share most of their rows. A standardised running sum over n rows crosses a high bar
        about as often as 4 ln n independent looks would, and the first few rows prove little.
        """
        if self.goal.plain:
            return None
        rows = self.sweep.windowed.rows_between(*self.sweep.span(Measure("precision"))[:2])
        looks = (1 + 4 * np.log(max(rows / 30, 1))) ** (1 if self.candidates.low is None else 2)
        return float(_RISK / max(1, min(looks, len(self.candidates.high))))

    @cached_property
    def _step(self) -> int:
        return max(
            50,
            _FIGURES_PER_STEP
            // width(self.sweep.windowed, *(each.measure for each in self.goal.requirements)),
        )

    @cached_property
    def _by_merit(self) -> Cuts:
        """The candidates that may be recommended. Ties go to the more accurate, then to the smaller change."""
        sweep, queries = self.sweep, self.sweep.windowed.queries
        cuts = self.candidates.take(~sweep.unseen_moves(self.candidates))
        merit = self.goal.sign * sweep.figure(self.objective, cuts, None).value[0]
        second = "precision" if self.objective.metric == "true_positives" else "accuracy"
        accuracy = sweep.figure(Measure(second), cuts, None).value[0]
        change = abs(cuts.high - (queries.cut or 0))
        if cuts.low is not None:
            change += abs(cuts.low - (queries.low_cut or 0))
        order = np.lexsort((change, -accuracy.round(12), -merit.round(12)))
        return cuts.take(order[~np.isnan(merit[order])])

    @cached_property
    def _thin(self) -> dict[Requirement, tuple[Array, Array]]:
        """By segment value: whether it has too few rows to prove its case, and too few even to go by its figure.

        This goes by the live threshold, so that no candidate escapes a segment by leaving it few rows.
        """
        thin: dict[Requirement, tuple[Array, Array]] = {}
        live, tried = self.sweep.windowed.queries.cut, self.candidates.high
        usual = Cuts(np.array([tried[len(tried) // 2] if live is None else live]))
        for requirement in (
            each for each in self.goal.requirements if each.measure.by and not each.only
        ):
            metric, figure = (
                requirement.measure.metric,
                self.sweep.figure(requirement.measure, usual, None),
            )
            few = np.isnan(figure.value[:, 0])
            if metric in SHARES and self.tail:
                rows, limit = (
                    figure.n[:, 0] / self.sweep.windowed.design_effect(metric),
                    SHARES[metric].share(requirement.limit),
                )
                allowed = 1 - limit if requirement.sign > 0 else limit
                # With fewer rows, it would fail to convince even with a quarter fewer errors than allowed.
                few |= rows * allowed < 16 * ndtri(self.tail) ** 2 * (1 - allowed)
            few &= self.sweep.has_rows(requirement.measure)
            thin[requirement] = (
                few,
                few & ~((figure.n[:, 0] >= _FEWEST_ROWS) & np.isfinite(figure.value[:, 0])),
            )
        return thin

    def _margins(self, requirement: Requirement, cuts: Cuts, tail: float | None) -> Array:
        """By segment value and candidate: how far the figure is inside the limit. Undefined is never inside."""

        def inside(tail: float | None, *, at_worst: bool) -> Array:
            figure = self.sweep.figure(requirement.measure, cuts, tail)
            edge = figure.lower if at_worst == (requirement.sign > 0) else figure.upper
            room: Array = requirement.sign * (edge - requirement.limit) + 1e-12 * max(
                1, abs(requirement.limit)
            )
            return room

        margins = inside(tail, at_worst=True)
        if requirement.only:
            names = self.sweep.windowed.queries.groups(requirement.measure.by)
            margins[[name not in requirement.only for name in names]] = np.inf
        elif requirement.measure.by:
            thin, tiny = self._thin[requirement]
            if tail:
                margins[thin] = inside(None, at_worst=True)[thin]
            # A tiny segment blocks only where it is worse than the worst of so many would be by chance.
            margins[tiny] = np.inf
            if tiny.any() and tail == self.tail:
                hoped = inside(tail and _TINY_RISK / tiny.sum(), at_worst=False)
                margins[tiny] = np.where(hoped < 0, hoped, np.inf)[tiny]
            margins[~self.sweep.has_rows(requirement.measure)] = np.inf
        return np.where(np.isnan(margins), -np.inf, margins)
