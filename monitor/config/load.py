"""Reads and merges the configuration files, and reports all of their mistakes together."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import reduce
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from monitor.config.checks import check_model
from monitor.config.document import Document
from monitor.config.files import config_files
from monitor.config.model import Model, Target
from monitor.config.problems import Located, Place, Problem, spelled
from monitor.config.root import Config
from monitor.core.errors import UserError
from monitor.core.names import nearest, suggest
from monitor.core.secrets import redact

_MOST_SHOWN = 50  # about a screenful
_LONGEST_MESSAGE = 500  # characters; a message may quote a value of any length
_MERGED_BY_NAME = ("models", "sources", "receivers")
_NEEDS_MODELS = "must be a YAML mapping that has `models`; `ontarget init` writes one"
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


def load_config(paths: Path | Iterable[Path]) -> Config:
    """From files, and from folders of them."""
    documents = _read(paths)
    for document in documents:
        document.problems += [Problem(*unset) for unset in document.unset.items()]
    return validated(documents)


def load_without_secrets(paths: Path | Iterable[Path]) -> tuple[Config, list[str]]:
    """With stand-ins for the variables and files that are not there, and a line about each."""
    documents = _read(paths)
    unchecked = [
        _line(document, Problem(*unset))
        for document in documents
        for unset in document.unset.items()
    ]
    return validated(documents), unchecked


def _read(paths: Path | Iterable[Path]) -> list[Document]:
    documents = [Document.read(path) for path in config_files(paths)]
    # A file that holds only comments sets nothing.
    filled = [document for document in documents if document.data is not None] or documents
    for document in filled:
        if not isinstance(document.data, Located):
            raise UserError(f"{document.path}: {_NEEDS_MODELS}")
        for key in [key for key in document.data if key.startswith("x-")]:  # a place for anchors
            del document.data[key]
    return filled


def validated(documents: list[Document]) -> Config:
    _note_settings_made_twice(documents)
    models = _entries(documents, "models")
    sources = _entries(documents, "sources")
    parts = []
    for document in documents:
        part = _part(document)
        _add(document.problems, list(_between_settings(document.data, part, models, sources)))
        if part:
            parts.append(part)
    if len(parts) == len(documents) and not any(part.models for part in parts):
        _add(documents[0].problems, [Problem(("models",), "is required, with at least one model")])
    if any(document.problems for document in documents):
        raise UserError(redact(_report(documents)))
    return reduce(_merged, parts)


def _part(document: Document) -> Config | None:
    """One file's settings. Each is read alone, so that its relative paths start at its folder."""
    context = {"folder": document.folder, "problems": document.problems}
    try:
        return Config.model_validate(document.data, context=context)
    except ValidationError as error:
        _add(document.problems, [_problem(details, document.data) for details in error.errors()])
        return None


def _merged(first: Config, second: Config) -> Config:
    settings = {key: getattr(second, key) for key in second.model_fields_set}
    for key in _MERGED_BY_NAME:
        settings[key] = getattr(first, key) | getattr(second, key)
    return first.model_copy(update=settings)


def _entries(documents: list[Document], key: str) -> dict[str, Any]:
    """Those of all files, as they are written."""
    entries: dict[str, Any] = {}
    for document in documents:
        entries |= _mapping(document.data.get(key))
    return entries


def _note_settings_made_twice(documents: list[Document]) -> None:
    first_in: dict[Place, Document] = {}
    for document in documents:
        places: list[Place] = [(key,) for key in document.data if key not in _MERGED_BY_NAME]
        for key in _MERGED_BY_NAME:
            places += [(key, name) for name in _mapping(document.data.get(key))]
        for place in places:
            first = first_in.setdefault(place, document)
            if first is not document:
                message = f"is set twice, first in {first.position(place)}"
                document.problems.append(Problem(place, message))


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


def _between_settings(
    data: Located, config: Config | None, models: dict[str, Any], sources: dict[str, Any]
) -> Iterator[Problem]:
    """Checks whatever could be read, though other parts could not. `data` is one file's."""
    for name, given in _mapping(data.get("models")).items():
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


def _line(document: Document, problem: Problem) -> str:
    place = problem.place
    # What is wrong with a stand-in is only that the real value is missing.
    message = document.unset.get(place, problem.message)[:_LONGEST_MESSAGE]
    return f"{document.position(place)}: {spelled(place) or 'top level'}: {message}"


def _lines(document: Document) -> list[str]:
    problems = sorted(document.problems, key=lambda problem: document.line_of(problem.place))
    return list(dict.fromkeys(_line(document, problem) for problem in problems))


def _report(documents: list[Document]) -> str:
    lines = [line for document in documents for line in _lines(document)]
    if len(lines) == 1:
        return lines[0]
    shown = lines[:_MOST_SHOWN]
    if len(lines) > _MOST_SHOWN:
        shown.append(f"and {len(lines) - _MOST_SHOWN} more")
    return "\n  ".join([f"{len(lines)} mistakes in the configuration:", *shown])
