"""Where a guess could give a wrong figure, `init` finds the evidence or asks."""

import pytest
from sklearn import metrics

from monitor.cli.init import command
from monitor.core.errors import UserError
from tests.cli.init.test_init import ROWS, in_an_empty_folder, precision, run, save, start, table  # noqa: F401


@pytest.fixture
def at_a_terminal(monkeypatch):
    monkeypatch.setattr(command, "_someone_can_answer", lambda: True)


def scores(more="", values=lambda r: ()):
    table(
        "scores", f"txn_id, ts, score{more}", [(r.key, r.time, r.score, *values(r)) for r in ROWS]
    )


@pytest.mark.parametrize(
    "column", ["dh", "is_mobile", "status", "target_country", "is_gold", "fraud_rule_hit"]
)
def test_an_unrelated_flag_is_not_taken_for_the_label(column):
    save(
        "a.csv",
        f"time,{column},prob1,prob1_outcome",
        [(r.time, r.key % 2, r.score, r.label) for r in ROWS],
    )
    with pytest.raises(UserError, match=r"--label: .*'prob1_outcome'"):
        run("init", "a.csv")
    assert start("a.csv", "--label", "prob1_outcome")[1]["precision"] == pytest.approx(precision())


def test_a_flag_of_an_unrelated_table_is_not_taken_for_the_label():
    scores()
    table("payments", "txn_id, is_mobile", [(r.key, r.key % 2) for r in ROWS])
    with pytest.raises(UserError, match="--label"):
        run("init", "app.db")


@pytest.mark.parametrize(
    "column", ["y", "is_fraud", "true_class", "result1", "Fraud Confirmed", "actual_outcome"]
)
def test_a_label_that_says_what_it_is_needs_no_question(column):
    save(
        "a.csv",
        f"time,target_country,score,{column}",
        [(r.time, r.key % 2, r.score, r.label) for r in ROWS],
    )
    assert start("a.csv")[1]["precision"] == pytest.approx(precision())


@pytest.mark.parametrize(
    ("name", "column", "values"),
    [
        ("chargebacks", "outcome", ["won", "lost"]),
        ("fraud_cases", "brand", ["visa", "amex"]),
        ("disputes", "a", [0, 1]),
    ],
)
def test_a_table_of_positives_comes_before_unrelated_flags(name, column, values):
    scores(", is_mobile", lambda r: [r.key % 2])
    table(name, f"txn_id, {column}", [(r.key, values[r.key % 2]) for r in ROWS if r.label])
    model, figures = start("app.db")
    assert (model["labels"]["table"], figures["precision"]) == (name, pytest.approx(precision()))


def test_labels_that_are_all_positive_are_asked_about():
    scores()
    table("labels", "txn_id, label", [(r.key, 1) for r in ROWS if r.label])
    with pytest.raises(UserError, match="--positives-only"):
        run("init", "app.db")
    assert start("app.db", "--positives-only")[1]["precision"] == pytest.approx(precision())


@pytest.mark.parametrize("column", ["thresh", "cut_off", "decisionThreshold"])
def test_a_threshold_column_is_used(column):
    scores(f", label, {column}, amount_threshold", lambda r: [r.label, 0.7, 500])
    model, figures = start("app.db")
    assert (model["threshold"], figures["precision"]) == (
        {"column": column},
        pytest.approx(precision(0.7)),
    )


def test_two_threshold_columns_are_asked_about():
    scores(", label, review_threshold, block_threshold", lambda r: [r.label, 0.3, 0.7])
    with pytest.raises(
        UserError, match="--threshold-column: 'review_threshold', 'block_threshold'"
    ):
        run("init", "app.db")
    assert start("app.db", "--threshold-column", "block_threshold")[1][
        "precision"
    ] == pytest.approx(precision(0.7))


def test_a_threshold_column_beside_the_probabilities_of_classes():
    save(
        "a.csv",
        "time,actual,p_cat,p_dog,p_bird,threshold",
        [(r.time, r.animal, *r.chances, 0.5) for r in ROWS],
    )
    answered = [r for r in ROWS if max(r.chances) >= 0.5]
    expected = metrics.accuracy_score([r.animal for r in answered], [r.guess for r in answered])
    assert start("a.csv")[1]["accuracy"] == pytest.approx(expected)


def partly_labelled(is_labelled):
    save(
        "a.csv",
        "time,score,label",
        [(r.time, r.score, r.label if is_labelled(r) else None) for r in ROWS],
    )


@pytest.mark.usefixtures("at_a_terminal")
@pytest.mark.parametrize(("typed", "missing"), [("1\n", "random"), ("2\n", "unknown")])
def test_how_the_labelled_rows_were_chosen_is_asked(typed, missing):
    partly_labelled(lambda r: r.key % 3 == 0)
    model, figures = start("a.csv", "--threshold", "0.5", typed=typed)
    assert (model["labels"]["missing"], figures["precision"] is None) == (
        missing,
        missing == "unknown",
    )


def test_a_script_is_told_what_was_assumed_of_the_labelled_rows():
    partly_labelled(lambda r: r.key % 3 == 0)
    said = run("init", "a.csv").stdout
    assert "missing: random" in said
    assert "33% of the older predictions" in said
    assert "missing: unknown" in run("init", "a.csv", "--missing", "unknown", "-c", "b.yaml").stdout


def test_labels_that_are_only_late_raise_no_question():
    partly_labelled(lambda r: r.key < 500)
    assert "missing" not in run("init", "a.csv").stdout


def confident(r):
    return max(r.score, 1 - r.score)


@pytest.mark.parametrize(
    ("columns", "values", "flags"),
    [
        (
            "prediction_label,prediction_score",
            lambda r: (int(r.score >= 0.5), confident(r)),
            "--score prediction_score",
        ),
        ("predicted,score,threshold", lambda r: (int(r.score >= 0.5), confident(r), 0.5), ""),
        ("predicted,score", lambda r: (int(r.score >= 0.5), confident(r)), "--threshold 0.5"),
        ("label,score", lambda r: (int(r.score >= 0.5), confident(r)), ""),
        ("label,score", lambda r: (["NEGATIVE", "POSITIVE"][r.score >= 0.5], confident(r)), ""),
        ("label,score", lambda r: (int(r.score >= 0.5), 100 * confident(r)), ""),
        (
            "label,score",
            lambda r: (f"LABEL_{int(r.score >= 0.5)}", confident(r)),
            "--positive LABEL_1",
        ),
    ],
)
@pytest.mark.parametrize("inline", [True, False])
def test_a_confidence_in_either_class_is_not_the_score(columns, values, flags, inline):
    rows = [(r.key, r.time, *values(r), *[r.label] * inline) for r in ROWS]
    save("preds.csv", f"id,time,{columns}" + ",is_fraud" * inline, rows)
    save("truth.csv", "id,is_fraud", [(r.key, r.label) for r in ROWS])
    model, figures = start("preds.csv", *["truth.csv"] * (not inline), *flags.split())
    assert "score" not in model["predictions"]
    assert figures["precision"] == pytest.approx(precision())


def test_no_threshold_is_assumed_that_would_flag_every_row():
    save(
        "a.csv",
        "time,sentiment,score,is_toxic",
        [(r.time, int(r.score >= 0.5), confident(r), r.label) for r in ROWS],
    )
    with pytest.raises(UserError, match=r"--predicted.*--threshold"):
        run("init", "a.csv")
    assert start("a.csv", "--predicted", "sentiment")[1]["precision"] == pytest.approx(precision())


def test_high_scores_that_a_threshold_column_parts_are_scores():
    cuts = {r.key: [0.7, 0.8][r.key % 2] for r in ROWS}
    rows = [
        (r.time, confident(r), cuts[r.key], int(confident(r) >= cuts[r.key]), r.label) for r in ROWS
    ]
    save("a.csv", "time,score,threshold,flagged,label", rows)
    assert start("a.csv")[0]["threshold"] == {"column": "threshold"}


@pytest.mark.parametrize("classes", [(0, 1), ("legit", "fraud"), ("normal", "anomaly")])
def test_lower_scores_are_positive_where_the_labels_show_it(classes):
    save("a.csv", "time,score,label", [(r.time, 0.5 - r.score, classes[r.label]) for r in ROWS])
    with pytest.raises(UserError, match="Up to which score"):
        run("init", "a.csv")
    model, figures = start("a.csv", "--threshold", "0")
    assert (model["lower_is_positive"], figures["precision"]) == (True, pytest.approx(precision()))


def test_lower_scores_with_logged_decisions_and_a_table_of_positives():
    table(
        "scores",
        "txn_id, ts, score, flagged",
        [(r.key, r.time, 9 - r.key % 10, r.key % 10 >= 7) for r in ROWS],
    )
    table("chargebacks", "txn_id", [[r.key] for r in ROWS if r.key % 10 >= 8])
    model, figures = start("app.db")
    assert (model["lower_is_positive"], figures["precision"]) == (True, pytest.approx(2 / 3))


def test_a_score_that_says_nothing_is_not_turned_round():
    save("a.csv", "time,score,label", [(r.time, r.score, r.key % 2) for r in ROWS])
    assert "lower_is_positive" not in run("init", "a.csv").stdout


@pytest.mark.parametrize(
    ("columns", "values"),
    [("p_fraud", lambda r: [r.score]), ("score,flagged", lambda r: [r.score, r.score >= 0.5])],
)
def test_a_model_that_is_wrong_way_round_is_not_made_to_look_good(columns, values):
    save("a.csv", f"time,{columns},label", [(r.time, *values(r), 1 - r.label) for r in ROWS])
    said = run("init", "a.csv").stdout
    assert "lower_is_positive: true" not in said
    assert "worse than chance" in said


@pytest.mark.parametrize("sign", [1, -1])
def test_decisions_of_minus_one_and_one_leave_the_direction_to_the_labels(sign):
    margins = [(r, sign * (r.score - 0.5)) for r in ROWS]
    save(
        "a.csv",
        "time,score,predicted,label",
        [(r.time, m, 1 if m > 0 else -1, r.label) for r, m in margins],
    )
    assert start("a.csv")[1]["precision"] == pytest.approx(precision())


def test_the_direction_follows_the_class_that_is_named_positive():
    save("a.csv", "time,score,label", [(r.time, r.score, r.label) for r in ROWS])
    assert start("a.csv", "--positive", "0")[0]["lower_is_positive"]
