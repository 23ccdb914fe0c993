//! What an auditor would do to thread-local variables, and that a restart leaves no mark. Each runs on three glibcs.

use crate::glibcs::{Glibc, LOADER, both, compare, library, portable};
use crate::{REPORT, assert_only_runtime_is_in};
use omp_tests::*;
use std::ffi::OsStr;
use std::os::unix::fs::{PermissionsExt, symlink};

const HOST: &str = "switching/plugins.c";
const INITIAL_EXEC: &str = "-ftls-model=initial-exec";
const DESCRIPTORS: &str = "-mtls-dialect=gnu2";

fn variable(name: &str, size: usize, alignment: usize, options: &[&str]) -> String {
    let shape = [format!("-DNAME={name}"), format!("-DSIZE={size}"), format!("-DALIGNMENT={alignment}")];
    library("switching/variable.c", &[&shape.each_ref().map(String::as_str)[..], options].concat())
}

fn reporter() -> String {
    library(REPORT, &["-fopenmp"])
}

#[test]
fn an_allocator_with_a_thread_local_guard_works() {
    let (allocator, bind) = (library("switching/heap_profiler.c", &[]), "OMP_PROC_BIND=true");
    let preload = format!("LD_PRELOAD={allocator}");
    for glibc in Glibc::all() {
        for outcome in [
            compare(&[&bind, &preload, &glibc.program(REPORT, &["-fopenmp"])]),
            compare(&[&bind, &preload, &glibc.program(HOST, &[]), &"report", &reporter()]),
            // The restart waits for each preload that exists, and for no other.
            compare(&[
                &bind,
                &format!("{preload}:libm.so.6:absent.so:{}", reporter()),
                &glibc.program(HOST, &[]),
                &"report",
                &reporter(),
            ]),
            compare(&[&bind, &glibc.program(HOST, &[&allocator, &reporter()]), &"report", &reporter()]),
        ] {
            assert_only_runtime_is_in(portable(), &outcome);
        }
    }
}

#[test]
fn variables_have_their_place_in_the_static_block() {
    let large = variable("large", 50_000, 8, &[]);
    let sets = [
        vec![variable("aligned", 8, 128, &[INITIAL_EXEC, "-DPRIVATE"])],
        vec![
            variable("fixed", 4000, 8, &[INITIAL_EXEC, "-DPRIVATE"]),
            variable("described", 3000, 8, &[DESCRIPTORS, "-DPRIVATE"]),
        ],
        vec![variable("reaching", 8, 8, &[INITIAL_EXEC, "-DPRIVATE", "-DOTHER=large", &large])],
    ];
    for (glibc, mut set) in Glibc::all().iter().flat_map(|glibc| sets.clone().map(|set| (glibc, set))) {
        set.push(reporter());
        let program = glibc.program(HOST, &set.iter().map(String::as_str).collect::<Vec<_>>());
        let mut words: Vec<&dyn AsRef<OsStr>> = vec![&program, &"report"];
        words.extend(set.iter().map(|library| library as &dyn AsRef<OsStr>));
        assert_only_runtime_is_in(portable(), &compare(&words));
    }
}

#[test]
fn a_restarted_program_has_its_name_arguments_and_environment() {
    const SOURCE: &str = "switching/thread_local.c";
    let block = library(SOURCE, &["-DLIBRARY"]);
    let preload = format!("LD_PRELOAD={}", variable("fixed", 4000, 8, &[INITIAL_EXEC]));
    for glibc in Glibc::all() {
        let (folder, program) = (tempfile::tempdir().unwrap(), glibc.program(SOURCE, &["-fopenmp", &block]));
        let [link, script] = ["link", "script"].map(|name| folder.path().join(name));
        symlink(&program, &link).unwrap();
        // A shell writes it, as a file that one of our threads has open could not be run by another's child.
        let write = format!("echo '#!{} an option' >\"$0\"", link.display());
        guarded("sh").args(["-c", &write]).arg(&script).succeeds();
        std::fs::set_permissions(&script, PermissionsExt::from_mode(0o755)).unwrap();
        let loader = format!("{}/{LOADER}", glibc.folder);
        let starts: [&[&dyn AsRef<OsStr>]; 5] = [
            &[&link, &"", &"an argument"],
            &[&script, &script],
            &[&preload, &"GLIBC_TUNABLES=glibc.malloc.perturb=1", &program],
            &[&loader, &"--inhibit-cache", &program, &"--list"],
            &[&"bash", &"-c", &"exec -a another \"$0\"", &program],
        ];
        for words in starts {
            // The command sorts the variables.
            let sorted = |outcome: Outcome| {
                assert_eq!(outcome.status, Some(0), "{outcome:?}");
                let mut lines: Vec<_> = outcome.stdout.lines().map(String::from).collect();
                lines.sort();
                lines
            };
            let [own, switched] = both(words).map(sorted);
            let differences: Vec<_> = switched.iter().filter(|line| !own.contains(line)).collect();
            assert!(own == switched, "{}: {differences:?}", glibc.folder);
        }
    }
}

#[test]
fn a_restart_comes_in_time_for_a_library_that_is_named_by_origin() {
    let fixed = variable("fixed", 4000, 8, &[INITIAL_EXEC, "-Wl,-soname,$ORIGIN/fixed.so"]);
    for glibc in Glibc::all() {
        let program = glibc.program(REPORT, &[&fixed, "-fopenmp"]);
        std::fs::copy(&fixed, program.with_file_name("fixed.so")).unwrap();
        assert_only_runtime_is_in(portable(), &compare(&[&program]));
    }
}

#[test]
fn a_deep_library_that_wraps_the_runtime_stays_in_front_of_it() {
    const SOURCE: &str = "switching/newer.c";
    let wrapper = library(SOURCE, &["-DRUNTIME", "-DNOVELTY=unused"]);
    let client = library(SOURCE, &["-Dmain=unused", &wrapper, "-fopenmp"]);
    let preload = format!("LD_PRELOAD={}", library("switching/heap_profiler.c", &[]));
    for glibc in Glibc::all() {
        assert_eq!(compare(&[&preload, &glibc.program(HOST, &[&client]), &"report", &client]).stdout, "own\n");
    }
}

#[test]
fn a_list_of_libraries_has_none_of_ours() {
    for glibc in Glibc::all() {
        let (program, loader) = (glibc.program(REPORT, &["-fopenmp"]), format!("{}/{LOADER}", glibc.folder));
        for lists in [both(&[&"LD_TRACE_LOADED_OBJECTS=1", &program]), both(&[&loader, &"--list", &program])] {
            let [own, switched] = lists.map(|list| {
                list.stdout.lines().map(|line| line.split(" (0x").take(1).collect()).collect::<Vec<String>>()
            });
            assert!(own == switched && own.concat().contains("libgomp"), "{own:?} {switched:?}");
        }
    }
}

/// `FERROMP_FUZZ_ROUNDS` makes it a long run.
#[test]
fn any_set_of_libraries_that_starts_alone_starts_switched() {
    let mut random = fastrand::Rng::with_seed(24);
    let (mut pool, mut exporters) = (Vec::new(), Vec::<(String, String)>::new());
    for index in 0..20 {
        let name = format!("variable{index}");
        let size = random.choice([4, 24, 100, 400, 1500, 70_000]).unwrap();
        let alignment = random.choice([4, 16, 16, 64, 128, 4096]).unwrap();
        let mut options = vec![random.choice(["-ftls-model=global-dynamic", INITIAL_EXEC, DESCRIPTORS]).unwrap()];
        let (is_private, other) = (random.bool(), random.choice(exporters.clone()).filter(|_| random.u8(..3) == 0));
        options.extend(is_private.then_some("-DPRIVATE"));
        options.extend(other.iter().flat_map(|(option, library)| [option.as_str(), library]));
        let library = variable(&name, size, alignment, &options);
        exporters.extend((!is_private).then(|| (format!("-DOTHER={name}"), library.clone())));
        pool.push(library);
    }
    let rounds = std::env::var("FERROMP_FUZZ_ROUNDS").map_or(12, |rounds| rounds.parse().unwrap());
    let mut started = 0;
    for glibc in Glibc::all().iter().cycle().take(3 * rounds) {
        let count = random.usize(1..6);
        let mut set: Vec<_> = random.choose_multiple(&pool, count).into_iter().cloned().collect();
        set.push(reporter());
        random.shuffle(&mut set);
        // Each is linked, preloaded, or only opened later.
        let (mut linked, mut preloaded) = (Vec::new(), Vec::new());
        for library in &set {
            match random.u8(..3) {
                0 => linked.push(library.as_str()),
                1 => preloaded.push(library.as_str()),
                _ => (),
            }
        }
        let (preload, program) = (format!("LD_PRELOAD={}", preloaded.join(":")), glibc.program(HOST, &linked));
        let mut words: Vec<&dyn AsRef<OsStr>> = vec![&preload, &program, &"report"];
        words.extend(set.iter().map(|library| library as &dyn AsRef<OsStr>));
        if guarded("env").args(&words).outcome().status == Some(0) {
            assert_only_runtime_is_in(portable(), &compare(&words));
            started += 1;
        }
    }
    assert!(started > rounds, "only {started} sets start at all");
}
