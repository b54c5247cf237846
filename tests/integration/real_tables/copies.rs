use serde_json::json;

use super::{STRATEGIES, with_flags};
use crate::results_table::drift_in;
use crate::support::Engine::{self, *};
use crate::support::{Lab, counts, merged, run, run_within};

/// The source has two surplus copies of one row, and the target one of another.
fn with_copies(engine: Engine) -> Lab {
    let lab = Lab::new();
    lab.execute(
        engine,
        "CREATE TABLE a (id INT, v TEXT); INSERT INTO a VALUES (1, 'secret'), (1, 'secret'), (1, 'secret'), (2, NULL);
         CREATE TABLE b (id INT, v TEXT); INSERT INTO b VALUES (1, 'secret'), (2, NULL), (2, NULL)",
    );
    lab
}

#[test]
fn a_baseline_entry_accepts_one_copy() {
    for engine in Engine::available(Engine::SQL) {
        let lab = with_copies(engine);
        for (keys, strategy) in
            [json!([]), json!(["id"])].iter().flat_map(|keys| STRATEGIES.map(|strategy| (keys, strategy)))
        {
            let settings = json!({"primary_keys": keys, "duplicate_keys": "pair", "strategy": strategy, "pushdown_sample_rows": 3});
            let config = lab.config([engine; 2], settings);
            assert_eq!(with_flags(&lab, &config, "run --save-baseline all.json").counts(), [1, 2, 0]);
            let accepted = with_flags(&lab, &config, "run --baseline all.json");
            assert_eq!((accepted.code, &accepted.json()["accepted_count"]), (0, &json!(3)), "{accepted:?}");

            let mut fewer: serde_json::Value = serde_json::from_str(&lab.read("all.json")).unwrap();
            assert_eq!(&fewer["primary_keys"], keys);
            fewer["removed"].as_array_mut().unwrap().pop();
            lab.write("fewer.json", fewer.to_string());
            assert_eq!(with_flags(&lab, &config, "run --baseline fewer.json").counts(), [0, 1, 0], "{config}");
        }
    }
}

#[test]
fn files_and_results_tables_hold_each_surplus_copy() {
    for engine in Engine::available([Postgres, Mysql]) {
        let lab = with_copies(engine);
        for strategy in ["auto", "checksum", "local"] {
            let results = json!({"table": "drift", "load_mode": "replace"});
            let settings = json!({"primary_keys": [], "strategy": strategy, "output_path": "out", "output_format": "csv", "results": results});
            assert_eq!(lab.run(&lab.config([engine; 2], settings)).counts(), [1, 2, 0]);
            assert_eq!(lab.read("out/removed_rows.csv"), "id,v\n1,secret\n1,secret\n");
            let rows = drift_in(&lab, &lab.side(engine, "drift"));
            let copies = |text: &str| rows.iter().filter(|row| row.contains(text)).count();
            let distinct = std::collections::BTreeSet::from_iter(&rows).len();
            assert_eq!((copies("digest"), distinct, copies("secret")), (3, 2, 0), "{strategy}: {rows:?}");
        }
    }
}

#[test]
fn with_no_key_a_keys_only_run_fetches_no_more_than_its_sample() {
    let lab = with_copies(Sqlite);
    let config = lab.config([Sqlite; 2], json!({"primary_keys": [], "strategy": "pushdown", "output_path": "out"}));
    let counted = with_flags(&lab, &config, "run -v --html page.html");
    assert_eq!((counted.counts(), counted.fetched("read")), ([1, 2, 0], vec![]));
    assert!(
        counted.stderr.contains("pushdown_sample_rows") && !lab.read("page.html").contains("secret"),
        "{counted:?}"
    );
    with_flags(&lab, &config, "run --save-baseline all.json").assert_error("ConfigError", &["pushdown_sample_rows"]);
    with_flags(&lab, &config, "run --recheck 1s").assert_error("ConfigError", &["`recheck`", "no key"]);

    let sampled = |rows: u32| {
        let result = run(&merged(config.clone(), &json!({"pushdown_sample_rows": rows, "output_path": null}))).unwrap();
        assert_eq!(counts(&result.summary), [1, 2, 0]);
        [result.added.height(), result.removed.height()]
    };
    assert!([[1, 0], [0, 2]].contains(&sampled(1)));
    assert_eq!(sampled(3), [1, 2]);
    let counts_alone = lab.run(&merged(config, &json!({"pushdown_sample_rows": 3, "output_path": null})));
    assert_eq!((counts_alone.counts(), counts_alone.fetched("read")), ([1, 2, 0], vec![]));
}

#[test]
fn the_example_of_a_repeated_key_stays_out_of_the_report() {
    let lab = with_copies(Sqlite);
    for strategy in STRATEGIES {
        let config = lab.config([Sqlite; 2], json!({"primary_keys": ["id", "v"], "strategy": strategy}));
        let failed = with_flags(&lab, &config, "run --show-values --report report.json");
        failed.assert_error("DataIntegrityError", &["duplicate_keys: pair", r#"such as {"id":"#]);
        assert!(lab.read("report.json").contains("duplicate_keys") && !lab.read("report.json").contains("such as"));
    }
}

#[test]
fn nested_values_pair_with_no_key() {
    if !Duckdb.is_available() {
        return;
    }
    let lab = Lab::new();
    lab.execute(
        Duckdb,
        r#"CREATE TABLE a AS FROM (VALUES ([1, 2], {'x': 1.5}, '{"a": 1, "b": 2}'::JSON), ([2, 1], NULL, 'null')) t(l, s, j);
           CREATE TABLE b AS FROM (VALUES ([1.0, 2], {'x': 1.50}, '{"b":2.0,"a":1}'::JSON), ([2, 1], NULL, NULL)) t(l, s, j)"#,
    );
    for strategy in ["auto", "checksum", "local"] {
        let config = lab.config([Duckdb; 2], json!({"primary_keys": [], "strategy": strategy}));
        assert_eq!(with_flags(&lab, &config, "run --save-baseline all.json").counts(), [1, 1, 0], "{strategy}");
        assert_eq!(with_flags(&lab, &config, "run --baseline all.json").code, 0, "{strategy}");
    }
}

#[test]
fn one_key_with_many_copies_pairs_in_every_engine() {
    const COPIES: u64 = 30_000;
    for engine in Engine::available(Engine::SQL) {
        let lab = Lab::new();
        let table = |name: &str, shift: u64| {
            let rows = format!(
                "SELECT 7, CASE WHEN i % 2 = 0 THEN 0 ELSE 2 * i + {shift} END FROM ({}) AS numbers",
                engine.series(COPIES)
            );
            format!("CREATE TABLE {name} (id INT, v INT); INSERT INTO {name} {rows};")
        };
        lab.execute(engine, &(table("a", 0) + &table("b", 1) + "INSERT INTO b VALUES (7, 0)"));
        for strategy in STRATEGIES {
            let settings = json!({"duplicate_keys": "pair", "strategy": strategy, "default_absolute_tolerance": 3});
            // The surplus zero sorts first, so each other leftover meets the one before its own.
            let result = run_within(&lab.config([engine; 2], settings), Some(1 << 20)).unwrap();
            assert_eq!(counts(&result.summary), [1, 0, 0], "{engine:?}, {strategy}");
        }
    }
}

#[test]
fn checksums_with_no_key_fetch_little() {
    if Engine::available(Engine::SERVERS).len() < 2 {
        return;
    }
    let lab = Lab::new();
    for (engine, name, lost) in [(Postgres, "a", 5), (Mysql, "b", 6)] {
        let rows = format!("SELECT i % 15000, 'x' FROM ({}) AS numbers WHERE i <> {lost}", engine.series(30_000));
        lab.execute(engine, &format!("CREATE TABLE {name} (id INT, v TEXT); INSERT INTO {name} {rows}"));
    }
    let run = lab.run(&lab.config([Postgres, Mysql], json!({"primary_keys": [], "strategy": "checksum"})));
    assert_eq!(run.counts(), [1, 1, 0]);
    assert!(run.fetched("read").iter().all(|rows| *rows < 300), "{run:?}");
}

#[test]
fn two_files_need_no_key_and_advice_does() {
    let lab = Lab::new();
    lab.write("a.csv", "n\n1\n1\n");
    lab.write("b.csv", "n\n1\n");
    let compared = lab.veridelta(&["run", "a.csv", "b.csv", "--json"]);
    assert_eq!((compared.counts(), compared.json().as_object().unwrap().len()), ([0, 1, 0], 14));
    let config = json!({"source": {"path": "a.csv"}, "target": {"path": "b.csv"}, "primary_keys": []});
    for command in ["suggest", "crosswalk"] {
        with_flags(&lab, &config, command).assert_error("ConfigError", &[command, "primary_keys"]);
    }
    let contradiction = merged(config, &json!({"duplicate_keys": "error"}));
    with_flags(&lab, &contradiction, "run").assert_error("ConfigError", &["duplicate_keys"]);
}

#[test]
fn a_baseline_tells_unparsed_text_from_the_value_that_it_spells() {
    let lab = Lab::new();
    lab.write("a.csv", "k;v\nx;2,5\ny;1.5\n");
    lab.write("b.csv", "k;v\nx;2,5\n");
    let rules = json!([{"column_names": ["v"], "number_format": {"decimal": ","}}]);
    let config = json!({"source": {"path": "a.csv"}, "target": {"path": "b.csv"}, "primary_keys": [], "rules": rules});
    with_flags(&lab, &config, "run --save-baseline all.json");
    assert_eq!(with_flags(&lab, &config, "run --baseline all.json").code, 0);
    lab.write("a.csv", "k;v\nx;2,5\ny;1,5\n");
    assert_eq!(with_flags(&lab, &config, "run --baseline all.json").counts(), [0, 1, 0]);
}

#[test]
fn a_day_that_no_calendar_has_matches_only_itself() {
    if !Engine::Mysql.is_available() {
        return;
    }
    let lab = Lab::new();
    for (name, days) in [("a", ["2020-02-30", "0000-03-01"]), ("b", ["2020-03-01", "0000-03-02"])] {
        let all = days.into_iter().chain(["2021-04-31", "2021-00-10", "0000-01-01", "0000-00-00"]);
        let rows = Vec::from_iter(all.enumerate().map(|(id, day)| format!("({id}, '{day}', '{day} 10:00:00.5')")));
        let table = format!("CREATE TABLE {name} (id INT, d DATE, t DATETIME(3))");
        let insert = format!("INSERT INTO {name} VALUES {}", rows.join(", "));
        lab.execute(Engine::Mysql, &format!("SET sql_mode = 'ALLOW_INVALID_DATES'; {table}; {insert}"));
    }
    for (keys, counts) in [(json!([]), [2, 2, 0]), (json!(["id"]), [0, 0, 2])] {
        for strategy in ["auto", "pushdown", "checksum", "local"] {
            let settings = json!({"primary_keys": keys, "duplicate_keys": "pair", "strategy": strategy});
            let config = lab.config([Engine::Mysql; 2], settings);
            assert_eq!(with_flags(&lab, &config, "run --html page.html").counts(), counts, "{keys} {strategy}");
        }
    }
}
