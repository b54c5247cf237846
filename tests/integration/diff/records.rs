//! `--format jsonl` and `--format csv`.

use serde_json::json;

use super::{diff, files, records};

const SOURCE: &str = "id,name,n\n2,b,2\n1,a,1\n3,=c,3\n5,e,5\n";
const TARGET: &str = "id,name,n\n1,A,9\n2,,2\n4,\"d,\"\"\",4\n5,e,5\n";

#[test]
fn json_lines_have_each_differing_row_whole() {
    assert_eq!(
        records(&files(SOURCE, TARGET), &["a.csv", "b.csv"]),
        [
            json!({"kind": "changed", "key": {"id": 1}, "source": {"name": "a", "n": 1}, "target": {"name": "A", "n": 9}, "columns": ["name", "n"]}),
            json!({"kind": "changed", "key": {"id": 2}, "source": {"name": "b", "n": 2}, "target": {"name": null, "n": 2}, "columns": ["name"]}),
            json!({"kind": "added", "key": {"id": 4}, "source": null, "target": {"name": "d,\"", "n": 4}}),
            json!({"kind": "removed", "key": {"id": 3}, "source": {"name": "=c", "n": 3}, "target": null}),
        ]
    );
}

#[test]
fn csv_has_a_line_for_each_differing_value_and_no_formula() {
    let run = diff(&files(SOURCE, TARGET), &["a.csv", "b.csv", "--format", "csv"]);
    assert_eq!(run.code, 1);
    assert_eq!(
        run.stdout,
        "kind,id,column,source,target\nchanged,1,name,a,A\nchanged,1,n,1,9\nchanged,2,name,b,\n\
         added,4,name,,\"d,\"\"\"\nadded,4,n,,4\nremoved,3,name,'=c,\nremoved,3,n,3,\n"
    );
    let look_alike = diff(&files("id,v\n1,=a\n", "id,v\n1,'=a\n"), &["a.csv", "b.csv", "--format", "csv"]);
    assert!(look_alike.stdout.ends_with("changed,1,v,'=a,''=a\n"), "{look_alike:?}");
    let keys_alone = diff(&files("kind\n1\n", "kind\n2\n"), &["a.csv", "b.csv", "-k", "kind", "--format", "csv"]);
    assert_eq!(keys_alone.stdout, "kind,kind_,column,source,target\nadded,2,,,\nremoved,1,,,\n");
}

#[test]
fn every_row_is_listed_unless_a_limit_is_typed() {
    let rows = String::from_iter((0..500).map(|id| format!("{id},a\n")));
    let lab = files(&format!("id,v\n{rows}"), &format!("id,v\n{}", rows.replace('a', "b")));
    assert_eq!(records(&lab, &["a.csv", "b.csv"]).len(), 500);
    assert_eq!(records(&lab, &["a.csv", "b.csv", "--limit", "3"]).len(), 3);
    assert!(records(&lab, &["a.csv", "a.csv"]).is_empty());
}

#[test]
fn with_no_key_the_values_are_the_row() {
    let lab = files("a,b\n1,1\n1,1\n", "a,b\n1,1\n");
    assert_eq!(
        records(&lab, &["a.csv", "b.csv"]),
        [json!({"kind": "removed", "key": {}, "source": {"a": 1, "b": 1}, "target": null})]
    );
}

#[test]
fn drift_exits_1_when_the_reader_has_gone() {
    let lab = files(SOURCE, TARGET);
    for format in ["text", "jsonl", "csv"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = lab.command(&["diff", "a.csv", "b.csv", "--format", format]).stdout(writer).output().unwrap();
        assert_eq!(output.status.code(), Some(1), "{format}");
    }
}
