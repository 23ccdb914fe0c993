//! The few things that cost a program most, in plain words.

use super::model::{Fault, Finding, Process, Serial, WaitKind};
use super::text::duration;
use crate::symbols::Place;

const MOST_FINDINGS: usize = 4;
/// A smaller share of the threads' time is not worth a change.
const LEAST_COST: f64 = 0.03;
/// Handing a task to another core takes about this long, in seconds.
const HANDOVER: f64 = 1e-6;
/// Forking and joining take up to this long.
const FORK_AND_JOIN: f64 = 0.5e-6;

pub fn stretch(serial: &Serial) -> String {
    match (&serial.after, &serial.before) {
        (Some(after), Some(before)) if after == before => format!("between runs of the region at {before}"),
        (Some(after), Some(before)) => format!("after the region at {after} and before the one at {before}"),
        (None, Some(before)) => format!("before the first region, at {before}"),
        (Some(after), None) => format!("after the last region, at {after}"),
        (None, None) => "from start to end".into(),
    }
}

pub fn find(process: &Process) -> Vec<Finding> {
    let mut findings = Vec::new();
    let mut add = |fault, place: &Place, lost: f64, what: String, advice: &str| {
        let cost = (lost / (process.seconds * process.threads as f64)).min(1.0);
        findings.push(Finding { fault, place: place.clone(), cost, what, advice: advice.into(), saving_seconds: None });
    };
    let waits_in = |region: &Place| {
        process.waits.iter().filter(|wait| wait.region == *region).map(|wait| wait.seconds).sum::<f64>()
    };
    let tasks_in = |region: &Place| process.tasks.iter().filter(|task| task.region == *region).collect::<Vec<_>>();
    // Waiting at a barrier is often only the effect of a lock or of tiny tasks before it. Each cause takes its share.
    let mut explained = std::collections::BTreeMap::<&Place, f64>::new();

    for lock in &process.locks {
        let knock_on = lock.wait_seconds.min(waits_in(&lock.region));
        *explained.entry(&lock.region).or_default() += knock_on;
        let (place, waited) = (&lock.place, duration(lock.wait_seconds));
        let what = format!("Hot lock: threads wait {waited} at {place}, mostly for the holder at {}.", lock.holder);
        add(
            Fault::HotLock,
            place,
            lock.wait_seconds + knock_on,
            what,
            "Do less while holding it, or use a reduction, atomics or one lock for each item.",
        );
    }
    for task in process.tasks.iter().filter(|task| task.seconds < task.count as f64 * HANDOVER) {
        let all_tasks: f64 = tasks_in(&task.region).iter().map(|task| task.seconds).sum();
        let knock_on = waits_in(&task.region) * task.seconds / all_tasks.max(f64::MIN_POSITIVE);
        *explained.entry(&task.region).or_default() += knock_on;
        let (place, grain) = (&task.place, duration(task.seconds / task.count as f64));
        let what = format!(
            "Tasks too fine: {place} makes {} tasks of {grain} each, less than it costs to share one.",
            task.count
        );
        add(
            Fault::FineTasks,
            place,
            task.seconds + knock_on,
            what,
            "Aim at 10 µs or more for each: add a cut-off with final or if, or raise the grainsize.",
        );
    }
    for wait in &process.waits {
        let unexplained =
            1.0 - explained.get(&wait.region).map_or(0.0, |explained| explained / waits_in(&wait.region)).min(1.0);
        let (place, waited, lost) = (&wait.place, duration(wait.seconds), wait.seconds * unexplained);
        let has_tasks = !tasks_in(&wait.region).is_empty();
        match wait.kind {
            WaitKind::Single if !has_tasks => {
                let what =
                    format!("Serial part: threads wait {waited} while one runs the single construct at {place}.");
                add(
                    Fault::SerialPart,
                    place,
                    lost,
                    what,
                    "Share that work out, or add nowait if the others do not need its result.",
                );
            }
            WaitKind::Single | WaitKind::Taskwait => {
                let what = format!("Too few tasks: threads wait {waited} at {place} with no task to run.");
                add(
                    Fault::FewTasks,
                    place,
                    lost,
                    what,
                    "Split the longest tasks, make them sooner, or loosen their dependences.",
                );
            }
            WaitKind::Barrier => {
                let what = format!("Load imbalance: threads wait {waited} for the slowest at the end of {place}.");
                add(
                    Fault::Imbalance,
                    place,
                    lost,
                    what,
                    "Try schedule(dynamic) or schedule(guided), or give each thread an equal share of the work.",
                );
            }
        }
    }
    for serial in &process.serial {
        let place = serial.before.as_ref().or(serial.after.as_ref()).cloned().unwrap_or_default();
        let what = format!("Serial part: one thread runs alone for {} {}.", duration(serial.seconds), stretch(serial));
        add(
            Fault::SerialPart,
            &place,
            serial.seconds * (process.threads as f64 - 1.0),
            what,
            "Make that code parallel, or overlap it with a region.",
        );
    }
    for region in process
        .regions
        .iter()
        .filter(|region| region.threads > 1 && region.seconds < region.count as f64 * 4.0 * FORK_AND_JOIN)
    {
        let (place, each) = (&region.place, duration(region.seconds / region.count as f64));
        let what = format!("Regions too short: {place} forks {} times for {each} each.", region.count);
        add(
            Fault::ShortRegions,
            place,
            region.seconds * region.threads as f64,
            what,
            "Move the region outwards, or give it an if clause for small inputs.",
        );
    }

    findings.retain(|finding| finding.cost >= LEAST_COST);
    findings.sort_by(|a, b| b.cost.total_cmp(&a.cost));
    findings.truncate(MOST_FINDINGS);
    findings
}
