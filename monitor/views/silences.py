"""The silences in force, as a table or as JSON."""

from collections.abc import Sequence
from dataclasses import asdict

from monitor.alerts.silences import Silence
from monitor.core.times import spoken_time
from monitor.views.documents.check import encode
from monitor.views.terminal.blocks import labelled, show, text


def silences_json(silences: Sequence[Silence]) -> bytes:
    return encode({"silences": [asdict(silence) for silence in silences]})


def print_silences(silences: Sequence[Silence]) -> None:
    if not silences:
        show([text("No silence is in force.")])
        return
    rows = []
    for silence in silences:
        covers = f"{silence.scope}, until {spoken_time(silence.ends_at)}"
        rows.append((text(silence.id, "bold"), text(covers)))
        rows.append((text(""), text(f"{silence.author}: {silence.reason}")))
    show([labelled(rows)])
