//! The profile as one self-contained page.

mod source;

use super::model::Profile;
use super::{job, text};
use crate::html::{self, Scripts};
use anyhow::{Context, Result};
use serde::Serialize;

const SCRIPT: &str = concat!(
    include_str!("common.js"),
    include_str!("timeline.js"),
    include_str!("calls.js"),
    include_str!("regions.js"),
    include_str!("main.js")
);

/// `common.js` has the same as `Data`.
#[derive(Serialize)]
struct Data<'a> {
    profile: &'a Profile,
    job: Option<job::Job>,
    comparison: Option<&'a str>,
    tables: Vec<text::Tables>,
    sources: source::Sources<'a>,
}

pub fn render(profile: &Profile, comparison: Option<&str>) -> Result<String> {
    let tables = profile.processes.iter().map(text::tables).collect();
    let data = serde_json::to_string(&Data {
        profile,
        job: job::describe(profile),
        comparison,
        tables,
        sources: source::excerpts(profile),
    })?;
    let head = html::head("Ferromp profile", Scripts::Inline, include_str!("page.css"));
    let body = include_str!("body.html").replace("/*SCRIPT*/", SCRIPT);
    let (before, after) = body.split_once("/*DATA*/").context("the page has no place for its data")?;
    // In JSON `<` occurs only inside strings, where its escape cannot end the script element.
    Ok([&head, before, &data.replace('<', "\\u003c"), after].concat())
}
