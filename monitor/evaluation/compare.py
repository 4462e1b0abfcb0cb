"""One run of `ontarget compare`: two versions on the settled window, with the weights of `value`."""

import math
from datetime import datetime
from functools import cached_property
from typing import NamedTuple, NoReturn

from monitor.analysis.comparison.conclusion import Conclusion, Difference, conclude, with_interval
from monitor.analysis.comparison.influence import Influence, has_influence
from monitor.analysis.comparison.pairing import OtherVersion, as_other, with_other, with_row_values
from monitor.backends.shared_ids import MOST_PAIRED_VERSIONS
from monitor.config.root import Config
from monitor.core.errors import UserError
from monitor.core.metric_specs import METRICS
from monitor.core.names import choices, counted
from monitor.core.tags import in_rows
from monitor.core.times import moment, spoken_time
from monitor.counts.amounts import with_amounts
from monitor.counts.counts import Counts
from monitor.counts.model_queries import one_if
from monitor.counts.query import Axis, CountQuery, Span
from monitor.counts.row_weights import weighted_outcomes
from monitor.evaluation.cycle import CycleResult
from monitor.evaluation.looking import (
    codes_of_value,
    counts_of,
    look,
    named_model,
    settled_span,
    slowest_metric,
    values_with_rows,
)
from monitor.evaluation.slices import part_of
from monitor.labels.waits import NEARLY_ALL
from monitor.metrics.figures import Figures
from monitor.metrics.outcomes import Outcomes
from monitor.metrics.undefined import why_undefined
from monitor.metrics.windowed import WindowedMetrics

USUAL_WINDOW = "7d"
# Of the smaller version's rows. Below this, the shared ids are retries that crossed a canary's split.
_LEAST_SHARED = 0.05
_OVERALL = -1  # the group of all rows together


class Comparison(NamedTuple):
    """All that the command prints."""

    model: str
    at: datetime
    window: str
    window_end: datetime
    a: str
    b: str
    paired: bool
    n: int  # the ids that both scored; if unpaired, the rows of both
    labelled: int  # of those
    method: str  # in words
    metrics: list[Difference]
    conclusion: Conclusion


def compare_versions(
    config: Config, name: str, a: str, b: str, at: datetime, window: str = USUAL_WINDOW
) -> Comparison:
    column = named_model(config, name).predictions.version
    if not column:
        raise UserError(f"Model {name} has no versions. Name their column in predictions.version.")
    with look(config, name, at, window, {(column, a), (column, b)}) as found:
        return _Comparer(found, column, window).compare(a, b)


class _Version(NamedTuple):
    """A value of the version column."""

    name: str
    code: int


class _Side:
    """One version's figures, from a count of some rows."""

    def __init__(self, windowed: WindowedMetrics, window: str, span: Span, counts: Counts) -> None:
        self._windowed = windowed
        self._window = window
        self._span = span
        self._counts = counts
        self.rows = round(counts.rows.sum())
        outcomes = self._settled.outcomes
        self.labelled = round(outcomes.labelled_rows.sum())

    @cached_property
    def other(self) -> "_Side":
        """The other version, on the same cells of a paired count."""
        return _Side(self._windowed, self._window, self._span, as_other(self._counts))

    def value(self, metric: str) -> float | None:
        value = float(self._figures(metric).of(metric, 1, None).value[_OVERALL])
        return None if math.isnan(value) else value

    def reason(self, metric: str) -> str:
        figures = self._figures(metric)
        return why_undefined(self._windowed, figures, self._window, metric, _OVERALL, None)

    def influence(self, metric: str) -> Influence:
        return Influence(metric, self._figures(metric), self._counts)

    def _figures(self, metric: str) -> Figures:
        return self._settled if METRICS[metric].needs_labels else self._plain

    @cached_property
    def _plain(self) -> Figures:
        return self._with_weights(None)

    @cached_property
    def _settled(self) -> Figures:
        if self._windowed.complete(self._window):
            return self._plain
        return self._with_weights(self._windowed.unsampled)

    def _with_weights(self, unsampled: frozenset[int] | None) -> Figures:
        windowed = self._windowed
        outcomes = Outcomes(self._counts, windowed.queries, windowed.strata, 1, unsampled)
        days = windowed.days_between(self._span.start, self._span.end)
        return Figures(outcomes, _no_histogram, days, defaulted=False)


class _Comparer:
    """Compares versions in one look at a model."""

    def __init__(self, found: CycleResult, column: str, window: str) -> None:
        self._found = found
        self._windowed = found.windowed
        self._queries = found.windowed.queries
        self._model = found.windowed.model
        self._column = column
        self._index = self._model.segments.index(column)
        self._window = window
        # All the figures share one period: that of the metrics which wait longest for labels.
        self._span = settled_span(found, window, slowest_metric(self._model))
        self._known = values_with_rows(found, column)
        self._parts: dict[_Version, WindowedMetrics] = {}

    def compare(self, name_a: str, name_b: str) -> Comparison:
        a = self._version(name_a)
        b = self._version(name_b)
        if a == b:
            others = [name for name in self._known if name != a.name]
            raise UserError(f"Name a second version besides {a.name!r}; {choices('', others)}.")
        shared, fewest = self._overlap(a, b)
        paired = shared >= _LEAST_SHARED * fewest
        if paired and self._model.labels.correct and not self._model.labels.inline:
            raise UserError(
                "labels.correct does not say which version was right, where two score one id."
                " Give the true class in labels.label, or add the version to `id` on both sides."
            )
        side_a = self._side(a, b, paired)
        side_b = self._side(b, a, paired)
        rows = side_a.rows + side_b.rows
        labelled = side_a.labelled + side_b.labelled
        if paired:
            rows = min(side_a.rows, side_b.rows)
            labelled = min(side_a.labelled, side_b.labelled)
        tags = self._queries.pairs_per_row
        sides = {a: side_a, b: side_b}
        differences = [
            self._difference(metric, sides, paired, labelled)
            for metric in self._metrics(side_a, side_b, paired)
        ]
        labelled = in_rows(labelled, tags)
        return Comparison(
            self._found.evaluation.model,
            moment(self._windowed.at),
            self._window,
            moment(self._span.end),
            a.name,
            b.name,
            paired,
            in_rows(rows, tags),
            labelled,
            f"{self._method(side_a, side_b, paired, shared)}, with {counted(labelled, 'label')}.",
            differences,
            conclude(differences, a.name, b.name, labelled),
        )

    def _version(self, name: str) -> _Version:
        codes = codes_of_value(self._found, self._column, name, self._known)
        if len(codes) != 1:
            raise UserError(f"There is no version {name!r}; {choices(name, self._known)}.")
        [code] = codes
        names = self._queries.vocabulary.segment_names(self._index, unfolded=True)
        return _Version(names[code], code)

    def _other(self, version: _Version) -> OtherVersion | None:
        """None unless joined rows hold its predictions."""
        paired = self._queries.vocabulary.paired_versions
        if version.name not in paired:
            return None
        return OtherVersion(paired.index(version.name), self._index, version.code)

    def _scored_by_both(self, a: _Version, b: _Version) -> str:
        scored = f"({self._queries.predicted_class()}) <> {self._queries.unscored}"
        others = [self._other(a), self._other(b)]
        return " AND ".join(other.sql(scored) if other else "1 = 0" for other in others)

    def _overlap(self, a: _Version, b: _Version) -> tuple[int, int]:
        """The rows whose ids both scored, and the rows of the version that has fewer."""
        version = self._windowed.scope.unfolded().queries.group_axis(self._column)
        both = Axis("both", one_if(self._scored_by_both(a, b)), 1)
        counts = counts_of(self._found, CountQuery((version, both)), self._span)
        codes = counts.columns["group"]
        rows = []
        shared = []
        for each in (a, b):
            is_its = codes == each.code
            if not is_its.any():
                self._refuse_window(each, set(codes.tolist()))
            rows.append(counts.rows @ is_its)
            shared.append(counts.rows @ (is_its * counts.columns["both"]))
        return round(min(shared)), round(min(rows))

    def _refuse_window(self, version: _Version, codes: set[int]) -> NoReturn:
        present = [name for name, code in self._known.items() if code in codes]
        raise UserError(
            f"Version {version.name!r} has no rows in the {self._window} up to"
            f" {spoken_time(moment(self._span.end))}, the latest whose labels have settled."
            f" Change --window or --at, or take a version that has: {choices(version.name, present)}."
        )

    def _side(self, version: _Version, partner: _Version, paired: bool) -> _Side:
        queries = self._queries
        query = queries.outcomes(None, self._windowed.strata)
        if not self._windowed.complete(self._window):
            query = weighted_outcomes(queries, query)
        if self._model.predictions.amount:
            query = with_amounts(query, queries.dialect)
        query = with_row_values(query, queries)
        where = self._is_of(version)
        if paired and (other := self._other(partner)):
            query = with_other(query, queries, other)
            where += f" AND {self._scored_by_both(version, partner)}"
        counts = counts_of(self._found, query._replace(where=where), self._span)
        return _Side(self._windowed, self._window, self._span, counts)

    def _is_of(self, version: _Version) -> str:
        return f"s{self._index} = {version.code}"

    def _metrics(self, side_a: _Side, side_b: _Side, paired: bool) -> list[str]:
        """Those that say which version is better. A total only does so on the same rows."""
        model = self._model
        metrics = [
            metric
            for metric in model.metrics
            if METRICS[metric].needs_labels
            and has_influence(metric)
            and (paired or not METRICS[metric].is_volume)
            and not (model.hides_true_class and METRICS[metric].needs_true_class)
        ]
        if side_a.value("coverage") != 1 or side_b.value("coverage") != 1:
            metrics.append("coverage")
        return metrics

    def _difference(
        self, metric: str, sides: dict[_Version, _Side], paired: bool, labelled: int
    ) -> Difference:
        a, b = (side.value(metric) for side in sides.values())
        if a is None or b is None:
            version = next(each for each, side in sides.items() if side.value(metric) is None)
            return Difference(
                metric, a, b, reason=f"{version.name}: {sides[version].reason(metric)}"
            )
        effects = [self._design_effect(metric, version) for version in sides]
        if paired and self._share_labels(metric, *sides.values()):
            # Each version's rows give an estimate. They differ only if their `chance` does.
            variance = max(effects) * max(
                side.influence(metric).variance_of_difference(side.other.influence(metric))
                for side in sides.values()
            )
        else:
            variance = sum(
                effect * side.influence(metric).variance()
                for effect, side in zip(effects, sides.values(), strict=True)
            )
        return with_interval(metric, a, b, variance, labelled)

    def _share_labels(self, metric: str, side_a: _Side, side_b: _Side) -> bool:
        """Whether one version's rows can judge the other. Labels in the rows themselves may not."""
        fewer, more = sorted([side_a.labelled, side_b.labelled])
        if fewer < NEARLY_ALL * more or self._model.hides_true_class:
            return False
        if not METRICS[metric].needs_labels or self._model.counts_money(metric):
            return True
        return self._model.task == "regression" or all(
            side.other.value(metric) is not None for side in (side_a, side_b)
        )

    def _design_effect(self, metric: str, version: _Version) -> float:
        """Of one version's rows, since those of several repeat each other."""
        if version not in self._parts:
            part, count = part_of(
                self._model, self._windowed, self._found.count, self._is_of(version)
            )
            if self._model.task == "regression":
                count(part.requests(self._window, ()))
            self._parts[version] = part
        return self._parts[version].design_effect(metric, self._window)

    def _method(self, side_a: _Side, side_b: _Side, paired: bool, shared: int) -> str:
        tags = self._queries.pairs_per_row
        shared = in_rows(shared, tags)
        if paired:
            return f"Paired on the {counted(shared, 'id')} that both scored"
        cause = "The versions share no ids"
        if shared:
            cause = f"The versions share only {counted(shared, 'id')}"
        elif len(self._queries.vocabulary.paired_versions) == MOST_PAIRED_VERSIONS:
            cause += f", or are not both among the {MOST_PAIRED_VERSIONS} that share the most"
        rows_a, rows_b = (in_rows(side.rows, tags) for side in (side_a, side_b))
        return f"{cause}, so they are compared unpaired: {rows_a:,} rows against {rows_b:,}"


def _no_histogram() -> NoReturn:
    raise ValueError("areas under curves are not compared")
