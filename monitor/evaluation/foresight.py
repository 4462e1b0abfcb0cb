"""Every query runs the join again, so the counts that an evaluation will ask for are announced and fetched together.

A count that is not announced costs one more query, and is just as right.
"""

from collections.abc import Iterator
from itertools import product

from monitor.backends.cache import CountCache
from monitor.backends.engine.backend import Engine
from monitor.backends.inventory import Inventory
from monitor.config.model import Model
from monitor.core.results import Evaluation, OpenAlerts
from monitor.counts.histogram import Binning, Histogram
from monitor.counts.model_queries import Strata
from monitor.counts.query import CountQuery
from monitor.counts.timeline import Timeline
from monitor.evaluation.cycle import Assessor
from monitor.metrics.windowed import WindowedMetrics
from monitor.sources.databases.connections import Connections

_AREAS = ("roc_auc", "average_precision")


class EngineCache(CountCache):
    counter: Engine

    def timeline(self, width: int, start: int) -> Timeline:
        origin, first, _ = self._grid(width, start)
        queries = (
            [self.queries.arrivals(origin, width), self.queries.delays()] if self.queries.model.labels.time else []
        )
        if self.queries.model.targets:
            queries.append(self.queries.unusable_labels(origin, width, None, None))
        for query in queries:
            self.counter.expect(query, self.span(origin + first * width, self.at))
        return super().timeline(width, start)

    def timelines(
        self,
        width: int,
        start: int,
        by: str | None = None,
        focus: int | None = None,
        strata: Strata = Strata(),  # noqa: B008
    ) -> Iterator[tuple[int, Timeline]]:
        """Announced when it is called, and counted when it is first read."""
        origin, first, _ = self._grid(width, start)
        query = self.queries.timeline(origin, width, by, focus, strata)
        self.counter.expect(query, self.span(origin + first * width, self.at))
        return super().timelines(width, start, by, focus, strata)

    def histogram(self, query: CountQuery, start: int, end: int, groups: int, binning: Binning, rows: int) -> Histogram:
        return Histogram.fit(self.counter.parts(query, self.span(start, end)), groups, binning, random=False)

    def _keep(self, *_: object) -> None:
        """Nothing is worked out from the difference between two queries, which may have seen different rows."""


class EngineAssessor(Assessor):
    cache: EngineCache

    def __init__(self, name: str, model: Model, connections: Connections) -> None:
        engine = Engine(name, model, connections)
        super().__init__(name, model, engine)
        self.cache = EngineCache(engine)

    def evaluation(self, windowed: WindowedMetrics, inventory: Inventory, open_alerts: OpenAlerts) -> Evaluation:
        queries, cache = windowed.queries, self.cache
        for metric in self.model.metrics:
            ends = windowed.at, windowed.at - windowed.wait(metric)
            spans = {cache.span(end - length, end) for end in ends for length in windowed.lengths.values()}
            cache.counter.windows |= spans
            for by, span in product(windowed.breakdowns or (None,), spans):
                cache.counter.expect(
                    queries.scores(by) if metric in _AREAS else queries.outcomes(by, windowed.strata), span
                )
        if self.model.targets:
            cache.timelines(windowed.timeline.width, windowed.oldest, strata=windowed.strata)
        return super().evaluation(windowed, inventory, open_alerts)
