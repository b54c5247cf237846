//! Large CSV and JSON files are read in pieces, and rows that both sides write alike are checked once. Neither may
//! change an answer or an error.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::shortcuts::{SHARED, as_plain_path_does};
use crate::support::{Finished, Lab, merged};

/// Enough for three pieces in each format.
const ROWS: usize = 9_000;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Format {
    Csv,
    /// With CRLF, and quoted fields that hold lines which look like rows.
    QuotedCsv,
    JsonLines,
    /// Indented, with arrays of objects that look like rows.
    JsonArray,
}

const FORMATS: [Format; 4] = [Format::Csv, Format::QuotedCsv, Format::JsonLines, Format::JsonArray];

#[derive(Clone, PartialEq)]
struct Row {
    id: usize,
    size: &'static str,
    name: Option<&'static str>,
}

impl Format {
    fn suffix(self) -> &'static str {
        if matches!(self, Self::Csv | Self::QuotedCsv) { "csv" } else { "json" }
    }

    fn record(self, Row { id, size, name }: &Row) -> String {
        let filler = "é€".repeat(50 + id % 7);
        let size_in_json = if size.parse::<f64>().is_ok() { size.to_string() } else { json!(size).to_string() };
        let fields = format!(r#""id": {id}, "size": {size_in_json}, "name": {}, "filler": "{filler}""#, json!(name));
        let name = name.unwrap_or_default();
        match self {
            Self::Csv => format!("{id},{size},{name},{filler}\n"),
            Self::QuotedCsv => format!("{id},{size},{name},\"{filler}\r\n{id},1,a,b\r\n2,1,a,\"\"b\"\"\r\n\"\r\n"),
            Self::JsonLines => format!("{{{fields}}}\n"),
            Self::JsonArray => {
                format!("\n {{\n  {fields},\n  \"more\": [{{\"id\": 1}}, {{\"id\": 2}}, \"}},{{\"]\n }}")
            }
        }
    }

    fn text(self, rows: &[Row]) -> String {
        let records = Vec::from_iter(rows.iter().map(|row| self.record(row)));
        match self {
            Self::Csv | Self::QuotedCsv => format!("id,size,name,filler\n{}", records.concat()),
            Self::JsonLines => records.concat(),
            Self::JsonArray => format!("[{}]", records.join(",")),
        }
    }
}

fn rows(random: &mut Rng) -> Vec<Row> {
    let row = |id| Row {
        id: 2 * id,
        size: random.choice(["1", "20", "300"]).unwrap(),
        name: random.choice([None, Some("a"), Some("a name")]).unwrap(),
    };
    (0..ROWS).map(row).collect()
}

fn config(format: Format) -> Value {
    let side = |name: &str| json!({"path": format!("{name}.{}", format.suffix())});
    json!({"primary_keys": ["id"], "source": side("a"), "target": side("b")})
}

/// Runs a comparison, and requires the answer that it has where an option keeps the sides from sharing any row.
#[track_caller]
fn as_if_unshared(lab: &Lab, config: &Value) -> Finished {
    let mut unshared = config.clone();
    unshared["target"]["options"] = json!({"null_values": ["no row has this"]});
    as_plain_path_does(lab, config, &unshared)
}

/// The added, removed and changed rows, or `None` if a key repeats.
fn expected(source: &[Row], target: &[Row]) -> Option<[u64; 3]> {
    let [old, new] = [source, target].map(|rows| BTreeMap::from_iter(rows.iter().map(|row| (row.id, row))));
    let added = new.keys().filter(|id| !old.contains_key(id)).count();
    let removed = old.keys().filter(|id| !new.contains_key(id)).count();
    let changed = old.iter().filter(|(id, row)| new.get(id).is_some_and(|other| other != *row)).count();
    (old.len() == source.len() && new.len() == target.len()).then(|| [added, removed, changed].map(|rows| rows as u64))
}

fn change(rows: &mut Vec<Row>, random: &mut Rng) {
    let at = random.usize(..rows.len() - 200);
    let some = at..at + random.choice([1, 200]).unwrap();
    match random.u8(..10) {
        0..3 => rows[some].iter_mut().for_each(|row| row.name = Some("A")),
        3..5 => drop(rows.drain(some)),
        5..7 => rows.insert(at, Row { id: rows[at].id | 1, ..rows[at].clone() }),
        7 => rows[at].id = random.usize(..2 * ROWS),
        8 => rows.extend_from_within(some),
        _ => rows.rotate_left(at),
    }
}

#[test]
fn shared_rows_are_counted_and_their_keys_checked() {
    let mut seen = [0; 3];
    for seed in 0..60 {
        let lab = Lab::new();
        let random = &mut Rng::with_seed(seed);
        let format = FORMATS[seed as usize % FORMATS.len()];
        let mut source = rows(random);
        (0..random.usize(..2)).for_each(|_| change(&mut source, random));
        let mut target = source.clone();
        (0..random.usize(..4)).for_each(|_| change(&mut target, random));
        lab.write(&format!("a.{}", format.suffix()), format.text(&source));
        lab.write(&format!("b.{}", format.suffix()), format.text(&target));
        let run = as_if_unshared(&lab, &config(format));
        match expected(&source, &target) {
            Some(counts) => assert_eq!(run.counts(), counts, "{seed}"),
            None => run.assert_error("DataIntegrityError", &[]),
        }
        if run.stderr.contains(SHARED) {
            seen[run.code.min(2) as usize] += 1;
        }
    }
    assert!(seen.iter().all(|runs| *runs >= 5), "matches, drifts and errors: {seen:?}");
}

#[test]
fn shared_rows_keep_their_types_and_rules() {
    let settings = [
        json!({"strict_types": true}),
        json!({"primary_keys": ["id", "size"]}),
        json!({"primary_keys": []}),
        json!({"rules": [{"column_names": ["size"], "absolute_tolerance": 0.6}]}),
        json!({"rules": [{"column_names": ["name"], "treat_null_as_equal": false}]}),
        json!({"rules": [{"column_names": ["name"], "value_map": {"a": "b"}}]}),
        json!({"rules": [{"column_names": ["name"], "cast_to": "Int64"}]}),
        json!({"rules": [{"column_names": ["name"], "rename_to": "filler"}, {"column_names": ["filler"], "rename_to": "name"}]}),
    ];
    for (seed, settings) in (0..48).zip(settings.iter().cycle()) {
        let lab = Lab::new();
        let random = &mut Rng::with_seed(seed);
        let format = random.choice(FORMATS).unwrap();
        let mut sides = [(); 2].map(|()| rows(&mut Rng::with_seed(seed)));
        for _ in 0..2 {
            let at = random.usize(..ROWS);
            let odd = random.choice(["1.5", "word", "99999999999999999999"]).unwrap();
            let odd_sides = random.choice([0..1, 1..2, 0..2]).unwrap();
            sides[odd_sides].iter_mut().for_each(|rows| rows[at].size = odd);
        }
        lab.write(&format!("a.{}", format.suffix()), format.text(&sides[0]));
        lab.write(&format!("b.{}", format.suffix()), format.text(&sides[1]));
        as_if_unshared(&lab, &merged(config(format), settings));
    }
}

#[test]
fn a_fault_among_shared_rows_is_named_with_its_line() {
    for format in FORMATS {
        let lab = Lab::new();
        let rows = rows(&mut Rng::with_seed(1));
        let whole = format.text(&rows);
        let [source, target] = ["a", "b"].map(|name| format!("{name}.{}", format.suffix()));
        lab.write(&source, &whole);
        for row in [1, ROWS / 2, ROWS - 1] {
            let at = whole.find(&format.record(&rows[row])).unwrap();
            let line = format!("line {} ", whole[..at].matches('\n').count() + 1);
            for fault in [&b"x,\"y\"z"[..], b"\xff"] {
                lab.write(&target, [&whole.as_bytes()[..at], fault, &whole.as_bytes()[at..]].concat());
                as_if_unshared(&lab, &config(format)).assert_error("ConnectorError", &[&target, &line]);
            }
        }
    }
}

#[test]
fn the_end_of_a_file_is_always_read() {
    let lab = Lab::new();
    let rows = rows(&mut Rng::with_seed(1));
    let text = Format::Csv.text(&rows);
    lab.write("a.csv", text.trim_end());
    lab.write("b.csv", format!("{}more\n", text.trim_end()));
    assert_eq!(as_if_unshared(&lab, &config(Format::Csv)).counts(), [0, 0, 1]);

    // One of these ends just where a block of the source does.
    lab.write("a.json", Format::JsonArray.text(&rows));
    for kept in ROWS - 40..ROWS {
        lab.write("b.json", Format::JsonArray.text(&rows[..kept]).trim_end_matches(']'));
        lab.run(&config(Format::JsonArray)).assert_error("ConnectorError", &["b.json"]);
    }
}

#[test]
fn the_same_lines_under_another_header_are_other_values() {
    let lab = Lab::new();
    let rows = rows(&mut Rng::with_seed(1));
    let first = Format::Csv.text(&rows);
    let swapped = first.replacen("name,filler", "filler,name", 1);
    lab.write("a.csv", &first);
    lab.write("b.csv", &swapped);
    assert_eq!(as_if_unshared(&lab, &config(Format::Csv)).counts(), [0, 0, ROWS as u64]);

    let later = Format::Csv.text(&Vec::from_iter(rows.iter().map(|row| Row { id: row.id + 2 * ROWS, ..row.clone() })));
    for side in ["a", "b"] {
        lab.write(&format!("{side}-1.csv"), &first);
    }
    lab.write("a-2.csv", &later);
    lab.write("b-2.csv", later.replacen("name,filler", "filler,name", 1));
    let globs = json!({"primary_keys": ["id"], "source": {"path": "a-*.csv"}, "target": {"path": "b-*.csv"}});
    assert_eq!(as_if_unshared(&lab, &globs).counts(), [0, 0, ROWS as u64]);
}

#[test]
fn json_fields_that_first_appear_in_different_pieces_stay_apart() {
    let lab = Lab::new();
    let filler = "x".repeat(500);
    let line = |id: usize| format!("{{\"id\": {id}, \"filler\": \"{filler}\", \"field_{}\": {id}}}\n", id / 1500);
    lab.write("a.json", String::from_iter((0..ROWS).map(line)));
    lab.write("b.json", String::from_iter((ROWS / 2..ROWS).chain(0..ROWS / 2).map(line)));
    assert_eq!(as_if_unshared(&lab, &config(Format::JsonLines)).counts(), [0, 0, 0]);
    lab.write("b.json", String::from_iter((0..ROWS).map(line)).replace("field_4\": 6001", "field_3\": 6001"));
    assert_eq!(as_if_unshared(&lab, &config(Format::JsonLines)).counts(), [0, 0, 1]);
}

#[test]
fn rows_that_hold_thousands_of_seeming_rows_are_read_whole() {
    let lab = Lab::new();
    // Short rows come first, so that the long ones meet guesses.
    let items = |id: usize| if id < 30_000 { 1 } else { 20_000 * (id % 8) };
    let in_json = |id| format!("{{\"id\": {id}, \"items\": [{}{{}}]}}\n", "{\"id\": 1},".repeat(items(id)));
    let in_csv = |id| format!("{id},\"{}{:30}\"\n", "1,2345\n".repeat(items(id)), "");
    let json = String::from_iter((0..30_008).map(in_json));
    let csv = format!("id,items\n{}", String::from_iter((0..30_008).map(in_csv)));
    for (format, text) in [(Format::JsonLines, json), (Format::Csv, csv)] {
        let last_one = text.rfind('1').unwrap();
        lab.write(&format!("a.{}", format.suffix()), &text);
        lab.write(&format!("b.{}", format.suffix()), format!("{}2{}", &text[..last_one], &text[last_one + 1..]));
        let run = as_if_unshared(&lab, &config(format));
        assert_eq!((run.counts(), &run.json()["total_rows_target"]), ([0, 0, 1], &json!(30_008)));
    }
}
