//! `-` as the path of an output.

use super::files;
use crate::support::Engine::Sqlite;
use crate::support::Lab;

#[test]
fn an_output_has_stdout_to_itself() {
    let lab = Lab::drifting(Sqlite);
    lab.write("veridelta.yaml", lab.config([Sqlite; 2], serde_json::json!({})).to_string());
    // A file of that name is somebody else's.
    lab.write("-", "### Veridelta: an earlier summary");
    let openings = [
        ("--html", "<!doctype html>"),
        ("--markdown", "### Veridelta: "),
        ("--otel", "{\"resourceMetrics\""),
        ("--report", "{\n  \"version\""),
        ("--save-baseline", "{"),
        ("--repair-sql", "-- Veridelta's repair"),
    ];
    for (flag, opening) in openings {
        let run = lab.veridelta(&["run", flag, "-"]);
        assert!(run.code == 1 && run.stdout.trim_start().starts_with(opening), "{flag}: {run:?}");
        assert!(run.stderr.contains("\nVeridelta Execution Summary") && !run.stderr.contains("saved to"), "{run:?}");
        assert!(!run.stdout.contains("\nVeridelta Execution Summary"), "{flag}: {run:?}");
    }
    assert_eq!(lab.list(""), ["-", "lab.sqlite", "veridelta.yaml"]);
    assert_eq!(lab.read("-"), "### Veridelta: an earlier summary");
}

#[test]
fn so_has_one_of_a_suite() {
    let lab = files("id\n1\n", "id\n2\n");
    let orders = "{name: orders, source: {path: a.csv}, target: {path: b.csv}, primary_keys: [id]}";
    lab.write("veridelta.yaml", format!("comparisons: [{orders}]"));
    for (flag, opening) in [("--junit", "<?xml"), ("--markdown", "### "), ("--html", "<!doctype"), ("--report", "{")] {
        let run = lab.veridelta(&["suite", flag, "-"]);
        assert!(run.code == 1 && run.stdout.trim_start().starts_with(opening), "{flag}: {run:?}");
        assert!(run.stdout.contains("orders") && !run.stdout.contains("_reports"), "{flag}: {run:?}");
    }
    for flag in ["--save-baseline", "--repair-sql"] {
        let run = lab.veridelta(&["suite", flag, "-"]);
        assert!(run.code == 2 && run.stderr.contains("needs a folder"), "{run:?}");
    }
    assert_eq!(lab.list(""), ["a.csv", "b.csv", "veridelta.yaml"]);
}

#[test]
fn two_outputs_cannot_share_it() {
    let lab = files("id\n1\n", "id\n1\n");
    for other in [&["--json"][..], &["--html", "-"]] {
        let run = lab.veridelta(&[&["run", "a.csv", "b.csv", "--markdown", "-"], other].concat());
        assert!(run.code == 2 && run.stdout.is_empty() && run.stderr.contains("both write on stdout"), "{run:?}");
    }
}

#[test]
fn init_prints_its_configuration() {
    let lab = files("id\n1\n", "id\n1\n");
    let run = lab.veridelta(&["init", "a.csv", "b.csv", "-c", "-"]);
    assert!(run.code == 0 && run.stdout.contains("primary_keys:"), "{run:?}");
    assert_eq!(lab.list(""), ["a.csv", "b.csv"]);
}
