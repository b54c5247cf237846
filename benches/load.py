"""Usage: load.py FOLDER [trino|postgres|mariadb]. Loads the benchmark pair in that folder into the test servers.

With postgres or mariadb, only the two tables are loaded into that server, whatever columns they have.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import duckdb
import psycopg2
import pymysql
import trino
from shapes import views
from workloads import TRINO_COPIES

COLUMNS = """
    order_id bigint, customer_id bigint, status varchar(20), amount decimal(12, 2), weight double precision,
    quantity integer, is_gift boolean, placed_on date, updated_at {timestamp}, email varchar(80),
    reference varchar(40), note varchar(80)
"""
TENFOLD = """
    SELECT order_id + copy * 10000000 AS order_id, customer_id, status, amount, weight, quantity, is_gift, placed_on,
        updated_at, email, reference, note
    FROM {table}, generate_series(0, 9) AS copy
"""
DATABASES = ("veridelta_bench", "veridelta_bench_other")


def connect_to_mysql() -> Any:
    parts = urlsplit(os.environ["VERIDELTA_TEST_MYSQL"])
    login = {"host": parts.hostname, "port": parts.port, "user": parts.username, "password": parts.password or ""}
    return pymysql.connect(**login, local_infile=True, autocommit=True)


@contextmanager
def fresh_database(kind: str, name: str) -> Iterator[Any]:
    """A cursor in an empty database of Postgres or MariaDB."""
    if kind == "mariadb":
        with connect_to_mysql() as connection, connection.cursor() as cursor:
            cursor.execute(f"DROP DATABASE IF EXISTS {name}")
            cursor.execute(f"CREATE DATABASE {name} CHARACTER SET utf8mb4")
            connection.select_db(name)
            yield cursor
        return
    uri = os.environ["VERIDELTA_TEST_POSTGRES"]
    with closing(psycopg2.connect(uri)) as server:
        server.autocommit = True
        server.cursor().execute(f"DROP DATABASE IF EXISTS {name}")
        server.cursor().execute(f"CREATE DATABASE {name}")
    with closing(psycopg2.connect(uri, dbname=name)) as connection:
        connection.autocommit = True
        yield connection.cursor()


def load_table(cursor: Any, kind: str, folder: Path, side: str) -> None:
    """Loads one side as `orders_<side>`, with its primary key."""
    rows = duckdb.read_parquet(str(folder / f"{side}.parquet"))
    types = {"VARCHAR": "varchar(80)", "DOUBLE": "double precision"}
    types |= {"TIMESTAMP": "datetime(6)"} if kind == "mariadb" else {}
    columns = dict(zip(rows.columns, map(str, rows.types), strict=True))
    declared = ", ".join(f"{name} {types.get(own, own)}" for name, own in columns.items())
    cursor.execute(f"CREATE TABLE orders_{side} ({declared}, PRIMARY KEY (order_id))")
    spelled = (f"CAST({name} AS INTEGER)" if own == "BOOLEAN" else name for name, own in columns.items())
    text = folder / f"{side}.tsv"
    rows.select(", ".join(spelled)).write_csv(str(text), sep="\t", na_rep="\\N", header=False)
    if kind == "mariadb":
        cursor.execute(f"LOAD DATA LOCAL INFILE %s INTO TABLE orders_{side}", [str(text)])
    else:
        with text.open() as lines:
            cursor.copy_expert(f"COPY orders_{side} FROM STDIN", lines)
        cursor.execute(f"VACUUM ANALYZE orders_{side}")
    text.unlink()


def load_postgres(folder: Path) -> None:
    for database in DATABASES:
        with fresh_database("postgres", database) as cursor:
            for side in ("old", "new"):
                load_table(cursor, "postgres", folder, side)
                cursor.execute(f"CREATE TABLE unkeyed_{side} AS TABLE orders_{side}")
                cursor.execute(f"CREATE INDEX ON orders_{side} (updated_at)")
                cursor.execute(f"CREATE VIEW tenfold_{side} AS {TENFOLD.format(table=f'unkeyed_{side}')}")
            for view in views("postgres"):
                cursor.execute(view)
            for shape in ("base", "scattered"):
                cursor.execute(f"CREATE VIEW tenfold_{shape} AS {TENFOLD.format(table=f'shape_{shape}')}")
            cursor.execute("VACUUM ANALYZE")
            cursor.execute("CHECKPOINT")


def load_mysql(folder: Path) -> None:
    for database, side in zip(DATABASES, ("old", "new"), strict=True):
        with fresh_database("mariadb", database) as cursor:
            load_table(cursor, "mariadb", folder, side)
            for view in views("mariadb") if side == "old" else []:
                cursor.execute(view)


def load_trino(uri: str, postgres: str, folder: Path) -> None:
    """Into Iceberg tables, by way of the database that is its catalog `pg`."""
    server = psycopg2.connect(postgres)
    server.autocommit = True
    cursor = trino.dbapi.connect(urlsplit(uri).hostname, urlsplit(uri).port, user="loader").cursor()
    cursor.execute("CREATE SCHEMA IF NOT EXISTS lake.bench").fetchall()
    for side in ("old", "new"):
        staged = f"public.staged_{side}"
        server.cursor().execute(f"CREATE TABLE {staged} ({COLUMNS.format(timestamp='timestamp')})")
        with (folder / f"{side}.csv").open() as rows:
            server.cursor().copy_expert(f"COPY {staged} FROM STDIN (FORMAT csv, HEADER)", rows)
        numbers = f"UNNEST(sequence(1, {TRINO_COPIES})) AS copies (copy)"
        copies = TENFOLD.format(table=f"pg.{staged}").replace("generate_series(0, 9) AS copy", numbers)
        cursor.execute(f"CREATE OR REPLACE TABLE lake.bench.orders_{side} AS {copies}").fetchall()
        server.cursor().execute(f"DROP TABLE {staged}")


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    if sys.argv[2:] == ["trino"]:
        load_trino(os.environ["VERIDELTA_TEST_TRINO"], os.environ["VERIDELTA_TEST_POSTGRES"], folder)
    elif sys.argv[2:]:
        with fresh_database(sys.argv[2], "veridelta_wide") as own:
            load_table(own, sys.argv[2], folder, "old")
            load_table(own, sys.argv[2], folder, "new")
    else:
        load_postgres(folder)
        load_mysql(folder)
