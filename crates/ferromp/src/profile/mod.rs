//! `ferromp profile` and `ferromp report`.
//!
//! The tool in the program writes recordings, while `sampler` collects stacks. Both make a `run`. `analysis` makes a
//! `model` of that, with the help of `stacks`, `inside` and `sharing`. From the model come the `findings` and each output.

mod analysis;
mod attached;
mod compare;
mod findings;
mod graph;
mod inside;
mod job;
pub mod model;
pub mod output;
mod page;
mod ranks;
mod record;
mod run;
mod sampler;
mod sharing;
mod singles;
mod source;
mod stacks;
pub mod text;
mod timeline;
mod trace;
pub mod wording;

pub use compare::Threshold;
pub use record::{attach, parse_seconds, record, relay};

use anyhow::{Context, Result, ensure};
use model::{FORMAT_VERSION, Process, Profile};
use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;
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
    fn check(&self) -> Result<()> {
        [&self.json, &self.html].into_iter().flatten().try_for_each(|path| output::check(path))
    }

    /// Tries each file, even if another has failed. The page also shows any `comparison` with an earlier profile.
    fn write(&self, profile: &Profile, comparison: Option<&str>) -> Result<()> {
        let json = output::write(self.json.as_deref(), |out| Ok(serde_json::to_writer(out, profile)?));
        let html =
            output::write(
                self.html.as_deref(),
                |out| Ok(out.write_all(page::render(profile, comparison)?.as_bytes())?),
            );
        json.and(html)
    }
}

fn assemble(command: Vec<String>, mut processes: Vec<Process>) -> Profile {
    processes.sort_by_key(|process| process.rank);
    let findings = ranks::imbalance(&processes).into_iter().collect();
    Profile { format_version: FORMAT_VERSION, command, processes, findings }
}

/// Several files, such as those of MPI's ranks, make one profile.
fn read(files: &[PathBuf]) -> Result<Profile> {
    let (mut command, mut processes) = (Vec::new(), Vec::new());
    for file in files {
        let parse = || if file.is_dir() { record::salvage(file) } else { Profile::parse(&fs::read(file)?) };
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
    let written = outputs.write(&profile, (!before.is_empty()).then_some(&text));
    io::stdout().write_all(text.as_bytes()).context("cannot write the report")?;
    written.map(|()| ExitCode::from(u8::from(!has_passed)))
}
