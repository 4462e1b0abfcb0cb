"""The top of `check`'s table: every target, worst first."""

from collections.abc import Iterator, Sequence

from rich.text import Text

from monitor.core.results import Evaluation, Verdict
from monitor.views import figures, words
from monitor.views.terminal.blocks import text

_STYLES = {
    "breached": "bold red",
    "at_risk": "bold yellow",
    "unknown": "bold magenta",
    "met": "green",
}
_SEGMENTS_SHOWN = 3

Line = tuple[Text, Text]


def verdict_lines(evaluations: Sequence[Evaluation], *, everything: bool) -> Iterator[Line]:
    targets = [(each, target) for each in evaluations for target in figures.targets(each)]
    for evaluation, target in sorted(targets, key=lambda pair: pair[1].order):
        shown = target.verdicts if everything else _worth_showing(target)
        for verdict in shown:
            yield _status(verdict), _headline(evaluation, verdict)
            if everything or verdict is target.worst:
                yield from _explanation(verdict)
        if rest := target.verdicts[len(shown) :]:
            yield text(""), text(f"Its other verdicts: {words.statuses(rest)}.", "dim")
    for evaluation in evaluations:
        for heading, caution in words.cautions(evaluation):
            warning = f"{evaluation.model}: {heading.lower()}. {caution}"
            yield text("WARNING", _STYLES["at_risk"]), text(warning)


def _worth_showing(target: figures.Target) -> list[Verdict]:
    troubled = [
        verdict
        for verdict in target.verdicts[:_SEGMENTS_SHOWN]
        if verdict.status in ("breached", "at_risk") or verdict.degrading
    ]
    return troubled or [target.worst]


def _status(verdict: Verdict) -> Text:
    status = words.plain(verdict.status)
    return text(status if verdict.status == "met" else status.upper(), _STYLES[verdict.status])


def _headline(evaluation: Evaluation, verdict: Verdict) -> Text:
    subject = f"{evaluation.model} {verdict.subject.target}"
    if segment := words.segment(verdict):
        subject += f" [{segment}]"
    line = text(f"{subject}: ")
    figure = verdict.measurement
    if figure is None or figure.value is None:
        line.append("no value")
    else:
        line.append(words.figure(figure.value, figure.metric), "bold")
        basis = filter(None, (words.counts(figure), words.value_up_to(figure, evaluation.at)))
        line.append(f" ({', '.join(basis)})")
    line.append(f", needs {words.limit(verdict)}")
    if phase := words.phase(verdict):
        line.append(f", {phase}")
    return line


def _explanation(verdict: Verdict) -> Iterator[Line]:
    if verdict.status != "met" or verdict.degrading or not verdict.can_page:
        yield text(""), text(verdict.reason)
    if verdict.diagnosis:
        yield text("  where", "dim"), text(verdict.diagnosis)
    if verdict.advice:
        yield text("  try", "dim"), text(verdict.advice)
