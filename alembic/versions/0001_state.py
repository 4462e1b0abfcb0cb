"""Alert state, the outbox, the history and the leader's lease."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def serial() -> sa.Column[int]:
    return sa.Column(
        "position", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True
    )


def required(**columns: sa.types.TypeEngine) -> list[sa.Column]:
    return [sa.Column(name, kind, nullable=False) for name, kind in columns.items()]


def upgrade() -> None:
    lease = op.create_table(
        "ontarget_lease",
        sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("holder", sa.String(32)),
        sa.Column("backend", sa.Integer),
        sa.Column("expires", sa.DateTime(timezone=True)),
        *required(revision=sa.BigInteger()),
    )
    op.bulk_insert(lease, [{"id": 1, "revision": 0}])
    op.create_table(
        "ontarget_models", sa.Column("model", sa.Text, primary_key=True), *required(state=sa.Text())
    )
    op.create_table(
        "ontarget_outbox",
        serial(),
        *required(id=sa.String(32), message=sa.Text()),
        sa.UniqueConstraint("id"),
    )
    op.create_table("ontarget_handovers", serial(), *required(model=sa.Text(), state=sa.Text()))
    op.create_table(
        "ontarget_log",
        serial(),
        *required(at=sa.BigInteger(), model=sa.Text(), transition=sa.Text()),
    )
    op.create_index("ontarget_log_at", "ontarget_log", ["at"])
    op.create_index("ontarget_log_model", "ontarget_log", ["model", "position"])
    op.create_table(
        "ontarget_points",
        serial(),
        *required(at=sa.BigInteger(), model=sa.Text(), target=sa.Text(), status=sa.String(16)),
        *(sa.Column(name, sa.Double) for name in ("value", "lower", "upper")),
    )
    op.create_index("ontarget_points_at", "ontarget_points", ["at"])
    op.create_index("ontarget_points_model", "ontarget_points", ["model", "at"])
