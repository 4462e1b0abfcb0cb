"""The daemon's own health, replica by replica."""

from deploy.grafana.generator.parts import board, choices, graph, number, once

CHOSEN = 'model=~"$model"'
_GOOD_AT_ONE = ("red", "green")


def _per_minute(counter: str, *labels: str) -> str:
    """Each replica counts its own work, so these are summed."""
    return f"60 * sum by ({', '.join(labels)}) (rate(ontarget_{counter}[$__rate_interval]))"


def _of_replicas(series: str) -> str:
    return f"{series} and on (job, instance) ontarget_leader"


def build():
    daemon = board("daemon", "Daemon", choices("model", "ontarget_evaluations_total"))
    for panel in (*_numbers(), *_evaluations(), *_deliveries(), *_process()):
        daemon.with_panel(panel)
    return daemon


def _numbers():
    yield number(
        "Replicas", "Replicas that answer a scrape.", "count(ontarget_leader)", _GOOD_AT_ONE
    )
    yield number(
        "Leaders",
        "Replicas that send alerts. It should be 1.",
        "sum(ontarget_leader)",
        _GOOD_AT_ONE,
    )
    yield number(
        "State database up",
        "0 if any replica cannot use it.",
        "min(ontarget_state_up)",
        _GOOD_AT_ONE,
    )
    reloaded = "min(ontarget_config_last_reload_successful)"
    yield number(
        "Configuration loaded",
        "0 if any replica refused its latest reload.",
        reloaded,
        _GOOD_AT_ONE,
    )
    failing = f"sum(1 - min by (model) (ontarget_evaluation_up{{{CHOSEN}}}))"
    yield number(
        "Models failing",
        "Models whose latest evaluation failed on any replica.",
        failing,
        ("green", "red"),
    )
    refusing = f"sum({once('ontarget_receiver_refusing', 'receiver')})"
    yield number(
        "Receivers refusing",
        "Receivers that refused their latest message.",
        refusing,
        ("green", "red"),
    )


def _evaluations():
    counters = {
        "run": "evaluations",
        "failed": "evaluation_failures",
        "missed": "evaluations_missed",
    }
    rates = {
        f"{name} on {{{{instance}}}}": _per_minute(f"{counter}_total{{{CHOSEN}}}", "instance")
        for name, counter in counters.items()
    }
    yield graph(
        "Evaluations a minute", "One is missed when the one before has not ended.", "short", rates
    )
    buckets = _per_minute(f"evaluation_duration_seconds_bucket{{{CHOSEN}}}", "model", "le")
    slowest = {"{{model}}": f"topk(8, histogram_quantile(0.95, {buckets}))"}
    yield graph(
        "Evaluation time", "The 95th percentile, for the eight slowest models.", "s", slowest
    ).min(0)
    for title, series in (
        ("Age of the figures", "last_success"),
        ("Age of the last full check", "ledger_checked"),
    ):
        age = once(f"time() - ontarget_{series}_timestamp_seconds{{{CHOSEN}}}", "model")
        yield graph(
            title,
            "The eight oldest, on whichever replica is behind.",
            "s",
            {"{{model}}": f"topk(8, {age})"},
        )


def _deliveries():
    outcomes = ("deliveries", "failures", "refusals")
    rates = {
        f"{{{{receiver}}}} {name}": _per_minute(f"receiver_{name}_total", "receiver")
        for name in outcomes
    }
    yield graph("Messages a minute", "Failures are tried again. Refusals are not.", "short", rates)
    queued = {"{{receiver}}": once("ontarget_receiver_queued_messages", "receiver")}
    yield graph("Messages waiting", "", "short", queued).min(0)


def _process():
    yield graph(
        "Memory",
        "Resident.",
        "bytes",
        {"{{instance}}": _of_replicas("process_resident_memory_bytes")},
    ).min(0)
    cores = {"{{instance}}": _of_replicas("rate(process_cpu_seconds_total[$__rate_interval])")}
    yield graph("CPU", "Cores in use.", "short", cores).min(0)
