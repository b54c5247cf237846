//! The setting and its flag, wherever they can be given.

use serde_json::{Value, json};
use veridelta::StructureKind;

use super::{NOTHING, assert_has, command, losses, not_compared, two_tables, whole_schemas};
use crate::reports::assert_fits_schema;
use crate::support::Engine::{self, *};
use crate::support::{Lab, merged, run};

const LOSSES: [&str; 3] = ["index name", "primary_key id", "type total"];

/// The rows of `a` and `b` are equal, and `b` has `LOSSES`.
fn damaged(engine: Engine) -> Lab {
    let lab = Lab::new();
    lab.execute(
        engine,
        "CREATE TABLE a (id INT NOT NULL PRIMARY KEY, name VARCHAR(9), total BIGINT); CREATE INDEX by_name ON a (name);
         CREATE TABLE b (id INT NOT NULL, name VARCHAR(9), total INT);
         INSERT INTO a VALUES (1, 'x', 5); INSERT INTO b VALUES (1, 'x', 5)",
    );
    lab
}

#[test]
fn a_loss_is_drift_under_every_strategy_on_mysql_and_the_rest() {
    for engine in Engine::available(Engine::SQL) {
        let lab = damaged(engine);
        for strategy in ["auto", "pushdown", "checksum", "local"] {
            let run = lab.run(&two_tables(&lab, engine, json!({"strategy": strategy})));
            assert_eq!(losses(&run), LOSSES, "{engine:?} {strategy}");
            assert_eq!((run.code, run.counts()), (1, [0; 3]));
            assert_eq!([&run.json()["is_match"], &run.json()["is_perfect_match"]], [false; 2]);
        }
    }
}

#[test]
fn nothing_that_forgives_rows_forgives_a_loss() {
    let lab = damaged(Sqlite);
    let ignoring = json!({"rules": [{"column_names": ["total"], "ignore": true}], "threshold": 1});
    let config = two_tables(&lab, Sqlite, ignoring);
    command(&lab, &config, "run --save-baseline accepted.json");
    let run = command(&lab, &config, "run --json --baseline accepted.json");
    assert_eq!((run.code, losses(&run)), (1, LOSSES.map(String::from).into()));

    let mut totals = two_tables(&lab, Sqlite, json!({"totals": {"sum": ["id"]}}));
    totals.as_object_mut().unwrap().remove("primary_keys");
    assert_eq!(losses(&lab.run(&totals)), LOSSES);
}

#[test]
fn the_flag_turns_it_on_and_skip_leaves_kinds_out() {
    let lab = damaged(Sqlite);
    let with = |structure: Value| lab.config([Sqlite; 2], json!({"structure": structure}));
    let without = command(&lab, &with(json!(false)), "run");
    assert_eq!(without.code, 0);
    assert_has(&without.stdout, &["Structure was not compared."]);
    assert!(lab.run(&with(json!(false))).json().get("structure").is_none());
    assert_eq!(losses(&command(&lab, &with(json!(false)), "run --json --structure")), LOSSES);

    let skipping = with(json!({"skip": ["index", "type"]}));
    assert_fits_schema(&lab, "config", &skipping);
    assert_eq!(losses(&command(&lab, &skipping, "run --json --structure")), ["primary_key id"]);
    let passing = command(&lab, &with(json!({"skip": ["index", "type", "primary_key"]})), "run");
    assert_has(
        &passing.stdout,
        &["Status:        PASSED\n", "`skip` leaves out of the structure: type, primary_key, index."],
    );

    lab.run(&with(json!({"skip": ["indexes"]}))).assert_error("ConfigError", &["'index'"]);
    lab.run(&with(json!({"only": ["index"]}))).assert_error("ConfigError", &["'skip'"]);
    lab.run(&with(json!(["index"]))).assert_error("ConfigError", &["true, false, or a mapping"]);
}

#[test]
fn the_library_gives_the_findings() {
    let lab = damaged(Sqlite);
    let summary = run(&two_tables(&lab, Sqlite, json!({}))).unwrap().summary;
    let narrowed = &summary.structure.unwrap()[0];
    assert_eq!((summary.is_match, narrowed.kind, narrowed.is_loss), (false, StructureKind::Type, true));
    assert_eq!([narrowed.source.as_deref(), narrowed.target.as_deref()], [Some("BIGINT"), Some("INT")]);
}

#[test]
fn a_side_with_no_catalog_is_plainly_not_compared() {
    let lab = damaged(Sqlite);
    lab.execute(Sqlite, "CREATE VIEW seen AS SELECT * FROM a");
    lab.write("b.csv", "id,name,total\n1,x,5\n");
    let mut query = lab.side(Sqlite, "b");
    query.as_object_mut().unwrap().remove("table");
    query["query"] = json!("SELECT * FROM b");
    for (target, kinds, reason) in [
        (json!({"path": "b.csv"}), 10, "The target is not in a SQL database."),
        (query, 10, "The target is a `query`"),
        (lab.side(Sqlite, "seen"), 9, "The target is a view"),
    ] {
        let config = two_tables(&lab, Sqlite, json!({"target": target}));
        assert_eq!(not_compared(&lab.run(&config)).len(), kinds, "{reason}");
        let run = command(&lab, &config, "run --markdown summary.md --html page.html");
        for text in
            [run.stdout, lab.read("summary.md"), lab.read("page.html").replace("<code>", "`").replace("</code>", "`")]
        {
            assert_has(&text, &[&format!("{kinds} not compared"), "Structure was not compared", reason]);
            assert!(!text.contains("Perfect Match"), "{text}");
        }
    }
}

#[test]
fn one_statement_refuses_it_by_name() {
    let lab = damaged(Sqlite);
    lab.write("dbt_project.yml", "name: shop");
    let config = two_tables(&lab, Sqlite, json!({}));
    for line in ["sql --json", "dbt --json"] {
        command(&lab, &config, line).assert_error("ConfigError", &["`structure`"]);
    }
    command(&lab, &lab.config([Sqlite; 2], json!({})), "sql --json --structure")
        .assert_error("ConfigError", &["`structure`"]);
}

#[test]
fn validate_reports_losses_and_always_warns_of_a_narrowed_type() {
    let lab = damaged(Sqlite);
    let with = |structure: Value| {
        command(&lab, &lab.config([Sqlite; 2], json!({"structure": structure})), "validate --schemas --json")
    };
    let checked = with(json!(true));
    assert_eq!((checked.code, checked.json()["errors"].as_array().unwrap().len()), (1, 3));
    assert_eq!(checked.json()["errors"][0], "Lost: type of 'total': BIGINT -> INT");
    for unchecked in [with(json!(false)), with(json!({"skip": ["type", "index", "primary_key"]}))] {
        assert_eq!(unchecked.code, 0);
        assert_eq!(
            unchecked.json()["warnings"],
            json!(["Column 'total' is narrowed: int cannot hold every value of bigint."])
        );
    }
}

#[test]
fn a_suite_has_a_default_and_a_resumed_one_keeps_its_findings() {
    let lab = damaged(Sqlite);
    let entries = json!([{"name": "whole"}, {"name": "rows", "structure": false}]);
    let config = two_tables(&lab, Sqlite, json!({"comparisons": entries}));
    let first = command(&lab, &config, "suite --report report.json");
    assert_has(&first.stdout, &["1 matched, 1 drifted", "Structure was not compared in 'rows'."]);

    let mut unfinished: Value = serde_json::from_str(&lab.read("report.json")).unwrap();
    unfinished["status"]["kind"] = json!("failed");
    lab.write("report.json", unfinished.to_string());
    let resumed = command(&lab, &config, "suite --json --resume report.json --select whole");
    assert!(resumed.json()["comparisons"][0]["carried_from"].is_object());
    assert_eq!((resumed.code, losses(&resumed).len()), (1, 3));
    let asked_for_more = command(&lab, &config, "suite --json --resume report.json --select rows --structure");
    assert_eq!((asked_for_more.code, losses(&asked_for_more).len()), (1, 3));
}

#[test]
fn the_hash_follows_what_is_compared_of_structure() {
    let lab = Lab::new();
    let side = |table| json!({"type": "database", "uri": "mysql://u@127.0.0.1:1/d", "table": table});
    let hash = |settings: Value| {
        let config = merged(json!({"primary_keys": ["id"], "source": side("a"), "target": side("b")}), &settings);
        lab.write("veridelta.yaml", config.to_string());
        let mut plan = lab.command(&["run", "--dry-run", "--json"]);
        ["MYSQL_HOST", "MYSQL_TCP_PORT", "MYSQL_UNIX_PORT"].iter().for_each(|name| _ = plan.env_remove(name));
        crate::support::Finished::from(plan.output().unwrap()).json()["config_hash"].clone()
    };
    assert_eq!([hash(json!({})), hash(json!({"structure": false}))], ["81d1c830c60d0ec5"; 2]);
    assert_ne!(hash(json!({"structure": true})), hash(json!({})));
    assert_ne!(hash(json!({"structure": true})), hash(json!({"structure": {"skip": ["index"]}})));
}

#[test]
fn init_writes_it_for_a_schema() {
    let (old, new) = (damaged(Sqlite), damaged(Sqlite));
    let suite = whole_schemas([(&old, Sqlite), (&new, Sqlite)]);
    let [source, target] = ["source", "target"].map(|side| suite[side]["uri"].as_str().unwrap());
    assert_eq!(old.veridelta(&["init", source, target, "--schema", "main"]).code, 0);
    assert_eq!(losses(&old.veridelta(&["suite", "--json"])), NOTHING);
    new.execute(Sqlite, "DROP INDEX by_name");
    assert_eq!(losses(&old.veridelta(&["suite", "--json"])), ["a index name"]);
}
