"""Reports a multilabel model in its own terms: tags as classes, and rows in place of pairs."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from monitor.config.model import Model
from monitor.core.results import Evaluation, Measurement
from monitor.core.tags import TAG_SEGMENT, in_rows
from monitor.metrics.windowed import WindowedMetrics


def by_tag(evaluation: Evaluation, windowed: WindowedMetrics) -> Evaluation:
    """Any other model's evaluation stays as it is."""
    if not windowed.model.is_multilabel:
        return evaluation
    tags = windowed.queries.pairs_per_row
    return replace(
        evaluation,
        measurements=with_tags_as_classes(evaluation.measurements, windowed.model),
        rows=_in_rows(evaluation.rows, tags),
        left_out=_in_rows(evaluation.left_out, tags),
    )


def with_tags_as_classes(measured: Iterable[Measurement], model: Model) -> tuple[Measurement, ...]:
    if not model.is_multilabel:
        return tuple(measured)
    return tuple(map(_as_class, measured))


def _as_class(measurement: Measurement) -> Measurement:
    if measurement.segment != TAG_SEGMENT:
        return measurement
    return measurement._replace(
        segment=None, segment_value=None, of_class=measurement.segment_value
    )


def _in_rows(pairs: Mapping[str, int], tags: int) -> dict[str, int]:
    return {name: in_rows(count, tags) for name, count in pairs.items()}
