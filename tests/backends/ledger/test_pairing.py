"""Pairing in memory, at once or piece by piece, gives the rows that the join in SQL does."""

from collections import Counter
from contextlib import closing

import numpy as np
import pytest

from monitor.backends.ledger.index import Index
from monitor.backends.ledger.store import Ledgers
from monitor.core.errors import UserError
from monitor.core.times import micros
from monitor.evaluation.evaluator import Evaluator
from monitor.sources.databases.connections import Connections
from tests.support import AT, ago, configure, evaluate, write_csv

SHAPES = {
    "dated": {"labels": {"path": "l.csv", "time": "known"}},
    "undated": {"labels": {"path": "l.csv"}},
    "inline": {"labels": {"time": "known"}},
    "versions": {"labels": {"path": "l.csv", "time": "known"}, "predictions": {"version": "build"}},
    "regression": {
        "labels": {"path": "l.csv", "time": "known"},
        "task": "regression",
        "threshold": None,
    },
}


@pytest.mark.parametrize("size", [0, 1, 2, 3, 100, 300_000])
def test_an_index_finds_its_keys_and_no_others(size):
    rng = np.random.default_rng(size)
    universe = rng.integers(0, 2**64, size + 5, np.uint64)
    keys = rng.choice(universe, size)
    index = Index(keys)
    found = index.find(universe)
    assert ((found >= 0) == np.isin(universe, keys)).all()
    assert (keys[found[found >= 0]] == universe[found >= 0]).all()
    assert sorted([*found[found >= 0], *index.duplicates]) == list(range(size))


def write_rows(folder, labels=1500):
    rng = np.random.default_rng(labels)

    def some(value):
        return None if rng.random() < 0.05 else value

    def label():
        return some(rng.integers(-1, 2)), some(ago(minutes=int(rng.integers(-1, 9))))

    scored = [
        (
            some(rng.integers(1500)),
            ago(minutes=int(rng.integers(-1, 30))),
            some(rng.random()),
            some(rng.choice([*"ab"])),
        )
        for _ in range(1500)
    ]
    given = [(some(rng.integers(1500)), *label()) for _ in range(labels)]
    write_csv(
        folder / "p.csv", "id,time,score,build,label,known", [(*row, *label()) for row in scored]
    )
    write_csv(folder / "l.csv", "id,label,known", given)


@pytest.fixture(params=["at once", "in pieces", "in pieces, persistent"])
def synced(request, tmp_path, monkeypatch):
    if request.param != "at once":
        monkeypatch.setattr("monitor.backends.ledger.build._BYTES_PER_PREDICTION", 10**6)
    with closing(
        Ledgers(tmp_path / "data" if "persistent" in request.param else None, 2 * 10**9)
    ) as ledgers:

        def synced(predictions=(), **model):
            config = configure(
                tmp_path, predictions={"path": "p.csv", **dict(predictions)}, **model
            )
            with closing(Connections(config)) as connections:
                ledger = Evaluator("m", config, ledgers, connections).ledger
                return ledger, ledger.sync(micros(AT), 0)

        yield synced


@pytest.mark.parametrize(
    ("shape", "labels"), [*((shape, 1500) for shape in SHAPES), ("dated", 2), ("dated", 0)]
)
def test_the_rows_are_those_of_the_join_in_sql(tmp_path, synced, shape, labels):
    write_rows(tmp_path, labels)
    ledger, inventory = synced(**SHAPES[shape])
    join, at = ledger.joining(inventory.vocabulary), micros(AT)
    expected = ledger.db.execute(
        join.rows(join.predictions("predictions", at), join.labels("labels", at))
    ).fetchall()
    assert Counter(ledger.db.execute("FROM joined").fetchall()) == Counter(expected)
    assert 900 < inventory.rows["predictions"] == len(expected) < 1400


def test_every_label_is_accounted_for(tmp_path, synced):
    write_csv(
        tmp_path / "p.csv",
        "id,time,score",
        [(each, ago(hours=1), 0.9) for each in [*range(2000), 5]],
    )
    early, late = ago(minutes=9), ago(minutes=5)
    corrected, disputed = [(1, 0, early), (1, 1, late)], [(2, 0, late), (2, 1, late)]
    strays = [(9000, 0, early), (9000, 1, late), (None, 1, late), (None, 0, late)]
    write_csv(
        tmp_path / "l.csv",
        "id,label,known",
        [*corrected, *disputed, *strays, (3, 1, early), (3, None, late)],
    )
    _, inventory = synced(**SHAPES["dated"])
    reasons = {
        "repeated_prediction": 1,
        "replaced_label": 4,
        "disputed_label": 1,
        "label_without_prediction": 3,
    }
    assert (inventory.left_out, inventory.rows["labelled"]) == (reasons, 1)


def test_a_disk_that_cannot_take_the_pieces_is_named(tmp_path, monkeypatch):
    def full(**_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("monitor.backends.ledger.build._BYTES_PER_PREDICTION", 10**6)
    monkeypatch.setattr("monitor.backends.ledger.spill.TemporaryFile", full)
    write_rows(tmp_path)
    with pytest.raises(UserError, match=r"outgrow `memory`.*No space left"):
        evaluate(configure(tmp_path, predictions={"path": "p.csv"}, **SHAPES["dated"]))
