//! Building and running programs on the oldest glibc that we support, on this machine's, and on the newest.

use omp_tests::*;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

pub const LOADER: &str = "ld-linux-x86-64.so.2";

/// The prefix that runs on all three.
pub fn portable() -> &'static Path {
    static PREFIX: LazyLock<PathBuf> = LazyLock::new(|| {
        Command::new(env!("CARGO")).args(["xtask", "dist", "--portable"]).current_dir(workspace()).succeeds();
        workspace().join("target/dist-portable")
    });
    &PREFIX
}

/// A path in the toolchain that has built the portable prefix.
fn toolchain(path: &str) -> String {
    portable().with_file_name("toolchain").join(path).to_string_lossy().into()
}

fn compile(name: &str, options: &[&str]) -> PathBuf {
    // This machine's libgomp needs a newer glibc than the oldest.
    let search = format!("-Wl,-rpath,{}", toolchain("lib"));
    let options = [&["-fno-openmp", "-Wl,--no-as-needed"], options, &[&search]].concat();
    build(&toolchain("bin/x86_64-conda-linux-gnu-gcc"), name, &options)
}

/// A library for all three, which uses no OpenMP unless the options say so.
pub fn library(name: &str, options: &[&str]) -> String {
    compile(name, &[&["-shared", "-fPIC"], options].concat()).to_string_lossy().into()
}

pub struct Glibc {
    pub folder: String,
}

impl Glibc {
    pub fn all() -> [Self; 3] {
        let oldest = toolchain("x86_64-conda-linux-gnu/sysroot/lib64");
        [oldest, "/usr/lib/x86_64-linux-gnu".into(), installed("newest-glibc/usr/lib/x86_64-linux-gnu")]
            .map(|folder| Self { folder })
    }

    pub fn program(&self, name: &str, options: &[&str]) -> PathBuf {
        let loader = format!("-Wl,--dynamic-linker={0}/{LOADER},--disable-new-dtags,-rpath,{0}", self.folder);
        compile(name, &[options, &[&loader, "-ldl", "-Wl,--allow-shlib-undefined"]].concat())
    }
}

/// The outcomes without and with the command. The words may start with settings, which only the program gets.
pub fn both(words: &[&dyn AsRef<OsStr>]) -> [Outcome; 2] {
    let mut switched = guarded(portable().join("bin/ferromp"));
    [guarded("env").args(words).outcome(), switched.args(["run", "env"]).args(words).outcome()]
}

/// Both must succeed and print the same. Gives the outcome under the command.
#[track_caller]
pub fn compare(words: &[&dyn AsRef<OsStr>]) -> Outcome {
    let [own, switched] = both(words);
    let line: Vec<_> = words.iter().map(AsRef::as_ref).collect();
    let is_same = (own.status, switched.status) == (Some(0), Some(0)) && own.stdout == switched.stdout;
    assert!(is_same, "{line:?}\n{own:#?}\n{switched:#?}");
    switched
}
