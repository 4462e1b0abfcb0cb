"""One metric over a fixed period of prediction time, with the weights of a settled window."""

from collections.abc import Iterable

from monitor.core.metric_specs import METRICS
from monitor.core.results import Measurement
from monitor.core.times import SECOND
from monitor.counts.requests import AnyRequest, CountsRequest
from monitor.metrics.figures import Figures
from monitor.metrics.measurements import measure
from monitor.metrics.windowed import WindowedMetrics


def window_of(length: int) -> str:
    """The longest window of whole seconds that fits in that length."""
    return f"{max(length, 0) // SECOND}s"


class PeriodMetrics(WindowedMetrics):
    """The same moment, where the settled window is the rows with start < t <= end."""

    def __init__(self, windowed: WindowedMetrics, metric: str, start: int, end: int) -> None:
        vars(self).update(vars(windowed))
        self._folded = None
        self._figures = {}
        self.metric = metric
        self.window = window_of(end - start)
        self.start = start
        self.until = end - (end - start) % SECOND
        self.needs_labels = METRICS[metric].needs_labels

    def period_requests(self, by: str | None) -> list[AnyRequest]:
        return list(self.requests(self.window, [self.metric], by))

    def outcomes_request(self, by: str | None) -> CountsRequest:
        weigh = self.needs_labels and self.has_weights
        return self._outcomes_request(self.start, self.until, by, weigh)

    def has_rows(self, by: str | None) -> bool:
        return bool(self.trusted(self.window, self.metric, by).outcomes.rows.any())

    def measurements(self, by: str | None, of_class: str | None) -> list[Measurement]:
        """Overall without `by`; else for each segment value that has rows."""
        if of_class is None:
            return list(measure(self, self.window, self.metric, by))
        vocabulary = self.queries.vocabulary
        code = vocabulary.class_code(of_class)
        if code is None:
            return []
        measured = measure(self, self.window, self.metric, by, per_class=True)
        return [each for each in measured if each.of_class == vocabulary.classes[code]]

    def end(self, window: str, metric: str) -> int:
        return self.until

    def complete(self, window: str) -> bool:
        return False

    def figures(self, window: str, end: int, by: str | None = None, *, settled: bool) -> Figures:
        return super().figures(self.window, self.until, by, settled=self.needs_labels)

    def _possible_ends(self, window: str, metrics: Iterable[str]) -> list[tuple[int, bool]]:
        return [(self.until, self.needs_labels and self.has_weights)]
