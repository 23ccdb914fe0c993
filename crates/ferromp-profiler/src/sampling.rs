//! The timer that makes a thread post its stack.
//!
//! It counts the thread's CPU time, so it does not interrupt a system call that sleeps. Its signal is SIGURG, which is
//! ignored by default, so a program that resets its handlers comes to no harm.

use crate::mailbox::{Leader, Mailbox, PERIOD, SERIAL, STACK_WORDS, State};
use crate::process;
use crate::recording::{now, read_clock};
use std::ffi::{c_int, c_void};
use std::mem::zeroed;
use std::ptr::null_mut;
use std::sync::atomic::Ordering::Relaxed;

const LONGEST_PAUSE: u64 = 10_000_000;

/// Leaves the signal alone if the program has a use for it.
fn install_handler() -> bool {
    // SAFETY: zeros are a valid action, and the handler is in a library that is never unloaded.
    unsafe {
        let (mut action, handler): (libc::sigaction, _) = (zeroed(), on_timer as *const () as usize);
        libc::sigaction(libc::SIGURG, null_mut(), &mut action);
        if action.sa_sigaction != libc::SIG_DFL {
            return action.sa_sigaction == handler;
        }
        (action.sa_sigaction, action.sa_flags) = (handler, libc::SA_SIGINFO | libc::SA_RESTART);
        libc::sigaction(libc::SIGURG, &action, null_mut()) == 0
    }
}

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
    // SAFETY: zeros are a valid event, and the timer is set only if it was made.
    unsafe {
        let (mut event, mut timer): (libc::sigevent, _) = (zeroed(), null_mut());
        (event.sigev_notify, event.sigev_notify_thread_id) = (libc::SIGEV_THREAD_ID, kernel_id);
        (event.sigev_signo, event.sigev_value.sival_ptr) = (libc::SIGURG, slot as *mut c_void);
        if !install_handler() || libc::timer_create(libc::CLOCK_THREAD_CPUTIME_ID, &mut event, &mut timer) != 0 {
            return None;
        }
        libc::timer_settime(timer, 0, &libc::itimerspec { it_interval: period, it_value: period }, null_mut());
        Some(timer)
    }
}

/// The sampling of the thread that made it.
pub struct Sampling {
    leader: &'static Leader,
    timer: Option<libc::timer_t>,
}

impl Sampling {
    pub fn start() -> Option<Self> {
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
        Some(Self { leader, timer: start_timer(kernel_id, slot) })
    }

    #[inline]
    pub fn set_context(&self, context: u64) {
        self.leader.context.store(context, Relaxed);
    }

    #[inline]
    pub fn set_single(&self, code: u64) {
        self.leader.single.store(code, Relaxed);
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

extern "C" fn on_timer(_signal: c_int, info: &libc::siginfo_t, context: &libc::ucontext_t) {
    let Some(mailbox) = process::mailbox().filter(|_| info.si_code == libc::SI_TIMER) else { return };
    // SAFETY: a timer's signal has a value, and errno is the thread's own.
    unsafe {
        let errno = *libc::__errno_location();
        post(mailbox, info.si_value().sival_ptr as usize, registers(&context.uc_mcontext));
        *libc::__errno_location() = errno;
    }
}

/// # Safety
/// The calling thread is the leader in `slot`, if there is one, and these are its registers.
unsafe fn post(mailbox: &Mailbox, slot: usize, registers: [u64; 4]) {
    let Some(leader) = mailbox.leaders.get(slot) else { return };
    let (cpu, context) = (read_clock(libc::CLOCK_THREAD_CPUTIME_ID), leader.context.load(Relaxed));
    if !leader.is_wanted(slot) {
        return leader.sampled_at.store(cpu, Relaxed);
    }
    if !mailbox.change(State::Open, State::Filling) {
        return;
    }
    let (sp, [low, high]) = (registers[1], leader.stack.each_ref().map(|bound| bound.load(Relaxed)));
    // A coroutine's stack has no known end.
    let length = if (low..high).contains(&sp) { ((high - sp) as usize / 8).min(STACK_WORDS) } else { 0 };
    for (index, word) in mailbox.stack[..length].iter().enumerate() {
        // SAFETY: the thread's stack is mapped from its stack pointer to its end.
        word.store(unsafe { (sp as *const u64).add(index).read_unaligned() }, Relaxed);
    }
    for (field, register) in mailbox.registers.iter().zip(registers) {
        field.store(register, Relaxed);
    }
    let posted_at = now();
    mailbox.length.store(length as u64, Relaxed);
    mailbox.leader.store(slot as u64, Relaxed);
    mailbox.context.store(context, Relaxed);
    mailbox.single.store(leader.single.load(Relaxed), Relaxed);
    mailbox.nanos.store(cpu.saturating_sub(leader.sampled_at.swap(cpu, Relaxed)), Relaxed);
    mailbox.posted_at.store(posted_at, Relaxed);
    let wants_pause = mailbox.wants_pause.load(Relaxed) != 0;
    mailbox.set(State::Posted);
    if wants_pause {
        mailbox.wait_while(State::Posted, LONGEST_PAUSE);
        mailbox.change(State::Posted, State::Left);
    }
}
