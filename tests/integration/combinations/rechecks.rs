//! A recheck gives one answer under every strategy.

use super::*;
use crate::support::merged;

/// Each key is named for what happens to it during the two waits. Every row has a long secret.
fn replica(engine: Engine) -> Lab {
    let lab = Lab::new();
    lab.execute(
        engine,
        "CREATE TABLE a (id VARCHAR(9), v INT, seen INT, secret TEXT); CREATE TABLE b (id VARCHAR(9), v INT, seen INT, secret TEXT);
         INSERT INTO a (id, v) VALUES ('sound', 1), ('lags', 1), ('hot', 1), ('behind', 1), ('ahead', 1), ('gone', 1),
           ('brief', 1), ('busy', 1), ('wrong', 1), ('lost', 1), (NULL, 1);
         INSERT INTO b (id, v) VALUES ('sound', 1), ('lags', 0), ('hot', 0), ('behind', 0), ('ahead', 2), ('extra', 0),
           ('brief', 0), ('busy', 0), ('wrong', 0);
         UPDATE a SET seen = 5, secret = REPEAT('hush', 10000); UPDATE b SET seen = 5, secret = REPEAT('hush', 10000)",
    );
    lab
}

/// `hot` gets the state that the source had at first, and `behind` the one that it had between the waits. `brief`
/// matches only between the waits. `busy` changes at the source and never catches up.
const WRITES: [&str; 2] = [
    "UPDATE b SET v = 1 WHERE id IN ('lags', 'hot', 'brief'); UPDATE a SET v = 2 WHERE id IN ('hot', 'behind', 'ahead', 'busy');
     DELETE FROM a WHERE id = 'gone'; DELETE FROM b WHERE id = 'extra'",
    "UPDATE b SET v = 2 WHERE id = 'behind'; UPDATE a SET v = 3 WHERE id IN ('behind', 'busy', 'brief');
     INSERT INTO b VALUES (NULL, 1, 5, REPEAT('hush', 10000))",
];

fn keys_of(frame: &veridelta::polars::prelude::DataFrame) -> Vec<&str> {
    frame.column("id").unwrap().str().unwrap().iter().flatten().collect()
}

#[test]
fn the_same_keys_settle_persist_and_keep_changing() {
    for (engine, strategy) in routes() {
        let lab = replica(engine);
        let config = lab.config([engine; 2], json!({"strategy": strategy, "recheck": {"times": 2}}));
        let (result, report) = run_with_writes(&lab, engine, &config, &RunOptions::default(), &WRITES);
        assert_eq!(recheck_counts(&result), ([0, 1, 2], Some(8), Some(1)), "{engine:?}, {strategy}");
        assert_eq!((keys_of(&result.removed), keys_of(&result.changed)), (vec!["lost"], vec!["busy", "wrong"]));
        assert_eq!(json!(result.summary.column_mismatches), json!({"v": 2}));
        assert_eq!([result.summary.total_rows_source, result.summary.total_rows_target], [11, 9]);
        assert!(strategy != "pushdown" || bytes_fetched(&report) < 40_000, "{report}");
    }
}

#[test]
fn a_key_is_followed_out_of_the_window_but_not_past_a_filter() {
    for (engine, strategy) in routes() {
        let lab = replica(engine);
        let settings = json!({"strategy": strategy, "recheck": {}, "window": {"column": "seen", "until": 9}});
        let mut config = lab.config([engine; 2], settings);
        config["target"]["where"] = json!("v < 7");
        // Leaving the window settles nothing by itself. A row that the filter hides is absent.
        let writes = "UPDATE a SET seen = 9 WHERE id IN ('lags', 'wrong', 'lost'); UPDATE b SET seen = 9, v = 1 WHERE id = 'lags';
                      UPDATE b SET v = 7 WHERE id IN ('extra', 'busy')";
        let (result, _) = run_with_writes(&lab, engine, &config, &RunOptions::default(), &[writes]);
        assert_eq!(recheck_counts(&result), ([0, 3, 6], Some(2), Some(2)), "{engine:?}, {strategy}");
    }
}

#[test]
fn an_earlier_state_matches_under_the_rules_and_no_further() {
    for (engine, strategy) in routes() {
        let lab = Lab::new();
        lab.execute(
            engine,
            "CREATE TABLE a (id INT, name VARCHAR(9), v INT); INSERT INTO a VALUES (1, 'Ann', NULL), (2, 'Bob', 1), (3, 'Cy', 1), (4, 'Di', 1);
             CREATE TABLE b (id INT, name VARCHAR(9), v INT); INSERT INTO b VALUES (1, '', 0), (2, '', 0), (3, '', 0), (4, 'Di', 1)",
        );
        let rules = json!([{"column_names": ["name"], "case_insensitive": true}]);
        let config = lab.config([engine; 2], json!({"strategy": strategy, "recheck": {}, "rules": rules}));
        // Row 2 gains a space, and row 3 has one column of each of the source's states.
        let writes = "UPDATE a SET name = 'Eve', v = 2 WHERE id < 4; UPDATE b SET name = 'ANN', v = NULL WHERE id = 1;
                      UPDATE b SET name = 'Bob ', v = 1 WHERE id = 2; UPDATE b SET name = 'Cy', v = 2 WHERE id = 3";
        let (result, _) = run_with_writes(&lab, engine, &config, &RunOptions::default(), &[writes]);
        assert_eq!(recheck_counts(&result), ([0, 0, 2], Some(1), Some(2)), "{engine:?}, {strategy}");
    }
}

#[test]
fn a_repeated_key_settles_only_with_every_copy() {
    for (engine, strategy) in routes() {
        let lab = Lab::new();
        lab.execute(
            engine,
            "CREATE TABLE a (id INT, v INT); INSERT INTO a VALUES (1, 5), (1, 5), (2, 5), (2, 5), (2, 5), (3, 5);
             CREATE TABLE b (id INT, v INT); INSERT INTO b VALUES (1, 5), (2, 5), (3, 5)",
        );
        let config = lab.config([engine; 2], json!({"strategy": strategy, "recheck": {}}));
        let config = merged(config, &json!({"duplicate_keys": "pair"}));
        let writes = "INSERT INTO b VALUES (1, 5), (2, 5); INSERT INTO a VALUES (1, 6), (2, 5)";
        let (result, _) = run_with_writes(&lab, engine, &config, &RunOptions::default(), &[writes]);
        assert_eq!(recheck_counts(&result), ([0, 2, 0], Some(1), Some(1)), "{engine:?}, {strategy}");
    }
}

#[test]
fn only_a_run_that_reads_rows_allows_a_tolerance_against_an_earlier_state() {
    for (engine, strategy) in routes() {
        let lab = Lab::new();
        lab.execute(
            engine,
            "CREATE TABLE a (id INT, v DECIMAL(9, 2)); INSERT INTO a VALUES (1, 10), (2, 10), (3, 10);
             CREATE TABLE b (id INT, v DECIMAL(9, 2)); INSERT INTO b VALUES (1, 0), (2, 0), (3, 10)",
        );
        let settings = json!({"strategy": strategy, "recheck": {}, "default_absolute_tolerance": 0.05});
        let writes = "UPDATE a SET v = 12 WHERE id = 1; UPDATE b SET v = 10.01 WHERE id < 3";
        let (result, _) =
            run_with_writes(&lab, engine, &lab.config([engine; 2], settings), &RunOptions::default(), &[writes]);
        let expected = if strategy == "pushdown" { ([0, 0, 1], Some(1), Some(1)) } else { ([0; 3], Some(2), Some(0)) };
        assert_eq!(recheck_counts(&result), expected, "{engine:?}, {strategy}");
    }
}

/// Rows that never change, so that a few writes do not look like a reload.
const STEADY: &str = "('s1'), ('s2'), ('s3'), ('s4'), ('s5'), ('s6'), ('s7'), ('s8')";

#[test]
fn with_no_key_an_edit_hides_neither_an_extra_row_nor_a_lost_one() {
    let on_both = "UPDATE a SET v = 'shipped' WHERE v = 'open'; UPDATE b SET v = 'shipped' WHERE v = 'open'";
    let one_less_on_both =
        "DELETE FROM a WHERE v = 'open'; DELETE FROM b WHERE v = 'open'; INSERT INTO b VALUES ('open')";
    let with_more_in_flight = "UPDATE b SET v = 'shipped' WHERE v = 'open'; INSERT INTO a VALUES ('new')";
    let each_advances = "UPDATE a SET v = 'shipped' WHERE v = 'paid';
        UPDATE a SET v = 'paid' WHERE v = 'open'; UPDATE b SET v = 'paid' WHERE v = 'open'";
    let on_target = "UPDATE b SET v = 'paid' WHERE v = 'open'";
    // The source's rows, the target's, the writes, and then the counts and how many settle.
    let cases = [
        ("('kept'), ('open'), ('paid')", "('kept'), ('open')", each_advances, [0, 1, 0], 0),
        ("('kept'), ('open'), ('paid')", "('kept'), ('open')", on_target, [0, 1, 0], 0),
        ("('kept')", "('kept'), ('open')", on_both, [1, 0, 0], 0),
        ("('kept'), ('shipped')", "('kept'), ('shipped'), ('open')", on_both, [1, 0, 0], 0),
        ("('kept'), ('open'), ('shipped')", "('kept'), ('open')", on_both, [0, 1, 0], 0),
        ("('kept'), ('open')", "('kept'), ('open'), ('open')", one_less_on_both, [1, 0, 0], 0),
        ("('kept')", "('kept'), ('open')", "DELETE FROM b WHERE v = 'open'", [0, 0, 0], 1),
        ("('kept'), ('shipped')", "('kept'), ('open')", with_more_in_flight, [0, 0, 0], 2),
    ];
    // A keys-only run refuses a recheck with no key.
    for (engine, strategy) in routes().filter(|(_, strategy)| *strategy != "pushdown") {
        let lab = Lab::new();
        lab.execute(engine, "CREATE TABLE a (v VARCHAR(9)); CREATE TABLE b (v VARCHAR(9))");
        let config = lab.config([engine; 2], json!({"primary_keys": [], "strategy": strategy, "recheck": {}}));
        for (source, target, writes, expected, settled) in cases {
            let rows = format!("INSERT INTO a VALUES {source}, {STEADY}; INSERT INTO b VALUES {target}, {STEADY}");
            lab.execute(engine, &format!("DELETE FROM a; DELETE FROM b; {rows}"));
            let (result, _) = run_with_writes(&lab, engine, &config, &RunOptions::default(), &[writes]);
            let (counts, settled_count, _) = recheck_counts(&result);
            assert_eq!((counts, settled_count), (expected, Some(settled)), "{engine:?}, {strategy}: {rows}; {writes}");
        }
    }
}

#[test]
fn with_no_key_only_the_last_try_counts() {
    for (engine, strategy) in routes().filter(|(_, strategy)| *strategy != "pushdown") {
        let lab = Lab::new();
        lab.execute(
            engine,
            &format!(
                "CREATE TABLE a (v VARCHAR(9)); INSERT INTO a VALUES ('open'), ('paid'), {STEADY};
                 CREATE TABLE b (v VARCHAR(9)); INSERT INTO b VALUES {STEADY}"
            ),
        );
        let settings = json!({"primary_keys": [], "strategy": strategy, "recheck": {"times": 2}});
        let config = lab.config([engine; 2], settings);
        let writes = ["INSERT INTO b VALUES ('open')", "UPDATE b SET v = 'paid' WHERE v = 'open'"];
        let (result, _) = run_with_writes(&lab, engine, &config, &RunOptions::default(), &writes);
        assert_eq!(recheck_counts(&result), ([0, 1, 0], Some(1), Some(0)), "{engine:?}, {strategy}");
    }
}
