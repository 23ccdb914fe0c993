//! `ferromp inspect`.

mod deadlock;
pub mod image;
mod snapshot;

use anyhow::{Context, Result};
use image::Image;
use serde::Serialize;
use snapshot::{Snapshot, Team, Thread};
use std::fmt::Write;
use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

/// Long enough for a thread whose wait is over to have left it, even on a busy machine.
const SETTLING_TIME: Duration = Duration::from_millis(300);
/// A process that is running can change its records under the reader.
const ATTEMPTS: usize = 20;

#[derive(Serialize)]
struct Report {
    format_version: u32,
    deadlocks: Vec<deadlock::Deadlock>,
    #[serde(flatten)]
    snapshot: Snapshot,
}

pub fn inspect(target: &Path, as_json: bool) -> Result<ExitCode> {
    let image = Image::open(target)?;
    let runtime = ompd::Runtime::open(&image)
        .with_context(|| format!("cannot inspect {}; start programs with `ferromp run`", target.display()))?;
    let attempt = || snapshot::take(&runtime, &image.symbols);
    let take = || (1..ATTEMPTS).find_map(|_| attempt().ok()).map_or_else(attempt, Ok);
    let mut snapshot = take()?;
    let mut deadlocks = deadlock::find(&snapshot);
    // The process was not stopped, so only what stays the same is a deadlock.
    for _ in 0..if image.is_live() && !deadlocks.is_empty() { 3 } else { 0 } {
        std::thread::sleep(SETTLING_TIME / 3);
        let earlier = std::mem::replace(&mut snapshot, take()?);
        let again = deadlock::find(&snapshot);
        deadlocks.retain(|deadlock| {
            again.contains(deadlock) && deadlock.threads.iter().all(|&id| earlier.thread(id) == snapshot.thread(id))
        });
    }
    let report = Report { format_version: 1, deadlocks, snapshot };
    println!("{}", if as_json { serde_json::to_string_pretty(&report)? } else { render(&report) });
    Ok(ExitCode::SUCCESS)
}

fn render(Report { deadlocks, snapshot, .. }: &Report) -> String {
    let mut text = String::new();
    for deadlock in deadlocks {
        _ = writeln!(text, "Deadlock: {}\n  {}\n", deadlock.what, deadlock.steps.join("\n  "));
    }
    snapshot
        .teams
        .iter()
        .filter(|team| team.parent.is_none())
        .for_each(|team| render_team(&mut text, snapshot, team, 0));
    let idle = snapshot.threads.iter().filter(|thread| thread.team.is_none()).count();
    _ = write!(
        text,
        "{} OpenMP threads, {idle} of them idle.{}",
        snapshot.threads.len(),
        if deadlocks.is_empty() { " No deadlock." } else { "" }
    );
    text
}

fn render_team(text: &mut String, snapshot: &Snapshot, team: &Team, depth: usize) {
    let indent = "    ".repeat(depth);
    _ = match &team.place {
        Some(place) => writeln!(text, "{indent}Team of {} from {place}", team.members.len()),
        None => writeln!(text, "{indent}Program"),
    };
    for (number, member) in team.members.iter().enumerate() {
        let here = snapshot.thread(member.thread).filter(|thread| thread.team == Some(team.id));
        let queued =
            if member.queued_tasks > 0 { format!("; {} tasks queued", member.queued_tasks) } else { String::new() };
        _ = writeln!(
            text,
            "{indent}  thread {number} (id {}) {}{queued}",
            member.thread,
            here.map_or("leads the team below".into(), Thread::doing)
        );
        member.tasks.iter().for_each(|task| _ = writeln!(text, "{indent}    in task {task}"));
        for inner in snapshot
            .teams
            .iter()
            .filter(|inner| inner.parent == Some(team.id) && inner.members[0].thread == member.thread)
        {
            render_team(text, snapshot, inner, depth + 1);
        }
    }
}
