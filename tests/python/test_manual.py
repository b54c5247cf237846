"""The examples in the README and docs/ work as they are written."""

import json
import re
import shlex
import subprocess
import textwrap
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
# Their examples need servers, so they are only checked, or tried as dry runs.
WITH_SERVERS = {"nightly.md", "real-tables.md"}
# Their examples are run by tests/integration/signoff/manual.rs, test_settings.py and test_tutorial.py.
TESTED_ELSEWHERE = {"signing-off.md", "settings.md", "tutorial.md"}


def blocks(page, language):
    if page.name in TESTED_ELSEWHERE:
        return []
    found = re.findall(r"^( *)```(\w*)\n(.*?)^\1```$", page.read_text(), re.DOTALL | re.MULTILINE)
    return [textwrap.dedent(text) for _, kind, text in found if kind == language]


def pages_with(language, pattern=""):
    pages = [page for page in PAGES if re.search(pattern, "\n".join(blocks(page, language)) or "\0", re.MULTILINE)]
    return pytest.mark.parametrize("page", [page for page in pages if blocks(page, language)], ids=lambda p: p.name)


def run(command):
    return subprocess.run(command, shell=True, capture_output=True, text=True, check=False)


@pytest.fixture(autouse=True)
def variables(monkeypatch):
    for page in PAGES:
        for name in re.findall(r"\$\{([A-Z_]+)\}", page.read_text()):
            monkeypatch.setenv(name, "example")
    monkeypatch.setenv("DATABRICKS_TOKEN", "example")


@pages_with("python")
def test_python(page):
    for code in blocks(page, "python"):
        done = subprocess.run(["python", "-c", code], capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr


@pages_with("sh", "^veridelta ")
def test_commands(page):
    if page.name in WITH_SERVERS:
        Path(page.stem + ".yaml").write_text(blocks(page, "yaml")[0])
    for line in "".join(blocks(page, "sh")).splitlines():
        done = run(line + " --dry-run" * (page.name in WITH_SERVERS))
        assert done.returncode in (0, 1), (line, done.stderr)


@pages_with("yaml", "^(source|rules|storage_options|columns):")
def test_configurations(page, monkeypatch):
    connection = "".join(f"{key} = 'x'\n" for key in ("account", "user", "password", "warehouse", "database", "schema"))
    Path("connections.toml").write_text(f"[prod]\n{connection}")
    monkeypatch.setenv("SNOWFLAKE_HOME", ".")
    for settings in map(yaml.safe_load, blocks(page, "yaml")):
        if "storage_options" in settings:
            settings = {"source": {"type": "delta", "table_uri": "s3://lake/orders"} | settings}
        whole = {"primary_keys": ["id"], "source": {"path": "a.csv"}, "target": {"path": "b.csv"}} | settings
        Path("c.yaml").write_text(json.dumps(settings if "columns" in settings else whole))
        if "columns" in settings:
            done = run("veridelta contract compare c.yaml c.yaml")
        else:
            done = run(f"veridelta {'suite --dry-run' if 'comparisons' in settings else 'validate'} -c c.yaml")
        assert done.returncode == 0, (done.stdout, done.stderr)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_flags_exist(page):
    text = page.read_text()
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)", text):
        linked = page.parent / path if path else page
        assert linked.exists(), path
        titles = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles], (path, anchor)
    for command in re.findall(r"`(veridelta [a-z][^`]*--[^`]*)`", text):
        words = shlex.split(command)
        usage = run(f"veridelta {' '.join(words[1 : 3 if words[1] == 'contract' else 2])} --help").stdout
        assert all(word in usage for word in words if word.startswith("--")), command
