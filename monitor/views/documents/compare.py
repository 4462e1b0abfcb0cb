"""A comparison of two versions, as JSON."""

from monitor.core.times import rfc3339
from monitor.evaluation.compare import Comparison
from monitor.views.documents.check import encode


def as_json(comparison: Comparison) -> bytes:
    return encode(
        comparison._asdict()
        | {
            "at": rfc3339(comparison.at),
            "window_end": rfc3339(comparison.window_end),
            "metrics": [each._asdict() for each in comparison.metrics],
            "conclusion": comparison.conclusion.sentence,
            "finding": comparison.conclusion.finding,
            "more_labels": comparison.conclusion.more_labels,
        }
    )
