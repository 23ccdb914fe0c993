//! The profile as tables, for the terminal and for the page.

use super::job;
use super::model::{ActivityKind, Finding, Line, Process, Profile, Region, WaitKind, longest_first};
use super::wording::{duration, function_name, name, percent, stretch, whereabouts};
use crate::symbols::printable;
use comfy_table::{CellAlignment, presets};
use serde::Serialize;
use std::collections::BTreeMap;
use std::fmt::Write;

/// The rest of each table is in the JSON.
const MOST_ROWS: usize = 10;
/// The terminal shows the inside of this many regions, each with at least this share of all regions' time and so many
/// samples.
const MOST_INSIDES: usize = 3;
const LEAST_INSIDE: (f64, u64) = (0.05, 10);
/// Of functions and lines: how many, and their least share.
const HOTTEST: (usize, f64) = (6, 0.01);

/// The last column is text, and the others are figures.
#[derive(Serialize)]
pub struct Table {
    pub header: Vec<&'static str>,
    pub rows: Vec<Vec<String>>,
}

impl Table {
    pub fn new<const N: usize>(header: [&'static str; N], rows: impl Iterator<Item = [String; N]>) -> Self {
        Self { header: header.into(), rows: rows.map(Vec::from).collect() }
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }
}

pub fn table<T, const N: usize>(header: [&'static str; N], items: &[T], row: impl Fn(&T) -> [String; N]) -> Table {
    Table::new(header, items.iter().take(MOST_ROWS).map(row))
}

#[derive(Serialize)]
pub struct Tables {
    summary: String,
    tables: Vec<Table>,
    /// For each region.
    insides: Vec<Vec<Table>>,
}

/// Nothing is counted in a process that was only sampled.
fn times(count: u64) -> String {
    if count == 0 { "-".into() } else { count.to_string() }
}

fn hottest(title: &'static str, whole: f64, rows: impl Iterator<Item = (f64, String)>) -> Table {
    let rows = rows.take(HOTTEST.0).filter(|row| row.0 >= HOTTEST.1 * whole);
    Table::new(
        ["Time", "Share", title],
        rows.map(|(seconds, text)| [duration(seconds), percent(seconds / whole), text]),
    )
}

/// Its threads' work, by function, line and loop.
fn inside(region: &Region) -> Vec<Table> {
    let line = |line: &Line| {
        let callee = line.callee.as_ref().map(|callee| format!(" → {}", printable(callee))).unwrap_or_default();
        let callers: String = line.inlined_into.iter().map(|place| format!(", inlined at {}", name(place))).collect();
        (line.seconds, format!("{}{callee}{callers}", name(&line.place)))
    };
    // A `parallel for` has its row as a region.
    let loops = if region.loops.iter().all(|it| it.place == region.place) { &[] } else { &region.loops[..] };
    let mut tables = vec![
        hottest("Function", region.work_seconds, region.functions.iter().map(|it| (it.seconds, function_name(it)))),
        hottest("Line", region.work_seconds, region.lines.iter().map(line)),
        table(["Time", "Share", "Imbalance", "Loop"], loops, |it| {
            [duration(it.seconds), percent(it.seconds / region.work_seconds), percent(it.imbalance), name(&it.place)]
        }),
    ];
    tables.retain(|table| !table.is_empty() && region.work_seconds > 0.0);
    tables
}

/// A library's region serves many purposes, so it has a row for each caller. Their runs are not known apart.
fn region_table(process: &Process) -> Table {
    let mut rows: Vec<(&Region, f64, f64, String)> = Vec::new();
    for region in &process.regions {
        let (place, mut rest) = (name(&region.place), region.seconds);
        if region.in_library || region.callers.len() > 1 {
            for caller in &region.callers {
                let imbalance = caller.imbalance.filter(|_| region.callers.len() > 1).unwrap_or(region.imbalance);
                rows.push((region, caller.seconds, imbalance, format!("{} → {place}", name(&caller.place))));
                rest -= caller.seconds;
            }
        }
        if rest > 0.01 * region.seconds {
            rows.push((region, rest, region.imbalance, place));
        }
    }
    let header = ["Time", "Share", "Runs", "Threads", "Imbalance", "Parallel region"];
    table(header, &longest_first(rows, |row| row.1), |(region, seconds, imbalance, text)| {
        let runs = if *seconds > 0.99 * region.seconds || region.count == 0 {
            times(region.count)
        } else {
            format!("of {}", region.count)
        };
        let (threads, imbalance) = (region.threads.to_string(), percent(*imbalance));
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
    let role = process.role.as_ref().map(|role| format!(" ({})", printable(role))).unwrap_or_default();
    let ending = match process {
        Process { is_attached: true, .. } => "; all by samples",
        Process { is_running: true, .. } => "; it was still running",
        Process { ended_in_order: false, .. } => "; it was cut short",
        _ => "",
    };
    let threads = if threads == 1 { "one thread".into() } else { format!("up to {threads} threads") };
    let mut text = format!("Process {pid}{role}{rank}: {time} on {threads}, {serial} serial{ending}");
    if let Some(cores) = &process.cores {
        let [cpu, runnable, overhead] =
            [cores.cpu_seconds, cores.runnable_seconds, process.overhead_seconds].map(duration);
        let quota = cores.quota.map(|quota| format!(" with a quota of {quota}")).unwrap_or_default();
        _ = write!(
            text,
            ".\nProcessors: {}{quota}. CPU time {cpu}, waiting for a processor {runnable}",
            cores.allowed.len()
        );
        text += &if process.is_attached { ".".into() } else { format!(", measuring about {overhead}.") };
    }
    if process.stopped_seconds > 0.0 {
        let stopped = duration(process.stopped_seconds);
        _ = write!(
            text,
            "\nIt was stopped for {stopped}. That counts in its time, regions and waits, and not as work."
        );
    }
    text.extend(process.notes.iter().map(|note| format!("\n{}", printable(note))));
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
            [duration(it.seconds), times(it.count), format!("{what} {}", name(&it.place))]
        }),
        table(["Waited", "Held", "Times", "Lock, and the holder to blame"], &process.locks, |it| {
            [
                duration(it.wait_seconds),
                if process.is_attached { times(0) } else { duration(it.held_seconds) },
                times(it.count),
                if process.is_attached {
                    name(&it.place)
                } else {
                    format!("{}, held by {}", name(&it.place), name(&it.holder))
                },
            ]
        }),
        table(["Time", "Tasks", "Grain", "Task"], &process.tasks, |it| {
            [
                duration(it.seconds),
                times(it.count),
                if it.count == 0 { times(0) } else { duration(it.seconds / it.count as f64) },
                name(&it.place),
            ]
        }),
        graph_table(process),
        hottest(
            "Function, in the CPU time of all threads",
            process.functions.iter().map(|it| it.seconds).sum(),
            process.functions.iter().map(|it| (it.seconds, function_name(it))),
        ),
    ];
    tables.retain(|table| !table.is_empty());
    Tables { summary: summary(process), tables, insides: process.regions.iter().map(inside).collect() }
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
                let worth = if finding.fault.is_sharing() { "could save up to" } else { "would save about" };
                writeln!(text, "{number}. {what}\n   {advice}\n   That {worth} {saving}, {cost} of the run.")
            }
            None => writeln!(text, "{number}. {what} That is {cost} of the threads' time.\n   {advice}"),
        };
    }
    text
}

fn details(process: &Process) -> String {
    let Tables { summary, tables, insides } = tables(process);
    let mut text = format!("\n{summary}\n");
    text.extend(tables.into_iter().map(draw));
    let in_regions: f64 = process.regions.iter().map(|region| region.seconds).sum();
    let is_telling =
        |(region, _): &(&Region, _)| region.seconds >= LEAST_INSIDE.0 * in_regions && region.samples >= LEAST_INSIDE.1;
    for (region, tables) in process.regions.iter().zip(insides).filter(is_telling).take(MOST_INSIDES) {
        let caller = region.callers.first().filter(|_| region.in_library).map(|it| format!("{} → ", name(&it.place)));
        let (place, work) = (caller.unwrap_or_default() + &name(&region.place), duration(region.work_seconds));
        _ = writeln!(text, "\nInside {place}: {work} of its threads' work, by {} samples", region.samples);
        text.extend(tables.into_iter().map(draw));
    }
    text
}

pub fn render(profile: &Profile) -> String {
    if let Some(job) = job::describe(profile) {
        let tables: String = job.tables.into_iter().map(draw).collect();
        let details: String = job.shown.iter().map(|&index| details(&profile.processes[index])).collect();
        return format!("\n{}\n{tables}{}{details}", job.summary, list(&job.findings));
    }
    match profile.processes.first() {
        Some(process) => details(process) + &list(&process.findings),
        None => "\nferromp: nothing was measured: the program did not use OpenMP, or has an OMPT tool of its own, \
                 or the recording could not be written.\n"
            .into(),
    }
}
