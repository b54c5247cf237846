//! What `auto` takes, and what it spends on hints.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::time::Duration;

use serde_json::{Value, json};

use super::total;
use crate::support::Engine::{self, *};
use crate::support::{Finished, Lab};

const ROWS: u64 = 30_000;

/// Two tables of long rows, of which the second has one in so many changed.
fn pair(engines: [Engine; 2], one_in: u64) -> Option<(Lab, Value)> {
    let lab = (Engine::available(engines).len() == 2).then(Lab::new)?;
    for (engine, table, v) in [
        (engines[0], "a", "i".to_owned()),
        (engines[1], "b", format!("CASE WHEN i % {one_in} = 0 THEN i + 1 ELSE i END")),
    ] {
        let filler = "x".repeat(200);
        let rows = engine.series(ROWS);
        lab.execute(
            engine,
            &format!(
                "CREATE TABLE {table} (id INTEGER PRIMARY KEY, v INTEGER, filler VARCHAR(200));
                 INSERT INTO {table} SELECT i, {v}, '{filler}' FROM ({rows}) AS s"
            ),
        );
    }
    let config = lab.config(engines, json!({}));
    Some((lab, config))
}

/// A relay to a port on this machine, which carries at most 400 KB a second.
fn slow_link(port: u16) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let own = listener.local_addr().unwrap().port();
    let carry = |mut from: TcpStream, mut to: TcpStream| {
        std::thread::spawn(move || {
            let mut buffer = [0; 4000];
            while let Ok(length @ 1..) = from.read(&mut buffer) {
                std::thread::sleep(Duration::from_micros(length as u64 * 5 / 2));
                _ = to.write_all(&buffer[..length]);
            }
            _ = to.shutdown(Shutdown::Both);
        })
    };
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let server = TcpStream::connect(("127.0.0.1", port)).unwrap();
            carry(client.try_clone().unwrap(), server.try_clone().unwrap());
            carry(server, client);
        }
    });
    own
}

fn run_with(lab: &Lab, config: &Value, arguments: &[&str]) -> Finished {
    lab.write("veridelta.yaml", config.to_string());
    lab.veridelta(&[&["run", "--json", "-v"], arguments].concat())
}

#[test]
fn a_slow_link_is_spared_the_rows() {
    let Some((lab, mut config)) = pair([Postgres, Mysql], 10_000) else { return };
    let mut uri = lab.uri(Postgres);
    uri.set_port(Some(slow_link(uri.port().unwrap()))).unwrap();
    config["source"]["uri"] = json!(uri.as_str());
    let run = run_with(&lab, &config, &[]);
    assert_eq!(run.counts(), [0, 0, 3]);
    assert!(run.stderr.contains("Strategy: checksum") && run.stderr.contains("by their first rows"), "{run:?}");
    assert!(total(&run, "timing") + total(&run, "read") < ROWS / 10, "{run:?}");
}

#[test]
fn tables_past_the_memory_limit_are_not_read_and_a_named_checksum_is_not_timed() {
    let Some((lab, config)) = pair([Postgres, Mysql], 10_000) else { return };
    let limited = run_with(&lab, &config, &["--memory-limit", "2MB"]);
    assert_eq!(limited.counts(), [0, 0, 3]);
    assert!(limited.stderr.contains("Strategy: checksum") && limited.stderr.contains("memory limit"), "{limited:?}");
    let named = run_with(&lab, &config, &["--strategy", "checksum"]);
    assert_eq!((named.counts(), total(&named, "timing")), ([0, 0, 3], 0));
}

#[test]
fn a_value_that_cannot_be_read_is_still_compared_in_place() {
    let Some((lab, config)) = pair([Mysql; 2], 10_000) else { return };
    // MySQL refuses half of a surrogate pair, where MariaDB stores it.
    if !lab.query(Mysql, "SELECT VERSION()")[0].contains("MariaDB") {
        return;
    }
    lab.execute(Mysql, "ALTER TABLE a CONVERT TO CHARSET utf8mb4; ALTER TABLE b CONVERT TO CHARSET utf8mb4");
    for id in [ROWS, 1] {
        for table in ["a", "b"] {
            lab.execute(Mysql, &format!("UPDATE {table} SET filler = x'eda080' WHERE id = {id}"));
        }
        lab.execute(Mysql, &format!("UPDATE b SET v = {ROWS} WHERE id = {ROWS}"));
        let run = run_with(&lab, &config, &["--quiet"]);
        assert_eq!(run.counts(), [0, 0, 2], "{run:?}");
        assert!(id == ROWS || run.stderr.contains("starts again"), "{run:?}");
    }
}

#[test]
fn sqlite_is_read_on_two_connections_only_where_they_must_see_the_same_rows() {
    let (lab, config) = pair([Sqlite; 2], 10_000).unwrap();
    for (mode, connections) in [("delete", 2), ("wal", 1)] {
        lab.execute(Sqlite, &format!("PRAGMA journal_mode = {mode}"));
        let run = run_with(&lab, &config, &[]);
        assert_eq!(run.counts(), [0, 0, 3]);
        assert!(run.stderr.contains("Strategy: local, because reading SQLite is faster"), "{run:?}");
        assert_eq!(run.stderr.matches("Connected to").count(), connections, "{run:?}");
    }
}

#[test]
fn hints_take_one_join_whose_result_is_small_whatever_the_drift() {
    for engine in [Postgres, Duckdb] {
        for one_in in [1000, 15, 14, 1] {
            let Some((lab, config)) = pair([engine; 2], one_in) else { continue };
            let run = run_with(&lab, &config, &[]);
            assert_eq!(run.counts(), [0, 0, ROWS / one_in]);
            assert!(matches!(run.fetched("join")[..], [..=2001]), "{run:?}");
            assert!(run.stderr.contains("hint: Column 'v' is higher in the target"), "{run:?}");
        }
    }
}
