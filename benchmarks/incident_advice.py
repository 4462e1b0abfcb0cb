"""Does the advice in a page hold on the next day's rows? And that of `thresholds --by`?

Usage: python -m benchmarks.incident_advice [RUNS_OF_EACH_KIND] [SEED]
"""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.special import expit, logit

from benchmarks.tables import print_table
from monitor.evaluation.thresholds import ThresholdRequest
from testbed.incidents import LIMITS, ONSET, Incident, advised, configured, figures_at
from testbed.scored import evaluation_of, scored
from testbed.traffic import time_of

HOURS_INTO_INCIDENT = (4, 36)
ENOUGH_FOR_TRUTH = 200_000  # rows a day
WEEKS = 20  # for each number of countries

# Each takes a severity from 0 to 1.
KINDS = {
    "all scores rise": lambda size: Incident(shift=0.5 + 0.5 * size),
    "all scores fall": lambda size: Incident(shift=-0.7 - 0.5 * size),
    "negatives look more like positives": lambda size: Incident(negatives_shift=0.35 + 0.4 * size),
    "the same, unflagged rows labelled a day late": lambda size: Incident(
        negatives_shift=0.35 + 0.4 * size, passed_delay=24
    ),
    "the same, 10% of unflagged rows labelled": lambda size: Incident(
        negatives_shift=0.35 + 0.4 * size, audited=0.1
    ),
    "positives get rarer": lambda size: Incident(prevalence=0.02 - 0.01 * size),
    "one country's scores rise": lambda size: Incident(shift=1 + 0.5 * size, country="DE"),
    "scores rise in two steps": lambda size: Incident(shift=0.8 + 0.5 * size, second_step_hours=3),
    "scores keep rising": lambda size: Incident(shift=1.5 + 1.5 * size, ramp_hours=72),
}


def paged(rng, kind, folder):
    """Whether a threshold can mend it, and what became of the advice. Runs until one pages."""
    while True:
        incident = kind(rng.random())
        now = ONSET + rng.uniform(*HOURS_INTO_INCIDENT)
        evaluation = evaluation_of(configured(incident.rows(rng, 0, now), folder), now)
        if any(verdict.status == "breached" for verdict in evaluation.verdicts):
            break
    following = incident.rows(rng, now, now + 24)
    thresholds, promised = advised(evaluation.advice, following)
    figures = figures_at(following, thresholds) if promised else {}
    held = {metric for metric, figure in figures.items() if figure >= LIMITS[metric]}
    proposal = evaluation.advice.proposal
    return {
        "Mendable": mendable(incident._replace(per_day=ENOUGH_FOR_TRUTH).rows(rng, now, now + 24)),
        "Advised": bool(promised),
        "For one country": bool(proposal and proposal.segment),
        "With a target in doubt": bool(proposal and proposal.unproven),
        "Promise held": bool(promised) and promised <= held,
        "Both targets held": held == set(LIMITS),
    }


def mendable(traffic):
    """Whether any one threshold meets both targets."""
    hits = np.cumsum(traffic.label[np.argsort(-traffic.score)])
    precision = hits / np.arange(1, len(hits) + 1)
    return ((precision >= LIMITS["precision"]) & (hits / hits[-1] >= LIMITS["recall"])).any()


def miscalibrated(rng, offsets, per_day):
    """A week in which each country's log odds are off by its own amount."""
    traffic = scored(rng, 7, per_day)
    country = rng.integers(len(offsets), size=len(traffic.time))
    score = expit(logit(traffic.score) + offsets[country])
    return replace(traffic, score=score, segment=country.astype(str))


def by_country(rng, countries, folder):
    """With --by and without: whether advice came and held on a fresh week, and its recall there."""
    offsets = rng.normal(0, 1.5, countries)
    config = configured(miscalibrated(rng, offsets, 5000), folder, targets=[])
    request = ThresholdRequest(maximize="recall", require=("precision>=0.9",))
    found = replace(request, by="country").answer(config, "m", time_of(7 * 24)).by_segment
    single = request.answer(config, "m", time_of(7 * 24)).advice.recommended
    fresh = miscalibrated(rng, offsets, 5000)
    own = np.array([found.values.get(str(each), found.default) for each in range(countries)])
    figures = figures_at(fresh, own[fresh.segment.astype(int)])
    single_recall = figures_at(fresh, single.threshold)["recall"]
    return figures["precision"] >= LIMITS["precision"], figures["recall"], single_recall


def main(runs=35, seed=0):
    rng = np.random.default_rng(seed)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        pages = {
            name: [paged(rng, kind, folder) for _ in range(runs)] for name, kind in KINDS.items()
        }
        rng = np.random.default_rng(seed)
        weeks = {size: [by_country(rng, size, folder) for _ in range(WEEKS)] for size in (4, 40)}
    pages["all"] = [page for each in pages.values() for page in each]
    columns = list(pages["all"][0])
    rows = [
        [name, str(len(each)), *(str(sum(page[column] for page in each)) for column in columns)]
        for name, each in pages.items()
    ]
    print_table("In a page", ["Incident", "Pages", *columns], rows)
    rows = [
        [str(size), *(f"{mean:.1%}" for mean in np.mean(each, axis=0))]
        for size, each in weeks.items()
    ]
    print_table("With --by", ["Countries", "Holds", "Recall", "Recall with one threshold"], rows)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
