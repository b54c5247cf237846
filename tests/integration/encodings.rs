//! Times as counts from 1970, bytes as base64, and backslash escapes: their rules, hints and suggestions.

use serde_json::{Value, json};

use crate::signoff::{assert_has, command};
use crate::support::Engine::{self, *};
use crate::support::{Lab, merged};

fn files(lab: &Lab, source: &str, target: &str, rule: Value) -> Value {
    lab.write("a.csv", source);
    lab.write("b.csv", target);
    let rules = [merged(json!({"column_names": ["v"]}), &rule)];
    json!({"source": {"path": "a.csv"}, "target": {"path": "b.csv"}, "primary_keys": ["id"], "rules": rules})
}

#[test]
fn every_unit_is_hinted_at_and_suggested() {
    let lab = Lab::new();
    lab.write("a.csv", "id,d,s,ms,us,ns,cut,raw\n1,2026-03-01,2026-03-01 10:00:00,2026-03-01 10:00:00.25,1969-12-31 23:59:59.999999,2026-03-01T11:00:00.000000001+01:00,2026-03-01 10:00:00.250999,\\x00ff\n");
    let row = json!({"id": 1, "d": 20513, "s": 1772359200, "ms": 1772359200250_u64, "us": -1, "ns": 1772359200000000001_u64, "cut": 1772359200250_u64, "raw": "AP8="});
    lab.write("b.ndjson", row.to_string());
    let config = "source: {path: a.csv}\ntarget: {path: b.ndjson}\nprimary_keys: [id]\n";
    lab.write("veridelta.yaml", config);
    let hints = [
        "'d' differs only by times written as days since 1970",
        "'s' differs only by times written as seconds since 1970",
        "'ms' differs only by times written as milliseconds since 1970",
        "'us' differs only by times written as microseconds since 1970",
        "'ns' differs only by times written as nanoseconds since 1970",
        "'cut' differs only by times cut to whole milliseconds since 1970",
        "'raw' differs only by bytes written as base64",
    ];
    assert_has(&lab.veridelta(&["run"]).stderr, &hints);
    let rules = lab.veridelta(&["suggest"]).stdout;
    assert_eq!(rules.matches("time_tolerance").count(), 1, "{rules}");
    lab.write("veridelta.yaml", format!("{config}{rules}"));
    let run = lab.veridelta(&["run"]);
    assert!(run.code == 0 && !run.stderr.contains("warning"), "{run:?}");
}

#[test]
fn a_count_loses_nothing() {
    let lab = Lab::new();
    let times = "id,v\n1,1970-01-01 00:00:01.5\n2,1970-01-01 00:00:01\n3,1970-01-01 00:00:00\n4,1970-01-02 00:00:00\n";
    let counts = "id,v\n1,1.5\n2,1.0000000001\n3,1e30\n4,1.25\n";
    assert_eq!(lab.run(&files(&lab, times, counts, json!({"epoch_unit": "seconds"}))).counts(), [0, 0, 3]);
    assert_eq!(lab.run(&files(&lab, times, counts, json!({"epoch_unit": "days"}))).counts(), [0, 0, 4]);
}

#[test]
fn a_count_is_an_instant_and_the_other_side_may_be_a_wall_clock() {
    let lab = Lab::new();
    let rule = json!({"epoch_unit": "seconds", "assume_timezone": "Europe/Berlin"});
    // The stray word makes the column text.
    for stray in ["", "soon"] {
        let clocks = format!("id,v\n1,2026-03-01 11:00:00\n2,2026-03-01 10:00:00\n3,{stray}\n");
        let config = files(&lab, &clocks, "id,v\n1,1772359200\n2,1772359200\n3,0\n", rule.clone());
        let run = command(&lab, &config, "run --json --save-baseline drift.json");
        assert_eq!(run.counts(), [0, 0, 2]);
        let drift: Value = serde_json::from_str(&lab.read("drift.json")).unwrap();
        assert_eq!(drift["changed"][0]["key"]["id"], 2, "{drift}");
    }
}

#[test]
fn sql_counts_exactly_at_the_ends_of_its_years() {
    for engine in Engine::available([Postgres, Mysql, Duckdb]) {
        let lab = Lab::new();
        let timestamp = if engine == Mysql { "DATETIME(6)" } else { "TIMESTAMP" };
        lab.execute(
            engine,
            &format!(
                "CREATE TABLE a (id INT, v BIGINT); CREATE TABLE b (id INT, v {timestamp});
                 INSERT INTO a VALUES (1, 253402300799999999), (2, -30610223999999999), (3, 253402300799999998), (4, 9223372036854775807);
                 INSERT INTO b VALUES (1, '9999-12-31 23:59:59.999999'), (2, '1000-01-01 00:00:00.000001'), (3, '9999-12-31 23:59:59.999999'), (4, NULL)"
            ),
        );
        let rules = json!([{"column_names": ["v"], "epoch_unit": "microseconds"}]);
        for strategy in ["pushdown", "checksum", "local"] {
            let settings = json!({"rules": rules, "strategy": strategy, "fetch_undecided": 1});
            assert_eq!(lab.run(&lab.config([engine; 2], settings)).counts(), [0, 0, 2], "{engine:?} {strategy}");
        }
    }
}

#[test]
fn a_repair_writes_counts_and_base64_where_the_target_holds_them() {
    let lab = Lab::new();
    lab.execute(
        Sqlite,
        "CREATE TABLE a (id INT PRIMARY KEY, at TIMESTAMP, raw BLOB); INSERT INTO a VALUES (1, '2026-03-01 10:00:00', x'00ff');
         CREATE TABLE b (id INT PRIMARY KEY, at INT, raw TEXT); INSERT INTO b VALUES (1, 5, 'AAAA')",
    );
    let rules = json!([{"column_names": ["at"], "epoch_unit": "seconds"}, {"column_names": ["raw"], "binary_format": "base64"}]);
    let config = lab.config([Sqlite; 2], json!({"rules": rules}));
    assert_eq!(command(&lab, &config, "run --repair-sql fix.sql").code, 1);
    assert_has(&lab.read("fix.sql"), &["1772359200", "'AP8='"]);
    lab.execute(Sqlite, &lab.read("fix.sql"));
    assert_eq!(lab.run(&config).counts(), [0; 3]);
}

#[test]
fn a_rule_that_is_missing_or_does_not_fit_is_named() {
    let lab = Lab::new();
    lab.execute(Sqlite, "CREATE TABLE a (id INT, v INT, w DATE); CREATE TABLE b (id INT, v TIMESTAMP, w DATE)");
    lab.run(&lab.config([Sqlite; 2], json!({}))).assert_error("ConfigError", &["epoch_unit: milliseconds"]);
    for (rule, words) in [
        (json!({"epoch_unit": "days"}), "`epoch_unit`, which applies to numbers and text"),
        (json!({"binary_format": "base64"}), "`binary_format`, which applies to text"),
        (json!({"epoch_unit": "ms"}), "milliseconds"),
        (json!({"binary_format": "base64", "split": ","}), "does not go with"),
    ] {
        let rules = [merged(json!({"column_names": ["w"]}), &rule)];
        lab.run(&lab.config([Sqlite; 2], json!({"rules": rules}))).assert_error("ConfigError", &[words]);
    }
}

#[test]
fn backslash_escapes_get_a_hint_and_their_null_a_rule() {
    let lab = Lab::new();
    let plain = "id,v,n\n1,D:\\in,\n2,\"two\nlines\",2\n";
    let config = files(&lab, plain, "id,v,n\n1,D:\\\\in,\\N\n2,two\\nlines,2\n", json!({}));
    let hint = r"'v' differs only by backslash escapes in the target on 2 of 2 differing rows checked. Give the target `options: {escape_char: '\'}`.";
    assert_has(&command(&lab, &config, "run").stderr, &[hint, "'n' differs only by backslash escapes"]);
    assert_has(&command(&lab, &config, "suggest").stdout, &["null_values", r"\N"]);

    let config = files(&lab, plain, "id,v,n\n1,E:\\\\in,\n2,two\\tlines,2\n", json!({}));
    assert!(!command(&lab, &config, "run").stderr.contains("escape"));
}

#[test]
fn a_unit_is_suggested_for_a_column_of_integers() {
    for engine in Engine::available([Postgres, Duckdb]) {
        let lab = Lab::new();
        lab.execute(
            engine,
            "CREATE TABLE a (id INT, v BIGINT); INSERT INTO a VALUES (1, 1772359200250), (2, NULL);
             CREATE TABLE b (id INT, v TIMESTAMP); INSERT INTO b VALUES (1, '2026-03-01 10:00:00.25'), (2, NULL)",
        );
        lab.run(&lab.config([engine; 2], json!({}))).assert_error("ConfigError", &["epoch_unit"]);
        let rule = lab.veridelta(&["suggest", "--json"]).json()[0]["rule"].clone();
        assert_eq!(rule["epoch_unit"], "milliseconds");
        assert_eq!(lab.run(&lab.config([engine; 2], json!({"rules": [rule]}))).counts(), [0; 3]);
    }
}
