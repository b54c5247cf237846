"""The keys and rules of a comparison. The fields are the keys of a configuration file."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from os import PathLike
from typing import Any, Literal, TypeAlias, get_args

from veridelta import _native
from veridelta._model import Model
from veridelta._text import from_yaml, settings_of, to_text
from veridelta.sides import SourceConfig, SourceRef

WhitespaceMode: TypeAlias = Literal["none", "left", "right", "both"]


@dataclass(frozen=True, kw_only=True)
class DiffRule(Model):
    """How particular columns are compared."""

    column_names: Sequence[str] = field(default_factory=list)
    pattern: str | None = None
    ignore: bool = False
    rename_to: str | None = None
    null_values: Sequence[Any] | None = None
    regex_replace: Mapping[str, str] | None = None
    whitespace_mode: WhitespaceMode | None = None
    case_insensitive: bool | None = None
    value_map: Mapping[str, str] | None = None
    pad_zeros: int | None = None
    datetime_format: str | None = None
    split: str | None = None
    number_format: Mapping[str, str] | None = None
    binary_format: Literal["base64"] | None = None
    epoch_unit: Literal["days", "seconds", "milliseconds", "microseconds", "nanoseconds"] | None = None
    assume_timezone: str | None = None
    timezone: str | None = None
    cast_to: Literal["Int64", "Float64", "String", "Boolean", "Date", "Datetime", "Decimal"] | None = None
    absolute_tolerance: float | None = None
    relative_tolerance: float | None = None
    max_levenshtein_distance: int | None = None
    min_jaro_winkler_similarity: float | None = None
    time_tolerance: str | timedelta | None = None
    treat_null_as_equal: bool | None = None


@dataclass(frozen=True, kw_only=True)
class DiffConfig(Model):
    """Everything but the two sides. Making one raises `ConfigError` if it is invalid."""

    primary_keys: Sequence[str] | None = None
    """Required, unless there are `totals`."""
    rules: Sequence[DiffRule] = field(default_factory=list)
    name: str | None = None
    threshold: float = 0.0
    schema_mode: Literal["intersection", "exact", "allow_additions", "allow_removals"] | None = None
    """With none, a column that the target lost is drift."""
    strict_types: bool = False
    normalize_column_names: bool = False
    default_absolute_tolerance: float = 0.0
    default_relative_tolerance: float = 0.0
    default_treat_null_as_equal: bool = True
    default_whitespace_mode: WhitespaceMode = "none"
    default_null_values: Sequence[Any] = field(default_factory=list)
    report_top_columns_limit: int = 5
    pushdown_sample_rows: int = 0
    output_path: str | PathLike[str] | None = None
    output_format: Literal["parquet", "csv", "json", "ndjson", "arrow"] = "parquet"
    strategy: Literal["auto", "pushdown", "checksum", "local"] | None = None
    allow_empty: bool = False
    statement_timeout: str | timedelta | None = None
    results: Mapping[str, Any] | None = field(default=None, repr=False)
    duplicate_keys: Literal["error", "pair"] | None = None
    window: Mapping[str, Any] | None = None
    """`column`, and `since` or `until`: a date, a datetime, a number, or text such as `10m ago`."""
    recheck: Mapping[str, Any] | None = None
    """`after`, a timedelta or text such as `30s`, and `times`."""
    sample_fraction: float | None = None
    sample_seed: int | None = None
    fetch_undecided: int = 0
    unpaired_columns: Literal["warn", "drift"] | None = None
    loose_names: bool = False
    totals: Mapping[str, Sequence[str]] | None = None
    """`by` and `sum`, each a list of columns."""
    segments: Sequence[str] = field(default_factory=list)
    structure: Mapping[str, Any] | bool | None = None
    """`True` also compares the two catalogs, and `{"skip": ["index"]}` all but some kinds."""

    def __post_init__(self) -> None:
        # A results table may be on the source's connection, so it is checked with the sides.
        _native.check(to_text(settings_of(self) | {"results": None}))

    def _text(self, source: object = None, target: object = None) -> str:
        sides = {"source": source, "target": target}
        return to_text(settings_of(self) | {name: side for name, side in sides.items() if side is not None})


def load_config(
    path: str | PathLike[str], *, unset_env: list[str] | None = None
) -> tuple[DiffConfig, SourceRef, SourceRef]:
    """Reads a configuration file. Given `unset_env`, an unset variable reads as its name, and is added to it."""
    root, unset = _native.load(path, unset_env is not None)
    if unset_env is not None:
        unset_env.extend(unset)
    source, target = (_side(root.pop(name)) for name in ("source", "target"))
    rules = [DiffRule._from_yaml(rule) for rule in root.pop("rules", None) or []]
    return DiffConfig._from_yaml(root, rules=rules), source, target


def files_config(
    source: str | PathLike[str], target: str | PathLike[str], primary_keys: Sequence[str] = ()
) -> tuple[DiffConfig, SourceConfig, SourceConfig]:
    """What `load_config` gives for a file that holds only these."""
    return DiffConfig(primary_keys=primary_keys), SourceConfig(path=source), SourceConfig(path=target)


def _side(node: dict[str, Any]) -> SourceRef:
    classes: dict[str, type[SourceRef]] = {side.type: side for side in get_args(SourceRef)}
    return classes[from_yaml(node.get("type"), "str") or "file"]._from_yaml(node)
