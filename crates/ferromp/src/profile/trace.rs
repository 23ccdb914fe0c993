//! The Trace Event format, which Perfetto opens.

use super::{Run, is_directive};
use anyhow::Result;
use ferromp_profiler::recording::{Kind, SPANS};
use serde_json::json;
use std::collections::HashMap;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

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

pub(super) fn write(path: &Path, runs: &[Run]) -> Result<()> {
    let (mut out, mut separator) = (BufWriter::new(File::create(path)?), "");
    write!(out, "{{\"traceEvents\":[")?;
    let mut emit = |event: serde_json::Value| writeln!(out, "{}{event}", std::mem::replace(&mut separator, ","));
    let origin = runs.first().map_or(0, |run| run.began);
    for run in runs {
        let (pid, mut names) = (run.recording.header().pid, HashMap::new());
        for (number, lane) in run.recording.lanes().enumerate() {
            let (tid, kept) = (number + 1, (lane.span_count as usize).min(SPANS));
            let note = if lane.span_count > SPANS as u64 {
                format!(" (first {kept} of {} spans)", lane.span_count)
            } else {
                String::new()
            };
            emit(
                json!({ "ph": "M", "name": "thread_name", "pid": pid, "tid": tid, "args": { "name": format!("thread {number}{note}") } }),
            )?;
            for span in lane.spans[..kept]
                .iter()
                .copied()
                .chain(run.open_spans(lane).filter(|span| span.key.kind() != Kind::Region))
            {
                let kind = label(span.key.kind());
                let place = || match span.key.kind() {
                    Kind::Serial => kind.into(),
                    other if is_directive(other) => {
                        format!("{kind} {}", run.symbols.directive(span.key.code))
                    }
                    _ => format!("{kind} {}", run.symbols.call(span.key.code)),
                };
                let name: &String = names.entry(span.key).or_insert_with(place);
                let (start, length) =
                    (span.start.saturating_sub(origin) as f64 / 1e3, span.end.saturating_sub(span.start) as f64 / 1e3);
                emit(
                    json!({ "ph": "X", "name": name, "cat": kind, "pid": pid, "tid": tid, "ts": start, "dur": length }),
                )?;
            }
        }
    }
    writeln!(out, "]}}")?;
    Ok(out.flush()?)
}
