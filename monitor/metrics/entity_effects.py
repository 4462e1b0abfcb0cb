"""The design effect of `predictions.entity`: the variance by entity over that by row.

A mean is linearised, and its residuals are added up for each entity before they are squared
(Särndal, Swensson and Wretman 1992, "Model Assisted Survey Sampling", chapters 4 and 5). An entity
has more rows in a longer window, so this is done within each of several past windows, or blocks.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from monitor.core.cells import DECISIONS, NO, PENDING, YES
from monitor.core.metric_specs import METRICS
from monitor.counts.entities import EntityRequest
from monitor.counts.error_series import SQUARE_OF, loss_sums
from monitor.counts.model_queries import Strata
from monitor.counts.query import Array, Frame
from monitor.counts.row_weights import weighted
from monitor.counts.scope import Scope
from monitor.metrics.outcomes import sum_by
from monitor.metrics.shares import SHARES

# A past block whose design effect is this many times the usual one held an incident of one entity.
_OUTLIER = 5


def entity_request(
    scope: Scope, strata: Strata, by: str | None, length: int, blocks: int, end: int
) -> EntityRequest:
    """For so many blocks of that length, the last of which ends at `end`."""
    dialect = scope.queries.dialect
    start = end - blocks * length
    query = weighted(scope.queries, scope.queries.timeline(start, length, by, None, strata))
    one = dialect.number(1)
    weight = one if query.weight is None else f"coalesce({query.weight}, 0)"
    terms = {"one": one, "w": weight}
    products = [("one", "one"), ("one", "w"), ("w", "w")]
    if scope.model.task == "regression":
        for loss in SQUARE_OF:
            terms[loss] = f"{weight} * coalesce({loss_sums(scope)[loss]}, 0)"
            products += [("one", loss), ("w", loss), (loss, loss)]
    return EntityRequest(query, scope.span(start, end), tuple(terms.items()), tuple(products))


class _Products(NamedTuple):
    """Sums of products of weights w and weighted values x, of shape (groups, blocks)."""

    ww: Array
    wx: Array
    xx: Array

    def squared_residuals(self, mean: Array) -> Array:
        """Σ (x - mean · w)²."""
        return np.asarray(np.maximum(self.xx - 2 * mean * self.wx + mean**2 * self.ww, 0))


class _Mean(NamedTuple):
    """What a weighted mean and its two variances follow from, by group and block."""

    weight: Array
    total: Array
    by_row: _Products
    by_entity: _Products


class EntityEffects:
    """The design effects in windows of one length, for each value of one segment or overall."""

    def __init__(
        self, request: EntityRequest, frame: Frame, names: Sequence[str], defaulted: bool
    ) -> None:
        """`names` are the groups'. `defaulted`: unlabelled rows take the default label."""
        self._frame = frame
        self._names = names
        self._cell = request.query.unpack(frame["cell"])
        self._other = request.query.unpack(frame["other"])
        self._defaulted = defaulted
        self._blocks = int(self._cell["bucket"].max(initial=0)) + 1
        self._effects: dict[str, dict[str, float]] = {}

    def of(self, measure: str) -> dict[str, float]:
        """By the name of each group that has rows. `measure` is a share's name, or a loss's."""
        if measure not in self._effects:
            is_share = measure in SHARES
            mean = self._share(measure) if is_share else self._loss(measure)
            effects = _design_effects(mean, is_share)
            groups = np.flatnonzero(mean.weight.any(axis=1)).tolist()
            self._effects[measure] = {self._names[group]: float(effects[group]) for group in groups}
        return self._effects[measure]

    def _share(self, metric: str) -> _Mean:
        share = SHARES[metric]
        needs_labels = METRICS[metric].needs_labels

        def by_cell(mask: Array, cells: Frame) -> Array:
            if not needs_labels:
                return np.asarray(mask[cells["decision"], cells["label"]])
            return np.asarray(mask[cells["decision"], self._labels(cells)] * self._factors(cells))

        trials = by_cell(share.hits + share.misses, self._cell)
        other_trials = by_cell(share.hits + share.misses, self._other)
        hits = by_cell(share.hits, self._cell)
        other_hits = by_cell(share.hits, self._other)
        term = "w" if needs_labels else "one"

        def products(level: str) -> _Products:
            column = f"{level}_{term}_{term}"
            return _Products(
                self._sum(column, trials * other_trials),
                self._sum(column, trials * other_hits),
                self._sum(column, hits * other_hits),
            )

        weight = self._sum(f"row_one_{term}", trials)
        total = self._sum(f"row_one_{term}", hits)
        return _Mean(weight, total, products("row"), products("entity"))

    def _loss(self, loss: str) -> _Mean:
        accuracy = SHARES["accuracy"]
        judged = accuracy.hits + accuracy.misses

        def by_cell(cells: Frame) -> Array:
            return np.asarray(judged[cells["decision"], cells["label"]] * self._factors(cells))

        factors = by_cell(self._cell)
        both = factors * by_cell(self._other)

        def products(level: str) -> _Products:
            return _Products(
                self._sum(f"{level}_w_w", both),
                self._sum(f"{level}_w_{loss}", both),
                self._sum(f"{level}_{loss}_{loss}", both),
            )

        weight = self._sum("row_one_w", factors)
        total = self._sum(f"row_one_{loss}", factors)
        return _Mean(weight, total, products("row"), products("entity"))

    def _labels(self, cells: Frame) -> Array:
        labels = cells["label"]
        if not self._defaulted:
            return labels
        return np.where(labels < PENDING, labels, np.where(labels == PENDING, NO, YES))

    def _factors(self, cells: Frame) -> Array:
        """For each of those cells, the rows of its stratum over the weight of the labelled ones."""
        strata = int(self._cell["stratum"].max(initial=0)) + 1
        size = len(self._names) * strata * DECISIONS

        def stratum_of(each: Frame) -> Array:
            return np.asarray(
                (each["group"] * strata + each["stratum"]) * DECISIONS + each["decision"]
            )

        labelled = self._labels(self._cell) < PENDING
        slots = stratum_of(self._cell)
        rows = sum_by(slots, self._frame["row_one_one"], size)
        weight = sum_by(slots, self._frame["row_one_w"] * labelled, size)
        factors: Array = (rows / np.where(weight > 0, weight, 1))[stratum_of(cells)]
        return factors

    def _sum(self, column: str, factors: Array) -> Array:
        slots = self._cell["group"] * self._blocks + self._cell["bucket"]
        return sum_by(slots, self._frame[column] * factors, len(self._names), self._blocks)


def _design_effects(mean: _Mean, is_share: bool) -> Array:
    """By group, over all of its blocks."""
    # Each block has its own mean, or a fall in quality would pass for a likeness within entities.
    block_mean = _quotient(mean.total, mean.weight)
    observed = mean.by_entity.squared_residuals(block_mean)
    # That mean takes up one entity's worth of the variance.
    remaining = np.maximum(1 - _quotient(mean.by_entity.ww, mean.weight**2), 0)
    weight = mean.weight.sum(axis=1)
    usual_mean = _quotient(mean.total.sum(axis=1), weight)
    expected = mean.by_row.squared_residuals(usual_mean[:, None]) * remaining

    ordinary = _ordinary_blocks(_quotient(observed, expected), expected > 0)
    observed = (observed * ordinary).sum(axis=1)
    expected = (expected * ordinary).sum(axis=1)
    if is_share:
        # Few errors say little. So one more is taken to be shared by all the rows of its entity.
        observed = observed + _quotient(mean.by_entity.ww.sum(axis=1), weight)
        expected = expected + _quotient(mean.by_row.ww.sum(axis=1), weight)
    return np.asarray(np.maximum(_quotient(observed, expected), 1))


def _ordinary_blocks(effects: Array, measured: Array) -> Array:
    """The latest block always is, since the figures are of its rows."""
    measured = measured | ~measured.any(axis=1, keepdims=True)
    usual = np.nanmedian(np.where(measured, effects, np.nan), axis=1)
    ordinary: Array = effects <= _OUTLIER * np.maximum(usual, 1)[:, None]
    ordinary[:, -1] = True
    return ordinary


def _quotient(part: Array, whole: Array) -> Array:
    """0 where the whole is."""
    return np.asarray(part / np.where(whole > 0, whole, np.inf))
