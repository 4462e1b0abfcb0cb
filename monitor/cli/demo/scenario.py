"""Breaks the demo's model, repairs it, and prints what the daemon makes of that."""

import shlex
import shutil
import sys
import textwrap
import time
from collections.abc import Callable, Generator, Iterator
from pathlib import Path

import click
import httpx
from prometheus_client.parser import text_string_to_metric_families

from monitor.alerts.records import Details
from monitor.cli.demo.environment import Environment
from monitor.cli.demo.traffic import BROKEN_COUNTRY
from monitor.views import words

_CALM_SECONDS = 10
_SECONDS_TO_ROLLBACK = 4
_SECONDS_BETWEEN_SCRAPES = 4
_LABEL_WIDTH = 10
_DETAIL_LABEL_WIDTH = 10
_WIDEST_LINE = 120
_NARROWEST_TEXT = 20
_COLOURS = {"met": "green", "at_risk": "yellow", "breached": "red"}


class Scenario:
    """Each step waits for what the daemon really did, so it works on a slow computer too."""

    def __init__(self, environment: Environment) -> None:
        self._environment = environment
        self._began = time.monotonic()
        self._next_scrape = 0.0
        self._client = httpx.Client(
            base_url=environment.url, trust_env=False, headers={"Connection": "close"}
        )

    def steps(self) -> Iterator[None]:
        """Yields whenever it has to wait."""
        url = self._environment.url
        traffic = self._environment.traffic
        link = click.style(f"{url}/model?name=fraud", bold=True, underline=True)
        click.echo(
            "A fraud model scores simulated payments, and their true labels arrive late.\n"
            "Hours are played as seconds: its policy is 90% precision over the last 20s.\n\n"
            f"  Watch it live  {link}\n"
            f"  All targets    {url}/\n"
            f"  Gauges         {url}/metrics\n"
        )
        yield from self._until(lambda: self._next_scrape > 0)
        yield from self._pause(_CALM_SECONDS)
        traffic.broken = True
        self._say(
            "INCIDENT",
            "yellow",
            f"A bad release makes honest payments from {BROKEN_COUNTRY} look like fraud.",
        )
        page = yield from self._message("firing")
        self._show_page(page)
        yield from self._pause(_SECONDS_TO_ROLLBACK)
        traffic.broken = False
        self._say(
            "FIX",
            "cyan",
            "The release is rolled back. The alert holds until later labels prove the fix.",
        )
        page = yield from self._message("resolved")
        self._say("RESOLVED", "green", page["resolution"])
        program = "ontarget"
        if Path(sys.argv[0]).stem == program:
            program = shlex.quote(sys.argv[0])  # it may not be on PATH
        config = shlex.quote(str(self._environment.config_path))
        click.echo(
            "\nThe demo runs until you press Ctrl-C, and leaves no files behind. Meanwhile:\n\n"
            f"  Try other thresholds  {url}/model?name=fraud\n"
            f"  Ask in a terminal     {program} check -c {config}\n"
            f"  Use your own data     {program} init --help"
        )

    def _show_page(self, annotations: dict[str, str]) -> None:
        self._say("PAGE", "red", annotations["summary"])
        details = Details._make(annotations.get(name, "") for name in Details._fields)
        indent = len(self._margin()) + _LABEL_WIDTH
        for label, line in details.labelled().items():
            heading = " " * indent + click.style(f"{label:<{_DETAIL_LABEL_WIDTH}}", bold=True)
            if line == details.rows_command:  # on one line, so that it can be copied
                click.echo(f"{heading}{line} -c {shlex.quote(str(self._environment.config_path))}")
            else:
                click.echo(heading + _wrapped(line, indent + _DETAIL_LABEL_WIDTH))

    def _pause(self, seconds: float) -> Iterator[None]:
        end = time.monotonic() + seconds
        return self._until(lambda: time.monotonic() >= end)

    def _message(self, status: str) -> Generator[None, None, dict[str, str]]:
        """Wait for the pager. With --state, what an earlier run left may come first."""
        while True:
            yield from self._until(lambda: not self._environment.pages.empty())
            if (message := self._environment.pages.get())["status"] == status:
                return dict(message["alerts"][0]["annotations"])

    def _until(self, done: Callable[[], bool]) -> Iterator[None]:
        while not done():
            if time.monotonic() >= self._next_scrape and self._show_gauges():
                self._next_scrape = time.monotonic() + _SECONDS_BETWEEN_SCRAPES
            yield

    def _show_gauges(self) -> bool:
        """Say what the gauges show, as Prometheus would see them. False while they show nothing."""
        try:
            text = self._client.get("/metrics").text
        except httpx.TransportError:
            return False
        wanted = ('model="fraud"', 'metric="precision"', 'window="20s"')
        lines = "\n".join(
            line for line in text.splitlines() if all(label in line for label in wanted)
        )
        found = {each.name: each.samples[0] for each in text_string_to_metric_families(lines)}
        if "ontarget_target_value" not in found:
            return False
        status = found["ontarget_target_status"].labels["status"]
        precision = words.figure(found["ontarget_target_value"].value, "precision")
        hits = found["ontarget_numerator_rows"].value
        rows = found["ontarget_denominator_rows"].value
        summary = f"precision {precision} ({hits:.0f} of {rows:.0f} flags were right)"
        if "ontarget_target_recovering" in found:
            summary += ", recovering"
        self._say(words.plain(status), _COLOURS.get(status, "reset"), summary)
        return True

    def _say(self, label: str, colour: str, text: str) -> None:
        margin = self._margin()
        styled = click.style(f"{label:<{_LABEL_WIDTH}}", colour, bold=label.isupper())
        click.echo(margin + styled + _wrapped(text, len(margin) + _LABEL_WIDTH))

    def _margin(self) -> str:
        return f"{time.monotonic() - self._began:3.0f}s  "


def _wrapped(text: str, indent: int) -> str:
    """To the terminal's width, for a first line that is already indented."""
    width = max(min(shutil.get_terminal_size().columns, _WIDEST_LINE) - indent, _NARROWEST_TEXT)
    return f"\n{' ' * indent}".join(textwrap.wrap(text, width))
