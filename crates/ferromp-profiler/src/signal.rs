//! A signal that the program cannot notice.
//!
//! A program may handle, block or wait for any ordinary signal, and would then get the timer's. So the timer shares the
//! one with which glibc passes `setuid` on to all threads. glibc keeps that out of every mask, set and handler of the
//! program's, and its own handler ignores a timer.

use memmap2::MmapMut;
use std::ffi::{c_int, c_void};
use std::mem::zeroed;
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// glibc's `SIGSETXID`.
pub const NUMBER: c_int = 33;
/// Ample, because the program's own `SA_ONSTACK` handlers run there too. Pages that are not touched cost nothing.
const STACK_BYTES: usize = 8 << 20;

pub type Handler = unsafe extern "C" fn(c_int, &libc::siginfo_t, &libc::ucontext_t);

/// Relaxed: it is stored before the system call that lets it be read.
static GLIBCS_HANDLER: AtomicUsize = AtomicUsize::new(0);

/// The kernel's own record, as glibc's `sigaction` refuses this signal.
#[derive(Default)]
#[repr(C)]
struct Action {
    handler: usize,
    flags: u64,
    restorer: usize,
    mask: u64,
}

fn current_action() -> Action {
    let mut action = Action::default();
    // SAFETY: writes one action.
    unsafe { libc::syscall(libc::SYS_rt_sigaction, NUMBER, null::<Action>(), &mut action, size_of::<u64>()) };
    action
}

/// glibc installs its handler with the process's second thread, and would then replace ours.
fn run_an_empty_thread() {
    extern "C" fn nothing(_: *mut c_void) -> *mut c_void {
        null_mut()
    }
    let mut thread = 0;
    // SAFETY: the thread is joined only if it was made.
    unsafe {
        if libc::pthread_create(&mut thread, null(), nothing, null_mut()) == 0 {
            libc::pthread_join(thread, null_mut());
        }
    }
}

/// Puts `handler` in front of glibc's. Gives whether it is in place.
///
/// # Safety
/// `handler` is the same each time, is never unloaded, and calls `pass_on` for all but a timer's signals.
pub unsafe fn install(handler: Handler) -> bool {
    let is_unhandled = |action: &Action| [libc::SIG_DFL, libc::SIG_IGN].contains(&action.handler);
    if is_unhandled(&current_action()) {
        run_an_empty_thread();
    }
    let (action, handler) = (current_action(), handler as usize);
    if is_unhandled(&action) || action.handler == handler {
        return action.handler == handler;
    }
    GLIBCS_HANDLER.store(action.handler, Relaxed);
    // With all signals blocked, no handler of the program's can jump out of ours.
    let flags = action.flags | (libc::SA_SIGINFO | libc::SA_RESTART | libc::SA_ONSTACK) as u64;
    let ours = Action { handler, flags, mask: u64::MAX, ..action };
    // SAFETY: reads one action, whose handler the caller vouches for.
    unsafe { libc::syscall(libc::SYS_rt_sigaction, NUMBER, &ours, null_mut::<Action>(), size_of::<u64>()) == 0 }
}

/// # Safety
/// The caller is the installed handler, and these are its arguments.
pub unsafe fn pass_on(signal: c_int, info: &libc::siginfo_t, context: &libc::ucontext_t) {
    // SAFETY: `install` has stored glibc's handler, which takes these arguments.
    unsafe { std::mem::transmute::<usize, Handler>(GLIBCS_HANDLER.load(Relaxed))(signal, info, context) }
}

fn current_stack() -> libc::stack_t {
    // SAFETY: zeros are a valid record, and the call only fills it.
    unsafe {
        let mut stack = zeroed();
        libc::sigaltstack(null(), &mut stack);
        stack
    }
}

/// Where the handler runs in the thread that made this. The thread's own stack may be a coroutine's, or nearly full.
/// It holds no memory if the thread has such a stack already.
pub struct Stack(Option<MmapMut>);

impl Stack {
    pub fn provide() -> Option<Self> {
        if current_stack().ss_flags & libc::SS_DISABLE == 0 {
            return Some(Self(None));
        }
        let mut memory = MmapMut::map_anon(STACK_BYTES).ok()?;
        let stack = libc::stack_t { ss_sp: memory.as_mut_ptr().cast(), ss_flags: 0, ss_size: STACK_BYTES };
        // SAFETY: the memory stays until `drop` has withdrawn it.
        (unsafe { libc::sigaltstack(&stack, null_mut()) } == 0).then_some(Self(Some(memory)))
    }
}

impl Drop for Stack {
    fn drop(&mut self) {
        let Some(mut memory) = self.0.take() else { return };
        let none = libc::stack_t { ss_sp: null_mut(), ss_flags: libc::SS_DISABLE, ss_size: 0 };
        let is_current = current_stack().ss_sp == memory.as_mut_ptr().cast();
        // SAFETY: reads one record.
        if is_current && unsafe { libc::sigaltstack(&none, null_mut()) } != 0 {
            // A handler of the program's has called `exit`, and is running there.
            std::mem::forget(memory);
        }
    }
}
