"""Each worked example's configuration, on the traffic that it describes, prints what the page
shows.
"""

import os
import re
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from testbed.traffic import NEVER, START, lognormal, simulate, time_of

PAGES = Path(__file__).parents[2] / "docs" / "examples"


def fraud(rng, rows):
    chance = np.where(rows.flagged, 0.1, 1)
    went_through = rng.random(len(chance)) < chance
    usd = rng.lognormal(3.5, 1, len(chance)).round(2)
    chargeback = np.where(rows.label & went_through, lognormal(rng, rows, 480, 0.4), NEVER)
    return chargeback, usd, went_through, chance


def moderation(rng, rows):
    reviewed = rows.flagged | (rng.random(len(rows.time)) < 0.05)
    return (np.where(reviewed, lognormal(rng, rows, 3, 0.5), NEVER),)


def loans(rng, rows):
    return (np.where(rows.label, rng.uniform(10, 180, len(rows.time)), 180) * 24,)


# Each function gives the labels' delays, and then any further columns of the predictions.
EXAMPLES = {
    fraud: (
        90,
        2000,
        "scores (payment_id, scored_at, p_fraud, usd, went_through, through_chance)",
        "chargebacks (payment_id, is_fraud, reported_at)",
    ),
    moderation: (
        21,
        10_000,
        "scores (post_id, scored_at, p_abuse)",
        "reviews (post_id, is_abuse, reviewed_at)",
    ),
    loans: (420, 400, "loans (loan_id, scored_at, p_default, defaulted, decided_at)", None),
}


def check(example, folder):
    days, per_day, scores, outcomes = EXAMPLES[example]
    rng = np.random.default_rng(4)
    rows = simulate(rng, days, per_day, flag_rate=0.25)
    delay, *further = example(rng, rows)
    known = rows.time + delay
    seconds = [(START.timestamp() + hours * 3600).round().tolist() for hours in (rows.time, known)]
    columns = [column.tolist() for column in (rows.score, *further)]
    predicted = list(zip(range(len(known)), seconds[0], *columns, strict=True))
    labelled = [
        (label, time) if given else (None, None)
        for label, time, given in zip(
            rows.label.tolist(), seconds[1], known <= days * 24, strict=True
        )
    ]
    tables = {scores: [(*row, *label) for row, label in zip(predicted, labelled, strict=True)]}
    if outcomes:
        tables = {
            scores: predicted,
            outcomes: [(i, *label) for i, label in enumerate(labelled) if label[1]],
        }
    with closing(sqlite3.connect(folder / "app.db")) as db, db:
        for table, content in tables.items():
            db.execute(f"CREATE TABLE {table}")
            db.executemany(
                f"INSERT INTO {table} VALUES ({', '.join('?' * len(content[0]))})", content
            )
    (folder / "ontarget.yaml").write_text(block(example, "yaml"))
    command = [sys.executable, "-m", "monitor", "check", "-c", folder / "ontarget.yaml"]
    env = os.environ | {
        "DATABASE_URL": f"sqlite:///{folder}/app.db",
        "COLUMNS": "120",
        "PYTHONUTF8": "1",
    }
    command += ["--no-advice", "--at", time_of(days * 24).isoformat()]
    return subprocess.run(
        command, env=env, capture_output=True, encoding="utf-8", check=True
    ).stdout


def block(example, language):
    return re.search(
        f"```{language}\n(.*?)```", (PAGES / f"{example.__name__}.md").read_text("utf-8"), re.DOTALL
    )[1]


@pytest.mark.parametrize("example", EXAMPLES)
def test_the_page_shows_what_check_prints(example, tmp_path):
    shown, printed = (
        block(example, "text").splitlines(),
        [line.rstrip() for line in check(example, tmp_path).splitlines()],
    )
    assert len(shown) > 3
    assert [line for line in shown if line not in printed] == []
