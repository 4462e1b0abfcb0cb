"""A quantile sketch. The engine sorts each cell's scores into runs, and sends their ends and sizes.

The runs follow ranks, not values, so they fit any scale and each segment's and period's own
distribution. They are shortest among the highest scores, where precision swings most. A heavy tie
gets a run to itself. With r of a cell's N rows above a score, its run is the floor of

    r / N * (EVEN + EXTRA / N)  +  TOP * r / (r + TOP)  +  TAIL * ln((r + 1) / (N - r))

This plays the part of the scale function in a t-digest (Dunning and Ertl, "Computing extremely
accurate quantiles using t-digests", 2019).
"""

from collections.abc import Iterator, Sequence

import numpy as np

from monitor.backends.engine.dialects.base import EngineDialect
from monitor.counts.query import Array, Frame

RUN_COLUMNS = ("low", "high", "spread")  # with one score, `high` is 0, which is fewer bytes to send
MOST_EXACT_SCORES = 1024  # in one cell
_STEPS = 16_384  # so many steps stand for a cell's scores once they are spread out again
_FEWEST_STEPS = 8  # to a run
_EVEN_RUNS = 160  # of equal numbers of rows
_EXTRA_RUNS = 1_000_000  # divided by the rows: finer where each row weighs more
_TOP_RUNS = 256  # which begin at one row each
_TAIL_RUNS = 8  # each time that the rows left towards either end shrink by a factor of e


def sketching_query(
    counts: str, sums: Sequence[str], most_exact: int, dialect: EngineDialect
) -> str:
    """`counts` has rows by cell and score."""
    downwards = "PARTITION BY cell ORDER BY score DESC ROWS UNBOUNDED PRECEDING"
    upto = dialect.double(f"sum(n) OVER ({downwards})")
    total = dialect.double("sum(n) OVER (PARTITION BY cell)")
    ranked = (
        f"SELECT c.*, {upto} AS upto, {total} AS total, count(*) OVER (PARTITION BY cell) AS scores"
        f" FROM ({counts}) c"
    )
    # A tie that spans several runs gets a key that no neighbour shares.
    run = f"{_run_of('(upto - r.n)')} + {_run_of('(upto - 1)')}"
    key = f"CASE WHEN scores <= {most_exact} THEN upto ELSE {run} END"
    columns = [
        "cell",
        "min(score) AS low",
        f"CASE WHEN count(*) > 1 THEN max(score) ELSE {dialect.number(0)} END AS high",
        "count(*) AS spread",
        f"{dialect.integer('sum(r.n)')} AS n",
        *(f"sum(r.{name}) AS {name}" for name in sums),
    ]
    return f"SELECT {', '.join(columns)} FROM ({ranked}) r GROUP BY cell, {key}"


def _run_of(above: str) -> str:
    evenly = f"{above} / total * ({_EVEN_RUNS} + {_EXTRA_RUNS} / total)"
    top = f"{_TOP_RUNS} * {above} / ({above} + {_TOP_RUNS})"
    tails = f"{_TAIL_RUNS} * ln(({above} + 1) / (total - {above}))"
    return f"floor({evenly} + {top} + {tails})"


def spread_out(runs: Frame) -> Iterator[Frame]:
    """Each run's rows, evenly from its lowest score to its highest, a cell at a time.

    `runs` has an entry per run, and each result an entry per step. A run of one score is exact.
    """
    order = np.argsort(runs["cell"], kind="stable")
    for own in np.split(order, np.flatnonzero(np.diff(runs["cell"][order])) + 1):
        yield _spread_cell({name: column[own] for name, column in runs.items()})


def _spread_cell(runs: Frame) -> Frame:
    rows = runs["n"]
    steps = np.minimum(runs["spread"], np.maximum(rows * _STEPS // rows.sum(), _FEWEST_STEPS))
    run = np.repeat(np.arange(len(rows)), steps)
    step = np.arange(len(run)) - np.repeat(np.cumsum(steps) - steps, steps)
    rows = rows[run]
    steps = steps[run]
    scores = runs["spread"][run]
    along = ((step + 0.5) * scores / steps - 0.5) / np.maximum(scores - 1, 1)
    rows_before = (2 * rows * step + steps) // (2 * steps)
    rows_so_far = (2 * rows * (step + 1) + steps) // (2 * steps)
    step_rows = rows_so_far - rows_before
    return _shared_out(runs, run, step_rows) | {
        "score": runs["low"][run] * (1 - along) + runs["high"][run] * along,
        "n": step_rows,
    }


def row_by_row(runs: Frame) -> Frame:
    """One entry for each row, from runs that each hold one score."""
    run = np.repeat(np.arange(len(runs["n"])), runs["n"])
    return _shared_out(runs, run, 1) | {"score": runs["low"][run]}


def _shared_out(runs: Frame, run: Array, rows: Array | int) -> Frame:
    """The cells and totals of entries that each take so many `rows` of their `run`."""
    totals = runs.keys() - {"cell", "n", *RUN_COLUMNS}
    shares = {name: runs[name][run] * rows / runs["n"][run] for name in totals}
    return shares | {"cell": runs["cell"][run]}
