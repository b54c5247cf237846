//! `discover` and `init --schema` on a folder of exports.

use serde_json::json;

use crate::formats::with_files;
use crate::suite::{statuses, suite};
use crate::support::Engine::Sqlite;
use crate::support::merged;

const EXPORTS: [(&str, &str); 9] = [
    ("old/orders.csv", "id,v\n1,a\n2,b\n"),
    ("old/orders.sql", "CREATE TABLE orders (id INT, v TEXT)"),
    ("old/People/0.csv", "id,v\n1,a\n"),
    ("old/People/1.csv", "id,v\n2,b\n"),
    ("old/_gone.txt", "id\n1\n"),
    ("old/README.md", "Exports"),
    ("old/.hidden.csv", "id\n1\n"),
    ("new/orders.jsonl", r#"{"id": 1, "v": "a"} {"id": 2, "v": "B"}"#),
    ("new/people.tsv", "id\tv\n1\ta\n2\tb\n"),
];

#[test]
fn two_folders_pair_by_table_and_name_all_that_is_left_out() {
    let lab = with_files(&EXPORTS);
    let config = json!({"source": {"path": "old"}, "target": {"path": "new/"}, "discover": {}});
    let run = suite(&lab, &config, &["--json"]);
    assert_eq!(statuses(&run), ["People match", "_gone drift", "orders drift"]);
    assert!(run.stderr.contains("'.hidden.csv', 'README.md', 'orders.sql'"), "{run:?}");

    let rules = json!([{"column_names": ["v"], "case_insensitive": true}]);
    let overridden = json!({
        "discover": {"exclude": ["_gone", "*.bak"]},
        "comparisons": [{"name": "orders", "primary_keys": ["id"], "rules": rules}],
    });
    lab.write("old/orders.bak", "id,v\n");
    suite(&lab, &config, &["--json"]).assert_error("ConfigError", &["'orders.bak', 'orders.csv'", "exclude"]);
    assert_eq!(statuses(&suite(&lab, &merged(config, &overridden), &["--json"])), ["People match", "orders match"]);
}

#[test]
fn what_is_no_folder_of_tables_is_refused() {
    let lab = with_files(&[("one/day=1/a.csv", "id\n1\n"), ("new/a.csv", "id\n1\n")]);
    for (path, discover, cause) in [
        ("one", json!({}), "it is one table"),
        ("s3://bucket/exports", json!({}), "not on this machine"),
        ("new", json!({"source_schema": "public"}), "has no `source_schema`"),
    ] {
        let config = json!({"source": {"path": path}, "target": {"path": "new"}, "discover": discover});
        suite(&lab, &config, &["--json"]).assert_error("ConfigError", &[cause]);
    }
}

#[test]
fn init_takes_keys_from_the_database_or_else_from_the_rows() {
    let lab = with_files(&EXPORTS);
    lab.execute(
        Sqlite,
        "CREATE TABLE orders (id INT PRIMARY KEY, v TEXT); INSERT INTO orders VALUES (1, 'a'), (2, 'B');
         CREATE TABLE people (id INT PRIMARY KEY, v TEXT); INSERT INTO people VALUES (1, 'a'), (2, 'b')",
    );
    for arguments in [
        &["init", "old", "new", "--schema"][..],
        &["init", "old", "lab.sqlite", "--schema", "main"],
        &["init", "lab.sqlite", "old", "--schema", "main"],
    ] {
        let init = lab.veridelta(arguments);
        assert!(init.code == 0 && init.stderr.contains("_gone: Only the"), "{init:?}");
        let run = lab.veridelta(&["suite", "--json"]);
        let mut found = Vec::from_iter(statuses(&run).iter().map(|status| status.to_lowercase()));
        found.sort();
        assert_eq!(found, ["_gone drift", "orders drift", "people match"]);
        let orders = lab.veridelta(&["suite", "--json", "--select", "orders"]).json();
        assert_eq!(orders["comparisons"][0]["summary"]["changed_count"], 1, "{orders}");
        std::fs::remove_file(lab.path("veridelta.yaml")).unwrap();
    }
}
