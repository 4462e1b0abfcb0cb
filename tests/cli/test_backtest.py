import json
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest

from testbed.servers import prometheus, promql, require
from tests.support import PRECISION_90, write_csv

END = datetime.now(UTC).replace(minute=0, second=0, microsecond=0) - timedelta(hours=4)


@pytest.fixture
def backtest(tmp_path):
    """Three days of flags, one a minute. Those of the second day are half wrong."""
    rows = [
        ((END - timedelta(minutes=i)).isoformat(), 0.9, int(i // 1440 != 1 or i % 2), 'a\n"b')
        for i in range(4320)
    ]
    predictions = write_csv(tmp_path / "rows.csv", "time,score,label,shop", rows)
    targets = [PRECISION_90 | {"by": "shop"}]
    model = {"predictions": predictions, "threshold": 0.5, "windows": ["24h"], "targets": targets}

    def run(*options, **settings):
        (tmp_path / "ontarget.yaml").write_text(json.dumps({"models": {"m": model}, **settings}))
        span = ["--from", (END - timedelta(hours=60)).isoformat(), "--to", END.isoformat()]
        command = [
            sys.executable,
            "-m",
            "monitor",
            "backtest",
            "-c",
            tmp_path / "ontarget.yaml",
            *span,
            *options,
        ]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    return run


def test_json_lists_the_pages_the_series_and_what_was_assumed(backtest):
    found = json.loads(backtest("--format", "json").stdout)
    assert [(alert["name"], alert["segment"]) for alert in found["alerts"]] == [
        ("ModelTargetBreached", None),
        ("ModelTargetBreached", "shop"),
    ]
    fired, resolved = (
        datetime.fromisoformat(found["alerts"][0][key]) for key in ("fired_at", "resolved_at")
    )
    assert (END - fired, END - resolved) == (timedelta(hours=47), timedelta(hours=4))
    precision = [point["value"] for point in found["series"] if point["metric"] == "precision"]
    assert (len(precision), precision[0], precision[36], precision[-1]) == (61, 1, 0.5, 1)
    assert "Labels carry no time" in found["assumptions"][0]["text"]


def test_all_adds_the_metrics_that_no_target_names(backtest):
    judged, everything = (
        json.loads(backtest("--format", "json", *more).stdout)["series"] for more in ([], ["--all"])
    )
    assert judged == [point for point in everything if point["metric"] == "precision"]
    assert {"recall", "roc_auc"} < {point["metric"] for point in everything}


def test_the_table_says_what_would_have_been_sent(backtest):
    printed = " ".join(backtest().stdout.split())
    assert "would have sent 1 page and 0 warnings" in printed
    assert "resolved after 43h" in printed
    assert "Also, from" in printed


def test_alerts_that_share_a_page_count_once_and_go_where_they_are_routed(backtest):
    hook = {"type": "webhook", "url": "http://127.0.0.1:1"}
    quiet = {"quiet": hook | {"severities": "warning"}}
    found = json.loads(backtest("--format", "json", receivers=quiet | {"loud": hook}).stdout)
    (page,) = found["pages"]
    assert (page["receivers"], page["alerts"]) == (["loud"], found["alerts"])
    assert (page["opened_at"], page["closed_at"]) == (
        page["alerts"][0]["fired_at"],
        page["alerts"][0]["resolved_at"],
    )
    printed = " ".join(backtest(receivers=quiet).stdout.split())
    assert "would have sent 0 pages" in printed
    assert "no receiver takes it" in printed


@pytest.mark.parametrize(
    ("days", "said"), [(-9, "no predictions up to that time"), (2, "the newest is from")]
)
def test_a_period_without_rows_is_not_passed_off_as_a_quiet_one(backtest, days, said):
    time = (END + timedelta(days=days)).isoformat()
    assert said in " ".join(backtest("--from", time, "--to", time).stdout.split())


@pytest.mark.parametrize(
    ("options", "named"),
    [
        (("--step", "1ms"), "--step"),
        (("--to", "2001-01-01"), "--from"),
        (("--openmetrics", "no/such/file"), "no folder"),
    ],
)
def test_mistakes_are_named(backtest, options, named):
    outcome = backtest(*options)
    assert (outcome.returncode, named in outcome.stderr, "Traceback" in outcome.stderr) == (
        2,
        True,
        False,
    )


def test_prometheus_shows_the_backfilled_past_without_gaps(backtest, tmp_path):
    assert backtest("--openmetrics", tmp_path / "past.txt").returncode == 0
    backfill = [
        require("promtool"),
        "tsdb",
        "create-blocks-from",
        "openmetrics",
        "--max-block-duration=744h",
    ]
    subprocess.run(
        [*backfill, tmp_path / "past.txt", tmp_path / "tsdb"], check=True, capture_output=True
    )
    with prometheus(tmp_path) as url:
        between_steps = (END - timedelta(hours=24) + timedelta(minutes=42)).timestamp()
        for query in (
            "ontarget_precision_ratio * 2",
            "ontarget_segment_precision_ratio * 2",
            "count(ontarget_threshold)",
        ):
            assert [float(each["value"][1]) for each in promql(url, query, time=between_steps)] == [
                1
            ]
