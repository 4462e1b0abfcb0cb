"""Does a breach name the segment that broke, and only then?

Usage: python -m benchmarks.diagnosis [RUNS]
"""

import sys
import tempfile
from datetime import timedelta
from pathlib import Path

import numpy as np

from monitor.evaluation.backtest import backtest, steps
from monitor.evaluation.evaluator import evaluators
from testbed.countries import CASES, NOW, ONSET, configured, flags, named
from testbed.scored import evaluation_of
from testbed.traffic import hours_of, time_of


def first_page(config):
    """The verdict at the first evaluation that finds the breach, when the evidence is thinnest."""
    with evaluators(config) as models:
        alerts = backtest(
            models["m"],
            steps(time_of(ONSET), time_of(NOW), timedelta(hours=2)),
            "alerts",
            lambda *_: None,
        ).alerts
        fired = [
            past.alert.fired_at for past in alerts if past.alert.key.name == "ModelTargetBreached"
        ]
    return evaluation_of(config, hours_of(fired[0])).verdicts[0] if fired else None


def main(most_runs):
    rng = np.random.default_rng(0)
    print("| From the onset | Paged | Diagnosis right |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for name, case in CASES.items():
            right, runs = [], most_runs if name.startswith("one") else most_runs // 4
            for _ in range(runs):
                change, truth = case(rng)
                if verdict := first_page(configured(flags(rng, 5000, **change), Path(folder))):
                    right.append(named(verdict) == truth)
            print(f"| {name} | {len(right)} of {runs} | {np.mean(right):.1%} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 160)
