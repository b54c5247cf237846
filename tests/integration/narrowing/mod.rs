//! What a checksum run fetches, for each shape of drift.

mod auto;
mod files;
mod grids;
mod native;
mod shapes;

use serde_json::{Value, json};

use crate::support::{Finished, Lab, merged};

/// Runs by checksum, and requires the answer that a local run gives.
#[track_caller]
fn as_local_does(lab: &Lab, config: &Value) -> Finished {
    let [local, checksum] =
        ["local", "checksum"].map(|name| lab.run(&merged(config.clone(), &json!({"strategy": name}))));
    assert!(local.code < 2, "{local:?}");
    assert_eq!(checksum.json(), local.json(), "{checksum:?}");
    checksum
}

/// The rows that statements of this kind fetched from the two sides together.
fn total(run: &Finished, kind: &str) -> u64 {
    run.fetched(kind).iter().sum()
}
