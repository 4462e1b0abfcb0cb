"""How a model's labelled rows were chosen, and what each of them stands for."""

from collections.abc import Iterator

from monitor.config.model import Model
from monitor.core.cells import ABSTAINED, FLAGGED, PASSED
from monitor.core.results import LabelledRows, Weighting
from monitor.core.times import moment
from monitor.metrics.outcomes import Outcomes
from monitor.metrics.windowed import WindowedMetrics

_BINARY_DECISIONS = {FLAGGED: "positive", PASSED: "negative", ABSTAINED: "abstained"}
_OTHER_DECISIONS = {FLAGGED: "answered"}


def weighting(windowed: WindowedMetrics) -> Weighting | None:
    """Of the longest settled window."""
    if not windowed.lengths:
        return None
    task = windowed.model.task
    window = max(windowed.lengths, key=windowed.lengths.__getitem__)
    metric = "mae" if task == "regression" else "accuracy"
    outcomes = windowed.trusted(window, metric).outcomes
    names = _BINARY_DECISIONS if task == "binary" else _OTHER_DECISIONS
    decisions = tuple(
        _labelled_rows(outcomes, decision, name)
        for decision, name in names.items()
        if outcomes.rows[-1, decision].any()
    )
    methods = (*_from_settings(windowed.model), *_from_rows(windowed))
    return Weighting(window, moment(windowed.end(window, metric)), decisions, methods)


def _labelled_rows(outcomes: Outcomes, decision: int, name: str) -> LabelledRows:
    rows = int(outcomes.rows[-1, decision].sum())
    labelled = int(outcomes.labelled_rows[-1, decision].sum())
    of_all_rows = outcomes.group == outcomes.groups - 1
    cells = of_all_rows & (outcomes.decision == decision) & outcomes.labelled & (outcomes.total > 0)
    if outcomes.unrepresented[-1, decision] or not cells.any():
        return LabelledRows(name, rows, labelled, None)
    weights = outcomes.total[cells] / outcomes.n[cells]
    return LabelledRows(name, rows, labelled, (float(weights.min()), float(weights.max())))


def _from_settings(model: Model) -> Iterator[str]:
    labels = model.labels
    if model.has_label_list:
        yield f"Of {len(model.label_sources)} label sources, the first that has a label decides."
    if any(source.conflicts == "majority" for source in model.label_sources):
        yield "Where reviewers disagree the majority decides, and a tie leaves no label."
    if labels.default is not None:
        yield f"A row that has no label in time counts as {labels.default}."
    if observable := model.predictions.observable:
        yield f"A row whose {observable} is false cannot show its outcome, and gets no default."
    if labels.missing == "unknown":
        yield "Labelled rows are not taken to stand for the others."


def _from_rows(windowed: WindowedMetrics) -> Iterator[str]:
    model = windowed.model
    strata = windowed.strata
    chance = model.predictions.chance or model.labels.chance
    if chance and windowed.has_weights:
        yield f"Rows were chosen with a known chance, and each weighs 1 / {chance}."
    traits = list(map(windowed.queries.trait_name, strata.cohorts.traits))
    if strata.edges:
        traits.append(f"score, in {strata.bands} bands")
    if strata.families:
        traits.append("predicted class")
    if traits:
        yield f"The chance of a label differs by {' and by '.join(traits)}. So do the weights."
    if windowed.queries.selection.censored:
        yield "Flagged rows seem unable to show their outcome; set predictions.observable."
