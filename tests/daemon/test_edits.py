import signal

from tests.daemon.running import Daemon, await_statuses, sqlite_traffic


def test_a_target_that_is_renamed_by_a_reload_and_again_over_a_restart_stays_one_page(
    tmp_path, webhook
):
    traffic = sqlite_traffic(tmp_path)
    traffic.degrade()
    with Daemon(tmp_path, traffic, webhook) as daemon:
        await_statuses(webhook, "firing")
        daemon.reload(models={"fraud": traffic.model(by="country", **{"for": "1h"})})
        daemon.shows("alert_firing", 1, target="precision_24h_by_country")

        daemon.stop(signal.SIGTERM)
        daemon.configure(models={"fraud": traffic.model(name="flags", **{"for": "1h"})})
        daemon.start()
        daemon.shows("alert_firing", 1, target="flags")

        traffic.mend()
        await_statuses(webhook, "firing", "resolved")
        assert {
            alert["labels"]["target"] for body in webhook.bodies for alert in body["alerts"]
        } == {"precision_24h"}
        assert "removed" not in webhook.alerts("resolved")[0]["annotations"]["resolution"]
