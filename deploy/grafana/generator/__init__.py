"""The Grafana dashboards, as code. `make dashboards` writes them to deploy/grafana/dashboards."""

import json
from pathlib import Path

from grafana_foundation_sdk.builders.dashboard import Dashboard
from grafana_foundation_sdk.cog.encoder import JSONEncoder

from deploy.grafana.generator import daemon, fleet, model

FOLDER = Path(__file__).parents[1] / "dashboards"


def dashboards() -> dict[Path, str]:
    built = {"fleet": fleet.build(), "model": model.build(), "daemon": daemon.build()}
    return {FOLDER / f"{name}.json": _json(board) for name, board in built.items()}


def _json(board: Dashboard) -> str:
    document = json.loads(JSONEncoder().encode(board.build()))
    for number, panel in enumerate(document["panels"], 1):
        panel["id"] = number
    for variable in document["templating"]["list"]:
        for key in ("auto", "auto_min", "auto_count"):  # the SDK writes these, but Grafana's schema refuses them
            variable.pop(key, None)
    return json.dumps(document, indent=1, sort_keys=True) + "\n"
