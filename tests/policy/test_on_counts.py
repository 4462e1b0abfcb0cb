"""Verdicts on counts that are written out here, with no source and no database."""

import numpy as np
import pytest
from scipy.stats import binom

from monitor.config.model import Target
from monitor.core.cells import DECISIONS, FLAGGED, LABELS, NO, PASSED, PENDING, YES
from monitor.core.results import Measurement, OpenAlerts, Subject
from monitor.core.times import DAY, HOUR, moment
from monitor.counts.decision_rule import DecisionRule, FixedThreshold
from monitor.counts.timeline import Timeline
from monitor.labels.profile import LabelProfile
from monitor.policy.burn_rate import ALPHA, ErrorBudget, Evidence
from monitor.policy.by_burn_rate import BurnRateRule
from monitor.policy.by_figure import compare_with_limit
from monitor.policy.failure import model_failure
from monitor.policy.incidents import ErrorHistory
from monitor.policy.memory import IncidentMemory
from monitor.policy.wording import Wording

START = 20_000 * DAY
TARGET = Target.model_validate({"name": "p", "metric": "precision", "min": 0.9, "window": "24h"})
SUBJECT = Subject("p")
QUIET = OpenAlerts()
FIRING = OpenAlerts(breached=frozenset([SUBJECT]))
NO_WAIT = LabelProfile(dict.fromkeys(range(DECISIONS), 0), {}, [], 0, (), {}, {})


def hours(count, right=0, wrong=0, unlabelled=0):
    """So many hours, each with these flagged rows."""
    return [(right, wrong, unlabelled)] * count


HEALTHY = hours(72, right=95, wrong=5)
COLLAPSE = hours(3, right=50, wrong=50)


def timeline_of(rows):
    counts = np.zeros((1, DECISIONS, LABELS, len(rows)))
    counts[0, FLAGGED, [YES, NO, PENDING]] = np.transpose(rows)
    return Timeline(counts, 0, START, HOUR, START + len(rows) * HOUR)


def history_of(rows, design_effect=1):
    timeline = timeline_of(rows)
    budget = ErrorBudget.of(TARGET)
    evidence = Evidence(timeline, budget.bad, budget.good, np.ones((1, DECISIONS)), design_effect)
    return ErrorHistory(evidence, NO_WAIT, DAY, budget.allowed, ALPHA, settled=timeline.at)


def judge(rows, open_alerts=QUIET, memory=None, design_effect=1):
    """The verdict at the end of the rows, for a model whose rows should all get a label at once."""
    history = history_of(rows, design_effect)
    right, wrong, _ = map(int, np.sum(rows[-24:], axis=0))
    labelled = right + wrong
    value = right / labelled if labelled else None
    end = moment(history.settled)
    figure = Measurement(
        "24h", end, None, None, None, "precision", value, value, value, None, labelled, right, None
    )
    wording = Wording(TARGET, None, DecisionRule(FixedThreshold(0.5)))
    return BurnRateRule(
        compare_with_limit(wording, None, figure),
        history,
        wording,
        open_alerts,
        memory or IncidentMemory(),
        figure_is_significant=lambda: binom.sf(wrong - 1, labelled, 0.1) <= ALPHA,
        should_be_able_to_page=True,
        unsampled=frozenset(),
    ).apply()


@pytest.mark.parametrize(("right", "wrong"), [(35, 15), (422, 78), (8, 2)])
def test_the_p_value_is_the_binomial_tail(right, wrong):
    test = history_of(hours(1, right, wrong)).test_window(DAY, 1)
    assert test.p_value[0, 0] == pytest.approx(binom.sf(wrong - 1, right + wrong, 0.1))


@pytest.mark.parametrize(
    ("wrong", "status"), [(5, "met"), (10, "met"), (11, "at_risk"), (13, "breached")]
)
def test_a_steady_error_rate(wrong, status):
    assert judge(hours(24, 100 - wrong, wrong)).status == status


def test_errors_that_come_in_runs_are_weaker_evidence():
    assert judge(hours(24, 87, 13), design_effect=4).status == "at_risk"


def test_a_short_window_pages_while_the_whole_one_still_meets_the_target():
    verdict = judge(HEALTHY + hours(1, 50, 50))
    assert verdict.measurement.value > 0.9
    assert verdict.status == "breached"
    assert "(50 of 100 rows count against it)" in verdict.reason
    assert verdict.period == (moment(START + 73 * HOUR),) * 2


def test_evidence_too_weak_to_fire_an_alert_holds_one():
    rows = hours(24, 89, 11)
    assert judge(rows).status == "at_risk"
    assert judge(rows, FIRING).status == "breached"


def test_a_breach_is_recovering_before_it_resolves():
    rows = HEALTHY + hours(24, 70, 30)
    assert not judge(rows, FIRING).recovering
    soon = judge(rows + hours(6, 95, 5), FIRING)
    assert (soon.status, soon.recovering) == ("breached", True)
    assert judge(rows + hours(24, 95, 5), FIRING).status == "met"


def test_a_resolved_incident_does_not_page_again_but_a_new_one_does():
    rows = HEALTHY + COLLAPSE + hours(24, 95, 5)
    memory = IncidentMemory()
    assert judge(rows, FIRING, memory).status == "met"
    restarted = IncidentMemory()
    restarted.recall(memory.past_incidents())
    assert restarted.resolved_until == {SUBJECT: START + len(rows) * HOUR}
    assert judge(rows + COLLAPSE, QUIET, restarted).status == "breached"


def test_a_slight_shortfall_warns_once_it_has_lasted():
    assert not judge(hours(24, 89, 11)).lingering
    lasting = judge(hours(96, 89, 11))
    assert (lasting.status, lasting.lingering) == ("at_risk", True)


def test_a_window_without_rows_clears_no_breach():
    verdict = judge(HEALTHY + COLLAPSE + hours(24), FIRING)
    assert (verdict.status, verdict.idle, verdict.cleared) == ("unknown", True, False)


def test_late_labels_of_correct_rows_are_no_breach():
    verdict = judge(HEALTHY + hours(24, right=10, wrong=5, unlabelled=85))
    assert (verdict.status, verdict.needs_attention) == ("unknown", True)


def test_more_errors_than_usual_are_a_breach_however_few_the_labels():
    verdict = judge(HEALTHY + hours(24, right=10, wrong=9, unlabelled=81))
    assert verdict.status == "breached"
    assert "more errors than usual" in verdict.reason


def test_three_labels_a_day_cannot_page():
    verdict = judge((hours(7) + hours(1, right=1)) * 9)
    assert (verdict.status, verdict.can_page, verdict.never_pages) == ("met", False, True)


def test_flags_that_stop_while_rows_go_on_are_a_failure():
    for quiet_hours, failed in [(0, False), (3, True)]:
        timeline = timeline_of(HEALTHY + hours(quiet_hours))
        timeline.counts[0, PASSED, PENDING] = 900
        assert bool(model_failure(timeline, binary=True)) == failed
