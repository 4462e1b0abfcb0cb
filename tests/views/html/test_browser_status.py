"""The status page in a browser."""

from datetime import timedelta

import pytest
from playwright.sync_api import expect

from monitor.receivers.base import Links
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


def test_a_restart_keeps_the_scroll_position_and_open_sections(page, site):
    site.show(made_up.binary())
    page.goto(f"{site.url}/model?name=fraud")
    page.get_by_text("more metrics").click()
    heading = page.get_by_role("heading", name="Confusion matrix")
    heading.evaluate("each => each.scrollIntoView()")
    top = heading.bounding_box()["y"]
    starting = made_up.view(made_up.binary(), evaluation=None, interval=timedelta(seconds=1))
    site.snapshot = made_up.snapshot(starting)
    expect(heading).to_have_count(0)
    site.show(made_up.binary(precision=0.85))  # whose card is taller
    expect(page.get_by_role("rowheader", name="roc auc")).to_be_visible()
    assert heading.bounding_box()["y"] == pytest.approx(top, abs=2)


def test_selected_text_pauses_the_refresh_and_the_page_says_so(page, site):
    site.show(made_up.binary())
    page.goto(f"{site.url}/model?name=fraud")
    sign = page.get_by_text("Refresh is paused")
    expect(sign).to_be_hidden()
    page.locator("h1").select_text()
    expect(sign).to_be_in_viewport()
    site.show(made_up.binary(precision=0.85))
    for _ in range(2):  # the second begins only once the first has been dealt with
        page.wait_for_event("response")
    expect(page.locator(".target").first).not_to_contain_text("Breached")
    page.evaluate("getSelection().removeAllRanges()")
    expect(sign).to_be_hidden()
    expect(page.locator(".target").first).to_contain_text("Breached")


@pytest.mark.parametrize("plain_http", [False, True])
def test_a_pages_link_opens_on_what_to_do_on_a_phone(page, site, plain_http):
    breach = made_up.verdict(
        made_up.share("recall", 0.8),
        diagnosis="91% of the excess errors are in country BR, with 39% of the rows.",
        advice="Threshold 0.62 would meet recall at least 90.0% with 95% confidence.",
    )
    worse = made_up.verdict(made_up.share("precision", 0.3))
    evaluation = made_up.binary(verdicts=(worse, breach), labels_stalled="No label. " * 40)
    site.show(evaluation, reload_error="Not valid. " * 40)
    page.set_viewport_size(PHONE)
    alert = site.snapshot.models["fraud"].alerts[1]
    page.goto(Links(site.url, None).model(alert))
    card = page.locator(".target").first
    for words in ("recall_24h", "80.0%", "No start", "country BR", "0.62", "ontarget rows"):
        expect(card.get_by_text(words).first).to_be_in_viewport(ratio=0.99)

    if plain_http:  # 127.0.0.1 counts as secure, and other hosts lack this
        page.evaluate("Object.defineProperty(navigator, 'clipboard', { value: undefined })")
    command = card.locator("code").first.inner_text()
    card.get_by_role("button", name="Copy").first.click()
    page.evaluate("document.body.append(document.createElement('textarea'))")
    page.locator("textarea").press("Control+v")
    expect(page.locator("textarea")).to_have_value(command)


def test_long_and_right_to_left_class_names_leave_the_matrix_in_order(page, site):
    classes = ["a_class_with_a_very_long_name_" * 6, "שאלה (1)", "شكوى", "\u202eother"]
    site.show(made_up.multiclass(classes=classes))
    page.goto(f"{site.url}/model?name=topics")
    matrix = page.get_by_role("region", name="Confusion matrix")
    assert matrix.evaluate("each => each.scrollWidth <= each.clientWidth")
    assert matrix.locator("th bdi").all_text_contents() == classes * 2


def test_the_data_card_keeps_each_number_on_one_line_on_a_phone(page, site):
    site.show(made_up.binary(rows={"predictions_read": 1_234_567_890}))
    page.set_viewport_size(PHONE)
    page.goto(f"{site.url}/model?name=fraud")
    count_lines = """each => {
        const text = new Range();
        text.selectNodeContents(each);
        return text.getClientRects().length;
    }"""
    assert page.locator("dd", has_text="1,234,567,890").evaluate(count_lines) == 1
