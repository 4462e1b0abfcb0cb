import itertools
import random
import signal
import time

import pytest
from sqlalchemy import create_engine, text

from testbed.servers import wait_until
from tests.daemon.running import Daemon, breach_statuses, sqlite_traffic
from tests.faults.scale import FULL, figure

KILLS = 50 if FULL else 3


@pytest.mark.parametrize("engine", ["sqlite", "postgresql"])
def test_kills_lose_no_page_and_repeat_only_one_that_was_on_its_way(
    engine, request, tmp_path, webhook
):
    url = (
        request.getfixturevalue("postgres")
        if engine == "postgresql"
        else f"sqlite:///{tmp_path}/state.db"
    )
    state, traffic, chance = create_engine(url), sqlite_traffic(tmp_path), random.Random(engine)
    webhook.answer = lambda _: time.sleep(0.1) or (200, {}, "")
    changes = itertools.cycle([(traffic.degrade, "firing"), (traffic.mend, "resolved")])
    expected, with_queue = [], 0

    def queued():
        with state.connect() as connection:
            return connection.scalar(text("SELECT count(*) FROM ontarget_outbox"))

    with Daemon(tmp_path, traffic, webhook, state=url, interval="100ms") as daemon:
        daemon.cycles(1)
        for kill in range(KILLS):
            before = len(breach_statuses(webhook))
            if kill % 5 != 4:  # every fifth kill falls in a start-up instead
                change, status = next(changes)
                change()
                expected.append(status)
                time.sleep(chance.uniform(0, 0.4))
            else:
                daemon.stop(signal.SIGTERM)
                daemon.start()
                time.sleep(chance.uniform(0, 2))
            daemon.stop()
            unrecorded = queued()
            with_queue += unrecorded
            daemon.start()
            daemon.cycles(1)
            wait_until(
                lambda: breach_statuses(webhook)[-1:] == expected[-1:] and not queued(),
                what="the page",
            )
            assert len(breach_statuses(webhook)) - before <= (kill % 5 != 4) + unrecorded
    state.dispose()
    assert [status for status, _ in itertools.groupby(breach_statuses(webhook))] == expected
    repeats = len(breach_statuses(webhook)) - len(expected)
    figure(
        f"{engine}: {KILLS} kills, {with_queue} with one queued; {len(expected)} messages owed, {repeats} repeated"
    )
