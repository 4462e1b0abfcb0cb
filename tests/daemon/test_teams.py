import json

from tests.daemon.running import Daemon, await_statuses, sqlite_traffic


def test_a_teams_file_is_added_and_deleted_by_a_reload(tmp_path, webhook):
    traffic = sqlite_traffic(tmp_path)
    traffic.degrade()
    teams = tmp_path / "teams"
    teams.mkdir()
    (teams / "empty.yaml").touch()
    receivers = {"risk": {"type": "webhook", "url": webhook.url, "match": {"team": "risk"}}}
    with Daemon(
        tmp_path, traffic, options=("-c", "ontarget.yaml", "-c", "teams"), receivers=receivers
    ) as daemon:
        daemon.shows("alert_firing", 1, model="fraud")
        model = traffic.model() | {"alert_labels": {"team": "risk"}}
        (teams / "risk.yaml").write_text(json.dumps({"models": {"loans": model}}))
        daemon.reload()
        await_statuses(webhook, "firing")
        daemon.shows("model_info", 1, model="loans", team="risk")

        (teams / "risk.yaml").unlink()
        daemon.reload()
        await_statuses(webhook, "firing", "resolved")
        sent = [alert["labels"] for body in webhook.bodies for alert in body["alerts"]]
        assert {(labels["model"], labels["team"]) for labels in sent} == {("loans", "risk")}
