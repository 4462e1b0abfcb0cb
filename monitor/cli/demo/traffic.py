"""Simulated predictions, and labels that come seconds later, written to SQLite."""

import heapq
import random
import sqlite3
from datetime import UTC, datetime
from pathlib import Path

BROKEN_COUNTRY = "BR"
KEPT_SECONDS = 240  # the models' `history`

_PAYMENTS_A_SECOND = 100
_PAYMENTS_TO_A_TICKET = 10
_COUNTRIES = ("US", "US", "DE", "IN", "JP", BROKEN_COUNTRY)
_QUEUES = ("billing", "delivery", "returns", "account")
_THRESHOLD = 0.7  # the fraud model's
_RISK_SHAPE = 0.06, 0.12  # of a beta distribution: most payments are near 0 or 1
_CONFIDENCE_SHAPE = 2.5, 0.5  # most tickets are routed confidently
_BROKEN_RISK = 0.65, 0.9  # mostly above the threshold
_UNSCORED_SHARE = 0.004
_DIGITS = 4
# The shortest and longest delay of a label, in seconds. Flagged payments are reviewed first.
_FLAGGED_DELAY = 0.3, 1.5
_UNFLAGGED_DELAY = 1, 4
_TICKET_DELAY = 2, 8
_TABLES = {
    "fraud_scores": "score REAL, country TEXT",
    "fraud_labels": "label INTEGER",
    "routing_scores": "score REAL, queue TEXT",
    "routing_labels": "label TEXT",
}


class Traffic:
    """Payments for a fraud model and support tickets for a routing model."""

    def __init__(self, path: Path, start: float) -> None:
        self.broken = False  # while set, honest payments from one country score as fraud
        self._random = random.Random(0)
        self._start = start
        self._payments = 0
        # A heap of rows to write: their time, table, id and other columns.
        self._due: list[tuple[float, str, int, tuple[object, ...]]] = []
        self._db = sqlite3.connect(path, check_same_thread=False)
        self._db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF")
        for table, columns in _TABLES.items():
            self._db.execute(f"CREATE TABLE {table} (id INTEGER PRIMARY KEY, time TEXT, {columns})")
            self._db.execute(f"CREATE INDEX {table}_time ON {table} (time)")

    def advance(self, now: float) -> None:
        """Write what has happened up to `now`, and drop what no model reads any more."""
        payments = int((now - self._start) * _PAYMENTS_A_SECOND)
        # If the computer has slept, skip what is already too old to be read.
        first = max(self._payments, payments - KEPT_SECONDS * _PAYMENTS_A_SECOND)
        for number in range(first, payments):
            time = self._start + number / _PAYMENTS_A_SECOND
            self._payment(number, time)
            if number % _PAYMENTS_TO_A_TICKET == 0:
                self._ticket(number, time)
        self._payments = max(self._payments, payments)
        with self._db:
            while self._due and self._due[0][0] <= now:
                time, table, number, columns = heapq.heappop(self._due)
                row = (number, _stamp(time), *columns)
                self._db.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})", row)
            for table in _TABLES:
                self._db.execute(
                    f"DELETE FROM {table} WHERE time < ?", [_stamp(now - 2 * KEPT_SECONDS)]
                )

    def close(self) -> None:
        self._db.close()

    def _payment(self, number: int, time: float) -> None:
        draw = self._random
        country = draw.choice(_COUNTRIES)
        risk = draw.betavariate(*_RISK_SHAPE)
        fraud = draw.random() < risk  # so the scores are calibrated until something breaks
        if self.broken and country == BROKEN_COUNTRY and not fraud:
            risk = draw.uniform(*_BROKEN_RISK)
        score = None if draw.random() < _UNSCORED_SHARE else round(risk, _DIGITS)
        heapq.heappush(self._due, (time, "fraud_scores", number, (score, country)))
        delay = draw.uniform(*(_FLAGGED_DELAY if risk >= _THRESHOLD else _UNFLAGGED_DELAY))
        heapq.heappush(self._due, (time + delay, "fraud_labels", number, (fraud,)))

    def _ticket(self, number: int, time: float) -> None:
        draw = self._random
        queue, other = draw.sample(_QUEUES, 2)
        chance = 1 / len(_QUEUES)
        confidence = chance + (1 - chance) * draw.betavariate(*_CONFIDENCE_SHAPE)
        label = queue if draw.random() < confidence else other
        heapq.heappush(
            self._due, (time, "routing_scores", number, (round(confidence, _DIGITS), queue))
        )
        heapq.heappush(
            self._due, (time + draw.uniform(*_TICKET_DELAY), "routing_labels", number, (label,))
        )


def _stamp(time: float) -> str:
    return datetime.fromtimestamp(time, UTC).isoformat(timespec="milliseconds")
