//! The runtime on Debian's own kernels, which `cargo xtask guest` boots. Each part of a program is a test of its own.

use libtest_mimic::{Arguments, Trial};
use omp_tests::*;
use std::process::Command;
use std::sync::{Arc, LazyLock};

/// Boots once, when the first of `parts` is wanted, and runs them all.
fn trials_in_guest(kernel: &'static str, shape: &'static str, name: &'static str, parts: Vec<String>) -> Vec<Trial> {
    let script =
        format!("for part in {}; do timeout 100 ./* $part; echo \"$part ends with $?\"; done", parts.join(" "));
    let output = Arc::new(LazyLock::new(move || {
        let mut command = Command::new(env!("CARGO"));
        command.args(["xtask", "guest", "--kernel", kernel]).args(shape.split_whitespace());
        command.arg("--with").arg(build("gcc", name, &[])).arg(script).current_dir(workspace()).succeeds().stdout
    }));
    let trial = |part: String| {
        let output = Arc::clone(&output);
        Trial::test(format!("linux_{kernel}::{part}"), move || {
            assert!(output.contains(&format!("{part} ends with 0\n")), "{}", **output);
            Ok(())
        })
    };
    parts.into_iter().map(trial).collect()
}

fn trial_on_this_kernel(name: &'static str, part: String) -> Trial {
    Trial::test(format!("this_kernel::{part}"), move || {
        on_ferromp(build("gcc", name, &[])).arg(part).succeeds();
        Ok(())
    })
}

fn main() -> std::process::ExitCode {
    let (machine, cliffs, shape) = ("kernels/machine.c", "kernels/cliffs.c", "--sockets 2 --cores 4 --threads 2");
    // A controller belongs to one version of control groups at a time.
    let (version_1, others) = parts_of(machine).into_iter().partition(|part| part == "quota_of_version_1");
    let trials = [
        trials_in_guest("6.1", shape, machine, version_1),
        trials_in_guest("6.12", shape, machine, others),
        trials_in_guest("6.1", "", cliffs, parts_of(cliffs)),
        trials_in_guest("6.12", "", cliffs, parts_of(cliffs)),
        parts_of(cliffs).into_iter().map(|part| trial_on_this_kernel(cliffs, part)).collect(),
    ];
    // One test's busy loops would count against the next.
    let arguments = Arguments { test_threads: Some(1), ..Arguments::from_args() };
    libtest_mimic::run(&arguments, trials.into_iter().flatten().collect()).exit_code()
}
