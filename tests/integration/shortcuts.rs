//! Each way to skip work on equal data gives the answer of the plain path, errors included.

use fastrand::Rng;
use polars_parquet::write::StatisticsOptions;
use serde_json::{Value, json};
use veridelta::polars::prelude::*;

use crate::formats::files;
use crate::support::{Finished, Lab, Python, merged, parquet_files};

pub const SHARED: &str = "in parts that both sides store alike";
const BLOCK: usize = 20;

#[derive(Clone)]
struct Row {
    id: i64,
    name: Option<String>,
    size: f64,
}

fn write(lab: &Lab, name: &str, rows: &[Row]) {
    let columns = vec![
        Column::new("id".into(), Vec::from_iter(rows.iter().map(|row| row.id))),
        Column::new("name".into(), Vec::from_iter(rows.iter().map(|row| row.name.clone()))),
        Column::new("size".into(), Vec::from_iter(rows.iter().map(|row| row.size))),
    ];
    let frame = DataFrame::new(rows.len(), columns).unwrap();
    parquet_files::write(&lab.path(name), &frame, BLOCK, StatisticsOptions::default());
}

fn block(random: &mut Rng, number: usize) -> Vec<Row> {
    let row = |id: usize| Row {
        id: id as i64,
        name: random.choice([None, Some("a"), Some("7"), Some("a name that is not short")]).unwrap().map(Into::into),
        size: random.choice([0.0, 1.5, f64::NAN]).unwrap(),
    };
    let mut rows = Vec::from_iter((number * BLOCK..(number + 1) * BLOCK).map(row));
    if random.u8(..4) == 0 {
        random.shuffle(&mut rows);
    }
    rows
}

/// Runs a comparison, and requires the answer that it has where a `where` has each side's rows copied first.
#[track_caller]
fn as_copies_do(lab: &Lab, config: &Value) -> Finished {
    let mut copied = config.clone();
    for side in ["source", "target"] {
        copied[side]["where"] = json!("id = id");
    }
    as_plain_path_does(lab, config, &copied)
}

/// Runs a comparison, and requires the answer of one that is the same but for sharing nothing.
#[track_caller]
pub fn as_plain_path_does(lab: &Lab, config: &Value, unshared: &Value) -> Finished {
    let run = lab.run(config);
    let plain = lab.run(unshared);
    assert!(!plain.stderr.contains(SHARED), "{plain:?}");
    let findings = |run: &Finished| {
        let json = run.json();
        let names = ["total_rows_source", "total_rows_target", "added_count", "removed_count", "changed_count"];
        (run.code, names.map(|name| json[name].clone()), json["column_mismatches"].clone(), json["error"].clone())
    };
    assert_eq!(findings(&run), findings(&plain), "{config}\n{run:?}");
    run
}

#[test]
fn parts_that_are_stored_alike_are_judged_as_any_others() {
    let mut seen = [0; 3];
    for seed in 0..120 {
        let lab = Lab::new();
        let random = &mut Rng::with_seed(seed);
        let mut source = Vec::from_iter((0..6).map(|number| block(random, number)));
        if random.u8(..8) == 0 {
            source[random.usize(..6)][3].id = random.i64(..6 * BLOCK as i64).rem_euclid(6 * BLOCK as i64);
        }
        let mut target = source.clone();
        for _ in 0..random.usize(..4) {
            let at = random.usize(..target.len());
            let row = random.usize(..BLOCK);
            match random.u8(..8) {
                0 => target[at][row].size += 0.25,
                1 => target[at].iter_mut().for_each(|row| row.size += 0.25),
                2 => target[at][row].name = Some("A".into()),
                3 => target[at][row].id = random.i64(0..8 * BLOCK as i64),
                4 => drop(target.remove(at)),
                5 => target.push(block(random, 7)),
                6 => target.push(target[at].clone()),
                _ => random.shuffle(&mut target),
            }
        }
        write(&lab, "a.parquet", &source.concat());
        write(&lab, "b.parquet", &target.concat());
        let settings = [
            json!({}),
            json!({"output_path": "out"}),
            json!({"rules": [{"column_names": ["size"], "absolute_tolerance": 0.3}]}),
            json!({"rules": [{"column_names": ["name"], "case_insensitive": true}]}),
            json!({"rules": [{"column_names": ["name"], "treat_null_as_equal": false}]}),
            json!({"rules": [{"column_names": ["name"], "value_map": {"a": "b"}}]}),
            json!({"rules": [{"column_names": ["name"], "cast_to": "Int64"}]}),
        ];
        let sides = json!({"primary_keys": ["id"], "source": {"path": "a.parquet"}, "target": {"path": "b.parquet"}});
        let run = as_copies_do(&lab, &merged(sides, &random.choice(settings).unwrap()));
        if run.stderr.contains(SHARED) {
            seen[run.code.min(2) as usize] += 1;
        }
    }
    assert!(seen.iter().all(|runs| *runs >= 5), "matches, drifts and errors: {seen:?}");
}

#[test]
fn the_same_damage_on_both_sides_is_no_match() {
    let lab = Lab::new();
    write(&lab, "whole.parquet", &block(&mut Rng::with_seed(1), 0));
    let mut bytes = std::fs::read(lab.path("whole.parquet")).unwrap();
    let last_zstd_frame = bytes.windows(4).rposition(|mark| mark == [0x28, 0xb5, 0x2f, 0xfd]).unwrap();
    bytes[last_zstd_frame] = 0;
    lab.write("a.parquet", &bytes);
    lab.write("b.parquet", &bytes);
    files(&lab, "a.parquet", "b.parquet").assert_error("ConnectorError", &["damaged"]);
}

#[test]
fn an_infinite_date_that_is_read_in_bulk_is_still_written_as_text() {
    let lab = Lab::new();
    for (name, day) in [("a.parquet", i32::MAX), ("b.parquet", 0)] {
        let days = Int32Chunked::from_vec("day".into(), vec![day]).into_date().into_column();
        let frame = DataFrame::new(1, vec![Column::new("id".into(), [1]), days]).unwrap();
        parquet_files::write(&lab.path(name), &frame, BLOCK, StatisticsOptions::default());
    }
    let sides = json!({"primary_keys": ["id"], "source": {"path": "a.parquet"}, "target": {"path": "b.parquet"}});
    assert_eq!(lab.run(&merged(sides, &json!({"output_path": "out"}))).counts(), [0, 0, 1]);
    let changed = parquet_files::read(&lab.path("out/changed_rows.parquet"));
    assert_eq!(changed["day_source"].get(0).unwrap(), AnyValue::String("infinity"));
}

#[test]
fn any_two_versions_of_a_lake_table_differ_as_their_rows_do() {
    let Some(python) = Python::with_writers() else { return };
    let lab = Lab::new();
    python.run_in(&lab, "make_delta.py", &["delta"]);
    let made = python.run_in(&lab, "make_iceberg.py", &[&format!("file://{}", lab.path("iceberg").display())]);
    let made: Value = serde_json::from_str(&made).unwrap();
    let mut histories = Vec::new();
    for name in ["orders", "vectors", "mapped"] {
        let commits =
            lab.list(&format!("delta/{name}/_delta_log")).iter().filter(|name| name.ends_with(".json")).count();
        let side = |version| json!({"type": "delta", "table_uri": format!("delta/{name}"), "version": version});
        histories.push(Vec::from_iter((0..commits).map(side)));
    }
    for name in ["orders", "deletes", "nested"] {
        let metadata = std::fs::read(made[name].as_str().unwrap().trim_start_matches("file://")).unwrap();
        let metadata: Value = serde_json::from_slice(&metadata).unwrap();
        let side = |own: &Value| json!({"type": "iceberg", "table_uri": made[name], "snapshot_id": own["snapshot-id"]});
        histories.push(Vec::from_iter(metadata["snapshots"].as_array().unwrap().iter().map(side)));
    }
    let mut shared = 0;
    for history in histories {
        for (at, source) in history.iter().enumerate() {
            for target in history[at + 1..].iter().take(2) {
                let run = as_copies_do(&lab, &json!({"primary_keys": ["id"], "source": source, "target": target}));
                shared += usize::from(run.stderr.contains(SHARED));
            }
        }
    }
    assert!(shared >= 5, "{shared}");
}

#[test]
fn plain_lines_are_typed_and_checked_as_quoted_ones_are() {
    let usual = ["12", "1.25", "true", "2026-03-01", "2026-03-01 10:00:00", "word", ""];
    let odd =
        ["012", "1.250", "-3", "99999999999999999999", "TRUE", "2026-02-30", "2026-03-01T10:00:00Z", "", "a,b", "\n"];
    for seed in 0..60 {
        let lab = Lab::new();
        let random = &mut Rng::with_seed(seed);
        let ending = random.choice(["\n", "\r\n"]).unwrap();
        let mut runs = Vec::new();
        let mut rows = vec![usual.to_vec(); 1500];
        for side in ["a", "b"] {
            for _ in 0..random.usize(..3) {
                rows[random.usize(..1500)][random.usize(..usual.len())] = random.choice(odd).unwrap();
            }
            for (folder, quote) in [("plain", ""), ("quoted", "\"")] {
                let line = |(id, row): (usize, &Vec<&str>)| format!("{quote}{id}{quote},{}{ending}", row.join(","));
                let lines = String::from_iter(rows.iter().enumerate().map(line));
                lab.write(&format!("{folder}-{side}.csv"), format!("id,a,b,c,d,e,f,g{ending}{lines}"));
            }
        }
        for folder in ["plain", "quoted"] {
            let run = files(&lab, &format!("{folder}-a.csv"), &format!("{folder}-b.csv"));
            let described = ["a", "b"].map(|side| {
                let contract = lab.veridelta(&["contract", "infer", &format!("{folder}-{side}.csv")]);
                (contract.stdout + &contract.stderr).replace(folder, "")
            });
            // Where both files have a fault, either may be named.
            let findings = (run.code < 2).then(|| run.json().to_string().replace(folder, ""));
            runs.push((run.code, findings, described));
        }
        assert_eq!(runs[0], runs[1], "{seed}");
    }
}

#[test]
fn a_json_row_is_read_whole_wherever_the_file_is_cut_into_stretches() {
    let lab = Lab::new();
    let row = r#"{"id": 1, "n": -1.5e+3, "t": true, "z": null, "é": "\u00e9é\"", "l": [1.25, {"a": "]"}]}"#;
    lab.write("whole.json", row);
    for before in 0..row.len() + 3 {
        lab.write("cut.json", format!("{}[{row}]", " ".repeat((1 << 18) - before)));
        assert_eq!(files(&lab, "whole.json", "cut.json").code, 0, "{before}");
    }
    lab.write("long.json", format!(r#"{{"id": 1, "n": 1{}}}"#, "e".repeat(1 << 20)));
    files(&lab, "whole.json", "long.json").assert_error("ConnectorError", &["line 1"]);
    for broken in [
        "[{\"id\": 1},\n]",
        "[{\"id\": 1}\n{\"id\": 2}]",
        "[{\"id\": 1}\n",
        "{\"id\": 1}\n,{\"id\": 2}",
        "{\n\"id\": 1",
    ] {
        lab.write("broken.json", broken);
        files(&lab, "whole.json", "broken.json").assert_error("ConnectorError", &["broken.json", "line 2"]);
    }
}
