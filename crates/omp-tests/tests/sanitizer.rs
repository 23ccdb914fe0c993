//! Programs that are built with ThreadSanitizer, and run with no other tool or option.

use omp_tests::*;
use std::path::{Path, PathBuf};
use std::process::Command;

const PAIRS: &str = "sanitizer/pairs.c";
const RACE: &str = "WARNING: ThreadSanitizer: data race";

/// flang has no `-fsanitize=thread`.
fn sanitizing_compilers(name: &str) -> impl Iterator<Item = &'static str> {
    compilers(name).into_iter().filter(|compiler| !compiler.starts_with("flang"))
}

fn sanitized(compiler: &str, name: &str, options: &[&str]) -> PathBuf {
    build(compiler, name, &[&["-g", "-fsanitize=thread"], options].concat())
}

fn run(binary: &Path) -> Command {
    // ThreadSanitizer needs a smaller address space than some kernels randomize over.
    let mut command = on_ferromp("setarch");
    command.arg("-R").arg(binary).env_remove("TSAN_OPTIONS");
    command
}

#[track_caller]
fn assert_clean(command: &mut Command) -> Outcome {
    let outcome = command.succeeds();
    assert_eq!(outcome.stderr, "", "{command:?}");
    outcome
}

/// Gives the reports, which are all of `shared`.
#[track_caller]
fn assert_racy(command: &mut Command) -> String {
    let Outcome { status, stderr, .. } = command.outcome();
    let races = stderr.matches(RACE).count();
    assert!(status == Some(66) && races > 0, "{command:?} gave {status:?}\n{stderr}");
    assert_eq!(stderr.matches("Location is global 'shared'").count(), races, "{command:?}\n{stderr}");
    stderr
}

fn check_pairs(binary: &Path) {
    let names = run(binary).succeeds().stdout;
    assert!(names.lines().count() > 20);
    for name in names.lines() {
        assert_clean(run(binary).args([name, "mended"]));
        assert_racy(run(binary).args([name, "racy"]));
    }
}

#[test]
fn each_race_is_found_and_its_mended_twin_is_clean_from_gcc() {
    check_pairs(&sanitized("gcc", PAIRS, &[]));
}

#[test]
fn each_race_is_found_and_its_mended_twin_is_clean_from_clang() {
    check_pairs(&sanitized("clang-22", PAIRS, &[]));
}

#[test]
fn a_fortran_race_is_found_and_its_mended_twin_is_clean() {
    let (name, binary) = ("sanitizer/pair.f90", sanitized("gfortran", "sanitizer/pair.f90", &[]));
    assert_clean(run(&binary).arg("mended"));
    let report = run(&binary).outcome().stderr;
    assert!(
        report.contains(RACE) && report.contains(&format!("pair.f90:{}", marked_line(name, "touched"))),
        "{report}"
    );
}

#[test]
fn a_race_is_not_crowded_out_by_accesses_to_a_neighbour() {
    for compiler in compilers("c") {
        let binary = sanitized(compiler, "sanitizer/neighbours.c", &[]);
        for stores in ["0", "1", "2", "3"] {
            assert!(run(&binary).arg(stores).outcome().stderr.contains(RACE), "{compiler}, {stores}");
        }
        assert_clean(run(&binary).args(["0", "mended"]));
    }
}

#[test]
fn flushes_count_in_a_library_that_is_loaded_later() {
    let [program, library] =
        [&[][..], &["-shared", "-fPIC"]].map(|options| sanitized("gcc", "sanitizer/late.c", options));
    assert_clean(run(&program).arg(&library).arg("mended"));
    assert_racy(run(&program).arg(&library));
}

#[test]
fn a_report_shows_where_each_task_was_made() {
    for compiler in compilers(PAIRS) {
        let report = assert_racy(run(&sanitized(compiler, PAIRS, &[])).args(["siblings", "racy"]));
        let accesses: String = report.split("\n\n").take(2).collect();
        for mark in ["touched", "made first", "made second"] {
            // gcc gives the call that makes a task the line of the statement before.
            let line = marked_line(PAIRS, mark);
            assert!((line - 1..=line).any(|line| accesses.contains(&format!("pairs.c:{line}"))), "{mark}: {report}");
        }
    }
}

#[test]
fn every_construct_runs_clean() {
    for name in programs_in("constructs") {
        for compiler in sanitizing_compilers(&name) {
            // With optimization, clang reads the variables of sections that other threads run.
            let binary = sanitized(compiler, &name, if name.ends_with("single.c") { &["-O0"] } else { &[] });
            for threads in ["1", "3"] {
                assert_clean(&mut construct(run(&binary), &name, threads));
            }
        }
    }
}

#[test]
fn random_programs_run_clean() {
    let mut others = programs_in("random");
    others.retain(|name| name.ends_with(".c") && name != "random/main.c");
    let others: Vec<_> = others.iter().map(|name| source(name).display().to_string()).collect();
    for compiler in compilers("c") {
        let binary = sanitized(compiler, "random/main.c", &others.iter().map(String::as_str).collect::<Vec<_>>());
        // The sanitizer has threads and memory of its own.
        let arguments = ["--count", "12", "--without", "bounds"];
        assert_clean(run(&binary).args(arguments).env("OMP_CANCELLATION", "true"));
    }
}

#[test]
fn a_users_tool_runs_beside_it() {
    let checker = build_library("gcc", "tools/checker.c");
    for compiler in compilers(PAIRS) {
        let with_checker = |version| {
            let mut command = run(&sanitized(compiler, PAIRS, &[]));
            command.args(["dependences", version]).env("OMP_TOOL_LIBRARIES", &checker);
            command
        };
        assert!(assert_clean(&mut with_checker("mended")).stdout.starts_with("checked"));
        assert_racy(&mut with_checker("racy"));
    }
}

#[test]
fn it_outlasts_a_users_tool() {
    let [include, library] = against_our_prefix();
    let binary = sanitized("gcc", "tools/lifecycle.c", &[&include, &library, "-w"]);
    assert_eq!(assert_clean(&mut run(&binary)).stdout, "searches=1 starts=1 answer=42 regions=5 blocks=3 ends=1");
}

/// Archer orders whatever one thread runs.
#[test]
fn a_user_who_names_archer_gets_archer_alone() {
    let mut command = run(&sanitized("clang-22", PAIRS, &[]));
    command.args(["siblings", "racy"]).env("OMP_TOOL_LIBRARIES", format!("{LLVM}/lib/libarcher.so"));
    assert_clean(command.env("TSAN_OPTIONS", "ignore_noninstrumented_modules=1"));
}

#[test]
fn a_user_whose_archer_does_not_load_is_told() {
    let mut command = run(&sanitized("clang-22", PAIRS, &[]));
    let report = assert_racy(command.args(["siblings", "racy"]).env("OMP_TOOL_LIBRARIES", "/absent/libarcher.so"));
    assert!(report.contains("names Archer, which has not attached"), "{report}");
}

#[test]
fn omp_tool_switches_it_off() {
    let mut command = run(&sanitized("gcc", PAIRS, &[]));
    assert!(command.args(["critical", "mended"]).env("OMP_TOOL", "disabled").outcome().stderr.contains(RACE));
}
