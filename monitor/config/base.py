"""Building blocks that the configuration's sections share."""

import os
import re
import unicodedata
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    ValidationInfo,
    WithJsonSchema,
    model_validator,
)

from monitor.config.problems import Located, Problem
from monitor.core.names import nearest, suggest
from monitor.core.times import parse_duration


class Section(BaseModel):
    """A mapping in the configuration. It is immutable, and refuses unknown keys."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _set_unknown_keys_aside(cls, given: Any, info: ValidationInfo) -> Any:
        """Report a misspelt key and read on as if it were right, to find the other mistakes."""
        if not isinstance(given, Located) or not info.context:
            return given
        known = [field.alias or name for name, field in cls.model_fields.items()]
        kept = {key: value for key, value in given.items() if key in known}
        for key in [key for key in given if key not in known]:
            problem = Problem((*given.place, key), f"unknown key; {suggest(key, known)}")
            info.context["problems"].append(problem)
            if meant := nearest(key, known):
                kept.setdefault(meant, given[key])
        return kept


def as_text(value: Any) -> Any:
    """Columns, classes and labels are text, even when they are given as 7 or true."""
    return str(value).lower() if isinstance(value, bool | int | float) else value


def _as_segment_value(text: str) -> str:
    """Spelt as it is in the rows: see sql/canonical.py."""
    text = unicodedata.normalize("NFC", text.strip())
    return re.sub(r"^(0|-?[1-9][0-9]*)\.0+$", r"\1", text)


def as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _as_duration(value: Any) -> timedelta:
    return value if isinstance(value, timedelta) else parse_duration(str(value))


def _not_zero(value: timedelta) -> timedelta:
    if not value:
        raise ValueError("must be longer than zero")
    return value


def _as_window(value: Any) -> str:
    _not_zero(parse_duration(str(value)))
    return str(value)


def config_folder(info: ValidationInfo) -> Path:
    return Path((info.context or {}).get("folder", ""))


def _from_config_folder(path: Path, info: ValidationInfo) -> Path:
    if re.match(r"\w+:/", str(path)) and not path.is_absolute():
        raise ValueError("must be a local path, not a URL; mount or copy the files")
    return config_folder(info) / os.path.expanduser(path)  # noqa: PTH111 - Path.expanduser raises on ~nobody


_DURATION_SCHEMA = WithJsonSchema({"type": "string", "examples": ["90s", "24h", "7d"]})

Text = Annotated[str, BeforeValidator(as_text, json_schema_input_type=str | float | bool)]
SegmentValue = Annotated[Text, AfterValidator(_as_segment_value)]
Texts = Annotated[
    tuple[Text, ...], BeforeValidator(as_list, json_schema_input_type=Text | list[Text])
]
Duration = Annotated[timedelta, BeforeValidator(_as_duration), _DURATION_SCHEMA]
Period = Annotated[Duration, AfterValidator(_not_zero)]
# Kept as written, since it is the value of a label on gauges.
Window = Annotated[str, BeforeValidator(_as_window), _DURATION_SCHEMA]
Windows = Annotated[
    tuple[Window, ...], BeforeValidator(as_list, json_schema_input_type=Window | list[Window])
]
LocalPath = Annotated[Path, AfterValidator(_from_config_folder)]
