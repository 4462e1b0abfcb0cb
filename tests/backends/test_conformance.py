"""On simulated rows each backend gives the right figures, and an engine matches the ledger."""

from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from sklearn.metrics import precision_score, roc_auc_score

from monitor.core.errors import UserError
from tests.backends.cases import Rows, in_engine, stamps
from tests.support import evaluate, find, values

BY_COUNTRY = {"segments": ["country"]}
TARGETS = [
    {"metric": "precision", "min": 0.95},
    {"metric": "accuracy", "min": 0.5},
    {"metric": "recall", "min": 0.9, "by": "country"},
]
HOSTILE = [
    "it's",
    'say "hi"',
    "back\\slash\\",
    "'); DROP TABLE t; --",
    "100% %s {x} $1 ? :a",
    "/* `",
    "a\nb",
    "日本 😀",
]


def statuses(evaluation):
    return {verdict.status for verdict in evaluation.verdicts}


def blanked(column, mask):
    return pa.array(column, mask=mask)


def test_binary(conforms):
    rows = Rows()
    found = conforms(
        rows.predictions(), rows.labels(), windows=["1h", "24h", "3d"], targets=TARGETS, advise=True
    )
    seen = rows.given & (rows.label_age >= 0) & (rows.age < 24)
    assert values(found, "precision", "roc_auc", field="provisional") == pytest.approx(
        [
            precision_score(rows.truth[seen], rows.score[seen] >= 0.5),
            roc_auc_score(rows.truth[seen], rows.score[seen]),
        ]
    )
    assert statuses(found) == {"breached", "met"}
    assert found.advice.curve


def test_abstention_and_scores_that_are_missing_or_extreme(conforms):
    rows = Rows()
    rows.score[:50] = [np.nan, np.inf, -np.inf, 1e-300, 1e300] * 10
    found = conforms(
        rows.predictions(score=blanked(rows.score, rows.some(0.02))),
        rows.labels(),
        negative_below=0.3,
    )
    assert 0.7 < find(found, "coverage").value < 0.85


@pytest.mark.parametrize(
    ("kind", "strict"), [(pa.float32(), False), (pa.decimal128(4, 2), True)], ids=str
)
def test_a_narrow_score_ties_with_its_threshold(conforms, kind, strict):
    rows = Rows()
    tenths = np.round(rows.score * 10)
    score = pa.array([Decimal(int(tenth)) / 10 for tenth in tenths]).cast(pa.string()).cast(kind)
    found = conforms(rows.predictions(score=score), rows.labels(), threshold=0.7, strict=strict)
    assert find(found, "flag_rate").value == pytest.approx(
        np.mean(tenths[rows.age < 24] >= 7 + strict)
    )


def test_each_rows_own_thresholds(conforms):
    rows = Rows()
    cut = blanked(np.where(rows.age > 12, 0.7, 0.4), rows.some(0.02))
    score = np.round(rows.score, 1).astype(np.float32).astype(np.float64)
    score[:4] = [1e-300, 1e300, 0, -1e300]
    scored = rows.predictions(score=score, cut=cut, low=np.full(len(score), 0.2, np.float32))
    conforms(scored, rows.labels(), threshold={"column": "cut"}, negative_below={"column": "low"})


def test_a_queried_threshold(engine):
    rows, live = Rows(), engine.load(pa.table({"cut": [0.65]}))
    threshold = {"source": "e", "query": f"SELECT cut FROM {live};"}
    found = evaluate(in_engine(engine, rows.predictions(), rows.labels(), threshold=threshold))
    assert (found.threshold, find(found, "flag_rate").value) == (
        0.65,
        np.mean(rows.score[rows.age < 24] >= 0.65),
    )


def test_corrected_retracted_and_disputed_labels(conforms):
    rows = Rows()
    later, nothing = stamps(rows.label_age - 1), pa.nulls(len(rows.ids), pa.int64())
    labels = [
        rows.labels(),
        rows.labels(rows.some(0.1), label=1 - rows.truth, known=later),
        rows.labels(rows.some(0.05), label=nothing, known=stamps(rows.label_age - 2)),
        rows.labels(rows.some(0.05), label=1 - rows.truth),
        rows.labels(rows.some(0.05), known=stamps(rows.age * np.nan)),
        rows.labels(rows.some(0.002), id=np.char.add("p-9999", rows.country)),
    ]
    found = conforms(rows.predictions(), pa.concat_tables(labels), targets=TARGETS[:2])
    assert {"replaced_label", "disputed_label", "future_label", "label_without_prediction"} <= set(
        found.left_out
    )


def test_late_labels_lengthen_the_history(conforms):
    rows = Rows(count=6000, days=90, delay=24 * 6, labelled=1)
    found = conforms(
        rows.predictions(), rows.labels(), windows=["7d"], targets=[TARGETS[0] | {"window": "7d"}]
    )
    assert (found.at - find(found, "precision", "7d").window_end).days > 14
    assert found.rows["predictions"] > 3000


def test_labels_given_more_often_to_high_scores(conforms):
    rows = Rows(count=12_000)
    found = conforms(
        rows.predictions(),
        rows.labels(rows.some(np.where(rows.score > 0.3, 0.9, 0.1))),
        targets=TARGETS,
    )
    recall = find(found, "recall")
    assert recall.value < recall.provisional - 0.05


def test_a_table_of_positives_only(conforms):
    rows = Rows()
    labels = {"time": "known", "constant": "positive", "default": "negative", "maturity": "12h"}
    found = conforms(
        rows.predictions(), rows.labels(rows.truth == 1).drop_columns("label"), labels=labels
    )
    assert find(found, "precision").value > 0.6


@pytest.mark.parametrize("ids", [True, False])
def test_labels_on_the_prediction_rows(conforms, ids):
    rows = Rows()
    scored = rows.predictions(
        label=blanked(rows.truth == 1, ~rows.given), known=stamps(rows.label_age)
    )
    scored = pa.concat_tables([scored, scored[:40]])
    found = conforms(scored if ids else scored.drop_columns("id"))
    assert found.rows["predictions"] == (3000 if ids else 3040)


@pytest.mark.parametrize("repeats", ["latest", "separate"])
def test_repeats(conforms, repeats):
    rows = Rows()
    rows.ids = rows.rng.choice(rows.ids[:900], len(rows.ids))
    rows.age[:100], rows.age[100:110] = -rows.age[:100], np.nan
    scored = rows.predictions(id=blanked(rows.ids, rows.some(0.02)))
    found = conforms(scored, rows.labels(), predictions={"repeats": repeats})
    assert ("repeated_prediction" in found.left_out) == (repeats == "latest")
    assert (found.left_out["future_prediction"], found.left_out["no_time"]) == (100, 10)


def test_versions_share_a_label(conforms):
    rows = Rows()
    old, new = (
        rows.predictions(build=np.full(3000, build), score=rows.score**build) for build in (1, 2)
    )
    found = conforms(
        pa.concat_tables([old, new, new[:30]]), rows.labels(), predictions={"version": "build"}
    )
    assert find(found, "recall", segment="1").value > find(found, "recall", segment="2").value


def test_hostile_segment_and_label_text(conforms):
    rows = Rows()
    segment = rows.rng.choice(
        [*HOSTILE, " de\u00a0", "de", "e\u0301", "\u00e9", "7.0", "7", "007", "", "(other)"], 3000
    )
    column = 'länd "x" `y\\ %s'
    scored = rows.predictions(**{column: blanked(segment, rows.some(0.05))})
    label = np.where(
        rows.some(0.03), rows.rng.choice(["N/A", "unsure"], 3000), np.take(HOSTILE[2:4], rows.truth)
    )
    words = {"time": "known", "negative": HOSTILE[2], "positive": HOSTILE[3]}
    found = conforms(
        scored, rows.labels(label=label), predictions={"segments": [column]}, labels=words
    )
    named = {each.segment_value for each in found.measurements}
    assert named == {*HOSTILE, "de", "\u00e9", "7", "007", "(none)", "(other)", None}
    assert found.left_out["label_not_understood"]


def test_many_segment_values_are_folded(conforms):
    rows = Rows()
    scored = rows.predictions(country=rows.rng.zipf(1.2, 3000) % 400 / 2)
    found = conforms(scored, rows.labels(), predictions=BY_COUNTRY)
    assert {"0.5", "1", "(other)"} <= {each.segment_value for each in found.measurements}


def test_ids_match_across_types_and_columns(conforms):
    rows = Rows(labelled=1, delay=0)
    number = np.arange(3000) // 2 + 2**52
    scored = rows.predictions(id=number, day=np.arange(3000) % 2)
    labels = rows.labels(id=number.astype(float), day=np.tile(["0.0", " 1"], 1500))
    key = {"id": ["id", "day"]}
    assert (
        conforms(scored, labels, predictions=key, labels=key | {"time": "known"}).rows["labelled"]
        == 3000
    )


@pytest.mark.parametrize("form", ["local clock", "seconds", "milliseconds", "nanoseconds"])
def test_times(conforms, form):
    rows = Rows(days=40)
    ticks = stamps(rows.age).cast(pa.int64()).to_numpy()
    time = {
        "seconds": ticks // 250_000 / 4,
        "milliseconds": ticks // 1000,
        "nanoseconds": ticks * 1000,
    }.get(form)
    zone = {"timezone": "Asia/Kolkata"} if time is None else {}
    time = pa.array(ticks + 19_800 * 10**6, pa.timestamp("us")) if time is None else time
    labels = rows.labels(known=stamps(rows.label_age).cast(pa.date32()))
    found = conforms(rows.predictions(time=time), labels, predictions=zone, history="20d")
    assert found.rows["predictions"] == np.sum(rows.age < 20 * 24)


def test_multiclass(conforms):
    rows, classes = Rows(), [*HOSTILE[:3], "cat", "7"]
    predicted = rows.rng.choice(classes, 3000)
    label = np.where(rows.truth, predicted, rows.rng.choice([*classes, "CAT", "7.0"], 3000))
    targets = [
        {"metric": "precision", "min": 0.99, "class": "it's", "by": "country"},
        {"metric": "f1", "min": 0.2},
    ]
    scored = rows.predictions(answer=blanked(predicted, rows.some(0.02)))
    model = {
        "task": "multiclass",
        "threshold": 0.2,
        "targets": targets,
        "predictions": {"predicted": "answer"},
    }
    found = conforms(scored, rows.labels(label=label), advise=True, **model)
    assert {each.of_class for each in found.measurements} == {*classes, None}
    assert {"breached", "met"} <= statuses(found)


def test_probabilities(conforms):
    rows, classes = Rows(), ["it's", "b", "c"]
    chances = np.round(rows.rng.dirichlet([1, 1, 1], 3000), 1)
    columns = {f"p{index}": blanked(chances[:, index], rows.some(0.2)) for index in range(3)}
    label = np.take(classes, np.where(rows.truth, chances.argmax(axis=1), 0))
    predictions = {"probabilities": dict(zip(classes, columns, strict=True))}
    found = conforms(
        rows.predictions(**columns),
        rows.labels(label=label),
        task="multiclass",
        predictions=predictions,
    )
    assert 0.3 < find(found, "coverage").value < 0.9


def test_regression(conforms):
    rows = Rows()
    predicted = 1e7 + 100 * rows.score
    label = predicted + rows.rng.normal(0, 5, 3000)
    predicted[:20], label[:20] = 1e-200, 0
    rows.age[:20] += 48
    model = {
        "task": "regression",
        "threshold": None,
        "targets": [{"metric": "rmse", "max": 4, "by": "country"}],
    }
    found = conforms(
        rows.predictions(score=blanked(predicted, rows.some(0.02))),
        rows.labels(label=label),
        advise=True,
        **model,
    )
    assert find(found, "rmse").value == pytest.approx(5, abs=0.5)
    assert "breached" in statuses(found)


def test_no_recent_predictions(conforms):
    rows = Rows(count=200)
    rows.age += 24 * 100
    found = conforms(rows.predictions(), rows.labels()[:0], targets=TARGETS[:1])
    assert statuses(found) == {"unknown"}


def test_labels_of_unknown_meaning_are_refused(backend):
    rows = Rows()
    labels = rows.labels(label=np.take(["fine", "fraud"], rows.truth))
    with pytest.raises(UserError, match=r"labels.label holds '(fraud|fine)'"):
        evaluate(backend(rows.predictions(), labels))


def test_unreadable_times_are_refused(backend):
    rows = Rows()
    with pytest.raises(UserError, match=r"predictions.time: 3,000 of 3,000 rows .* cannot be read"):
        evaluate(backend(rows.predictions(time=np.arange(3000)), rows.labels()))
