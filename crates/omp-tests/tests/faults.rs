//! What real programs and real machines do to a runtime, where that takes more than `programs.rs` does.

use omp_tests::*;
use std::path::PathBuf;
use std::process::Command;

type Settings<'a> = &'a [(&'a str, &'a str)];

/// The instructions that all threads spend on some work of `costs.c`. None of them spins.
fn instructions(compiler: &str, work: &str, number: &str) -> u64 {
    let mut command = on_ferromp("valgrind");
    command.args(["--tool=callgrind", "--instr-atstart=no", "--fair-sched=yes", "--callgrind-out-file=/dev/null"]);
    command.arg(build(compiler, "faults/costs.c", &[])).args([work, number]);
    let log = command.env("OMP_WAIT_POLICY", "passive").env("OMP_MAX_TASK_PRIORITY", "9").succeeds().stderr;
    let count = log.lines().find_map(|line| line.split_once("Collected : ")).expect(&log).1;
    count.parse().unwrap()
}

#[test]
fn small_teams_cost_no_more_after_a_large_one() {
    for compiler in compilers("c") {
        let after_small = instructions(compiler, "after_a_team_of", "4");
        // The count includes waiting, which only ever adds to it, so one low run is proof.
        let is_cheap = (0..5).any(|_| instructions(compiler, "after_a_team_of", "200") < 2 * after_small);
        assert!(is_cheap, "{compiler}: always more than twice {after_small} instructions");
    }
}

#[test]
fn priorities_cost_a_small_factor() {
    for compiler in compilers("c") {
        for work in ["urgent_parents", "urgent_tree"] {
            let [plain, urgent] = ["0", "9"].map(|priorities| instructions(compiler, work, priorities));
            assert!(urgent < 5 * plain, "{work} from {compiler}: {urgent} instructions against {plain}");
        }
    }
}

#[test]
fn constructors_and_destructors_of_plugins_may_use_every_construct() {
    for (compiler, runtime) in [("gcc", "libgomp.so.1"), ("clang-22", "libomp.so.5")] {
        let plugin = build(compiler, "faults/loader_lock.c", &["-shared", "-fPIC", "-DPLUGIN", "-Wl,-Bsymbolic"]);
        // The runtime comes with the plugin; is there but has not been used; has run a region.
        let hosts = [&["-fno-openmp"][..], &["-fno-openmp", "-Wl,--no-as-needed", "-l:libgomp.so.1"], &[]];
        for host in hosts.map(|options| build("gcc", "faults/loader_host.c", options)) {
            for part in parts_of("faults/loader_lock.c") {
                for moment in ["IN_CONSTRUCTOR", "IN_DESTRUCTOR"] {
                    let outcome = on_ferromp(&host).arg(&plugin).arg(runtime).env(moment, &part).succeeds();
                    assert_eq!((outcome.stdout.trim(), outcome.stderr.as_str()), (moment, ""), "{part}");
                }
            }
        }
    }
}

/// The processors of each member, for a program that `launcher` starts.
fn placement(compiler: &str, launcher: &[&str], threads: &str, settings: Settings) -> String {
    let mut command = on_ferromp(launcher[0]);
    command.args(&launcher[1..]).arg(build(compiler, "faults/placement.c", &[]));
    let outcome = command.env("OMP_NUM_THREADS", threads).envs(settings.iter().copied()).succeeds();
    assert_eq!(outcome.stderr, "", "{settings:?}");
    outcome.stdout.trim().into()
}

#[test]
fn likwid_pins_the_threads() {
    for compiler in compilers("c") {
        for _ in 0..3 {
            assert_eq!(placement(compiler, &["likwid-pin", "-q", "-c", "1,0"], "2", &[]), "1 0");
        }
    }
}

#[test]
fn intels_affinity_setting_places_threads_as_it_does_there() {
    let (places, bind) = (("OMP_PLACES", "{0},{1}"), ("OMP_PROC_BIND", "close"));
    let cases: [(&str, &str, Settings, &str); 8] = [
        ("0,1", "2", &[("KMP_AFFINITY", "disabled"), places], "0+1 0+1"),
        ("0,1", "2", &[("KMP_AFFINITY", "none"), places, bind], "0+1 0+1"),
        ("0,1", "2", &[("KMP_AFFINITY", "disabled"), ("GOMP_CPU_AFFINITY", "1 0")], "0+1 0+1"),
        ("0,1", "4", &[("KMP_AFFINITY", "granularity=fine,compact")], "0 1 0 1"),
        ("0,1", "5", &[("KMP_AFFINITY", "granularity=fine,scatter")], "0 1 0 1 0"),
        ("0,1", "4", &[("KMP_AFFINITY", "granularity=fine,proclist=[1,0],explicit")], "1 0 1 0"),
        ("1", "2", &[("KMP_AFFINITY", "respect,granularity=fine,compact")], "1 1"),
        ("1", "2", &[("KMP_AFFINITY", "norespect,granularity=fine,proclist=[0,1],explicit")], "0 1"),
    ];
    for (mask, threads, settings, expected) in cases {
        assert_eq!(placement("clang-22", &["taskset", "-c", mask], threads, settings), expected, "{settings:?}");
    }
    let compact = [("KMP_AFFINITY", "norespect,granularity=fine,compact")];
    assert_eq!(placement("clang-22", &["taskset", "-c", "1"], "1", &compact), "0");
}

/// The masks that a program's threads ask for, as strace prints them.
fn mask_requests(settings: Settings) -> Vec<String> {
    let mut command = on_ferromp("strace");
    command.args(["-f", "-qq", "--seccomp-bpf", "-e", "trace=sched_setaffinity"]);
    command.arg(build("gcc", "constructs/barrier.c", &[])).env("OMP_NUM_THREADS", "8");
    let trace = command.envs(settings.iter().copied()).succeeds().stderr;
    trace.lines().filter(|line| line.contains("sched_setaffinity(")).map(String::from).collect()
}

#[test]
fn no_thread_asks_for_a_mask_when_affinity_is_disabled() {
    assert_eq!(mask_requests(&[("KMP_AFFINITY", "disabled"), ("OMP_PROC_BIND", "true")]), [""; 0]);
}

#[test]
fn large_thread_local_data_takes_nothing_from_the_stack() {
    for compiler in compilers("c") {
        let name = "faults/large_thread_locals.c";
        let library = build(compiler, name, &["-DMEGABYTES=20", "-shared", "-fPIC"]).display().to_string();
        for options in [&["-DMEGABYTES=3"][..], &["-DMEGABYTES=40"], &["-Wl,--no-as-needed", &library]] {
            let binary = build(compiler, name, options);
            assert_eq!(on_ferromp(&binary).succeeds().stderr, "");
            assert_eq!(on_ferromp(&binary).env("OMP_STACKSIZE", "4M").succeeds().stderr, "");
        }
    }
}

#[test]
fn kmp_set_defaults_keeps_what_the_program_has_set() {
    assert_eq!(on_ferromp(build("clang-22", "faults/set_defaults.c", &[])).succeeds().stderr, "");
}

#[test]
fn a_tools_questions_allocate_nothing_in_a_signal_handler() {
    let [include, _] = against_our_prefix();
    let binary = build("gcc", "faults/inquiries_in_a_handler.c", &["-fno-openmp", "-rdynamic", &include]);
    on_ferromp(&binary).succeeds();
    on_ferromp(&binary).env("GLIBC_TUNABLES", "glibc.rtld.optional_static_tls=0").succeeds();
}

/// The default team size of a process on two processors, whose view of its control groups is made up. A hierarchy with
/// the given root and type is mounted in an unusual place, and holds `files`.
fn threads_in_made_up_group(membership: &str, root: &str, file_system: &str, files: &[(&str, &str)]) -> String {
    let folder = tempfile::tempdir().unwrap();
    let mount = folder.path().join("control groups");
    let escaped = mount.display().to_string().replace(' ', "\\040");
    let mounts =
        format!("20 1 8:1 / / rw - ext4 /dev/sda1 rw\n30 20 0:30 {root} {escaped} rw shared:9 - {file_system}\n");
    std::fs::create_dir_all(mount.join("job")).unwrap();
    for (name, text) in [("../cgroup", membership), ("../mountinfo", &mounts)].iter().chain(files) {
        std::fs::write(mount.join(name), text).unwrap();
    }
    let script = "for file in cgroup mountinfo; do mount --bind $file /proc/$$/$file || exit; done; exec \"$0\"";
    let mut command = on_ferromp("taskset");
    command.args(["-c", "0,1", "unshare", "--map-root-user", "--mount", "sh", "-c", script]);
    let output = command.arg(build("gcc", "abi/settings.c", &[])).current_dir(&folder).succeeds().stdout;
    output.split(' ').next().unwrap().into()
}

#[test]
fn a_quota_is_found_wherever_its_hierarchy_is_mounted() {
    let (version_1, version_2) = ("cgroup cgroup rw,cpu,cpuacct", "cgroup2 cgroup2 rw");
    let one_core = [("job/cpu.max", "100000 100000\n")];
    assert_eq!(threads_in_made_up_group("0::/job\n", "/", version_2, &[("job/cpu.max", "max 100000\n")]), "threads=2");
    assert_eq!(threads_in_made_up_group("0::/job\n", "/", version_2, &one_core), "threads=1");
    assert_eq!(threads_in_made_up_group("0::/pod/job\n", "/pod", version_2, &one_core), "threads=1");
    let one_core = [("job/cpu.cfs_quota_us", "50000\n"), ("job/cpu.cfs_period_us", "100000\n")];
    assert_eq!(threads_in_made_up_group("4:cpu,cpuacct:/job\n0::/\n", "/", version_1, &one_core), "threads=1");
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
