from monitor.engines.dialects.base import EngineDialect
from monitor.engines.dialects.clickhouse import ClickHouse
from monitor.engines.dialects.postgres import Postgres
from monitor.engines.dialects.trino import Trino

DIALECTS: dict[str, EngineDialect] = {"postgresql": Postgres(), "clickhousedb": ClickHouse(), "trino": Trino()}
