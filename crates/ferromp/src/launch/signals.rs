//! Giving a program the signals that it would get without us: each once, and none that it was started to ignore.

use anyhow::{Context, Result};
use libc::{SIGALRM, SIGCHLD, SIGHUP, SIGINT, SIGPIPE, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, c_int};
use nix::sys::signal::{SigSet, SigmaskHow, Signal};
use nix::unistd::{ForkResult, Pid};
use signal_hook::iterator::Signals;
use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

const PASSED_ON: [c_int; 7] = [SIGALRM, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2];
/// A batch system signals a job's processes one after another, so the witness may be a little later than we are.
const WITNESS_PATIENCE: libc::timespec = libc::timespec { tv_sec: 0, tv_nsec: 50_000_000 };

pub fn is_ignored(signal: c_int) -> bool {
    // SAFETY: all zeros are a valid action, and with a null new one the call only reads.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}

/// Relaxed: written before `main`.
static STARTED_IGNORING_SIGPIPE: AtomicBool = AtomicBool::new(false);

/// Rust overwrites what SIGPIPE does before `main`, and again for each child.
#[used]
#[unsafe(link_section = ".init_array")]
static NOTE_SIGPIPE: extern "C" fn() = {
    extern "C" fn note() {
        STARTED_IGNORING_SIGPIPE.store(is_ignored(SIGPIPE), Relaxed);
    }
    note
};

pub fn keep_ignoring_sigpipe(command: &mut Command) {
    if STARTED_IGNORING_SIGPIPE.load(Relaxed) {
        // SAFETY: `signal` may be called between `fork` and `exec`.
        unsafe {
            command.pre_exec(|| {
                libc::signal(SIGPIPE, libc::SIG_IGN);
                Ok(())
            })
        };
    }
}

/// Runs a command to its end, and passes on the signals that were meant for it. Gives its process id and status.
pub fn supervise(command: &mut Command) -> Result<(u32, ExitStatus)> {
    // A child inherits that a signal is ignored, as under `nohup`, only if we leave it so.
    let mut signals = Signals::new(PASSED_ON.into_iter().filter(|&signal| !is_ignored(signal)).chain([SIGCHLD]))?;
    let mut child = command.spawn().with_context(|| format!("cannot run {}", command.get_program().display()))?;
    let pid = Pid::from_raw(child.id() as i32);
    // The program is running, so it must be waited for even if there is no process to spare.
    let mut witness = Witness::start().ok();
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok((child.id(), status));
        }
        for signal in signals.wait().filter(|&signal| signal != SIGCHLD) {
            let went_to_group = witness.as_mut().is_some_and(|witness| witness.has_had(signal));
            if !went_to_group || nix::unistd::getpgid(Some(pid)) != Ok(nix::unistd::getpgrp()) {
                // The child has not been waited for, so the id is still its own.
                _ = nix::sys::signal::kill(pid, Signal::try_from(signal)?);
            }
        }
    }
}

/// An idle process in our process group. A signal does not say whether it was sent to us alone or to the whole group,
/// which the program is in too; but in the second case the witness has it as well.
struct Witness {
    pid: Pid,
    line: UnixStream,
}

impl Witness {
    fn start() -> Result<Self> {
        let (line, far_end) = UnixStream::pair()?;
        let mask = SigSet::all().thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
        // SAFETY: the child makes only system calls, and never returns.
        let fork = unsafe { nix::unistd::fork() };
        if let Ok(ForkResult::Child) = fork {
            drop(line);
            Self::answer(far_end);
        }
        mask.thread_set_mask()?;
        let ForkResult::Parent { child } = fork? else { unreachable!("the child does not return") };
        Ok(Self { pid: child, line })
    }

    fn answer(mut line: UnixStream) -> ! {
        // With our name, `killall ferromp` would look like a signal to the group.
        _ = nix::sys::prctl::set_name(c"signal-witness");
        let mut question = [0];
        while line.read_exact(&mut question).is_ok() {
            let Ok(signal) = Signal::try_from(c_int::from(question[0])) else { break };
            // SAFETY: the set and the time are valid, and the signal's details may be left out.
            let taken =
                unsafe { libc::sigtimedwait(SigSet::from(signal).as_ref(), std::ptr::null_mut(), &WITNESS_PATIENCE) };
            _ = line.write_all(&[u8::from(taken > 0)]);
        }
        // SAFETY: no preconditions.
        unsafe { libc::_exit(0) }
    }

    fn has_had(&mut self, signal: c_int) -> bool {
        let mut answer = [0];
        self.line.write_all(&[signal as u8]).and_then(|()| self.line.read_exact(&mut answer)).is_ok() && answer == [1]
    }
}

impl Drop for Witness {
    fn drop(&mut self) {
        _ = nix::sys::signal::kill(self.pid, Signal::SIGKILL);
        _ = nix::sys::wait::waitpid(self.pid, None);
    }
}
