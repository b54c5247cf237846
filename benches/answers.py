"""Reads each program's counts from what it printed, and checks them."""

import json
import re
from typing import Any

Counts = dict[str, Any]

SUMMARY_LINES = {
    "total_rows_source": "Source Rows",
    "total_rows_target": "Target Rows",
    "added_count": "Added",
    "removed_count": "Removed",
    "changed_count": "Changed",
}
# What `crosswalk` has to find in `new_coded.parquet`.
CODES = {"open": "O", "paid": "P", "shipped": "S", "returned": "R", "void": "V"}


def number_after(label: str, text: str) -> int | None:
    found = re.search(rf"\b{label}:? +([\d,]+)", text)
    return int(found[1].replace(",", "")) if found else None


def of_summary(text: str) -> Counts:
    counts: Counts = {name: number_after(label, text) for name, label in SUMMARY_LINES.items()}
    drifts = re.findall(r"^- (\w+): ([\d,]+) mismatch", text, re.MULTILINE)
    return counts | {"column_mismatches": {name: int(count.replace(",", "")) for name, count in drifts}}


def of_diff(text: str) -> Counts:
    def numbers(pattern: str) -> list[int]:
        return [int(number.replace(",", "")) for number in re.findall(pattern, text, re.MULTILINE)]

    counts: Counts = {f"total_rows_{side}": numbers(rf"^. {side} .* ([\d,]+) rows?$")[0] for side in ("source", "target")}
    for kind in ("added", "removed", "changed"):
        counts[f"{kind}_count"] = sum(numbers(rf"^DRIFT.* ([\d,]+) {kind}"))
    drifts = re.findall(r"(\w+) \(([\d,]+)\)", "".join(re.findall(r"^ +in .*", text, re.MULTILINE)))
    return counts | {"column_mismatches": {name: int(count.replace(",", "")) for name, count in drifts}}


def counts_of(program: str, text: str) -> Counts:
    if program in ("veridelta", "reference"):
        return of_summary(text)
    if program == "compara":
        return {f"{kind}_count": number_after(kind, text) for kind in ("added", "removed", "changed")}
    if program == "pt-table-sync":
        verbs = [line.split()[0] for line in text.splitlines()]
        repairs = {"added_count": "DELETE", "removed_count": "INSERT", "changed_count": "UPDATE"}
        return {name: verbs.count(verb) for name, verb in repairs.items()}
    answer: Counts = json.loads(text)
    if program == "reladiff":
        names = {"added_count": "exclusive_B", "removed_count": "exclusive_A", "changed_count": "updated"}
        return {ours: answer[theirs] for ours, theirs in names.items()}
    return answer


def is_right(program: str, command: str, text: str, expected: Counts) -> bool:
    if command == "crosswalk":
        return dict(re.findall(r"""(\w+)['"]?: ['"]?([A-Z])\b""", text)) == CODES
    drifting = {name: count for name, count in expected["column_mismatches"].items() if count}
    expected = expected | {"column_mismatches": drifting}
    counts = of_diff(text) if command == "diff" else counts_of(program, text)
    return all(expected[name] == count for name, count in counts.items())
