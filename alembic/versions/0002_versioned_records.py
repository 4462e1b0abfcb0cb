"""Turns the JSON of the first release's classes into versioned records.

It adds silences, deliveries and the charts of segments.
It imports nothing of ontarget, so that it keeps working when that changes.
"""

import json
import re
from collections.abc import Callable
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

Json = dict[str, Any]

BATCH = 1000  # rows in memory at once; the log may be long
# As in "precision is 50.0% ..., against a target of at least 90.0% over 24h".
GOAL = re.compile(r"against a target of at (least|most) (-?[\d,.]+(?:e[+-]\d+)?)(%?) over (\w+)")
LATEST_CHARTED = sa.text("""
    SELECT target FROM ontarget_points
    WHERE model = :model AND at = (SELECT max(at) FROM ontarget_points WHERE model = :model)
""")


def upgrade() -> None:
    # A replica of the first release that is still running reads this column in every transaction.
    # Without it, that replica can neither hold the lease, nor misread or write a record.
    op.execute("ALTER TABLE ontarget_lease RENAME COLUMN revision TO generation")
    convert("ontarget_models", "model", "state", model_state)
    convert("ontarget_handovers", "position", "state", model_state)
    convert("ontarget_outbox", "position", "message", message)
    convert("ontarget_log", "position", "transition", lambda old: {"transition": transition(old)})
    op.create_table(
        "ontarget_silences",
        sa.Column("id", sa.String(32), primary_key=True),
        sa.Column("ends_at", sa.BigInteger, nullable=False),
        sa.Column("silence", sa.Text, nullable=False),
    )
    add_deliveries()
    extend_points()


def add_deliveries() -> None:
    name = "ontarget_deliveries"
    op.create_table(
        name,
        sa.Column("position", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        sa.Column("at", sa.BigInteger, nullable=False),
        sa.Column("event", sa.String(32), nullable=False),
        sa.Column("receiver", sa.Text, nullable=False),
        sa.Column("status", sa.String(16), nullable=False),
        sa.Column("delivery", sa.Text, nullable=False),
    )
    op.create_index(f"{name}_at", name, ["at"])
    op.create_index(f"{name}_event", name, ["event"])
    op.create_index(f"{name}_receiver", name, ["receiver", "status", "at"])


def extend_points() -> None:
    name = "ontarget_points"
    op.add_column(name, sa.Column("segment", sa.Text, nullable=False, server_default=""))
    for flag in ("after_gap", "target_breached"):
        op.add_column(name, sa.Column(flag, sa.Boolean, nullable=False, server_default=sa.false()))
    op.execute(f"UPDATE {name} SET target_breached = true WHERE status = 'breached'")
    op.drop_index(f"{name}_model", name)
    op.create_index(f"{name}_subject", name, ["model", "target", "segment", "at"])


def convert(name: str, key: str, column: str, translate: Callable[[Json], Json]) -> None:
    connection = op.get_bind()
    table = sa.table(name, sa.column(key), sa.column(column))
    update = sa.text(f"UPDATE {name} SET {column} = :record WHERE {key} = :key")
    first_batch = sa.select(table).order_by(table.c[key]).limit(BATCH)
    rows = connection.execute(first_batch).all()
    while rows:
        records = [
            {"key": value, "record": json.dumps({"version": 1} | translate(json.loads(text)))}
            for value, text in rows
        ]
        connection.execute(update, records)
        rows = connection.execute(first_batch.where(table.c[key] > rows[-1][0])).all()


def model_state(old: Json) -> Json:
    alerts = [alert(each) for each in old["alerting"]["alerts"]]
    judged = old["alerting"]["judged"]
    prediction_lag, label_lag = old["alerting"]["patience"]
    return {
        "alerts": alerts,
        "groups": [group(each) for each in old["pages"]],
        "judged_targets": judged,
        "targets": targets(alerts, judged),
        "usual_prediction_lag": prediction_lag,
        "usual_label_lag": label_lag,
    }


def group(old: Json) -> Json:
    return {
        "key": old["key"],
        "opened_at": old["opened_at"],
        "alerts": [alert(each) for each in old["alerts"]],
        "notified": {
            receiver: {"destination": destination, "at": at}
            for receiver, (destination, at) in old["told"].items()
        },
    }


def message(old: Json) -> Json:
    new = dict(old)
    new["group"] = new.pop("page")
    new["firing"] = [alert(each) for each in old["firing"]]
    new["resolved"] = [transition(each) for each in old["resolved"]]
    return new


def transition(old: Json) -> Json:
    return old | {"alert": alert(old["alert"])}


def alert(old: Json) -> Json:
    new = dict(old)
    new.update(zip(("name", "target", "segment", "segment_value"), new.pop("key"), strict=True))
    new["pending_for"] = new.pop("waited")
    return new


def targets(alerts: list[Json], judged: list[str]) -> list[Json]:
    """What the targets judged, so that one that is renamed in the same restart keeps its page.

    That was not stored, but an alert's description spells it out. Other targets are listed by name
    alone, so that none of them is taken for the new name of one that was removed.
    """
    if not alerts:
        return []
    charted = op.get_bind().scalars(LATEST_CHARTED, {"model": alerts[0]["model"]})
    names = {*judged, *charted, *(each["target"] for each in alerts if each["target"])}
    segments = dict.fromkeys([None, *(each["segment"] for each in alerts)])
    described = {each["target"]: found for each in alerts if (found := described_target(each))}
    unknown = {
        "metric": "",
        "of_class": None,
        "bound": "",
        "window": "",
        "limit": 0.0,
        "severity": "critical",
    }
    return [
        {"name": name, "segment": segment} | described.get(name, unknown)
        for name in sorted(names)
        for segment in segments
    ]


def described_target(alert: Json) -> Json | None:
    goal = GOAL.search(alert["description"])
    if goal is None or alert["metric"] is None:
        return None
    direction, number, percent, window = goal.groups()
    limit = float(number.replace(",", ""))
    if percent:
        limit = round(limit / 100, 6)
    place = f" for {alert['segment']} {alert['segment_value']}" if alert["segment"] else ""
    of_class = re.match(rf"\w+ of class (.+?){re.escape(place)} is ", alert["description"])
    return {
        "metric": alert["metric"],
        "of_class": of_class and of_class[1],
        "bound": {"least": "min", "most": "max"}[direction],
        "window": window,
        "limit": limit,
        "severity": alert["severity"],
    }
