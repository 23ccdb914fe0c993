//! `ferromp profile` and `ferromp report`.

mod inside;
mod running;

use omp_tests::*;
use serde_json::{Value, json};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

const PLANTED: &str = "command/planted.c";
const INNOCENT: &str = "command/innocent.c";

fn ferromp(subcommand: &str) -> Command {
    let mut command = guarded(dist("bin/ferromp"));
    command.arg(subcommand).env("OMP_NUM_THREADS", "2");
    command
}

fn planted(compiler: &str) -> PathBuf {
    build(compiler, PLANTED, &["-g"])
}

fn read_json(path: impl AsRef<Path>) -> Value {
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

fn touchy() -> PathBuf {
    build("gcc", "command/touchy.c", &["-O2", "-g", "-Wl,-z,now"])
}

fn innocent() -> PathBuf {
    build("gcc", INNOCENT, &["-O2", "-g"])
}

fn profile(binary: &Path, argument: &str) -> (Outcome, Value) {
    let file = tempfile::NamedTempFile::new().unwrap();
    (ferromp("profile").arg("--json").arg(file.path()).arg(binary).arg(argument).outcome(), read_json(&file))
}

fn rows(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().unwrap().iter()
}

/// Whether a place's line ends with a comment that is `mark`. Compilers give a construct's call the line of the
/// directive, or of the statement that it governs.
fn is_at(place: &Value, mark: &str) -> bool {
    let (Some(file), Some(line)) = (place["file"].as_str(), place["line"].as_u64()) else { return false };
    let text = std::fs::read_to_string(file).unwrap_or_default();
    let is_marked = |line: &str| line.trim_end_matches(" */").ends_with(&format!(" {mark}"));
    text.lines().skip((line as usize).saturating_sub(2)).take(2).any(is_marked)
}

/// The findings about the program. That the machine is busy is often true while tests run.
fn faults(profile: &Value) -> Vec<&Value> {
    rows(&profile["processes"][0]["findings"]).filter(|finding| finding["fault"] != "too_few_cores").collect()
}

/// The report, if its findings are not the planted fault first, or for a fixed program none at all.
fn wrong_report(binary: &Path, is_fixed: bool) -> Option<String> {
    let (outcome, profile) = profile(binary, "");
    assert_eq!(outcome.status, Some(0), "{outcome:?}");
    let is_planted = |first: &Value| {
        is_at(&first["place"], first["fault"].as_str().unwrap())
            && outcome.stderr.contains(first["what"].as_str().unwrap())
    };
    let is_right = faults(&profile).first().map_or(is_fixed, |first| !is_fixed && is_planted(first));
    (!is_right).then_some(outcome.stderr)
}

fn check_corpus(compiler: &str, extension: &str) {
    let mut failures = String::new();
    for name in programs_in("command/corpus").into_iter().filter(|name| name.ends_with(extension)) {
        for (options, is_fixed) in [(&["-O2", "-g"][..], false), (&["-O2", "-g", "-DFIXED"], true)] {
            let binary = build(compiler, &name, options);
            // A hypervisor that takes a processor away leaves no trace in the guest, and can spoil one run.
            if let Some(report) = wrong_report(&binary, is_fixed).and_then(|_| wrong_report(&binary, is_fixed)) {
                failures += &format!("\n{name} {options:?}:{report}");
            }
        }
    }
    assert!(failures.is_empty(), "{failures}");
}

#[test]
fn the_corpus_from_gcc_gets_each_fault_and_line_and_no_other() {
    check_corpus("gcc", ".c");
}

#[test]
fn the_corpus_from_clang_gets_each_fault_and_line_and_no_other() {
    check_corpus("clang-22", ".c");
}

#[test]
fn the_corpus_from_gfortran_gets_each_fault_and_line_and_no_other() {
    check_corpus("gfortran", ".F90");
}

#[test]
fn a_region_from_flang_has_its_own_line() {
    let (_, profile) = profile(&build("flang-22", "command/corpus/rows.F90", &["-O2", "-g"]), "");
    let place = &profile["processes"][0]["regions"][0]["place"];
    assert!(place["line"].is_u64() && place["file"].as_str().unwrap().ends_with("rows.F90"), "{place}");
}

#[test]
fn regions_and_tasks_keep_their_own_lines_in_optimized_code() {
    for (name, table) in [("command/corpus/two_loops.c", "regions"), ("command/corpus/long_task.c", "tasks")] {
        let text = std::fs::read_to_string(source(name)).unwrap();
        let directive = if table == "tasks" { "#pragma omp task" } else { "#pragma omp parallel" };
        let expected: Vec<_> =
            (1..).zip(text.lines()).filter(|(_, line)| line.starts_with(directive)).map(|it| it.0).collect();
        for level in ["-O1", "-O2"] {
            let (outcome, profile) = profile(&build("gcc", name, &[level, "-g"]), "");
            let mut lines: Vec<_> =
                rows(&profile["processes"][0][table]).map(|row| row["place"]["line"].as_u64().unwrap()).collect();
            lines.sort();
            let is_near = |(line, directive): (&u64, &u64)| (*directive..=directive + 1).contains(line);
            assert!(lines.len() == 2 && lines.iter().zip(&expected).all(is_near), "{}", outcome.stderr);
        }
    }
}

#[test]
fn a_free_lock_is_counted_and_never_waited_for() {
    let (outcome, profile) = profile(&innocent(), "free_lock");
    let process = &profile["processes"][0];
    let lock = &process["locks"][0];
    assert_eq!(json!([lock["count"], lock["contended"], lock["wait_seconds"]]), json!([1_000_000, 0, 0.0]));
    assert!(faults(&profile).iter().all(|finding| finding["fault"] != "hot_lock"), "{}", outcome.stderr);
    assert!(process["overhead_seconds"].as_f64() > Some(0.0) && outcome.stderr.contains("measuring about"));
    // The locks and the sleep are between the two regions.
    let between = rows(&process["serial"]).find(|row| is_at(&row["after"], "even") && is_at(&row["before"], "even"));
    assert!(between.unwrap()["seconds"].as_f64() >= Some(0.1), "{}", outcome.stderr);
}

#[test]
fn threads_on_one_core_are_not_called_uneven() {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let allowed = status.split_once("Cpus_allowed_list:").unwrap().1.trim_start();
    let core = allowed.split(|letter: char| !letter.is_ascii_digit()).next().unwrap();
    let report = ferromp("profile").args(["taskset", "-c", core]).arg(innocent()).arg("even").succeeds().stderr;
    assert!(report.contains("1. Too few cores: 2 threads share the 1 that the affinity mask"), "{report}");
    assert!(!report.contains("schedule("), "{report}");
}

#[test]
fn a_parent_that_waits_is_not_told_to_go_parallel() {
    let (outcome, profile) = profile(&innocent(), "parent");
    let longest = &profile["processes"][0]["activities"][0];
    assert!(longest["kind"] == "blocked" && is_at(&longest["place"], "parent"), "{}", outcome.stderr);
    assert!(faults(&profile).is_empty(), "{}", outcome.stderr);
}

#[test]
fn sampling_goes_unnoticed_by_a_program_with_its_own_signals_and_stacks() {
    let stacks = ["small_stack", "guard_page", "tiny_signal_stack", "used_signal_stack"];
    for case in
        ["handler", "blocked", "sleeps", "cancel", "setuid", "exit_in_handler", "exec"].into_iter().chain(stacks)
    {
        let (outcome, profile) = profile(&touchy(), case);
        assert_eq!(outcome.status, Some(0), "{case}: {outcome:?}");
        if ["handler", "blocked", "setuid"].contains(&case) {
            let is_sampled = |it: &Value| it["kind"] == "computing" && it["place"]["line"].is_u64();
            assert!(rows(&profile["processes"][0]["activities"]).any(is_sampled), "{case}: {}", outcome.stderr);
        }
    }
}

#[test]
fn a_single_nowait_is_not_blamed_for_the_uneven_loop_after_it() {
    let (outcome, profile) = profile(&innocent(), "nowait");
    let kinds: Vec<_> = faults(&profile).into_iter().map(|finding| &finding["fault"]).collect();
    assert_eq!(kinds, ["imbalance"], "{}", outcome.stderr);
}

#[test]
fn sleeping_in_a_region_is_not_called_work() {
    let (outcome, profile) = profile(&innocent(), "asleep");
    let kinds: Vec<_> = faults(&profile).into_iter().map(|finding| &finding["fault"]).collect();
    assert!(kinds[0] == "blocking" && kinds[1..].iter().all(|&kind| kind == "imbalance"), "{}", outcome.stderr);
}

#[test]
fn work_in_master_is_a_serial_part() {
    for compiler in ["gcc", "clang-22"] {
        let (outcome, profile) = profile(&build(compiler, INNOCENT, &["-O2", "-g"]), "master");
        let found = faults(&profile);
        assert!(found.len() == 1 && found[0]["fault"] == "serial_part", "{}", outcome.stderr);
        assert!(is_at(&found[0]["place"], "master"), "{}", outcome.stderr);
    }
}

#[test]
fn a_single_is_blamed_for_its_body_and_not_for_uneven_work_before_it() {
    for compiler in ["gcc", "clang-22"] {
        for (case, fault) in [("short_single", "imbalance"), ("copyprivate", "serial_part")] {
            let (outcome, profile) = profile(&build(compiler, INNOCENT, &["-O2", "-g"]), case);
            let kinds: Vec<_> = faults(&profile).into_iter().map(|finding| &finding["fault"]).collect();
            assert_eq!(kinds, [fault], "{case} from {compiler}: {}", outcome.stderr);
        }
    }
}

#[test]
fn a_single_that_a_worker_runs_has_its_own_line() {
    let (outcome, profile) = profile(&innocent(), "worker_single");
    let single = rows(&profile["processes"][0]["waits"]).find(|wait| wait["kind"] == "single").expect(&outcome.stderr);
    assert_eq!(single["longest_line"]["line"], marked_line(INNOCENT, "worker_single"), "{}", outcome.stderr);
}

#[test]
fn a_long_region_with_a_false_if_clause_is_a_serial_part() {
    for compiler in ["gcc", "clang-22"] {
        let binary = build(compiler, INNOCENT, &["-O2", "-g"]);
        let (outcome, alone) = profile(&binary, "if_false");
        let found = faults(&alone);
        assert!(found.len() == 1 && found[0]["fault"] == "serial_part", "{}", outcome.stderr);
        assert!(is_at(&found[0]["place"], "if_false"), "{}", outcome.stderr);

        let short_or_nested = profile(&binary, "rightly_alone").0.stderr;
        let by_choice = ferromp("profile").env("OMP_NUM_THREADS", "1").arg(&binary).arg("if_false").succeeds().stderr;
        for report in [short_or_nested, by_choice] {
            assert!(!report.contains("runs on one thread"), "{report}");
        }
    }
}

#[test]
fn tiny_tasks_are_counted_exactly_and_a_long_one_among_them_keeps_its_time() {
    for compiler in ["gcc", "clang-22"] {
        let (outcome, profile) = profile(&build(compiler, INNOCENT, &["-O2", "-g"]), "tiny_tasks");
        let task = |mark| rows(&profile["processes"][0]["tasks"]).find(|it| is_at(&it["place"], mark));
        let [parent, child] = ["mostly_tiny", "child"].map(|mark| task(mark).expect(&outcome.stderr));
        assert_eq!([&parent["count"], &child["count"]], [3_000_000, 3000], "{}", outcome.stderr);
        assert!(parent["seconds"].as_f64() > Some(0.25), "{}", outcome.stderr);
    }
}

#[test]
fn a_wait_at_the_end_of_a_counted_task_has_the_line_of_that_task() {
    let (outcome, profile) = profile(&innocent(), "tiny_waits");
    let waits: Vec<_> = rows(&profile["processes"][0]["waits"]).filter(|it| it["kind"] == "taskwait").collect();
    assert!(waits.len() == 1 && is_at(&waits[0]["place"], "ends_in_wait"), "{}", outcome.stderr);
    assert_eq!(waits[0]["count"], 3000);
}

#[test]
fn after_exec_each_program_has_its_own_time() {
    let (outcome, profile) = profile(&innocent(), "exec");
    let regions: Vec<_> = rows(&profile["processes"]).map(|process| rows(&process["regions"]).count()).collect();
    assert_eq!(regions, [2, 1], "{}", outcome.stderr);
    let [first, second] = [0, 1].map(|index| profile["processes"][index]["cores"]["cpu_seconds"].as_f64().unwrap());
    assert!(first > 0.2 && second < first, "{}", outcome.stderr);
}

#[test]
fn a_page_does_not_replace_its_own_profile() {
    let (stored, copy) = (source("command/format-1.json"), tempfile::NamedTempFile::new().unwrap());
    std::fs::copy(&stored, &copy).unwrap();
    assert_eq!(ferromp("report").arg("--html").args([copy.path(), copy.path()]).outcome().status, Some(2));
    assert_eq!(read_json(&copy), read_json(stored));
}

#[test]
fn one_region_is_kept_apart_by_its_callers() {
    let (outcome, profile) = profile(&innocent(), "callers");
    let process = &profile["processes"][0];
    for mark in ["long_call", "short_call"] {
        assert!(rows(&process["regions"][0]["callers"]).any(|it| is_at(&it["place"], mark)), "{}", outcome.stderr);
        assert!(rows(&process["calls"]).any(|it| is_at(&it["place"], mark) && it["is_users"] == true));
    }
}

#[test]
fn python_gets_its_own_lines_and_no_blame_for_imports() {
    let (library, folder) = (build("gcc", "command/kernel.c", &["-shared", "-fPIC"]), tempfile::tempdir().unwrap());
    let slow = "import time\nwhile time.thread_time() < 2: pass\n";
    std::fs::write(folder.path().join("slow_module.py"), slow).unwrap();
    let mut command = ferromp("profile");
    command.args(["--json", "out.json", "python3"]).arg(source("command/callers.py")).arg(library);
    let report = command.current_dir(&folder).env("PYTHONPATH", folder.path()).succeeds().stderr;
    let profile = read_json(folder.path().join("out.json"));
    let process = &profile["processes"][0];
    for mark in ["first_call", "second_call"] {
        assert!(rows(&process["regions"][0]["callers"]).any(|it| is_at(&it["place"], mark)), "{report}");
    }
    let short = rows(&process["regions"]).find(|region| region["count"] == 100).unwrap();
    assert!(rows(&short["callers"]).any(|it| is_at(&it["place"], "short_call")), "{report}");
    assert!(
        rows(&process["activities"]).any(|it| it["kind"] == "importing") && !report.contains("Serial part"),
        "{report}"
    );
}

#[test]
fn a_rust_program_gets_its_own_lines() {
    let example = ["build", "-q", "-p", "omp-runtime", "--example", "quicksort"];
    // Line tables alone do not say which closure a function was made for.
    let options =
        ["--config", "profile.dev.package.omp-runtime.debug=true", "--target-dir", "target/test-rust-profile"];
    Command::new(env!("CARGO")).args(example).args(options).current_dir(workspace()).succeeds();
    let (outcome, profile) = profile(&workspace().join("target/test-rust-profile/debug/examples/quicksort"), "");
    for table in ["regions", "tasks"] {
        let file = profile["processes"][0][table][0]["place"]["file"].as_str();
        assert!(file.is_some_and(|file| file.ends_with("quicksort.rs")), "{}", outcome.stderr);
    }
}

#[test]
fn a_chain_of_tasks_has_its_path_and_its_arrows() {
    let (binary, folder) = (build("gcc", "command/corpus/chain.c", &["-O2", "-g"]), tempfile::tempdir().unwrap());
    ferromp("profile")
        .args(["--json", "out.json", "--trace", "trace.json"])
        .arg(binary)
        .current_dir(&folder)
        .succeeds();
    let profile = read_json(folder.path().join("out.json"));
    let part = &profile["processes"][0]["task_graphs"][0]["path"][0];
    assert_eq!(json!([part["depend"], part["variables"]]), json!(["inout", 1]));
    // If the thread that makes them is held up, the path reaches the first few through it.
    assert!(part["tasks"].as_u64() > Some(300), "{part}");

    let trace = read_json(folder.path().join("trace.json"));
    let tasks: Vec<_> = rows(&trace["traceEvents"]).filter(|event| event["cat"] == "task").collect();
    let is_in_a_task = |end: &&Value| {
        let number = |event: &Value, field: &str| event[field].as_f64().unwrap();
        let is_around = |task| (0.0..number(task, "dur")).contains(&(number(end, "ts") - number(task, "ts")));
        tasks.iter().any(|task| task["tid"] == end["tid"] && is_around(task))
    };
    let ends = |phase| rows(&trace["traceEvents"]).filter(|event| event["ph"] == phase).filter(is_in_a_task).count();
    assert_eq!((tasks.len(), ends("s"), ends("f")), (400, 399, 399));
}

#[test]
fn a_profile_outlasts_a_crash_a_signal_and_a_fork() {
    let runs = |profile: &Value| {
        let processes = profile["processes"].as_array().unwrap().iter();
        processes.map(|process| json!([process["regions"][0]["count"], process["ended_in_order"]])).collect::<Value>()
    };
    let (outcome, crashed) = profile(&planted("gcc"), "crash");
    assert_eq!((outcome.status, runs(&crashed)), (Some(139), json!([[1, false]])));
    assert_eq!(runs(&profile(&planted("clang-22"), "fork").1), json!([[2, true], [1, true]]));
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut command = Command::new(dist("bin/ferromp"));
    command.args(["profile", "--json"]).arg(file.path()).arg(planted("gcc")).arg("sleep");
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    Command::new("sh").args(["-c", &format!("kill {}", child.id())]).succeeds();
    let status = child.wait().unwrap();
    assert_eq!((status.code(), runs(&read_json(&file))), (Some(143), json!([[1, false]])));
}

#[test]
fn without_debug_information_a_profile_has_functions_and_offsets() {
    let place = &profile(&build("gcc", PLANTED, &["-O0"]), "").1["processes"][0]["regions"][0]["place"];
    assert!(
        place["function"].as_str().unwrap().starts_with("balanced")
            && place["offset"].is_u64()
            && place["line"].is_null(),
        "{place}"
    );
}

fn two_ranks(binding: &str, folder: &Path) -> Command {
    let mut command = guarded("mpirun");
    command.args(["--allow-run-as-root", "--oversubscribe", "--bind-to", binding, "-n", "2"]).current_dir(folder);
    command
}

#[test]
fn ranks_keep_their_binding_and_their_own_profiles() {
    let (binary, folder) = (build("mpicc", "command/ranks.c", &["-g"]), tempfile::tempdir().unwrap());
    let mut command = two_ranks("hwthread", folder.path());
    assert_eq!(
        command.arg(dist("bin/ferromp")).args(["profile", "--json", "out.json"]).arg(binary).succeeds().stdout,
        "total=499500 threads=1\n"
    );
    assert_ne!(
        read_json(folder.path().join("out.0.json"))["processes"][0]["pid"],
        read_json(folder.path().join("out.1.json"))["processes"][0]["pid"]
    );
}

#[test]
fn one_report_of_all_ranks_names_their_imbalance_and_does_not_blame_mpi() {
    let (binary, folder) = (build("mpicc", "command/uneven_ranks.c", &["-O2", "-g"]), tempfile::tempdir().unwrap());
    two_ranks("none", folder.path())
        .arg(dist("bin/ferromp"))
        .args(["profile", "--json", "out.json"])
        .arg(binary)
        .succeeds();
    let files = ["--json", "all.json", "out.1.json", "out.0.json"];
    let report = ferromp("report").args(files).current_dir(&folder).succeeds().stdout;
    let all = read_json(folder.path().join("all.json"));
    assert!(
        report.contains("1. Imbalance between ranks: rank 1 ") && is_at(&all["findings"][0]["place"], "rank_imbalance"),
        "{report}"
    );
    assert!(
        rows(&all["processes"][0]["activities"]).any(|it| it["kind"] == "mpi") && !report.contains("Serial part"),
        "{report}"
    );
}

#[test]
fn report_compares_a_profile_with_an_earlier_one() {
    let (name, folder) = ("command/corpus/critical.c", tempfile::tempdir().unwrap());
    for (file, options) in [("old.json", &["-O2", "-g"][..]), ("new.json", &["-O2", "-g", "-DFIXED"])] {
        ferromp("profile").args(["--json", file]).arg(build("gcc", name, options)).current_dir(&folder).succeeds();
    }
    let report = ferromp("report").args(["--before", "old.json", "new.json"]).current_dir(&folder).succeeds().stdout;
    assert!(report.contains("Gone: Hot lock") && report.matches("region at critical.c").count() == 1, "{report}");
}

/// Whether all that is in `part` is in `whole`, at the same position.
fn contains(whole: &Value, part: &Value) -> bool {
    match part {
        Value::Object(fields) => {
            fields.iter().all(|(name, field)| whole.get(name).is_some_and(|it| contains(it, field)))
        }
        Value::Array(items) => {
            rows(whole).count() == items.len() && rows(whole).zip(items).all(|(a, b)| contains(a, b))
        }
        _ => whole == part,
    }
}

#[test]
fn stored_profiles_of_formats_1_and_2_open_whole() {
    let again = tempfile::NamedTempFile::new().unwrap();
    for (name, words) in [("command/format-1.json", "1. Hot lock: "), ("command/format-2.json", "Dependence chain: ")] {
        let report = ferromp("report").arg("--json").args([again.path(), &source(name)]).succeeds().stdout;
        let mut expected = read_json(source(name));
        for process in rows(&expected["processes"]) {
            assert!(report.contains(words) && report.contains(&format!("Process {}", process["pid"])), "{report}");
        }
        expected["format_version"] = json!(3);
        assert!(contains(&read_json(&again), &expected));
    }
    std::fs::write(&again, r#"{"format_version": 99}"#).unwrap();
    assert!(ferromp("report").arg(again.path()).outcome().stderr.contains("format version 99"));
}

#[test]
fn a_mistyped_program_or_script_leaves_an_earlier_profile() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "earlier").unwrap();
    for words in [&["./typo"][..], &["sh", "./typo"]] {
        assert_ne!(ferromp("profile").arg("--json").arg(file.path()).args(words).outcome().status, Some(0));
        assert_eq!(std::fs::read_to_string(&file).unwrap(), "earlier");
    }
    let outcome = ferromp("profile").args(["--json", "/no/such/folder/out.json", "echo", "ran"]).outcome();
    assert_eq!((outcome.status, outcome.stdout.as_str()), (Some(2), ""));
}

/// Runs a script in a small file system of its own, with the command and the planted program as `$0` and `$1`.
fn on_a_disk_of(size: &str, script: &str) -> Outcome {
    let folder = tempfile::tempdir().unwrap();
    let script = format!("mount -t tmpfs -o size={size} small \"$2\" && cd \"$2\" && {script}");
    let mut command = guarded("unshare");
    command.args(["--map-root-user", "--mount", "sh", "-c", &script]);
    command.args([&dist("bin/ferromp"), &planted("gcc"), folder.path()]).outcome()
}

#[test]
fn a_full_temporary_folder_does_not_harm_the_program() {
    for size in ["4k", "100k", "600k", "1m"] {
        let outcome = on_a_disk_of(size, r#"TMPDIR=$PWD "$0" profile "$1" fine_tasks"#);
        assert!(outcome.status == Some(0) && outcome.stdout == "started\n", "{size}: {outcome:?}");
        assert_eq!(outcome.stderr.matches("the profile will be incomplete").count(), 1, "{size}: {outcome:?}");
    }
    let mut limited = guarded("sh");
    limited.args(["-c", r#"ulimit -f 8 && "$0" profile "$1""#]).arg(dist("bin/ferromp")).arg(planted("gcc"));
    assert_eq!(limited.succeeds().stdout, "started\n");
}

#[test]
fn a_full_disk_gives_a_message_and_leaves_an_earlier_profile() {
    let outcome = on_a_disk_of(
        "4k",
        r#"echo earlier >out.json; "$0" profile --json out.json "$1"; echo $?; ls -A; cat out.json"#,
    );
    assert!(
        outcome.stdout == "started\n2\nout.json\nearlier\n" && outcome.stderr.contains("No space left"),
        "{outcome:?}"
    );
    let outcome = ferromp("report").arg(source("command/format-1.json")).stdout(full_device()).outcome();
    assert!(outcome.status == Some(2) && outcome.stderr.contains("No space left"), "{outcome:?}");
}

fn full_device() -> Stdio {
    std::fs::File::create("/dev/full").unwrap().into()
}

#[test]
fn a_full_or_closed_standard_error_loses_neither_the_profile_nor_the_status() {
    for stderr in [full_device(), std::io::pipe().unwrap().1.into()] {
        let file = tempfile::NamedTempFile::new().unwrap();
        let mut command = ferromp("profile");
        command.arg("--json").arg(file.path()).arg(planted("gcc")).arg("status").stderr(stderr);
        assert_eq!(command.outcome().status, Some(7));
        assert_eq!(read_json(&file)["processes"][0]["regions"][0]["count"], 2);
    }
}

#[test]
fn a_batch_script_is_no_rank_but_a_task_of_srun_is() {
    let folder = tempfile::tempdir().unwrap();
    for (step, file) in [(None, "out.json"), (Some(("SLURM_STEP_NUM_TASKS", "4")), "out.0.json")] {
        let mut command = ferromp("profile");
        command.envs([("SLURM_PROCID", "0"), ("SLURM_NTASKS", "4")]).envs(step).current_dir(&folder);
        command.args(["--json", "out.json", "true"]).succeeds();
        assert!(folder.path().join(file).exists(), "{file}");
    }
}
