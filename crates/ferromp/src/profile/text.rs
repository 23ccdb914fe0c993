//! The profile as tables, for the terminal and for the page.

use super::findings::stretch;
use super::model::{Process, Profile, WaitKind};
use comfy_table::{CellAlignment, presets};
use serde::Serialize;
use std::fmt::Write;

/// The rest of each table is in the JSON.
const MOST_ROWS: usize = 10;

pub fn duration(seconds: f64) -> String {
    let (scale, unit) =
        [(1.0, "s"), (1e-3, "ms"), (1e-6, "µs")].into_iter().find(|unit| seconds >= unit.0).unwrap_or((1e-9, "ns"));
    format!(
        "{:.*} {unit}",
        if seconds / scale < 10.0 { 2 } else { usize::from(seconds / scale < 100.0) },
        seconds / scale
    )
}

fn percent(share: f64) -> String {
    format!("{:.0}%", share * 100.0)
}

/// The last column is text, and the others are figures.
#[derive(Serialize)]
pub struct Table {
    header: Vec<&'static str>,
    rows: Vec<Vec<String>>,
}

fn table<T, const N: usize>(header: [&'static str; N], items: &[T], row: impl Fn(&T) -> [String; N]) -> Table {
    Table { header: header.into(), rows: items.iter().take(MOST_ROWS).map(|item| row(item).into()).collect() }
}

#[derive(Serialize)]
pub struct Tables {
    summary: String,
    tables: Vec<Table>,
}

pub fn tables(process: &Process) -> Tables {
    let share = |seconds: f64| percent(seconds / process.seconds);
    let mut tables = vec![
        table(["Time", "Share", "Runs", "Threads", "Imbalance", "Parallel region"], &process.regions, |it| {
            [
                duration(it.seconds),
                share(it.seconds),
                it.count.to_string(),
                it.threads.to_string(),
                percent(it.imbalance),
                it.place.to_string(),
            ]
        }),
        table(["Time", "Share", "Serial code"], &process.serial, |it| {
            [duration(it.seconds), share(it.seconds), stretch(it)]
        }),
        table(["Waited", "Times", "Barrier or task wait"], &process.waits, |it| {
            let what = match it.kind {
                WaitKind::Barrier => "barrier of",
                WaitKind::Single => "single at",
                WaitKind::Taskwait => "task wait at",
            };
            [duration(it.seconds), it.count.to_string(), format!("{what} {}", it.place)]
        }),
        table(["Waited", "Held", "Times", "Lock, and the holder to blame"], &process.locks, |it| {
            [
                duration(it.wait_seconds),
                duration(it.held_seconds),
                it.count.to_string(),
                format!("{}, held by {}", it.place, it.holder),
            ]
        }),
        table(["Time", "Tasks", "Grain", "Task"], &process.tasks, |it| {
            [
                duration(it.seconds),
                it.count.to_string(),
                duration(it.seconds / it.count.max(1) as f64),
                it.place.to_string(),
            ]
        }),
    ];
    tables.retain(|table| !table.rows.is_empty());
    let (pid, time, threads, serial) =
        (process.pid, duration(process.seconds), process.threads, percent(process.serial_fraction));
    let ending = if process.ended_in_order { "" } else { "; it was cut short" };
    Tables { summary: format!("Process {pid}: {time} on up to {threads} threads, {serial} serial{ending}"), tables }
}

pub fn render(profile: &Profile) -> String {
    let mut text = String::new();
    if profile.processes.is_empty() {
        text += "\nferromp: nothing was measured: the program did not use OpenMP, or has an OMPT tool of its own.\n";
    }
    for process in &profile.processes {
        let Tables { summary, tables } = tables(process);
        _ = writeln!(text, "\n{summary}");
        for Table { header, rows } in tables {
            let (mut table, figures) = (comfy_table::Table::new(), header.len() - 1);
            table.load_preset(presets::NOTHING).set_header(header).add_rows(rows);
            table.column_iter_mut().take(figures).for_each(|column| column.set_cell_alignment(CellAlignment::Right));
            _ = writeln!(text, "\n{}", table.trim_fmt());
        }
        text += if process.findings.is_empty() {
            "\nFindings: nothing costs more than 3% of the threads' time.\n"
        } else {
            "\nFindings\n"
        };
        for (number, finding) in (1..).zip(&process.findings) {
            let (what, advice) = (crate::symbols::printable(&finding.what), crate::symbols::printable(&finding.advice));
            _ = writeln!(text, "{number}. {what} That is {} of the threads' time.\n   {advice}", percent(finding.cost));
        }
    }
    text
}
