//! OMPD, through real gdb, on a library without symbols or debug information.

use omp_tests::*;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

static STRIPPED: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("stripped");
    Command::new("cp").args(["-RPT", "--remove-destination"]).args([&dist("lib"), &folder]).succeeds();
    Command::new("strip").args([folder.join("libomp.so"), folder.join("libompd.so")]).succeeds();
    folder
});

fn gdb(commands: &[&str], arguments: &[&Path]) -> String {
    let mut command = guarded("gdb");
    command.args(["-q", "-nx", "-batch", "-ex", &format!("set environment LD_LIBRARY_PATH={}", STRIPPED.display())]);
    // gdb's notices of new threads can land inside a line that the program is printing.
    command.args(["-ex", "set print thread-events off"]);
    command.args(commands.iter().flat_map(|line| ["-ex", line])).args(arguments);
    let Outcome { stdout, stderr, .. } = command.succeeds();
    assert!(!stderr.contains("Traceback") && !stderr.contains("Python Exception"), "{stderr}");
    stdout
}

fn script() -> String {
    format!("source {}", dist("share/ferromp/gdb/ferromp.py").display())
}

/// The kernel id, number, team size and level of each thread: as the program prints them, or as gdb does.
fn threads(output: &str, is_first_word: impl Fn(&str) -> bool) -> BTreeSet<Vec<u64>> {
    let numbers = |line: &str| line.split_whitespace().skip(1).map_while(|word| word.parse().ok()).collect::<Vec<_>>();
    output
        .lines()
        .filter(|line| line.split_whitespace().next().is_some_and(&is_first_word))
        .map(numbers)
        .filter(|row| row.len() == 4)
        .collect()
}

fn listed(output: &str) -> BTreeSet<Vec<u64>> {
    threads(output, |word| word.parse::<u32>().is_ok())
}

#[test]
fn gdb_shows_what_the_program_says_live_and_from_a_core() {
    for (compiler, name) in
        [("gcc", "debugging/stopped.c"), ("clang-22", "debugging/stopped.c"), ("gfortran", "debugging/stopped.f90")]
    {
        let (binary, folder) = (build(compiler, name, &["-g", "-O0"]), tempfile::tempdir().unwrap());
        let (core, script) = (folder.path().join("core"), script());
        let questions = [
            &script,
            "thread 1",
            "info omp threads",
            "info omp teams",
            "info omp tasks",
            "info omp icvs",
            "omp backtrace",
        ];
        let live = gdb(&[&["run", &format!("gcore {}", core.display())], &questions[..]].concat(), &[&binary]);
        let said = threads(&live, |word| word == "LWP");
        assert_eq!(said.len(), 4, "{live}");
        for output in [&live, &gdb(&questions, &[&binary, &core])] {
            let has =
                |parts: &[&str]| output.lines().filter(|line| parts.iter().all(|part| line.contains(part))).count();
            let at = |mark| format!(":{}", marked_line(name, mark));
            assert_eq!(listed(output), said, "{output}");
            assert_eq!(
                [
                    has(&["Level 0, size 1"]),
                    has(&["Level 1, size 2", &at("outer")]),
                    has(&["Level 2, size 3", &at("inner")])
                ],
                [1; 3],
                "{output}"
            );
            assert_eq!(
                [
                    has(&["explicit task"]),
                    has(&["#1 explicit task", &at("task")]),
                    has(&["#0 implicit task", &at("inner")])
                ],
                [2, 1, 3],
                "{output}"
            );
            assert_eq!(
                [has(&["run-sched-var", "guided,5"]), has(&["max-active-levels-var", " 2"])],
                [1, 1],
                "{output}"
            );
            let backtrace = output.split_once("def-allocator-var").unwrap().1;
            assert!(
                backtrace.contains("stand") && !backtrace.contains("GOMP_") && !backtrace.contains("__kmpc"),
                "{backtrace}"
            );
        }
    }
}

#[test]
fn gdb_lists_256_threads() {
    let output = gdb(
        &["run 255", &script(), "info omp threads", "info omp tasks"],
        &[&build("gcc", "debugging/stopped.c", &["-g", "-O0"])],
    );
    assert_eq!((listed(&output).len(), listed(&output)), (256, threads(&output, |word| word == "LWP")));
}

#[test]
fn llvms_plugin_works_unchanged() {
    let plugin = format!("source {LLVM}/share/gdb/python/ompd/__init__.py");
    let commands = [
        &plugin,
        "set environment OMP_DEBUG=enabled",
        "set environment OMP_NUM_THREADS=2,3,4,5",
        "ompd init",
        "continue",
        "thread 3",
        "ompd threads",
        "ompd parallel",
        "ompd icvs",
    ];
    let output = gdb(&commands, &[&build("clang-22", "debugging/stopped.c", &["-gdwarf-4", "-O0"])]);
    let words = output.split_whitespace().collect::<Vec<_>>().join(" ");
    for expected in [
        "Loaded OMPD lib successfully!",
        "Nesting Level 2: Team Size: 3",
        "Nesting Level 1: Team Size: 2",
        "run-sched-var task guided,5",
        "nthreads-var thread 4,5",
    ] {
        assert!(words.contains(expected), "{expected}: {output}");
    }
    assert_eq!(output.matches("is an OpenMP thread; state: ompt_state_work_parallel").count(), 4, "{output}");
}

#[test]
fn breakpoint_functions_are_passed_only_when_asked_for() {
    let names = [
        "thread_begin",
        "thread_end",
        "parallel_begin",
        "parallel_end",
        "task_begin",
        "task_end",
        "device_begin",
        "device_end",
    ];
    let probes = names.map(|name| format!("dprintf ompd_bp_{name},\"passed {name}\\n\""));
    let binary = build("gcc", "constructs/threadprivate.c", &[]);
    for (debug, expected) in [("enabled", [2, 2, 3, 3, 6, 6, 1, 1]), ("disabled", [0; 8])] {
        let setup = [
            "set breakpoint pending on",
            "set environment OMP_NUM_THREADS=2",
            &format!("set environment OMP_DEBUG={debug}"),
        ];
        let output = gdb(&[&setup[..], &probes.each_ref().map(String::as_str), &["run"]].concat(), &[&binary]);
        assert_eq!(names.map(|name| output.matches(&format!("passed {name}\n")).count()), expected, "{output}");
    }
}

#[test]
fn the_library_agrees_with_the_api_and_with_ompt_and_leaks_nothing() {
    let [include, library] = against_our_prefix();
    for compiler in compilers("c") {
        on_ferromp(build(compiler, "debugging/own_debugger.c", &[&include, &library, "-lompd"])).succeeds();
    }
}
