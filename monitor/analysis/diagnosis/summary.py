"""Where a breach is, in sentences: when it began, in which segments, and what changed just before."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from monitor.analysis.diagnosis.errors import Breach, Errors
from monitor.analysis.diagnosis.segments import Finding, against_before, against_limit
from monitor.config.model import ThresholdColumn
from monitor.core.results import FOLDED_SEGMENT_VALUES, NO_SEGMENT_VALUE
from monitor.core.times import moment, spoken_time
from monitor.counts.requests import AnyRequest, CountsRequest

_MOST_COLUMNS_NAMED = 2


class CutChange(NamedTuple):
    at: int
    setting: str
    old: float
    new: float


def diagnosis_requests(breach: Breach) -> Iterator[AnyRequest]:
    """What `diagnose` reads."""
    model = breach.windowed.model
    yield breach.request(None)
    yield from map(breach.request, _other_columns(breach))
    if model.predictions.version:
        yield _versions_request(breach, model.predictions.version)
    if isinstance(model.threshold, ThresholdColumn):
        yield _served_request(breach)


def _other_columns(breach: Breach) -> list[str]:
    return [
        column
        for column in breach.windowed.model.segments
        if column != breach.verdict.subject.segment
    ]


def _versions_request(breach: Breach, version: str) -> CountsRequest:
    query = breach.query(breach.windowed.queries.group_axis(version))
    return breach.windowed.scope.counts(query, breach.start, breach.end)


def _served_request(breach: Breach) -> CountsRequest:
    query = breach.query()
    query = query._replace(sums=(("served", "cut"),), where=f"{query.where} AND cut IS NOT NULL")
    return breach.windowed.scope.counts(query, breach.start, breach.end)


def diagnose(breach: Breach, changes: Sequence[CutChange]) -> str | None:
    """`changes` are those that were seen shortly before the breach."""
    sentences = [
        *_beginning(breach),
        *_segments(breach),
        *_new_version(breach),
        *_served_threshold(breach),
    ]
    for at, setting, old, new in changes:
        sentences.append(
            f"The {setting} was changed from {old:.10g} to {new:.10g} at {spoken_time(moment(at))}."
        )
    return " ".join(sentences) or None


def _figure_name(breach: Breach) -> str:
    return (
        breach.metric
        if breach.tolerance is None
        else f"the share of errors within {breach.tolerance:.3g}"
    )


def _beginning(breach: Breach) -> Iterator[str]:
    if breach.onset is not None and breach.split.before:
        before, during = (
            breach.spell(breach.overall.within(each).rate) for each in breach.split[:2] if each
        )
        began = spoken_time(moment(breach.onset))
        yield f"It began at about {began}, when {_figure_name(breach)} went from {before} to {during}."


def _segments(breach: Breach) -> Iterator[str]:
    columns = _other_columns(breach)
    split, told = breach.split, []
    if not split.before and breach.allowed is None:
        return
    for column in columns:
        errors = breach.errors(column)
        before, during = split.before and errors.within(split.before), errors.within(split.during)
        if not during.bad.any():
            return
        if before:
            finding = against_before(before, during, len(columns))
        else:
            finding = against_limit(during, breach.allowed or 0, len(columns))
        if finding:
            told.append((finding.strength, _finding(breach, column, finding, before, during)))
    yield from (sentence for _, sentence in sorted(told, reverse=True)[:_MOST_COLUMNS_NAMED])
    if columns and not told:
        yield f"No {' or '.join(columns)} stands out."


def _finding(
    breach: Breach, column: str, finding: Finding, before: Errors | None, during: Errors
) -> str:
    names = breach.windowed.queries.groups(column)
    who = f"{column} {' and '.join(names[group] for group in finding.groups)}"
    named = np.isin(np.arange(len(names)), finding.groups)

    def figure(errors: Errors, chosen: np.typing.NDArray[np.bool_]) -> str:
        return breach.spell(errors.bad[chosen].sum() / errors.rows[chosen].sum())

    def traffic(errors: Errors) -> str:
        return f"{errors.rows[named].sum() / errors.rows.sum():.0%}"

    if finding.mix and before:
        return (
            f"The traffic mix has shifted, which accounts for {finding.share:.0%} of the excess errors: {who} grew from"
            f" {traffic(before)} to {traffic(during)} of the rows, and {_figure_name(breach)} there was already"
            f" {figure(before, named)}, against {figure(before, ~named)} elsewhere."
        )
    was = (
        f"went from {figure(before, named)} to"
        if before and before.rows[named].sum() >= 10
        else "is"
    )
    return (
        f"{finding.share:.0%} of the excess errors are in {who}, with {traffic(during)} of the rows:"
        f" {_figure_name(breach)} there {was} {figure(during, named)}, against {figure(during, ~named)} elsewhere."
    )


def _near_onset(breach: Breach) -> tuple[int, int]:
    """The buckets in which a cause would lie. The onset is itself an estimate, and a rollout takes time."""
    reach = max(1, breach.window // 4 // breach.width)
    return max(1, breach.split.during.start - 2 * reach), breach.split.during.start + reach


def _new_version(breach: Breach) -> Iterator[str]:
    column, queries = breach.windowed.model.predictions.version, breach.windowed.queries
    if column is None or not breach.split.before:
        return
    seen = breach.windowed.answers[_versions_request(breach, column)].columns
    versions, firsts = np.unique(seen["group"], return_index=True)
    (early, late), arrived = _near_onset(breach), seen["bucket"][firsts]
    for bucket, version in sorted(
        zip(arrived.tolist(), versions.tolist(), strict=True), reverse=True
    ):
        name = queries.groups(column)[version]
        if max(early, arrived.min() + 1) <= bucket <= late and name not in (
            NO_SEGMENT_VALUE,
            FOLDED_SEGMENT_VALUES,
        ):
            yield f"Version {name} first appeared at about {spoken_time(moment(breach.start + bucket * breach.width))}."
            return


def _served_threshold(breach: Breach) -> Iterator[str]:
    if not isinstance(breach.windowed.model.threshold, ThresholdColumn) or not breach.split.before:
        return
    columns = breach.windowed.answers[_served_request(breach)].columns
    means, during = columns["served"] / columns["n"], breach.split.during
    before = means[columns["bucket"] < _near_onset(breach)[0]]
    after = means[(columns["bucket"] >= during.start) & (columns["bucket"] < during.stop)]
    if len(before) and len(after):
        (low, old, high), new = np.quantile(before, [0.05, 0.5, 0.95]), np.median(after)
        if f"{old:.4g}" != f"{new:.4g}" and not low <= new <= high:
            yield f"The threshold that rows were served with went from {old:.4g} to {new:.4g} at about that time."
