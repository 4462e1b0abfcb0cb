"""One leader behind a pooler, which lends its connections to any client and closes them when it likes."""

import pytest

from testbed.servers import execute, wait_until
from tests.state.pgbouncer import pgbouncer
from tests.state.replica import Replica

OTHERS = "FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"


@pytest.fixture
def pair(postgres_server, postgres):
    with pgbouncer(postgres_server, postgres, connections=1) as url:
        replicas = Replica(url).sync(), Replica(url).sync()
        yield replicas
        for replica in replicas:
            replica.die()


def roles(*replicas):
    return [replica.sync().alert_store.role for replica in replicas]


def test_replicas_that_share_a_pooled_connection_have_one_leader(pair):
    for _ in range(10):  # past the point where the driver would prepare its statements
        assert roles(*pair) == ["leader", "follower"]
    assert [replica.see("breached").send() for replica in pair] == [["opened"], []]


def test_the_lease_outlives_the_pooled_connection_that_claimed_it(pair, postgres):
    leader, follower = pair
    execute(postgres, f"SELECT pg_terminate_backend(pid) {OTHERS}")
    wait_until(lambda: not execute(postgres, f"SELECT pid {OTHERS}"))
    assert roles(follower, leader) == ["follower", "leader"]


def test_a_leader_that_stops_gives_up_the_lease(pair):
    leader, follower = pair
    follower.session.resign()
    assert roles(follower) == ["follower"]
    leader.session.resign()
    assert roles(follower) == ["leader"]


def test_the_lease_of_a_killed_leader_ends_in_time(pair, postgres):
    leader, follower = pair
    leader.die()
    assert roles(follower) == ["follower"]
    execute(postgres, "UPDATE ontarget_lease SET expires = expires - interval '15 seconds'")
    assert roles(follower) == ["leader"]
