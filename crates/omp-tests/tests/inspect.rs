//! `ferromp inspect`, and the symbols that it shares with `ferromp profile`.

use omp_tests::*;
use serde_json::{Value, json};
use std::ffi::OsStr;
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;
use tempfile::TempDir;

const HANGS: &str = "inspect/hangs.c";

fn hangs(compiler: &str) -> PathBuf {
    build(compiler, HANGS, &["-g", "-O2"])
}

/// A program that has printed its first line, and is ended with its test.
struct Started(Child);

impl Started {
    fn new(binary: &Path, way: &str) -> Self {
        Self::from(Command::new(dist("bin/ferromp")).arg("run").arg(binary).arg(way))
    }

    fn from(command: &mut Command) -> Self {
        let mut child = command.process_group(0).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
        Self(child)
    }

    fn pid(&self) -> String {
        self.0.id().to_string()
    }

    /// The first report that is as expected. The program needs a moment to get stuck.
    #[track_caller]
    fn report_when(&self, is_expected: impl Fn(&Value) -> bool) -> Value {
        let mut report = Value::Null;
        for _ in 0..30 {
            report = inspect(self.pid());
            if is_expected(&report) {
                return report;
            }
            std::thread::sleep(Duration::from_millis(100));
        }
        panic!("{}", ferromp_inspect().arg(self.pid()).succeeds().stdout + &report["deadlocks"].to_string());
    }

    #[track_caller]
    fn deadlocked(&self) -> Value {
        self.report_when(|report| report["deadlocks"] != json!([]))
    }

    fn dump_core(&self, folder: &TempDir) -> PathBuf {
        guarded("gcore").arg(self.pid()).env_remove("DEBUGINFOD_URLS").current_dir(folder).succeeds();
        folder.path().join(format!("core.{}", self.pid()))
    }
}

impl Drop for Started {
    fn drop(&mut self) {
        Command::new("sh").args(["-c", &format!("kill -TERM -{}", self.pid())]).outcome();
        _ = self.0.wait();
    }
}

fn ferromp_inspect() -> Command {
    let mut command = guarded(dist("bin/ferromp"));
    command.arg("inspect").env_remove("DEBUGINFOD_URLS");
    command
}

fn json_of(command: &mut Command) -> Value {
    serde_json::from_str(&command.arg("--json").succeeds().stdout).unwrap()
}

fn inspect(target: impl AsRef<OsStr>) -> Value {
    json_of(ferromp_inspect().arg(target))
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// Compilers give a construct the line of the directive, or of the statement that it governs.
fn is_at(place: &Value, program: &str, mark: &str) -> bool {
    let line = marked_line(program, mark);
    place["file"].as_str().is_some_and(|file| file.ends_with(program))
        && (line..=line + 1).contains(&place["line"].as_u64().unwrap())
}

fn names(hang: &Value, kind: &str, mark: &str) -> bool {
    hang["kind"] == kind && items(&hang["places"]).iter().any(|place| is_at(place, HANGS, mark))
}

fn users_frames(thread: &Value) -> Vec<&Value> {
    items(&thread["stack"]).iter().filter(|frame| frame["owner"] == "user").collect()
}

#[test]
fn a_deadlock_is_named_with_its_line_live_and_from_a_core() {
    for compiler in compilers(HANGS) {
        for (way, kind) in [
            ("lock_cycle", "lock_cycle"),
            ("missed_barrier", "missed_barrier"),
            ("crossed_mutex", "lock_cycle"),
            ("joined_thread", "lock_cycle"),
            ("unfulfilled_event", "unfulfilled_event"),
        ] {
            let (mut program, folder) = (Started::new(&hangs(compiler), way), tempfile::tempdir().unwrap());
            for report in [program.deadlocked(), inspect(program.dump_core(&folder))] {
                assert!(names(&report["deadlocks"][0], kind, way), "{compiler}, {way}: {:#}", report["deadlocks"]);
            }
            assert!(program.0.try_wait().unwrap().is_none());
        }
    }
}

#[test]
fn a_cycle_is_found_through_each_kind_of_mutex() {
    for way in ["robust_mutex", "inheriting_mutex"] {
        let program = Started::new(&hangs("gcc"), way);
        assert!(names(&program.deadlocked()["deadlocks"][0], "lock_cycle", "crossed_mutex"), "{way}");
        let text = ferromp_inspect().arg(program.pid()).succeeds().stdout;
        assert!(text.starts_with("Deadlock: ") && text.contains("waits for a pthread mutex at hangs.c:"), "{text}");
    }
}

#[test]
fn a_wait_that_may_end_is_shown_and_not_called_a_deadlock() {
    for (way, what) in [
        ("read_in_critical", "one that is in read"),
        ("timed_mutex", "threads wait for one that is in "),
        ("event_and_helper", "is not fulfilled, and every OpenMP thread waits"),
    ] {
        let program = Started::new(&hangs("gcc"), way);
        let report = program.report_when(|it| it["stalls"][0]["what"].as_str().is_some_and(|it| it.contains(what)));
        assert_eq!(report["deadlocks"], json!([]));
        let text = ferromp_inspect().arg(program.pid()).succeeds().stdout;
        assert!(text.starts_with("Possible hang: ") && text.contains("No deadlock is proved"), "{text}");
    }
}

#[test]
fn pending_tasks_are_listed_with_what_each_waits_for() {
    for compiler in compilers(HANGS) {
        let program = Started::new(&hangs(compiler), "unfulfilled_event");
        let report = program.deadlocked();
        assert!(is_at(&report["deadlocks"][0]["places"][0], HANGS, "detached"), "{}", report["deadlocks"]);
        let from = |mark| items(&report["tasks"]).iter().filter(move |task| is_at(&task["place"], HANGS, mark));
        let waits = |mark| from(mark).map(|task| json!([task["state"], task["waits_for"]])).collect::<Vec<_>>();
        let following = |mark| json!(["waits_for_tasks", from(mark).map(|task| task["id"].clone()).collect::<Value>()]);
        assert_eq!(waits("detached"), [json!(["waits_for_event", []])]);
        assert_eq!(waits("dependent"), [following("detached")]);
        assert_eq!(waits("reader"), vec![following("dependent"); 3]);
        let text = ferromp_inspect().arg(program.pid()).succeeds().stdout;
        assert!(text.contains("waits for omp_fulfill_event") && text.contains("\n  3 from hangs.c:"), "{text}");

        let is_queued = |task: &Value| task["state"] == "queued" && is_at(&task["place"], HANGS, "queued");
        Started::new(&hangs(compiler), "read_in_critical").report_when(|report| is_queued(&report["tasks"][0]));
    }
}

#[test]
fn a_wait_for_tasks_is_in_a_cycle_only_through_the_tasks_that_it_needs() {
    for way in ["taskwait_cycle", "taskgroup_cycle"] {
        assert!(names(&Started::new(&hangs("gcc"), way).deadlocked()["deadlocks"][0], "lock_cycle", "task_cycle"));
    }
    let report = Started::new(&hangs("gcc"), "grandchild").report_when(|report| {
        let is_any = |state| items(&report["threads"]).iter().any(|thread| thread["state"] == state);
        is_any("wait_taskwait") && is_any("wait_lock")
    });
    assert_eq!(report["deadlocks"], json!([]));
}

#[test]
fn blocked_and_running_threads_have_their_own_lines_and_callers() {
    for compiler in compilers(HANGS) {
        for (way, mark, system_call) in [("read_in_critical", "read", json!("read")), ("spinning", "spin", json!(null))]
        {
            Started::new(&hangs(compiler), way).report_when(|report| {
                items(&report["threads"]).iter().any(|thread| {
                    thread["system_call"] == system_call
                        && is_at(&thread["place"], HANGS, mark)
                        && users_frames(thread).get(1).is_some_and(|it| is_at(it, HANGS, &format!("{mark}_caller")))
                })
            });
        }
    }
}

#[test]
fn a_sound_program_has_no_deadlock_and_is_not_disturbed() {
    let mut program = Started::new(&hangs("clang-22"), "busy");
    for _ in 0..20 {
        assert_eq!(inspect(program.pid())["deadlocks"], json!([]));
    }
    assert!(program.0.try_wait().unwrap().is_none());

    let program = Started::new(&hangs("gcc"), "");
    program.report_when(|report| is_at(&report["threads"][0]["place"], HANGS, "pause"));
    let text = ferromp_inspect().arg(program.pid()).succeeds().stdout;
    assert!(text.starts_with("Program\n") && text.contains("is blocked in pause at hangs.c:"), "{text}");
    assert!(text.contains("2 OpenMP threads, 1 of them idle. No deadlock was found"), "{text}");
}

#[test]
fn a_mutex_whose_holder_has_ended_is_shown_so() {
    let report = Started::new(&hangs("gcc"), "ended_holder").deadlocked();
    assert!(report["deadlocks"][0]["steps"][0].as_str().unwrap().ends_with("still held when it ended"), "{report}");
}

#[test]
fn the_frame_that_starts_a_region_has_its_line() {
    let report = Started::new(&hangs("gcc"), "lock_cycle").deadlocked();
    let frames = users_frames(&report["threads"][0]);
    assert!(is_at(frames[1], HANGS, "lock_cycle_region"), "{frames:?}");
}

#[test]
fn a_long_write_or_read_is_not_cut_short() {
    for (way, times) in [("long_writes", 10), ("long_reads", 3)] {
        let mut program = Started::new(&hangs("gcc"), way);
        for _ in 0..times {
            assert_eq!(inspect(program.pid())["deadlocks"], json!([]));
        }
        assert!(program.0.try_wait().unwrap().is_none(), "{way}");
    }
}

#[test]
fn a_sound_program_has_no_deadlock_in_its_core() {
    let (program, folder) = (Started::new(&hangs("gcc"), "handover"), tempfile::tempdir().unwrap());
    for _ in 0..4 {
        assert_eq!(inspect(program.dump_core(&folder))["deadlocks"], json!([]));
    }
}

#[test]
fn what_is_not_a_program_on_ferromp_is_refused() {
    let other = Started::from(Command::new("sh").args(["-c", "echo; exec sleep 100"]));
    for (target, reason) in [
        (other.pid(), "does not run on"),
        ("/bin/sh".into(), "another kind of ELF file"),
        (u32::MAX.to_string(), "there is no process"),
    ] {
        let Outcome { status, stderr, .. } = ferromp_inspect().arg(target).outcome();
        assert!(status == Some(2) && stderr.contains(reason), "{stderr}");
    }
}

#[test]
fn a_launchers_id_gives_each_rank_and_its_mpi_call() {
    const RECEIVE: &str = "inspect/receive.c";
    let mut command = Command::new("mpirun");
    command.args(["--allow-run-as-root", "--oversubscribe", "--mca", "btl", "self,vader", "-n", "2"]);
    let launcher = Started::from(command.arg(dist("bin/ferromp")).arg("run").arg(build("mpicc", RECEIVE, &["-g"])));
    let is_in_receive = |rank: &Value| {
        let stall = &rank["stalls"][0];
        stall["what"].as_str().is_some_and(|what| what.contains("one that is in MPI_Recv"))
            && items(&stall["places"]).iter().any(|place| is_at(place, RECEIVE, "receive"))
    };
    let report = launcher.report_when(|it| items(&it["children"]).iter().filter(|it| is_in_receive(it)).count() == 2);
    assert_eq!(report["threads"], json!([]));
}

fn copy_into(folder: &TempDir, file: &Path) -> PathBuf {
    let copy = folder.path().join(file.file_name().unwrap());
    // Were the copy open here while another test forks, it could not be run.
    Command::new("cp").arg("--remove-destination").args([file, &copy]).succeeds();
    copy
}

#[test]
fn a_rebuilt_program_and_a_deleted_runtime_are_still_read() {
    let folder = tempfile::tempdir().unwrap();
    let (binary, runtime) = (copy_into(&folder, &hangs("gcc")), copy_into(&folder, &dist("lib/libomp.so")));
    let program = Started::from(Command::new(&binary).arg("crossed_mutex").env("LD_PRELOAD", &runtime));
    copy_into(&folder, &hangs("clang-22"));
    fs::remove_file(runtime).unwrap();
    assert!(names(&program.deadlocked()["deadlocks"][0], "lock_cycle", "crossed_mutex"));

    // A core file has only what was in memory, and the lines of the new build would be wrong.
    let report = inspect(program.dump_core(&folder));
    assert_eq!(report["lost_files"], json!(["hangs", "libomp.so"]));
    assert_eq!(report["deadlocks"][0]["kind"], "lock_cycle");
    assert!(items(&report["deadlocks"][0]["places"]).iter().all(|place| place["line"].is_null()));
}

/// A stripped copy of the program, and its debug file.
fn split(folder: &TempDir) -> (PathBuf, PathBuf) {
    let (binary, debug_file) = (copy_into(folder, &hangs("gcc")), folder.path().join("hangs.debug"));
    Command::new("objcopy").arg("--only-keep-debug").args([&binary, &debug_file]).succeeds();
    Command::new("objcopy").args(["--strip-all", "--add-gnu-debuglink"]).args([&debug_file, &binary]).succeeds();
    (binary, debug_file)
}

#[test]
fn lines_come_from_a_separate_debug_file_of_the_same_build() {
    let folder = tempfile::tempdir().unwrap();
    let (binary, debug_file) = split(&folder);
    let program = Started::new(&binary, "lock_cycle");
    let report = program.deadlocked();
    assert!(names(&report["deadlocks"][0], "lock_cycle", "lock_cycle"));
    assert!(items(&report["teams"]).iter().any(|team| is_at(&team["place"], HANGS, "lock_cycle_region")));
    fs::copy(hangs("clang-22"), debug_file).unwrap();
    assert!(program.deadlocked()["deadlocks"][0]["places"][0]["line"].is_null());
}

/// Serves one debug file on loopback, and gives the server's address.
fn serve(build_id: String, contents: Vec<u8>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let request: Vec<_> =
                BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
            let is_known = request[0].starts_with(&format!("GET /buildid/{build_id}/debuginfo "));
            let (status, body) = if is_known { ("200 OK", &contents[..]) } else { ("404 Not Found", &[][..]) };
            write!(stream, "HTTP/1.1 {status}\r\nContent-Length: {}\r\nConnection: close\r\n\r\n", body.len()).unwrap();
            stream.write_all(body).unwrap();
        }
    });
    url
}

#[test]
fn lines_come_from_debuginfod_only_if_the_user_names_a_server() {
    let folder = tempfile::tempdir().unwrap();
    let (binary, debug_file) = split(&folder);
    let notes = Command::new("readelf").arg("-n").arg(&binary).succeeds().stdout;
    let build_id = notes.split_once("Build ID: ").unwrap().1.lines().next().unwrap();
    let url = serve(build_id.into(), fs::read(&debug_file).unwrap());
    fs::remove_file(debug_file).unwrap();

    let program = Started::new(&binary, "lock_cycle");
    assert!(program.deadlocked()["deadlocks"][0]["places"][0]["line"].is_null());
    let mut command = ferromp_inspect();
    command.env("DEBUGINFOD_URLS", url).env("DEBUGINFOD_CACHE_PATH", folder.path().join("cache")).env("no_proxy", "*");
    assert!(names(&json_of(command.arg(program.pid()))["deadlocks"][0], "lock_cycle", "lock_cycle"));
}

#[test]
fn a_rust_program_has_its_own_lines() {
    const STUCK: &str = "inspect/stuck.rs";
    let folder = workspace().join("target/test-rust-program");
    let manifest = format!(
        "[workspace]\n[package]\nname = 'stuck'\nedition = '2024'\n[[bin]]\nname = 'stuck'\npath = {:?}\n\
         [dependencies]\nomp-runtime.path = {:?}\n[profile.release]\ndebug = true\n",
        source(STUCK),
        workspace().join("crates/omp-runtime"),
    );
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join("Cargo.toml"), manifest).unwrap();
    fs::copy(workspace().join("Cargo.lock"), folder.join("Cargo.lock")).unwrap();
    for (profile, output) in [("dev", "debug"), ("release", "release")] {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args(["build", "--offline", "--target-dir", "out", "--profile", profile]).current_dir(&folder).succeeds();
        let program = Started::from(&mut Command::new(folder.join("out").join(output).join("stuck")));
        let report = program.deadlocked();
        let team = items(&report["teams"]).iter().find(|team| team["level"] == 1).unwrap();
        for (place, mark) in [
            (&team["place"], "region"),
            (&team["members"][1]["tasks"][0], "task"),
            (&report["deadlocks"][0]["places"][0], "scope"),
            (&report["deadlocks"][0]["places"][1], "lock"),
        ] {
            assert!(is_at(place, STUCK, mark) && place["function"] == "stuck::main", "{profile}, {mark}: {place}");
        }
    }
}
