"""Usage: load_suite.py FOLDER KIND TABLES. Makes that many pairs of equal tables of 100 rows, and a suite for them."""

import json
import sqlite3
import sys
from pathlib import Path
from typing import Any

import duckdb
from load import fresh_database
from workloads import Side, table

ROWS = " UNION ALL ".join(f"SELECT {number} AS id, 'name {number}' AS name, {number}.5 AS amount" for number in range(100))


def fill(cursor: Any, names: list[str]) -> None:
    for name in names:
        cursor.execute(f"CREATE TABLE {name} (id integer PRIMARY KEY, name varchar(20), amount decimal(8, 1))")
        cursor.execute(f"INSERT INTO {name} {ROWS}")


def sides(folder: Path, kind: str, names: list[str]) -> list[Side]:
    if kind in ("csv", "parquet"):
        for name in names:
            duckdb.execute(f"COPY ({ROWS}) TO '{folder / name}.{kind}'")
        return [{"path": f"{name}.{kind}"} for name in names]
    if kind in ("postgres", "mariadb"):
        with fresh_database(kind, "veridelta_wide") as cursor:
            fill(cursor, names)
        return [table("POSTGRES" if kind == "postgres" else "MYSQL", "veridelta_wide", name) for name in names]
    path = folder / f"tables.{kind}"
    path.unlink(missing_ok=True)
    if kind == "sqlite":
        with sqlite3.connect(path) as database:
            fill(database, names)
        return [{"type": "database", "uri": f"sqlite://{path}", "table": name} for name in names]
    with duckdb.connect(path) as embedded:
        fill(embedded, names)
    return [{"type": "duckdb", "database": str(path), "table": name} for name in names]


def main(folder: Path, kind: str, tables: int) -> None:
    made = sides(folder, kind, [f"{side}_{number}" for number in range(tables) for side in ("old", "new")])
    comparisons = [
        {"name": f"table_{number}", "primary_keys": ["id"], "source": made[2 * number], "target": made[2 * number + 1]}
        for number in range(tables)
    ]
    (folder / f"{kind}.yaml").write_text(json.dumps({"comparisons": comparisons}))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], int(sys.argv[3]))
