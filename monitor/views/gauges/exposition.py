"""The text of /metrics. It is rendered once a cycle, so that a scrape only joins the parts."""

from collections import defaultdict
from collections.abc import Iterable

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, PROCESS_COLLECTOR, Metric, generate_latest

from monitor.state.snapshot import ModelView, Snapshot
from monitor.views.gauges import model_families, service_families
from monitor.views.gauges.collector import OneFamily

CONTENT_TYPE = CONTENT_TYPE_PLAIN_0_0_4

Rendered = dict[bytes, bytes]  # a family's sample lines, under its HELP and TYPE lines


class Exposition:
    """Keeps each model's rendered series until its next cycle."""

    def __init__(self) -> None:
        self._models: dict[str, tuple[ModelView, Rendered]] = {}

    def prepare(self, view: ModelView) -> Rendered:
        """Renders a model's series once. Calling it as a cycle ends spares the next scrape."""
        known = self._models.get(view.name)
        if known is None or known[0] is not view:
            known = self._models[view.name] = view, _render(model_families(view))
        return known[1]

    def text(self, snapshot: Snapshot) -> bytes:
        for removed in self._models.copy().keys() - snapshot.models.keys():
            self._models.pop(removed, None)
        service = _render([*service_families(snapshot), *PROCESS_COLLECTOR.collect()])
        lines = defaultdict(list)
        for rendered in (*map(self.prepare, snapshot.models.values()), service):
            for heading, samples in rendered.items():
                lines[heading].append(samples)
        return b"".join(part for heading, samples in lines.items() for part in (heading, *samples))


def _render(families: Iterable[Metric]) -> Rendered:
    texts = (generate_latest(OneFamily(family)).split(b"\n", 2) for family in families)
    return {b"%s\n%s\n" % (meaning, kind): samples for meaning, kind, samples in texts}
