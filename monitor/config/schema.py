"""The JSON Schema for editors.

Renew it with `python -m monitor.config.schema > config/ontarget.schema.json`.
"""

import json
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue, NoDefault

from monitor.config.root import Config

_VARIABLE = {"type": "string", "pattern": r"\$\{.+\}"}


class _AsWritten(GenerateJsonSchema):
    """The settings as they stand in the file, before variables and durations are read."""

    def float_schema(self, schema: Any) -> JsonSchemaValue:
        return {"anyOf": [super().float_schema(schema), _VARIABLE]}

    def get_default_value(self, schema: Any) -> Any:
        default = super().get_default_value(schema)
        return default if isinstance(default, str | bool | float | tuple) else NoDefault

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def json_schema() -> dict[str, Any]:
    schema = Config.model_json_schema(schema_generator=_AsWritten)
    return {
        "$schema": _AsWritten.schema_dialect,
        **schema,
        "title": "ontarget",
        "patternProperties": {"^x-": {}},
    }


if __name__ == "__main__":
    print(json.dumps(json_schema(), indent=2))
