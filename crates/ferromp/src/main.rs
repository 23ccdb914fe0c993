//! The `ferromp` command.

mod inspect;
mod launch;
mod profile;
mod symbols;
mod unwind;

use clap::{Args, Parser};
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

/// Runs, profiles and inspects OpenMP programs on the Ferromp runtime.
#[derive(Parser)]
#[command(version)]
enum Command {
    /// Run an unchanged program on Ferromp
    Run(Program),
    /// Run a program on Ferromp and show where its time goes
    Profile {
        #[command(flatten)]
        outputs: profile::Outputs,
        /// Write a trace that Perfetto opens
        #[arg(long, value_name = "FILE")]
        trace: Option<PathBuf>,
        #[command(flatten)]
        program: Program,
    },
    /// Show a profile that --json has saved
    Report {
        #[command(flatten)]
        outputs: profile::Outputs,
        file: PathBuf,
    },
    /// Show the teams, threads and tasks of a process or a core file, and name any deadlock
    Inspect {
        /// Print JSON
        #[arg(long)]
        json: bool,
        #[arg(value_name = "PID|CORE")]
        target: PathBuf,
    },
}

#[derive(Args)]
struct Program {
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    words: Vec<OsString>,
}

fn main() -> ExitCode {
    // SAFETY: there is one thread. A closed pipe then ends the command quietly, as it does other tools.
    unsafe { libc::signal(libc::SIGPIPE, libc::SIG_DFL) };
    let result = match Command::parse() {
        Command::Run(program) => launch::run(&program.words),
        Command::Profile { outputs, trace, program } => profile::record(&program.words, &outputs, trace.as_deref()),
        Command::Report { outputs, file } => profile::report(&file, &outputs),
        Command::Inspect { json, target } => inspect::inspect(&target, json),
    };
    result.unwrap_or_else(|error| {
        eprintln!("ferromp: {error:#}");
        // The status that a shell gives for a command that it cannot find.
        ExitCode::from(if error.is::<which::Error>() { 127 } else { 2 })
    })
}
