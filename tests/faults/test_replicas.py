import signal
import time
from contextlib import ExitStack

import pytest

from testbed.servers import Postgres, wait_until
from tests.daemon.running import Daemon, Traffic
from tests.faults.scale import answering, figure
from tests.receivers.mocks import PagerDuty


@pytest.fixture
def cluster(tmp_path, postgres):
    """Two replicas that start together on an empty state database, the leader first."""
    with ExitStack() as stack:
        server, duty, traffic = (
            stack.enter_context(Postgres()),
            stack.enter_context(PagerDuty()),
            Traffic(postgres),
        )
        settings = {
            "state": server.url(),
            "receivers": {"duty": duty.settings},
            "data_dir": str(tmp_path / "data"),
        }
        replicas = [
            stack.enter_context(Daemon(tmp_path / name, traffic, **settings)) for name in "ab"
        ]
        for replica in replicas:
            replica.shows("precision_ratio", 0.98)
        wait_until(lambda: sum(replica.gauge("leader") for replica in replicas) == 1)
        yield server, duty, traffic, sorted(replicas, key=lambda replica: -replica.gauge("leader"))


def take_over(what, follower):
    began = time.monotonic()
    follower.shows("leader", 1)
    figure(f"leader {what}: replaced in {time.monotonic() - began:.1f} s")


def test_a_leader_that_is_frozen_or_killed_leaves_one_incident(cluster):
    _, duty, traffic, (first, second) = cluster
    traffic.degrade()
    wait_until(lambda: duty.open)
    second.shows("alert_firing", 1)

    first.process.send_signal(signal.SIGSTOP)
    take_over("frozen", second)
    first.process.send_signal(signal.SIGCONT)
    first.says("a follower")
    first.cycles()

    second.stop()
    take_over("killed", first)
    assert duty.open
    traffic.mend()
    wait_until(lambda: not duty.open)
    assert len(duty.incidents) == 1


def test_a_breach_pages_while_the_state_database_is_down(cluster):
    server, duty, traffic, replicas = cluster
    with answering(replicas[0]), answering(replicas[1]):
        server.stop()
        began = time.monotonic()
        traffic.degrade()
        wait_until(lambda: duty.open)
        figure(f"state database down: paged in {time.monotonic() - began:.1f} s")
        for replica in replicas:
            replica.shows("state_up", 0)
            replica.shows("receiver_deliveries_total", 1)
            replica.says("Connection refused")

        server.start()
        for replica in replicas:
            replica.shows("state_up", 1)
        traffic.mend()
        wait_until(lambda: not duty.open)
    assert len(duty.incidents) == 1
