"""Looks over the rows as they were read: which texts they hold, what is left out, and whether they make sense."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from monitor.config.model import Model
from monitor.core.errors import UserError
from monitor.core.times import MINUTE
from monitor.counts.vocabulary import MOST_SEGMENT_VALUES, Vocabulary, samples

MOST_TEXTS = 5000
FEWEST_RECURRING_IDS = 100
CLOCK_SKEW = 5 * MINUTE  # a live source is always a little ahead of an evaluation


@dataclass(frozen=True)
class Inventory:
    vocabulary: Vocabulary
    oldest: int | None = None  # prediction times
    newest: int | None = None
    rows: dict[str, int] = field(default_factory=dict)
    left_out: dict[str, int] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    checked: int | None = None


def census_query(relation: str, column: str, condition: str, weight: str = "count(*)") -> str:
    """NULL is left for `census` to drop: a filter would work out the column's expression twice."""
    return (
        f"SELECT {column} AS spelling, {weight} AS weight FROM {relation} r WHERE {condition}"
        f" GROUP BY {column} ORDER BY 2 DESC, 1 LIMIT {MOST_TEXTS}"
    )


def census(found: Iterable[Sequence[Any]]) -> dict[str, int]:
    return {text: weight for text, weight in found if text is not None}


def recency_weight(at: int) -> str:
    """A count that favours recent rows, so that segment values long gone give way to new ones."""
    return f"sum(1e0 / (1e0 + ({at} - t) / 864e8))"


def folding_notes(model: Model, censuses: Iterable[Collection[str]]) -> list[str]:
    return [
        f"The segment {column} has more than {MOST_SEGMENT_VALUES} values; the rarer ones are folded into (other)."
        for column, census in zip(model.segments, censuses, strict=True)
        if len(census) > MOST_SEGMENT_VALUES
    ]


def future_notes(predictions: int) -> list[str]:
    note = (
        f"{predictions:,} predictions are dated after the evaluation time and do not count yet. If their times are"
        " local, set predictions.timezone."
    )
    return [note] if predictions else []


def early_label_notes(model: Model, rows: Mapping[str, int], early: int) -> list[str]:
    """`early` labels were left out for being dated before their prediction."""
    labels = model.labels
    if not labels.time or labels.inline or labels.known_in_advance:
        return []
    remedy = "If the truth is rightly known beforehand, as in a golden set, set labels.known_in_advance: true."
    if rows["predictions"] and not rows["labels_read"]:
        return [f"No label is dated within the history. {remedy}"]
    # Where each repeat counts, some labels always belong to a prediction from before the history.
    expected = rows["labelled"] if model.predictions.repeats == "separate" else 0
    if not early or early < expected:
        return []
    return [
        f"Labels dated well before their prediction, as when ids start again: {early:,} left out. {remedy}"
    ]


def strange_labels(census: Mapping[str, int], vocabulary: Vocabulary) -> tuple[int, list[str]]:
    """How many labels are not understood, with a note if any."""
    strange = [text for text in census if text not in vocabulary.label_codes]
    rows = sum(census[text] for text in strange)
    return rows, [
        f"Labels such as {text[:60]!r} are in neither labels.positive nor labels.negative: {rows:,} left out."
        for text in strange[:1]
    ]


def unmatched_share(model: Model, inventory: Inventory, recent_share: Callable[[], float]) -> float:
    """Of the last week's labels, those whose prediction may lie further back than was read."""
    unmatched = inventory.left_out.get("label_without_prediction", 0)
    if not inventory.rows["labelled"]:
        return float(unmatched > 0 or model.labels.inline)
    return recent_share() if unmatched and model.labels.time else 0.0


def refuse_recurring_ids(model: Model, recurring: int, ids: int) -> None:
    if (
        model.predictions.repeats is None
        and recurring >= FEWEST_RECURRING_IDS
        and recurring > ids / 20
    ):
        raise UserError(
            f"{recurring:,} of {ids:,} ids recur more than an hour apart, so predictions.id"
            f" ({', '.join(model.predictions.id)}) seems to name a customer rather than a prediction. Name the columns"
            " that identify one prediction in `id`, or set predictions.repeats: `latest` keeps each id's latest row,"
            " `separate` counts every row."
        )


def refuse_unlike_ids(
    predicted: Iterable[Mapping[str, object]], labelled: Iterable[Mapping[str, object]]
) -> None:
    """For samples of two sides with no id in common. Ids spelt alike are only labels from before launch."""
    ours, theirs = (
        [str(row["id"]) for row in side if row.get("id") is not None]
        for side in (predicted, labelled)
    )
    if not ours or not theirs:
        return
    stems = _stem(ours), _stem(theirs)
    same_stem = stems[0].startswith(stems[1]) or stems[1].startswith(stems[0])
    if not same_stem or set(map(_shape, ours)).isdisjoint(map(_shape, theirs)):
        raise UserError(
            f"predictions and labels have no id in common, and spell them differently: predictions have"
            f" {samples(ours[:3])}; labels have {samples(theirs[:3])}. Check predictions.id and labels.id, or spell"
            " the ids alike in a query."
        )


def _stem(ids: list[str]) -> str:
    """The word that all the ids start with, such as `order-`."""
    word = re.match(r"[^\W\d_]{2,}[\W_]", ids[0])
    return word[0] if word and all(each.startswith(word[0]) for each in ids) else ""


def _shape(text: str) -> str:
    def kind(token: re.Match[str]) -> str:
        if token[0].isdigit():
            return "0" if token[0][0] == "0" and len(token[0]) > 1 else "9"
        return "A" if token[0].isupper() else "a"

    return re.sub(r"[^\W_]+", kind, text)
