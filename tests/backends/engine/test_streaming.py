"""A ledger reads from ClickHouse a block at a time, and only whole answers."""

import tracemalloc
from contextlib import closing
from datetime import timedelta

import pytest
from clickhouse_connect.driver.models import SettingDef

from monitor.core.errors import UserError
from monitor.sources.databases.clickhouse import ClickHouseSession
from monitor.sources.databases.generic import GenericSession
from testbed.mirror import Mirror

ROWS = "SELECT number AS id, toDateTime('2026-03-10 11:00:00', 'UTC') AS time, {} AS score, 1 AS label FROM numbers({})"


def test_memory_does_not_grow_with_the_answer(clickhouse):
    def peak(rows):
        tracemalloc.start()
        try:
            _, batches = session.stream(
                f"SELECT number FROM numbers({rows}) SETTINGS max_block_size = 5000"
            )
            assert sum(batch.num_rows for batch in batches) == rows
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    with closing(ClickHouseSession(clickhouse.url, timedelta(minutes=1))) as session:
        peak(1)  # imports
        assert peak(300_000) < 3 * peak(30_000)


def test_an_answer_without_rows(clickhouse):
    mirror = Mirror({"source": "app", "query": ROWS.format(0.5, 0)}, url=clickhouse.url)
    assert mirror.pull().rows == []


def test_an_error_after_the_first_block_fails_the_read(clickhouse):
    query = ROWS.format("throwIf(number = 150000, 'too late')", 200_000)
    with pytest.raises(UserError, match="too late"):
        Mirror({"source": "app", "query": query}, url=clickhouse.url).pull()


def test_an_account_whose_answers_may_be_cut_short_is_refused(clickhouse, monkeypatch):
    connect = GenericSession.__init__

    def connect_with_fixed_profile(session, url):
        connect(session, url)
        session._driver.client.server_settings["read_overflow_mode"] = SettingDef(
            "read_overflow_mode", "break", 1
        )

    monkeypatch.setattr(GenericSession, "__init__", connect_with_fixed_profile)
    with pytest.raises(UserError, match="fixes read_overflow_mode at 'break'"):
        Mirror({"source": "app", "query": ROWS.format(0.5, 1)}, url=clickhouse.url).pull()
