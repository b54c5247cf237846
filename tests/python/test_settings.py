"""docs/settings.md is current, and each of its examples does what it is there to show."""

import csv
import json
import os
import re
import shutil
import subprocess
import sys

import pytest
import yaml

import settings_page

SECTIONS = settings_page.read_sections()
EXAMPLES = settings_page.read_examples()
SETTINGS = [setting for section in SECTIONS for setting in section.settings if setting.name in EXAMPLES]


@pytest.fixture(scope="session")
def samples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("samples")
    writers = os.environ.get("VERIDELTA_TEST_LAKES", sys.executable)
    subprocess.run([writers, settings_page.ROOT / "tests/tools/make_samples.py"], cwd=folder, check=True)
    return folder


def test_every_setting_has_an_example_and_every_example_a_setting():
    assert settings_page.mismatches(SECTIONS, EXAMPLES) == []


def test_a_missing_example_and_a_stray_one_are_named():
    examples = dict(EXAMPLES)
    examples["window.after"] = examples.pop("window.since")
    faults = settings_page.mismatches(SECTIONS, examples)
    assert "The setting window.since has no example." in faults
    assert "The example window.after is for no setting." in faults


def test_the_page_is_current():
    is_current = (settings_page.ROOT / "docs/settings.md").read_text() == settings_page.page(SECTIONS, EXAMPLES)
    assert is_current, "Run `make schemas`."


def parse(text):
    """PyYAML makes dates of what Veridelta reads as text."""
    return json.loads(json.dumps(yaml.safe_load(text), default=str))


def remove(node, path):
    """Takes out the setting at this path, and says whether it was there."""
    if isinstance(node, list):
        return any(remove(item, path) for item in node)
    if not isinstance(node, dict) or path[0] not in node:
        return False
    if len(path) > 1:
        return remove(node[path[0]], path[1:])
    del node[path[0]]
    return True


def write_files(example, folder):
    for name, text in example.files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    for column, values in example.matches.items():
        for name, value in zip(("old.csv", "new.csv"), values, strict=True):
            with (folder / name).open("w", newline="") as file:
                csv.writer(file).writerows([["id", column], [1, value]])


def outcome(command, text, example, samples, folder):
    """Runs a configuration on fresh samples. Gives the exit code, what was printed, and the size of each file."""
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(samples, folder, ignore=shutil.ignore_patterns("iceberg"))
    # An Iceberg table cannot be copied, since its metadata names its files by their whole paths.
    (folder / "iceberg").symlink_to(samples / "iceberg")
    write_files(example, folder)
    config = folder.with_suffix(".yaml")
    config.write_text(text)
    variables = dict.fromkeys(re.findall(r"\$\{([A-Z_]+)\}", text), "example")
    variables |= {"SNOWFLAKE_HOME": ".", "DATABRICKS_CONFIG_FILE": "databrickscfg"}
    done = subprocess.run(
        ["veridelta", *command.split(), "-c", config],
        cwd=folder,
        env=os.environ | variables,
        capture_output=True,
        text=True,
        check=False,
    )
    sizes = {path: path.stat().st_size for path in folder.rglob("*")}
    return done.returncode, done.stderr + done.stdout, sizes


@pytest.mark.parametrize("setting", SETTINGS, ids=lambda setting: setting.name)
def test_example(setting, samples, tmp_path):
    example = EXAMPLES[setting.name]
    shown = parse(example.text)
    replaced = {*shown, "primary_keys"} if "totals" in shown else shown
    kept = [line for line in settings_page.BASE.splitlines() if line.split(":")[0] not in replaced]
    text = "\n".join([*kept, example.text])
    without = parse(text)
    assert remove(without, setting.path) and setting.path[0] in shown, "The example does not use its setting."

    is_suite = "comparisons" in shown or "discover" in shown
    command = "validate" if example.only_validate else "suite" if is_suite else "run --json"
    result = outcome(command, text, example, samples, tmp_path / "run")
    assert result[0] == example.exit_code, result[1]
    if not example.only_validate:
        if setting.path[0] == "source":
            remove(without, ["target", *setting.path[1:]])
        result_without = outcome(command, json.dumps(without), example, samples, tmp_path / "run")
        assert (result == result_without) == example.same_without, result[1]
