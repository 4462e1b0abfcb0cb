"""What takes the whole history to tell: what the labels mean, the windows, and the targets."""

import math
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from datetime import datetime

import duckdb

from monitor.cli.init import vocabulary as vocab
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
_MOST_WINDOWS = 3
_MOST_SPELLINGS = 30  # of a binary model's labels or decisions
_CLEAR_SCORE_GAP = 0.1  # between two labels' mean scores, as a share of the larger
_ERROR_MARGIN = 1.1  # a suggested limit on an error is a tenth above what was seen
_USUAL_POSITIVES = ("1", "true", "yes", "t", "y", "positive")
_CHOSEN = {
    "at random, or by the model's score or decision": "random",
    "in a way that may depend on the outcome, such as appeals or complaints": "unknown",
}
_TARGETS = {
    "binary": ("precision", "recall"),
    "multiclass": ("accuracy",),
    "multilabel": ("precision", "recall"),
    "regression": ("mae",),
}


@dataclass(frozen=True)
class History:
    """A summary of all of a model's rows."""

    end: datetime  # now, or where the data stops if that is over a day ago
    rows: Mapping[str, int]  # by window, up to the newest prediction
    mean_scores: Mapping[str, float | None]  # by label
    decisions: tuple[str, ...]
    labelled_share: float  # of the older half of the predictions, whose labels have had time

    @property
    def windows(self) -> list[str]:
        """The shortest three that hold enough rows."""
        enough = min(_ROWS_FOR_A_WINDOW, max(self.rows.values()))
        filled = [window for window in _WINDOWS[:-1] if self.rows[window] >= enough]
        return filled[:_MOST_WINDOWS] or [_WINDOWS[-1]]


def read_history(db: duckdb.DuckDBPyConnection, config: Config, now: datetime) -> History:
    [(name, model)] = config.models.items()
    with closing(Connections(config)) as connections:
        sources = open_sources(name, config, connections)
        copy_whole(db, sources, micros(now), has_tags=model.is_multilabel)
    [(newest,)] = db.execute(
        f"SELECT coalesce(max(t), {micros(now)}) FROM all_predictions WHERE t <= {micros(now)}"
    ).fetchall()
    counts = ", ".join(
        f"count(*) FILTER (t > {newest - micros(parse_duration(window))})" for window in _WINDOWS
    )
    [counted] = db.execute(f"SELECT {counts} FROM all_predictions WHERE t <= {newest}").fetchall()
    rows = dict(zip(_WINDOWS, counted, strict=True))
    end = now
    if micros(now) - newest >= DAY:
        end = moment((newest + SECOND - 1) // SECOND * SECOND)  # rounded up to a second
    if model.labels.inline:
        joined = "FROM all_labels"
        is_labelled = "label IS NOT NULL"
    else:
        joined = "SELECT l.label, p.score FROM all_labels l FULL JOIN all_predictions p USING (id)"
        is_labelled = "coalesce(id IN (SELECT id FROM all_labels WHERE label IS NOT NULL), false)"
    db.execute(f"CREATE TEMP VIEW joined AS {joined}")
    older_share = f"""SELECT coalesce(avg(CAST({is_labelled} AS INT)), 1) FROM all_predictions
        WHERE t <= (SELECT approx_quantile(t, 0.5) FROM all_predictions)"""
    [(share,)] = db.execute(older_share).fetchall()
    if model.given_task != "binary":
        return History(end, rows, {}, (), share)
    by_label = f"""SELECT min(label), avg(score) FROM joined WHERE label IS NOT NULL
        GROUP BY lower(label) ORDER BY count(*) DESC, 1 LIMIT {_MOST_SPELLINGS}"""
    decided = f"""SELECT DISTINCT predicted FROM all_predictions WHERE predicted IS NOT NULL
        ORDER BY 1 LIMIT {_MOST_SPELLINGS}"""
    decisions = tuple(text for (text,) in db.execute(decided).fetchall())
    return History(end, rows, dict(db.execute(by_label).fetchall()), decisions, share)


def meanings(history: History, interview: Interview) -> Settings:
    """`positive` and `negative`, for labels that are not understood without them."""
    positive = list(interview.flags["positive"])
    spelt: dict[str, str] = {}
    labels = {text.lower(): text for text in history.mean_scores}
    decisions = {text.lower(): text for text in history.decisions}
    sides = {"label": labels, "prediction": decisions}
    if labels.keys() & decisions.keys():
        sides = {"label": decisions | labels}
    for noun, seen in sides.items():
        is_understood = len(seen.keys() & vocab.YES_OR_NO) > 1 or seen.keys() <= vocab.YES_OR_NO
        is_answered = bool(seen.keys() & {text.lower() for text in positive})
        if is_understood and not is_answered:
            continue
        spelt |= seen
        decided = [text for text in seen.values() if not words(text) & vocab.UNDECIDED]
        if not is_answered:
            found = _positive_by_name(decided) or _positive_by_score(decided, history.mean_scores)
            question = f"Which {noun} is the positive class?"
            positive += found or [interview.answer("positive", question, decided or list(seen))]
    undecided = {key for key in spelt if words(key) & vocab.UNDECIDED}
    negative = [
        text for key, text in spelt.items() if key not in {*map(str.lower, positive), *undecided}
    ]
    settings: Settings = {}
    for key, texts in (("positive", positive), ("negative", negative)):
        if texts:
            settings[key] = texts[0] if len(texts) == 1 else texts
    return settings


def _positive_by_score(labels: list[str], mean_scores: Mapping[str, float | None]) -> list[str]:
    means = sorted((mean, text) for text in labels if (mean := mean_scores.get(text)) is not None)
    if len(labels) != 2 or len(means) != 2:
        return []
    low, _ = means[0]
    high, higher_label = means[1]
    if high - low > _CLEAR_SCORE_GAP * max(abs(low), abs(high)):
        return [higher_label]
    return []


def _positive_by_name(labels: list[str]) -> list[str]:
    negative = [text for text in labels if words(text) & vocab.NEGATIVE]
    positive = [text for text in labels if text not in negative and words(text) & vocab.POSITIVE]
    return positive if len(positive) + len(negative) == len(labels) else []


def how_chosen(history: History, interview: Interview) -> Settings:
    """`missing`, if only some rows get a label. Counts cannot tell a sample from complaints."""
    if given := interview.flags["missing"]:
        return {"missing": given}
    if not 0 < history.labelled_share < _FULLY_LABELLED:
        return {}
    question = f"{history.labelled_share:.0%} of the older predictions have a label."
    question += " How were those chosen?"
    if interview.ask:
        return {"missing": _CHOSEN[interview.answer("missing", question, list(_CHOSEN))]}
    interview.assumptions.append(
        f"{question} A random choice is assumed. If it may depend on the outcome, as appeals do,"
        " set `labels.missing` to `unknown`; --missing answers this."
    )
    return {"missing": "random"}


def positives_score_lower(db: duckdb.DuckDBPyConnection, labels: Settings) -> bool:
    """As with an anomaly detector, or the probability of the negative class.

    For m positives and n negatives, ROC AUC = (mean rank of the positives - (m + 1) / 2) / n. For a
    score that tells nothing, its variance is (m + n + 1) / (12 m n) (Mann and Whitney, 1947).
    The rows are those that `read_history` copied.
    """
    positives = {*_USUAL_POSITIVES, *_lowered(labels.get("positive", []))}
    positives -= _lowered(labels.get("negative", []))
    is_positive = f"lower(label) IN ({', '.join(map(quoting.text, sorted(positives)))})"
    is_negative = "label IS NULL" if "constant" in labels else f"NOT {is_positive}"
    each_class = " UNION ALL ".join(
        f"(SELECT score, {flag} AS positive FROM joined"
        f" WHERE score IS NOT NULL AND {test} LIMIT {_RANKED_ROWS})"
        for flag, test in (("true", is_positive), ("false", is_negative))
    )
    middle_rank = "rank() OVER (ORDER BY score) + (count(*) OVER (PARTITION BY score) - 1) / 2"
    [(mean_rank, found, others)] = db.execute(f"""
        SELECT avg(rank) FILTER (positive), count(*) FILTER (positive),
            count(*) FILTER (NOT positive)
        FROM (SELECT positive, {middle_rank} AS rank FROM ({each_class}))""").fetchall()
    if not found or not others:
        return False
    area = (mean_rank - (found + 1) / 2) / others
    standard_error = math.sqrt((found + others + 1) / (12 * found * others))
    return bool(area < min(_CLEARLY_BACKWARDS, 0.5 - _STANDARD_ERRORS * standard_error))


def _lowered(setting: str | list[str]) -> set[str]:
    if isinstance(setting, str):
        return {setting.lower()}
    return {text.lower() for text in setting}


def targets(evaluation: Evaluation, task: str) -> Iterator[tuple[Settings, Measurement]]:
    """Limits that recent history meets, each on the shortest window with enough rows."""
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
        bound, limit = _limit_met_by(name, judged)
        if limit > 0:
            yield {"metric": name, bound: limit, "window": chosen.window}, chosen


def _limit_met_by(metric: str, measurements: list[Measurement]) -> tuple[str, float]:
    """A round limit a little beyond every interval, and whether it is a `min` or a `max`."""
    if METRICS[metric].higher_is_better:
        lowest = min(
            each.lower if each.lower is not None else each.value or 0 for each in measurements
        )
        return "min", math.floor(100 * lowest - 1) / 100
    highest = max(each.upper or each.value or 0 for each in measurements)
    return "max", float(f"{_ERROR_MARGIN * highest:.2g}")
