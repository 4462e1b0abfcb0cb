"""Flags in ten countries whose error rates or shares change, and the diagnosis due for each."""

import re
from dataclasses import replace

import numpy as np

from testbed.traffic import lognormal, simulate

COUNTRIES = np.array(["US", "DE", "BR", "FR", "IN", "JP", "MX", "NG", "PL", "SE"])
SHARES = np.array([30, 20, 15, 10, 8, 6, 4, 3, 2, 2]) / 100
USUAL_ERRORS = np.array([4, 6, 5, 16, 8, 5, 10, 7, 6, 12]) / 100  # precision is 93% in all
ONSET, NOW = 72, 102
TARGET = {"metric": "precision", "min": 0.9}


def flags(rng, per_day, errors=USUAL_ERRORS, shares=SHARES, delay=1):
    """Flagged rows by country.

    From the hour ONSET they have those error rates and shares of the traffic.
    """
    traffic = simulate(rng, NOW / 24, per_day, flag_rate=1)
    late, rows = traffic.time > ONSET, len(traffic.time)
    country = np.where(
        late, *(rng.choice(len(COUNTRIES), rows, p=each) for each in (shares, SHARES))
    )
    label = rng.random(rows) >= np.where(late, errors[country], USUAL_ERRORS[country])
    return replace(traffic, label=label, segment=COUNTRIES[country]).delayed(
        lognormal(rng, traffic, delay, 0.5)
    )


def configured(traffic, folder, **model):
    predictions = {"path": "predictions.parquet", "segments": ["country"]}
    return traffic.config(folder, **{"predictions": predictions, "targets": [TARGET], **model})


def named(verdict):
    """The first country in the diagnosis, and whether the traffic mix is blamed."""
    found = re.search(r"country ([A-Z]{2})", verdict.diagnosis or "")
    return found and found[1], "mix" in (verdict.diagnosis or "")


def one_broke(rng, excess):
    broken = rng.integers(4)
    return {"errors": USUAL_ERRORS + (np.arange(10) == broken) * excess / SHARES[broken]}, (
        COUNTRIES[broken],
        False,
    )


def weak_one_grew(rng):
    return {"shares": np.where(COUNTRIES == "FR", 0.9, SHARES / 9)}, ("FR", True)


CASES = {
    "one country adds 8 points of errors": lambda rng: one_broke(rng, 0.08),
    "every country adds 8 points": lambda rng: ({"errors": USUAL_ERRORS + 0.08}, (None, False)),
    "every country's errors grow 2.5 times": lambda rng: (
        {"errors": USUAL_ERRORS * 2.5},
        (None, False),
    ),
    "the weakest country grows to 90% of the traffic": weak_one_grew,
}
