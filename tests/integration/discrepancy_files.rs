//! The files in `output_path`.

use std::collections::HashSet;
use std::fs::File;

use polars_io::prelude::{IpcReader, SerReader};
use serde_json::{Value, json};
use veridelta::polars::prelude::*;

use crate::support::Engine::{self, *};
use crate::support::{Lab, parquet_files};

fn files(lab: &Lab, source: &str, target: &str, format: &str) -> String {
    lab.write("a.csv", source);
    lab.write("b.csv", target);
    let sides = json!({"primary_keys": ["id"], "source": {"path": "a.csv"}, "target": {"path": "b.csv"}});
    let run = lab.run(&crate::support::merged(sides, &json!({"output_path": "out", "output_format": format})));
    assert!(run.code == 1 && run.stderr.contains("Artifacts saved to: /"), "{run:?}");
    format!("out/removed_rows.{format}")
}

fn columnar(lab: &Lab, name: &str) -> DataFrame {
    let path = lab.path(name);
    if name.ends_with("parquet") {
        return parquet_files::read(&path);
    }
    IpcReader::new(File::open(path).unwrap()).finish().unwrap()
}

#[test]
fn every_strategy_writes_a_local_runs_files_but_a_named_pushdown() {
    for engine in Engine::available(Engine::SQL) {
        let lab = Lab::drifting(engine);
        let run = |strategy| {
            let settings =
                json!({"strategy": strategy, "output_path": "out", "output_format": "csv", "pushdown_sample_rows": 1});
            assert_eq!(lab.run(&lab.config([engine; 2], settings)).code, 1);
            lab.list("out")
                .into_iter()
                .map(|name| format!("{name}\n{}", lab.read(&format!("out/{name}"))))
                .collect::<Vec<_>>()
        };
        let changed = "id,name_source,n_source,name_target,n_target,name_is_match,n_is_match\n1,a,1,A,9,false,false\n";
        for strategy in ["auto", "checksum", "local"] {
            let expected = [
                "added_rows.csv\nid,name,n\n4,d,4\n",
                &format!("changed_rows.csv\n{changed}2,b,2,,2,false,true\n"),
                "removed_rows.csv\nid,name,n\n3,c,3\n",
            ];
            assert_eq!(run(strategy), expected, "{engine:?} {strategy}");
        }
        let expected = [
            "added_rows_pks_only.csv\nid\n4\n",
            "changed_rows_pks_only.csv\nid\n1\n2\n",
            &format!("changed_rows_sample.csv\n{changed}"),
            "removed_rows_pks_only.csv\nid\n3\n",
        ];
        assert_eq!(run("pushdown"), expected, "{engine:?}");
    }
}

#[test]
fn a_run_removes_earlier_discrepancy_files_and_nothing_else() {
    let lab = Lab::drifting(Sqlite);
    let run = |settings| {
        lab.run(&crate::support::merged(lab.config([Sqlite; 2], settings), &json!({"output_path": "out"}))).code
    };
    run(json!({"output_format": "json"}));
    lab.write("out/added_rows.txt", "mine");
    assert_eq!((run(json!({"primary_keys": ["gone"]})), lab.list("out").len()), (3, 1));
    assert_eq!((run(json!({"output_format": "csv"})), lab.list("out").len()), (1, 4));
    lab.execute(Sqlite, "DELETE FROM b; INSERT INTO b SELECT * FROM a");
    assert_eq!((run(json!({})), lab.list("out")), (0, vec!["added_rows.txt".to_owned()]));
}

#[test]
fn only_csv_guards_against_formulas() {
    let lab = Lab::new();
    let source = "id,=name,n\n1,=1+1,-1.5\n2,\" @SUM(A1)\",NaN\n3,-7,1\n4,\"\",\n5,\"a;=1\",1\n";
    let target = "id,=name,n\n";
    let csv = lab.read(&files(&lab, source, target, "csv"));
    assert_eq!(csv, "id,'=name,n\n1,'=1+1,-1.5\n2,' @SUM(A1),NaN\n3,-7,1.0\n4,\"\",\n5,\"a;=1\",1.0\n");

    let rows: Value = serde_json::from_str(&lab.read(&files(&lab, source, target, "json"))).unwrap();
    assert_eq!(
        [&rows[0], &rows[1]["n"], &rows[3]],
        [&json!({"id": 1, "=name": "=1+1", "n": -1.5}), &json!("NaN"), &json!({"id": 4, "=name": "", "n": null})]
    );
    let lines = lab.read(&files(&lab, source, target, "ndjson"));
    assert_eq!(lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).collect::<Value>(), rows);
    for format in ["parquet", "arrow"] {
        let expected = df!("id" => [1_i64], "=name" => ["=1+1"], "n" => [-1.5]).unwrap();
        assert_eq!(columnar(&lab, &files(&lab, source, target, format)).head(Some(1)), expected);
    }
}

#[test]
fn every_type_is_written_without_loss() {
    if !Postgres.is_available() {
        return;
    }
    let lab = Lab::new();
    lab.execute(Postgres, r#"
        CREATE TABLE a AS SELECT 1 AS id, CAST(1.5 AS numeric(9,2)) AS price, -1e40 - 0.5 AS huge, bytea '\x00ff' AS bytes,
          timestamptz '2026-01-02 03:04:05.6+01' AS seen, date 'infinity' AS never, interval '1 month 2 s' AS span,
          ARRAY[1, NULL] AS list, jsonb '{"a": 1}' AS document;
        CREATE TABLE b (LIKE a)"#);
    let huge = format!("-1{}.5", "0".repeat(40));
    let run = |format: &str| {
        lab.run(&lab.config([Postgres; 2], json!({"output_path": "out", "output_format": format})));
        format!("out/removed_rows.{format}")
    };
    assert_eq!(
        lab.read(&run("csv")).lines().nth(1).unwrap(),
        format!(r#"1,1.50,{huge},00ff,2026-01-02T02:04:05.600000+00:00,infinity,P1MT2S,"[1,null]","{{""a"": 1}}""#)
    );
    let expected = json!({
        "id": 1, "price": "1.50", "huge": huge, "bytes": "00ff", "seen": "2026-01-02T02:04:05.6+00:00", "never": "infinity",
        "span": "P1MT2S", "list": [1, null], "document": "{\"a\": 1}",
    });
    assert_eq!(serde_json::from_str::<Value>(&lab.read(&run("ndjson"))).unwrap(), expected);
    let frame = columnar(&lab, &run("parquet"));
    assert_eq!(
        (frame["huge"].str().unwrap().get(0), frame["price"].dtype()),
        (Some(&*huge), &DataType::Decimal(38, 2))
    );
    assert_eq!(columnar(&lab, &run("arrow")), frame);
}

#[test]
fn rows_past_memory_stream_into_one_file_of_one_type() {
    let lab = Lab::new();
    // The last key does not fit the type of the earlier batches.
    lab.execute(
        Sqlite,
        &format!(
            "CREATE TABLE a (id DATE, k TEXT); CREATE TABLE b (id DATE, k TEXT);
         INSERT INTO a SELECT '2026-01-01', printf('%0800d', i) FROM ({}); INSERT INTO a VALUES ('infinity', 'z')",
            Sqlite.series(45_000)
        ),
    );
    let settings = json!({"primary_keys": ["k", "id"], "strategy": "pushdown", "output_path": "out"});
    assert_eq!(lab.run(&lab.config([Sqlite; 2], settings)).counts(), [0, 45_001, 0]);
    let frame = columnar(&lab, "out/removed_rows_pks_only.parquet");
    let distinct = |name: &str| {
        let values = frame[name].as_materialized_series().rechunk();
        HashSet::<String>::from_iter(values.iter().map(|value| value.to_string())).len()
    };
    assert_eq!((distinct("k"), distinct("id")), (45_001, 2));
}
