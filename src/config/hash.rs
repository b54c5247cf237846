//! `config_hash`, by which `--resume` knows that a report is about the same comparison.
//!
//! It is the hash of a JSON document, the stated form, which holds:
//!
//! - `form`, the version of this layout;
//! - every setting, by its name in the file, with the command line's flags applied and each number exact;
//! - for each side, what chooses its data from outside the file: the variables that name a server, and where a
//!   relative path leads.
//!
//! A credential shows only as being there. Settings that are null are left out, so a new optional setting changes no
//! stored hash.
//!
//! A hash that changes needlessly only makes `--resume` compare again, and one that stays the same wrongly skips a
//! comparison. So each struct is taken apart with no `..`, and a new field does not compile until it is stated here.

use std::path::Path;

use serde::Serialize;
use serde_json::{Value, json};

use super::files::{DeltaSide, FileOptions, FileSide, Files, IcebergSide, StorageOptions};
use super::location::{Location, Relation, Rows, SqlSide};
use super::results::Results;
use super::rules::Rule;
use super::scalars::{Allowance, Sentinel, WrittenBound};
use super::scope::{Bound, Recheck, RecheckSettings, WindowSettings};
use super::settings::{Settings, Totals};
use super::sides::SideConfig;
use super::structure::StructureSetting;
use crate::base::prose::short_hash;

/// The version of the stated form. Raise it when the same form would come to mean another comparison.
const FORM: u32 = 1;

/// A storage option whose name holds one of these is a credential.
const SECRET_WORDS: [&str; 6] = ["key", "secret", "token", "password", "sas", "credential"];

/// The variables from which an object store finds a bucket or an account.
const STORE_VARIABLES: [&str; 14] = [
    "AWS_ENDPOINT",
    "AWS_ENDPOINT_URL",
    "AWS_ENDPOINT_URL_S3",
    "AWS_PROFILE",
    "AWS_REGION",
    "AWS_DEFAULT_REGION",
    "AZURE_ENDPOINT",
    "AZURE_STORAGE_ACCOUNT_NAME",
    "AZURE_STORAGE_ENDPOINT",
    "AZURE_STORAGE_USE_EMULATOR",
    "AZURE_USE_FABRIC_ENDPOINT",
    "AZURITE_BLOB_STORAGE_URL",
    "GOOGLE_BASE_URL",
    "GOOGLE_SERVICE_ACCOUNT",
];

pub fn config_hash(settings: &Settings) -> String {
    short_hash(&stated_form(settings).to_string())
}

/// The stated form of settings that serialize themselves, in which a `Secret` shows no value.
pub fn stated(settings: &impl Serialize) -> Value {
    // A path that is not Unicode has no JSON. Such settings then hash like no others, themselves included.
    serde_json::to_value(settings).unwrap_or_else(|_| uuid::Uuid::new_v4().to_string().into())
}

fn stated_form(settings: &Settings) -> Value {
    let Settings {
        name,
        source,
        target,
        primary_keys,
        totals,
        duplicate_keys,
        window,
        sample_fraction,
        sample_seed,
        recheck,
        rules,
        threshold,
        schema_mode,
        unpaired_columns,
        loose_names,
        segments,
        strict_types,
        normalize_column_names,
        default_absolute_tolerance,
        default_relative_tolerance,
        default_treat_null_as_equal,
        default_whitespace_mode,
        default_null_values,
        report_top_columns_limit,
        pushdown_sample_rows,
        fetch_undecided,
        output_path,
        output_format,
        strategy,
        allow_empty,
        statement_timeout,
        results,
        with_variables,
        structure,
    } = settings;
    let recheck = recheck.as_ref().map(RecheckSettings::resolve);
    let structure = structure.as_ref().and_then(StructureSetting::resolve);
    let mut form = json!({
        "form": FORM,
        "name": name,
        "source": source.as_ref().map(of_side),
        "target": target.as_ref().map(of_side),
        "primary_keys": primary_keys,
        "totals": totals.as_ref().map(|Totals { by, sum }| json!({"by": by, "sum": sum})),
        "duplicate_keys": duplicate_keys,
        "window": window.as_ref().map(of_window),
        "sample_fraction": sample_fraction.as_ref().map(|fraction| fraction.0),
        "sample_seed": sample_seed,
        "recheck": recheck.map(|Recheck { after, times }| json!({"after": after, "times": times})),
        "rules": rules.as_ref().map(|rules| Vec::from_iter(rules.iter().map(of_rule))),
        "threshold": threshold,
        "schema_mode": schema_mode,
        "unpaired_columns": unpaired_columns,
        "loose_names": loose_names,
        "segments": segments,
        "strict_types": strict_types,
        "normalize_column_names": normalize_column_names,
        "default_absolute_tolerance": exact_tolerance(default_absolute_tolerance),
        "default_relative_tolerance": exact_tolerance(default_relative_tolerance),
        "default_treat_null_as_equal": default_treat_null_as_equal,
        "default_whitespace_mode": default_whitespace_mode,
        "default_null_values": exact_sentinels(default_null_values),
        "report_top_columns_limit": report_top_columns_limit,
        "pushdown_sample_rows": pushdown_sample_rows,
        "fetch_undecided": fetch_undecided,
        "output_path": stated(output_path),
        "output_format": output_format.suffix(),
        "strategy": strategy.map(|strategy| strategy.to_string()),
        "allow_empty": allow_empty,
        "statement_timeout": statement_timeout.as_ref().map(|timeout| timeout.0),
        "results": results.as_ref().map(of_results),
        "sql_as_written": Vec::from_iter(with_variables.iter().map(|(_, written)| written)),
        "structure": structure.map(|check| json!({"skip": check.skipped})),
    });
    remove_nulls(&mut form);
    form
}

fn remove_nulls(form: &mut Value) {
    match form {
        Value::Array(items) => items.iter_mut().for_each(remove_nulls),
        Value::Object(fields) => {
            fields.retain(|_, value| !value.is_null());
            fields.values_mut().for_each(remove_nulls);
        }
        _ => {}
    }
}

/// A rule's fields, with text in place of the numbers that JSON would round.
fn of_rule(rule: &Rule) -> Value {
    let mut fields = Value::from(rule.fields());
    fields["absolute_tolerance"] = json!(exact_tolerance(&rule.absolute_tolerance));
    fields["relative_tolerance"] = json!(exact_tolerance(&rule.relative_tolerance));
    fields["null_values"] = json!(rule.null_values.as_deref().map(exact_sentinels));
    fields
}

fn exact_tolerance(tolerance: &Option<Allowance>) -> Option<String> {
    tolerance.as_ref().map(|tolerance| tolerance.0.to_string())
}

fn exact_sentinels(sentinels: &[Sentinel]) -> Vec<String> {
    sentinels.iter().map(|sentinel| sentinel.0.to_json()).collect()
}

/// A bound such as `1d ago` is stated as it is written, so that it does not change with the clock.
fn of_window(WindowSettings { column, since, until }: &WindowSettings) -> Value {
    let of_bound = |bound: &WrittenBound| match &bound.0 {
        Bound::At(edge) => json!(edge.to_string()),
        Bound::Ago(span) => json!({"ago": span}),
    };
    json!({"column": column, "since": since.as_ref().map(of_bound), "until": until.as_ref().map(of_bound)})
}

fn of_results(Results { load_mode, validation, side }: &Results) -> Value {
    json!({"load_mode": load_mode, "validation": validation, "table": side.as_ref().map(of_side)})
}

fn of_side(side: &SideConfig) -> Value {
    match &side.location {
        Location::Sql(side) => of_sql_side(side),
        Location::Files(files) => of_files(files),
    }
}

fn of_sql_side(side: &SqlSide) -> Value {
    let SqlSide {
        type_name,
        server,
        relation: Relation { rows, filter },
        computed,
        table_as_written,
        pushdown,
        allows_hidden_rows,
        unmasked_columns,
        partitioning,
    } = side;
    let rows = match rows {
        Rows::Table(parts) => json!({"table": parts}),
        Rows::Query(query) => json!({"query": query}),
    };
    json!({
        "type": type_name,
        "server": server.stated(),
        "variables": values_of(server.choosing_variables()),
        "file": server.file().map(whole_path),
        "rows": rows,
        "where": filter,
        "computed": computed,
        "table_as_written": table_as_written,
        "pushdown": pushdown,
        "allows_hidden_rows": allows_hidden_rows,
        "unmasked_columns": unmasked_columns,
        "partitioning": partitioning,
    })
}

fn of_files(files: &Files) -> Value {
    let own = match files {
        Files::Plain(side) => {
            let FileSide { path, format, options, r#where, computed } = &**side;
            json!({
                "path": of_path(path),
                "format": format,
                "options": of_file_options(options),
                "where": r#where,
                "computed": computed,
            })
        }
        Files::Delta(DeltaSide { table_uri, version, storage_options, r#where, computed }) => json!({
            "table_uri": of_path(table_uri),
            "version": version,
            "storage_options": storage_options.as_ref().map(of_storage_options),
            "where": r#where,
            "computed": computed,
        }),
        Files::Iceberg(IcebergSide { table_uri, catalog, table, snapshot_id, storage_options, r#where, computed }) => {
            json!({
                "table_uri": table_uri.as_deref().map(of_path),
                "catalog": catalog,
                "table": table,
                "snapshot_id": snapshot_id,
                "storage_options": storage_options.as_ref().map(of_storage_options),
                "where": r#where,
                "computed": computed,
            })
        }
    };
    let is_remote = files.path().is_none_or(is_address);
    json!({"type": files.type_name(), "settings": own, "variables": is_remote.then(|| values_of(&STORE_VARIABLES))})
}

fn of_file_options(options: &FileOptions) -> Value {
    let FileOptions {
        separator,
        quote_char,
        escape_char,
        escapes_in,
        line_ending,
        has_header,
        skip_rows,
        skip_footer,
        null_values,
        encoding,
        decimal_comma,
        infer_schema,
        try_parse_dates,
        sheet_name,
        trust_formula_results,
        hive_partitioning,
        storage_options,
        _infer_schema_length: _has_no_effect,
    } = options;
    // Null turns quoting off, so it must not look like a setting that is absent.
    let quote_char = quote_char.as_ref().map(|quote| quote.as_ref().map_or(json!("off"), |quote| json!(quote.0)));
    json!({
        "separator": separator.as_ref().map(|separator| separator.0),
        "quote_char": quote_char,
        "escape_char": escape_char.as_ref().map(|escape| escape.0),
        "escapes_in": escapes_in,
        "line_ending": line_ending,
        "has_header": has_header,
        "skip_rows": skip_rows,
        "skip_footer": skip_footer,
        "null_values": null_values.as_ref().map(|texts| &texts.0),
        "encoding": encoding.as_ref().map(|encoding| encoding.0.name()),
        "decimal_comma": decimal_comma,
        "infer_schema": infer_schema,
        "try_parse_dates": try_parse_dates,
        "sheet_name": sheet_name,
        "trust_formula_results": trust_formula_results,
        "hive_partitioning": hive_partitioning,
        "storage_options": of_storage_options(storage_options),
    })
}

fn of_storage_options(options: &StorageOptions) -> Value {
    let of_option = |name: &str, value: &str| {
        let is_secret = SECRET_WORDS.iter().any(|word| name.to_lowercase().contains(word));
        if !is_secret {
            return without_password(value);
        }
        // A Google service account's key can name the server.
        let key: Value = serde_json::from_str(value).unwrap_or_default();
        json!({"server": key["gcs_base_url"].as_str().map(without_password)})
    };
    options.iter().map(|(name, value)| (name.as_str(), of_option(name, value.expose()))).collect()
}

fn is_address(path: &Path) -> bool {
    path.to_string_lossy().contains("://")
}

fn of_path(path: &Path) -> Value {
    if is_address(path) { without_password(&path.to_string_lossy()) } else { json!([stated(&path), whole_path(path)]) }
}

/// A relative path names another file in another working directory.
fn whole_path(path: &Path) -> Value {
    let whole = std::path::absolute(path).ok();
    json!(whole.as_deref().map(Path::to_string_lossy))
}

/// The variables that are set, with their values.
fn values_of(variables: &[&str]) -> Value {
    variables.iter().filter_map(|name| Some((*name, without_password(&std::env::var(name).ok()?)))).collect()
}

/// The text, less any password if it is a URL. The rest of a query stays, since it can choose the file.
fn without_password(text: &str) -> Value {
    let Some(mut url) = url::Url::parse(text).ok().filter(url::Url::has_host) else { return text.into() };
    let is_password = |name: &str| ["pass", "pwd", "secret"].iter().any(|word| name.to_lowercase().contains(word));
    let query = Vec::from_iter(url.query_pairs().into_owned().filter(|(name, _)| !is_password(name)));
    let _ = url.set_password(None);
    url.set_query(None);
    json!({"url": url.as_str(), "query": query})
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Config;

    fn form_of(yaml: &str) -> Value {
        stated_form(&Config::from_yaml(&format!("primary_keys: [id]\n{yaml}")).unwrap().settings)
    }

    #[test]
    fn a_setting_is_stated_by_its_name_and_with_every_digit() {
        let form = form_of("rules: [{column_names: [price], absolute_tolerance: 0.10000000000000000001}]");
        let rule = json!({"column_names": ["price"], "absolute_tolerance": "0.10000000000000000001", "ignore": false});
        assert_eq!([&form["form"], &form["primary_keys"], &form["rules"]], [&json!(1), &json!(["id"]), &json!([rule])]);
    }

    #[test]
    fn settings_that_only_look_alike_are_stated_apart() {
        let snowflake = "type: snowflake, account: a, user: u, warehouse: w, database: d, schema_name: s, table: t";
        let forms = [
            "",
            "default_null_values: [1]",
            "default_null_values: ['1']",
            "default_null_values: [0.10000000000000000001]",
            "default_null_values: [0.10000000000000000002]",
            "rules: [{pattern: a}]",
            "rules: [{pattern: a, null_values: []}]",
            "rules: [{pattern: a, regex_replace: {a: b, b: c}}]",
            "rules: [{pattern: a, regex_replace: {b: c, a: b}}]",
            "window: {column: t, since: 1d ago}",
            "window: {column: t, until: 1d ago}",
            "window: {column: t, since: '2026-03-01 00:00:00.000001'}",
            "window: {column: t, since: '2026-03-01 00:00:00.000002'}",
            "source: {path: a.csv}",
            "target: {path: a.csv}",
            "source: {path: a.csv, options: {quote_char: null}}",
            "source: {path: a.csv, options: {escape_char: '^'}}",
            "source: {path: a.csv, options: {escape_char: '^', escapes_in: all_fields}}",
            "source: {path: a.csv, options: {escape_char: '^', line_ending: lf}}",
            "source: {type: database, uri: 'postgresql://u@h/d', table: a.b}",
            "source: {type: database, uri: 'postgresql://u@h/d', table: '\"a.b\"'}",
            "source: {type: database, uri: 'postgresql://v@h/d', table: a.b}",
            "source: {type: database, uri: 'postgresql://u@h/d?search_path=s', table: a.b}",
            &format!("source: {{{snowflake}, role: one}}"),
            &format!("source: {{{snowflake}, role: two}}"),
        ]
        .map(|yaml| form_of(yaml).to_string());
        for (at, form) in forms.iter().enumerate() {
            assert!(!forms[..at].contains(form), "{form}");
        }
    }

    #[test]
    fn no_credential_is_stated() {
        for side in [
            "type: database, uri: 'postgresql://u:hunter2@h/d?password=hunter2', password: hunter2, table: t",
            "type: database, uri: 'trino://u@h/c/s?ssl=true', access_token: hunter2, table: t",
            "type: snowflake, account: a, user: u, warehouse: w, database: d, schema_name: s, password: hunter2, table: t",
            "type: bigquery, project: p, access_token: hunter2, table: d.t",
            "type: databricks, server_hostname: h, http_path: p, access_token: hunter2, table: t",
            "type: duckdb, database: 'md:d', motherduck_token: hunter2, table: t",
            "type: iceberg, catalog: {uri: 'https://h', token: hunter2}, table: n.t",
            "type: delta, table_uri: 's3://b/t', storage_options: {secret_access_key: hunter2}",
            "path: 'https://u:hunter2@h/a.csv?pwd=hunter2'",
        ] {
            let form = form_of(&format!("source: {{{side}}}")).to_string();
            assert!(form.contains("\"source\"") && !form.contains("hunter2"), "{form}");
        }
    }
}
