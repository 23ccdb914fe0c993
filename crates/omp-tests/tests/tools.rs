//! OMPT, with tools of our own and with LLVM's.

use omp_tests::*;
use std::process::Command;

/// The checker's counts of events, regions and samples.
fn counts(outcome: &Outcome) -> Vec<u64> {
    let line = outcome
        .stdout
        .lines()
        .find(|line| line.starts_with("checked"))
        .unwrap_or_else(|| panic!("no tool ran: {outcome:?}"));
    line.split(' ').filter_map(|word| word.parse().ok()).collect()
}

fn over_the_corpus(sizes: &[&str], settings: &[(&str, &str)]) -> u64 {
    let (checker, mut samples) = (build_library("gcc", "tools/checker.c"), 0);
    for name in programs_in("constructs") {
        for (compiler, threads) in
            compilers(&name).into_iter().flat_map(|compiler| sizes.iter().map(move |size| (compiler, size)))
        {
            let mut command = construct(on_ferromp(build(compiler, &name, &[])), &name, threads);
            let counts = counts(&command.env("OMP_TOOL_LIBRARIES", &checker).envs(settings.iter().copied()).succeeds());
            assert!(counts[0] >= 4 && counts[1] > 0, "{name}: {counts:?}");
            samples += counts[2];
        }
    }
    samples
}

#[test]
fn events_nest_and_pair_and_point_into_the_program() {
    assert_eq!(over_the_corpus(&TEAM_SIZES, &[]), 0);
}

#[test]
fn inquiries_survive_a_timer_signal() {
    assert!(over_the_corpus(&["2", "5"], &[("SAMPLE", "1")]) > 100);
}

#[test]
fn each_reduction_method_reports_its_barriers() {
    for method in ["critical", "atomic", "tree"] {
        let mut command = construct(on_ferromp(build("clang-22", "constructs/reductions.c", &[])), "", "3");
        let outcome = command
            .env("KMP_FORCE_REDUCTION", method)
            .env("OMP_TOOL_LIBRARIES", build_library("gcc", "tools/checker.c"))
            .succeeds();
        assert_eq!(counts(&outcome)[1], 101);
    }
}

#[test]
fn a_tool_starts_once_and_ends_once() {
    let [include, library] = against_our_prefix();
    let cases = [
        ("OMP_TOOL", " Enabled ", "searches=1 starts=1 answer=42 regions=5 blocks=3 ends=1"),
        ("DECLINE", "1", "searches=1 starts=1 answer=-2 regions=0 blocks=0 ends=0"),
        ("OMP_TOOL", "DISABLED", "searches=0 starts=0 answer=-2 regions=0 blocks=0 ends=0"),
    ];
    for compiler in compilers("c") {
        for (name, value, expected) in cases {
            let binary = build(compiler, "tools/lifecycle.c", &[&include, &library, "-w"]);
            assert_eq!(on_ferromp(binary).env(name, value).succeeds().stdout, expected, "{compiler}");
        }
    }
}

#[test]
fn the_search_goes_through_the_list_and_is_logged() {
    let checker = build_library("gcc", "tools/checker.c");
    let mut command = on_ferromp(build("gcc", "constructs/barrier.c", &[]));
    let outcome = command
        .env("OMP_TOOL_LIBRARIES", format!("missing.so:libm.so.6:{}", checker.display()))
        .env("OMP_TOOL_VERBOSE_INIT", "stderr")
        .succeeds();
    let log: Vec<_> = outcome.stderr.lines().collect();
    assert_eq!(
        (log.len(), log[0], log[2]),
        (4, "tool search: the process: offers no tool", "tool search: libm.so.6: has no ompt_start_tool")
    );
    assert!(log[3].ends_with("its tool attaches") && counts(&outcome)[1] == 1);
}

#[test]
fn archer_finds_the_races_and_no_others() {
    let binary = build("clang-22", "tools/races.c", &["-g", "-fsanitize=thread"]);
    let archer = || {
        // ThreadSanitizer needs a smaller address space than some kernels randomize over.
        let mut command = on_ferromp("setarch");
        command.arg("-R").arg(&binary).env("OMP_TOOL_LIBRARIES", format!("{LLVM}/lib/libarcher.so"));
        command.env("TSAN_OPTIONS", "ignore_noninstrumented_modules=1");
        command
    };
    assert_eq!(archer().succeeds().stderr, "");
    for race in ["0", "1", "2"] {
        assert!(archer().arg(race).outcome().stderr.contains("ThreadSanitizer: data race"), "race {race} was missed");
    }
}

#[test]
fn two_tools_run_at_once_through_llvms_multiplexer() {
    let first = build("clang-22", "tools/multiplexer.c", &["-shared", "-fPIC", "-w"]);
    let mut command = on_ferromp(build("gcc", "constructs/reductions.c", &[]));
    let outcome = command
        .env("OMP_TOOL_LIBRARIES", first)
        .env("SECOND_TOOL", build_library("gcc", "../../../benches/programs/empty_tool.c"))
        .env("EMPTY_TOOL_SPEAKS", "1")
        .succeeds();
    assert!(
        outcome.stdout.contains("counted 101 regions") && outcome.stdout.contains("the empty tool ends"),
        "{outcome:?}"
    );
}

#[test]
fn a_real_tool_attaches_to_a_foreign_runtime() {
    let folder = tempfile::tempdir().unwrap();
    let mut command = Command::new(env!("CARGO"));
    command.args(["run", "-q", "-p", "ompt", "--example", "tiny_runtime"]).current_dir(workspace());
    let outcome = command
        .env("OMP_TOOL_LIBRARIES", dist("lib/libferromp_profiler.so"))
        .env("FERROMP_PROFILE_DIR", folder.path())
        .succeeds();
    assert_eq!(outcome.stdout, "sum 6, tool attached: true\n");
    assert!(folder.path().read_dir().unwrap().any(|entry| entry.unwrap().path().extension().unwrap() == "recording"));
}
