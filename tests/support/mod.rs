//! Scratch databases and files, and ways to run Veridelta on them.

#![allow(dead_code, unused_imports, reason = "each of the two test binaries uses a part")]

mod browser;
mod case;
mod dbt;
mod engine;
mod http;
mod lab;
pub mod parquet_files;
mod python;
mod session;
mod table;
pub mod warehouse;

use std::process::{Child, Command, Output};
use std::time::{Duration, Instant};

pub use browser::Browser;
pub use case::Case;
pub use dbt::Dbt;
pub use engine::{Engine, skip};
pub use http::{MockServer, Request, Response};
pub use lab::Lab;
pub use python::Python;
use serde_json::Value;
pub use table::Table;

/// The added, removed and changed rows.
pub fn counts(summary: &veridelta::Summary) -> [u64; 3] {
    [summary.added_count, summary.removed_count, summary.changed_count]
}

/// Both objects' keys, with those of `extra` winning.
pub fn merged(mut base: Value, extra: &Value) -> Value {
    base.as_object_mut().unwrap().extend(extra.as_object().cloned().unwrap_or_default());
    base
}

pub fn run(config: &Value) -> veridelta::Result<veridelta::DiffResult> {
    run_within(config, None)
}

pub fn run_within(config: &Value, memory_limit: Option<u64>) -> veridelta::Result<veridelta::DiffResult> {
    let mut options = veridelta::RunOptions::default();
    options.memory_limit = memory_limit.map(veridelta::MemoryLimit::of_bytes).unwrap_or_default();
    veridelta::run_with(&veridelta::Config::from_yaml(&config.to_string())?, &options)
}

pub fn wait_until<T>(what: &str, mut check: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(30);
    loop {
        if let Some(found) = check() {
            return found;
        }
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// As Ctrl-C does.
pub fn interrupt(child: &Child) {
    assert!(Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap().success());
}

#[track_caller]
pub fn openssl(lab: &Lab, arguments: &str) {
    let output = Command::new("openssl").args(arguments.split(' ')).current_dir(lab.path("")).output().unwrap();
    assert!(output.status.success(), "{output:?}");
}

/// What the executable did.
#[derive(Debug, serde::Deserialize)]
pub struct Finished {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Finished {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { code: output.status.code().unwrap_or(-1), stdout: text(output.stdout), stderr: text(output.stderr) }
    }
}

impl Finished {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("no JSON: {self:?}"))
    }

    pub fn counts(&self) -> [u64; 3] {
        let json = self.json();
        ["added_count", "removed_count", "changed_count"]
            .map(|key| json[key].as_u64().unwrap_or_else(|| panic!("{self:?}")))
    }

    /// The rows that each statement of this kind fetched, from the `-v` log.
    pub fn fetched(&self, kind: &str) -> Vec<u64> {
        let line = regex::Regex::new(&format!(r"The {kind} on .* fetched (\d+) row")).unwrap();
        line.captures_iter(&self.stderr).map(|found| found[1].parse().unwrap()).collect()
    }

    /// How many rows paired in order, and whether any went to a temporary file, from the `-v` log.
    pub fn pairing(&self) -> (u64, bool) {
        let line = regex::Regex::new(r"Paired (\d+) rows in order, .* with (.*) on disk").unwrap();
        let found = line.captures(&self.stderr).unwrap_or_else(|| panic!("{self:?}"));
        (found[1].parse().unwrap(), &found[2] != "0 B")
    }

    /// Asserts exit code 3, an error of this type with no counts, and these words in its message.
    #[track_caller]
    pub fn assert_error(&self, kind: &str, words: &[&str]) {
        let json = self.json();
        assert_eq!((self.code, json["error"]["type"].as_str()), (3, Some(kind)), "{self:?}");
        assert_eq!(json.as_object().unwrap().len(), 1, "{self:?}");
        for word in words {
            assert!(json["error"]["message"].as_str().unwrap().contains(word), "no {word:?} in {self:?}");
        }
    }
}
