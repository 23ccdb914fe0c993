//! All that a tuning has found, as `--json` writes it. Users keep these files: add fields, and change none.

mod page;
mod text;

pub use page::page;
pub use text::text;

use super::job::Job;
use super::progress::Progress;
use super::scaling::Scaling;
use super::search::Conclusion;
use super::search::ledger::{Entry, Fault, Ledger, Measure, Run};
use super::search::statistics::Estimate;
use super::setting::{Runtime, Setting, Space};
use serde::Serialize;
use std::collections::BTreeMap;

const FORMAT_VERSION: u32 = 1;

#[derive(Serialize)]
pub struct Report {
    format_version: u32,
    /// The job as given, quoted for a shell.
    job: String,
    pub verdict: Verdict,
    /// The command to use, quoted for a shell; none if there is no answer.
    command: Option<String>,
    /// How many times as fast that is as the job as given. None without a change, or if the job as given has a fault.
    gain: Option<Figure>,
    /// Whether more runs are unlikely to find a gain of 4% or more among the best settings.
    is_settled: bool,
    is_interrupted: bool,
    /// Whether the runs on the job's own runtime loaded Ferromp too.
    is_always_on_ferromp: bool,
    /// What the tuning took, with profiles and without suspended runs.
    seconds: f64,
    runs: usize,
    cores: u32,
    /// Speed-up and efficiency are relative to Ferromp with this many threads: the fewest that have a time.
    base_threads: Option<u32>,
    /// By threads, then by the number of changes.
    settings: Vec<Row>,
    scaling: Option<Scaling>,
    pub notes: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Change,
    NoChange,
    NoOpenmp,
    /// The job has a fault under each setting that was tried.
    NothingWorks,
    /// The tuning ended before the job had run as given.
    Undecided,
}

/// A value with its 95% interval.
#[derive(Clone, Copy, Serialize)]
struct Figure {
    value: f64,
    low: f64,
    high: f64,
}

impl Figure {
    fn of(estimate: Estimate) -> Self {
        let [low, high] = estimate.interval().map(f64::exp);
        Self { value: estimate.value.exp(), low, high }
    }

    fn times(self, factor: f64) -> Self {
        Self { value: self.value * factor, low: self.low * factor, high: self.high * factor }
    }
}

#[derive(Serialize)]
struct Row {
    label: String,
    command: String,
    runtime: Runtime,
    threads: u32,
    variables: BTreeMap<&'static str, String>,
    /// Whether it sets nothing but the runtime and the threads.
    is_plain: bool,
    is_given: bool,
    is_advised: bool,
    /// These four are there if a run has finished.
    seconds: Option<Figure>,
    speedup: Option<Figure>,
    efficiency: Option<Figure>,
    cpu_seconds: Option<Figure>,
    fault: Option<Fault>,
    runs: Vec<Run>,
}

impl Report {
    /// There is no conclusion for a job without OpenMP.
    pub fn new(
        job: &Job,
        space: &Space,
        progress: &Progress,
        conclusion: Option<Conclusion>,
        scaling: Option<Scaling>,
    ) -> Self {
        let given = job.recipe.line(space.given());
        let mut report = Self {
            format_version: FORMAT_VERSION,
            job: given.clone(),
            verdict: Verdict::NoOpenmp,
            command: Some(given),
            gain: None,
            is_settled: true,
            is_interrupted: job.interrupt().is_some(),
            is_always_on_ferromp: job.switches_itself,
            seconds: job.elapsed(),
            runs: progress.runs(),
            cores: space.cores,
            base_threads: None,
            settings: Vec::new(),
            scaling,
            notes: Vec::new(),
        };
        let Some(conclusion) = conclusion else { return report };
        let Conclusion { ledger, advice, .. } = &conclusion;
        report.verdict = match *advice {
            Some(advice) if advice == space.given() => Verdict::NoChange,
            Some(_) => Verdict::Change,
            None if ledger.has_fault(space.given()) => Verdict::NothingWorks,
            None => Verdict::Undecided,
        };
        report.command = advice.map(|advice| job.recipe.line(advice));
        (report.gain, report.is_settled) = (conclusion.gain.map(Figure::of), conclusion.is_settled);
        let base = base(ledger, space);
        report.base_threads = base.map(|base| space.threads(base));
        let mut entries: Vec<_> = ledger.entries.iter().collect();
        entries.sort_by_key(|entry| (space.threads(entry.setting), space.changes(entry.setting)));
        report.settings = entries.into_iter().map(|entry| row(job, space, &conclusion, base, entry)).collect();
        report.notes = notes(job, space, &conclusion);
        if report.scaling.as_ref().is_some_and(|scaling| scaling.is_team_fixed) {
            report
                .notes
                .push("The job's largest team does not follow OMP_NUM_THREADS. Look for its own option.".into());
        }
        report
    }
}

/// The setting that speed-ups are measured against.
fn base(ledger: &Ledger, space: &Space) -> Option<Setting> {
    let timed = ledger.entries.iter().filter(|entry| !entry.runs.is_empty()).map(|entry| entry.setting);
    timed.filter(|it| it.is_plain() && it.runtime == space.start().runtime).min_by_key(|&it| space.threads(it))
}

fn row(job: &Job, space: &Space, conclusion: &Conclusion, base: Option<Setting>, entry: &Entry) -> Row {
    let (ledger, setting, threads) = (&conclusion.ledger, entry.setting, space.threads(entry.setting));
    let speedup = base.and_then(|base| {
        let exact = Figure { value: 1.0, low: 1.0, high: 1.0 };
        if base == setting { Some(exact) } else { ledger.excess(base, setting, None).map(Figure::of) }
    });
    let fair_share = base.map(|base| f64::from(space.threads(base)) / f64::from(threads));
    Row {
        label: space.label(setting),
        command: job.recipe.line(setting),
        runtime: setting.runtime,
        threads,
        variables: setting.variables().into_iter().collect(),
        is_plain: setting.is_plain(),
        is_given: setting == space.given(),
        is_advised: Some(setting) == conclusion.advice,
        seconds: ledger.estimate(setting, None, Measure::Time).map(Figure::of),
        speedup,
        efficiency: speedup.zip(fair_share).map(|(speedup, share)| speedup.times(share)),
        cpu_seconds: ledger.estimate(setting, None, Measure::CpuTime).map(Figure::of),
        fault: entry.fault.clone(),
        runs: entry.runs.clone(),
    }
}

fn notes(job: &Job, space: &Space, conclusion: &Conclusion) -> Vec<String> {
    let mut notes = Vec::new();
    if let Some(reason) = job.recipe.obstacle() {
        notes.push(format!("The program cannot be switched to Ferromp, because {reason}. It was tuned as it is."));
    }
    if job.switches_itself {
        notes.push("The job loads Ferromp whatever FERROMP_OFF says, so its own runtime is Ferromp too.".into());
    }
    if space.cores == 1 {
        notes.push(
            "The job may use only one processor. A launcher's binding, as by mpirun, or a CPU limit may be why.".into(),
        );
    }
    if job.discarded > 0 {
        notes.push(format!("Runs that were suspended, and so were made again: {}.", job.discarded));
    }
    let only_hangs = conclusion.ledger.entries.iter().all(|entry| matches!(entry.fault, Some(Fault::Hangs { .. })));
    if only_hangs && conclusion.ledger.has_fault(space.given()) {
        notes.push("If the job only waits, as for other hosts, give a --budget of some 30 times its length.".into());
    }
    if let Some(reference) = conclusion.reference.filter(|&it| it != space.given() && conclusion.advice.is_some()) {
        notes.push(format!(
            "The job's output could not be checked as given. The measure was: {}.",
            space.label(reference)
        ));
    }
    let is_for_openmp = |name: &str| ["OMP_", "GOMP_", "KMP_"].iter().any(|prefix| name.starts_with(prefix));
    let names = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    let inherited: Vec<_> = names.filter(|name| is_for_openmp(name)).collect();
    if !inherited.is_empty() {
        notes.push(format!("These were set already, and the command counts on them: {}.", inherited.join(", ")));
    }
    if job.has_redirected_input() {
        notes.push("Each run got the same standard input, which the command needs too.".into());
    }
    notes
}
