"""What only the whole history can tell: what the labels mean, which windows hold enough rows, what is met today."""

import math
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from datetime import datetime

import duckdb

from monitor.cli.init import clues
from monitor.cli.init.interview import Interview
from monitor.cli.init.picker import Settings
from monitor.cli.init.profile import words
from monitor.config.root import Config
from monitor.core.metric_specs import METRICS
from monitor.core.results import Evaluation, Measurement
from monitor.core.times import DAY, SECOND, micros, moment, parse_duration
from monitor.sources.databases.connections import Connections
from monitor.sources.open import open_sources
from monitor.sources.whole import copy_whole
from monitor.sql import quoting

_WINDOWS = ("1h", "24h", "7d", "30d", "90d", "1y", "10y")
_ROWS_FOR_A_WINDOW = 30
_ROWS_FOR_A_TARGET = 200
_FEWEST_ROWS_FOR_A_TARGET = 10
_FULLY_LABELLED = 0.98
_RANKED_ROWS = 10_000  # of each class: enough to tell which way a score runs
_CLEARLY_BACKWARDS = 0.4  # a ROC AUC
_STANDARD_ERRORS = 3
_USUAL_POSITIVES = ("1", "true", "yes", "t", "y", "positive")
_CHOSEN = {
    "at random, or by the model's score or decision": "random",
    "in a way that may depend on the outcome, such as appeals or complaints": "unknown",
}
_TARGETS = {"binary": ("precision", "recall"), "multiclass": ("accuracy",), "regression": ("mae",)}


@dataclass(frozen=True)
class History:
    end: datetime  # now, or where the data stops if that is over a day ago
    rows: Mapping[str, int]  # by window, up to the newest prediction
    mean_scores: Mapping[str, float | None]  # by label
    decisions: tuple[str, ...]
    labelled_share: (
        float  # of the older half of the predictions, whose labels have had time to arrive
    )

    @property
    def windows(self) -> list[str]:
        """The shortest three that hold enough rows."""
        enough = min(_ROWS_FOR_A_WINDOW, max(self.rows.values()))
        filled = [window for window in _WINDOWS[:-1] if self.rows[window] >= enough] or [
            _WINDOWS[-1]
        ]
        return filled[:3]


def read_history(db: duckdb.DuckDBPyConnection, config: Config, now: datetime) -> History:
    [(name, model)] = config.models.items()
    with closing(Connections(config)) as connections:
        copy_whole(db, open_sources(name, config, connections), micros(now))
    [(newest,)] = db.execute(
        f"SELECT coalesce(max(t), {micros(now)}) FROM all_predictions WHERE t <= {micros(now)}"
    ).fetchall()
    counts = ", ".join(
        f"count(*) FILTER (t > {newest - micros(parse_duration(window))})" for window in _WINDOWS
    )
    [counted] = db.execute(f"SELECT {counts} FROM all_predictions WHERE t <= {newest}").fetchall()
    rows = dict(zip(_WINDOWS, counted, strict=True))
    end = now if micros(now) - newest < DAY else moment(-(-newest // SECOND) * SECOND)
    both = "SELECT l.label, p.score FROM all_labels l FULL JOIN all_predictions p USING (id)"
    db.execute(f"CREATE TEMP VIEW joined AS {'FROM all_labels' if model.labels.inline else both}")
    is_labelled = "label IS NOT NULL"
    if not model.labels.inline:
        is_labelled = f"coalesce(id IN (SELECT id FROM all_labels WHERE {is_labelled}), false)"
    [(share,)] = (
        db.execute(f"""SELECT coalesce(avg(CAST({is_labelled} AS INT)), 1) FROM all_predictions
        WHERE t <= (SELECT approx_quantile(t, 0.5) FROM all_predictions)""").fetchall()
    )
    if model.task != "binary":
        return History(end, rows, {}, (), share)
    by_label = """SELECT min(label), avg(score) FROM joined WHERE label IS NOT NULL
        GROUP BY lower(label) ORDER BY count(*) DESC, 1 LIMIT 30"""
    decided = "SELECT DISTINCT predicted FROM all_predictions WHERE predicted IS NOT NULL ORDER BY 1 LIMIT 30"
    decisions = tuple(text for (text,) in db.execute(decided).fetchall())
    return History(end, rows, dict(db.execute(by_label).fetchall()), decisions, share)


def meanings(history: History, interview: Interview) -> Settings:
    """`positive` and `negative`, where the labels are not spelt in a way that is understood anyhow."""
    positive = list(interview.flags["positive"])
    spelt: dict[str, str] = {}
    labels, decisions = (
        {text.lower(): text for text in side} for side in (history.mean_scores, history.decisions)
    )
    alike = bool(labels.keys() & decisions.keys())
    sides = {"label": decisions | labels} if alike else {"label": labels, "prediction": decisions}
    for noun, seen in sides.items():
        is_understood = (
            len(seen.keys() & clues.UNDERSTOOD_WORDS) > 1 or seen.keys() <= clues.UNDERSTOOD_WORDS
        )
        is_answered = bool(seen.keys() & {text.lower() for text in positive})
        if is_understood and not is_answered:
            continue
        spelt |= seen
        decided = [text for text in seen.values() if not words(text) & clues.UNDECIDED_WORDS]
        if not is_answered:
            found = _positive_by_name(decided) or _positive_by_score(decided, history.mean_scores)
            question = f"Which {noun} is the positive class?"
            positive += found or [interview.answer("positive", question, decided or list(seen))]
    undecided = {key for key in spelt if words(key) & clues.UNDECIDED_WORDS}
    negative = [
        text for key, text in spelt.items() if key not in {*map(str.lower, positive), *undecided}
    ]
    return {
        key: texts[0] if len(texts) == 1 else texts
        for key, texts in (("positive", positive), ("negative", negative))
        if texts
    }


def _positive_by_score(labels: list[str], mean_scores: Mapping[str, float | None]) -> list[str]:
    means = sorted((mean, text) for text in labels if (mean := mean_scores.get(text)) is not None)
    if len(labels) != 2 or len(means) != 2:
        return []
    (low, _), (high, higher) = means
    return [higher] if high - low > 0.1 * max(abs(low), abs(high)) else []


def _positive_by_name(labels: list[str]) -> list[str]:
    negative = [text for text in labels if words(text) & clues.NEGATIVE_WORDS]
    positive = [
        text for text in labels if text not in negative and words(text) & clues.POSITIVE_WORDS
    ]
    return positive if len(positive) + len(negative) == len(labels) else []


def how_chosen(history: History, interview: Interview) -> Settings:
    """`missing`, if only some rows get a label. Counts cannot tell a random sample from complaints."""
    if given := interview.flags["missing"]:
        return {"missing": given}
    if not 0 < history.labelled_share < _FULLY_LABELLED:
        return {}
    question = f"{history.labelled_share:.0%} of the older predictions have a label. How were those chosen?"
    if interview.ask:
        return {"missing": _CHOSEN[interview.answer("missing", question, list(_CHOSEN))]}
    interview.assumptions.append(
        f"{question} A random choice is assumed. If it may depend on the outcome, as appeals do, set"
        " `labels.missing` to `unknown`; --missing answers this."
    )
    return {"missing": "random"}


def positives_score_lower(db: duckdb.DuckDBPyConnection, labels: Settings) -> bool:
    """As with an anomaly detector, or the chance of the negative class. It reads what `read_history` copied."""
    positives = {*_USUAL_POSITIVES, *_lowered(labels.get("positive", []))} - _lowered(
        labels.get("negative", [])
    )
    is_positive = f"lower(label) IN ({', '.join(map(quoting.text, sorted(positives)))})"
    is_negative = "label IS NULL" if "constant" in labels else f"NOT {is_positive}"
    each_class = " UNION ALL ".join(
        f"(SELECT score, {flag} AS positive FROM joined WHERE score IS NOT NULL AND {test} LIMIT {_RANKED_ROWS})"
        for flag, test in (("true", is_positive), ("false", is_negative))
    )
    middle_rank = "rank() OVER (ORDER BY score) + (count(*) OVER (PARTITION BY score) - 1) / 2"
    [(mean_rank, found, others)] = db.execute(f"""
        SELECT avg(rank) FILTER (positive), count(*) FILTER (positive), count(*) FILTER (NOT positive)
        FROM (SELECT positive, {middle_rank} AS rank FROM ({each_class}))""").fetchall()
    if not found or not others:
        return False
    area = (mean_rank - (found + 1) / 2) / others  # ROC AUC, by Mann and Whitney
    standard_error = math.sqrt((found + others + 1) / (12 * found * others))
    return bool(area < min(_CLEARLY_BACKWARDS, 0.5 - _STANDARD_ERRORS * standard_error))


def _lowered(setting: str | list[str]) -> set[str]:
    return {text.lower() for text in ([setting] if isinstance(setting, str) else setting)}


def targets(evaluation: Evaluation, task: str) -> Iterator[tuple[Settings, Measurement]]:
    """Limits a little short of what every window shows, each on the shortest window with enough rows to judge it."""
    for name in _TARGETS[task]:
        found = [
            each
            for each in evaluation.measurements
            if each.metric == name
            and not each.segment
            and not each.of_class
            and each.value is not None
        ]
        if max((each.n for each in found), default=0) < _FEWEST_ROWS_FOR_A_TARGET:
            continue
        wanted = min(_ROWS_FOR_A_TARGET, max(each.n for each in found))
        chosen = min(
            (each for each in found if each.n >= wanted),
            key=lambda each: (each.window == "1h", parse_duration(each.window)),
        )
        judged = [each for each in found if each.n >= chosen.n]
        if METRICS[name].higher_is_better:
            lowest = min(
                each.lower if each.lower is not None else each.value or 0 for each in judged
            )
            bound, limit = "min", math.floor(100 * lowest - 1) / 100
        else:
            highest = max(each.upper or each.value or 0 for each in judged)
            bound, limit = "max", float(f"{1.1 * highest:.2g}")
        if limit > 0:
            yield {"metric": name, bound: limit, "window": chosen.window}, chosen
