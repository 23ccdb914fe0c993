//! Finding threads that can never go on, and threads that may not.

use super::model::{Snapshot, TaskState, Thread};
use super::stack;
use crate::symbols::Place;
use ompd::State;
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    LockCycle,
    MissedBarrier,
    AbandonedLock,
    /// Every thread waits, while a detached task waits for its event.
    UnfulfilledEvent,
    /// Every thread waits for another.
    AllWaiting,
    /// Threads wait for one that waits for something of which the process has no record: input, a message, a timer.
    BlockedThread,
}

/// Threads that do not go on, and why.
#[derive(PartialEq, Serialize)]
pub struct Hang {
    pub kind: Kind,
    pub what: String,
    pub places: Vec<Place>,
    pub threads: Vec<u64>,
    pub steps: Vec<String>,
}

impl Hang {
    fn new(kind: Kind, what: &str, threads: &[&Thread]) -> Self {
        let blocked = threads.iter().filter(|thread| !thread.is_at_region_end());
        let places: BTreeSet<_> = blocked.filter_map(|thread| thread.place.clone()).collect();
        Self {
            kind,
            what: if places.is_empty() { what.into() } else { format!("{what}, at {}", list(&places)) },
            places: places.into_iter().collect(),
            threads: threads.iter().map(|thread| thread.id).collect(),
            steps: threads.iter().map(|thread| format!("id {} {}", thread.id, thread.doing())).collect(),
        }
    }
}

fn list(places: &BTreeSet<Place>) -> String {
    places.iter().map(Place::to_string).collect::<Vec<_>>().join(" and ")
}

/// What the snapshot proves.
pub fn deadlocks(snapshot: &Snapshot) -> Vec<Hang> {
    let mut found = lock_deadlocks(snapshot);
    found.extend(missed_barriers(snapshot));
    if found.is_empty() && snapshot.all_threads().all(|thread| thread.needs_waking) {
        found.extend(all_waiting(snapshot, "every thread sleeps until another wakes it"));
    }
    found
}

/// What is a hang if it lasts, but may end by itself.
pub fn stalls(snapshot: &Snapshot) -> Vec<Hang> {
    let mut waiters = BTreeMap::<u64, Vec<&Thread>>::new();
    // It is no sign of trouble that one thread waits for another to end.
    for thread in snapshot.all_threads().filter(|thread| thread.joins.is_none()) {
        for awaited in snapshot.awaited_by(thread).into_iter().filter(|awaited| is_blocked_outside(awaited)) {
            waiters.entry(awaited.id).or_insert_with(|| vec![awaited]).push(thread);
        }
    }
    let stall = |threads: Vec<&Thread>| {
        let call = threads[0].callee.as_deref().or(threads[0].system_call).unwrap_or_default();
        let what = format!("threads wait for one that is in {}", crate::symbols::printable(call));
        Hang::new(Kind::BlockedThread, &what, &threads)
    };
    let mut found: Vec<_> = waiters.into_values().map(stall).collect();
    let waits = |thread: &Thread| thread.waits_in_runtime() || thread.waits_for_mutex();
    if found.is_empty() && snapshot.threads.iter().all(waits) {
        found.extend(all_waiting(snapshot, "every OpenMP thread waits"));
    }
    found
}

/// MPI libraries wait by spinning.
fn is_blocked_outside(thread: &Thread) -> bool {
    let is_blocked = thread.system_call.is_some() || thread.callee.as_deref().is_some_and(stack::is_mpi);
    is_blocked && !thread.waits_in_runtime() && !thread.waits_for_mutex()
}

/// None for a program that has only gone to sleep, with no construct or mutex left waiting.
fn all_waiting(snapshot: &Snapshot, what: &str) -> Option<Hang> {
    let threads: Vec<_> = snapshot.all_threads().filter(|thread| thread.state != State::Idle).collect();
    let is_stuck = threads.iter().any(|thread| thread.waits_in_runtime() || thread.waits_for_mutex());
    let waiting: Vec<_> = threads.into_iter().filter(|it| it.team.is_some() || it.needs_waking).collect();
    is_stuck.then(|| blame_events(snapshot, Hang::new(Kind::AllWaiting, what, &waiting), what))
}

/// Where all threads wait, an event that nobody has fulfilled is the thing to look at.
fn blame_events(snapshot: &Snapshot, mut hang: Hang, what: &str) -> Hang {
    let detached = snapshot.tasks.iter().filter(|task| task.state == TaskState::WaitsForEvent);
    let places: BTreeSet<_> = detached.map(|task| task.place.clone()).collect();
    if !places.is_empty() {
        hang.kind = Kind::UnfulfilledEvent;
        hang.what = format!("the event of a detached task from {} is not fulfilled, and {what}", list(&places));
        hang.places.splice(..0, places);
    }
    hang
}

/// Searches depth first from the end of `path`, and gives the first cycle.
fn cycle<'a>(
    snapshot: &'a Snapshot,
    path: &mut Vec<&'a Thread>,
    visited: &mut BTreeSet<u64>,
) -> Option<Vec<&'a Thread>> {
    for next in snapshot.awaited_by(path.last()?) {
        if let Some(start) = path.iter().position(|thread| thread.id == next.id) {
            return Some(path[start..].to_vec());
        }
        if visited.insert(next.id) {
            path.push(next);
            let found = cycle(snapshot, path, visited);
            path.pop();
            if found.is_some() {
                return found;
            }
        }
    }
    None
}

fn name_cycle(threads: &[&Thread]) -> Hang {
    if threads.iter().any(|thread| thread.waits_at_barrier() && !thread.is_at_region_end()) {
        Hang::new(Kind::MissedBarrier, "a barrier that a thread will never reach, as one there holds its lock", threads)
    } else if threads.iter().any(|thread| thread.is_at_region_end()) {
        Hang::new(Kind::AbandonedLock, "a lock whose holder left the region without releasing it", threads)
    } else {
        Hang::new(Kind::LockCycle, "a cycle of locks", threads)
    }
}

fn lock_deadlocks(snapshot: &Snapshot) -> Vec<Hang> {
    let (mut found, mut visited) = (Vec::new(), BTreeSet::new());
    // Every cycle passes through a lock or mutex, and starting there finds the shortest explanation first.
    for thread in snapshot.all_threads().filter(|thread| thread.holder.is_some()) {
        let holder = thread.holder.and_then(|id| snapshot.thread(id));
        if visited.insert(thread.id)
            && let Some(threads) = cycle(snapshot, &mut vec![thread], &mut visited)
        {
            found.push(name_cycle(&threads));
        } else if let Some(holder) = holder.filter(|holder| thread.waits_for_lock() && holder.team.is_none()) {
            // A lock belongs to a task, which has ended. A mutex belongs to its thread, which may yet release it.
            let what = "a lock whose holder left its region without releasing it";
            found.push(Hang::new(Kind::AbandonedLock, what, &[thread, holder]));
        }
    }
    found
}

fn missed_barriers(snapshot: &Snapshot) -> Vec<Hang> {
    let mut found = Vec::new();
    for team in &snapshot.teams {
        let members = team.members.iter().filter_map(|member| snapshot.thread(member.thread));
        let waiting: Vec<_> =
            members.filter(|thread| thread.team == Some(team.id) && thread.waits_at_barrier()).collect();
        // A member at the region's end has passed all its barriers, so none may wait at one of the same phase or later.
        let finished = waiting.iter().filter(|thread| thread.is_at_region_end()).map(|thread| thread.phase).min();
        let is_too_late =
            |thread: &&Thread| !thread.is_at_region_end() && finished.is_some_and(|it| thread.phase >= it);
        if waiting.iter().any(is_too_late) {
            found.push(Hang::new(Kind::MissedBarrier, "a barrier that some thread will never reach", &waiting));
        }
    }
    found
}
