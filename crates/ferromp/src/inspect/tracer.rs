//! Holds threads for a moment with ptrace, to copy their registers and the top of their stacks.

use super::kernel::for_unwinding;
use ferromp_profiler::recording::now;
use libc::{c_uint, user_regs_struct};
use std::collections::HashMap;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::thread;
use std::time::{Duration, Instant};

/// Frames further out than this seldom change, and are read while the thread runs on.
const COPIED_STACK_BYTES: usize = 32 << 10;
/// A thread that waits for a disk or a file server cannot stop until that answers.
const PATIENCE: Duration = Duration::from_secs(2);

pub struct Held {
    /// A moment at which it stood still.
    pub time: u64,
    pub registers: user_regs_struct,
    pub stack: Vec<u8>,
}

/// Leaves out the threads that cannot be held, as when a debugger has them.
pub fn hold(ids: &[i32], memory: &File) -> HashMap<i32, Held> {
    // The kernel releases a tracer's threads when it ends, also those that have yet to stop.
    thread::scope(|scope| scope.spawn(|| trace(ids, memory)).join()).unwrap_or_default()
}

fn trace(ids: &[i32], memory: &File) -> HashMap<i32, Held> {
    let mut awaited = ids.to_vec();
    awaited.retain(|&id| request(libc::PTRACE_SEIZE, id, 0) && request(libc::PTRACE_INTERRUPT, id, 0));
    let (mut held, deadline) = (HashMap::new(), Instant::now() + PATIENCE);
    while !awaited.is_empty() && Instant::now() < deadline {
        thread::sleep(Duration::from_micros(50));
        awaited.retain(|&id| {
            let mut status = 0;
            // SAFETY: the pointer is to a local variable.
            let found = unsafe { libc::waitpid(id, &mut status, libc::__WALL | libc::WNOHANG) };
            if found == id && libc::WIFSTOPPED(status) {
                held.extend(copy_and_release(id, status, memory).map(|copy| (id, copy)));
            }
            found == 0
        });
    }
    held
}

fn copy_and_release(id: i32, status: i32, memory: &File) -> Option<Held> {
    // SAFETY: the record is all integers.
    let mut registers: user_regs_struct = unsafe { std::mem::zeroed() };
    let is_read = transfer(libc::PTRACE_GETREGSET, id, &mut registers);
    let time = now();
    let mut stack = vec![0; COPIED_STACK_BYTES];
    let length = memory.read_at(&mut stack, for_unwinding(&registers).sp).unwrap_or(0);
    stack.truncate(length);
    // A signal of the program's own may have stopped the thread before our request did. It must still arrive.
    let signal = if status >> 16 == libc::PTRACE_EVENT_STOP { 0 } else { libc::WSTOPSIG(status) };
    // While a thread is traced, even a signal that it ignores ends its call. Only a stop like Ctrl-Z's is not our doing.
    #[cfg(target_arch = "x86_64")]
    if signal != 0 || libc::WSTOPSIG(status) == libc::SIGTRAP {
        restart_failed_call(id, registers);
    }
    request(libc::PTRACE_DETACH, id, signal as usize);
    is_read.then_some(Held { time, registers, stack })
}

/// A few calls fail with `EINTR` after a stop, though no handler ran; signal(7) lists them. A thread that is blocked in
/// one is not held, but a running thread may just have entered one. Its call then starts again, unless a
/// handler runs.
#[cfg(target_arch = "x86_64")]
fn restart_failed_call(id: i32, mut registers: user_regs_struct) {
    let (number, result) = (registers.orig_rax as i64, registers.rax as i64);
    // `close` has taken effect even when it fails.
    if number >= 0 && number != libc::SYS_close && result == -i64::from(libc::EINTR) {
        registers.rax = -super::kernel::ERESTARTNOHAND as u64;
        transfer(libc::PTRACE_SETREGSET, id, &mut registers);
    }
}

fn request(request: c_uint, id: i32, data: usize) -> bool {
    // SAFETY: this file makes only requests whose data is a number, which touch none of our memory.
    unsafe { libc::ptrace(request, id, 0usize, data) == 0 }
}

fn transfer(request: c_uint, id: i32, registers: &mut user_regs_struct) -> bool {
    let mut buffer = libc::iovec { iov_len: size_of_val(registers), iov_base: std::ptr::from_mut(registers).cast() };
    // SAFETY: the kernel keeps within the buffer, which is `registers`.
    unsafe { libc::ptrace(request, id, libc::NT_PRSTATUS as usize, &raw mut buffer) == 0 }
}

#[cfg(all(test, target_arch = "x86_64"))]
mod tests {
    use super::*;
    use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

    #[test]
    fn a_call_that_a_stop_would_fail_goes_on_even_among_ignored_signals() {
        // SAFETY: the child makes only system calls. It ends if its wait does.
        let child = unsafe {
            let child = libc::fork();
            if child == 0 {
                libc::epoll_wait(libc::epoll_create1(0), &mut std::mem::zeroed(), 1, 60_000);
                libc::_exit(0);
            }
            child
        };
        assert!(child > 0);
        // SAFETY: the child is ours, and is not yet reaped while it can be held.
        let send = |signal| unsafe { libc::kill(child, signal) };
        let (memory, is_over) = (File::open(format!("/proc/{child}/mem")).unwrap(), AtomicBool::new(false));
        let is_held = thread::scope(|scope| {
            scope.spawn(|| {
                // Relaxed: guards no data.
                while !is_over.load(Relaxed) {
                    send(libc::SIGWINCH);
                }
            });
            let is_held = (0..200).all(|_| hold(&[child], &memory).contains_key(&child));
            is_over.store(true, Relaxed);
            is_held
        });
        assert!(is_held, "the child's wait has ended");
        send(libc::SIGKILL);
        // SAFETY: it asks for no status.
        unsafe { libc::waitpid(child, std::ptr::null_mut(), 0) };
    }
}
