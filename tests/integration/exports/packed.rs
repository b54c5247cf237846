//! Compressed files, zip archives and empty parts.

use std::io::{Cursor, Read, Write};

use serde_json::json;

use crate::formats::{compare, files, with_files};
use crate::support::{MockServer, Response, run};

const WHOLE: &str = "id,v\n1,a\n2,b\n";
const CODECS: [&str; 4] = ["gz", "zst", "bz2", "xz"];

fn packed(codec: &str, text: &str) -> Vec<u8> {
    let text = text.as_bytes();
    let mut encoder: Box<dyn Read> = match codec {
        "gz" => Box::new(flate2::read::GzEncoder::new(text, flate2::Compression::fast())),
        "zst" => Box::new(zstd::stream::read::Encoder::new(text, 1).unwrap()),
        "bz2" => Box::new(bzip2::read::BzEncoder::new(text, bzip2::Compression::fast())),
        _ => Box::new(liblzma::read::XzEncoder::new(text, 0)),
    };
    let mut bytes = Vec::new();
    encoder.read_to_end(&mut bytes).unwrap();
    bytes
}

fn zipped(members: &[(&str, &str)]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, text) in members {
        archive.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(text.as_bytes()).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

#[test]
fn joined_streams_are_read_whole_and_a_cut_one_is_an_error() {
    let lab = with_files(&[("whole.csv", WHOLE)]);
    for codec in CODECS {
        let first = packed(codec, "id,v\n1,a\n");
        let both = [first.clone(), packed(codec, "2,b\n")].concat();
        let name = format!("a.csv.{codec}");
        lab.write(&name, &both);
        assert_eq!(files(&lab, &name, "whole.csv").counts(), [0; 3], "{codec}");
        let side = json!({"path": lab.path(&name), "options": {"has_header": false}});
        for length in (1..both.len()).filter(|length| *length != first.len()) {
            lab.write(&name, &both[..length]);
            assert!(run(&json!({"primary_keys": [], "source": side, "target": side})).is_err(), "{codec} {length}");
        }
    }
}

#[test]
fn a_zip_archive_holds_one_data_file() {
    let lab = with_files(&[("whole.csv", WHOLE)]);
    let rows = r#"{"id": 1, "v": "a"} {"id": 2, "v": "c"}"#;
    let archive = zipped(&[("README.txt", "Orders"), ("out/a.jsonl", rows), ("__MACOSX/out/._a.jsonl", "x")]);
    lab.write("a.zip", &archive);
    assert_eq!(files(&lab, "a.zip", "whole.csv").counts(), [0, 0, 1]);
    let served = archive.clone();
    let server = MockServer::start(move |_| Response { body: served.clone(), ..Response::new(200, "") });
    assert_eq!(files(&lab, &format!("{}/download", server.url), "whole.csv").counts(), [0, 0, 1]);

    let one = zipped(&[("a.csv", WHOLE)]);
    let two = zipped(&[("a.csv", WHOLE), ("b.csv", WHOLE)]);
    let mut of_one_name = two.clone();
    for at in memchr::memmem::find_iter(&two, b"b.csv") {
        of_one_name[at] = b'a';
    }
    for (bytes, cause) in [
        (two, "several files"),
        (zipped(&[("a.csv", WHOLE), ("_b.csv", WHOLE)]), "several files"),
        ([&one[..], &one[..40]].concat(), "two archives"),
        (zipped(&[]), "no data file"),
        (of_one_name, "two files of one name"),
        ([one.clone(), one.clone()].concat(), "cannot be read"),
        (one[..one.len() - 30].to_vec(), "zip data"),
    ] {
        lab.write("a.zip", bytes);
        files(&lab, "a.zip", "whole.csv").assert_error("ConnectorError", &[cause]);
    }
}

#[test]
fn an_empty_part_has_no_rows() {
    let lab = with_files(&[("whole.csv", WHOLE), ("a/0.csv", ""), ("a/day=1/0", ""), ("none/0.csv", "")]);
    lab.write("a/1.csv.zst", packed("zst", "id,v\n1,a\n"));
    lab.write("a/2.zip", zipped(&[("2.csv", "id,v\n2,b\n")]));
    CODECS.iter().for_each(|codec| lab.write(&format!("a/3.{codec}"), packed(codec, "")));
    assert_eq!(files(&lab, "a", "whole.csv").counts(), [0; 3]);
    assert_eq!(files(&lab, "a/*", "whole.csv").counts(), [0; 3]);
    files(&lab, "none", "whole.csv").assert_error("ConnectorError", &["empty"]);
    for name in ["a/4.csv.gz", "a/4.zip"] {
        lab.write(name, "");
        files(&lab, "a", "whole.csv").assert_error("ConnectorError", &["no bytes"]);
        std::fs::remove_file(lab.path(name)).unwrap();
    }
    lab.write("a/4.parquet", "");
    compare(&lab, json!({"path": "a"}), "whole.csv").assert_error("ConnectorError", &["4.parquet"]);
}
