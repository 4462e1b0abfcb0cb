"""The configuration as a short, commented YAML file."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import yaml

from monitor.cli.init.picker import Settings
from monitor.core.metric_specs import METRICS
from monitor.core.results import Measurement

_COMMENTS = {
    ("predictions", "id"): "identifies one prediction",
    ("predictions", "time"): "when it was made; add `timezone` if these are local times",
    ("predictions", "segments"): "figures are also given for each value",
    ("predictions", "chance"): "of getting a label; a labelled row stands for 1 / chance rows",
    ("predictions", "observable"): "false where the outcome cannot be seen, as when blocked",
    ("predictions", "entity"): "its rows may share an outcome, which intervals allow for",
    ("labels", "chance"): "of getting a label; a labelled row stands for 1 / chance rows",
    ("labels", "time"): "when the label became known; the wait for labels is learned",
    ("labels", "correct"): "says whether the prediction was right",
    ("labels", "conflicts"): "majority for votes; latest for corrections",
    ("labels", "constant"): "every row listed here is a positive",
    ("labels", "default"): "and the others are negatives, once labels have had time to arrive",
    ("labels", "missing"): (
        "random if the labelled rows stand for the rest; unknown if they may not, as with appeals"
    ),
    ("", "lower_is_positive"): "scores up to the threshold are the positive ones",
    ("", "threshold"): "the one that is live; keep it equal to what the model serves",
}
_RECEIVERS = """
# Alerts are only logged until there is a receiver: alertmanager, pagerduty, slack or webhook.
# receivers:
#   oncall: {type: slack, url: "${SLACK_WEBHOOK_URL}"}"""


def render(
    name: str,
    model: Settings,
    sources: Mapping[str, str],
    targets: Sequence[tuple[Settings, Measurement]],
) -> str:
    lines = [
        "# Written by `ontarget init`. Try it with `ontarget check`, then start `ontarget run`."
    ]
    if sources:
        lines.append("sources:")
        lines += [f"  {_inline(source)}: {_inline(url)}" for source, url in sources.items()]
    lines += ["models:", f"  {_inline(name)}:", *_entries(model, "", "    ")]
    if targets:
        lines.append("    targets:  # recent history meets these; replace them with your policy")
        for target, measured in targets:
            figure = METRICS[measured.metric].spell(measured.value or 0)
            lines.append(f"      - {_inline(target)}  # was {figure} on {measured.n:,} rows")
    else:
        example = "mae, max: 10" if model["task"] == "regression" else "accuracy, min: 0.9"
        lines.append("    # Too few rows are labelled to suggest targets. One looks like this:")
        lines.append("    # targets:")
        lines.append(f"    #   - {{metric: {example}}}")
    return "\n".join([*lines, _RECEIVERS, ""])


def _entries(settings: Settings, section: str, indent: str) -> Iterator[str]:
    for key, value in settings.items():
        if key in ("predictions", "labels") and not section:
            yield f"{indent}{key}:"
            yield from _entries(value, key, indent + "  ")
        else:
            text = _inline(value).replace("${", "$${")  # or it would be read as a variable
            if comment := _COMMENTS.get((section, key)):
                text += f"  # {comment}"
            yield f"{indent}{key}: {text}"


def _inline(value: Any) -> str:
    listed = yaml.safe_dump(
        [value], default_flow_style=True, width=math.inf, allow_unicode=True, sort_keys=False
    )
    return listed.strip()[1:-1]
