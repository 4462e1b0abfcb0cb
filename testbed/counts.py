"""Counts and timelines written by hand, for trying the pure layers without a database."""

import numpy as np

from monitor.config.model import Model
from monitor.core.cells import DECISIONS, LABELS
from monitor.core.times import HOUR
from monitor.counts.counts import Counts
from monitor.counts.decision_rule import DecisionRule
from monitor.counts.model_queries import ModelQueries
from monitor.counts.query import WEIGHT_TOTALS
from monitor.counts.scope import Scope
from monitor.counts.timeline import Timeline
from monitor.counts.vocabulary import BINARY_CLASSES, Vocabulary
from monitor.sql.dialect import Dialect


def frame_of(query, *entries):
    """Each entry is a dict, such as `{"decision": FLAGGED, "label": YES, "rows": 90}`.

    It may give axes and sums, which are otherwise 0, a `score`, and the `rows` and each one's
    `weight`, which are otherwise 1. Arrays in an entry make one entry for each element.
    """
    defaults = {axis.name: 0 for axis in query.axes} | {name: 0 for name, _ in query.sums}
    defaults |= {"rows": 1, "weight": 1, "score": 0}
    tables = [np.empty((len(defaults), 0))]
    for entry in entries:
        if unknown := entry.keys() - defaults.keys():
            raise KeyError(f"the query has no {sorted(unknown)}")
        tables.append(np.broadcast_arrays(*map(np.atleast_1d, (defaults | entry).values())))
    columns = dict(zip(defaults, np.concatenate(tables, axis=1), strict=True))

    cells = np.zeros(len(columns["rows"]), np.int64)
    for axis in query.axes:
        cells = (cells << axis.bits) + columns[axis.name].astype(np.int64)
    frame = {"cell": cells, "n": columns["rows"].astype(np.int64)}
    frame |= {name: columns[name] for name, _ in query.sums}
    if query.weight is not None:
        for power, name in enumerate(WEIGHT_TOTALS, 1):
            frame[name] = frame["n"] * columns["weight"] ** power
    if query.by_score:
        frame["score"] = columns["score"]
    return frame


def counts_of(query, *entries):
    """See `frame_of` for the entries."""
    return Counts.empty(query).plus(frame_of(query, *entries))


def timeline_of(rows, *, weights=None, width=HOUR):
    """`rows` maps (decision, label) to the rows in each bucket, from time 0 to now.

    A single number holds for every bucket. `weights` maps some of the cells to each row's weight.
    """
    length = max(np.size(series) for series in rows.values())
    counts = np.zeros((1, DECISIONS, LABELS, length))
    for (decision, label), series in rows.items():
        counts[0, decision, label] = series
    weight_totals = ()
    if weights:
        weight = np.ones_like(counts)
        for (decision, label), series in weights.items():
            weight[0, decision, label] = series
        weight_totals = (counts * weight, counts * weight**2)
    return Timeline(counts, 0, 0, width, length * width, weight_totals)


def queries_of(classes=BINARY_CLASSES, **settings):
    """Those of a model with these settings, whose files need not exist."""
    settings = {"predictions": {"path": "predictions.csv"}, "threshold": 0.5} | settings
    model = Model.model_validate(settings)
    vocabulary = Vocabulary(classes, {name: code for code, name in enumerate(classes)})
    return ModelQueries(model, vocabulary, Dialect(), DecisionRule.of(model, run_query=None))


def scope_of(timeline, **settings):
    """All the rows of a timeline from `timeline_of`."""
    return Scope(queries_of(**settings), timeline.at, since=0, oldest=1, anchor=0)
