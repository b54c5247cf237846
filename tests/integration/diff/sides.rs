//! Sides that are typed on the command line, for `diff` and for `run`.

use std::process::Stdio;

use serde_json::json;

use super::{diff, files, records};
use crate::support::Engine::{self, *};
use crate::support::{Finished, Lab};

#[test]
fn a_constraint_is_the_key_of_two_tables() {
    if !Engine::SERVERS.into_iter().all(Engine::is_available) {
        return;
    }
    let lab = Lab::new();
    lab.execute(
        Postgres,
        "CREATE TABLE t (n INT, code INT PRIMARY KEY, at INT); INSERT INTO t VALUES (1, 1, 0), (2, 2, 0), (3, 3, 0)",
    );
    lab.execute(Mysql, "CREATE TABLE u (n INT, code INT, at INT); INSERT INTO u VALUES (1, 1, 1), (9, 2, 1)");
    let [source, target] = [Postgres, Mysql].map(|engine| lab.uri(engine));
    let sides = [source.as_str(), target.as_str(), "--table", "t", "--target-table", "u", "--ignore", "at"];

    let shown = diff(&lab, &sides);
    assert!(shown.code == 1 && shown.stdout.contains("1 changed, 0 added, 1 removed"), "{shown:?}");
    assert!(shown.stderr.contains("Key: 'code', a constraint"), "{shown:?}");
    for password in [&source, &target].into_iter().filter_map(|uri| uri.password()) {
        assert!(!shown.stdout.contains(password) && !shown.stderr.contains(password));
    }
    let run = |more: &[&str]| lab.veridelta(&[&["run", "--json"], &sides[..], more].concat());
    assert_eq!(run(&[]).counts(), [0, 1, 1]);
    assert_eq!(run(&["--where", "code < 3"]).counts(), [0, 0, 1]);
    assert_eq!(run(&["--key", "n"]).counts(), [1, 2, 0]);
    assert!(lab.list("").is_empty());
}

#[test]
fn diff_finds_the_key_of_files_and_run_does_not_guess() {
    let lab = files("name,id\na,1\nb,2\n", "name,id\na,1\nc,2\n");
    let shown = diff(&lab, &["a.csv", "b.csv"]);
    assert!(shown.stderr.contains("Key: 'id', a guess") && shown.stdout.contains("1 changed"), "{shown:?}");
    assert_eq!(lab.veridelta(&["run", "a.csv", "b.csv", "--json"]).counts(), [1, 1, 0]);
}

#[test]
fn the_comparison_by_a_wrong_first_guess_leaves_no_trace() {
    let lab = files("row_id,sku,n\n1,a,1\n2,b,1\n", "row_id,sku,n\n8,a,1\n9,b,1\n");
    let shown = diff(&lab, &["a.csv", "b.csv"]);
    assert!(shown.stderr.contains("Key: 'sku'") && shown.stdout.contains("2 changed, 0 added"), "{shown:?}");
    assert_eq!(shown.stderr.matches("Strategy").count(), 1, "{shown:?}");
}

#[test]
fn a_guessed_key_gives_what_a_typed_one_does() {
    let lab = files("id,v,lost\n1,a,1\n2,b,1\n", "id,v\n1,a\n2,c\n");
    let [guessed, typed] = [&[][..], &["-k", "id"]].map(|key| diff(&lab, &[&["a.csv", "b.csv"], key].concat()));
    assert!(typed.stderr.contains("warning"), "{typed:?}");
    assert_eq!((guessed.stdout, guessed.stderr.split_once('\n').unwrap().1), (typed.stdout, typed.stderr.as_str()));
}

#[test]
fn init_takes_the_columns_to_ignore() {
    let lab = files("id,\"at: x\"\n1,a\n", "id,\"at: x\"\n1,b\n");
    assert_eq!(lab.veridelta(&["init", "a.csv", "b.csv", "--ignore", "at: x"]).code, 0);
    assert_eq!(lab.veridelta(&["run", "--json"]).counts(), [0, 0, 0]);
}

#[test]
fn an_ignored_column_is_no_candidate_for_the_key() {
    let lab = files("id,x\n1,0.5\n", "id,x\n2,0.5\n");
    assert_eq!(diff(&lab, &["a.csv", "b.csv", "--ignore", "id"]).code, 0);
    assert_eq!(lab.veridelta(&["init", "a.csv", "b.csv", "--ignore", "id"]).code, 0);
}

#[test]
fn the_search_for_a_key_keeps_to_the_strategy() {
    let lab = Lab::new();
    let series = Sqlite.series(2000);
    lab.execute(
        Sqlite,
        &format!("CREATE TABLE a (g INT, n INT); INSERT INTO a SELECT 1, i FROM ({series}); CREATE TABLE b (g INT, n INT); INSERT INTO b SELECT * FROM a WHERE n <> 7"),
    );
    let run =
        diff(&lab, &["lab.sqlite", "lab.sqlite", "-t", "a", "--target-table", "b", "--strategy", "pushdown", "-v"]);
    assert!(run.code == 1 && run.stderr.contains("Key: 'n'"), "{run:?}");
    assert_eq!(run.fetched("read").iter().sum::<u64>(), 1, "{run:?}");
}

#[test]
fn a_mistyped_side_keeps_its_password() {
    let lab = files("id\n1\n", "id\n1\n");
    let uri = "postgresql://me:hunter2@127.0.0.1/shop";
    let mistakes: [&[&str]; 5] = [
        &["postgresql:/me:hunter2@127.0.0.1/shop", "a.csv", "-k", "id"],
        &["host=127.0.0.1 password=hunter2", "a.csv", "-k", "id"],
        &["-c", uri],
        &["a.csv", "orders", uri, "orders"],
        &["a.csv", "b.csv", &format!("--strategy={uri}")],
    ];
    for command in ["diff", "run"] {
        for arguments in mistakes {
            let run = lab.veridelta(&[&[command], arguments].concat());
            assert!(run.code >= 2 && !format!("{run:?}").contains("hunter2"), "{run:?}");
        }
    }
}

#[test]
fn a_typed_path_is_taken_as_it_is() {
    let lab = files("id,v\n1,a\n", "id,v\n1,a\n");
    lab.write("${HOME}.csv", "id,v\n1,b\n");
    assert_eq!(records(&lab, &["a.csv", "${HOME}.csv"]).len(), 1);
}

#[test]
fn a_flag_that_would_do_nothing_is_refused() {
    let lab = files("id,v\n1,a\n", "id,v\n1,b\n");
    for command in ["diff", "run"] {
        for (flag, value, cause) in [("--table", "t", "neither side"), ("--target-table", "t", "no database")] {
            let run = lab.veridelta(&[command, "a.csv", "b.csv", flag, value]);
            assert!(run.code == 3 && run.stderr.contains(cause), "{run:?}");
        }
        let emptied = lab.veridelta(&[command, "a.csv", "b.csv", "-k", "id", "--where", "id > 5"]);
        assert!(emptied.code == 3 && emptied.stderr.contains("nothing was compared"), "{emptied:?}");
        assert_eq!(lab.veridelta(&[command, "a.csv", "b.csv", "--where", "id = 1) OR (id = 4"]).code, 2);
        assert_eq!(lab.veridelta(&[command, "a.csv", "b.csv", "--where", "v <> ')'"]).code, 1);
        assert_eq!(lab.veridelta(&[command, "-c", "x.yaml", "--ignore", "v"]).code, 2);
    }
}

#[test]
fn a_pipe_is_not_used_up_by_the_search_for_a_key() {
    let lab = files("id,v\n1,a\n", "");
    let piped = lab.command(&["diff", "a.csv", "/dev/stdin"]).stdin(Stdio::piped()).output().unwrap();
    let run = Finished::from(piped);
    assert!(run.code == 3 && run.stderr.contains("pipe") && run.stderr.contains("--key"), "{run:?}");
}

#[test]
fn a_database_that_has_no_driver_is_not_taken_for_a_bucket() {
    let lab = files("id\n1\n", "id\n1\n");
    for command in ["init", "diff", "run"] {
        let run = lab.veridelta(&[command, "oracle://scott:tiger@127.0.0.1/orcl", "a.csv", "--table", "t"]);
        assert!(run.code == 3 && run.stderr.contains("oracle://") && run.stderr.contains("Trino"), "{run:?}");
        assert!(!run.stderr.contains("s3") && !run.stderr.contains("tiger"), "{run:?}");
    }
}

#[test]
fn one_comparison_of_a_suite_is_selected() {
    let lab = files("id,v\n1,a\n", "id,v\n1,b\n");
    let entry = |name: &str, target: &str| json!({"name": name, "source": {"path": "a.csv"}, "target": {"path": target}, "primary_keys": ["id"]});
    lab.write("nightly.yaml", json!({"comparisons": [entry("orders", "b.csv"), entry("users", "a.csv")]}).to_string());
    assert_eq!(diff(&lab, &["-c", "nightly.yaml", "--select", "orders", "--row", "id=1"]).code, 1);
    assert_eq!(diff(&lab, &["-c", "nightly.yaml", "--select", "users"]).code, 0);
    let both = diff(&lab, &["-c", "nightly.yaml"]);
    assert!(both.code == 3 && both.stderr.contains("--select: 'orders', 'users'"), "{both:?}");
    assert_eq!(diff(&lab, &["a.csv", "b.csv", "--select", "orders"]).code, 2);
}

#[test]
fn diff_writes_none_of_a_configurations_outputs() {
    let lab = Lab::drifting(Sqlite);
    let results = lab.side(Sqlite, "results");
    lab.write("veridelta.yaml", lab.config([Sqlite; 2], json!({"output_path": "out", "results": results})).to_string());
    let before = std::fs::read(lab.path("lab.sqlite")).unwrap();
    assert_eq!(diff(&lab, &[]).code, 1);
    assert_eq!(lab.list(""), ["lab.sqlite", "veridelta.yaml"]);
    assert!(before == std::fs::read(lab.path("lab.sqlite")).unwrap());
}
