"""Results as HTML inside a notebook, whose own styles apply. Every text is escaped."""

from __future__ import annotations

from collections.abc import Iterable
from html import escape
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import polars as pl

    from veridelta.result import DiffResult, DiffSummary, StructureFinding
    from veridelta.suite import SuiteResult

_MOST_ROWS = 10
_MOST_COLUMNS = 30
_MOST_CHARACTERS = 200
_COUNTS = ("Source rows", "Target rows", "Added", "Removed", "Changed")


def of_result(result: DiffResult) -> str:
    summary = result.summary
    parts = [_verdict(summary.is_match), _table(_COUNTS, [_counts(summary)])]
    if drifting := {name: rows for name, rows in summary.column_mismatches.items() if rows}:
        parts.append(_table(("Column", "Rows that differ"), ((name, f"{rows:,}") for name, rows in drifting.items())))
    if summary.structure:
        parts.append(_table(("Structure", "Kind", "Columns", "Source", "Target"), map(_finding, summary.structure)))
    parts += [_list("Coverage", result.coverage), _list("Warnings", result.warnings), _list("Hints", result.hints)]
    for title, frame in differing_rows(result):
        shown = frame[:_MOST_ROWS, :_MOST_COLUMNS]
        cut = f" (the first {_MOST_ROWS} of {frame.height:,})" if frame.height > _MOST_ROWS else ""
        rows = zip(*map(spelled, shown.iter_columns()), strict=True)
        parts.append(f"<h4>{title}{cut}</h4>{_table(shown.columns, rows)}")
    return f"<div>{''.join(parts)}</div>"


def of_suite(result: SuiteResult) -> str:
    rows = ([one.name, one.model or one.status, *_counts(one.summary)] for one in result.comparisons)
    details = f"<details open><summary>Details</summary><pre>{escape(result.text)}</pre></details>"
    has_compared_nothing = result.is_match and not result.matched_count
    verdict = "<h3>Veridelta: NOTHING COMPARED</h3>" if has_compared_nothing else _verdict(result.is_match)
    return f"<div>{verdict}{_table(('Comparison', 'Status', *_COUNTS), rows)}{details}</div>"


def differing_rows(result: DiffResult) -> list[tuple[str, pl.DataFrame]]:
    """Each kind that has rows, by its title. Changed rows have only their keys and the columns that drift."""
    changed = result.changed if result.changed_sample is None else result.changed_sample
    drifting = [name for name, rows in result.summary.column_mismatches.items() if rows]
    wanted = [*result.primary_keys, *(f"{name}_{side}" for name in drifting for side in ("source", "target"))]
    places = [changed.columns.index(name) for name in dict.fromkeys(wanted) if name in changed.columns]
    changed = changed[:, places] if places else changed
    kinds = (("Changed rows", changed), ("Only in the source", result.removed), ("Only in the target", result.added))
    return [(title, frame) for title, frame in kinds if frame.height]


def spelled(column: pl.Series) -> list[str]:
    """Each value, so that two which differ look different."""
    if column.dtype.is_temporal():
        # Python's own types stop at microseconds, and at the year 9999.
        return ["null" if text is None else text for text in column.dt.to_string()]
    return [_value(value) for value in column]


def _verdict(is_match: bool) -> str:
    return f"<h3>Veridelta: {'PASSED' if is_match else 'FAILED'}</h3>"


def _counts(summary: DiffSummary | None) -> list[str]:
    if summary is None:
        return [""] * len(_COUNTS)
    rows = (summary.total_rows_source, summary.total_rows_target)
    return [f"{count:,}" for count in (*rows, summary.added_count, summary.removed_count, summary.changed_count)]


def _finding(finding: StructureFinding) -> list[str]:
    change = "Lost" if finding.is_loss else "Not compared" if finding.not_compared else "Gained"
    return [change, finding.kind, ", ".join(finding.columns), finding.source or "", finding.target or ""]


def _value(value: object) -> str:
    # Quotes show a trailing space, and tell the text "null" from NULL.
    text = "null" if value is None else repr(value) if isinstance(value, str) else str(value)
    return text if len(text) <= _MOST_CHARACTERS else text[:_MOST_CHARACTERS] + "…"


def _table(titles: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    def row(tag: str, cells: Iterable[str]) -> str:
        return "<tr>" + "".join(f'<{tag} style="white-space: pre">{escape(cell)}</{tag}>' for cell in cells) + "</tr>"

    return f"<table><thead>{row('th', titles)}</thead><tbody>{''.join(row('td', one) for one in rows)}</tbody></table>"


def _list(title: str, lines: list[str]) -> str:
    return f"<h4>{title}</h4><ul>{''.join(f'<li>{escape(line)}</li>' for line in lines)}</ul>" if lines else ""
