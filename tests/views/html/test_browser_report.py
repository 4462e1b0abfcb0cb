"""The report and the threshold explorer in a browser."""

from playwright.sync_api import expect

from monitor.views.html.report import report_html
from tests.views import made_up
from tests.views.html.browsing import assert_only_text, planted
from tests.views.made_up import AT, MARKUP


def slot(page, name):
    return page.locator(f'[data-slot="{name}"]')


def test_the_report_works_from_a_file(page, tmp_path):
    report = tmp_path / "report.html"
    report.write_bytes(report_html(AT, planted(), {"broken": MARKUP}))
    page.goto(report.as_uri())
    assert_only_text(page)
    for title in (
        "Precision, recall and F1",
        "Flagged per day",
        "Coverage and accuracy",
        "ROC curve",
        "Precision against recall",
        "Calibration",
    ):
        assert (
            page.get_by_role("img", name=title).locator("path.stroke").first.bounding_box()["width"]
            > 100
        )
    page.get_by_role("button", name="Advised").click()
    expect(slot(page, "threshold")).to_have_text("0.78")
    expect(slot(page, "lower_cut")).to_have_text("negative below 0.2")
    page.get_by_role("link", name="topics").click()
    expect(page.get_by_role("heading", name="topics")).to_be_in_viewport()


def test_the_explorer_follows_the_keyboard(page, site):
    site.show(made_up.binary())
    page.goto(f"{site.url}/model?name=fraud")
    page.get_by_role("slider").focus()
    for _ in range(20):
        page.keyboard.press("ArrowLeft")
    # At 0.5 the made-up curve has 900 * (1 - 0.5**5) true positives and 9000 * 0.5**4 false ones.
    shown = {
        "threshold": "0.5",
        "true_positives": "872",
        "false_positives": "562",
        "flagged_per_day": "1,434",
    }
    for name, text in (shown | {"precision": "60.8%"}).items():
        expect(slot(page, name)).to_have_text(text)
    cursor = page.locator(".cursor").first
    tick = page.get_by_role("img", name="Flagged per day").get_by_text("0.6", exact=True)
    for _ in range(10):
        page.keyboard.press("ArrowRight")
    expect(cursor).to_have_attribute("x1", tick.get_attribute("x"))
