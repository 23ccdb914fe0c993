//! What each operation asks of the kernel in large teams. Unlike times, these counts need no large machine.

use crate::bench::{OURS, install_peers};
use anyhow::{Context, Result};
use std::path::Path;
use xshell::{Shell, cmd};

/// Wake-ups, system calls and context switches. `sched_waking` is raised in the waker, and so counts against it.
const EVENTS: [&str; 3] = ["sched:sched_waking", "raw_syscalls:sys_enter", "context-switches"];

#[derive(clap::Args)]
pub struct Options {
    /// Only the operations whose names contain this
    #[arg(long, default_value = "")]
    only: String,
    #[arg(long, value_delimiter = ',', default_value = "16,64,256")]
    threads: Vec<u32>,
    /// Let waiting threads spin as they do by default. The counts then depend on the machine and its load
    #[arg(long)]
    spin: bool,
}

/// How often each of `EVENTS` happens in one operation. Runs in the folder of the program and its pipes.
fn count(shell: &Shell, operation: &str, threads: u32, library: &Path) -> Result<Vec<f64>> {
    let events = EVENTS.join(",");
    // perf itself must not run on the library that is measured.
    let settings = [format!("LD_LIBRARY_PATH={}", library.display()), format!("OMP_NUM_THREADS={threads}")];
    let perf =
        cmd!(shell, "perf stat -x , -o counts.csv -e {events} --delay -1 --control fifo:control,acknowledgement");
    let program = ["timeout", "60", "./counts", operation, "control", "acknowledgement"];
    let output = perf.arg("env").args(settings).args(program).quiet().ignore_status().output()?;
    let repeats: f64 = String::from_utf8(output.stdout)?
        .trim()
        .parse()
        .with_context(|| format!("it failed or took over a minute: {}", String::from_utf8_lossy(&output.stderr)))?;
    let table = shell.read_file("counts.csv")?;
    let total_of = |event: &str| {
        let line = table.lines().find(|line| line.contains(event))?;
        line.split(',').next()?.parse::<f64>().ok()
    };
    EVENTS
        .iter()
        .map(|event| Ok(total_of(event).with_context(|| format!("perf cannot count {event}"))? / repeats))
        .collect()
}

pub fn run(shell: &Shell, dist: &Path, options: &Options) -> Result<()> {
    let mut runtimes = install_peers(shell, &shell.create_dir("target/bench/peers")?)?;
    runtimes.insert(OURS, dist.join("lib"));
    let source = shell.current_dir().join("benches/programs/counts.c");
    let _inside = shell.push_dir(shell.create_dir("target/bench/counts")?);
    cmd!(shell, "gcc -O2 -fopenmp {source} -o counts").quiet().run()?;
    cmd!(shell, "rm -f control acknowledgement").quiet().run()?;
    cmd!(shell, "mkfifo control acknowledgement").quiet().run()?;
    let _policy = (!options.spin).then(|| shell.push_env("OMP_WAIT_POLICY", "passive"));

    println!("{:38}{:>30}{:>30}", "", "for each operation", "for each operation and thread");
    println!("{:20}{:>8}  {:8}{}", "operation", "threads", "runtime", "  wake-ups  syscalls  switches".repeat(2));
    for operation in cmd!(shell, "./counts").quiet().read()?.lines().filter(|name| name.contains(&options.only)) {
        for &threads in &options.threads {
            for (&runtime, library) in &runtimes {
                let cells = match count(shell, operation, threads, library) {
                    Ok(counts) => {
                        let for_each_thread = counts.iter().map(|count| count / f64::from(threads));
                        counts.iter().copied().chain(for_each_thread).map(|count| format!("{count:10.2}")).collect()
                    }
                    Err(error) if runtime == OURS => {
                        return Err(error.context(format!("{operation} on Ferromp")));
                    }
                    Err(_) => format!("{:>10}", "-"),
                };
                println!("{operation:20}{threads:8}  {runtime:8}{cells}");
            }
        }
        println!();
    }
    Ok(())
}
