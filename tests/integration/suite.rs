//! `veridelta suite`.

use std::io::copy;
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use crate::reports::assert_fits_schema;
use crate::results_table::rows;
use crate::support::Engine::{self, *};
use crate::support::{Finished, Lab, Python, merged};

pub fn suite(lab: &Lab, config: &Value, flags: &[&str]) -> Finished {
    lab.write("veridelta.yaml", config.to_string());
    lab.veridelta(&[&["suite"], flags].concat())
}

pub fn statuses(run: &Finished) -> Vec<String> {
    let status = |one: &Value| format!("{} {}", one["name"].as_str().unwrap(), one["status"].as_str().unwrap());
    run.json()["comparisons"].as_array().unwrap_or_else(|| panic!("{run:?}")).iter().map(status).collect()
}

fn entry(name: &str, source: &str, target: &str) -> Value {
    json!({"name": name, "source": {"table": source}, "target": {"table": target}})
}

/// One comparison matches, one drifts and one has no table.
fn mixed(lab: &Lab) -> Value {
    lab.execute(Sqlite, "CREATE TABLE c AS SELECT * FROM a");
    let comparisons = [entry("same", "a", "c"), entry("../<b>&\"|", "a", "b"), entry("gone", "a", "absent")];
    lab.config([Sqlite; 2], json!({"comparisons": comparisons}))
}

#[test]
fn the_exit_code_is_the_worst_of_those_selected() {
    let lab = Lab::drifting(Sqlite);
    let config = mixed(&lab);
    let run = suite(&lab, &config, &["--json"]);
    assert_eq!(
        (run.code, statuses(&run)),
        (3, ["same match", "../<b>&\"| drift", "gone failed"].map(String::from).into())
    );
    assert_eq!(run.json()["comparisons"][1]["summary"]["changed_count"], 2);
    assert_fits_schema(&lab, "suite", &run.json());
    assert_fits_schema(&lab, "suite-config", &config);
    assert_eq!(["same", "s*,..*", "gon?"].map(|names| suite(&lab, &config, &["--select", names]).code), [0, 1, 3]);
    suite(&lab, &config, &["--json", "--select", "same,smae"]).assert_error("ConfigError", &["'smae'"]);
    lab.veridelta(&["run", "--json"]).assert_error("ConfigError", &["veridelta suite"]);
}

#[test]
fn exclude_leaves_out_comparisons_and_says_so() {
    let lab = Lab::drifting(Sqlite);
    let config = mixed(&lab);
    assert_eq!(suite(&lab, &config, &["--html", "index.html"]).code, 3);
    let pages = lab.list("index_reports");
    let run = suite(&lab, &config, &["--json", "--html", "index.html", "--select", "same,..*", "--exclude", "..*"]);
    assert_eq!((run.code, statuses(&run)), (0, vec!["same match".into()]));
    let left_out = &run.json()["left_out"];
    assert_eq!([&left_out["unselected"], &left_out["excluded_by_flag"]], [&json!(["gone"]), &json!(["../<b>&\"|"])]);
    assert!(lab.read("index.html").contains("Left out 1 comparison, by --exclude"));
    assert_eq!(lab.list("index_reports"), pages, "an excluded comparison keeps its page");
    assert_eq!(lab.veridelta(&["validate", "--schemas", "--exclude", "gone"]).code, 0);
    assert_eq!(lab.veridelta(&["suggest", "--exclude", "gone"]).code, 0);
    suite(&lab, &config, &["--json", "--exclude", "gnoe"]).assert_error("ConfigError", &["--exclude 'gnoe'"]);
    suite(&lab, &config, &["--json", "--exclude", "*"]).assert_error("ConfigError", &["nothing to compare"]);
    lab.write("veridelta.yaml", lab.config([Sqlite; 2], json!({})).to_string());
    lab.veridelta(&["suggest", "--json", "--exclude", "a"]).assert_error("ConfigError", &["--exclude"]);
}

#[test]
fn where_narrows_both_sides_within_their_own_filters() {
    let lab = Lab::new();
    lab.execute(Sqlite, "CREATE TABLE a (id INT, n INT); INSERT INTO a VALUES (1, 1), (2, 2), (3, 3)");
    lab.write("b.csv", "id,n\n1,0\n2,2\n3,0\n");
    let own = "id = 1 OR id = 2 -- the settled ones";
    let comparisons = json!([{"name": "a", "source": {"where": own}, "target": {"path": "b.csv", "where": own}}]);
    let config = lab.config([Sqlite; 2], json!({"comparisons": comparisons}));
    let run = suite(&lab, &config, &["--json", "--where", "id > 1"]);
    assert_eq!((run.code, &run.json()["comparisons"][0]["summary"]["total_rows_target"]), (0, &json!(1)), "{run:?}");
    assert_eq!(["id < 3", "id > 2", " "].map(|filter| suite(&lab, &config, &["--where", filter]).code), [1, 3, 2]);
}

#[test]
fn the_comment_holds_values_only_where_they_are_asked_for_and_may_leave() {
    let lab = Lab::new();
    lab.execute(Sqlite, "CREATE TABLE a (id INT, s TEXT); CREATE TABLE b (id INT, s TEXT)");
    lab.execute(Sqlite, "INSERT INTO a VALUES (1, 'private'); INSERT INTO b VALUES (1, 'PRIVATE')");
    let comment = |settings: Value, flags: &[&str]| {
        let config = lab.config([Sqlite; 2], merged(settings, &json!({"comparisons": [{"name": "a"}]})));
        let run = suite(&lab, &config, &[&["--markdown", "c.md"], flags].concat());
        assert!(run.code == 1 && run.stdout.contains("Drifting columns") && run.stdout.contains("  s (1)"), "{run:?}");
        lab.read("c.md")
    };
    let asked = ["--markdown-max-rows", "5"];
    assert!(comment(json!({}), &asked).contains("| `1` | `s` | `'private'` | `'PRIVATE'` |"));
    assert!(comment(json!({"strategy": "pushdown", "pushdown_sample_rows": 1}), &asked).contains("'private'"));
    let unasked = [comment(json!({}), &[]), comment(json!({}), &["--show-values"])];
    assert!(unasked.iter().all(|text| text.contains("**Hint:**")), "{unasked:?}");
    for text in unasked.into_iter().chain([comment(json!({"strategy": "pushdown"}), &asked)]) {
        assert!(!text.to_lowercase().contains("private"), "{text}");
    }
}

#[test]
fn the_index_states_a_missing_column_once() {
    let lab = Lab::new();
    lab.execute(Sqlite, "CREATE TABLE a (id INT, n INT, \"`<fax>`\" TEXT); CREATE TABLE b (id INT, n INT)");
    let config = lab.config([Sqlite; 2], json!({"comparisons": [{"name": "a"}]}));
    for flags in [&[][..], &["--structure"]] {
        assert_eq!(suite(&lab, &config, &[&["--html", "index.html"], flags].concat()).code, 1);
        let index = lab.read("index.html");
        assert_eq!(index.matches("fax").count(), 1, "{index}");
        assert_eq!(index.matches("&#x60;").count(), 2, "only the name has backticks: {index}");
        assert!(index.contains("&#x60;&lt;fax&gt;&#x60;") && index.contains("<code>rename_to</code>"), "{index}");
    }
}

#[test]
fn every_output_has_every_comparison_and_names_stay_text() {
    let lab = Lab::drifting(Sqlite);
    let config = merged(mixed(&lab), &json!({"output_path": "out"}));
    let flags =
        ["--junit", "junit.xml", "--markdown", "summary.md", "--html", "site/index.html", "--report", "report.json"];
    let run = suite(&lab, &config, &flags);
    assert!(
        run.stdout.contains("gone: Reading the columns")
            && run.stdout.contains("1 matched, 1 drifted, 1 could not finish"),
        "{run:?}"
    );
    assert_eq!(lab.list("out"), ["%2E.%2F%3Cb%3E%26%22%7C"]);

    let index = lab.read("site/index.html");
    let links = regex::Regex::new(r#"href="([^"]*)""#).unwrap();
    let pages = links.captures_iter(&index).map(|link| {
        lab.read(&format!("site/{}", percent_encoding::percent_decode_str(&link[1]).decode_utf8().unwrap()))
    });
    assert_eq!(Vec::from_iter(pages.map(|page| page.contains("Veridelta: FAILED"))), [true, false]);
    assert!(index.contains("/&lt;b&gt;") && !index.contains("/<b>"));

    let report: Value = serde_json::from_str(&lab.read("report.json")).unwrap();
    assert_eq!([&report["status"]["kind"], &report["comparisons"][2]["phases"][1]["status"]["kind"]], ["failed"; 2]);
    assert_fits_schema(&lab, "report", &report);
    let Some(python) = Python::find() else { return };
    assert_eq!(python.filter("list_junit.py", &[], &lab.read("junit.xml")), "same\n../<b>&\"| failure\ngone error\n");
    let rendered = python.filter("render_markdown.py", &[], &lab.read("summary.md"));
    assert!(
        rendered.contains("<code>../&lt;b&gt;&amp;&quot;|</code>") && rendered.matches("<tr>").count() == 4,
        "{rendered}"
    );
}

#[test]
fn entries_are_merged_over_the_defaults() {
    let lab = Lab::drifting(Sqlite);
    lab.write("b.csv", "id,name,n\n5,e,5\n");
    let comparisons = json!([
        {"name": "defaults"},
        {"name": "own threshold", "threshold": 1},
        {"name": "query", "source": {"query": "SELECT * FROM b"}},
        {"name": "file", "source": {"where": "id = 5"}, "target": {"path": "b.csv"}},
    ]);
    let run = suite(&lab, &lab.config([Sqlite; 2], json!({"comparisons": comparisons})), &["--json"]);
    assert_eq!(statuses(&run), ["defaults drift", "own threshold match", "query match", "file match"]);

    lab.write("veridelta.yaml", "primary_keys: [id]\ntreshold: 0\ncomparisons:\n- {name: a, source: {path: a}, target: {path: b}}\n- {name: A}\n- {name: c}\n");
    let run = lab.veridelta(&["suite", "--json"]);
    run.assert_error("ConfigError", &["line 2, column 1", "line 5, column 3", "line 6, column 3, source"]);
    assert_eq!(run.stdout.matches("treshold'").count(), 1);
}

#[test]
fn discovery_pairs_tables_and_reports_the_rest() {
    for engine in Engine::available(Engine::SQL) {
        let labs = [Lab::new(), Lab::new()];
        let shared = "CREATE TABLE parts (a INT, b INT, v INT, PRIMARY KEY (b, a)); CREATE TABLE keyless (v INT); CREATE TABLE listed (v INT);
                      CREATE VIEW seen AS SELECT 1 AS v; INSERT INTO parts VALUES (1, 1, 1), (1, 2, 1), (2, 1, 1)";
        labs[0].execute(
            engine,
            &format!(
                "{shared}; CREATE TABLE old (v INT); CREATE TABLE {} (id INT PRIMARY KEY)",
                engine.identifier("Odd.Name")
            ),
        );
        labs[1].execute(
            engine,
            &format!("{shared}; UPDATE parts SET v = b; CREATE TABLE {} (id INT)", engine.identifier("ODD.NAME")),
        );
        let schema = |lab: &Lab| ["main", "public", &lab.name, "main"][engine as usize - 1].to_owned();
        let config = json!({
            "source": labs[0].side(engine, &format!("{}.listed", schema(&labs[0]))),
            "target": labs[1].side(engine, &format!("{}.listed", schema(&labs[1]))),
            "discover": {"source_schema": schema(&labs[0]), "target_schema": schema(&labs[1])},
            "comparisons": [{"name": "by hand", "primary_keys": ["v"]}],
        });
        let run = suite(&labs[0], &config, &["--json"]);
        assert_eq!(
            statuses(&run),
            ["by hand match", "Odd.Name match", "keyless match", "old drift", "parts drift"],
            "{engine:?}"
        );
        assert!(run.stderr.contains("keyless: Neither side has a primary key"), "{run:?}");
        let found = &run.json()["comparisons"];
        assert_eq!([&found[3]["only_in"], &found[4]["summary"]["changed_count"]], [&json!("source"), &json!(1)]);

        let planned = |scan| {
            suite(&labs[0], &config, &["--json", "--dry-run", "--scan-summary", scan]).json()["comparisons"]
                .as_array()
                .unwrap()
                .len()
        };
        assert_eq!(["metadata_only", "exhaust_scan_metadata"].map(planned), [1, 5]);
        let absent = merged(config, &json!({"discover": {"source_schema": "absent", "target_schema": "absent"}}));
        suite(&labs[0], &absent, &["--json"]).assert_error("ConnectorError", &["'absent'"]);
    }
}

#[test]
fn comparisons_share_one_load_of_their_results_table() {
    let lab = Lab::drifting(Sqlite);
    let mut config = merged(mixed(&lab), &json!({"results": {"table": "drift", "load_mode": "replace"}}));
    config["comparisons"][0] = merged(entry("reversed", "b", "a"), &json!({"strategy": "local"}));
    for _ in 0..2 {
        assert_eq!(suite(&lab, &config, &[]).code, 3);
        let mut runs = rows(&lab, &lab.side(Sqlite, "drift"), &["run_id", "comparison"]);
        assert_eq!(runs.len(), 8);
        runs.dedup();
        assert!(runs.len() == 2 && runs[0][..36] == runs[1][..36], "{runs:?}");
    }
    // The table `c` is compared, though not by the comparison that would write it.
    config["comparisons"] =
        json!([merged(entry("writer", "a", "b"), &json!({"results": {"table": "c"}})), entry("reader", "a", "c")]);
    assert_eq!(statuses(&suite(&lab, &config, &["--json"])), ["writer failed", "reader match"]);
}

#[test]
fn discovery_finds_every_kind_of_table() {
    let postgres = "CREATE MATERIALIZED VIEW summed AS SELECT 1 AS v; CREATE SEQUENCE counter; CREATE TYPE pair AS (a INT);
        CREATE FOREIGN DATA WRAPPER w; CREATE SERVER s FOREIGN DATA WRAPPER w; CREATE FOREIGN TABLE far (v INT) SERVER s;
        CREATE TABLE whole (v INT PRIMARY KEY) PARTITION BY LIST (v); CREATE TABLE part PARTITION OF whole DEFAULT;
        CREATE SCHEMA other; CREATE TABLE other.whole (v INT) PARTITION BY LIST (v); CREATE TABLE stray PARTITION OF other.whole DEFAULT";
    for (engine, schema, sql, found) in [
        (Postgres, "public", postgres, &["far drift", "stray drift", "summed drift", "whole drift"][..]),
        (Sqlite, "main", "CREATE VIRTUAL TABLE words USING fts5(v)", &["words drift"]),
    ] {
        if !engine.is_available() {
            continue;
        }
        let labs = [Lab::new(), Lab::new()];
        labs.iter().for_each(|lab| lab.execute(engine, "CREATE TABLE a (id INT PRIMARY KEY)"));
        labs[0].execute(engine, sql);
        let [source, target] = labs.each_ref().map(|lab| lab.side(engine, "a"));
        let config =
            json!({"source": source, "target": target, "discover": {"source_schema": schema, "target_schema": schema}});
        assert_eq!(statuses(&suite(&labs[0], &config, &["--json"])), [&["a match"], found].concat());
    }
}

#[test]
fn discovery_hides_no_table_for_its_name_alone() {
    if Postgres.is_available() {
        let lab = Lab::new();
        for (schema, value) in [("old", 1), ("new", 2)] {
            lab.execute(Postgres, &format!("CREATE SCHEMA {schema}"));
            for table in ["drift", "u", "\"U\""] {
                lab.execute(Postgres, &format!("CREATE TABLE {schema}.{table} (id INT PRIMARY KEY); INSERT INTO {schema}.{table} VALUES ({value})"));
            }
        }
        let listed =
            merged(entry("U", "old.U", "new.U"), &json!({"threshold": 1, "target": {"query": "SELECT 1 AS id"}}));
        let settings = json!({"discover": {"source_schema": "old", "target_schema": "new"}, "comparisons": [listed]});
        let config = lab.config([Postgres; 2], settings);
        assert_eq!(statuses(&suite(&lab, &config, &["--json"])), ["U match", "drift drift", "u drift"]);
        let with_results = merged(config, &json!({"results": {"table": "drift", "load_mode": "replace"}}));
        suite(&lab, &with_results, &["--json"]).assert_error("ConfigError", &["For 'drift'", "one of the compared"]);
    }
}

#[test]
fn a_results_table_under_two_spellings_keeps_the_rows_of_both() {
    let lab = Lab::drifting(Sqlite);
    let writer = |table: &str| json!({"name": table, "results": {"table": table, "load_mode": "replace"}});
    let config =
        lab.config([Sqlite; 2], json!({"comparisons": [writer("drift"), writer("main.drift"), writer("other")]}));
    assert_eq!(statuses(&suite(&lab, &config, &["--json"])), ["drift drift", "main.drift drift", "other drift"]);
    assert_eq!(rows(&lab, &lab.side(Sqlite, "drift"), &["comparison"]), [["drift"; 4], ["main.drift"; 4]].concat());
}

#[test]
fn a_suite_that_fails_as_a_whole_says_so_in_its_files_and_spares_its_inputs() {
    let lab = Lab::drifting(Sqlite);
    lab.write("z.csv", "id\n1\n");
    let comparisons = json!([{"name": "a", "threshold": 1}, {"name": "z", "target": {"path": "z.csv"}}]);
    let config = lab.config([Sqlite; 2], json!({"comparisons": comparisons}));
    assert_eq!(suite(&lab, &config, &["-s", "a", "--junit", "junit.xml"]).code, 0);
    assert_eq!(suite(&lab, &config, &["-s", "a", "--junit", "junit.xml", "--report", "z.csv"]).code, 3);
    assert!(lab.read("junit.xml").contains("errors=\"1\"") && lab.read("z.csv") == "id\n1\n");
    assert!(suite(&lab, &config, &["--dry-run", "--junit", "planned.xml"]).stdout.contains("planned.xml"));
}

/// Forwards to the server, and counts the connections.
fn relay(server: &url::Url) -> (u16, Arc<AtomicUsize>) {
    let (listener, count) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::<AtomicUsize>::default());
    let (port, address, counter) =
        (listener.local_addr().unwrap().port(), server.socket_addrs(|| Some(5432)).unwrap(), count.clone());
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            counter.fetch_add(1, Ordering::Relaxed);
            let server = TcpStream::connect(&*address).unwrap();
            for (mut from, mut to) in [(client.try_clone().unwrap(), server.try_clone().unwrap()), (server, client)] {
                to.set_nodelay(true).unwrap();
                std::thread::spawn(move || copy(&mut from, &mut to).and(to.shutdown(std::net::Shutdown::Write)));
            }
        }
    });
    (port, count)
}

#[test]
fn two_hundred_tables_share_a_few_connections() {
    if !Postgres.is_available() {
        return;
    }
    let lab = Lab::new();
    let create = |at| {
        format!(
            "CREATE TABLE old.t{at} AS SELECT i AS id, {at} AS v FROM generate_series(0, {at}) AS i; CREATE TABLE new.t{at} AS TABLE old.t{at};"
        )
    };
    let tables = String::from_iter((0..200).map(create));
    lab.execute(
        Postgres,
        &format!(
            "CREATE SCHEMA old; CREATE SCHEMA new; {tables} DROP TABLE new.t17; UPDATE new.t150 SET v = 0 WHERE id = 3"
        ),
    );
    let mut uri = lab.uri(Postgres);
    let (port, connections) = relay(&uri);
    let _ = (uri.set_host(Some("127.0.0.1")), uri.set_port(Some(port)));
    let comparisons =
        Vec::from_iter((0..200).map(|at| entry(&format!("t{at}"), &format!("old.t{at}"), &format!("new.t{at}"))));
    let side = json!({"type": "database", "uri": uri.as_str()});
    for (strategy, most) in [("auto", 4), ("local", 8)] {
        let config = json!({"source": side, "target": side, "primary_keys": ["id"], "strategy": strategy, "comparisons": comparisons});
        let run = suite(&lab, &config, &["--json", "--jobs", "4"]);
        let expected = (0..200).map(|at| {
            format!(
                "t{at} {}",
                [(17, "failed"), (150, "drift")].iter().find(|odd| odd.0 == at).map_or("match", |odd| odd.1)
            )
        });
        assert_eq!((run.code, statuses(&run)), (3, expected.collect()));
        let all = run.json();
        assert!((0..200).all(|at| at == 17 || all["comparisons"][at]["summary"]["total_rows_target"] == at + 1));
        assert!(connections.swap(0, Ordering::Relaxed) <= most);
    }
}

#[test]
fn the_results_table_is_not_discovered_on_the_next_night() {
    if !Engine::Postgres.is_available() {
        return;
    }
    let lab = Lab::new();
    lab.execute(
        Engine::Postgres,
        "CREATE SCHEMA old; CREATE TABLE old.t (id INT PRIMARY KEY); CREATE TABLE t (id INT PRIMARY KEY)",
    );
    let side = json!({"type": "database", "uri": lab.uri(Engine::Postgres).as_str()});
    let config = json!({
        "source": side, "target": side, "discover": {"source_schema": "old", "target_schema": "public"},
        "results": {"table": "drift", "load_mode": "replace"},
    });
    for _ in 0..2 {
        assert_eq!(statuses(&suite(&lab, &config, &["--json"])), ["t match"]);
    }
}
