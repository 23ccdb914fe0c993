//! Finding threads that can never go on.

use super::snapshot::{Snapshot, Thread};
use crate::symbols::Place;
use serde::Serialize;
use std::collections::BTreeSet;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    LockCycle,
    MissedBarrier,
    AbandonedLock,
}

#[derive(PartialEq, Serialize)]
pub struct Deadlock {
    pub kind: Kind,
    pub what: String,
    pub places: Vec<Place>,
    pub threads: Vec<u64>,
    pub steps: Vec<String>,
}

fn deadlock(kind: Kind, threads: &[&Thread], what: impl FnOnce(String) -> String) -> Deadlock {
    let blocked = threads.iter().filter(|thread| !thread.is_at_region_end());
    let places: BTreeSet<_> = blocked.filter_map(|thread| thread.place.clone()).collect();
    Deadlock {
        kind,
        what: what(places.iter().map(Place::to_string).collect::<Vec<_>>().join(" and ")),
        places: places.into_iter().collect(),
        threads: threads.iter().map(|thread| thread.id).collect(),
        steps: threads.iter().map(|thread| format!("id {} {}", thread.id, thread.doing())).collect(),
    }
}

fn team_mates<'a>(snapshot: &'a Snapshot, thread: &Thread) -> impl Iterator<Item = &'a Thread> + use<'a> {
    let team = snapshot.teams.iter().find(|team| Some(team.id) == thread.team);
    team.into_iter().flat_map(|team| &team.members).filter_map(|member| snapshot.thread(member.thread))
}

/// The threads that must all move before this one can.
fn awaited<'a>(snapshot: &'a Snapshot, thread: &Thread) -> Vec<&'a Thread> {
    if thread.waits_at_barrier() {
        team_mates(snapshot, thread).filter(|mate| !(mate.waits_at_barrier() && mate.team == thread.team)).collect()
    } else {
        thread.holder.iter().chain(&thread.helpers).filter_map(|&id| snapshot.thread(id)).collect()
    }
}

/// Searches depth first from the end of `path`, and gives the first cycle.
fn cycle<'a>(
    snapshot: &'a Snapshot,
    path: &mut Vec<&'a Thread>,
    visited: &mut BTreeSet<u64>,
) -> Option<Vec<&'a Thread>> {
    for next in awaited(snapshot, path.last()?) {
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

pub fn find(snapshot: &Snapshot) -> Vec<Deadlock> {
    let (mut found, mut visited) = (Vec::new(), BTreeSet::new());
    // Every cycle passes through a lock, and starting there finds the shortest explanation first.
    for thread in snapshot.threads.iter().filter(|thread| thread.waits_for_lock()) {
        if let Some(threads) =
            visited.insert(thread.id).then(|| cycle(snapshot, &mut vec![thread], &mut visited)).flatten()
        {
            found.push(match threads.iter().any(|thread| thread.waits_at_barrier() && !thread.is_at_region_end()) {
                true => deadlock(Kind::MissedBarrier, &threads, |places| {
                    format!("a barrier that a thread will never reach, as one there holds its lock, at {places}")
                }),
                false if threads.iter().any(|thread| thread.is_at_region_end()) => {
                    deadlock(Kind::AbandonedLock, &threads, |places| {
                        format!("a lock whose holder left the region without releasing it, at {places}")
                    })
                }
                false => deadlock(Kind::LockCycle, &threads, |places| format!("a cycle of locks, at {places}")),
            });
        } else if let Some(holder) =
            thread.holder.and_then(|id| snapshot.thread(id)).filter(|holder| holder.team.is_none())
        {
            found.push(deadlock(Kind::AbandonedLock, &[thread, holder], |places| {
                format!("a lock whose holder left its region without releasing it, at {places}")
            }));
        }
    }
    for team in &snapshot.teams {
        let members = team.members.iter().filter_map(|member| snapshot.thread(member.thread));
        let waiting: Vec<_> =
            members.filter(|thread| thread.team == Some(team.id) && thread.waits_at_barrier()).collect();
        // A member at the region's end has passed all its barriers, so none may wait at one of the same phase or later.
        let finished = waiting.iter().filter(|thread| thread.is_at_region_end()).map(|thread| thread.phase).min();
        if waiting
            .iter()
            .any(|thread| !thread.is_at_region_end() && finished.is_some_and(|phase| thread.phase >= phase))
        {
            found.push(deadlock(Kind::MissedBarrier, &waiting, |places| {
                format!("a barrier that some thread will never reach, at {places}")
            }));
        }
    }
    found
}
