"""The few spellings in which SQL engines differ. The join and the tally are otherwise written once, for all."""

from collections.abc import Mapping

from monitor.sql import quoting

_MOST_TEXTS_SCANNED = 24  # beyond this, an enum's hash table is quicker than a list
_MOST_TEXTS_IN_AN_ENUM = (
    250  # beyond this, checking that a text is among them costs more than a join
)


class Dialect:
    """DuckDB, which runs the ledger."""

    def text(self, value: str) -> str:
        return quoting.text(value)

    def number(self, value: float) -> str:
        return f"CAST('{float(value)!r}' AS DOUBLE)"

    def integer(self, expression: str) -> str:
        return f"CAST({expression} AS BIGINT)"

    def divide(self, dividend: str, divisor: int) -> str:
        """Whole division of a number that is not negative."""
        return f"(({dividend}) // {divisor})"

    def as_float32(self, expression: str) -> str:
        return f"CAST(TRY_CAST({expression} AS REAL) AS DOUBLE)"

    def power(self, expression: str, exponent: int) -> str:
        """To an even power."""
        return " * ".join([f"({expression})"] * exponent)

    def next_value(self, expression: str, window: str, otherwise: int) -> str:
        return f"lead({expression}, 1, {otherwise}) OVER ({window})"

    def lookup(self, expression: str, codes: Mapping[str, int]) -> str:
        """The small integer that a text stands for, or NULL."""
        if not codes:
            return "CAST(NULL AS SMALLINT)"
        texts = ", ".join(map(self.text, codes))
        if len(codes) > _MOST_TEXTS_IN_AN_ENUM:
            pairs = f"SELECT unnest([{texts}]) AS spelling, unnest({list(codes.values())}) AS code"
            return f"(SELECT CAST(code AS SMALLINT) FROM ({pairs}) WHERE spelling = {expression})"
        position = f"list_position([{texts}], {expression})"
        if len(codes) > _MOST_TEXTS_SCANNED:
            # A cast that fails is two hundred times slower, because it words an error.
            code = f"enum_code(TRY_CAST({expression} AS ENUM({texts})))"
            position = f"CASE WHEN {expression} IN ({texts}) THEN CAST({code} AS INTEGER) + 1 END"
        if list(codes.values()) == list(range(len(codes))):
            return f"CAST({position} - 1 AS SMALLINT)"
        return f"CAST({list(codes.values())} AS SMALLINT[])[{position}]"
