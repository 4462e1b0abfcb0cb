import json

from monitor.config.load import load_config
from monitor.evaluation.explain import explain
from monitor.views.explain import explanation
from testbed.mirror import AT

SCORES = """id,time,score
old,2025-01-01 00:00:00,0.9
twice,2026-03-10 08:00:00,0.9
twice,2026-03-10 08:30:00,0.8
vague,2026-03-10 09:00:00,high
plain,2026-03-10 09:00:00,0.1
soon,2026-03-10 13:00:00,0.9
lost,,0.9
"""


def explained(folder, labels):
    (folder / "scores.csv").write_text(SCORES)
    (folder / "labels.csv").write_text("id,label\n" + labels)
    model = {
        "predictions": {"path": "scores.csv"},
        "labels": {"path": "labels.csv"},
        "threshold": 0.5,
    }
    (folder / "c.yaml").write_text(
        json.dumps({"models": {"m": model | {"windows": ["1h", "24h"], "history": "30d"}}})
    )
    return " ".join(explanation(explain(load_config(folder / "c.yaml"), AT)).split())


def test_every_row_is_accounted_for_with_an_example(tmp_path):
    text = explained(tmp_path, "twice,1\nplain,0\nstray,1\n")
    for expected in (
        "7 read, dated 2025-01-01 00:00 UTC to 2026-03-10 13:00 UTC",
        "1 are older than the history of 30d e.g. id 'old'",
        "set `timezone` e.g. id 'soon'",
        "1 have no time that can be read e.g. id 'lost'",
        "1 repeat an id, whose latest row counts e.g. id 'twice', 2026-03-10 08:00 UTC",
        "1 have a score that cannot be read e.g. id 'vague'",
        "1 match no prediction in the history e.g. id 'stray'",
        "3 predictions count 2 of them have a label",
        "window 1h 0 up to 2026-03-10 12:00 UTC: 0 labelled; 3 lie outside",
        "window 24h 3 up to 2026-03-10 12:00 UTC: 2 labelled",
    ):
        assert expected in text


def test_a_model_that_cannot_be_evaluated_still_shows_its_rows(tmp_path):
    assert "e.g. id 'twice', label 'fraud'" in explained(tmp_path, "twice,fraud\nplain,legit\n")
