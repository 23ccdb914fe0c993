//! `ferromp profile` and `ferromp report`.

mod analysis;
mod findings;
mod model;
mod page;
mod text;
mod trace;

use crate::launch;
use crate::symbols::{Symbols, parse_maps};
use anyhow::{Context, Result};
use ferromp_profiler::recording::{self, Kind, Recording};
use model::{FORMAT_VERSION, Profile};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{env, fs};

#[derive(clap::Args)]
pub struct Outputs {
    /// Write the profile as JSON
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Write one self-contained page, with a timeline for each thread
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

/// One process's recording.
struct Run {
    recording: Recording,
    symbols: Symbols,
    began: u64,
    ended: u64,
}

/// Whether the code of such a span stands for a directive, as opposed to a call.
fn is_directive(kind: Kind) -> bool {
    matches!(kind, Kind::Region | Kind::Work | Kind::Task)
}

/// Under an MPI launcher each rank runs this command, so `out.json` becomes `out.3.json`.
fn for_this_rank(path: &Path) -> PathBuf {
    let rank = ["OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "SLURM_PROCID"]
        .iter()
        .find_map(|name| env::var(name).ok()?.parse::<u32>().ok());
    let rank = rank.filter(|_| !path.starts_with("/dev"));
    rank.map_or_else(
        || path.into(),
        |rank| path.with_extension(rank.to_string()).with_added_extension(path.extension().unwrap_or_default()),
    )
}

fn write(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    let path = for_this_rank(path);
    fs::write(&path, contents).with_context(|| format!("cannot write {}", path.display()))
}

impl Outputs {
    fn write(&self, profile: &Profile) -> Result<()> {
        self.json.as_deref().map(|path| write(path, serde_json::to_string_pretty(profile)?)).transpose()?;
        self.html.as_deref().map(|path| write(path, page::render(profile)?)).transpose().map(drop)
    }
}

pub fn record(words: &[OsString], outputs: &Outputs, trace: Option<&Path>) -> Result<ExitCode> {
    // A long run must not be lost to a mistyped folder.
    [outputs.json.as_deref(), outputs.html.as_deref(), trace]
        .into_iter()
        .flatten()
        .try_for_each(|path| write(path, ""))?;
    let (folder, mut command) = (tempfile::tempdir()?, launch::command(words)?);
    launch::prepend(&mut command, "OMP_TOOL_LIBRARIES", launch::library("libferromp_profiler.so")?);
    command
        .env("OMP_TOOL", "enabled")
        .env(recording::FOLDER_VARIABLE, folder.path())
        .envs(trace.map(|_| (recording::SPANS_VARIABLE, "1")));
    let began = recording::now();
    let (pid, status) = launch::supervise(&mut command)?;
    let ended = recording::now();

    let mut runs = Vec::new();
    for path in fs::read_dir(folder.path())?
        .flatten()
        .map(|entry| entry.path())
        .filter(|path| path.extension().is_some_and(|it| it == "recording"))
    {
        // A process that was killed as it started has nothing to show.
        let Ok(recording) = Recording::open(&path) else { continue };
        let (header, maps) = (*recording.header(), fs::read(path.with_extension("maps")).unwrap_or_default());
        // The tool starts at the first use of OpenMP, and a crash leaves no end; the first process's are known here.
        let is_first = header.pid == u64::from(pid);
        let last_event = recording.lanes().map(|lane| lane.open.start).max().unwrap_or(header.began);
        let ended = Some(header.ended).filter(|&ended| ended > 0).unwrap_or(if is_first { ended } else { last_event });
        runs.push(Run {
            recording,
            symbols: Symbols::new(parse_maps(&maps, Path::new("/"))),
            began: if is_first { began } else { header.began },
            ended,
        });
    }
    runs.sort_by_key(|run| run.began);

    let command = words.iter().map(|word| word.to_string_lossy().into()).collect();
    let profile = Profile {
        format_version: FORMAT_VERSION,
        command,
        processes: runs.iter().map(analysis::summarize).collect(),
        findings: Vec::new(),
    };
    // The program's own output keeps standard output.
    eprint!("{}", text::render(&profile));
    outputs.write(&profile)?;
    trace
        .map(|path| {
            trace::write(&for_this_rank(path), &runs).with_context(|| format!("cannot write {}", path.display()))
        })
        .transpose()?;
    Ok(launch::exit_code(status))
}

pub fn report(file: &Path, outputs: &Outputs) -> Result<ExitCode> {
    let read = || Profile::parse(&fs::read(file)?);
    let profile = read().with_context(|| format!("cannot read {}", file.display()))?;
    print!("{}", text::render(&profile));
    outputs.write(&profile).map(|()| ExitCode::SUCCESS)
}
