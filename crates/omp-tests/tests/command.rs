//! The `ferromp` command.

use omp_tests::*;
use serde_json::{Value, json};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

const PLANTED: &str = "command/planted.c";

fn ferromp(subcommand: &str) -> Command {
    let mut command = guarded(dist("bin/ferromp"));
    command.arg(subcommand);
    command
}

fn planted(compiler: &str) -> PathBuf {
    build(compiler, PLANTED, &["-g"])
}

fn read_json(path: impl AsRef<Path>) -> Value {
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

fn profile(binary: &Path, fault: &str) -> (Outcome, Value) {
    let file = tempfile::NamedTempFile::new().unwrap();
    (ferromp("profile").arg("--json").arg(file.path()).arg(binary).arg(fault).outcome(), read_json(&file))
}

/// Compilers give a construct's call the line of the directive, or of the statement that it governs.
fn is_at(place: &Value, mark: &str) -> bool {
    let line = marked_line(PLANTED, mark);
    place["file"].as_str().is_some_and(|file| file.ends_with("planted.c"))
        && (line..=line + 1).contains(&place["line"].as_u64().unwrap())
}

/// A program that has printed its first line, and is killed with its test.
struct Started(Child);

impl Started {
    fn new(subcommand: &[&str], binary: &Path, fault: &str) -> Self {
        let mut command = Command::new(dist("bin/ferromp"));
        let mut child = command
            .args(subcommand)
            .arg(binary)
            .arg(fault)
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
        Self(child)
    }

    fn terminate(&mut self) -> std::process::ExitStatus {
        Command::new("sh").args(["-c", &format!("kill {}", self.0.id())]).succeeds();
        self.0.wait().unwrap()
    }
}

impl Drop for Started {
    fn drop(&mut self) {
        _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

#[test]
fn run_switches_a_program_that_has_an_rpath_to_its_own_runtime() {
    let binary = build("gcc", "abi/settings.c", &["-Wl,--disable-new-dtags,-rpath,/usr/lib/x86_64-linux-gnu"]);
    let outcome = ferromp("run").arg(binary).env("OMP_DISPLAY_ENV", "verbose").env("OMP_PLACES", "{0},{1}").succeeds();
    assert!(
        outcome.stdout.ends_with("0@0 1@1")
            && outcome.stderr.matches("BEGIN").count() == 1
            && outcome.stderr.contains("Ferromp"),
        "{outcome:?}"
    );
}

#[test]
fn run_passes_on_status_and_signals_and_says_what_it_cannot_do() {
    use std::os::unix::process::ExitStatusExt;
    assert_eq!(ferromp("run").arg(planted("gcc")).arg("status").outcome().status, Some(7));
    assert_eq!(Started::new(&["run"], &planted("gcc"), "sleep").terminate().signal(), Some(15));
    assert!(
        ferromp("run").arg(build("gcc", PLANTED, &["-static", "-w"])).succeeds().stderr.contains("statically linked")
    );
    assert_eq!(ferromp("run").arg("no-such-program").outcome().status, Some(127));
    assert_eq!(ferromp("run").args(["echo", "--help", "--json"]).succeeds().stdout, "--help --json\n");
}

#[test]
fn the_first_finding_names_the_planted_fault_and_its_line() {
    for compiler in compilers(PLANTED) {
        for (fault, mark) in [
            ("imbalance", "imbalance"),
            ("hot_lock", "hot_lock"),
            ("fine_tasks", "fine_tasks"),
            ("serial_part", "balanced"),
        ] {
            let (outcome, profile) = profile(&planted(compiler), fault);
            let finding = &profile["processes"][0]["findings"][0];
            assert!(
                finding["fault"] == fault && is_at(&finding["place"], mark),
                "{compiler}, {fault}: {}",
                outcome.stderr
            );
            assert!(
                outcome.stderr.contains(&format!("1. {}", finding["what"].as_str().unwrap()))
                    && outcome.stdout == "started\n"
            );
        }
    }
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
    let status =
        Started::new(&["profile", "--json", file.path().to_str().unwrap()], &planted("gcc"), "sleep").terminate();
    assert_eq!((status.code(), runs(&read_json(&file))), (Some(143), json!([[1, false]])));
}

#[test]
fn without_debug_information_a_profile_has_functions_and_offsets() {
    let place = &profile(&build("gcc", PLANTED, &["-O0"]), "").1["processes"][0]["regions"][0]["place"];
    assert!(
        place["function"] == "balanced" && place["offset"].as_u64() > Some(0) && place["line"].is_null(),
        "{place}"
    );
}

#[test]
fn ranks_keep_their_binding_and_their_own_profiles() {
    let (binary, folder) = (build("mpicc", "command/ranks.c", &["-g"]), tempfile::tempdir().unwrap());
    let mut command = guarded("mpirun");
    command.args(["--allow-run-as-root", "--oversubscribe", "--bind-to", "hwthread", "-n", "2"]).current_dir(&folder);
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
fn the_page_draws_in_a_browser_and_names_stay_text() {
    let folder = tempfile::tempdir().unwrap();
    let hostile = "</script><img src=x onerror=\"document.title='owned'\">";
    ferromp("profile")
        .args(["--html", "page.html", "--trace", "trace.json"])
        .arg(planted("gcc"))
        .args(["hot_lock", hostile])
        .current_dir(&folder)
        .succeeds();
    let mut browser = guarded("chromium");
    browser.args("--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update --disable-sync --dump-dom".split(' '));
    // Chromium refuses its sandbox to root.
    browser.args((Command::new("id").arg("-u").succeeds().stdout == "0\n").then_some("--no-sandbox"));
    let page = browser
        .arg(format!("--user-data-dir={}/browser", folder.path().display()))
        .arg(folder.path().join("page.html"))
        .succeeds()
        .stdout;
    assert_eq!(page.matches("width=\"2048\"").count(), 2, "{page}");
    assert!(
        page.contains(">Hot lock: ")
            && page.contains("&lt;/script&gt;&lt;img")
            && page.contains("<title>Ferromp profile")
    );

    let trace = read_json(folder.path().join("trace.json"));
    let is_wait = |event: &&Value| {
        event["ph"] == "X" && event["cat"] == "lock wait" && event["dur"].is_f64() && event["ts"].is_f64()
    };
    assert_eq!(trace["traceEvents"].as_array().unwrap().iter().filter(is_wait).count(), 200);
}

#[test]
fn a_stored_profile_of_format_1_opens_whole() {
    let (stored, again) = (source("command/format-1.json"), tempfile::NamedTempFile::new().unwrap());
    assert!(ferromp("report").arg("--json").args([again.path(), &stored]).succeeds().stdout.contains("1. Hot lock: "));
    assert_eq!(read_json(&again), read_json(stored));
    std::fs::write(&again, r#"{"format_version": 99}"#).unwrap();
    assert!(ferromp("report").arg(again.path()).outcome().stderr.contains("format version 99"));
}

fn inspect(target: impl AsRef<std::ffi::OsStr>) -> Value {
    serde_json::from_str(&ferromp("inspect").arg("--json").arg(target).succeeds().stdout).unwrap()
}

#[test]
fn inspect_names_a_deadlock_and_its_line_live_and_from_a_core() {
    for (compiler, fault) in
        compilers(PLANTED).into_iter().flat_map(|compiler| [(compiler, "lock_cycle"), (compiler, "missed_barrier")])
    {
        let (mut program, folder) = (Started::new(&["run"], &planted(compiler), fault), tempfile::tempdir().unwrap());
        let pid = program.0.id().to_string();
        // The program needs a moment to get stuck.
        let live = (0..100)
            .map(|_| inspect(&pid))
            .find(|report| report["deadlocks"] != json!([]))
            .expect("no deadlock is found");
        guarded("gcore").arg(&pid).current_dir(&folder).succeeds();
        for report in [live, inspect(folder.path().join(format!("core.{pid}")))] {
            assert!(
                report["deadlocks"][0]["kind"] == fault && is_at(&report["deadlocks"][0]["places"][0], fault),
                "{compiler}: {report:#}"
            );
        }
        assert!(
            ferromp("inspect").arg(&pid).succeeds().stdout.starts_with("Deadlock: ")
                && program.0.try_wait().unwrap().is_none()
        );
    }
}

#[test]
fn inspect_sees_no_deadlock_in_a_healthy_process_and_refuses_others() {
    let program = Started::new(&["run"], &planted("clang-22"), "sleep");
    let text = ferromp("inspect").arg(program.0.id().to_string()).succeeds().stdout;
    assert!(
        text.starts_with("Program\n") && text.ends_with("2 OpenMP threads, 1 of them idle. No deadlock.\n"),
        "{text}"
    );
    for (target, reason) in
        [(std::process::id().to_string(), "does not run on"), ("/bin/sh".into(), "another kind of ELF file")]
    {
        let Outcome { status, stderr, .. } = ferromp("inspect").arg(target).outcome();
        assert!(status == Some(2) && stderr.contains(reason), "{stderr}");
    }
}
