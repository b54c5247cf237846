//! Backslash escapes. Each file has the bytes that its writer gave for these values.

use serde_json::{Value, json};

use crate::formats::{compare, files, with_files};
use crate::support::{Finished, Lab, merged};

const VALUES: [Option<&str>; 10] = [
    None,
    Some(""),
    Some("\\N"),
    Some("a\tb"),
    Some("a\r\nb"),
    Some("end\r"),
    Some("D:\\new"),
    Some("9\" nail"),
    Some("\"q\""),
    Some("a,b"),
];

const POSTGRES: &str = "\\N||\\\\N|a\\tb|a\\r\\nb|end\\r|D:\\\\new|9\" nail|\"q\"|a,b";
const MYSQL: &str = "\\N||\\\\N|a\\\tb|a\r\\\nb|end\r|D:\\\\new|9\" nail|\"q\"|a,b";
const MYSQL_CRLF: &str = "\\N||\\\\N|a\\\tb|a\\\r\nb|end\\\r|D:\\\\new|9\" nail|\"q\"|a,b";
const ENCLOSED: &str =
    "\\N|\"\"|\"\\\\N\"|\"a\tb\"|\"a\r\\\nb\"|\"end\r\"|\"D:\\\\new\"|\"9\\\" nail\"|\"\\\"q\\\"\"|\"a,b\"";
const SPARK: &str = "|\"\"|\\N|a\tb|\"a\r\nb\"|\"end\r\"|D:\\new|\"9\\\" nail\"|\"\\\"q\\\"\"|\"a,b\"";

fn export(fields: &str, separator: char, ending: &str) -> String {
    let rows = fields.split('|').enumerate().map(|(id, field)| format!("{id}{separator}{field}{ending}"));
    format!("id{separator}v{ending}{}", String::from_iter(rows))
}

fn write_values(lab: &Lab, values: &[Option<&str>]) {
    let rows = values.iter().enumerate().map(|(id, value)| json!({"id": id, "v": value}).to_string());
    lab.write("values.jsonl", String::from_iter(rows));
}

fn escaped(lab: &Lab, text: &str, options: Value) -> Finished {
    lab.write("export.txt", text);
    let options = merged(json!({"escape_char": "\\"}), &options);
    compare(lab, json!({"path": "export.txt", "options": options}), "values.jsonl")
}

#[test]
fn each_writer_is_read_exactly() {
    let lab = Lab::new();
    for (fields, separator, ending, options) in [
        (POSTGRES, '\t', "\n", json!({})),
        (POSTGRES, '\t', "\r\n", json!({"quote_char": null})),
        (MYSQL, '\t', "\n", json!({})),
        (MYSQL_CRLF, '\t', "\r\n", json!({})),
        (ENCLOSED, ',', "\n", json!({})),
        (ENCLOSED, '\t', "\n", json!({"escapes_in": "all_fields", "quote_char": "\""})),
        (SPARK, ',', "\n", json!({"escapes_in": "quoted_fields"})),
    ] {
        let text = export(fields, separator, ending);
        write_values(&lab, &VALUES);
        assert_eq!(escaped(&lab, &text, options.clone()).counts(), [0; 3], "{text:?}");
        let mut others = VALUES;
        others.rotate_left(1);
        write_values(&lab, &others);
        assert_eq!(escaped(&lab, &text, options).counts(), [0, 0, 10], "{text:?}");
    }
}

#[test]
fn a_file_that_two_writers_mean_differently_is_refused() {
    let lab = Lab::new();
    for (text, stated, value) in [
        ("id,v\n0,D:\\new\n", json!({"escapes_in": "quoted_fields"}), Some("D:\\new")),
        ("id,v\n0,D:\\new\n", json!({"escapes_in": "all_fields"}), Some("D:\new")),
        ("id,v\n0,\n", json!({"escapes_in": "quoted_fields"}), None),
        ("id,v\n0,\n", json!({"quote_char": null}), Some("")),
        ("id\tv\n0\t\"q\"\n", json!({"quote_char": null}), Some("\"q\"")),
        ("id\tv\n0\t\"q\"\n", json!({"quote_char": "\""}), Some("q")),
    ] {
        write_values(&lab, &[value]);
        escaped(&lab, text, json!({})).assert_error("ConnectorError", &["different writers", "escapes_in"]);
        assert_eq!(escaped(&lab, text, stated).counts(), [0; 3], "{text:?}");
    }
    write_values(&lab, &[None, Some("9\" nail"), Some("D:\\new")]);
    assert_eq!(escaped(&lab, "id,v\n0,\n1,\"9\\\" nail\"\n2,D:\\new\n", json!({})).counts(), [0; 3]);
}

#[test]
fn with_no_header_a_carriage_return_needs_its_meaning_stated() {
    let lab = with_files(&[("a.txt", "1\tx\r\n"), ("b.jsonl", r#"{"column_1": 1, "column_2": "x"}"#)]);
    let run = |ending: Value| {
        let options = json!({"escape_char": "\\", "quote_char": null, "has_header": false, "line_ending": ending});
        let source = json!({"path": "a.txt", "options": options});
        lab.run(&json!({"primary_keys": ["column_1"], "source": source, "target": {"path": "b.jsonl"}}))
    };
    run(Value::Null).assert_error("ConnectorError", &["line_ending"]);
    assert_eq!(run(json!("crlf")).counts(), [0; 3]);
    assert_eq!(run(json!("lf")).counts(), [0, 0, 1]);
}

#[test]
fn a_row_of_nulls_and_a_lone_empty_text_are_rows() {
    let lab = with_files(&[("a.txt", "v\n\\N\n\nx\n"), ("b.txt", "v\nx\n")]);
    let side = |path| json!({"path": path, "options": {"escape_char": "\\"}});
    let config = json!({"primary_keys": [], "source": side("a.txt"), "target": side("b.txt")});
    assert_eq!(lab.run(&config).counts(), [0, 2, 0]);
}

#[test]
fn a_fault_names_its_row_and_the_option() {
    let lab = Lab::new();
    write_values(&lab, &[None]);
    for text in ["id,v\n0,\"9\\\" nail\"\n", "id,v\n0,a\\,b\n", "id\tv\n0\ta\\\nb\n"] {
        lab.write("plain.csv", text);
        files(&lab, "plain.csv", "values.jsonl").assert_error("ConnectorError", &["escape_char"]);
    }
    for text in
        ["id\tv\n0\ta\\nb\n1\t\\q\n", "id\tv\n0\ta\\nb\n1\t\\", "id\tv\n0\ta\\nb\n1\t\\Nx\n", "id\tv\n0\ta\\nb\n1\n"]
    {
        escaped(&lab, text, json!({"quote_char": null})).assert_error("ConnectorError", &["row 3"]);
    }
    let json = json!({"path": "values.jsonl", "options": {"escape_char": "\\"}});
    compare(&lab, json, "values.jsonl").assert_error("ConfigError", &["`escape_char` is for CSV"]);
}

#[test]
fn the_same_bytes_are_other_values_under_other_options() {
    let lab = Lab::new();
    let padding = "x".repeat(200);
    let row = |id: usize| format!("{id}\t{padding}\t{}\n", ["a", "\\N", "a\\\\b"][id % 3]);
    lab.write("large.tsv", format!("id\tpad\tv\n{}", String::from_iter((0..12_000).map(row))));
    let side = json!({"path": "large.tsv", "options": {"escape_char": "\\", "quote_char": null}});
    assert_eq!(compare(&lab, side.clone(), "large.tsv").counts(), [0, 0, 8000]);
    assert_eq!(lab.run(&json!({"primary_keys": ["id"], "source": side, "target": side})).counts(), [0; 3]);
}
