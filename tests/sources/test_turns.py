from contextlib import ExitStack, nullcontext

import pytest

from monitor.sources import turns


def test_readers_of_a_stuck_table_give_up_and_others_go_ahead(monkeypatch):
    monkeypatch.setattr(turns, "_STUCK_AFTER", 0)
    source = turns.ReadLimiter(0.1, nullcontext)
    with ExitStack() as readers:
        for _ in range(turns.MOST_PER_SOURCE):
            readers.enter_context(source.take(turns.tables_in("SELECT * FROM scores")))
        readers.enter_context(source.take(turns.tables_in("SELECT * FROM others")))
        with pytest.raises(turns.WaitTimeoutError):
            readers.enter_context(
                source.take(turns.tables_in("select id from scores where model = 'b'"))
            )
