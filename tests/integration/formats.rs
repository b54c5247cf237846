//! File formats, globs and addresses.

use serde_json::{Value, json};

use crate::support::{Engine, Finished, Lab, MockServer, Python, Response};

pub fn compare(lab: &Lab, source: Value, target: &str) -> Finished {
    lab.run(&json!({"primary_keys": ["id"], "source": source, "target": {"path": target}, "schema_mode": "exact"}))
}

pub fn files(lab: &Lab, source: &str, target: &str) -> Finished {
    compare(lab, json!({"path": source}), target)
}

pub fn with_files(all: &[(&str, &str)]) -> Lab {
    let lab = Lab::new();
    for (name, content) in all {
        std::fs::create_dir_all(lab.path(name).parent().unwrap()).unwrap();
        lab.write(name, content);
    }
    lab
}

#[test]
fn a_nested_value_in_one_json_file_does_not_make_documents_of_the_others_strings() {
    let lab = Lab::new();
    let write = |name: &str, values: &[Value]| {
        let rows = values.iter().enumerate().map(|(id, value)| json!({"id": id, "v": value}).to_string());
        lab.write(name, Vec::from_iter(rows).join("\n"));
    };
    let uuid = "00000000-0000-0000-0000-00000000000a";
    let columns = [
        vec![json!("1.0"), json!("true"), json!("x"), json!("")],
        vec![json!(1), json!("1"), json!("x"), json!(true), json!(null)],
        vec![json!(uuid)],
        vec![json!("2026-01-01")],
        vec![json!(1.5)],
    ];
    for values in columns {
        write("flat.jsonl", &values);
        write("nested.jsonl", &[&values[..], &[json!([1])]].concat());
        assert_eq!(files(&lab, "flat.jsonl", "nested.jsonl").counts(), [1, 0, 0], "{values:?}");
        assert_eq!(files(&lab, "nested.jsonl", "flat.jsonl").counts(), [0, 1, 0], "{values:?}");
    }

    for (flat, nested) in [(json!("\"x\""), json!("x")), (json!("1"), json!(1)), (json!(1), json!("1"))] {
        write("flat.jsonl", &[flat.clone(), json!("[1]")]);
        write("nested.jsonl", &[nested, json!([1])]);
        assert_eq!(files(&lab, "flat.jsonl", "nested.jsonl").counts(), [0, 0, 2], "{flat}");
        assert_eq!(files(&lab, "nested.jsonl", "flat.jsonl").counts(), [0, 0, 2], "{flat}");
        let filtered = json!({"path": "flat.jsonl", "where": "v IS NOT NULL"});
        assert_eq!(compare(&lab, filtered, "nested.jsonl").counts(), [0, 0, 2], "{flat}");
    }

    write("nested.jsonl", &[json!([1])]);
    lab.write("text.csv", "id,v\n0,[ 1 ]\n");
    assert_eq!(files(&lab, "text.csv", "nested.jsonl").counts(), [0; 3]);
    lab.write("text.jsonl", r#"{"id": 0, "raw": "[ 1 ]"}"#);
    let computed = lab.run(&json!({
        "primary_keys": ["id"],
        "source": {"path": "text.jsonl", "computed": {"v": "raw"}},
        "target": {"path": "nested.jsonl"},
        "rules": [{"column_names": ["raw"], "ignore": true}],
    }));
    assert_eq!(computed.counts(), [0; 3]);
}

#[test]
fn files_that_other_programs_wrote() {
    let Some(python) = Python::with_writers() else { return };
    let lab = Lab::new();
    python.run_in(&lab, "make_files.py", &[]);
    for suffix in [".csv", ".csv.gz", ".json", ".jsonl", ".feather", ".arrows", ".avro", ".xlsx", "-1904.xlsx"] {
        let name = format!("typed{suffix}");
        assert_eq!(files(&lab, &name, "typed.parquet").counts(), [0; 3], "{name}");
        assert_eq!(files(&lab, &name, "typed.csv").counts(), [0; 3], "{name}");
        let changed = files(&lab, &name, "changed.parquet");
        assert_eq!(
            (changed.counts(), changed.json()["column_mismatches"].as_object().unwrap().len()),
            ([0, 0, 1], 9),
            "{name}"
        );
    }
    for name in ["layouts.arrow", "extensions.parquet", "bare.parquet"] {
        assert_eq!(files(&lab, name, "layouts.parquet").counts(), [0; 3], "{name}");
    }
    assert_eq!(
        files(&lab, "rotated.arrow", "layouts.parquet").json()["column_mismatches"].as_object().unwrap().len(),
        9
    );
    assert_eq!(files(&lab, "times.xlsx", "times.parquet").counts(), [0; 3]);
    lab.write("old.csv", "id,zip\n1,00501\n2,y\n");
    assert_eq!(files(&lab, "old.xls", "old.csv").counts(), [0, 0, 1]);

    let sheet =
        |name: &str| compare(&lab, json!({"path": "sheets.xlsx", "options": {"sheet_name": name}}), "typed.parquet");
    assert_eq!(sheet("New").counts(), [0; 3]);
    sheet("Newer").assert_error("ConnectorError", &["'Newer'", "'Old', 'New'"]);
    files(&lab, "sheets.xlsx", "typed.parquet").assert_error("ConnectorError", &["'Old', 'New'", "sheet_name"]);
    assert_eq!(files(&lab, "titled.xlsx", "old.csv").counts(), [0; 3]);
    for name in ["above.xlsx", "above-null.xlsx", "above-wide.xlsx"] {
        files(&lab, name, "old.csv").assert_error("ConnectorError", &["row 2 of the sheet 'Rows'", "skip_rows: 2"]);
    }
    assert_eq!(
        compare(&lab, json!({"path": "above.xlsx", "options": {"skip_rows": 2}}), "old.csv").counts(),
        [1, 0, 0]
    );
    for format in ["parquet", "arrow", "avro", "csv", "jsonl", "xlsx"] {
        let folder = format!("hive-{format}");
        assert_eq!(files(&lab, &folder, "hive.parquet").counts(), [0; 3], "{format}");
        assert_eq!(files(&lab, &format!("{folder}/*/*/*"), "hive-moved.parquet").counts(), [0, 0, 1], "{format}");
        let only_folders = json!({
            "primary_keys": ["day", "city"], "rules": [{"pattern": "id|v", "ignore": true}],
            "source": {"path": folder}, "target": {"path": "hive-moved.parquet"},
        });
        assert_eq!(lab.run(&only_folders).counts(), [1, 1, 0], "{format}");
    }
    for format in ["parquet", "arrow"] {
        assert_eq!(files(&lab, &format!("both-{format}/id=01/*"), "hive.parquet").counts(), [2, 0, 0]);
        files(&lab, &format!("both-{format}"), "hive.parquet").assert_error("ConnectorError", &["id=*", "'id'"]);
    }
    files(&lab, "formula.xlsx", "old.csv").assert_error("ConnectorError", &["row 2", "formula"]);

    for name in ["typed.csv.gz", "typed.json", "typed.feather", "typed.arrows", "typed.avro", "typed.xlsx"] {
        let (whole, cut) = (std::fs::read(lab.path(name)).unwrap(), format!("cut-{name}"));
        for length in [0, 9, whole.len() / 2, whole.len() - 8, whole.len() - 1] {
            lab.write(&cut, &whole[..length]);
            files(&lab, &cut, "typed.parquet").assert_error("ConnectorError", &[&cut]);
        }
    }
}

#[test]
fn an_export_matches_the_postgres_table_that_it_came_from() {
    if !Engine::Postgres.is_available() {
        return;
    }
    let lab = Lab::new();
    lab.execute(
        Engine::Postgres,
        "CREATE TABLE a AS SELECT i AS id, i / 7.0 AS ratio, CAST(i AS numeric(9, 2)) AS price, sqrt(i) AS root, i % 2 = 0 AS paid,
           date '2026-01-01' + i AS day, timestamptz '2026-01-01 00:00+00' + i * interval '1.25 second' AS sent, lpad(i::text, 3, '0') AS zip,
           gen_random_uuid() AS token FROM generate_series(1, 50) AS i",
    );
    let lines = |query| lab.query(Engine::Postgres, query).join("\n");
    lab.write(
        "a.csv",
        format!("id,ratio,price,root,paid,day,sent,zip,token\n{}", lines("SELECT trim(a::text, '()') FROM a")),
    );
    lab.write("a.ndjson", lines("SELECT to_json(a)::text FROM a"));
    for export in ["a.csv", "a.ndjson"] {
        assert_eq!(compare(&lab, lab.side(Engine::Postgres, "a"), export).counts(), [0; 3], "{export}");
    }
}

#[test]
fn a_glob_is_one_table_with_types_from_every_file() {
    let lab = with_files(&[
        ("parts/1.csv", "id,zip\n1,501\n"),
        ("parts/2.csv", "Title\nzip;id\n00502;2\n"),
        ("parts/_SUCCESS", ""),
        ("parts/.hidden.csv", "other\n"),
        ("same.csv", "id,zip\n1,501\n2,00502\n"),
        ("other.csv", "id,zip\n1,501.0\n2,502\n"),
    ]);
    assert_eq!(files(&lab, "parts/*", "same.csv").counts(), [0; 3]);
    assert_eq!(files(&lab, "**/[12].csv", "other.csv").counts(), [0, 0, 1]);
    lab.veridelta(&["run", "parts/*.csv", "same.csv", "-k", "id", "--json", "--html", "parts/2.csv"])
        .assert_error("ConfigError", &["the source"]);

    lab.write("parts/3.csv", "id,zip\n1,501\n");
    files(&lab, "parts/*.csv", "same.csv").assert_error("DataIntegrityError", &["not unique"]);
    lab.write("parts/3.csv", "id,zip,more\n3,1,1\n");
    files(&lab, "parts/*.csv", "same.csv")
        .assert_error("ConnectorError", &["parts/3.csv", "not those of the first file"]);
    files(&lab, "parts/*.tsv", "same.csv").assert_error("ConnectorError", &["No file matches", "'1.csv'"]);
    files(&lab, "sane.csv", "same.csv").assert_error("ConnectorError", &["beside it are 'same.csv', 'other.csv'."]);
}

#[test]
fn parquet_files_of_a_glob_must_agree_on_types() {
    let lab = Lab::new();
    let store = |name, columns: [&str; 2], row: [&str; 2]| {
        let table = crate::support::Table {
            columns: columns.map(String::from).into(),
            rows: vec![row.map(|cell| Some(cell.into())).into()],
        };
        table.store(&lab, Engine::Parquet, name);
    };
    store("p1", ["id int", "n int"], ["1", "10"]);
    store("p2", ["n int", "id int"], ["20", "2"]);
    lab.write("b.csv", "id,n\n1,10\n2,21\n");
    assert_eq!(files(&lab, "p?.parquet", "b.csv").counts(), [0, 0, 1]);
    store("p3", ["id int", "n double"], ["3", "0.5"]);
    files(&lab, "p?.parquet", "b.csv").assert_error("ConnectorError", &["p3.parquet", "'n' is float"]);
}

#[test]
fn a_url_is_fetched_whole_and_its_secrets_are_not_shown() {
    let server = MockServer::start(|request| match request.target.as_str() {
        "/a.ndjson?sig=hunter2" => Response::new(200, r#"{"id": 1, "v": 2}"#),
        "/cut.csv?sig=hunter2" => Response::cut(),
        _ => Response::new(404, "id,v\n1,3\n"),
    });
    let lab = with_files(&[("b.csv", "id,v\n1,3\n")]);
    let fetch = |name: &str| {
        let run = files(&lab, &format!("{}/{name}?sig=hunter2", server.url.replace("://", "://me:hunter2@")), "b.csv");
        assert!(!format!("{run:?}").contains("hunter2"), "{run:?}");
        run
    };
    assert_eq!(fetch("a.ndjson").counts(), [0, 0, 1]);
    fetch("gone.csv").assert_error("ConnectorError", &["gone.csv", "404"]);
    fetch("cut.csv").assert_error("ConnectorError", &["cut.csv"]);
    files(&lab, "ftp://127.0.0.1/a.csv", "b.csv").assert_error("ConfigError", &["s3://"]);
}

#[test]
fn input_past_a_limit_is_refused() {
    let names = || (0..20_001).map(|at| format!("c{at}"));
    let deep = |levels: usize| format!(r#"{{"id": 1, "v": {}{}}}"#, "[".repeat(levels), "]".repeat(levels));
    let lab = with_files(&[
        ("wide.csv", &format!("id,{}\n", Vec::from_iter(names()).join(","))),
        ("wide.json", &Value::from_iter(names().map(|name| (name, 1))).to_string()),
        ("deep.json", &deep(100_000)),
        ("nested.json", &deep(127)),
    ]);
    for wide in ["wide.csv", "wide.json"] {
        files(&lab, wide, "nested.json").assert_error("ConfigError", &["20,000 columns"]);
    }
    files(&lab, "deep.json", "nested.json").assert_error("ConnectorError", &["128 levels"]);
    assert_eq!(files(&lab, "nested.json", "nested.json").counts(), [0; 3]);
    for (pattern, words) in [("a".repeat(70_000), "64 KB"), (r"(\w{500}){500}".into(), "size limit")] {
        lab.run(&json!({"rules": [{"pattern": pattern}]})).assert_error("ConfigError", &[words]);
    }
}

#[test]
fn a_workbook_is_refused_where_its_sheet_or_its_values_would_be_a_guess() {
    let Some(python) = Python::with_writers() else { return };
    let lab = with_files(&[("zero.csv", "id,v\n1,0\n"), ("twenty.csv", "id,v\n1,20\n")]);
    python.run_in(&lab, "make_workbooks.py", &[]);
    let read = |name: &str, options: Value| compare(&lab, json!({"path": name, "options": options}), "zero.csv");
    for name in ["two_sheets.xlsx", "hidden_sheet.xlsx"] {
        read(name, json!({})).assert_error("ConnectorError", &["'Rows', ", "sheet_name"]);
        assert_eq!(read(name, json!({"sheet_name": "Rows"})).counts(), [0; 3]);
    }
    read("continued.xlsx", json!({})).assert_error("ConnectorError", &["'More' could hold more rows", "sheet_name"]);
    read("unmarked_space.xlsx", json!({})).assert_error("ConnectorError", &["only spaces"]);
    for name in ["two_sheets.xlsx", "hidden_sheet.xlsx"] {
        assert_eq!(lab.veridelta(&["run", name, "zero.csv"]).code, 3);
    }
    let passed = lab.veridelta(&["run", "other_sheets.xlsx", "zero.csv", "-k", "id"]).stdout;
    assert!(passed.contains("is compared, and not 'Template', 'Notes'") && !passed.contains("Perfect"), "{passed}");
    assert_eq!(read("bare_footer.xlsx", json!({"skip_footer": 1})).counts(), [0; 3]);
    for (name, changed) in [("due.xlsx", 0), ("stale.xlsx", 1), ("library.xlsx", 0), ("zero.ods", 0), ("empty.xls", 1)]
    {
        read(name, json!({})).assert_error("ConnectorError", &["row 2", "formula", "trust_formula_results"]);
        assert_eq!(read(name, json!({"trust_formula_results": true})).counts(), [0, 0, changed], "{name}");
    }
    read("nothing.ods", json!({"trust_formula_results": true})).assert_error("ConnectorError", &["no saved result"]);
    for name in ["other_sheets.xlsx", "calculated.xlsx"] {
        assert_eq!(read(name, json!({})).counts(), [0; 3], "{name}");
    }
    assert_eq!(read("footer.xlsx", json!({"skip_footer": 1})).counts(), [0; 3]);
    assert_eq!(files(&lab, "twenty.ods", "twenty.csv").counts(), [0; 3]);
    lab.write("codes.json", r#"[{"id": "A"}, {"id": "X"}]"#);
    assert_eq!(files(&lab, "codes.xlsx", "codes.json").counts(), [0, 1, 0]);
}

#[test]
fn spaces_are_a_value_where_they_can_be_a_row() {
    let lab = with_files(&[
        ("whole.json", r#"[{"id": " "}, {"id": "A"}, {"id": "\t"}]"#),
        ("codes.csv", "id\n \n\nA\r\n\t"),
        ("footer.csv", "id\n \nA\n\t\n3 rows\n\n"),
        ("bare.csv", "\n \nA\n\t\n"),
        ("wide.csv", "id,v\n  \nA,1\n \n"),
        ("wide.json", r#"{"id": "A", "v": 1}"#),
    ]);
    assert_eq!(files(&lab, "codes.csv", "whole.json").counts(), [0; 3]);
    let footer = json!({"path": "footer.csv", "options": {"skip_footer": 1}});
    assert_eq!(compare(&lab, footer, "whole.json").counts(), [0; 3]);
    let bare = json!({"path": "bare.csv", "options": {"has_header": false}});
    let rules = json!([{"column_names": ["column_1"], "rename_to": "id"}]);
    let config = json!({"primary_keys": ["id"], "source": bare, "target": {"path": "whole.json"}, "rules": rules});
    assert_eq!(lab.run(&config).counts(), [0; 3]);
    assert_eq!(files(&lab, "wide.csv", "wide.json").counts(), [0; 3]);
}

#[test]
fn an_expression_makes_text_from_a_files_own_spelling() {
    let lab = with_files(&[
        ("a.csv", "id,code,at,flag\n1,250.1,2026-03-01T09:00:00+02:00,TRUE\n2,401.91,,false\n"),
        ("a.json", r#"[{"id":1,"code":250.1,"at":"2026-03-01T09:00:00+02:00","flag":true}, {"id":2,"code":401.91}]"#),
        ("comma.csv", "id;code\n1;250,1\n2;401,91\n"),
    ]);
    let changed = |source: &Value, expression: &str, label: &str| {
        lab.write("b.json", json!({"id": 1, "label": label}).to_string());
        let shaping = json!({"where": "code LIKE '250_1'", "computed": {"label": expression}});
        let rules = json!([{"pattern": "code|at|flag", "ignore": true}]);
        let source = crate::support::merged(source.clone(), &shaping);
        lab.run(&json!({"primary_keys": ["id"], "source": source, "target": {"path": "b.json"}, "rules": rules}))
            .counts()
    };
    let [csv, json] = ["a.csv", "a.json"].map(|path| json!({"path": path}));
    for (expression, label) in [
        ("'ICD-' || code", "ICD-250.1"),
        ("CAST(code AS text)", "250.1"),
        ("concat(length(code), right(code, 2))", "5.1"),
        ("coalesce(nullif(code, 0), 1) || ''", "250.1"),
        ("CASE WHEN code > 300 THEN code ELSE '0.50' END || ''", "0.50"),
        ("at::text", "2026-03-01T09:00:00+02:00"),
        ("(code * 2) || ''", "500.2"),
    ] {
        for source in [&csv, &json] {
            assert_eq!(changed(source, expression, label), [0; 3], "{source} {expression}");
        }
    }
    assert_eq!(changed(&csv, "flag || ''", "TRUE"), [0; 3]);
    assert_eq!([changed(&csv, "code", "250.1"), changed(&csv, "code", "250.10")], [[0; 3], [0, 0, 1]]);
    let comma = json!({"path": "comma.csv", "options": {"decimal_comma": true}});
    assert_eq!(changed(&comma, "code || '/' || (code + 1)", "250,1/251.1"), [0; 3]);

    lab.write("numbers.csv", "id,label\n1,250.10\n2,401.9\n");
    let source = crate::support::merged(comma, &json!({"computed": {"label": "coalesce(code, 0)"}}));
    let rules = json!([{"column_names": ["code"], "ignore": true}]);
    let config = json!({"primary_keys": ["id"], "source": source, "target": {"path": "numbers.csv"}, "rules": rules});
    assert_eq!(lab.run(&config).counts(), [0, 0, 1]);
}
