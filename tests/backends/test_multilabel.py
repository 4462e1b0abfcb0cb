"""Several tags on a row, against scikit-learn, on every backend."""

import json

import numpy as np
import pyarrow as pa
import pytest
from sklearn import metrics

from monitor.core.errors import UserError
from monitor.evaluation.explain import explain
from tests.backends.cases import ledger_only, on_ledger, stamps, table
from tests.support import AT, ago, evaluate, find, values

TAGS = ["spam", "hate speech", "gewalt-ä"]
COLUMNS = {tag: f"p{index}" for index, tag in enumerate(TAGS)}
ORACLES = {
    "precision": metrics.precision_score,
    "recall": metrics.recall_score,
    "f1": metrics.f1_score,
}
reads_arrays = pytest.mark.parametrize(
    "backend", ["ledger", "postgresql", "clickhouse"], indirect=True
)


class Posts:
    """Rows of the last day, whose tags go together as far as `alike` says."""

    def __init__(self, count=600, alike=0.5, seed=1):
        rng = self.rng = np.random.default_rng(seed)
        shape = count, len(TAGS)
        copies = rng.random((count, 1)) < alike
        self.scores = np.where(copies, rng.beta(0.5, 1, (count, 1)), rng.beta(0.5, 1, shape))
        self.scores = self.scores.round(3)
        self.truth = np.where(copies, rng.random((count, 1)), rng.random(shape)) < self.scores
        self.ids = [f"p-{index}" for index in range(count)]
        self.age = rng.uniform(3, 23, count)
        self.lists = [
            [tag for tag, has in zip(TAGS, row, strict=True) if has] for row in self.truth
        ]
        self.texts = [json.dumps(tags) for tags in self.lists]

    def predictions(self, **columns):
        scores = dict(zip(COLUMNS.values(), self.scores.T, strict=True))
        return pa.table({"id": self.ids, "time": stamps(self.age), **scores, **columns})

    def labels(self):
        return pa.table({"id": self.ids, "label": self.texts, "known": stamps(self.age - 1)})

    def assert_figures(self, found, thresholds=0.5, chosen=slice(None)):
        truth = self.truth[chosen]
        flags = (self.scores >= thresholds)[chosen]
        for name, oracle in ORACLES.items():
            assert values(found, name) == [pytest.approx(oracle(truth, flags, average="micro"))]
            by_tag = [find(found, name, of_class=tag).value for tag in TAGS]
            assert by_tag == pytest.approx(oracle(truth, flags, average=None))


def model(probabilities=COLUMNS, **settings):
    usual = {"task": "multilabel", "labels": {}, "predictions": {"probabilities": probabilities}}
    return usual | settings


def test_figures_are_micro_averaged_and_for_each_tag(conforms):
    posts = Posts()
    found = conforms(posts.predictions(label=posts.texts), **model())
    posts.assert_figures(found)
    areas = [find(found, "roc_auc", of_class=tag).value for tag in TAGS]
    expected = metrics.roc_auc_score(posts.truth, posts.scores, average=None)
    assert areas == pytest.approx(expected, abs=1e-3)
    assert not any(each.segment for each in found.measurements)
    assert found.rows["predictions"] == found.rows["labelled"] == 600


def test_labels_of_their_own_and_a_threshold_for_each_tag(conforms):
    posts = Posts()
    threshold = {"by": "class", "values": {"spam": 0.8}, "default": 0.3}
    settings = model(labels={"time": "known"}, threshold=threshold)
    found = conforms(posts.predictions(), posts.labels(), **settings)
    posts.assert_figures(found, np.array([0.8, 0.3, 0.3]))
    assert found.rows["labels_read"] == 600


@reads_arrays
def test_labels_in_an_array(conforms):
    posts = Posts()
    posts.assert_figures(conforms(posts.predictions(label=posts.lists), **model()))


@reads_arrays
def test_scores_in_an_array(conforms):
    posts = Posts()
    rows = posts.predictions(label=posts.texts, probs=list(map(json.dumps, posts.scores.tolist())))
    posts.assert_figures(conforms(rows, **model({"column": "probs", "classes": TAGS})))


@ledger_only
@pytest.mark.parametrize("as_text", [False, True])
def test_scores_in_a_map_with_labels_of_their_own(conforms, as_text):
    posts = Posts()
    maps = [dict(zip(TAGS, row, strict=True)) for row in posts.scores.tolist()]
    typed = pa.array([list(each.items()) for each in maps], pa.map_(pa.string(), pa.float32()))
    rows = posts.predictions(probs=list(map(json.dumps, maps)) if as_text else typed)
    settings = model({"column": "probs"}, labels={"time": "known"})
    posts.assert_figures(conforms(rows, posts.labels(), **settings))


def labelled(*labels):
    rows = table("time,label", [(ago(hours=3), label) for label in labels])
    return rows.append_column("s", [[0.9] * len(labels)]).append_column("a", [[0.1] * len(labels)])


TWO_TAGS = model({"spam": "s", "abuse": "a"})


def test_an_empty_list_is_a_label_and_null_is_none(conforms):
    spellings = ['["spam"]', "['abuse', 'SPAM']", "{spam,abuse}", '["spam", "other"]', '["spammy"]']
    found = conforms(labelled(*spellings, "[]", "{}", None, "", "null"), **TWO_TAGS)
    precision = find(found, "precision", of_class="spam")
    assert (precision.hits, precision.n) == (4, 7)
    assert find(found, "recall", of_class="abuse").n == 2
    assert (found.rows["predictions"], found.rows["labelled"]) == (10, 7)
    assert "Some labels list a tag that has no score. No figure counts it." in found.notes


def test_a_stray_label_is_left_out_as_one_row(conforms):
    found = conforms(labelled(*['["spam"]', "[]"] * 15, "spam"), **TWO_TAGS)
    assert found.left_out == {"label_not_understood": 1}
    assert values(found, "precision") == [0.5]


@pytest.mark.parametrize(
    ("label", "message"),
    [("spam|abuse", "needs a list"), ('{"spam": 1}', "needs a list"), ("[1, 0]", "none of the")],
)
def test_labels_that_name_no_tag_are_refused(backend, label, message):
    with pytest.raises(UserError, match=message):
        evaluate(backend(labelled(label, label), **TWO_TAGS))


def test_targets_pooled_for_one_tag_and_for_each(conforms):
    posts = Posts(3000)
    posts.scores[:, 0] = posts.rng.random(3000).round(3)
    target = {"metric": "precision", "min": 0.5}
    targets = [target, *(target | {"class": tag} for tag in TAGS[:2]), target | {"by": "class"}]
    targets[0] = target | {"min": 0.3}
    found = conforms(posts.predictions(label=posts.texts), **model(targets=targets))
    breached = [each for each in found.verdicts if each.status == "breached"]
    assert {each.subject for each in breached if each.subject.segment} == {
        ("precision_24h_by_class", "class", "spam")
    }
    pooled, spam, other = found.verdicts[:3]
    assert [pooled.status, spam.status, other.status] == ["met", "breached", "met"]
    assert spam.subject.target == "precision_24h_class_spam"
    assert spam.measurement[:7] == find(found, "precision", of_class="spam")[:7]
    assert spam.reason.startswith("precision of class spam is")
    assert "tag decisions" in pooled.reason


def test_copies_of_one_tag_are_no_more_evidence_than_the_tag(tmp_path):
    posts = Posts(3000, alike=1)
    rows = posts.predictions(label=posts.texts, spam=posts.truth[:, 0])
    target = {"metric": "precision", "min": 0.5, "class": "spam"}
    found = evaluate(on_ledger(tmp_path, rows, **model(targets=[target])))
    binary = {"predictions": {"score": "p0"}, "labels": {"label": "spam"}}
    alone = find(evaluate(on_ledger(tmp_path, rows, **binary)), "precision")
    pooled = find(found, "precision")
    for each in (pooled, find(found, "precision", of_class="spam"), found.verdicts[0].measurement):
        assert each.upper - each.lower == pytest.approx(alone.upper - alone.lower, rel=0.15)


def test_rows_that_are_reviewed_for_one_tag_do_not_stand_for_the_rest(tmp_path):
    posts = Posts(20_000, alike=0)
    is_flagged = (posts.scores >= 0.5).any(axis=1)
    posts.truth |= is_flagged[:, None] & (posts.rng.random(posts.truth.shape) < 0.5)
    is_reviewed = is_flagged | (posts.rng.random(20_000) < 0.1)
    labels = [
        json.dumps(np.array(TAGS)[row].tolist()) if seen else None
        for row, seen in zip(posts.truth, is_reviewed, strict=True)
    ]
    settings = model(labels={"maturity": "1h"})
    found = evaluate(on_ledger(tmp_path, posts.predictions(label=labels), **settings))
    true_recall = metrics.recall_score(posts.truth, posts.scores >= 0.5, average="micro")
    recall = find(found, "recall")
    assert recall.value == pytest.approx(true_recall, abs=0.01)
    assert abs(recall.provisional - true_recall) > 0.03


def test_explain_counts_rows(tmp_path):
    posts = Posts()
    settings = model(labels={"time": "known"})
    [account] = explain(on_ledger(tmp_path, posts.predictions(), posts.labels(), **settings), AT)
    assert [(each.read.n, each.left_out) for each in account.sources] == [(600, {}), (600, {})]
    assert account.windows[0].periods[0][1:] == (600, 600, 0)
