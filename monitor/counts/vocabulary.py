"""Turns the texts in a model's rows into small integers: labels, classes and segment values."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches

from monitor.config.model import Labels, Model
from monitor.core.errors import UserError
from monitor.core.results import FOLDED_SEGMENT_VALUES, NO_SEGMENT_VALUE
from monitor.core.tags import HAS_TAG, HAS_UNSCORED_TAG, PAIR_LABEL_CODES
from monitor.sql.checked import FALSE_AND_TRUE

MOST_CLASSES = 1000  # a column with more is likely to hold ids or numbers
MOST_SEGMENT_VALUES = 200  # in one column; each takes its own figures and gauges
MOST_STRANGE_LABELS = 12  # with the other codes in unusable.py, they fill four bits
LONGEST_QUOTE = 60  # characters of a user's text in a message
BINARY_CLASSES = ["negative", "positive"]
ANOTHER_CLASS = "(another class)"  # the truth of a multiclass row that is only known to be wrong
# The codes of labels from `correct`, until the join turns them into classes.
WRONG = 2 * MOST_CLASSES
RIGHT = WRONG + 1
_MOST_SAMPLES = 5  # in a message
_MOST_CHECKED_FOR_TYPOS = 20  # texts, since each comparison is slow
# Unknown texts on fewer rows than both of these are strays, and not the other class.
_FEWEST_OF_A_CLASS = 3
_RAREST_CLASS = 0.05

RowsByText = Mapping[str, int]


@dataclass(frozen=True)
class Vocabulary:
    """The code of each text that a model's rows hold."""

    classes: list[str]
    # Of the only label source, or the last. A text that is not here is no label.
    label_codes: dict[str, int] = field(default_factory=dict)
    predicted_codes: dict[str, int] = field(default_factory=dict)
    segment_values: list[list[str]] = field(default_factory=list)  # for each segment column
    # Regression: about the mean label, taken off before squaring to keep precision.
    centre: float = 0
    # For each segment column, values that are shown as (other) but have codes of their own.
    folded_values: list[list[str]] = field(default_factory=list)
    # The commonest texts that are no label: see unusable.py.
    strange_labels: list[str] = field(default_factory=list)
    earlier_label_codes: list[dict[str, int]] = field(default_factory=list)  # of the other sources

    @property
    def source_codes(self) -> list[dict[str, int]]:
        """The label codes of each label source."""
        return [*self.earlier_label_codes, self.label_codes]

    @property
    def another_class(self) -> int:
        """The code of ANOTHER_CLASS, in a model that has it."""
        return len(self.classes) - 1

    # The versions that score the same ids as others: see versions.py.
    paired_versions: list[str] = field(default_factory=list)

    def segment_names(self, column: int, *, unfolded: bool = False) -> list[str]:
        """By code. The two after the kept values stand for a missing value and for all the rest.

        The folded values come last. Unless `unfolded`, they are among the rest.
        """
        folded = self.folded_values[column] if unfolded and self.folded_values else []
        return [*self.segment_values[column], NO_SEGMENT_VALUE, FOLDED_SEGMENT_VALUES, *folded]

    def segment_codes(self, column: int) -> dict[str, int]:
        names = self.segment_names(column, unfolded=True)
        return {name: code for code, name in enumerate(names) if is_nameable(name)}

    def codes_spelt_like(self, column: int, values: Iterable[str]) -> list[int]:
        """The codes of these segment values, in any letter case."""
        wanted = set(map(_normalised, values))
        names = self.segment_names(column, unfolded=True)
        return [code for code, name in enumerate(names) if _normalised(name) in wanted]

    def tags(self, model: Model) -> int:
        """How many joined rows stand for one of the source's: see core/tags.py."""
        return max(len(self.segment_values[0]), 1) if model.is_multilabel else 1

    def class_code(self, name: str) -> int | None:
        for code, known in enumerate(self.classes):
            if _normalised(known) == _normalised(name):
                return code
        return None


def build_vocabulary(
    model: Model,
    labels: Sequence[RowsByText],
    predicted: RowsByText,
    segments: Iterable[RowsByText],
    pinned: Collection[tuple[str, str]] = (),
    centre: float = 0,
) -> Vocabulary:
    """`labels` are by label source.

    `pinned` holds the (segment, value) pairs that keep their place however rare they are.
    """
    kept = [
        _commonest(rows_by_text, {value for segment, value in pinned if segment == column})
        for column, rows_by_text in zip(model.segments, segments, strict=True)
    ]
    if model.task == "regression":  # whose `labels` are the faults of those that could not be read
        return Vocabulary(
            ["answered"], segment_values=kept, centre=centre, strange_labels=_strange(labels, [{}])
        )
    if model.task == "multiclass":
        named = _multiclass(model, labels, predicted)
    else:
        spellings = _spellings_of_decisions(model)
        decided = _binary_codes(spellings, predicted, "predictions.predicted")
        named = Vocabulary(BINARY_CLASSES, predicted_codes=decided)
    codes = [
        _label_codes(model, entry, texts, named.label_codes) for entry, texts in enumerate(labels)
    ]
    return replace(
        named,
        label_codes=codes[-1],
        earlier_label_codes=codes[:-1],
        segment_values=kept,
        strange_labels=_strange(labels, codes),
    )


def samples(texts: Iterable[str]) -> str:
    return ", ".join(repr(text[:LONGEST_QUOTE]) for text in list(texts)[:_MOST_SAMPLES])


def is_nameable(segment_value: str) -> bool:
    reserved = (NO_SEGMENT_VALUE, FOLDED_SEGMENT_VALUES)
    return segment_value not in reserved and "\0" not in segment_value


def _by_frequency(rows_by_text: RowsByText) -> list[str]:
    return sorted(rows_by_text, key=lambda text: (-rows_by_text[text], text))


def _strange(labels: Sequence[RowsByText], codes: Sequence[Collection[str]]) -> list[str]:
    """Both are by label source."""
    unknown: Counter[str] = Counter()
    for rows_by_text, known in zip(labels, codes, strict=True):
        unknown.update({text: rows for text, rows in rows_by_text.items() if text not in known})
    return [text for text in _by_frequency(unknown) if "\0" not in text][:MOST_STRANGE_LABELS]


def _commonest(rows_by_text: RowsByText, pinned: Collection[str]) -> list[str]:
    commonest = list(filter(is_nameable, _by_frequency(rows_by_text)))[:MOST_SEGMENT_VALUES]
    return sorted({*commonest, *filter(is_nameable, pinned)})


def _normalised(text: str) -> str:
    """One spelling for texts that differ in letter case or spaces, or as 1 and 1.0 do."""
    whole, point, fraction = text.strip().partition(".")
    if point and whole.lstrip("-").isdigit() and not fraction.strip("0"):
        return whole
    return text.strip().casefold()


def _binary_meanings(labels: Labels) -> dict[str, int]:
    declared = {_normalised(text): 0 for text in labels.negative}
    declared |= {_normalised(text): 1 for text in labels.positive}
    # With `positive: 0` the usual spellings all change sides.
    swapped = any(text in FALSE_AND_TRUE[1 - code] for text, code in declared.items())
    spellings = FALSE_AND_TRUE[::-1] if swapped else FALSE_AND_TRUE
    usual = {text: code for code, texts in enumerate(spellings) for text in texts}
    return {"negative": 0, "positive": 1} | usual | declared


def _label_codes(
    model: Model, entry: int, rows_by_text: RowsByText, class_codes: Mapping[str, int]
) -> dict[str, int]:
    """`class_codes` are those of a multiclass model, whose sources all share them."""
    source = model.label_sources[entry]
    place = model.label_place(entry)
    if model.is_multilabel:
        return _tag_codes(rows_by_text, place)
    if source.correct:
        codes = _binary_codes(source, rows_by_text, f"{place}.correct", place)
        return {text: RIGHT if code else WRONG for text, code in codes.items()}
    if model.task == "binary":
        return _binary_codes(source, rows_by_text, f"{place}.label", place)
    return {text: class_codes[text] for text in sorted(rows_by_text)}


def _tag_codes(rows_by_text: RowsByText, place: str) -> dict[str, int]:
    """Labels that are no list are left out, unless they may be how all tags are written."""
    strange = [text for text in _by_frequency(rows_by_text) if text not in PAIR_LABEL_CODES]
    strange_rows = sum(rows_by_text[text] for text in strange)
    if strange and (
        HAS_TAG not in rows_by_text or strange_rows > _RAREST_CLASS * sum(rows_by_text.values())
    ):
        raise UserError(
            f"{place}.label holds {samples(strange)}, and a multilabel model needs a list of tags:"
            ' an array, or JSON text such as ["spam", "abuse"], with [] for no tags.'
        )
    if HAS_UNSCORED_TAG in rows_by_text and HAS_TAG not in rows_by_text:
        raise UserError(
            f"{place}.label lists none of the tags in predictions.probabilities. List each tag by"
            " its name, not by its position or as 0 and 1, and spell the names alike."
        )
    return dict(PAIR_LABEL_CODES)


def _spellings_of_decisions(model: Model) -> Labels:
    """Decisions are spelt as labels are. One of several sources cannot make 0 mean positive."""
    if not model.has_label_list and not model.labels.correct:
        return model.labels
    sources = model.label_sources
    usual = {text for texts in FALSE_AND_TRUE for text in texts}

    def words(spellings: Iterable[tuple[str, ...]]) -> tuple[str, ...]:
        return tuple(text for each in spellings for text in each if _normalised(text) not in usual)

    return Labels(
        positive=words(source.positive for source in sources),
        negative=words(source.negative for source in sources),
    )


def _binary_codes(
    labels: Labels, rows_by_text: RowsByText, setting: str, place: str = "labels"
) -> dict[str, int]:
    """Unknown texts are left out, unless they may be the class that no known text means."""
    meanings = _binary_meanings(labels)
    codes = {
        text: meanings[_normalised(text)]
        for text in sorted(rows_by_text)
        if _normalised(text) in meanings
    }
    unknown = [text for text in _by_frequency(rows_by_text) if text not in codes]
    unseen = [side for side in (0, 1) if side not in codes.values()]
    if not unknown or not unseen:
        return codes
    if codes:
        [side] = unseen
        declared = (labels.negative, labels.positive)
        if declared[1 - side] and not declared[side] and len(set(map(_normalised, unknown))) == 1:
            return codes | dict.fromkeys(sorted(unknown), side)
        unknown_rows = sum(rows_by_text[text] for text in unknown)
        strays = unknown_rows < min(_FEWEST_OF_A_CLASS, _RAREST_CLASS * sum(rows_by_text.values()))
        if (all(declared) or strays) and not _look_like_typos(unknown, declared[side]):
            return codes
    if labels.correct:
        raise UserError(
            f"{setting} holds {samples(unknown)}, which mean neither true nor false. List the"
            f" values for right in {place}.positive, and those for wrong in {place}.negative."
        )
    lacking = " or ".join(BINARY_CLASSES[side] for side in unseen)
    raise UserError(
        f"{setting} holds {samples(unknown)}, and no value that means {lacking}. Say what the"
        f" values mean with {place}.positive and {place}.negative, or set the model's task."
    )


def _look_like_typos(texts: list[str], declared: Iterable[str]) -> bool:
    names = [_normalised(name) for name in declared]
    return any(
        get_close_matches(_normalised(text), names) for text in texts[:_MOST_CHECKED_FOR_TYPOS]
    )


def _multiclass(model: Model, by_source: Sequence[RowsByText], predicted: RowsByText) -> Vocabulary:
    """Its `label_codes` are those of all the sources that name classes."""
    naming = {
        entry: texts
        for entry, texts in enumerate(by_source)
        if not model.label_sources[entry].correct
    }
    labels = sum(map(Counter, naming.values()), Counter[str]())
    declared = [str(name) for name in model.predictions.probabilities or ()]
    if model.labels.default not in (None, "predicted"):
        declared.append(str(model.labels.default))
    names: dict[str, str] = {}  # the preferred spelling of each normalised text
    for text in [*declared, *_by_frequency(predicted), *_by_frequency(labels)]:
        names.setdefault(_normalised(text), text)
    # Two classes that the model itself tells apart by letter case stay apart.
    spellings = Counter(map(_normalised, predicted))
    told_apart = [text for text in predicted if spellings[_normalised(text)] > 1 and text in labels]
    classes = sorted({*names.values(), *told_apart})
    if len(classes) > MOST_CLASSES:
        raise UserError(
            f"there are more than {MOST_CLASSES:,} classes, such as {samples(classes)}. Check that"
            " predictions.predicted and labels.label name columns of classes, or set task:"
            " regression."
        )
    position = {name: code for code, name in enumerate(classes)}

    def codes(rows_by_text: RowsByText) -> dict[str, int]:
        return {
            text: position.get(text, position[names[_normalised(text)]])
            for text in sorted(rows_by_text)
        }

    label_codes = codes(labels)
    predicted_codes = codes(predicted)
    offered = {
        *predicted_codes.values(),
        *(position[names[_normalised(text)]] for text in declared),
    }
    for entry, texts in naming.items():
        enough_to_tell = texts and predicted and max(len(texts), len(predicted)) > 1
        if enough_to_tell and offered.isdisjoint(label_codes[text] for text in texts):
            place = model.label_place(entry)
            raise UserError(
                f"predictions and {place} have no class in common: predictions say"
                f" {samples(_by_frequency(predicted))}; labels say {samples(_by_frequency(texts))}."
                f" Check predictions.predicted (or probabilities) and {place}.label, or spell the"
                " classes alike in a query."
            )
    if model.hides_true_class:
        classes.append(ANOTHER_CLASS)
    return Vocabulary(classes, label_codes, predicted_codes)
