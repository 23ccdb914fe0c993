//! Worker threads. Each belongs to one team for life, and waits there between regions.

use super::{Thread, spread};
use crate::debug::ROOT;
use crate::os::cpus::CpuSet;
use crate::sync::tree::Go;
use crate::team::Member;
use crate::tool;
use crate::wait::count_awake_workers;
use std::ffi::c_void;
use std::io;
use std::mem::MaybeUninit;
use std::sync::atomic::Ordering::Relaxed;

/// Stack for the runtime's own frames, beyond what the user asked for.
const STACK_SLACK: usize = 64 << 10;

struct Start {
    thread: &'static Thread,
    /// The word at the worker's dock before its first region.
    seen: Go,
    allowed: CpuSet,
}

/// Starts a worker for `member`, which may run on `allowed`.
pub(crate) fn spawn(member: &'static Member, allowed: &CpuSet) -> io::Result<libc::pthread_t> {
    let thread = Thread::for_member(member);
    let start = Box::into_raw(Box::new(Start { thread, seen: member.seat().dock().go(), allowed: allowed.clone() }));
    let cpu = spread::first_cpu(allowed, member.number);
    // Relaxed: a hint.
    member.cpu.store(cpu.unwrap_or(u32::MAX), Relaxed);
    count_awake_workers(1);
    // A sandbox may refuse the affinity and allow the thread.
    create(start, cpu).or_else(|error| cpu.map_or(Err(error), |_| create(start, None))).inspect_err(|_| {
        // SAFETY: no thread has taken the box.
        drop(unsafe { Box::from_raw(start) });
        count_awake_workers(-1);
        thread.release();
    })
}

fn create(start: *mut Start, cpu: Option<u32>) -> io::Result<libc::pthread_t> {
    let (mut handle, mut attributes) = (0, MaybeUninit::uninit());
    // SAFETY: the attributes are initialized before use and destroyed after; `run` takes over `start`.
    let error = unsafe {
        libc::pthread_attr_init(attributes.as_mut_ptr());
        let attributes = attributes.assume_init_mut();
        // Relaxed: a setting.
        libc::pthread_attr_setstacksize(attributes, ROOT.stack_size.load(Relaxed) + STACK_SLACK);
        if let Some(cpu) = cpu {
            CpuSet::from_iter([cpu]).bind_new_thread(attributes);
        }
        let error = libc::pthread_create(&mut handle, attributes, run, start.cast());
        libc::pthread_attr_destroy(attributes);
        error
    };
    if error == 0 { Ok(handle) } else { Err(io::Error::from_raw_os_error(error)) }
}

extern "C" fn run(start: *mut c_void) -> *mut c_void {
    // SAFETY: `spawn` leaves the box to this thread, and does not touch it again.
    let start = unsafe { Box::from_raw(start.cast::<Start>()) };
    let (thread, mut seen, mut float_mode) = (start.thread, start.seen, None);
    thread.attach();
    start.allowed.bind_this_thread();
    tool::begin_worker(thread);
    while !thread.is_dismissed.get() {
        thread.serve_region(&mut seen, &mut float_mode);
    }
    thread.dismiss_teams();
    tool::end_thread(thread);
    count_awake_workers(-1);
    thread.release();
    // Freeing it any sooner would make glibc set up an arena before the first region.
    drop(start);
    std::ptr::null_mut()
}
