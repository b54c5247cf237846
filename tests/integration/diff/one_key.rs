//! `--row`.

use serde_json::json;

use super::{at_width, diff, files};
use crate::support::Engine::{self, *};
use crate::support::Lab;

fn with_rules() -> Lab {
    let lab = files(
        "code,status,amount,tax,note,born,old,loaded_at\nab-1,A,10.00,1.00,x,2020-01-01,o,1\nab-2,A,5.00,1.00,y,2020-01-01,o,1\n",
        "code,status,amount,tax,note,born,loaded_at\nAB-1,active,10.01,1.50,,2020-01-01,2\nAB-3,active,5.00,1.00,y,2020-01-01,2\n",
    );
    let rules = json!([
        {"column_names": ["code"], "case_insensitive": true},
        {"column_names": ["status"], "value_map": {"A": "active"}, "null_values": ["?"]},
        {"column_names": ["amount", "tax"], "absolute_tolerance": 0.05},
        {"column_names": ["loaded_at"], "ignore": true},
    ]);
    let config =
        json!({"source": {"path": "a.csv"}, "target": {"path": "b.csv"}, "primary_keys": ["code"], "rules": rules});
    lab.write("veridelta.yaml", config.to_string());
    lab
}

#[test]
fn each_column_is_shown_as_stored_and_after_the_rules_with_its_reason() {
    let lab = with_rules();
    for width in [100, 44] {
        let run = at_width(&lab, width, &["--row", "code=ab-1"]);
        assert_eq!(run.code, 1, "{run:?}");
        insta::assert_snapshot!(format!("with_rules_{width}"), run.stdout);
    }
    insta::assert_snapshot!("one_side_only", at_width(&lab, 100, &["--row", "code=ab-3"]).stdout);
}

#[test]
fn a_key_is_typed_as_it_is_shown_or_as_it_is_stored() {
    let lab = with_rules();
    assert_eq!(diff(&lab, &["--row", "CODE=AB-1"]).stdout, diff(&lab, &["--row", "code=ab-1"]).stdout);
}

#[test]
fn a_key_with_signs_is_typed_as_it_is_shown() {
    let keys = ["NULL", "", "a ", "x\ty", "n\u{a0}", "P\u{430}ris", "C:\\temp"];
    let rows = |value: u8| String::from_iter(keys.map(|key| format!("{}\n", json!({"k": key, "v": value}))));
    let lab = Lab::new();
    lab.write("a.jsonl", rows(1) + r#"{"k": null, "v": 0}"#);
    lab.write("b.jsonl", rows(2) + r#"{"k": null, "v": 0}"#);
    let row = |shown: &str| diff(&lab, &["a.jsonl", "b.jsonl", "-k", "k", "--row", &format!("k={shown}")]);
    let overview = diff(&lab, &["a.jsonl", "b.jsonl", "-k", "k"]).stdout;
    for shown in ["\"NULL\"", "\"\"", "a·", "x\\ty", "n<U+00A0>", "P\u{430}<U+0430>ris", "C:\\temp"] {
        assert!(overview.contains(shown) && row(shown).code == 1, "{shown}: {:?}", row(shown));
    }
    assert_eq!(row("NULL").code, 0);
}

#[test]
fn a_key_that_cannot_be_looked_up_is_never_a_match() {
    let lab = files("a,b,v\n1,x,1\n,x,2\n", "a,b,v\n1,x,1\n,x,3\n");
    let row = |more: &[&str]| diff(&lab, &[&["a.csv", "b.csv", "-k", "a", "-k", "b"], more].concat());
    assert_eq!(row(&["--row", "b=x", "--row", "a=1"]).code, 0);
    assert_eq!(row(&["--row", "b=x", "--row", "a=NULL"]).code, 1);
    let refusals: [(&[&str], _); 4] = [
        (&["--row", "a=1"], "once for each"),
        (&["--row", "a=1", "--row", "b=x", "--row", "v=1"], "once for each"),
        (&["--row", "a=one", "--row", "b=x"], "cannot hold"),
        (&["--row", "a=2", "--row", "b=x"], "Neither side"),
    ];
    for (arguments, cause) in refusals {
        let run = row(arguments);
        assert!(run.code == 3 && run.stderr.contains(cause) && run.stdout.is_empty(), "{run:?}");
    }
    assert_eq!(row(&["--row", "a"]).code, 2);
}

#[test]
fn a_database_sends_only_that_key() {
    for engine in Engine::available(Engine::SQL) {
        let lab = Lab::drifting(engine);
        for strategy in ["auto", "pushdown"] {
            lab.write("veridelta.yaml", lab.config([engine; 2], json!({"strategy": strategy})).to_string());
            for (id, code, finding, fetched) in
                [(1, 1, "differs in 2 columns", [1, 1]), (3, 1, "only the source", [0, 1]), (5, 0, "matches", [1, 1])]
            {
                let run = diff(&lab, &["--row", &format!("id={id}"), "-v"]);
                assert!(run.code == code && run.stdout.contains(finding), "{engine:?}: {run:?}");
                let mut rows = run.fetched("read");
                rows.sort();
                assert_eq!(rows, fetched, "{engine:?}: {run:?}");
            }
        }
    }
}

#[test]
fn a_repeated_key_shows_the_copies_that_differ_and_a_group_its_totals() {
    let lab = Lab::new();
    lab.execute(
        Sqlite,
        "CREATE TABLE a (id INT, n INT); INSERT INTO a VALUES (1, 5), (1, 6), (2, 1);
         CREATE TABLE b (id INT, n INT); INSERT INTO b VALUES (1, 6), (2, 1)",
    );
    lab.write("veridelta.yaml", lab.config([Sqlite; 2], json!({"duplicate_keys": "pair"})).to_string());
    let copies = diff(&lab, &["--row", "id=1"]);
    assert!(copies.code == 1 && copies.stdout.contains("2 rows in the source, and 1 row in the target"), "{copies:?}");
    assert!(copies.stdout.contains("Removed  1 row"), "{copies:?}");

    let totals = json!({"primary_keys": null, "totals": {"by": ["id"], "sum": ["n"]}});
    lab.write("veridelta.yaml", lab.config([Sqlite; 2], totals).to_string());
    let group = diff(&lab, &["--row", "id=1"]);
    assert!(group.code == 1 && group.stdout.contains("row_count") && group.stdout.contains("differs: -5"), "{group:?}");
    assert_eq!(diff(&lab, &["--row", "id=2"]).code, 0);
}
