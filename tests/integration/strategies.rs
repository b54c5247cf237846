//! What each strategy fetches, and how `auto` chooses.

use serde_json::{Value, json};

use crate::support::Engine::{self, *};
use crate::support::{Lab, counts, merged, run};

/// Rows 1 to `rows`, with `v` as the expression says.
fn fill(lab: &Lab, engine: Engine, table: &str, rows: u64, v: &str) {
    lab.execute(engine, &format!(
        "DROP TABLE IF EXISTS {table}; CREATE TABLE {table} (id INTEGER, v INTEGER); INSERT INTO {table} SELECT i, {v} FROM ({}) AS s",
        engine.series(rows)
    ));
}

fn with_sides(mut config: Value, settings: [Value; 2]) -> Value {
    for (side, settings) in ["source", "target"].into_iter().zip(settings) {
        config[side] = merged(config[side].clone(), &settings);
    }
    config
}

#[test]
fn a_counts_only_pushdown_fetches_one_row_at_any_drift() {
    for engine in Engine::available(Engine::SQL) {
        let lab = Lab::new();
        // `auto` may read larger tables of SQLite and MySQL.
        let rows = if engine == Sqlite { 999 } else { 4999 };
        fill(&lab, engine, "a", rows, "i");
        fill(&lab, engine, "b", rows, "i + 1");
        let run = lab.run(&lab.config([engine; 2], json!({"pushdown_sample_rows": 5})));
        assert_eq!(run.counts(), [0, 0, rows], "{run:?}");
        assert!(engine == Sqlite || run.fetched("read").iter().all(|for_hints| *for_hints < 250), "{run:?}");
        let quiet = lab.veridelta(&["run", "--quiet", "-v", "--report", "report.json"]);
        assert_eq!(quiet.fetched("join"), [1], "{quiet:?}");
        let report: Value = serde_json::from_str(&lab.read("report.json")).unwrap();
        assert_eq!(report["source"]["rows_fetched"]["value"], 0);
        assert!(run.stderr.contains("Strategy: pushdown, because both sides are on one connection"), "{run:?}");
        assert!(!run.stderr.contains("SELECT"), "{run:?}");
    }
}

#[test]
fn a_table_of_1200_columns() {
    for engine in Engine::available([Postgres, Duckdb, Sqlite]) {
        let lab = Lab::new();
        let select = |id: u32, last: u32| {
            format!(
                "SELECT {id} AS id, {}, {last} AS c1200",
                (1..1200).map(|at| format!("{at} AS c{at}")).collect::<Vec<_>>().join(", ")
            )
        };
        lab.execute(engine, &format!("CREATE TABLE a AS {} UNION ALL {}", select(1, 0), select(2, 0)));
        lab.execute(engine, &format!("CREATE TABLE b AS {} UNION ALL {}", select(1, 0), select(2, 9)));
        // SQLite's statements hold 2,000 columns, and need two for each of the table's.
        for strategy in &["pushdown", "auto", "checksum", "local"][usize::from(engine == Sqlite)..] {
            let settings = json!({"strategy": strategy, "pushdown_sample_rows": 1, "default_absolute_tolerance": 1});
            let result = run(&lab.config([engine; 2], settings))
                .unwrap_or_else(|error| panic!("{engine:?} {strategy}: {error}"));
            assert_eq!(
                Vec::from_iter(result.summary.column_mismatches),
                [("c1200".into(), 1)],
                "{engine:?} {strategy}"
            );
            assert_eq!(result.changed_sample.unwrap_or(result.changed).shape(), (1, 3601));
        }
    }
}

#[test]
fn auto_falls_back_and_says_why_where_a_named_pushdown_refuses() {
    for engine in Engine::available([Postgres, Duckdb, Mysql]) {
        let lab = Lab::new();
        lab.execute(
            engine,
            "CREATE TABLE a AS SELECT 1 AS id, 'Jon' AS name; CREATE TABLE b AS SELECT 1 AS id, 'John' AS name",
        );
        let config =
            lab.config([engine; 2], json!({"rules": [{"column_names": ["name"], "max_levenshtein_distance": 1}]}));
        let run = lab.run(&config);
        assert_eq!(run.counts(), [0; 3]);
        assert!(
            run.stderr.contains("Strategy: local") && run.stderr.contains("max_levenshtein_distance on column 'name'"),
            "{run:?}"
        );
        let named = with_sides(config, [0, 1].map(|_| json!({"pushdown": true})));
        lab.run(&named).assert_error("ConfigError", &["'name'", "max_levenshtein_distance", "strategy: auto"]);
    }
}

#[test]
fn checksum_fetches_only_the_rows_of_unequal_buckets() {
    for engine in Engine::available(Engine::SQL) {
        let (lab, other) = (Lab::new(), Lab::new());
        fill(&lab, engine, "a", 20_000, "i");
        fill(&other, Sqlite, "b", 20_001, "CASE WHEN i % 5000 = 0 THEN 0 ELSE i END");
        let config =
            json!({"primary_keys": ["id"], "source": lab.side(engine, "a"), "target": other.side(Sqlite, "b")});
        let named = merged(config.clone(), &json!({"strategy": "checksum"}));
        let run = lab.run(&named);
        assert_eq!(run.counts(), [1, 0, 4]);
        assert!(run.fetched("read").iter().all(|&rows| (4..400).contains(&rows)), "{run:?}");

        let small = lab.run(&with_sides(config.clone(), [0, 1].map(|_| json!({"where": "id <= 100"}))));
        assert_eq!((small.fetched("bucket sums"), small.fetched("read")), (vec![], vec![100, 100]), "{small:?}");

        fill(&other, Sqlite, "b", 20_000, "-i");
        let run = lab.run(&named);
        assert_eq!(run.counts(), [0, 0, 20_000]);
        assert!(run.stderr.contains("too many rows of a sample differ"), "{run:?}");
    }
}

#[test]
fn checksum_splits_buckets_that_are_large() {
    let (lab, engines) = (Lab::new(), [Sqlite; 2]);
    // The first modulus for 24,000 rows is 337, so these keys all fall into one bucket.
    for (table, v) in [("a", "i"), ("b", "CASE WHEN i = 77 THEN 0 ELSE i END")] {
        fill(&lab, Sqlite, table, 24_000, v);
        lab.execute(Sqlite, &format!("UPDATE {table} SET id = id * 337"));
    }
    let run = lab.run(&lab.config(engines, json!({"strategy": "checksum"})));
    assert_eq!((run.counts(), run.fetched("bucket sums").len()), ([0, 0, 1], 4), "{run:?}");
    assert!(run.fetched("read").iter().all(|&rows| rows < 100), "{run:?}");
}

#[test]
fn where_and_query_work_under_every_strategy() {
    for engine in Engine::available(Engine::SQL) {
        let lab = Lab::new();
        fill(&lab, engine, "a", 20, "i");
        fill(&lab, engine, "b", 20, "CASE WHEN i IN (3, 15) THEN 0 ELSE i END");
        for strategy in ["pushdown", "checksum", "local"] {
            let config = lab.config([engine; 2], json!({"strategy": strategy}));
            let query = json!({"table": null, "query": "WITH x AS (SELECT * FROM b) SELECT id, v + 0 AS v FROM x -- all\n;", "where": "id < 10"});
            let run = lab.run(&with_sides(config.clone(), [json!({"where": "a.id <= 9 OR id = 10 -- ten"}), query]));
            assert_eq!(run.counts(), [0, 1, 1], "{engine:?} {strategy}");

            let empty = with_sides(config.clone(), [0, 1].map(|_| json!({"where": "id < 0"})));
            lab.run(&empty).assert_error("DataIntegrityError", &["allow_empty"]);
            assert_eq!(lab.run(&merged(empty, &json!({"allow_empty": true}))).code, 0);

            let writes = json!({"table": null, "query": "DELETE FROM b RETURNING id, v"});
            lab.run(&with_sides(config.clone(), [json!({}), writes])).assert_error("ConnectorError", &[]);
            assert_eq!(lab.run(&config).counts(), [0, 0, 2]);
        }
    }
}

#[test]
fn partitions_lose_no_row() {
    for engine in Engine::available([Postgres, Mysql, Sqlite]) {
        let lab = Lab::new();
        for table in ["a", "b"] {
            fill(&lab, engine, table, 1000, "CASE WHEN i % 10 = 0 THEN NULL ELSE i * 7 - 3000 END");
        }
        let config = lab.config([engine; 2], json!({"strategy": "local"}));
        let run = lab.run(&with_sides(config.clone(), [json!({"partition_on": "v", "partitions": 11}), json!({})]));
        assert_eq!(
            (run.counts(), run.json()["total_rows_source"].as_u64(), run.fetched("read").len()),
            ([0; 3], Some(1000), 12)
        );
        let connections = run.stderr.matches("Connected to").count();
        assert_eq!(connections, if engine == Mysql { 1 } else { 9 }, "{run:?}");
        lab.run(&with_sides(config, [json!({"partition_on": "w", "partitions": 2}), json!({})]))
            .assert_error("ConfigError", &["'v'"]);
    }
}

#[test]
fn a_table_that_is_being_written_to_shows_no_phantom_differences() {
    for engine in Engine::available(Engine::SERVERS) {
        let lab = Lab::new();
        fill(&lab, engine, "a", 3, "i");
        fill(&lab, Sqlite, "b", 3, "CASE WHEN i = 2 THEN 0 ELSE i END");
        let slow = json!({"where": if engine == Postgres { "pg_sleep(0.1) IS NOT NULL" } else { "SLEEP(0.1) = 0" }});
        lab.write(
            "veridelta.yaml",
            with_sides(lab.config([engine, Sqlite], json!({"strategy": "checksum"})), [slow, json!({})]).to_string(),
        );
        let child = lab.command(&["run", "--json"]).spawn().unwrap();
        crate::failures::wait_for_sleeper(&lab, engine);
        lab.execute(engine, "DELETE FROM a WHERE id = 2; UPDATE a SET v = 9; INSERT INTO a VALUES (4, 4)");
        assert_eq!(crate::support::Finished::from(child.wait_with_output().unwrap()).counts(), [0, 0, 1], "{engine:?}");
    }
}

#[test]
fn a_constraint_spares_the_key_check_only_where_it_covers_the_key() {
    for engine in Engine::available(Engine::SERVERS) {
        let lab = Lab::new();
        for table in ["a", "b"] {
            lab.execute(
                engine,
                &format!(
                "CREATE TABLE {table} (id INT PRIMARY KEY, code VARCHAR(9) NOT NULL UNIQUE, maybe INT UNIQUE, v INT);
                 INSERT INTO {table} VALUES (1, 'a', NULL, 1), (2, ' a', NULL, 1)"
            ),
            );
        }
        let keyed = |settings| lab.run(&lab.config([engine; 2], settings));
        let run = keyed(json!({"primary_keys": ["v", "id"]}));
        assert_eq!((run.code, run.fetched("key check")), (0, vec![]), "{run:?}");
        keyed(json!({"primary_keys": ["maybe"]})).assert_error("DataIntegrityError", &["not unique"]);
        keyed(json!({"primary_keys": ["code"], "default_whitespace_mode": "both"}))
            .assert_error("DataIntegrityError", &["rules"]);
        if engine == Postgres {
            lab.execute(engine, "CREATE TABLE child () INHERITS (a); INSERT INTO child SELECT * FROM ONLY a");
            keyed(json!({})).assert_error("DataIntegrityError", &["not unique"]);
        }
    }
}

#[test]
fn long_text_keys_are_told_apart() {
    for engine in Engine::available(Engine::SQL) {
        let lab = Lab::new();
        let key = |end: &str| format!("'{}{end}'", "k".repeat(5000));
        lab.execute(
            engine,
            &format!(
                "CREATE TABLE a (id TEXT, v INT); CREATE TABLE b (id TEXT, v INT);
             INSERT INTO a VALUES ({0}, 1), ({1}, 1), ({2}, 1); INSERT INTO b VALUES ({0}, 2), ({1}, 2)",
                key("x"),
                key("y"),
                key("x ")
            ),
        );
        for strategy in ["pushdown", "auto", "checksum"] {
            let result = run(&lab.config([engine; 2], json!({"strategy": strategy}))).unwrap();
            assert_eq!((counts(&result.summary), result.changed.height()), ([0, 1, 2], 2), "{engine:?} {strategy}");
        }
    }
}

#[test]
fn a_postgres_database_in_another_encoding_does_not_hide_mojibake() {
    if !Postgres.is_available() {
        return;
    }
    let (latin, unicode) = (Lab::new(), Lab::new());
    latin.uri(Postgres);
    unicode.execute(Postgres, &format!("DROP DATABASE {}", latin.name));
    unicode
        .execute(Postgres, &format!("CREATE DATABASE {} ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0", latin.name));
    latin.execute(Postgres, "CREATE TABLE a AS SELECT * FROM (VALUES (1, 'Ã©'), (2, 'é')) AS t (id, v)");
    unicode.execute(Postgres, "CREATE TABLE b AS SELECT * FROM (VALUES (1, 'é'), (2, 'é')) AS t (id, v)");
    let run =
        latin.run(&latin.config([Postgres; 2], json!({"strategy": "checksum", "target": unicode.side(Postgres, "b")})));
    assert_eq!((run.counts(), run.fetched("read")), ([0, 0, 1], vec![1, 1]), "{run:?}");
}
