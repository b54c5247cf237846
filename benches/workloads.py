"""What the benchmark compares, and with which peers."""

import os
from dataclasses import dataclass, field, replace
from urllib.parse import urlsplit

Side = dict[str, str | bool]

RULES: list[dict[str, object]] = [
    {"column_names": ["customer_id"], "pad_zeros": 10},
    {"column_names": ["status"], "case_insensitive": True},
    {"column_names": ["amount"], "absolute_tolerance": 0.01},
    {"column_names": ["weight"], "absolute_tolerance": 1e-6},
    {"column_names": ["quantity"], "null_values": [-1]},
    {"column_names": ["is_gift"], "cast_to": "Int64"},
    {"column_names": ["placed_on"], "cast_to": "Datetime"},
    {"column_names": ["updated_at"], "cast_to": "Date"},
    {"column_names": ["email"], "regex_replace": {r"\.org$": ".com"}},
    {"column_names": ["reference"], "whitespace_mode": "both"},
    {"column_names": ["note"], "null_values": ["N/A"]},
]


@dataclass(frozen=True)
class Workload:
    name: str
    # Of the pair that `make_orders.py` writes.
    rows: int
    source: Side
    target: Side
    peers: tuple[str, ...] = ("reference",)
    settings: dict[str, object] = field(default_factory=dict)
    # Arguments that only this Veridelta knows.
    arguments: tuple[str, ...] = ()
    # The sides hold this many copies of the pair.
    copies: int = 1
    # The counts that are not those of the pair.
    expected: dict[str, object] = field(default_factory=dict)
    # The same on a tenth of the rows, for the peer `tenth`.
    tenth: "Workload | None" = None


def table(server: str, database: str, name: str, **more: bool) -> Side:
    uri = urlsplit(os.environ[f"VERIDELTA_TEST_{server}"])._replace(path=database).geturl()
    return {"type": "database", "uri": uri, "table": name, **more}


def files() -> list[Workload]:
    def pair(name: str, source: str, target: str, rows: int = 5_000_000) -> Workload:
        return Workload(name, rows, {"path": source}, {"path": target})

    peers = ("reference", "datacompy", "diffly", "join", "read")
    shuffled = pair("parquet-shuffled", "old.parquet", "new_shuffled.parquet")
    rows = shuffled.rows
    everywhere: dict[str, object] = {"total_rows_target": rows, "added_count": 0, "removed_count": 0}
    everywhere |= {"changed_count": rows, "column_mismatches": dict.fromkeys(("status", "amount", "email"), rows)}
    text_key = pair("text-key", "old_text_key.parquet", "new_text_key.parquet")
    limit = ("--memory-limit", "2GB")
    return [
        replace(pair("parquet", "old.parquet", "new.parquet"), peers=peers),
        replace(shuffled, peers=peers),
        replace(pair("csv", "old.csv", "new.csv"), peers=peers),
        replace(pair("three-rows", "old.csv", "new.csv", rows=3), peers=peers[:3]),
        replace(text_key, settings={"primary_keys": ["region", "order_code"]}),
        replace(pair("rules", "old.parquet", "new.parquet"), settings={"rules": RULES}),
        replace(pair("rules-needed", "old.parquet", "new_respelled.parquet"), settings={"rules": RULES}),
        pair("500-columns", "old_wide.parquet", "new_wide.parquet", rows=200_000),
        replace(pair("all-drift", "old.parquet", "new_drifted.parquet"), expected=everywhere),
        replace(shuffled, name="parquet-50m", rows=rows * 10, peers=("tenth",), arguments=limit, tenth=shuffled),
    ]


def databases() -> list[Workload]:
    def duckdb(name: str) -> Side:
        return {"type": "duckdb", "database": "orders.duckdb", "table": name, "pushdown": True}

    def pushed(name: str) -> Side:
        return table("POSTGRES", "veridelta_bench", name, pushdown=True)

    def tenfold(tenth: Workload) -> Workload:
        source, target = tenth.source | {"table": "tenfold_old"}, tenth.target | {"table": "tenfold_new"}
        name = f"{tenth.name}-10m"
        return replace(tenth, name=name, source=source, target=target, peers=("tenth",), copies=10, tenth=tenth)

    rows, joined = 1_000_000, ("reference", "join")
    old = table("POSTGRES", "veridelta_bench", "orders_old")
    other = table("POSTGRES", "veridelta_bench_other", "orders_new")
    mariadb = table("MYSQL", "veridelta_bench", "orders_new")
    by_checksum = ("--strategy", "checksum")
    no_index = Workload("postgres-no-index", rows, pushed("unkeyed_old"), pushed("unkeyed_new"), joined)
    checksum = Workload("postgres-checksum", rows, old, other, ("reference", "reladiff"), arguments=by_checksum)
    return [
        no_index,
        Workload("postgres-keys", rows, pushed("orders_old"), pushed("orders_new"), joined),
        Workload("duckdb", 5_000_000, duckdb("orders_old"), duckdb("orders_new"), joined),
        Workload("postgres-local", rows, old, other, ("reference", "copy"), arguments=("--strategy", "local")),
        checksum,
        Workload("mariadb-checksum", rows, old, mariadb, ("reladiff",), arguments=by_checksum),
        tenfold(no_index),
        tenfold(checksum),
    ]
