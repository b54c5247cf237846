//! The `results` table.

use serde_json::{Value, json};

use crate::support::Engine::{self, *};
use crate::support::{Finished, Lab, merged, wait_until};

pub const DRIFT: [&str; 4] = [
    r#"added {"id":4} []"#,
    r#"changed {"id":1} ["name","n"]"#,
    r#"changed {"id":2} ["name"]"#,
    r#"removed {"id":3} []"#,
];

/// The rows of a table, sorted, as these columns between spaces. Veridelta reads them, as added to an empty file.
pub fn rows(lab: &Lab, table: &Value, columns: &[&str]) -> Vec<String> {
    lab.write("empty.csv", "run_id,comparison,row_key,kind,differing_columns,run_at\n");
    let sides = json!({"source": {"path": lab.path("empty.csv")}, "target": table, "normalize_column_names": true});
    let added = crate::support::run(&merged(
        sides,
        &json!({"primary_keys": ["run_id", "comparison", "row_key"], "duplicate_keys": "pair"}),
    ))
    .unwrap()
    .added;
    let cell = |row, name: &&str| added.column(name).unwrap().str().unwrap().get(row).unwrap().to_owned();
    let mut rows = Vec::from_iter(
        (0..added.height()).map(|row| Vec::from_iter(columns.iter().map(|name| cell(row, name))).join(" ")),
    );
    rows.sort();
    rows
}

pub fn drift_in(lab: &Lab, table: &Value) -> Vec<String> {
    rows(lab, table, &["kind", "row_key", "differing_columns"])
}

pub fn run(lab: &Lab, config: &Value) -> (Finished, Value) {
    lab.write("veridelta.yaml", config.to_string());
    let run = lab.veridelta(&["run", "--json", "-v", "--report", "report.json"]);
    (run, serde_json::from_str::<Value>(&lab.read("report.json")).unwrap()["results"].take())
}

fn config(lab: &Lab, engine: Engine, load_mode: &str) -> Value {
    lab.config([engine; 2], json!({"results": {"table": "drift", "load_mode": load_mode}}))
}

#[test]
fn each_load_mode_in_place_and_from_here() {
    for (engine, strategy) in
        Engine::available(Engine::SQL).into_iter().flat_map(|engine| [(engine, "auto"), (engine, "local")])
    {
        let lab = Lab::drifting(engine);
        let load = |load_mode| run(&lab, &merged(config(&lab, engine, load_mode), &json!({"strategy": strategy})));
        let stored = || drift_in(&lab, &lab.side(engine, "drift"));
        load("append_existing").0.assert_error("ConfigError", &["does not exist"]);
        let (first, report) = load("create_and_load");
        assert_eq!((first.code, stored()), (1, DRIFT.map(String::from).into()), "{first:?}");
        assert_eq!([&report["validation"]["kind"], &report["rows_written"]["value"]], [&json!("passed"), &json!(4)]);
        if strategy == "auto" {
            assert_eq!(
                (&report["in_place"], first.fetched("join"), first.fetched("read")),
                (&json!(true), vec![1], vec![])
            );
        }
        load("create_and_load").0.assert_error("ConfigError", &["it exists"]);
        assert_eq!((load("append_existing").0.code, stored().len()), (1, 8));
        assert_eq!((load("replace").0.code, stored().len()), (1, 4));
        assert_eq!(rows(&lab, &lab.side(engine, "drift"), &["comparison"]), ["b"; 4]);
        lab.execute(engine, "DELETE FROM b; INSERT INTO b SELECT * FROM a");
        assert_eq!((load("replace").0.code, stored().len()), (0, 0));
    }
}

#[test]
fn keys_and_names_are_the_same_text_whoever_writes_them() {
    for engine in Engine::available(Engine::SQL) {
        let lab = Lab::new();
        let (key, column) = (engine.identifier("k\"'"), engine.identifier("v\\{0}"));
        let charset = if engine == Mysql { "CHARACTER SET utf8mb4" } else { "" };
        let text = engine.literal("'); DROP TABLE a; --\\\"\té🙂");
        lab.execute(
            engine,
            &format!(
                "CREATE TABLE a ({key} VARCHAR(40), day DATE, amount DECIMAL(6,2), {column} INT) {charset};
             INSERT INTO a VALUES ({text}, '2026-03-01', 0.25, 1), (NULL, NULL, NULL, 1);
             CREATE TABLE b ({key} VARCHAR(40), day DATE, amount DECIMAL(6,2), {column} INT) {charset};
             INSERT INTO b SELECT * FROM a; UPDATE b SET {column} = 2"
            ),
        );
        let written = ["pushdown", "local"].map(|strategy| {
            let settings = json!({"strategy": strategy, "primary_keys": ["k\"'", "day", "amount"], "name": "it's \\"});
            let (run, _) = run(&lab, &merged(config(&lab, engine, "replace"), &settings));
            assert_eq!(run.code, 1, "{run:?}");
            rows(&lab, &lab.side(engine, "drift"), &["comparison", "row_key", "differing_columns"])
        });
        assert_eq!(written[0], written[1], "{engine:?}");
        assert_eq!(
            written[0][0],
            r#"it's \ {"k\"'":"'); DROP TABLE a; --\\\"\té🙂","day":"2026-03-01","amount":"0.25"} ["v\\{0}"]"#
        );
    }
}

#[test]
fn files_can_have_their_results_in_a_new_database_less_their_baseline() {
    let lab = Lab::new();
    lab.write("a.csv", (0..2500).fold("id,v\n".to_owned(), |text, id| text + &format!("{id},1\n")));
    lab.write("b.csv", "id,v\n0,2\n");
    lab.write("baseline.json", r#"{"primary_keys": ["id"], "removed": [{"id": 7}]}"#);
    let config = json!({"primary_keys": ["id"], "source": {"path": "a.csv"}, "target": {"path": "b.csv"}, "results": lab.side(Sqlite, "drift")});
    lab.write("veridelta.yaml", config.to_string());
    assert_eq!(lab.veridelta(&["run", "--baseline", "baseline.json"]).code, 1);
    let stored = drift_in(&lab, &config["results"]);
    assert!(stored.len() == 2499 && !stored.iter().any(|row| row.contains(":7}")));
}

#[test]
fn a_join_that_fills_a_results_table_reads_no_matching_row_for_hints() {
    let lab = Lab::new();
    let series = Sqlite.series(900);
    lab.execute(
        Sqlite,
        &format!(
            "CREATE TABLE a (id INT, shop INT, n INT); INSERT INTO a SELECT i, i / 40, i FROM ({series}) AS s;
             CREATE TABLE b (id INT, shop INT, n INT); INSERT INTO b SELECT id, shop, n + (shop = 7) FROM a"
        ),
    );
    // A baseline needs the 40 differing rows of each side.
    let rows_read = |config: Value| {
        lab.write("veridelta.yaml", config.to_string());
        let run = lab.veridelta(&["run", "--json", "-v", "--save-baseline", "accepted.json"]);
        assert_eq!(run.counts(), [0, 0, 40]);
        run.fetched("read").iter().sum::<u64>()
    };
    assert!(rows_read(lab.config([Sqlite; 2], json!({}))) > 80);
    assert_eq!(rows_read(config(&lab, Sqlite, "create_and_load")), 80);
}

#[test]
fn a_compared_table_is_never_written() {
    for engine in Engine::available(Engine::SQL) {
        let lab = Lab::drifting(engine);
        lab.execute(engine, "CREATE VIEW seen AS SELECT * FROM b");
        let schema =
            [("main", Duckdb), ("public", Postgres), (&lab.name, Mysql), ("main", Sqlite)][engine as usize - 1].0;
        for (results, target) in [
            ("b".to_owned(), json!({})),
            (format!("{schema}.B"), json!({})),
            ("b".into(), json!({"table": null, "query": "SELECT * FROM b"})),
            ("b".into(), json!({"table": "seen"})),
        ] {
            let mut config = config(&lab, engine, "replace");
            (config["results"]["table"], config["target"]) = (json!(results), merged(lab.side(engine, "b"), &target));
            lab.run(&config).assert_error("ConfigError", &["one of the compared tables"]);
        }
        assert_eq!(lab.run(&lab.config([engine; 2], json!({}))).counts(), [1, 1, 2]);
    }
}

#[test]
fn a_table_that_holds_other_data_is_not_replaced() {
    let lab = Lab::drifting(Sqlite);
    lab.execute(Sqlite, "CREATE TABLE drift (customer TEXT)");
    lab.run(&config(&lab, Sqlite, "replace")).assert_error("ConfigError", &["lacks the columns"]);
    assert_eq!(lab.veridelta(&["validate", "--schemas"]).code, 1);
    assert_eq!(lab.veridelta(&["run", "--dry-run", "--scan-summary", "exhaust_scan_metadata"]).code, 3);
}

#[test]
fn mysql_neither_cuts_a_value_nor_writes_where_it_cannot_roll_back() {
    if Mysql.is_available() {
        let lab = Lab::drifting(Mysql);
        let append = || lab.run(&config(&lab, Mysql, "append_existing"));
        lab.execute(Mysql, "CREATE TABLE drift (run_id TEXT, run_at DATETIME, comparison TEXT, kind TEXT, row_key VARCHAR(4), differing_columns TEXT)");
        append().assert_error("ConnectorError", &["does not fit"]);
        assert!(lab.query(Mysql, "SELECT kind FROM drift").is_empty());
        lab.execute(Mysql, "ALTER TABLE drift ENGINE = MyISAM");
        append().assert_error("ConfigError", &["no transactions"]);
    }
}

#[test]
fn rows_that_do_not_add_up_are_not_kept() {
    let lab = Lab::drifting(Sqlite);
    run(&lab, &config(&lab, Sqlite, "create_and_load"));
    lab.execute(
        Sqlite,
        "CREATE TRIGGER lossy BEFORE INSERT ON drift WHEN NEW.kind = 'added' BEGIN SELECT RAISE(IGNORE); END",
    );
    for (validation, outcome, code, rows) in [
        ("validate_if_possible", "failed", 3, 4),
        ("require", "required_but_failed", 3, 4),
        ("disabled", "disabled", 1, 7),
    ] {
        let mut config = config(&lab, Sqlite, "append_existing");
        config["results"]["validation"] = json!(validation);
        let (run, report) = run(&lab, &config);
        assert_eq!((run.code, &report["validation"]["kind"]), (code, &json!(outcome)));
        assert_eq!(drift_in(&lab, &lab.side(Sqlite, "drift")).len(), rows);
    }
}

#[test]
fn a_user_who_may_only_insert_cannot_validate() {
    if !Postgres.is_available() {
        return;
    }
    let lab = Lab::drifting(Postgres);
    run(&lab, &config(&lab, Postgres, "create_and_load"));
    let user = &lab.name;
    lab.execute(Postgres, &format!("CREATE USER {user} PASSWORD 'pw-of-writer'; GRANT SELECT ON a, b TO {user}; GRANT INSERT ON drift TO {user}"));
    let mut uri = lab.uri(Postgres);
    let _ = (uri.set_username(user), uri.set_password(Some("pw-of-writer")));
    let outcomes = ["validate_if_possible", "require"].map(|validation| {
        let results =
            json!({"uri": uri.as_str(), "table": "drift", "load_mode": "append_existing", "validation": validation});
        let (run, mut report) = run(&lab, &lab.config([Postgres; 2], json!({"results": results})));
        (run.code, report["validation"].take())
    });
    lab.execute(Postgres, &format!("DROP OWNED BY {user}; DROP USER {user}"));
    assert_eq!(outcomes[0], (1, json!({"kind": "unavailable", "reason": "permission_unavailable"})));
    assert_eq!(outcomes[1], (3, json!({"kind": "required_but_failed", "reason": "missing_target_access"})));
    assert_eq!(drift_in(&lab, &lab.side(Postgres, "drift")).len(), 8);
}

/// The log says when the first of a hundred insertions is done.
#[test]
fn a_replace_that_is_killed_or_stopped_leaves_the_old_results_whole() {
    use std::io::BufRead;
    for (engine, is_killed) in
        Engine::available(Engine::SQL).into_iter().flat_map(|engine| [(engine, true), (engine, false)])
    {
        let lab = Lab::drifting(engine);
        run(&lab, &config(&lab, engine, "replace"));
        lab.write("a.csv", (0..100_000).fold("id\n".to_owned(), |text, id| text + &format!("{id}\n")));
        lab.write("b.csv", "id\n");
        let results = merged(lab.side(engine, "drift"), &json!({"load_mode": "replace"}));
        let files = json!({"primary_keys": ["id"], "source": {"path": "a.csv"}, "target": {"path": "b.csv"}, "results": results});
        lab.write("veridelta.yaml", files.to_string());
        let mut child = lab.command(&["run", "-v"]).spawn().unwrap();
        let mut log = std::io::BufReader::new(child.stderr.take().unwrap()).lines();
        assert!(log.by_ref().any(|line| line.unwrap().contains("insertion of results")));
        if is_killed {
            child.kill().unwrap()
        } else {
            crate::support::interrupt(&child)
        }
        assert!(!log.any(|line| line.unwrap().contains("publication")), "{engine:?} finished too soon");
        assert_ne!(child.wait().unwrap().code(), Some(1));
        assert_eq!(drift_in(&lab, &lab.side(engine, "drift")), DRIFT, "{engine:?}");
        if engine == Postgres || engine == Mysql && !is_killed {
            let stages = format!(
                "SELECT table_name FROM information_schema.tables WHERE table_name LIKE 'veridelta%' AND '{}' IN (table_schema, table_catalog)",
                lab.name
            );
            wait_until("no stage is left", || lab.query(engine, &stages).is_empty().then_some(()));
        }
    }
}

#[test]
fn replace_keeps_other_comparisons_and_what_users_added() {
    for engine in Engine::available(Engine::SQL) {
        let lab = Lab::drifting(engine);
        let load = |name: &str, code: i32| {
            let run = lab.run(&merged(config(&lab, engine, "replace"), &json!({"name": name})));
            assert_eq!(run.code, code, "{run:?}");
        };
        let stored = |columns: &str| {
            let query =
                format!("SELECT run_id, run_at, comparison, row_key, kind, {columns} AS differing_columns FROM drift");
            let table = merged(lab.side(engine, "drift"), &json!({"table": null, "query": query}));
            rows(&lab, &table, &["comparison", "row_key", "differing_columns"])
        };
        load("T", 1);
        load("t", 1);
        lab.execute(engine, "ALTER TABLE drift ADD ticket VARCHAR(9) DEFAULT 'new'");
        lab.execute(engine, "UPDATE drift SET ticket = 'DATA-17'");
        match engine {
            Postgres => lab.execute(engine, "ALTER TABLE drift ADD n int GENERATED ALWAYS AS IDENTITY PRIMARY KEY"),
            Mysql => lab.execute(engine, "ALTER TABLE drift ADD n int AUTO_INCREMENT PRIMARY KEY"),
            _ => {}
        }
        lab.execute(engine, "UPDATE b SET n = 1 WHERE id = 1; UPDATE b SET id = 6 WHERE id = 4");
        load("t", 1);
        let of_other = [1, 2, 3, 4].map(|id| format!(r#"T {{"id":{id}}} DATA-17"#));
        let own = [(1, "DATA-17"), (2, "DATA-17"), (3, "DATA-17"), (6, "new")];
        let own = own.map(|(id, ticket)| format!(r#"t {{"id":{id}}} {ticket}"#));
        assert_eq!(stored("ticket"), [of_other.clone(), own].concat(), "{engine:?}");
        assert_eq!(stored("differing_columns")[4], r#"t {"id":1} ["name"]"#);
        lab.execute(engine, "DELETE FROM b; INSERT INTO b SELECT * FROM a");
        load("t", 0);
        assert_eq!(stored("ticket"), of_other);
    }
}

#[test]
fn replace_keeps_a_note_while_the_number_of_copies_changes() {
    for engine in Engine::available(Engine::SQL) {
        let lab = Lab::new();
        lab.execute(engine, "CREATE TABLE a (id INT); CREATE TABLE b (id INT); INSERT INTO a VALUES (1)");
        let config = merged(config(&lab, engine, "replace"), &json!({"duplicate_keys": "pair"}));
        lab.run(&config);
        lab.execute(engine, "ALTER TABLE drift ADD ticket VARCHAR(9)");
        lab.execute(engine, "UPDATE drift SET ticket = 'DATA-17'");
        let query =
            "SELECT run_id, run_at, comparison, row_key, differing_columns, COALESCE(ticket, '-') AS kind FROM drift";
        let tickets = merged(lab.side(engine, "drift"), &json!({"table": null, "query": query}));
        for (copies, expected) in [("(1), (1), (1)", &["-", "-", "DATA-17"][..]), ("(1), (1)", &["-", "DATA-17"])] {
            lab.execute(engine, &format!("DELETE FROM a; INSERT INTO a VALUES {copies}"));
            let run = lab.run(&config);
            assert_eq!(run.code, 1, "{run:?}");
            assert_eq!(rows(&lab, &tickets, &["kind"]), expected, "{engine:?}");
        }
    }
}

#[test]
fn replace_keeps_the_findings_that_a_window_did_not_cover() {
    for engine in Engine::available(Engine::SQL) {
        let lab = Lab::drifting(engine);
        let whole = config(&lab, engine, "replace");
        lab.run(&whole);
        let found = drift_in(&lab, &lab.side(engine, "drift"));
        for added in ["", "ALTER TABLE drift ADD ticket VARCHAR(9)"] {
            if !added.is_empty() {
                lab.execute(engine, added);
            }
            let run = lab.run(&merged(whole.clone(), &json!({"window": {"column": "id", "since": 3}})));
            assert_eq!(
                (run.counts(), drift_in(&lab, &lab.side(engine, "drift"))),
                ([1, 1, 0], found.clone()),
                "{engine:?}"
            );
        }
    }
}
