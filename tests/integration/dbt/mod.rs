//! dbt: the macros that run inside it, and a project against its production state.

mod bakery;
mod hook;
mod manifests;
mod profiles;
mod pull_request;
mod shaped;
mod staleness;

use std::collections::BTreeMap;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::Engine::{self, *};
use crate::support::{Dbt, Finished, Lab, merged};

const MACRO: &str = "macros/veridelta_orders.sql";
const FILES: [&str; 7] = [
    "dbt_project.yml",
    "profiles.yml",
    "veridelta.yaml",
    "seeds/legacy_orders.csv",
    "models/orders.sql",
    "models/orders.yml",
    MACRO,
];

/// A copy of examples/dbt.
struct Project {
    lab: Lab,
    engine: Engine,
    dbt: &'static Dbt,
}

impl Project {
    fn copy(engine: Engine) -> Option<Self> {
        let dbt = Dbt::find()?;
        let lab = engine.is_available().then(Lab::new)?;
        for file in FILES {
            std::fs::create_dir_all(lab.path(file).parent().unwrap()).unwrap();
            std::fs::copy(format!("{}/examples/dbt/{file}", env!("CARGO_MANIFEST_DIR")), lab.path(file)).unwrap();
        }
        Some(Self { lab, engine, dbt })
    }

    fn dbt(&self, command: &str, variables: &str) -> Finished {
        self.dbt_with(&[command, "--target", &self.engine.name(), "--vars", variables])
    }

    fn dbt_with(&self, arguments: &[&str]) -> Finished {
        self.dbt.run(&self.lab, &[arguments, &["--no-use-colors"]].concat(), &self.login())
    }

    /// Runs it with the variables that the profile reads.
    fn logged_in(&self, mut command: Command) -> Finished {
        command.envs(self.login()).output().unwrap().into()
    }

    /// The variables that the profile reads.
    fn login(&self) -> BTreeMap<&'static str, String> {
        if self.engine != Postgres {
            return BTreeMap::new();
        }
        let uri = self.lab.uri(Postgres);
        BTreeMap::from([
            ("PGHOST", uri.host_str().unwrap().into()),
            ("PGPORT", uri.port().unwrap_or(5432).to_string()),
            ("PGUSER", uri.username().into()),
            ("PGPASSWORD", uri.password().unwrap_or("none").into()),
            ("PGDATABASE", self.lab.name.clone()),
        ])
    }

    #[track_caller]
    fn edit(&self, file: &str, old: &str, new: &str) {
        let text = self.lab.read(file);
        assert!(text.contains(old), "{text}");
        self.lab.write(file, text.replace(old, new));
    }

    fn side(&self, table: &str) -> Value {
        let side = self.lab.side(self.engine, table);
        if self.engine == Duckdb { merged(side, &json!({"database": "shop.duckdb"})) } else { side }
    }

    /// The example's configuration, on this engine.
    fn config(&self) -> Value {
        let example: Value = serde_saphyr::from_str(include_str!("../../../examples/dbt/veridelta.yaml")).unwrap();
        merged(example, &json!({"source": self.side("legacy_orders"), "target": self.side("orders")}))
    }

    fn generate(&self, config: &Value) {
        self.lab.write("veridelta.yaml", config.to_string());
        let run = self.lab.veridelta(&["dbt"]);
        assert_eq!(run.code, 0, "{run:?}");
    }
}
