//! Random programs that combine every construct. `programs/random/main.c` tells how to run them for longer.

use omp_tests::*;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

const PROGRAMS_IN_A_RUN: u32 = 60;

const SETTINGS: [&[(&str, &str)]; 4] = [
    &[],
    &[("OMP_CANCELLATION", "true"), ("OMP_MAX_TASK_PRIORITY", "2")],
    &[("OMP_THREAD_LIMIT", "7"), ("OMP_MAX_TASK_PRIORITY", "1")],
    &[("OMP_WAIT_POLICY", "passive"), ("OMP_MAX_TASK_PRIORITY", "2")],
];

/// The runtime takes other paths for a large team that has a core for each member.
const MANY_CORES: &[(&str, &str)] = &[("FERROMP_CORES", "16")];

/// The folder of a library that asserts the rules of a task's life.
fn checked_library() -> &'static Path {
    static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
        Command::new(env!("CARGO")).args(["xtask", "dist", "--checked"]).current_dir(workspace()).succeeds();
        workspace().join("target/dist-checked/lib")
    });
    &FOLDER
}

fn random_program(compiler: &str) -> PathBuf {
    let mut names = programs_in("random");
    names.retain(|name| name.ends_with(".c") && name != "random/main.c");
    let others: Vec<_> = names.iter().map(|name| source(name).display().to_string()).collect();
    build(compiler, "random/main.c", &others.iter().map(String::as_str).collect::<Vec<_>>())
}

/// A failing run leaves its evidence in `folder`.
fn random_command(compiler: &str, folder: &Path) -> Command {
    let mut command = guarded(random_program(compiler));
    command.env("PATH", format!("{}:{}", dist("bin").display(), std::env::var("PATH").unwrap()));
    command.arg("--keep").arg(folder);
    command
}

/// Each run has seeds of its own, from `first` on.
fn run_under_all_settings(library: &Path, machine: &[(&str, &str)], mut first: u32) {
    for compiler in compilers("c") {
        for settings in SETTINGS {
            let mut command = random_command(compiler, &workspace().join("target/random-faults"));
            command.env("LD_LIBRARY_PATH", library).envs(settings.iter().chain(machine).copied());
            command.args(["--first", &first.to_string(), "--count", &PROGRAMS_IN_A_RUN.to_string()]);
            let outcome = command.succeeds();
            assert!(outcome.stdout.starts_with(&format!("{PROGRAMS_IN_A_RUN} programs passed")), "{outcome:?}");
            first += PROGRAMS_IN_A_RUN;
        }
    }
}

#[test]
fn random_programs_pass() {
    run_under_all_settings(&dist("lib"), &[], 0);
}

#[test]
fn random_programs_pass_as_if_on_many_cores() {
    run_under_all_settings(&dist("lib"), MANY_CORES, 1000);
}

#[test]
fn random_programs_break_no_assertion() {
    run_under_all_settings(checked_library(), &[], 2000);
}

#[test]
fn random_programs_break_no_assertion_as_if_on_many_cores() {
    run_under_all_settings(checked_library(), MANY_CORES, 3000);
}
