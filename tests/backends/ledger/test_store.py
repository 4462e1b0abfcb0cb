"""The ledger's file is rebuilt when it is damaged, and only then."""

import shutil
import subprocess
import sys
from contextlib import closing, contextmanager

import duckdb
import pytest

from monitor.backends.ledger.store import Ledgers
from monitor.core.errors import UserError
from monitor.evaluation.evaluator import Evaluator
from monitor.sources.databases.connections import Connections
from tests.support import AT, ago, configure, find, write_csv

BLOCK = 2**18
HEADERS = 3 * 4096


@pytest.fixture
def config(tmp_path):
    rows = [(index, ago(seconds=1 + index), 0.9, int(index % 4 > 0)) for index in range(2000)]
    return configure(
        tmp_path, predictions=write_csv(tmp_path / "rows.csv", "id,time,score,label", rows)
    )


@pytest.fixture
def file(tmp_path, config):
    """The ledger that a daemon left behind."""
    file = tmp_path / "data/ledger.duckdb"
    with daemon(config, file) as evaluator:
        precision(evaluator)
    return file


@contextmanager
def daemon(config, file):
    with (
        closing(Ledgers(file.parent, config.memory)) as ledgers,
        closing(Connections(config)) as connections,
    ):
        yield Evaluator("m", config, ledgers, connections)


def precision(evaluator):
    return find(evaluator.evaluate(AT, advise=False), "precision").value


def test_a_file_that_is_cut_or_overwritten_at_any_block_gives_the_right_figure_at_once(
    config, file
):
    whole = file.read_bytes()
    for start in range(HEADERS, len(whole), BLOCK):
        for damaged in (whole[:start], whole[:start] + b"x" * BLOCK + whole[start + BLOCK :]):
            file.write_bytes(damaged)
            with daemon(config, file) as evaluator:
                assert precision(evaluator) == 0.75


def test_a_file_that_is_cut_while_it_is_open_is_rebuilt(config, file, caplog):
    with daemon(config, file) as evaluator:
        evaluator.ledger.history_held()
        file.write_bytes(file.read_bytes()[:HEADERS])
        assert precision(evaluator) == 0.75
    assert "is damaged" in caplog.text


@pytest.mark.parametrize("kind", [duckdb.IOException, duckdb.InternalException, duckdb.Error])
def test_an_error_that_only_speaks_of_damage_costs_no_ledger(config, file, kind, monkeypatch):
    def fail(*_):
        raise kind("Corrupt database file")

    monkeypatch.setattr(Evaluator, "decision_rule", fail)
    with daemon(config, file) as evaluator:
        evaluator.ledger.db.execute("CREATE TABLE kept AS SELECT 1")
        with pytest.raises(UserError):
            precision(evaluator)
        assert evaluator.ledger.db.execute("FROM kept").fetchall() == [(1,)]


def test_a_file_that_another_program_has_open_is_left_alone(config, file):
    hold = (
        "import duckdb, sys; db = duckdb.connect(sys.argv[1]); print(flush=True); sys.stdin.read()"
    )
    before = file.read_bytes()
    with subprocess.Popen(
        [sys.executable, "-c", hold, file], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as other:
        other.stdout.readline()
        with (
            daemon(config, file) as evaluator,
            pytest.raises(UserError, match="cannot open the ledger"),
        ):
            precision(evaluator)
        assert file.read_bytes() == before


def test_a_deleted_file_is_made_again(config, file):
    with daemon(config, file) as evaluator:
        precision(evaluator)
        shutil.rmtree(file.parent)
        assert precision(evaluator) == 0.75
        assert file.exists()
