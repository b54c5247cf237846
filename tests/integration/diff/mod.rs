//! `veridelta diff`, the sides that it shares with `run`, and `-` as an output.

mod layout;
mod one_key;
mod records;
mod sides;
mod stdout;
mod strategies;

use serde_json::Value;

use crate::support::{Finished, Lab};

fn files(source: &str, target: &str) -> Lab {
    let lab = Lab::new();
    lab.write("a.csv", source);
    lab.write("b.csv", target);
    lab
}

/// The command with no colour, as on a terminal of this width, or with a width of 0 as into a pipe.
fn at_width(lab: &Lab, width: usize, arguments: &[&str]) -> Finished {
    let mut command = lab.command(&[&["diff"], arguments].concat());
    command.env("COLUMNS", width.to_string()).env_remove("CLICOLOR_FORCE").output().unwrap().into()
}

fn diff(lab: &Lab, arguments: &[&str]) -> Finished {
    at_width(lab, 0, arguments)
}

/// The objects of `--format jsonl`.
#[track_caller]
fn records(lab: &Lab, arguments: &[&str]) -> Vec<Value> {
    let run = diff(lab, &[arguments, &["--format", "jsonl"]].concat());
    assert!(run.code < 2, "{run:?}");
    run.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}
