"""Usage: make_variant.py FILE. Derives a harder table, chosen by its name, from the orders pair beside it."""

import sys
from pathlib import Path

import duckdb

TEXT_KEY = "'region-' || (order_id % 7) AS region, 'ORD-' || (order_id // 7) AS order_code, * EXCLUDE (order_id)"
# Every row differs as stored, in ways that the rules of the workload forgive.
RESPELLED = """* REPLACE (
    upper(status) AS status, weight + 1e-9 AS weight, replace(email, '.com', '.org') AS email,
    reference || ' ' AS reference, coalesce(note, 'N/A') AS note)"""
DRIFTED = "* REPLACE ('held' AS status, CAST(amount + 1 AS DECIMAL(12, 2)) AS amount, 'x' || email AS email)"
CODED = "* REPLACE (upper(left(status, 1)) AS status)"
UNCHANGED = ("customer_id", "weight", "quantity", "is_gift", "placed_on", "updated_at", "email", "note")
WIDE = ", ".join(["*", *(f"{UNCHANGED[at % len(UNCHANGED)]} AS extra_{at}" for at in range(500 - 12))])

VARIANTS = {
    "old_text_key": ("old", TEXT_KEY),
    "new_text_key": ("new", TEXT_KEY),
    "new_respelled": ("new", RESPELLED),
    "new_drifted": ("old", DRIFTED),
    "new_coded": ("new", CODED),
    "old_wide": ("old", WIDE),
    "new_wide": ("new", WIDE),
}


def derive(folder: Path, name: str) -> None:
    base, columns = VARIANTS[name]
    rows = duckdb.sql(f"SELECT {columns} FROM read_parquet(?)", params=[str(folder / f"{base}.parquet")])
    rows.write_parquet(str(folder / f"{name}.parquet"))


if __name__ == "__main__":
    derive(Path(sys.argv[1]).parent, Path(sys.argv[1]).stem)
