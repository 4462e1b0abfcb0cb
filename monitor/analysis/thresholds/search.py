"""Finds the best threshold that meets the requirements, or the one that comes nearest."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from monitor.analysis.thresholds.cuts import Cuts
from monitor.analysis.thresholds.goals import Goal, Measure, Requirement, abstains
from monitor.analysis.thresholds.sweep import Sweep, figures_per_cut
from monitor.counts.query import Array
from monitor.metrics.shares import SHARES

_RISK = 0.05  # of recommending a threshold that misses a requirement: the stated 95% confidence
_FEWEST_ROWS = 100  # with fewer, a segment's figure is too noisy to be held to the limit
_TINY_RISK = 0.2  # that such segments block a good threshold; lenient, to catch a really bad one
_DETECTABLE = 0.25  # a segment must prove its case if so many fewer errors than allowed would show
_FIGURES_PER_STEP = 2000  # with confidence limits, which are slow to work out
_FEWEST_CUTS_PER_STEP = 50  # still a fair sample of the candidates
_FIRST_STEP_DIVISOR = 16  # the best few usually pass, so the steps start small and double
_LOOKS_PER_LOG_ROWS = 4  # see `Search.tail`
_ROWS_BEFORE_FIRST_LOOK = 30  # fewer prove little
_DECIMALS = 12  # figures that agree this far differ only by rounding
_TOLERANCE = 10.0**-_DECIMALS


class Shortfall(NamedTuple):
    """How near the best candidate comes to the requirement that blocks."""

    requirement: Requirement
    alone: bool  # whether no candidate meets it, whatever the other requirements
    cuts: Cuts | None = None  # None where it cannot be judged at all
    segment_value: str | None = None
    value: float = np.nan
    assured: float = np.nan  # the confidence limit on the requirement's side
    rows: int = 0


class _SmallSegments(NamedTuple):
    """Masks over the segment values."""

    thin: Array  # too few rows to prove the requirement, so the figure itself must meet it
    tiny: Array  # too few even to go by the figure


@dataclass(eq=False)
class Search:
    """One goal, pursued among one set of candidates."""

    sweep: Sweep
    goal: Goal
    candidates: Cuts

    def best(self) -> Cuts | None:
        # Only the best of those that pass on the rows seen get confidence limits.
        cuts = self._by_merit
        overall_first = sorted(self.goal.requirements, key=lambda each: each.measure.by is not None)
        for requirement in overall_first:
            cuts = self._meeting(requirement, cuts, None)
        start = 0
        step = max(1, self._step // _FIRST_STEP_DIVISOR)
        while start < len(cuts.high):
            some = cuts.take(slice(start, start + step))
            for requirement in self.goal.requirements:
                some = self._meeting(requirement, some, self.tail)
            if len(some.high):
                return some.take(slice(1))
            start += step
            step *= 2
        return None

    def shortfall(self) -> Shortfall | None:
        """None where no candidate could be ranked, so that no requirement is to blame."""
        requirements = self.goal.requirements
        cuts = _sample(self._by_merit, self._step)
        if not len(cuts.high) or not requirements:
            return None
        # These three have the shape (requirements, candidates).
        margins = np.array([self.margins(r, cuts, self.tail).min(axis=0) for r in requirements])
        met = margins >= 0
        others_met = met.sum(axis=0) - met
        # Blame one that nothing meets; else the first whose loss lets the most others be met.
        gain = np.where(met, -1, others_met).max(axis=1)
        blocker = int(np.lexsort((-gain, met.any(axis=1)))[0])
        requirement = requirements[blocker]
        alone = not met[blocker].any()
        if alone:
            order = np.argsort(-margins[blocker], kind="stable")
        else:
            order = np.lexsort((-margins[blocker], -others_met[blocker], met[blocker]))
        if np.isinf(margins[blocker, order[0]]):
            return Shortfall(requirement, alone)

        nearest = cuts.take(order[:1])
        group = int(self.margins(requirement, nearest, self.tail).argmin())
        name = self.sweep.windowed.queries.groups(requirement.measure.by)[group] or None
        figure = self.sweep.figure(
            requirement.measure, nearest, self._shared(self.tail, requirement)
        )
        assured = figure.lower if requirement.sign > 0 else figure.upper
        value = figure.value[group, 0]
        rows = round(figure.n[group, 0])
        return Shortfall(requirement, alone, nearest, name, value, assured[group, 0], rows)

    def unproven(self, cut: Cuts) -> list[Requirement]:
        """The requirements that one candidate cannot be promised to meet."""
        requirements = self.goal.requirements
        return [each for each in requirements if not len(self._meeting(each, cut, self.tail).high)]

    def merit(self, cuts: Cuts) -> Array:
        """By candidate: the objective, signed so that more is better."""
        merit: Array = self.goal.sign * self.sweep.figure(self.objective, cuts, None).value[0]
        return merit

    def thin_segments(self) -> dict[str, set[str]]:
        """By segment column: the values that were not asked to prove their requirement."""
        thin: dict[str, set[str]] = {}
        for requirement, small in self._small_segments.items():
            by = str(requirement.measure.by)
            for group in np.flatnonzero(small.thin).tolist():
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
        spread = _sample(self.candidates, _FEWEST_CUTS_PER_STEP)
        recent = objective._replace(since=self.goal.since)
        if recent.since and np.isfinite(self.sweep.figure(recent, spread, None).value).any():
            return recent
        if replaceable and np.isnan(self.sweep.figure(objective, spread, None).value).all():
            return Measure("true_positives")
        return objective

    @cached_property
    def tail(self) -> float | None:
        """The chance left to each confidence limit: _RISK / looks (Bonferroni's correction).

        Neighbouring thresholds share most of their rows. A standardised running sum over n rows
        crosses a high level about as often as 4 ln n independent looks would. For the logarithm,
        see Miller and Siegmund, "Maximally selected chi square statistics", Biometrics 38, 1982.
        """
        if self.goal.plain:
            return None
        span = self.sweep.span(Measure("precision"))
        rows = self.sweep.windowed.rows_between(span.start, span.end)
        looks = 1 + _LOOKS_PER_LOG_ROWS * np.log(max(rows / _ROWS_BEFORE_FIRST_LOOK, 1))
        if self.candidates.low is not None:
            looks **= 2
        return float(_RISK / max(1, min(looks, len(self.candidates.high))))

    @cached_property
    def _step(self) -> int:
        """How many candidates to work out confidence limits for at once."""
        measures = [each.measure for each in self.goal.requirements]
        figures = figures_per_cut(self.sweep.windowed, *measures)
        return max(_FEWEST_CUTS_PER_STEP, _FIGURES_PER_STEP // figures)

    @cached_property
    def _by_merit(self) -> Cuts:
        """Those that may be recommended. Ties go to the more accurate, then the smaller change."""
        sweep = self.sweep
        cuts = self.candidates.take(~sweep.moves_unlabelled(self.candidates))
        merit = self.merit(cuts)
        second = "precision" if self.objective.metric == "true_positives" else "accuracy"
        accuracy = sweep.figure(Measure(second), cuts, None).value[0]
        change = sweep.change(cuts)
        order = np.lexsort((change, -accuracy.round(_DECIMALS), -merit.round(_DECIMALS)))
        return cuts.take(order[~np.isnan(merit[order])])

    @cached_property
    def _small_segments(self) -> dict[Requirement, _SmallSegments]:
        return {
            requirement: self._find_small_segments(requirement)
            for requirement in self.goal.requirements
            if requirement.spares_small_segments
        }

    def _find_small_segments(self, requirement: Requirement) -> _SmallSegments:
        """At the live threshold, so that no candidate escapes a segment by leaving it few rows.

        With a share p of errors allowed, a segment is thin when n·p < (z / _DETECTABLE)²·(1 - p).
        """
        windowed = self.sweep.windowed
        metric = requirement.measure.metric
        figure = self.sweep.usual_figure(requirement.measure, self.candidates)
        value = figure.value[:, 0]
        rows = figure.n[:, 0]
        thin = np.isnan(value)
        if metric in SHARES and self.tail:
            limit = SHARES[metric].share(requirement.limit)
            allowed = 1 - limit if requirement.sign > 0 else limit
            allowed_errors = rows / windowed.design_effect(metric) * allowed
            thin |= allowed_errors < (ndtri(self.tail) / _DETECTABLE) ** 2 * (1 - allowed)
        thin &= self.sweep.has_rows(requirement.measure) & self._applies(requirement)
        return _SmallSegments(thin, tiny=thin & ((rows < _FEWEST_ROWS) | ~np.isfinite(value)))

    def _shared(self, tail: float | None, requirement: Requirement) -> float | None:
        """Each threshold that is fitted to the same rows flatters their figure a little more."""
        return tail and tail / self.sweep.choices(requirement.measure)

    def _applies(self, requirement: Requirement) -> Array:
        """By segment value."""
        names = self.sweep.windowed.queries.groups(requirement.measure.by)
        return np.array([not requirement.only or name in requirement.only for name in names])

    def _meeting(self, requirement: Requirement, cuts: Cuts, tail: float | None) -> Cuts:
        return cuts.take(self.margins(requirement, cuts, tail).min(axis=0) >= 0)

    def margins(self, requirement: Requirement, cuts: Cuts, tail: float | None) -> Array:
        """By segment value and candidate: how far inside the limit. Undefined is never inside."""
        tolerance = _TOLERANCE * max(1, abs(requirement.limit))

        def inside(tail: float | None, *, at_worst: bool) -> Array:
            figure = self.sweep.figure(requirement.measure, cuts, tail)
            edge = figure.lower if at_worst == (requirement.sign > 0) else figure.upper
            margin: Array = requirement.sign * (edge - requirement.limit) + tolerance
            return margin

        if requirement.needs_proof:
            margins = inside(self._shared(tail, requirement), at_worst=True)
        else:
            margins = inside(None, at_worst=True)
            rows = self.sweep.figure(requirement.measure, cuts, None).n
            margins[np.isnan(margins) | (rows < _ROWS_BEFORE_FIRST_LOOK)] = np.inf
        if requirement.spares_small_segments:
            thin, tiny = self._small_segments[requirement]
            if tail:
                margins[thin] = inside(None, at_worst=True)[thin]
            # A tiny segment blocks only if it is worse than the worst of so many is by chance.
            margins[tiny] = np.inf
            if tiny.any() and tail == self.tail:
                at_best = inside(tail and _TINY_RISK / tiny.sum(), at_worst=False)
                margins[tiny] = np.where(at_best < 0, at_best, np.inf)[tiny]
            margins[~self.sweep.has_rows(requirement.measure)] = np.inf
        margins[~self._applies(requirement)] = np.inf
        return np.where(np.isnan(margins), -np.inf, margins)


def _sample(cuts: Cuts, most: int) -> Cuts:
    """Evenly spaced in their order."""
    return cuts.take(slice(None, None, len(cuts.high) // most + 1))
