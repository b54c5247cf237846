//! Every case in tests/cases, on every route that can store it.

use serde_json::json;

use crate::support::Engine::{self, *};
use crate::support::{Case, Lab, merged};

fn check_route(engines: [Engine; 2], strategy: &str) {
    if Engine::available(engines).len() < 2 {
        return;
    }
    let lab = Lab::new();
    let (mut faults, mut checked) = (Vec::new(), 0);
    for (name, case) in Case::tables() {
        let [source, target] = case.pair();
        if !source.fits(engines[0])
            || !target.fits(engines[1])
            || engines.iter().any(|engine| case.skip.contains(&engine.name()))
        {
            continue;
        }
        source.store(&lab, engines[0], "a");
        target.store(&lab, engines[1], "b");
        let run_with =
            |strategy| lab.run(&lab.config(engines, merged(case.settings(), &json!({"strategy": strategy}))));
        let mut run = run_with(strategy);
        if strategy == "pushdown" && case.may_refuse(engines[0]) && run.stdout.contains("cannot give an exact answer") {
            run = run_with("auto");
        }
        faults.extend(case.fault(&run).map(|fault| format!("{name}: {fault}")));
        checked += 1;
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert!(checked > 50, "only {checked} cases ran");
}

macro_rules! routes {
    ($($name:ident: $source:ident, $target:ident, $strategy:literal;)*) => {$(
        #[test]
        fn $name() {
            check_route([$source, $target], $strategy);
        }
    )*};
}

routes! {
    parquet: Parquet, Parquet, "auto";
    duckdb_pushdown: Duckdb, Duckdb, "pushdown";
    postgres_pushdown: Postgres, Postgres, "pushdown";
    mysql_pushdown: Mysql, Mysql, "pushdown";
    sqlite_pushdown: Sqlite, Sqlite, "pushdown";
    postgres_against_parquet: Postgres, Parquet, "auto";
    parquet_against_duckdb: Parquet, Duckdb, "auto";
    sqlite_against_parquet: Sqlite, Parquet, "auto";
    mysql_local: Mysql, Mysql, "local";
    postgres_checksum: Postgres, Postgres, "checksum";
    postgres_mysql_checksum: Postgres, Mysql, "checksum";
    duckdb_postgres_checksum: Duckdb, Postgres, "checksum";
    mysql_sqlite_checksum: Mysql, Sqlite, "checksum";
    sqlite_checksum: Sqlite, Sqlite, "checksum";
}

/// The other routes pair in order. Here the target is reversed.
#[test]
fn parquet_by_hash_and_spilled() {
    let lab = Lab::new();
    let (mut faults, mut by_hash, mut spilled) = (Vec::new(), 0, 0);
    for (name, case) in Case::tables() {
        let [source, mut target] = case.pair();
        if !source.fits(Parquet) || !target.fits(Parquet) || case.skip.contains(&Parquet.name()) {
            continue;
        }
        target.rows.reverse();
        source.store(&lab, Parquet, "a");
        target.store(&lab, Parquet, "b");
        lab.write("veridelta.yaml", lab.config([Parquet; 2], case.settings()).to_string());
        for limit in ["1GB", "1"] {
            let run = lab.veridelta(&["run", "--json", "-v", "--memory-limit", limit]);
            faults.extend(case.fault(&run).map(|fault| format!("{name} within {limit}: {fault}")));
            let pairing = (run.code < 2).then(|| run.pairing());
            by_hash += usize::from(pairing == Some((0, false)));
            spilled += usize::from(pairing.is_some_and(|(_, has_spilled)| has_spilled));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert!(by_hash > 50 && spilled > 50, "only {by_hash} cases paired by hash, and {spilled} spilled");
}

#[test]
fn text_files() {
    let repeated = regex::Regex::new(r"<<(\d+)>>(.*\n)").unwrap();
    let mut faults = Vec::new();
    for (name, case) in Case::text_files() {
        let lab = Lab::new();
        for (file, content) in &case.files {
            let text = repeated.replace_all(
                content.as_str().or(content["text"].as_str()).unwrap(),
                |found: &regex::Captures| {
                    (0..found[1].parse().unwrap())
                        .map(|i: u32| found[2].replace("{i}", &(1000 + i).to_string()))
                        .collect::<String>()
                },
            );
            lab.write(
                file,
                match content["encoding"].as_str() {
                    Some("utf-16") => {
                        [0xfeff].into_iter().chain(text.encode_utf16()).flat_map(u16::to_le_bytes).collect()
                    }
                    Some(label) => {
                        encoding_rs::Encoding::for_label(label.as_bytes()).unwrap().encode(&text).0.into_owned()
                    }
                    None => text.as_bytes().to_vec(),
                },
            );
        }
        let [source, target] = [0, 1].map(|at| json!({"path": case.files.get_index(at).unwrap().0}));
        lab.write("veridelta.yaml", format!("primary_keys: [id]\nsource: {source}\ntarget: {target}\n{}", case.yaml));
        faults.extend(case.fault(&lab.veridelta(&["run", "--json"])).map(|fault| format!("{name}: {fault}")));
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
