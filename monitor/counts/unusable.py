"""The codes of a joined row's `unusable` column: why a label that was given does not count."""

from monitor.counts.vocabulary import LONGEST_QUOTE, MOST_STRANGE_LABELS, Vocabulary

USABLE, RETRACTED, DISPUTED, UNQUOTED, FIRST_QUOTED = range(5)
CODES = FIRST_QUOTED + MOST_STRANGE_LABELS
UNREADABLE = "label: "  # how a source's `fault` begins when the label is at fault


def quoted_codes(vocabulary: Vocabulary) -> dict[str, int]:
    """The commonest texts that are no label have a code each. The rest share UNQUOTED."""
    return dict(zip(vocabulary.strange_labels, range(FIRST_QUOTED, CODES), strict=False))


def described(code: int, vocabulary: Vocabulary) -> str:
    if code == DISPUTED:
        return "disputed"
    if code == UNQUOTED:
        return "other values"
    text = vocabulary.strange_labels[code - FIRST_QUOTED]
    if not vocabulary.label_codes and text.startswith(UNREADABLE):
        return f"{text.removeprefix(UNREADABLE)[:LONGEST_QUOTE]!r} (unreadable)"
    return f"{text[:LONGEST_QUOTE]!r} (not understood)"
