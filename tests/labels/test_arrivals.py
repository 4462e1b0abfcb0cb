"""What only a running daemon can see: when rows reach the source."""

from contextlib import closing
from dataclasses import replace
from datetime import timedelta

import numpy as np

from monitor.alerts.records import AlertState
from monitor.alerts.transitions import advance, open_alerts
from monitor.backends.ledger.store import Ledgers
from monitor.core.results import UsualLag
from monitor.core.times import HOUR
from monitor.evaluation.evaluator import Evaluator
from monitor.sources.databases.connections import Connections
from testbed.traffic import NEVER, simulate, time_of


def watch(folder, rows_at, hours, state=AlertState(), **settings):  # noqa: B008
    config = rows_at(hours[0]).config(folder, **settings)
    with (
        closing(Ledgers(None, config.memory)) as ledgers,
        closing(Connections(config)) as connections,
    ):
        evaluator = Evaluator("m", config, ledgers, connections)
        for hour in hours:
            rows_at(hour).config(folder, **settings)
            evaluation = evaluator.evaluate(time_of(hour), open_alerts(state), advise=False)
            state, _ = advance("m", evaluator.model, state, evaluation, time_of(hour), timedelta())
            yield evaluation


def test_a_nightly_load_of_a_steady_stream_is_missed_only_when_it_fails(tmp_path):
    rows = simulate(np.random.default_rng(0), 14, 1000)

    def loaded(hour):
        return rows.only(rows.time < min(hour // 24 * 24, 288))

    hours = range(246, 336, 6)
    missing = [
        hour
        for hour, each in zip(hours, watch(tmp_path, loaded, hours), strict=True)
        if each.data_missing
    ]
    assert missing == [
        246,
        252,
        258,
        330,
    ]  # until the first load is seen, and 36 hours after the last
    patient = {"path": "predictions.parquet", "max_silence": "30h"}
    assert [each.data_missing for each in watch(tmp_path, loaded, [258], predictions=patient)] == [
        None
    ]


def test_a_restart_remembers_that_rows_are_loaded_nightly(tmp_path):
    rows = simulate(np.random.default_rng(0), 16, 1000)

    def loaded(hour):
        return rows.only(rows.time < min(hour // 24 * 24, 336))

    *_, last = watch(tmp_path, loaded, range(246, 300, 6))
    hours = range(
        310, 380, 2
    )  # the first load comes two hours after the restart, and the last a day later
    after = list(watch(tmp_path, loaded, hours, AlertState(usual_lag=last.usual_lag)))
    assert [hour for hour, each in zip(hours, after, strict=True) if each.data_missing] == [
        374,
        376,
        378,
    ]
    assert not any(each.labels_stalled for each in after[:-4])


def test_a_remembered_nightly_load_gives_way_to_a_stream(tmp_path, monkeypatch):
    monkeypatch.setattr("monitor.labels.arrivals._ARRIVALS_OF_A_STREAM", 12)
    rows = simulate(np.random.default_rng(0), 12, 5000)
    hours, nightly = np.arange(252, 255, 1 / 12), AlertState(usual_lag=UsualLag(36 * HOUR))
    *_, last = watch(tmp_path, lambda hour: rows.only(rows.time < min(hour, 254)), hours, nightly)
    assert last.data_missing


def test_labels_without_a_time_stall_when_the_daemon_stops_seeing_them(tmp_path):
    rows = simulate(np.random.default_rng(0), 12, 5000)

    def labelled(hour):
        return replace(rows, known=np.where(rows.time < min(hour, 250), rows.time, NEVER)).only(
            rows.time < hour
        )

    stalled = [
        bool(each.labels_stalled)
        for each in watch(tmp_path, labelled, range(240, 256), dated=False)
    ]
    assert stalled == [False] * 12 + [True] * 4
