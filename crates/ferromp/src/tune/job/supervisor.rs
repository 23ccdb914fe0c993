//! Timing one run, stopping it when it is overdue, and leaving none of its processes behind.

use super::clock::{Clock, TICK};
use crate::inspect::{self, live};
use anyhow::{Context, Result};
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::signal::{Signal, kill};
use nix::sys::time::TimeValLike;
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::Pid;
use std::io::Read;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread::sleep;
use std::time::{Duration, Instant};

/// A run without a limit is stopped after this many seconds without CPU time.
const LONGEST_STANDSTILL: f64 = 10.0;
/// How long an overdue run is watched, to tell whether it still computes.
const WATCH: Duration = Duration::from_millis(150);
/// How many seconds processes get to clean up, as `mpirun` does, before they are killed.
const GRACE: f64 = 0.3;
/// The profiler gets longer, as it removes its recordings only after its report.
const PROFILER_GRACE: f64 = 4.0;

pub enum Ending {
    Exited { status: ExitStatus, seconds: f64, cpu_seconds: f64 },
    Stopped { seconds: f64, is_stuck: bool, inspection: String },
    Interrupted,
}

pub struct Supervisor {
    clock: Clock,
    /// Has a byte for each signal that has come.
    alarm: UnixStream,
    /// The number of the signal that asks us to stop, or 0. SeqCst, as `signal_hook` writes it.
    interrupt: Arc<AtomicUsize>,
    /// Children that came with our process, as the shell's `> >(tee log)` does. They are not the job's.
    inherited: Vec<u32>,
}

impl Supervisor {
    pub fn new(clock: Clock) -> Result<Self> {
        // A process that leaves its parent and its session still becomes our child, and so can be found.
        nix::sys::prctl::set_child_subreaper(true)?;
        let ((alarm, bell), interrupt) = (UnixStream::pair()?, Arc::default());
        alarm.set_read_timeout(Some(TICK))?;
        for signal in [libc::SIGINT, libc::SIGQUIT, libc::SIGTERM, libc::SIGHUP] {
            if !crate::launch::is_ignored(signal) {
                signal_hook::flag::register_usize(signal, Arc::clone(&interrupt), signal as usize)?;
                signal_hook::low_level::pipe::register(signal, bell.try_clone()?)?;
            }
        }
        signal_hook::low_level::pipe::register(libc::SIGCHLD, bell)?;
        Ok(Self { clock, alarm, interrupt, inherited: inspect::descendants(std::process::id()) })
    }

    /// The signal that has asked us to stop.
    pub fn interrupt(&self) -> Option<u8> {
        Some(self.interrupt.load(SeqCst) as u8).filter(|&signal| signal != 0)
    }

    /// Without a `limit` in seconds, a run is stopped only if it stands still.
    pub fn run(&mut self, mut command: Command, limit: Option<f64>) -> Result<Ending> {
        if self.interrupt().is_some() {
            return Ok(Ending::Interrupted);
        }
        // SAFETY: `prctl` may be called between `fork` and `exec`.
        unsafe { command.pre_exec(|| Ok(nix::sys::prctl::set_pdeathsig(Signal::SIGTERM)?)) };
        let (cpu_before, began) = (cpu_seconds_of_children()?, Instant::now());
        let mut child = command.spawn().with_context(|| format!("cannot run {}", command.get_program().display()))?;
        // The command holds the job's input open.
        drop(command);
        let ending = self.watch(&mut child, began, cpu_before, limit);
        self.clean_up();
        ending
    }

    fn watch(&mut self, child: &mut Child, began: Instant, cpu_before: f64, limit: Option<f64>) -> Result<Ending> {
        let (start, mut next_look, mut ticks) = (self.clock.read(), 1.0, 0);
        let mut still_since = 0.0;
        loop {
            // Time in which we were suspended with the job does not make it overdue.
            let waited = self.clock.read().seconds - start.seconds;
            let (status, seconds) = (child.try_wait()?, began.elapsed().as_secs_f64());
            // Ctrl-C reaches the job too, and its death by that is no fault.
            if self.interrupt().is_some() {
                return Ok(Ending::Interrupted);
            }
            if let Some(status) = status {
                return Ok(Ending::Exited { status, seconds, cpu_seconds: cpu_seconds_of_children()? - cpu_before });
            }
            if limit.is_none() && waited >= next_look {
                let earlier = std::mem::replace(&mut ticks, self.cpu_ticks());
                still_since = if ticks == earlier && !self.is_any_active() { still_since } else { waited };
                next_look += 1.0;
            }
            if waited >= limit.unwrap_or(still_since + LONGEST_STANDSTILL) {
                return Ok(self.examine(child.id(), waited));
            }
            // A signal, a time-out and an interrupted call all mean: look again.
            _ = self.alarm.read(&mut [0; 64]);
        }
    }

    fn examine(&self, pid: u32, seconds: f64) -> Ending {
        let before = self.cpu_ticks();
        sleep(WATCH);
        let is_still = self.cpu_ticks() == before && !self.is_any_active();
        let (inspection, has_deadlock) = inspect::describe(pid)
            .unwrap_or_else(|error| (format!("Its threads cannot be shown: {}\n", error.root_cause()), false));
        Ending::Stopped { seconds, is_stuck: is_still || has_deadlock, inspection }
    }

    fn processes(&self) -> Vec<u32> {
        let others: Vec<_> = self.inherited.iter().flat_map(|&pid| inspect::descendants(pid)).collect();
        let mut processes = inspect::descendants(std::process::id());
        processes.retain(|pid| !self.inherited.contains(pid) && !others.contains(pid));
        processes
    }

    /// Whether a thread of the job wants a processor. On a crowded machine it may get none for a while.
    fn is_any_active(&self) -> bool {
        let threads = |pid| live::numbered(format!("/proc/{pid}/task").as_ref());
        let mut threads = self.processes().into_iter().flat_map(threads);
        threads.any(|(_, folder)| live::status(&folder).is_some_and(|status| status.state == 'R'))
    }

    /// The CPU time of the job's processes and of the children that they have waited for.
    fn cpu_ticks(&self) -> u64 {
        let ticks = |pid| {
            let stat = std::fs::read(format!("/proc/{pid}/stat")).ok()?;
            // The fields from `utime` to `cstime`; the name before them may hold anything.
            let fields = str::from_utf8(stat.rsplit(|&byte| byte == b')').next()?).ok()?.split_whitespace();
            fields.skip(11).take(4).map(|field| field.parse::<u64>().ok()).sum::<Option<u64>>()
        };
        self.processes().into_iter().filter_map(ticks).sum()
    }

    /// Ends the job's processes. One that is beyond our rights, or stuck in the kernel, is given up after a while.
    fn clean_up(&self) {
        let start = self.clock.read();
        let waited = || self.clock.read().seconds - start.seconds;
        let mut signal = Some(Signal::SIGTERM);
        while has_children_after_reaping() && waited() < 20.0 * GRACE {
            let mut processes = self.processes();
            if processes.is_empty() {
                break;
            }
            if signal == Some(Signal::SIGKILL) && waited() < PROFILER_GRACE {
                processes.retain(|&pid| !is_profiler(pid));
            }
            if let Some(signal) = signal {
                processes.into_iter().for_each(|pid| _ = kill(Pid::from_raw(pid as i32), signal));
            }
            sleep(Duration::from_millis(5));
            signal = (waited() > GRACE).then_some(Signal::SIGKILL);
        }
    }
}

/// `ferromp run` becomes the job, so no other process of a run stays our own program.
fn is_profiler(pid: u32) -> bool {
    let program = std::fs::read_link(format!("/proc/{pid}/exe"));
    program.is_ok_and(|program| std::env::current_exe().is_ok_and(|ours| ours == program))
}

fn has_children_after_reaping() -> bool {
    loop {
        match waitpid(None, Some(WaitPidFlag::WNOHANG)) {
            Ok(WaitStatus::StillAlive) => return true,
            Err(nix::Error::ECHILD) => return false,
            _ => (),
        }
    }
}

fn cpu_seconds_of_children() -> Result<f64> {
    let usage = getrusage(UsageWho::RUSAGE_CHILDREN)?;
    Ok((usage.user_time() + usage.system_time()).num_microseconds() as f64 / 1e6)
}
