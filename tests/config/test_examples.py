import json
import re
from pathlib import Path

import jsonschema
import pytest
import yaml

from monitor.config.load import load_config
from monitor.config.schema import json_schema

ROOT = Path(__file__).parents[2]
SCHEMA = json.loads((ROOT / "config/ontarget.schema.json").read_text())


def test_the_schema_file_is_current():
    assert json_schema() == SCHEMA, (
        "run: python -m monitor.config.schema > config/ontarget.schema.json"
    )


@pytest.mark.parametrize(
    "path", sorted((ROOT / "config").glob("*.yaml")), ids=lambda path: path.name
)
def test_an_example_loads_and_fits_the_schema(path, monkeypatch):
    for name in re.findall(r"\$\{(\w+)\}", path.read_text()):
        monkeypatch.setenv(name, "https://example.com/secret")
    assert load_config(path).models
    jsonschema.validate(yaml.safe_load(path.read_text()), SCHEMA)


def test_the_schema_refuses_a_misspelt_key():
    with pytest.raises(jsonschema.ValidationError, match="treshold"):
        jsonschema.validate(
            {"models": {"m": {"predictions": {"path": "a"}, "treshold": 1}}}, SCHEMA
        )


def test_the_reference_names_every_setting():
    manual = "".join(
        (ROOT / "docs" / page).read_text()
        for page in ("configuration.md", "alerts.md", "operations.md")
    )
    keys = {
        key
        for section in (SCHEMA, *SCHEMA["$defs"].values())
        for key in section.get("properties", ())
    }
    assert [key for key in sorted(keys) if not re.search(rf"[`.{{ ]{key}[`:,}}]", manual)] == []
