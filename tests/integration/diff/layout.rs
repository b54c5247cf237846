//! The text, wide and narrow. `INSTA_UPDATE=always` writes the snapshots again.

use unicode_width::UnicodeWidthStr;

use super::{at_width, diff, files};
use crate::support::Lab;

const BY_ID: [&str; 4] = ["a.csv", "b.csv", "--key", "id"];

fn orders() -> Lab {
    files(
        "id,customer,amount,placed_at,note\n\
         10,Ann,12.50,2026-01-01 10:00:00,gift\n2,Bo,7.00,2026-01-02 10:00:00,\n3,Cy,1.25,2026-01-03 10:00:00,NULL\n\
         4,Di,9.00,2026-01-04 10:00:00,late\n5,Ed,3.00,2026-01-05 10:00:00,same\n",
        "id,customer,amount,placed_at,note\n\
         2,BO,7.00,2026-01-02 15:00:00,\"\"\n10,Ann,12.75,2026-01-01 10:00:00,gift \n3,Cy,1.25,2026-01-03 10:00:00,\n\
         5,Ed,3.00,2026-01-05 10:00:00,same\n6,Flo,120.00,2026-01-06 10:00:00,new\n",
    )
}

fn other_scripts() -> Lab {
    files(
        "id,city,note\n1,東京都渋谷区,👍🏽 ok\n2,Paris,café\n3,Москва,a\u{a0}b\n4,서울,नमस्ते\n5,القاهرة,x\n",
        "id,city,note\n1,東京都新宿区,👍 ok\n2,P\u{430}ris,cafe\u{301}\n3,Казань,a b\n4,서울,नमस्ते\u{200b}\n6,北京市,y\n",
    )
}

fn long_values() -> Lab {
    let text = |middle: &str| format!("{0}{middle}{0}", "lorem ipsum ".repeat(50).trim_end());
    files(
        &format!("id,body\n1,{}\n2,{}\n3,short\n", text(" 100 "), text("")),
        &format!("id,body\n1,{}\n3,{}\n", text(" 900 "), text("")),
    )
}

/// Row 1 differs in every column, row 2 in the last, and row 3 was removed.
fn two_hundred_columns() -> Lab {
    let line =
        |id: &str, cell: &dyn Fn(usize) -> String| format!("{id},{}\n", Vec::from_iter((1..200).map(cell)).join(","));
    let header = line("id", &|at| format!("column_{at}"));
    let plain = |id| line(id, &|at| format!("v{at}"));
    let last_differs = line("2", &|at| format!("v{}", if at == 199 { 0 } else { at }));
    files(
        &[header.clone(), plain("1"), plain("2"), plain("3")].concat(),
        &[header, line("1", &|at| format!("w{at}")), last_differs].concat(),
    )
}

fn examples() -> [(&'static str, Lab); 4] {
    [
        ("orders", orders()),
        ("other_scripts", other_scripts()),
        ("long_values", long_values()),
        ("two_hundred_columns", two_hundred_columns()),
    ]
}

#[test]
fn wide_and_narrow() {
    for (name, lab) in examples() {
        for width in [100, 44] {
            let run = at_width(&lab, width, &BY_ID);
            assert_eq!(run.code, 1, "{run:?}");
            insta::assert_snapshot!(format!("{name}_{width}"), run.stdout);
        }
    }
}

#[test]
fn no_line_is_wider_than_the_terminal() {
    for (name, lab) in examples() {
        for width in [20, 57, 76, 133] {
            for more in [&[][..], &["--row", "id=1"], &["--row", "id=2"]] {
                let run = at_width(&lab, width, &[&BY_ID, more].concat());
                assert!(run.code == 1 || name == "orders" && more == ["--row", "id=1"], "{run:?}");
                let widest = run.stdout.lines().find(|line| line.width() > width);
                assert_eq!(widest, None, "{name} at {width}");
            }
        }
    }
}

#[test]
fn a_pipe_gets_every_column() {
    let run = diff(&two_hundred_columns(), &BY_ID);
    assert!(run.stdout.lines().any(|line| line.contains(" v1 ") && line.ends_with("v199")), "{run:?}");
}

#[test]
fn colour_marks_the_part_that_differs() {
    let lab = orders();
    let mut command = lab.command(&[&["diff"], &BY_ID[..]].concat());
    let output = command.env("COLUMNS", "100").env("CLICOLOR_FORCE", "1").output().unwrap();
    insta::assert_snapshot!("orders_in_colour", String::from_utf8(output.stdout).unwrap().replace('\x1b', "␛"));
}

#[test]
fn a_match_says_so_and_what_it_does_not_cover() {
    let lab = files("id,v,loaded_at\n1,a,1\n2,b,1\n", "id,v,loaded_at\n1,a,2\n2,c,2\n");
    let run = at_width(&lab, 80, &[&BY_ID[..], &["--ignore", "loaded_at", "--where", "id < 2"]].concat());
    assert_eq!(run.code, 0, "{run:?}");
    insta::assert_snapshot!("match", run.stdout);
}

#[test]
fn the_limit_keeps_the_lowest_keys_of_each_kind() {
    let rows =
        |ids: std::ops::Range<u32>, value: &str| String::from_iter(ids.rev().map(|id| format!("{id},{value}\n")));
    let lab = files(&format!("id,v\n{}", rows(1..60, "a")), &format!("id,v\n{}", rows(30..90, "b")));
    insta::assert_snapshot!("limit", at_width(&lab, 80, &[&BY_ID[..], &["--limit", "2"]].concat()).stdout);
    assert!(diff(&lab, &BY_ID).stdout.contains("Changed  20 of 30 rows"));
    let counts_alone = diff(&lab, &[&BY_ID[..], &["--limit", "0"]].concat());
    assert!(counts_alone.code == 1 && !counts_alone.stdout.contains("Changed"), "{counts_alone:?}");
}

#[test]
fn nothing_from_a_file_acts_on_the_terminal() {
    let nasty = "\x1b]0;title\x07\x1b[2J\u{9b}31m\u{202e}\r\x08\x7f";
    let lab = files(
        &format!("\"k{nasty}\",\"v{nasty}\"\n\"1{nasty}\",\"a{nasty}\"\n\"2{nasty}\",\"{nasty}\"\n"),
        &format!("\"k{nasty}\",\"v{nasty}\"\n\"1{nasty}\",\"b{nasty}\"\n"),
    );
    let key = format!("k{nasty}");
    let row = format!("{key}=1{nasty}");
    for more in [&[][..], &["--row", &row], &["--format", "jsonl"]] {
        for width in [0, 30] {
            let run = at_width(&lab, width, &[&["a.csv", "b.csv", "--key", &key], more].concat());
            assert_eq!(run.code, 1, "{run:?}");
            let acts = |c: char| c != '\n' && c.is_control() || c == '\u{202e}';
            assert!(!run.stdout.contains(acts) && !run.stderr.contains(acts), "{run:?}");
        }
    }
    let records = super::records(&lab, &["a.csv", "b.csv", "--key", &key]);
    assert_eq!(records[0]["source"][format!("v{nasty}")], format!("a{nasty}"));
}
