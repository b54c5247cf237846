import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """The working directory, with the examples in it."""
    inside = tmp_path / "inside"
    shutil.copytree(ROOT / "examples", inside / "examples")
    monkeypatch.chdir(inside)
    return inside
