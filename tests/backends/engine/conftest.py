import pytest

from monitor.backends.engine.connection import EngineConnection
from monitor.core.results import Evaluation
from monitor.evaluation.evaluator import evaluate_once
from testbed import warehouses
from tests.backends.engine.cases import assert_same, in_engine, on_ledger
from tests.support import AT


@pytest.fixture(scope="session")
def postgresql(postgres_server):
    return warehouses.PostgresWarehouse(postgres_server.new_database())


@pytest.fixture(scope="session")
def clickhouse(tmp_path_factory):
    with warehouses.clickhouse(tmp_path_factory.mktemp("clickhouse")) as warehouse:
        yield warehouse


@pytest.fixture(scope="session")
def trino(tmp_path_factory):
    with warehouses.trino(tmp_path_factory.mktemp("trino")) as warehouse:
        yield warehouse


@pytest.fixture(params=["postgresql", "clickhouse", pytest.param("trino", marks=pytest.mark.trino)])
def engine(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def conforms(engine, tmp_path):
    """Evaluates in the engine, requires all to be as on the ledger, and gives the evaluation."""

    def check(scored, labelled=None, advise=False, **model):
        configs = (
            in_engine(engine, scored, labelled, **model),
            on_ledger(tmp_path, scored, labelled, **model),
        )
        found, expected = (evaluate_once(config, AT, advise=advise)["m"] for config in configs)
        assert isinstance(found, Evaluation), found
        assert_same(found, expected)
        return found

    return check


@pytest.fixture
def answers(monkeypatch):
    """The number of rows in the answer to each query that counts."""
    sizes, frame = [], EngineConnection.frame

    def watched(*arguments):
        answer = frame(*arguments)
        sizes.append(len(answer["cell"]))
        return answer

    monkeypatch.setattr(EngineConnection, "frame", watched)
    return sizes
