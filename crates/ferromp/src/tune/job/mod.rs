//! The user's job, run for real.

mod clock;
mod input;
mod recipe;
mod supervisor;

pub use recipe::Recipe;

use super::printed::Printed;
use super::search::Outcome;
use super::setting::{Runtime, Setting};
use crate::profile::model::Profile;
use anyhow::{Context, Result, ensure};
use clock::Clock;
use input::Input;
use omp_sys::probe;
use regex::bytes::Regex;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus};
use supervisor::{Ending, Supervisor};

/// How much of a failed run's standard error is shown.
const LAST_BYTES: u64 = 1000;
const LAST_LINES: usize = 5;
/// Where every run is suspended, as under a CPU limiter, that is how the job runs. So only this many in a row are discarded.
const MOST_DISCARDED: u32 = 3;

pub struct Job<'a> {
    pub recipe: Recipe<'a>,
    ignored: &'a [Regex],
    input: Input,
    supervisor: Supervisor,
    clock: Clock,
    /// How many of the latest runs were all suspended.
    suspended_in_a_row: u32,
    /// How many runs were made again for that.
    pub discarded: u32,
    /// Whether a run that was left on its own runtime has loaded Ferromp.
    pub switches_itself: bool,
    /// Whether a profiled run has used `OMP_SCHEDULE`.
    pub listens_to_schedule: bool,
}

impl<'a> Job<'a> {
    /// Lines that match one of the `ignored` patterns are no part of the job's output.
    pub fn new(words: &'a [OsString], ignored: &'a [Regex]) -> Result<Self> {
        let recipe = Recipe::new(words)?;
        for word in &words[1..] {
            // It may also be an option's value, as in `--input=FILE`.
            let value = word.as_bytes().splitn(2, |&byte| byte == b'=').last().map_or(&**word, OsStr::from_bytes);
            let names_pipe = is_pipe(word) || is_pipe(value);
            ensure!(!names_pipe, "{} is a pipe, which only one run could use; give a file", word.display());
        }
        let clock = Clock::start()?;
        let (input, supervisor) = (Input::open()?, Supervisor::new(clock.clone())?);
        Ok(Self {
            recipe,
            ignored,
            input,
            supervisor,
            clock,
            suspended_in_a_row: 0,
            discarded: 0,
            switches_itself: false,
            listens_to_schedule: false,
        })
    }

    /// The seconds that count against the budget.
    pub fn elapsed(&self) -> f64 {
        self.clock.read().seconds
    }

    pub fn interrupt(&self) -> Option<u8> {
        self.supervisor.interrupt()
    }

    pub fn has_terminal_input(&self) -> bool {
        matches!(self.input, Input::Terminal)
    }

    pub fn has_redirected_input(&self) -> bool {
        self.input.has_data()
    }

    pub fn run(&mut self, setting: Setting, limit: Option<f64>) -> Result<Outcome> {
        self.until_unsuspended(|job| job.run_once(setting, limit))
    }

    /// Gives a profile if the run finishes.
    pub fn profile(&mut self, setting: Setting, limit: Option<f64>) -> Result<(Outcome, Option<Profile>)> {
        self.until_unsuspended(|job| job.profile_once(setting, limit))
    }

    /// A suspended run shows nothing, not even by failing. It is left to end, so that the job's files stay whole.
    fn until_unsuspended<T>(&mut self, run: impl Fn(&mut Self) -> Result<T>) -> Result<T> {
        loop {
            let before = self.clock.read();
            let result = run(self)?;
            let was_suspended = self.clock.read().suspensions != before.suspensions;
            self.suspended_in_a_row = if was_suspended { self.suspended_in_a_row + 1 } else { 0 };
            if !was_suspended || self.suspended_in_a_row > MOST_DISCARDED {
                return Ok(result);
            }
            // After an interrupt the next attempt starts nothing, and says so.
            self.discarded += u32::from(self.interrupt().is_none());
            self.clock.set_back(before);
        }
    }

    fn run_once(&mut self, setting: Setting, limit: Option<f64>) -> Result<Outcome> {
        let command = self.recipe.command(setting)?;
        if setting.runtime == Runtime::Ferromp {
            return self.execute(command, limit);
        }
        let (outcome, facts) = self.execute_with_probe(command, limit)?;
        self.switches_itself |= facts.contains(&probe::STARTED);
        Ok(outcome)
    }

    fn profile_once(&mut self, setting: Setting, limit: Option<f64>) -> Result<(Outcome, Option<Profile>)> {
        let folder = tempfile::tempdir().context("cannot make a folder for the profile")?;
        let command = self.recipe.profiling(setting, &folder.path().join("profile.json"))?;
        let (outcome, facts) = self.execute_with_probe(command, limit)?;
        self.listens_to_schedule |= facts.contains(&probe::USED_SCHEDULE);
        // In an interactive step of a batch system, the file's name has a rank in it.
        let file = fs::read_dir(&folder)?.flatten().next().filter(|_| matches!(outcome, Outcome::Finished { .. }));
        Ok((outcome, file.map(|file| Profile::parse(&fs::read(file.path())?)).transpose()?))
    }

    /// Also gives the facts that Ferromp has noted, if it was loaded.
    fn execute_with_probe(&mut self, mut command: Command, limit: Option<f64>) -> Result<(Outcome, Vec<u8>)> {
        let facts = tempfile::NamedTempFile::new().context("cannot make a temporary file")?;
        command.env(probe::VARIABLE, facts.path());
        Ok((self.execute(command, limit)?, fs::read(facts)?))
    }

    fn execute(&mut self, mut command: Command, limit: Option<f64>) -> Result<Outcome> {
        // Files, unlike pipes, need no reader that would compete with the job for a processor.
        let capture = || -> io::Result<_> {
            let file = tempfile::NamedTempFile::new()?;
            // Appending keeps what a job writes through `/dev/stdout` apart from the rest.
            Ok((File::options().append(true).open(&file)?, file.into_file()))
        };
        let [output, errors] = [capture(), capture()].map(|it| it.context("cannot make a file for the job's output"));
        let ((to_output, output), (to_errors, mut errors)) = (output?, errors?);
        command.stdout(to_output).stderr(to_errors);
        let ending = self.input.serve(|input| {
            command.stdin(input);
            self.supervisor.run(command, limit)
        })?;
        Ok(match ending {
            Ending::Interrupted => Outcome::Interrupted,
            Ending::Stopped { seconds, is_stuck, inspection } => Outcome::Stopped { seconds, is_stuck, inspection },
            Ending::Exited { status, .. } if !status.success() => {
                Outcome::Failed { ending: in_words(status), last_words: last_words(&mut errors)? }
            }
            Ending::Exited { seconds, cpu_seconds, .. } => {
                let printed = Printed::read(BufReader::new(output), BufReader::new(errors), self.ignored)?;
                Outcome::Finished { seconds, cpu_seconds, printed }
            }
        })
    }
}

/// Such as the shell's `<(zcat data.gz)`. A name of a standard stream is none, as each run has its own.
fn is_pipe(word: &OsStr) -> bool {
    let Ok(file) = fs::metadata(word) else { return false };
    let is_same = |stream: fs::Metadata| (stream.dev(), stream.ino()) == (file.dev(), file.ino());
    file.file_type().is_fifo() && !(0..3).any(|stream| fs::metadata(format!("/dev/fd/{stream}")).is_ok_and(is_same))
}

fn in_words(status: ExitStatus) -> String {
    match status.signal() {
        Some(signal) => signal_hook::low_level::signal_name(signal).map_or(format!("signal {signal}"), String::from),
        None => format!("status {}", status.code().unwrap_or_default()),
    }
}

fn last_words(errors: &mut File) -> io::Result<String> {
    let mut bytes = Vec::new();
    errors.seek(SeekFrom::Start(errors.metadata()?.len().saturating_sub(LAST_BYTES)))?;
    errors.read_to_end(&mut bytes)?;
    let text = String::from_utf8_lossy(&bytes);
    let lines: Vec<_> = text.trim().lines().collect();
    Ok(lines[lines.len().saturating_sub(LAST_LINES)..].join("\n"))
}
