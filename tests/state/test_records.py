"""The stored format, pinned as text, and the mapping that must lose no field of it or of the code."""

import dataclasses
import json
from collections.abc import Mapping
from pathlib import Path

import pytest
from pydantic import ValidationError

from monitor.state import mapping, records
from monitor.state.database import NewerState

# Every field has a value that is not its default. Add to this file; never rename in it.
STORED = json.loads((Path(__file__).parent / "fixtures/records.json").read_text())
KINDS = {
    "state": (mapping.load_state, mapping.dump_state),
    "message": (mapping.load_message, mapping.dump_message),
    "log_line": (mapping.load_log_line, mapping.dump_log_line),
    "delivery": (mapping.load_delivery, mapping.dump_delivery),
    "silence": (mapping.load_silence, mapping.dump_silence),
}
each_kind = pytest.mark.parametrize("kind", KINDS)


def left_at_default(value):
    """The names of the fields, at any depth, that loading did not fill."""
    if dataclasses.is_dataclass(value):
        defaults = {field.name: field.default for field in dataclasses.fields(value)}
    elif hasattr(value, "_fields"):
        defaults = dict.fromkeys(value._fields) | value._field_defaults
    elif isinstance(value, Mapping):
        return left_at_default(tuple(value.values()))
    elif isinstance(value, tuple):
        return [name for item in value for name in left_at_default(item)]
    else:
        return []
    names = []
    for name, default in defaults.items():
        field = getattr(value, name)
        if not field or field == default:
            names.append(f"{type(value).__name__}.{name}")
        names += left_at_default(field)
    return names


@each_kind
def test_a_stored_record_is_written_back_as_it_was(kind):
    load, dump = KINDS[kind]
    assert json.loads(dump(load(json.dumps(STORED[kind])))) == STORED[kind]


@each_kind
def test_every_field_of_the_code_is_stored(kind):
    load, _ = KINDS[kind]
    assert left_at_default(load(json.dumps(STORED[kind]))) == []


@each_kind
def test_a_newer_record_is_refused(kind):
    load, _ = KINDS[kind]
    with pytest.raises(NewerState, match="newer ontarget"):
        load(json.dumps({"version": records.VERSION + 1}))


@pytest.mark.parametrize("stored", [{}, {"version": 1}, STORED["state"] | {"unheard_of": 1}])
def test_a_record_that_is_not_understood_is_never_read_as_empty(stored):
    with pytest.raises(ValidationError):
        mapping.load_state(json.dumps(stored))
