//! The report in words, for the terminal and for the page.

use super::{Figure, Report, Row, Verdict};
use crate::profile::text::{Table, draw, table};
use crate::profile::wording::{duration, percent};
use crate::symbols::printable;
use crate::tune::printed::Difference;
use crate::tune::scaling::{Cause, Scaling};
use crate::tune::search::ledger::Fault;
use crate::tune::setting::{Runtime, threads_in_words};
use std::fmt::Write;

/// Of a line of the job's output.
const MOST_CHARACTERS: usize = 200;

pub enum Block {
    Paragraph(String),
    Table(Table),
    /// Lines from the job, or about it, that are shown as they are.
    Quotation(String),
}

pub fn text(report: &Report) -> String {
    let mut text = String::new();
    for block in details(report).into_iter().chain([Block::Paragraph(advice(report))]) {
        match block {
            Block::Paragraph(words) => text.extend(["\n", &printable_lines(&words, "")]),
            Block::Table(table) => text += &draw(table),
            Block::Quotation(lines) => text += &printable_lines(&lines, "    "),
        }
    }
    text.extend(report.command.iter().map(|command| format!("{command}\n")));
    text
}

pub fn printable_lines(text: &str, indent: &str) -> String {
    text.lines().map(|line| format!("{indent}{}", printable(line)).trim_end().to_owned() + "\n").collect()
}

/// All but the advice.
pub fn details(report: &Report) -> Vec<Block> {
    let mut blocks = Vec::new();
    if report.settings.iter().any(|row| row.seconds.is_some()) {
        blocks.extend([Block::Table(times(report)), Block::Paragraph(legend(report))]);
    }
    let mut last_quotation = String::new();
    for row in &report.settings {
        let Some((what, quotation)) = row.fault.as_ref().map(fault) else { continue };
        blocks.push(Block::Paragraph(format!("Not advised: {}. {what}", row.label)));
        // One cause often spoils several settings.
        if quotation != last_quotation {
            blocks.push(Block::Quotation(quotation.clone()));
        }
        last_quotation = quotation;
    }
    if report.settings.iter().any(|row| matches!(row.fault, Some(Fault::PrintsOther(_)))) {
        blocks.push(Block::Paragraph("If such a line may differ, give `--ignore REGEX` for it.".into()));
    }
    blocks.extend(report.scaling.iter().flat_map(scaling));
    let notes = report.notes.join("\n");
    blocks.extend((!notes.is_empty()).then_some(Block::Paragraph(notes)));
    blocks
}

/// An interval's ends are equal factors away, which a percentage hides only while they are small.
fn is_wide(value: f64, high: f64) -> bool {
    high >= 1.5 * value
}

/// The value, and the factor to the ends of its interval.
fn with_margin(figure: Option<Figure>, show: fn(f64) -> String) -> String {
    match figure {
        None => "-".into(),
        Some(Figure { value, high, .. }) if high == value => show(value),
        Some(Figure { value, high, .. }) if is_wide(value, high) => format!("{} ×÷{:.1}", show(value), high / value),
        Some(Figure { value, high, .. }) => format!("{} ±{:>3}", show(value), percent((high / value - 1.0).max(0.01))),
    }
}

fn times(report: &Report) -> Table {
    let cells = |row: &Row| {
        let mark = match (row.is_advised, &row.fault) {
            (true, _) => "  <- advised",
            (false, Some(_)) => "  (not advised)",
            (false, None) => "",
        };
        vec![
            with_margin(row.seconds, duration),
            with_margin(row.speedup, |speedup| format!("{speedup:.2}")),
            with_margin(row.efficiency, |efficiency| format!("{efficiency:.2}")),
            with_margin(row.cpu_seconds, duration),
            row.runs.len().to_string(),
            format!("{}{mark}", row.label),
        ]
    };
    let header = vec!["Time", "Speed-up", "Efficiency", "CPU time", "Runs", "Setting"];
    Table { header, rows: report.settings.iter().map(cells).collect() }
}

fn legend(report: &Report) -> String {
    let base = report
        .base_threads
        .map(|threads| format!(" Speed-up and efficiency are relative to {}.", threads_in_words(threads)));
    let (runs, seconds) = (report.runs, duration(report.seconds));
    format!("{runs} runs in {seconds}. ± or ×÷ gives the 95% interval.{}", base.unwrap_or_default())
}

/// What happened, and the lines that show it.
fn fault(fault: &Fault) -> (String, String) {
    match fault {
        Fault::Fails { ending, last_words } => (format!("The job fails, with {ending}."), last_words.clone()),
        Fault::Hangs { seconds, inspection } => (
            format!("The job hangs: it stood still after {}, and was stopped.", duration(*seconds)),
            inspection.clone(),
        ),
        Fault::Overruns { seconds, inspection, may_hang: true } => {
            let what =
                format!("The job is very slow, or hangs in a loop: it was stopped after {}.", duration(*seconds));
            (what, inspection.clone())
        }
        Fault::Overruns { seconds, .. } => {
            (format!("The job is too slow: it was stopped after {}.", duration(*seconds)), String::new())
        }
        Fault::PrintsOther(Difference { expected, found }) => {
            let [expected, found] = [expected, found].map(|line| line.as_deref().unwrap_or("(no such line)"));
            let lines = format!("expected: {expected:.MOST_CHARACTERS$}\nfound:    {found:.MOST_CHARACTERS$}");
            ("The job prints something else.".into(), lines)
        }
    }
}

fn scaling(Scaling { threads, seconds, losses, .. }: &Scaling) -> Vec<Block> {
    let run = format!("a profile of {} on {}", duration(*seconds), threads_in_words(*threads as u32));
    if losses.is_empty() {
        return vec![Block::Paragraph(format!("Scaling does not end here: nothing loses 3% of {run}."))];
    }
    let rows =
        table(["Lost", "Share", "Cause"], losses, |it| [duration(it.seconds), percent(it.share), it.what.clone()]);
    let mut blocks = vec![Block::Paragraph(format!("Why scaling ends, in {run}:")), Block::Table(rows)];
    if losses.iter().any(|loss| loss.cause == Cause::SlowerWork) {
        let hint = "Work takes more CPU time with more threads when they compete for memory, cache lines or a core.";
        blocks.push(Block::Paragraph(hint.into()));
    }
    blocks
}

/// Only the usual number of threads is run on both runtimes alike.
fn runtimes(report: &Report) -> Option<String> {
    let plain = |runtime| {
        let row = report.settings.iter().find(|row| row.runtime == runtime && row.variables.is_empty())?;
        Some((row, row.seconds.filter(|_| row.fault.is_none() && !report.is_always_on_ferromp)?))
    };
    let mut both = [plain(Runtime::Own)?, plain(Runtime::Ferromp)?];
    both.sort_by(|a, b| a.1.value.total_cmp(&b.1.value));
    let [(winner, fast), (loser, slow)] = both;
    // One run may have been disturbed, and a gain that the advice did not take was not proved.
    let is_sure = loser.runs.len() > 1 && !loser.is_advised;
    let ratio = slow.value / fast.value;
    let outcome = match (winner.runtime, is_sure) {
        _ if fast.high * 1.02 >= slow.low => "the runs do not tell Ferromp and the job's own runtime apart".into(),
        (Runtime::Own, true) => format!("the job's own runtime wins: it is {ratio:.2} times as fast as Ferromp"),
        (Runtime::Own, false) => format!("the job's own runtime seemed {ratio:.2} times as fast as Ferromp"),
        (Runtime::Ferromp, true) => format!("Ferromp is {ratio:.2} times as fast as the job's own runtime"),
        (Runtime::Ferromp, false) => format!("Ferromp seemed {ratio:.2} times as fast as the job's own runtime"),
    };
    Some(format!("With nothing else changed, {outcome}."))
}

/// What a tuning that the noise has left open may have missed.
fn doubt(report: &Report) -> String {
    let seconds = |row: &&Row| row.seconds.filter(|_| row.fault.is_none()).map_or(f64::INFINITY, |it| it.value);
    let fastest = report.settings.iter().min_by(|a, b| seconds(a).total_cmp(&seconds(b)));
    let advised = report.settings.iter().find(|row| row.is_advised);
    let lead = fastest.zip(advised).map(|(fastest, advised)| (&fastest.label, seconds(&advised) / seconds(&fastest)));
    let what = match lead {
        Some((label, lead)) if lead > 1.05 => {
            format!("Not proved: \"{label}\" seemed {lead:.2} times as fast as the advice below.")
        }
        _ => "The noise was too high to rule out a setting that is a little faster than the advice below.".into(),
    };
    format!("{what}\nA larger --budget or a quieter machine may settle that.\n")
}

/// Ends with what leads to the command.
pub fn advice(report: &Report) -> String {
    let mut text = runtimes(report).map(|line| line + "\n").unwrap_or_default();
    if report.is_interrupted {
        text += "Interrupted: these are the results so far.\n";
    } else if !report.is_settled && report.command.is_some() {
        text += &doubt(report);
    }
    if report.gain.is_some_and(|gain| gain.low < 1.0) {
        text += "The advice beats even the better runs of the job as given, but the size of the gain is unsure.\n";
    }
    let advised = report.settings.iter().find(|row| row.is_advised).map_or("", |row| &row.label);
    _ = match (report.verdict, report.gain) {
        (Verdict::Change, Some(Figure { value, low, high })) => {
            write!(
                text,
                "Advice: {advised}. That is {value:.2} times as fast as the job as given ({low:.2} to {high:.2}):"
            )
        }
        (Verdict::Change, None) => write!(text, "Advice: {advised}. It is the best of those that work:"),
        (Verdict::NoChange, _) if report.is_interrupted => write!(text, "Advice: no change. No gain is proved yet:"),
        (Verdict::NoChange, _) => write!(text, "Advice: no change. No setting gains beyond the noise:"),
        (Verdict::NoOpenmp, _) => write!(
            text,
            "The job never used OpenMP: it started no parallel region, or none that Ferromp could see.\n\
             Advice: no change:"
        ),
        (Verdict::NothingWorks, _) => {
            write!(text, "No advice: the job worked under none of the settings that were tried.")
        }
        (Verdict::Undecided, _) if report.is_interrupted => {
            write!(text, "No advice: the job had not yet run as given.")
        }
        (Verdict::Undecided, _) => write!(text, "No advice: the --budget ended before the job had run as given."),
    };
    text
}
