//! `ferromp tune`, and the threshold of `ferromp report`. The search itself is tested on made-up timings, beside its code.
//!
//! No test counts on how many runs fit into a budget. Each has more than it can use, and most interrupt the tuning once it
//! has come far enough.

use omp_tests::*;
use serde_json::{Value, json};
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Instant;
use tempfile::TempDir;

const MOODY: &str = "tuning/moody.c";
/// What the progress says once both runtimes have run, and once the threads and schedules are done.
const AFTER_RUNTIMES: &str = "Ferromp, 2 threads";
const AFTER_SCHEDULES: &str = "OMP_PROC_BIND";

fn program(compiler: &str, name: &str) -> String {
    build(compiler, name, &["-g"]).to_str().unwrap().into()
}

/// A tuning in a folder of its own. The job's usual team has two threads, whatever the machine.
struct Tuning {
    command: Command,
    folder: TempDir,
}

impl Tuning {
    fn of(words: &[&str]) -> Self {
        Self::by_shell(r#"exec "$@""#, words)
    }

    /// The script has the tuning as its arguments, and the command as its name.
    fn by_shell(script: &str, words: &[&str]) -> Self {
        let (mut command, folder, ferromp) = (guarded("bash"), tempfile::tempdir().unwrap(), dist("bin/ferromp"));
        command.args(["-c", script]).args([&ferromp, &ferromp]).stdin(Stdio::null());
        command.args(["tune", "--budget", "1h", "--json", "out.json", "--html", "out.html"]).args(words);
        command.env("OMP_NUM_THREADS", "2").env("TUNED_IN", folder.path()).current_dir(&folder);
        Self { command, folder }
    }

    fn file(&self, name: &str) -> String {
        std::fs::read_to_string(self.folder.path().join(name)).unwrap()
    }

    fn report(&self) -> Value {
        serde_json::from_str(&self.file("out.json")).unwrap()
    }

    fn succeeds(&mut self) -> (String, Value) {
        (self.command.succeeds().stdout, self.report())
    }

    /// Interrupts the tuning when its progress has `words`, if it comes to that.
    fn until(&mut self, words: &str) -> (String, Value) {
        let mut child = self.command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut progress = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
        if progress.any(|line| line.contains(words)) {
            press_ctrl_c(&child);
        }
        let output = child.wait_with_output().unwrap();
        assert!(matches!(output.status.code(), Some(0 | 130)), "{output:?}");
        (String::from_utf8(output.stdout).unwrap(), self.report())
    }

    /// Interrupts the tuning when the job writes a line to `fifo`.
    fn interrupted_at_fifo(&mut self) -> String {
        let fifo = self.folder.path().join("fifo");
        Command::new("mkfifo").arg(&fifo).succeeds();
        let child = self.command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        BufReader::new(std::fs::File::open(fifo).unwrap()).read_line(&mut String::new()).unwrap();
        press_ctrl_c(&child);
        let output = child.wait_with_output().unwrap();
        assert_eq!(output.status.code(), Some(130), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    fn has_left_processes(&self) -> bool {
        let mark = format!("TUNED_IN={}\0", self.folder.path().display());
        let environments = Path::new("/proc").read_dir().unwrap().flatten().map(|it| it.path().join("environ"));
        environments.flat_map(std::fs::read).any(|bytes| String::from_utf8_lossy(&bytes).contains(&mark))
    }
}

/// As a terminal does, this signals the whole group, which `timeout` leads.
fn press_ctrl_c(tuning: &Child) {
    Command::new("sh").args(["-c", &format!("kill -INT -{}", tuning.id())]).succeeds();
}

fn settings(report: &Value) -> impl Iterator<Item = &Value> {
    report["settings"].as_array().unwrap().iter()
}

fn advised(report: &Value) -> &Value {
    settings(report).find(|row| row["is_advised"] == true).unwrap_or_else(|| panic!("{report:#}"))
}

/// A crowded machine may make any run overdue.
fn has_right_result(row: &Value) -> bool {
    row["fault"]["kind"] != "fails" && row["fault"]["kind"] != "prints_other"
}

/// Tunes a job that misbehaves with some number of threads, and checks that it is blamed for just that.
fn check_mood(mood: &str, threads: u64, kind: &str) -> String {
    let mut tuning = Tuning::of(&[&program("gcc", MOODY), mood, &threads.to_string()]);
    let (text, report) = tuning.until(AFTER_SCHEDULES);
    let (bad, good): (Vec<_>, Vec<_>) = settings(&report).partition(|row| row["threads"] == threads);
    assert!(!bad.is_empty() && bad.iter().all(|row| row["fault"]["kind"] == kind), "{text}");
    assert!(good.into_iter().all(has_right_result), "{text}");
    assert!(
        bad.iter().all(|row| text.contains(&format!("Not advised: {}.", row["label"].as_str().unwrap()))),
        "{text}"
    );
    assert!(advised(&report)["threads"] != threads && !tuning.has_left_processes(), "{text}");
    text
}

#[test]
fn a_job_that_crashes_as_given_is_advised_a_setting_that_works() {
    let text = check_mood("crash", 2, "fails");
    assert!(text.contains("fails, with SIGABRT") && text.contains("giving up"), "{text}");
}

#[test]
fn a_hung_run_is_inspected_and_leaves_no_process() {
    let text = check_mood("hang", 1, "hangs");
    assert!(
        text.contains("Deadlock") && text.contains(&format!("moody.c:{}", marked_line(MOODY, "deadlock"))),
        "{text}"
    );
}

#[test]
fn a_run_that_spins_for_ever_is_inspected_too() {
    let text = check_mood("spin", 1, "overruns");
    assert!(text.contains("hangs in a loop") && text.contains("moody.c:"), "{text}");
}

#[test]
fn a_wrong_result_is_told_from_the_noise_in_its_line() {
    let text = check_mood("cheat", 1, "prints_other");
    assert!(text.contains("sum=6") && text.contains("sum=0"), "{text}");
}

#[test]
fn a_clear_gain_is_advised_in_a_command_that_a_shell_can_run() {
    // Settings of more than the threads fail, which keeps the tuning short.
    let script = r#"[ -z "$OMP_PROC_BIND$OMP_WAIT_POLICY" ] && "$0" && printf %s "$1" >word || exit
        [ "$OMP_NUM_THREADS" -gt 1 ] || sleep 1.5
        echo "threads: $OMP_NUM_THREADS""#;
    let (moody, word) = (program("clang-22", MOODY), "it's <b>\n$HOME \x1b*");
    let mut tuning = Tuning::of(&["--ignore", "^threads", "sh", "-c", script, &moody, word]);
    tuning.command.env("OMP_NUM_THREADS", "1");
    let (text, report) = tuning.succeeds();
    if report["cores"] == 1 {
        return assert_eq!(report["verdict"], "no_change");
    }
    assert!(advised(&report)["threads"] != 1 && report["gain"]["value"].as_f64() > Some(1.0), "{text}");
    assert!(settings(&report).all(|row| row["variables"]["OMP_SCHEDULE"].is_null()), "{text}");

    std::fs::remove_file(tuning.folder.path().join("word")).unwrap();
    let rerun = guarded("bash").args(["-c", text.lines().last().unwrap()]).current_dir(&tuning.folder).succeeds();
    assert!(rerun.stdout.ends_with(&format!("threads: {}\n", advised(&report)["threads"])), "{rerun:?}");
    assert_eq!(tuning.file("word"), word);
    let page = tuning.file("out.html");
    assert!(page.matches("<svg").count() == 4 && page.contains("&lt;b&gt;") && !page.contains("<b>"), "{page}");
}

#[test]
fn schedules_are_tried_if_a_loop_listens() {
    for compiler in compilers("scheduled.c") {
        let mut tuning = Tuning::of(&[&program(compiler, "tuning/scheduled.c")]);
        tuning.command.env("OMP_SCHEDULE", "static");
        let (text, report) = tuning.until(AFTER_SCHEDULES);
        assert!(settings(&report).any(|row| row["variables"]["OMP_SCHEDULE"] == "guided"), "{text}");
    }
}

#[test]
fn each_reason_why_scaling_ends_is_named_at_its_line() {
    const NAME: &str = "tuning/limits.c";
    // Only the profiles matter here, so the other runs do nothing.
    let script = r#"[ -z "$OMP_TOOL_LIBRARIES" ] || exec "$0""#;
    let (text, report) = Tuning::of(&["sh", "-c", script, &program("clang-22", NAME)]).succeeds();
    let losses = report["scaling"]["losses"].as_array().unwrap();
    assert!(losses.iter().any(|loss| loss["cause"] == "serial_time"), "{text}");
    for cause in ["imbalance", "waiting", "slower_work"] {
        let line = marked_line(NAME, cause);
        let is_there = |loss: &Value| (line..=line + 1).contains(&loss["place"]["line"].as_u64().unwrap_or(0));
        assert!(losses.iter().any(|loss| loss["cause"] == cause && is_there(loss)), "{cause}\n{text}");
    }
}

#[test]
fn every_run_gets_the_same_input() {
    let input = "first\n".repeat(50_000);
    // A file that has been read in part, a pipe, and one that never ends.
    let cases = [
        (r#"{ read -r line; "$@"; } <input"#, input.len() - 6),
        (r#"cat input | "$@""#, input.len()),
        (r#"yes | "$@""#, 400_000),
    ];
    for (feeding, length) in cases {
        // A job that fails is run once for each runtime and number of threads.
        let mut tuning = Tuning::by_shell(feeding, &["sh", "-c", "head -c 400000 | wc -c >>lengths; false"]);
        std::fs::write(tuning.folder.path().join("input"), &input).unwrap();
        tuning.command.outcome();
        let lengths = tuning.file("lengths");
        assert!(lengths.lines().count() > 1 && lengths.lines().all(|it| it == length.to_string()), "{lengths}");
    }
}

#[test]
fn a_job_without_openmp_runs_once_though_its_input_stays_open() {
    let mut tuning = Tuning::of(&["sh", "-c", "echo ran >>log"]);
    let (reader, mut writer) = std::io::pipe().unwrap();
    writer.write_all(b"unread").unwrap();
    tuning.command.stdin(reader);
    let Outcome { stdout, stderr, .. } = tuning.command.succeeds();
    assert!(stderr.starts_with("ferromp: the job will run many times"), "{stderr}");
    assert!(stdout.contains("never used OpenMP") && stdout.ends_with("\nsh -c 'echo ran >>log'\n"), "{stdout}");
    assert!(tuning.file("log").starts_with("ran\n") && tuning.report()["runs"] == 1, "{stdout}");
}

#[test]
fn ctrl_c_leaves_the_results_so_far() {
    // The fifth run would never end.
    let script = r#"echo >>log; [ "$(wc -l <log)" -lt 5 ] || { echo >fifo; exec sleep 1000; }; exec "$0""#;
    let mut tuning = Tuning::of(&["sh", "-c", script, &program("gcc", MOODY)]);
    let (text, report) = (tuning.interrupted_at_fifo(), tuning.report());
    assert!(text.contains("results so far"), "{text}");
    assert!(settings(&report).any(|row| row["seconds"]["value"].is_number()), "{text}");
    assert!(settings(&report).all(has_right_result) && !tuning.has_left_processes(), "{text}");
}

#[test]
fn a_profiled_run_that_must_be_killed_leaves_no_file() {
    let script = r#"trap '' INT TERM; echo >fifo; exec sleep 1000"#;
    let mut tuning = Tuning::by_shell(r#"mkdir tmp && TMPDIR=$PWD/tmp exec "$@""#, &["sh", "-c", script]);
    tuning.interrupted_at_fifo();
    assert!(tuning.folder.path().join("tmp").read_dir().unwrap().count() == 0 && !tuning.has_left_processes());
}

#[test]
fn python_scripts_and_mpi_jobs_are_tuned() {
    let library = build("gcc", "tuning/scheduled.c", &["-g", "-shared", "-fPIC"]);
    let script = format!("import ctypes; ctypes.CDLL({library:?}).main()");
    let (moody, mpirun) = (program("gcc", MOODY), "mpirun --allow-run-as-root --oversubscribe --bind-to none -n 2");
    for job in [vec!["python3", "-c", &script], mpirun.split(' ').chain([&*moody]).collect()] {
        let mut tuning = Tuning::of(&job);
        let (text, report) = tuning.until(AFTER_RUNTIMES);
        assert!(report["scaling"]["threads"].as_u64() >= Some(2) && !tuning.has_left_processes(), "{text}");
        assert!(settings(&report).any(|row| row["threads"] == 1) && !text.contains("prints something else"), "{text}");
    }
}

#[test]
fn what_is_switched_already_is_compared_with_its_own_runtime() {
    let library = build("gcc", "tuning/scheduled.c", &["-g", "-shared", "-fPIC"]);
    let (moody, script) = (program("gcc", MOODY), format!("import ctypes; ctypes.CDLL({library:?}).main()"));
    let cases = [
        (r#"eval "$("$0" env)"; exec "$@""#, vec![&*moody]),
        (r#"python3 -m venv --without-pip v && "$0" switch v && exec "$@""#, vec!["v/bin/python", "-c", &script]),
    ];
    for (switching, job) in cases {
        let (text, report) = Tuning::by_shell(switching, &job).until("OMP_");
        let is_off = |row: &Value| row["command"].as_str().unwrap().starts_with("FERROMP_OFF=1 ");
        assert!(settings(&report).any(is_off), "{text}");
        assert!(settings(&report).all(|row| is_off(row) == (row["runtime"] == "own")), "{text}");
        assert!(text.contains("Ferromp, 2 threads (as given)") && !text.contains("Ferromp too"), "{text}");
    }
}

#[test]
fn a_job_that_is_always_on_ferromp_is_not_compared_with_itself() {
    let mut tuning =
        Tuning::of(&["env", &format!("LD_LIBRARY_PATH={}", dist("lib").display()), &program("gcc", MOODY)]);
    let (text, _) = tuning.until(AFTER_SCHEDULES);
    assert!(text.contains("own runtime is Ferromp too") && !text.contains("With nothing else changed"), "{text}");
}

#[test]
fn a_shell_that_names_a_lost_prefix_is_not_switched() {
    let switching = r#"export LD_AUDIT='/gone/lib/switch/$PLATFORM/audit.so'; exec "$@""#;
    let (text, _) = Tuning::by_shell(switching, &[&program("gcc", MOODY)]).until(AFTER_RUNTIMES);
    assert!(text.contains("own runtime, 2 threads (as given)") && !text.contains("something else"), "{text}");
}

#[test]
fn a_suspended_run_is_discarded_and_costs_no_budget() {
    // The second run suspends the tuning, and fails, as a job may whose connections time out meanwhile.
    let script =
        r#"echo >>log; [ "$(wc -l <log)" != 2 ] && exec "$0"; kill -STOP $PPID; sleep 3; kill -CONT $PPID; false"#;
    let mut tuning = Tuning::of(&["sh", "-c", script, &program("gcc", MOODY)]);
    let began = Instant::now();
    let (text, report) = tuning.until(AFTER_RUNTIMES);
    assert!(report["seconds"].as_f64().unwrap() < began.elapsed().as_secs_f64() - 2.5, "{text}");
    assert!(settings(&report).all(has_right_result) && text.contains("were suspended"), "{text}");
}

#[test]
fn what_cannot_be_tuned_is_refused_or_fails() {
    let outcome = Tuning::of(&["sh", "-c", "echo no such file >&2; exit 3"]).command.outcome();
    assert!(outcome.status == Some(1) && outcome.stdout.contains("status 3.\n    no such file"), "{outcome:?}");
    let outcome = Tuning::of(&["OMP_NUM_THREADS=2", "true"]).command.outcome();
    assert!(outcome.status == Some(127) && outcome.stderr.contains("variables go in front"), "{outcome:?}");
    for (script, cause) in [
        (r#""$0" tune --budget soon true"#, "such as 45"),
        (r#""$@" cat <(echo)"#, "is a pipe"),
        (r#""$@" dd if=<(echo)"#, "is a pipe"),
    ] {
        let outcome = Tuning::by_shell(script, &[]).command.outcome();
        assert!(outcome.status == Some(2) && outcome.stderr.contains(cause), "{outcome:?}");
    }
    let outcome = Tuning::of(&["sh", "-c", r#""$0" && mkdir results"#, &program("gcc", MOODY)]).command.outcome();
    assert!(outcome.status == Some(1) && outcome.stdout.contains("The first run worked"), "{outcome:?}");
}

#[test]
fn a_report_fails_on_a_loss_beyond_its_threshold() {
    let (old, new) = (source("command/format-1.json"), tempfile::NamedTempFile::new().unwrap());
    let stored: Value = serde_json::from_slice(&std::fs::read(&old).unwrap()).unwrap();
    let status = |field: &str, value: Value, options: &[&str]| {
        let mut profile = stored.clone();
        *profile.pointer_mut(field).unwrap() = value;
        std::fs::write(&new, profile.to_string()).unwrap();
        let mut command = guarded(dist("bin/ferromp"));
        command.arg("report").args(options).arg("--before").arg(&old).arg(new.path()).outcome().status.unwrap()
    };
    let slower = |factor: f64, options: &[&str]| {
        status("/processes/0/seconds", json!(stored["processes"][0]["seconds"].as_f64().unwrap() * factor), options)
    };
    let ten = ["--threshold", "10"];
    assert_eq!([0.5, 1.09, 1.11, 6.0].map(|factor| slower(factor, &ten)), [0, 0, 1, 1]);
    assert_eq!([" 12.5% ", "5 %", "nan", ""].map(|text| slower(1.11, &["--threshold", text])), [0, 1, 2, 2]);
    assert_eq!(slower(6.0, &[]), 0);
    assert_eq!(status("/processes/0/ended_in_order", json!(false), &ten), 1);
    assert_eq!(status("/processes", json!([]), &ten), 2);
}
