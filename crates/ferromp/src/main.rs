//! The `ferromp` command.

mod html;
mod inspect;
mod launch;
mod manuals;
mod profile;
mod status;
mod symbols;
mod tune;
mod unwind;

use clap::{Args, CommandFactory, Parser};
use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

/// Runs, profiles and inspects OpenMP programs on the Ferromp runtime.
#[derive(Parser)]
#[command(version)]
enum Command {
    /// Run an unchanged program on Ferromp
    Run(Program),
    /// Print lines that switch a shell and its children: eval "$(ferromp env)", or ferromp env fish | source
    Env {
        #[arg(value_enum, default_value = "bash")]
        syntax: launch::shell::Syntax,
    },
    /// Make a virtual or conda environment run on Ferromp by itself
    Switch {
        /// Put the environment back as it was
        #[arg(long)]
        undo: bool,
        /// The environment's folder, if not the active one's
        folder: Option<PathBuf>,
    },
    /// Show which OpenMP runtime does a program's work, with the team size and the binding
    Status {
        /// Print JSON
        #[arg(long)]
        json: bool,
        /// A running process with those below it, or a program as `run` would start it
        #[arg(value_name = "PID|PROGRAM")]
        target: OsString,
    },
    /// Run a job many times to find its best runtime, thread count and settings
    Tune(tune::Options),
    /// Run a program on Ferromp and show where its time goes
    Profile {
        #[command(flatten)]
        outputs: profile::Outputs,
        /// Write a trace that Perfetto opens
        #[arg(long, value_name = "FILE")]
        trace: Option<PathBuf>,
        /// Sample this running process and those below it, and leave them running
        #[arg(long, conflicts_with_all = ["words", "trace", "dynamic"])]
        pid: Option<u32>,
        /// With --pid, stop after this long; otherwise at Ctrl-C or the end of the process
        #[arg(long, value_name = "N", conflicts_with = "words", value_parser = profile::parse_seconds)]
        seconds: Option<std::time::Duration>,
        #[command(flatten)]
        program: Program,
    },
    /// Show a profile that --json has saved
    Report {
        #[command(flatten)]
        outputs: profile::Outputs,
        /// Compare with this earlier profile; repeat it for each rank's file
        #[arg(long, value_name = "FILE")]
        before: Vec<PathBuf>,
        /// Exit with status 1 if the whole run is slower than before by more than this
        #[arg(long, value_name = "PERCENT", requires = "before")]
        threshold: Option<profile::Threshold>,
        /// Several files, such as those of MPI's ranks, make one report
        #[arg(required = true)]
        files: Vec<PathBuf>,
    },
    /// Show the teams, threads and tasks of a process or a core file, and name any deadlock
    Inspect {
        /// Print JSON
        #[arg(long)]
        json: bool,
        #[arg(value_name = "PID|CORE")]
        target: PathBuf,
    },
    /// Run a program on Ferromp and wait for it, for `profile`
    #[command(hide = true)]
    Relay {
        #[arg(required = true)]
        words: Vec<OsString>,
    },
    /// Write the manual pages and shell completions below a `share` folder
    #[command(hide = true)]
    Manuals { share: PathBuf },
}

#[derive(Args)]
struct Program {
    /// Set OMP_DYNAMIC=true, so that no team is larger than the cores
    #[arg(long)]
    dynamic: bool,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    words: Vec<OsString>,
}

fn main() -> ExitCode {
    // SAFETY: there is one thread. A closed pipe then ends the command quietly, as it does other tools.
    unsafe { libc::signal(libc::SIGPIPE, libc::SIG_DFL) };
    let command = Command::parse();
    if matches!(&command, Command::Run(program) | Command::Profile { program, .. } if program.dynamic) {
        // SAFETY: there is still one thread.
        unsafe { std::env::set_var("OMP_DYNAMIC", "true") };
    }
    if matches!(command, Command::Profile { pid: None, .. } | Command::Tune(_)) && launch::is_off() {
        eprintln!("ferromp: FERROMP_OFF is set, so the program stays on its own runtime");
    }
    let result = match command {
        Command::Status { json, target } => status::show(&target, json),
        Command::Env { syntax } => launch::shell::print(syntax),
        Command::Switch { undo, folder } => launch::python::switch(folder, undo),
        Command::Manuals { share } => manuals::write(Command::command(), &share),
        Command::Run(program) => launch::run(&program.words),
        Command::Tune(options) => tune::tune(&options),
        Command::Relay { words } => profile::relay(&words),
        Command::Profile { outputs, pid: Some(pid), seconds, .. } => profile::attach(pid, seconds, &outputs),
        Command::Profile { outputs, trace, program, .. } => profile::record(&program.words, &outputs, trace.as_deref()),
        Command::Report { outputs, before, threshold, files } => profile::report(&files, &before, threshold, &outputs),
        Command::Inspect { json, target } => inspect::inspect(&target, json),
    };
    result.unwrap_or_else(|error| {
        _ = writeln!(std::io::stderr(), "ferromp: {error:#}");
        // The status that a shell gives for a command that it cannot find.
        ExitCode::from(if error.is::<which::Error>() { 127 } else { 2 })
    })
}

// Loading libgcc_s for its unwinder would add a tenth to the start of a short program under `ferromp run`.
#[link(name = "gcc_eh", kind = "static", modifiers = "-bundle")]
unsafe extern "C" {}
