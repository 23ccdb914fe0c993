//! The profile as tables, for the terminal and for the page.

use super::model::{ActivityKind, Finding, Process, Profile, Region, WaitKind, longest_first};
use super::ranks;
use super::wording::{duration, name, percent, stretch, whereabouts};
use crate::symbols::printable;
use comfy_table::{CellAlignment, presets};
use serde::Serialize;
use std::collections::BTreeMap;
use std::fmt::Write;

/// The rest of each table is in the JSON.
const MOST_ROWS: usize = 10;
/// Of more ranks than this, only the busiest is shown in full.
const MOST_RANKS: usize = 4;

/// The last column is text, and the others are figures.
#[derive(Serialize)]
pub struct Table {
    pub header: Vec<&'static str>,
    pub rows: Vec<Vec<String>>,
}

pub fn table<T, const N: usize>(header: [&'static str; N], items: &[T], row: impl Fn(&T) -> [String; N]) -> Table {
    Table { header: header.into(), rows: items.iter().take(MOST_ROWS).map(|item| row(item).into()).collect() }
}

#[derive(Serialize)]
pub struct Tables {
    summary: String,
    tables: Vec<Table>,
}

/// A library's region serves many purposes, so it has a row for each caller. Only their time is known apart.
fn region_table(process: &Process) -> Table {
    let mut rows: Vec<(&Region, f64, String)> = Vec::new();
    for region in &process.regions {
        let (place, mut rest) = (name(&region.place), region.seconds);
        if region.in_library || region.callers.len() > 1 {
            for caller in &region.callers {
                rows.push((region, caller.seconds, format!("{} → {place}", name(&caller.place))));
                rest -= caller.seconds;
            }
        }
        if rest > 0.01 * region.seconds {
            rows.push((region, rest, place));
        }
    }
    let header = ["Time", "Share", "Runs", "Threads", "Imbalance", "Parallel region"];
    table(header, &longest_first(rows, |row| row.1), |(region, seconds, text)| {
        let runs =
            if *seconds > 0.99 * region.seconds { region.count.to_string() } else { format!("of {}", region.count) };
        let (threads, imbalance) = (region.threads.to_string(), percent(region.imbalance));
        [duration(*seconds), percent(seconds / process.seconds), runs, threads, imbalance, text.clone()]
    })
}

fn activity_table(process: &Process) -> Table {
    let mut rows = BTreeMap::<String, f64>::new();
    for activity in &process.activities {
        let doing = match activity.kind {
            ActivityKind::Computing => "computing",
            ActivityKind::Blocked => "blocked",
            ActivityKind::Mpi => "MPI",
            ActivityKind::Importing => "importing",
            ActivityKind::Starting => "starting or ending",
        };
        *rows.entry(format!("{doing} {}", whereabouts(activity))).or_default() += activity.seconds;
    }
    let rows = longest_first(rows.into_iter().filter(|row| row.1 >= 0.005 * process.seconds), |row| row.1);
    table(["Time", "Share", "Serial time is spent"], &rows, |(text, seconds)| {
        [duration(*seconds), percent(seconds / process.seconds), text.clone()]
    })
}

fn graph_table(process: &Process) -> Table {
    table(["Tasks", "Work", "Path", "Cores", "Task graph, and most of its critical path"], &process.task_graphs, |it| {
        let mut text = name(&it.region);
        if let Some(part) = it.path.first() {
            _ = write!(text, ": {} × {}", part.tasks, name(&part.place));
            text.extend(part.depend.as_ref().map(|clause| format!(" by depend({})", printable(clause))));
        }
        let cores = format!("{:.1}", it.work_seconds / it.path_seconds);
        [it.tasks.to_string(), duration(it.work_seconds), duration(it.path_seconds), cores, text]
    })
}

fn summary(process: &Process) -> String {
    let (pid, time, threads, serial) =
        (process.pid, duration(process.seconds), process.threads, percent(process.serial_fraction));
    let rank = process.rank.map(|rank| format!(", rank {rank}")).unwrap_or_default();
    let ending = if process.ended_in_order { "" } else { "; it was cut short" };
    let mut text = format!("Process {pid}{rank}: {time} on up to {threads} threads, {serial} serial{ending}");
    if let Some(cores) = &process.cores {
        let [cpu, runnable, overhead] =
            [cores.cpu_seconds, cores.runnable_seconds, process.overhead_seconds].map(duration);
        let quota = cores.quota.map(|quota| format!(" with a quota of {quota}")).unwrap_or_default();
        _ = write!(
            text,
            ".\nProcessors: {}{quota}. CPU time {cpu}, waiting for a processor {runnable}",
            cores.allowed.len()
        );
        _ = write!(text, ", measuring about {overhead}.");
    }
    text
}

pub fn tables(process: &Process) -> Tables {
    let share = |seconds: f64| percent(seconds / process.seconds);
    let mut tables = vec![
        region_table(process),
        table(["Time", "Share", "Serial code"], &process.serial, |it| {
            [duration(it.seconds), share(it.seconds), stretch(it)]
        }),
        activity_table(process),
        table(["Waited", "Times", "Barrier or task wait"], &process.waits, |it| {
            let what = match it.kind {
                WaitKind::Barrier => "barrier of",
                WaitKind::Single => "single at",
                WaitKind::Taskwait => "task wait at",
            };
            [duration(it.seconds), it.count.to_string(), format!("{what} {}", name(&it.place))]
        }),
        table(["Waited", "Held", "Times", "Lock, and the holder to blame"], &process.locks, |it| {
            [
                duration(it.wait_seconds),
                duration(it.held_seconds),
                it.count.to_string(),
                format!("{}, held by {}", name(&it.place), name(&it.holder)),
            ]
        }),
        table(["Time", "Tasks", "Grain", "Task"], &process.tasks, |it| {
            [duration(it.seconds), it.count.to_string(), duration(it.seconds / it.count.max(1) as f64), name(&it.place)]
        }),
        graph_table(process),
    ];
    tables.retain(|table| !table.rows.is_empty());
    Tables { summary: summary(process), tables }
}

pub fn draw(Table { header, rows }: Table) -> String {
    let (mut table, figures) = (comfy_table::Table::new(), header.len() - 1);
    table.load_preset(presets::NOTHING).set_header(header).add_rows(rows);
    table.column_iter_mut().take(figures).for_each(|column| column.set_cell_alignment(CellAlignment::Right));
    format!("\n{}\n", table.trim_fmt())
}

fn list(findings: &[Finding]) -> String {
    if findings.is_empty() {
        return "\nFindings: nothing would save more than 3% of the time.\n".into();
    }
    let mut text = String::from("\nFindings\n");
    for (number, finding) in (1..).zip(findings) {
        let (what, advice, cost) = (printable(&finding.what), printable(&finding.advice), percent(finding.cost));
        _ = match finding.saving_seconds.map(duration) {
            Some(saving) => {
                writeln!(text, "{number}. {what}\n   {advice}\n   That would save about {saving}, {cost} of the run.")
            }
            None => writeln!(text, "{number}. {what} That is {cost} of the threads' time.\n   {advice}"),
        };
    }
    text
}

fn rank_table(ranks: &BTreeMap<u32, &Process>) -> Table {
    let row = |(rank, process): (&u32, &&Process)| {
        let times = [process.seconds, ranks::busy_seconds(process), process.seconds_in(ActivityKind::Mpi)];
        let [all, busy, mpi] = times.map(duration);
        let longest = process.regions.first().map(|region| name(&region.place)).unwrap_or_default();
        vec![rank.to_string(), process.threads.to_string(), all, busy, mpi, longest]
    };
    let header = vec!["Rank", "Threads", "Time", "Computing", "In MPI", "Longest region"];
    Table { header, rows: ranks.iter().map(row).collect() }
}

pub fn render(profile: &Profile) -> String {
    let mut text = String::new();
    if profile.processes.is_empty() {
        text += "\nferromp: nothing was measured: the program did not use OpenMP, or has an OMPT tool of its own, \
                 or the recording could not be written.\n";
    }
    let ranks = ranks::by_rank(&profile.processes);
    let busiest = ranks::busiest(&ranks);
    for process in
        profile.processes.iter().filter(|it| ranks.len() <= MOST_RANKS || it.rank.is_none() || it.rank == busiest)
    {
        let Tables { summary, tables } = tables(process);
        _ = writeln!(text, "\n{summary}");
        text.extend(tables.into_iter().map(draw));
        text += &list(&process.findings);
    }
    if ranks.len() > 1 {
        _ = write!(text, "\nAll {} ranks\n{}{}", ranks.len(), draw(rank_table(&ranks)), list(&profile.findings));
    }
    text
}
