//! Random tables and rules give the same result from every engine and strategy, and from a naive
//! comparator. `VERIDELTA_TEST_SEEDS=5000` runs more of them.
//!
//! `generator` draws tables and rules, and `settings` adds the other settings in combination. `naive` and `judge` work
//! out the right answer. The tests here try many rules, and those in `combined` try many settings.

mod combined;
mod generator;
mod judge;
mod naive;
mod settings;

use veridelta::Error;

use self::generator::{Scenario, Sides};
use crate::support::Engine::{self, *};
use crate::support::{Lab, counts, run_within};

/// Rearranges the two sides' rows, of which the target's start shuffled.
type Arrangement = fn(&mut Sides);

const USUAL_SEEDS: u64 = 60;

fn seed_count(usual: u64) -> u64 {
    std::env::var("VERIDELTA_TEST_SEEDS").map_or(usual, |seeds| usual.max(seeds.parse().unwrap()))
}

/// How many of the usual scenarios, tidy and untidy, each engine's pushdown refuses. Its other routes check those.
fn pinned_refusals(engine: Engine, strategy: &str) -> [u64; 2] {
    match (strategy, engine) {
        ("pushdown", Sqlite) => [0, 9],
        ("pushdown", _) => [1, 9],
        _ => [0; 2],
    }
}

fn agrees_with_the_naive_comparator(engines: [Engine; 2], strategy: &str, arrange: Arrangement, memory: Option<u64>) {
    if Engine::available(engines).len() < 2 {
        return;
    }
    let seeds = seed_count(USUAL_SEEDS);
    let lab = Lab::new();
    let (mut refused, mut faults) = ([0; 2], Vec::new());
    for (seed, is_untidy) in (0..seeds).flat_map(|seed| [(seed, false), (seed, true)]) {
        let mut scenario = if is_untidy { Scenario::untidy(seed, engines) } else { Scenario::new(seed, engines) };
        arrange(&mut scenario.rows);
        scenario.table(&scenario.rows, 0).store(&lab, engines[0], "a");
        scenario.table(&scenario.rows, 1).store(&lab, engines[1], "b");
        let config = scenario.config(&lab, engines, strategy);
        let answer = match run_within(&config, memory) {
            Ok(result) => {
                let rows = [&result.added, &result.removed, &result.changed].map(|frame| frame.height() as u64);
                let holds_no_row = result.keys_only && scenario.key_count == 0;
                assert_eq!(rows, if holds_no_row { [0; 3] } else { counts(&result.summary) }, "seed {seed}");
                Some((counts(&result.summary), result.summary.column_mismatches.into_iter().collect()))
            }
            Err(Error::DataIntegrity(_)) => None,
            Err(Error::Config(message))
                if strategy == "pushdown" && message.contains("cannot give an exact answer") =>
            {
                println!("seed {seed}: {message}");
                refused[usize::from(is_untidy)] += u64::from(seed < USUAL_SEEDS);
                continue;
            }
            Err(Error::Config(message))
                if scenario.key_count == 0 && message.contains("every column has a tolerance") =>
            {
                assert!(scenario.window.is_some(), "seed {seed}");
                continue;
            }
            Err(error) => {
                faults.push(format!("seed {seed}: {error}\n{config}"));
                continue;
            }
        };
        let expected = judge::answer(&scenario, judge::Memory::Rows).map(|answer| (answer.counts, answer.mismatches));
        if answer != expected {
            faults.push(format!("seed {seed}: got {answer:?}, not {expected:?}\n{scenario:?}"));
        }
    }
    assert!(faults.is_empty(), "{} faults, such as:\n{}", faults.len(), faults[..faults.len().min(3)].join("\n\n"));
    assert_eq!(refused, pinned_refusals(engines[0], strategy), "refusals among the first {USUAL_SEEDS} scenarios");
}

#[test]
fn counts_from_1970_and_base64() {
    let lab = Lab::new();
    for (engines, strategy) in [([Parquet; 2], "local"), ([Postgres, Parquet], "checksum")] {
        for seed in (0..seed_count(12)).filter(|_| Engine::available(engines).len() == 2) {
            let scenario = Scenario::encoded(seed, engines);
            scenario.table(&scenario.rows, 0).store(&lab, engines[0], "a");
            scenario.table(&scenario.rows, 1).store(&lab, engines[1], "b");
            let answer = match run_within(&scenario.config(&lab, engines, strategy), None) {
                Ok(result) => Some((counts(&result.summary), result.summary.column_mismatches.into_iter().collect())),
                Err(Error::DataIntegrity(_)) => None,
                Err(error) => panic!("seed {seed}: {error}"),
            };
            let expected =
                judge::answer(&scenario, judge::Memory::Rows).map(|answer| (answer.counts, answer.mismatches));
            assert_eq!(answer, expected, "seed {seed}: {scenario:?}");
        }
    }
}

macro_rules! routes {
    ($($name:ident: $source:ident, $target:ident, $strategy:literal;)*) => {$(
        #[test]
        fn $name() {
            agrees_with_the_naive_comparator([$source, $target], $strategy, |_| {}, None);
        }
    )*};
}

routes! {
    polars: Parquet, Parquet, "local";
    duckdb_pushdown: Duckdb, Duckdb, "pushdown";
    postgres_pushdown: Postgres, Postgres, "pushdown";
    mysql_pushdown: Mysql, Mysql, "pushdown";
    sqlite_pushdown: Sqlite, Sqlite, "pushdown";
    postgres_auto: Postgres, Postgres, "auto";
    sqlite_auto: Sqlite, Sqlite, "auto";
    postgres_checksum: Postgres, Postgres, "checksum";
    mysql_postgres_checksum: Mysql, Postgres, "checksum";
    sqlite_duckdb_checksum: Sqlite, Duckdb, "checksum";
    duckdb_mysql_checksum: Duckdb, Mysql, "checksum";
    parquet_postgres_checksum: Parquet, Postgres, "checksum";
    sqlite_parquet_checksum: Sqlite, Parquet, "checksum";
}

#[test]
fn polars_spilled() {
    agrees_with_the_naive_comparator([Parquet; 2], "local", |_| {}, Some(1));
}

#[test]
fn polars_ordered() {
    agrees_with_the_naive_comparator(
        [Parquet; 2],
        "local",
        |sides| sides.iter_mut().for_each(|rows| rows.sort()),
        None,
    );
}

#[test]
fn polars_ordered_until_midway() {
    let arrange: Arrangement = |[source, target]| {
        source.sort();
        target.sort();
        let half = target.len() / 2;
        target[half..].reverse();
    };
    // Within this limit a few rows are read at a time.
    agrees_with_the_naive_comparator([Parquet; 2], "local", arrange, Some(8000));
}
