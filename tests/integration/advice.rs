//! `suggest`, `crosswalk`, and the hints after a run.

use serde_json::{Value, json};

use crate::support::{Engine, Lab, Python, Table, merged};

/// Tables `a` and `b`, with `id` and the column `v` of these types.
fn store(lab: &Lab, engine: Engine, types: [&str; 2], rows: &[[Option<&str>; 2]]) {
    for (at, name) in ["a", "b"].into_iter().enumerate() {
        let rows = rows.iter().zip(1..).map(|(row, id)| vec![Some(format!("{id}")), row[at].map(String::from)]);
        Table { columns: vec!["id int".into(), format!("v {}", types[at])], rows: rows.collect() }
            .store(lab, engine, name);
    }
}

fn ask(lab: &Lab, config: &Value, arguments: &str) -> crate::support::Finished {
    lab.write("veridelta.yaml", config.to_string());
    lab.veridelta(&Vec::from_iter(arguments.split(' ').chain(["--json", "-v"])))
}

/// Two CSV files, from pairs written as `source|target`.
fn csv_pair(pairs: &str, rules: Value) -> (Lab, Value) {
    let lab = Lab::new();
    for (at, name) in ["a.csv", "b.csv"].into_iter().enumerate() {
        let rows = pairs.split(';').zip(1..).map(|(pair, id)| format!("{id};{}\n", pair.split('|').nth(at).unwrap()));
        lab.write(name, String::from("id;v\n") + &String::from_iter(rows));
    }
    (lab, json!({"primary_keys": ["id"], "source": {"path": "a.csv"}, "target": {"path": "b.csv"}, "rules": rules}))
}

#[test]
fn pasting_the_proposals_leaves_exactly_the_real_changes() {
    let lab = Lab::new();
    let example = include_str!("../../examples/migration/veridelta.yaml")
        .replace("path: ", &format!("path: {}/", env!("CARGO_MANIFEST_DIR")));
    for target in ["warehouse.json", "warehouse.xlsx"] {
        let config = example.replace("warehouse.json", target);
        lab.write("veridelta.yaml", &config);
        let before = lab.veridelta(&["run", "--json"]);
        assert_eq!(before.counts(), [0, 1, 59]);
        for cause in
            ["the date format %d.%m.%Y", "decimal commas", "padding with zeros", "letter case", "veridelta suggest"]
        {
            assert!(before.stderr.contains(cause), "no {cause} in {}", before.stderr);
        }
        let [rules, maps] = ["suggest", "crosswalk"].map(|command| lab.veridelta(&[command]).stdout);
        lab.write("veridelta.yaml", config + &rules + maps.strip_prefix("rules:\n").unwrap());
        let after = lab.veridelta(&["run", "--save-baseline", "left.json"]);
        assert!(!after.stderr.contains("veridelta suggest"), "{after:?}");
        let changed = [(7, "city"), (19, "balance"), (33, "joined"), (40, "email")]
            .map(|(id, column)| json!({"key": {"id": id}, "columns": [column]}));
        let left = crate::baselines::without_digests(&lab, "left.json");
        assert_eq!((&left["changed"], &left["removed"]), (&json!(changed), &json!([{"id": 51}])));
        assert_eq!(lab.veridelta(&["suggest"]).stdout + &lab.veridelta(&["crosswalk"]).stdout, "");
    }
}

#[test]
fn what_is_suggested() {
    let none = Value::Null;
    for (pairs, rules, settings) in [
        ("10.004|10;500.003|500;7|7", none.clone(), json!({"absolute_tolerance": 0.005})),
        ("100|100.3;5000|5015;20|20.06", none.clone(), json!({"relative_tolerance": 0.005})),
        ("10.004|10;500|600", none.clone(), none.clone()),
        ("a |a;b|b;c|d", none.clone(), json!({"whitespace_mode": "both"})),
        ("A|a;b |b", none.clone(), json!({"whitespace_mode": "both", "case_insensitive": true})),
        (" 12|12;1234567890123456789|1234567890123456789", none.clone(), json!({"whitespace_mode": "both"})),
        ("-007|-7", none.clone(), json!({"pad_zeros": 4})),
        ("+1.5|1.5", none.clone(), json!({"cast_to": "Float64"})),
        ("NaN|1.5;10.004|10", none.clone(), json!({"absolute_tolerance": 0.005})),
        // Trimming would keep the map from finding its entry, on a row that matches today.
        (
            "a |b;c |c;X|x",
            json!([{"column_names": ["v"], "value_map": {"a ": "b"}}]),
            json!({"case_insensitive": true}),
        ),
        ("a\u{a0}b|a b", none.clone(), json!({"regex_replace": {r"\xA0": " "}})),
        ("n/a|;Oslo|;x|x", none.clone(), json!({"null_values": ["n/a"]})),
        ("-999|;5|;1|1", json!([{"pattern": "v", "null_values": [0]}]), json!({"null_values": [0, -999]})),
        ("false|;true|true", none.clone(), none.clone()),
        ("01/02/2026|2026-01-02;12/25/2026|2026-12-25", none.clone(), json!({"datetime_format": "%m/%d/%Y"})),
        ("01/02/2026 10:00|2026-02-01T10:00:00Z", none.clone(), none.clone()),
        ("2026-01-01 10:00:00.0004|2026-01-01 10:00:00", none.clone(), json!({"time_tolerance": "500us"})),
        ("2026-01-01 11:00:00|2026-01-01 10:00:00", none.clone(), none.clone()),
        (
            "1,234,567.50|1234567.5;12|12.0",
            none.clone(),
            json!({"regex_replace": {",([0-9]{3})": "$1"}, "cast_to": "Float64"}),
        ),
        ("1,50|1.5;2,25|2.25", none.clone(), json!({"regex_replace": {",": "."}, "cast_to": "Float64"})),
        // Lowercase would keep the map from finding `Y`, on a row that matches today.
        ("Y|yes;Oslo|OSLO", json!([{"column_names": ["v"], "value_map": {"Y": "yes"}}]), none.clone()),
        (
            "Y|yes;Oslo|OSLO;a |a",
            json!([{"column_names": ["v"], "value_map": {"Y": "yes"}}]),
            json!({"whitespace_mode": "both"}),
        ),
        ("1.001|1;2.0|2", json!([{"pattern": ".*", "case_insensitive": true}]), json!({"absolute_tolerance": 0.002})),
    ] {
        let (lab, config) = csv_pair(pairs, rules);
        let suggested = ask(&lab, &config, "suggest");
        assert_eq!((suggested.code, &suggested.json()[0]["settings"]), (0, &settings), "{pairs}");
    }
}

#[test]
fn a_rule_for_decimal_commas_leaves_the_other_sides_points_alone() {
    let (lab, config) = csv_pair("1.234,5|1234.5", Value::Null);
    let rules = json!([ask(&lab, &config, "suggest").json()[0]["rule"]]);
    let (lab, config) = csv_pair("1.234,5|1234.5;1.250,0|1.250", rules);
    assert_eq!(lab.run(&config).counts(), [0, 0, 1]);
}

#[test]
fn a_suggestion_is_the_same_on_every_engine_and_fetches_only_the_rows_that_differ() {
    let mut rows = vec![[Some("same"), Some("same")]; 30];
    rows.extend([[Some("Oslo"), Some("OSLO")], [Some("Bern"), Some("Basel")], [Some("N/A"), None]]);
    for engine in Engine::available([Engine::Parquet].into_iter().chain(Engine::SQL)) {
        let lab = Lab::new();
        store(&lab, engine, ["text"; 2], &rows);
        let config = lab.config([engine; 2], json!({"rules": [{"pattern": "v", "whitespace_mode": "left"}]}));
        let suggested = ask(&lab, &config, "suggest");
        let found = &suggested.json()[0];
        assert_eq!(found["settings"], json!({"null_values": ["N/A"], "case_insensitive": true}), "{suggested:?}");
        let facts = ["differing", "explained", "examples", "governing_rule_index"].map(|name| &found[name]);
        assert_eq!(
            json!([facts, found["rule"]["whitespace_mode"]]),
            json!([[3, 2, [{"id": 31}, {"id": 33}], 0], "left"])
        );
        if engine != Engine::Parquet {
            assert_eq!(suggested.fetched("read"), [3, 3], "{engine:?}");
            ask(&lab, &merged(config, &json!({"strategy": "pushdown"})), "suggest")
                .assert_error("ConfigError", &["strategy: local"]);
        }
    }
}

#[test]
fn a_rule_is_tried_on_the_differing_rows_alone_only_where_it_can_spoil_no_other() {
    let joins = |run: &crate::support::Finished| run.fetched("join").len();
    for engine in Engine::available([Engine::Postgres, Engine::Duckdb]) {
        let lab = Lab::new();
        let mut rows = vec![[Some("same"), Some("same")]; 30];
        rows.extend([[Some("Oslo"), Some("OSLO")], [Some("Bern"), Some("Basel")]]);
        store(&lab, engine, ["text"; 2], &rows);
        let plain = ask(&lab, &lab.config([engine; 2], json!({})), "suggest");
        let ruled = json!({"rules": [{"column_names": ["v"], "whitespace_mode": "left"}]});
        let ruled = ask(&lab, &lab.config([engine; 2], ruled), "suggest");
        assert_eq!([joins(&plain), joins(&ruled)], [1, 2], "{plain:?}");
        for run in [plain, ruled] {
            let facts = ["settings", "differing", "explained", "examples"].map(|name| run.json()[0][name].clone());
            assert_eq!(json!(facts), json!([{"case_insensitive": true}, 2, 1, [{"id": 31}]]), "{run:?}");
        }
    }
}

#[test]
fn crosswalk_counts_alike_everywhere_and_in_the_backend() {
    let groups = [
        (40, [Some("Y "), Some("yes")]),
        (19, [Some("y"), Some("Yes")]),
        (1, [Some("y"), None]),
        (10, [Some("it's"), Some("null")]),
        (2, [Some("it's"), Some("NULL")]),
        (4, [Some("rare"), Some("seldom")]),
        (9, [Some("same"), Some("same")]),
        (9, [None, Some("none")]),
        (9, [Some("old"), Some("newer")]),
    ];
    let rows = Vec::from_iter(groups.into_iter().flat_map(|(count, row)| vec![row; count]));
    let entry = |source, target, rows: u32, agreeing: u32| json!({"source_value": source, "target_value": target, "rows": rows, "agreeing_rows": agreeing, "confidence": f64::from(agreeing) / f64::from(rows)});
    let mut samples = Vec::new();
    for engine in Engine::available([Engine::Parquet].into_iter().chain(Engine::SQL)) {
        let lab = Lab::new();
        store(&lab, engine, ["text"; 2], &rows);
        let config = lab.config(
            [engine; 2],
            json!({"rules": [{"column_names": ["v"], "whitespace_mode": "both", "value_map": {"old": "new"}}]}),
        );
        let proposed = ask(&lab, &config, "crosswalk");
        let entries = [entry("Y", "yes", 40, 40), entry("y", "Yes", 20, 19)];
        let expected = json!([{"column": "v", "value_map": {"old": "new", "Y": "yes", "y": "Yes"}, "entries": entries, "governing_rule_index": 0}]);
        assert_eq!((proposed.json(), proposed.fetched("read")), (expected, vec![]), "{engine:?}");
        let laxer = ask(&lab, &config, "crosswalk --min-confidence 0.8 --min-support 4").json();
        assert_eq!(
            laxer[0]["entries"].as_array().unwrap()[2..],
            [entry("it's", "null", 12, 10), entry("rare", "seldom", 4, 4)]
        );
        samples.push(
            ask(&lab, &config, "crosswalk --sample-fraction 0.5").json()[0]["entries"][0]["rows"].as_u64().unwrap(),
        );

        store(&lab, engine, ["text", "int"], &[[Some("one"), Some("1")], [Some("2.0"), Some("2")]]);
        let typed = ask(&lab, &lab.config([engine; 2], json!({})), "crosswalk --min-support 1").json();
        assert_eq!(typed[0]["value_map"], json!({"one": "1"}), "{engine:?}");
    }
    assert!(samples.iter().all(|rows| *rows == samples[0]) && (10..30).contains(&samples[0]), "{samples:?}");
}

#[test]
fn crosswalk_counts_no_column_that_differs_on_too_few_rows() {
    for engine in Engine::available(Engine::SQL) {
        let lab = Lab::new();
        for (name, [same, four, five, spaced]) in [("a", ["x", "x", "x", "x"]), ("b", ["x", "y", "X", "x "])] {
            let row = |id: usize| {
                let four = if id < 4 { four } else { "z" };
                Vec::from_iter([&id.to_string(), same, four, five, spaced].map(|text| Some(text.to_owned())))
            };
            let columns = ["id int", "same text", "four text", "five text", "spaced text"].map(String::from).into();
            Table { columns, rows: (0..5).map(row).collect() }.store(&lab, engine, name);
        }
        let proposed = ask(&lab, &lab.config([engine; 2], json!({})), "crosswalk");
        let maps = [0, 1, 2].map(|at| json!([proposed.json()[at]["column"], proposed.json()[at]["value_map"]]));
        assert_eq!(json!(maps), json!([["five", {"x": "X"}], ["spaced", {"x": "x "}], [null, null]]), "{proposed:?}");
        assert_eq!(proposed.fetched("count of value pairs").len(), 2, "{proposed:?}");
    }
}

#[test]
fn crosswalk_proposes_only_entries_that_work_and_says_what_a_map_changes() {
    let propose = |pairs, rules| {
        let (lab, config) = csv_pair(pairs, rules);
        ask(&lab, &config, "crosswalk --min-support 1")
    };
    let booleans = propose("Y|true;TRUE|true", Value::Null);
    assert_eq!(booleans.json()[0]["value_map"], json!({"TRUE": "true", "Y": "true"}));
    assert!(booleans.stderr.contains("is read as text, not as boolean"), "{booleans:?}");
    assert_eq!(
        propose("A|2024-01-13", json!([{"column_names": ["v"], "datetime_format": "%d/%m/%Y"}])).json(),
        json!([])
    );
}

#[test]
fn a_files_spelling_of_null_is_suggested_against_a_typed_column() {
    let (lab, config) = csv_pair("N/A|;5|5", Value::Null);
    store(&lab, Engine::Parquet, ["int"; 2], &[[None; 2], [Some("5"); 2]]);
    let config = merged(config, &json!({"target": lab.side(Engine::Parquet, "b")}));
    assert_eq!(ask(&lab, &config, "suggest").json()[0]["settings"], json!({"null_values": ["N/A"]}));
}

#[test]
fn any_text_survives_being_pasted() {
    let texts = [
        "null",
        "NO",
        "1e3",
        "007",
        "~",
        "a: b",
        "# c",
        " d ",
        "'",
        "\u{1b}[31m",
        "x\ny",
        "",
        "<<",
        "- e",
        "😀",
        "\u{85}\u{2028}",
        "*f",
    ];
    let targets = Vec::from_iter(texts.iter().cycle().skip(1).take(texts.len()));
    let lab = Lab::new();
    store(
        &lab,
        Engine::Parquet,
        ["text"; 2],
        &Vec::from_iter(texts.iter().zip(targets).map(|(a, b)| [Some(*a), Some(*b)])),
    );
    let config = "primary_keys: [id]\nsource: {path: a.parquet}\ntarget: {path: b.parquet}\n";
    lab.write("veridelta.yaml", config);
    let proposed = lab.veridelta(&["crosswalk", "--min-support", "1"]);
    assert!(!format!("{}{}", proposed.stdout, proposed.stderr).contains('\u{1b}'));
    lab.write("veridelta.yaml", format!("{config}{}", proposed.stdout));
    assert_eq!(lab.veridelta(&["run", "--json"]).counts(), [0; 3], "{}", proposed.stdout);
}

#[test]
fn flags_are_checked_and_outputs_fit_the_schemas_of_both_programs() {
    let (lab, config) = csv_pair("Y|true;Y|true;N/A|;a|A", Value::Null);
    for wrong in [
        "suggest --max-share 0",
        "crosswalk --min-confidence 0.5",
        "crosswalk --min-support 0",
        "crosswalk --sample-fraction 1.5",
    ] {
        assert_eq!(ask(&lab, &config, wrong).code, 2, "{wrong}");
    }
    let Some(python) = Python::find() else { return };
    for (name, arguments) in [("suggest", "suggest"), ("crosswalk", "crosswalk --min-support 2")] {
        let printed = ask(&lab, &config, arguments);
        assert_eq!(printed.json().as_array().unwrap().len(), 1);
        for schema in [python.reference(&lab, &["schema", name]), lab.veridelta(&["schema", name])] {
            lab.write("schema.json", schema.stdout);
            assert_eq!(python.filter("check_schema.py", &[&lab.path("schema.json")], &printed.stdout), "");
        }
    }
}
