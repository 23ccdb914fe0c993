//! Builds the programs in `programs/` with real compilers, and runs them on the dist.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, LazyLock, Mutex, OnceLock};

pub const LLVM: &str = "/usr/lib/llvm-22";
pub const TEAM_SIZES: [&str; 4] = ["1", "2", "3", "17"];

pub fn workspace() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap()
}

/// A path in the prefix, which is built first.
pub fn dist(path: &str) -> PathBuf {
    static PREFIX: LazyLock<PathBuf> = LazyLock::new(|| {
        Command::new(env!("CARGO")).args(["xtask", "dist"]).current_dir(workspace()).succeeds();
        workspace().join("target/dist")
    });
    PREFIX.join(path)
}

pub fn source(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("programs").join(name)
}

/// The programs in a folder, as names for `source`.
pub fn programs_in(folder: &str) -> Vec<String> {
    let mut names: Vec<_> = source(folder)
        .read_dir()
        .unwrap()
        .map(|entry| format!("{folder}/{}", entry.unwrap().file_name().display()))
        .collect();
    names.sort();
    names
}

/// The names that a program lists in `PARTS` of `faults/parts.h`, if it does.
pub fn parts_of(name: &str) -> Vec<String> {
    let text = std::fs::read_to_string(source(name)).unwrap();
    let list = text.split_once("\nPARTS(").and_then(|(_, rest)| rest.split(')').next());
    list.into_iter().flat_map(|list| list.split(',')).map(|part| part.trim().into()).collect()
}

/// A program that `scripts/install-test-tools` takes from conda-forge.
pub fn installed(path: &str) -> String {
    let path = workspace().join("target/test-tools").join(path);
    assert!(path.exists(), "{} is missing: run scripts/install-test-tools", path.display());
    path.to_string_lossy().into()
}

/// GCC's and LLVM's compilers for a source file.
pub fn compilers(name: &str) -> [&'static str; 2] {
    match name.rsplit('.').next() {
        Some("cpp") => ["g++", "clang++-22"],
        Some("f90" | "f") => ["gfortran", "flang-22"],
        _ => ["gcc", "clang-22"],
    }
}

/// Builds against the compiler's own headers and runtime, as an unchanged binary is. Each build is made once.
pub fn build(compiler: &str, name: &str, options: &[&str]) -> PathBuf {
    type Builds = HashMap<String, Arc<OnceLock<PathBuf>>>;
    static BUILDS: LazyLock<Mutex<Builds>> = LazyLock::new(Mutex::default);
    let cell = BUILDS.lock().unwrap().entry(format!("{compiler} {name} {options:?}")).or_default().clone();
    let make = || {
        // Test executables run one after another, so one folder serves them all.
        static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
            let folder =
                workspace().join("target/test-programs").join(std::env::current_exe().unwrap().file_name().unwrap());
            _ = std::fs::remove_dir_all(&folder);
            std::fs::create_dir_all(&folder).map(|()| folder).unwrap()
        });
        let folder = tempfile::tempdir_in(&*FOLDER).unwrap().keep();
        let binary = folder.join(Path::new(name).file_stem().unwrap());
        let mut command = Command::new(compiler);
        command.current_dir(&folder).args(["-O1", "-fopenmp", "-pthread"]).arg(source(name)).arg("-o").arg(&binary);
        command.args(compiler.starts_with("flang").then_some("-fopenmp-version=52"));
        // Debian's gcc adds device code by itself once an offloading compiler is installed.
        let is_gnu = ["gcc", "g++", "gfortran"].contains(&compiler);
        let names_devices = options.iter().any(|option| option.starts_with("-foffload"));
        command.args((is_gnu && !names_devices).then_some("-foffload=disable"));
        command.args(options).args(["-lm", "-latomic"]).succeeds();
        binary
    };
    cell.get_or_init(make).clone()
}

/// The compiler options for our headers and for our library.
pub fn against_our_prefix() -> [String; 2] {
    [format!("-I{}", dist("include").display()), format!("-L{}", dist("lib").display())]
}

/// A tool or plugin, built against our headers.
pub fn build_library(compiler: &str, name: &str) -> PathBuf {
    let [include, _] = against_our_prefix();
    build(compiler, name, &["-shared", "-fPIC", "-fno-openmp", &include])
}

/// A command that is killed if it hangs, with no OpenMP settings from outside.
pub fn guarded(program: impl AsRef<std::ffi::OsStr>) -> Command {
    let mut command = Command::new("timeout");
    command.args(["-k", "5", "120"]).arg(program);
    for (name, _) in std::env::vars_os()
        .filter(|(name, _)| ["OMP_", "GOMP_", "KMP_"].iter().any(|it| name.to_string_lossy().starts_with(it)))
    {
        command.env_remove(name);
    }
    command.env_remove("LD_LIBRARY_PATH");
    command
}

/// A guarded command that runs on our runtime.
pub fn on_ferromp(program: impl AsRef<std::ffi::OsStr>) -> Command {
    let mut command = guarded(program);
    command.env("LD_LIBRARY_PATH", dist("lib"));
    command
}

#[derive(Debug)]
pub struct Outcome {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

pub trait Run {
    fn outcome(&mut self) -> Outcome;
    fn succeeds(&mut self) -> Outcome;
}

impl Run for Command {
    #[track_caller]
    fn outcome(&mut self) -> Outcome {
        let output = self.output().unwrap_or_else(|error| panic!("{self:?}: {error}; run scripts/install-test-tools"));
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Outcome { status: output.status.code(), stdout, stderr }
    }

    #[track_caller]
    fn succeeds(&mut self) -> Outcome {
        let outcome = self.outcome();
        assert!(
            outcome.status == Some(0),
            "{self:?} gave {:?}\n{}\n{}",
            outcome.status,
            outcome.stdout,
            outcome.stderr
        );
        outcome
    }
}

/// Runs a program of `constructs/` under the settings that they all expect.
pub fn construct(mut command: Command, name: &str, threads: &str) -> Command {
    command.env("OMP_NUM_THREADS", threads).env("OMP_MAX_TASK_PRIORITY", "9");
    command.env("OMP_CANCELLATION", name.contains("cancel").to_string());
    command
}

/// The number of the line of a program that ends with the comment `/* mark */` or `! mark`.
pub fn marked_line(name: &str, mark: &str) -> u64 {
    let text = std::fs::read_to_string(source(name)).unwrap();
    let is_marked = |line: &str| line.ends_with(&format!("/* {mark} */")) || line.ends_with(&format!("! {mark}"));
    text.lines().position(is_marked).unwrap_or_else(|| panic!("{name} has no mark {mark}")) as u64 + 1
}
