"""A source that is half reloaded resolves no page and causes none. Corrections and retractions still count."""

from datetime import timedelta

import numpy as np
import pytest
from pydantic import TypeAdapter

from monitor.alerts.records import BREACHED, AlertState
from monitor.alerts.transitions import advance, open_alerts
from tests.support import AT, PRECISION_90, ago, configure, evaluators, find, write_csv

MINUTE = timedelta(minutes=1)
STATE = TypeAdapter(AlertState)
POSITIVES_ONLY = {"constant": "positive", "default": "negative", "maturity": "1h"}


def flags(bad_hours, newest=0):
    """Oldest first: id, time and label, for ten days of a model that has been half wrong for so many hours."""
    rng = np.random.default_rng(5)
    ages = np.arange(240, newest, -0.05)
    right = rng.random(len(ages)) < np.where((ages > 0) & (ages < bad_hours), 0.5, 0.96)
    return [(index, ago(hours=age), int(right[index])) for index, age in enumerate(ages)]


class Daemon:
    """Restarted before every cycle, so that it knows only what its state holds."""

    def __init__(self, folder, target=PRECISION_90, **labels):
        self.folder, self.target, self.labels = folder, target, labels
        self.state, self.now = AlertState(), AT

    def cycle(self, predictions, labels, after=MINUTE):
        """Whether the page is open afterwards."""
        self.now += after
        scored = write_csv(
            self.folder / "p.csv",
            "id,time,score,shop",
            [(i, t, 0.9, "a") for i, t, _ in predictions],
        )
        labelled = write_csv(self.folder / "l.csv", "id,known,label", labels) | self.labels
        config = configure(self.folder, predictions=scored, labels=labelled, targets=[self.target])
        with evaluators(config) as models:
            self.evaluation = models["m"].evaluate(self.now, open_alerts(self.state), advise=False)
        state, self.changes = advance(
            "m", config.models["m"], self.state, self.evaluation, self.now, after
        )
        self.state = STATE.validate_json(STATE.dump_json(state))
        return any(alert.key.name == BREACHED for alert in state.alerts)

    def told_of_a_breach(self):
        return any(change.alert.key.name == BREACHED for change in self.changes)


RELOADS = {
    "labels emptied, then the oldest half": lambda rows: [
        (rows, []),
        (rows, rows[: len(rows) // 2]),
    ],
    "both sides rewritten": lambda rows: [(rows[:2000], rows[:2000]), (rows[:-200], rows[:-200])],
    "a few rows left": lambda rows: [([row for row in rows if row[2]][-9:], rows)],
    "the newest file missing": lambda rows: [(rows[:-130], rows)],
    "the whole window missing": lambda rows: [(rows[:-481], rows[:-481])],
    "the newest labels missing": lambda rows: [(rows, rows[:-130])],
}


@pytest.mark.parametrize("reload", RELOADS)
@pytest.mark.parametrize("labels", [{}, {"time": "known"}], ids=["undated", "dated"])
def test_a_half_reloaded_source_resolves_no_page(tmp_path, reload, labels):
    rows, daemon = flags(6), Daemon(tmp_path, **labels)
    assert daemon.cycle(rows, rows)
    for sides in [*RELOADS[reload](rows), (rows, rows)]:
        assert daemon.cycle(*sides)
        assert not daemon.told_of_a_breach()


@pytest.mark.parametrize(
    "target",
    [
        PRECISION_90 | {"rule": "plain"},
        PRECISION_90 | {"by": "shop"},
        {"metric": "brier", "max": 0.1},
    ],
)
def test_nor_that_of_any_other_kind_of_target(tmp_path, target):
    rows, daemon = flags(30), Daemon(tmp_path, target)
    assert daemon.cycle(rows, rows)
    assert daemon.cycle(rows, rows[: len(rows) // 2])
    assert not daemon.told_of_a_breach()
    assert "vanished" in daemon.evaluation.verdicts[-1].reason


MENDS = {
    "corrected": lambda rows: [(i, time, 1) for i, time, _ in rows[-480:]] + rows[:-480],
    "retracted": lambda rows: [
        *rows,
        *((i, ago(seconds=1), None) for i, _, label in rows[-130:] if not label),
    ],
    "all retracted": lambda rows: [*rows, *((i, ago(seconds=1), None) for i, _, _ in rows[-130:])],
    "errors deleted": lambda rows: rows[:-130] + [row for row in rows[-130:] if row[2]],
}


@pytest.mark.parametrize("mend", MENDS)
def test_corrected_or_retracted_labels_resolve_it(tmp_path, mend):
    rows, daemon = flags(6), Daemon(tmp_path, time="known")
    assert daemon.cycle(rows, rows)
    assert not daemon.cycle(rows, MENDS[mend](rows))


def test_a_window_of_later_rows_resolves_it_though_the_old_never_return(tmp_path):
    rows, daemon = flags(6, newest=-30), Daemon(tmp_path, time="known")
    assert daemon.cycle(rows, rows)
    left = rows[:4600] + rows[4800:]
    assert daemon.cycle(left, left, timedelta(hours=12))
    assert not daemon.cycle(left, left, timedelta(hours=14))


def test_an_empty_table_of_positives_gives_no_figure(tmp_path):
    daemon = Daemon(tmp_path, **POSITIVES_ONLY)
    daemon.cycle(flags(0), [])
    evaluation = daemon.evaluation
    assert (evaluation.verdicts[0].status, find(evaluation, "precision").value) == ("unknown", None)


@pytest.mark.parametrize("dated", [{}, {"time": "known"}], ids=["undated", "dated"])
def test_a_table_of_positives_that_is_emptied_and_refilled_does_not_page(tmp_path, dated):
    rows, daemon = flags(0), Daemon(tmp_path, **POSITIVES_ONLY, **dated)
    positives = [row for row in rows if row[2]]
    assert not daemon.cycle(rows, positives)
    for labels in ([], positives[-30:], positives[:2000], positives[:-200]):
        assert not daemon.cycle(rows, labels)
        assert {alert.severity for alert in daemon.state.alerts} == {"warning"}
        assert "source" in daemon.evaluation.verdicts[0].reason or daemon.evaluation.labels_stalled
    assert not daemon.cycle(rows, positives)
    assert (daemon.evaluation.verdicts[0].status, daemon.state.alerts) == ("met", ())


def test_a_table_of_positives_that_began_to_fill_hours_ago_is_no_breach_at_first_sight(tmp_path):
    rows, daemon = flags(0), Daemon(tmp_path, **POSITIVES_ONLY)
    assert not daemon.cycle(rows, [row for row in rows[-200:] if row[2]])
    assert "has no label for any prediction before" in daemon.evaluation.verdicts[0].reason


def test_a_model_whose_positives_really_fall_still_pages(tmp_path):
    rows, daemon = flags(6), Daemon(tmp_path, **POSITIVES_ONLY, time="known")
    positives = [row for row in rows if row[2]]
    assert not daemon.cycle(rows, positives, timedelta(hours=-8))
    assert daemon.cycle(rows, positives, timedelta(hours=8))
