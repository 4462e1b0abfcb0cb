"""Slack's incoming webhooks."""

import html

from monitor.alerts.groups import Message
from monitor.config.service import Slack
from monitor.receivers.base import Transport, clip, headline, subject

_SECTION_LENGTH = 3000  # Slack's limit
_HEADER_LENGTH = 150  # Slack's limit
_TITLE_LENGTH = 500  # even when escaped, it fits in a section


class SlackTransport(Transport[Slack]):
    """Posts a message for each change to a group of alerts."""

    spacing = 1.0  # Slack takes one message a second

    def send(self, message: Message) -> None:
        first = message.alerts[0]
        title = clip(
            f"[{_state(message)}, {first.severity}] {headline(message.alerts)}", _TITLE_LENGTH
        )
        texts = _lines(message)
        if others := message.alerts[1:]:
            texts.append("Also: " + ", ".join(map(subject, others)))
        if message.firing and message.resolved:
            texts.append("Resolved: " + ", ".join(subject(end.alert) for end in message.resolved))
        footer = "  ".join(
            f"<{_escape(url).replace('|', '%7C')}|{text}>"
            for text, url in self.links.named(first).items()
        )
        # Plain text, so that no value from the data can mention anyone or become a link.
        sections = [
            {"type": "plain_text", "text": clip(_escape(text), _SECTION_LENGTH), "emoji": False}
            for text in (title, *texts)
        ]
        sections.append({"type": "mrkdwn", "text": footer})
        blocks = [{"type": "section", "text": text} for text in sections]
        if len(_escape(title)) <= _HEADER_LENGTH:
            blocks[0]["type"] = "header"
        body = {"text": _escape(title), "blocks": blocks}
        self.client.call("POST", self.settings.url.get_secret_value(), body)


def _lines(message: Message) -> list[str]:
    if not message.firing:
        return [message.resolved[0].reason]
    first = message.firing[0]
    if first.details is None:
        return [first.description]
    return [f"{label}: {line}" for label, line in first.details.labelled().items()]


def _state(message: Message) -> str:
    if message.firing:
        return "FIRING" if message.kind == "opened" else "STILL FIRING"
    return "REPLACED" if any(end.replaced for end in message.resolved) else "RESOLVED"


def _escape(text: str) -> str:
    return html.escape(text, quote=False)
