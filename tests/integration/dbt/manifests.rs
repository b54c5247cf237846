//! What is read from manifests, which these tests write as dbt does.

use serde_json::{Value, json};

use crate::support::Engine::*;
use crate::support::{Finished, Lab, merged};

pub const SUITE: [&str; 6] = ["suite", "--dbt-project", ".", "--state", "state", "--json"];

pub fn model(name: &str, schema: &str, more: Value) -> (String, Value) {
    let node = json!({
        "resource_type": "model", "package_name": "shop", "name": name, "alias": name, "database": "db", "schema": schema,
        "relation_name": format!("db.{schema}.{name}"), "original_file_path": format!("models/{name}.sql"),
        "raw_code": "select", "config": {"materialized": "table"},
    });
    (format!("model.shop.{name}"), merged(node, &more))
}

fn test(kind: &str, arguments: Value, config: Value) -> (String, Value) {
    let node = json!({
        "resource_type": "test", "attached_node": "model.shop.t", "config": config,
        "test_metadata": {"name": kind, "kwargs": arguments},
    });
    (format!("test.shop.{kind}.{arguments}"), node)
}

pub fn manifest(nodes: impl IntoIterator<Item = (String, Value)>) -> Value {
    let version = "https://schemas.getdbt.com/dbt/manifest/v12.json";
    json!({"metadata": {"dbt_schema_version": version, "project_name": "shop"}, "nodes": Value::from_iter(nodes)})
}

pub fn write_project(lab: &Lab, target: Value, [state, own]: [Value; 2]) {
    lab.write("dbt_project.yml", "{name: shop, profile: shop}");
    lab.write("profiles.yml", json!({"shop": {"target": "dev", "outputs": {"dev": target}}}).to_string());
    for (folder, manifest) in [("state", state), ("target", own)] {
        std::fs::create_dir_all(lab.path(folder)).unwrap();
        lab.write(&format!("{folder}/manifest.json"), manifest.to_string());
    }
}

/// Its schemas `prod` and `dev` are SQLite files, each with a table `t`.
fn sqlite_project(prod: &str, dev: &str) -> Lab {
    let lab = Lab::new();
    for (schema, rows) in [("prod", prod), ("dev", dev)] {
        lab.execute(Sqlite, &format!("CREATE TABLE t {rows}"));
        std::fs::rename(lab.path("lab.sqlite"), lab.path(&format!("{schema}.db"))).unwrap();
    }
    lab
}

fn compare(lab: &Lab, manifests: [Value; 2], flags: &[&str]) -> Finished {
    write_project(lab, json!({"type": "sqlite", "schemas_and_paths": {}, "schema_directory": "."}), manifests);
    lab.veridelta(&[&SUITE, flags].concat())
}

fn compare_t(lab: &Lab, more: Value, tests: &[(String, Value)], flags: &[&str]) -> Finished {
    let own = [model("t", "dev", more)].into_iter().chain(tests.iter().cloned());
    compare(lab, [manifest([model("t", "prod", json!({}))]), manifest(own)], flags)
}

fn with_meta(settings: Value) -> Value {
    json!({"config": {"meta": {"veridelta": settings}}})
}

fn names(run: &Finished) -> Vec<String> {
    let all = run.json()["comparisons"].as_array().unwrap_or_else(|| panic!("{run:?}")).clone();
    all.iter().map(|one| one["name"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn the_key_is_the_first_that_the_project_declares() {
    let columns = "(a INT, b INT, c INT, d INT, e INT, n INT); INSERT INTO t VALUES (1, 2, 3, 4, 5, ";
    let lab = sqlite_project(&format!("{columns}0)"), &format!("{columns}1)"));
    let key_of = |more: Value, tests: &[(String, Value)]| {
        let run = compare_t(&lab, more, tests, &["--save-baseline", "found"]);
        let found = std::fs::read_to_string(lab.path("found/t.json")).unwrap_or_else(|_| panic!("{run:?}"));
        std::fs::remove_file(lab.path("found/t.json")).unwrap();
        serde_json::from_str::<Value>(&found).unwrap()["primary_keys"].clone()
    };
    let tests = [
        test("unique_combination_of_columns", json!({"combination_of_columns": ["d", "e"]}), json!({})),
        test("unique", json!({"column_name": "a"}), json!({"where": "n > 0"})),
        test("unique", json!({"column_name": "a || b"}), json!({})),
        test("unique", json!({"column_name": "\"D\""}), json!({})),
    ];
    let constraint = json!({"constraints": [{"type": "primary_key", "columns": ["b"]}]});
    let config = json!({"config": {"unique_key": "c"}});
    let all = json!({"config": {"unique_key": "c", "meta": {"veridelta": {"primary_keys": "a"}}}});
    assert_eq!(key_of(merged(all, &constraint), &tests), json!(["a"]));
    assert_eq!(key_of(merged(config.clone(), &constraint), &tests), json!(["b"]));
    assert_eq!(key_of(json!({"columns": {"e": {"constraints": [{"type": "primary_key"}]}}}), &tests), json!(["e"]));
    assert_eq!(key_of(config, &tests), json!(["c"]));
    assert_eq!(key_of(json!({}), &tests), json!(["d"]));
    assert_eq!(key_of(json!({}), &tests[..3]), json!(["d", "e"]));
    assert_eq!(key_of(json!({}), &tests[1..3]), json!([]));
}

#[test]
fn a_primary_entity_is_a_key_only_if_it_is_a_plain_column() {
    let rows = "(id INT, \"row no\" INT, n INT); INSERT INTO t VALUES (1, 1, 1), (1, 1, 2)";
    let lab = sqlite_project(rows, rows);
    let key_of = |entity: Value| {
        let semantic = json!({"depends_on": {"nodes": ["model.shop.t"]}, "entities": [entity]});
        let own = merged(manifest([model("t", "dev", json!({}))]), &json!({"semantic_models": {"s": semantic}}));
        let run = compare(&lab, [manifest([model("t", "prod", json!({}))]), own], &["--report", "report.json"]);
        assert_eq!(run.code, 0, "the key may repeat: {run:?}");
        let report: Value = serde_json::from_str(&lab.read("report.json")).unwrap();
        let one = &report["comparisons"][0];
        (one["coverage"]["has_key"] == true).then(|| one["columns"]["keys"].clone())
    };
    let primary = |expr: Value| key_of(json!({"name": "id", "type": "primary", "expr": expr}));
    assert_eq!(primary(Value::Null), Some(json!(["id"])));
    assert_eq!(primary(json!("\"row no\"")), Some(json!(["row no"])));
    assert_eq!(["id || n", "\"id\" || \"n\"", "absent"].map(|expr| primary(expr.into())), [None, None, None]);
    assert_eq!(key_of(json!({"name": "id", "type": "foreign"})), None);
}

#[test]
fn a_unique_test_alone_lets_null_keys_repeat() {
    let rows = "(id INT, n INT); INSERT INTO t VALUES (NULL, 1), (NULL, 2)";
    let lab = sqlite_project(rows, rows);
    let tests = ["unique", "not_null"].map(|kind| test(kind, json!({"column_name": "id"}), json!({})));
    assert_eq!(compare_t(&lab, json!({}), &tests[..1], &[]).code, 0);
    assert_eq!(compare_t(&lab, json!({"config": {"unique_key": "id"}}), &[], &[]).code, 0);
    let both = compare_t(&lab, json!({}), &tests, &[]).json();
    assert_eq!(both["comparisons"][0]["error"]["type"], "DataIntegrityError", "{both}");
}

#[test]
fn a_models_structure_is_compared_by_the_flag_or_its_meta() {
    let lab = sqlite_project("(id INT NOT NULL)", "(id INT)");
    assert_eq!(compare_t(&lab, json!({}), &[], &[]).code, 0);
    for (more, flags) in [(json!({}), &["--structure"][..]), (with_meta(json!({"structure": true})), &[])] {
        let run = compare_t(&lab, more, &[], flags);
        assert_eq!((run.code, &run.json()["comparisons"][0]["structure"][0]["kind"]), (1, &json!("not_null")));
    }
}

#[test]
fn meta_holds_settings_and_rules_and_no_other_side() {
    let columns = "(id INT, x REAL, s TEXT); INSERT INTO t VALUES ";
    let lab = sqlite_project(&format!("{columns}(1, 1.0, 'a')"), &format!("{columns}(1, 1.0000001, 'A'), (2, 0, '')"));
    let settings = json!({"primary_keys": ["id"], "default_absolute_tolerance": 1e-6, "target": {"where": "id < 2"}, "rules": null});
    let column = json!({"columns": {"S": {"meta": {"veridelta": {"case_insensitive": true}}}}});
    assert_eq!(compare_t(&lab, with_meta(settings.clone()), &[], &[]).code, 1);
    let matching = compare_t(&lab, merged(with_meta(settings), &column), &[], &[]);
    assert_eq!(matching.code, 0, "{matching:?}");

    let loose =
        with_meta(json!({"rules": [{"column_names": ["x", "s"], "ignore": true}], "target": {"where": "id < 2"}}));
    let strict = json!({"columns": {"x": {"meta": {"veridelta": {"absolute_tolerance": 1e-9}}}}});
    assert_eq!([loose.clone(), merged(loose, &strict)].map(|meta| compare_t(&lab, meta, &[], &[]).code), [0, 1]);

    for (wrong, words) in [
        (json!({"results": {"table": "found"}}), "Remove `results`"),
        (json!({"primary_key": "id"}), "primary_key"),
        (json!({"source": {"table": "other"}}), "`source` takes only"),
        (json!({"name": "other"}), "Remove `name`"),
        (json!("id"), "Expected a mapping"),
    ] {
        compare_t(&lab, with_meta(wrong), &[], &[]).assert_error("ConfigError", &["dbt model 't'", words]);
    }
}

#[test]
fn a_dropped_column_is_drift_and_an_added_one_is_shown() {
    let comment = |prod: &str, dev: &str| {
        let lab = sqlite_project(
            &format!("{prod}; INSERT INTO t (id) VALUES (1)"),
            &format!("{dev}; INSERT INTO t (id) VALUES (1)"),
        );
        (compare_t(&lab, json!({}), &[], &["--markdown", "c.md"]).code, lab.read("c.md"))
    };
    let (narrow, wide) = ("(id INT)", "(id INT, \"a|b\" INT)");
    let (added, removed, retyped) = (comment(narrow, wide), comment(wide, narrow), comment(narrow, "(id REAL)"));
    assert!(added.0 == 0 && added.1.contains(r"| added `a\|b` |"), "{added:?}");
    assert!(removed.0 == 1 && removed.1.contains(r"| removed `a\|b` |"), "{removed:?}");
    assert!(retyped.1.contains("`id` from `integer` to `float`"), "{retyped:?}");
}

#[test]
fn a_change_of_type_family_is_drift_unless_a_rule_expects_it() {
    let code = |before: &str, after: &str, settings: Value| {
        let table = |columns: &str| format!("({columns}); INSERT INTO t VALUES (1, 1)");
        let lab = sqlite_project(&table(before), &table(after));
        let run = compare_t(&lab, with_meta(settings), &[], &["--report", "report.json"]);
        let is_explained = run.json()["comparisons"][0]["retyped"].is_array();
        assert_eq!(is_explained, run.code == 1, "{run:?}");
        // A result that is carried over from a run which did not finish keeps its verdict.
        let mut report: Value = serde_json::from_str(&lab.read("report.json")).unwrap();
        report["status"]["kind"] = "failed".into();
        lab.write("report.json", report.to_string());
        let resumed = lab.veridelta(&[&SUITE[..], &["--resume", "report.json"]].concat());
        assert!(resumed.code == run.code && resumed.stdout.contains("carried_from"), "{resumed:?}");
        run.code
    };
    let (numbers, keyed) = ("id INT, n INT", json!({"primary_keys": "id"}));
    for after in ["id INT, n TEXT", "id TEXT, n INT", "id INT, n BOOLEAN", "id INT, n DATE"] {
        assert_eq!([keyed.clone(), json!({})].map(|settings| code(numbers, after, settings)), [1, 1], "{after}");
    }
    assert_eq!(code("id INT, n", "id INT, n TEXT", keyed.clone()), 1, "the values give a column its type");
    assert_eq!(code(numbers, "id INT, n TEXT", json!({"primary_keys": "id", "threshold": 1})), 1);
    assert_eq!(code(numbers, "id INT, n TEXT", json!({"totals": {"sum": ["id"]}})), 1);
    assert_eq!(
        code(
            numbers,
            "id INT, m TEXT",
            json!({"rules": [{"column_names": ["n"], "rename_to": "m"}], "primary_keys": "id"})
        ),
        1
    );
    assert_eq!(code(numbers, "id INT, n REAL", keyed), 0);
    for rule in [json!({"pattern": "n", "cast_to": "Int64"}), json!({"pattern": "n", "ignore": true})] {
        assert_eq!(code(numbers, "id INT, n TEXT", json!({"rules": [rule]})), 0);
    }
}

#[test]
fn a_list_of_names_is_no_intersection_and_a_removed_model_can_be_selected() {
    let project = |schema: &str, names: &[&str]| {
        let parent =
            |name: &str| if name == "a" { json!({}) } else { json!({"depends_on": {"nodes": ["model.shop.a"]}}) };
        manifest(names.iter().map(|name| model(name, schema, parent(name))))
    };
    let picked = |flags: &[&str]| {
        let manifests = [project("prod", &["a", "b 1", "c", "gone"]), project("dev", &["a", "b 1", "c"])];
        names(&compare(&Lab::new(), manifests, &[&["--dry-run"], flags].concat()))
    };
    assert_eq!(picked(&["--select", "a,c"]), ["a", "c"]);
    assert_eq!(picked(&["--select", "b*,g*"]), ["b 1", "gone"]);
    assert_eq!(picked(&["--select", "b 1"]), ["b 1"]);
    assert_eq!(picked(&["--select", "a,b 1"]), ["a", "b 1"]);
    assert_eq!(picked(&["--select", "a+,c"]), ["c"]);
    assert_eq!(picked(&["--select", "a+", "--exclude", "a,c"]), ["b 1", "gone"]);
}

#[test]
fn modified_follows_code_configuration_macros_seeds_and_sources() {
    let project = |schema: &str, change: &str| {
        let text = |kind: &str| if kind == change { "new" } else { "old" };
        let needs = |kind: &str, id: &str| json!({"depends_on": {kind: [id]}});
        let seed = json!({"resource_type": "seed", "checksum": {"name": "sha256", "checksum": text("seed")}});
        let history = json!({"resource_type": "snapshot", "raw_code": text("snapshot")});
        let hidden = json!({"config": {"materialized": "ephemeral"}, "raw_code": text("ephemeral")});
        let nodes = [
            model("code", schema, json!({"raw_code": text("code")})),
            model("below", schema, needs("nodes", "model.shop.code")),
            model(
                "configured",
                schema,
                json!({"unrendered_config": {"sql_header": text("config"), "tags": text("tags")}}),
            ),
            model("calling", schema, needs("macros", "macro.outer")),
            model("hidden", schema, hidden),
            model("on_hidden", schema, needs("nodes", "model.shop.hidden")),
            model("seeded", schema, needs("nodes", "seed.s")),
            model("sourced", schema, needs("nodes", "source.s")),
            model("typed", schema, json!({"contract": {"checksum": text("contract")}})),
            model("applying", schema, needs("nodes", "function.f")),
            model("unrecorded", schema, json!({"raw_code": "{% if execute %}{{ late() }}{% endif %}"})),
            model("custom", schema, json!({"config": {"materialized": "special"}})),
            ("seed.s".into(), model("rates", schema, seed).1),
            model("history", schema, history),
            ("operation.start".into(), json!({"resource_type": "operation", "raw_code": text("hook")})),
        ];
        let outer =
            merged(json!({"macro_sql": ""}), &json!({"depends_on": {"macros": ["macro.inner", text("dispatch")]}}));
        let named =
            |package: &str, name: &str, code: &str| json!({"package_name": package, "name": name, "macro_sql": code});
        let mut macros = json!({
            "macro.outer": outer, "macro.inner": {"macro_sql": text("macro")},
            "macro.late": named("utils", "late", text("package")),
            "macro.special": named("dbt", "materialization_special_default", &format!("{{{{ fill() }}}} {}", text("dbt"))),
            "macro.fill": named("dbt", "fill", ""),
        });
        if change == "override" {
            macros["macro.own"] = named("shop", "sqlite__fill", "");
        }
        let functions = json!({"functions": {"function.f": {"raw_code": text("function")}}});
        merged(
            merged(manifest(nodes), &functions),
            &json!({"macros": macros, "sources": {"source.s": {"relation_name": text("source")}}}),
        )
    };
    for (change, models) in [
        ("code", &["below", "code"][..]),
        ("config", &["configured"]),
        ("macro", &["calling"]),
        ("ephemeral", &["on_hidden"]),
        ("seed", &["rates", "seeded"]),
        ("snapshot", &["history"]),
        ("package", &["unrecorded"]),
        ("override", &["custom"]),
        ("dbt", &[]),
        ("source", &["sourced"]),
        ("dispatch", &["calling"]),
        ("contract", &["typed"]),
        ("function", &["applying"]),
        ("tags", &[]),
    ] {
        let run = compare(&Lab::new(), [project("prod", ""), project("dev", change)], &["--modified", "--dry-run"]);
        assert_eq!(names(&run), models, "{change}");
    }
    let hooked = compare(&Lab::new(), [project("prod", ""), project("dev", "hook")], &["--modified", "--dry-run"]);
    assert_eq!(names(&hooked).len(), 13, "any table may depend on a hook of the whole run");
}

#[test]
fn what_reads_a_variable_is_left_out_only_if_it_compiles_alike() {
    let is_compared = |shared: Value, own: [Value; 2]| {
        let side = |(schema, own): (&str, Value)| {
            let node = merged(merged(model("t", schema, json!({})).1, &shared), &own);
            let macros = json!({
                "macro.outer": {"name": "outer", "macro_sql": "{{ inner() }}"},
                "macro.inner": {"name": "inner", "macro_sql": "{{ env_var ('RATE') }}"},
            });
            merged(manifest([("model.shop.t".into(), node)]), &json!({"macros": macros}))
        };
        let [prod, dev] = own;
        names(&compare(&Lab::new(), [("prod", prod), ("dev", dev)].map(side), &["--modified", "--dry-run"])) == ["t"]
    };
    let compiled = |codes: [&str; 2]| codes.map(|code| json!({"compiled_code": code}));
    for code in ["{{ var('rate') }}", "{{ outer() }}"] {
        let reading = json!({"raw_code": code});
        assert!(is_compared(reading.clone(), [json!({}), json!({})]), "{code}");
        assert!(is_compared(reading.clone(), compiled(["1", "2"])), "{code}");
        assert!(!is_compared(reading, compiled(["1 from db.prod.t", "1 from db.dev.t"])), "{code}");
    }
    assert!(!is_compared(json!({"raw_code": "select covar(a, b)"}), [json!({}), json!({})]));
    assert!(is_compared(json!({"config": {"post-hook": [{"sql": "{{ outer() }}"}]}}), compiled(["1", "1"])));
    let configured = json!({"unrendered_config": {"sql_header": "{{ var('header') }}"}});
    let headers = |headers: [&str; 2]| headers.map(|header| json!({"config": {"sql_header": header}}));
    assert_eq!([["a", "a"], ["a", "b"]].map(|both| is_compared(configured.clone(), headers(both))), [false, true]);
    assert!(is_compared(json!({"resource_type": "seed", "checksum": {"name": "path"}}), [json!({}), json!({})]));
}

#[test]
fn a_key_that_a_rule_ignores_is_passed_over() {
    let rows = |load: &str| format!("(load TEXT, id INT, v INT); INSERT INTO t VALUES ('{load}', 1, 1)");
    let lab = sqlite_project(&rows("a"), &rows("b"));
    let config = json!({"unique_key": "load", "meta": {"veridelta": {"rules": [{"pattern": "load", "ignore": true}]}}});
    let run = compare_t(&lab, json!({"config": config}), &[], &[]);
    assert_eq!(run.code, 0, "{run:?}");
}

#[test]
fn a_model_that_cannot_be_compared_is_never_a_match() {
    let rows = "(id INT); INSERT INTO t VALUES (1)";
    let lab = sqlite_project(rows, rows);
    let state_of = |[before, after]: [&[(&str, &str)]; 2]| {
        let models =
            |models: &[(&str, &str)]| manifest(models.iter().map(|(name, schema)| model(name, schema, json!({}))));
        let run = compare(&lab, [models(before), models(after)], &[]);
        (run.code, run.json()["comparisons"][0]["model"].as_str().unwrap_or_default().to_owned())
    };
    assert_eq!(state_of([&[("t", "prod")], &[("t", "dev")]]), (0, "".into()));
    assert_eq!(state_of([&[], &[("t", "dev")]]), (0, "new".into()));
    assert_eq!(state_of([&[("t", "prod")], &[]]), (1, "removed".into()));
    assert_eq!(state_of([&[("absent", "prod")], &[("absent", "dev")]]), (3, "unbuilt".into()));
    assert_eq!(state_of([&[("t", "prod")], &[("t", "prod")]]), (3, "unbuilt".into()));
    let results = json!({"results": [{"unique_id": "model.shop.t", "status": "error"}]});
    lab.write("target/run_results.json", results.to_string());
    assert_eq!(state_of([&[("t", "prod")], &[("t", "dev")]]), (3, "unbuilt".into()));
    assert_eq!(state_of([&[], &[("t", "dev")]]), (3, "unbuilt".into()), "a new model that failed to build");
}

#[test]
fn a_changed_model_must_have_been_built_since() {
    let lab = sqlite_project("(id INT)", "(id INT)");
    let code = |which: &str, results: Value| {
        lab.write("target/run_results.json", json!({"args": {"which": which}, "results": results}).to_string());
        compare_t(&lab, json!({"raw_code": "select 2"}), &[], &["--modified"]).code
    };
    let write_at = |file: &str, seconds: u64| {
        std::fs::create_dir_all(lab.path(file).parent().unwrap()).unwrap();
        lab.write(file, "select 2");
        let time = std::time::UNIX_EPOCH + std::time::Duration::from_secs(seconds);
        std::fs::File::open(lab.path(file)).unwrap().set_modified(time).unwrap();
    };
    write_at("models/t.sql", 200);
    let unknown = compare_t(&lab, json!({"raw_code": "select 2"}), &[], &[]);
    assert_eq!((unknown.code, &unknown.json()["comparisons"][0]["model"]), (3, &json!("unbuilt")));
    write_at("target/run/shop/models/t.sql", 100);
    let success = json!([{"unique_id": "model.shop.t", "status": "success"}]);
    assert_eq!([code("run", success.clone()), code("compile", success), code("run", json!([]))], [0, 3, 3]);
    write_at("target/run/shop/models/t.sql", 300);
    assert_eq!(code("test", json!([])), 3, "a statement is written before it runs");
    std::fs::create_dir(lab.path("logs")).unwrap();
    let logged = |time: &str, outcome: &str| {
        let lines =
            ["Writing runtime sql for node \"model.shop.t\"", &format!("1 of 1 {outcome} sql table model dev.t")];
        let lines = lines.map(|line| format!("\x1b[0m{time}.5 [debug] [Thread-1 (]: {line}\n"));
        lab.write("logs/dbt.log", lines.concat());
        code("test", json!([]))
    };
    // The first is in a zone that is 5:45 from UTC, and the last is of another build than the file's.
    let builds = [("05:50:00", "OK created"), ("00:05:00", "ERROR creating"), ("00:04:00", "OK created")];
    assert_eq!(builds.map(|(time, outcome)| logged(time, outcome)), [0, 3, 3]);

    std::fs::remove_file(lab.path("models/t.sql")).unwrap();
    compare_t(&lab, json!({}), &[], &[]).assert_error("ConfigError", &["'models/t.sql' has changed"]);
    lab.write("target/run_results.json", r#"{"args": {"empty": true}}"#);
    compare_t(&lab, json!({}), &[], &[]).assert_error("ConfigError", &["--empty"]);
}

#[test]
fn one_file_is_not_compared_with_itself_and_a_shared_snapshot_is_named() {
    let lab = sqlite_project("(id INT)", "(id INT)");
    let run = |locations: [Value; 2]| {
        let side = |(schema, location): (&str, Value)| {
            let snapshot = model("history", "prod", json!({"resource_type": "snapshot"}));
            manifest([
                model("t", schema, json!({"config": {"materialized": "external", "location": location}})),
                snapshot,
            ])
        };
        let [prod, dev] = locations;
        compare(&lab, [("prod", prod), ("dev", dev)].map(side), &[])
    };
    assert_eq!([[Value::Null, Value::Null], [json!("a"), json!("a")]].map(|both| run(both).code), [3, 3]);
    let apart = run([json!("a"), json!("b")]);
    assert_eq!((apart.code, &apart.json()["left_out"]["not_models"]), (0, &json!(["history"])));
}

#[test]
fn a_wrong_state_is_refused_by_name() {
    let (lab, own) = (Lab::new(), manifest([model("t", "dev", json!({}))]));
    let with = |field: &str, value: &str| {
        let mut state = own.clone();
        state["metadata"][field] = value.into();
        compare(&lab, [state, own.clone()], &[])
    };
    with("dbt_schema_version", "https://schemas.getdbt.com/dbt/manifest/v13.json")
        .assert_error("ConfigError", &["'v13'"]);
    with("adapter_type", "postgres").assert_error("ConfigError", &["It is sqlite", "is for postgres"]);
    let with_state = |state| lab.veridelta(&["suite", "--dbt-project", ".", "--state", state, "--json"]);
    with_state("target").assert_error("ConfigError", &["would always match"]);
    let again = |id: &str| {
        merged(own.clone(), &json!({"metadata": merged(own["metadata"].clone(), &json!({"invocation_id": id}))}))
    };
    for state in [again("one"), again("other")] {
        compare(&lab, [state, again("one")], &["--modified"]).assert_error("ConfigError", &["the same build"]);
    }
    with_state("absent").assert_error("ConfigError", &["absent/manifest.json", "--state"]);
    lab.write("state/manifest.json", &own.to_string()[..40]);
    with_state("state").assert_error("ConfigError", &["is not as dbt writes it"]);
}

#[test]
fn no_output_replaces_a_file_of_the_project() {
    let lab = sqlite_project("(id INT)", "(id INT)");
    compare_t(&lab, json!({}), &[], &["--report", "state/manifest.json"]).assert_error("ConfigError", &["--report"]);
    assert!(lab.read("state/manifest.json").contains("dbt_schema_version"));
}
