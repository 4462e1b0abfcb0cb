"""The peer of `check`: what a careful data scientist would write with pandas and scikit-learn.

Usage: script.py FOLDER TIME
"""

import json
import sys

import numpy as np
import pandas as pd
from sklearn.metrics import confusion_matrix, roc_auc_score


def figures_of(scores, reviews, at):
    """It takes the ids out of both frames."""
    # One factorisation of the ids takes half the time of drop_duplicates and merge.
    codes, ids = pd.factorize(pd.concat([scores.pop("id"), reviews.pop("id")], ignore_index=True))
    in_time_order, latest = (
        np.argsort(reviews.known.to_numpy("datetime64[us]")),
        np.full(len(ids), -1, np.int8),
    )
    latest[codes[len(scores) :][in_time_order]] = reviews.label.to_numpy()[in_time_order]
    scores["label"] = latest[codes[: len(scores)]]
    rows = scores[scores.label >= 0]
    del scores, reviews, codes, ids

    figures = []
    for window in ("1h", "24h", "7d"):
        inside = rows[rows.time > at - pd.Timedelta(window.replace("d", "D"))]
        for segment, group in [(None, inside), *inside.groupby("country", observed=True)]:
            truth, score = group.label.to_numpy(bool), group.score.to_numpy()
            tn, fp, fn, tp = (
                confusion_matrix(truth, score >= 0.5, labels=[False, True]).ravel().tolist()
            )
            found = {
                "precision": tp / (tp + fp),
                "recall": tp / (tp + fn),
                "accuracy": (tp + tn) / len(truth),
                "f1": 2 * tp / (2 * tp + fp + fn),
                "roc_auc": roc_auc_score(truth, score),
            }
            figures += [[window, segment, metric, value] for metric, value in found.items()]
    return figures


if __name__ == "__main__":
    folder, at = sys.argv[1], pd.Timestamp(sys.argv[2])
    recent = [("time", ">", at - pd.Timedelta("7D")), ("time", "<=", at)]
    # Unnamed here, the frames are freed as soon as the join is done.
    figures = figures_of(
        pd.read_parquet(f"{folder}/scores.parquet", filters=recent, read_dictionary=["country"]),
        pd.read_parquet(f"{folder}/reviews.parquet", filters=[("known", "<=", at)]),
        at,
    )
    json.dump(figures, sys.stdout)
