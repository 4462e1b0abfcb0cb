from contextlib import ExitStack, nullcontext

import pytest

from monitor.sources.databases import limiter


def test_readers_of_a_stuck_table_give_up_and_others_go_ahead(monkeypatch):
    monkeypatch.setattr(limiter, "_STUCK_AFTER", 0)
    source = limiter.ReadLimiter(0.1, nullcontext)
    with ExitStack() as readers:
        for _ in range(limiter.MOST_PER_SOURCE):
            readers.enter_context(source.take(limiter.tables_in("SELECT * FROM scores")))
        readers.enter_context(source.take(limiter.tables_in("SELECT * FROM others")))
        with pytest.raises(limiter.WaitTimeoutError):
            readers.enter_context(
                source.take(limiter.tables_in("select id from scores where model = 'b'"))
            )
