"""Each engine's own types of column, read in the engine and, as `backtest` reads them, into a ledger."""

import numpy as np
import pytest

from tests.backends.cases import Rows, assert_same, in_engine
from tests.support import evaluate, find

COPIES = {
    "postgresql": """
        CREATE TYPE {table}_land AS ENUM ('de', 'fr', 'us');
        CREATE DOMAIN {table}_chance AS numeric(6, 5);
        CREATE TABLE {table}_typed AS SELECT CAST(md5(id) AS uuid) AS id, CAST(timezone('Europe/Berlin', time)
            AS timestamp(0)) AS time, CAST(score AS {table}_chance) AS score, CAST(country AS {table}_land) AS country,
            CAST(label AS char(3)) AS label
        FROM {table}""",
    "clickhouse": """
        CREATE TABLE {table}_typed (
            id UUID, time DateTime('UTC'), p Float32, score Float32 MATERIALIZED p,
            country Enum8('de', 'fr', 'us'), label LowCardinality(Nullable(String))
        ) ENGINE = MergeTree ORDER BY time AS SELECT reinterpretAsUUID(MD5(id)),
            toDateTime(formatDateTime(time, '%F %T', 'Europe/Berlin'), 'UTC'), score, country, toString(label)
        FROM {table}""",
    "trino": """
        CREATE TABLE {table}_typed WITH (format = 'PARQUET') AS SELECT upper(CAST(CAST(md5(to_utf8(id)) AS uuid)
            AS varchar)) AS id, CAST(at_timezone(with_timezone(time, 'UTC'), 'Europe/Berlin') AS timestamp(6)) AS time,
            CAST(score AS real) AS score, CAST(country AS char(4)) AS country, CAST(label AS tinyint) AS label
        FROM {table}""",
}


def test_an_engines_own_types(engine):
    rows = Rows(count=1000)
    rows.score = np.round(rows.score * 32) / 32
    table = engine.load(rows.predictions(label=rows.truth))
    engine.run(COPIES[engine.name].format(table=table).strip())
    place = {"table": f"{table}_typed", "timezone": "Europe/Berlin", "segments": ["country"]}
    config = in_engine(engine, place, labels={})
    local = config.model_copy(
        update={"models": {"m": config.models["m"].model_copy(update={"compute": "local"})}}
    )
    found = evaluate(config)
    assert_same(found, evaluate(local))
    own = (rows.age < 24) & (rows.country == "fr")
    accuracy = np.mean(rows.truth[own] == (rows.score[own] >= 0.5))
    assert find(found, "accuracy", segment="fr").value == pytest.approx(accuracy)


def test_ids_that_are_raw_bytes_stay_apart(clickhouse):
    rows = Rows(count=1000)
    table = clickhouse.load(rows.predictions(label=rows.truth, n=np.arange(1000)))
    query = f"SELECT char(128 + n % 50, 128 + intDiv(n, 50)) AS id, time, score, label FROM {table}"
    assert evaluate(in_engine(clickhouse, {"query": query}, labels={})).rows["predictions"] == 1000
