"""The tutorial and the README's picture show what their commands print. VERIDELTA_TEST_REWRITE=1 writes both again."""

import os
import re
import subprocess
import sys
import uuid
from pathlib import Path
from urllib.parse import urlsplit

import pytest

ROOT = Path(__file__).parents[2]
PAGE = ROOT / "docs" / "tutorial.md"
PICTURE = ROOT / "docs" / "diff.svg"
REWRITES = bool(os.environ.get("VERIDELTA_TEST_REWRITE"))
WITH_SERVER = "## 6. "
BLOCK = re.compile(r"(?<=```console\n).*?(?=```)", re.DOTALL)
# A command follows `$ `, and goes on past a backslash at the end of a line.
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n", re.MULTILINE)
SEPARATOR = "\f"


@pytest.fixture(autouse=True)
def plain_terminal(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.delenv("CLICOLOR_FORCE", raising=False)
    # A reader who has followed the tutorial in this checkout has left these behind.
    for name in ("veridelta.yaml", "fixed.yaml", "postgres.yaml"):
        Path("examples/tutorial", name).unlink(missing_ok=True)


def replay(text, real_names):
    """Types the commands of each `console` block into one shell, and gives the text with what they printed."""
    commands = [command for block in BLOCK.findall(text) for command in COMMAND.findall(block)]
    assert commands
    # The separator must leave `$?` as the command before it set it.
    script = f'separate() {{ local code=$?; printf "{SEPARATOR}"; return $code; }}\nexec 2>&1\n'
    script += "".join(f"{command}\nseparate\n" for command in commands)
    for shown, real in real_names.items():
        script = script.replace(shown, real)
    printed = subprocess.run(["bash", "-c", script], stdout=subprocess.PIPE, text=True, check=False).stdout
    for shown, real in real_names.items():
        printed = printed.replace(real, shown)
    outputs = iter(printed.split(SEPARATOR))
    return BLOCK.sub(lambda block: "".join(f"$ {each}\n{next(outputs)}" for each in COMMAND.findall(block[0])), text)


def check(text, real_names):
    replayed = replay(text, real_names)
    if REWRITES:
        PAGE.write_text(PAGE.read_text().replace(text, replayed))
    else:
        assert replayed == text


def psql(uri, *commands):
    subprocess.run(
        ["psql", "-Xq", "-v", "ON_ERROR_STOP=1", uri, *(f"--command={each}" for each in commands)], check=True
    )


@pytest.fixture
def databases():
    """Loads the two files into two databases, and gives the real URI for each that the page shows."""
    server = os.environ.get("VERIDELTA_TEST_POSTGRES") or pytest.skip("VERIDELTA_TEST_POSTGRES is not set")
    address = urlsplit(server)
    columns = "order_id integer PRIMARY KEY, customer text, email text, status text, amount numeric(10, 2)"
    real_names = {"PGPASSWORD=s3cret": f"PGPASSWORD={address.password}"}
    databases = {side: f"tutorial_{side}_{uuid.uuid4().hex}" for side in ("old", "new")}
    for side, table in (("old", "orders"), ("new", "orders_v2")):
        psql(server, f"CREATE DATABASE {databases[side]}")
        uri = address._replace(path=databases[side]).geturl()
        psql(uri, f"CREATE TABLE {table} ({columns})", rf"\copy {table} FROM examples/tutorial/{side}.csv CSV HEADER")
        real_names[f"reader@{side}-db:5432/shop"] = uri.split("://")[1].replace(f":{address.password}", "")
    yield real_names
    psql(server, *(f"DROP DATABASE {name} WITH (FORCE)" for name in databases.values()))


def test_the_steps_on_files():
    on_files, _ = PAGE.read_text().split(WITH_SERVER)
    check(on_files, {})


def test_the_step_on_postgres(databases, monkeypatch):
    # A real URI that was wrapped could not be replaced by the one that the page shows.
    monkeypatch.setenv("COLUMNS", "200")
    _, on_postgres = PAGE.read_text().split(WITH_SERVER)
    check(on_postgres, databases)


def test_the_picture_is_current():
    drawn = subprocess.run([sys.executable, ROOT / "scripts/draw_diff.py"], stdout=subprocess.PIPE, check=True).stdout
    if REWRITES:
        PICTURE.write_bytes(drawn)
    assert PICTURE.read_bytes() == drawn
