"""Runs the script of action.yml or gitlab.yml, with the variables that the file declares and its host provides."""

import json
import os
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import yaml
from mock_api import TOKEN, Api

ROOT = Path(__file__).resolve().parents[2]
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
HEADER, JOBS = yaml.safe_load_all((ROOT / "integrations/gitlab.yml").read_text())
(JOB,) = JOBS.values()
STEP = ACTION["runs"]["steps"][0]
BINARY = os.path.abspath(os.environ["VERIDELTA_TEST_BINARY"])
COMMIT = "c0ffee" + "0" * 34


@dataclass
class Ended:
    code: int
    log: str
    outputs: dict[str, str]
    reports: dict[str, str]


class Runner:
    def __init__(self, host: str, folder: Path, api: Api) -> None:
        self.host, self.folder, self.api = host, folder, api
        self.checkout = folder / "checkout"
        self.checkout.mkdir()
        self.in_request = True
        self.env = {
            "PATH": f"{Path(sys.executable).parent}:{os.defpath}",
            "LD_LIBRARY_PATH": os.environ.get("LD_LIBRARY_PATH", ""),
        }
        self.inputs: dict[str, str] = {}

    def fill(self, text: str) -> str:
        reference = r"\$\{\{ inputs\.(\S+) }}" if self.host == "github" else r"\$\[\[ inputs\.(\S+) ]]"
        return re.sub(reference, lambda found: self.inputs[found[1]], text)

    def github_variables(self) -> dict[str, str]:
        event = {"pull_request": {"number": 7, "head": {"sha": COMMIT}}} if self.in_request else {}
        files = {"GITHUB_EVENT_PATH": json.dumps(event), "GITHUB_OUTPUT": "", "GITHUB_STEP_SUMMARY": ""}
        for name, text in files.items():
            (self.folder / name).write_text(text)
        return {
            **{name: str(self.folder / name) for name in files},
            **{name: self.fill(value) for name, value in STEP["env"].items()},
            "GITHUB_ACTION_PATH": str(ROOT),
            "GITHUB_API_URL": self.api.url,
            "GITHUB_GRAPHQL_URL": f"{self.api.url}/graphql",
            "GITHUB_SERVER_URL": self.api.url,
            "GITHUB_REPOSITORY": "shop/data",
            "GITHUB_RUN_ID": "5",
            "GITHUB_SHA": "1" * 40,
            "RUNNER_TEMP": str(self.folder),
        }

    def gitlab_variables(self) -> dict[str, str]:
        request = {"CI_MERGE_REQUEST_IID": "7", "CI_MERGE_REQUEST_PROJECT_ID": "12"} if self.in_request else {}
        return {
            **request,
            **{name: self.fill(variable["value"]) for name, variable in JOB["variables"].items()},
            "VERIDELTA_CI_TOKEN": self.inputs["token"],
            "CI_API_V4_URL": f"{self.api.url}/api/v4",
            "CI_COMMIT_SHA": COMMIT,
            "CI_JOB_URL": f"{self.api.url}/shop/data/-/jobs/5",
            "CI_PROJECT_DIR": str(self.checkout),
        }

    def start(self, **inputs: str) -> "subprocess.Popen[str]":
        declared = ACTION["inputs"] if self.host == "github" else HEADER["spec"]["inputs"]
        self.inputs = {name: spec["default"] for name, spec in declared.items()} | {"command": BINARY, "token": TOKEN}
        self.inputs |= {name.replace("_", "-"): value for name, value in inputs.items()}
        if self.host == "github":
            shell, script, variables = ["bash", "-eo", "pipefail"], STEP["run"], self.github_variables()
        else:
            shell, script, variables = ["sh", "-e"], "\n".join(JOB["script"]), self.gitlab_variables()
        return subprocess.Popen(
            [*shell, "-c", self.fill(script)],
            cwd=self.checkout,
            env=self.env | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )

    def finish(self, process: "subprocess.Popen[str]") -> Ended:
        log = process.communicate(timeout=120)[0]
        if self.host == "github":
            written = assignments(self.folder / "GITHUB_OUTPUT")
            outputs = {
                name: written.get(re.findall(r"steps\.compare\.outputs\.(\S+)", output["value"])[0], "")
                for name, output in ACTION["outputs"].items()
            }
            kept = outputs.pop("reports")
        else:
            written = assignments(self.checkout / self.fill(JOB["artifacts"]["reports"]["dotenv"]))
            outputs = {name.removeprefix("VERIDELTA_").lower().replace("_", "-"): written[name] for name in written}
            kept = str(self.checkout / self.fill(JOB["artifacts"]["paths"][0]))
        reports = {path.name: path.read_text() for path in Path(kept).rglob("*.*")} if kept else {}
        assert TOKEN not in str((log, written, reports, self.api.comments, self.api.paths))
        return Ended(process.returncode, log, {name: value for name, value in outputs.items() if value}, reports)

    def run(self, **inputs: str) -> Ended:
        return self.finish(self.start(**inputs))


def assignments(path: Path) -> dict[str, str]:
    return dict(line.split("=", 1) for line in path.read_text().splitlines()) if path.exists() else {}
