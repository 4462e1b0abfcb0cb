"""The dashboards' queries, for the tests that run them against a real Prometheus."""

import json
import re
from pathlib import Path

FOLDER = Path(__file__).parents[2] / "deploy" / "grafana" / "dashboards"
# The demo has no such models. tests/deploy/test_panels.py has.
ROWS_BEYOND_THE_DEMO = ("Amounts and costs", "Versions", "Regression")


def panels(name):
    """Each with the title of its row."""
    row = ""
    for panel in json.loads((FOLDER / f"{name}.json").read_text())["panels"]:
        if panel["type"] == "row":
            row = panel["title"]
        else:
            yield row, panel


def filled(query, variables):
    return re.sub(r"\$\{?(\w+)}?", lambda variable: variables[variable[1]], query)
