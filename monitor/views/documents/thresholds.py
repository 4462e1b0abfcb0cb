"""A sweep for programs: JSON or CSV."""

import csv
import io
from math import isnan
from typing import Any

from monitor.core.results import SweepPoint
from monitor.core.times import rfc3339
from monitor.evaluation.thresholds import Answer
from monitor.views.documents.check import encode
from monitor.views.documents.rows import as_text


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
            "recommended": _recommended(answer),
            "segments": _segment_rows(answer),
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
    """With --by, a row whose `segment_value` is empty is of all values."""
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
    if found := answer.by_segment:
        rows.append(_row(found.overall) | {"role": "recommended"} | ends)
        rows.append({"threshold": found.default, "role": "default"})
        for row in _segment_rows(answer):
            value = as_text(row["segment_value"])
            rows.append(row | {"role": "segment"} | ends | {"segment_value": value})
    headings = [*rows[0], "segment_value"] if answer.by_segment else list(rows[0])
    written = io.StringIO()
    writer = csv.DictWriter(written, headings, lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return written.getvalue()


def _recommended(answer: Answer) -> dict[str, Any] | None:
    """Its `threshold` has the form that the configuration takes."""
    if found := answer.by_segment:
        setting = {"by": found.by, "values": found.values, "default": found.default}
        return _row(found.overall) | {"threshold": setting}
    point = answer.advice.recommended
    return _row(point) if point else None


def _segment_rows(answer: Answer) -> list[dict[str, Any]]:
    points = answer.by_segment.points if answer.by_segment else {}
    return [{"segment_value": value} | _row(point) for value, point in points.items()]


def _row(point: SweepPoint) -> dict[str, Any]:
    row = {"threshold": None if isnan(point.threshold) else point.threshold}
    if point.negative_below is not None:
        row["negative_below"] = point.negative_below
    for metric, (value, lower, upper) in point.figures.items():
        row |= {metric: value, f"{metric}_lower": lower, f"{metric}_upper": upper}
    return row
