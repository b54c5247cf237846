//! `veridelta validate`.

use serde_json::{Value, json};

use crate::command_line::drifting_files;
use crate::support::Engine::{self, *};
use crate::support::{Finished, Lab, merged};

fn check(lab: &Lab, config: &Value) -> Finished {
    lab.write("veridelta.yaml", config.to_string());
    lab.veridelta(&["validate", "--schemas", "--json", "-v"])
}

/// Asserts the exit code, and one message for each of these words, in this order.
#[track_caller]
fn assert_found(run: &Finished, errors: &[&str], warnings: &[&str]) {
    assert_eq!(run.code, i32::from(!errors.is_empty()), "{run:?}");
    for (list, words) in [("errors", errors), ("warnings", warnings)] {
        let messages = run.json()[list].as_array().unwrap().clone();
        let each_fits = messages.iter().zip(words).all(|(message, word)| message.as_str().unwrap().contains(word));
        assert!(messages.len() == words.len() && each_fits, "expected {words:?} in {messages:#?}");
    }
}

#[test]
fn reports_every_fault_of_the_file_with_its_place() {
    let lab = Lab::new();
    lab.write("veridelta.yaml", "primary_keys: [id]\nthreshol: 1\nsource: {path: '${UNSET_HERE}'}\ntarget: {path: b.csv}\nrules:\n  - regex_replace: {'(?=a)': ''}\n");
    let run = lab.veridelta(&["validate", "--json"]);
    assert_found(&run, &["'threshold'", "UNSET_HERE", "look-around"], &[]);
    let place = &run.json()["findings"][2]["locations"][0];
    assert_eq!(json!([place["path"], place["line"], place["column"]]), json!([["rules", 0, "regex_replace"], 6, 20]));

    let text = lab.veridelta(&["validate", "--allow-missing-env"]);
    let labels: Vec<_> = text.stdout.lines().map(|line| line.split_once(": ").unwrap().0).collect();
    assert_eq!((labels, &*text.stderr), (vec!["warning", "error", "error"], "veridelta.yaml: 2 errors, 1 warning.\n"));
    assert_found(&lab.veridelta(&["validate", "--json", "-c", "gone.yaml"]), &["gone.yaml"], &[]);
}

#[test]
fn connects_only_with_schemas() {
    let (lab, listener) = (Lab::new(), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let uri = format!("postgresql://u:hunter2@{}/d", listener.local_addr().unwrap());
    let side = |table| json!({"type": "database", "uri": uri, "table": table});
    let rules = json!([{"column_names": ["name"], "min_jaro_winkler_similarity": 0.9}, {"pattern": "a", "case_insensitive": true}]);
    lab.write(
        "veridelta.yaml",
        json!({"primary_keys": ["id"], "source": side("a"), "target": side("b"), "rules": rules}).to_string(),
    );
    let run = lab.veridelta(&["validate", "--json"]);
    assert_found(&run, &[], &["min_jaro_winkler_similarity on column 'name'"]);
    assert!(
        run.stderr.starts_with("Strategy: pushdown") && run.stderr.ends_with("valid, with 1 warning.\n"),
        "{run:?}"
    );
    assert_eq!(lab.veridelta(&["validate", "-q"]).stderr, "");
    listener.set_nonblocking(true).unwrap();
    assert!(listener.accept().is_err());

    listener.set_nonblocking(false).unwrap();
    std::thread::spawn(move || drop(listener.accept()));
    lab.veridelta(&["validate", "--schemas", "--json"]).assert_error("ConnectorError", &["Check the host"]);
}

#[test]
fn checks_rules_against_files_and_finds_every_misfit() {
    let lab = drifting_files();
    lab.write("b.csv", "id,status,amount,extra\n1,open,10,x\n");
    let rules = json!([
        {"column_names": ["status"], "cast_to": "Boolean"}, {"column_names": ["amount"], "timezone": "UTC"},
        {"column_names": ["amuont"], "ignore": true}, {"pattern": "nothing"},
    ]);
    let config = json!({"primary_keys": ["id"], "source": {"path": "a.csv"}, "target": {"path": "b.csv"}, "rules": rules, "output_path": "a.csv/x"});
    let run = check(&lab, &config);
    assert_found(&run, &["cast_to", "timezone", "output_path"], &["'extra'", "'amuont'", "governs no column"]);
    assert_eq!(run.json()["findings"][1]["locations"][0]["path"], json!(["rules", 1]));
}

#[test]
fn catches_a_wrong_key_table_or_filter_on_a_live_engine() {
    for engine in Engine::available(Engine::SQL) {
        let lab = Lab::drifting(engine);
        let config = |settings| lab.config([engine; 2], settings);
        for strategy in ["pushdown", "checksum", "local"] {
            let run = check(&lab, &config(json!({"strategy": strategy})));
            assert_found(&run, &[], &[]);
            assert!(
                run.stderr.contains(&format!("Strategy: {strategy}")) && !run.stderr.contains("fetched"),
                "{run:?}"
            );
        }
        let filtered = merged(lab.side(engine, "b"), &json!({"where": "no_such_column = 1"}));
        let wrong = config(json!({"primary_keys": ["order_id", "day"], "target": filtered}));
        assert_found(&check(&lab, &wrong), &["'order_id'", "'day'", "no_such_column"], &[]);
        let missing = config(json!({"source": lab.side(engine, "gone_a"), "target": lab.side(engine, "gone_b")}));
        assert_found(&check(&lab, &missing), &["gone_a", "gone_b"], &[]);
    }
}

#[test]
fn catches_a_missing_privilege() {
    for engine in Engine::available(Engine::SERVERS) {
        let lab = Lab::drifting(engine);
        let (user, password) = (&lab.name, if engine == Postgres { "PASSWORD" } else { "IDENTIFIED BY" });
        lab.execute(
            engine,
            &format!(
                "CREATE USER {user} {password} 'hunter2'; GRANT SELECT ON a TO {user}; GRANT SELECT (id) ON b TO {user}"
            ),
        );
        let mut uri = lab.uri(engine);
        uri.set_username(user).unwrap();
        let side = |table| json!({"type": "database", "uri": uri.as_str(), "password": "hunter2", "table": table});
        let run = check(&lab, &json!({"primary_keys": ["id"], "source": side("a"), "target": side("b")}));
        lab.execute(engine, &format!("REVOKE ALL ON a FROM {user}; REVOKE ALL ON b FROM {user}; DROP USER {user}"));
        assert_found(&run, &["Grant this user SELECT"], &[]);
    }
}

#[test]
fn names_every_rule_that_a_backend_cannot_run() {
    for engine in Engine::available([Postgres, Mysql, Duckdb]) {
        let lab = Lab::new();
        lab.execute(engine, "CREATE TABLE a (id INT, x TEXT, y TEXT); CREATE TABLE b (id INT, x TEXT, y TEXT)");
        let rules = json!([{"column_names": ["x"], "regex_replace": {"a{2000}": ""}}, {"column_names": ["y"], "max_levenshtein_distance": 1}]);
        let causes = ["regex_replace on column 'x'", "max_levenshtein_distance on column 'y'"];
        let run = check(&lab, &lab.config([engine; 2], json!({"rules": rules})));
        assert_found(&run, &[], &causes);
        let strategy = if engine == Duckdb { "Strategy: local" } else { "Strategy: checksum" };
        assert!(run.stderr.contains(strategy), "{run:?}");
        assert_found(
            &check(&lab, &lab.config([engine; 2], json!({"rules": rules, "strategy": "pushdown"}))),
            &causes,
            &[],
        );
    }
}

#[test]
fn catches_a_pattern_that_only_the_backend_rejects() {
    // Each is past what that engine compiles. SQLite runs Veridelta's own engine, which has a limit too.
    let patterns = [
        (Postgres, "(?:[ab]{250}c){250}"),
        (Mysql, "(?:(?:ab){250}c){250}"),
        (Duckdb, "(?:a{250}b){250}"),
        (Sqlite, r"\w{250}{250}"),
    ];
    for (engine, pattern) in patterns.into_iter().filter(|(engine, _)| engine.is_available()) {
        let lab = Lab::drifting(engine);
        let run = check(
            &lab,
            &lab.config([engine; 2], json!({"rules": [{"column_names": ["name"], "regex_replace": {pattern: ""}}]})),
        );
        assert_found(
            &run,
            &[if engine == Sqlite { "regular expression" } else { "rejects a `regex_replace` of column 'name'" }],
            &[],
        );
    }
}

#[test]
fn runs_no_query() {
    for engine in Engine::available(Engine::SQL) {
        let lab = Lab::drifting(engine);
        let fails_when_run = match engine {
            Sqlite => "abs(id - 2 - 9223372036854775807)",
            _ => "id + 9223372036854775807",
        };
        let query = json!({"table": null, "query": format!("SELECT id, name, {fails_when_run} AS n FROM b")});
        let config = lab.config([engine; 2], json!({"target": merged(lab.side(engine, "b"), &query)}));
        assert_found(&check(&lab, &config), &[], if engine == Sqlite { &["declares no type for 'n'"] } else { &[] });
        assert_eq!(lab.run(&config).code, 3);
    }
}

#[test]
fn the_postgres_statistics_show_no_row_read() {
    if !Postgres.is_available() {
        return;
    }
    let lab = Lab::new();
    for (table, first) in [("a", 1), ("b", 3)] {
        lab.execute(
            Postgres,
            &format!(
                "CREATE TABLE {table} (id int PRIMARY KEY, v text) WITH (autovacuum_enabled = off);
             INSERT INTO {table} SELECT i, i FROM generate_series({first}, {first} + 5000) AS i; ANALYZE {table}"
            ),
        );
    }
    // A session reports its statistics as it ends.
    let rows_read = || {
        let others = "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()";
        crate::support::wait_until("the sessions end", || lab.query(Postgres, others).is_empty().then_some(()));
        lab.query(Postgres, "SELECT sum(seq_scan + seq_tup_read + idx_scan + idx_tup_fetch) FROM pg_stat_user_tables")
    };
    let before = rows_read();
    let config = |strategy| {
        let target = merged(lab.side(Postgres, "b"), &json!({"where": "id > 5000"}));
        lab.config(
            [Postgres; 2],
            json!({"strategy": strategy, "target": target, "rules": [{"pattern": "v", "regex_replace": {"0": ""}}]}),
        )
    };
    ["pushdown", "checksum"].map(config).iter().for_each(|config| assert_found(&check(&lab, config), &[], &[]));
    assert_eq!(rows_read(), before);
    lab.run(&config("pushdown"));
    assert_ne!(rows_read(), before);
}

#[test]
fn it_and_a_dry_run_name_the_strategy_that_a_run_takes() {
    let beyond_sql = json!({"rules": [{"column_names": ["name"], "min_jaro_winkler_similarity": 0.9}]});
    let unhashable_key =
        json!({"primary_keys": ["name"], "rules": [{"column_names": ["name"], "regex_replace": {"a|ab": "x"}}]});
    if !Postgres.is_available() {
        return;
    }
    let lab = Lab::new();
    // More rows than `auto` simply reads.
    let rows = format!("SELECT i AS id, 'n' || i AS name FROM ({}) AS numbers", Postgres.series(10_001));
    lab.execute(Postgres, &format!("CREATE TABLE a AS {rows}; CREATE TABLE b AS {rows}"));
    for (settings, strategy, expected) in [
        (json!({}), "auto", Some("pushdown")),
        (json!({}), "checksum", Some("checksum")),
        (json!({}), "local", Some("local")),
        (beyond_sql.clone(), "auto", Some("checksum")),
        (beyond_sql, "pushdown", None),
        (unhashable_key.clone(), "auto", Some("local")),
        (unhashable_key, "checksum", Some("checksum")),
    ] {
        let config = merged(lab.config([Postgres; 2], settings), &json!({"strategy": strategy}));
        lab.write("veridelta.yaml", config.to_string());
        let validated = lab.veridelta(&["validate", "--schemas"]).stderr;
        let validated = validated.split_once("Strategy: ").and_then(|(_, rest)| rest.split(',').next());
        let planned = lab.veridelta(&["run", "--dry-run", "--scan-summary", "exhaust_scan_metadata", "--json"]).json();
        // Under this limit a run keeps to checksums, however its timing comes out.
        let ran = lab.veridelta(&["run", "--report", "report.json", "--memory-limit", "100KB"]).code == 0;
        let report: Value = serde_json::from_str(&lab.read("report.json")).unwrap();
        let taken = report["strategy"]["kind"].as_str().filter(|_| ran);
        assert_eq!([validated, planned["strategy"]["kind"].as_str(), taken], [expected; 3], "{config}");
    }
}
