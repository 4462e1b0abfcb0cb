"""How near are the estimates made before labels come? Run: python -m benchmarks.estimates [RUNS]"""

import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.tables import print_table
from testbed.drift import METRICS, drifting, misses, true_figures, warned


def main(runs):
    rng = np.random.default_rng(0)
    rows = []
    cases = {
        "no shift": ((0, 1), 1),
        "inputs narrower": ((0.65, 0.6), 1),
        "inputs wider": ((-0.65, 1.4), 1),
    }
    cases["inputs narrower, 10% of unflagged rows labelled"] = (0.65, 0.6), 0.1
    with tempfile.TemporaryDirectory() as name:
        for case, (shift, audited) in cases.items():
            found = 100 * np.array(
                [
                    misses(drifting(rng, 100_000, shift, audited=audited), Path(name))
                    for _ in range(runs)
                ]
            )
            for metric, (own, earlier) in zip(METRICS, found.transpose(2, 1, 0), strict=True):
                errors = [f"{own.mean():.2f}", f"{own.max():.2f}", f"{earlier.mean():.1f}"]
                rows.append([case, metric, *errors])
        heading = [
            "Shift",
            "Metric",
            "Mean error",
            "Worst error",
            "Mean error of the earlier figure",
        ]
        print_table("Errors in percentage points", heading, rows)
        healthy = [drifting(rng, 5000, days=30) for _ in range(max(1, runs // 2))]
        limit = float(np.mean([true_figures(each, 0, 720)[0] for each in healthy]))
        looks = np.array([warned(each, Path(name), range(120, 720, 12), limit) for each in healthy])
    print(
        f"\nWarnings on a steady model that sits at its limit: {looks.sum()} in {looks.size} evaluations"
    )


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 10)
