"""What the checks and the advice return."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal

from veridelta._model import Model
from veridelta.config import DiffRule


@dataclass(frozen=True, kw_only=True)
class FindingLocation(Model):
    """A setting. It has a line and a column, counted from 1, if it is in a file."""

    path: list[str | int] | None = None
    line: int | None = None
    column: int | None = None
    message: str | None = None


@dataclass(frozen=True, kw_only=True)
class ConfigFinding(Model):
    """An error would stop a run."""

    severity: Literal["error", "warning"]
    message: str
    locations: list[FindingLocation] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class RuleSuggestion(Model):
    """A rule that would explain some of a column's differences, and its evidence."""

    column: str
    settings: dict[str, Any]
    differing: int
    explained: int
    largest_gap: float | None
    examples: list[dict[str, Any]]
    rule: DiffRule
    governing_rule_index: int | None


@dataclass(frozen=True, kw_only=True)
class ValueMapEntry(Model):
    source_value: str
    target_value: str
    rows: int
    agreeing_rows: int
    confidence: float


@dataclass(frozen=True, kw_only=True)
class ValueMapProposal(Model):
    """A column's `value_map` with new entries, and their evidence."""

    column: str
    value_map: dict[str, str]
    entries: list[ValueMapEntry]
    governing_rule_index: int | None
    rule: DiffRule

    def to_rule(self) -> DiffRule:
        """The rule that governs the column today, with the new map."""
        return self.rule
