import html
import re
import shlex
from dataclasses import replace
from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from monitor.alerts.records import BREACHED, Key
from monitor.alerts.silences import Silence
from monitor.core.results import Band, Subject
from monitor.state.snapshot import Point
from monitor.views.html.axes import number_axis
from monitor.views.html.chart import Chart, Line
from monitor.views.html.history import history_chart
from monitor.views.html.pages import respond
from monitor.views.html.plots import overall_limits
from tests.views import made_up
from tests.views.made_up import AT, binary, share, verdict, view


def visit(*views, path="/", name=None, now=AT, query=None, **fields):
    snapshot = made_up.snapshot(*views, **fields)
    query = {"name": name} | (query or {})
    status, _, body = respond(path, query, snapshot, made_up.History(snapshot), now)
    main = body.decode().partition("<main>")[2].partition("</main>")[0]
    return status, " ".join(html.unescape(re.sub("<[^>]*>", " ", main)).split())


def test_targets_come_worst_first_with_their_counts():
    _, text = visit(
        view(binary("good")),
        view(made_up.empty()),
        view(binary("bad", 0.85)),
        view(binary("worse", 0.5)),
    )
    assert text.startswith("2 targets are breached")
    assert re.findall(r"(\w+) precision_24h Share", text) == ["worse", "bad", "new", "good"]
    assert "85.0% 680 of 800 up to 3h ago at least 90%" in text


@pytest.mark.parametrize(
    ("model", "headline"),
    [
        (view(binary()), "All 2 targets are met"),
        (view(made_up.empty()), "1 target is unknown"),
        (view(binary(verdicts=())), "No targets are set"),
        (view(binary(), evaluation=None), "Starting: fraud"),
        (view(binary(), error="no such table"), "Evaluation failed: fraud"),
        (view(binary(), last_success=AT - timedelta(hours=1)), "Out of date: fraud"),
        (view(binary(data_missing="None since noon.")), "Data missing: fraud"),
    ],
)
def test_the_headline_is_good_only_when_all_is_well(model, headline):
    assert visit(model)[1].startswith(headline)
    assert visit(model, path="/model", name=model.name)[0] == 200


def test_a_breach_says_since_when_where_and_what_to_try():
    breach = verdict(share("precision", 0.8), diagnosis="Mostly in BR.", advice="Use 0.78.")
    _, text = visit(view(binary(verdicts=(breach,))), path="/model", name="fraud")
    for words in (
        "Since No start stands out.",
        "Rows ontarget rows fraud --outcome fp --window 24h --settled",
        "Silence ontarget silence add --model fraud --target precision_24h --for 4h",
        "Fired 2026-03-10 07:00 UTC, 5h ago",
        "Where Mostly in BR.",
        "Try Use 0.78.",
    ):
        assert words in text
    assert "oncall pagerduty Last delivery 5h ago" in text


def test_a_page_that_is_held_while_evaluations_fail_stays_in_view():
    _, text = visit(view(binary(precision=0.85), evaluation=None, error="no such table"))
    assert "Still firing fraud precision_24h" in text
    assert "It stays open until the target can be judged again. precision is 85.0%" in text


def test_an_unknown_model_is_not_found_and_other_paths_are_not_pages():
    assert visit(view(binary()), path="/model", name="gone")[0] == 404
    assert respond("/metrics", {}, made_up.snapshot(), None) is None


def test_a_line_breaks_where_the_figure_is_undefined():
    samples = [(x, Band(y, None, None)) for x, y in enumerate([0, 1, None, 0.5, 0.5])]
    chart = Chart("", number_axis([0, 4]), number_axis([0, 1]), [])
    assert chart.stroke(Line("", samples)) == "M0,100 25,0h0M75,50 100,50h0"
    assert chart.band(Line("", samples)) == ""


def test_history_shades_each_breach_until_it_ends():
    statuses = ["met", "breached", "breached", "met", "breached", "met"]
    points = [
        Point(AT + timedelta(seconds=step), 0.9, None, None, each, False, each == "breached")
        for step, each in enumerate(statuses)
    ]
    spans = history_chart(verdict(share("precision", 0.9)), Subject("p"), points).breaches
    assert [(start - AT.timestamp(), end - AT.timestamp()) for start, end in spans] == [
        (1, 3),
        (4, 5),
    ]


def test_a_threshold_beyond_every_score_is_left_off_the_charts():
    advice = binary().advice
    advice = replace(advice, curve=(*advice.curve, replace(advice.live, threshold=float("inf"))))
    assert (
        "Threshold explorer" in visit(view(binary(advice=advice)), path="/model", name="fraud")[1]
    )


@settings(derandomize=True, deadline=None)
@given(st.lists(st.floats(-1e15, 1e15), min_size=1, max_size=4), st.booleans())
def test_an_axis_holds_its_values_with_a_few_distinct_labels(values, ratio):
    axis = number_axis(values, ratio=ratio)
    assert all(0 <= axis.place(value) <= 100 for value in values)
    assert 2 <= len({label for _, label in axis.ticks}) == len(axis.ticks) <= 8


def test_a_target_on_a_class_that_does_not_exist_is_not_the_models():
    unmeasured = verdict(share("recall", None), measurement=None)
    assert not overall_limits(binary(verdicts=(unmeasured,)), "recall")


def with_alert(status_now, **changes):
    """A model whose breach has an alert in this state, and whose precision is now as given."""
    (alert,) = view(binary(precision=0.85)).alerts
    evaluation = binary(precision=0.85 if status_now == "breached" else 0.93)
    config = made_up.config_of(evaluation, **{"for": "10m", "keep_firing_for": "30m"})
    return view(evaluation, config=config, alerts=(replace(alert, **changes),))


@pytest.mark.parametrize(
    ("model", "headline", "timer"),
    [
        (
            with_alert("met", clear_for=timedelta(minutes=8)),
            "Still firing: fraud",
            "It resolves after 22m more without a breach.",
        ),
        (
            with_alert("breached", fired_at=None, waited=timedelta(minutes=3)),
            "1 target is breached",
            "Pending: it fires after 7m more in breach.",
        ),
        (
            with_alert("met", key=Key(BREACHED, "recall_24h_by_country", "country", "gone")),
            "Still firing: fraud",
            "It stays open until the target can be judged again.",
        ),
    ],
)
def test_an_alert_that_waits_is_shown_with_the_time_left(model, headline, timer):
    _, fleet = visit(model)
    assert fleet.startswith(headline)
    assert timer in fleet
    assert timer in visit(model, path="/model", name="fraud")[1]


def test_critical_stoppages_and_failures_come_before_breaches_and_warnings():
    warning = verdict(share("precision", 0.5), severity="warning")
    stopped = verdict(share("precision", None), model_failed=True)
    _, text = visit(
        view(binary("m-warns", verdicts=(warning,))),
        view(binary("m-minor", verdicts=(replace(warning, status="met"),)), error="locked"),
        view(binary("m-pages", 0.85)),
        view(binary("m-stopped", verdicts=(stopped,))),
        view(binary("m-silent", data_missing="None since noon.")),
        view(binary("m-failed"), error="no such table"),
    )
    listed = list(dict.fromkeys(re.findall(r"m-(\w+)", text.partition("Needs attention")[2])))
    assert listed == ["silent", "failed", "stopped", "pages", "warns", "minor"]


def test_the_target_that_a_link_names_leads_unless_it_is_well():
    verdicts = [verdict(share("precision", 0.5)), verdict(share("recall", 0.8))]
    model = view(binary(verdicts=(*verdicts, verdict(share("accuracy", 0.99)))))
    for target, first in (("recall_24h", "recall_24h"), ("accuracy_24h", "precision_24h")):
        _, text = visit(model, path="/model", name="fraud", query={"target": target})
        assert re.search(r"\w+_24h", text)[0] == first


def test_a_chart_breaks_at_a_gap_and_shades_no_breach_across_it():
    points = [
        Point(AT + timedelta(seconds=second), 0.5, None, None, "breached", second == 8, True)
        for second in (0, 2, 8, 10)
    ]
    chart = history_chart(verdict(share("precision", 0.5)), Subject("p"), points)
    assert chart.stroke(chart.lines[0]).count("M") == 2
    assert [end - start for start, end in chart.breaches] == [2, 2]


def test_the_log_goes_on_over_pages_with_the_time_of_each_line():
    models = [view(binary(f"m{number}", 0.5)) for number in range(25)]
    pages = [visit(*models, query={"page": page})[1] for page in ("1", "2", "-1", "9" * 30)]
    first, second, *mistyped = (text.partition("Alert log")[2] for text in pages)
    assert [text.count("2026-03-10 07:00 UTC") for text in (first, second)] == [20, 5]
    assert "Older lines" in first
    assert "Older lines" not in second
    assert mistyped == [first, first]


def test_silences_are_listed_with_the_command_that_ends_each():
    ends = AT + timedelta(hours=3)
    silence = Silence("3f9c", "fraud", None, "country", "DE", AT, ends, "Rolling back", "ada")
    models = view(binary()), view(binary("it's"))
    _, text = visit(*models, silences=(silence,))
    assert "fraud for country=DE until 2026-03-10 15:00 UTC, 3h from now ada : Rolling back" in text
    assert "ontarget silence expire 3f9c" in text
    _, text = visit(*models, silences=(silence,), path="/model", name="it's")
    assert "3f9c" not in text
    assert f"ontarget silence add --model {shlex.quote(models[1].name)} --for 4h" in text


def test_a_long_overview_still_links_to_every_model():
    _, text = visit(*(view(binary(f"m{number}")) for number in range(40)))
    assert text.startswith("All 80 targets are met")
    assert "And 30 more, of these models: m25 m26" in text
    assert len(set(re.findall(r"\bm\d+\b", text))) == 40
