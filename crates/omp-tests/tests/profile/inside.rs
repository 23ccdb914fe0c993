//! What samples tell: of a region's code, of the time before the first region, and of a job's processes.

use super::*;

pub const INSIDE: &str = "command/inside.c";

pub fn inside(compiler: &str) -> PathBuf {
    build(compiler, INSIDE, &["-O2", "-g"])
}

pub fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is no number"))
}

/// `solve` spends three quarters of its work in one line, which is inlined, and the rest in a loop that is uneven.
pub fn check_solve(process: &Value, report: &str) {
    let region = &process["regions"][0];
    let (hottest, line) = (&region["functions"][0], &region["lines"][0]);
    assert!(hottest["name"] == "refine" && region["functions"][1]["name"] == "smooth", "{report}");
    assert!((0.55..0.95).contains(&(number(&hottest["seconds"]) / number(&region["work_seconds"]))), "{report}");
    assert!(is_at(&line["place"], "hot") && is_at(&line["inlined_into"][0], "inlining"), "{report}");
    let lines: Vec<_> = rows(&region["loops"]).map(|row| row["place"]["line"].as_u64().unwrap()).collect();
    assert_eq!(lines, ["even_loop", "uneven_loop"].map(|mark| marked_line(INSIDE, mark)), "{report}");
    assert!(number(&region["loops"][1]["imbalance"]) > 0.25, "{report}");
    assert!(
        ["refine (inside.c)", ", inlined at inside.c:", "Imbalance  Loop"].iter().all(|it| report.contains(it)),
        "{report}"
    );
}

#[test]
fn a_region_has_its_functions_lines_and_loops() {
    for compiler in ["gcc", "clang-22"] {
        let (outcome, profile) = profile(&inside(compiler), "solve");
        check_solve(&profile["processes"][0], &outcome.stderr);
    }
}

/// Runs a command where the kernel refuses its counters.
pub fn without_counters() -> Command {
    let mut command = guarded(build("gcc", "command/refuse.c", &[]));
    command.arg(dist("bin/ferromp")).arg("profile");
    command
}

#[test]
fn a_container_that_refuses_counters_gets_the_same_and_keeps_the_status() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let report = without_counters().arg("--json").arg(file.path()).arg(inside("gcc")).arg("solve").succeeds().stderr;
    let region = &read_json(&file)["processes"][0]["regions"][0];
    assert!(region["functions"][0]["name"] == "refine" && is_at(&region["lines"][0]["place"], "hot"), "{report}");
    assert_eq!(without_counters().arg(planted("gcc")).arg("status").outcome().status, Some(7));
    assert_eq!(without_counters().arg("no-such-program").outcome().status, Some(127));
    without_counters().arg(touchy()).arg("sleeps").succeeds();
    without_counters().arg(touchy()).arg("long_writes").succeeds();
}

#[test]
fn a_static_variable_that_threads_fight_over_is_named() {
    for (name, words) in
        [("atomic_sum", "2 threads update `total` at"), ("neighbours", "one cache line of `counts` at")]
    {
        let (outcome, _) = profile(&build("gcc", &format!("command/corpus/{name}.c"), &["-O2", "-g"]), "");
        assert!(outcome.stderr.contains(words), "{}", outcome.stderr);
    }
}

#[test]
fn the_time_before_the_first_region_has_its_line_its_colour_and_its_cpu_time() {
    let (outcome, profile) = profile(&inside("gcc"), "late_start");
    let process = &profile["processes"][0];
    let is_preparing = |call: &Value| is_at(&call["place"], "prepare") && number(&call["seconds"]) > 0.3;
    assert!(rows(&process["calls"]).any(is_preparing), "{}", outcome.stderr);
    assert!(number(&process["cores"]["cpu_seconds"]) > 0.4, "{}", outcome.stderr);
    let timeline = &process["timelines"][0];
    let serial: f64 = rows(&timeline["buckets"]).map(|bucket| number(&bucket[0]) / 100.0).sum();
    assert!(serial * number(&timeline["bucket_seconds"]) > 0.39 && number(&timeline["start_seconds"]) <= 0.0);
}

#[test]
fn of_two_callers_the_uneven_one_is_named() {
    let (outcome, profile) = profile(&inside("gcc"), "two_callers");
    let words = format!("in the calls from inside.c:{} (main)", marked_line(INSIDE, "uneven_call"));
    assert!(
        faults(&profile).first().is_some_and(|it| it["what"].as_str().unwrap().contains(&words)),
        "{}",
        outcome.stderr
    );
}

#[test]
fn a_timeline_has_openmps_number_for_its_thread() {
    let (_, profile) = profile(&inside("gcc"), "late_thread");
    let timelines: Vec<_> = rows(&profile["processes"][0]["timelines"]).collect();
    assert!(timelines.iter().map(|timeline| timeline["thread"].as_u64().unwrap()).eq(0..48));
    // The first thread's work includes starting the others.
    let work = |timeline: &&&Value| rows(&timeline["buckets"]).map(|bucket| bucket[1].as_u64().unwrap()).sum::<u64>();
    assert_eq!(timelines[1..].iter().max_by_key(work).unwrap()["thread"], 37);
}

#[test]
fn a_chain_is_laid_to_the_clause_as_it_is_written() {
    for compiler in ["gcc", "clang-22"] {
        let (outcome, profile) = profile(&inside(compiler), "clauses");
        assert_eq!(profile["processes"][0]["task_graphs"][0]["path"][0]["depend"], "out", "{}", outcome.stderr);
    }
    let (_, without_source) = profile(&build("gcc", INSIDE, &[]), "clauses");
    assert_eq!(without_source["processes"][0]["task_graphs"][0]["path"][0]["depend"], "out or inout");
}

#[test]
fn two_plugins_at_one_address_keep_their_own_time() {
    let plugins = ["-DNAME=early", "-DNAME=later"]
        .map(|name| build("gcc", "command/plugin.c", &["-g", "-shared", "-fPIC", name]));
    let file = tempfile::NamedTempFile::new().unwrap();
    let outcome =
        ferromp("profile").arg("--json").arg(file.path()).arg(inside("gcc")).arg("plugins").args(&plugins).succeeds();
    let profile = read_json(&file);
    let mut regions: Vec<_> = rows(&profile["processes"][0]["regions"]).collect();
    regions.sort_by_key(|region| region["place"]["function"].as_str());
    assert_eq!(
        regions.iter().map(|it| json!([it["place"]["function"], it["count"]])).collect::<Value>(),
        json!([["early", 1], ["later", 1]])
    );
    for region in regions {
        let is_own = |call: &Value| call["place"]["function"] == region["place"]["function"];
        assert!(rows(&region["calls"]).any(is_own), "{outcome:?}");
    }
}

#[test]
fn a_program_without_lines_is_told_of_the_option() {
    let suggests = |binary: &Path| profile(binary, "").0.stderr.contains("Compile it with -g");
    assert!(suggests(&build("gcc", PLANTED, &["-O0"])) && !suggests(&planted("gcc")));
}

#[test]
fn glibc_is_not_named_as_the_caller_of_a_region_without_lines() {
    let (outcome, profile) = profile(&build("gcc", INSIDE, &["-O2"]), "late_thread");
    assert_eq!(profile["processes"][0]["regions"][0]["callers"], json!([]), "{}", outcome.stderr);
}

#[test]
fn the_time_for_which_a_job_is_stopped_is_no_work() {
    let (outcome, profile) = profile(&inside("gcc"), "stopped");
    let process = &profile["processes"][0];
    assert!(number(&process["regions"][0]["work_seconds"]) < 2.0, "{}", outcome.stderr);
    assert!(outcome.stderr.contains("It was stopped for"), "{}", outcome.stderr);
}

#[test]
fn a_team_of_one_has_no_imbalance() {
    let (outcome, profile) = profile(&inside("gcc"), "alone");
    let process = &profile["processes"][0];
    assert!(process["regions"][0]["imbalance"] == 0.0 && process["waits"] == json!([]), "{}", outcome.stderr);
}

pub fn kernel_library() -> PathBuf {
    build("gcc", "command/kernel.c", &["-g", "-shared", "-fPIC"])
}

#[test]
fn a_job_of_python_and_its_workers_has_one_summary() {
    let (folder, mut command) = (tempfile::tempdir().unwrap(), ferromp("profile"));
    command.args(["--json", "out.json", "python3"]).arg(source("command/workers.py")).arg(kernel_library());
    let report = command.current_dir(&folder).env("PYTHONPATH", installed("python")).succeeds().stderr;
    assert!(report.trim_start().starts_with("The job: ") && report.contains("2 × joblib worker"), "{report}");
    assert!(report.matches("(joblib worker): ").count() == 1 && !report.contains("(resource tracker): "), "{report}");

    let profile = read_json(folder.path().join("out.json"));
    let with_role = |role| rows(&profile["processes"]).find(|process| process["role"] == role).expect(&report);
    let is_preparing = |call: &Value| call["place"]["function"] == "prepare" && number(&call["seconds"]) > 0.2;
    assert!(rows(&with_role("workers.py")["calls"]).any(is_preparing), "{report}");
    // From the user's line down to the native function.
    let region = &with_role("joblib worker")["regions"][0];
    assert!(region["callers"][0]["place"]["function"] == "call_kernel", "{report}");
    assert!(rows(&region["calls"]).any(|call| call["place"]["function"] == "work"), "{report}");
    check_parts(&profile, &report);
}

#[test]
fn free_threaded_python_is_told_why_it_has_no_frames() {
    let script = "import ctypes, sys; ctypes.CDLL(sys.argv[1]).kernel(300_000)";
    let mut command = ferromp("profile");
    let report =
        command.arg(installed("free-threaded/bin/python")).args(["-c", script]).arg(kernel_library()).succeeds().stderr;
    assert!(report.contains("no Python frames, because this Python is free-threaded"), "{report}");
}

/// No share passes 100%, and no parts their whole.
pub fn check_parts(profile: &Value, report: &str) {
    for share in report.split_whitespace().filter_map(|word| word.trim_matches(['(', ')', ',', '.']).strip_suffix('%'))
    {
        assert!(share.parse::<u32>().is_ok_and(|share| share <= 100), "{share}%: {report}");
    }
    let fits = |parts: &mut dyn Iterator<Item = &Value>, whole: f64, what: &str| {
        let sum: f64 = parts.map(|part| number(&part["seconds"])).inspect(|&seconds| assert!(seconds >= 0.0)).sum();
        assert!(sum <= whole * 1.000_001 + 1e-9, "{what}: {sum} of {whole}\n{report}");
    };
    let tree_fits = |calls: &Value| {
        for (index, call) in rows(calls).enumerate() {
            fits(&mut rows(calls).filter(|callee| callee["caller"] == index), number(&call["seconds"]), "callees");
        }
    };
    for process in rows(&profile["processes"]) {
        let (seconds, serial) = (number(&process["seconds"]), number(&process["serial_fraction"]));
        fits(&mut rows(&process["serial"]), seconds, "serial code");
        fits(&mut rows(&process["activities"]), seconds * serial, "activities");
        tree_fits(&process["calls"]);
        let threads = rows(&process["timelines"]).count() as f64;
        for region in rows(&process["regions"]) {
            // Each thread may lead a run of its own.
            fits(&mut [region].into_iter(), seconds * threads, "a region");
            fits(&mut rows(&region["callers"]), number(&region["seconds"]), "callers");
            for table in ["functions", "lines", "loops"] {
                fits(&mut rows(&region[table]), number(&region["work_seconds"]), table);
            }
            fits(
                &mut rows(&region["calls"]).filter(|call| call["caller"].is_null()),
                number(&region["work_seconds"]),
                "calls",
            );
            tree_fits(&region["calls"]);
            let shares = rows(&region["loops"]).chain([region]).map(|row| number(&row["imbalance"]));
            assert!(shares.chain([serial]).all(|share| (0.0..=1.0).contains(&share)), "{report}");
        }
        for bucket in rows(&process["timelines"]).flat_map(|timeline| rows(&timeline["buckets"])) {
            assert!(rows(bucket).map(number).sum::<f64>() <= 100.0, "{bucket}");
        }
        assert!(rows(&process["findings"]).all(|finding| number(&finding["saving_seconds"]) <= seconds), "{report}");
    }
}

#[test]
fn every_part_fits_its_whole_whatever_a_program_does() {
    let binary = build("clang-22", "command/medley.c", &["-O2", "-g"]);
    for seed in 0..30 {
        let (outcome, profile) = profile(&binary, &seed.to_string());
        assert!(rows(&profile["processes"]).count() > 0, "seed {seed}: {outcome:?}");
        check_parts(&profile, &format!("seed {seed}: {}", outcome.stderr));
    }
}
