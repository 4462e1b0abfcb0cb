"""The state's tables. Their names have a prefix, because other programs may share the database."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    DateTime,
    Double,
    Index,
    Integer,
    MetaData,
    String,
    Table,
    Text,
    false,
)

REVISION = "0002"  # the latest migration. Knowing it saves importing Alembic at every start
VERSION_TABLE = "ontarget_version"

metadata = MetaData()


def _serial() -> Column[int]:
    return Column("position", BigInteger().with_variant(Integer, "sqlite"), primary_key=True)


# One row. Every write begins by updating it, which shuts out a leader that has been replaced.
lease = Table(
    "ontarget_lease",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("holder", String(32)),
    Column("backend", Integer),  # the holder's PostgreSQL process; NULL behind a pooler
    Column("expires", DateTime(timezone=True)),
    Column("generation", BigInteger, nullable=False),  # rises as the models or the outbox change
)
# The columns `state`, `message`, `silence`, `transition` and `delivery` hold the JSON of `records`.
models = Table(
    "ontarget_models",
    metadata,
    Column("model", Text, primary_key=True),
    Column("state", Text, nullable=False),
)
outbox = Table(
    "ontarget_outbox",
    metadata,
    _serial(),
    Column("id", String(32), nullable=False, unique=True),
    Column("message", Text, nullable=False),
)
# What a replica paged while it was cut off, for the leader to take over.
handovers = Table(
    "ontarget_handovers",
    metadata,
    _serial(),
    Column("model", Text, nullable=False),
    Column("state", Text, nullable=False),
)
# Commands write these without the lease.
silences = Table(
    "ontarget_silences",
    metadata,
    Column("id", String(32), primary_key=True),
    Column("ends_at", BigInteger, nullable=False),
    Column("silence", Text, nullable=False),
)
log = Table(
    "ontarget_log",
    metadata,
    _serial(),
    Column("at", BigInteger, nullable=False),
    Column("model", Text, nullable=False),
    Column("transition", Text, nullable=False),
    Index("ontarget_log_at", "at"),
    Index("ontarget_log_model", "model", "position"),
)
deliveries = Table(
    "ontarget_deliveries",
    metadata,
    _serial(),
    Column("at", BigInteger, nullable=False),
    Column("event", String(32), nullable=False),
    Column("receiver", Text, nullable=False),
    Column("status", String(16), nullable=False),
    Column("delivery", Text, nullable=False),
    Index("ontarget_deliveries_at", "at"),
    Index("ontarget_deliveries_event", "event"),
    Index("ontarget_deliveries_receiver", "receiver", "status", "at"),
)
points = Table(
    "ontarget_points",
    metadata,
    _serial(),
    Column("at", BigInteger, nullable=False),
    Column("model", Text, nullable=False),
    Column("target", Text, nullable=False),
    Column("value", Double),
    Column("lower", Double),
    Column("upper", Double),
    Column("status", String(16), nullable=False),
    Column("segment", Text, nullable=False, server_default=""),
    Column("after_gap", Boolean, nullable=False, server_default=false()),
    Column("target_breached", Boolean, nullable=False, server_default=false()),
    Index("ontarget_points_at", "at"),
    Index("ontarget_points_subject", "model", "target", "segment", "at"),
)
