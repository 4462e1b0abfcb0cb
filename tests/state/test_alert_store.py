from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import event

from monitor.core.errors import UserError
from monitor.core.results import Subject
from monitor.state import tables
from monitor.state.database import locate
from monitor.state.history import StoredHistory
from monitor.state.snapshot import Point
from testbed.servers import execute, wait_until
from tests.state.replica import Replica


@pytest.fixture(params=["sqlite", "postgresql"])
def start(request, tmp_path):
    """Starts a daemon's state, killing the one before."""
    url, started = (
        request.getfixturevalue("postgres") if request.param == "postgresql" else None,
        [],
    )

    def restart(**target):
        if started:
            started.pop().die()
        started.append(replica := Replica(url, tmp_path, **target))
        wait_until(lambda: replica.sync().alert_store.role == "leader")
        return replica

    yield restart
    started.pop().die()


@pytest.fixture
def pair(postgres):
    replicas = Replica(postgres).sync(), Replica(postgres).sync()
    yield replicas
    for replica in replicas:
        replica.die()


def test_the_migrations_build_the_tables(start):
    with start().engine.connect() as connection:
        context = MigrationContext.configure(
            connection, opts={"version_table": tables.VERSION_TABLE}
        )
        assert compare_metadata(context, tables.metadata) == []
        assert context.get_current_revision() == tables.REVISION


def test_a_restart_sends_what_was_queued_in_order_and_nothing_that_was_delivered(start):
    start().see("breached").see("met").see("breached").sync()
    assert start().send() == ["opened", "closed", "opened"]
    assert start().see("breached").send() == []
    assert start().see("met").send() == ["closed"]


def test_a_restart_keeps_the_for_clock(start):
    target = {"for": "3m"}
    start(**target).see("breached").see("breached").see("breached").sync()
    replica = start(**target)
    assert replica.see("breached", elapsed=timedelta()).send() == []
    assert replica.see("breached").send() == ["opened"]


def test_a_message_goes_only_once_it_and_the_delivery_before_it_are_stored(start):
    replica = start().see("breached").see("met")
    assert replica.alert_store.sendable("hook") == []
    replica.alert_store.finish(replica.sync().alert_store.sendable("hook")[0])
    assert replica.alert_store.sendable("hook") == []
    assert replica.send() == ["closed"]


def test_state_and_outbox_are_one_transaction(start):
    replica = start().see("breached")

    @event.listens_for(replica.session._connection, "before_cursor_execute")
    def fail(_connection, _cursor, statement, *_):
        if statement.startswith("INSERT INTO ontarget_outbox"):
            raise OSError("disk full")

    with pytest.raises(OSError, match="disk full"):
        replica.sync()
    assert start().see("breached").send() == ["opened"]


def test_repeats_do_not_pile_up_behind_a_dead_receiver(start):
    replica = start(
        receiver={"type": "webhook", "url": "http://127.0.0.1:1", "repeat_interval": "1ms"}
    )
    for _ in range(9):
        replica.see("breached").sync()
    assert replica.send() == ["opened"]


def test_a_model_removed_while_stopped_resolves(start):
    start().see("breached", "spam").send()
    replica = start()
    del replica.config.models["spam"]
    replica.alert_store.retain(replica.config, datetime.now(UTC))
    assert replica.send() == ["closed"]


def test_history_is_read_back_and_pruned(start):
    now = datetime.now(UTC)
    old, new = (Point(at, 0.5, None, 0.6, "breached") for at in (now - timedelta(days=31), now))
    replica = start().see("breached").see("met").see("breached", "spam")
    in_a_segment = Subject("p", "country", "D\0E")
    breach = new._replace(value=0.1, after_gap=True, target_breached=True)
    replica.alert_store.plot("fraud", {Subject("p"): old})
    replica.alert_store.plot("fraud", {Subject("p"): new, in_a_segment: breach})
    replica.sync()
    history = StoredHistory(start().sync().engine, lambda: True)
    assert history.series("fraud", Subject("p")) == [new]
    assert history.series("fraud", in_a_segment) == [breach]
    assert history.charted_subject("fraud", "p") == Subject("p")
    assert [change.status for change in history.log("fraud", skip=1)] == ["firing"]
    assert [change.status for change in history.log("fraud")] == ["resolved", "firing"]
    assert [change.alert.model for change in history.log(limit=1)] == ["spam"]


def test_a_long_history_is_thinned_but_keeps_both_sides_of_each_change(start):
    began = datetime.now(UTC) - timedelta(days=3)
    points = [
        Point(began + timedelta(minutes=step), 0.9, None, None, "met") for step in range(3000)
    ]
    changes = {
        700: {"status": "at_risk"},
        1400: {"after_gap": True},
        2100: {"target_breached": True},
    }
    for step, change in changes.items():
        points[step] = points[step]._replace(**change)
    replica = start()
    for point in points:
        replica.alert_store.plot("fraud", {Subject("p"): point})
    kept = StoredHistory(replica.sync().engine, lambda: True).series("fraud", Subject("p"))
    assert len(kept) < 300
    assert (kept[0], kept[-1]) == (points[0], points[-1])
    assert {points[step + side] for step in changes for side in (-1, 0, 1)} <= set(kept)


def test_a_page_stored_before_an_outage_is_resolved_by_a_daemon_that_started_during_it(postgres):
    before = Replica(postgres).sync().see("breached")
    before.send()
    before.die()
    after = Replica(postgres)
    after.alert_store.go_alone()
    after.see("met").see("breached", "spam")
    wait_until(lambda: after.sync().alert_store.role == "leader")
    assert after.send() != []
    assert after.see("met").see("met", "spam").send() == ["closed", "closed"]
    after.die()


def test_an_open_page_survives_the_database_going_back_in_time(pair, postgres):
    leader, _ = pair
    leader.see("breached").send()
    execute(postgres, "DELETE FROM ontarget_models; UPDATE ontarget_lease SET generation = 0")
    assert leader.sync().sync().see("met").send() == ["closed"]


def test_of_replicas_that_start_together_one_leads(postgres):
    with ThreadPoolExecutor(4) as pool:
        replicas = list(pool.map(Replica.sync, [Replica(postgres) for _ in range(4)]))
    assert sorted(replica.sync().alert_store.role for replica in replicas) == ["follower"] * 3 + [
        "leader"
    ]
    for replica in replicas:
        replica.die()


def test_a_follower_shows_the_leaders_alerts_and_sends_nothing(pair):
    leader, follower = pair
    leader.see("breached").sync()
    assert follower.see("met").send() == []
    assert follower.alert_store.alerting("fraud") == leader.alert_store.alerting("fraud")


def test_a_deposed_leader_writes_and_sends_nothing(pair, postgres):
    old, new = pair
    old.see("breached").send()
    execute(postgres, "UPDATE ontarget_lease SET expires = now() - interval '1 second'")
    assert new.sync().see("breached").send() == []
    assert old.see("met").send() == []
    assert (
        old.alert_store.alerting("fraud").alerts and new.sync().alert_store.alerting("fraud").alerts
    )


def test_replicas_that_are_alone_use_one_key_and_the_leader_resolves_their_pages(pair):
    leader, follower = pair
    for replica in pair:
        replica.alert_store.go_alone()
        replica.see("breached")
    assert (
        leader.alert_store.sendable("hook")[0].group
        == follower.alert_store.sendable("hook")[0].group
    )
    follower.see("breached", "spam")
    assert leader.send() == ["opened"]
    follower.sync()
    assert leader.sync().see("met").see("met", "spam").send() == ["closed", "closed"]
    assert not leader.sync().alert_store.alerting("spam").alerts


@pytest.mark.parametrize("url", ["postgresql://me:Mar@ker@db/x", "postgresql://me:x@db:Marker/x"])
def test_a_malformed_url_is_refused_without_being_quoted(url, tmp_path):
    with pytest.raises(UserError, match="state: ") as raised:
        locate(url, tmp_path)
    assert "ker" not in str(raised.value)
