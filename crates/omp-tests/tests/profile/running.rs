//! Profiles of jobs that are still running, and of parts of a run.

use super::inside::{check_parts, check_solve, inside, kernel_library, number, without_counters};
use super::*;
use std::os::unix::process::CommandExt;
use std::process::Child;
use std::time::{Duration, Instant};

/// A program that runs until it is told to end, in a process group of its own, which is killed with its test.
struct Endless(Child);

impl Endless {
    fn start(words: &[&str], folder: &Path) -> Self {
        Self::of(&inside("gcc"), words, folder)
    }

    /// `words` come after `ferromp`, and before the program.
    fn of(binary: &Path, words: &[&str], folder: &Path) -> Self {
        let mut command = Command::new(dist("bin/ferromp"));
        command.args(words).arg(binary).arg("endless").current_dir(folder).env("TMPDIR", folder).process_group(0);
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
        Self(child)
    }

    /// `whom` is `-` for the group, and empty for its leader.
    fn signal(&self, name: &str, whom: &str) {
        Command::new("sh").args(["-c", &format!("kill -s {name} -- {whom}{}", self.0.id())]).outcome();
    }

    fn ends_well(&mut self) {
        self.signal("TERM", "");
        assert!(self.0.wait().unwrap().success());
    }
}

impl Drop for Endless {
    fn drop(&mut self) {
        if let Ok(None) = self.0.try_wait() {
            self.signal("KILL", "-");
            _ = self.0.wait();
        }
    }
}

fn wait_for(file: &Path) {
    let deadline = Instant::now() + Duration::from_secs(100);
    while !file.exists() {
        assert!(Instant::now() < deadline, "{} never came", file.display());
        std::thread::sleep(Duration::from_millis(20));
    }
}

#[test]
fn a_running_process_is_sampled_and_left_as_it_was() {
    let folder = tempfile::tempdir().unwrap();
    let mut program = Endless::start(&["run"], folder.path());
    let (pid, file) = (program.0.id().to_string(), folder.path().join("out.json"));
    let state = || {
        let read = |name| std::fs::read_to_string(format!("/proc/{pid}/{name}")).unwrap();
        let is_setting =
            |line: &&str| ["TracerPid", "Threads", "SigCgt", "SigIgn"].iter().any(|it| line.starts_with(it));
        // The program may allocate meanwhile, so only its files count.
        let files: String = read("maps").lines().filter(|line| line.contains(" /")).collect();
        (files, read("status").lines().filter(is_setting).collect::<String>())
    };
    let before = state();
    let report = ferromp("profile").args(["--pid", &pid, "--seconds", "3", "--json"]).arg(&file).succeeds().stdout;
    let profile = read_json(&file);
    check_solve(&profile["processes"][0], &report);
    check_parts(&profile, &report);
    let is_uneven_loop = |finding: &&Value| is_at(&finding["place"], "uneven_loop");
    assert!(faults(&profile).iter().any(is_uneven_loop), "{report}");

    let report = without_counters().args(["--pid", &pid, "--seconds", "2"]).succeeds().stdout;
    assert!(report.contains("refine (inside.c)"), "{report}");
    assert_eq!(state(), before);
    program.ends_well();
}

#[test]
fn short_regions_of_a_running_process_keep_their_own_callers() {
    let folder = tempfile::tempdir().unwrap();
    let program = Endless::of(&build("gcc", "command/alternating.c", &["-O2", "-g"]), &["run"], folder.path());
    let (pid, file) = (program.0.id().to_string(), folder.path().join("out.json"));
    let report = ferromp("profile").args(["--pid", &pid, "--seconds", "3", "--json"]).arg(&file).succeeds().stdout;
    let profile = read_json(&file);
    assert_eq!(rows(&profile["processes"][0]["regions"]).count(), 2, "{report}");
    for region in rows(&profile["processes"][0]["regions"]) {
        let own_caller = format!("call_{}", region["place"]["function"].as_str().unwrap());
        let others = rows(&region["callers"]).filter(|caller| caller["place"]["function"] != own_caller);
        let astray: f64 = others.map(|caller| number(&caller["seconds"])).sum();
        assert!(astray < 0.15 * number(&region["seconds"]), "{report}");
    }
}

#[test]
fn a_program_that_was_deleted_as_it_ran_keeps_its_lines() {
    let folder = tempfile::tempdir().unwrap();
    let copy = folder.path().join("copy");
    Command::new("cp").arg(inside("gcc")).arg(&copy).succeeds();
    let program = Endless::of(&copy, &["run"], folder.path());
    std::fs::remove_file(copy).unwrap();
    let report = ferromp("profile").args(["--pid", &program.0.id().to_string(), "--seconds", "1"]).succeeds().stdout;
    assert!(report.contains("refine (inside.c)"), "{report}");
}

#[test]
fn a_process_that_is_not_on_ferromp_and_a_bad_length_are_refused() {
    let mut other = Command::new("sleep").arg("100").spawn().unwrap();
    let pid = other.id().to_string();
    let [not_ours, negative] =
        ["1", "-1"].map(|it| ferromp("profile").args(["--pid", &pid, &format!("--seconds={it}")]).outcome());
    other.kill().and_then(|()| other.wait()).unwrap();
    assert!(
        not_ours.status == Some(2) && not_ours.stderr.contains("start programs with `ferromp run`"),
        "{not_ours:?}"
    );
    let ended = ferromp("profile").args(["--pid", &pid]).outcome();
    assert!(ended.status == Some(2) && !ended.stderr.contains("ferromp run"), "{ended:?}");
    assert!(negative.status == Some(2) && negative.stderr.contains("seconds above 0"), "{negative:?}");
}

#[test]
fn a_signal_writes_the_profile_so_far() {
    let folder = tempfile::tempdir().unwrap();
    let mut program = Endless::start(&["profile", "--json", "out.json", "--html", "out.html"], folder.path());
    program.signal("PROF", "");
    wait_for(&folder.path().join("out.html"));
    let process = |field| read_json(folder.path().join("out.json"))["processes"][0][field].clone();
    assert!(process("is_running") == true && is_at(&process("regions")[0]["place"], "solve"));
    program.ends_well();
    assert_eq!([process("is_running"), process("ended_in_order")], [false, true]);
}

#[test]
fn a_job_that_is_killed_leaves_a_profile_that_opens() {
    let folder = tempfile::tempdir().unwrap();
    let program = Endless::start(&["profile", "--json", "out.json"], folder.path());
    wait_for(&folder.path().join("out.json"));
    drop(program);
    let report = ferromp("report").arg(folder.path().join("out.json")).succeeds().stdout;
    assert!(report.contains("it was still running") && report.contains("refine (inside.c)"), "{report}");
}

#[test]
fn a_job_that_is_killed_at_once_leaves_a_folder_that_opens() {
    let folder = tempfile::tempdir().unwrap();
    drop(Endless::start(&["profile"], folder.path()));
    let left = folder.path().read_dir().unwrap().next().unwrap().unwrap().path();
    let report = ferromp("report").arg(left).succeeds().stdout;
    assert!(report.contains("cut short") && report.contains("(solve)"), "{report}");
}

#[test]
fn a_program_pauses_starts_ends_and_flushes_its_profile() {
    let began = Instant::now();
    let (outcome, paused) = profile(&inside("clang-22"), "control");
    let process = &paused["processes"][0];
    assert_eq!(outcome.status, Some(0), "{outcome:?}");
    assert_eq!(rows(&process["regions"]).map(|region| &region["count"]).collect::<Vec<_>>(), [3], "{outcome:?}");
    assert!(number(&process["seconds"]) < began.elapsed().as_secs_f64() - 2.0, "{outcome:?}");

    let (folder, mut command) = (tempfile::tempdir().unwrap(), ferromp("profile"));
    command
        .args(["--html", "out.html"])
        .arg(inside("clang-22"))
        .args(["flush", "out.html"])
        .current_dir(&folder)
        .succeeds();
}

#[test]
fn python_profiles_one_block() {
    // As the wheel installs them.
    let prefix = tempfile::tempdir().unwrap();
    let script = r#"cp -r "$0" . && mkdir -p libexec/ferromp && ln -s "$1/bin" . && ln -s "$1/lib" libexec/ferromp"#;
    Command::new("sh")
        .args(["-c", script])
        .args([workspace().join("python/ferromp"), dist("")])
        .current_dir(&prefix)
        .succeeds();
    let mut python = guarded("python3");
    python.arg(source("command/block.py")).arg(kernel_library()).env("PYTHONPATH", prefix.path());
    let report = python.current_dir(&prefix).succeeds().stdout;
    let regions = &read_json(prefix.path().join("block.json"))["processes"][0]["regions"];
    assert!(rows(regions).count() == 1 && is_at(&regions[0]["callers"][0]["place"], "in_block"), "{report}");
}
