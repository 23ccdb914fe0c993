//! `ferromp inspect`.

mod core_file;
mod hang;
pub mod image;
pub mod kernel;
pub mod live;
mod lost_file;
mod model;
mod pthread;
mod report;
mod snapshot;
mod stack;
mod tasks;
mod text;
pub mod tracer;

pub use live::descendants;

use crate::symbols::printable;
use anyhow::{Context, Result};
use image::Image;
use report::Report;
use serde::Serialize;
use snapshot::Reader;
use std::fmt::Write;
use std::path::Path;
use std::process::ExitCode;

#[derive(Serialize)]
struct Output {
    format_version: u32,
    /// Has no threads if the target is only a launcher.
    #[serde(flatten)]
    target: Report,
    /// The target's descendants that use OpenMP.
    children: Vec<Report>,
}

pub fn inspect(target: &Path, as_json: bool) -> Result<ExitCode> {
    let output = match image::process_id(target) {
        Some(pid) => family(pid)?,
        None => Output { format_version: 1, target: examine(&Image::open(target)?, target)?, children: Vec::new() },
    };
    print!("{}", if as_json { serde_json::to_string_pretty(&output)? + "\n" } else { render(&output)? });
    Ok(ExitCode::SUCCESS)
}

/// The report on a live process and those below it, and whether it proves a deadlock.
pub fn describe(pid: u32) -> Result<(String, bool)> {
    let output = family(pid)?;
    let has_deadlock = [&output.target].into_iter().chain(&output.children).any(|report| !report.deadlocks.is_empty());
    Ok((render(&output)?, has_deadlock))
}

fn examine(image: &Image, target: &Path) -> Result<Report> {
    let mut reader = Reader::open(image).with_context(|| match image.lost_files.join(", ") {
        lost if lost.is_empty() => format!("cannot inspect {}; start programs with `ferromp run`", target.display()),
        lost => format!("cannot inspect {}, as these files have changed: {}", target.display(), printable(&lost)),
    })?;
    Ok(report::examine(image, &mut reader)?)
}

/// A process and those below it, so that the id of `mpirun`, a shell or `ferromp profile` will do.
fn family(pid: u32) -> Result<Output> {
    let image = Image::live(pid)?;
    let mut children = Vec::new();
    for child in live::descendants(pid).into_iter().filter(|&child| child != std::process::id()) {
        // It may have ended, or be another user's.
        let Ok(image) = Image::live(child) else { continue };
        let Some(mut reader) = Reader::open(&image).ok().filter(Reader::has_used_openmp) else { continue };
        match report::examine(&image, &mut reader) {
            Ok(report) => children.push(Report { pid: Some(child), ..report }),
            Err(error) => eprintln!("ferromp: cannot inspect process {child}: {error}"),
        }
    }
    let is_launcher = !children.is_empty() && !Reader::open(&image).is_ok_and(|reader| reader.has_used_openmp());
    let target = if is_launcher { Report::default() } else { examine(&image, Path::new(&pid.to_string()))? };
    Ok(Output { format_version: 1, target: Report { pid: Some(pid), command: image.command(), ..target }, children })
}

fn render(Output { target, children, .. }: &Output) -> Result<String> {
    let mut out = String::new();
    if children.is_empty() {
        text::render(&mut out, target)?;
        return Ok(out);
    }
    for report in [target].into_iter().chain(children).filter(|report| !report.snapshot.threads.is_empty()) {
        let (pid, command) = (report.pid.unwrap_or_default(), report.command.as_deref().unwrap_or_default());
        writeln!(out, "{}Process {pid}: {}", if out.is_empty() { "" } else { "\n" }, printable(command))?;
        text::render(&mut out, report)?;
    }
    Ok(out)
}
