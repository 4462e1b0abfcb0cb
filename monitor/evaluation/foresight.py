"""Every query runs the join again, so the counts that an evaluation will ask for are announced and fetched together.

A count that is not announced costs one more query, and is just as right.
"""

from collections.abc import Iterator
from itertools import product

from monitor.backends.cache import Tally
from monitor.backends.engine.backend import Engine
from monitor.backends.inventory import Inventory
from monitor.config.model import Model
from monitor.core.results import Evaluation, Standing
from monitor.counts.histogram import Binning, Histogram
from monitor.counts.model_queries import Strata
from monitor.counts.query import Sheet
from monitor.counts.timeline import Timeline
from monitor.evaluation.cycle import Assessor
from monitor.metrics.windowed import Scene
from monitor.sources.databases.connections import Connections

_AREAS = ("roc_auc", "average_precision")


class EngineTally(Tally):
    counter: Engine

    def timeline(self, width: int, start: int) -> Timeline:
        origin, first, _ = self._grid(width, start)
        sheets = [self.reading.arrivals(origin, width), self.reading.delays()] if self.reading.model.labels.time else []
        if self.reading.model.targets:
            sheets.append(self.reading.unusable_labels(origin, width, None, None))
        for sheet in sheets:
            self.counter.expect(sheet, self.span(origin + first * width, self.at))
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
        sheet = self.reading.timeline(origin, width, by, focus, strata)
        self.counter.expect(sheet, self.span(origin + first * width, self.at))
        return super().timelines(width, start, by, focus, strata)

    def histogram(self, sheet: Sheet, start: int, end: int, groups: int, binning: Binning, rows: int) -> Histogram:
        return Histogram.fit(self.counter.parts(sheet, self.span(start, end)), groups, binning, random=False)

    def _keep(self, *_: object) -> None:
        """Nothing is worked out from the difference between two queries, which may have seen different rows."""


class EngineAssessor(Assessor):
    tally: EngineTally

    def __init__(self, name: str, model: Model, connections: Connections) -> None:
        engine = Engine(name, model, connections)
        super().__init__(name, model, engine)
        self.tally = EngineTally(engine)

    def evaluation(self, scene: Scene, inventory: Inventory, standing: Standing) -> Evaluation:
        reading, tally = scene.reading, self.tally
        for metric in self.model.metrics:
            ends = scene.at, scene.at - scene.wait(metric)
            spans = {tally.span(end - length, end) for end in ends for length in scene.lengths.values()}
            tally.counter.windows |= spans
            for by, span in product(scene.breakdowns or (None,), spans):
                tally.counter.expect(
                    reading.scores(by) if metric in _AREAS else reading.outcomes(by, scene.strata), span
                )
        if self.model.targets:
            tally.timelines(scene.timeline.width, scene.oldest, strata=scene.strata)
        return super().evaluation(scene, inventory, standing)
