"""Late, uneven and missing labels: false pages, time to page, and the bias and coverage of `value`.

20,000 rows a day with a daily swing in volume, 5,000 of them flagged; targets precision 0.90 and
recall 0.80 over 24h.
Usage: python -m benchmarks.paging.delays [RUNS [SCENARIO...]]
"""

import sys
from dataclasses import dataclass, field, replace

import numpy as np

from benchmarks.paging.rules import NO_PAGE, RULES, median_hours, peer_pages, product_pages
from benchmarks.tables import print_table
from testbed.traffic import NEVER, during, hours_of, lognormal, simulate

LIMITS = {"precision": 0.9, "recall": 0.8}
TRUTH = {"precision": 0.91, "recall": 0.81, "accuracy": 1 - 0.25 * (0.09 + 0.91 * (1 / 0.81 - 1))}
TARGETS = [
    {"metric": metric, "min": limit} for metric, limit in (LIMITS | {"accuracy": 0.5}).items()
]


def fraud(rng, rows):
    chargeback = np.where(rows.label, lognormal(rng, rows, 480, 0.5), NEVER)
    return rows.delayed(np.where(rows.flagged, lognormal(rng, rows, 3, 0.75), chargeback))


def moderation(rng, rows):
    audit = np.where(rng.random(len(rows.time)) < 0.01, lognormal(rng, rows, 6, 0.75), NEVER)
    return rows.delayed(np.where(rows.flagged, lognormal(rng, rows, 3, 0.75), audit))


def by_class(positive, negative):
    return lambda rng, rows: rows.delayed(
        lognormal(rng, rows, np.where(rows.label, positive, negative), 0.5)
    )


def stall(every, start, length):
    def held_back(rng, rows):
        known = rows.time + lognormal(rng, rows, 3, 0.75)
        into = (known - start) % every
        return replace(
            rows,
            known=np.where(
                rows.label & (known > start) & (into < length), known - into + length, known
            ),
        )

    return held_back


def appeals(rng, rows):
    rows = moderation(rng, rows)
    heard = ~rows.flagged | (rng.random(len(rows.time)) < np.where(rows.label, 0.05, 0.5))
    return replace(rows, known=np.where(heard, rows.known, NEVER))


def by_score(rng, rows):
    """The lowest fifth of the flags holds three fifths of the false ones, and is reviewed eight
    times as often.
    """
    doubtful = rows.flagged & (rng.random(len(rows.time)) < np.where(rows.label, 0.16, 0.6))
    score = np.where(
        doubtful, rng.uniform(0.5, 0.63, len(rows.time)), rng.uniform(0.63, 1, len(rows.time))
    )
    rows = replace(rows, score=np.where(rows.flagged, score, rows.score))
    reviewed = rng.random(len(rows.time)) < np.where(doubtful, 0.8, 0.1)
    return rows.delayed(np.where(reviewed, lognormal(rng, rows, 3, 0.75), NEVER))


def corrected(rng, rows):
    """One positive in 25 is first cleared, and put right about a day later."""
    first, mistaken = (
        lognormal(rng, rows, 3, 0.75),
        rows.label & (rng.random(len(rows.time)) < 0.04),
    )
    rows = rows.delayed(first + mistaken * lognormal(rng, rows, 24, 0.5))
    return replace(rows, first_guess=np.where(mistaken, rows.time + first, NEVER))


@dataclass
class Scenario:
    labelling: object
    days: int = 45
    settled_from: int = 18  # the day from which figures are scored
    burst: int = 1
    paged_from: int = 0  # the day from which false pages are counted
    labels: dict = field(default_factory=dict)


SCENARIOS = {
    "fraud": Scenario(fraud, 90, 62, labels={"default": "negative", "maturity": "60d"}),
    "moderation": Scenario(moderation),
    "symmetric": Scenario(by_class(48, 48)),
    "asymmetric": Scenario(by_class(1, 24)),
    "reversed": Scenario(by_class(24, 1)),
    "weekly stall": Scenario(stall(168, 72, 48)),
    "long stall": Scenario(stall(1e6, 480, 288)),
    "appeals": Scenario(appeals, labels={"missing": "unknown"}),
    "review by score": Scenario(by_score),
    "bursts, reversed": Scenario(by_class(24, 1), burst=5),
    "corrected": Scenario(corrected, paged_from=7),
}


def seen_so_far(traffic, hours):
    """True positives, flags and positives in the 24 hours before each time, by the labels then in."""
    counts = []
    for hour in hours:
        rows = traffic.only(slice(*np.searchsorted(traffic.time, [hour - 24, hour])))
        known = rows.known <= hour
        label = np.where(known, rows.label, ~rows.label)
        if rows.first_guess is not None:
            known |= rows.first_guess <= hour
        flagged, positive = known & rows.flagged, known & label
        counts.append([np.count_nonzero(each) for each in (flagged & positive, flagged, positive)])
    return np.array(counts, float).T


def run(rng, scenario, days, hours, on_step=id, **quality):
    """The pages by metric and rule, and the plain figures."""
    traffic = scenario.labelling(
        rng, simulate(rng, days, 20_000, flag_rate=0.25, swing=0.5, burst=scenario.burst, **quality)
    )
    ours = product_pages(traffic, hours, TARGETS, on_step, labels=scenario.labels)
    right, *wholes = seen_so_far(traffic, hours)
    pages, plain = {}, {}
    for (metric, limit), rows in zip(LIMITS.items(), wholes, strict=True):
        pages[metric] = peer_pages(rng, hours, right, rows, limit, TRUTH[metric], 5000) | {
            "ontarget": ours[metric]
        }
        plain[metric] = right / np.where(rows > 0, rows, np.nan)
    return pages, plain


def healthy(rng, scenario, runs):
    hours, figures, scored_ends = (
        np.arange(4.0, scenario.days * 24 + 1, 4),
        {metric: [] for metric in TRUTH},
        {},
    )

    def note(evaluation):
        for found in (verdict.measurement for verdict in evaluation.verdicts):
            end = hours_of(found.window_end)
            fresh = end >= scored_ends.get(found.metric, 0) + 20  # windows that barely overlap
            if (
                hours_of(evaluation.at) >= scenario.settled_from * 24
                and found.value is not None
                and fresh
            ):
                scored_ends[found.metric] = end
                truth = TRUTH[found.metric]
                figures[found.metric].append(
                    (found.value - truth, found.lower <= truth <= found.upper)
                )

    results = []
    for _ in range(runs):
        scored_ends.clear()
        results.append(run(rng, scenario, scenario.days, hours, note, precision=0.91, recall=0.81))
    months = runs * len(LIMITS) * (scenario.days - scenario.paged_from) / 30
    false = [
        sum(
            hour > scenario.paged_from * 24
            for pages, _ in results
            for m in LIMITS
            for hour in pages[m][rule]
        )
        / months
        for rule in RULES
    ]
    settled = hours > scenario.settled_from * 24
    plain = {
        metric: np.nanmean([own[metric][settled] for _, own in results]) - TRUTH[metric]
        for metric in LIMITS
    }
    biases = [bias_row(metric, plain.get(metric), found) for metric, found in figures.items()]
    return [f"{rate:.2g}" for rate in false], biases


def bias_row(metric, plain_bias, windows):
    """`windows` has the error of each window's `value`, and whether its interval held."""
    plain = "not measured" if plain_bias is None else f"{100 * plain_bias:+.1f}"
    if not windows:
        return [metric, plain, "undefined", "undefined", 0]
    bias, coverage = 100 * np.mean(windows, axis=0)
    return [metric, plain, f"{bias:+.1f}", f"{coverage:.0f}", len(windows)]


def incident(rng, scenario, runs):
    """Both figures drop for a week: precision to 0.70 and recall to 0.60."""
    began, length = 16 * 24 + rng.uniform(0, 24, runs), 30 if scenario.days > 45 else 16
    hours = np.concatenate(
        [np.arange(16 * 24, 20 * 24), np.arange(20 * 24, (16 + length) * 24 + 1, 4)]
    ).astype(float)
    results = []
    for start in began:
        drops = {
            "precision": during(start, start + 168, 0.7, 0.92),
            "recall": during(start, start + 168, 0.6, 0.82),
        }
        results.append(run(rng, scenario, 16 + length, hours, **drops)[0])
    rows = []
    for metric in LIMITS:
        speeds = [median_hours([each[metric][rule] for each in results], began) for rule in RULES]
        counts = [len(each[metric]["ontarget"]) for each in results if each[metric]["ontarget"]]
        rows.append([metric, *speeds, f"{np.mean(counts):.2f}" if counts else NO_PAGE])
    return rows


def main(runs=10, *chosen):
    false, figures, speeds = [], [], []
    for seed, name in enumerate(SCENARIOS):
        if name in chosen or not chosen:
            rng = np.random.default_rng(seed)
            rates, biases = healthy(
                rng, SCENARIOS[name], int(runs) * (3 if SCENARIOS[name].burst > 1 else 1)
            )
            false.append([name, *rates])
            figures += [[name, *row] for row in biases]
            incidents = incident(rng, SCENARIOS[name], max(1, int(runs) // 2))
            speeds += [[name, *row] for row in incidents]
            print(name, rates, biases, incidents, file=sys.stderr, flush=True)
    print_table("False pages for each target in 30 days", ["Scenario", *RULES], false)
    heading = ["Scenario", "Target", *RULES, "ontarget's pages for each incident"]
    print_table("Median hours to page", heading, speeds)
    heading = [
        "Scenario",
        "Metric",
        "Bias of the plain count",
        "Bias of `value`",
        "Coverage of its 95% interval, %",
        "Windows",
    ]
    print_table("Bias in percentage points, and coverage", heading, figures)


if __name__ == "__main__":
    main(*sys.argv[1:])
