//! Flags, exit codes and the report, through the executable.

use serde_json::json;

use crate::support::{Finished, Lab};

pub fn drifting_files() -> Lab {
    let lab = Lab::new();
    lab.write("a.csv", "id,status,amount\n1,open,10.0\n2,closed,20.5\n3,open,5\n5,a,1\n");
    lab.write("b.csv", "id,status,amount\n1,open,10\n2,shipped,21.5\n4,open,5\n5,b,1\n");
    lab.write("veridelta.yaml", "primary_keys: [id]\nsource: {path: a.csv}\ntarget: {path: b.csv}\n");
    lab
}

const REPORT: &str = "\
Veridelta Execution Summary
===========================
Status:        FAILED
Match Rate:    0.0%
Source Rows:   4
Target Rows:   4
Volume Shift:  +0 rows

Row-Level Discrepancies:
---------------------------
Added:         1
Removed:       1
Changed:       2
Total Issues:  4

Top Column-Level Drifts:
---------------------------
- status: 2 mismatches
- amount: 1 mismatch
";

#[test]
fn prints_the_report_or_the_fourteen_fields() {
    let lab = drifting_files();
    let text = lab.veridelta(&["run", "a.csv", "b.csv", "--key", "id"]);
    assert_eq!((text.code, text.stdout), (1, format!("\n{REPORT}\n")));
    assert!(text.stderr.starts_with("Strategy: local, because the source is a file.\n"));
    let expected = json!({
        "total_rows_source": 4, "total_rows_target": 4, "added_count": 1, "removed_count": 1, "changed_count": 2,
        "column_mismatches": {"status": 2, "amount": 1}, "is_match": false, "accepted_count": 0, "total_mismatches": 4,
        "mismatch_ratio": 1.0, "match_rate_percentage": 0.0, "is_perfect_match": false, "volume_shift": 0,
        "report_summary": REPORT,
    });
    assert_eq!(lab.veridelta(&["run", "--json"]).json(), expected);
}

#[test]
fn exit_codes() {
    let lab = drifting_files();
    for (arguments, code) in [
        ("run a.csv a.csv -k id -k status", 0),
        ("run -c veridelta.yaml --strategy local", 1),
        ("run a.csv b.csv", 1),
        ("run a.csv -k id", 2),
        ("run -k id", 2),
        ("run a.csv b.csv -k id -c veridelta.yaml", 2),
        ("run --strategy fastest", 2),
        ("run --strategy pushdown", 3),
        ("run -c missing.yaml", 3),
        ("run a.csv . -k id", 3),
    ] {
        let run = lab.veridelta(&arguments.split(' ').collect::<Vec<_>>());
        assert_eq!(run.code, code, "{arguments}: {run:?}");
    }
    assert_eq!(lab.veridelta(&["-V"]).stdout, format!("veridelta {}\n", env!("CARGO_PKG_VERSION")));
}

#[test]
fn quiet_keeps_warnings_and_verbose_adds_the_files() {
    let lab = drifting_files();
    assert_eq!(lab.veridelta(&["run", "-q"]).stderr, "");
    assert!(lab.veridelta(&["run", "-q", "-v"]).stderr.contains("Opened the file 'b.csv' (3 columns)"));
    lab.write("b.csv", "id,status,\u{1b}[2Jnew\n1,open,x\n");
    let stderr = lab.veridelta(&["run", "-q"]).stderr;
    assert!(stderr.contains("warning: Only the target has '\\u{1b}[2Jnew'") && !stderr.contains('\u{1b}'), "{stderr}");
}

#[test]
fn a_closed_stdout_never_turns_drift_into_a_pass() {
    let lab = drifting_files();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let run =
        Finished::from(lab.command(&["run"]).stdout(writer.try_clone().unwrap()).stderr(writer).output().unwrap());
    assert_eq!(run.code, 1);
}

#[test]
fn the_orders_example_drifts_alike_as_tables_and_as_files() {
    let root = env!("CARGO_MANIFEST_DIR");
    let run = Finished::from(
        Lab::new().command(&["run", "-c", "examples/orders/sqlite.yaml"]).current_dir(root).output().unwrap(),
    );
    assert!(run.code == 1 && run.stdout.contains("Total Issues:  6"), "{run:?}");
    let files = Finished::from(
        Lab::new().command(&["run", "-c", "examples/orders/files.yaml"]).current_dir(root).output().unwrap(),
    );
    assert_eq!(files.stdout.split("Coverage").next(), run.stdout.split("Coverage").next());
}
