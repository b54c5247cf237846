//! Keeps the manual's table of what each backend can push down true to the dialect files.

use super::{Join, Listed, SqlTable};
use crate::base::pair::Pair;
use crate::config::{Config, Matching, Now, Relation, Rows};
use crate::plan::Plan;
use crate::sql::dialect::{Dialect, NativeType};
use crate::table::types::Type;

const MONEY: Type = Type::Decimal(Some((12, 2)));
const MOMENT: Type = Type::Timestamp { precision: Some(6), zoned: false };
const RULES: [(&str, Type, &str); 22] = [
    ("`null_values`", Type::Text, "null_values: [x]"),
    ("`regex_replace`", Type::Text, "regex_replace: {'(a)-': $1}"),
    ("`whitespace_mode`", Type::Text, "whitespace_mode: both"),
    ("`case_insensitive`", Type::Text, "case_insensitive: true"),
    ("`value_map`", Type::Text, "value_map: {a: b}"),
    ("`pad_zeros`", Type::INT64, "pad_zeros: 5"),
    ("`datetime_format`", Type::Text, "datetime_format: '%d/%m/%Y'"),
    ("`split`", Type::Text, "split: ','"),
    ("`number_format`", Type::Text, "number_format: {thousands: ','}"),
    ("`epoch_unit`, from whole numbers", Type::INT64, "epoch_unit: milliseconds"),
    ("`epoch_unit: nanoseconds`, or from text or fractions", Type::INT64, "epoch_unit: nanoseconds"),
    ("`binary_format`", Type::Text, "binary_format: base64"),
    ("`assume_timezone`", MOMENT, "assume_timezone: Europe/Berlin"),
    ("`cast_to: Decimal`, from a float", Type::FLOAT64, "cast_to: Decimal"),
    ("`cast_to`, from text", Type::Text, "cast_to: Float64"),
    ("`cast_to: String`, from a float", Type::FLOAT64, "cast_to: String"),
    ("Tolerances on floats", Type::FLOAT64, "absolute_tolerance: 0.01, relative_tolerance: 0.001"),
    ("Tolerances on decimals", MONEY, "absolute_tolerance: 0.01, relative_tolerance: 0.001"),
    ("`relative_tolerance: 1e-9` on decimals", MONEY, "relative_tolerance: 1e-9"),
    ("`time_tolerance`", MOMENT, "time_tolerance: 1s"),
    ("`max_levenshtein_distance`", Type::Text, "max_levenshtein_distance: 1"),
    ("`min_jaro_winkler_similarity`", Type::Text, "min_jaro_winkler_similarity: 0.9"),
];

fn pushes_down(dialect: &'static Dialect, ty: &Type, rule: &str) -> bool {
    let column =
        |name: &str, logical| (name.to_owned(), NativeType { name: String::new(), ..NativeType::of_result(logical) });
    let relation = Relation { rows: Rows::Table(vec!["t".into()]), filter: None };
    let columns = vec![column("id", Type::INT64), column("v", ty.clone())];
    let table = SqlTable::new(dialect, relation, columns);
    let config = Config::from_yaml(&format!("{{primary_keys: [id], rules: [{{column_names: [v], {rule}}}]}}")).unwrap();
    let plan = Plan::new(
        &Matching::resolve(&config.settings, Now::read()),
        Pair::new(&table.schema(), &table.schema()),
        Pair::default(),
    )
    .unwrap();
    Join::new(Pair::new(&table, &table), &plan, false, Listed::Differing).is_ok()
}

#[test]
fn the_manual_has_the_table() {
    // A variant for an unusual server has the name of its backend, and no column of its own.
    let mut files = Vec::from_iter(Dialect::all());
    files.sort_by_key(|(file, dialect)| (&dialect.name, *file));
    files.dedup_by_key(|(_, dialect)| dialect.name.clone());
    let line = |first: &str, cell: &dyn Fn(&'static Dialect) -> &'static str| {
        format!("| {first} | {} |\n", Vec::from_iter(files.iter().map(|(_, dialect)| cell(dialect))).join(" | "))
    };
    let mut table = line("Rule", &|dialect| &dialect.name) + &line("---", &|_| "---");
    for (title, ty, rule) in RULES {
        table += &line(title, &|dialect| if pushes_down(dialect, &ty, rule) { "yes" } else { "no" });
    }
    assert!(include_str!("../../docs/backends.md").contains(&table), "docs/backends.md should hold:\n\n{table}");
}
