"""The routes that most people take, typed as they would type them, each against its fastest peer."""

from dataclasses import replace

from drift import DELTA_FILES, PERIOD
from workloads import Side, Workload, table

MILLION = 1_000_000


def pair(name: str, source: str, target: str, rows: int = MILLION) -> Workload:
    return Workload(name, rows, {"path": source}, {"path": target})


def delta_versions() -> Workload:
    def version(number: int) -> Side:
        return {"type": "delta", "table_uri": "versions.delta", "version": number}

    rows = 5 * MILLION
    each = rows // DELTA_FILES // PERIOD
    expected: dict[str, object] = {"total_rows_target": rows - each, "added_count": 0, "removed_count": each}
    expected |= {"changed_count": 2 * each, "column_mismatches": {"status": each, "amount": each}}
    return Workload("delta-versions", rows, version(DELTA_FILES - 1), version(DELTA_FILES), expected=expected)


def headline() -> list[tuple[Workload, float]]:
    """Each workload, with the ratio to its peer that is aimed at."""

    def sqlite(name: str) -> Side:
        return {"type": "database", "uri": "sqlite://{folder}/orders.sqlite", "table": name}

    def postgres(database: str, name: str, server: str = "POSTGRES") -> Side:
        return table(server, database, name)

    def against_compara(name: str, source: str, target: str) -> Workload:
        return replace(pair(name, source, target, 5 * MILLION), peers=("compara",))

    old = postgres("veridelta_bench", "orders_old")
    other = postgres("veridelta_bench_other", "orders_new")
    mariadb = table("MYSQL", "veridelta_bench_other", "orders_new")
    far_old = postgres("veridelta_bench", "orders_old", "POSTGRES_SLOW")
    far_other = postgres("veridelta_bench_other", "orders_new", "POSTGRES_SLOW")
    return [
        (Workload("one-postgres", MILLION, old, old | {"table": "orders_new"}), 4),
        (Workload("two-postgres", MILLION, old, other), 2.5),
        (Workload("postgres-mariadb", MILLION, old, mariadb), 2),
        (Workload("parquet-postgres", MILLION, {"path": "old.parquet"}, other), 2),
        (Workload("two-postgres-slow", MILLION, far_old, far_other), 8),
        (Workload("one-sqlite", MILLION, sqlite("orders_old"), sqlite("orders_new")), 3),
        (pair("json-lines", "old.jsonl", "new.jsonl"), 4),
        (pair("json", "old.json", "new.json"), 3),
        (pair("arrow", "old.arrow", "new.arrow"), 3),
        (replace(pair("crosswalk", "old.parquet", "new_coded.parquet"), command="crosswalk"), 3),
        (delta_versions(), 10),
        (against_compara("csv-ordered", "old.csv", "new.csv"), 1.5),
        (against_compara("csv-shuffled", "old.csv", "new_shuffled.csv"), 2),
        (against_compara("parquet-ordered", "old.parquet", "new.parquet"), 2),
        (against_compara("parquet-unordered", "old.parquet", "new_shuffled.parquet"), 2),
    ]
