//! Every strategy shows the same rows, and a join fetches only those.

use std::io::{BufRead, BufReader};

use serde_json::{Value, json};

use super::{diff, records};
use crate::support::Engine::{self, *};
use crate::support::{Finished, Lab, merged};

/// What follows the lines that name the sides, without the hints and the coverage, which depend on what was read.
fn rows_shown(lab: &Lab, arguments: &[&str]) -> String {
    let run = diff(lab, arguments);
    assert_eq!(run.code, 1, "{run:?}");
    let is_rows = |part: &&str| ["DRIFT", "Changed", "Added", "Removed"].iter().any(|title| part.starts_with(title));
    Vec::from_iter(run.stdout.split("\n\n").filter(is_rows)).join("\n\n")
}

fn configure(lab: &Lab, engine: Engine, settings: &Value, strategy: &str) {
    let settings = merged(json!({"strategy": strategy}), settings);
    lab.write("veridelta.yaml", lab.config([engine; 2], settings).to_string());
}

#[test]
fn each_strategy_lists_the_same_rows() {
    let variants = [
        json!({}),
        json!({"primary_keys": []}),
        json!({"duplicate_keys": "pair"}),
        json!({"segments": ["n"]}),
        json!({"recheck": {"after": "0s"}}),
        json!({"window": {"column": "id", "since": 2}}),
        json!({"rules": [{"column_names": ["name"], "case_insensitive": true}]}),
    ];
    for engine in Engine::available(Engine::SQL) {
        let lab = Lab::drifting(engine);
        lab.execute(engine, "ALTER TABLE b ADD COLUMN extra INT; UPDATE b SET extra = 7");
        // The settings act on what a join has listed, which is the same on every engine.
        for settings in variants.iter().take(if engine == Postgres { variants.len() } else { 1 }) {
            configure(&lab, engine, settings, "local");
            let expected = (rows_shown(&lab, &[]), records(&lab, &[]));
            assert!(expected.0.contains("extra") && expected.1.len() >= 3, "{expected:?}");
            for strategy in ["auto", "pushdown", "checksum"] {
                configure(&lab, engine, settings, strategy);
                assert_eq!((rows_shown(&lab, &[]), records(&lab, &[])), expected, "{engine:?} {strategy} {settings}");
            }
        }
    }
}

#[test]
fn a_join_fetches_only_the_rows_that_are_shown() {
    for engine in Engine::available([Postgres, Duckdb]) {
        let lab = Lab::new();
        let series = engine.series(9000);
        lab.execute(
            engine,
            &format!(
                "CREATE TABLE a AS SELECT i AS id, i AS n FROM ({series}) s WHERE i % 3 <> 0;
                 CREATE TABLE b AS SELECT i AS id, -i AS n FROM ({series}) s WHERE i % 3 <> 1"
            ),
        );
        configure(&lab, engine, &json!({}), "local");
        let expected = rows_shown(&lab, &["--limit", "4"]);
        configure(&lab, engine, &json!({}), "pushdown");
        assert_eq!(rows_shown(&lab, &["--limit", "4"]), expected);
        assert_eq!(diff(&lab, &["--limit", "4", "-v"]).fetched("read"), [8, 8]);
        assert_eq!(records(&lab, &[]).len(), 9000);

        // Hints may read a small sample besides.
        configure(&lab, engine, &json!({}), "auto");
        assert_eq!(rows_shown(&lab, &["--limit", "4"]), expected);
        let fetched = diff(&lab, &["--limit", "4", "-v"]).fetched("read");
        assert!(fetched[..2] == [8, 8] && fetched.iter().sum::<u64>() < 600, "{engine:?}: {fetched:?}");
    }
}

#[test]
fn a_baseline_leaves_out_what_it_accepts() {
    let lab = Lab::drifting(Sqlite);
    for strategy in ["local", "pushdown"] {
        lab.execute(Sqlite, "UPDATE b SET n = 5 WHERE id = 5");
        configure(&lab, Sqlite, &json!({}), strategy);
        assert_eq!(lab.veridelta(&["run", "--save-baseline", "known.json"]).code, 1);
        let accepted = diff(&lab, &["--baseline", "known.json"]);
        assert!(accepted.code == 0 && accepted.stdout.contains("no other row differs"), "{accepted:?}");
        lab.execute(Sqlite, "UPDATE b SET n = 6 WHERE id = 5");
        let keys =
            Vec::from_iter(records(&lab, &["--baseline", "known.json"]).into_iter().map(|row| row["key"].clone()));
        assert_eq!(keys, [json!({"id": 5})]);
    }
}

#[test]
fn rows_move_up_when_the_first_ones_settle() {
    if !Postgres.is_available() {
        return;
    }
    let lab = Lab::new();
    lab.execute(
        Postgres,
        "CREATE TABLE a AS SELECT i AS id, i AS n FROM generate_series(1, 5) i; CREATE TABLE b AS SELECT id, -n AS n FROM a",
    );
    configure(&lab, Postgres, &json!({"recheck": {"after": "3s"}}), "pushdown");
    let mut child = lab.command(&["diff", "--limit", "2", "--format", "csv", "-v"]).spawn().unwrap();
    // The first rows are read once from each side, before the wait.
    let mut log = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
    log.by_ref().filter(|line| line.contains("The read on")).nth(1).unwrap();
    lab.execute(Postgres, "UPDATE b SET n = id WHERE id <= 2");
    log.for_each(drop);
    let run = Finished::from(child.wait_with_output().unwrap());
    assert_eq!(run.stdout, "kind,id,column,source,target\nchanged,3,n,3,-3\nchanged,4,n,4,-4\n");
}
