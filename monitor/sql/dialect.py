"""The few spellings in which SQL engines differ. All other SQL is written once."""

from collections.abc import Mapping

from monitor.sql import quoting

SPACES = " \t\r\n\u00a0\u202f\u200b\ufeff"  # that are trimmed from a value
_MOST_TEXTS_SCANNED = 24  # beyond this, an enum's hash table is quicker than a list
_MOST_TEXTS_IN_AN_ENUM = 250  # beyond this, looking for a text among them costs more than a join
DRAWS = 2**32  # how many values `Dialect.draw` has


class Dialect:
    """DuckDB, which runs the ledger."""

    def text(self, value: str) -> str:
        return quoting.text(value)

    def number(self, value: float) -> str:
        return f"CAST('{float(value)!r}' AS DOUBLE)"

    def integer(self, expression: str) -> str:
        return f"CAST({expression} AS BIGINT)"

    def double(self, expression: str) -> str:
        return f"CAST({expression} AS DOUBLE)"

    def median(self, number: str) -> str:
        """An aggregate. In other engines it may be rough."""
        return f"median({number})"

    def divide(self, dividend: str, divisor: int) -> str:
        """Whole division of a number that is not negative."""
        return f"(({dividend}) // {divisor})"

    def as_float32(self, expression: str) -> str:
        return f"CAST(TRY_CAST({expression} AS REAL) AS DOUBLE)"

    def power(self, expression: str, exponent: int) -> str:
        """To an even power."""
        return " * ".join([f"({expression})"] * exponent)

    def draw(self, text: str) -> str:
        """The first 32 bits of the text's MD5: as good as random, and alike in every engine."""
        return f"CAST('0x' || left(md5({text}), 8) AS BIGINT)"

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

    # The functions over which canonical.py writes its rule.

    def string(self, expression: str) -> str:
        return f"CAST({expression} AS VARCHAR)"

    def is_finite(self, number: str) -> str:
        return f"isfinite({number})"

    def digits(self, number: str) -> str:
        """The shortest text that reads back as the same floating-point number."""
        return self.string(number)

    def whole(self, number: str) -> str:
        """The text of a floating-point number that has no fraction."""
        return self.string(f"TRY_CAST({number} AS HUGEINT)")

    def is_plain(self, text: str) -> str:
        """A quick test that passes only text in NFC, not empty and with no space around it."""
        wide = [self.text(space) for space in SPACES if not space.isascii()]
        padded = " OR ".join(f"prefix({text}, {each}) OR suffix({text}, {each})" for each in wide)
        is_tidy = f"NOT ({padded}) AND nfc_normalize({text}) = {text}"
        is_ascii = f"strlen({text}) = length({text})"
        return f"{text} >= '!' AND ({text})[-1] >= '!' AND ({is_ascii} OR ({is_tidy}))"

    def normalised(self, text: str) -> str:
        return f"nfc_normalize({text})"

    def trimmed(self, text: str, characters: str) -> str:
        return f"trim({text}, {self.text(characters)})"

    def before_point(self, text: str) -> str:
        return f"split_part({text}, '.', 1)"

    def matches(self, text: str, pattern: str) -> str:
        return f"regexp_matches({text}, {self.text(pattern)})"

    def replaced(self, text: str, pattern: str, *, keep_group: bool = False) -> str:
        """Without the pattern's matches, or with its first group in their place."""
        replacement = self.text(r"\1" * keep_group)
        return f"regexp_replace({text}, {self.text(pattern)}, {replacement}, 'g')"

    def lower_if_like(self, text: str, shape: str) -> str:
        """`shape` is a LIKE pattern without %. LIKE is slow here, so it is tried last."""
        may_change = f"strlen({text}) = {len(shape)} AND {text} <> lower({text})"
        return (
            f"CASE WHEN {may_change} AND {text} LIKE '{shape}' THEN lower({text}) ELSE {text} END"
        )
