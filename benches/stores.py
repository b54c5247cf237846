"""Usage: stores.py FOLDER NAME. Copies the Parquet pair in that folder to the format that the name ends in."""

import sqlite3
import sys
from pathlib import Path

import duckdb
import polars as pl
import pyarrow.parquet as pq
from drift import DELTA_FILES

SQLITE_TYPES = {"BIGINT": "INTEGER", "INTEGER": "INTEGER", "BOOLEAN": "INTEGER", "DOUBLE": "REAL", "DECIMAL": "REAL"}


def text(source: Path, copy: Path) -> None:
    options = {".csv": "FORMAT csv", ".jsonl": "FORMAT json", ".json": "FORMAT json, ARRAY true"}[copy.suffix]
    duckdb.execute(f"COPY (FROM '{source}') TO '{copy}' ({options})")


def arrow(source: Path, copy: Path) -> None:
    pl.read_parquet(source).write_ipc(copy)


def avro(source: Path, copy: Path) -> None:
    pl.read_parquet(source).write_avro(copy, name="orders")


def excel(source: Path, copy: Path) -> None:
    pl.read_parquet(source).write_excel(copy)


def delta(source: Path, copy: Path) -> None:
    pl.read_parquet(source).write_delta(copy)


def iceberg(source: Path, copy: Path) -> None:
    from pyiceberg.catalog.memory import InMemoryCatalog

    catalog = InMemoryCatalog("bench", warehouse=copy.resolve().as_uri())
    catalog.create_namespace("bench")
    rows = pq.read_table(source)
    table = catalog.create_table("bench.orders", rows.schema)
    table.append(rows)
    (copy / "latest.metadata.json").write_bytes(Path(table.metadata_location.removeprefix("file://")).read_bytes())


def delta_versions(folder: Path, copy: Path) -> None:
    """The old table in files of equal size, and then a version in which the first file holds the new table's rows."""
    from deltalake import write_deltalake

    old = pq.read_table(folder / "old.parquet")
    size = old.num_rows // DELTA_FILES
    for start in range(0, old.num_rows, size):
        write_deltalake(copy, old.slice(start, size), mode="append")
    rewritten = pq.read_table(folder / "new.parquet", filters=[("order_id", "<", size)])
    write_deltalake(copy, rewritten, mode="overwrite", predicate=f"order_id < {size}")


def sqlite(folder: Path, copy: Path) -> None:
    with sqlite3.connect(copy) as database:
        for side in ("old", "new"):
            rows = duckdb.read_parquet(str(folder / f"{side}.parquet"))
            types = [SQLITE_TYPES.get(str(each).split("(")[0], "TEXT") for each in rows.types]
            columns = list(zip(rows.columns, types, strict=True))
            declared = ", ".join(f"{name} {each}" for name, each in columns)
            database.execute(f"CREATE TABLE orders_{side} ({declared}, PRIMARY KEY (order_id))")
            wide = {"INTEGER": "BIGINT", "REAL": "DOUBLE", "TEXT": "TEXT"}
            cast = rows.select(", ".join(f"CAST({name} AS {wide[each]})" for name, each in columns))
            insert = f"INSERT INTO orders_{side} VALUES ({', '.join('?' * len(columns))})"
            database.executemany(insert, cast.pl().iter_rows())


def duckdb_file(folder: Path, copy: Path) -> None:
    with duckdb.connect(copy) as database:
        for side in ("old", "new"):
            database.execute(f"CREATE TABLE orders_{side} AS FROM '{folder / side}.parquet'")


WRITERS = {".csv": text, ".jsonl": text, ".json": text, ".arrow": arrow, ".avro": avro, ".xlsx": excel}
WRITERS |= {".delta": delta, ".iceberg": iceberg}


def write(folder: Path, name: str) -> None:
    copy = folder / name
    if name == "versions.delta":
        delta_versions(folder, copy)
    elif copy.suffix == ".sqlite":
        sqlite(folder, copy)
    elif copy.suffix == ".duckdb":
        duckdb_file(folder, copy)
    else:
        WRITERS[copy.suffix](copy.with_suffix(".parquet"), copy)


if __name__ == "__main__":
    write(Path(sys.argv[1]), sys.argv[2])
