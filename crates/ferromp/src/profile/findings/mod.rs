//! The few things that cost a program most, in plain words.
//!
//! Threads also wait when a team mate has lost its processor. That waiting goes to the lack of processors, and a
//! construct is blamed only for the rest, or for what its own work would cause on an idle machine.

mod regions;

use super::model::{Activity, ActivityKind, Fault, Finding, Process, Region, longest_first};
use super::wording::{duration, percent, whereabouts};
use crate::symbols::Place;
use std::collections::BTreeMap;

const MOST_FINDINGS: usize = 4;
/// A smaller share of the run is not worth a change, and fewer seconds are within the noise of starting a process.
const LEAST_COST: f64 = 0.03;
const LEAST_SAVING: f64 = 0.005;

/// `saving` is in seconds.
pub fn finding(fault: Fault, place: &Place, saving: f64, what: String, advice: &str) -> Finding {
    Finding { fault, place: place.clone(), cost: 0.0, what, advice: advice.into(), saving_seconds: Some(saving) }
}

/// Gives a finding its share of a run, if it is worth telling. A busy machine must not hide a fault of the program's.
pub fn weigh(finding: Finding, process: &Process) -> Option<Finding> {
    let is_the_programs = finding.fault != Fault::TooFewCores;
    let seconds =
        (process.seconds - process.stopped_seconds) * if is_the_programs { process.running_share() } else { 1.0 };
    let saving = finding.saving_seconds.filter(|&saving| saving >= LEAST_SAVING.max(LEAST_COST * seconds))?;
    Some(Finding { cost: (saving / process.seconds).min(1.0), ..finding })
}

/// How many threads of the largest team can run at once.
fn usable_cores(process: &Process) -> u64 {
    allowed_cores(process).min(process.threads)
}

/// By the mask and the quota.
fn allowed_cores(process: &Process) -> u64 {
    let known = process.cores.as_ref().filter(|cores| !cores.allowed.is_empty());
    known.map_or(u64::MAX, |cores| cores.quota.map_or(cores.allowed.len() as u64, u64::from))
}

/// The seconds that a region would save with a core for each thread. Its serial and uneven parts would remain.
fn gain_from_more_cores(process: &Process, region: &Region, cores: u64) -> f64 {
    let threads = region.threads as f64;
    let uneven: f64 = process.waits.iter().filter(|wait| wait.region == region.place).map(|it| it.uneven_seconds).sum();
    let remaining = (region.seconds * cores as f64).max(region.work_seconds + uneven) / threads;
    (region.seconds - remaining).max(0.0)
}

fn too_few_cores(process: &Process) -> Option<Finding> {
    // No line of the program's is to blame.
    let (cores, place) = (process.cores.as_ref().filter(|_| !process.regions.is_empty())?, &Place::default());
    let (threads, usable, runnable) = (process.threads, usable_cores(process), cores.runnable_seconds);
    if usable == threads {
        let share = percent(runnable / (process.seconds * threads as f64));
        let what = format!(
            "Busy machine: threads were ready to run for {}, {share} of their time, and had no processor.",
            duration(runnable)
        );
        let advice = "Stop other work on these processors, or give each process its own, and fewer threads. \
                      If there is none, the kernel has kept threads on one core: set OMP_PROC_BIND=true.";
        let serial = cores.serial_runnable_seconds;
        return Some(finding(Fault::TooFewCores, place, serial + (runnable - serial) / threads as f64, what, advice));
    }
    let crowded = process.regions.iter().filter(|region| region.threads > usable);
    let most: f64 = crowded.map(|region| gain_from_more_cores(process, region, usable)).sum();
    // The regions of several application threads overlap.
    let most = most.min(process.seconds * (1.0 - usable as f64 / threads as f64));
    // Threads that mostly sleep need no processor each.
    let is_saturated = cores.cpu_seconds > 0.8 * usable as f64 * process.seconds;
    let saving = if is_saturated { most } else { most.min(runnable) };
    let (limit, advice) = if cores.quota.is_some() {
        (
            "the control group's quota",
            "Raise the container's CPU limit. Or set OMP_NUM_THREADS to it, which saves less.",
        )
    } else {
        (
            "the affinity mask",
            "Widen the mask (taskset, OMP_PLACES, mpirun --map-by slot:PE=N, srun -c). Or use fewer threads, which saves less.",
        )
    };
    let what = format!("Too few cores: {threads} threads share the {usable} that {limit} allows.");
    Some(finding(Fault::TooFewCores, place, saving, what, advice))
}

/// Only computing counts: imports, MPI and waiting for others gain nothing from threads.
fn serial_parts(process: &Process) -> Vec<Finding> {
    // Each function's longest activity, and its whole time.
    let mut functions = BTreeMap::new();
    for activity in process.activities.iter().filter(|activity| activity.kind == ActivityKind::Computing) {
        // Each function that it calls is a thing of its own to change.
        let key = (&activity.place.file, &activity.place.function, &activity.callee);
        functions.entry(key).or_insert((activity, 0.0)).1 += activity.seconds;
    }
    let serial_part = |(longest, seconds): (&Activity, f64)| {
        let what =
            format!("Serial part: one thread computes alone for {} {}.", duration(seconds), whereabouts(longest));
        let saving = seconds * (1.0 - 1.0 / usable_cores(process) as f64);
        let advice = match longest.callee {
            Some(_) => "Call it less often, from several threads, or in a version that is parallel.",
            None => "Make that code parallel, or overlap it with a region.",
        };
        finding(Fault::SerialPart, &longest.place, saving, what, advice)
    };
    functions.into_values().map(serial_part).collect()
}

pub fn find(process: &Process) -> Vec<Finding> {
    let excused = process.excused_share();
    let mut findings = serial_parts(process);
    let crowding = too_few_cores(process).and_then(|finding| weigh(finding, process));
    // In a team that cannot run at once, sharing the work better gains nothing.
    let largest_team = if crowding.is_some() { usable_cores(process) } else { u64::MAX };
    for region in process.regions.iter().filter(|region| (2..=largest_team).contains(&region.threads)) {
        findings.extend(regions::find(process, region, excused));
    }
    findings.extend(process.regions.iter().filter_map(|region| regions::run_alone(region, allowed_cores(process))));
    let findings = findings.into_iter().filter_map(|finding| weigh(finding, process)).chain(crowding);
    let mut findings = longest_first(findings, |finding| finding.cost);
    findings.truncate(MOST_FINDINGS);
    findings
}

#[test]
fn more_cores_do_not_shorten_what_one_thread_does_alone() {
    let region = Region { seconds: 1.0, threads: 8, work_seconds: 1.0, ..Region::default() };
    let gain = |uneven_seconds| {
        let waits = vec![super::model::Wait { uneven_seconds, ..Default::default() }];
        gain_from_more_cores(&Process { waits, ..Process::default() }, &region, 1)
    };
    assert_eq!([0.0, 7.0].map(gain), [0.875, 0.0]);
}
