//! The Trace Event format, which Perfetto opens.

use super::run::Run;
use super::wording::name;
use anyhow::Result;
use ferromp_profiler::recording::{self, Kind, Span};
use serde_json::{Value, json};
use std::collections::HashMap;
use std::io::Write;

fn label(kind: Kind) -> &'static str {
    match kind {
        Kind::Serial => "serial",
        Kind::Task => "task",
        Kind::Barrier | Kind::BarrierAfterSingle => "barrier",
        Kind::TaskWait => "task wait",
        Kind::LockWait => "lock wait",
        _ => "region",
    }
}

pub fn write(out: &mut dyn Write, runs: &[Run]) -> Result<()> {
    write!(out, "{{\"traceEvents\":[")?;
    let mut separator = "";
    let mut emit = |event: Value| writeln!(out, "{}{event}", std::mem::replace(&mut separator, ","));
    let origin = runs.first().map_or(0, |run| run.began);
    let micros = |time: u64| time.saturating_sub(origin) as f64 / 1e3;
    let mut arrow_ids = 1..;
    for run in runs {
        let (pid, mut names) = (run.recording.header.pid, HashMap::new());
        for (number, lane) in run.recording.lanes().enumerate() {
            let (tid, spans) =
                (number + 1, run.path.as_ref().map(|path| recording::list::<Span>(path, number)).unwrap_or_default());
            let mut title = format!("thread {}", lane.thread_number);
            if lane.span_count > spans.len() as u64 {
                title += &format!(" (only its first {} spans)", spans.len());
            }
            emit(json!({ "ph": "M", "name": "thread_name", "pid": pid, "tid": tid, "args": { "name": title } }))?;
            for span in spans.into_iter().chain(run.open_spans(lane).filter(|span| span.key.kind() != Kind::Region)) {
                let kind = label(span.key.kind());
                let title: &String = names.entry(span.key).or_insert_with(|| match span.key.kind() {
                    Kind::Serial => kind.into(),
                    _ => format!("{kind} {}", name(&run.place(span.key.tagged().code))),
                });
                let (start, length) = (micros(span.start), span.end.saturating_sub(span.start) as f64 / 1e3);
                emit(
                    json!({ "ph": "X", "name": title, "cat": kind, "pid": pid, "tid": tid, "ts": start, "dur": length }),
                )?;
            }
        }
        for (&((from, end), (to, start)), id) in run.graphs.arrows.iter().zip(&mut arrow_ids) {
            // Each end of an arrow belongs to the span around it, so it lies just inside its task.
            for (phase, lane, time) in [("s", from, micros(end - 1)), ("f", to, micros(start + 1))] {
                let (name, tid) = ("depend", lane + 1);
                emit(
                    json!({ "ph": phase, "bp": "e", "id": id, "name": name, "cat": name, "pid": pid, "tid": tid, "ts": time }),
                )?;
            }
        }
    }
    Ok(writeln!(out, "]}}")?)
}
