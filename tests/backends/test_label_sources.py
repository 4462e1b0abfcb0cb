"""Lists of label sources, votes, and labels that say right or wrong, on every backend."""

from collections import Counter

import numpy as np
import pyarrow as pa
import pytest
from sklearn.metrics import precision_score, recall_score

from monitor.core.errors import UserError
from tests.backends.cases import Rows, ledger_only, stamps
from tests.support import evaluate, find, values

MAJORITY = {"time": "known", "conflicts": "majority"}


def plain_figures(evaluation):
    return values(evaluation, "precision", "recall", "labelled_share", field="provisional")


def expected_figures(rows, label):
    """`label` is -1 for none."""
    recent = rows.age < 24
    seen = recent & (label >= 0)
    pair = label[seen], rows.score[seen] >= 0.5
    return pytest.approx([precision_score(*pair), recall_score(*pair), seen.sum() / recent.sum()])


def cast_votes(rows, per_id=4):
    """Three reviewers, and some votes that are unsigned, withdrawn or still to come."""
    count = per_id * len(rows.ids)
    row = rows.rng.integers(len(rows.ids), size=count)
    label = rows.truth[row] ^ (rows.rng.random(count) < 0.3)
    reviewer = rows.rng.choice(["ann", "bo", "cy", ""], count)
    age = rows.age[row] - rows.rng.exponential(1, count)
    withdrawn = rows.rng.random(count) < 0.05
    table = pa.table(
        {
            "id": rows.ids[row],
            "label": pa.array(label, mask=withdrawn),
            "who": pa.array(reviewer, mask=reviewer == ""),
            "known": stamps(age),
        }
    )
    return table, sorted(zip(-age, row, reviewer, np.where(withdrawn, -1, label), strict=True))


def majorities(rows, votes, signed):
    standing = [{} for _ in rows.ids]
    for number, (time, row, reviewer, label) in enumerate(votes):
        if time <= 0:
            standing[row][(signed and reviewer) or number] = label
    tallies = [Counter(each.values()) for each in standing]
    return np.array([-1 if each[0] == each[1] else int(each[1] > each[0]) for each in tallies])


@pytest.mark.parametrize("signed", [False, True])
def test_the_majority_decides_and_a_tie_leaves_no_label(conforms, signed):
    rows = Rows(1500)
    table, votes = cast_votes(rows)
    settings = MAJORITY | ({"reviewer": "who"} if signed else {})
    found = conforms(rows.predictions(), table, labels=settings)
    assert plain_figures(found) == expected_figures(rows, majorities(rows, votes, signed))
    assert found.left_out["disputed_label"] > 100


def test_votes_without_times_among_three_classes(conforms):
    ballots = ["aab", "abc", "bbaac", "abbc", "a", "cca"]
    ids = [str(row) for row, cast in enumerate(ballots) for _ in cast]
    scored = pa.table({"id": list("012345"), "time": stamps(np.ones(6)), "team": list("aaaaaa")})
    found = conforms(
        scored,
        pa.table({"id": ids, "label": list("".join(ballots))}),
        predictions={"predicted": "team"},
        labels={"conflicts": "majority"},
        task="multiclass",
        threshold=None,
    )
    assert values(found, "accuracy", "labelled_share", field="provisional") == [2 / 4, 4 / 6]


def test_votes_are_refused_until_conflicts_is_set(backend):
    rows = Rows(600)
    table, _ = cast_votes(rows)
    with pytest.raises(UserError, match=r"seem to be votes.*labels\.conflicts"):
        evaluate(backend(rows.predictions(), table))
    latest = backend(rows.predictions(), table, labels={"time": "known", "conflicts": "latest"})
    assert evaluate(latest).left_out["replaced_label"] > 1000


@ledger_only
@pytest.mark.parametrize(
    ("ids", "thrice", "refused"),
    [(1000, 99, False), (1000, 100, True), (2000, 100, False), (2000, 101, True)],
)
def test_corrections_are_not_votes(backend, ids, thrice, refused):
    """Every label is corrected once, and some twice."""
    rows = Rows(ids, labelled=1)
    again = np.arange(ids) < thrice
    labels = pa.concat_tables(
        [
            rows.labels(known=stamps(rows.age * 0.9)),
            rows.labels(label=1 - rows.truth, known=stamps(rows.age * 0.8)),
            rows.labels(again, known=stamps(rows.age * 0.7)),
        ]
    )
    config = backend(rows.predictions(), labels)
    if refused:
        with pytest.raises(UserError, match="votes"):
            evaluate(config)
    else:
        label = np.where(again, rows.truth, 1 - rows.truth)
        assert plain_figures(evaluate(config)) == expected_figures(rows, label)


def test_the_first_source_with_a_label_decides(conforms):
    rows = Rows(1500)
    table, votes = cast_votes(rows, per_id=2)
    appealed = rows.some(0.1)
    charged = rows.some(0.3)
    checked = rows.some(0.2)
    found = conforms(
        rows.predictions(appeal=pa.array(np.where(rows.truth, "ok", "bad"), mask=~appealed)),
        [None, table, rows.labels(checked), rows.labels(charged).select(["id"])],
        labels=[
            {"label": "appeal", "positive": "bad", "negative": "ok"},
            MAJORITY | {"reviewer": "who"},
            {"positive": 0},
            {"constant": "positive", "default": "negative", "maturity": "1d"},
        ],
    )
    label = np.where(charged, 1, -1)
    label = np.where(checked, 1 - rows.truth, label)
    voted = majorities(rows, votes, signed=True)
    label = np.where(voted >= 0, voted, label)
    label = np.where(appealed, 1 - rows.truth, label)
    assert plain_figures(found) == expected_figures(rows, label)
    settled = (rows.age >= 24) & (rows.age < 48)
    recall = recall_score(label[settled] == 1, rows.score[settled] >= 0.5)
    assert find(found, "recall").value == pytest.approx(recall)


def test_each_source_has_its_own_chance(conforms):
    rows = Rows()
    flagged = rows.score >= 0.5
    chance = np.where(rows.truth, 0.5, 0.1)
    audited = ~flagged & (rows.rng.random(len(chance)) < chance)
    found = conforms(
        rows.predictions(),
        [rows.labels(flagged), rows.labels(audited, p=chance)],
        labels=[{}, {"chance": "p"}],
        windows=["4d"],
    )
    recall = find(found, "recall", "4d")
    assert recall.value == pytest.approx(recall_score(rows.truth, flagged), abs=0.04)


def test_a_source_whose_ids_match_nothing_is_named(backend):
    rows = Rows(200)
    unlike = rows.labels(id=np.arange(200))
    with pytest.raises(UserError, match=r"labels\[1\]\.id"):
        evaluate(backend(rows.predictions(), [rows.labels(), unlike], labels=[{}, {}]))


@ledger_only
def test_a_list_of_one_class_is_no_sample(backend):
    rows = Rows()
    tables = [rows.labels(rows.some(0.2)), rows.labels(rows.truth == 1)]
    found = evaluate(backend(rows.predictions(), tables, labels=[{}, {"constant": "positive"}]))
    recall = find(found, "recall")
    assert recall.value is None
    assert "labels.default" in recall.reason


@pytest.mark.parametrize("inline", [False, True])
def test_right_or_wrong_gives_a_binary_label(conforms, inline):
    rows = Rows()
    right = (rows.score >= 0.5) == rows.truth
    found = conforms(
        rows.predictions(right=pa.array(right, mask=~rows.given)),
        None if inline else rows.labels(right=np.where(right, "Yes", "no")),
        labels={"correct": "right"},
    )
    assert plain_figures(found) == expected_figures(rows, np.where(rows.given, rows.truth, -1))


def test_an_abstention_is_neither_right_nor_wrong(conforms):
    rows = Rows(labelled=1)
    right = (rows.score >= 0.5) == rows.truth
    found = conforms(
        rows.predictions(),
        rows.labels(right=right),
        labels={"correct": "right"},
        negative_below=0.2,
    )
    answered = (rows.score >= 0.5) | (rows.score < 0.2)
    assert plain_figures(found) == expected_figures(rows, np.where(answered, rows.truth, -1))


def test_right_or_wrong_in_multiclass_gives_precision_and_no_recall(conforms):
    rows = Rows(labelled=1)
    found = conforms(
        rows.predictions(),
        rows.labels(thumb=np.where(rows.truth, "up", "down")),
        predictions={"predicted": "country"},
        labels={"correct": "thumb", "positive": "up", "negative": "down"},
        task="multiclass",
        threshold=None,
    )
    recent = rows.age < 24
    by_class = {
        each: rows.truth[recent & (rows.country == each)].mean() for each in ("de", "fr", "us")
    }
    assert find(found, "accuracy").value == pytest.approx(rows.truth[recent].mean())
    assert find(found, "precision").value == pytest.approx(np.mean(list(by_class.values())))
    assert find(found, "precision", of_class="fr").value == pytest.approx(by_class["fr"])
    assert {each.of_class for each in found.measurements} == {None, *by_class}
    for each in found.measurements:
        if each.metric in ("recall", "f1", "baseline_accuracy"):
            assert (each.value, each.provisional) == (None, None)
            assert "labels.correct" in each.reason


def test_right_or_wrong_cannot_serve_two_versions(backend):
    rows = Rows(200)
    scored = pa.concat_tables(rows.predictions(build=np.full(200, name)) for name in "ab")
    settings = {"predictions": {"version": "build"}, "labels": {"correct": "label"}}
    with pytest.raises(UserError, match=r"Add build to predictions\.id"):
        evaluate(backend(scored, rows.labels(), **settings))
