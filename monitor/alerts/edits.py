"""Carries alert state over an edit of the targets, so that a renamed one keeps its incident."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from monitor.alerts.records import Alert, AlertState, TargetScope
from monitor.config.model import Model
from monitor.policy.scopes import judges_overall

# A target's name, and the segment column or None for the whole model.
_ScopeKey = tuple[str | None, str | None]


def follow_edits(state: AlertState, model: Model) -> AlertState:
    """The state under the names that the model's targets have now."""
    scopes = tuple(_scopes(model))
    if scopes == state.scopes:
        return state
    successors = _successors(state.scopes, scopes)
    new_names = {_key(old): new.target for old, new in successors.items()}
    # Under another limit or window, the same rows hold other incidents.
    same_test = {_key(old) for old, new in successors.items() if _test(old) == _test(new)}
    past_incidents = []
    for past in state.past_incidents:
        key = (past.subject.target, past.subject.segment)
        if key in same_test:
            subject = past.subject._replace(target=new_names[key])
            past_incidents.append(past._replace(subject=subject))
    return replace(
        state,
        alerts=tuple(_renamed(alert, new_names) for alert in state.alerts),
        judged=frozenset(new_names.get((target, None), target) for target in state.judged),
        past_incidents=tuple(past_incidents),
        scopes=scopes,
    )


def _scopes(model: Model) -> Iterator[TargetScope]:
    for target in model.targets:
        overall = TargetScope(
            target=target.name,
            segment=None,
            metric=target.metric,
            of_class=target.of_class,
            bound=target.bound,
            window=target.window,
            limit=target.limit,
            severity=target.severity,
        )
        if judges_overall(target, model):
            yield overall
        if target.by:
            yield overall._replace(segment=target.by)


def _successors(
    before: Sequence[TargetScope], after: Sequence[TargetScope]
) -> dict[TargetScope, TargetScope]:
    """A scope goes on under its name or, if that is gone, as the new scope most like it."""
    by_key = {_key(new): new for new in after}
    successors = {old: by_key[_key(old)] for old in before if _key(old) in by_key}
    gone = [old for old in before if old not in successors]
    added = [new for new in after if new not in successors.values()]
    pairs = [(old, new) for old in gone for new in added if _watched(old) == _watched(new)]
    for old, new in sorted(pairs, key=lambda pair: _differences(*pair)):
        if old not in successors and new not in successors.values():
            successors[old] = new
    return successors


def _key(scope: TargetScope) -> _ScopeKey:
    return scope.target, scope.segment


def _watched(scope: TargetScope) -> object:
    return scope.segment, scope.metric, scope.of_class, scope.bound


def _test(scope: TargetScope) -> object:
    return _watched(scope), scope.window, scope.limit


def _differences(old: TargetScope, new: TargetScope) -> tuple[bool, bool, bool]:
    """The one that matters most comes first."""
    return old.window != new.window, old.limit != new.limit, old.severity != new.severity


def _renamed(alert: Alert, new_names: Mapping[_ScopeKey, str]) -> Alert:
    name = new_names.get((alert.key.target, alert.key.segment), alert.key.target)
    if name == alert.key.target:
        return alert
    fired_as = alert.first_key.target if alert.fired_at else None
    return replace(alert, key=alert.key._replace(target=name), fired_as=fired_as)
