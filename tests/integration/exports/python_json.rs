//! The words that Python writes in JSON for numbers that are not finite.

use crate::formats::{files, with_files};

#[test]
fn nan_and_the_infinities_are_numbers() {
    let rows = [r#"{"id": 1, "v": NaN, "s": "NaN\" NaN"}"#, r#"{"id": 2, "v": Infinity}"#, r#"{"id":3,"v":-Infinity}"#];
    let lab = with_files(&[
        ("a.jsonl", &rows.join("\n")),
        ("a.json", &format!("[{}]", rows.join(","))),
        ("same.csv", "id,v,s\n1,nan,\"NaN\"\" NaN\"\n2,inf,\n3,-inf,\n"),
        ("other.csv", "id,v,s\n1,,\"NaN\"\" NaN\"\n2,-inf,\n3,inf,\n"),
        ("nested.json", r#"{"id": 1, "v": [NaN, {"a": -Infinity}]} {"id": 2, "v": [NaN]}"#),
        ("respaced.json", r#"{"id": 1, "v": [ NaN,{"a":-Infinity} ]} {"id": 2, "v": [[ ]]}"#),
        ("quoted.json", r#"{"id": 1, "v": ["NaN", {"a": "-Infinity"}]} {"id": 2, "v": [null]}"#),
    ]);
    for name in ["a.jsonl", "a.json"] {
        assert_eq!(files(&lab, name, "same.csv").counts(), [0; 3]);
        assert_eq!(files(&lab, name, "other.csv").counts(), [0, 0, 3]);
    }
    assert_eq!(files(&lab, "nested.json", "quoted.json").counts(), [0, 0, 2]);
    assert_eq!(files(&lab, "nested.json", "respaced.json").counts(), [0, 0, 1]);
    for field in [r#""v": -NaN"#, r#""v": 1NaN"#, r#""v": NaNa"#, r#""v": Inf"#, "NaN: 1"] {
        lab.write("bad.json", format!("{}\n{{\"id\": 2, {field}}}", rows[0]));
        files(&lab, "bad.json", "a.json").assert_error("ConnectorError", &["line 2"]);
    }
}

#[test]
fn a_word_may_lie_across_the_end_of_what_was_read() {
    let words = vec!["-Infinity"; 110_000].join(",");
    for padding in ["", "123"] {
        let text = format!(r#"{{"id": 1{padding}, "v": [{words}]}}"#);
        let lab = with_files(&[("a.json", &text)]);
        assert_eq!(files(&lab, "a.json", "a.json").counts(), [0; 3]);
    }
}
