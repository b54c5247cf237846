//! Types whose equality the shared cases cannot spell, and the rules that errors advise.

use serde_json::{Value, json};

use self::Pushdown::*;
use crate::support::Engine::{self, *};
use crate::support::{Lab, counts, merged, run};

#[derive(Clone, Copy, PartialEq)]
enum Pushdown {
    Answers,
    Refuses,
}

/// The counts under every strategy. Two engines never push down.
#[track_caller]
fn assert_counts(lab: &Lab, engines: [Engine; 2], settings: Value, expected: [u64; 3], pushdown: Pushdown) {
    for strategy in ["auto", "pushdown", "checksum", "local"] {
        let result = run(&lab.config(engines, merged(json!({"strategy": strategy}), &settings)));
        if strategy == "pushdown" && (pushdown == Refuses || engines[0] != engines[1]) {
            assert!(result.is_err_and(|error| error.to_string().contains("cannot give an exact")), "{engines:?}");
        } else {
            assert_eq!(counts(&result.unwrap().summary), expected, "{engines:?} {strategy}");
        }
    }
}

/// Makes the tables `a` and `b`, each from a column type and its values in SQL, keyed by their places.
fn tables(engines: [Engine; 2], columns: [(&str, &[&str]); 2]) -> Lab {
    let lab = Lab::new();
    for ((engine, name), (ty, values)) in engines.into_iter().zip(["a", "b"]).zip(columns) {
        let rows = Vec::from_iter(values.iter().enumerate().map(|(id, value)| format!("({id}, {value})"))).join(", ");
        lab.execute(engine, &format!("CREATE TABLE {name} (id INT, v {ty}); INSERT INTO {name} VALUES {rows}"));
    }
    lab
}

#[test]
fn two_json_documents_keep_strings_numbers_and_booleans_apart() {
    let source = [r#"'{"a": "1"}'"#, "'[1]'", r#"'["true"]'"#, r#"'"1"'"#, "'0'", r#"'{"a": [1.0], "b": true}'"#];
    let target = [r#"'{"a": 1}'"#, "'[true]'", "'[true]'", "'1'", "'false'", r#"'{"b": true, "a": [1]}'"#];
    for engine in Engine::available(Engine::SQL) {
        for other in ["JSON", "TEXT"] {
            assert_counts(
                &tables([engine; 2], [("JSON", &source), (other, &target)]),
                [engine; 2],
                json!({}),
                [0, 0, 5],
                Refuses,
            );
        }
    }
    let lab = Lab::new();
    lab.write("a.json", r#"{"id": 1, "v": {"n": "1"}} {"id": 2, "v": [1.0]}"#);
    lab.write("b.json", r#"{"id": 1, "v": {"n": 1}} {"id": 2, "v": [1]}"#);
    assert_eq!(lab.veridelta(&["run", "a.json", "b.json", "-k", "id", "--json"]).counts(), [0, 0, 1]);
}

#[test]
fn a_space_counts_in_a_json_column_that_holds_no_document() {
    let lab = tables([Sqlite; 2], [("JSON", &["'a, b'", "'[1, 2]'"]), ("JSON", &["'a,b'", "'[1,2]'"])]);
    assert_counts(&lab, [Sqlite; 2], json!({}), [0, 0, 1], Refuses);
}

#[test]
fn a_json_string_still_spells_a_typed_lists_value() {
    if Duckdb.is_available() {
        let dates = ["[DATE '2026-03-01']"; 2];
        let lab = tables([Duckdb; 2], [("DATE[]", &dates), ("JSON", &[r#"'["2026-03-01"]'"#, r#"'["2026-03-02"]'"#])]);
        assert_counts(&lab, [Duckdb; 2], json!({}), [0, 0, 1], Refuses);
    }
}

#[test]
fn a_map_has_no_order() {
    if Duckdb.is_available() {
        let maps = ["MAP {'x': 1, 'y': 2}"; 3];
        let turned = ["MAP {'y': 2, 'x': 1}", "MAP {'y': 1, 'x': 2}", "MAP {'x': 1}"];
        let objects = [r#"'{"y": 2, "x": 1}'"#, r#"'{"y": 1, "x": 2}'"#, r#"'{"x": 1}'"#];
        for other in [("MAP(TEXT, INT)", &turned[..]), ("JSON", &objects)] {
            assert_counts(
                &tables([Duckdb; 2], [("MAP(TEXT, INT)", &maps), other]),
                [Duckdb; 2],
                json!({}),
                [0, 0, 2],
                Refuses,
            );
        }
    }
}

#[test]
fn bit_strings_compare_by_their_bits_and_with_numbers_by_their_value() {
    let ten = ["b'1010'"; 2];
    for engine in Engine::available([Postgres, Mysql]) {
        // In each pair, the first value is equal and the second is not.
        let others = [
            (Postgres, "varbit", ["B'1010'", "B'10'"], Answers),
            (Postgres, "varbit", ["B'1010'", "B'01010'"], Answers),
            (Postgres, "int", ["10", "1010"], Refuses),
            (Postgres, "text", ["'1010'", "'10'"], Answers),
            (Mysql, "bit(4)", ["b'1010'", "b'0010'"], Answers),
            (Mysql, "int", ["10", "1010"], Answers),
            (Duckdb, "BIT", ["'1010'", "'10'"], Refuses),
        ];
        for (other, ty, values, pushdown) in others.into_iter().filter(|other| other.0.is_available()) {
            assert_counts(
                &tables([engine, other], [("bit(4)", &ten), (ty, &values)]),
                [engine, other],
                json!({}),
                [0, 0, 1],
                pushdown,
            );
        }
        let lab = tables([engine; 2], [("bit(4)", &ten), ("bit(5)", &["b'01010'"; 2])]);
        assert_counts(&lab, [engine; 2], json!({}), [0, 0, 2], if engine == Postgres { Answers } else { Refuses });
        assert_counts(
            &lab,
            [engine; 2],
            json!({"rules": [{"column_names": ["v"], "cast_to": "Int64"}]}),
            [0; 3],
            if engine == Postgres { Refuses } else { Answers },
        );

        for (file, changed) in [("1010\n1,10", 0), ("1011\n1,11", 2)] {
            lab.write("b.csv", format!("id,v\n0,{file}\n"));
            let config = lab.config([engine; 2], json!({"target": {"path": lab.path("b.csv")}}));
            assert_eq!(counts(&run(&config).unwrap().summary), [0, 0, changed], "{engine:?} {file}");
        }
        if Postgres.is_available() {
            let lab = tables([engine, Postgres], [("bit(1)", &["b'1'", "b'0'"]), ("boolean", &["true"; 2])]);
            assert_counts(&lab, [engine, Postgres], json!({}), [0, 0, 1], Refuses);
        }
    }
}

#[test]
fn a_uuid_equals_its_sixteen_bytes_as_a_value_and_as_a_key() {
    let ids = [
        "7c9e6679-7425-40de-944b-e07fc1f90ae7",
        "00000000-0000-0000-0000-000000000001",
        "00000000-0000-0000-0000-0000000000ff",
    ];
    let bytes = ["7c9e6679742540de944be07fc1f90ae7", "01000000000000000000000000000000", "ff"];
    let ids = ids.map(|id| format!("'{id}'"));
    let routes = [
        (Postgres, "bytea", Postgres),
        (Mysql, "varbinary(16)", Postgres),
        (Duckdb, "BLOB", Duckdb),
        (Sqlite, "BLOB", Sqlite),
    ];
    for (engine, ty, other) in routes.into_iter().filter(|route| route.0.is_available() && route.2.is_available()) {
        let bytes = bytes.map(|hex| match engine {
            Postgres => format!("decode('{hex}', 'hex')"),
            Duckdb => format!("unhex('{hex}')"),
            _ => format!("x'{hex}'"),
        });
        let columns = [(ty, &bytes.each_ref().map(String::as_str)[..]), ("UUID", &ids.each_ref().map(String::as_str))];
        let lab = tables([engine, other], columns);
        assert_counts(&lab, [engine, other], json!({}), [0, 0, 2], Answers);
        assert_counts(&lab, [engine, other], json!({"primary_keys": ["v"]}), [2, 2, 0], Answers);
    }
}

/// For every two types, as a key and as a value: where an error advises a rule, the run works with that rule.
#[test]
fn every_advised_rule_works() {
    if !Duckdb.is_available() {
        return;
    }
    // Those of one group hold the same value.
    let values = [
        ("1", "1::INT"),
        ("1", "1::UBIGINT"),
        ("1", "1::DOUBLE"),
        ("1", "1::DECIMAL(5, 2)"),
        ("1", "'1'"),
        ("bit", "true"),
        ("day", "DATE '2026-03-01'"),
        ("day", "TIMESTAMP '2026-03-01'"),
        ("day", "'2026-03-01'"),
        ("time", "TIME '10:00'"),
        ("span", "INTERVAL 1 DAY"),
        ("bytes", "'a'::BLOB"),
        ("id", "'7c9e6679-7425-40de-944b-e07fc1f90ae7'::UUID"),
        ("json", "'[1]'::JSON"),
        ("list", "[1]"),
        ("struct", "{'a': 1}"),
    ];
    let lab = Lab::new();
    let create = |(at, (_, value)): (usize, &(_, &str))| {
        format!("CREATE TABLE a{at} AS SELECT 1 AS id, {value} AS \"v, w\"; CREATE TABLE b{at} AS FROM a{at};")
    };
    lab.execute(Duckdb, &String::from_iter(values.iter().enumerate().map(create)));
    let (advice, mut advised) = (regex::Regex::new(r"`(\{.*(?:cast_to|epoch_unit).*\})`").unwrap(), 0);
    for (source, target) in
        (0..values.len()).flat_map(|source| (source..values.len()).map(move |target| (source, target)))
    {
        for key in ["id", "v, w"] {
            let sides = [("a", source), ("b", target)].map(|(name, at)| lab.side(Duckdb, &format!("{name}{at}")));
            let mut config =
                json!({"source": sides[0], "target": sides[1], "primary_keys": [key], "strategy": "local"});
            let Err(error) = run(&config) else { continue };
            let (message, case) = (error.to_string(), (values[source].1, values[target].1, key));
            let Some(rule) = advice.captures(&message) else {
                assert!(!message.contains("cast_to") && message.contains("`query`"), "{case:?}: {message}");
                continue;
            };
            config["rules"] = json!([serde_saphyr::from_str::<Value>(&rule[1]).unwrap()]);
            let is_same_value = values[source].0 == values[target].0;
            match run(&config) {
                Ok(result) => assert!(result.summary.is_match || !is_same_value, "{case:?}: {message}"),
                // Such as a date's text, under a cast that is right for a float's.
                Err(veridelta::Error::DataIntegrity(_)) if !is_same_value => {}
                Err(error) => panic!("{case:?}: {message} Then: {error}"),
            }
            assert!(case != ("1::INT", "1::DOUBLE", "v, w") || rule[1].contains("Int64"), "{message}");
            advised += 1;
        }
    }
    assert_eq!(advised, 86, "errors that advise a rule");
}

#[test]
fn long_texts_are_judged_by_edits_and_similarity() {
    let lab = Lab::new();
    for (name, end) in [("a.csv", 'x'), ("b.csv", 'y')] {
        lab.write(name, format!("id,v\n1,{end}{}{end}\n", "ab".repeat(500_000)));
    }
    let rules = [
        ("max_levenshtein_distance", json!(2), 0),
        ("max_levenshtein_distance", json!(1), 1),
        ("min_jaro_winkler_similarity", json!(0.99), 0),
        ("min_jaro_winkler_similarity", json!(1), 1),
    ];
    for (setting, limit, changed) in rules {
        let rule = json!({"column_names": ["v"], setting: limit});
        let config =
            json!({"source": {"path": "a.csv"}, "target": {"path": "b.csv"}, "primary_keys": ["id"], "rules": [rule]});
        assert_eq!(lab.run(&config).counts(), [0, 0, changed], "{rule}");
    }
}
