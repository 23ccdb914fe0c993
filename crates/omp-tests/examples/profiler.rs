//! Times what the profiler promises, on two threads. It needs an idle machine, so it is no test.
//!
//! `cargo run -p omp-tests --example profiler -- cost` or `-- savings`

use omp_tests::*;
use std::path::Path;
use std::process::{Command, ExitCode};
use std::time::Instant;

const TRIALS: usize = 7;

fn ferromp(words: &[&str], binary: &Path) -> Command {
    let mut command = guarded(dist("bin/ferromp"));
    command.args(words).arg(binary).env("OMP_NUM_THREADS", "2");
    command
}

fn median(mut measure: impl FnMut() -> f64) -> f64 {
    let mut results: Vec<_> = (0..TRIALS).map(|_| measure()).collect();
    results.sort_by(f64::total_cmp);
    results[TRIALS / 2]
}

/// Whether profiling stays within its bounds.
fn cost() -> bool {
    let (binary, mut is_within) = (build("gcc", "command/costs.c", &["-O2", "-g"]), true);
    for (case, count, bound) in [("regions", "50000", 1.03), ("locks", "20000000", 3.0), ("tasks", "10000000", 3.0)] {
        let time = |how| ferromp(&[how], &binary).args([case, count]).succeeds().stdout.parse::<f64>().unwrap();
        // In pairs, because a virtual machine's cores can move.
        let ratio = median(|| time("profile") / time("run"));
        println!("{case:8} {:9.1} ns, profiled {ratio:.3}x, at most {bound}x", time("run"));
        is_within &= ratio <= bound;
    }
    is_within
}

/// Whether following each first finding of the corpus saves what it predicts, within a third.
fn savings() -> bool {
    let (file, mut is_within) = (tempfile::NamedTempFile::new().unwrap(), true);
    for name in programs_in("command/corpus") {
        for &compiler in if name.ends_with(".c") { &["gcc", "clang-22"][..] } else { &["gfortran"] } {
            let [faulty, fixed] = ["-UFIXED", "-DFIXED"].map(|choice| build(compiler, &name, &["-O2", "-g", choice]));
            let predicted = median(|| {
                ferromp(&["profile", "--json", file.path().to_str().unwrap()], &faulty).succeeds();
                let profile: serde_json::Value = serde_json::from_slice(&std::fs::read(&file).unwrap()).unwrap();
                profile["processes"][0]["findings"][0]["saving_seconds"].as_f64().unwrap_or(0.0)
            });
            let time = |binary| {
                let began = Instant::now();
                ferromp(&["run"], binary).succeeds();
                began.elapsed().as_secs_f64()
            };
            let saved = median(|| time(&faulty) - time(&fixed));
            let is_close = (saved - predicted).abs() <= predicted / 3.0;
            let verdict = if is_close { "" } else { "  MISSED" };
            println!("{name:32} {compiler:9} predicted {predicted:.3} s, saved {saved:.3} s{verdict}");
            is_within &= is_close;
        }
    }
    is_within
}

fn main() -> ExitCode {
    let has_passed = match std::env::args().nth(1).as_deref() {
        Some("cost") => cost(),
        Some("savings") => savings(),
        _ => {
            eprintln!("usage: profiler cost|savings");
            false
        }
    };
    ExitCode::from(u8::from(!has_passed))
}
