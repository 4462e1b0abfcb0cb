"""DuckDB expressions that read a column as microseconds since 1970. None depends on the session's time zone."""

from monitor.core.times import DAY, SECOND
from monitor.sources.values import Column, number, trimmed
from monitor.sql import quoting

# An epoch's size tells its unit: (from, below, microseconds in one unit). Each band starts in 1973.
EPOCH_BANDS = (
    (10**8, 10**10, SECOND),
    (10**11, 10**13, 1000),
    (10**14, 10**16, 1),
    (10**17, 9 * 10**18, 0.001),
)
_SPREADSHEET_DAYS = (36_526, 73_051)  # 2000 to 2100
_SPREADSHEET_1970 = 25_569
_YEAR_1700 = -98_615 * DAY  # %Y reads "26" as the year 26

_ZONED = ("WITH TIME ZONE", "TZ_NS")
_SECONDS = "____-__-_____:__:__"
_WITH_OFFSET = r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:\.\d+)?[-+]\d\d(?::\d\d)?"  # as PostgreSQL and Python write it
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
    if column.type.endswith(_ZONED):
        return f"epoch_us(CAST({column.sql} AS TIMESTAMPTZ))"
    if is_typed_time(column):
        # PostgreSQL's `infinity` arrives as a day so long ago that converting it would fail.
        time = f"CAST({column.sql} AS TIMESTAMP)"
        return _local(
            f"CASE WHEN {column.sql} < DATE '1700-01-01' THEN TIMESTAMP '1700-01-01' ELSE {time} END",
            zone,
        )
    usual = _from_number(column, zone) if column.is_number else _from_text(column, zone)
    if time_format is None:
        return usual
    parsed = f"try_strptime({trimmed(column.as_text)}, {quoting.text(time_format)})"
    formatted = f"epoch_us({parsed})" if "%z" in time_format.lower() else _local(parsed, zone)
    return f"coalesce(CASE WHEN {formatted} > {_YEAR_1700} THEN {formatted} END, {usual})"


def _local(timestamp: str, zone: str) -> str:
    return (
        f"epoch_us({timestamp})"
        if zone == "UTC"
        else f"epoch_us(timezone({quoting.text(zone)}, {timestamp}))"
    )


def _parsed(text: str, formats: tuple[str, ...]) -> str:
    return f"try_strptime({text}, [{', '.join(map(quoting.text, formats))}])"


def _from_number(column: Column, zone: str) -> str:
    value = column.sql if column.is_integer else number(column)
    scaled = {
        unit: f"CAST({value} AS {'BIGINT' if column.is_integer else 'DOUBLE'}) * {unit}"
        for *_, unit in EPOCH_BANDS
    }
    scaled[0.001] = f"TRY_CAST({column.as_text} AS BIGINT) // 1000"
    epochs = " ".join(
        f"WHEN {value} >= {low} AND {value} < {high} THEN CAST({scaled[unit]} AS BIGINT)"
        for low, high, unit in EPOCH_BANDS
    )
    day = f"make_timestamp(CAST(({value} - {_SPREADSHEET_1970}) * {DAY / SECOND} AS BIGINT) * {SECOND})"
    digits = _parsed(f"CAST(TRY_CAST({value} AS BIGINT) AS VARCHAR)", ("%Y%m%d", "%Y%m%d%H%M%S"))
    return f"""CASE {epochs}
        WHEN {value} BETWEEN {_SPREADSHEET_DAYS[0]} AND {_SPREADSHEET_DAYS[1]} THEN {_local(day, zone)}
        WHEN {value} BETWEEN 19e6 AND 21e6 OR {value} BETWEEN 19e12 AND 21e12 THEN {_local(digits, zone)} END"""


def _from_text(column: Column, zone: str) -> str:
    """DuckDB's own cast reads 01/02/03 as the year 1 and drops a PM or an offset, so it gets only plain times."""
    text = column.as_text
    naive = f"TRY_CAST({text} AS TIMESTAMP)"
    plain_number = Column(f"TRY_CAST({text} AS DOUBLE)", "DOUBLE")
    return f"""CASE
        WHEN {text} LIKE '{_SECONDS}' THEN {_local(naive, zone)}
        WHEN {text} LIKE '{_SECONDS}%' AND (suffix({text}, 'Z') OR suffix({text}, '+00:00'))
            AND NOT contains({text}, ',') AND NOT contains({text}, 'M') THEN epoch_us({naive})
        WHEN regexp_full_match({text}, '{_WITH_OFFSET}') THEN epoch_us(TRY_CAST({text} AS TIMESTAMPTZ))
        WHEN {text} LIKE '{_SECONDS}.%' AND TRY_CAST({text}[21:] AS UINTEGER) IS NOT NULL THEN {_local(naive, zone)}
        WHEN {plain_number.sql} IS NOT NULL THEN {_from_number(plain_number, zone)}
        WHEN {text} IS NOT NULL THEN {_from_untidy_text(text, zone)} END"""


def _from_untidy_text(text: str, zone: str) -> str:
    """The lambda gives the tidied text a name, so that it is worked out once."""
    dashed = rf"regexp_replace(upper({trimmed(text)}), '{_YEAR_FIRST}', '\1-\2-\3')"
    pointed = rf"regexp_replace({dashed}, '(:\d\d|^\d+),(\d)', '\1.\2')"
    tidy = rf"regexp_replace({pointed}, '(:[\d.]+) *(?:UTC|GMT)?([-+]\d\d(?::?\d\d)?)(?: [A-Z]{{3,4}})?$', '\1\2')"
    zoned = rf"{_YEAR_FIRST}{_CLOCK}(?:Z| UTC| GMT|[-+]\d\d(?::?\d\d)?)"
    return f"""list_transform([{tidy}], lambda v: CASE
        WHEN regexp_full_match(v, '{_YEAR_FIRST}(?:{_CLOCK})?') THEN {_local("TRY_CAST(v AS TIMESTAMP)", zone)}
        WHEN regexp_full_match(v, '{zoned}') THEN epoch_us(TRY_CAST(v AS TIMESTAMPTZ))
        WHEN regexp_matches(v, '[A-Z]') AND regexp_matches(v, '\\d{{4}}') THEN coalesce(
            {_local(_parsed("v", _SPELLED_OUT), zone)}, epoch_us({_parsed("v", _SPELLED_OUT_IN_UTC)}))
        ELSE {_from_number(Column("TRY_CAST(v AS DOUBLE)", "DOUBLE"), zone)} END)[1]"""
