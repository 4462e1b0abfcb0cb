"""How each receiver shows the short lines of a page."""

from dataclasses import replace

from monitor.alerts.records import Details
from tests.receivers.messages import alert, opened, transport

DETAILS = Details("Noon.", "In <!here>.", "Roll back.", "Very.", "ontarget rows fraud --outcome fp")
PAGE = alert(details=DETAILS)


def sent(webhook, kind, page, **settings):
    transport(kind, url=webhook.url, **settings).send(opened(page))
    return webhook.bodies[-1]


def test_slack_has_a_header_and_a_block_for_each_line(webhook):
    header, *lines, _links = sent(webhook, "slack", PAGE)["blocks"]
    assert header["type"] == "header"
    assert {block["text"]["type"] for block in (header, *lines)} == {"plain_text"}
    assert [block["text"]["text"] for block in lines] == [
        "Since: Noon.",
        "Where: In &lt;!here&gt;.",
        "Try: Roll back.",
        "How sure: Very.",
        "Rows: ontarget rows fraud --outcome fp",
    ]


def test_slack_keeps_a_title_whole_that_is_too_long_for_a_header(webhook):
    page = replace(PAGE, summary="x" * 150 + " 50%", details=DETAILS._replace(where="&" * 9000))
    blocks = sent(webhook, "slack", page)["blocks"]
    assert blocks[0]["type"] == "section"
    assert blocks[0]["text"]["text"].endswith(" 50%")
    assert max(len(block["text"]["text"]) for block in blocks) == 3000


def test_pagerduty_has_the_title_alone_as_its_summary(webhook):
    payload = sent(webhook, "pagerduty", PAGE, routing_key="k" * 32)["payload"]
    assert payload["summary"] == PAGE.summary
    assert payload["custom_details"] == DETAILS.labelled() | {"p": PAGE.description}


def test_each_line_is_an_annotation_beside_summary_and_description(webhook):
    assert sent(webhook, "webhook", PAGE)["alerts"][0]["annotations"] == {
        "summary": PAGE.summary,
        "description": PAGE.description,
        "since": "Noon.",
        "where": "In <!here>.",
        "next_step": "Roll back.",
        "confidence": "Very.",
        "rows_command": "ontarget rows fraud --outcome fp",
    }
