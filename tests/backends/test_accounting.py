"""Which rows count, and with which label."""

import sqlite3
from contextlib import closing

import numpy as np
import pytest

from monitor.core.errors import UserError
from tests.backends.cases import ledger_only, table
from tests.support import AT, PRECISION_90, ago, configure, evaluate, find, values, write_csv

COUNTS = "true_positives", "false_positives", "false_negatives", "true_negatives"


@pytest.fixture
def look(backend):
    def look(predictions, labels, columns="id,time,score", described=None, labelled=None, **model):
        settings = {"predictions": described or {}, "labels": dict(labelled or {})}
        label_columns = "id,label"
        if labels and len(labels[0]) == 3:
            label_columns += ",known"
            settings["labels"]["time"] = "known"
        tables = table(columns, predictions), table(label_columns, labels)
        return evaluate(backend(*tables, **settings, **model))

    return look


def flags(*ids, hours=3):
    return [(each, ago(hours=hours), 0.9) for each in ids]


def counts(evaluation, **where):
    return values(evaluation, *COUNTS, field="provisional", **where)


def test_a_window_holds_its_end_but_not_its_start(look):
    times = ago(hours=24), ago(hours=24, microseconds=-1), ago(hours=0), ago(microseconds=-1)
    evaluation = look(
        [(i, time, 0.9) for i, time in enumerate(times)], [(0, 0), (1, 1), (2, 1), (3, 0)]
    )
    assert counts(evaluation) == [2, 0, 0, 0]
    assert evaluation.left_out["future_prediction"] == 1


def test_times_well_in_the_future_point_to_the_timezone(look):
    assert not look(flags(1, hours=-0.01), []).notes
    assert "predictions.timezone" in look(flags(1, hours=-2), []).notes[0]


def test_the_latest_label_wins_a_null_retracts_and_the_future_is_unseen(look):
    early, late, future = ago(hours=2), ago(hours=1), ago(hours=-1)
    labels = [
        (1, 1, late),
        (1, 0, early),
        (2, 1, early),
        (2, None, late),
        (3, 0, early),
        (3, 1, future),
    ]
    evaluation = look(flags(1, 2, 3), labels)
    assert counts(evaluation) == [1, 1, 0, 0]
    assert evaluation.left_out == {"future_label": 1, "replaced_label": 2}


def test_labels_that_disagree_with_no_order_leave_the_row_unlabelled(look):
    evaluation = look(flags(1, 2, 3), [(1, 1), (1, 0), (2, "yes"), (2, 1), (3, None), (3, 0)])
    assert counts(evaluation) == [1, 1, 0, 0]
    assert evaluation.left_out["disputed_label"] == 1


@ledger_only  # the engines have test_ids_match_across_types_and_columns
def test_ids_match_across_spellings_of_a_number_but_not_leading_zeros(look):
    assert counts(look(flags("7.0", "008", "9"), [("7", 1), ("8", 0), ("9.0", 1)])) == [2, 0, 0, 0]


@ledger_only  # whose hash of texts has this weakness
def test_ids_that_differ_only_in_every_eighth_character_stay_apart(look):
    ids = [f"abcdefg{chr(a)}abcdefg{chr(b)}" for a in range(65, 91) for b in range(65, 91)]
    assert counts(look(flags(*ids), [(each, 1) for each in ids])) == [len(ids), 0, 0, 0]


def test_predictions_without_an_id_each_count_and_get_no_label(look):
    evaluation = look(flags(None, None, 1), [(1, 1), (None, 0)])
    assert values(evaluation, "flagged_per_day", "labelled_share") == [3, 1 / 3]


@ledger_only  # the engines have test_repeats
def test_a_repeated_prediction_counts_once_as_its_latest_row(look):
    evaluation = look(
        [(1, ago(hours=3), 0.1), (1, ago(hours=4), 0.9), *flags(2, 2)], [(1, 1), (2, 1)]
    )
    assert counts(evaluation) == [1, 0, 1, 0]
    assert evaluation.left_out == {"repeated_prediction": 2}


def test_ids_that_recur_like_customers_need_a_decision(look):
    rows = [row for hours in (20, 10) for row in flags(*range(120), hours=hours)]
    labels = [
        (i, label, ago(hours=hours))
        for i in range(120)
        for label, hours in ((0, 16), (1, 15), (0, 5))
    ]
    with pytest.raises(UserError, match="repeats"):
        look(rows, labels)
    assert counts(look(rows, labels, described={"repeats": "latest"})) == [0, 120, 0, 0]
    assert counts(look(rows, labels, described={"repeats": "separate"})) == [120, 120, 0, 0]


@ledger_only  # the engines have test_versions_share_a_label
def test_one_label_serves_every_version(look):
    rows = [(1, ago(hours=3), 0.9, "v1"), (1, ago(hours=3), 0.1, "v2")]
    evaluation = look(rows, [(1, 1)], "id,time,score,build", {"version": "build"})
    assert (counts(evaluation, segment="v1"), counts(evaluation, segment="v2")) == (
        [1, 0, 0, 0],
        [0, 0, 1, 0],
    )


@ledger_only  # the engines have test_each_rows_own_thresholds
@pytest.mark.parametrize("cut", [0.7, 0.8])
@pytest.mark.parametrize("strict", [False, True])
def test_a_32_bit_score_ties_with_its_threshold(look, cut, strict):
    narrow = float(np.float32(cut))
    rows = [
        (1, ago(hours=1), narrow, cut),
        (2, ago(hours=1), cut, narrow),
        (3, ago(hours=1), cut - 1e-6, cut),
    ]
    for threshold in (cut, {"column": "cut"}):
        evaluation = look(rows, [], "id,time,score,cut", threshold=threshold, strict=strict)
        assert find(evaluation, "flagged_per_day").value == (0 if strict else 2)


def test_a_queried_threshold_rescores_the_window(tmp_path):
    with closing(sqlite3.connect(tmp_path / "app.db")) as db, db:
        db.execute(f"CREATE TABLE settings AS SELECT {float(np.float32(0.8))} AS cut")
    rows = write_csv(
        tmp_path / "p.csv", "time,score,label", [(ago(hours=1), score, 1) for score in (0.6, 0.8)]
    )
    threshold = {"source": "app", "query": "SELECT cut FROM settings"}
    sources = {"app": f"sqlite:///{tmp_path}/app.db"}
    evaluation = evaluate(configure(tmp_path, sources, predictions=rows, threshold=threshold))
    assert (evaluation.threshold, find(evaluation, "recall").value) == (0.8, 0.5)


@ledger_only
@pytest.mark.parametrize(
    ("spellings", "settings", "expected"),
    [
        (["Fraud", "legit", "unsure"], {"positive": "fraud", "negative": "LEGIT"}, [1, 1, 0, 0]),
        (["fraud", "legit", "legit"], {"positive": "fraud"}, [1, 2, 0, 0]),
        ([0, 1, 1], {"positive": 0}, [1, 2, 0, 0]),
        ([1, 0, 0.5], {}, [1, 1, 0, 0]),
        (["fraud", "legit", "legit"], {}, "'legit', 'fraud'"),
        (["fraud", "legit", "unsure"], {"positive": "fraud"}, "labels.negative"),
        (["fraud", "legit", "legit"], {"positive": "fruad", "negative": "legit"}, "'fraud'"),
        ([1, -1, -1], {}, "'-1'"),
    ],
)
def test_what_labels_mean(look, spellings, settings, expected):
    if isinstance(expected, str):
        with pytest.raises(UserError, match=expected):
            look(flags(0, 1, 2), list(enumerate(spellings)), labelled=settings)
    else:
        assert (
            counts(look(flags(0, 1, 2), list(enumerate(spellings)), labelled=settings)) == expected
        )


@pytest.mark.parametrize(
    ("ours", "theirs"), [("17", "order-17"), ("17", "0017"), ("a1b2-c3", "A1B2-C3")]
)
def test_no_id_in_common_is_an_error_when_spellings_differ(look, ours, theirs):
    with pytest.raises(UserError, match=f"no id in common.*{theirs}"):
        look(flags(ours), [(theirs, 1)])


@pytest.mark.parametrize(
    ("predictions", "labels"),
    [([], []), (flags(100), []), (flags("pay_x100"), [("pay_k7", 1)]), ([], [(1, 1)])],
)
def test_a_model_with_nothing_to_judge_yet_is_unknown(look, predictions, labels):
    assert [
        verdict.status for verdict in look(predictions, labels, targets=[PRECISION_90]).verdicts
    ] == ["unknown"]


@ledger_only
def test_classes_match_whatever_their_case_and_must_have_some_in_common(look):
    rows, model = (
        [(1, ago(hours=1), "Cat"), (2, ago(hours=1), "Dog")],
        {"task": "multiclass", "threshold": None},
    )
    evaluation = look(
        rows, [(1, "CAT"), (2, "cat")], "id,time,guess", {"predicted": "guess"}, **model
    )
    assert find(evaluation, "recall", of_class="Cat").value == 0.5
    with pytest.raises(UserError, match="no class in common"):
        look(rows, [(1, 0), (2, 1)], "id,time,guess", {"predicted": "guess"}, **model)
    with pytest.raises(UserError, match="more than 1,000 classes"):
        look(
            rows,
            [(i, f"c{i}") for i in range(1001)],
            "id,time,guess",
            {"predicted": "guess"},
            **model,
        )


@ledger_only  # the engines have test_many_segment_values_are_folded
def test_rare_segment_values_fold_into_one(look):
    shops = [f"it's {i}" for i in range(200)] * 2 + [f"rare{i}" for i in range(50)] + [None]
    evaluation = look(
        [(i, ago(hours=1), 0.9, s) for i, s in enumerate(shops)],
        [],
        "id,time,score,shop",
        {"segments": "shop"},
    )
    flagged = {
        each.segment_value: each.value
        for each in evaluation.measurements
        if each.metric == "flagged_per_day"
    }
    assert (len(flagged), flagged["it's 7"], flagged["(other)"], flagged["(none)"]) == (
        203,
        2,
        50,
        1,
    )
    assert any("folded" in note for note in evaluation.notes)


@ledger_only
@pytest.mark.parametrize("days", [9, 900])
def test_data_that_ended_long_ago_names_the_time_to_use(look, days):
    evaluation = look(flags(1, hours=24 * days), [(1, 1)])
    assert f"--at {ago(days=days).replace('+00:00', 'Z')}" in " ".join(evaluation.notes)
    assert (evaluation.at, find(evaluation, "precision").value) == (AT, None)
