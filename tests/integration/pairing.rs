//! Rows that pair in order, by hash or through temporary files give the same answer.

use std::collections::BTreeMap;

use fastrand::Rng;
use polars_parquet::write::StatisticsOptions;
use serde_json::{Value, json};
use veridelta::Error;
use veridelta::polars::prelude::*;

use crate::support::{Engine, Finished, Lab, counts, parquet_files, run_within};

#[derive(Debug, Clone, PartialEq)]
struct Row {
    id: i64,
    name: Option<String>,
    size: i64,
}

#[derive(Debug, Clone, Copy)]
enum Order {
    Ascending,
    /// One order on both sides, in which the keys do not ascend.
    Shared,
    /// The target is shuffled from this row on.
    ShuffledFrom(usize),
}

#[derive(Debug, Clone, Copy)]
struct Storage {
    suffix: &'static str,
    rows_per_part: usize,
    has_text_key: bool,
}

/// A target that lacks some rows and has others, singly and in blocks, with a share of its rows changed.
fn sides(random: &mut Rng, rows: i64, changed_share: f32, order: Order) -> [Vec<Row>; 2] {
    let mut ids = Vec::from_iter(-20..rows - 20);
    if let Order::Shared = order {
        random.shuffle(&mut ids);
    }
    let (mut sides, mut gap) = ([Vec::new(), Vec::new()], (0, 0));
    for id in ids {
        if gap.1 == 0 && random.f32() < 0.02 {
            gap = (random.usize(..2), [1, 1, 2, 30][random.usize(..4)]);
        }
        let row = Row { id, name: (id % 5 != 0).then(|| format!("a name of some length {id}")), size: id % 7 };
        let changed = if random.bool() {
            Row { size: 9, ..row.clone() }
        } else {
            Row { name: Some("new".into()), ..row.clone() }
        };
        let target = if random.f32() < changed_share { changed } else { row.clone() };
        for (side, row) in [row, target].into_iter().enumerate().filter(|(side, _)| gap.1 == 0 || *side != gap.0) {
            sides[side].push(row);
        }
        gap.1 -= gap.1.min(1);
    }
    if let Order::ShuffledFrom(start) = order {
        let start = start.min(sides[1].len());
        random.shuffle(&mut sides[1][start..]);
    }
    sides
}

fn store(lab: &Lab, sides: &[Vec<Row>; 2], storage: Storage) -> Value {
    for (side, rows) in ["a", "b"].into_iter().zip(sides) {
        let name = |start: usize| format!("{side}{start:05}.{}", storage.suffix);
        let text_id = |row: &Row| format!("{}{}", if storage.has_text_key { "k" } else { "" }, row.id);
        if storage.suffix == "csv" {
            let line = |row: &Row| format!("{},{},{}\n", text_id(row), row.name.as_deref().unwrap_or(""), row.size);
            for start in (0..rows.len().max(1)).step_by(storage.rows_per_part) {
                let lines = String::from_iter(rows[start..].iter().take(storage.rows_per_part).map(line));
                lab.write(&name(start), format!("id,name,size\n{lines}"));
            }
            continue;
        }
        let ids = match storage.has_text_key {
            true => Column::new("id".into(), Vec::from_iter(rows.iter().map(text_id))),
            false => Column::new("id".into(), Vec::from_iter(rows.iter().map(|row| row.id))),
        };
        let names = Column::new("name".into(), Vec::from_iter(rows.iter().map(|row| row.name.clone())));
        let sizes = Column::new("size".into(), Vec::from_iter(rows.iter().map(|row| row.size)));
        let frame = DataFrame::new(rows.len(), vec![ids, names, sizes]).unwrap();
        parquet_files::write(&lab.path(&name(0)), &frame, storage.rows_per_part, StatisticsOptions::default());
    }
    let [source, target] = ["a", "b"].map(|side| json!({"path": lab.path(&format!("{side}*.{}", storage.suffix))}));
    json!({"primary_keys": ["id"], "source": source, "target": target})
}

fn rows_of(frame: &DataFrame, suffix: &str) -> BTreeMap<i64, Row> {
    let cell = |name: &str, row| {
        let value = frame[name].get(row).unwrap();
        (!value.is_null()).then(|| value.str_value().into_owned())
    };
    let row = |row| Row {
        id: cell("id", row).unwrap().trim_start_matches('k').parse().unwrap(),
        name: cell(&format!("name{suffix}"), row),
        size: cell(&format!("size{suffix}"), row).unwrap().parse().unwrap(),
    };
    (0..frame.height()).map(row).map(|row| (row.id, row)).collect()
}

fn any_setting(random: &mut Rng) -> (Order, Storage, Option<u64>) {
    let orders = [Order::Ascending, Order::Shared, Order::ShuffledFrom(0), Order::ShuffledFrom(random.usize(..300))];
    let storage = Storage {
        suffix: random.choice(["parquet", "csv"]).unwrap(),
        rows_per_part: random.choice([7, 40, 100, 1000]).unwrap(),
        has_text_key: random.bool(),
    };
    (random.choice(orders).unwrap(), storage, random.choice([None, Some(1), Some(50_000)]).unwrap())
}

#[test]
fn every_order_and_limit_finds_the_same_rows() {
    for seed in 0..80 {
        let (lab, random) = (Lab::new(), &mut Rng::with_seed(seed));
        let (setting, changed_share) = (any_setting(random), random.choice([0.0, 0.05, 1.0]).unwrap());
        let sides = sides(random, 300, changed_share, setting.0);
        let config = store(&lab, &sides, setting.1);
        let result = run_within(&config, setting.2).unwrap();
        let counted = lab.run(&config);
        assert_eq!(counted.json()["report_summary"], result.summary.report_summary, "{seed} {setting:?}");

        let [source, target] = sides.map(|rows| BTreeMap::from_iter(rows.into_iter().map(|row| (row.id, row))));
        let filtered = |own: &BTreeMap<i64, Row>, other: &BTreeMap<i64, Row>, is_paired| {
            let mut rows = own.clone();
            rows.retain(|id, row| other.contains_key(id) == is_paired && other.get(id) != Some(row));
            rows
        };
        let expected = [
            (&result.added, "", filtered(&target, &source, false)),
            (&result.removed, "", filtered(&source, &target, false)),
            (&result.changed, "_source", filtered(&source, &target, true)),
            (&result.changed, "_target", filtered(&target, &source, true)),
        ];
        assert_eq!(counts(&result.summary), [0, 1, 2].map(|at| expected[at].2.len() as u64), "{seed} {setting:?}");
        for (frame, suffix, rows) in expected {
            assert_eq!((frame.height(), rows_of(frame, suffix)), (rows.len(), rows), "{seed} {setting:?}");
        }
    }
}

/// A run that shows no values reads again only the columns that explain the hashes.
#[test]
fn a_column_that_differs_on_one_row_among_many_is_counted() {
    for (odd_row, columns_read) in [(None, 1), (Some(0), 2), (Some(500), 2), (Some(995), 2), (Some(999), 2)] {
        let lab = Lab::new();
        for (name, is_target) in [("a", false), ("b", true)] {
            let ids = Vec::from_iter((0..1000).map(|at| if is_target { 999 - at } else { at }));
            let column = |differs: &dyn Fn(i32) -> bool| Vec::from_iter(ids.iter().map(|&id| is_target && differs(id)));
            let (often, once) = (column(&|id| id % 5 == 0), column(&|id| Some(id) == odd_row));
            let frame = df!("id" => &ids, "never" => &ids, "once" => once, "often" => often).unwrap();
            parquet_files::write(&lab.path(&format!("{name}.parquet")), &frame, 25, StatisticsOptions::default());
        }
        let run = lab.run(&lab.config([Engine::Parquet; 2], json!({})));
        let expected = if odd_row.is_some() { json!({"often": 200, "once": 1}) } else { json!({"often": 200}) };
        assert_eq!(run.json()["column_mismatches"], expected);
        assert_eq!(run.counts(), [0, 0, 200 + u64::from(odd_row == Some(999))]);
        assert!(run.stderr.contains(&format!("Read {columns_read} of the compared columns again")), "{run:?}");
    }
}

#[test]
fn a_repeated_key_is_found_wherever_its_rows_are() {
    for seed in 0..80 {
        let (lab, random) = (Lab::new(), &mut Rng::with_seed(seed));
        let (order, storage, limit) = any_setting(random);
        let mut sides = sides(random, 300, 0.05, order);
        let (repeats, is_in_both, side) = (random.usize(1..4), random.bool(), random.usize(..2));
        let rows = sides[0].len().min(sides[1].len());
        for _ in 0..repeats {
            // Just across the edge of a part, at the very end, or anywhere.
            let edge = storage.rows_per_part.min(rows);
            let (from, to) =
                [(edge - 1, edge), (0, rows), (random.usize(..rows), random.usize(..rows))][random.usize(..3)];
            for (_, rows) in sides.iter_mut().enumerate().filter(|(at, _)| is_in_both || *at == side) {
                rows.insert(to, rows[from].clone());
            }
        }
        let cause =
            format!("in the {}: it repeats on {repeats} row", ["source", "target"][side * usize::from(!is_in_both)]);
        match run_within(&store(&lab, &sides, storage), limit) {
            Err(Error::DataIntegrity(message)) if message.contains(&cause) => {}
            other => panic!("{seed} {order:?} {storage:?} {limit:?}: {:?}", other.map(|result| result.summary)),
        }
    }
}

fn lab_with(order: Order) -> Lab {
    let (lab, storage) = (Lab::new(), Storage { suffix: "parquet", rows_per_part: 100, has_text_key: false });
    lab.write("veridelta.yaml", store(&lab, &sides(&mut Rng::with_seed(1), 3000, 0.01, order), storage).to_string());
    lab
}

#[test]
fn each_way_of_pairing_is_taken() {
    let pairing = |order, limit| {
        let (in_order, has_spilled) = lab_with(order).veridelta(&["run", "-v", "--memory-limit", limit]).pairing();
        (in_order.div_ceil(1500), has_spilled)
    };
    assert_eq!(pairing(Order::Ascending, "1GB"), (2, false));
    assert_eq!(pairing(Order::Shared, "1GB"), (2, false));
    assert_eq!(pairing(Order::ShuffledFrom(0), "1GB"), (0, false));
    assert_eq!(pairing(Order::ShuffledFrom(0), "100kB"), (0, true));
    assert_eq!(pairing(Order::ShuffledFrom(1000), "100 KiB"), (1, true));
}

#[test]
fn temporary_files_are_never_left_and_a_full_disk_is_an_error() {
    let lab = lab_with(Order::ShuffledFrom(0));
    std::fs::create_dir(lab.path("temporary")).unwrap();
    let run = |setup: &str| {
        let script = format!("{setup} exec \"$0\" run -v --json --memory-limit 100kB");
        let mut shell = std::process::Command::new("sh");
        shell.args(["-c", &script, env!("CARGO_BIN_EXE_veridelta")]).current_dir(lab.path(""));
        Finished::from(shell.env("TMPDIR", lab.path("temporary")).output().unwrap())
    };
    assert!(run("").pairing().1);
    run("trap '' XFSZ; ulimit -f 8;").assert_error("ConnectorError", &["temporary", "Free some space"]);
    // The signal kills it in the middle of a write.
    assert_eq!(run("ulimit -c 0; ulimit -f 8;").code, -1);
    assert_eq!(lab.list("temporary"), [""; 0]);
}

#[test]
fn rows_from_a_database_overflow_to_a_temporary_file() {
    let lab = Lab::new();
    let table = |name, change| {
        let ids = "WITH RECURSIVE ids (id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM ids WHERE id < 3000)";
        let columns = Vec::from_iter((0..200).map(|at| format!("printf('%.60c', 'x') AS c{at}"))).join(", ");
        format!("CREATE TABLE {name} AS {ids} SELECT id, {change} AS size, {columns} FROM ids ORDER BY id % 1000, id;")
    };
    lab.execute(Engine::Sqlite, &(table("a", "0") + &table("b", "id = 2999")));
    lab.write("veridelta.yaml", lab.config([Engine::Sqlite; 2], json!({"strategy": "local"})).to_string());
    let run = |folder| {
        Finished::from(
            lab.command(&["run", "--json", "--memory-limit", "1GB"]).env("TMPDIR", lab.path(folder)).output().unwrap(),
        )
    };
    assert_eq!(run("").json()["column_mismatches"], json!({"size": 1}));
    run("missing").assert_error("ConnectorError", &["missing", "set TMPDIR"]);
}

#[test]
fn a_limit_must_be_a_size() {
    for limit in ["0", "lots", "2 gigs", "-1GB", ""] {
        let run = Lab::new().veridelta(&["run", &format!("--memory-limit={limit}")]);
        assert!(run.code == 2 && run.stderr.contains("such as 2GB"), "{run:?}");
    }
}

#[test]
fn a_row_group_of_over_a_million_rows_is_read_in_parts() {
    let (lab, rows) = (Lab::new(), (1 << 20) + 50);
    let changed = [0, (1 << 20) - 1, 1 << 20, rows - 1];
    for (name, step) in [("a", 0), ("b", 1)] {
        let sizes = Vec::from_iter((0..rows).map(|id| id % 7 + step * i32::from(changed.contains(&id))));
        write_parquet(&lab, &format!("{name}.parquet"), df!("id" => Vec::from_iter(0..rows), "size" => sizes).unwrap());
    }
    // Under this limit no part stays in memory, so the changed rows are read again.
    let config = lab.config([Engine::Parquet; 2], json!({}));
    let found = run_within(&config, Some(100 << 20)).unwrap().get_mismatches("size").unwrap();
    let sizes = |step| changed.map(|id| id % 7 + step);
    assert_eq!(found, df!("id" => changed, "size_source" => sizes(0), "size_target" => sizes(1)).unwrap());
}

/// As one row group, with no statistics.
fn write_parquet(lab: &Lab, name: &str, frame: DataFrame) {
    parquet_files::write(&lab.path(name), &frame, frame.height(), StatisticsOptions::empty());
}

#[test]
fn a_footer_that_declares_too_few_rows_is_refused() {
    let lab = Lab::new();
    write_parquet(&lab, "a.parquet", df!("id" => Vec::from_iter(0..36)).unwrap());
    write_parquet(&lab, "b.parquet", df!("id" => Vec::from_iter(0..37)).unwrap());
    let mut bytes = std::fs::read(lab.path("b.parquet")).unwrap();
    let footer = bytes.len() - 8 - u32::from_le_bytes(bytes[bytes.len() - 8..][..4].try_into().unwrap()) as usize;
    // In Thrift, 37 as the next field: of the file, of the column, and of the row group.
    let counts = Vec::from_iter((footer..bytes.len() - 1).filter(|&at| bytes[at..][..2] == [0x16, 2 * 37]));
    assert_eq!(counts.len(), 3);
    [counts[0], counts[2]].into_iter().for_each(|at| bytes[at + 1] = 2 * 36);
    lab.write("b.parquet", bytes);
    lab.run(&lab.config([Engine::Parquet; 2], json!({}))).assert_error("ConnectorError", &["number of rows"]);
}

#[test]
fn a_file_whose_column_has_no_type_leaves_the_others_values_alone() {
    let (lab, far) = (Lab::new(), DataType::Datetime(TimeUnit::Milliseconds, None));
    let frame = |ids: &[i32], at: &[Option<i64>], dtype: &DataType, size: i32| {
        let at = Series::new("at".into(), at).cast(dtype).unwrap();
        df!("id" => ids, "at" => at, "size" => vec![size; ids.len()]).unwrap()
    };
    write_parquet(&lab, "a1.parquet", frame(&[1], &[Some(1 << 62)], &far, 0));
    write_parquet(&lab, "a2.parquet", frame(&[2], &[None], &DataType::Null, 0));
    write_parquet(&lab, "b.parquet", frame(&[1, 2], &[Some(1 << 62), None], &far, 1));
    let run = lab.run(&lab.config([Engine::Parquet; 2], json!({"source": {"path": "a?.parquet"}})));
    assert_eq!(run.json()["column_mismatches"], json!({"size": 2}));
}

/// Lines are hashed as they are written only where the same text means the same on both sides.
#[test]
fn the_same_line_can_hold_other_values() {
    let changed = |source: &str, target: &str, options: Value| {
        let lab = Lab::new();
        lab.write("a.csv", source);
        lab.write("b.csv", target);
        let [source, target] = [json!({"path": "a.csv"}), json!({"path": "b.csv", "options": options})];
        lab.run(&json!({"primary_keys": ["id"], "source": source, "target": target})).counts()[2]
    };
    assert_eq!(changed("id,a,b\n1,x,y\n", "id,a,b\n1,\"x\",y\n", json!({})), 0);
    assert_eq!(changed("id,a,b\n1,x,y\n", "id,b,a\n1,x,y\n", json!({})), 1);
    assert_eq!(changed("id,a,b\n1,x;y,z\n", "id;a;b\n1;x;y,z\n", json!({})), 1);
    assert_eq!(changed("id,a\n1,x\n2,y\n", "id,a\n1,x\n2,y\n", json!({"null_values": ["x"]})), 1);
    assert_eq!(changed("id,a\n1,\"x\"\n", "id,a\n1,\"x\"\n", json!({"quote_char": null})), 1);
    assert_eq!(changed("id;a\n1;1.234\n", "id;a\n1;1.234\n", json!({"decimal_comma": true})), 1);
}

#[test]
fn duckdb_takes_the_limit_too() {
    if Engine::available([Engine::Duckdb]).is_empty() {
        return;
    }
    let lab = Lab::new();
    let table = |name| format!("CREATE VIEW {name} AS SELECT 1 AS id");
    lab.execute(Engine::Duckdb, &format!("{}, '286.1 MiB' AS most", table("a")));
    lab.execute(Engine::Duckdb, &format!("{}, current_setting('memory_limit') AS most", table("b")));
    lab.write("veridelta.yaml", lab.config([Engine::Duckdb; 2], json!({})).to_string());
    let [limited, unlimited] = [&["run", "--memory-limit", "400MB"][..], &["run"]].map(|run| lab.veridelta(run).code);
    assert_eq!((limited, unlimited), (0, 1));
}
