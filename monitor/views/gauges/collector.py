"""Lets prometheus_client render one metric family at a time."""

from dataclasses import dataclass

from prometheus_client import Metric


@dataclass
class OneFamily:
    """A collector that holds a single family."""

    family: Metric

    def collect(self) -> list[Metric]:
        return [self.family]
