import json
import os
import re
import signal
import sqlite3
import threading
import zipfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import pytest
from mock_api import OWN_ID, TOKEN, Api, Comment
from runner import ACTION, BINARY, COMMIT, HEADER, JOB, ROOT, STEP, Runner

MARKER = "<!-- veridelta-comment default -->"
OLD_MATCH = f"{MARKER}\n\n### Veridelta: PASSED"
HOSTILE = "-x $(touch hacked) `touch hacked` '\"; touch hacked\n::error::forged\n@all <b>%0A"

# For what the two hosts do with the same code.
on_github = pytest.mark.parametrize("ci", ["github"], indirect=True)
on_gitlab = pytest.mark.parametrize("ci", ["gitlab"], indirect=True)


@pytest.fixture(params=["github", "gitlab"])
def ci(request: pytest.FixtureRequest, tmp_path: Path) -> Iterator[Runner]:
    with Api() as api:
        threading.Thread(target=api.serve_forever, args=(0.01,), daemon=True).start()
        runner = Runner(request.param, tmp_path, api)
        write_tables(runner.checkout)
        yield runner
        api.shutdown()


def write_tables(folder: Path) -> None:
    (folder / "old.csv").write_text("id,name\n1,same\n2,private-before\n")
    (folder / "new.csv").write_text("id,name\n1,same\n2,private-after\n3,a\n4,b\n")
    for config, target in (("veridelta.yaml", "old.csv"), ("drift.yaml", "new.csv")):
        (folder / config).write_text(f"source: {{path: old.csv}}\ntarget: {{path: {target}}}\nprimary_keys: [id]\n")


def stand_in(ci: Runner, script: str) -> str:
    path = ci.checkout / "stand-in"
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return "./stand-in"


def only_comment(ci: Runner) -> str:
    (comment,) = ci.api.comments
    return comment.body


def workflow_commands(log: str) -> list[str]:
    obeyed = re.sub(r"(?ms)^::stop-commands::(\w+)$.*?^::\1::$", "", log)
    return re.findall(r"(?m)^\s*::([\w-]+)", obeyed)


def test_one_comment_follows_the_verdict(ci: Runner) -> None:
    drift = ci.run(config="drift.yaml")
    assert drift.code == 1
    assert drift.outputs == {"status": "drift", "exit-code": "1", "added": "2", "removed": "0", "changed": "1"}
    assert drift.reports["summary.md"] in only_comment(ci)
    assert "FAILED" in drift.reports["report.html"] and "private" not in "".join(drift.reports.values())
    assert "private" not in only_comment(ci) + drift.log
    assert json.loads(drift.reports["report.json"])["status"]["kind"] == "drift"

    match = ci.run()
    assert (match.code, match.outputs["status"]) == (0, "match")
    assert only_comment(ci).startswith(OLD_MATCH)
    assert COMMIT in only_comment(ci)

    failed = ci.run(config="missing.yaml")
    assert (failed.code, failed.outputs) == (3, {"status": "failed", "exit-code": "3"})
    assert "'missing.yaml' does not exist" in only_comment(ci)
    assert "PASSED" not in only_comment(ci)
    assert "report.html" not in failed.reports


@on_github
def test_outside_a_pull_request_the_job_summary_has_the_values_asked_for(ci: Runner) -> None:
    ci.in_request = False
    ended = ci.run(config="drift.yaml", markdown_max_rows="5", html_max_rows="0")
    assert (ended.code, ci.api.paths) == (1, [])
    assert "private-after" in (ci.folder / "GITHUB_STEP_SUMMARY").read_text()
    assert "private" not in ended.reports["report.html"]


@on_gitlab
def test_no_comment_outside_a_merge_request_or_when_turned_off(ci: Runner) -> None:
    assert ci.run(comment="false").code == 0
    ci.in_request = False
    assert ci.run().code == 0
    assert ci.api.paths == []


def test_only_its_own_comments_of_the_key_are_edited_on_any_page(ci: Runner) -> None:
    others = [
        Comment(9, OLD_MATCH),
        Comment(None, OLD_MATCH),
        Comment(OWN_ID, f"Quoted: {OLD_MATCH}"),
        Comment(OWN_ID, OLD_MATCH.replace("default", "default-2")),
    ] * 30
    own = [Comment(OWN_ID, OLD_MATCH), Comment(OWN_ID, OLD_MATCH)]
    copies = [Comment(other.author, other.body) for other in others * 2]
    ci.api.comments = copies[:120] + own + copies[120:]
    ci.run(config="drift.yaml")
    assert ["FAILED" in comment.body for comment in own] == [True, True]
    assert ci.api.comments == others + own + others


def test_each_key_gets_a_comment_though_somebody_else_wrote_its_marker(ci: Runner) -> None:
    ci.api.comments = [Comment(9, OLD_MATCH)]
    ci.run()
    ci.run(comment_key="orders")
    assert [(comment.author, comment.body.split()[2]) for comment in ci.api.comments] == [
        (9, "default"),
        (OWN_ID, "default"),
        (OWN_ID, "orders"),
    ]


@pytest.mark.parametrize(("config", "code"), [("veridelta.yaml", 0), ("drift.yaml", 1)])
def test_a_read_only_token_is_a_warning(ci: Runner, config: str, code: int) -> None:
    ci.api.read_only = True
    ended = ci.run(config=config)
    assert (ended.code, ci.api.comments) == (code, [])
    assert len(re.findall(r"(?m)^(::warning::|WARNING: )The comment was not posted.*403", ended.log)) == 1


@on_gitlab
@pytest.mark.parametrize("token", ["", f"{TOKEN}\nX: y"])
def test_an_unusable_token_is_a_warning(ci: Runner, token: str) -> None:
    ended = ci.run(token=token)
    assert (ended.code, ci.api.paths) == (0, [])
    assert "the token is missing or malformed" in ended.log


@pytest.mark.parametrize(("code", "warning"), [(302, "answered 302"), (200, "not understood")])
def test_a_redirect_or_a_strange_answer_ends_the_post(ci: Runner, code: int, warning: str) -> None:
    ci.api.forced = (code, {"data": None, "message": TOKEN})
    ended = ci.run()
    assert ended.code == 0
    assert warning in ended.log
    assert set(ci.api.paths) <= {"/graphql", "/api/v4/user"}


def test_hostile_paths_are_only_paths(ci: Runner) -> None:
    folder = ci.checkout / HOSTILE
    folder.mkdir()
    write_tables(folder)
    (folder / "drift.yaml").rename(folder / HOSTILE)
    accepted = {"primary_keys": ["id"], "added": [{"id": 3}], "removed": [], "changed": []}
    (folder / f"{HOSTILE}.json").write_text(json.dumps(accepted))
    (ci.checkout / "secrets.py").write_text("open('hacked', 'w')")
    ended = ci.run(working_directory=HOSTILE, config=HOSTILE, baseline=f"{HOSTILE}.json")
    assert (ended.code, ended.outputs["added"]) == (1, "1")
    assert not list(ci.folder.rglob("hacked"))


@on_github
def test_an_error_forges_no_workflow_command_and_no_markdown(ci: Runner) -> None:
    ended = ci.run(config=f"{HOSTILE}\n/close")
    assert "\n::error::forged" in ended.log
    assert workflow_commands(ended.log) == ["error"]
    assert re.search(r"(?m)^The comparison could not finish: `` .*@all.*/close.* ``$", only_comment(ci))


@on_github
@pytest.mark.parametrize(
    "name", ["mode", "markdown-max-rows", "html-max-rows", "comment", "version", "command", "working-directory"]
)
def test_a_bad_input_replaces_a_match(ci: Runner, name: str) -> None:
    ci.api.comments = [Comment(OWN_ID, OLD_MATCH)]
    ended = ci.run(**{"command": "", name: HOSTILE})
    assert (ended.code, workflow_commands(ended.log)) == (3, ["error"])
    assert f"The input '{name}'" in only_comment(ci)
    assert not list(ci.folder.rglob("hacked"))


@on_github
def test_a_key_cannot_leave_its_marker(ci: Runner) -> None:
    ended = ci.run(comment_key="../a --> b")
    assert (ended.code, ci.api.paths) == (3, [])
    assert "The input 'comment-key'" in ended.log


def test_a_suite_shows_every_comparison_when_one_fails(ci: Runner) -> None:
    entries = [{"name": name, "target": {"path": f"{name}.csv"}} for name in ("old", "new", "missing")]
    for count, code, status in ((2, 1, "drift"), (3, 3, "failed")):
        suite = {"source": {"path": "old.csv"}, "primary_keys": ["id"], "comparisons": entries[:count]}
        (ci.checkout / "suite.yaml").write_text(json.dumps(suite))
        ended = ci.run(mode="suite", config="suite.yaml")
        assert (ended.code, ended.outputs) == (code, {"status": status, "exit-code": str(code)})
        assert "| `new` | DRIFT |" in only_comment(ci)
    assert "| `missing` | ERROR |" in only_comment(ci)


@on_github
def test_an_input_of_another_mode_is_refused(ci: Runner) -> None:
    for inputs in ({"mode": "run", "select": "a"}, {"dbt-state": "prod"}, {"mode": "dbt", "dbt-state": ""}):
        assert ci.run(**inputs).code == 3
        assert f"'{list(inputs)[-1]}'" in only_comment(ci)


def test_a_dbt_project_gets_a_row_for_each_modified_model(ci: Runner) -> None:
    files = {"main": "main.db", "prod": "prod.db", "dev": "dev.db"}
    profiles = {"shop": {"outputs": {"ci": {"type": "sqlite", "schemas_and_paths": files}}}}
    (ci.checkout / "profiles.yml").write_text(json.dumps(profiles))
    (ci.checkout / "dbt_project.yml").write_text("name: shop\nprofile: shop\n")
    for folder, schema, amount in (("state", "prod", 1), ("target", "dev", 2)):
        codes = {"orders": f"select 1 as id, {amount} as amount", "users": "select 1 as id"}
        shared = {"resource_type": "model", "schema": schema, "config": {"unique_key": "id"}}
        nodes = {name: shared | {"name": name, "alias": name, "raw_code": code} for name, code in codes.items()}
        manifest = {"metadata": {"dbt_schema_version": "dbt/manifest/v12.json"}, "nodes": nodes}
        (ci.checkout / folder).mkdir()
        (ci.checkout / folder / "manifest.json").write_text(json.dumps(manifest))
        with closing(sqlite3.connect(ci.checkout / files[schema])) as database:
            database.executescript(f"create table orders (id integer, amount integer); insert into orders {codes['orders']}")
    built = {"args": {"which": "build"}, "results": [{"unique_id": "orders", "status": "success"}]}
    (ci.checkout / "target" / "run_results.json").write_text(json.dumps(built))
    inputs = {"mode": "dbt", "dbt-state": "state", "dbt-target": "ci"}
    assert ci.run(**inputs).code == 1
    assert "| `orders` | DRIFT | 1 | 0 | 0 | 1 |  | `amount` (1) |" in only_comment(ci)
    assert ci.run(**inputs, **{"dbt-models": "all"}).code == 3
    assert "| `users` | UNBUILT |" in only_comment(ci)
    assert ci.run(**inputs, dbt_models="all", select="orders+ users", exclude="users", markdown_max_rows="5").code == 1
    assert "| `1` | `amount` | `1` | `2` |" in only_comment(ci)
    assert "by --exclude: 'users'" in only_comment(ci)
    assert ci.run(**inputs, where="amount = 2").code == 1
    assert "| `orders` | DRIFT | 0 → 1 | 1 | 0 | 0 |" in only_comment(ci)


@on_gitlab
@pytest.mark.parametrize("script", ["exit 0", "exit 1", f'"{BINARY}" "$@"; kill -KILL $$'], ids=["0", "1", "killed"])
def test_a_command_that_ends_oddly_gives_no_verdict(ci: Runner, script: str) -> None:
    ended = ci.run(command=stand_in(ci, script))
    assert (ended.code, ended.outputs["status"]) == (3, "failed")
    assert "PASSED" not in only_comment(ci) + ended.reports["summary.md"]


@on_github
def test_the_command_never_sees_the_token(ci: Runner) -> None:
    ci.env |= {"GH_TOKEN": TOKEN, "DB_PASSWORD": "passed-on"}
    ended = ci.run(command=stand_in(ci, 'env; echo "$@"'))
    assert "DB_PASSWORD=passed-on" in ended.log
    assert TOKEN not in ended.log


@on_github
@pytest.mark.parametrize(("stop", "code", "heading"), [(signal.SIGTERM, 3, "ERROR"), (signal.SIGKILL, -9, "NO RESULT")])
def test_a_stopped_job_leaves_no_match(ci: Runner, stop: signal.Signals, code: int, heading: str) -> None:
    ci.api.comments = [Comment(OWN_ID, OLD_MATCH)]
    process = ci.start(command=stand_in(ci, "sleep 0.2; echo started; exec sleep 60"))
    assert process.stdout and "started\n" in process.stdout
    (os.killpg if stop == signal.SIGKILL else os.kill)(process.pid, stop)
    assert ci.finish(process).code == code
    assert f"### Veridelta: {heading}" in only_comment(ci)


@on_github
def test_the_wheel_of_the_version_is_installed(ci: Runner) -> None:
    for version, script in (("2.5", f'exec "{BINARY}" "$@"'), ("2.6", "exit 9")):
        name = f"veridelta-{version}"
        with zipfile.ZipFile(ci.folder / f"{name}-py3-none-any.whl", "w") as wheel:
            command = zipfile.ZipInfo(f"{name}.data/scripts/veridelta")
            command.external_attr = 0o100755 << 16
            wheel.writestr(command, f"#!/bin/sh\n{script}\n")
            wheel.writestr(
                f"{name}.dist-info/METADATA", f"Metadata-Version: 2.1\nName: veridelta\nVersion: {version}\n"
            )
            wheel.writestr(f"{name}.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
            wheel.writestr(f"{name}.dist-info/RECORD", "")
    ci.env |= {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(ci.folder), "PIP_CONFIG_FILE": os.devnull}
    ended = ci.run(command="", version="2.5")
    assert ended.code == 0, ended.log
    assert ci.run(command="", version="2.7").code == 3
    assert "veridelta==2.7 could not be installed" in only_comment(ci)


def test_the_template_holds_the_script() -> None:
    script = (ROOT / "integrations/compare.py").read_text()
    assert JOB["script"] == [f"python3 -I - gitlab <<'PYTHON'\n{script}PYTHON\n"], "Run integrations/embed.py"


def test_no_input_is_expanded_or_written_into_a_script() -> None:
    assert not re.search(r"\$\{\{|\$\[\[", STEP["run"] + JOB["script"][0])
    assert all(variable["expand"] is False for variable in JOB["variables"].values())


def test_both_have_the_same_defaults_and_the_crates_version() -> None:
    action, template = ACTION["inputs"], HEADER["spec"]["inputs"]
    assert all(template[name]["default"] == action[name]["default"] for name in action.keys() - {"token"})
    assert f'\nversion = "{action["version"]["default"]}"\n' in (ROOT / "Cargo.toml").read_text()
