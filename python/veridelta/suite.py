"""Many comparisons in one run."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NoReturn

from veridelta import _native, _notebook
from veridelta._model import Model, no_truth_value
from veridelta.engine import _LOG
from veridelta.result import DiffSummary, StructureFinding

# They choose what a terminal shows, or end the process.
_NOT_OPTIONS = frozenset({"json", "quiet", "verbose", "show_values", "help"})


@dataclass(frozen=True, kw_only=True)
class SuiteComparison(Model):
    """One comparison, as `veridelta suite --json` prints it."""

    name: str
    status: Literal["match", "drift", "failed", "planned"]
    strategy: str | None
    summary: DiffSummary | None
    error: dict[str, Any] | None
    only_in: Literal["source", "target"] | None
    model: Literal["new", "removed", "unbuilt"] | None = None
    retyped: list[str] = field(default_factory=list)
    caveats: list[str] = field(default_factory=list)
    coverage: dict[str, Any] | None = None
    carried_from: dict[str, str] | None = None
    structure: list[StructureFinding] | None = None

    @classmethod
    def _of(cls, fields: dict[str, Any]) -> SuiteComparison:
        summary = fields["summary"] and DiffSummary._of(fields["summary"])
        fields = fields | {"summary": summary, "structure": None if summary is None else summary.structure}
        return cls(**fields)

    def __bool__(self) -> NoReturn:
        raise no_truth_value("SuiteComparison", "status")


@dataclass(frozen=True, kw_only=True)
class SuiteResult(Model):
    """What `veridelta suite --json` prints. `result["orders"]` is the comparison of that name."""

    is_match: bool
    matched_count: int
    drifted_count: int
    failed_count: int
    new_count: int = 0
    comparisons: list[SuiteComparison]
    left_out: dict[str, list[str]]
    text: str = field(repr=False)
    """What the command prints."""
    report: dict[str, Any] = field(repr=False)
    """What `--report` writes."""

    def __bool__(self) -> NoReturn:
        raise no_truth_value("SuiteResult", "is_match")

    def __getitem__(self, name: str) -> SuiteComparison:
        return {one.name: one for one in self.comparisons}[name]

    def __iter__(self) -> Iterator[str]:
        return (one.name for one in self.comparisons)

    def _repr_html_(self) -> str:
        return _notebook.of_suite(self)


def run_suite(
    config: str | os.PathLike[str] | None = None, **options: str | os.PathLike[str] | float | Sequence[str] | None
) -> SuiteResult:
    """What `veridelta suite` does. Each option is one of its flags, as in `select=["orders*"]` or `dbt_project="."`.

    It raises only where the suite fails as a whole. A comparison that cannot finish has its `error`.
    """
    if refused := _NOT_OPTIONS & options.keys():
        raise TypeError(f"run_suite takes no option '{min(refused)}'.")
    flags = [flag for name, value in {"config": config, **options}.items() for flag in _flags(name, value)]
    summary, report, text = _native.suite(flags)
    fields = json.loads(summary) | {"report": json.loads(report), "text": text}
    for warning in fields["report"]["warnings"]:
        _LOG.warning("%s", warning)
    comparisons = [SuiteComparison._of(one) for one in fields.pop("comparisons")]
    return SuiteResult(comparisons=comparisons, **fields)


def _flags(name: str, value: object) -> list[str]:
    flag = "--" + name.replace("_", "-")
    if value is None or isinstance(value, bool):
        return [flag] if value else []
    values = value if isinstance(value, Sequence) and not isinstance(value, str) else [value]
    if not values:
        raise ValueError(f"The option '{name}' is empty. Give it a value, or leave it out.")
    # Joined to its flag, a value cannot be read as another flag.
    return [f"{flag}={os.fsdecode(one) if isinstance(one, os.PathLike) else one}" for one in values]
