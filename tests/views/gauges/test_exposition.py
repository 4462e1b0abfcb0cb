import subprocess

from prometheus_client.parser import text_string_to_metric_families

from monitor.views.gauges import exposition
from testbed.servers import require
from tests.views import made_up


def precisions(text):
    found = [
        each
        for each in text_string_to_metric_families(text.decode())
        if each.name == "ontarget_precision_ratio"
    ]
    assert len(found) == 1
    return {
        sample.labels["model"]: sample.value
        for sample in found[0].samples
        if sample.labels["window"] == "24h"
    }


def test_the_models_are_joined_into_one_valid_page():
    evaluations = (made_up.binary("a"), made_up.multiclass(made_up.MARKUP + "\né"), made_up.empty())
    text = exposition.Exposition().text(made_up.snapshot(*map(made_up.view, evaluations)))
    outcome = subprocess.run(
        [require("promtool"), "check", "metrics"], input=text, capture_output=True
    )
    assert (outcome.returncode, outcome.stdout + outcome.stderr) == (0, b"")
    assert precisions(text) == {"a": 0.93, made_up.MARKUP + "\né": 0.8}
    assert b"\nontarget_leader 1.0\n" in text


def test_a_model_is_rendered_once_a_cycle_and_never_shown_stale(monkeypatch):
    rendered, render = [], exposition.model_families
    monkeypatch.setattr(
        exposition, "model_families", lambda view: rendered.append(view.name) or render(view)
    )
    page, a, b = (
        exposition.Exposition(),
        made_up.view(made_up.binary("a")),
        made_up.view(made_up.binary("b")),
    )
    page.prepare(a)
    assert precisions(page.text(made_up.snapshot(a, b))) == {"a": 0.93, "b": 0.93}
    later = made_up.view(made_up.binary("b", precision=0.5))
    assert precisions(page.text(made_up.snapshot(a, later))) == {"a": 0.93, "b": 0.5}
    assert precisions(page.text(made_up.snapshot(later))) == {"b": 0.5}
    assert rendered == ["a", "b", "b"]
