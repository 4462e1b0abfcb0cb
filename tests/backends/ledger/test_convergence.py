"""However the rows were reached, by amending or by replaying, the figures are those of a fresh look."""

import sqlite3
from contextlib import closing, contextmanager
from datetime import timedelta

import numpy as np
import pytest

from monitor.backends.ledger import backend
from monitor.backends.ledger.store import Ledgers
from monitor.core.errors import UserError
from monitor.core.results import OpenAlerts, Subject
from monitor.evaluation.backtest import backtest
from monitor.evaluation.evaluator import Evaluator, evaluators
from monitor.sources.databases.connections import Connections
from tests.support import AT, PRECISION_90, RECALL_80, ago, configure, evaluate, find, write_csv

SHAPES = {
    "latest": {"repeats": "latest"},
    "separate": {"repeats": "separate"},
    "versions": {"repeats": "latest", "version": "country"},
}
MODEL = {
    "windows": ["1h", "24h"],
    "targets": [PRECISION_90 | {"by": "country"}, RECALL_80],
    "negative_below": 0.4,
}


@contextmanager
def daemon(config, folder):
    with (
        closing(Ledgers(folder, config.memory)) as ledgers,
        closing(Connections(config)) as connections,
    ):
        yield Evaluator("m", config, ledgers, connections)


def gist(evaluation, segments=True):
    """Intervals are left out: they depend a little on where the buckets' edges fall."""
    figures = {
        (each.window, each.segment_value, each.metric, field): getattr(each, field)
        for each in evaluation.measurements
        for field in ("value", "provisional", "n")
        if segments or not each.segment
    }
    return figures | {verdict.subject: verdict.status for verdict in evaluation.verdicts}


def predictions(rng, count, hours=(-1, 40)):
    return [
        (
            int(rng.integers(3000)),
            ago(minutes=int(rng.uniform(*hours) * 60)),
            round(rng.random(), 2),
            rng.choice([*"abc"]),
        )
        for _ in range(count)
    ]


def labels(rng, count, hours=(-1, 40)):
    times = [ago(minutes=int(rng.uniform(*hours) * 60)) for _ in range(count)]
    return [(int(rng.integers(3000)), rng.choice([0, 1, 1, None]), time) for time in times]


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("dated", [True, False])
def test_amended_files_give_the_figures_of_a_fresh_check(tmp_path, monkeypatch, shape, dated):
    monkeypatch.setattr(backend, "FEWEST_ROWS_TO_AMEND", 0)
    rng = np.random.default_rng(len(shape) + dated)
    sides = {"p": ("id,time,score,country", predictions), "l": ("id,label,known", labels)}
    for side, (header, make) in sides.items():
        write_csv(tmp_path / f"{side}-big.csv", header, make(rng, 2500))
    labelled = {"path": "l-*.csv", "maturity": "3h"} | ({"time": "known"} if dated else {})
    config = configure(
        tmp_path, predictions={"path": "p-*.csv"} | SHAPES[shape], labels=labelled, **MODEL
    )
    amended = 0
    with daemon(config, tmp_path / "data") as evaluator:
        for step in range(8):
            at, version = AT + timedelta(minutes=5 * step), evaluator.ledger.version
            assert gist(evaluator.evaluate(at, advise=False)) == pytest.approx(
                gist(evaluate(config, at))
            )
            amended += evaluator.ledger.version == version + 1
            for side, (header, make) in sides.items():
                path = tmp_path / f"{side}-{rng.integers(3)}.csv"
                if path.exists() and rng.random() < 0.4:
                    path.unlink()
                else:
                    write_csv(path, header, make(rng, 40 + step))
    assert amended >= 6


def test_inserts_corrections_and_deletions_in_a_database_survive_restarts(tmp_path):
    rng = np.random.default_rng(5)
    # So many corrections of one id would otherwise be taken for votes.
    labelled = {"source": "app", "table": "l", "time": "known", "conflicts": "latest"}
    rows = {"source": "app", "table": "p", "repeats": "latest"}
    config = configure(
        tmp_path,
        {"app": f"sqlite:///{tmp_path}/app.db"},
        predictions=rows,
        labels=labelled,
        **MODEL,
    )
    changes = [
        "UPDATE l SET label = 1 - label WHERE id % 7 = 0",
        "DELETE FROM l WHERE id % 5 = 0",
        "UPDATE p SET score = 1 - score, country = 'new' WHERE id % 3 = 0",
        "DELETE FROM p WHERE id % 4 = 0",
    ]
    with closing(sqlite3.connect(tmp_path / "app.db", isolation_level=None)) as db:
        db.execute("PRAGMA synchronous = off")
        db.executescript(
            "CREATE TABLE p (id, time, score, country); CREATE TABLE l (id, label, known)"
        )
        for _ in range(3):
            with daemon(config, tmp_path / "data") as evaluator:
                for change in rng.permutation(changes):
                    db.executemany("INSERT INTO p VALUES (?, ?, ?, ?)", predictions(rng, 200))
                    db.executemany("INSERT INTO l VALUES (?, ?, ?)", labels(rng, 400))
                    db.execute(change)
                    assert gist(evaluator.evaluate(AT, advise=False)) == pytest.approx(
                        gist(evaluate(config))
                    )


@pytest.mark.parametrize("shape", [*SHAPES, "inline"])
def test_each_step_of_a_replay_equals_a_check_at_that_time(tmp_path, shape):
    rng = np.random.default_rng(len(shape))
    rows, labelled = predictions(rng, 2500), labels(rng, 3500)
    if shape == "inline":
        rows = [(*row, *label[1:]) for row, label in zip(rows, labelled, strict=False)]
        rows, labelled = (
            write_csv(tmp_path / "p.csv", "id,time,score,country,label,known", rows),
            {},
        )
    else:
        rows = write_csv(tmp_path / "p.csv", "id,time,score,country", rows)
        labelled = write_csv(tmp_path / "l.csv", "id,label,known", labelled)
    rows |= SHAPES.get(shape, SHAPES["latest"])
    config = configure(
        tmp_path, predictions=rows, labels=labelled | {"time": "known", "maturity": "3h"}, **MODEL
    )
    times = [AT - timedelta(hours=hours) for hours in range(14, -1, -2)]
    with evaluators(config) as models:
        replayed = backtest(models["m"], times, "figures", id).evaluations
    for evaluation in replayed[::2]:
        fresh = gist(evaluate(config, evaluation.at), segments=False)
        figures = {
            key: value for key, value in gist(evaluation).items() if not isinstance(key, Subject)
        }
        assert len(figures) > 100
        assert figures == pytest.approx({key: fresh[key] for key in figures})


def test_a_failed_cycle_leaves_nothing_behind(tmp_path):
    rows = [(i, ago(hours=1), 0.9) for i in range(4)]
    labelled = write_csv(tmp_path / "l.csv", "id,label", [(0, "fraud"), (1, "legit")])
    config = configure(
        tmp_path, predictions=write_csv(tmp_path / "p.csv", "id,time,score", rows), labels=labelled
    )
    with daemon(config, tmp_path / "data") as evaluator:
        with pytest.raises(UserError):
            evaluator.evaluate(AT)
        write_csv(tmp_path / "l.csv", "id,label", [(0, 1), (1, 0)])
        assert find(evaluator.evaluate(AT), "precision").provisional == 0.5


def test_a_damaged_ledger_is_rebuilt(tmp_path):
    config = configure(
        tmp_path,
        predictions=write_csv(tmp_path / "p.csv", "time,score,label", [(ago(hours=1), 0.9, 1)]),
    )
    (tmp_path / "ledger.duckdb").write_bytes(b"not a database" * 1000)
    with daemon(config, tmp_path) as evaluator:
        assert find(evaluator.evaluate(AT), "precision").value == 1


def test_a_segment_with_a_firing_alert_is_never_folded(tmp_path):
    rows = [(ago(hours=1), 0.9, 1, shop) for shop in [*range(200), *range(200), "rare"]]
    rows = write_csv(tmp_path / "p.csv", "time,score,label,shop", rows)
    config = configure(tmp_path, predictions=rows, targets=[PRECISION_90 | {"by": "shop"}])
    open_alerts = OpenAlerts(frozenset([Subject("precision_24h_by_shop", "shop", "rare")]))
    with evaluators(config) as models:
        assert (
            find(models["m"].evaluate(AT, open_alerts, advise=False), "precision", segment="rare").n
            == 1
        )
