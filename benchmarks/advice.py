"""Does an advised threshold meet its requirement on fresh rows?

Usage: python -m benchmarks.advice [HISTORIES]
"""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.tables import print_table
from monitor.analysis.thresholds.goals import Goal, Measure, Requirement
from monitor.core.times import micros
from monitor.evaluation.advising import analyse_thresholds
from monitor.evaluation.evaluator import evaluators
from testbed.scored import scored, true_figures
from testbed.traffic import NEVER, time_of

DAYS = 7
HEADING = [
    "Requirement",
    "Advised",
    "Holds in truth",
    "Holds on a fresh week",
    "Precision",
    "Recall",
]
MARKS = 16_384


class Case(NamedTuple):
    per_day: int
    metric: str = "precision"
    limit: float = 0.9
    audited: float = 1  # of the rows that the live threshold does not flag
    burst: int = 1

    def history(self, rng):
        traffic = scored(rng, DAYS, self.per_day // self.burst)
        traffic = traffic.only(
            np.repeat(
                np.arange(len(traffic.time)), rng.geometric(1 / self.burst, len(traffic.time))
            )
        )
        seen = (traffic.score >= 0.7) | (rng.random(len(traffic.time)) < self.audited)
        return replace(traffic, known=np.where(seen, traffic.time, NEVER))

    def holds(self, precision, recall):
        return {"precision": precision, "recall": recall}[self.metric] >= self.limit


CASES = {
    "precision 90%, 2,000 rows a day": Case(2000),
    "precision 90%, 20,000 rows a day": Case(20_000),
    "the same, 10% of unflagged rows labelled": Case(20_000, audited=0.1),
    "the same, rows in bursts of 5": Case(20_000, burst=5),
    "recall 80%, 5,000 rows a day": Case(5000, "recall", 0.8),
}


def advised(traffic, folder, requirement, objective):
    """The threshold by default, and with --plain."""
    with (
        evaluators(traffic.config(folder, threshold=0.7, windows=["7d"])) as models,
        models["m"].explained(),
    ):
        found = models["m"].look(micros(time_of(24 * DAYS)))
        goals = [Goal((requirement,), Measure(objective), plain=plain) for plain in (False, True)]
        analysis = analyse_thresholds(found.windowed, found.count, "7d", MARKS, goals)
        points = [analysis.recommend(goal)[0] for goal in goals]
    return [point and point.threshold for point in points]


def trial(rng, case, folder):
    """By default and with --plain: whether it holds in truth, whether on a fresh week, and the true
    figures.
    """
    objective = "recall" if case.metric == "precision" else "precision"
    thresholds = advised(
        case.history(rng), folder, Requirement(Measure(case.metric), "min", case.limit), objective
    )
    fresh, outcomes = case.history(rng), []
    for threshold in thresholds:
        if threshold is None:
            outcomes.append([np.nan] * 4)
            continue
        flagged, truth = fresh.score >= threshold, true_figures(threshold)
        seen = fresh.label[flagged].mean(), flagged[fresh.label].mean()
        outcomes.append([case.holds(*truth), case.holds(*seen), *truth])
    return outcomes


def lured(rng, folder):
    """The worst case for a search: precision is 89.9% at every threshold, so that any advice is
    wrong.
    """
    traffic = scored(rng, DAYS, 2000)
    traffic = replace(traffic, label=rng.random(len(traffic.time)) < 0.899)
    return [
        each is not None
        for each in advised(
            traffic, folder, Requirement(Measure("precision"), "min", 0.9), "recall"
        )
    ]


def row(name, outcomes):
    """`outcomes` has a row for each history, which is NaN where no threshold was advised."""
    advice = np.isfinite(outcomes[:, 0]).sum()
    rates = [f"{rate:.1%}" for rate in np.nanmean(outcomes, axis=0)]
    return [name, f"{advice} of {len(outcomes)}", *rates]


def main(histories):
    rng = np.random.default_rng(0)
    outcomes = {}
    with tempfile.TemporaryDirectory() as folder:
        for name, case in CASES.items():
            trials = [trial(rng, case, Path(folder)) for _ in range(histories // len(CASES))]
            outcomes[name] = np.array(trials, float)
        wrong = np.mean([lured(rng, Path(folder)) for _ in range(histories // 2)], axis=0)
    outcomes["all"] = np.concatenate(list(outcomes.values()))
    for mode, title in enumerate(("By default", "With --plain")):
        print_table(title, HEADING, [row(name, each[:, mode]) for name, each in outcomes.items()])
        print(f"\nAdvised where no threshold qualifies: {wrong[mode]:.1%} of {histories // 2}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 500)
