//! The programs that check themselves, from GCC and from LLVM. Each is a test of its own, and so is each of its parts:
//! `cargo test -p omp-tests --test programs faults::fork::gcc`.

use libtest_mimic::{Arguments, Trial};
use omp_tests::*;
use std::path::Path;

type Settings = &'static [(&'static str, &'static str)];

/// A further way to run programs: its name, theirs, and the settings.
type Variant = (&'static str, &'static [&'static str], Settings);

const CONSTRUCT_VARIANTS: &[Variant] = &[
    (
        "passive",
        &["barrier", "ordered", "reductions", "tasks", "dependences", "locks", "parallel"],
        &[("OMP_WAIT_POLICY", "passive")],
    ),
    ("critical", &["reductions"], &[("KMP_FORCE_REDUCTION", "critical")]),
    ("atomic", &["reductions"], &[("KMP_FORCE_REDUCTION", "atomic")]),
    ("tree", &["reductions"], &[("KMP_FORCE_REDUCTION", "tree")]),
    ("deterministic", &["reductions"], &[("KMP_DETERMINISTIC_REDUCTION", "true")]),
];

const FAULT_VARIANTS: &[Variant] = &[
    ("deterministic", &["repeatable_sum"], &[("KMP_DETERMINISTIC_REDUCTION", "true")]),
    ("no_tool", &["asking_anywhere"], &[("OMP_TOOL", "disabled"), ("OMP_TOOL_LIBRARIES", "")]),
    ("affinity_disabled", &["foreign_pins"], &[("KMP_AFFINITY", "disabled"), ("OMP_PLACES", "threads")]),
];

/// What programs of `faults/` need.
const FAULT_SETTINGS: &[(&str, Settings)] = &[
    ("cancelled_copyprivate", &[("OMP_CANCELLATION", "true")]),
    ("deep_stacks", &[("OMP_MAX_TASK_PRIORITY", "2")]),
    ("ordered_loops", &[("OMP_CANCELLATION", "true")]),
    ("relays", &[("OMP_MAX_TASK_PRIORITY", "2")]),
    ("worker_pool", &[("OMP_THREAD_LIMIT", "24")]),
];

/// Programs of `faults/` that `faults.rs` builds or runs in ways of their own.
const RUN_ELSEWHERE: &[&str] = &[
    "costs",
    "inquiries_in_a_handler",
    "large_thread_locals",
    "loader_host",
    "loader_lock",
    "placement",
    "set_defaults",
];

fn stem(name: &str) -> &str {
    Path::new(name).file_stem().and_then(|stem| stem.to_str()).unwrap()
}

/// The plain way to run a program, and its variants, each with the end of its test's name.
fn variants(name: &str, table: &[Variant]) -> Vec<(String, Settings)> {
    let listed = table.iter().filter(|(_, programs, _)| programs.contains(&stem(name)));
    [(String::new(), &[][..])].into_iter().chain(listed.map(|&(variant, _, it)| (format!("::{variant}"), it))).collect()
}

/// The argument for each run of a program.
fn parts(name: &str) -> Vec<Option<String>> {
    let parts: Vec<_> = parts_of(name).into_iter().map(Some).collect();
    if parts.is_empty() { vec![None] } else { parts }
}

fn trial(name: String, run: impl FnOnce() + Send + 'static) -> Trial {
    Trial::test(name, || {
        run();
        Ok(())
    })
}

fn construct_trials(name: String) -> Vec<Trial> {
    let mut trials = Vec::new();
    for compiler in compilers(&name) {
        for (variant, settings) in variants(&name, CONSTRUCT_VARIANTS) {
            let name = name.clone();
            trials.push(trial(format!("constructs::{}::{compiler}{variant}", stem(&name)), move || {
                for threads in TEAM_SIZES {
                    let mut command = construct(on_ferromp(build(compiler, &name, &[])), &name, threads);
                    assert_eq!(command.envs(settings.iter().copied()).succeeds().stderr, "", "{threads} threads");
                }
            }));
        }
    }
    trials
}

fn fault_trials(name: String) -> Vec<Trial> {
    let needed = FAULT_SETTINGS.iter().find(|(program, _)| *program == stem(&name)).map_or(&[][..], |it| it.1);
    let mut trials = Vec::new();
    for part in parts(&name) {
        let title = part.iter().fold(format!("faults::{}", stem(&name)), |program, part| format!("{program}::{part}"));
        for compiler in compilers(&name) {
            for (variant, settings) in variants(&name, FAULT_VARIANTS) {
                let (name, part) = (name.clone(), part.clone());
                trials.push(trial(format!("{title}::{compiler}{variant}"), move || {
                    let mut command = on_ferromp(build(compiler, &name, &[]));
                    assert_eq!(command.args(part).envs(needed.iter().chain(settings).copied()).succeeds().stderr, "");
                }));
            }
        }
    }
    trials
}

fn main() -> std::process::ExitCode {
    let is_plain = |name: &String| !name.ends_with(".h") && !RUN_ELSEWHERE.contains(&stem(name));
    let constructs = programs_in("constructs").into_iter().flat_map(construct_trials);
    let faults = programs_in("faults").into_iter().filter(is_plain).flat_map(fault_trials);
    libtest_mimic::run(&Arguments::from_args(), constructs.chain(faults).collect()).exit_code()
}
