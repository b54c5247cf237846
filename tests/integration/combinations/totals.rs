//! Totals with a recheck, with segments, and as one statement.

use super::*;
use crate::signoff::command;
use crate::support::merged;

/// The target's rows differ from the source's in every group, and its totals in all but `sound`. Only the target has
/// the group `extra`, and only the source the one with no account.
fn ledgers(engine: Engine, strategy: &str) -> (Lab, Value) {
    let lab = Lab::new();
    let columns = "region VARCHAR(9), account VARCHAR(9), amount DECIMAL(12, 2), day INT";
    lab.execute(
        engine,
        &format!(
            "CREATE TABLE a ({columns}); CREATE TABLE b ({columns});
             INSERT INTO a VALUES ('eu', 'sound', 0.10, 1), ('eu', 'sound', 0.20, 1), ('eu', 'lags', 1, 1), ('eu', 'lags', 2, 1),
               ('eu', 'hot', 5, 1), ('us', 'busy', 5, 1), ('us', 'wrong', 5, 1), ('us', NULL, 7, 1);
             INSERT INTO b VALUES ('eu', 'sound', 0.30, 1), ('eu', 'sound', 0, 1), ('eu', 'lags', 1, 1),
               ('eu', 'hot', 4, 1), ('us', 'busy', 4, 1), ('us', 'wrong', 5.01, 1), (NULL, 'extra', 1, 1)"
        ),
    );
    let sides = json!({"source": lab.side(engine, "a"), "target": lab.side(engine, "b"), "strategy": strategy});
    (lab, merged(sides, &json!({"totals": {"by": ["region", "account"], "sum": ["amount"]}})))
}

/// `lags`, `hot` and the group with no account settle. `busy` goes on changing, and `wrong` changes rows but no total.
const WRITES: &str = "INSERT INTO b VALUES ('eu', 'lags', 2, 1), ('us', NULL, 7, 1), ('eu', 'hot', 1, 1);
                      UPDATE b SET amount = 5 WHERE account = 'hot' AND amount = 4;
                      INSERT INTO a VALUES ('eu', 'hot', 1, 1), ('us', 'busy', 1, 1); UPDATE a SET day = 2 WHERE account = 'wrong'";

#[test]
fn groups_settle_persist_or_keep_changing() {
    for (engine, strategy) in routes() {
        let (lab, config) = ledgers(engine, strategy);
        let config = merged(config, &json!({"recheck": {}, "segments": ["region"]}));
        let (result, _) = run_with_writes(&lab, engine, &config, &RunOptions::default(), &[WRITES]);
        assert_eq!(recheck_counts(&result), ([1, 0, 2], Some(3), Some(1)), "{engine:?}, {strategy}");
        assert_eq!(json!(result.summary.column_mismatches), json!({"amount": 2}));
        assert_eq!(segment_counts(&result), json!([["us", 0, 0, 2], [null, 1, 0, 0]]), "{engine:?}, {strategy}");
    }
}

#[test]
fn a_recheck_adds_up_only_the_rows_in_the_window() {
    for (engine, strategy) in routes() {
        let (lab, config) = ledgers(engine, strategy);
        // Over all days, `wrong` agrees and `lags` never will.
        lab.execute(
            engine,
            "INSERT INTO a VALUES ('us', 'wrong', 0.01, 0), ('eu', 'lags', 9, 0); INSERT INTO b VALUES ('us', 'wrong', 0, 0)",
        );
        let config = merged(config, &json!({"recheck": {}, "window": {"column": "day", "since": 1}}));
        let writes = "INSERT INTO b VALUES ('eu', 'lags', 2, 1)";
        let (result, _) = run_with_writes(&lab, engine, &config, &RunOptions::default(), &[writes]);
        assert_eq!(recheck_counts(&result), ([1, 1, 3], Some(1), Some(0)), "{engine:?}, {strategy}");
        assert!(format!("{}", result.changed).contains("wrong"), "{engine:?}, {strategy}: {}", result.changed);
    }
}

#[test]
fn the_total_of_a_whole_table_settles() {
    for (engine, strategy) in routes() {
        let (lab, config) = ledgers(engine, strategy);
        let config = merged(config, &json!({"totals": {"sum": ["amount"]}, "recheck": {"times": 3}}));
        // The source has 25.30 in eight rows, and the target 15.31 in seven.
        let writes =
            ["INSERT INTO b VALUES ('eu', 'late', 9.98, 1)", "UPDATE b SET amount = 9.99 WHERE account = 'late'"];
        let (result, _) = run_with_writes(&lab, engine, &config, &RunOptions::default(), &writes);
        assert_eq!(recheck_counts(&result), ([0; 3], Some(1), Some(0)), "{engine:?}, {strategy}");
    }
}

#[test]
fn a_missing_row_does_not_settle_by_leaving_its_group_or_the_window() {
    for (engine, strategy) in routes() {
        for edit in ["account = 'sound'", "day = 9"] {
            let (lab, config) = ledgers(engine, strategy);
            lab.execute(engine, "DELETE FROM b; INSERT INTO b SELECT * FROM a WHERE amount <> 2");
            let config = merged(config, &json!({"recheck": {}, "window": {"column": "day", "until": 5}}));
            let writes = format!("UPDATE a SET {edit} WHERE amount = 2");
            let (result, _) = run_with_writes(&lab, engine, &config, &RunOptions::default(), &[&writes]);
            assert_eq!(recheck_counts(&result), ([0, 0, 1], Some(0), Some(1)), "{engine:?}, {strategy}, {edit}");
        }
    }
}

#[test]
fn a_group_settles_only_where_no_other_group_has_begun_to_differ() {
    let both_go_on =
        "INSERT INTO a VALUES ('eu', 'lags', 3, 1); INSERT INTO b VALUES ('eu', 'lags', 2, 1), ('eu', 'lags', 3, 1)";
    let moves = "UPDATE a SET account = 'sound' WHERE amount = 2";
    for (engine, strategy) in routes() {
        for (writes, expected) in [(both_go_on, ([0; 3], Some(1), Some(0))), (moves, ([0, 0, 1], Some(0), Some(1)))] {
            let (lab, config) = ledgers(engine, strategy);
            lab.execute(engine, "DELETE FROM b; INSERT INTO b SELECT * FROM a WHERE amount <> 2");
            let config = merged(config, &json!({"recheck": {}}));
            let (result, _) = run_with_writes(&lab, engine, &config, &RunOptions::default(), &[writes]);
            assert_eq!(recheck_counts(&result), expected, "{engine:?}, {strategy}, {writes}");
        }
    }
}

#[test]
fn a_missing_row_does_not_hide_between_two_states() {
    for (engine, strategy) in routes() {
        let (lab, config) = ledgers(engine, strategy);
        lab.execute(engine, "DELETE FROM b; INSERT INTO b SELECT * FROM a WHERE amount NOT IN (2, 7)");
        let config = merged(config, &json!({"recheck": {"times": 2}}));
        // The missing row joins a group that is itself behind, and the target then gets that group's first state.
        let writes =
            ["UPDATE a SET region = 'us', account = NULL WHERE amount = 2", "INSERT INTO b VALUES ('us', NULL, 7, 1)"];
        let (result, _) = run_with_writes(&lab, engine, &config, &RunOptions::default(), &writes);
        assert_eq!(recheck_counts(&result), ([0, 1, 0], Some(1), Some(1)), "{engine:?}, {strategy}");
    }
}

#[test]
fn a_new_row_does_not_make_up_for_a_missing_one() {
    for (engine, strategy) in routes() {
        for scope in [json!({}), json!({"window": {"column": "day", "until": 5}})] {
            let (lab, config) = ledgers(engine, strategy);
            lab.execute(engine, "DELETE FROM b; INSERT INTO b SELECT * FROM a WHERE amount <> 2");
            let config = merged(merged(config, &scope), &json!({"recheck": {}}));
            let writes = "INSERT INTO a VALUES ('eu', 'lags', 2, 2); INSERT INTO b VALUES ('eu', 'lags', 2, 2)";
            let (result, _) = run_with_writes(&lab, engine, &config, &RunOptions::default(), &[writes]);
            assert_eq!(recheck_counts(&result), ([0, 0, 1], Some(0), Some(1)), "{engine:?}, {strategy}, {scope}");
        }
    }
}

#[test]
fn an_extra_row_does_not_settle_by_leaving_its_group() {
    for (engine, strategy) in routes() {
        for scope in [json!({}), json!({"window": {"column": "day", "until": 5}})] {
            let (lab, config) = ledgers(engine, strategy);
            lab.execute(
                engine,
                "DELETE FROM b; INSERT INTO b SELECT * FROM a; INSERT INTO b VALUES ('eu', 'lags', 9, 1)",
            );
            let config = merged(merged(config, &scope), &json!({"recheck": {}}));
            let writes = "UPDATE b SET account = 'sound' WHERE amount = 9";
            let (result, _) = run_with_writes(&lab, engine, &config, &RunOptions::default(), &[writes]);
            assert_eq!(recheck_counts(&result), ([0, 0, 1], Some(0), Some(0)), "{engine:?}, {strategy}, {scope}");
        }
    }
}

#[test]
fn a_group_that_matched_in_one_try_is_judged_again_in_the_next() {
    for (engine, strategy) in routes() {
        let (lab, config) = ledgers(engine, strategy);
        lab.execute(engine, "DELETE FROM b; INSERT INTO b SELECT * FROM a WHERE amount NOT IN (2, 7)");
        let config = merged(config, &json!({"recheck": {"times": 2}}));
        // One missing row joins the other's group, and then goes back.
        let writes = [
            "UPDATE a SET region = 'us', account = NULL WHERE amount = 2",
            "UPDATE a SET region = 'eu', account = 'lags' WHERE amount = 2",
        ];
        let (result, _) = run_with_writes(&lab, engine, &config, &RunOptions::default(), &writes);
        assert_eq!(recheck_counts(&result), ([0, 1, 1], Some(0), Some(2)), "{engine:?}, {strategy}");
    }
}

#[test]
fn no_group_settles_once_the_source_was_emptied() {
    for (engine, strategy) in routes() {
        for totals in [json!({"by": ["account"], "sum": ["amount"]}), json!({"sum": ["amount"]})] {
            let (lab, config) = ledgers(engine, strategy);
            lab.execute(engine, "DELETE FROM b");
            let config = merged(config, &json!({"totals": totals, "recheck": {}}));
            let (result, _) = run_with_writes(&lab, engine, &config, &RunOptions::default(), &["DELETE FROM a"]);
            assert_eq!((result.summary.is_match, recheck_counts(&result).1), (false, Some(0)), "{config}");
            assert!(result.warnings.concat().contains("emptied, reloaded or swapped"), "{result:?}");
        }
    }
}

#[test]
fn segments_count_groups_by_a_column_that_makes_them() {
    for (engine, strategy) in routes() {
        let (lab, config) = ledgers(engine, strategy);
        let config = merged(config, &json!({"segments": ["region"]}));
        let (result, _) = run_with_writes(&lab, engine, &config, &RunOptions::default(), &[]);
        let expected = json!([["us", 0, 1, 2], ["eu", 0, 0, 2], [null, 1, 0, 0]]);
        assert_eq!(segment_counts(&result), expected, "{engine:?}, {strategy}");
        for column in ["day", "amount"] {
            lab.run(&merged(config.clone(), &json!({"segments": [column]}))).assert_error("ConfigError", &["`by`"]);
        }
    }
}

#[test]
fn one_statement_counts_the_groups() {
    for engine in Engine::available(Engine::SQL).into_iter().filter(|engine| *engine != Engine::Sqlite) {
        let (lab, config) = ledgers(engine, "auto");
        let tolerance = json!([{"column_names": ["amount"], "absolute_tolerance": 0.01}]);
        for (settings, expected) in [
            (json!({}), "1,1,4,6,6,0,0,1,4"),
            (json!({"rules": tolerance}), "1,1,3,6,6,0,0,1,3"),
            (json!({"totals": {"sum": ["amount"]}}), "0,0,1,1,1,0,0,1,1"),
            (json!({"window": {"column": "amount", "since": 5}}), "0,3,1,4,1,0,0,0,1"),
        ] {
            let printed = command(&lab, &merged(config.clone(), &settings), "sql");
            assert_eq!(printed.code, 0, "{printed:?}");
            let names = "added_count,removed_count,changed_count,source_rows,target_rows,repeated_keys,undecided_rows,\
                         row_count_mismatches,amount_mismatches";
            lab.write("expected.csv", format!("{names}\n{expected}\n"));
            let statement = merged(lab.side(engine, "a"), &json!({"table": null, "query": printed.stdout}));
            let sides = json!({"source": statement, "target": {"path": "expected.csv"}});
            let run = lab.run(&merged(sides, &json!({"primary_keys": ["added_count"], "schema_mode": "exact"})));
            assert_eq!(run.code, 0, "{engine:?}, {settings}: {run:?}");
        }
    }
}

#[test]
fn an_assertion_passes_once_the_totals_agree() {
    for engine in Engine::available(Engine::SERVERS) {
        let (lab, config) = ledgers(engine, "auto");
        let assertion = command(&lab, &config, "sql --assert").stdout;
        let raised = lab.raised(engine, &assertion).unwrap();
        assert!(raised.contains("added_count=1 removed_count=1 changed_count=4"), "{engine:?}: {raised}");
        lab.execute(
            engine,
            "DELETE FROM b WHERE account <> 'sound'; INSERT INTO b SELECT * FROM a WHERE account <> 'sound' OR account IS NULL",
        );
        assert_eq!(lab.raised(engine, &assertion), None, "{engine:?}");
        // MySQL's collation takes these two accounts for one.
        lab.execute(engine, "UPDATE b SET account = 'LAGS' WHERE account = 'lags' AND amount = 2");
        assert!(lab.raised(engine, &assertion).unwrap().contains("added_count=1 removed_count=0 changed_count=1"));
    }
}

#[test]
fn an_assertion_does_not_pass_sums_that_a_run_refuses() {
    for engine in Engine::available(Engine::SERVERS) {
        let lab = Lab::new();
        lab.execute(
            engine,
            "CREATE TABLE a (k INT, v VARCHAR(9)); INSERT INTO a VALUES (1, '5'), (1, 'many');
             CREATE TABLE b (k INT, v VARCHAR(9)); INSERT INTO b VALUES (1, '5'), (1, NULL)",
        );
        let sides = json!({"source": lab.side(engine, "a"), "target": lab.side(engine, "b")});
        let rules = json!([{"column_names": ["v"], "cast_to": "Int64"}]);
        let config = merged(sides, &json!({"totals": {"by": ["k"], "sum": ["v"]}, "rules": rules}));
        let assertion = command(&lab, &config, "sql --assert").stdout;
        let raised = lab.raised(engine, &assertion).unwrap();
        assert!(raised.contains("changed_count=0") && !raised.contains("undecided_rows=0"), "{engine:?}: {raised}");
        lab.execute(engine, "UPDATE a SET v = NULL WHERE v = 'many'");
        assert_eq!(lab.raised(engine, &assertion), None, "{engine:?}");
    }
}
