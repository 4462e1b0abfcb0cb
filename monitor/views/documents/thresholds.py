"""A sweep for programs: JSON or CSV."""

import csv
import io
from math import isnan
from typing import Any

from monitor.core.results import SweepPoint
from monitor.core.times import rfc3339
from monitor.evaluation.thresholds import Answer
from monitor.views.documents.check import encode


def as_json(answer: Answer) -> bytes:
    advice = answer.advice
    return encode(
        {
            "model": answer.model,
            "at": rfc3339(answer.at),
            "window": advice.window,
            "window_end": rfc3339(answer.window_end),
            "window_ends": {metric: rfc3339(end) for metric, end in advice.window_ends.items()},
            "live": advice.live and _row(advice.live),
            "recommended": advice.recommended and _row(advice.recommended),
            "reason": advice.reason,
            "capacities": [
                {"capacity": capacity, "recommended": point and _row(point), "reason": reason}
                for capacity, point, reason in answer.capacities
            ],
            "compared": [_row(point) for point in answer.compared],
            "curve": [_row(point) for point in advice.curve],
        }
    )


def as_csv(answer: Answer) -> str:
    """Every cell is a number, a time or a word of ours, so a spreadsheet finds nothing to obey."""
    advice = answer.advice
    roles: list[tuple[str, SweepPoint | None]] = [("curve", point) for point in advice.curve]
    roles += [("compared", point) for point in answer.compared]
    for capacity in answer.capacities:
        roles.append((f"capacity {capacity.flags_per_day:.15g}", capacity.recommended))
    roles += [("live", advice.live), ("recommended", advice.recommended)]
    ends = {}
    if not answer.shares_period:
        ends = {f"{metric}_window_end": rfc3339(end) for metric, end in advice.window_ends.items()}
    rows = [_row(point) | {"role": role} | ends for role, point in roles if point]
    written = io.StringIO()
    writer = csv.DictWriter(written, list(rows[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return written.getvalue()


def _row(point: SweepPoint) -> dict[str, Any]:
    row = {"threshold": None if isnan(point.threshold) else point.threshold}
    if point.negative_below is not None:
        row["negative_below"] = point.negative_below
    for metric, (value, lower, upper) in point.figures.items():
        row |= {metric: value, f"{metric}_lower": lower, f"{metric}_upper": upper}
    return row
