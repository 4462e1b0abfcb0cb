"""The status page in a browser."""

from playwright.sync_api import expect

from monitor.state.snapshot import ReceiverView
from tests.views import made_up
from tests.views.html.browsing import PHONE, assert_only_text, planted
from tests.views.made_up import MARKUP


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


def test_a_refresh_keeps_the_readers_place_and_a_dead_daemon_is_not_hidden(page, site):
    site.show(made_up.binary())
    page.goto(f"{site.url}/model?name=fraud")
    page.get_by_text("more metrics").click()
    page.get_by_role("slider").press("ArrowRight")
    site.show(made_up.binary(precision=0.85))
    expect(page.locator(".target").first).to_contain_text("Breached")
    expect(page.get_by_role("rowheader", name="roc auc")).to_be_visible()
    expect(page.get_by_role("slider")).to_be_focused()
    expect(page.locator('[data-slot="threshold"]')).to_have_text("0.71")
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
