"""Usage: run.py VERIDELTA DATA_FOLDER [WORKLOAD...]. Runs Veridelta and its peers in turn, and prints tables.

A workload's name may be that of a group: headline, files, databases, diffs or choices.
"""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import Any
from urllib.parse import urlsplit

from answers import is_right
from headline import headline
from make_variant import VARIANTS
from measure import Measurement, measure
from workloads import Side, Workload, choices, databases, diffs, files

ROUNDS = int(os.environ.get("ROUNDS", "3"))
PROGRAMS = Path(sys.executable).parent
DATACOMPY_PYTHON = PROGRAMS.parent.with_name("bench-datacompy") / "bin" / "python"
# Past this, no workload reads CSV.
MOST_CSV_ROWS = 5_000_000


def script(name: str, *arguments: object) -> None:
    # In a process of its own, since a child starts with its parent's peak memory.
    subprocess.run([sys.executable, Path(__file__).with_name(name), *map(str, arguments)], check=True)


def prepare(workload: Workload, data: Path) -> None:
    folder = data / str(workload.rows)
    if not (folder / "expected.json").exists():
        script("make_orders.py", folder, "--rows", workload.rows, *["--no-csv"] * (workload.rows > MOST_CSV_ROWS))
    for side in (workload.source, workload.target):
        place = str(side.get("path") or side.get("table_uri") or side.get("uri", ""))
        name = place.removeprefix("sqlite://{folder}/")
        if not name or "://" in name or (folder / name).exists():
            continue
        if Path(name).stem in VARIANTS:
            script("make_variant.py", folder / name)
        else:
            script("stores.py", folder, name)
    for twin in workload.twins.values():
        prepare(twin, data)


@contextmanager
def slow_link(server: str) -> Iterator[None]:
    """Names the server behind a slow link as VERIDELTA_TEST_<server>_SLOW."""
    uri = urlsplit(os.environ[f"VERIDELTA_TEST_{server}"])
    relay_command = [sys.executable, str(Path(__file__).with_name("slow_link.py")), str(uri.port)]
    with subprocess.Popen(relay_command, stdout=subprocess.PIPE, text=True) as relay:
        try:
            assert relay.stdout
            place = f"{uri.netloc.rpartition(':')[0]}:{int(relay.stdout.readline())}"
            os.environ[f"VERIDELTA_TEST_{server}_SLOW"] = uri._replace(netloc=place).geturl()
            yield
        finally:
            relay.terminate()


def percona_address(side: Side) -> str:
    uri = urlsplit(str(side["uri"]))
    return f"h={uri.hostname},P={uri.port},u={uri.username},p={uri.password},D={uri.path[1:]},t={side['table']}"


def command(program: str, veridelta: Path, workload: Workload, folder: Path) -> list[str]:
    if program == "reladiff":
        sides = [str(side[part]) for side in (workload.source, workload.target) for part in ("uri", "table")]
        return [str(PROGRAMS / "reladiff"), *sides, "-k", "order_id", "-c", "%", "--json", "--stats", "-j", "2"]
    if program == "pt-table-sync":
        return [program, "--print", "--no-version-check", *map(percona_address, (workload.source, workload.target))]
    if program == "compara":
        paths = [str(side["path"]) for side in (workload.source, workload.target)]
        return [str(PROGRAMS / program), "compare", *paths, "-k", "order_id"]
    config = {"primary_keys": ["order_id"], "source": workload.source, "target": workload.target} | workload.settings
    # YAML reads 1e-06 as text.
    (folder / "config.yaml").write_text(json.dumps(config).replace("1e-", "1.0e-").replace("{folder}", str(folder)))
    run = [workload.command, "-c", "config.yaml"]
    if program == "veridelta":
        return [str(veridelta), *run, *workload.arguments]
    if program == "reference":
        return [str(PROGRAMS / "veridelta"), *run]
    python = str(DATACOMPY_PYTHON) if program == "datacompy" else sys.executable
    # -P keeps this folder's modules from hiding a library's.
    return [python, "-P", str(Path(__file__).resolve().with_name("yardsticks.py")), program, "config.yaml"]


def times(count: Any, copies: int) -> Any:
    return {name: times(each, copies) for name, each in count.items()} if isinstance(count, dict) else count * copies


def checked_run(program: str, veridelta: Path, workload: Workload, data: Path) -> tuple[Measurement, bool]:
    if program in workload.twins:
        return checked_run("veridelta", veridelta, workload.twins[program], data)
    folder = data / str(workload.rows)
    expected = times(json.loads((folder / "expected.json").read_text()) | workload.expected, workload.copies)
    run = measure(command(program, veridelta, workload, folder), folder, 2 if program == "pt-table-sync" else 1)
    right = is_right(program, workload.command, run.stdout, expected)
    if program == "veridelta" and not right:
        raise SystemExit(f"{workload.name}: wrong counts\n{run.stdout}")
    return run, right


def report(workload: Workload, veridelta: Path, data: Path) -> dict[str, tuple[float, float]]:
    """Prints a row for each program, and gives its seconds and their ratio to Veridelta's."""
    programs = ("veridelta", *workload.peers)
    checked: dict[str, list[tuple[Measurement, bool]]] = {program: [] for program in programs}
    for number in range(ROUNDS):
        # Whichever goes first may find the caches cold, so that changes with each round.
        first = number % len(programs)
        for program in programs[first:] + programs[:first]:
            checked[program].append(checked_run(program, veridelta, workload, data))
    ours = [run for run, _ in checked["veridelta"]]
    figures = {}
    for program in programs:
        runs, rights = zip(*checked[program], strict=True)
        seconds = median(run.seconds for run in runs)
        ratio = median(run.seconds / own.seconds for run, own in zip(runs, ours, strict=True))
        figures[program] = (seconds, ratio)
        cells = [
            workload.name,
            program + ("" if all(rights) else " (wrong counts)"),
            f"{seconds:.2f}",
            f"{ratio:.2f}",
            f"{max(run.peak_megabytes for run in runs):.0f}",
            f"{median(run.loopback_megabytes for run in runs):.1f}",
        ]
        print(f"| {' | '.join(cells)} |", flush=True)
    return figures


def chosen_workloads(names: list[str]) -> list[Workload]:
    groups = {
        "headline": [workload for workload, _ in headline()],
        "files": files(),
        "databases": databases(),
        "diffs": diffs(),
        "choices": choices(),
    }
    named = groups | {workload.name: [workload] for group in groups.values() for workload in group}
    if unknown := set(names) - set(named):
        raise SystemExit(f"No workload is named {', '.join(unknown)}. There are: {', '.join(named)}")
    return [workload for name in names or groups for workload in named[name]]


def main() -> None:
    veridelta, data = (Path(path).resolve() for path in sys.argv[1:3])
    chosen = chosen_workloads(sys.argv[3:])
    for workload in chosen:
        prepare(workload, data)
    on_servers = [each for each in chosen if "@" in str(each.target.get("uri"))]
    for rows, is_trino in {(each.rows, each.name == "trino") for each in on_servers}:
        script("load.py", data / str(rows), *["trino"] * is_trino)
    print("| Workload | Program | Seconds | Times Veridelta's | Peak MB | Loopback MB |\n" + "| --- " * 6 + "|")
    figures = {workload.name: report(workload, veridelta, data) for workload in chosen}

    timed = [(workload, aim) for workload, aim in headline() if workload.name in figures]
    if timed:
        print("\n| Workload | Seconds | Peer | Times the peer's speed | Aim |\n" + "| --- " * 5 + "|")
    for workload, aim in timed:
        own = figures[workload.name]
        peer = workload.peers[0]
        print(f"| {workload.name} | {own['veridelta'][0]:.2f} | {peer} | {own[peer][1]:.1f} | {aim} |")


if __name__ == "__main__":
    with slow_link("POSTGRES"), slow_link("MYSQL"):
        main()
