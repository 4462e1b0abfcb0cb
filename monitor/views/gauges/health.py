"""Series about the daemon itself."""

from dataclasses import replace

from monitor.state.snapshot import ModelView, ReceiverView, Snapshot
from monitor.views.gauges.builder import Builder


def add_model_health(model: Builder, view: ModelView) -> None:
    labelled = replace(model, labels=model.labels | view.config.alert_labels)
    labelled.gauge("model_info", 1, "Always 1, with the model's alert_labels.")
    model.counter("evaluations", view.evaluations, "Evaluations run, failed ones included.")
    model.counter("evaluation_failures", view.failures, "Evaluations that failed.")
    model.counter(
        "evaluations_missed",
        view.missed,
        "Evaluations skipped because the one before had not ended.",
    )
    model.histogram("evaluation_duration_seconds", view.durations, "How long an evaluation takes.")
    model.gauge(
        "evaluation_interval_seconds",
        view.interval.total_seconds(),
        "The time between evaluations.",
    )
    if view.evaluations:
        is_up = view.error is None and not view.stale
        model.gauge(
            "evaluation_up",
            is_up,
            "1 if the latest evaluation succeeded and the next is not overdue.",
        )
    model.time(
        "last_success",
        view.last_success,
        "When the figures were computed. A scrape never recomputes them.",
    )
    for alert in view.alerts:
        if alert.fired_at:
            name, target, segment, segment_value = alert.key
            model.where(
                alert=name,
                target=target,
                segment=segment,
                segment_value=segment_value,
                severity=alert.severity,
            ).gauge("alert_firing", 1, "1 while the alert is firing.")


def add_service_health(service: Builder, snapshot: Snapshot) -> None:
    service.gauge(
        "config_last_reload_successful",
        snapshot.reload_error is None,
        "0 if the latest reload was refused.",
    )
    service.time(
        "config_last_reload_success",
        snapshot.reloaded_at,
        "When the configuration in use was loaded.",
    )
    service.gauge("leader", snapshot.leader, "1 on the replica that sends alerts.")
    service.gauge(
        "state_up", snapshot.state_error is None, "1 while the state database can be used."
    )
    for view in snapshot.receivers.values():
        _add_receiver(service.where(receiver=view.name), view)


def _add_receiver(receiver: Builder, view: ReceiverView) -> None:
    receiver.counter("receiver_deliveries", view.deliveries, "Messages that the receiver accepted.")
    receiver.counter(
        "receiver_failures", view.failures, "Attempts that failed and will be made again."
    )
    receiver.counter("receiver_refusals", view.refusals, "Attempts that the receiver refused.")
    receiver.gauge(
        "receiver_refusing",
        view.refusing,
        "1 if the latest attempt, or a waiting message, was refused.",
    )
    receiver.gauge("receiver_queued_messages", view.queued, "Messages waiting to be sent.")
    receiver.time(
        "receiver_last_delivery", view.last_delivery, "When the receiver last accepted a message."
    )
