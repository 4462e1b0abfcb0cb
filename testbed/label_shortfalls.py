"""Traffic whose labels fall behind its flags.

Precision goes from `before` to `after` at `start`.
"""

import numpy as np

from testbed.traffic import NEVER, Traffic, during, lognormal, simulate

ROWS_A_DAY = 5000
FLAG_RATE = 0.1
FLOOD = 12  # times the usual flags


def rows_of(rng, days, precision):
    return simulate(rng, days, ROWS_A_DAY, precision=precision, flag_rate=FLAG_RATE, swing=0.5)


def reviewed(rng, rows, chance):
    chosen = rows.flagged & (rng.random(len(rows.time)) < chance)
    return rows.delayed(np.where(chosen, lognormal(rng, rows, 3, 0.5), NEVER))


def flood(rng, days, start, before, after):
    """From `start` there are twelve times the flags, and as many reviews as before."""
    usual = rows_of(rng, days, during(start, np.inf, after, before))
    extra = simulate(
        rng, days, (FLOOD - 1) * ROWS_A_DAY * FLAG_RATE, precision=after, flag_rate=1, swing=0.5
    )
    extra = extra.only(extra.time > start)
    columns = (
        np.append(getattr(usual, name), getattr(extra, name))
        for name in ("time", "score", "label", "known")
    )
    rows = Traffic(*columns)
    return reviewed(rng, rows, np.where(rows.time > start, 0.98 / FLOOD, 0.98))


def share_cut(share, days_earlier=0):
    def traffic(rng, days, start, before, after):
        rows = rows_of(rng, days, during(start, np.inf, after, before))
        return reviewed(rng, rows, np.where(rows.time > start - 24 * days_earlier, share, 1))

    return traffic


def audit(rng, days, start, before, after):
    return reviewed(rng, rows_of(rng, days, during(start, np.inf, after, before)), 0.1)


def held_back(share):
    """From `start`, that share of the true flags gets no label."""

    def traffic(rng, days, start, before, after):
        rows = rows_of(rng, days, during(start, np.inf, after, before))
        return reviewed(rng, rows, np.where(rows.label & (rows.time > start), 1 - share, 1))

    return traffic
