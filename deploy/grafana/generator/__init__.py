"""The Grafana dashboards, as code. `make dashboards` writes them to deploy/grafana/dashboards."""

import json
from pathlib import Path

from grafana_foundation_sdk.builders.dashboard import Dashboard
from grafana_foundation_sdk.cog.encoder import JSONEncoder

from deploy.grafana.generator import daemon, fleet, model

FOLDER = Path(__file__).parents[1] / "dashboards"
_REFUSED = (
    "auto",
    "auto_min",
    "auto_count",
    "footer",
)  # the SDK writes these, but Grafana's schema has dropped them
_IN_A_MENU = (
    "inControlsMenu"  # the SDK's default, which would hide the links between the dashboards
)


def dashboards() -> dict[Path, str]:
    built = {"fleet": fleet.build(), "model": model.build(), "daemon": daemon.build()}
    return {FOLDER / f"{name}.json": _json(board) for name, board in built.items()}


def _json(board: Dashboard) -> str:
    def tidied(fields: dict) -> dict:
        return {
            key: value
            for key, value in fields.items()
            if key not in _REFUSED and value != _IN_A_MENU
        }

    document = json.loads(JSONEncoder().encode(board.build()), object_hook=tidied)
    for number, panel in enumerate(document["panels"], 1):
        panel["id"] = number
    return json.dumps(document, indent=1, sort_keys=True) + "\n"
