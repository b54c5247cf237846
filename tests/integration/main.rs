//! One binary for every integration test but the cases, since linking is slow.

mod advice;
mod baselines;
mod catalogs;
mod column_types;
mod combinations;
mod command_line;
mod configuration;
mod contracts;
mod dbt;
mod discovery;
mod discrepancy_files;
mod earlier_outputs;
mod equality;
mod exports;
mod failures;
mod formats;
mod html;
mod init;
mod lakes;
mod layout;
mod library;
mod limits;
mod lost_columns;
mod markdown;
mod narrowing;
mod no_values;
mod otel;
mod output_safety;
mod pairing;
mod property;
mod real_tables;
#[path = "../released/1/mod.rs"]
mod released_1;
#[path = "../released/2/mod.rs"]
mod released_2;
mod repairs;
mod reports;
mod results_table;
mod saved_baselines;
mod schemas;
mod servers;
mod shared_rows;
mod shortcuts;
mod signoff;
mod standalone;
mod strategies;
mod structure;
mod suite;
#[path = "../support/mod.rs"]
mod support;
mod text_files;
mod typed_files;
mod undecided;
mod validate;
mod warehouses;
