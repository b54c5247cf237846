"""Turns a table into a Polars frame that the engine can take, with nothing changed on the way.

A column that cannot cross as it is becomes a stand-in, which a rule can ignore and the engine otherwise refuses by name.
"""

from __future__ import annotations

import importlib.util
import itertools
import json
import re
import uuid
from collections.abc import Callable, Iterator
from typing import Any

import polars as pl

from veridelta.exceptions import ConnectorError

# The names of a struct's one field, which `files::in_memory` knows too.
_UNSUPPORTED = "veridelta.unsupported:"
_MAPS = "veridelta.maps:"

_SCALARS = frozenset(
    {"Null", "Boolean", "Decimal", "Float32", "Float64", "String", "Categorical", "Enum", "Binary"}
    | {"Date", "Time", "Datetime", "Duration", "Int128"}
    | {f"{sign}Int{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64)}
)
# Types whose storage means nothing alone. Some versions of Polars keep just that.
_EXTENSION = re.compile(r"^(?:period|interval)\b.*|(?<=extension<)(?!arrow\.uuid)[\w.]+")
# The Arrow extensions whose parameters can be written into each value.
_PERIOD = "pandas.period"
_INTERVAL = "pandas.interval"
# What pandas calls the columns of objects that Arrow converts exactly, or not at all.
_EXACT_OBJECTS = frozenset({"empty", "string", "bytes", "integer", "floating", "boolean", "decimal"})
_OBJECTS = "Python objects"


def collected(table: Any, *, is_rowless: bool = False) -> pl.DataFrame:
    if isinstance(table, pl.LazyFrame):
        frame = pl.DataFrame(schema=table.collect_schema()) if is_rowless else table.collect()
    else:
        frame = table if isinstance(table, pl.DataFrame) else _converted(table)
    return pl.DataFrame([_crossing(column) for column in frame])


def _stand_in(name: str, kind: str, rows: int) -> pl.Series:
    return pl.repeat(False, rows, eager=True).to_frame(_UNSUPPORTED + kind).to_struct(name)


def _within(dtype: Any) -> Iterator[Any]:
    """The type, and then each type inside it."""
    yield dtype
    if isinstance(dtype, pl.Struct):
        inner = [field.dtype for field in dtype.fields]
    elif isinstance(dtype, pl.List | pl.Array):
        inner = [dtype.inner]
    else:
        inner = [dtype.key, dtype.value] if _kind(dtype) == "Map" else []
    yield from itertools.chain.from_iterable(map(_within, inner))


def _kind(dtype: Any) -> str:
    if hasattr(dtype, "ext_name"):
        return f"extension {dtype.ext_name()}"
    return _OBJECTS if dtype == pl.Object else str(dtype.base_type().__name__)


def _with_parameters(stored: pl.Series, extension: str, parameters: str | bytes) -> pl.Series:
    """Periods or intervals as the engine reads them from a Parquet file, so that a frame matches its own file.

    A period is its ordinal with its frequency. An interval is its two ends with `closed`, which says which belong to it.
    """
    given = json.loads(parameters)
    values = pl.first()
    if extension == _PERIOD:
        whole = pl.concat_str(pl.lit("Period(ordinal="), values, pl.lit(f", freq='{given['freq']}')"))
    else:
        whole = pl.struct(values.struct.field("left"), values.struct.field("right"), closed=pl.lit(given["closed"]))
    return stored.to_frame("values").select(pl.when(values.is_not_null()).then(whole).alias(stored.name)).to_series()


def _crossing(column: pl.Series) -> pl.Series:
    if _kind(column.dtype) in (f"extension {_PERIOD}", f"extension {_INTERVAL}"):
        extension: Any = column.dtype
        column = _with_parameters(column.ext.storage(), extension.ext_name(), extension.ext_metadata())
    if _kind(column.dtype) == "Float16":
        return column.cast(pl.Float32)
    kinds = [kind for kind in map(_kind, _within(column.dtype)) if kind not in _SCALARS and kind != "Struct"]
    for kind in kinds:
        if kind not in ("List", "Array", "Map"):
            return _stand_in(column.name, kind, len(column))
    # A map arrives as a list, whose order would count.
    maps = ",".join(str(at) for at, kind in enumerate(kinds) if kind == "Map")
    return column.to_frame(_MAPS + maps).to_struct(column.name) if maps else column


def _attempt(convert: Callable[[], pl.DataFrame]) -> pl.DataFrame | None:
    """Each library has its own errors for a type that it cannot convert."""
    try:
        return convert()
    except (ImportError, MemoryError):
        raise
    except (Exception, pl.exceptions.PanicException):  # noqa: BLE001
        return None


def _converted(table: Any) -> pl.DataFrame:
    # A stream is empty when it is read again, and two empty sides would match.
    if not (hasattr(table, "__arrow_c_stream__") and hasattr(table, "__len__")):
        raise TypeError(f"Expected a frame or a whole Arrow table, not {type(table).__name__}. Read a stream first.")
    try:
        if hasattr(table, "iloc") and hasattr(table, "columns"):
            return _from_pandas(table)
        if importlib.util.find_spec("pyarrow") and not hasattr(table, "iloc"):
            return _from_arrow(importlib.import_module("pyarrow").table(table))
        return pl.DataFrame(table)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise ConnectorError(f"A table cannot be read as a Polars frame: {error}") from error


def _column(alone: Any, name: str, kind: str) -> pl.Series:
    """From a table of one column, whose own library has this name for its type."""
    if extension := _EXTENSION.search(kind):
        return _stand_in(name, extension.group(), len(alone))
    frame = _attempt(lambda: pl.DataFrame(alone))
    return _stand_in(name, kind, len(alone)) if frame is None else frame.to_series().alias(name)


def _from_arrow(table: Any) -> pl.DataFrame:
    return pl.DataFrame([_arrow_column(table.select([at]), field.name) for at, field in enumerate(table.schema)])


def _arrow_column(alone: Any, name: str) -> pl.Series:
    pyarrow = importlib.import_module("pyarrow")
    values = alone.column(0)
    is_coded = pyarrow.types.is_dictionary(values.type)
    kind = values.type.value_type if is_coded else values.type
    if getattr(kind, "extension_name", None) not in (_PERIOD, _INTERVAL):
        return _column(alone, name, str(values.type))
    chunks = [chunk.dictionary.take(chunk.indices) if is_coded else chunk for chunk in values.chunks]
    stored = pyarrow.chunked_array([chunk.storage for chunk in chunks], kind.storage_type)
    column = pl.DataFrame(pyarrow.table([stored], [name])).to_series()
    return _with_parameters(column, kind.extension_name, kind.__arrow_ext_serialize__())


def _from_pandas(table: Any) -> pl.DataFrame:
    if not importlib.util.find_spec("pyarrow"):
        raise ImportError("A pandas frame needs pyarrow: run `pip install pyarrow`, or install `veridelta[pandas]`.")
    # Polars would drop what pandas keeps in a named index.
    if named := [name for name in table.index.names if name is not None]:
        table = table.reset_index(named)
    return pl.DataFrame([_pandas_column(table.iloc[:, at], str(name)) for at, name in enumerate(table.columns)])


def _pandas_column(values: Any, name: str) -> pl.Series:
    pandas = importlib.import_module("pandas")
    distinct = getattr(values.dtype, "categories", values)
    if isinstance(distinct.dtype, pandas.PeriodDtype | pandas.IntervalDtype):
        return _arrow_column(importlib.import_module("pyarrow").table({name: values}), name)
    kind = _OBJECTS if str(distinct.dtype) == "object" else str(distinct.dtype)
    column = _column(values.to_frame("values"), name, kind)
    if kind != _OBJECTS or pandas.api.types.infer_dtype(distinct) in _EXACT_OBJECTS:
        return column

    def is_missing(value: object) -> bool:
        return pandas.isna(value) is True

    # Arrow takes a type from the first objects and forces the rest into it, so a time of day can be cut off.
    is_whole = all(_is_same(own, read, is_missing) for own, read in zip(values, column.to_list(), strict=True))
    return column if is_whole else _stand_in(name, kind, len(values))


def _is_same(own: Any, read: Any, is_missing: Callable[[object], bool]) -> bool:
    if isinstance(read, dict):
        if not isinstance(own, dict) or not own.keys() <= read.keys():
            return False
        return all(_is_same(own.get(key), value, is_missing) for key, value in read.items())
    if isinstance(read, list):
        # A set has no order to compare by.
        if not hasattr(own, "__getitem__") or isinstance(own, str | bytes | dict) or len(own) != len(read):
            return False
        return all(_is_same(item, value, is_missing) for item, value in zip(own, read, strict=True))
    if is_missing(read):
        return is_missing(own)
    return bool((own.bytes if isinstance(own, uuid.UUID) else own) == read)
