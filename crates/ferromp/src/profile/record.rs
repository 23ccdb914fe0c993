//! `ferromp profile`: of a program that it starts, or of one that is running.

use super::model::Profile;
use super::run::{self, Run};
use super::sampler::{self, Sampler, Target};
use super::{Outputs, analysis, assemble, attached, output, text, trace};
use crate::inspect::live;
use crate::launch;
use anyhow::{Context, Result, ensure};
use ferromp_profiler::recording::{self, now};
use signal_hook::consts::{SIGHUP, SIGINT, SIGPROF, SIGTERM};
use std::ffi::OsString;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

/// A run may be killed at any time, so its profile is saved at these ages: the first, and then each time that the age
/// doubles, or the longest gap has passed.
const FIRST_SAVE: Duration = Duration::from_secs(10);
const LONGEST_GAP: Duration = Duration::from_secs(60);
/// Between saves, the command rests at least this many times as long as one took.
const REST_FACTOR: u32 = 100;
/// How often flags are looked at.
const GLANCE: Duration = Duration::from_millis(100);
/// In the recording's folder, where no `--json` is given.
const SAVED: &str = "profile.json";

fn summarize(command: &[String], runs: &[Run]) -> Profile {
    assemble(command.into(), runs.iter().map(analysis::summarize).collect())
}

/// What a job that was killed has left in its folder: the last saved profile, or else what the tool has timed.
pub fn salvage(folder: &Path) -> Result<Profile> {
    if let Ok(saved) = std::fs::read(folder.join(SAVED)) {
        return Profile::parse(&saved);
    }
    let runs = run::load_all(folder, Vec::new(), 0)?;
    ensure!(!runs.is_empty(), "it is a folder, and has no recording");
    Ok(summarize(&[], &runs))
}

/// Samples while `action` runs, and meanwhile writes the profile so far: all of it when asked, and now and then to
/// `saved`.
fn sample_and_save<T>(
    sampler: &Sampler,
    outputs: &Outputs,
    saved: Option<&Path>,
    so_far: impl Fn() -> Result<Profile> + Sync,
    action: impl FnOnce() -> T,
) -> Result<T> {
    signal_hook::flag::register(SIGPROF, sampler.wants_profile.clone())?;
    // A pipe or a link can take only the last profile.
    let replaceable = |path: Option<&Path>| path.filter(|path| !output::is_special(path)).map(PathBuf::from);
    let periodic = Outputs { json: replaceable(saved), html: None };
    let asked = Outputs { json: periodic.json.clone(), html: replaceable(outputs.html.as_deref()) };
    let keep_saving = || {
        sampler::leave_signals_to_the_main_thread();
        let (began, mut next) = (Instant::now(), FIRST_SAVE);
        while !sampler.is_over() {
            // Relaxed: it guards no data.
            let (age, is_asked) = (began.elapsed(), sampler.wants_profile.swap(false, Relaxed));
            if (is_asked || age >= next && periodic.json.is_some())
                && let Ok(profile) = so_far()
            {
                if !profile.processes.is_empty() {
                    // If the disk stays full, the last write says so.
                    _ = if is_asked { &asked } else { &periodic }.write(&profile, None);
                }
                if is_asked {
                    _ = io::stderr().write_all(text::render(&profile).as_bytes());
                }
                next = age + age.min(LONGEST_GAP).max((began.elapsed() - age) * REST_FACTOR);
            }
            thread::park_timeout(GLANCE);
        }
    };
    Ok(thread::scope(|scope| {
        let saver = scope.spawn(keep_saving);
        let result = sampler.during(action);
        saver.thread().unpark();
        result
    }))
}

/// Threads can be held only by a process that is not their parent, which would take each stop for an end. So without
/// counters, a second copy of the command stands in between.
fn command_for(words: &[OsString]) -> Result<Command> {
    if sampler::has_counters() {
        return launch::command(words);
    }
    launch::command(&[&[std::env::current_exe()?.into(), "relay".into(), "--".into()], words].concat())
}

/// What that second copy does.
pub fn relay(words: &[OsString]) -> Result<ExitCode> {
    Ok(launch::exit_code(launch::supervise(&mut launch::command(words)?)?.1))
}

pub fn record(words: &[OsString], outputs: &Outputs, trace: Option<&Path>) -> Result<ExitCode> {
    // A long run must not be lost to a mistyped folder.
    outputs.check().and(trace.map_or(Ok(()), output::check))?;
    ensure!(!words.is_empty(), "name a program, or give --pid");
    let mut command = command_for(words)?;
    let folder =
        tempfile::Builder::new().prefix("ferromp-").tempdir().context("cannot make a folder for the recording")?;
    launch::prepend(&mut command, "OMP_TOOL_LIBRARIES", launch::library("libferromp_profiler.so")?);
    command
        .env("OMP_TOOL", "enabled")
        .env(recording::FOLDER_VARIABLE, folder.path())
        .envs(trace.map(|_| (recording::SPANS_VARIABLE, "1")));

    let words: Vec<_> = words.iter().map(|word| word.to_string_lossy().into()).collect();
    let sampler = Sampler::new(Target::Launched(folder.path().into()));
    let load = |until| run::load_all(folder.path(), sampler.samples(), until);
    let saved = outputs.json.clone().unwrap_or_else(|| folder.path().join(SAVED));
    let supervise = || launch::supervise(&mut command).map(|(_, status)| (status, now()));
    let (status, ended) =
        sample_and_save(&sampler, outputs, Some(&saved), || Ok(summarize(&words, &load(now())?)), supervise)??;
    // SAFETY: sets no handler. From here a closed pipe must not cost the other outputs.
    unsafe { libc::signal(libc::SIGPIPE, libc::SIG_IGN) };

    let runs = load(ended)?;
    let profile = summarize(&words, &runs);
    // The program's own output keeps standard output. If standard error fails, there is nowhere to say so.
    _ = io::stderr().write_all(text::render(&profile).as_bytes());
    // A script that was mistyped must not replace an earlier profile with an empty one.
    if status.success() || !runs.is_empty() {
        outputs.write(&profile, None).and(output::write(trace, |out| trace::write(out, &runs)))?;
    }
    Ok(launch::exit_code(status))
}

pub fn parse_seconds(text: &str) -> Result<Duration> {
    let seconds = text.trim().parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    seconds.filter(|seconds| !seconds.is_zero()).context("it must be a number of seconds above 0, such as 10 or 0.5")
}

/// Samples a running process and those below it until `limit`, a signal, or its end.
pub fn attach(pid: u32, limit: Option<Duration>, outputs: &Outputs) -> Result<ExitCode> {
    outputs.check()?;
    if let Err(error) = sampler::runs_on_ferromp(pid)
        && !live::descendants(pid).into_iter().any(|child| sampler::runs_on_ferromp(child).is_ok())
    {
        ensure!(
            !matches!(error.downcast_ref(), Some(ompd::Error::Incompatible)),
            "cannot profile {pid}: it runs on another runtime, on another version of Ferromp, or on none; \
             start programs with `ferromp run`"
        );
        return Err(error.context(format!("cannot profile {pid}")));
    }
    let is_told_to_stop = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM, SIGHUP] {
        signal_hook::flag::register(signal, is_told_to_stop.clone())?;
    }
    let folder = PathBuf::from(format!("/proc/{pid}"));
    let (sampler, command) = (Sampler::new(Target::Running(pid)), sampler::command(&folder));
    let so_far =
        || Ok(summarize(&command, &sampler.samples().into_iter().filter_map(attached::load).collect::<Vec<_>>()));
    let wait = || {
        // Relaxed: it guards no data.
        let goes_on =
            || !is_told_to_stop.load(Relaxed) && live::status(&folder).is_some_and(|it| !"ZX".contains(it.state));
        let wait_while = |is_early: &dyn Fn() -> bool| {
            while is_early() && goes_on() {
                thread::sleep(GLANCE / 5);
            }
        };
        wait_while(&|| !sampler.has_found_any());
        // `ferromp.profile()` in Python waits for this line.
        _ = writeln!(io::stderr(), "ferromp: sampling process {pid}; Ctrl-C ends that");
        let began = Instant::now();
        wait_while(&|| limit.is_none_or(|limit| began.elapsed() < limit));
    };
    sample_and_save(&sampler, outputs, outputs.json.as_deref(), so_far, wait)?;
    let profile = so_far()?;
    let written = outputs.write(&profile, None);
    io::stdout().write_all(text::render(&profile).as_bytes()).context("cannot write the report")?;
    written.map(|()| ExitCode::SUCCESS)
}
