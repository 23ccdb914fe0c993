//! What needs a name or a version that Ferromp lacks stays on its own runtime.

use crate::glibcs::{Glibc, both, compare, library};
use crate::{REPORT, WITH_JEMALLOC, ferromp, status};
use omp_tests::*;

const SOURCE: &str = "switching/newer.c";
/// Ferromp exports it only to say that it is not supported.
const STUB: &str = "__kmpc_get_parent_taskid";

/// A made-up runtime, and the option with which its clients call what is new in it.
pub struct Newer {
    pub link: [String; 2],
    pub novelty: String,
    /// What the message must name.
    lack: &'static str,
}

impl Newer {
    pub fn all() -> [Self; 4] {
        let gnu = "OMP_1.0 { omp_get_max_threads; }";
        [
            ("libgomp.so.1", "GOMP_invented", format!("{gnu}; GOMP_99.0 {{ GOMP_invented; }};"), "GOMP_99.0"),
            ("libgomp.so.1", "omp_invented", "OMP_1.0 { omp_*; };".into(), "omp_invented"),
            ("libomp.so.5", "__kmpc_invented", "VERSION { omp_*; __kmpc_*; };".into(), "__kmpc_invented"),
            ("libomp.so.5", STUB, "VERSION { omp_*; __kmpc_*; };".into(), STUB),
        ]
        .map(|(name, routine, versions, lack)| {
            let (script, novelty) = (tempfile::NamedTempFile::new().unwrap(), format!("-DNOVELTY={routine}"));
            std::fs::write(&script, versions).unwrap();
            let options = format!("-Wl,-soname,{name},--version-script={}", script.path().display());
            let built = library(SOURCE, &["-DRUNTIME", &novelty, &options]);
            let folder = std::path::Path::new(&built).parent().unwrap();
            std::fs::copy(&built, folder.join(name)).unwrap();
            let search = format!("-Wl,-rpath,{}", folder.display());
            Self { link: [built.clone(), search], novelty, lack }
        })
    }

    pub fn plugin(&self) -> String {
        library(SOURCE, &[&self.novelty, "-Dmain=unused", &self.link[0], &self.link[1]])
    }

    #[track_caller]
    fn assert_is_named_once(&self, outcome: &Outcome) {
        let message = format!("needs {}, which Ferromp lacks, so it stays on lib", self.lack);
        assert_eq!(outcome.stderr.matches(&message).count(), 1, "{outcome:?}");
    }
}

#[test]
fn a_program_that_starts_with_a_misfit_stays_whole() {
    for newer in Newer::all() {
        let [runtime, search] = &newer.link;
        // The loader comes to this one only after it has been given Ferromp.
        let deep = library("switching/variable.c", &["-DPRIVATE", &newer.plugin()]);
        for glibc in Glibc::all() {
            for options in [[&newer.novelty, runtime, search], [runtime, search, &deep]] {
                let outcome = compare(&[&glibc.program(SOURCE, &options.map(String::as_str))]);
                newer.assert_is_named_once(&outcome);
                assert_eq!(outcome.stdout, "own\n");
            }
        }
        for options in [[&newer.novelty, runtime, search], [runtime, search, &deep]] {
            let status = status(Glibc::all()[1].program(SOURCE, &options.map(String::as_str)), &[]);
            assert!(status["is_switched"] == false && status["notes"].to_string().contains(newer.lack), "{status}");
        }
    }
}

#[test]
fn a_misfit_that_comes_late_gets_all_from_its_own_runtime() {
    let allocator = format!("LD_PRELOAD={}", library("switching/heap_profiler.c", &[]));
    for newer in Newer::all() {
        let (first, second) = (newer.plugin(), library(SOURCE, &[&newer.novelty, &newer.link[0], &newer.link[1]]));
        for glibc in Glibc::all() {
            let host = glibc.program(SOURCE, &[&newer.link[0], &newer.link[1]]);
            for preload in ["LD_PRELOAD=", &allocator] {
                let [own, switched] = both(&[&preload, &host, &first, &second]);
                assert_eq!(own.stdout, "own\n".repeat(5));
                assert_eq!(
                    switched.stdout, "switched\nown\nswitched\nown\nswitched\n",
                    "{} {switched:?}",
                    glibc.folder
                );
                assert_eq!(switched.stderr.matches(newer.lack).count(), 2, "{switched:?}");
            }
        }
    }
}

#[test]
fn openacc_that_comes_late_runs_on_libgomp() {
    let plugin = build("gcc", "switching/device.c", &["-fopenacc", "-shared", "-fPIC"]);
    let first = build("gcc", REPORT, &["-shared", "-fPIC"]);
    let global = build("gcc", "switching/plugins.c", &["-Wl,--no-as-needed"]);
    for (host, preload) in [crate::host_of_plugins(), global].iter().flat_map(|it| [(it, "A=1"), (it, WITH_JEMALLOC)]) {
        let outcome = ferromp("run").args(["env", preload]).arg(host).arg("report").args([&first, &plugin]).succeeds();
        assert!(outcome.stdout.ends_with("sum 45\n") && outcome.stderr.contains("stays on libgomp"), "{outcome:?}");
    }
}
