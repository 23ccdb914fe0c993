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
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("page.html");
    guarded(dist("bin/ferromp")).args([subcommand, "--html"]).arg(&path).args(arguments).succeeds();
    let (page, user) = (fs::read_to_string(&path).unwrap(), fs::read_to_string(source("inspect/use_page.js")).unwrap());
    fs::write(&path, format!("{page}<script>{user}</script>")).unwrap();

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
fn a_profile_of_format_1_is_drawn() {
    let (seen, _) = browse("report", &[&source("command/format-1.json")]);
    assert!(seen["findings"][0].as_str().unwrap().starts_with("Hot lock"), "{seen}");
    assert_eq!(seen["whole"]["names"], json!(["thread 0", "thread 1"]));
}
