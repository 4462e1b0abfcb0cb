"""What a multilabel model costs beside a binary model for each tag, and how its intervals cover.

python -m benchmarks.multilabel
"""

import time
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from monitor.config.root import Config
from monitor.core.times import DAY, micros
from monitor.evaluation.evaluator import evaluate_once

AT = datetime(2026, 3, 10, 12, tzinfo=UTC)
TARGET = {"metric": "precision", "min": 0.5}


def draw(rng, rows, tags):
    """Scores and truths. Each row has a hidden cause that moves all of its tags, unseen."""
    logits = 1.5 * rng.normal(size=(rows, 1)) + 2 * rng.normal(size=(rows, tags)) - 2
    truth = rng.logistic(size=(rows, tags)) < logits + 2 * rng.normal(size=(rows, 1))
    return 1 / (1 + np.exp(-logits)), truth


def write(path, rng, rows, tags, days):
    scores, truth = draw(rng, rows, len(tags))
    times = np.sort(micros(AT) - rng.integers(0, days * DAY, rows))
    offsets = np.concatenate([[0], truth.sum(axis=1).cumsum()])
    columns = {
        "id": np.arange(rows),
        "time": pa.array(times, pa.timestamp("us", "UTC")),
        "label": pa.ListArray.from_arrays(offsets, np.array(tags)[truth.nonzero()[1]]),
    }
    for index, tag in enumerate(tags):
        columns |= {tag: scores[:, index], f"is_{tag}": truth[:, index]}
    pq.write_table(pa.table(columns), path)


def multilabel(path, tags, **settings):
    predictions = {"path": path, "probabilities": {tag: tag for tag in tags}}
    return {"task": "multilabel", "predictions": predictions, "threshold": 0.5, **settings}


def evaluate(models):
    found = evaluate_once(Config.model_validate({"models": models}), AT)
    for outcome in found.values():
        if isinstance(outcome, Exception):
            raise outcome
    return found


def cost(path, rows=100_000):
    tags = [f"tag{index}" for index in range(50)]
    write(path, np.random.default_rng(1), rows, tags, days=7)
    binary = {
        tag: {
            "predictions": {"path": path, "score": tag},
            "labels": {"label": f"is_{tag}"},
            "threshold": 0.5,
            "targets": [TARGET],
        }
        for tag in tags
    }
    evaluate({"imports": binary[tags[0]]})
    cases = {
        "50 binary models": binary,
        "multilabel, `by: class`": {
            "m": multilabel(path, tags, targets=[TARGET | {"by": "class"}])
        },
        "multilabel, 50 targets with `class`": {
            "m": multilabel(path, tags, targets=[TARGET | {"class": tag} for tag in tags])
        },
    }
    for name, models in cases.items():
        started = time.process_time()
        evaluate(models)
        print(f"{name}, {rows:,} rows: {time.process_time() - started:.1f} s of CPU", flush=True)


def coverage(path, runs=300):
    tags = [f"tag{index}" for index in range(20)]
    rng = np.random.default_rng(2)
    scores, truth = draw(rng, 500_000, len(tags))
    flagged = scores >= 0.5
    true = {"precision": truth[flagged].mean(), "recall": flagged[truth].mean()}
    covered = {}
    breaches = 0
    target = {"metric": "precision", "min": true["precision"]}
    for _ in range(runs):
        write(path, rng, 1000, tags, days=1)
        found = evaluate({"m": multilabel(path, tags, windows=["24h"], targets=[target])})["m"]
        breaches += found.verdicts[0].status == "breached"
        for each in found.measurements:
            if each.metric in true:
                key = each.metric, "for a tag" if each.of_class else "micro-averaged"
                covered.setdefault(key, []).append(each.lower <= true[each.metric] <= each.upper)
    for key, hits in covered.items():
        print(*key, f"{np.mean(hits):.1%} of {len(hits):,} intervals hold the true value")
    print(f"breached at a limit equal to the true precision: {breaches} of {runs}")


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        cost(str(Path(folder) / "cost.parquet"))
        coverage(str(Path(folder) / "coverage.parquet"))
