"""An alert store and its database session, with no thread, so that a test chooses when they meet."""

import time
from datetime import UTC, datetime, timedelta

from monitor.config.root import Config
from monitor.state.alert_store import AlertStore
from monitor.state.database import locate, open_engine
from monitor.state.session import DatabaseSession
from tests.alerts.timeline import MINUTE, found, model


class Replica:
    def __init__(self, url, folder=None, receiver=None, **target):
        self.engine = open_engine(locate(url, folder))
        self.session = DatabaseSession(self.engine, timedelta(days=30))
        self.alert_store = AlertStore(self.session.shared)
        receivers = {"hook": receiver or {"type": "webhook", "url": "http://127.0.0.1:1"}}
        models = {"fraud": model(**target), "spam": model(**target)}
        self.config = Config.model_validate({"models": models, "receivers": receivers})

    def sync(self):
        self.alert_store.settle(
            self.session.exchange(*self.alert_store.take_changes()), time.monotonic()
        )
        return self

    def see(self, status, name="fraud", elapsed=MINUTE):
        self.alert_store.record(self.config, name, found(status), datetime.now(UTC), elapsed)
        return self

    def send(self):
        """Deliver all that may go, and give each message's kind."""
        kinds = []
        while messages := self.sync().alert_store.sendable("hook"):
            self.alert_store.finish(messages[0])
            kinds.append(messages[0].kind)
        return kinds

    def die(self):
        self.session.close()
        self.engine.dispose()
