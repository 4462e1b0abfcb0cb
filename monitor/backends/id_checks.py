"""Refuses ids that would give misleading figures: those of customers, or spelt unlike."""

import re

from monitor.config.model import Model
from monitor.core.errors import UserError
from monitor.core.times import HOUR
from monitor.counts.vocabulary import samples

RECURRENCE_GAP = HOUR  # an id that is scored again sooner is taken to be a retry
FEWEST_RECURRING_IDS = 100  # fewer could be a batch that was run again
_TOLERATED_RECURRING_SHARE = 0.05
_QUOTED_IDS = 3


def refuse_recurring_ids(model: Model, recurring: int, ids: int) -> None:
    if model.predictions.repeats is not None:
        return
    if recurring < FEWEST_RECURRING_IDS or recurring <= _TOLERATED_RECURRING_SHARE * ids:
        return
    raise UserError(
        f"{recurring:,} of {ids:,} ids recur more than an hour apart, so predictions.id"
        f" ({', '.join(model.predictions.id)}) seems to name a customer rather than a prediction."
        " Name the columns that identify one prediction in `id`, or set predictions.repeats:"
        " `latest` keeps each id's latest row, `separate` counts every row."
    )


def refuse_unlike_ids(predicted: list[str], labelled: list[str], place: str) -> None:
    """For samples of two sides with no id in common. `place` names the label source.

    If they are spelt alike, the labels are only from before the model's launch.
    """
    if not predicted or not labelled:
        return
    shorter, longer = sorted([_prefix(predicted), _prefix(labelled)], key=len)
    shared_shapes = set(map(_shape, predicted)) & set(map(_shape, labelled))
    if longer.startswith(shorter) and shared_shapes:
        return
    raise UserError(
        f"predictions and {place} have no id in common, and spell them differently: predictions have"
        f" {samples(predicted[:_QUOTED_IDS])}; labels have {samples(labelled[:_QUOTED_IDS])}."
        f" Check predictions.id and {place}.id, or spell the ids alike in a query."
    )


def _prefix(ids: list[str]) -> str:
    """The word that all the ids start with, such as `order-`."""
    word = re.match(r"[^\W\d_]{2,}[\W_]", ids[0])
    if word and all(each.startswith(word[0]) for each in ids):
        return word[0]
    return ""


def _shape(text: str) -> str:
    """The id with one character for each word or number: `AB-007-x1` is `A-0-a`."""
    return re.sub(r"[^\W_]+", lambda token: _kind(token[0]), text)


def _kind(token: str) -> str:
    if not token.isdigit():
        return "A" if token.isupper() else "a"
    is_padded = token.startswith("0") and len(token) > 1
    return "0" if is_padded else "9"
