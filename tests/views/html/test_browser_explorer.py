"""The threshold explorer in a browser, mostly on real evaluations."""

import re
from dataclasses import replace
from datetime import timedelta
from itertools import pairwise

import pytest
from playwright.sync_api import expect
from scipy.special import expit
from sklearn.metrics import precision_score, recall_score

from monitor.views.html.report import report_html
from tests.views import made_up
from tests.views.html import explored
from tests.views.html.browsing import PHONE
from tests.views.html.explored import NOW, evaluated, traffic


def slot(page, name):
    return page.locator(f'[data-slot="{name}"]')


def enter(page, field, text):
    page.get_by_label(field).fill(text)
    page.get_by_label(field).press("Enter")


@pytest.fixture
def report(page, tmp_path):
    def show(*evaluations):
        path = tmp_path / "report.html"
        path.write_bytes(report_html(evaluations[0].at, evaluations, {}))
        page.goto(path.as_uri())

    return show


def test_a_breached_target_is_judged_on_its_own_window(page, report, tmp_path):
    rows = traffic(broken_for=24)
    report(evaluated(tmp_path, rows, targets=[{"metric": "precision", "min": 0.8}]))
    week = precision_score(rows.label, rows.flagged)
    today = rows.only(rows.time > NOW - 24)
    assert week > 0.8
    expect(slot(page, "precision")).to_have_text(f"{week:.1%}")
    target = slot(page, "target_precision_24h")
    expect(target).to_contain_text(f"✗ {precision_score(today.label, today.flagged):.1%}")
    enter(page, "Type a threshold", "0.8")
    expect(target).to_contain_text(f"✓ {precision_score(today.label, today.score >= 0.8):.1%}")


def test_a_breach_that_settled_rows_do_not_show_gets_no_tick(page, report, tmp_path):
    healthy = evaluated(tmp_path, traffic(), targets=[{"metric": "precision", "min": 0.8}])
    report(replace(healthy, verdicts=(replace(healthy.verdicts[0], status="breached"),)))
    target = slot(page, "target_precision_24h")
    expect(target).to_have_text(re.compile("✗ .* do not show the breach"))
    enter(page, "Type a threshold", "0.8")
    expect(target).to_have_text(re.compile(r"\? .* do not show the breach"))


def test_abstained_rows_are_shown_and_count_in_the_curves(page, report, tmp_path):
    rows = traffic()
    report(evaluated(tmp_path, rows, negative_below=0.1))
    abstained = (rows.score >= 0.1) & ~rows.flagged
    recall = recall_score(rows.label, rows.flagged)
    shown = {
        "abstained": f"{abstained.mean():.1%}",
        "abstained_positives": f"{(abstained & rows.label).sum():,}",
        "abstained_negatives": f"{(abstained & ~rows.label).sum():,}",
        "recall_of_all_scored": f"{recall:.1%}",
    }
    for name, text in shown.items():
        expect(slot(page, name)).to_have_text(text)
    live = page.get_by_role("img", name="ROC curve, over all scored rows").locator(".dot")
    assert float(live.get_attribute("cy")[:-1]) == pytest.approx(100 - 100 * recall, abs=0.01)


def test_a_threshold_near_one_is_the_one_whose_figures_are_shown(page, report, tmp_path):
    rows = traffic(score=explored.near_one)
    report(evaluated(tmp_path, rows, threshold=0.99999987))
    expect(page.locator("header.model")).to_contain_text("0.99999987")
    expect(slot(page, "threshold")).to_have_text("0.99999987")
    for _ in range(3):
        page.get_by_role("slider").press("ArrowRight")
        caught = rows.label & (rows.score >= float(slot(page, "threshold").inner_text()))
        expect(slot(page, "true_positives")).to_have_text(f"{caught.sum():,}")


@pytest.mark.parametrize(
    ("settings", "threshold"),
    [
        ({"rows": 60_000, "prevalence": 0.005, "score": lambda each: expit(4 * each - 8)}, 0.01),
        ({"score": explored.heavy_tailed}, 100),
        ({"score": explored.near_one}, 0.99999987),
    ],
    ids=["rare", "raw", "near one"],
)
def test_the_axes_show_the_part_that_matters(page, report, tmp_path, settings, threshold):
    page.set_viewport_size(PHONE)
    report(evaluated(tmp_path, traffic(**settings), threshold=threshold))

    def points(title, series=1):
        path = page.get_by_role("img", name=title).locator(f"path.stroke.series-{series}")
        pairs = re.findall(r"([\d.]+),([\d.]+)", path.get_attribute("d"))
        return [(float(x), 100 - float(y)) for x, y in pairs]

    falling = [x for x, recall in points("Precision, recall and F1", 2) if 30 < recall < 85]
    assert max(falling) - min(falling) > 25
    ticks = page.get_by_role("img", name="Flagged per day").locator("text[dy='18']")
    boxes = [tick.bounding_box() for tick in ticks.all()]
    assert len(boxes) >= 2
    assert all(left["x"] + left["width"] < right["x"] for left, right in pairwise(boxes))
    if "prevalence" in settings:
        assert min(x for x, recall in points("ROC curve") if recall > 85) > 2
        live = float(page.locator(".cursor").first.get_attribute("x1")[:-1])
        assert dict(points("Flagged per day"))[live] > 5


def test_a_threshold_or_a_capacity_can_be_typed(page, report):
    report(made_up.binary())
    remark = page.locator(".remark")
    enter(page, "Type a threshold", "0,5")
    expect(slot(page, "flagged_per_day")).to_have_text("1,434")
    expect(remark).to_be_empty()
    enter(page, "Type a threshold", "0.6234")
    expect(slot(page, "threshold")).to_have_text("0.62")
    expect(remark).to_contain_text("no figures for 0.6234")
    enter(page, "Type a daily capacity", "1,440")
    expect(slot(page, "threshold")).to_have_text("0.5")
    enter(page, "Type a daily capacity", "1430")
    expect(slot(page, "threshold")).to_have_text("0.51")
    for field, text, words in (
        ("Type a daily capacity", "3", "flags more than 3 a day"),
        ("Type a daily capacity", "-1", "not a capacity"),
        ("Type a threshold", "<b>", '"<b>" is not a threshold'),
    ):
        enter(page, field, text)
        expect(remark).to_contain_text(words)
        expect(slot(page, "threshold")).to_have_text("0.51")


def test_a_link_keeps_a_comparison_for_its_own_model(page, report):
    report(made_up.binary("first"), made_up.binary("a & b"))
    first, second = page.locator(".explorer").all()
    second.get_by_role("button", name="Pin to compare").click()
    enter(second, "Type a threshold", "0.5")
    link = second.get_by_role("link", name="Link to this choice").evaluate("link => link.href")
    assert page.evaluate("location.href") == link
    page.goto("about:blank")
    page.goto(link)
    expect(second).to_be_in_viewport()
    expect(second.locator(".tiles li").first).to_contain_text("60.8%")
    expect(second.locator(".tiles li").first).to_contain_text("-30.3 points from 91.1%")
    expect(slot(first, "threshold")).to_have_text("0.7")
    second.get_by_role("button", name="Unpin").click()
    expect(second.get_by_text("Compared with")).to_be_hidden()


def test_a_refresh_moves_neither_the_threshold_nor_the_page(page, site):
    before = made_up.binary()
    site.show(before)
    page.goto(f"{site.url}/model?name=fraud")
    page.get_by_role("button", name="Pin to compare").click()
    page.get_by_role("slider").press("ArrowRight")
    top = page.locator(".explorer").bounding_box()["y"]
    # The next sweep has other stops, and a breach makes the page above the explorer longer.
    curve = tuple(made_up.sweep_point(step / 40) for step in range(40))
    advice = replace(before.advice, curve=curve)
    site.show(made_up.binary(precision=0.85, advice=advice, at=before.at + timedelta(hours=1)))
    expect(page.locator(".remark")).to_contain_text("figures at 0.71 are as of 2026-03-10 12:00")
    expect(slot(page, "threshold")).to_have_text("0.71")
    expect(slot(page, "true_positives")).to_have_text("738")
    expect(page.locator('[data-pinned="threshold"]')).to_have_text("0.7")
    assert page.locator(".explorer").bounding_box()["y"] == pytest.approx(top, abs=2)
    page.get_by_role("slider").press("ArrowRight")
    expect(page.locator(".remark")).to_be_empty()
