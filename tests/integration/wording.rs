//! Messages say each thing once, and say what tells two cases apart.

use serde_json::{Value, json};

use crate::signoff::{assert_has, command};
use crate::support::Engine::*;
use crate::support::Lab;

#[test]
fn a_setting_that_many_columns_share_is_said_once() {
    let lab = Lab::new();
    lab.write("a.csv", "id,x,y,z\n1,N/A,A,c\n2,b,b,c\n");
    lab.write("b.csv", "id,x,y,z\n1,,a,c\n2,b,b,c\n");
    let config = json!({"source": {"path": "a.csv"}, "target": {"path": "b.csv"}, "primary_keys": ["id"],
        "default_null_values": ["N/A"], "rules": [{"column_names": ["y"], "case_insensitive": true}]});
    let said = command(&lab, &config, "run").stdout;
    let lines = [
        "3 columns are compared under null_values: 'x', 'y', 'z'.",
        "In 'x', 1 row matches only through its settings.",
        "'y' is also compared under case_insensitive. 1 row matches only through its settings.",
    ];
    assert_has(&said, &lines);
    assert_eq!((said.matches("null_values").count(), said.matches("'z'").count()), (1, 1), "{said}");
}

/// A time in each month, in UTC in the target. The source's clock is ahead by as many hours as the month gives.
fn clocks(lab: &Lab, hours_ahead: fn(u32) -> u32) -> Value {
    let rows = |time: &dyn Fn(u32) -> String| {
        String::from_iter((1..=12).map(|month| format!("{month},2026-{month:02}-10 {}\n", time(month))))
    };
    lab.write("a.csv", format!("id,at\n{}", rows(&|month| format!("{}:00:00", 10 + hours_ahead(month)))));
    lab.write("b.csv", format!("id,at\n{}", rows(&|_| "10:00:00Z".into())));
    json!({"source": {"path": "a.csv"}, "target": {"path": "b.csv"}, "primary_keys": ["id"]})
}

#[test]
fn a_shift_is_said_in_hours_and_a_place_is_proposed_only_for_its_summer_time() {
    let lab = Lab::new();
    type Hours = fn(u32) -> u32;
    let cases: [(Hours, &str, &str); 4] = [
        (|_| 5, "differs only by a clock that is 5 hours ahead of UTC", "Etc/GMT-5"),
        (|_| 1, "differs only by a clock that is 1 hour ahead of UTC", "Etc/GMT-1"),
        (|month| 1 + u32::from((4..=10).contains(&month)), "is 1 hour or 2 hours ahead of UTC", "Europe/Berlin"),
        (|month| u32::from((4..=10).contains(&month)), "is 1 hour earlier in the target", "Europe/London"),
    ];
    for (hours_ahead, hint, zone) in cases {
        let config = clocks(&lab, hours_ahead);
        let said = command(&lab, &config, "run").stderr;
        assert!(said.contains(hint) && !said.contains('/'), "{said}");
        assert_has(&command(&lab, &config, "suggest").stdout, &[&format!("assume_timezone: {zone}\n")]);
    }
}

#[test]
fn a_shift_of_some_rows_promises_no_rule_and_suggest_says_why() {
    let lab = Lab::new();
    let config = clocks(&lab, |month| u32::from(month % 3 == 0));
    let said = command(&lab, &config, "run").stderr;
    assert!(said.contains("is 1 hour earlier in the target") && !said.contains("suggest"), "{said}");
    let suggested = command(&lab, &config, "suggest");
    assert_has(&suggested.stderr, &["'at' is 1 hour earlier in the target", "no rule forgives that"]);
    assert!(!suggested.stdout.contains("assume_timezone"), "{suggested:?}");
}

#[test]
fn strict_types_says_how_two_types_of_one_name_differ() {
    let Some(lab) = Postgres.is_available().then(Lab::new) else { return };
    lab.execute(
        Postgres,
        "CREATE TABLE a (id int, n int, f real, t timestamp(3), l smallint[]); INSERT INTO a (id) VALUES (1);
         CREATE TABLE b (id int, n bigint, f float8, t timestamp, l int[])",
    );
    let types = [
        "(32-bit integer and 64-bit integer)",
        "(32-bit float and 64-bit float)",
        "(timestamp(3) and timestamp(6))",
        "(list of 16-bit integer and list of 32-bit integer)",
    ];
    assert_has(&lab.run(&lab.config([Postgres; 2], json!({"strict_types": true}))).stderr, &types);
}

#[test]
fn an_exact_schema_names_the_setting_that_pairs_two_spellings() {
    let lab = Lab::new();
    lab.execute(
        Sqlite,
        "CREATE TABLE a (Id INT, n INT); CREATE TABLE b (id INT, n INT); CREATE TABLE c (id INT, m INT)",
    );
    let mut config = lab.config([Sqlite; 2], json!({"schema_mode": "exact"}));
    let advice = "To pair names such as 'Id' and 'id', set `loose_names: true` or `normalize_column_names: true`.";
    lab.run(&config).assert_error("ConfigError", &[advice]);
    for setting in ["loose_names", "normalize_column_names"] {
        assert_eq!(lab.run(&crate::support::merged(config.clone(), &json!({setting: true}))).code, 0);
    }
    config["source"] = lab.side(Sqlite, "c");
    let unlike = lab.run(&config);
    assert!(unlike.code == 3 && !unlike.stdout.contains("loose_names"), "{unlike:?}");
}

#[test]
fn a_missing_day_is_named_under_a_baseline_that_accepts_far_more_rows() {
    let lab = Lab::new();
    lab.execute(
        Sqlite,
        "CREATE TABLE a (id INT, day DATE); CREATE TABLE b (id INT, day DATE);
         WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 3000)
         INSERT INTO a SELECT i, date('2026-01-01', (i * 7 % 149) || ' days') FROM n;
         INSERT INTO b SELECT * FROM a WHERE id % 2 = 0",
    );
    let config = lab.config([Sqlite; 2], json!({}));
    assert_eq!(command(&lab, &config, "run --save-baseline known.json").code, 1);
    lab.execute(Sqlite, "DELETE FROM b WHERE day = '2026-03-14'");
    for strategy in ["auto", "checksum", "local"] {
        let run = command(&lab, &config, &format!("run --baseline known.json --show-values --strategy {strategy}"));
        assert_has(&run.stderr, &["All of the 10 removed rows have 'day' as 2026-03-14"]);
    }
}

#[test]
fn only_a_database_is_advised_to_use_a_query() {
    let lab = Lab::new();
    lab.execute(Sqlite, "CREATE TABLE a (id INT, v BLOB); CREATE TABLE b (id INT, v DATE)");
    lab.run(&lab.config([Sqlite; 2], json!({}))).assert_error("ConfigError", &["Convert it in a `query`"]);
    lab.write("a.json", r#"[{"id": [1], "v": 1}]"#);
    let files = json!({"source": {"path": "a.json"}, "target": {"path": "a.json"}, "primary_keys": ["v"],
        "rules": [{"column_names": ["id"], "cast_to": "Date"}]});
    lab.run(&files).assert_error("ConfigError", &["Convert the column before you pass in the frame or file"]);
}
