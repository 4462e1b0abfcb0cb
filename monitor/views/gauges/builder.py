"""Gathers samples into metric families."""

import math
from dataclasses import dataclass
from datetime import datetime

from prometheus_client import Metric
from prometheus_client.samples import Sample
from prometheus_client.utils import floatToGoString

from monitor.state.snapshot import DURATION_BOUNDS, Durations


@dataclass(frozen=True)
class Builder:
    """Adds samples that share labels. An undefined value adds none: never 0, NaN or an old one."""

    families: dict[str, Metric]
    labels: dict[str, str]
    timestamp: float | None = None

    def where(self, **labels: str | None) -> "Builder":
        """Prometheus takes an empty label for an absent one."""
        added = {name: value or "" for name, value in labels.items()}
        return Builder(self.families, self.labels | added, self.timestamp)

    def gauge(self, name: str, value: float | None, meaning: str) -> None:
        if value is not None and math.isfinite(value):
            self._add(name, "gauge", meaning, "", value)

    def time(self, name: str, value: datetime | None, meaning: str) -> None:
        self.gauge(f"{name}_timestamp_seconds", value.timestamp() if value else None, meaning)

    def counter(self, name: str, value: int, meaning: str) -> None:
        self._add(name, "counter", meaning, "_total", value)

    def histogram(self, name: str, durations: Durations, meaning: str) -> None:
        for bound, count in zip(DURATION_BOUNDS, durations.counts, strict=True):
            bucket = self.where(le=floatToGoString(bound))  # type: ignore[no-untyped-call]
            bucket._add(name, "histogram", meaning, "_bucket", count)
        self._add(name, "histogram", meaning, "_count", durations.counts[-1])
        self._add(name, "histogram", meaning, "_sum", durations.total)

    def _add(self, name: str, kind: str, meaning: str, suffix: str, value: float) -> None:
        if name not in self.families:
            self.families[name] = Metric(f"ontarget_{name}", meaning, kind)
        family = self.families[name]
        family.samples.append(Sample(family.name + suffix, self.labels, value, self.timestamp))
