"""The tests in this folder run on the ledger and on each engine, by way of `backend`."""

from functools import partial

import pytest

from monitor.backends.engine.connection import EngineConnection
from monitor.core.results import Evaluation
from monitor.evaluation.evaluator import evaluate_once
from testbed import warehouses
from tests.backends.cases import assert_same, in_engine, on_ledger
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


ENGINES = ["postgresql", "clickhouse", pytest.param("trino", marks=pytest.mark.trino)]


@pytest.fixture(params=ENGINES)
def engine(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["ledger", *ENGINES])
def backend(request, tmp_path):
    """Takes Arrow tables and a model's settings, and gives a configuration for that backend."""
    if request.param == "ledger":
        return partial(on_ledger, tmp_path)
    return partial(in_engine, request.getfixturevalue(request.param))


@pytest.fixture(scope="module")
def ledger_evaluations():
    """By test case, so that the ledger works each out once for all backends."""
    return {}


@pytest.fixture
def conforms(backend, ledger_evaluations, request, tmp_path):
    """Gives the backend's evaluation, for one call in a test. An engine's must be the ledger's."""
    parameters = request.node.callspec.params | {"backend": None}
    case = request.node.originalname, repr(parameters)

    def evaluated(config, advise):
        found = evaluate_once(config, AT, advise=advise)["m"]
        assert isinstance(found, Evaluation), found
        return found

    def check(scored, labelled=None, advise=False, **model):
        if case not in ledger_evaluations:
            config = on_ledger(tmp_path, scored, labelled, **model)
            ledger_evaluations[case] = evaluated(config, advise)
        if backend.func is on_ledger:
            return ledger_evaluations[case]
        found = evaluated(backend(scored, labelled, **model), advise)
        assert_same(found, ledger_evaluations[case])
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
