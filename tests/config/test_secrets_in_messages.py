"""What a message may show of the values that come from variables, files and headers."""

import json

import pytest

from monitor.config.load import load_config
from monitor.core import secrets
from monitor.core.secrets import redact, redact_database_error
from monitor.evaluation.evaluator import evaluate_once
from tests.support import AT

KEY = "Xylo7phone-Quartz9"
ROWS = "SELECT now() AS time, 1 AS label, "


@pytest.fixture(autouse=True)
def nothing_hidden_yet(monkeypatch):
    monkeypatch.setattr(secrets, "_hidden", frozenset())
    monkeypatch.setattr(secrets, "_query_words", frozenset())


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.setenv("KEY", KEY)
    monkeypatch.setenv("TEAM", "fraud")
    (tmp_path / "key").write_text(KEY + "\n")
    (tmp_path / "rows.sql").write_text(f"{ROWS} CAST('{KEY}' AS int) AS score")

    def loaded(model=None, **settings):
        model = {"predictions": {"path": "rows.csv"}, "threshold": 0.5} | (model or {})
        (tmp_path / "ontarget.yaml").write_text(json.dumps({"models": {"m": model}} | settings))
        return load_config(tmp_path / "ontarget.yaml")

    return loaded


@pytest.mark.parametrize("compute", ["local", "source"])
@pytest.mark.parametrize(
    ("query", "cause"),
    [
        (ROWS + "CAST('${KEY}' AS int) AS score", "invalid input syntax for type integer"),
        (ROWS + "${file:key} AS score", "does not exist"),  # quoted in part, and in lower case
        ("${file:rows.sql}", "invalid input syntax for type integer"),
    ],
)
def test_a_database_error_does_not_quote_what_was_put_into_a_query(
    load, postgres, compute, query, cause
):
    model = {"predictions": {"source": "app", "query": query}, "compute": compute}
    message = str(evaluate_once(load(model, sources={"app": postgres}), AT)["m"])
    assert cause in message
    assert "xylo" not in message.lower()
    assert "quartz" not in message.lower()


def test_nor_into_the_query_of_a_threshold(load, postgres, tmp_path):
    (tmp_path / "rows.csv").write_text("time,score,label\n")
    model = {"threshold": {"source": "app", "query": "SELECT CAST('${KEY}' AS int)"}}
    assert 'integer: "***-***"' in str(
        evaluate_once(load(model, sources={"app": postgres}), AT)["m"]
    )


def test_a_value_in_a_query_is_masked_where_an_error_cuts_it_short_but_not_in_other_messages(load):
    query = "SELECT decrypt(x, '${KEY}') FROM ${TEAM}.scores"
    load({"predictions": {"source": "app", "query": query}}, sources={"app": "sqlite:///app.db"})
    assert redact_database_error("near '...7phone-Quar'") == "near '...***-***'"
    assert redact("fraud: precision is breached") == "fraud: precision is breached"


def test_only_headers_that_may_be_credentials_are_masked_everywhere(load):
    headers = {
        "X-Team": "fraud",
        "X-Scope-OrgID": "${TEAM}",
        "X-Api-Key": "tiger",
        "X-Custom": "a1b-2c3-d4e-5f6",
    }
    load(receivers={"hook": {"type": "webhook", "url": "http://127.0.0.1:1/", "headers": headers}})
    assert redact("fraud tiger a1b-2c3-d4e-5f6") == "fraud *** ***"
