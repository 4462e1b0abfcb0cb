import signal
import time
from contextlib import contextmanager

import psycopg

from testbed.servers import Postgres, execute, wait_until
from tests.daemon.running import Daemon, Traffic, await_statuses, breach_statuses
from tests.faults.scale import always, answering, figure

WAITING = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"


@contextmanager
def locked(traffic):
    with psycopg.connect(traffic.url) as connection:
        connection.execute("LOCK TABLE scores")
        yield


def test_a_source_that_restarts_locks_up_or_loses_a_table(tmp_path, webhook):
    def fails_saying(words):
        def told():
            return [
                a
                for a in webhook.alerts("firing", **failing)
                if words in a["annotations"]["description"]
            ]

        wait_until(told, what=f"a page that says {words!r}")

    def one_query_at_most():
        assert execute(traffic.url, WAITING)[0][0] <= 1

    failing = {"alertname": "ModelEvaluationFailing"}
    with Postgres() as server:
        traffic = Traffic(server.new_database())
        traffic.degrade()
        with (
            Daemon(tmp_path, traffic, webhook, query_timeout="1s", interval="200ms") as daemon,
            answering(daemon),
        ):
            await_statuses(webhook, "firing")
            server.stop()
            fails_saying("cannot connect")
            server.start()
            daemon.shows("precision_ratio", 0.5)

            with locked(traffic), always(one_query_at_most):
                fails_saying("query_timeout")
            daemon.shows("precision_ratio", 0.5)

            traffic.run("ALTER TABLE scores RENAME TO gone")
            fails_saying("does not exist")
            traffic.run("ALTER TABLE gone RENAME TO scores")
            daemon.shows("precision_ratio", 0.5)

            assert breach_statuses(webhook) == ["firing"]
            traffic.mend()
            await_statuses(webhook, "firing", "resolved")


def test_models_on_a_locked_table_are_not_up_and_do_not_hold_up_another(
    tmp_path, postgres, webhook
):
    stuck, free = Traffic(postgres), Traffic(postgres, "others")
    models = {f"stuck{number}": stuck.model() for number in range(6)} | {"free": free.model()}
    with Daemon(tmp_path, stuck, webhook, models=models, interval="1s") as daemon:
        for name in models:
            daemon.shows("evaluation_up", 1, model=name)
        with locked(stuck):
            wait_until(lambda: execute(postgres, WAITING) == [(4,)])
            free.degrade()
            await_statuses(webhook, "firing", model="free")
            daemon.shows("evaluation_up", 0, model="stuck5")
            daemon.shows("evaluation_up", 1, model="free")
            assert execute(postgres, WAITING) == [(4,)]
        daemon.shows("evaluation_up", 1, model="stuck5")


def test_sigterm_ends_a_hung_query_on_the_server_too(tmp_path, postgres):
    traffic = Traffic(postgres)
    with locked(traffic), Daemon(tmp_path, traffic) as daemon:
        wait_until(lambda: execute(postgres, WAITING) == [(1,)])
        began = time.monotonic()
        assert daemon.stop(signal.SIGTERM) == 0
        figure(f"SIGTERM in a hung query: {time.monotonic() - began:.1f} s")
        wait_until(lambda: execute(postgres, WAITING) == [(0,)])
