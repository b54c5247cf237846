"""What a comparison found."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NoReturn

from veridelta import _native, _notebook
from veridelta._model import Model, no_truth_value

if TYPE_CHECKING:
    import polars as pl

    from veridelta.baseline import Baseline


@dataclass(frozen=True, kw_only=True)
class StructureFinding(Model):
    """Something that the target's structure lost or gained, or that could not be compared."""

    kind: Literal[
        "type", "not_null", "default", "primary_key", "unique", "foreign_key", "check", "index", "trigger", "sequence"
    ]
    columns: list[str]
    source: str | None
    target: str | None
    is_loss: bool
    not_compared: str | None = None
    """Why it is not known whether this is a loss."""


@dataclass(frozen=True, kw_only=True)
class DiffSummary(Model):
    """The counts and the verdict, as `veridelta run --json` prints them."""

    total_rows_source: int
    total_rows_target: int
    added_count: int
    removed_count: int
    changed_count: int
    column_mismatches: dict[str, int]
    is_match: bool
    accepted_count: int
    total_mismatches: int
    mismatch_ratio: float
    match_rate_percentage: float
    is_perfect_match: bool
    volume_shift: int
    report_summary: str
    scope: dict[str, Any] | None = None
    """The window, sample, recheck and totals, if there is one."""
    segments: list[dict[str, Any]] | None = None
    structure: list[StructureFinding] | None = None
    """There only with the setting `structure`. The losses come first."""

    @classmethod
    def _of(cls, fields: dict[str, Any]) -> DiffSummary:
        if "structure" in fields:
            fields = fields | {"structure": [StructureFinding(**finding) for finding in fields["structure"]]}
        return cls(**fields)

    def __bool__(self) -> NoReturn:
        raise no_truth_value("DiffSummary", "is_match")

    def model_dump(self) -> dict[str, Any]:
        return {name: value for name, value in super().model_dump().items() if value is not None}


@dataclass(frozen=True, kw_only=True, eq=False)
class DiffResult:
    """The frames are in key order, and hold the values as they were compared. With `keys_only`, they hold keys."""

    summary: DiffSummary
    primary_keys: tuple[str, ...]
    compared_columns: tuple[str, ...]
    keys_only: bool
    strategy: str
    warnings: list[str]
    coverage: list[str] = field(default_factory=list)
    """What narrowed the comparison, as sentences. `report` has the same as data."""
    hints: list[str] = field(default_factory=list)
    repair_sql: str | None = field(default=None, repr=False)
    """The statements that would make the target match, if `repair` asked for them."""
    report: dict[str, Any] = field(repr=False)
    """What `--report` writes."""
    _outcome: _native.Outcome = field(repr=False)
    _has_baseline: bool = field(default=False, repr=False)

    @classmethod
    def _of(cls, outcome: _native.Outcome, report: dict[str, Any], *, has_baseline: bool) -> DiffResult:
        facts = json.loads(outcome.facts())
        return cls(
            summary=DiffSummary._of(facts["summary"]),
            primary_keys=tuple(facts["primary_keys"]),
            compared_columns=tuple(facts["compared_columns"]),
            keys_only=facts["keys_only"],
            strategy=facts["strategy"],
            warnings=facts["warnings"],
            coverage=facts["coverage"],
            hints=facts["hints"],
            repair_sql=facts["repair_sql"],
            report=report,
            _outcome=outcome,
            _has_baseline=has_baseline,
        )

    # A frame is made when it is first asked for. Importing Polars takes longer than a small comparison.
    @cached_property
    def added(self) -> pl.DataFrame:
        added, _, _, _ = self._outcome.frames()
        return _frame(added)

    @cached_property
    def removed(self) -> pl.DataFrame:
        _, removed, _, _ = self._outcome.frames()
        return _frame(removed)

    @cached_property
    def changed(self) -> pl.DataFrame:
        _, _, changed, _ = self._outcome.frames()
        return _frame(changed)

    @cached_property
    def changed_sample(self) -> pl.DataFrame | None:
        _, _, _, sample = self._outcome.frames()
        return None if sample is None else _frame(sample)

    @cached_property
    def accepted(self) -> Baseline | None:
        """The drift that the run found and its baseline accepted. `None` for a run with no baseline."""
        # That module imports this one.
        from veridelta.baseline import Baseline

        if not self._has_baseline:
            return None
        return Baseline._from_json(self._outcome.accepted())

    def __bool__(self) -> NoReturn:
        raise no_truth_value("DiffResult", "summary.is_match")

    def _repr_html_(self) -> str:
        return _notebook.of_result(self)

    def get_mismatches(self, column: str) -> pl.DataFrame:
        """The keys and both values of the rows where one column differs. With `keys_only`, every changed key."""
        return _frame(self._outcome.mismatches(column))

    def to_pandas(self) -> Any:
        """`changed`, as a pandas frame. Needs pandas and pyarrow."""
        return self.changed.to_pandas()


def _frame(frame: _native.Frame) -> pl.DataFrame:
    # Imported late, since the command has no use for it.
    import polars as pl

    return pl.DataFrame(frame)
