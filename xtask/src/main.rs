//! `cargo xtask`: builds, installs and measures Ferromp.

mod bench;
mod counts;
mod dist;
mod guest;
mod headers;
mod link;
mod package;
mod wheel;

use anyhow::Result;
use clap::Parser;
use std::path::{Path, PathBuf};
use xshell::Shell;

#[derive(Parser)]
enum Task {
    /// Build the prefix target/dist, a tarball of it and a .deb
    Dist(dist::Options),
    /// Build, and copy the result into a prefix
    Install {
        #[arg(long, value_name = "DIR")]
        prefix: PathBuf,
        #[command(flatten)]
        options: dist::Options,
    },
    /// Build, write a wheel and print its path
    Wheel {
        #[arg(long, value_name = "DIR")]
        into: PathBuf,
        #[command(flatten)]
        options: dist::Options,
    },
    /// Time the same programs on Ferromp and on the newest LLVM, GCC and Intel runtimes
    Bench(bench::Options),
    /// Count wake-ups, system calls and context switches in large teams, beside those runtimes. Needs perf, as root
    Counts(counts::Options),
    /// Run a shell command on Ferromp, on another kernel in an emulated machine. Needs Debian, qemu and cpio
    Guest(guest::Options),
}

fn main() -> Result<()> {
    let (task, shell) = (Task::parse(), Shell::new()?);
    shell.change_dir(Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask lies in the workspace"));
    match task {
        Task::Dist(options) => package::archives(&shell, &dist::build(&shell, &options)?, &options),
        Task::Install { prefix, options } => {
            package::install(&shell, &dist::build(&shell, &options)?, Path::new("/"), &std::path::absolute(prefix)?)
        }
        Task::Wheel { into, options } => {
            let wheel = wheel::write(&shell, &dist::build(&shell, &options)?, &options, &std::path::absolute(into)?)?;
            println!("{}", wheel.display());
            Ok(())
        }
        Task::Guest(options) => guest::run(&shell, &dist::build(&shell, &options.dist)?, &options),
        Task::Counts(options) => counts::run(&shell, &dist::build(&shell, &dist::Options::default())?, &options),
        Task::Bench(options) => bench::run(&shell, &dist::build(&shell, &dist::Options::default())?, &options),
    }
}
