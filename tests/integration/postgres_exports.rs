//! A Postgres table against a CSV file of Postgres's own text for its values, which is what `COPY` writes.

use serde_json::{Value, json};

use crate::support::Engine::Postgres;
use crate::support::{Lab, merged};

/// Types, each with values that all differ from one another.
const COLUMNS: [(&str, &[&str]); 15] = [
    ("char(4)", &["ab", " ab", "", "é\t", "abcd"]),
    ("money", &["1234567.5", "-1234567.5", "0", "0.01", "-0.01"]),
    ("interval", &["1 day 02:00", "-1 day +02:00", "-1 day -02:00", "1 year 2 mons -0.5 sec", "0"]),
    ("interval", &["1 mon", "30 days", "-1 year -1 mon", "-00:00:00.000001", "2562047 hours"]),
    ("bytea", &[r"\x00ff", r"\x", r"\x5c78", r"\x00", r"\xff00"]),
    ("text[]", &["{NULL}", r#"{"NULL"}"#, "{}", r#"{""}"#, r#"{"null"}"#]),
    ("text[]", &["{a,b}", r#"{"a,b"}"#, "{{a,b}}", "{{a},{b}}", r#"{"q\"\\ {é}"}"#]),
    ("char(3)[]", &["{a,b}", r#"{" a",b}"#, "{abc}", r#"{""}"#, "{NULL}"]),
    ("int[]", &["{1,2}", "{2,1}", "[0:1]={1,2}", "{{1,2},{3,NULL}}", "{-1}"]),
    ("numeric[]", &["{1.50}", "{NaN}", "{1.5000000000000000000000001}", "{0,NULL}", "{-1.5}"]),
    ("float8[]", &["{0.1}", "{1e300}", "{Infinity,NaN}", "{0.30000000000000004}", "{0.3}"]),
    ("timestamptz[]", &["{2026-03-01}", "{infinity}", "{2026-03-01T00:00:00.000001Z}", "{}", "{0044-03-15 BC}"]),
    ("interval[]", &["{1 day}", "{-1 day +02:00}", "{1 mon}", "{0}", "{NULL}"]),
    ("bytea[]", &[r#"{"\\x00"}"#, r#"{"\\x"}"#, "{NULL}", "{}", r#"{"\\x00","\\xff"}"#]),
    ("jsonb[]", &[r#"{"{\"a\": 1}"}"#, r#"{"null"}"#, "{NULL}", "{1}", r#"{"\"1\""}"#]),
];
const ROWS: usize = 5;

/// The table `a`, with a column for each of `COLUMNS`.
fn table() -> Option<Lab> {
    let lab = Postgres.is_available().then(Lab::new)?;
    let columns = String::from_iter(COLUMNS.iter().enumerate().map(|(at, (ty, _))| format!(", c{at} {ty}")));
    let row = |row: usize| format!("({row}{})", String::from_iter(COLUMNS.map(|(_, all)| format!(", '{}'", all[row]))));
    let rows = Vec::from_iter((0..ROWS).map(row)).join(", ");
    lab.execute(Postgres, &format!("CREATE TABLE a (id int{columns}); INSERT INTO a VALUES {rows}"));
    Some(lab)
}

/// Writes the table to b.csv, with each row's values under the key that is `shift` further on.
fn export(lab: &Lab, shift: usize) {
    let places = 0..COLUMNS.len();
    // `concat` gives a type's output, as `COPY` does.
    let fields = places.clone().map(|at| format!(r#" || ',"' || replace(concat(c{at}), '"', '""') || '"'"#));
    let lines = lab.query(Postgres, &format!("SELECT (id + {shift}) % {ROWS}{} FROM a", String::from_iter(fields)));
    let header = String::from_iter(places.map(|at| format!(",c{at}")));
    lab.write("b.csv", format!("id{header}\n{}\n", lines.join("\n")));
}

fn config(lab: &Lab, settings: Value) -> Value {
    merged(json!({"source": lab.side(Postgres, "a"), "target": {"path": "b.csv"}, "primary_keys": ["id"]}), &settings)
}

#[test]
fn a_table_matches_its_export_and_no_value_matches_another() {
    let Some(lab) = table() else { return };
    for shift in 0..ROWS {
        export(&lab, shift);
        for strategy in ["checksum", "local"] {
            let run = lab.run(&config(&lab, json!({"strategy": strategy})));
            let differing = (0..COLUMNS.len()).filter(|_| shift > 0).map(|at| (format!("c{at}"), json!(ROWS)));
            assert_eq!(run.json()["column_mismatches"], Value::from_iter(differing), "{shift} {strategy}: {run:?}");
        }
    }
}

#[test]
fn an_export_matches_as_the_source_and_with_no_key() {
    let Some(lab) = table() else { return };
    export(&lab, 0);
    let swapped = json!({"source": {"path": "b.csv"}, "target": lab.side(Postgres, "a"), "primary_keys": []});
    assert_eq!(lab.run(&swapped).counts(), [0; 3]);
}

#[test]
fn text_that_postgres_would_not_write_for_the_value_differs() {
    let Some(lab) = Postgres.is_available().then(Lab::new) else { return };
    lab.execute(
        Postgres,
        "CREATE TABLE a AS SELECT i::char(3) AS id, 'ab'::char(4) AS pad, 'ab'::text AS words, 1234::money AS cash,
           '{a,b}'::text[] AS tags FROM generate_series(1, 3) AS i",
    );
    let rows =
        [r#"1  ,ab,ab,1234,"[""a"",""b""]""#, r#"2  ,ab ,ab  ,$1.234,"{a, b}""#, r#"3  ,ab   ,ab,"€1,234.00","a,b""#];
    lab.write("b.csv", format!("id,pad,words,cash,tags\n{}\n", rows.join("\n")));
    for strategy in ["checksum", "local"] {
        let run = lab.run(&config(&lab, json!({"strategy": strategy})));
        assert_eq!(run.counts(), [0, 0, 2], "{run:?}");
        assert_eq!(run.json()["column_mismatches"], json!({"pad": 2, "words": 1, "cash": 2, "tags": 2}));
    }
}
