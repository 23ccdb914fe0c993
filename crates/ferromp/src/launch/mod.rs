//! Starting a program on the runtime.

mod obstacle;
pub mod python;
pub mod shell;
mod signals;
mod streams;

pub use obstacle::{FORKS, has_runtime, obstacle};
pub use signals::{is_ignored, supervise};

use anyhow::{Context, Result, bail, ensure};
use omp_sys::switching::{AUDITOR, LONGEST_AUDITOR_PATH, OFF, RUNTIME};
use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::process::{Command, ExitCode, ExitStatus};

/// Where the libraries are, seen from the folder above the command's. A wheel has the first.
const LIBRARY_FOLDERS: [&str; 2] = ["libexec/ferromp/lib", "lib"];
/// What the loader takes for the end of a path, or replaces in one.
const LOADER_SYNTAX: [&str; 5] = [":", "${", "$LIB", "$ORIGIN", "$PLATFORM"];
/// With any auditor, glibc's clean-up for Valgrind frees blocks that `malloc` never gave, which Valgrind reports.
const SKIP_GLIBC_CLEANUP: &str = "--run-libc-freeres=no";

/// One of our libraries.
pub fn library(name: &str) -> Result<PathBuf> {
    let command = env::current_exe()?;
    let prefix = command.ancestors().nth(2).context("the command is not in a prefix")?;
    let path = LIBRARY_FOLDERS.iter().map(|folder| prefix.join(folder).join(name)).find(|path| path.exists());
    let path = path.with_context(|| format!("cannot find {}; install with `cargo xtask install`", name))?;
    if let Some(part) = LOADER_SYNTAX.into_iter().find(|part| path.to_string_lossy().contains(part)) {
        bail!("the loader cannot use {}, whose path has `{part}`", path.display());
    }
    Ok(path)
}

pub fn prepend(command: &mut Command, variable: &str, first: impl AsRef<OsStr>) {
    let mut list = first.as_ref().to_owned();
    if let Some(rest) = env::var_os(variable).filter(|rest| !rest.is_empty()) {
        list.extend([OsStr::new(":"), &rest]);
    }
    command.env(variable, list);
}

/// Our entry in `LD_AUDIT`.
fn auditor() -> Result<PathBuf> {
    let path = library(RUNTIME)?.with_file_name(AUDITOR);
    ensure!(
        path.as_os_str().len() <= LONGEST_AUDITOR_PATH,
        "the loader cannot use {}, whose path has more than {LONGEST_AUDITOR_PATH} bytes",
        path.display()
    );
    Ok(path)
}

/// Whether `FERROMP_OFF` leaves our children on their own runtime.
pub fn is_off() -> bool {
    omp_sys::switching::is_off(env::var_os(OFF).unwrap_or_default().as_bytes()) == Some(true)
}

/// Has the loader switch a command and its children. An outer `ferromp run` has no more say.
pub fn switch(command: &mut Command) -> Result<()> {
    let inherited = env::var_os("LD_AUDIT").unwrap_or_default();
    let others = env::split_paths(&inherited).filter(|path| !path.as_os_str().is_empty() && !path.ends_with(AUDITOR));
    let ours = (!is_off()).then(auditor).transpose()?;
    let options = env::var_os("VALGRIND_OPTS").unwrap_or_default();
    if ours.is_some() && !options.to_string_lossy().contains(SKIP_GLIBC_CLEANUP) {
        command.env("VALGRIND_OPTS", [SKIP_GLIBC_CLEANUP.as_ref(), &*options].join(OsStr::new(" ")));
    }
    match env::join_paths(ours.into_iter().chain(others))? {
        auditors if auditors.is_empty() => command.env_remove("LD_AUDIT"),
        auditors => command.env("LD_AUDIT", auditors),
    };
    Ok(())
}

/// The command for a program and its arguments. It and its children load Ferromp in place of any other runtime.
pub fn command(words: &[OsString]) -> Result<Command> {
    let name = &words[0];
    let program = which::which(name).with_context(|| format!("cannot run {}", name.display()))?;
    if let Some(reason) = obstacle(&program).filter(|_| !is_off()) {
        eprintln!("ferromp: {} cannot be switched to Ferromp, because {reason}; it runs as it is", name.display());
    }
    let mut command = Command::new(program);
    switch(command.arg0(name).args(&words[1..]))?;
    signals::keep_ignoring_sigpipe(&mut command);
    Ok(command)
}

/// Becomes the program, so that its signals and status are its own.
pub fn run(words: &[OsString]) -> Result<ExitCode> {
    Err(command(words)?.exec()).with_context(|| format!("cannot run {}", words[0].display()))
}

/// A child's status as a shell gives it.
pub fn exit_code(status: ExitStatus) -> ExitCode {
    ExitCode::from(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8)
}
