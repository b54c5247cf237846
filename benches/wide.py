"""Usage: wide.py VERIDELTA DATA_FOLDER [WORD...]. Times each command on each kind of side, at two sizes and two widths.

Words narrow that down: a size, a width, a kind of side or a command. Python is timed where VERIDELTA_PYTHON names an
interpreter that has the package.
"""

import json
import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from statistics import median

from answers import is_right
from measure import measure
from run import PROGRAMS, ROUNDS, script
from workloads import Side, table

SIZES = ("10000", "1000000")
WIDTHS = ("narrow", "wide")
FILES = ("csv", "jsonl", "json", "parquet", "arrow", "avro", "xlsx")
DATABASES = ("sqlite", "duckdb", "postgres", "mariadb")
KINDS = (*FILES, "delta", "iceberg", *DATABASES)
COMMANDS = ("run", "python", "frames", "validate", "suggest", "crosswalk", "init", "contract", "repair")
# The reference has these too.
SHARED_COMMANDS = ("run", "python", "frames", "validate", "suggest", "crosswalk")
# A sheet of a million rows takes minutes to write.
MOST_EXCEL_ROWS = 10_000
SUITE_TABLES = 500

IN_PYTHON = """
from veridelta import DiffEngine, load_config
print(DiffEngine.run_from_configs(*load_config("config.yaml")).summary.report_summary)
"""
# It prints the seconds of the comparison alone first.
ON_FRAMES = """
import time, polars
from veridelta import DiffConfig, DiffEngine
frames = [polars.read_parquet(f"{name}.parquet").lazy() for name in ("old", "new")]
started = time.perf_counter()
result = DiffEngine(DiffConfig(primary_keys=["order_id"]), *frames).run()
print(time.perf_counter() - started, result.summary.report_summary, sep="\\n")
"""
IN_PYTHON_COMMANDS = ("python", "frames")


@dataclass(frozen=True)
class Case:
    folder: Path
    kind: str

    def side(self, name: str) -> Side:
        """`name` is old or new."""
        if self.kind in ("postgres", "mariadb"):
            server = "POSTGRES" if self.kind == "postgres" else "MYSQL"
            return table(server, "veridelta_wide", f"orders_{name}")
        if self.kind == "sqlite":
            return {"type": "database", "uri": f"sqlite://{self.folder}/orders.sqlite", "table": f"orders_{name}"}
        if self.kind == "duckdb":
            return {"type": "duckdb", "database": "orders.duckdb", "table": f"orders_{name}"}
        if self.kind == "delta":
            return {"type": "delta", "table_uri": f"{name}.delta"}
        if self.kind == "iceberg":
            return {"type": "iceberg", "table_uri": str(self.folder / f"{name}.iceberg/latest.metadata.json")}
        return {"path": f"{name}.{self.kind}"}

    def prepare(self) -> None:
        if self.kind in ("postgres", "mariadb"):
            script("load.py", self.folder, self.kind)
        else:
            names = [f"orders.{self.kind}"] if self.kind in DATABASES else [f"old.{self.kind}", f"new.{self.kind}"]
            for name in names:
                if not (self.folder / name).exists():
                    script("stores.py", self.folder, name)
        config = {"primary_keys": ["order_id"], "source": self.side("old"), "target": self.side("new")}
        (self.folder / "config.yaml").write_text(json.dumps(config))

    def arguments(self, command: str) -> list[str] | None:
        """What follows the program's name, or `None` where the command is not for this kind of side."""
        config = ["-c", "config.yaml"]
        if command == "python":
            return ["-c", IN_PYTHON] if "VERIDELTA_PYTHON" in os.environ else None
        if command == "frames":
            return ["-c", ON_FRAMES] if "VERIDELTA_PYTHON" in os.environ and self.kind == "parquet" else None
        if command == "validate":
            return [command, *config, "--schemas"]
        if command == "contract":
            return [command, "infer", *config, "--side", "source"]
        if command == "repair":
            return ["run", *config, "--repair-sql", "written.sql"] if self.kind in DATABASES else None
        if command == "init":
            sides = [self.side("old"), self.side("new")]
            places = [str(next(side[key] for key in side if key not in ("type", "table"))) for side in sides]
            tables = ["--table", "orders_old", "--target-table", "orders_new"] * (self.kind in DATABASES)
            return [command, *places, *tables, "-c", "written.yaml"]
        return [command, *config]


def seconds(program: str, arguments: list[str], folder: Path, command: str) -> float:
    for written in folder.glob("written.*"):
        written.unlink()
    run = measure([program, *arguments], folder, 1)
    if command in ("run", "repair", *IN_PYTHON_COMMANDS):
        expected = json.loads((folder / "expected.json").read_text())
        if not is_right("veridelta", "run", run.stdout, expected):
            raise SystemExit(f"{program} gave wrong counts in {folder}\n{run.stdout}")
    return float(run.stdout.split()[0]) if command == "frames" else run.seconds


def report(case: Case, command: str, veridelta: Path) -> None:
    arguments = case.arguments(command)
    if arguments is None:
        return
    ours = os.environ["VERIDELTA_PYTHON"] if command in IN_PYTHON_COMMANDS else str(veridelta)
    theirs = sys.executable if command in IN_PYTHON_COMMANDS else str(PROGRAMS / "veridelta")
    own, ratios = [], []
    for _ in range(ROUNDS):
        own.append(seconds(ours, arguments, case.folder, command))
        if command in SHARED_COMMANDS:
            ratios.append(seconds(theirs, arguments, case.folder, command) / own[-1])
    ratio = f"{median(ratios):.1f}" if ratios else ""
    print(f"| {case.folder.name} | {case.kind} | {command} | {median(own):.3f} | {ratio} |", flush=True)


def report_suite(kind: str, veridelta: Path, data: Path) -> None:
    folder = data / "suite"
    folder.mkdir(exist_ok=True)
    script("load_suite.py", folder, kind, SUITE_TABLES)
    runs = [measure([str(veridelta), "suite", "-c", f"{kind}.yaml"], folder, 0) for _ in range(ROUNDS)]
    print(f"| {SUITE_TABLES} tables | {kind} | suite | {median(run.seconds for run in runs):.2f} | |", flush=True)


def cases(data: Path, sizes: list[str], widths: list[str], kinds: list[str]) -> Iterator[Case]:
    for size, width in product(sizes, widths):
        folder = data / f"{size}-{width}"
        if not (data / size / "expected.json").exists():
            script("make_orders.py", data / size, "--rows", size)
        if not (folder / "expected.json").exists():
            script("make_width.py", data / size, folder, width)
        yield from (Case(folder, kind) for kind in kinds if kind != "xlsx" or int(size) <= MOST_EXCEL_ROWS)


def main() -> None:
    veridelta, data = (Path(path).resolve() for path in sys.argv[1:3])
    words = set(sys.argv[3:])
    choices = (SIZES, WIDTHS, KINDS, (*COMMANDS, "suite"))
    if unknown := words.difference(*choices):
        raise SystemExit(f"These words name nothing: {', '.join(unknown)}")
    sizes, widths, kinds, commands = ([word for word in some if word in words] or list(some) for some in choices)
    print("| Rows | Sides | Command | Seconds | Times the reference's speed |\n" + "| --- " * 5 + "|")
    if "suite" in commands:
        commands.remove("suite")
        for kind in kinds:
            if kind in ("csv", "parquet", *DATABASES):
                report_suite(kind, veridelta, data)
    for case in cases(data, sizes, widths, kinds if commands else []):
        case.prepare()
        for command in commands:
            report(case, command, veridelta)


if __name__ == "__main__":
    main()
