//! A file against a table, whose sums are computed here.

use serde_json::json;

use super::{as_local_does, total};
use crate::support::Engine::{self, *};
use crate::support::{Lab, Table, merged};

const COLUMNS: [(&str, [&str; 2]); 9] = [
    ("id int", ["1", "-2"]),
    ("code text", ["é|~", ""]),
    ("large bigint", ["9007199254740993", "0"]),
    ("float double", ["0.1", "-1e300"]),
    ("amount number(12,3)", ["1.500", "-0.001"]),
    ("flag bool", ["true", "false"]),
    ("day date", ["2026-03-01", "1969-12-31"]),
    ("at timestamp", ["2026-03-01 08:00:00.120000", "1969-12-31 23:59:59"]),
    ("note text", ["2:ab", "~"]),
];

#[test]
fn equal_values_of_every_type_hash_as_each_engine_hashes_them() {
    let row = |at: usize| Vec::from_iter(COLUMNS.map(|(_, values)| Some(values[at].to_owned())));
    let nulls = [Some("3".to_owned())].into_iter().chain(vec![None; COLUMNS.len() - 1]).collect();
    let table =
        Table { columns: COLUMNS.map(|(column, _)| column.to_owned()).into(), rows: vec![row(0), row(1), nulls] };
    for engine in Engine::available(Engine::SQL) {
        let lab = Lab::new();
        table.store(&lab, Parquet, "a");
        table.store(&lab, engine, "b");
        for keys in [json!(["id"]), json!(["code"]), json!(["day", "at", "amount", "large"]), json!([])] {
            let run = lab.run(&lab.config([Parquet, engine], json!({"strategy": "checksum", "primary_keys": keys})));
            assert_eq!((run.code, total(&run, "bucket sums") > 0, total(&run, "read")), (0, true, 0), "{run:?}");
        }
    }
}

#[test]
fn a_large_table_is_narrowed_against_a_file_of_any_format() {
    if Engine::available([Postgres, Duckdb]).len() < 2 {
        return;
    }
    let lab = Lab::new();
    let rows = |engine: Engine, v| {
        format!(
            "SELECT i AS id, 'code ' || i AS code, {v} AS v, repeat('x', 99) AS filler FROM ({}) AS s",
            engine.series(12_000)
        )
    };
    lab.execute(Postgres, &format!("CREATE TABLE b AS {}", rows(Postgres, "CASE WHEN i % 4000 = 0 THEN 0 ELSE i END")));
    for name in ["a.parquet", "a.csv", "a.ndjson"] {
        let copy = if name.ends_with("json") { "(FORMAT json)" } else { "" };
        lab.execute(Duckdb, &format!("COPY ({}) TO '{}' {copy}", rows(Duckdb, "i"), lab.path(name).display()));
        for key in ["id", "code"] {
            let config = json!({"source": {"path": name}, "target": lab.side(Postgres, "b"), "primary_keys": [key]});
            let run = lab
                .run(&merged(config, &json!({"strategy": "checksum", "output_path": "out", "output_format": "csv"})));
            assert_eq!(run.counts(), [0, 0, 3], "{run:?}");
            assert!(run.stderr.contains("Strategy: checksum") && total(&run, "read") < 100, "{run:?}");
            assert!(lab.read("out/changed_rows.csv").contains("code 8000"));
        }
    }
    let config = json!({"source": {"path": "a.csv"}, "target": lab.side(Postgres, "b"), "primary_keys": ["id"]});
    lab.execute(Postgres, "UPDATE b SET v = -v");
    assert!(as_local_does(&lab, &config).stderr.contains("the key and 'v' were read on every row"));
    lab.write("a.csv", lab.read("a.csv") + "7,code 7,7,x\n");
    lab.run(&config).assert_error("DataIntegrityError", &["not unique in the source"]);
    assert_eq!(lab.veridelta(&["validate", "--schemas"]).code, 0);
}

#[test]
fn json_in_a_file_is_cleared_by_its_text_only_where_that_is_json() {
    if !Postgres.is_available() {
        return;
    }
    let lab = Lab::new();
    lab.write("a.csv", "id,v\n1,\"{\"\"a\"\":[1,2]}\"\n2,\"\"\"a,b\"\"\"\n3,\"{\"\"b\"\": 1, \"\"a\"\": 2}\"\n");
    lab.execute(Postgres, r#"CREATE TABLE b (id INT, v JSONB); INSERT INTO b VALUES (1, '{"a": [1, 2]}'), (2, '"a, b"'), (3, '{"a": 2, "b": 1}')"#);
    let run = as_local_does(
        &lab,
        &json!({"source": {"path": "a.csv"}, "target": lab.side(Postgres, "b"), "primary_keys": ["id"]}),
    );
    assert_eq!((run.counts(), total(&run, "read")), ([0, 0, 1], 2), "{run:?}");
}
