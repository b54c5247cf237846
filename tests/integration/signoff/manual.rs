//! Walks docs/signing-off.md on real servers.

use std::process::Command;

use super::assert_has;
use crate::support::Engine::{self, Mysql, Postgres};
use crate::support::{Finished, Lab};

#[test]
fn the_page_leads_from_init_to_a_green_report() {
    if Engine::available(Engine::SERVERS).len() < 2 {
        return;
    }
    let lab = Lab::new();
    lab.execute(Mysql, include_str!("../../../examples/signoff/old.sql"));
    lab.execute(Postgres, include_str!("../../../examples/signoff/new.sql"));
    let page = include_str!("../../../docs/signing-off.md").split("\n## ").next().unwrap().replace("\n    ", "\n");
    let page = page
        .replace("schema shop", &format!("schema {}", lab.name))
        .replace(".shop.sql", &format!(".{}.sql", lab.name))
        .replace("schema: shop", &format!("schema: {}", lab.name));
    let programs = std::path::Path::new(env!("CARGO_BIN_EXE_veridelta")).parent().unwrap();
    let shell = |line: &str| {
        let mut shell = Command::new("bash");
        shell.args(["-o", "pipefail", "-c", line]).current_dir(lab.path(""));
        shell.env("PATH", format!("{}:{}", programs.display(), std::env::var("PATH").unwrap()));
        for (engine, uri, password) in [(Mysql, "OLD", "SOURCE_PASSWORD"), (Postgres, "NEW", "TARGET_PASSWORD")] {
            shell.env(uri, lab.uri(engine).as_str()).env(password, lab.uri(engine).password().unwrap_or_default());
        }
        Finished::from(shell.output().unwrap())
    };

    let discover = regex::Regex::new(r"(?m)^discover:\n(  .*\n)+").unwrap();
    let (mut codes, mut said) = (Vec::new(), String::new());
    for (language, text) in page.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap()) {
        match language {
            "sh" => {
                let run = shell(text);
                (said, _) = (run.stderr + &run.stdout, codes.push(run.code));
            }
            "yaml" => {
                assert_has(&shell("veridelta suggest").stdout, &["name: orders", "absolute_tolerance: 0.01"]);
                lab.write("veridelta.yaml", &*discover.replace(&lab.read("veridelta.yaml"), text));
                assert_eq!(shell("veridelta validate --schemas").code, 1);
            }
            _ => assert_has(&said, &Vec::from_iter(text.lines())),
        }
    }
    assert_eq!(codes, [0, 1, 0, 0], "{said}");
    assert_eq!(shell("veridelta validate --schemas").code, 0);
    assert_has(&lab.read("report/index.html"), &["PASSED", "index_reports/orders.html"]);
    assert!(!lab.read("veridelta.yaml").contains(lab.uri(Postgres).password().unwrap()));

    lab.execute(Postgres, "BEGIN; INSERT INTO customers (full_name) VALUES ('The first new one'); ROLLBACK");

    lab.execute(Postgres, "ALTER TABLE customers DROP COLUMN region");
    assert_eq!(shell("veridelta suite").code, 1);
}
