//! The HTML page of a profile, in a real browser.

use omp_tests::*;
use serde_json::{Value, json};
use std::fs;
use std::path::Path;
use std::process::Command;
use tempfile::TempDir;

const HOSTILE: &str = "</script><!--<script><img src=x onerror=\"document.title='owned'\">";
const WORK: [u8; 4] = [43, 131, 186, 255];
const BARRIER_WAIT: [u8; 4] = [244, 177, 62, 255];

/// Has `ferromp` write a page, and gives what `use_page.js` saw in it, and its size.
fn browse(subcommand: &str, arguments: &[&Path]) -> (Value, usize) {
    browse_at(1000, subcommand, arguments)
}

/// The page lies in a frame, as a browser's window cannot be as narrow as a telephone.
fn browse_at(width: u32, subcommand: &str, arguments: &[&Path]) -> (Value, usize) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("page.html");
    guarded(dist("bin/ferromp")).args([subcommand, "--html"]).arg(&path).args(arguments).succeeds();
    let (page, user) = (fs::read_to_string(&path).unwrap(), fs::read_to_string(source("inspect/use_page.js")).unwrap());
    let framed = format!("{page}<script>{user}</script>").replace('&', "&amp;").replace('"', "&quot;");
    let relay = "<script>function show(frame) { frame.after(frame.contentDocument.querySelector('output')); frame.remove(); }</script>";
    fs::write(&path, format!(r#"<meta charset=utf-8>{relay}<iframe width={width} height=900 onload=show(this) srcdoc="{framed}"></iframe>"#)).unwrap();

    let mut browser = guarded("chromium");
    browser.args(["--headless", "--disable-gpu", "--no-first-run", "--window-size=1100,900", "--dump-dom"]);
    browser.args(["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]);
    browser.arg("--host-resolver-rules=MAP * ~NOTFOUND");
    // Chromium refuses its sandbox to root.
    browser.args((Command::new("id").arg("-u").succeeds().stdout == "0\n").then_some("--no-sandbox"));
    let shown = browser.arg(format!("--user-data-dir={}/browser", folder.path().display())).arg(path).succeeds().stdout;
    let seen =
        shown.split_once("<output>").and_then(|(_, rest)| rest.split_once("</output>")).expect("the page failed");
    (serde_json::from_str(seen.0).unwrap(), page.len())
}

fn place(file: &Path, line: u32, function: &str) -> Value {
    json!({ "file": file, "line": line, "function": function, "offset": null })
}

/// One second on 256 threads. They work in one region, and then the first half work in another while the rest wait.
fn large_profile(file: &Path) -> Value {
    let timeline = |thread| {
        let bucket = |index| if index < 256 || thread < 128 { [0, 100, 0, 0, 0] } else { [0, 0, 0, 100, 0] };
        let buckets: Vec<_> = (0..512).map(bucket).collect();
        json!({ "start_seconds": 0, "bucket_seconds": 1.0 / 512.0, "buckets": buckets, "regions": [[0, 0], [256, 1]] })
    };
    let region = |place| json!({ "place": place, "count": 1, "seconds": 0.5, "threads": 256, "imbalance": 0 });
    let call = |caller: Option<usize>, place, is_users, seconds| json!({ "caller": caller, "place": place, "is_users": is_users, "seconds": seconds, "parallel_seconds": 0 });
    let process = json!({
        "pid": 1, "ended_in_order": true, "seconds": 1, "threads": 256, "serial_fraction": 0,
        "serial": [], "waits": [], "locks": [], "tasks": [],
        "regions": [region(place(file, 1, "first")), region(place(file, 2, HOSTILE))],
        "findings": [{ "fault": "imbalance", "place": place(file, 2, "second"), "cost": 0.25, "what": HOSTILE, "advice": "" }],
        "timelines": (0..256).map(timeline).collect::<Value>(),
        "calls": [
            call(None, place(file, 3, "main"), true, 1.0),
            call(Some(0), place(file, 90, "library"), false, 0.6),
            call(Some(1), place(file, 1, "first"), true, 0.5),
        ],
    });
    json!({ "format_version": 2, "command": [HOSTILE], "processes": [process] })
}

fn browse_large_profile(folder: &TempDir, source_name: &str) -> (Value, usize) {
    let (source, profile) = (folder.path().join(source_name), folder.path().join("profile.json"));
    fs::write(&source, format!("first();\n{HOSTILE}\nmain();\n")).unwrap();
    fs::write(&profile, large_profile(&source).to_string()).unwrap();
    browse("report", &[&profile])
}

#[test]
fn many_threads_can_be_explored_and_names_and_source_stay_text() {
    let (seen, size) = browse_large_profile(&tempfile::tempdir().unwrap(), "a.c");
    assert!(size < 3 << 20 && seen["height"] == 512, "{size} {seen}");
    assert_eq!((&seen["title"], &seen["images"]), (&json!("Ferromp profile"), &json!(0)));
    assert_eq!(seen["headings"], json!([format!("Profile of {HOSTILE}")]));
    assert!(seen["findings"][0].as_str().unwrap().starts_with(HOSTILE));
    assert_eq!(seen["marked"], json!([HOSTILE]));

    let (whole, zoomed) = (&seen["whole"], &seen["zoomed"]);
    assert_eq!(whole["colours"], json!([WORK, WORK]));
    assert_eq!(whole["readout"], format!("Thread 0 at 750 ms: 100% work, in a.c:2 ({HOSTILE})"));
    assert_eq!(zoomed["colours"], json!([BARRIER_WAIT, BARRIER_WAIT]));
    assert_eq!((&zoomed["axis"][0], &zoomed["axis"][4]), (&json!("500 ms"), &json!("1.000 s")));
    assert_eq!((&zoomed["names"][1], &zoomed["names"][2]), (&json!("thread 128"), &json!("thread 129")));
    assert_eq!(&seen["restored"], whole);
    assert_eq!(&seen["zoomedOut"], whole);
    let by_keys = &seen["byKeys"];
    assert!(by_keys["readout"].as_str().unwrap().starts_with("Thread 1 at 730 ms: 100% work"), "{by_keys}");
    assert!(by_keys["names"][2] == "thread 4" && by_keys["keys"].as_str().unwrap().contains("↑ ↓"), "{by_keys}");
    assert!(seen["readoutGap"].as_f64().unwrap().abs() < 20.0, "{seen}");
    assert_eq!(seen["openRegions"], json!([format!("a.c:2 ({HOSTILE}): 500 ms, 50% of the run")]));
    assert_ne!(seen["byRegion"]["colours"][0], seen["byRegion"]["colours"][1]);

    assert_eq!(seen["calls"], json!(["▾a.c:3 (main)", "a.c:1 (first)"]));
    assert_eq!(seen["allCalls"], json!(["▾a.c:3 (main)", "▾a.c:90 (library)", "a.c:1 (first)"]));
    assert_eq!(seen["callSource"], json!(["main();"]));
}

#[test]
fn a_profile_cannot_draw_in_a_file_that_is_not_source() {
    assert_eq!(browse_large_profile(&tempfile::tempdir().unwrap(), "notes.txt").0["marked"], json!([]));
}

#[test]
fn a_real_run_has_its_regions_calls_and_source() {
    let (seen, _) = browse("profile", &[&build("gcc", "command/planted.c", &["-g"]), Path::new("hot_lock")]);
    assert!(seen["calls"].to_string().contains("(hot_lock)"), "{seen}");
    assert!(seen["callSource"][0].as_str().unwrap().contains("();"), "{seen}");
    assert_eq!(seen["whole"]["names"], json!(["region", "thread 0", "thread 1"]));
}

#[test]
fn a_region_has_a_flame_graph_and_timed_source_even_on_a_telephone() {
    for compiler in ["gcc", "clang-22"] {
        let (seen, _) =
            browse_at(375, "profile", &[&build(compiler, "command/inside.c", &["-O2", "-g"]), Path::new("solve")]);
        let texts =
            |field: &str| seen[field].as_array().unwrap().iter().map(|text| text.as_str().unwrap()).collect::<Vec<_>>();
        assert!(["refine", "smooth"].iter().all(|name| texts("flames").contains(name)), "{seen}");
        assert_eq!(texts("widened").len(), 2, "{seen}");
        assert!(texts("timedLines").iter().any(|line| line.contains('%') && line.ends_with("/* hot */")), "{seen}");
        assert!(texts("calls").contains(&"refine") && seen["namesEndAt"].as_f64() <= seen["width"].as_f64(), "{seen}");
    }
}

#[test]
fn a_stripped_programs_regions_are_told_apart_and_the_option_for_lines_is_named() {
    let (seen, _) = browse("profile", &[&build("gcc", "command/planted.c", &["-s"]), Path::new("imbalance")]);
    let names: Vec<_> =
        seen["regions"].as_array().unwrap().iter().map(|it| it.as_str().unwrap().split(':').next()).collect();
    assert!(names.len() == 2 && names[0] != names[1] && seen["notes"].to_string().contains("with -g"), "{seen}");
}

#[test]
fn a_lack_of_processors_marks_no_line() {
    let folder = tempfile::tempdir().unwrap();
    let (source, file) = (folder.path().join("a.c"), folder.path().join("profile.json"));
    let mut profile = large_profile(&source);
    profile["processes"][0]["findings"][0]["fault"] = json!("too_few_cores");
    fs::write(&source, "first();\nsecond();\n").and_then(|()| fs::write(&file, profile.to_string())).unwrap();
    assert_eq!(browse("report", &[&file]).0["marked"], json!([]));
}

#[test]
fn ranks_have_their_table_and_the_one_to_blame_is_open() {
    let (binary, folder) = (build("mpicc", "command/uneven_ranks.c", &["-O2", "-g"]), tempfile::tempdir().unwrap());
    let mut ranks = guarded("mpirun");
    ranks.args(["--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "-n", "2"]).arg(dist("bin/ferromp"));
    ranks
        .args(["profile", "--json", "out.json"])
        .arg(binary)
        .env("OMP_NUM_THREADS", "2")
        .current_dir(&folder)
        .succeeds();
    let (seen, _) = browse("report", &[&folder.path().join("out.0.json"), &folder.path().join("out.1.json")]);
    assert!(
        seen["jobHeaders"][0] == "Rank" && seen["findings"][0].as_str().unwrap().contains("ranks: rank 1 "),
        "{seen}"
    );
    assert!(
        seen["openProcesses"][0].as_str().unwrap().contains("rank 1:") && seen["openProcesses"][1].is_null(),
        "{seen}"
    );
}

#[test]
fn a_profile_of_format_2_is_drawn_with_its_comparison() {
    let (seen, _) =
        browse("report", &[Path::new("--before"), &source("command/format-1.json"), &source("command/format-2.json")]);
    assert!(seen["comparison"][0].as_str().unwrap().contains("the whole run"), "{seen}");
    assert!(seen["findings"].to_string().contains("Dependence chain"), "{seen}");
}

#[test]
fn a_profile_of_format_1_is_drawn() {
    let (seen, _) = browse("report", &[&source("command/format-1.json")]);
    assert!(seen["findings"][0].as_str().unwrap().starts_with("Hot lock"), "{seen}");
    assert_eq!(seen["whole"]["names"], json!(["thread 0", "thread 1"]));
}
