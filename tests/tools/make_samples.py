"""Writes, in the working directory, the sample files that the examples in examples/settings.yaml read.

Each holds the same two orders, unless a comment here says otherwise.
"""

import io
import sqlite3
import zipfile
from datetime import date
from pathlib import Path
from unittest.mock import patch

import deltalake
import duckdb
import openpyxl
import pyarrow as pa
from pyiceberg.catalog.sql import SqlCatalog

COLUMNS = ["id", "day", "amount"]
ROWS = [(1, date(2026, 3, 1), 10), (2, date(2026, 3, 2), 20)]
ORDERS = pa.Table.from_pylist([dict(zip(COLUMNS, row)) for row in ROWS])


def text_files() -> None:
    for name in ("old.csv", "new.csv"):
        Path(name).write_text("".join(",".join(map(str, row)) + "\n" for row in [COLUMNS, *ROWS]))
    Path("windows.csv").write_text("id,city\n1,Tromsø\n", encoding="windows-1252")


def databases() -> None:
    """`orders` lacks the index of `old_orders`, and `drifted_orders` has a wrong amount."""
    sqlite3.connect("audit.sqlite").execute("CREATE TABLE notes (note TEXT)")
    with sqlite3.connect("shop.sqlite") as shop:
        for table in ("old_orders", "orders", "drifted_orders"):
            shop.execute(f"CREATE TABLE {table} (id INTEGER PRIMARY KEY, day DATE, amount INTEGER)")
            shop.executemany(f"INSERT INTO {table} VALUES (?, ?, ?)", [tuple(map(str, row)) for row in ROWS])
        shop.execute("CREATE INDEX by_day ON old_orders (day)")
        shop.execute("UPDATE drifted_orders SET amount = 21 WHERE id = 2")
    with duckdb.connect("shop.duckdb") as shop:
        shop.execute("CREATE SCHEMA legacy")
        for schema in ("legacy", "main"):
            for table in ("orders", "sales_backup"):
                shop.execute(f"CREATE TABLE {schema}.{table} (id INTEGER PRIMARY KEY, day DATE, amount INTEGER)")
                shop.executemany(f"INSERT INTO {schema}.{table} VALUES (?, ?, ?)", ROWS)
            shop.execute(f"CREATE VIEW {schema}.days AS SELECT day FROM {schema}.orders")


def lake_tables() -> None:
    """Delta's version 0 and Iceberg's snapshot 1 hold only the first order."""
    catalog = SqlCatalog("samples", uri="sqlite://", warehouse=Path("iceberg").resolve().as_uri())
    catalog.create_namespace("shop")
    orders = catalog.create_table("shop.orders", ORDERS.schema, location=Path("iceberg/orders").resolve().as_uri())
    for at in range(len(ROWS)):
        deltalake.write_deltalake("lake/orders", ORDERS.slice(at, 1), mode="append")
        with patch.object(type(orders.metadata), "new_snapshot_id", return_value=at + 1):
            orders.append(ORDERS.slice(at, 1))
    # The table is left as one with no catalog, whose folder serves as its address.
    for version, file in enumerate(sorted(Path("iceberg/orders/metadata").glob("*.metadata.json"))):
        file.rename(file.with_name(f"v{version}.metadata.json"))


def workbooks() -> None:
    book = openpyxl.Workbook()
    for name, rows in (("February", ROWS[:1]), ("March", ROWS)):
        sheet = book.create_sheet(name)
        for row in [COLUMNS, *rows]:
            sheet.append(row)
    book.save("book.xlsx")

    # One amount becomes a formula with a saved result, in a file that asks to be calculated on opening.
    del book["February"]
    saved = io.BytesIO()
    book.save(saved)
    with zipfile.ZipFile(saved) as plain, zipfile.ZipFile("formulas.xlsx", "w") as scripted:
        for part in plain.namelist():
            scripted.writestr(part, plain.read(part).replace(b"<v>20</v>", b"<f>C2*2</f><v>20</v>"))


def logins() -> None:
    """These are only checked, and never sent anywhere."""
    keys = ("account", "user", "password", "warehouse", "database", "schema")
    Path("connections.toml").write_text("[prod]\n" + "".join(f"{key} = 'x'\n" for key in keys))
    Path("databrickscfg").write_text("[prod]\nhost = https://databricks.example.com\ntoken = x\nwarehouse_id = x\n")


text_files()
databases()
lake_tables()
workbooks()
logins()
