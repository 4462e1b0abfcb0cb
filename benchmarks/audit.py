"""How many labels `ontarget audit` saves, and whether intervals on its labels cover the truth.

Usage: python -m benchmarks.audit [BATCHES]
A batch is one audit and one check of 40 independent populations, which are a model's segments.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from scipy.special import expit, logit, ndtri

from benchmarks.tables import print_table
from monitor.evaluation.audit import choose_audit
from monitor.evaluation.evaluator import evaluate_once
from testbed.selection.scenario import Sample
from testbed.traffic import time_of

POPULATIONS = 40
ROWS = 30_000  # in each
BUDGET = 1000  # for each
POSITIVES = 0.01
AUC = 0.99
UNIFORM_DRAWS = 50  # of each population, for each size of sample
AT = time_of(24)


class Batch:
    """Scores are calibrated. In a broken model, half of the positives score as negatives do."""

    def __init__(self, seed, metric, broken):
        rng = self.rng = np.random.default_rng(seed)
        rows = POPULATIONS * ROWS
        self.metric = metric
        self.id = np.arange(rows)
        self.first_id = seed * rows  # other ids are another draw
        self.population = self.id // ROWS
        self.label = rng.random(rows) < POSITIVES
        stands_out = self.label & ~(broken & (rng.random(rows) < 0.5))
        gap = np.sqrt(2) * ndtri(AUC)
        signal = rng.normal(gap * stands_out)
        self.score = expit(logit(POSITIVES) + gap * signal - gap**2 / 2)
        self.flagged = self.score >= 0.5
        self.amount = rng.lognormal(3, 1.5, rows)
        self.size = self.amount if metric == "amount_recall" else np.ones(rows)
        self.caught = self.total(self.label & self.flagged)
        self.truth = self.caught / self.total(self.label)

    def total(self, chosen):
        return np.bincount(self.population[chosen], self.size[chosen], POPULATIONS)

    def config(self, folder, chance):
        """Rows with a chance above 0 have a label."""
        predictions = {
            "id": self.first_id + self.id,
            "time": np.linspace(1, 23, len(self.id)),
            "score": self.score,
            "usd": self.amount,
            "population": self.population,
        }
        labels = {"id": self.first_id + self.id, "label": self.label, "chance": chance}
        labels = {name: column[chance > 0] for name, column in labels.items()}
        return Sample({"predictions": predictions, "labels": labels}, {}).config(
            folder,
            predictions={"path": "predictions.parquet", "amount": "usd", "segments": "population"},
            labels={"path": "labels.parquet", "chance": "chance", "maturity": "0s"},
            targets=[{"metric": self.metric, "min": 0.01}],
        )

    def audited(self, folder):
        """By population: the value, and the interval's limits."""
        chance = self.flagged.astype(float)
        chosen = choose_audit(self.config(folder, chance), "m", AT, "24h", POPULATIONS * BUDGET)
        for row in chosen.rows:
            chance[int(row.id) - self.first_id] = row.chance
        found = np.full((3, POPULATIONS), np.nan)
        for each in evaluate_once(self.config(folder, chance), AT)["m"].measurements:
            if each.metric == self.metric and each.segment:
                found[:, int(each.segment_value)] = each.value, each.lower, each.upper
        return found

    def uniform_squared_error(self, budget):
        """The mean, where each unflagged row has the same chance."""
        missed = np.flatnonzero(self.label & ~self.flagged)
        chance = min(POPULATIONS * budget / (~self.flagged).sum(), 1)
        errors = []
        for _ in range(UNIFORM_DRAWS):
            found = self.total(missed[self.rng.random(len(missed)) < chance]) / chance
            errors.append(self.caught / (self.caught + found) - self.truth)
        return np.mean(np.square(errors))


def measure(batches, metric, broken):
    budgets = np.geomspace(BUDGET / 10, ROWS * 0.98, 40)
    found = []
    uniform = []
    for seed in range(batches):
        batch = Batch(seed, metric, broken)
        with tempfile.TemporaryDirectory() as folder:
            found.append(batch.audited(Path(folder)) - batch.truth)
        uniform.append([batch.uniform_squared_error(budget) for budget in budgets])
    error, lower, upper = np.concatenate(found, axis=1)
    defined = ~np.isnan(error)
    squared_error = np.nanmean(error**2)
    as_good = np.interp(-squared_error, -np.mean(uniform, axis=0), budgets)
    return [
        f"{1 - defined.mean():.0%}",
        f"{100 * np.nanmean(error):+.1f}",
        f"{100 * np.sqrt(squared_error):.1f}",
        f"{as_good / BUDGET:.1f}",
        f"{((lower <= 0) & (upper >= 0))[defined].mean():.1%}",
        f"{100 * np.nanmedian(upper - lower):.0f}",
    ]


def main(batches="5"):
    rows = [
        [f"`{metric}`", state, *measure(int(batches), metric, state == "broken")]
        for metric in ("recall", "amount_recall")
        for state in ("healthy", "broken")
    ]
    heading = ["Target", "Model", "Undefined", "Bias", "RMS error", "Times fewer labels"]
    title = f"Audits, in {int(batches) * POPULATIONS} populations each"
    print_table(title, [*heading, "Coverage", "Width"], rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
