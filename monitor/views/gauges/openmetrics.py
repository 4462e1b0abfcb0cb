"""Writes a backtest's series for `promtool tsdb create-blocks-from openmetrics`."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from typing import BinaryIO

from prometheus_client import Metric
from prometheus_client.openmetrics.exposition import generate_latest

from monitor.core.results import Evaluation
from monitor.views.gauges import families

# Prometheus looks back five minutes for a sample, so one is repeated until the next step or graphs would have gaps.
_LOOKBACK = 300
_END = b"# EOF\n"


class _Only:
    def __init__(self, family: Metric) -> None:
        self._family = family

    def collect(self) -> list[Metric]:
        return [self._family]


def write_openmetrics(file: BinaryIO, evaluations: Sequence[Evaluation], step: timedelta) -> None:
    end = max(evaluation.at for evaluation in evaluations).timestamp()
    for family in families(map(_with_judged_segments, evaluations), timestamps=True):
        for line in generate_latest(_Only(family)).removesuffix(_END).split(b"\n")[:-1]:  # type: ignore[no-untyped-call]
            if line.startswith(b"#"):
                file.write(line + b"\n")
                continue
            sample, time = line.rsplit(b" ", 1)
            start = float(time)
            offsets = range(0, max(1, int(min(step.total_seconds(), end - start))), _LOOKBACK)
            file.write(b"".join([b"%b %.3f\n" % (sample, start + offset) for offset in offsets]))
    file.write(_END)


def _with_judged_segments(evaluation: Evaluation) -> Evaluation:
    judged = {verdict.measurement for verdict in evaluation.verdicts if verdict.subject.segment}
    return replace(evaluation, measurements=(*evaluation.measurements, *filter(None, judged)))
