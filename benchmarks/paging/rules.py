"""Paging rules, each giving the hours at which it pages: the product's, and three that teams use in
its place.
"""

import tempfile
from pathlib import Path

import numpy as np
from scipy.special import betainc

from monitor.evaluation.backtest import backtest
from monitor.evaluation.evaluator import evaluators
from testbed.traffic import hours_of, time_of

PEERS = "Value below target", "Daily 3-sigma", "One-window exact test"
RULES = "ontarget", *PEERS
NO_PAGE = "no page"


def product_pages(traffic, hours, targets, on_step=id, **settings):
    """By metric, from a backtest."""
    with tempfile.TemporaryDirectory() as folder:
        config = traffic.config(Path(folder), targets=targets, **settings)
        with evaluators(config) as models:
            fired = backtest(
                models["m"], [time_of(hour) for hour in hours], "alerts", on_step
            ).alerts
    critical = [past.alert for past in fired if past.alert.severity == "critical"]  # of any kind
    return {
        target["metric"]: [
            hours_of(alert.fired_at)
            for alert in critical
            if alert.metric in (None, target["metric"])
        ]
        for target in targets
    }


def _onsets(hours, fires, clears):
    """With a rule that neither fires nor clears, the state stays as it was."""
    decided = np.flatnonzero(fires | clears)
    return hours[decided[np.diff(fires[decided].astype(int), prepend=0) == 1]].tolist()


def peer_pages(rng, hours, right, rows, target, healthy, usual_rows):
    """`right` of `rows` are what SQL would count over the 24 hours before each of `hours`.

    3-sigma judges each midnight against 30 fully labelled days of a model whose figure is
    `healthy`.
    """
    value = right / np.where(rows > 0, rows, np.nan)
    reference = rng.binomial(usual_rows, healthy, 30) / usual_rows
    low = value < reference.mean() - 3 * reference.std()
    midnight = np.isclose(hours % 24, 0) & (rows > 0)
    proven = (rows > right) & (betainc(np.maximum(rows - right, 1), right + 1, 1 - target) <= 1e-4)
    onsets = (
        _onsets(hours, value < target, value >= target),
        _onsets(hours, midnight & low, midnight & ~low),
        _onsets(hours, proven, value >= target),
    )
    return dict(zip(PEERS, onsets, strict=True))


def median_hours(runs, began):
    """To the first page of an incident, unless most runs never paged."""
    median = np.median(
        [
            min((hour - start for hour in pages if hour > start), default=np.inf)
            for pages, start in zip(runs, began, strict=True)
        ]
    )
    return f"{median:.3g}" if np.isfinite(median) else NO_PAGE
