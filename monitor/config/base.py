"""Building blocks that the configuration's sections share."""

from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, ValidationInfo, WithJsonSchema

from monitor.times import parse_duration


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, allow_inf_nan=False)


def as_text(value: Any) -> Any:
    """YAML reads `7` and `yes` as a number and a boolean, but columns, classes and labels are text."""
    return str(value).lower() if isinstance(value, bool | int | float) else value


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
    return config_folder(info) / path.expanduser()


_DURATION_SCHEMA = WithJsonSchema({"type": "string", "examples": ["90s", "24h", "7d"]})

Text = Annotated[str, BeforeValidator(as_text)]
Texts = Annotated[tuple[Text, ...], BeforeValidator(as_list)]
Duration = Annotated[timedelta, BeforeValidator(_as_duration), _DURATION_SCHEMA]
Period = Annotated[Duration, AfterValidator(_not_zero)]
Window = Annotated[str, BeforeValidator(_as_window), _DURATION_SCHEMA]  # kept as written: it is a gauge's label
Windows = Annotated[tuple[Window, ...], BeforeValidator(as_list)]
LocalPath = Annotated[Path, AfterValidator(_from_config_folder)]
