"""A target that could never page says so to a receiver. Times are hours since the traffic began, on a Monday."""

from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest

from monitor.alerts.groups import notify
from monitor.alerts.records import CANNOT_PAGE, UNKNOWN, Alert, Key
from monitor.config.service import Webhook
from testbed.traffic import NEVER, hours_of, simulate
from tests.support import AT, PRECISION_90, RECALL_80, ago, alerts, configure, names, write_csv


@pytest.fixture
def rows():
    return simulate(np.random.default_rng(3), 16, 2000, precision=0.95, recall=0.9, flag_rate=0.25)


@pytest.mark.parametrize("target", [RECALL_80, {"metric": "roc_auc", "min": 0.8}])
def test_a_target_whose_rows_never_get_a_label_warns_until_they_do(rows, tmp_path, target):
    rows = replace(rows, known=np.where(rows.flagged | (rows.time > 240), rows.known, NEVER))
    ((name, fired, resolved),) = alerts(rows.config(tmp_path, targets=[target]), 4, 16 * 24, step=4)
    assert (name, 24 <= fired <= 32, 240 < resolved < 300) == (CANNOT_PAGE, True, True)


def test_too_few_labels_warn_once_though_some_windows_are_empty(rows, tmp_path):
    rows = rows.only(~rows.flagged | (np.cumsum(rows.flagged) % 700 == 1))
    found = alerts(rows.config(tmp_path, targets=[PRECISION_90]), 4, 16 * 24, step=4)
    assert [resolved for name, _, resolved in found if name == CANNOT_PAGE] == [None]


def test_quiet_weekends_and_small_segments_do_not_warn(rows, tmp_path):
    index = np.arange(len(rows.time))
    rows = replace(rows, segment=np.where(index % 500, "DE", "NZ")).only(
        (rows.time % 168 < 120) | (index % 300 == 0)
    )
    config = rows.config(tmp_path, targets=[PRECISION_90 | {"by": "country"}])
    assert CANNOT_PAGE not in names(alerts(config, 1, 16 * 24, step=4))


@pytest.mark.parametrize(("of_class", "expected"), [("dgo", [UNKNOWN]), ("dog", [])])
@pytest.mark.parametrize("more", [{}, {"by": "shop"}, {"rule": "plain"}])
def test_a_misspelt_class_warns(tmp_path, of_class, expected, more):
    rows = [
        (ago(minutes=index + 1), kind, kind, "a") for index, kind in enumerate(["cat", "dog"] * 200)
    ]
    predictions = write_csv(tmp_path / "rows.csv", "time,guess,label,shop", rows) | {
        "predicted": "guess"
    }
    targets = [PRECISION_90 | {"class": of_class} | more]
    config = configure(
        tmp_path, task="multiclass", threshold=None, predictions=predictions, targets=targets
    )
    assert names(alerts(config, hours_of(AT) - 1, hours_of(AT), step=1)) == expected


@pytest.mark.parametrize(("name", "later"), [(CANNOT_PAGE, []), (UNKNOWN, ["repeated"])])
def test_the_warning_is_not_repeated(name, later):
    receivers = {"chat": Webhook(type="webhook", url="http://127.0.0.1/hook")}
    firing = [Alert("m", Key(name, "recall_24h"), "warning", "", "", AT, AT)]
    pages, first = notify((), firing, (), receivers, AT)
    _, second = notify(pages, firing, (), receivers, AT + timedelta(days=3))
    assert [message.kind for message in first + second] == ["opened", *later]
