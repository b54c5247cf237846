"""What the benchmark compares, and with which peers."""

import os
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from urllib.parse import urlsplit

from drift import AMOUNT, PERIOD, REMOVED, SECONDS, SECONDS_STEP, STATUS
from shapes import SHAPES

Side = dict[str, str | bool | int]

TRINO_COPIES = 5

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
    command: str = "run"
    # Arguments that only this Veridelta knows.
    arguments: tuple[str, ...] = ()
    # The sides hold this many copies of the pair.
    copies: int = 1
    # The counts that are not those of the pair.
    expected: dict[str, object] = field(default_factory=dict)
    # Peers that are Veridelta too, on another workload.
    twins: "dict[str, Workload]" = field(default_factory=dict)


def without_key(keyed: Workload, name: str, peers: tuple[str, ...]) -> Workload:
    """Each changed row is then one removed and one added."""
    surplus = 3 * keyed.rows // PERIOD
    expected: dict[str, object] = {"added_count": surplus, "removed_count": surplus, "changed_count": 0}
    expected["column_mismatches"] = {}
    settings: dict[str, object] = {"primary_keys": []}
    return replace(keyed, name=name, peers=peers, settings=settings, expected=expected, twins={"keyed": keyed})


def windowed(whole: Workload, name: str) -> Workload:
    """The last hundredth of `updated_at`, whose rows are spread over the whole table."""
    start = SECONDS // 100 * 99

    def inside(numbers: range) -> int:
        return sum(number * SECONDS_STEP % SECONDS >= start for number in numbers)

    source, added = inside(range(whole.rows)), inside(range(whole.rows, whole.rows + whole.rows // PERIOD))
    removed, status, amount = (inside(range(first, whole.rows, PERIOD)) for first in (REMOVED, STATUS, AMOUNT))
    expected: dict[str, object] = {
        "total_rows_source": source,
        "total_rows_target": source + added - removed,
        "added_count": added,
        "removed_count": removed,
        "changed_count": status + amount,
        "column_mismatches": {"status": status, "amount": amount},
    }
    since = datetime(2020, 1, 1, tzinfo=UTC) + timedelta(seconds=start)
    settings: dict[str, object] = {"window": {"column": "updated_at", "since": since.isoformat()}}
    return replace(whole, name=name, peers=("whole",), settings=settings, expected=expected, twins={"whole": whole})


def rechecked(once: Workload, name: str) -> Workload:
    """None of the differing keys settles."""
    arguments = (*once.arguments, "--recheck", "0s")
    return replace(once, name=name, peers=("once",), arguments=arguments, twins={"once": once})


def beside_local(narrowed: Workload) -> Workload:
    """With a plain read of both sides as its peer."""
    local = replace(narrowed, arguments=("--strategy", "local"))
    return replace(narrowed, peers=("local",), twins={"local": local})


def beside_named(auto: Workload) -> Workload:
    """With each strategy that `auto` could pick as its peer."""
    twins = {name: replace(auto, arguments=("--strategy", name)) for name in ("checksum", "local")}
    return replace(auto, peers=tuple(twins), twins=twins)


def shaped(base: Workload, name: str, prefix: str) -> Workload:
    shape = SHAPES[name]
    expected: dict[str, object] = {"total_rows_target": base.rows, "added_count": 0, "removed_count": 0}
    expected |= {"changed_count": max(shape.mismatches.values(), default=0), "column_mismatches": shape.mismatches}
    source = base.source | {"table": "shape_base"}
    target = base.target | {"table": f"shape_{name}"}
    settings: dict[str, object] = {"rules": shape.rules}
    return replace(base, name=f"{prefix}-{name}", source=source, target=target, expected=expected, settings=settings)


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
    limit, tenth = ("--memory-limit", "2GB"), {"tenth": shuffled}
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
        without_key(shuffled, "parquet-no-key", ("keyed", "except_all")),
        replace(shuffled, name="parquet-50m", rows=rows * 10, peers=("tenth",), arguments=limit, twins=tenth),
    ]


def databases() -> list[Workload]:
    def duckdb(name: str) -> Side:
        return {"type": "duckdb", "database": "orders.duckdb", "table": name, "pushdown": True}

    def pushed(name: str) -> Side:
        return table("POSTGRES", "veridelta_bench", name, pushdown=True)

    def tenfold(tenth: Workload, old: str = "old", new: str = "new") -> Workload:
        source, target = tenth.source | {"table": f"tenfold_{old}"}, tenth.target | {"table": f"tenfold_{new}"}
        name, twins = f"{tenth.name}-10m", {"tenth": tenth}
        return replace(tenth, name=name, source=source, target=target, peers=("tenth",), copies=10, twins=twins)

    def trino(name: str) -> Side:
        uri = f"{os.environ['VERIDELTA_TEST_TRINO']}/lake/bench"
        return {"type": "database", "uri": uri, "table": name, "pushdown": True}

    rows, joined = 1_000_000, ("reference", "join")
    old = table("POSTGRES", "veridelta_bench", "orders_old")
    other = table("POSTGRES", "veridelta_bench_other", "orders_new")
    mariadb = table("MYSQL", "veridelta_bench_other", "orders_new")
    old_mariadb = table("MYSQL", "veridelta_bench", "orders_old")
    by_checksum = ("--strategy", "checksum")
    no_index = Workload("postgres-no-index", rows, pushed("unkeyed_old"), pushed("unkeyed_new"), joined)
    checksum = Workload("postgres-checksum", rows, old, other, ("reference", "reladiff"), arguments=by_checksum)
    keys = Workload("postgres-keys", rows, pushed("orders_old"), pushed("orders_new"), joined)
    emails = {f"user{number}@example.com": f"user{number}@example.com" for number in range(10_000)}
    hinted = Workload("postgres-hints", rows, old, old | {"table": "orders_new"}, ("quiet",))
    mapped = replace(hinted, name="postgres-value-map", arguments=("--strategy", "pushdown"))
    return [
        no_index,
        keys,
        replace(hinted, twins={"quiet": replace(hinted, arguments=("--quiet",))}),
        Workload("duckdb", 5_000_000, duckdb("orders_old"), duckdb("orders_new"), joined),
        Workload("trino", rows, trino("orders_old"), trino("orders_new"), ("join",), copies=TRINO_COPIES),
        Workload("postgres-local", rows, old, other, ("reference", "copy"), arguments=("--strategy", "local")),
        checksum,
        Workload("mariadb-checksum", rows, old, mariadb, ("reladiff",), arguments=by_checksum),
        Workload("mariadb-two", rows, old_mariadb, mariadb, ("pt-table-sync",), arguments=by_checksum),
        beside_local(replace(mapped, settings={"rules": [{"column_names": ["email"], "value_map": emails}]})),
        without_key(no_index, "postgres-no-key", ("except_all",)),
        without_key(checksum, "checksum-no-key", ("keyed",)),
        windowed(keys, "postgres-window"),
        windowed(checksum, "checksum-window"),
        rechecked(keys, "postgres-recheck"),
        rechecked(checksum, "checksum-recheck"),
        tenfold(no_index),
        tenfold(checksum),
        tenfold(shaped(checksum, "scattered", "postgres"), "base", "scattered"),
    ]


def diffs() -> list[Workload]:
    """`diff` on the routes that most people take, each with `run` as its peer."""
    wanted = ("parquet-shuffled", "csv", "three-rows", "all-drift", "postgres-hints", "duckdb")
    runs = [workload for workload in files() + databases() if workload.name in wanted]
    old = table("POSTGRES", "veridelta_bench", "orders_old")
    runs.append(Workload("two-postgres", 1_000_000, old, table("POSTGRES", "veridelta_bench_other", "orders_new")))
    return [replace(run, name=f"diff-{run.name}", command="diff", peers=("run",), twins={"run": run}) for run in runs]


def choices() -> list[Workload]:
    """Each shape of migration under `auto`, over loopback and over the slow link."""
    workloads = []
    for link, suffix in (("", ""), ("_SLOW", "-slow")):
        old = table(f"POSTGRES{link}", "veridelta_bench", "orders_old")
        targets = {
            "postgres": table(f"POSTGRES{link}", "veridelta_bench_other", "orders_new"),
            "mariadb": table(f"MYSQL{link}", "veridelta_bench", "orders_new"),
        }
        for engine, target in targets.items():
            base = Workload(engine, 1_000_000, old, target)
            workloads += [shaped(base, name, f"{engine}{suffix}") for name in SHAPES]
            new = table(f"{'MYSQL' if engine == 'mariadb' else 'POSTGRES'}{link}", "veridelta_bench_other", "orders_new")
            workloads.append(Workload(f"{engine}{suffix}-file", base.rows, {"path": "old.parquet"}, new))
    return [beside_named(workload) for workload in workloads]
