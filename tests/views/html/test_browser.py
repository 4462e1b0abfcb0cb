"""Chromium drives the status page, through the real listener, and the report."""

from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect, sync_playwright

from monitor.config.service import Web
from monitor.daemon.server import App, Listener
from monitor.state.snapshot import ReceiverView
from monitor.views.gauges.exposition import Exposition
from monitor.views.html.report import report_html
from testbed.servers import free_port, require
from tests.views import made_up
from tests.views.made_up import AT, MARKUP

QUIET = [
    *("--disable-gpu", "--disable-quic", "--no-first-run"),
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
]
PHONE = {"width": 360, "height": 740}
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    program = require("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture
def page(browser):
    """A tab that must see no error, no refusal by the page's own policy, and no request to another host."""
    faults = []
    with browser.new_context() as context:
        tab = context.new_page()
        tab.on("pageerror", faults.append)
        tab.on(
            "console",
            lambda line: "Content Security Policy" in line.text and faults.append(line.text),
        )
        own = ("http://127.0.0.1:", "file:", "data:")
        tab.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))
        yield tab
    assert not faults


@pytest.fixture
def site():
    """`site.show(EVALUATION…)` sets what the daemon knows."""
    history, address = made_up.History(made_up.snapshot()), f"127.0.0.1:{free_port()}"

    def show(*evaluations, **fields):
        live = {"last_success": datetime.now(UTC), "interval": timedelta(seconds=1)}
        site.snapshot = made_up.snapshot(
            *(made_up.view(each, **live) for each in evaluations), **fields
        )
        history.models = site.snapshot.models

    app = App(Web(), lambda: site.snapshot, Exposition(), history, lambda: True, lambda: None)
    with closing(Listener(address, app, None)) as listener:
        site = SimpleNamespace(url=f"http://{address}", show=show, close=listener.close)
        yield site


def planted():
    """Markup in the name of a model, a segment and a class, and in every sentence."""
    fraud = made_up.binary(MARKUP, 0.85, [MARKUP, "DE"], notes=(MARKUP,), labels_stalled=MARKUP)
    breach = replace(fraud.verdicts[0], reason=MARKUP, diagnosis=MARKUP, advice=MARKUP)
    fraud = replace(
        fraud, verdicts=(breach, *fraud.verdicts[1:]), advice=replace(fraud.advice, reason=MARKUP)
    )
    return fraud, made_up.multiclass(classes=[MARKUP, "other"])


def assert_only_text(page):
    assert page.locator("img, main script").count() == 0
    assert MARKUP in page.locator("main").inner_text()


def slot(page, name):
    return page.locator(f'[data-slot="{name}"]')


def test_planted_markup_stays_text_on_the_status_page(page, site):
    site.show(
        *planted(),
        receivers={"r": ReceiverView(MARKUP, "slack", error=MARKUP)},
        reload_error=MARKUP,
    )
    page.goto(site.url)
    assert_only_text(page)
    page.locator(".rows a").first.click()
    expect(page.locator("h1")).to_have_text(MARKUP)
    expect(page.get_by_role("rowheader", name=MARKUP)).to_be_visible()
    assert_only_text(page)
    page.goto(f"{site.url}/model?name=topics")
    expect(page.get_by_role("columnheader", name=f"Truly {MARKUP}")).to_be_visible()
    assert_only_text(page)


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
    expect(slot(page, "precision_target")).to_contain_text("✓")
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
    for name, text in (
        shown | {"precision": "60.8%", "precision_target": "✗ needs at least 90%"}
    ).items():
        expect(slot(page, name)).to_have_text(text)
    expect(page.locator(".cursor").first).to_have_attribute("x1", "50.51%")


def test_a_refresh_keeps_the_readers_place_and_a_dead_daemon_is_not_hidden(page, site):
    site.show(made_up.binary())
    page.goto(f"{site.url}/model?name=fraud")
    page.get_by_text("more metrics").click()
    page.get_by_role("slider").press("ArrowRight")
    site.show(made_up.binary(precision=0.85))
    expect(page.locator(".target").first).to_contain_text("Breached")
    expect(page.get_by_role("rowheader", name="roc auc")).to_be_visible()
    expect(page.get_by_role("slider")).to_be_focused()
    expect(slot(page, "threshold")).to_have_text("0.71")
    expect(page.get_by_role("alert")).to_be_hidden()
    site.close()
    expect(page.get_by_role("alert")).to_contain_text("out of date")


def test_nothing_spills_off_a_phone(page, site):
    site.show(*planted(), made_up.empty("x" * 90), made_up.multiclass("many"))
    page.set_viewport_size(PHONE)
    page.goto(site.url)
    for link in ["", *{each.get_attribute("href") for each in page.locator(".rows a").all()}]:
        page.goto(f"{site.url}/{link}")
        assert page.locator("html").evaluate("root => root.scrollWidth") <= PHONE["width"], link
