"""Slack's incoming webhooks."""

import html

from monitor.alerts.groups import Message
from monitor.config.service import Slack
from monitor.receivers.base import Transport, clip, headline, subject


class SlackTransport(Transport[Slack]):
    spacing = 1.0

    def send(self, message: Message) -> None:
        first = message.alerts[0]
        title = clip(f"[{_state(message)}, {first.severity}] {headline(message.alerts)}", 500)
        texts = [first.description if message.firing else message.resolved[0].reason]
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
            {"type": "plain_text", "text": clip(_escape(text), 3000), "emoji": False}
            for text in (title, *texts)
        ]
        blocks = [
            {"type": "section", "text": text}
            for text in (*sections, {"type": "mrkdwn", "text": footer})
        ]
        self.caller.call(
            "POST", self.settings.url.get_secret_value(), {"text": _escape(title), "blocks": blocks}
        )


def _state(message: Message) -> str:
    if message.firing:
        return "FIRING" if message.kind == "opened" else "STILL FIRING"
    return "REPLACED" if any(end.replaced for end in message.resolved) else "RESOLVED"


def _escape(text: str) -> str:
    return html.escape(text, quote=False)
