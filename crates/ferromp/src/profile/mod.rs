//! `ferromp profile` and `ferromp report`.
//!
//! The tool in the program writes recordings, while `sampler` collects stacks. `analysis` makes a `model` of both, from
//! which come the `findings` and each output.

mod analysis;
mod compare;
mod findings;
mod graph;
pub mod model;
pub mod output;
mod page;
mod ranks;
mod run;
mod sampler;
mod stacks;
pub mod text;
mod timeline;
mod trace;
pub mod wording;

pub use compare::Threshold;

use crate::launch;
use anyhow::{Context, Result, ensure};
use ferromp_profiler::recording;
use model::{FORMAT_VERSION, Process, Profile};
use std::ffi::OsString;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Outputs {
    /// Write the profile as JSON
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Write one self-contained page, with a timeline for each thread
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

impl Outputs {
    /// Tries each file, even if another has failed.
    fn write(&self, profile: &Profile) -> Result<()> {
        let json = output::write(self.json.as_deref(), |out| Ok(serde_json::to_writer(out, profile)?));
        let html = output::write(self.html.as_deref(), |out| Ok(out.write_all(page::render(profile)?.as_bytes())?));
        json.and(html)
    }
}

fn assemble(command: Vec<String>, mut processes: Vec<Process>) -> Profile {
    processes.sort_by_key(|process| process.rank);
    let findings = ranks::imbalance(&processes).into_iter().collect();
    Profile { format_version: FORMAT_VERSION, command, processes, findings }
}

pub fn record(words: &[OsString], outputs: &Outputs, trace: Option<&Path>) -> Result<ExitCode> {
    let files = [outputs.json.as_deref(), outputs.html.as_deref(), trace];
    // A long run must not be lost to a mistyped folder.
    files.into_iter().flatten().try_for_each(output::check)?;
    let mut command = launch::command(words)?;
    let folder = tempfile::tempdir().context("cannot make a folder for the recording")?;
    launch::prepend(&mut command, "OMP_TOOL_LIBRARIES", launch::library("libferromp_profiler.so")?);
    command
        .env("OMP_TOOL", "enabled")
        .env(recording::FOLDER_VARIABLE, folder.path())
        .envs(trace.map(|_| (recording::SPANS_VARIABLE, "1")));
    let (outcome, samples) = sampler::during(folder.path(), || {
        let began = recording::now();
        launch::supervise(&mut command).map(|(pid, status)| (pid, status, began..recording::now()))
    });
    let (pid, status, lifetime) = outcome?;
    // SAFETY: sets no handler. From here a closed pipe must not cost the other outputs.
    unsafe { libc::signal(libc::SIGPIPE, libc::SIG_IGN) };

    let runs = run::load_all(folder.path(), pid, lifetime, samples)?;
    let command = words.iter().map(|word| word.to_string_lossy().into()).collect();
    let profile = assemble(command, runs.iter().map(analysis::summarize).collect());
    // The program's own output keeps standard output. If standard error fails, there is nowhere to say so.
    _ = io::stderr().write_all(text::render(&profile).as_bytes());
    // A script that was mistyped must not replace an earlier profile with an empty one.
    if status.success() || !runs.is_empty() {
        outputs.write(&profile).and(output::write(trace, |out| trace::write(out, &runs)))?;
    }
    Ok(launch::exit_code(status))
}

/// Several files, such as those of MPI's ranks, make one profile.
fn read(files: &[PathBuf]) -> Result<Profile> {
    let (mut command, mut processes) = (Vec::new(), Vec::new());
    for file in files {
        let parse = || Profile::parse(&fs::read(file)?);
        let profile = parse().with_context(|| format!("cannot read {}", file.display()))?;
        command = profile.command;
        processes.extend(profile.processes);
    }
    Ok(assemble(command, processes))
}

pub fn report(
    files: &[PathBuf],
    before: &[PathBuf],
    threshold: Option<Threshold>,
    outputs: &Outputs,
) -> Result<ExitCode> {
    if let Some(page) = outputs.html.as_ref().and_then(|page| page.canonicalize().ok()) {
        let is_page = |file: &PathBuf| file.canonicalize().is_ok_and(|file| file == page);
        ensure!(!files.iter().chain(before).any(is_page), "the page would replace the profile {}", page.display());
    }
    let profile = read(files)?;
    let (text, has_passed) = if before.is_empty() {
        (text::render(&profile), true)
    } else {
        compare::judge(&read(before)?, &profile, threshold)?
    };
    let written = outputs.write(&profile);
    io::stdout().write_all(text.as_bytes()).context("cannot write the report")?;
    written.map(|()| ExitCode::from(u8::from(!has_passed)))
}
