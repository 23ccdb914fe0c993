//! Why more threads do not help more: the profiler's figures, as parts of the time that the job takes.
//!
//! A region of `n` threads that takes the time `t` has `n * t` of thread time. What of that is not the work that few
//! threads also do is lost, and each second of it makes the run longer by `1 / n`.

use super::setting::threads_in_words;
use crate::profile::model::{Process, Profile, Region, WaitKind, longest_first};
use crate::profile::wording::{name, stretch};
use crate::symbols::Place;
use serde::Serialize;

/// Smaller shares of the run are not named.
const LEAST_SHARE: f64 = 0.03;
/// Work must grow by more than this factor to be told from noise, as there is only one profile of each size.
const LEAST_GROWTH: f64 = 1.1;
/// Up to this many seconds of a thread's stay at a barrier are the barrier's own cost.
const BARRIER_COST: f64 = 2e-6;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    SerialTime,
    Imbalance,
    Waiting,
    RuntimeCost,
    /// The same work takes more CPU time with more threads.
    SlowerWork,
    TooFewCores,
}

#[derive(Serialize)]
pub struct Loss {
    pub cause: Cause,
    /// The region, or for serial time the one that follows or else the last.
    pub region: Option<Place>,
    /// The construct within that, or else the same.
    pub place: Option<Place>,
    pub seconds: f64,
    /// Of the profiled run.
    pub share: f64,
    pub what: String,
}

#[derive(Serialize)]
pub struct Scaling {
    /// The largest team of the profiled run, and its time.
    pub threads: u64,
    pub seconds: f64,
    /// The largest team of the run that its work is compared with.
    pub fewer_threads: Option<u64>,
    /// Whether that team was no smaller, as the program chooses its own size.
    pub is_team_fixed: bool,
    /// The costliest first.
    pub losses: Vec<Loss>,
}

/// The process that spends most time in regions, such as the busiest rank.
pub fn main_process(profile: &Profile) -> Option<&Process> {
    let in_regions = |process: &Process| process.regions.iter().map(|region| region.seconds).sum::<f64>();
    let parallel = profile.processes.iter().filter(|process| !process.regions.is_empty());
    parallel.max_by(|a, b| in_regions(a).total_cmp(&in_regions(b)))
}

pub fn explain(many: &Process, few: Option<&Process>) -> Scaling {
    let mut losses = Losses { process: many, list: Vec::new() };
    for serial in &many.serial {
        let region = serial.before.as_ref().or(serial.after.as_ref());
        losses.add(Cause::SerialTime, region, region, serial.seconds, format!("Serial code {}", stretch(serial)));
    }
    for region in &many.regions {
        losses.add_region(region, few);
    }
    // A busy machine must not hide a loss of the program's own.
    losses.list.retain(|loss| loss.share >= LEAST_SHARE * many.running_share());
    Scaling {
        threads: many.threads,
        seconds: many.seconds,
        fewer_threads: few.map(|few| few.threads),
        is_team_fixed: few.is_some_and(|few| few.threads >= many.threads),
        losses: longest_first(losses.list, |loss| loss.seconds),
    }
}

struct Losses<'a> {
    process: &'a Process,
    list: Vec<Loss>,
}

impl Losses<'_> {
    fn add(&mut self, cause: Cause, region: Option<&Place>, place: Option<&Place>, seconds: f64, what: String) {
        let (region, place, share) = (region.cloned(), place.cloned(), (seconds / self.process.seconds).min(1.0));
        self.list.push(Loss { cause, region, place, seconds, share, what });
    }

    /// Of the thread time that is neither work nor imbalance, the share that a lack of processors explains.
    fn crowded_share(&self) -> f64 {
        let process = self.process;
        let runnable = process.cores.as_ref().map_or(0.0, |it| it.runnable_seconds - it.serial_runnable_seconds);
        let idle: f64 = process.regions.iter().map(|it| it.seconds * it.threads as f64 - it.work_seconds).sum();
        let uneven: f64 = process.waits.iter().map(|wait| wait.uneven_seconds).sum();
        // While one thread has no processor, its whole team may stand still.
        (runnable * process.threads as f64 / (idle - uneven).max(f64::MIN_POSITIVE)).clamp(0.0, 1.0)
    }

    fn add_region(&mut self, region: &Region, few: Option<&Process>) {
        let (process, crowded, at) = (self.process, self.crowded_share(), name(&region.place));
        let threads = region.threads.max(1) as f64;
        let mut add = |cause, place: &Place, thread_seconds: f64, what: String| {
            self.add(cause, Some(&region.place), Some(place), thread_seconds / threads, what);
        };
        if region.threads <= 1 {
            return add(Cause::SerialTime, &region.place, region.seconds, format!("The region at {at} has one thread"));
        }

        let (mut uneven, mut waited) = (0.0, 0.0);
        for wait in process.waits.iter().filter(|wait| wait.region == region.place) {
            let place = wait.longest_line.as_ref().unwrap_or(&wait.place);
            let (cause, what) = if wait.kind == WaitKind::Single || wait.is_for_first_thread {
                (Cause::SerialTime, "One thread works while its team waits,")
            } else {
                (Cause::Imbalance, "Imbalance: threads get unequal work")
            };
            add(cause, place, wait.uneven_seconds, format!("{what} at {}", name(place)));
            let rest = (wait.seconds - wait.uneven_seconds - BARRIER_COST * wait.count as f64).max(0.0);
            let what = if wait.kind == WaitKind::Taskwait { "for tasks at" } else { "at the barrier of" };
            add(Cause::Waiting, &wait.place, rest * (1.0 - crowded), format!("Waiting {what} {}", name(&wait.place)));
            (uneven, waited) = (uneven + wait.uneven_seconds, waited + rest);
        }
        for lock in process.locks.iter().filter(|lock| lock.region == region.place) {
            // What the holders' own time accounts for would be waited on an idle machine too.
            let certain = lock.wait_seconds.min(lock.held_seconds * (threads - 1.0));
            let rest = lock.wait_seconds - certain;
            let what = format!("Waiting for the lock at {}", name(&lock.place));
            add(Cause::Waiting, &lock.place, certain + rest * (1.0 - crowded), what);
            (uneven, waited) = (uneven + certain, waited + rest);
        }
        let overhead = (region.seconds * threads - region.work_seconds - uneven - waited).max(0.0);
        let what = format!("The runtime's cost, in {} runs of the region at {at}", region.count);
        add(Cause::RuntimeCost, &region.place, overhead * (1.0 - crowded), what);
        let what = format!("Threads have no processor, in the region at {at}");
        add(Cause::TooFewCores, &region.place, (overhead + waited) * crowded, what);

        let before = few.and_then(|few| few.regions.iter().find(|other| other.place == region.place));
        if let Some(before) = before.filter(|it| it.work_seconds > 0.0 && it.threads < region.threads) {
            let growth = region.work_seconds / before.work_seconds;
            if growth > LEAST_GROWTH {
                let what = format!(
                    "The work at {at} takes {growth:.1} times as much CPU time as with {}",
                    threads_in_words(before.threads as u32)
                );
                add(Cause::SlowerWork, &region.place, region.work_seconds - before.work_seconds, what);
            }
        }
    }
}
