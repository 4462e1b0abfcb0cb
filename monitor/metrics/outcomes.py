"""One window's rows by decision and label, each labelled row weighted to stand for the unlabelled ones like it."""

from collections.abc import Collection
from functools import cached_property
from math import prod

import numpy as np

from monitor.counts.counts import Counts
from monitor.counts.model_queries import (
    ABSTAINED,
    DECISIONS,
    FLAGGED,
    LABELS,
    NO,
    PASSED,
    PENDING,
    YES,
    ModelQueries,
    Strata,
)
from monitor.counts.query import Array
from monitor.labels.profile import NEARLY_ALL
from monitor.metrics.cell_totals import CellTotals
from monitor.metrics.intervals import ratio


class Outcomes:
    """Arrays are by group: each segment value, then all together."""

    def __init__(
        self,
        table: Counts,
        queries: ModelQueries,
        strata: Strata,
        groups: int,
        unsampled: Collection[int] | None,
    ) -> None:
        """`unsampled` holds the calls whose labels do not stand for their other rows. None asks for plain counts."""
        self.queries, self.strata = queries, strata
        self.columns = columns = dict(table.columns)
        self.groups = groups + (groups > 1)
        if groups > 1:
            self.columns = columns = {
                name: np.concatenate([column, column]) for name, column in columns.items()
            }
            columns["group"][len(table.cells) :] = groups
        self.group, self.predicted_class, self.true_class, self.n = (
            columns[key] for key in ("group", "predicted_class", "true_class", "n")
        )
        self.answered = self.predicted_class < queries.classes
        self.decision = self.predicted_class
        if queries.model.task != "binary":
            self.decision = np.where(
                self.answered, FLAGGED, self.predicted_class - queries.abstained + ABSTAINED
            )
        if unsampled is not None and queries.default is not None:
            default = (
                queries.default
                if queries.default >= 0
                else np.minimum(self.predicted_class, queries.unlabelled)
            )
            self.true_class = np.where(
                self.true_class == queries.unlabelled, default, self.true_class
            )
        self.labelled = self.true_class != queries.unlabelled
        self.stratum = (self.group * DECISIONS + self.decision) * strata.size + columns["stratum"]
        shape = (self.groups, DECISIONS, strata.size)
        self.rows = self.by(self.stratum, self.n, *shape)
        self.labelled_rows = self.by(self.stratum, self.n * self.labelled, *shape)
        self.weights, self.unrepresented = np.ones(shape), np.zeros(shape[:2], bool)
        if unsampled is not None:
            self._weigh(unsampled)
        self.blind = self.unrepresented
        self.weight = np.where(self.labelled, self.weights.ravel()[self.stratum], 1)

    def _weigh(self, unsampled: Collection[int]) -> None:
        rows, labelled = self.rows.sum(axis=-1), self.labelled_rows.sum(axis=-1)
        represented = np.where(self.labelled_rows > 0, self.rows, 0).sum(axis=-1)
        # A stratum left empty by chance is spoken for by its neighbours. One that never gets labels is not.
        unseen = (rows - represented) / np.maximum(rows, 1)
        self.unrepresented = (unseen == 1) | ((unseen > 1 - NEARLY_ALL) & (unseen * labelled >= 5))
        weights = ratio(self.rows, self.labelled_rows) * ratio(rows, represented)[..., None]
        self.weights = np.where(self.labelled_rows > 0, weights, 1)
        for decision in unsampled:
            self.unrepresented[:, decision] |= (
                labelled[:, decision] < NEARLY_ALL * rows[:, decision]
            )
            self.weights[:, decision] = 1

    @staticmethod
    def by(slots: Array, values: Array, *shape: int) -> Array:
        return np.bincount(slots, values, prod(shape)).reshape(shape)

    @cached_property
    def heaviest(self) -> Array:
        """By group and call."""
        heaviest: Array = self.weights.max(axis=-1)
        return heaviest

    def moments(self, slots: Array, chosen: Array | None, *shape: int) -> Array:
        """Rows, weights and squared weights of the chosen entries, by group and slot."""
        rows = self.n if chosen is None else self.n * chosen
        weighted = rows * self.weight
        slots = self.group * prod(shape) + slots
        return np.array(
            [
                self.by(slots, each, self.groups, *shape)
                for each in (rows, weighted, weighted * self.weight)
            ]
        )

    @cached_property
    def totals(self) -> CellTotals:
        label = (
            self.true_class
            if self.queries.model.task == "binary"
            else self.true_class == self.predicted_class
        )
        slots = self.decision * LABELS + np.where(self.labelled, label, PENDING)
        return CellTotals(self.moments(slots, None, DECISIONS * LABELS), self.heaviest)

    @cached_property
    def class_totals(self) -> CellTotals:
        """For each class against the rest. True negatives are left out: no per-class metric uses them."""
        classes, judged, right = (
            self.queries.classes,
            self.answered & self.labelled,
            self.true_class == self.predicted_class,
        )
        moments = np.zeros((3, self.groups, classes, DECISIONS * LABELS))
        for decision, label, of_class, chosen in (
            (FLAGGED, YES, self.true_class, right),
            (FLAGGED, NO, self.predicted_class, ~right),
            (PASSED, YES, self.true_class, ~right),
        ):
            moments[..., decision * LABELS + label] = self.moments(
                of_class * judged, chosen & judged, classes
            )
        heaviest = np.empty((self.groups, classes, DECISIONS))
        heaviest[:] = self.heaviest[:, FLAGGED, None, None]
        by_family = (
            self.weights[:, FLAGGED].reshape(self.groups, -1, self.strata.bands).max(axis=-1)
        )
        heaviest[..., FLAGGED] = by_family[:, list(self.strata.families or [0] * classes)]
        return CellTotals(moments, heaviest)
