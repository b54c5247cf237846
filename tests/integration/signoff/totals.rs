//! `totals`.

use serde_json::{Value, json};

use super::command;
use crate::reports::assert_fits_schema;
use crate::support::Engine::{self, *};
use crate::support::{Lab, Table, merged};

fn store(lab: &Lab, engine: Engine, name: &str, rows: &[[&str; 4]]) {
    let columns = ["day date", "code nocase", "amount number(12,2)", "big bigint"];
    let columns = columns.map(|column| {
        if engine == Parquet || engine == Postgres { column.replace("nocase", "text") } else { column.into() }
    });
    let rows = rows.iter().map(|row| row.map(|text| (!text.is_empty()).then(|| text.to_owned())).into());
    Table { columns: columns.into(), rows: rows.collect() }.store(lab, engine, name);
}

const HUGE: &str = "9000000000000000000";

/// The first day agrees, though its rows do not. The second is a cent off, and the third's code is in capitals.
fn ledgers(engines: [Engine; 2]) -> (Lab, Value) {
    let lab = Lab::new();
    let source = [
        ["2026-03-01", "a", "0.10", HUGE],
        ["2026-03-01", "a", "0.20", HUGE],
        ["2026-03-02", "a", "5.00", ""],
        ["2026-03-03", "b", "", "1"],
        ["2026-03-03", "b", "", "1"],
        ["", "", "1.00", "1"],
    ];
    let mut target = source;
    (target[0][2], target[1][2], target[2][2], target[3][1]) = ("0.30", "0.00", "5.01", "B");
    store(&lab, engines[0], "a", &source);
    store(&lab, engines[1], "b", &target);
    let config = json!({"source": lab.side(engines[0], "a"), "target": lab.side(engines[1], "b")});
    (lab, merged(config, &json!({"totals": {"by": ["day", "code"], "sum": ["amount", "big"]}})))
}

#[test]
fn every_engine_adds_up_exactly_and_alike() {
    let engines = Engine::available([Parquet, Duckdb, Postgres, Mysql, Sqlite]);
    let neighbours = engines.iter().zip(engines.iter().cycle().skip(1));
    for engines in neighbours.flat_map(|(one, next)| [[*one, *one], [*one, *next]]) {
        let (lab, config) = ledgers(engines);
        let found = lab.run(&config);
        assert_eq!(
            (found.counts(), &found.json()["total_rows_source"]),
            ([1, 0, 2], &json!(4)),
            "{engines:?} {found:?}"
        );
        assert_eq!(found.json()["column_mismatches"], json!({"row_count": 1, "amount": 1, "big": 1}));
        assert!(found.fetched("read").is_empty(), "{found:?}");
        assert_eq!(lab.run(&merged(config.clone(), &json!({"strategy": "local"}))).json(), found.json());
        let rules = json!([{"column_names": ["amount"], "absolute_tolerance": 0.01}, {"column_names": ["code"], "case_insensitive": true}]);
        assert_eq!(lab.run(&merged(config.clone(), &json!({"rules": rules}))).code, 0, "{engines:?}");
        let whole = lab.run(&merged(config.clone(), &json!({"totals": {"sum": ["amount"]}})));
        assert_eq!(
            (whole.counts(), &whole.json()["scope"]),
            ([0, 0, 1], &json!({"totals": {"by": [], "sum": ["amount"]}}))
        );
        let window = json!({"column": "day", "until": "2026-03-02"});
        assert_eq!(
            lab.run(&merged(config, &json!({"totals": {"sum": ["amount"]}, "window": window}))).code,
            0,
            "{engines:?}"
        );
    }
}

#[test]
fn a_bare_count_counts_the_rows_of_every_kind_of_side() {
    let lab = Lab::new();
    let mut pairs = Vec::new();
    for engine in Engine::available([Parquet, Duckdb, Postgres, Mysql, Sqlite]) {
        let row = ["2026-03-01", "a", "1.00", "1"];
        store(&lab, engine, "a", &[row; 3]);
        store(&lab, engine, "b", &[row]);
        pairs.push(["a", "b"].map(|name| lab.side(engine, name)));
    }
    for (extension, header, row) in [("csv", "big\n", "1\n"), ("jsonl", "", "{\"big\": 1}\n")] {
        pairs.push([("a", 3), ("b", 1)].map(|(name, rows)| {
            let path = format!("{name}.{extension}");
            lab.write(&path, header.to_owned() + &row.repeat(rows));
            json!({"path": path})
        }));
    }
    for pair in pairs {
        for shaping in [json!({}), json!({"where": "big = 1"}), json!({"where": "1 = 1"})] {
            let [source, target] = pair.clone().map(|side| merged(side, &shaping));
            for strategy in ["auto", "local"] {
                let config = json!({"source": source, "target": target, "strategy": strategy, "totals": {}});
                let found = lab.run(&config);
                assert_eq!((found.code, found.counts()), (1, [0, 0, 1]), "{config}: {found:?}");
            }
        }
    }
}

#[test]
fn they_work_in_every_output() {
    let (lab, config) = ledgers([Sqlite; 2]);
    let config = merged(config, &json!({"output_path": "out", "output_format": "csv"}));
    assert_fits_schema(&lab, "config", &config);
    let first = command(
        &lab,
        &config,
        "run --html page.html --markdown summary.md --markdown-max-rows 5 --save-baseline all.json",
    );
    super::assert_has(&first.stdout, &["Only totals are compared", "Changed:       2"]);
    super::assert_has(&lab.read("out/changed_rows.csv"), &["row_count_source", "5.01"]);
    assert_eq!(
        ["run --baseline all.json", "validate --schemas", "run --dry-run --scan-summary exhaust_scan_metadata"]
            .map(|line| command(&lab, &config, line).code),
        [0; 3]
    );
    let whole = merged(config, &json!({"totals": {"sum": ["amount"]}}));
    assert_eq!(command(&lab, &whole, "run --html page.html --markdown summary.md --markdown-max-rows 5").code, 1);
    super::assert_has(&lab.read("out/changed_rows.csv"), &["6,6.3,6,6.31,true,false"]);
}

#[test]
fn what_cannot_be_added_up_is_refused_by_name() {
    let lab = Lab::new();
    lab.execute(Sqlite, "CREATE TABLE a (k INT, f REAL, n INT, t TEXT); INSERT INTO a VALUES (1, 0.5, 'many', 'x'); CREATE TABLE b AS SELECT * FROM a");
    let config =
        |settings: Value| merged(json!({"source": lab.side(Sqlite, "a"), "target": lab.side(Sqlite, "b")}), &settings);
    let sum = |name: &str| config(json!({"totals": {"by": ["k"], "sum": [name]}}));
    lab.run(&sum("f")).assert_error("ConfigError", &["'f'", "tolerance"]);
    lab.run(&sum("t")).assert_error("ConfigError", &["'t'", "text"]);
    lab.run(&sum("absent")).assert_error("ConfigError", &["'absent'"]);
    lab.run(&sum("n")).assert_error("DataIntegrityError", &["'n'", "cannot be summed"]);
    lab.run(&config(json!({"totals": {}, "primary_keys": ["k"]})))
        .assert_error("ConfigError", &["primary_keys", "totals"]);
    for (line, word) in [
        ("run --sample-fraction 0.5", "totals"),
        ("suggest", "primary_keys"),
        ("run --by k", "segments"),
        ("run --repair-sql r.sql", "totals"),
        ("run --save-baseline b.json", "`by`"),
    ] {
        command(&lab, &config(json!({"totals": {}})), &format!("{line} --json")).assert_error("ConfigError", &[word]);
    }
}

#[test]
fn a_sum_that_is_not_finite_hides_no_difference() {
    for engine in Engine::available([Parquet, Duckdb, Postgres, Mysql, Sqlite]) {
        let has_nan = ![Mysql, Sqlite].contains(&engine);
        for sides in
            [[["1e308"; 2], ["1.7e308"; 2]], [["NaN", "1"], ["NaN", "1000"]]].into_iter().take(1 + usize::from(has_nan))
        {
            let lab = Lab::new();
            for (name, values) in ["a", "b"].into_iter().zip(sides) {
                let rows = values.map(|value| vec![Some(value.to_owned())]).into();
                Table { columns: vec!["v double".into()], rows }.store(&lab, engine, name);
            }
            let settings = json!({"totals": {"sum": ["v"]}, "default_absolute_tolerance": 0.01});
            let run =
                lab.run(&merged(json!({"source": lab.side(engine, "a"), "target": lab.side(engine, "b")}), &settings));
            assert!(
                run.code == 3 && ["infinite", "overflow"].iter().any(|word| run.stderr.contains(word)),
                "{engine:?} {run:?}"
            );
        }
    }
}

#[test]
fn text_files_may_each_have_columns_of_their_own() {
    let lab = Lab::new();
    lab.write("a.csv", "v,x\n1,a\n2,b\n");
    lab.write("b.csv", "v,y\n2,c\n1,d\n");
    assert_eq!(
        lab.run(&json!({"source": {"path": "a.csv"}, "target": {"path": "b.csv"}, "totals": {"sum": ["v"]}, "unpaired_columns": "warn"})).code,
        0
    );
}

#[test]
fn a_sum_past_the_widest_decimal_is_still_exact() {
    for (engine, digits) in [(Mysql, 65), (Duckdb, 38), (Postgres, 65)] {
        if !engine.is_available() {
            continue;
        }
        let (lab, largest) = (Lab::new(), "9".repeat(digits));
        for (name, small) in [("a", 500), ("b", 7)] {
            // The second group's sum is small, and only passes the limit on its way.
            let rows = format!(
                "(1, '{largest}'), (1, '{small}'), (2, '{largest}'), (2, '{small}'), (2, '-{largest}'), (3, '{largest}'), (3, '1')"
            );
            let table = format!("CREATE TABLE {name} (k INT, v DECIMAL({digits}, 0))");
            lab.execute(engine, &format!("{table}; INSERT INTO {name} VALUES {rows}"));
        }
        let sides = json!({"source": lab.side(engine, "a"), "target": lab.side(engine, "b")});
        let config = merged(sides, &json!({"totals": {"by": ["k"], "sum": ["v"]}}));
        assert_eq!(lab.run(&config).counts(), [0, 0, 2], "{engine:?}");
        if engine != Postgres {
            lab.run(&merged(config.clone(), &json!({"strategy": "pushdown"})))
                .assert_error("ConfigError", &["overflow"]);
        }
        lab.execute(engine, "DELETE FROM a WHERE ABS(v) > 999; DELETE FROM b WHERE ABS(v) > 999");
        assert_eq!(lab.run(&merged(config, &json!({"strategy": "pushdown"}))).counts(), [0, 0, 2], "{engine:?}");
    }
}

#[test]
fn groups_that_outgrow_memory_are_added_up_through_files() {
    const GROUPS: u64 = 60_000;
    let lab = Lab::new();
    // Each group's two rows are far apart in the source, and next to each other in the target.
    let apart = (0..2 * GROUPS).map(|row| format!("k{},{}.25\n", row % GROUPS, row / GROUPS));
    let together = (0..2 * GROUPS).map(|row| format!("k{},{}\n", row / 2, if row == 9 { "0.76" } else { "0.75" }));
    lab.write("a.csv", format!("k,v\n{}", String::from_iter(apart)));
    lab.write("b.csv", format!("k,v\n{}", String::from_iter(together)));
    let config =
        json!({"source": {"path": "a.csv"}, "target": {"path": "b.csv"}, "totals": {"by": ["k"], "sum": ["v"]}});
    let run = command(&lab, &config, "run --json -v --memory-limit 1MB");
    assert_eq!((run.counts(), &run.json()["total_rows_source"]), ([0, 0, 1], &json!(GROUPS)), "{run:?}");
    assert!(run.stderr.contains("through temporary files"), "{run:?}");
}
