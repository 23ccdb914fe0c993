//! The timer that makes a thread post its stack.
//!
//! It counts the thread's CPU time, so it does not interrupt a system call that sleeps.

use crate::discreet::discreetly;
use crate::mailbox::{Leader, Mailbox, PERIOD, SERIAL, STACK_WORDS, State};
use crate::recording::{now, read_clock};
use crate::{process, signal};
use std::ffi::{c_int, c_void};
use std::mem::zeroed;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

const LONGEST_PAUSE: u64 = 10_000_000;
/// While a region's time in all lies in this range of nanoseconds, it asks for a sample each time that doubles.
const YOUNG_REGION: [u64; 2] = [1 << 17, 1 << 26];
/// The most that such a sample stands for, so that the timer's samples outweigh it.
const ASKED_NANOS: u64 = 1_000_000;

/// The lowest address of this thread's stack, and the one past its highest.
fn stack_bounds() -> [u64; 2] {
    let (mut start, mut size) = (null_mut(), 0);
    // SAFETY: the attributes are used only if they were filled.
    unsafe {
        let mut attributes = zeroed();
        if libc::pthread_getattr_np(libc::pthread_self(), &mut attributes) == 0 {
            libc::pthread_attr_getstack(&attributes, &mut start, &mut size);
            libc::pthread_attr_destroy(&mut attributes);
        }
    }
    [start as u64, start as u64 + size as u64]
}

fn start_timer(kernel_id: c_int, slot: usize) -> Option<libc::timer_t> {
    let period = libc::timespec { tv_sec: 0, tv_nsec: PERIOD as i64 };
    // SAFETY: zeros are a valid event, the tool is never unloaded, and the timer is set only if it was made.
    unsafe {
        let (mut event, mut timer): (libc::sigevent, _) = (zeroed(), null_mut());
        (event.sigev_notify, event.sigev_notify_thread_id) = (libc::SIGEV_THREAD_ID, kernel_id);
        (event.sigev_signo, event.sigev_value.sival_ptr) = (signal::NUMBER, slot as *mut c_void);
        if !signal::install(on_timer) || libc::timer_create(libc::CLOCK_THREAD_CPUTIME_ID, &mut event, &mut timer) != 0
        {
            return None;
        }
        libc::timer_settime(timer, 0, &libc::itimerspec { it_interval: period, it_value: period }, null_mut());
        Some(timer)
    }
}

/// The sampling of the thread that made it.
pub struct Sampling {
    leader: &'static Leader,
    slot: usize,
    timer: Option<libc::timer_t>,
    _stack: signal::Stack,
}

impl Sampling {
    pub fn start() -> Option<Self> {
        let stack = signal::Stack::provide()?;
        // SAFETY: both only ask.
        let (kernel_id, pthread) = unsafe { (libc::syscall(libc::SYS_gettid) as c_int, libc::pthread_self()) };
        let claim = |leader: &Leader| leader.kernel_id.compare_exchange(0, kernel_id as u32, Relaxed, Relaxed).is_ok();
        let (slot, leader) = process::mailbox()?.leaders.iter().enumerate().find(|(_, leader)| claim(leader))?;
        leader.pthread.store(pthread, Relaxed);
        leader.context.store(SERIAL, Relaxed);
        leader.sampled_at.store(read_clock(libc::CLOCK_THREAD_CPUTIME_ID), Relaxed);
        for (field, bound) in leader.stack.iter().zip(stack_bounds()) {
            field.store(bound, Relaxed);
        }
        Some(Self { leader, slot, timer: start_timer(kernel_id, slot), _stack: stack })
    }

    #[inline]
    pub fn set_context(&self, context: u64) {
        self.leader.context.store(context, Relaxed);
    }

    #[inline]
    pub fn set_single(&self, code: u64) {
        self.leader.single.store(code, Relaxed);
    }

    /// At the end of a region, with its time in all before and after this run. Python's samples are too rare to meet a
    /// short region, so the region asks for a few.
    #[inline]
    pub fn note_region_time(&self, before: u64, after: u64) {
        let doublings = |nanos: u64| nanos.clamp(YOUNG_REGION[0], YOUNG_REGION[1]).ilog2();
        if before == 0 || doublings(before) != doublings(after) {
            discreetly(|| self.ask_for_python_frames(after.min(ASKED_NANOS)));
        }
    }

    #[cold]
    fn ask_for_python_frames(&self, nanos: u64) {
        let Some(mailbox) = process::mailbox().filter(|mailbox| mailbox.wants_pause.load(Relaxed) != 0) else { return };
        if mailbox.change(State::Closed, State::Filling) || mailbox.change(State::Open, State::Filling) {
            mailbox.length.store(0, Relaxed);
            send(mailbox, self.slot, [0; 4], nanos);
        }
    }
}

impl Drop for Sampling {
    fn drop(&mut self) {
        if let Some(timer) = self.timer {
            // SAFETY: the timer is this value's own.
            unsafe { libc::timer_delete(timer) };
        }
        self.set_single(0);
        self.leader.kernel_id.store(0, Relaxed);
    }
}

#[cfg(target_arch = "x86_64")]
fn registers(context: &libc::mcontext_t) -> [u64; 4] {
    let [pc, sp, fp] = [libc::REG_RIP, libc::REG_RSP, libc::REG_RBP].map(|name| context.gregs[name as usize] as u64);
    [pc, sp, fp, 0]
}

#[cfg(target_arch = "aarch64")]
fn registers(context: &libc::mcontext_t) -> [u64; 4] {
    [context.pc, context.sp, context.regs[29], context.regs[30]]
}

unsafe extern "C" fn on_timer(number: c_int, info: &libc::siginfo_t, context: &libc::ucontext_t) {
    if info.si_code != libc::SI_TIMER {
        // SAFETY: this is the installed handler.
        return unsafe { signal::pass_on(number, info, context) };
    }
    let Some(mailbox) = process::mailbox() else { return };
    // SAFETY: a timer's signal has a value, and errno is the thread's own.
    unsafe {
        let errno = *libc::__errno_location();
        post(mailbox, info.si_value().sival_ptr as usize, registers(&context.uc_mcontext));
        *libc::__errno_location() = errno;
    }
}

/// Gives how many words it has copied. The kernel does it, and stops at a guard page that the program has put there.
fn copy_stack(from: u64, to: &[AtomicU64]) -> u64 {
    let part = |start| libc::iovec { iov_base: start, iov_len: size_of_val(to) };
    // SAFETY: the kernel checks the source, and writes only to `to`, which nobody reads while the mailbox is filled.
    let bytes = unsafe { libc::process_vm_readv(libc::getpid(), &part(to.as_ptr() as _), 1, &part(from as _), 1, 0) };
    bytes.max(0) as u64 / 8
}

/// The calling thread is the leader in `slot`, and these are its registers.
fn post(mailbox: &Mailbox, slot: usize, registers: [u64; 4]) {
    let Some(leader) = mailbox.leaders.get(slot) else { return };
    let cpu = read_clock(libc::CLOCK_THREAD_CPUTIME_ID);
    if !leader.is_wanted(slot) {
        return leader.sampled_at.store(cpu, Relaxed);
    }
    if !mailbox.change(State::Open, State::Filling) {
        return;
    }
    let (sp, [low, high]) = (registers[1], leader.stack.each_ref().map(|bound| bound.load(Relaxed)));
    // A coroutine's stack has no known end.
    let length = if (low..high).contains(&sp) { ((high - sp) as usize / 8).min(STACK_WORDS) } else { 0 };
    mailbox.length.store(copy_stack(sp, &mailbox.stack[..length]), Relaxed);
    send(mailbox, slot, registers, cpu.saturating_sub(leader.sampled_at.swap(cpu, Relaxed)));
}

/// Fills in the rest of a mailbox that the leader in `slot` has claimed, and posts it.
fn send(mailbox: &Mailbox, slot: usize, registers: [u64; 4], nanos: u64) {
    let leader = &mailbox.leaders[slot];
    for (field, register) in mailbox.registers.iter().zip(registers) {
        field.store(register, Relaxed);
    }
    let posted_at = now();
    mailbox.leader.store(slot as u64, Relaxed);
    mailbox.context.store(leader.context.load(Relaxed), Relaxed);
    mailbox.single.store(leader.single.load(Relaxed), Relaxed);
    mailbox.nanos.store(nanos, Relaxed);
    mailbox.posted_at.store(posted_at, Relaxed);
    let wants_pause = mailbox.wants_pause.load(Relaxed) != 0;
    mailbox.set(State::Posted);
    if wants_pause {
        mailbox.wait_while(State::Posted, LONGEST_PAUSE);
        mailbox.change(State::Posted, State::Left);
    }
}
