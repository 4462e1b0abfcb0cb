"""Picking and ordering an evaluation's figures, the same way in every view."""

from monitor.results import Evaluation, Measurement


def overall(evaluation: Evaluation) -> list[Measurement]:
    return [each for each in evaluation.measurements if each.segment is None and each.of_class is None]


def reference_gaps(evaluation: Evaluation) -> list[tuple[Measurement, float]]:
    """Each overall figure that has an offline reference, with its value less that reference."""
    return [
        (each, each.value - evaluation.reference[each.metric])
        for each in overall(evaluation)
        if each.metric in evaluation.reference and each.value is not None
    ]
