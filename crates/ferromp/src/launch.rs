//! Starting a program on the runtime.

use crate::symbols::map_file;
use anyhow::{Context, Result, ensure};
use object::{Object, ObjectSymbol};
use signal_hook::consts::signal::*;
use signal_hook::iterator::{SignalsInfo, exfiltrator::WithOrigin};
use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitCode, ExitStatus};

/// A program's own copy of libgomp is still loaded, though never called, and would act on these as it loads. The
/// runtime also reads them with the prefix `FERROMP_`, which that copy does not.
const LOAD_TIME_SETTINGS: [&str; 4] = ["OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY", "OMP_DISPLAY_ENV"];

pub fn library(name: &str) -> Result<PathBuf> {
    let path = env::current_exe()?.with_file_name("..").join("lib").join(name);
    let path = path
        .canonicalize()
        .with_context(|| format!("cannot find {}; install with `cargo xtask install`", path.display()))?;
    ensure!(
        !path.to_string_lossy().contains([':', ';']),
        "the loader cannot use {}, whose path has a colon or semicolon",
        path.display()
    );
    Ok(path)
}

/// Why preloading will not switch a program's runtime, if it will not.
fn obstacle(program: &Path) -> Option<&'static str> {
    let bytes = map_file(program).ok()?;
    let file = object::File::parse(&*bytes).ok()?;
    let is_runtime = |symbol: object::Symbol| {
        symbol.is_definition() && matches!(symbol.name(), Ok("GOMP_parallel" | "__kmpc_fork_call"))
    };
    if file.section_by_name(".interp").is_none() {
        Some("it is statically linked")
    } else if file.symbols().chain(file.dynamic_symbols()).any(is_runtime) {
        Some("an OpenMP runtime is statically linked into it")
    } else {
        (program.metadata().ok()?.permissions().mode() & 0o6000 != 0).then_some("it is set-user-ID or set-group-ID")
    }
}

pub fn prepend(command: &mut Command, variable: &str, first: impl AsRef<OsStr>) {
    let rest = env::var_os(variable).filter(|rest| !rest.is_empty());
    command.env(
        variable,
        [Some(first.as_ref()), rest.as_deref()].into_iter().flatten().collect::<Vec<_>>().join(OsStr::new(":")),
    );
}

/// Preloading puts the runtime's symbols before those of any other copy, whatever its name or path.
pub fn command(words: &[OsString]) -> Result<Command> {
    let (name, runtime) = (&words[0], library("libomp.so")?);
    let program = which::which(name).with_context(|| format!("cannot run {}", name.display()))?;
    if let Some(reason) = obstacle(&program) {
        eprintln!("ferromp: {} cannot be switched to Ferromp, because {reason}; it runs as it is", name.display());
    }
    let mut command = Command::new(program);
    command.arg0(name).args(&words[1..]);
    prepend(&mut command, "LD_LIBRARY_PATH", runtime.with_file_name(""));
    // The loader splits this list at spaces too, but not the one that it searches for a bare name.
    prepend(
        &mut command,
        "LD_PRELOAD",
        if runtime.to_string_lossy().contains(' ') { Path::new("libomp.so") } else { &runtime },
    );
    for (name, value) in LOAD_TIME_SETTINGS.iter().filter_map(|name| Some((name, env::var_os(name)?))) {
        command.env_remove(name).env(format!("FERROMP_{name}"), value);
    }
    Ok(command)
}

/// Becomes the program, so that its signals and status are its own.
pub fn run(words: &[OsString]) -> Result<ExitCode> {
    Err(command(words)?.exec()).with_context(|| format!("cannot run {}", words[0].display()))
}

/// Runs a command to its end, and passes on the signals that were meant for it. Gives its process id and status.
pub fn supervise(command: &mut Command) -> Result<(u32, ExitStatus)> {
    let mut signals = SignalsInfo::<WithOrigin>::new([SIGCHLD, SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2])?;
    let mut child: Child =
        command.spawn().with_context(|| format!("cannot run {}", command.get_program().display()))?;
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok((child.id(), status));
        }
        // A signal from the terminal has no sender, and has reached the child already.
        for origin in signals.wait().filter(|origin| origin.signal != SIGCHLD && origin.process.is_some()) {
            // SAFETY: the child has not been waited for, so the id is still its own.
            unsafe { libc::kill(child.id() as i32, origin.signal) };
        }
    }
}

/// A child's status as a shell gives it.
pub fn exit_code(status: ExitStatus) -> ExitCode {
    ExitCode::from(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8)
}
