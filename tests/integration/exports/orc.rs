//! ORC files, as pyarrow writes them.

use serde_json::json;

use crate::formats::files;
use crate::support::{Lab, Python, merged, run};

#[test]
fn every_type_is_read_exactly_and_damage_is_an_error() {
    let Some(python) = Python::with_writers() else { return };
    let lab = Lab::new();
    let columns: usize = python.run_in(&lab, "make_orc.py", &[]).trim().parse().unwrap();
    for codec in ["uncompressed", "zlib", "snappy", "lz4", "zstd"] {
        assert_eq!(files(&lab, &format!("{codec}.orc"), "same.parquet").counts(), [0; 3], "{codec}");
    }
    let other = files(&lab, "zlib.orc", "other.parquet").json();
    assert_eq!(other["column_mismatches"].as_object().unwrap().len(), columns, "{other}");
    assert_eq!(files(&lab, "stripes.orc", "stripes.parquet").counts(), [0; 3]);

    let union = json!({"primary_keys": ["id"], "source": {"path": "union.orc"}, "target": {"path": "union.orc"}});
    lab.run(&union).assert_error("ConfigError", &["ORC union"]);
    let ignoring = merged(union, &json!({"rules": [{"column_names": ["v"], "ignore": true}]}));
    assert_eq!(lab.run(&ignoring).counts(), [0; 3]);
    files(&lab, "changes.orc", "changes.orc").assert_error("ConnectorError", &["transactional"]);
    files(&lab, "lists.orc", "lists.orc").assert_error("ConnectorError", &["too long"]);

    let whole = std::fs::read(lab.path("zlib.orc")).unwrap();
    let side = json!({"path": lab.path("damaged.orc")});
    let cuts = (1..whole.len()).step_by(97).map(|length| whole[..length].to_vec());
    for bytes in cuts.chain([whole.repeat(2)]) {
        lab.write("damaged.orc", &bytes);
        let outcome = run(&json!({"primary_keys": ["id"], "source": side, "target": side}));
        assert!(outcome.is_err_and(|error| error.to_string().contains("ORC")), "{}", bytes.len());
    }
}
