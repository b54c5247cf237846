# A GitLab CI job that compares tables, and keeps the answer in one merge request comment. See docs/ci.md.
# The comment needs a masked variable, VERIDELTA_CI_TOKEN, that holds an access token with the `api` scope.
spec:
  inputs:
    config:
      description: The configuration or the suite, from the working directory.
      default: veridelta.yaml
    mode:
      description: "`run` for one comparison, `suite` for many, or `dbt` for the project in the working directory."
      options: [run, suite, dbt]
      default: run
    baseline:
      description: A file of accepted drift, or for a suite a folder of them, from the working directory.
      default: ""
    select:
      description: Only these comparisons of a suite, with commas between their names, or dbt's selectors.
      default: ""
    exclude:
      description: The comparisons to leave out, written as for `select`.
      default: ""
    where:
      description: A SQL condition that narrows the rows of both sides.
      default: ""
    dbt-state:
      description: For dbt, the folder with production's manifest.json.
      default: ""
    dbt-target:
      description: For dbt, the target in profiles.yml.
      default: ""
    dbt-state-target:
      description: For dbt, another target, where production needs its own connection.
      default: ""
    dbt-models:
      description: For dbt, `modified` or `all`.
      options: [modified, all]
      default: modified
    working-directory:
      description: Where the comparison runs.
      default: .
    markdown-max-rows:
      description: How many changed values the comment shows, of each comparison.
      default: "0"
    html-max-rows:
      description: How many rows each table of the HTML report shows. Whoever can download the artifact sees them.
      default: "0"
    comment:
      description: "`false` posts no comment."
      options: ["true", "false"]
      default: "true"
    comment-key:
      description: Names the comment, the job and the folder of reports. Give each comparison its own.
      regex: ^[A-Za-z0-9_-]{1,64}$
      default: default
    version:
      description: The version to install.
      default: 1.0.0
    command:
      description: The name or path of an installed executable. With it, nothing is installed.
      default: ""
    stage:
      description: The job's stage.
      default: test
    image:
      description: An image with Python 3.9 and pip 22.3, or later ones.
      default: python:3.13-slim
---
veridelta-$[[ inputs.comment-key ]]:
  stage: $[[ inputs.stage ]]
  image: $[[ inputs.image ]]
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_PIPELINE_SOURCE == "schedule"
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  # Not expanded, so that an input cannot name a secret.
  variables:
    VERIDELTA_CI_CONFIG: {value: "$[[ inputs.config ]]", expand: false}
    VERIDELTA_CI_MODE: {value: "$[[ inputs.mode ]]", expand: false}
    VERIDELTA_CI_BASELINE: {value: "$[[ inputs.baseline ]]", expand: false}
    VERIDELTA_CI_SELECT: {value: "$[[ inputs.select ]]", expand: false}
    VERIDELTA_CI_EXCLUDE: {value: "$[[ inputs.exclude ]]", expand: false}
    VERIDELTA_CI_WHERE: {value: "$[[ inputs.where ]]", expand: false}
    VERIDELTA_CI_DBT_STATE: {value: "$[[ inputs.dbt-state ]]", expand: false}
    VERIDELTA_CI_DBT_TARGET: {value: "$[[ inputs.dbt-target ]]", expand: false}
    VERIDELTA_CI_DBT_STATE_TARGET: {value: "$[[ inputs.dbt-state-target ]]", expand: false}
    VERIDELTA_CI_DBT_MODELS: {value: "$[[ inputs.dbt-models ]]", expand: false}
    VERIDELTA_CI_WORKING_DIRECTORY: {value: "$[[ inputs.working-directory ]]", expand: false}
    VERIDELTA_CI_MARKDOWN_MAX_ROWS: {value: "$[[ inputs.markdown-max-rows ]]", expand: false}
    VERIDELTA_CI_HTML_MAX_ROWS: {value: "$[[ inputs.html-max-rows ]]", expand: false}
    VERIDELTA_CI_COMMENT: {value: "$[[ inputs.comment ]]", expand: false}
    VERIDELTA_CI_COMMENT_KEY: {value: "$[[ inputs.comment-key ]]", expand: false}
    VERIDELTA_CI_VERSION: {value: "$[[ inputs.version ]]", expand: false}
    VERIDELTA_CI_COMMAND: {value: "$[[ inputs.command ]]", expand: false}
  artifacts:
    name: veridelta-$[[ inputs.comment-key ]]
    when: always
    paths:
      - veridelta-reports/$[[ inputs.comment-key ]]/
    reports:
      dotenv: veridelta-reports/$[[ inputs.comment-key ]]/outputs.env
  # An include brings no other file, so embed.py copies compare.py here. Edit that, not this.
  script:
    - |
      python3 -I - gitlab <<'PYTHON'
      """Runs a comparison in CI, and reports it. Usage: compare.py github|gitlab

      The inputs are the VERIDELTA_CI_* variables. After an edit, run embed.py to copy this file into gitlab.yml.
      """

      from __future__ import annotations

      import contextlib
      import json
      import os
      import re
      import secrets
      import shutil
      import signal
      import subprocess
      import sys
      import tempfile
      import urllib.error
      import urllib.request
      import venv
      from collections.abc import Iterator
      from http.client import HTTPException
      from pathlib import Path
      from typing import Any

      EXIT_CODES = {"match": 0, "drift": 1, "failed": 3}
      COUNTS = ("added", "removed", "changed")
      TOKEN = os.environ.get("VERIDELTA_CI_TOKEN", "").strip()


      class Failure(Exception):
          """Its message is fit for a public comment."""


      def setting(name: str, pattern: str = ".*", expected: str = "") -> str:
          value = os.environ.get("VERIDELTA_CI_" + name.upper().replace("-", "_"), "")
          if not re.fullmatch(pattern, value, re.DOTALL):
              raise Failure(f"The input '{name}' must be {expected}.")
          return value


      def redacted(text: str) -> str:
          return text.replace(TOKEN, "***") if TOKEN else text


      def one_line(text: str) -> str:
          """A line of its own could be a workflow command in GitHub's log, or a quick action in GitLab's comment."""
          return " ".join(redacted(text).split())[:1000]


      def code_span(text: str) -> str:
          fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
          return f"{fence} {text} {fence}"


      class NoRedirects(urllib.request.HTTPRedirectHandler):
          """urllib would send the token on to the new address."""

          def redirect_request(self, *_: object, **__: object) -> None:
              return None


      def call(method: str, url: str, payload: dict[str, str] | None = None) -> tuple[Any, bool]:
          """Returns the answer, and whether another page follows it."""
          # http.client quotes a header that it rejects.
          if not re.fullmatch("[!-~]+", TOKEN):
              raise Failure("the token is missing or malformed")
          headers = {"Authorization": f"Bearer {TOKEN}", "Content-Type": "application/json", "User-Agent": "veridelta"}
          request = urllib.request.Request(url, json.dumps(payload).encode() if payload else None, headers, method=method)
          try:
              with urllib.request.build_opener(NoRedirects).open(request, timeout=30) as response:
                  return json.load(response), 'rel="next"' in response.headers.get("Link", "")
          except urllib.error.HTTPError as error:
              hint = ", so the token may not write here, as on a fork" if error.code in (401, 403, 404) else ""
              raise Failure(f"the API answered {error.code}{hint}") from None
          except (OSError, HTTPException) as error:
              raise Failure(f"the API could not be reached ({type(error).__name__})") from None


      class GitHub:
          author_field = "user"

          def __init__(self) -> None:
              env = os.environ
              pull = json.loads(Path(env["GITHUB_EVENT_PATH"]).read_bytes()).get("pull_request")
              repository = env["GITHUB_REPOSITORY"]
              self.issues = f"{env['GITHUB_API_URL']}/repos/{repository}/issues"
              self.comments = f"{self.issues}/{pull['number']}/comments" if pull else None
              self.commit = pull["head"]["sha"] if pull else env["GITHUB_SHA"]
              self.job = f"{env['GITHUB_SERVER_URL']}/{repository}/actions/runs/{env['GITHUB_RUN_ID']}"

          def own_id(self) -> int:
              # REST's /user refuses a workflow's token, and an app's.
              answer, _ = call("POST", os.environ["GITHUB_GRAPHQL_URL"], {"query": "{ viewer { databaseId } }"})
              return int(answer["data"]["viewer"]["databaseId"])

          def edit(self, comment: int, body: str) -> None:
              call("PATCH", f"{self.issues}/comments/{comment}", {"body": body})

          def new_folder(self, key: str) -> Path:
              return Path(tempfile.mkdtemp(prefix=f"veridelta-{key}-", dir=os.environ["RUNNER_TEMP"]))

          def log(self, level: str, message: str) -> None:
              print(f"::{level}::{one_line(message).replace('%', '%25')}", flush=True)

          @contextlib.contextmanager
          def plain_log(self) -> Iterator[None]:
              """Keeps the runner from obeying a workflow command in a column's name."""
              resume = secrets.token_hex(16)
              print(f"::stop-commands::{resume}", flush=True)
              try:
                  yield
              finally:
                  print(f"\n::{resume}::", flush=True)

          def publish(self, folder: Path, summary: str, outputs: dict[str, str]) -> None:
              with open(os.environ["GITHUB_OUTPUT"], "a", encoding="utf-8") as file:
                  file.writelines(f"{name}={value}\n" for name, value in {**outputs, "reports": str(folder)}.items())
              with open(os.environ["GITHUB_STEP_SUMMARY"], "a", encoding="utf-8") as file:
                  file.write(summary)


      class GitLab:
          author_field = "author"

          def __init__(self) -> None:
              env = os.environ
              self.api = env["CI_API_V4_URL"]
              number = env.get("CI_MERGE_REQUEST_IID")
              # A fork's pipeline has another CI_PROJECT_ID than its merge request.
              project = env.get("CI_MERGE_REQUEST_PROJECT_ID")
              self.comments = f"{self.api}/projects/{project}/merge_requests/{number}/notes" if number else None
              self.commit = env.get("CI_MERGE_REQUEST_SOURCE_BRANCH_SHA") or env["CI_COMMIT_SHA"]
              self.job = env["CI_JOB_URL"]

          def own_id(self) -> int:
              return int(call("GET", f"{self.api}/user")[0]["id"])

          def edit(self, comment: int, body: str) -> None:
              call("PUT", f"{self.comments}/{comment}", {"body": body})

          def new_folder(self, key: str) -> Path:
              folder = Path(os.environ["CI_PROJECT_DIR"], "veridelta-reports", key)
              # An earlier job's artifacts must not pass for this run's.
              shutil.rmtree(folder, ignore_errors=True)
              folder.mkdir(parents=True)
              return folder

          def log(self, level: str, message: str) -> None:
              print(f"{level.upper()}: {one_line(message)}", flush=True)

          def plain_log(self) -> contextlib.AbstractContextManager[None]:
              return contextlib.nullcontext()

          def publish(self, folder: Path, summary: str, outputs: dict[str, str]) -> None:
              lines = (f"VERIDELTA_{name.upper().replace('-', '_')}={value}\n" for name, value in outputs.items())
              (folder / "outputs.env").write_text("".join(lines), encoding="utf-8")


      def post(host: GitHub | GitLab, key: str, text: str, *, create: bool) -> None:
          if not host.comments or setting("comment") == "false":
              return
          marker = f"<!-- veridelta-comment {key} -->"
          body = f"{marker}\n\n{text}"
          try:
              own_id = host.own_id()
              found: list[int] = []
              page, more = 0, True
              while more:
                  page += 1
                  comments, more = call("GET", f"{host.comments}?per_page=100&page={page}")
                  for comment in comments:
                      author = comment.get(host.author_field) or {}
                      if author.get("id") == own_id and (comment.get("body") or "").startswith(marker):
                          found.append(int(comment["id"]))
              # Two first runs at once can each make one, and neither may keep an old verdict.
              for number in found:
                  host.edit(number, body)
              if create and not found:
                  call("POST", host.comments, {"body": body})
          except (ValueError, LookupError, TypeError, AttributeError):
              raise Failure("the API's answer was not understood") from None


      def execute(command: list[str], folder: str) -> int:
          # A configuration can name any variable, and an error can quote its value.
          env = {name: value for name, value in os.environ.items() if not TOKEN or value.strip() != TOKEN}
          with subprocess.Popen(command, cwd=folder, env=env, stdin=subprocess.DEVNULL, stderr=subprocess.STDOUT) as child:
              # Passed on, a cancellation stops the statements on their servers.
              before = {stop: signal.signal(stop, lambda *_: child.terminate()) for stop in (signal.SIGINT, signal.SIGTERM)}
              code = child.wait()
          for stop, handler in before.items():
              signal.signal(stop, handler)
          return code


      def executable(scratch: str) -> str:
          if command := setting("command"):
              if found := shutil.which(command):
                  return os.path.abspath(found)
              raise Failure("The input 'command' names no executable.")
          package = "veridelta==" + setting("version", "[0-9][0-9A-Za-z.]*", "a version, such as 1.0.0")
          venv.create(scratch, symlinks=True)
          pip = [sys.executable, "-I", "-m", "pip", "--python", f"{scratch}/bin/python", "--disable-pip-version-check"]
          if execute([*pip, "install", "--quiet", "--only-binary=:all:", package], "."):
              raise Failure(f"{package} could not be installed.")
          return f"{scratch}/bin/veridelta"


      def arguments(folder: Path) -> list[str]:
          setting("comment", "true|false", "true or false")
          mode = setting("mode", "run|suite|dbt", "run, suite or dbt")
          flags: dict[str, str | Path] = {
              **({} if mode == "dbt" else {"config": setting("config", ".+", "a path")}),
              "html": folder / "report.html",
              "html-max-rows": setting("html-max-rows", "[0-9]{1,9}", "a whole number"),
              "markdown": folder / "summary.md",
              "markdown-max-rows": setting("markdown-max-rows", "[0-9]{1,9}", "a whole number"),
              "report": folder / "report.json",
          }
          flags |= {flag: value for flag in ("baseline", "select", "exclude", "where") if (value := setting(flag).strip())}
          if mode == "run" and flags.keys() & {"select", "exclude"}:
              raise Failure("The inputs 'select' and 'exclude' need the mode suite or dbt.")
          switches = []
          if mode == "dbt":
              flags |= {"dbt-project": ".", "state": setting("dbt-state", ".+", "a path")}
              flags |= {flag: name for flag in ("target", "state-target") if (name := setting(f"dbt-{flag}"))}
              switches = ["--modified"] if setting("dbt-models", "modified|all", "modified or all") == "modified" else []
          elif any(setting(f"dbt-{name}") for name in ("state", "target", "state-target")):
              raise Failure("The inputs 'dbt-state', 'dbt-target' and 'dbt-state-target' need the mode dbt.")
          # Joined to its flag, a value cannot be read as another flag.
          return ["run" if mode == "run" else "suite", *switches, *(f"--{flag}={value}" for flag, value in flags.items())]


      def compare(folder: Path) -> tuple[str, str, dict[str, str]]:
          """Returns the status, the summary and the counts."""
          flags = arguments(folder)
          directory = setting("working-directory") or "."
          if not os.path.isdir(directory):
              raise Failure("The input 'working-directory' names no folder.")
          with tempfile.TemporaryDirectory() as scratch:
              code = execute([executable(scratch), *flags], directory)
          try:
              report = json.loads((folder / "report.json").read_bytes())
              status = report["status"]["kind"]
          except (OSError, ValueError, LookupError):
              raise Failure(f"Veridelta ended with code {code}, and wrote no report.") from None
          # Unlike stderr, the report's errors hold no value from a row.
          if report.get("error"):
              raise Failure(report["error"]["message"])
          if EXIT_CODES.get(status) != code:
              raise Failure(f"Veridelta ended with code {code}.")
          counts = {name: str(report["counts"][name]["value"]) for name in COUNTS} if flags[0] == "run" else {}
          return status, (folder / "summary.md").read_text(encoding="utf-8"), counts


      def main() -> int:
          host: GitHub | GitLab = GitHub() if sys.argv[1] == "github" else GitLab()
          try:
              key = setting("comment-key", "[A-Za-z0-9_-]{1,64}", "1 to 64 letters, digits, hyphens or underscores")
          except Failure as error:
              host.log("error", str(error))
              return EXIT_CODES["failed"]
          footer = f"\n`{key}` at {host.commit}. [Log and reports]({host.job})\n"

          # Withdrawn first, an earlier verdict does not outlive a job that is killed. The last post warns for both.
          with contextlib.suppress(Failure):
              post(
                  host, key, "### Veridelta: NO RESULT\n\nThe comparison is running, or was stopped.\n" + footer, create=False
              )

          folder = host.new_folder(key)
          try:
              with host.plain_log():
                  status, summary, counts = compare(folder)
          except (Failure, OSError) as error:
              host.log("error", str(error))
              status, counts = "failed", {}
              summary = f"### Veridelta: ERROR\n\nThe comparison could not finish: {code_span(one_line(str(error)))}\n"
          summary = redacted(summary)

          try:
              post(host, key, summary + footer, create=True)
          except Failure as error:
              host.log("warning", f"The comment was not posted: {error}.")
          (folder / "summary.md").write_text(summary, encoding="utf-8")
          host.publish(folder, summary, {"status": status, "exit-code": str(EXIT_CODES[status]), **counts})
          return EXIT_CODES[status]


      if __name__ == "__main__":
          try:
              sys.exit(main())
          except (Exception, KeyboardInterrupt) as fault:  # noqa: BLE001
              # Python's own exit code, 1, would read as drift.
              print(f"Veridelta could not finish: {one_line(repr(fault))}")
              sys.exit(EXIT_CODES["failed"])
      PYTHON
