"""Reads a configuration file, and reports all of its mistakes together."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from monitor.config.checks import check_model
from monitor.config.document import Document
from monitor.config.model import Model, Target
from monitor.config.problems import Located, Place, Problem, spelled
from monitor.config.root import Config
from monitor.core.errors import UserError
from monitor.core.names import nearest, suggest
from monitor.core.secrets import redact

_MOST_SHOWN = 50  # about a screenful
_LONGEST_MESSAGE = 500  # characters; a message may quote a value of any length
_NUMBER = "must be a number, such as 0.9"
_MAPPING = "must be a mapping, with `key: value` entries"
_WORDING = {
    "missing": "is required",
    "float_parsing": _NUMBER,
    "float_type": _NUMBER,
    "finite_number": _NUMBER,
    "bool_parsing": "must be true or false",
    "string_type": "must be one value, not a list or a mapping",
    "path_type": "must be one path, not a list or a mapping",
    "tuple_type": "must be a list; start each entry with a dash",
    "model_type": _MAPPING,
    "dict_type": _MAPPING,
    "model_attributes_type": _MAPPING,
    "union_tag_not_found": "needs a `type`",
    "too_short": "must not be empty",
}


def load_config(path: Path) -> Config:
    document = Document.read(path)
    data = document.data
    problems = document.problems
    if not isinstance(data, Located):
        raise UserError(
            f"{path}: must be a YAML mapping that has `models`; `ontarget init` writes one"
        )
    for key in [key for key in data if key.startswith("x-")]:  # a place for anchors
        del data[key]
    config = None
    context = {"folder": document.folder, "problems": problems}
    try:
        config = Config.model_validate(data, context=context)
    except ValidationError as error:
        _add(problems, [_problem(details, data) for details in error.errors()])
    _add(problems, list(_between_settings(data, config)))
    if problems or config is None:
        raise UserError(redact(_report(document)))
    return config


def _add(problems: list[Problem], more: list[Problem]) -> None:
    """A second complaint about one place would only follow from the first."""
    taken = {problem.place for problem in problems}
    problems += [problem for problem in more if problem.place not in taken]


def _place_of(details: ErrorDetails, data: Any) -> Place:
    """The steps of pydantic's location that are in the file. It also names a union's members."""
    is_missing = details["type"] == "missing"
    place: Place = ()
    for step in details["loc"]:
        if isinstance(data, dict) and step not in data and not is_missing:
            step = nearest(str(step), data) or step  # the key as it was misspelt
        is_key = isinstance(data, dict) and step in data
        is_index = isinstance(data, list) and isinstance(step, int)
        if is_key or is_index:
            place = (*place, step)
            data = data[step]
    if is_missing:
        return (*place, details["loc"][-1])
    return place


def _problem(details: ErrorDetails, data: Any) -> Problem:
    place = _place_of(details, data)
    context = details.get("ctx", {})
    if details["type"] == "union_tag_invalid":
        return Problem((*place, "type"), f"must be one of {context['expected_tags']}")
    if details["type"] == "float_parsing" and details["loc"][-1] == "fixed":
        return Problem(
            place,
            "must be a number such as 0.7, {column: NAME} or {source: NAME, query: SELECT ...}",
        )
    message = details["msg"].removeprefix("Value error, ").replace("Input should", "must")
    return Problem(place, _WORDING.get(details["type"], message))


def _between_settings(data: Located, config: Config | None) -> Iterator[Problem]:
    """Checks whatever could be read, though other parts could not."""
    models = _mapping(data.get("models"))
    sources = _mapping(data.get("sources"))
    for name, given in models.items():
        with suppress(ValidationError):
            if config and name in config.models:
                model = config.models[name]
                targets = dict(enumerate(model.targets))
            else:
                model, targets = _readable_parts(given)
            for problem in check_model(model, targets, sources):
                yield Problem(("models", name, *problem.place), problem.message)
    if config is None:
        return
    for name, receiver in config.receivers.items():
        for model_name in receiver.models:
            if model_name not in models:
                message = f"no model is named {model_name!r}; {suggest(model_name, models)}"
                yield Problem(("receivers", name, "models"), message)


def _mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _readable_parts(given: Any) -> tuple[Model, dict[int, Target]]:
    """The model without the targets, windows and periods that cannot be read."""
    context: dict[str, Any] = {"problems": []}
    settings = Located(())
    settings.update(_mapping(given))
    listed = settings.pop("targets", None)
    targets = {}
    if isinstance(listed, list):
        for index, target in enumerate(listed):
            with suppress(ValidationError):
                targets[index] = Target.model_validate(target, context=context)
    try:
        return Model.model_validate(settings, context=context), targets
    except ValidationError as error:
        unreadable = {details["loc"][0] for details in error.errors()}
    for key in ("windows", "history", "interval"):
        if key in unreadable:
            settings.pop(key, None)
            settings.pop("history", None)  # which would be compared with default windows
    return Model.model_validate(settings, context=context), targets


def _report(document: Document) -> str:
    distinct = dict.fromkeys(document.problems)
    problems = sorted(distinct, key=lambda problem: document.line_of(problem.place))
    lines = []
    for place, message in problems[:_MOST_SHOWN]:
        position = f"{document.path}:{document.line_of(place)}"
        lines.append(f"{position}: {spelled(place) or 'top level'}: {message[:_LONGEST_MESSAGE]}")
    if len(problems) == 1:
        return lines[0]
    if len(problems) > _MOST_SHOWN:
        lines.append(f"and {len(problems) - _MOST_SHOWN} more")
    return "\n  ".join([f"{len(problems)} mistakes in the configuration:", *lines])
