//! `ferromp tune`.
//!
//! A first run under the profiler shows what there is to choose from. Then `search` decides which `setting`s to try, and
//! `job` runs them. `scaling` explains the result from two profiles, and `report` has all that the user is told.

mod job;
mod printed;
mod progress;
mod report;
mod scaling;
mod search;
mod setting;

use crate::profile::model::Profile;
use crate::profile::output;
use anyhow::{Context, Result, ensure};
use job::Job;
use progress::Progress;
use regex::bytes::Regex;
use report::{Report, Verdict};
use scaling::{Scaling, main_process};
use search::{Bench, Budget, Conclusion, Outcome};
use setting::{Runtime, Setting, Space};
use std::collections::HashSet;
use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Options {
    /// The most time to spend, such as 45s or 10m [default: 30 runs at the best setting, or 20s if that is more]
    #[arg(long, value_name = "TIME")]
    budget: Option<Budget>,
    /// Let lines of the job's output that match this differ between settings; may be repeated
    #[arg(long, value_name = "REGEX")]
    ignore: Vec<Regex>,
    /// Write every run and the advice as JSON
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Write one self-contained page, with the scaling plots
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    words: Vec<OsString>,
}

pub fn tune(options: &Options) -> Result<ExitCode> {
    let is_one_of_many = ferromp_profiler::recording::rank().is_some_and(|rank| rank > 0);
    ensure!(!is_one_of_many, "ranks cannot be tuned one by one; put `ferromp tune` in front of `mpirun` or `srun`");
    // A long tuning must not be lost to a mistyped folder, nor a broken installation be held against the job.
    [&options.json, &options.html].into_iter().flatten().try_for_each(|path| output::check(path))?;
    crate::launch::library(omp_sys::switching::RUNTIME)?;
    // SAFETY: sets no handler. A job may close the pipe that it gets its input from.
    unsafe { libc::signal(libc::SIGPIPE, libc::SIG_IGN) };

    let (job, budget) = (Job::new(&options.words, &options.ignore)?, options.budget.unwrap_or_default());
    _ = io::stderr().write_all(warning(&job, budget).as_bytes());
    let (report, interrupt) = Tuning::new(job, budget).run()?;

    let json = output::write(options.json.as_deref(), |out| Ok(serde_json::to_writer_pretty(out, &report)?));
    let html = output::write(options.html.as_deref(), |out| Ok(out.write_all(report::page(&report).as_bytes())?));
    io::stdout().write_all(report::text(&report).as_bytes()).context("cannot write the report")?;
    json.and(html)?;
    let has_no_answer = matches!(report.verdict, Verdict::NothingWorks | Verdict::Undecided);
    Ok(ExitCode::from(interrupt.map_or(u8::from(has_no_answer), |signal| 128 + signal)))
}

fn warning(job: &Job, budget: Budget) -> String {
    let time = match budget {
        Budget::Usual => "20 s, or 30 times one run if that is more".into(),
        Budget::Seconds(seconds) => format!("{seconds} s"),
    };
    let input = if job.has_terminal_input() { " Its input is empty." } else { "" };
    format!(
        "ferromp: the job will run many times, and its effects happen each time.{input}\n\
         ferromp: this takes up to {time}. Ctrl-C gives the results so far.\n"
    )
}

struct Tuning<'a> {
    job: Job<'a>,
    budget: Budget,
    space: Space,
    progress: Progress,
}

/// A profile, and how long it took to make.
struct Profiled {
    profile: Profile,
    seconds: f64,
}

impl Bench for Tuning<'_> {
    fn run(&mut self, setting: Setting, limit: Option<f64>) -> Result<Outcome> {
        self.progress.announce(self.job.elapsed(), self.space.label(setting));
        let outcome = self.job.run(setting, limit)?;
        Ok(if self.mistakes_usual_runtime() { Outcome::Interrupted } else { outcome })
    }

    fn elapsed(&self) -> f64 {
        self.job.elapsed()
    }
}

impl<'a> Tuning<'a> {
    fn new(job: Job<'a>, budget: Budget) -> Self {
        let cores = std::thread::available_parallelism().map_or(1, |cores| cores.get() as u32);
        let asked = std::env::var("OMP_NUM_THREADS").ok().and_then(|list| {
            list.split(',').next()?.trim_matches(|it: char| it.is_whitespace() || "\"'".contains(it)).parse().ok()
        });
        let space = Space {
            usual_runtime: job.recipe.usual_runtime,
            usual_threads: asked.filter(|&threads| threads > 0).unwrap_or(cores),
            cores,
            sharers: 1,
            can_switch: job.recipe.obstacle().is_none(),
            listens_to_schedule: false,
        };
        Self { job, budget, space, progress: Progress::new() }
    }

    /// Also gives the signal that has cut it short, if any.
    fn run(mut self) -> Result<(Report, Option<u8>)> {
        let first = self.first_run()?;
        let uses_openmp = !self.space.can_switch || first.as_ref().is_none_or(|it| main_process(&it.profile).is_some());
        let first_seconds = first.as_ref().map(|first| first.seconds);
        let conclusion = uses_openmp.then(|| self.search(first_seconds)).transpose()?;
        let scaling = match &conclusion {
            Some(conclusion) => self.explain(conclusion, first)?,
            None => None,
        };
        let mut report = Report::new(&self.job, &self.space, &self.progress, conclusion, scaling);
        if report.verdict == Verdict::NothingWorks && first_seconds.is_some() {
            report.notes.push(
                "The first run worked. It may have left something, such as a file, that stops the others.".into(),
            );
        }
        Ok((report, self.job.interrupt()))
    }

    fn search(&mut self, first_seconds: Option<f64>) -> Result<Conclusion> {
        let (space, budget) = (self.space, self.budget);
        let conclusion = search::search(self, space, budget, first_seconds)?;
        if !self.mistakes_usual_runtime() {
            return Ok(conclusion);
        }
        (self.space.usual_runtime, self.job.recipe.usual_runtime) = (Runtime::Ferromp, Runtime::Ferromp);
        self.job.switches_itself = false;
        self.search(first_seconds)
    }

    /// Whether the job has turned out to switch itself, as after `ferromp switch`. The search then ends, and starts anew.
    fn mistakes_usual_runtime(&self) -> bool {
        let space = &self.space;
        self.job.switches_itself && space.usual_runtime == Runtime::Own && space.can_switch && !self.job.recipe.is_off
    }

    /// Warms the caches, and shows what the job's processes have to choose from.
    fn first_run(&mut self) -> Result<Option<Profiled>> {
        if !self.space.can_switch {
            return Ok(None);
        }
        let first = self.profile(self.space.start(), self.budget.first_limit(0.0))?;
        self.space.listens_to_schedule = self.job.listens_to_schedule;
        let Some(profile) = first.as_ref().map(|first| &first.profile) else { return Ok(None) };
        let Some(process) = main_process(profile) else { return Ok(first) };
        // A launcher may have given the process other processors than we have.
        if let Some(cores) = process.cores.as_ref().filter(|_| process.rank.is_some()) {
            self.space.cores = cores.quota.unwrap_or(cores.allowed.len() as u32).max(1);
            let mates =
                profile.processes.iter().filter(|it| it.cores.as_ref().is_some_and(|it| it.allowed == cores.allowed));
            self.space.sharers = mates.map(|mate| mate.rank).collect::<HashSet<_>>().len() as u32;
        }
        let offered = process.regions.iter().map(|region| region.offered_threads).max();
        self.space.usual_threads = offered.filter(|&threads| threads > 0).unwrap_or(process.threads) as u32;
        Ok(first)
    }

    fn profile(&mut self, setting: Setting, limit: Option<f64>) -> Result<Option<Profiled>> {
        let threads = setting.threads.map(|threads| format!(", {}", setting::threads_in_words(threads)));
        self.progress.announce(self.job.elapsed(), format!("under the profiler{}", threads.unwrap_or_default()));
        Ok(match self.job.profile(setting, limit)? {
            (Outcome::Finished { seconds, .. }, Some(profile)) => Some(Profiled { profile, seconds }),
            _ => None,
        })
    }

    /// Profiles a setting on Ferromp, if it is known to work and the budget allows.
    fn profile_in_time(&mut self, conclusion: &Conclusion, setting: Setting, extra: f64) -> Result<Option<Profiled>> {
        let left = conclusion.deadline - self.elapsed();
        match conclusion.ledger.seconds(setting).map(|seconds| seconds + extra) {
            Some(expected) if expected < left && self.job.interrupt().is_none() => {
                self.profile(setting, Some(left.min(4.0 * expected + 3.0)))
            }
            _ => Ok(None),
        }
    }

    /// Compares a run on all the cores with one on as few threads as there is time for.
    fn explain(&mut self, conclusion: &Conclusion, first: Option<Profiled>) -> Result<Option<Scaling>> {
        let (space, start) = (self.space, self.space.start());
        let Some(first) = first else { return Ok(None) };
        // The time that it takes to make a report.
        let extra = (first.seconds - conclusion.ledger.seconds(start).unwrap_or(first.seconds)).max(0.0);
        let all_cores = space.with_threads(start, space.cores.max(space.usual_threads));
        // If the first run did not have all the cores, a profile that does is the more urgent one.
        let many = if all_cores == start { None } else { self.profile_in_time(conclusion, all_cores, extra)? };
        let most = if many.is_some() { space.cores } else { space.cores.min(space.usual_threads) };
        let mut plain: Vec<_> = conclusion.ledger.sound().map(|entry| entry.setting).collect();
        plain.retain(|it| it.is_plain() && it.runtime == Runtime::Ferromp && space.threads(*it) < most);
        plain.sort_by_key(|&setting| space.threads(setting));
        let mut few = None;
        for setting in plain {
            if few.is_none() {
                few = self.profile_in_time(conclusion, setting, extra)?;
            }
        }
        // The first run had cold caches.
        let many = if all_cores == start { self.profile_in_time(conclusion, start, extra)? } else { many };
        let many = many.unwrap_or(first);
        let few = few.as_ref().and_then(|few| main_process(&few.profile));
        Ok(main_process(&many.profile).map(|many| scaling::explain(many, few)))
    }
}
