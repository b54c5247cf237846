//! A small shop's project on real dbt: a refactor, a change of data, and selectors held against `dbt ls`.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::reports::assert_fits_schema;
use crate::support::Engine::Duckdb;
use crate::support::{Dbt, Finished, Lab};

/// A copy of the folder `bakery`.
struct Bakery {
    lab: Lab,
    dbt: &'static Dbt,
}

impl Bakery {
    fn copy() -> Option<Self> {
        let dbt = Dbt::find()?;
        let lab = Duckdb.is_available().then(Lab::new)?;
        let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/integration/dbt/bakery");
        for file in glob::glob(&format!("{folder}/**/*.*")).unwrap().map(Result::unwrap) {
            let place = lab.path("").join(file.strip_prefix(folder).unwrap());
            std::fs::create_dir_all(place.parent().unwrap()).unwrap();
            std::fs::copy(file, place).unwrap();
        }
        Some(Self { lab, dbt })
    }

    #[track_caller]
    fn dbt(&self, arguments: &[&str]) -> String {
        let run = self.dbt.run(&self.lab, &[arguments, &["--no-use-colors"]].concat(), &BTreeMap::new());
        assert_eq!(run.code, 0, "{run:?}");
        run.stdout
    }

    fn keep_as_state(&self) {
        std::fs::create_dir(self.lab.path("state")).unwrap();
        self.lab.write("state/manifest.json", self.lab.read("target/manifest.json"));
    }

    #[track_caller]
    fn edit(&self, file: &str, old: &str, new: &str) {
        let text = self.lab.read(file);
        assert!(text.contains(old), "{text}");
        self.lab.write(file, text.replace(old, new));
    }

    fn veridelta(&self, command: &str, flags: &[&str]) -> Finished {
        self.lab.veridelta(&[&[command, "--dbt-project", ".", "--state", "state"], flags].concat())
    }

    /// The suite's run, and its comment.
    fn review(&self, flags: &[&str]) -> (Finished, String) {
        let run = self.veridelta("suite", &[&["--markdown", "comment.md"], flags].concat());
        (run, self.lab.read("comment.md"))
    }
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "no {part:?} in {text}"));
}

/// The name and the status of each row of a comment's tables of models.
fn rows(comment: &str) -> Vec<String> {
    let tables = comment.split("\n#### ").next().unwrap();
    let lines = tables.lines().filter(|line| line.starts_with("| `") || line.starts_with("| ↳"));
    lines.map(|line| Vec::from_iter(line[2..].split(" | ").take(2)).join(" ").replace('`', "")).collect()
}

#[test]
fn a_pull_request_is_reviewed() {
    let Some(bakery) = Bakery::copy() else { return };
    let lab = &bakery.lab;
    std::fs::remove_file(lab.path("models/staging/stg_ovens.sql")).unwrap();
    bakery.dbt(&["build", "--target", "prod"]);
    bakery.keep_as_state();

    // A refactor moves a model's query into a new one. Beside it, a price is rounded, and a number becomes text.
    lab.write("models/staging/named_buyers.sql", lab.read("models/staging/stg_buyers.sql"));
    lab.write("models/staging/stg_buyers.sql", "select * from {{ ref('named_buyers') }}");
    bakery.edit("models/staging/priced_sales.sql", "pence / 100", "round(pence / 100, 1)");
    bakery.edit("models/marts/buyers.sql", "postcode", "cast(postcode as text) as postcode");
    bakery.dbt(&["build"]);

    a_refactor_passes(&bakery);
    a_number_that_became_text_is_drift(&bakery);
    the_comment_follows_the_change(&bakery);
    rows_and_models_can_be_left_out(&bakery);
    other_commands_take_the_project(&bakery);
}

fn a_refactor_passes(bakery: &Bakery) {
    let (run, comment) = bakery.review(&["--modified", "--select", "+stg_buyers", "--json"]);
    assert_eq!(
        (run.code, rows(&comment)),
        (0, vec!["stg_buyers match".into(), "named_buyers NEW".into()]),
        "{comment}"
    );
    assert_has(&comment, &["Veridelta: PASSED", "1 matched, 0 drifted, 0 could not finish, 1 new"]);
    assert_fits_schema(&bakery.lab, "suite", &run.json());

    let files = ["--junit", "junit.xml", "--html", "index.html", "--report", "report.json"];
    let (run, comment) = bakery.review(&[&["--select", "named_buyers"], &files[..]].concat());
    assert_eq!(run.code, 0, "{run:?}");
    assert_has(&run.stdout, &["No data was compared"]);
    for page in [comment, bakery.lab.read("index.html")] {
        assert!(page.contains("NOTHING COMPARED") && !page.contains("PASSED"), "{page}");
    }
    assert_has(&bakery.lab.read("junit.xml"), &["<skipped message=\"This model is new"]);
    let report: Value = serde_json::from_str(&bakery.lab.read("report.json")).unwrap();
    assert_eq!(report["status"], json!({"kind": "match", "reason": "not_executed"}));
}

fn a_number_that_became_text_is_drift(bakery: &Bakery) {
    let (run, comment) = bakery.review(&["--select", "buyers", "--html", "index.html"]);
    assert_eq!(run.code, 1, "{run:?}");
    assert_has(&comment, &["| `buyers` | DRIFT | 3 | 0 | 0 | 0 | `postcode` from `integer` to `text` |"]);
    for text in [run.stdout, bakery.lab.read("index.html"), bakery.lab.read("index_reports/buyers.html")] {
        assert_eq!(text.matches("went from integer to text, which is drift").count(), 1, "{text}");
    }
}

fn the_comment_follows_the_change(bakery: &Bakery) {
    let (run, comment) = bakery.review(&["--show-values"]);
    let edited = ["buyers DRIFT", "sales DRIFT", "↳ daily_takings DRIFT", "stg_buyers match", "named_buyers NEW"];
    assert_eq!(rows(&comment)[..5], edited, "{comment}");
    assert_eq!(rows(comment.split("**Other models**").nth(1).unwrap()).len(), 4, "{comment}");
    // The primary entity pairs the sales. That of the days is an expression, so they have no key.
    let counts = ["| `sales` | DRIFT | 4 | 0 | 0 | 2 |  | `price` (2) |", "`daily_takings` | DRIFT | 3 | 2 | 2 | 0 |"];
    assert_has(&comment, &counts);
    assert_has(&comment, &["#### `daily_takings`\n\n- **Hint:** "]);
    assert!(!comment.contains("12.75") && !comment.contains("0.05"), "{comment}");
    assert!(run.stdout.lines().any(|line| line.starts_with("sales ") && line.ends_with("  price (2)")), "{run:?}");

    let (_, comment) = bakery.review(&["--select", "sales", "--markdown-max-rows", "1"]);
    assert_has(&comment, &["| `2` | `price` | `12.75` | `12.80` |", "Showing 1 of 2 changed values"]);
}

fn rows_and_models_can_be_left_out(bakery: &Bakery) {
    let (run, comment) = bakery.review(&["--select", "sales+", "--where", "sold_on < '2026-03-02'"]);
    assert_eq!(
        (run.code, rows(&comment)),
        (0, vec!["sales match".into(), "↳ daily_takings match".into()]),
        "{comment}"
    );
    assert_has(&comment, &["A `where` filters the source's rows"]);
    assert_eq!(bakery.review(&["--select", "sales", "--where", "sale_id > 99"]).0.code, 3, "no row is no match");

    let (run, comment) = bakery.review(&["--modified", "--exclude", "sales+ buyers"]);
    assert_eq!(run.code, 0, "{run:?}");
    assert_has(&comment, &["Left out 3 comparisons, by --exclude: 'buyers', 'daily_takings', 'sales'."]);
}

fn other_commands_take_the_project(bakery: &Bakery) {
    let checked = bakery.veridelta("validate", &["--schemas", "--modified"]);
    assert_eq!(checked.code, 0, "{checked:?}");
    assert_has(
        &checked.stdout,
        &["warning: named_buyers: This model is new", "warning: buyers: Column 'postcode' went"],
    );
    let refused = bakery.veridelta("validate", &["--select", "tag:weekly"]);
    assert!(refused.code == 1 && refused.stdout.contains("'tag:weekly' picks no model"), "{refused:?}");
    let mapped = bakery.veridelta("crosswalk", &["--select", "stg_buyers", "buyers", "--json"]);
    assert_eq!((mapped.code, mapped.json()), (0, json!([])), "{mapped:?}");
    let shown = bakery.veridelta("diff", &["--select", "sales"]);
    assert!(shown.code == 1 && shown.stdout.contains("Changed  2 rows"), "{shown:?}");
    let retyped = bakery.veridelta("diff", &["--select", "buyers"]);
    assert!(retyped.code == 1 && retyped.stdout.contains("Column 'postcode' went"), "{retyped:?}");

    // What `suggest` prints is pasted into the project, beside a rule that accepts the new type.
    let suggested = bakery.veridelta("suggest", &["--modified"]);
    let proposed: Value = serde_saphyr::from_str(&suggested.stdout).unwrap_or_else(|_| panic!("{suggested:?}"));
    assert_eq!(proposed["models"][0]["name"], "sales", "{suggested:?}");
    let mut properties: Value = serde_saphyr::from_str(&bakery.lab.read("models/marts/marts.yml")).unwrap();
    properties["models"][0] = proposed["models"][0].clone();
    let postcode = json!({"name": "postcode", "config": {"meta": {"veridelta": {"cast_to": "String"}}}});
    properties["models"].as_array_mut().unwrap().push(json!({"name": "buyers", "columns": [postcode]}));
    bakery.lab.write("models/marts/marts.yml", properties.to_string());
    bakery.dbt(&["build"]);
    let (run, comment) = bakery.review(&["--select", "sales", "buyers"]);
    assert_eq!(run.code, 0, "{comment}");
}

#[test]
fn selectors_pick_what_dbt_lists() {
    let Some(bakery) = Bakery::copy() else { return };
    // Each is a `--select` and an `--exclude`. Each takes a run of dbt, so several methods share one.
    let selections = [
        ("stg_sales+2 1+buyers", ""),
        ("+daily_takings", "tag:stag*,stg_sales+"),
        ("@stg_sales", "config.materialized:view"),
        ("./models/staging/ raw_buyers.csv bakery.marts.finance", "source:kitchen.ovens+"),
        ("2+exposure:till_report resource_type:seed,package:this,*_sales", ""),
        ("marts.* path:models/*/stg_o*.sql", "models/marts/marts.yml"),
    ];
    for (at, (select, exclude)) in selections.into_iter().enumerate() {
        let flags =
            if exclude.is_empty() { vec!["--select", select] } else { vec!["--select", select, "--exclude", exclude] };
        let listing = ["ls", "--quiet", "--output", "json", "--output-keys", "name", "resource_type", "config"];
        let listed = bakery.dbt(&[&listing, &flags[..]].concat());
        if at == 0 {
            // Production has the same models, in its own schema.
            bakery.keep_as_state();
            bakery.edit("state/manifest.json", r#""schema": "dev""#, r#""schema": "prod""#);
        }
        let nodes = listed.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        let tables = nodes.filter(|node| {
            ["model", "seed"].iter().any(|kind| node["resource_type"] == *kind)
                && node["config"]["materialized"] != "ephemeral"
        });
        let expected = BTreeSet::from_iter(tables.map(|node| node["name"].to_string()));
        let planned = bakery.veridelta("suite", &[&["--dry-run", "--json"], &flags[..]].concat());
        let comparisons = planned.json()["comparisons"].as_array().unwrap_or_else(|| panic!("{planned:?}")).clone();
        assert_eq!(BTreeSet::from_iter(comparisons.iter().map(|one| one["name"].to_string())), expected, "{flags:?}");
    }

    for (flag, selector, words) in [
        ("--select", "sales sails", "--select 'sails' picks no model"),
        ("--select", "colour:red", "the method 'colour'"),
        ("--select", "state:modified+", "use --modified"),
        ("--select", "@sales+", "both `@` and a last `+`"),
        ("--select", "+", "'+' names nothing"),
        ("--select", "priced_sales", "'priced_sales' picks no model"),
        ("--select", "tag:finance,tag:staging", "A comma keeps only what both"),
        ("--exclude", "stg_*,raw_*", "A comma keeps only what both"),
        ("--exclude", "tag:weekly", "--exclude 'tag:weekly' picks no model"),
        ("--exclude", "*", "leaves nothing to compare"),
    ] {
        bakery.veridelta("suite", &["--dry-run", "--json", flag, selector]).assert_error("ConfigError", &[words]);
    }
}
