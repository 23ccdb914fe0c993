//! What is measured, and the table and summary that show it.

use super::conditions::{ALONE, CONDITIONS};
use super::worker::Run;
use crate::bench::OURS;
use crate::bench::statistics::{geometric_mean, median};
use serde::Serialize;
use std::collections::BTreeMap;

pub const LIBGOMP: &str = "gcc";
/// libgomp with teams of one thread, which is what users fall back on.
pub const ONE_THREAD: &str = "one";

#[derive(Clone, Copy, Serialize)]
pub struct Figures {
    /// The time that passes for each step, counting the steps of all copies and callers.
    step_ms: f64,
    /// The CPU time of all of the package's threads for each step.
    cpu_ms: f64,
    /// The share of a core that a busy loop got meanwhile.
    rival_share: Option<f64>,
}

impl Figures {
    /// The figures of runs that began together.
    pub fn of(runs: &[Run], rival_share: Option<f64>) -> Self {
        let steps: f64 = runs.iter().map(|run| run.steps).sum();
        let seconds = runs.iter().map(|run| run.seconds).fold(0.0, f64::max);
        let cpu_seconds: f64 = runs.iter().map(|run| run.cpu_seconds).sum();
        Self { step_ms: 1e3 * seconds / steps, cpu_ms: 1e3 * cpu_seconds / steps, rival_share }
    }

    pub fn median(rounds: &[Self]) -> Option<Self> {
        Some(Self {
            step_ms: median(rounds.iter().map(|round| round.step_ms))?,
            cpu_ms: median(rounds.iter().map(|round| round.cpu_ms))?,
            rival_share: median(rounds.iter().filter_map(|round| round.rival_share)),
        })
    }
}

/// One job under one condition.
#[derive(Serialize)]
pub struct Row {
    pub condition: &'static str,
    pub job: String,
    pub figures: BTreeMap<&'static str, Figures>,
}

impl Row {
    /// How many times as fast Ferromp is as `other`.
    fn lead_over(&self, other: &str) -> f64 {
        self.figures[other].step_ms / self.figures[OURS].step_ms
    }

    pub fn lead_over_best(&self) -> f64 {
        let peers = self.figures.keys().filter(|name| ![OURS, ONE_THREAD].contains(name));
        peers.map(|peer| self.lead_over(peer)).fold(f64::INFINITY, f64::min)
    }

    /// Ferromp's CPU time over that of `other`.
    fn cpu_over(&self, other: &str) -> f64 {
        self.figures[OURS].cpu_ms / self.figures[other].cpu_ms
    }

    pub fn print(&self) {
        let times: String = self.figures.values().map(|figures| format!("{:10.3}", figures.step_ms)).collect();
        println!("{:26}{times}{}", format!("{}/{}", self.condition, self.job), ratios(&[self]));
    }
}

const RATIOS_TITLE: &str = "     speed over         CPU time over   rivals' share";
const RATIOS_COLUMNS: &str = "     gcc    best     one     gcc     one  ferromp   gcc";

/// The means over `rows` of what the two lines above name.
fn ratios(rows: &[&Row]) -> String {
    let ratios: [fn(&Row) -> f64; 5] = [
        |row| row.lead_over(LIBGOMP),
        Row::lead_over_best,
        |row| row.lead_over(ONE_THREAD),
        |row| row.cpu_over(LIBGOMP),
        |row| row.cpu_over(ONE_THREAD),
    ];
    let means = ratios.map(|ratio| format!("{:7.2}x", geometric_mean(rows.iter().copied().map(ratio))));
    let shares = [OURS, LIBGOMP].map(|name| {
        let shares: Vec<_> = rows.iter().filter_map(|row| row.figures[name].rival_share).collect();
        let mean = shares.iter().sum::<f64>() / shares.len() as f64;
        if shares.is_empty() { String::new() } else { format!("{:6.0}%", 100.0 * mean) }
    });
    means.concat() + &shares.concat()
}

/// `names` are in the order of a row's figures.
pub fn print_heading(names: &[&str]) {
    let names: String = names.iter().map(|name| format!("{name:>10}")).collect();
    println!("\n{:26}{:>2$}{RATIOS_TITLE}", "packages", "milliseconds a step", names.len());
    println!("{:26}{names}{RATIOS_COLUMNS}", "");
}

pub fn print_summary(rows: &[Row]) {
    println!("\n{:16}{RATIOS_TITLE}\n{:16}{RATIOS_COLUMNS}", "packages: means", "");
    let print = |name: &str, is_member: &dyn Fn(&Row) -> bool| {
        let members: Vec<_> = rows.iter().filter(|row| is_member(row)).collect();
        if !members.is_empty() {
            println!("{name:16}{}", ratios(&members));
        }
    };
    CONDITIONS.iter().for_each(|condition| print(condition.name, &|row| row.condition == condition.name));
    print("all but alone", &|row| row.condition != ALONE.name);

    let print_worst = |rival: &str, lead: fn(&Row) -> f64| {
        if let Some(row) = rows.iter().min_by(|a, b| lead(a).total_cmp(&lead(b))) {
            println!("worst against {rival}: {:.2}x, {}/{}", lead(row), row.condition, row.job);
        }
    };
    print_worst("the best peer", Row::lead_over_best);
    print_worst("one thread", |row| row.lead_over(ONE_THREAD));
}
