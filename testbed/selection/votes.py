"""Several reviewers vote on each row, alone and together with other ways of labelling."""

from functools import partial

import numpy as np

from testbed.selection.scenario import Sample, Scenario, ratios

ROWS_A_DAY = 3000
# Each reviewer's chance of missing a positive, and mean hours to vote. The slowest is lenient.
REVIEWERS = {"ann": (0.1, 1), "bo": (0.15, 2), "cy": (0.5, 4)}
FALSE_ALARMS = 0.03
VOTES = {"path": "votes.parquet", "time": "known", "conflicts": "majority", "reviewer": "who"}


def voted(rng, days, breaks_at, *, audit=1, by_market=False):
    """Flagged rows go to three reviewers, and so does a share `audit` of the rest."""
    time = np.sort(rng.uniform(0, days * 24, rng.poisson(days * ROWS_A_DAY)))
    rows = len(time)
    score = rng.random(rows) ** 3
    flagged = score >= 0.5
    new = rng.random(rows) < 0.2
    risk = np.where(flagged, score, score * np.where(new, 1.6, 0.6))
    positive = rng.random(rows) < np.where(time > breaks_at, risk + 0.2, risk)
    chance = np.where(new & by_market, 5 * audit, audit)
    chosen = flagged | (rng.random(rows) < chance)
    ballots = [
        rng.random(rows) < np.where(positive, 1 - misses, FALSE_ALARMS)
        for misses, _ in REVIEWERS.values()
    ]
    known = [time + rng.exponential(hours, rows) for _, hours in REVIEWERS.values()]
    votes = {
        "id": np.tile(np.flatnonzero(chosen), len(REVIEWERS)),
        "label": np.concatenate([each[chosen] for each in ballots]),
        "known": np.concatenate([each[chosen] for each in known]),
        "who": np.repeat(list(REVIEWERS), chosen.sum()),
    }
    market = np.where(new, "new", "home")
    predictions = {"id": np.arange(rows), "time": time, "score": score, "market": market}
    majority = np.mean(ballots, axis=0) > 0.5
    return Sample(
        {"predictions": predictions, "votes": votes},
        ratios(time, flagged, majority),
        {"predictions": {"path": "predictions.parquet", "segments": ["market"]}, "labels": VOTES},
    )


RECALL = [{"metric": "recall", "min": 0.6}]

SCENARIOS = {
    "votes": Scenario(voted, RECALL),
    "votes-and-segment": Scenario(partial(voted, audit=0.1, by_market=True), RECALL),
}
