"""State that the first release wrote opens whole, and state that a later one wrote is refused."""

import json
import sqlite3
from contextlib import closing
from datetime import timedelta

import pytest

from monitor.core.results import Subject
from monitor.state.database import NewerState
from monitor.state.history import StoredHistory
from testbed.servers import Webhook, execute, get, wait_until
from tests.daemon.running import Daemon, sqlite_traffic
from tests.state import release
from tests.state.replica import Replica


@pytest.fixture(params=["sqlite", "postgresql"])
def url(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/state.db"
    return request.getfixturevalue("postgres")


def run(url, statement):
    if url.startswith("postgresql"):
        return execute(url, statement)
    with closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as database, database:
        return database.execute(statement).fetchall()


def received(hook):
    return [(body["commonLabels"]["model"], body["status"]) for body in hook.bodies]


def test_alerts_clocks_messages_log_and_charts_are_all_kept(url):
    release.restore(url)
    [(old_pending,)] = run(url, "SELECT state FROM ontarget_models WHERE model = 'pending'")
    waited = json.loads(old_pending)["alerting"]["alerts"][0]["waited"]
    queued = [id for (id,) in run(url, "SELECT id FROM ontarget_outbox ORDER BY position")]
    charted = run(url, "SELECT value FROM ontarget_points WHERE model = 'resolved' ORDER BY at")

    replica = Replica(url).sync().sync()
    store = replica.alert_store
    [pending] = store.alerting("pending").alerts
    assert pending.fired_at is None
    assert pending.waited == timedelta(seconds=float(waited.strip("PTS"))) > timedelta()
    assert store.alerting("clearing").alerts[0].clear_for is not None
    assert store.alerting("resolved").judged == {"precision_24h"}
    assert sorted(len(group.alerts) for group in store.groups("hook")) == [1, 3]
    assert [message.id for message in store.queue("down")] == queued
    assert [message.kind for message in store.queue("down")] == ["opened"] * 3 + ["closed"]

    history = StoredHistory(replica.engine, lambda: True)
    assert [line.status for line in history.log()] == ["resolved"] + ["firing"] * 5
    points = history.series("resolved", Subject("precision_24h"))
    assert (points[0].target_breached, points[-1].target_breached) == (True, False)
    assert [(point.value,) for point in points] == charted
    assert (points[0].status, points[-1].status) == ("breached", "met")
    replica.die()


def test_no_page_is_lost_repeated_or_resolved_even_if_its_target_is_renamed(url, tmp_path, webhook):
    with Webhook() as was_down:
        release.restore(url, webhook.url, was_down.url)
        daemon, mended = release.scenario(tmp_path, webhook, was_down, url)
        mended.mend()
        daemon.settings["models"]["grouped"]["targets"][0]["name"] = "renamed"
        daemon.configure()
        with daemon:
            wait_until(lambda: len(was_down.bodies) >= 4)
            daemon.cycles(3)
            assert "RESOLVED" not in daemon.log and "FIRING" not in daemon.log
            assert received(webhook) == []
            assert sorted(received(was_down)) == [
                ("clearing", "firing"),
                ("grouped", "firing"),
                ("resolved", "firing"),
                ("resolved", "resolved"),
            ]
            assert get(f"{daemon.url}/model?name=resolved").status_code == 200

            mended.run("UPDATE broken SET label = 1")
            wait_until(lambda: len(was_down.bodies) == 5 and webhook.bodies)
    assert received(webhook) == [("grouped", "resolved")]
    opened = was_down.alerts("firing", model="grouped")
    assert len(opened) == 3
    assert [each["labels"] for each in webhook.alerts()] == [each["labels"] for each in opened]


@pytest.mark.parametrize(
    ("description", "of_class", "bound", "limit"),
    [
        ("precision of class a b is 5%, against a target of at least 99.50%", "a b", "min", 0.995),
        ("precision is 2,500, against a target of at most 1,200", None, "max", 1200),
    ],
)
def test_a_target_is_recognised_by_its_description(tmp_path, description, of_class, bound, limit):
    url = f"sqlite:///{tmp_path}/state.db"
    release.restore(url)
    edit = f"json_set(state, '$.alerting.alerts[0].description', '{description} over 7d.')"
    run(url, f"UPDATE ontarget_models SET state = {edit} WHERE model = 'pending'")
    run(url, "UPDATE ontarget_points SET target = 'other' WHERE model = 'pending'")
    replica = Replica(url).sync()
    other, target = replica.alert_store.alerting("pending").scopes
    replica.die()
    assert (target.of_class, target.bound, target.limit) == (of_class, bound, limit)
    assert target.window == "7d"
    assert other.target == "other"  # so it is not taken for a new name


def test_a_migration_that_fails_changes_nothing(url):
    release.restore(url)
    run(url, "UPDATE ontarget_log SET transition = '{}' WHERE position = 6")
    before = release.dump(url)
    with pytest.raises(KeyError):
        Replica(url).sync()
    assert release.dump(url) == before


def newer(table, column):
    return f"""UPDATE {table} SET {column} = replace({column}, '"version":1', '"version":2')"""


NEWER_REVISION = "UPDATE ontarget_version SET version_num = '0999'"


@pytest.mark.parametrize(
    "edit",
    [
        NEWER_REVISION,
        newer("ontarget_models", "state"),
        newer("ontarget_outbox", "message"),
        newer("ontarget_log", "transition"),
    ],
    ids=["revision", "state", "message", "log"],
)
def test_newer_state_is_refused_and_left_as_it_is(url, edit):
    Replica(url).sync().see("breached").sync().die()
    run(url, edit)
    before = release.dump(url)
    with pytest.raises(NewerState):
        Replica(url).sync()
    assert release.dump(url) == before


def test_a_running_replica_notices_that_a_newer_one_has_migrated(postgres):
    replica = Replica(postgres).sync()
    run(postgres, NEWER_REVISION)
    with pytest.raises(NewerState):
        replica.see("breached").sync()
    assert run(postgres, "SELECT * FROM ontarget_models") == []


def test_the_daemon_exits_on_newer_state_and_sends_nothing(url, tmp_path, webhook):
    Replica(url).sync().see("breached").sync().die()
    run(url, NEWER_REVISION)
    before = release.dump(url)
    traffic = sqlite_traffic(tmp_path)
    traffic.degrade()
    with Daemon(tmp_path, traffic, webhook, state=url) as daemon:
        assert daemon.wait() != 0
    assert "written by a newer ontarget: it has revision 0999" in daemon.log
    assert webhook.requests == []
    assert release.dump(url) == before
