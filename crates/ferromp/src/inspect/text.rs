//! A report for the terminal.

use super::model::{Snapshot, TaskState, Team, Thread};
use super::report::Report;
use super::stack;
use crate::symbols::{Owner, printable};
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{Result, Write};

/// The rest of each stack is in the JSON.
const MOST_FRAMES: usize = 8;

pub fn render(out: &mut String, report: &Report) -> Result {
    let snapshot = &report.snapshot;
    for (title, hangs) in [("Deadlock", &report.deadlocks), ("Possible hang", &report.stalls)] {
        for hang in hangs {
            writeln!(out, "{title}: {}\n  {}\n", hang.what, hang.steps.join("\n  "))?;
        }
    }
    for team in snapshot.teams.iter().filter(|team| team.parent.is_none()) {
        render_team(out, snapshot, team, "")?;
    }
    render_pending_tasks(out, snapshot)?;
    if !snapshot.other_threads.is_empty() {
        writeln!(out, "Threads that have not used OpenMP")?;
    }
    for thread in &snapshot.other_threads {
        writeln!(out, "  id {} {}", thread.id, thread.doing())?;
        render_stack(out, thread, "")?;
    }
    for name in &report.lost_files {
        writeln!(out, "{} has been replaced or deleted, so its lines may be missing.", printable(name))?;
    }
    let idle = snapshot.threads.iter().filter(|thread| thread.team.is_none()).count();
    match snapshot.threads.len() {
        1 => writeln!(out, "1 OpenMP thread.{}", verdict(report)),
        count => writeln!(out, "{count} OpenMP threads, {idle} of them idle.{}", verdict(report)),
    }
}

/// Says no more than was seen: a thread that runs may loop for ever, and one that is blocked may stay so.
fn verdict(report: &Report) -> &'static str {
    if !report.deadlocks.is_empty() {
        ""
    } else if report.stalls.is_empty() {
        " No deadlock was found among OpenMP's waits and pthread mutexes."
    } else {
        " No deadlock is proved: the wait may yet end. Inspect again to see whether it lasts."
    }
}

fn render_team(out: &mut String, snapshot: &Snapshot, team: &Team, indent: &str) -> Result {
    match &team.place {
        Some(place) => writeln!(out, "{indent}Team of {} from {place}", team.members.len())?,
        None => writeln!(out, "{indent}Program")?,
    }
    for (number, member) in team.members.iter().enumerate() {
        let here = snapshot.thread(member.thread).filter(|thread| thread.team == Some(team.id));
        let is_led = |inner: &&Team| inner.parent == Some(team.id) && inner.members[0].thread == member.thread;
        let led: Vec<_> = snapshot.teams.iter().filter(is_led).collect();
        let elsewhere = if led.is_empty() { "is not in the region now" } else { "leads the team below" };
        let doing = here.map_or(elsewhere.into(), Thread::doing);
        let queued =
            if member.queued_tasks > 0 { format!("; {} tasks queued", member.queued_tasks) } else { String::new() };
        writeln!(out, "{indent}  thread {number} (id {}) {doing}{queued}", member.thread)?;
        for task in &member.tasks {
            writeln!(out, "{indent}    in task {task}")?;
        }
        if let Some(thread) = here.filter(|thread| !thread.is_at_region_end()) {
            render_stack(out, thread, indent)?;
        }
        for inner in led {
            render_team(out, snapshot, inner, &format!("{indent}    "))?;
        }
    }
    Ok(())
}

/// Tasks from one directive that wait for the same kind of thing share a line.
fn render_pending_tasks(out: &mut String, snapshot: &Snapshot) -> Result {
    let mut counts = BTreeMap::<_, usize>::new();
    for task in &snapshot.tasks {
        let predecessors = task.waits_for.iter().filter_map(|&id| Some(snapshot.task(id)?.place.to_string()));
        let awaited = match task.state {
            TaskState::Started => continue,
            TaskState::Queued => "a thread".into(),
            TaskState::WaitsForEvent => "omp_fulfill_event".into(),
            TaskState::WaitsForTasks => {
                let places: Vec<_> = predecessors.collect::<BTreeSet<_>>().into_iter().collect();
                format!("tasks from {}, by depend", places.join(" and "))
            }
        };
        *counts.entry((&task.place, awaited)).or_default() += 1;
    }
    if !counts.is_empty() {
        let is_cut = snapshot.tasks.len() >= ompd::MOST_TASKS;
        writeln!(out, "Pending tasks{}", if is_cut { ", as far as they were read" } else { "" })?;
    }
    for ((place, awaited), count) in counts {
        writeln!(out, "  {count} from {place} {} for {awaited}", if count == 1 { "waits" } else { "wait" })?;
    }
    Ok(())
}

fn render_stack(out: &mut String, thread: &Thread, indent: &str) -> Result {
    let frames = stack::summary(&thread.stack, thread.waits_in_runtime());
    for frame in frames.iter().take(MOST_FRAMES) {
        let is_elsewhere = frame.owner != Owner::User && frame.place.function != frame.module;
        let module = if is_elsewhere { format!(" in {}", printable(&frame.module)) } else { String::new() };
        writeln!(out, "{indent}      | {}{module}", frame.place)?;
    }
    if frames.len() > MOST_FRAMES {
        writeln!(out, "{indent}      | and {} more", frames.len() - MOST_FRAMES)?;
    }
    Ok(())
}
