//! What real programs and real machines do to a runtime.

use omp_tests::*;
use std::path::PathBuf;
use std::process::Command;

#[test]
fn every_fault_is_absent() {
    for name in programs_in("faults") {
        for compiler in compilers(&name) {
            assert_eq!(on_ferromp(build(compiler, &name, &[])).succeeds().stderr, "", "{name} from {compiler}");
        }
    }
}

fn load(plugins: &[PathBuf]) -> String {
    on_ferromp(build("gcc", "abi/plugins.c", &["-fno-openmp"])).args(plugins).succeeds().stdout
}

fn plugins() -> Vec<PathBuf> {
    compilers("c").map(|compiler| build(compiler, "abi/plugins.c", &["-shared", "-fPIC"])).into()
}

#[test]
fn plugins_of_both_compilers_share_one_pool() {
    assert_eq!(load(&plugins()), format!("{} threads=3", ".".repeat(100)));
}

#[test]
fn plugins_load_when_static_thread_local_storage_is_used_up() {
    let ballast =
        |size| build("gcc", "abi/plugins.c", &["-shared", "-fPIC", "-fno-openmp", &format!("-DBALLAST={size}")]);
    let ballasts = [1024, 512, 256, 128, 64, 32, 16, 8, 4, 2, 1].map(ballast);
    assert_eq!(load(&[ballasts.into(), plugins()].concat()), format!("{} threads=3", ".".repeat(100)));
}

#[test]
fn two_copies_of_the_library_keep_apart() {
    // As Python wheels do: a copy under another name, which one plugin asks for.
    let folder = tempfile::tempdir().unwrap();
    let (copy, plugin) = (folder.path().join("libgomp-1a2b.so.1"), folder.path().join("plugin.so"));
    std::fs::copy(dist("lib/libomp.so"), &copy).and_then(|_| std::fs::copy(&plugins()[0], &plugin)).unwrap();
    Command::new("patchelf").args(["--set-soname", "libgomp-1a2b.so.1"]).arg(&copy).succeeds();
    Command::new("patchelf").args(["--replace-needed", "libgomp.so.1"]).args([&copy, &plugin]).succeeds();
    assert_eq!(load(&[plugin, plugins()[1].clone()]), format!("{} threads=5", ".".repeat(100)));
}

fn settings_under_a_memory_cap(settings: &[(&str, &str)]) -> Outcome {
    let binary = build("gcc", "abi/settings.c", &[]);
    on_ferromp("prlimit")
        .args(["--as=2000000000", "taskset", "-c", "0,1"])
        .arg(binary)
        .envs(settings.iter().copied())
        .succeeds()
}

#[test]
fn a_region_runs_with_the_threads_that_there_are() {
    let outcome = settings_under_a_memory_cap(&[("OMP_NUM_THREADS", "30"), ("OMP_STACKSIZE", "500M")]);
    assert!(outcome.stdout.starts_with("threads=4 "), "{outcome:?}");
    assert!(outcome.stderr.contains("cannot create a thread") && outcome.stderr.lines().count() == 1, "{outcome:?}");
}

#[test]
fn absurd_settings_get_one_message_and_the_default() {
    let default = settings_under_a_memory_cap(&[]).stdout;
    let absurd = [
        ("OMP_NUM_THREADS", "1000000"),
        ("OMP_NUM_THREADS", "four"),
        ("OMP_STACKSIZE", "1T"),
        ("OMP_PLACES", "{0}:1000000000:0"),
        ("OMP_SCHEDULE", "fastest"),
        ("KMP_AFFINITY", "tight"),
        ("OMP_TOOL", "maybe"),
    ];
    for (name, value) in absurd {
        let Outcome { stdout, stderr, .. } = settings_under_a_memory_cap(&[(name, value)]);
        assert_eq!((stdout, stderr.lines().count()), (default.clone(), 1), "{stderr}");
        assert!(stderr.starts_with(&format!("ferromp: {name}=\"{value}\"")) && stderr.contains("; use "), "{stderr}");
    }
}

#[test]
fn settings_take_effect() {
    let cases: [(&[(&str, &str)], &str); 6] = [
        (&[], "threads=2 schedule=2,1 levels=1 places=0 bind=0 0@0-1 1@0-1"),
        (&[("OMP_NUM_THREADS", " '3, 2'\r"), ("OMP_SCHEDULE", "Guided , 4")], "threads=3 schedule=3,4 levels=255"),
        (&[("OMP_PLACES", "{1},{0}"), ("OMP_PROC_BIND", "CLOSE")], "places=2 bind=3 0@1 1@0"),
        (&[("GOMP_CPU_AFFINITY", "1 1")], "0@1 1@1"),
        (&[("KMP_AFFINITY", "granularity=fine,proclist=[1,{0,1}],explicit")], "0@1 1@0-1"),
        (&[("OMP_NUM_THREADS", "9"), ("OMP_THREAD_LIMIT", "5")], "threads=5 "),
    ];
    for (settings, expected) in cases {
        let outcome = settings_under_a_memory_cap(settings);
        assert!(outcome.stdout.contains(expected) && outcome.stderr.is_empty(), "{settings:?}: {outcome:?}");
    }
    let narrow =
        on_ferromp("taskset").args(["-c", "1"]).arg(build("clang-22", "abi/settings.c", &[])).succeeds().stdout;
    assert_eq!(narrow, "threads=1 schedule=1,0 levels=1 places=0 bind=0 0@1 1@1");
}

#[test]
fn valgrind_finds_no_error_and_no_definite_leak() {
    let names = [
        "parallel.c",
        "tasks.c",
        "dependences.c",
        "task_reductions.c",
        "detach.c",
        "teams.c",
        "allocators.c",
        "cancel.c",
    ];
    for name in names.map(|name| format!("constructs/{name}")) {
        for compiler in compilers(&name) {
            let mut command = construct(on_ferromp("valgrind"), &name, "3");
            command.args([
                "-q",
                "--error-exitcode=9",
                "--leak-check=full",
                "--errors-for-leak-kinds=definite",
                "--show-leak-kinds=definite",
            ]);
            command.arg("--fair-sched=yes").arg(build(compiler, &name, &[])).succeeds();
        }
    }
}
