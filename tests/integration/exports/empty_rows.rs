//! A line of empty fields, which may be a spreadsheet's leftover or a table's row of NULLs.

use serde_json::json;

use crate::support::Engine::Sqlite;
use crate::support::Lab;

#[test]
fn with_no_key_it_is_not_passed_over_against_a_table() {
    let lab = Lab::new();
    lab.execute(
        Sqlite,
        "CREATE TABLE two (a TEXT, b TEXT); INSERT INTO two VALUES ('x', 'y'); CREATE TABLE one AS SELECT a FROM two",
    );
    let compare = |text: &str, table: &str, keys: &[&str]| {
        lab.write("a.csv", text);
        lab.run(&json!({"source": {"path": "a.csv"}, "target": lab.side(Sqlite, table), "primary_keys": keys}))
    };
    compare("a\nx\n\n", "one", &[]).assert_error("ConnectorError", &["line 3", "row of NULLs"]);
    compare("a,b\nx,y\n,\n", "two", &[]).assert_error("ConnectorError", &["line 3", "row of NULLs"]);
    assert_eq!(lab.veridelta(&["diff", "a.csv", "lab.sqlite", "--table", "two"]).code, 0);
    assert_eq!(compare("a,b\nx,y\n,\n", "two", &["a"]).counts(), [0; 3]);
    assert_eq!(compare("a,b\n\nx,y\n\n", "two", &[]).counts(), [0; 3]);
}

#[test]
fn an_export_that_is_cut_within_an_escape_is_an_error() {
    let lab = Lab::new();
    lab.write("a.txt", "id\tv\n1\ta\\");
    lab.write("b.csv", "id,v\n1,a\\\n");
    let source = json!({"path": "a.txt", "options": {"escape_char": "\\"}});
    let run = lab.run(&json!({"source": source, "target": {"path": "b.csv"}, "primary_keys": ["id"]}));
    run.assert_error("ConnectorError", &["backslashes"]);
}
