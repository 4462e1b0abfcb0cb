"""Votes, lists of sources and `correct` give a fresh check's figures when amended or replayed."""

from datetime import timedelta

import numpy as np
import pytest

from monitor.backends.ledger import backend
from monitor.core.results import Subject
from monitor.evaluation.backtest import backtest
from monitor.evaluation.evaluator import evaluators
from tests.backends.ledger.test_convergence import MODEL, daemon, gist, labels, predictions
from tests.support import AT, configure, evaluate, write_csv

VOTES = {"path": "v-*.csv", "time": "known", "conflicts": "majority"}
LAST = {"path": "l-*.csv", "time": "known", "maturity": "3h"}
SOURCES = {
    "votes": VOTES | {"maturity": "3h"},
    "right or wrong": LAST | {"correct": "label", "conflicts": "latest"},
    "list": [{"time": "known"}, VOTES | {"reviewer": "who"}, LAST | {"correct": "label"}],
}


def write_part(folder, rng, part, count):
    scored = predictions(rng, count)
    own = [label[1:] if rng.random() < 0.2 else (None, None) for label in labels(rng, count)]
    rows = [(*row, *label) for row, label in zip(scored, own, strict=True)]
    write_csv(folder / f"p-{part}.csv", "id,time,score,country,label,known", rows)
    votes = [(*vote, rng.choice([*"ab", ""])) for vote in labels(rng, 3 * count)]
    write_csv(folder / f"v-{part}.csv", "id,label,known,who", votes)
    write_csv(folder / f"l-{part}.csv", "id,label,known", labels(rng, count))


def configured(folder, sources):
    rows = {"path": "p-*.csv", "repeats": "latest"}
    return configure(folder, predictions=rows, labels=sources, **MODEL)


def replayed_figures(evaluation):
    return {key: value for key, value in gist(evaluation).items() if not isinstance(key, Subject)}


@pytest.mark.parametrize("shape", SOURCES)
def test_an_amended_ledger_equals_a_fresh_check(tmp_path, monkeypatch, shape):
    monkeypatch.setattr(backend, "FEWEST_ROWS_TO_AMEND", 0)
    rng = np.random.default_rng(len(shape))
    write_part(tmp_path, rng, "big", 2500)
    config = configured(tmp_path, SOURCES[shape])
    amended = 0
    with daemon(config, tmp_path / "data") as evaluator:
        for step in range(4):
            at = AT + timedelta(minutes=5 * step)
            version = evaluator.ledger.version
            found = evaluator.evaluate(at, advise=False)
            fresh = evaluate(config, at)
            assert gist(found) == pytest.approx(gist(fresh))
            assert found.rows == fresh.rows
            amended += evaluator.ledger.version == version + 1
            write_part(tmp_path, rng, step % 2, 30 + step)
    assert amended == 3


@pytest.mark.parametrize("shape", SOURCES)
def test_a_replay_takes_each_label_as_it_stood(tmp_path, shape):
    write_part(tmp_path, np.random.default_rng(len(shape)), "all", 2500)
    config = configured(tmp_path, SOURCES[shape])
    times = [AT - timedelta(hours=hours) for hours in (12, 6, 0)]
    with evaluators(config) as models:
        replayed = backtest(models["m"], times, "figures", id).evaluations
    for evaluation in replayed:
        fresh = gist(evaluate(config, evaluation.at), segments=False)
        figures = replayed_figures(evaluation)
        assert len(figures) > 100
        assert figures == pytest.approx({key: fresh[key] for key in figures})


@pytest.mark.parametrize("undated", [0, 1])
def test_a_replay_counts_each_row_once_where_one_source_has_no_times(tmp_path, undated):
    write_part(tmp_path, np.random.default_rng(undated), "all", 2500)
    sources = [dict(VOTES), dict(LAST)]
    del sources[undated]["time"]
    config = configured(tmp_path, sources)
    times = [AT - timedelta(hours=hours) for hours in (12, 6, 0)]
    with evaluators(config) as models:
        replayed = backtest(models["m"], times, "figures", id).evaluations
    for evaluation in replayed:
        fresh = gist(evaluate(config, evaluation.at))
        figures = replayed_figures(evaluation)
        for key in (("1h", None, "flag_rate", "n"), ("24h", None, "recall", "value")):
            assert figures[key] == pytest.approx(fresh[key])
