import datetime
import decimal
import json
import os
import signal
import socket
import subprocess
import sys
import threading
import uuid
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from polars.testing import assert_frame_equal

import veridelta as v
from veridelta.report import render_markdown, write_html, write_markdown
from veridelta.telemetry import send_otlp_metrics, write_otlp_metrics

ORDERS = "examples/orders/files.yaml"
BY_ID = v.DiffConfig(primary_keys=["id"])


def command(*arguments):
    return subprocess.run(["veridelta", *arguments], capture_output=True, text=True, check=False)


def orders():
    return v.DiffEngine.run_from_configs(*v.load_config(ORDERS))


def test_a_run_gives_what_the_command_does():
    result = orders()
    printed = command("run", "-c", ORDERS, "--json", "--markdown", "a.md", "--save-baseline", "a.json")
    assert printed.returncode == 1
    assert json.loads(result.summary.model_dump_json()) == json.loads(printed.stdout)
    assert write_markdown(result, "reports/b.md").read_text() == Path("a.md").read_text()
    assert v.Baseline.of(result).write("b.json").read_text() == Path("a.json").read_text()
    assert (result.added.height, result.removed.height, result.changed.height) == (1, 1, 4)
    assert result.report["status"]["kind"] == "drift"
    assert "1121" in write_html(result, "reports/a.html", max_rows=5).read_text()
    assert "Changed values" in render_markdown(result, max_rows=2)


def test_a_baseline_accepts_its_drift_and_no_more():
    v.Baseline.of(orders()).write("accepted.json")
    accepted = v.Baseline.read("accepted.json")
    summary = v.DiffEngine.run_from_configs(*v.load_config(ORDERS), baseline=accepted).summary
    assert (summary.is_match, summary.accepted_count) == (True, 6)
    fewer = accepted.model_copy(update={"added": []})
    assert v.DiffEngine.run_from_configs(*v.load_config(ORDERS), baseline=fewer).summary.total_mismatches == 1


@pytest.mark.parametrize("kind", [pl.LazyFrame, pl.DataFrame, pd.DataFrame, pa.table])
def test_any_arrow_table_is_compared(kind):
    old, new = kind({"id": [1, 2, 3], "v": ["a", "b", None]}), kind({"id": [2, 3, 4], "v": ["B", None, "d"]})
    result = v.DiffEngine(BY_ID, old, new).run()
    assert result.get_mismatches("v").rows() == [(2, "b", "B")]
    assert (result.added.rows(), result.removed.rows()) == ([(4, "d")], [(1, "a")])
    assert result.to_pandas()["v_is_match"].tolist() == [False]


@pytest.mark.parametrize(
    ("dtype", "values"),
    [
        (pl.Int8, [1, 2]),
        (pl.UInt64, [2**64 - 1, 2**64 - 2]),
        (pl.Int128, [2**100, 2**100 + 1]),
        (pl.Float32, [0.5, float("nan")]),
        (pl.Decimal(38, 20), [decimal.Decimal("1.00000000000000000001"), decimal.Decimal(1)]),
        (pl.Categorical, ["a", "b"]),
        (pl.Enum(["a", "b"]), ["a", "b"]),
        (pl.Binary, [b"\x00", b""]),
        (pl.Date, [datetime.date(2026, 3, 1), None]),
        (pl.Datetime("ns", "Europe/Oslo"), [1, 2]),
        (pl.Duration("ms"), [1, 2]),
        (pl.Time, [datetime.time(1), datetime.time(2)]),
        (pl.List(pl.String), [["a"], ["a", None]]),
        (pl.Array(pl.Int32, 2), [[1, 2], [2, 1]]),
        (pl.Struct({"a": pl.Int64}), [{"a": 1}, None]),
    ],
)
def test_each_type_crosses_without_loss(dtype, values):
    def frame(*rows):
        # A slice, so that its buffers have an offset.
        return pl.DataFrame({"id": [0, 1, 2], "v": pl.Series([rows[1], *rows], dtype=dtype)}).slice(1)

    result = v.DiffEngine(BY_ID, frame(values[0], values[0]), frame(*values)).run()
    assert result.changed["id"].to_list() == [2]
    assert result.changed["v_source"].to_list() == frame(*values)["v"].head(1).to_list()


def test_nothing_in_a_table_is_passed_over():
    old, new = (pd.DataFrame({"id": [1], "region": [region], "v": [1]}) for region in "ax")
    for index in ("region", "id", ["id", "region"]):
        result = v.DiffEngine(BY_ID, old.set_index(index), new.set_index(index)).run()
        assert result.summary.column_mismatches == {"region": 1}
    with pytest.raises(TypeError, match="Read a stream first"):
        v.DiffEngine(BY_ID, pa.table(old).to_reader(), pa.table(new).to_reader()).run()


def in_pandas(values):
    return pd.DataFrame({"id": [1, 2], "n": [1, 2], "v": values})


def in_arrow(values):
    return pa.table({"id": [1, 2], "n": [1, 2], "v": values})


MONTHS = pd.period_range("2026-01", periods=2, freq="M")
NOON = datetime.datetime.fromisoformat("2026-03-01T12:00")
UNCOMPARABLE = {
    "list of periods": lambda: pl.LazyFrame(in_pandas(MONTHS)).group_by("id", "n").agg("v"),
    "complex": lambda: in_pandas([1j, 2j]),
    "sparse": lambda: in_pandas(pd.arrays.SparseArray([0, 1])),
    "objects": lambda: in_pandas([object(), object()]),
    "mixed": lambda: in_pandas([1, "a"]),
    "sets": lambda: in_pandas([{1}, {2}]),
    "a date, then a time of day": lambda: in_pandas([NOON.date(), NOON]),
    "nanoseconds as objects": lambda: in_pandas(pd.Series([pd.Timestamp(1), pd.Timestamp(2)], dtype=object)),
    "objects in Polars": lambda: pl.DataFrame({"id": [1, 2], "n": [1, 2], "v": [object(), object()]}),
    "wide decimals": lambda: in_arrow(pa.array([1, 2], pa.decimal256(50, 0))),
    "tensors": lambda: in_arrow(pa.array([[1], [2]], pa.fixed_shape_tensor(pa.int8(), [1]))),
    "DuckDB intervals": lambda: duckdb.sql("SELECT i AS id, i AS n, INTERVAL 1 MONTH AS v FROM range(1, 3) AS t(i)"),
}


@pytest.mark.parametrize("kind", UNCOMPARABLE)
def test_a_column_that_cannot_cross_is_refused_by_name_or_ignored(kind):
    table = UNCOMPARABLE[kind]()
    with pytest.raises(v.ConfigError, match="Column 'v' of the source has the type") as refusal:
        v.DiffEngine(BY_ID, table, table).run()
    assert "query" not in str(refusal.value)
    ignoring = v.DiffConfig(primary_keys=["id"], rules=[v.DiffRule(column_names=["v"], ignore=True)])
    assert v.DiffEngine.validate_rules(ignoring, table, table) == ["n"]
    for config in (ignoring, BY_ID):
        result = v.DiffEngine(config, table, pl.DataFrame({"id": [1, 2], "n": [1, 3]})).run()
        assert result.summary.column_mismatches == {"n": 1}


@pytest.mark.parametrize(
    "values",
    [
        [NOON.date(), datetime.date.min],
        [[1.5, None], [float("nan")]],
        [{"a": 1}, {"b": "x"}],
        [uuid.UUID(int=1), uuid.UUID(int=2)],
        pd.Series([0.5, 1.5], dtype="float16"),
        pd.Categorical(["a", "b"]),
        pd.array([1, None], "Int64"),
    ],
)
def test_other_pandas_columns_are_compared(values):
    result = v.DiffEngine(
        BY_ID, in_pandas(values), in_pandas([values[0], values[0]]).astype(in_pandas(values).dtypes)
    ).run()
    assert result.changed["id"].to_list() == [2]


def test_the_order_of_a_map_does_not_count():
    def table(*rows):
        maps = pa.array([[row] for row in rows], pa.list_(pa.map_(pa.string(), pa.list_(pa.int64()))))
        return in_arrow(maps)

    entries = [("a", [1, 2]), ("b", [3])]
    result = v.DiffEngine(BY_ID, table(entries, entries), table(entries[::-1], [("a", [2, 1]), ("b", [3])])).run()
    assert result.changed["id"].to_list() == [2]


def test_a_baseline_takes_dates():
    day = datetime.date(2026, 3, 1)
    rows, accepted = pl.DataFrame({"id": [day], "v": [1]}), v.Baseline(primary_keys=["id"], added=[{"id": day}])
    assert v.DiffEngine(BY_ID, rows.clear(), rows).run(baseline=accepted).summary.accepted_count == 1


def test_empty_results_keep_their_columns():
    frame = pl.DataFrame({"id": [1], "v": [1.5]})
    result = v.DiffEngine(BY_ID, frame.clear(), frame).run()
    assert_frame_equal(result.added, frame)
    assert_frame_equal(result.removed, frame.clear())


def test_errors_have_their_classes_and_the_run_report():
    repeated = pl.DataFrame({"id": [1, 1], "v": [1, 2]})
    with pytest.raises(v.DataIntegrityError, match="not unique") as raised:
        v.DiffEngine(BY_ID, repeated, repeated).run()
    assert raised.value.report["status"]["kind"] == "failed"
    with pytest.raises(v.ConnectorError, match="nothing.csv"):
        v.DiffEngine.run_from_configs(*v.files_config("nothing.csv", "neither.csv", ["id"]))
    with pytest.raises(v.ConfigError, match="was not compared"):
        orders().get_mismatches("loaded_at")
    with pytest.raises(v.ConfigError, match="such as 2GB"):
        v.DiffEngine(BY_ID, repeated, repeated).run(memory_limit="plenty")
    with pytest.raises(TypeError, match="not dict"):
        v.DiffEngine(BY_ID, {"id": [1]}, repeated).run()


def test_checks_and_dry_runs():
    diff, source, target = v.load_config(ORDERS)
    assert v.DiffEngine.check_config_file(ORDERS, schemas=True) == []
    Path("wrong.yaml").write_text("primary_keys: [id]\nsource: {path: a.csv}\ntarget: {path: b.csv}\nthreshold: 2\n")
    [finding] = v.DiffEngine.check_config_file("wrong.yaml")
    assert (finding.severity, finding.locations[0].line) == ("error", 4)
    findings = v.DiffEngine.check_configs(BY_ID, source, target, schemas=True)
    assert any(finding.severity == "error" and "'id'" in finding.message for finding in findings)
    frame = pl.LazyFrame({"id": [1], "a": [1], "b": [1]})
    ignoring = v.DiffConfig(primary_keys=["id"], rules=[v.DiffRule(column_names=["a"], ignore=True)])
    assert v.DiffEngine.validate_rules(ignoring, frame, frame) == ["b"]
    with pytest.raises(v.ConfigError, match="order_id"):
        v.DiffEngine.validate_rules(diff, frame, frame)
    planned = v.DiffEngine.dry_run(diff.model_copy(update={"output_path": "out"}), source, target)
    assert (planned["status"]["kind"], Path("out").exists()) == ("planned", False)


def test_advice_can_be_applied():
    ids = list(range(12))
    old = pl.DataFrame({"id": ids, "flag": ["Y", "N"] * 6, "amount": [100.0] * 12})
    new = pl.DataFrame({"id": ids, "flag": ["yes", "no"] * 6, "amount": [100.004] * 12})
    engine = v.DiffEngine(BY_ID, old, new)
    [suggestion], [proposal] = engine.suggest_rules(), engine.propose_value_maps()
    assert (suggestion.explained, proposal.value_map, proposal.entries[0].rows) == (12, {"N": "no", "Y": "yes"}, 6)
    mended = BY_ID.model_copy(update={"rules": [suggestion.rule, proposal.to_rule()]})
    assert v.DiffEngine(mended, old, new).run().summary.is_perfect_match
    with pytest.raises(v.ConfigError, match="min_confidence"):
        engine.propose_value_maps(min_confidence=0.5)
    migration = v.load_config("examples/migration/veridelta.yaml")
    assert len(v.DiffEngine.suggest_rules_from_configs(*migration)) == 7
    assert v.DiffEngine.propose_value_maps_from_configs(*migration)


def test_metrics_are_written_and_sent(monkeypatch):
    received = []

    class Collector(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(self.rfile.read(int(self.headers["Content-Length"])).decode())
            self.send_response(200)
            self.send_header("Content-Length", "0")
            self.end_headers()

    _, source, target = v.load_config(ORDERS)
    names = {"config_path": ORDERS, "source": source, "target": target}
    with HTTPServer(("127.0.0.1", 0), Collector) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        send_otlp_metrics(orders(), **names)
    for export in (received[0], write_otlp_metrics(orders(), "reports/otel.json", **names).read_text()):
        resource = json.loads(export)["resourceMetrics"][0]["resource"]["attributes"]
        assert {"key": "veridelta.source.name", "value": {"stringValue": "examples/orders/legacy.csv"}} in resource


def test_other_threads_run_meanwhile_and_ctrl_c_cancels():
    # A job that a shell starts in the background ignores the signal.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with socket.create_server(("127.0.0.1", 0)) as silent:

        def interrupt():
            with silent.accept()[0] as connection:
                os.kill(os.getpid(), signal.SIGINT)
                while connection.recv(1024):
                    pass

        threading.Thread(target=interrupt, daemon=True).start()
        uri = f"postgresql://nobody@127.0.0.1:{silent.getsockname()[1]}/none"
        with pytest.raises(KeyboardInterrupt):
            v.DiffEngine.run_from_configs(BY_ID, *(v.DatabaseConfig(uri=uri, table=name) for name in "ab"))


def test_contracts():
    old = v.Contract({"age": v.ColumnRule("int", 0, 120, max_missing_frac=0.05), "gone": v.ColumnRule("text")})
    age = v.ColumnRule("float", 0, 130, {1, 2}, 0.20)
    report = v.compare_contracts(old, v.Contract(name="later", columns={"age": age, "new": v.ColumnRule("text")}))
    assert report == v.DriftReport(
        has_drift=True,
        added_columns={"new"},
        removed_columns={"gone"},
        dtype_changes={"age": ("int", "float")},
        range_changes={"age"},
        category_changes={"age"},
        missingness_changes={"age": (0.05, 0.20)},
    )
    assert not v.compare_contracts(old, old).has_drift
    for wrong in ({}, v.Contract({"age": {"dtype": "int"}})):
        with pytest.raises(TypeError):
            v.compare_contracts(old, wrong)
    rules = [v.ColumnRule("int", max_missing_frac=share) for share in ("0.1", None, 1.5, -0.1, float("nan"))]
    for rule in (*rules, v.ColumnRule("int", 2, 1)):
        with pytest.raises(ValueError, match="age"):
            v.compare_contracts(v.Contract({"age": rule}), old)


def test_polars_is_imported_only_for_a_frame():
    Path("a.csv").write_text("id,v\n1,a\n")
    Path("b.csv").write_text("id,v\n1,b\n")
    program = """
import sys, veridelta
result = veridelta.compare("a.csv", "b.csv", key="id")
print(result.summary.changed_count, "polars" in sys.modules, result.changed.height, result.changed is result.changed)
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "1 False 1 True\n"
