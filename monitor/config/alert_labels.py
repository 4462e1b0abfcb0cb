"""The labels that users put on alerts, and route them by."""

import re
from typing import Annotated, TypeVar

from pydantic import AfterValidator

from monitor.config.base import Text, Texts

_OWN_LABELS = ("alertname", "model", "target", "severity", "segment", "segment_value", "incident")

_Value = TypeVar("_Value")


def _label_names(labels: dict[str, _Value]) -> dict[str, _Value]:
    for name in labels:
        if name in _OWN_LABELS:
            raise ValueError(f"ontarget sets the label {name!r} itself; choose another name")
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
            raise ValueError(f"{name!r} is not a label name; use letters, digits and underscores")
    return labels


def _not_reserved(labels: dict[str, str]) -> dict[str, str]:
    if any(name.startswith("__") for name in labels):
        raise ValueError("Prometheus keeps the names that start with __ for itself")
    return labels


ReceiverLabels = Annotated[dict[str, Text], AfterValidator(_label_names)]
AlertLabels = Annotated[ReceiverLabels, AfterValidator(_not_reserved)]
Match = Annotated[dict[str, Texts], AfterValidator(_label_names)]
