//! The index of the comparisons' pages, which are in a folder beside it.

use std::ffi::OsStr;
use std::path::Path;

use indexmap::IndexSet;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::json;

use super::{Overview, drifting_columns, headline, render, strategy, verdict_in_words, word, worst, worst_first};
use crate::base::error::Result;
use crate::base::pair::Side;
use crate::base::prose::{grouped, printable, short_hash};
use crate::config::Location;
use crate::output::finished::{Finished, Written};
use crate::output::html::{self, Heading};
use crate::output::run_report::Verdict;

const COUNTS: [&str; 5] = ["Source rows", "Target rows", "Added", "Removed", "Changed"];
const MOST_COLUMNS: usize = 8;

/// One part of a path, encoded for a link.
pub fn link(part: &OsStr) -> String {
    const ENCODED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'-').remove(b'.');
    utf8_percent_encode(&part.to_string_lossy(), ENCODED).to_string()
}

fn counts(one: &Finished) -> Option<[u64; 5]> {
    let summary = one.summary.as_ref()?;
    Some([
        summary.total_rows_source,
        summary.total_rows_target,
        summary.added_count,
        summary.removed_count,
        summary.changed_count,
    ])
}

pub fn index(overview: &Overview<'_>) -> Result<String> {
    let all = overview.all;
    let comparisons = || all.iter().filter_map(|one| one.comparison.as_ref());
    let places = |side: Side| {
        let place = |location: &Location| {
            location.sql().map_or_else(|| "files".into(), |side| printable(&side.server.to_string()))
        };
        Vec::from_iter(IndexSet::<String>::from_iter(comparisons().filter_map(|one| one.locations()[side]).map(place)))
            .join(", ")
    };
    let total = |(at, label): (usize, &&str)| {
        let rows = all.iter().filter_map(counts).map(|counts| counts[at]).sum();
        json!({"label": label, "count": grouped(rows)})
    };
    let config_hash = short_hash(&String::from_iter(comparisons().map(|one| one.config_hash.as_str())));
    let heading = Heading { name: overview.name.into(), run: overview.run.clone(), config_hash, ..Heading::default() };
    let is_narrowed = |one: &&Finished| one.coverage.as_ref().is_some_and(|coverage| !coverage.is_complete());
    let context = json!({
        "style": html::STYLE,
        "script": include_str!("index.js"),
        "heading": heading.context(),
        "is_match": worst(all) == Verdict::Match,
        "verdict": verdict_in_words(all),
        "headline": headline(all),
        "statuses": Vec::from_iter(IndexSet::<String>::from_iter(worst_first(all).into_iter().map(word))),
        "source": places(Side::Source),
        "target": places(Side::Target),
        "left_out": Vec::from_iter(overview.uncovered().iter().map(|line| printable(line))),
        "narrowed": all.iter().filter(is_narrowed).count(),
        "figures": Vec::from_iter(COUNTS.iter().enumerate().map(total)),
        "titles": COUNTS,
        "rows": Vec::from_iter(worst_first(all).into_iter().map(row)),
    });
    render("index", &context)
}

fn row(one: &Finished) -> serde_json::Value {
    let page = |page: &Path| Some(format!("{}/{}", link(page.parent()?.file_name()?), link(page.file_name()?)));
    let cell = |count: Option<u64>| json!({"text": count.map(grouped), "order": count});
    let facts = one.trace.facts().clone();
    let coverage = one.notes_in_suite();
    let is_news = |warning: &&String| {
        !facts.caveats.contains(warning)
            && !one.retyped_columns().contains(warning)
            && !html::repeats_coverage(warning, &coverage)
    };
    let warnings = Vec::from_iter(facts.warnings.iter().filter(is_news).cloned());
    let warning_count = warnings.len();
    let kinds = [
        ("", Vec::from_iter(one.note())),
        ("", Vec::from_iter((!coverage.is_empty()).then(|| coverage.join(" ")))),
        ("Warning", warnings),
        ("Structure", one.structure_lines()),
        ("Hint", one.hints.clone()),
    ];
    let notes = kinds
        .iter()
        .flat_map(|(kind, texts)| texts.iter().map(move |text| json!({"kind": kind, "text": printable(text)})));
    json!({
        "name": printable(one.name()),
        "link": one.file(Written::Html).and_then(page),
        "status": word(one),
        "rank": one.verdict() as usize,
        "is_match": one.verdict() == Verdict::Match || one.is_new(),
        "strategy": strategy(one),
        "cells": Vec::from_iter((0..COUNTS.len()).map(|at| cell(counts(one).map(|counts| counts[at])))),
        "seconds": one.carried_from.is_none().then(|| format!("{:.1}", one.trace.seconds())),
        "columns": drifting_columns(one, MOST_COLUMNS, printable),
        "column_count": one.summary.as_ref().map_or(0, |summary| summary.column_mismatches.len()),
        "warning_count": warning_count,
        "notes": Vec::from_iter(notes),
    })
}
