"""Carries alert state over an edit of the targets, so that one condition stays one incident under any name."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from monitor.alerts.records import Alert, AlertState, Scope
from monitor.config.model import Model
from monitor.policy.scopes import judges_overall

_Place = tuple[
    str | None, str | None
]  # a target's name, and the segment column or None for the whole model


def follow_edits(state: AlertState, model: Model) -> AlertState:
    """The state under the names that the model's targets have now."""
    scopes = tuple(_scopes(model))
    if scopes == state.scopes:
        return state
    successors = _successors(state.scopes, scopes)
    names = {_place(old): new.target for old, new in successors.items()}
    # Under another limit the same rows hold other incidents.
    same_test = {_place(old) for old, new in successors.items() if _test(old) == _test(new)}
    past_incidents = tuple(
        past._replace(subject=past.subject._replace(target=names[place]))
        for past in state.past_incidents
        if (place := (past.subject.target, past.subject.segment)) in same_test
    )
    return replace(
        state,
        alerts=tuple(_renamed(alert, names) for alert in state.alerts),
        judged=frozenset(names.get((target, None), target) for target in state.judged),
        past_incidents=past_incidents,
        scopes=scopes,
    )


def _scopes(model: Model) -> Iterator[Scope]:
    for target in model.targets:
        overall = Scope(
            target.name,
            None,
            target.metric,
            target.of_class,
            target.bound,
            target.window,
            target.limit,
            target.severity,
        )
        if judges_overall(target, model):
            yield overall
        if target.by:
            yield overall._replace(segment=target.by)


def _successors(before: Sequence[Scope], after: Sequence[Scope]) -> dict[Scope, Scope]:
    """Each scope goes on under its name. One whose name is gone goes on as the new scope that is most like it."""
    by_place = {_place(new): new for new in after}
    successors = {old: by_place[_place(old)] for old in before if _place(old) in by_place}
    gone = [old for old in before if old not in successors]
    added = [new for new in after if new not in successors.values()]
    pairs = [(old, new) for old in gone for new in added if _condition(old) == _condition(new)]
    for old, new in sorted(pairs, key=lambda pair: _differences(*pair)):
        if old not in successors and new not in successors.values():
            successors[old] = new
    return successors


def _place(scope: Scope) -> _Place:
    return scope.target, scope.segment


def _condition(scope: Scope) -> object:
    return scope.segment, scope.metric, scope.of_class, scope.bound


def _test(scope: Scope) -> object:
    return _condition(scope), scope.window, scope.limit


def _differences(old: Scope, new: Scope) -> tuple[bool, bool, bool]:
    return old.window != new.window, old.limit != new.limit, old.severity != new.severity


def _renamed(alert: Alert, names: Mapping[_Place, str]) -> Alert:
    name = names.get((alert.key.target, alert.key.segment), alert.key.target)
    if name == alert.key.target:
        return alert
    fired_as = alert.first_key.target if alert.fired_at else None
    return replace(alert, key=alert.key._replace(target=name), fired_as=fired_as)
