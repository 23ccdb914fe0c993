//! The faults inside one region. Waiting at a barrier is often only the effect of a lock or of tiny tasks before it, so
//! those take their share first.

use super::finding;
use crate::profile::inside::RUNTIME;
use crate::profile::model::{
    Caller, Fault, Finding, Lock, Process, Region, SharedWrite, Sharing, Task, TaskGraph, Wait, WaitKind, longest_first,
};
use crate::profile::wording::{duration, name, percent};
use crate::symbols::{Place, printable};

// In seconds.
/// Handing a task or a lock to another core takes up to this long.
const HANDOVER: f64 = 1e-6;
/// Forking and joining take up to this long, and so does a barrier that nobody is late for.
const MEETING: f64 = 0.5e-6;
/// Making and running an empty task takes up to this long without a tool.
const BARE_TASK: f64 = 8e-9;
/// An empty task or region takes about this many times as long under the tool.
const SLOWDOWN: f64 = 2.0;

/// On a busy machine, equal work takes unequal CPU time: by up to this share of it, as caches are lost.
const SCATTER: f64 = 0.15;
/// The program's own code may have escaped this many samples by chance.
const DOUBTED_SAMPLES: f64 = 3.0;

struct Inquiry<'a> {
    region: &'a Region,
    threads: f64,
    /// The share of any waiting that a lack of processors may have caused.
    excused: f64,
    /// The waiting at barriers and for tasks that no finding has claimed yet.
    idle: f64,
    findings: Vec<Finding>,
}

pub fn find(process: &Process, region: &Region, excused: f64) -> Vec<Finding> {
    let waits: Vec<_> = process.waits.iter().filter(|wait| wait.region == region.place).collect();
    let tasks: Vec<_> = process.tasks.iter().filter(|task| task.region == region.place).collect();
    let all_idle = waits.iter().map(|wait| wait.seconds).sum::<f64>().max(f64::MIN_POSITIVE);
    let mut inquiry = Inquiry { region, threads: region.threads as f64, excused, idle: all_idle, findings: Vec::new() };

    if own_work(region) < region.count as f64 * inquiry.threads * 2.0 * MEETING {
        inquiry.short_region();
        return inquiry.findings;
    }
    for write in process.shared_writes.iter().filter(|write| write.region == region.place) {
        inquiry.shared_write(write);
    }
    for lock in process.locks.iter().filter(|lock| lock.region == region.place) {
        let holder = process.locks.iter().find(|other| other.place == lock.holder && other.region == lock.region);
        inquiry.hot_lock(lock, holder.unwrap_or(lock));
    }
    let task_seconds: f64 = tasks.iter().map(|task| task.seconds).sum();
    let mut graph = process.task_graphs.iter().find(|graph| graph.region == region.place);
    // Where making the tasks is the longest path, the whole team waits for each to be made.
    let has_one_maker = graph.and_then(|graph| graph.path.first()).is_some_and(|part| part.place == region.place);
    let held_up = if has_one_maker { inquiry.threads } else { 1.0 };
    for task in tasks.iter().filter(|task| task.seconds < task.count as f64 * HANDOVER) {
        // Making and running them took no longer than all that the region did outside other tasks.
        let at_most = (region.work_seconds - task_seconds + task.seconds).max(task.seconds) / task.count as f64;
        let lost_on_each = BARE_TASK.min(at_most / SLOWDOWN) / process.running_share() * held_up;
        inquiry.fine_tasks(task, task_seconds, lost_on_each);
    }
    let count = tasks.iter().map(|task| task.count).sum();
    if let Some(start) = graph.take_if(|graph| !is_typical(graph, count, task_seconds)) {
        // Logging slows down the tasks that it covers, so the waiting during those proves nothing.
        inquiry.idle -= (start.path_seconds * inquiry.threads - start.work_seconds).clamp(0.0, inquiry.idle);
    }
    // Tasks that do little of the region's work are not what its threads wait for.
    let has_tasks = task_seconds > 0.1 * all_idle / (inquiry.threads - 1.0);
    if let Some(longest) = waits.first().filter(|_| has_tasks) {
        inquiry.few_tasks(longest, graph);
    } else {
        let unclaimed = inquiry.idle / all_idle;
        waits.into_iter().for_each(|wait| inquiry.uneven_work(wait, unclaimed));
    }
    inquiry.findings
}

/// The work without the runtime's part in it. Where threads share a core, each fork has to wake one, which takes many
/// times as long as a short region's own code.
fn own_work(region: &Region) -> f64 {
    let in_runtime = region.functions.iter().find(|function| function.name == RUNTIME).map_or(0.0, |it| it.seconds);
    let samples = region.samples as f64;
    region.work_seconds - in_runtime * samples / (samples + DOUBTED_SAMPLES)
}

/// A graph has only the first tasks. It speaks for all `count` unless its own are much shorter than the rest.
fn is_typical(graph: &TaskGraph, count: u64, seconds: f64) -> bool {
    let share_of_work = graph.work_seconds / seconds.max(f64::MIN_POSITIVE);
    share_of_work > 0.5 * graph.tasks as f64 / count.max(1) as f64
}

/// A region that a clause keeps to one thread.
pub fn run_alone(region: &Region, cores: u64) -> Option<Finding> {
    let threads = region.offered_threads.min(cores);
    if threads < 2 || region.alone_seconds == 0.0 {
        return None;
    }
    let (place, time) = (&region.place, duration(region.alone_seconds));
    let what =
        format!("Serial part: the region at {} runs on one thread for {time}, and could have {threads}.", name(place));
    let mut inquiry = Inquiry { region, threads: threads as f64, excused: 0.0, idle: 0.0, findings: Vec::new() };
    let advice = "Its if clause is false, or its num_threads is 1. Let runs of this size have a team.";
    inquiry.add(Fault::SerialPart, place, region.alone_seconds * (threads - 1) as f64, what, advice);
    inquiry.findings.pop()
}

impl Inquiry<'_> {
    /// `lost` is summed over the threads. A fault in a library is shown at the user's call.
    fn add(&mut self, fault: Fault, place: &Place, lost: f64, what: String, advice: &str) {
        let saving = lost / self.threads;
        let callers = &self.region.callers;
        let uneven = self.uneven_caller().filter(|_| fault == Fault::Imbalance);
        let what =
            uneven.map_or(what.clone(), |it| format!("{what} Most of that is in the calls from {}.", name(&it.place)));
        let Some(first) = uneven.or(callers.first()).filter(|_| self.region.in_library) else {
            return self.findings.push(finding(fault, place, saving, what, advice));
        };
        let shares = callers
            .iter()
            .take(3)
            .map(|it| format!("{} ({})", name(&it.place), percent(it.seconds / self.region.seconds)));
        let what = format!("{what} That region is called from {}.", shares.collect::<Vec<_>>().join(", "));
        self.findings.push(if first.is_users {
            let advice =
                "It is a library's. Give it more work at a time, in pieces of equal cost, or see what options it has.";
            finding(fault, &first.place, saving, what, advice)
        } else {
            // It may be the user's own code without lines, or an installed program.
            let advice =
                format!("{advice} If that code is not yours, give it more work at a time, or see its options.");
            finding(fault, place, saving, what, &advice)
        });
    }

    /// Of several callers, the one whose calls have most of the waiting, and more than their share of it.
    fn uneven_caller(&self) -> Option<&Caller> {
        let (callers, waiting) = (&self.region.callers, |it: &Caller| it.seconds * it.imbalance.unwrap_or(0.0));
        let worst = *longest_first(callers, |caller| waiting(caller)).first().filter(|_| callers.len() > 1)?;
        let share = waiting(worst) / callers.iter().map(waiting).sum::<f64>();
        (share > (worst.seconds / self.region.seconds).max(0.5)).then_some(worst)
    }

    /// The samples prove the sharing and the time at the write, but not that all of that time comes of the sharing.
    fn shared_write(&mut self, write: &SharedWrite) {
        let seconds = write.seconds.min(self.region.work_seconds);
        let (threads, place, share) = (write.threads, name(&write.place), percent(seconds / self.region.work_seconds));
        let variable = write.variable.as_ref().map(|name| format!("`{}`", printable(name)));
        let (fault, what, advice) = match write.kind {
            Sharing::ContendedAtomic => (
                Fault::ContendedAtomic,
                format!(
                    "Contended atomic: {threads} threads update {} at {place}",
                    variable.as_deref().unwrap_or("one value")
                ),
                "Use a reduction, or add up in a private variable and update the shared one once.",
            ),
            Sharing::FalseSharing => (
                Fault::FalseSharing,
                format!(
                    "False sharing: {threads} threads write their own parts of one cache line{} at {place}",
                    variable.map(|name| format!(" of {name}")).unwrap_or_default()
                ),
                "Work on a private copy and store it once, or put 64 bytes between the threads' parts.",
            ),
        };
        let rival = write
            .rival
            .as_ref()
            .map(|rival| format!(" Another thread writes it at {}.", name(rival)))
            .unwrap_or_default();
        self.add(
            fault,
            &write.place,
            seconds,
            format!("{what}, which takes {share} of the region's work.{rival}"),
            advice,
        );
    }

    /// How much of some waiting is a construct's fault, if its work alone would cause `certain`.
    fn blame(&self, waited: f64, certain: f64) -> f64 {
        certain.max(waited * (1.0 - self.excused)).min(waited)
    }

    fn short_region(&mut self) {
        let Region { place, count, seconds, work_seconds, .. } = self.region;
        let what = format!(
            "Regions too short: {} forks {count} times for {} each.",
            name(place),
            duration(seconds / *count as f64)
        );
        let lost = (seconds * self.threads - work_seconds) / SLOWDOWN;
        self.add(
            Fault::ShortRegions,
            place,
            lost,
            what,
            "Move the region outwards, or give it an if clause for small inputs.",
        );
    }

    /// `holder` is the row of the place that it mostly waits for.
    fn hot_lock(&mut self, lock: &Lock, holder: &Lock) {
        // Those who get the lock first also finish first, and wait again at the barrier.
        let knock_on = self.idle.min(lock.wait_seconds);
        self.idle -= knock_on;
        // The others meet a hold only as often as they would want the lock during it.
        let held = lock.held_seconds.max(holder.held_seconds);
        let demand = (held * self.threads / self.region.work_seconds).min(1.0);
        let certain = held * (self.threads - 1.0) * demand + lock.contended as f64 * HANDOVER;
        let (place, waited) = (name(&lock.place), duration(lock.wait_seconds));
        let what =
            format!("Hot lock: threads wait {waited} at {place}, mostly for the holder at {}.", name(&lock.holder));
        let advice = "Do less while holding it, or use a reduction, atomics or one lock for each item.";
        self.add(Fault::HotLock, &lock.place, self.blame(lock.wait_seconds + knock_on, certain), what, advice);
    }

    fn fine_tasks(&mut self, task: &Task, all_tasks: f64, lost_on_each: f64) {
        let knock_on = self.idle.min(self.idle * task.seconds / all_tasks.max(f64::MIN_POSITIVE));
        self.idle -= knock_on;
        let (place, count, grain) = (name(&task.place), task.count, duration(task.seconds / task.count as f64));
        let what =
            format!("Tasks too fine: {place} makes {count} tasks of {grain} each, less than it costs to share one.");
        let advice = "Aim at 10 µs or more for each: add a cut-off with final or if, or raise the grainsize.";
        let lost = count as f64 * lost_on_each;
        self.add(Fault::FineTasks, &task.place, lost, what, advice);
    }

    fn few_tasks(&mut self, longest: &Wait, graph: Option<&TaskGraph>) {
        let usable = graph.map_or(f64::INFINITY, |graph| graph.work_seconds / graph.path_seconds);
        let certain = self.region.work_seconds * (self.threads / usable - 1.0).max(0.0);
        let (lost, waited) = (self.blame(self.idle, certain), duration(self.idle));
        let Some(part) = graph.and_then(|graph| graph.path.first()).filter(|_| usable < 2.0 * self.threads) else {
            let what = format!("Too few tasks: threads wait {waited} at {} with no task to run.", name(&longest.place));
            return self.add(
                Fault::FewTasks,
                &longest.place,
                lost,
                what,
                "Make the tasks sooner, and the longest first.",
            );
        };
        let (place, limit) =
            (name(&part.place), format!("so the tasks can use {usable:.1} cores at most, and threads wait {waited}"));
        if let Some(clause) = &part.depend {
            let variables =
                if part.variables == 1 { "one variable".into() } else { format!("{} variables", part.variables) };
            let what = format!(
                "Dependence chain: depend({clause}) on {variables} puts {} tasks of {place} in a row, {limit}.",
                part.tasks
            );
            let advice = "Name only what each task touches, give each its own copy, or use a task reduction.";
            self.add(Fault::DependenceChain, &part.place, lost, what, advice);
        } else {
            let what =
                format!("Too few tasks: the longest path spends {} in {place}, {limit}.", duration(part.seconds));
            self.add(
                Fault::FewTasks,
                &part.place,
                lost,
                what,
                "Split that work into more tasks, and wait for them less often.",
            );
        }
    }

    fn uneven_work(&mut self, wait: &Wait, unclaimed: f64) {
        let beyond_meeting = (wait.seconds - wait.count as f64 * MEETING).max(0.0);
        let is_scatter = wait.uneven_seconds < SCATTER * self.excused * self.region.work_seconds;
        let lost = self.blame(beyond_meeting * unclaimed, if is_scatter { 0.0 } else { wait.uneven_seconds });
        let (place, waited) = (name(&wait.place), duration(wait.seconds));
        let line = wait.longest_line.as_ref().unwrap_or(&wait.place);
        // Sleep is known only for the whole region, so it can be laid only to a wait that is most of the region's.
        let is_for_sleep = wait.seconds > 0.5 * self.idle && self.region.uneven_sleep_seconds > 0.5 * wait.seconds;
        if is_for_sleep && wait.kind != WaitKind::Taskwait {
            let what = format!("Blocking: threads wait {waited} at {} for one that is mostly asleep.", name(line));
            let advice = "Look for input, output, a sleep or a mutex there, and move it out of the others' way.";
            self.add(Fault::Blocking, line, lost, what, advice);
        } else if wait.kind == WaitKind::Single {
            let what =
                format!("Serial part: threads wait {waited} while one runs a single construct, at {}.", name(line));
            let advice = "Share that work out, or add nowait if the others do not need its result.";
            self.add(Fault::SerialPart, line, lost, what, advice);
        } else if wait.is_for_first_thread {
            let what = format!("Serial part: threads wait {waited} while the first works alone, at {}.", name(line));
            let advice = "Share out the work of that master, masked or other code that only one thread runs.";
            self.add(Fault::SerialPart, line, lost, what, advice);
        } else if wait.kind == WaitKind::Barrier {
            let what = format!("Load imbalance: threads wait {waited} for the slowest at the end of {place}.");
            let advice = "Give each thread an equal share of the work before that. For a loop, try schedule(dynamic).";
            self.add(Fault::Imbalance, &wait.place, lost, what, advice);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::profile::model::{Function, PathPart};

    /// What the findings would save in a region of two threads with a second of work. `excused` is 1 on a busy machine.
    fn saving(process: Process, excused: f64) -> f64 {
        let region = Region { count: 1, seconds: 0.7, threads: 2, work_seconds: 1.0, ..Region::default() };
        find(&process, &region, excused).iter().filter_map(|finding| finding.saving_seconds).sum()
    }

    #[test]
    fn a_busy_machine_explains_slightly_unequal_work_but_not_more() {
        let with_uneven = |uneven_seconds| {
            let wait = Wait { seconds: 0.4, uneven_seconds, ..Wait::default() };
            saving(Process { waits: vec![wait], ..Process::default() }, 1.0)
        };
        assert_eq!([0.1, 0.4].map(with_uneven), [0.0, 0.2]);
    }

    #[test]
    fn a_region_whose_time_goes_to_waking_its_threads_is_short_if_enough_samples_say_so() {
        let is_short = |samples| {
            let functions = vec![Function { name: RUNTIME.into(), module: String::new(), file: None, seconds: 1.1 }];
            let timed = Region { count: 300_000, seconds: 20.0, threads: 2, work_seconds: 1.2, ..Region::default() };
            let findings = find(&Process::default(), &Region { samples, functions, ..timed }, 1.0);
            findings.iter().any(|finding| finding.fault == Fault::ShortRegions)
        };
        assert_eq!([1, 100].map(is_short), [false, true]);
    }

    #[test]
    fn on_a_busy_machine_a_lock_is_hot_only_if_someone_holds_it_long() {
        let elsewhere = Place { line: Some(5), ..Place::default() };
        let with_held = |held_seconds| {
            let holder = Lock { place: elsewhere.clone(), held_seconds, ..Lock::default() };
            let waiter = Lock { holder: elsewhere.clone(), wait_seconds: 0.4, ..Lock::default() };
            saving(Process { locks: vec![waiter, holder], ..Process::default() }, 1.0)
        };
        assert!(with_held(0.05) < 0.005);
        assert_eq!(with_held(0.9), 0.2);
    }

    #[test]
    fn a_graph_of_untypical_first_tasks_gives_no_finding() {
        let with_logged = |tasks| {
            let part = PathPart { place: Place::default(), depend: None, variables: 0, tasks: 1, seconds: 0.1 };
            let graph =
                TaskGraph { tasks, work_seconds: 0.1, path_seconds: 0.1, path: vec![part], ..Default::default() };
            let tasks = vec![Task { count: 100_000, seconds: 1.0, ..Task::default() }];
            let waits = vec![Wait { seconds: 0.1, ..Wait::default() }];
            saving(Process { task_graphs: vec![graph], tasks, waits, ..Process::default() }, 0.0)
        };
        assert_eq!([10_000, 40_000].map(with_logged), [0.05, 0.0]);
    }
}
