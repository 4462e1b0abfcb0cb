"""Where a breach is, in sentences: when it began, in which segments, and what changed before."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from monitor.analysis.diagnosis.errors import Breach, Errors
from monitor.analysis.diagnosis.segments import (
    FEWEST_EARLIER_ROWS,
    Finding,
    against_before,
    against_limit,
)
from monitor.config.model import ThresholdColumn
from monitor.core.names import exact
from monitor.core.results import FOLDED_SEGMENT_VALUES, NO_SEGMENT_VALUE
from monitor.core.times import moment, spoken_time
from monitor.counts.requests import AnyRequest, CountsRequest

_MOST_COLUMNS_NAMED = 2  # keeps a page short
_ONSET_MARGINS_PER_WINDOW = (
    4  # a change within a quarter of a window of the onset coincides with it
)
_USUAL_RANGE = (0.05, 0.95)  # quantiles; a served threshold that stays within them has not moved


class CutChange(NamedTuple):
    """A new value of `threshold` or `negative_below`, and when it was first seen."""

    at: int
    setting: str
    old: float
    new: float


class _Blame(NamedTuple):
    """The values of one segment column that hold the excess errors."""

    column: str
    finding: Finding
    before: Errors | None
    during: Errors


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
    own = breach.verdict.subject.segment
    return [column for column in breach.windowed.model.segments if column != own]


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
        when = spoken_time(moment(at))
        sentences.append(f"The {setting} was changed from {exact(old)} to {exact(new)} at {when}.")
    return " ".join(sentences) or None


def onset(breach: Breach) -> str | None:
    """The sentence with which the diagnosis begins, if the drop can be dated."""
    return next(_beginning(breach), None)


def _figure_name(breach: Breach) -> str:
    if breach.tolerance is None:
        return breach.metric
    return f"the share of errors within {breach.tolerance:.3g}"


def _beginning(breach: Breach) -> Iterator[str]:
    if breach.onset is None or not breach.periods.before:
        return
    before = breach.spell(breach.overall.within(breach.periods.before).rate)
    during = breach.spell(breach.overall.within(breach.periods.during).rate)
    began = spoken_time(moment(breach.onset))
    yield f"It began at about {began}, when {_figure_name(breach)} went from {before} to {during}."


def blamed_values(breach: Breach) -> list[tuple[str, str]]:
    """The column and each value that the diagnosis names first."""
    found = _blames(breach)
    if not found:
        return []
    column = found[0].column
    names = breach.windowed.queries.groups(column)
    return [(column, names[group]) for group in found[0].finding.groups]


def _segments(breach: Breach) -> Iterator[str]:
    found = _blames(breach)
    if found is None:
        return
    yield from (_finding(breach, *blame) for blame in found[:_MOST_COLUMNS_NAMED])
    columns = _other_columns(breach)
    if columns and not found:
        yield f"No {' or '.join(columns)} stands out."


def _blames(breach: Breach) -> list[_Blame] | None:
    """The clearest first. None where there is no telling."""
    columns = _other_columns(breach)
    periods = breach.periods
    if not periods.before and breach.allowed is None:
        return None
    found = []
    for column in columns:
        errors = breach.errors(column)
        during = errors.within(periods.during)
        if not during.bad.any():
            return None
        if periods.before:
            before = errors.within(periods.before)
            finding = against_before(before, during, len(columns))
        else:
            before = None
            finding = against_limit(during, breach.allowed or 0, len(columns))
        if finding:
            found.append(_Blame(column, finding, before, during))
    return sorted(found, key=lambda blame: (blame.finding.z_score, blame.column), reverse=True)


def _finding(
    breach: Breach, column: str, finding: Finding, before: Errors | None, during: Errors
) -> str:
    names = breach.windowed.queries.groups(column)
    values = f"{column} {' and '.join(names[group] for group in finding.groups)}"
    named = np.isin(np.arange(len(names)), finding.groups)
    metric = _figure_name(breach)

    def figure(errors: Errors, chosen: np.typing.NDArray[np.bool_]) -> str:
        return breach.spell(errors.bad[chosen].sum() / errors.rows[chosen].sum())

    def traffic(errors: Errors) -> str:
        return f"{errors.rows[named].sum() / errors.rows.sum():.0%}"

    if finding.mix and before:
        return (
            f"The traffic mix has shifted, which accounts for {finding.share:.0%} of the excess"
            f" errors: {values} grew from {traffic(before)} to {traffic(during)} of the rows,"
            f" and {metric} there was already {figure(before, named)},"
            f" against {figure(before, ~named)} elsewhere."
        )
    verb = "is"
    if before and before.rows[named].sum() >= FEWEST_EARLIER_ROWS:
        verb = f"went from {figure(before, named)} to"
    return (
        f"{finding.share:.0%} of the excess errors are in {values}, with {traffic(during)} of the"
        f" rows: {metric} there {verb} {figure(during, named)},"
        f" against {figure(during, ~named)} elsewhere."
    )


def _near_onset(breach: Breach) -> range:
    """The buckets in which a cause would lie. The onset is an estimate, and rollouts take time."""
    margin = max(1, breach.window // _ONSET_MARGINS_PER_WINDOW // breach.width)
    onset = breach.periods.during.start
    return range(max(1, onset - 2 * margin), onset + margin + 1)


def _new_version(breach: Breach) -> Iterator[str]:
    column = breach.windowed.model.predictions.version
    if column is None or not breach.periods.before:
        return
    seen = breach.windowed.answers[_versions_request(breach, column)].columns
    versions, first_cells = np.unique(seen["group"], return_index=True)
    first_buckets = seen["bucket"][first_cells].tolist()
    names = breach.windowed.queries.groups(column)
    for bucket, version in sorted(zip(first_buckets, versions.tolist(), strict=True), reverse=True):
        is_new = bucket > min(first_buckets) and bucket in _near_onset(breach)
        if is_new and names[version] not in (NO_SEGMENT_VALUE, FOLDED_SEGMENT_VALUES):
            when = spoken_time(moment(breach.time_of(bucket)))
            yield f"Version {names[version]} first appeared at about {when}."
            return


def _served_threshold(breach: Breach) -> Iterator[str]:
    if not isinstance(breach.windowed.model.threshold, ThresholdColumn):
        return
    if not breach.periods.before:
        return
    columns = breach.windowed.answers[_served_request(breach)].columns
    means = columns["served"] / columns["n"]
    during = breach.periods.during
    before = means[columns["bucket"] < _near_onset(breach).start]
    after = means[(columns["bucket"] >= during.start) & (columns["bucket"] < during.stop)]
    if not (len(before) and len(after)):
        return
    low, high = np.quantile(before, _USUAL_RANGE)
    old = np.median(before)
    new = np.median(after)
    if f"{old:.4g}" != f"{new:.4g}" and not low <= new <= high:
        yield (
            f"The threshold that rows were served with went from {old:.4g} to {new:.4g}"
            " at about that time."
        )
