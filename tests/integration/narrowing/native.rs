//! Postgres's own hashes confuse some values, and the checksum that is built on them must not.

use serde_json::json;

use super::as_local_does;
use crate::support::Engine::{self, Postgres};
use crate::support::Lab;

/// A type, and pairs of rows of two such columns.
const NEAR_MISSES: [(&str, &[(&str, &str)]); 10] = [
    ("bigint", &[("1, 0", "4294967296, 0"), ("0, 0", "4294967297, 0"), ("0, 0", "-1, 0"), ("5, 0", "-6, 0")]),
    ("integer", &[("1, 2", "2, 1"), ("1, 1", "2, 2")]),
    (
        "numeric(30, 8)",
        &[
            ("5, 1", "-5, 1"),
            ("5, 5", "-5, -5"),
            ("5, 5", "50000, 50000"),
            ("0, 0", "'NaN', 'NaN'"),
            ("1, 0", "0.0001, 0"),
        ],
    ),
    ("double precision", &[("1, 1", "-1, -1"), ("0, 1", "1, 0"), ("0, 0", "'NaN', 'NaN'"), ("0, 0", "5e-324, 0")]),
    ("real", &[("1, 1", "-1, -1")]),
    ("boolean", &[("true, false", "false, true"), ("true, true", "false, false")]),
    ("text", &[("'ab', 'c'", "'a', 'bc'"), ("'', 'a'", "'a', ''"), ("'a', 'a'", "'A', 'A'")]),
    (
        "date",
        &[
            ("'infinity', '2000-01-01'", "'-infinity', '2000-01-01'"),
            ("'infinity', 'infinity'", "'5874897-12-31', 'infinity'"),
        ],
    ),
    ("timestamp", &[("'2000-01-01', 'epoch'", "'2000-01-01 01:11:34.967297', 'epoch'")]),
    ("timestamptz", &[("'2000-01-01Z', 'epoch'", "'2000-01-01 01:11:34.967297Z', 'epoch'")]),
];

#[test]
fn values_that_its_own_hashes_confuse_are_told_apart() {
    if Engine::available([Postgres]).is_empty() {
        return;
    }
    let lab = Lab::new();
    for (ty, pairs) in NEAR_MISSES {
        let mut pairs = Vec::from_iter(pairs.iter().map(|(source, target)| (source.to_string(), target.to_string())));
        let values = Vec::from_iter(pairs.iter().map(|pair| pair.0.split(", ").next().unwrap().to_owned()));
        for value in std::collections::BTreeSet::from_iter(values) {
            pairs.push((format!("{value}, NULL"), format!("NULL, {value}")));
            pairs.push((format!("{value}, {value}"), "NULL, NULL".into()));
        }
        for table in ["a", "b"] {
            let row = |(id, (source, target)): (usize, &(String, String))| {
                format!("({id}, {}), ({id} + 100, {source})", if table == "a" { source } else { target })
            };
            let rows = Vec::from_iter(pairs.iter().enumerate().map(row)).join(", ");
            lab.execute(
                Postgres,
                &format!(
                    "DROP TABLE IF EXISTS {table}; CREATE TABLE {table} (id integer PRIMARY KEY, v {ty}, w {ty});
                     INSERT INTO {table} VALUES {rows}"
                ),
            );
        }
        let run = as_local_does(&lab, &lab.config([Postgres; 2], json!({})));
        assert_eq!(run.counts(), [0, 0, pairs.len() as u64], "{ty}");
        assert_eq!(run.fetched("read")[..2], [pairs.len() as u64; 2], "{ty}: the equal rows are cleared");
    }
}
