"""A model whose rows are pandas, Polars or Arrow frames."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import pandas as pd
import pyarrow as pa

from monitor.config.frames import Frame
from monitor.config.given import config_from
from monitor.config.root import Config
from monitor.core.errors import UserError

_LOCATIONS = ("source", "table", "query", "path")


class ArrowFrame(Protocol):
    """Anything that exports Arrow batches, such as a Polars frame or an Arrow table."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


AnyFrame = pd.DataFrame | ArrowFrame
LabelFrames = AnyFrame | Sequence[AnyFrame] | None


class Frames:
    """One model and its rows, which every function takes in place of a configuration file.

    The keywords are a model's keys, and its `name`. Without a frame of labels, they sit on the
    prediction rows. Several frames of labels go with a list in `labels`.
    """

    def __init__(
        self,
        predictions: AnyFrame,
        labels: LabelFrames = None,
        /,
        *,
        name: str = "model",
        **settings: Any,
    ) -> None:
        settings["predictions"] = _with_rows(
            settings.get("predictions"), predictions, "predictions"
        )
        if labels is not None:
            settings["labels"] = _label_settings(settings.get("labels"), labels)
        self._config: Config = config_from({"models": {name: settings}}, "settings")

    def __repr__(self) -> str:
        return f"ontarget.Frames(name={next(iter(self._config.models))!r})"


def _label_settings(given: Any, frames: AnyFrame | Sequence[AnyFrame]) -> Any:
    if not isinstance(frames, list | tuple) and not isinstance(given, list | tuple):
        return _with_rows(given, frames, "labels")
    listed = frames if isinstance(frames, list | tuple) else [frames]
    if given is None:
        given = [{}] * len(listed)
    if not isinstance(given, list | tuple) or len(given) != len(listed):
        raise UserError("labels: give a list of frames, with one entry in `labels` for each")
    return [
        _with_rows(entry, frame, f"labels[{index}]")
        for index, (entry, frame) in enumerate(zip(given, listed, strict=True))
    ]


def _with_rows(given: Any, frame: object, place: str) -> dict[str, Any]:
    if given is None:
        given = {}
    if not isinstance(given, Mapping):
        raise UserError(
            f"{place}= takes settings, such as {{'time': 'created_at'}}."
            " The frames are the first two arguments, without a keyword."
        )
    for key in _LOCATIONS:
        if key in given:
            raise UserError(f"{place}.{key}: the frame holds the rows; remove this key")
    return {**given, "path": _as_frame(frame, f"the frame of {place}")}


def _as_frame(given: object, name: str) -> Frame:
    if isinstance(given, pd.DataFrame):
        return _from_pandas(given, name)
    if not hasattr(given, "__arrow_c_stream__") or isinstance(given, pd.Series):
        hint = "; call its collect()" if hasattr(given, "collect") else ""
        kind = type(given).__name__
        raise UserError(f"{name} must be a pandas, Polars or Arrow frame, not {kind}{hint}")
    try:
        table = pa.RecordBatchReader.from_stream(given).read_all()
    except pa.ArrowException as error:
        raise UserError(f"cannot read {name}: {error}") from None
    return Frame.of(name, table.column_names, lambda place: _readable(table.column(place)))


def _from_pandas(frame: pd.DataFrame, name: str) -> Frame:
    """A level of the index that has a name is a column too."""
    levels = [each for each in frame.index.names if each is not None and each not in frame.columns]
    frame = frame.reset_index(levels) if levels else frame.copy(deep=False)
    names = [str(column) for column in frame.columns]
    return Frame.of(name, names, lambda place: _readable(_as_arrow(frame.iloc[:, place])))


def _as_arrow(column: "pd.Series[Any]") -> pa.Array | pa.ChunkedArray:
    try:
        return pa.array(column, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError):
        # Values of several types, such as 1 and "yes", are read as they would be from a CSV.
        return pa.array(
            column.astype(object).map(str, na_action="ignore"), pa.large_string(), from_pandas=True
        )


def _readable(column: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """In a type that DuckDB has."""
    if pa.types.is_float16(column.type):
        return column.cast(pa.float32())
    if pa.types.is_null(column.type):
        return column.cast(pa.string())
    return column
