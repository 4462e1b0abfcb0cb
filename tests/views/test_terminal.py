import re

import pytest

from monitor.views.terminal.check import print_evaluations
from tests.views import made_up
from tests.views.made_up import AT, MARKUP, share, verdict

SIZES = {"tiny": (0.5, 2), "large": (0.6, 1000)}
MANY = [f"country-{number}" for number in range(200)]


@pytest.fixture
def show(capsys, monkeypatch):
    def shown(*evaluations, columns=120, everything=False):
        monkeypatch.setenv("COLUMNS", str(columns))
        print_evaluations(AT, evaluations, everything=everything)
        return capsys.readouterr().out

    return shown


def test_verdicts_come_first_and_worst_first(show):
    lines = show(
        made_up.binary("good"), made_up.empty("new"), made_up.binary("bad", precision=0.85)
    ).splitlines()
    assert lines[0] == "Targets at 2026-03-10 12:00 UTC: 1 breached, 1 unknown, 3 met"
    assert (
        lines[2]
        == "BREACHED  bad precision_24h: 85.0% (680 of 800, up to 3h ago), needs at least 90%"
    )
    assert lines[4].startswith("UNKNOWN   new precision_24h: no value")


def test_a_figure_has_its_interval_counts_and_provisional_beside_it(show):
    rows = [" ".join(line.split()) for line in show(made_up.binary(precision=0.85)).splitlines()]
    assert "precision 85.0% 82.5% to 87.5% 680/800 3h ago 86.0%" in rows
    assert "said positive 56 744" in rows
    assert "Reference precision over 24h is 11.0 points below the reference of 96.0%." in rows
    assert "Threshold 0.78 would meet every target." in rows


def test_a_breach_says_where_it_is_what_to_try_and_that_it_is_clearing(show):
    breach = verdict(
        share("precision", 0.8), recovering=True, diagnosis="Mostly in BR.", advice="Try 0.78."
    )
    shown = show(made_up.binary(verdicts=(breach,), labels_stalled="No label for 3 days."))
    for words in (
        ", recovering",
        "Mostly in BR.",
        "Try 0.78.",
        "labels stalled. No label for 3 days.",
    ):
        assert words in shown


def test_a_figure_does_not_seem_to_contradict_its_verdict_or_its_counts(show):
    early = verdict(share("recall", 0.95)._replace(hits=799), status="breached")
    assert (
        "95.0% (800 rows, weighted, up to 3h ago), needs at least 90%, breached in recent rows"
        in show(made_up.binary(verdicts=(early,)))
    )


@pytest.mark.parametrize("columns", [80, 120])
def test_many_segments_and_classes_are_no_flood(show, columns):
    lines = show(made_up.binary(countries=MANY), made_up.multiclass(), columns=columns).splitlines()
    assert len(lines) < 90
    assert max(map(len, lines)) <= columns
    assert any(line.startswith("country-0 ") for line in lines)
    assert any(line.startswith("and 195 more") for line in lines)


def test_a_segment_that_is_surely_bad_comes_before_a_tiny_one(show):
    tiny, large = (
        share("precision", *size, segment="city", segment_value=name)
        for name, size in SIZES.items()
    )
    shown = show(
        made_up.binary(measurements=(tiny, large), verdicts=(verdict(tiny), verdict(large)))
    )
    assert re.findall("tiny|large", shown) == ["large", "tiny"] * 2


def test_everything_can_be_asked_for(show):
    models = [made_up.binary(f"model-{number}", countries=MANY[:8]) for number in range(7)]
    assert "--all adds the figures of 2 more models." in show(*models)
    assert show(*models, everything=True).count("\ncountry-7 ") == 7


def test_an_undefined_figure_has_a_reason_and_no_number(show):
    shown = show(made_up.empty())
    assert "precision, recall, accuracy, coverage (24h): No row has settled yet." in shown
    assert "0.0%" not in shown


def test_names_are_printed_and_not_obeyed(show):
    shown = show(made_up.binary("\x1b[2Jmodel", countries=[MARKUP, "\x9b31m"]))
    assert not {"\x1b", "\x9b"} & set(shown)
    assert r"\x1b[2Jmodel" in shown
    assert MARKUP in shown
