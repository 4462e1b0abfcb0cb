"""Turns the texts in a model's rows into small integers: what labels mean, its classes, its segment values."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches

from monitor.config.model import Labels, Model
from monitor.core.errors import UserError
from monitor.core.results import FOLDED_SEGMENT_VALUES, NO_SEGMENT_VALUE

MOST_CLASSES = 1000
MOST_SEGMENT_VALUES = 200
MOST_STRANGE_LABELS = 12
BINARY_CLASSES = ["negative", "positive"]
_USUAL_SPELLINGS = (("0", "false", "no", "f", "n"), ("1", "true", "yes", "t", "y"))

Census = Mapping[str, int]  # rows by text


@dataclass(frozen=True)
class Vocabulary:
    classes: list[str]
    label_codes: dict[str, int] = field(default_factory=dict)  # a text that is not here is no label
    predicted_codes: dict[str, int] = field(default_factory=dict)
    segment_values: list[list[str]] = field(default_factory=list)  # for each segment column
    centre: float = (
        0  # regression: about the mean label, taken off before squaring to keep precision
    )
    folded_values: list[list[str]] = field(
        default_factory=list
    )  # for each segment column: see folding.py
    strange_labels: list[str] = field(
        default_factory=list
    )  # the commonest texts that are no label: see unusable.py

    def segment_names(self, column: int, *, unfolded: bool = False) -> list[str]:
        """By code. The two after the kept values stand for a missing value and for all the rest.

        The folded values come last. Unless `unfolded`, they are among the rest.
        """
        folded = self.folded_values[column] if unfolded and self.folded_values else []
        return [*self.segment_values[column], NO_SEGMENT_VALUE, FOLDED_SEGMENT_VALUES, *folded]

    def segment_codes(self, column: int) -> dict[str, int]:
        names = self.segment_names(column, unfolded=True)
        return {name: code for code, name in enumerate(names) if is_nameable(name)}

    def class_code(self, name: str) -> int | None:
        wanted = _folded(name)
        return next(
            (code for code, known in enumerate(self.classes) if _folded(known) == wanted), None
        )


def build_vocabulary(
    model: Model,
    labels: Census,
    predicted: Census,
    segments: Iterable[Census],
    pinned: Collection[tuple[str, str]] = (),
    centre: float = 0,
) -> Vocabulary:
    """`pinned` holds the (segment, value) pairs that keep their place however rare they are."""
    kept = [
        _commonest(census, {value for segment, value in pinned if segment == column})
        for column, census in zip(model.segments, segments, strict=True)
    ]
    if model.task == "regression":  # whose `labels` are the faults of those that could not be read
        return Vocabulary(
            ["answered"], segment_values=kept, centre=centre, strange_labels=_strange(labels, {})
        )
    if model.task == "multiclass":
        return _multiclass(model, labels, predicted, kept)
    label_codes = _binary_codes(model.labels, labels, "labels.label")
    return Vocabulary(
        BINARY_CLASSES,
        label_codes,
        _binary_codes(model.labels, predicted, "predictions.predicted"),
        kept,
        strange_labels=_strange(labels, label_codes),
    )


def samples(texts: Iterable[str]) -> str:
    return ", ".join(repr(text[:60]) for text in list(texts)[:5])


def is_nameable(segment_value: str) -> bool:
    return (
        segment_value not in (NO_SEGMENT_VALUE, FOLDED_SEGMENT_VALUES) and "\0" not in segment_value
    )


def _by_frequency(census: Census) -> list[str]:
    return sorted(census, key=lambda text: (-census[text], text))


def _strange(census: Census, codes: Collection[str]) -> list[str]:
    return [text for text in _by_frequency(census) if text not in codes and "\0" not in text][
        :MOST_STRANGE_LABELS
    ]


def _commonest(census: Census, pinned: Collection[str]) -> list[str]:
    commonest = list(filter(is_nameable, _by_frequency(census)))[:MOST_SEGMENT_VALUES]
    return sorted({*commonest, *filter(is_nameable, pinned)})


def _folded(text: str) -> str:
    whole, point, fraction = text.strip().partition(".")
    return (
        whole
        if point and whole.lstrip("-").isdigit() and not fraction.strip("0")
        else text.strip().casefold()
    )


def _binary_meanings(labels: Labels) -> dict[str, int]:
    declared = {
        _folded(text): code
        for code, texts in enumerate((labels.negative, labels.positive))
        for text in texts
    }
    # With `positive: 0` the usual spellings all turn round.
    turned = any(text in _USUAL_SPELLINGS[1 - code] for text, code in declared.items())
    usual = {text: code ^ turned for code, texts in enumerate(_USUAL_SPELLINGS) for text in texts}
    return {"negative": 0, "positive": 1} | usual | declared


def _binary_codes(labels: Labels, census: Census, setting: str) -> dict[str, int]:
    meanings = _binary_meanings(labels)
    codes = {text: meanings[_folded(text)] for text in sorted(census) if _folded(text) in meanings}
    strange = [text for text in _by_frequency(census) if text not in codes]
    seen = set(codes.values())
    if not strange or len(seen) == 2:
        return codes
    declared = (labels.negative, labels.positive)
    unseen = [side for side in (0, 1) if side not in seen]
    resembles_declared = any(
        get_close_matches(
            _folded(text), [_folded(name) for side in unseen for name in declared[side]]
        )
        for text in strange[:20]
    )
    if seen and all(declared) and not resembles_declared:
        return codes
    only_one_other = len({_folded(text) for text in strange}) == 1
    if seen and only_one_other and declared[1 - unseen[0]] and not declared[unseen[0]]:
        return codes | dict.fromkeys(sorted(strange), unseen[0])
    if (
        seen
        and not resembles_declared
        and sum(census[text] for text in strange) < min(3, sum(census.values()) / 20)
    ):
        return codes
    raise UserError(
        f"{setting} holds {samples(strange)}, and no value that means {' or '.join(BINARY_CLASSES[s] for s in unseen)}."
        " Say what the values mean with labels.positive and labels.negative, or set the model's task."
    )


def _multiclass(
    model: Model, labels: Census, predicted: Census, segment_values: list[list[str]]
) -> Vocabulary:
    default = model.labels.default
    declared = [
        *(model.predictions.probabilities or ()),
        *([default] if default not in (None, "predicted") else []),
    ]
    names: dict[str, str] = {}
    for text in [*declared, *_by_frequency(predicted), *_by_frequency(labels)]:
        names.setdefault(_folded(str(text)), str(text))
    # Two classes that the model itself tells apart by letter case stay apart.
    alike = Counter(map(_folded, predicted))
    classes = sorted(
        {
            *names.values(),
            *(text for text in predicted if alike[_folded(text)] > 1 and text in labels),
        }
    )
    if len(classes) > MOST_CLASSES:
        raise UserError(
            f"there are more than {MOST_CLASSES:,} classes, such as {samples(classes)}. Check that"
            " predictions.predicted and labels.label name columns of classes, or set task: regression."
        )
    position = {name: code for code, name in enumerate(classes)}

    def codes(census: Census) -> dict[str, int]:
        return {text: position.get(text, position[names[_folded(text)]]) for text in sorted(census)}

    label_codes, predicted_codes = codes(labels), codes(predicted)
    offered = {
        *predicted_codes.values(),
        *(position[names[_folded(str(text))]] for text in declared),
    }
    if (
        labels
        and predicted
        and offered.isdisjoint(label_codes.values())
        and max(len(labels), len(predicted)) > 1
    ):
        raise UserError(
            f"predictions and labels have no class in common: predictions say {samples(_by_frequency(predicted))};"
            f" labels say {samples(_by_frequency(labels))}. Check predictions.predicted (or probabilities) and"
            " labels.label, or spell the classes alike in a query."
        )
    return Vocabulary(classes, label_codes, predicted_codes, segment_values)
