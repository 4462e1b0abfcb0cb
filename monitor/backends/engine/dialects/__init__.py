from monitor.backends.engine.dialects.base import EngineDialect
from monitor.backends.engine.dialects.clickhouse import ClickHouse
from monitor.backends.engine.dialects.postgres import Postgres
from monitor.backends.engine.dialects.trino import Trino

DIALECTS: dict[str, EngineDialect] = {
    "postgresql": Postgres(),
    "clickhousedb": ClickHouse(),
    "trino": Trino(),
}
