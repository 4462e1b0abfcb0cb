import html
import re
from dataclasses import replace
from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from monitor.core.results import Band
from monitor.state.snapshot import Point
from monitor.views.html.axes import number_axis
from monitor.views.html.chart import Chart, Line
from monitor.views.html.history import history_chart
from monitor.views.html.pages import respond
from monitor.views.html.plots import overall_limits
from tests.views import made_up
from tests.views.made_up import AT, binary, share, verdict, view


def visit(*views, path="/", name=None, now=AT, **fields):
    snapshot = made_up.snapshot(*views, **fields)
    status, _, body = respond(path, {"name": name}, snapshot, made_up.History(snapshot), now)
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
    breach = verdict(
        share("precision", 0.8), diagnosis="Mostly in BR.", advice="Use 0.78.", recovering=True
    )
    _, text = visit(view(binary(verdicts=(breach,))), path="/model", name="fraud")
    for words in (
        "Recovering",
        "Fired 2026-03-10 07:00 UTC, 5h ago",
        "Where Mostly in BR.",
        "Try Use 0.78.",
    ):
        assert words in text
    assert "oncall pagerduty Last delivery 5h ago" in text


def test_a_page_that_is_held_while_evaluations_fail_stays_in_view():
    _, text = visit(view(binary(precision=0.85), evaluation=None, error="no such table"))
    assert "Still firing fraud precision is 85.0%" in text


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
        Point(AT + timedelta(seconds=step), 0.9, None, None, each)
        for step, each in enumerate(statuses)
    ]
    spans = history_chart(verdict(share("precision", 0.9)), points).breaches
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
