"""DuckDB expressions that read a column as microseconds since 1970, in any session time zone."""

from monitor.core.times import DAY, SECOND
from monitor.sources.values import Column, number, trimmed
from monitor.sql import quoting

_NANOSECOND = 0.001  # in microseconds
# An epoch's size tells its unit: (from, below, microseconds in a unit). Each band starts in 1973.
EPOCH_BANDS = (
    (10**8, 10**10, SECOND),
    (10**11, 10**13, 1000),
    (10**14, 10**16, 1),
    (10**17, 9 * 10**18, _NANOSECOND),
)
_SPREADSHEET_DAYS = (36_526, 73_051)  # 2000 to 2100
_SPREADSHEET_1970 = 25_569
_YEAR_1700 = -98_615 * DAY  # %Y reads "26" as the year 26

_ZONED = ("WITH TIME ZONE", "TZ_NS")
_TO_THE_SECOND = "____-__-_____:__:__"
# As PostgreSQL and Python write it.
_WITH_OFFSET = r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:\.\d+)?[-+]\d\d(?::\d\d)?"
_YEAR_FIRST = r"^(\d{4})[-/.](\d\d?)[-/.](\d\d?)"
_CLOCK = r"[T ]+\d\d?:\d\d(?::\d\d(?:\.\d+)?)?"
_DAYS = ("%Y-%m-%d", "%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%b %d, %Y", "%B %d, %Y", "%b %d %Y")
_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p")
_SPELLED_OUT = (
    *(day + clock for day in _DAYS for clock in _CLOCKS),
    "%Y%m%dT%H%M%S",
    "%a %b %d %H:%M:%S %Y",
)
_SPELLED_OUT_IN_UTC = ("%Y%m%dT%H%M%SZ", "%a, %d %b %Y %H:%M:%S GMT")


def is_typed_time(column: Column) -> bool:
    return column.type.startswith(("TIMESTAMP", "DATE"))


def is_quickly_read(column: Column, zone: str) -> bool:
    """Whether it takes no parsing and no calendar."""
    zoned = column.type.endswith(_ZONED)
    return zoned or column.is_integer or (is_typed_time(column) and zone == "UTC")


def instant(column: Column, zone: str, time_format: str | None) -> str:
    """NULL if the value is no time. `zone` is that of the times which state none."""
    if column.type.endswith(_ZONED):
        return f"epoch_us(CAST({column.sql} AS TIMESTAMPTZ))"
    if is_typed_time(column):
        # Converting the earliest days that the types can hold, such as -infinity, would fail.
        time = f"""CASE WHEN {column.sql} < DATE '1700-01-01' THEN TIMESTAMP '1700-01-01'
            ELSE CAST({column.sql} AS TIMESTAMP) END"""
        return _local(time, zone)
    usual = _from_number(column, zone) if column.is_number else _from_text(column, zone)
    if time_format is None:
        return usual
    parsed = f"try_strptime({trimmed(column.as_text)}, {quoting.text(time_format)})"
    formatted = f"epoch_us({parsed})" if "%z" in time_format.lower() else _local(parsed, zone)
    return f"coalesce(CASE WHEN {formatted} > {_YEAR_1700} THEN {formatted} END, {usual})"


def _local(timestamp: str, zone: str) -> str:
    if zone == "UTC":
        return f"epoch_us({timestamp})"
    return f"epoch_us(timezone({quoting.text(zone)}, {timestamp}))"


def _parsed(text: str, formats: tuple[str, ...]) -> str:
    return f"try_strptime({text}, [{', '.join(map(quoting.text, formats))}])"


def _from_number(column: Column, zone: str) -> str:
    """An epoch in any unit, a spreadsheet's day number, or digits such as 20260310."""
    value = number(column)
    factor = f"CAST({value} AS DOUBLE)"
    if column.is_integer:
        value = column.sql
        factor = f"CAST({value} AS BIGINT)"
    epochs = []
    for low, high, unit in EPOCH_BANDS:
        scaled = f"{factor} * {unit}"
        if unit == _NANOSECOND:  # more digits than a DOUBLE holds
            scaled = f"TRY_CAST({column.as_text} AS BIGINT) // 1000"
        epochs.append(f"WHEN {value} >= {low} AND {value} < {high} THEN CAST({scaled} AS BIGINT)")
    first_day, last_day = _SPREADSHEET_DAYS
    seconds = f"CAST(({value} - {_SPREADSHEET_1970}) * {DAY / SECOND} AS BIGINT)"
    day = f"make_timestamp({seconds} * {SECOND})"
    digits = _parsed(f"CAST(TRY_CAST({value} AS BIGINT) AS VARCHAR)", ("%Y%m%d", "%Y%m%d%H%M%S"))
    return f"""CASE {" ".join(epochs)}
        WHEN {value} BETWEEN {first_day} AND {last_day} THEN {_local(day, zone)}
        WHEN {value} BETWEEN 19e6 AND 21e6 OR {value} BETWEEN 19e12 AND 21e12
            THEN {_local(digits, zone)} END"""


def _from_text(column: Column, zone: str) -> str:
    """DuckDB's cast gets only plain times: it misreads 01/02/03, and drops a PM or an offset."""
    text = column.as_text
    naive = f"TRY_CAST({text} AS TIMESTAMP)"
    plain_number = Column(f"TRY_CAST({text} AS DOUBLE)", "DOUBLE")
    return f"""CASE
        WHEN {text} LIKE '{_TO_THE_SECOND}' THEN {_local(naive, zone)}
        WHEN {text} LIKE '{_TO_THE_SECOND}%'
            AND (suffix({text}, 'Z') OR suffix({text}, '+00:00'))
            AND NOT contains({text}, ',') AND NOT contains({text}, 'M') THEN epoch_us({naive})
        WHEN regexp_full_match({text}, '{_WITH_OFFSET}')
            THEN epoch_us(TRY_CAST({text} AS TIMESTAMPTZ))
        WHEN {text} LIKE '{_TO_THE_SECOND}.%' AND TRY_CAST({text}[21:] AS UINTEGER) IS NOT NULL
            THEN {_local(naive, zone)}
        WHEN {plain_number.sql} IS NOT NULL THEN {_from_number(plain_number, zone)}
        WHEN {text} IS NOT NULL THEN {_from_untidy_text(text, zone)} END"""


def _from_untidy_text(text: str, zone: str) -> str:
    """The lambda gives the tidied text a name, so that it is worked out once."""
    dashed = rf"regexp_replace(upper({trimmed(text)}), '{_YEAR_FIRST}', '\1-\2-\3')"
    pointed = rf"regexp_replace({dashed}, '(:\d\d|^\d+),(\d)', '\1.\2')"
    offset = r"(:[\d.]+) *(?:UTC|GMT)?([-+]\d\d(?::?\d\d)?)(?: [A-Z]{3,4})?$"
    tidy = rf"regexp_replace({pointed}, '{offset}', '\1\2')"
    zoned = rf"{_YEAR_FIRST}{_CLOCK}(?:Z| UTC| GMT|[-+]\d\d(?::?\d\d)?)"
    return f"""list_transform([{tidy}], lambda v: CASE
        WHEN regexp_full_match(v, '{_YEAR_FIRST}(?:{_CLOCK})?')
            THEN {_local("TRY_CAST(v AS TIMESTAMP)", zone)}
        WHEN regexp_full_match(v, '{zoned}') THEN epoch_us(TRY_CAST(v AS TIMESTAMPTZ))
        WHEN regexp_matches(v, '[A-Z]') AND regexp_matches(v, '\\d{{4}}') THEN coalesce(
            {_local(_parsed("v", _SPELLED_OUT), zone)},
            epoch_us({_parsed("v", _SPELLED_OUT_IN_UTC)}))
        ELSE {_from_number(Column("TRY_CAST(v AS DOUBLE)", "DOUBLE"), zone)} END)[1]"""
