from datetime import UTC, datetime, timedelta

from monitor.alerts.silences import Silence
from monitor.state.database import locate
from monitor.state.silences import StoredSilences
from testbed.servers import wait_until
from tests.state.replica import Replica


def silence(id, hours):
    now = datetime.now(UTC)
    return Silence(id, "fraud", None, None, None, now, now + timedelta(hours=hours), "known", "me")


def test_the_replica_that_takes_over_keeps_the_silence_and_sends_the_page_at_its_end(postgres):
    stored = StoredSilences(locate(postgres, None))
    stored.add(silence("a", 1))
    leader, follower = Replica(postgres).sync(), Replica(postgres).sync()
    assert leader.see("breached").send() == []
    leader.die()
    wait_until(lambda: follower.sync().alert_store.role == "leader")
    assert follower.see("breached").send() == []
    stored.remove(["a"])
    assert follower.sync().see("breached").send() == ["opened"]
    follower.die()


def test_a_silence_ends_while_the_database_is_down(tmp_path):
    StoredSilences(locate(None, tmp_path)).add(kept := silence("a", 1))
    replica = Replica(None, tmp_path).sync()
    replica.die()
    replica.alert_store.go_alone()
    assert replica.alert_store.silences(kept.starts_at) == (kept,)
    assert replica.alert_store.silences(kept.ends_at) == ()
