"""One window's rows by decision and label, with the labelled ones weighted to stand for all."""

from collections.abc import Collection
from functools import cached_property
from math import prod

import numpy as np

from monitor.core.cells import ABSTAINED, DECISIONS, FLAGGED, LABELS, NO, PASSED, PENDING, YES
from monitor.counts.counts import Counts
from monitor.counts.model_queries import ModelQueries, Strata
from monitor.counts.query import Array
from monitor.counts.row_weights import WEIGHT_BANDS
from monitor.labels.weights import StratumWeights, beyond_reach, weigh_strata
from monitor.metrics.cell_totals import CellTotals

_MOMENTS = 3  # rows, Σw and Σw²


def sum_by(slots: Array, values: Array, *shape: int) -> Array:
    """Adds up the values that share a slot. A slot is a flat index into an array of that shape."""
    return np.bincount(slots, values, prod(shape)).reshape(shape)


class Outcomes:
    """The cells of a count, each with its decision, label, stratum and final weight.

    The groups are each segment value, then all rows together, so with several groups each cell is
    held twice. `rows`, `labelled_rows` and `weights` have shape (groups, decisions, strata), and
    `unrepresented` has shape (groups, decisions). The other arrays are by cell.
    """

    def __init__(
        self,
        counts: Counts,
        queries: ModelQueries,
        strata: Strata,
        groups: int,
        unsampled: Collection[int] | None,
    ) -> None:
        """`unsampled` holds the decisions whose labels do not stand for their other rows.

        None asks for plain counts: every row weighs 1, and none takes the default label.
        """
        self.queries = queries
        self.strata = strata
        self.weighted = unsampled is not None
        self._has_own_weights = counts.query.weight is not None
        self.groups = groups + 1 if groups > 1 else groups
        self.columns = {name: _repeated(each, groups) for name, each in counts.columns.items()}
        self.group = self.columns["group"]
        if groups > 1:
            self.group[len(counts.cells) :] = groups
        self.n = self.columns["n"]
        # Σw and Σw² of the rows' own weights, before those of their strata multiply them.
        self._own_total = _repeated(counts.weights, groups)
        self._own_squares = _repeated(counts.squared_weights, groups)

        self.predicted_class = self.columns["predicted_class"]
        self.answered = self.predicted_class < queries.classes
        self.decision = self._decisions()
        self.true_class = self._true_classes()
        self.labelled = self.true_class != queries.unlabelled

        decision_slot = self.group * DECISIONS + self.decision
        self.stratum = decision_slot * strata.size + self.columns["stratum"]
        self.rows = self._by_stratum(self.n)
        self.labelled_rows = self._by_stratum(self.n * self.labelled)
        self.weights, self.unrepresented = self._stratum_weights(unsampled)

    @cached_property
    def total(self) -> Array:
        """The sum of the final weights, by cell. An unlabelled row weighs 1."""
        return self._final(self._own_total, power=1)

    @cached_property
    def squares(self) -> Array:
        """The sum of the squared final weights, by cell."""
        return self._final(self._own_squares, power=2)

    @cached_property
    def counted_rows(self) -> Array:
        """By cell: the rows, less the answered ones whose label weighs nothing."""
        if not self._has_own_weights:
            return self.n
        return np.where(self.answered & (self.total == 0), 0, self.n)

    @cached_property
    def own_weight(self) -> Array:
        """By cell: the mean weight that its rows have, or would have with a label, from `chance`."""
        mean: Array = self._own_total / self.n
        return mean

    @cached_property
    def labelled_weight(self) -> Array:
        """Σw of the labelled rows' own weights, by group, decision and stratum."""
        return self._by_stratum(self._own_total * self.labelled)

    def mean(self, name: str) -> Array:
        """The weighted mean, in each cell, of one of the sums that were counted."""
        mean: Array = self.columns[name] / np.where(self._own_total > 0, self._own_total, 1)
        return mean

    def by_squared_weights(self, name: str) -> Array:
        """Σw²·x by cell, for one of the sums x that were counted. A cell's weights are alike."""
        return np.asarray(self.squares * self.mean(name))

    @cached_property
    def heaviest(self) -> Array:
        """The largest weight that one more labelled row could have, by group and decision."""
        heaviest: Array = self._heaviest_by_stratum.max(axis=-1)
        return heaviest

    def moments(self, slots: Array, chosen: Array | None, size: int) -> Array:
        """Rows, Σw and Σw² of the chosen cells, or of all. The shape is (3, groups, size)."""
        moments = [self.counted_rows, self.total, self.squares]
        if chosen is not None:
            moments = [moment * chosen for moment in moments]
        slots = self.group * size + slots
        return np.array([sum_by(slots, moment, self.groups, size) for moment in moments])

    @cached_property
    def totals(self) -> CellTotals:
        """By group. Outside a binary model, the label is whether the answer was right."""
        label = self.true_class
        if self.queries.model.task != "binary":
            label = self.true_class == self.predicted_class
        slots = self.decision * LABELS + np.where(self.labelled, label, PENDING)
        return CellTotals(self.moments(slots, None, DECISIONS * LABELS), self.heaviest)

    @cached_property
    def class_totals(self) -> CellTotals:
        """By group and class, each against the rest. No per-class metric uses true negatives."""
        classes = self.queries.classes
        judged = self.answered & self.labelled
        right = self.true_class == self.predicted_class
        moments = np.zeros((_MOMENTS, self.groups, classes, DECISIONS * LABELS))
        for decision, label, of_class, chosen in (
            (FLAGGED, YES, self.true_class, right),
            (FLAGGED, NO, self.predicted_class, ~right),
            (PASSED, YES, self.true_class, ~right),
        ):
            cell = decision * LABELS + label
            moments[..., cell] = self.moments(of_class * judged, chosen & judged, classes)
        return CellTotals(moments, self._heaviest_by_class())

    def _heaviest_by_class(self) -> Array:
        """By group, class and decision. A row predicted as a class is in that class's family."""
        classes = self.queries.classes
        heaviest = np.empty((self.groups, classes, DECISIONS))
        heaviest[:] = self.heaviest[:, FLAGGED, None, None]
        answered = self._heaviest_by_stratum[:, FLAGGED]
        by_family = answered.reshape(self.groups, *self.strata.shape).max(axis=(1, -1))
        heaviest[..., FLAGGED] = by_family[:, list(self.strata.families or [0] * classes)]
        return heaviest

    @cached_property
    def _heaviest_by_stratum(self) -> Array:
        """Among all rows, labelled or not. A cell's weights are alike, so Σw²/Σw stands for them."""
        if not (self.weighted and self._has_own_weights):
            return self.weights
        chosen = self._own_total > 0
        own = self._own_squares[chosen] / self._own_total[chosen]
        largest = np.ones(self.weights.size)
        np.maximum.at(largest, self.stratum[chosen], own)
        heaviest: Array = largest.reshape(self.weights.shape) * self.weights
        return heaviest

    def _decisions(self) -> Array:
        if self.queries.model.task == "binary":
            return self.predicted_class
        unanswered = self.predicted_class - self.queries.abstained + ABSTAINED
        return np.where(self.answered, FLAGGED, unanswered)

    def _true_classes(self) -> Array:
        true_class = self.columns["true_class"]
        default = self.queries.default
        if not self.weighted or default is None:
            return true_class
        unlabelled = true_class == self.queries.unlabelled
        if "unobserved" in self.columns:
            unlabelled &= self.columns["unobserved"] == 0
        if self.queries.selection.censored:
            unlabelled &= self.decision != FLAGGED
        if default >= 0:
            return np.where(unlabelled, default, true_class)
        predicted = np.minimum(self.predicted_class, self.queries.unlabelled)
        return np.where(unlabelled, predicted, true_class)

    def _by_stratum(self, values: Array) -> Array:
        return sum_by(self.stratum, values, self.groups, DECISIONS, self.strata.size)

    def _stratum_weights(self, unsampled: Collection[int] | None) -> StratumWeights:
        if unsampled is None:
            return StratumWeights.ones(self.rows.shape)
        weights = weigh_strata(self.rows, self.labelled_rows, self.labelled_weight, unsampled)
        return weights._replace(unrepresented=weights.unrepresented | self.beyond_reach)

    @cached_property
    def beyond_reach(self) -> Array:
        """By group and decision: whether `chance` shows rows that no label stands for."""
        shape = (self.groups, DECISIONS, WEIGHT_BANDS)
        model = self.queries.model
        # A label with a chance of its own may stand for rows of any band.
        if "weight_band" not in self.columns or model.labels.chance:
            return np.zeros(shape[:-1], bool)
        slots = np.ravel_multi_index(
            (self.group, self.decision, self.columns["weight_band"]), shape
        )
        by_band = [self.n, self.n * self.labelled, self._own_total]
        return beyond_reach(*(sum_by(slots, each, *shape) for each in by_band))

    def _final(self, own: Array, power: int) -> Array:
        if not self.weighted:
            return self.n
        factors = (self.weights**power).ravel()[self.stratum]
        return np.where(self.labelled, own * factors, self.n)


def _repeated(by_cell: Array, groups: int) -> Array:
    """Where there are several groups, each cell comes again for the group of all rows."""
    return np.concatenate([by_cell, by_cell]) if groups > 1 else by_cell
