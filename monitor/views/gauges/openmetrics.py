"""Writes a backtest's series for `promtool tsdb create-blocks-from openmetrics`."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from typing import BinaryIO

from prometheus_client.openmetrics.exposition import generate_latest

from monitor.core.results import Evaluation
from monitor.views.gauges import families
from monitor.views.gauges.collector import OneFamily

# Prometheus looks back five minutes for a sample. Each is repeated so that graphs have no gaps.
_LOOKBACK = 300
_END = b"# EOF\n"


def write_openmetrics(file: BinaryIO, evaluations: Sequence[Evaluation], step: timedelta) -> None:
    end = max(evaluation.at for evaluation in evaluations).timestamp()
    for family in families(map(_with_judged_segments, evaluations), timestamps=True):
        text = generate_latest(OneFamily(family))  # type: ignore[no-untyped-call]
        for line in text.removesuffix(_END).split(b"\n")[:-1]:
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
