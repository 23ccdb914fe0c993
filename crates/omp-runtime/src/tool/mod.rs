//! The runtime's side of OMPT, and the moments at which debuggers may break.
//!
//! A construct asks [`is_observed`], one load and one predictable branch, and all the rest is out of line.

mod events;
mod inquiry;
mod regions;
mod tasks;

pub use events::*;
pub(crate) use regions::*;
pub(crate) use tasks::*;

use crate::debug::{self, ROOT};
use crate::thread::Thread;
use crate::{CallSite, message, settings};
use crossbeam_utils::CachePadded;
use ompt::{Callback, Endpoint, TaskFlags, ThreadKind, emit};
use std::ffi::CStr;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

pub(crate) const RUNTIME_NAME: &CStr =
    match CStr::from_bytes_with_nul(concat!("Ferromp ", env!("CARGO_PKG_VERSION"), "\0").as_bytes()) {
        Ok(name) => name,
        Err(_) => unreachable!(),
    };

const OBSERVED: u8 = 1;
const UNTHROTTLED: u8 = 2;
/// Something has been cancelled, so from now on each task is checked before it runs.
const CANCELLED: u8 = 4;

/// Relaxed: set before any other thread starts, and a thread that is late to see it cleared finds no callbacks.
static MODES: CachePadded<AtomicU8> = CachePadded::new(AtomicU8::new(0));

/// Whether a tool listens or a debugger wants its breakpoints passed.
#[inline(always)]
pub fn is_observed() -> bool {
    MODES.load(Relaxed) & OBSERVED != 0
}

#[inline(always)]
pub(crate) fn has_special_tasks() -> bool {
    MODES.load(Relaxed) != 0
}

/// Like `has_special_tasks`, but for cancellations.
#[inline(always)]
pub(crate) fn steers_tasks() -> bool {
    MODES.load(Relaxed) & !CANCELLED != 0
}

#[inline]
pub(crate) fn wants_chunks() -> bool {
    is_observed() && emit::wanted(Callback::Dispatch)
}

#[inline]
pub(crate) fn wants_edges() -> bool {
    is_observed() && emit::wanted(Callback::TaskDependence)
}

pub(crate) fn update_modes() {
    let settings = settings::get();
    ROOT.tool.store(ompt::is_active(), Relaxed);
    let is_observed = ompt::is_active() || settings.debug;
    let modes = u8::from(is_observed) * OBSERVED + u8::from(settings.queues_all_tasks) * UNTHROTTLED;
    MODES.update(Relaxed, Relaxed, |old| old & CANCELLED | modes);
}

/// A thread that is late to see this runs a task that it could have discarded, as the standard allows.
pub(crate) fn expect_cancelled_tasks() {
    if MODES.load(Relaxed) & CANCELLED == 0 {
        MODES.fetch_or(CANCELLED, Relaxed);
    }
}

/// Finds and initializes a tool. Runs once, on the first thread to use OpenMP.
pub(crate) fn start() {
    let tool = ompt::Search { runtime: RUNTIME_NAME, warn: &|text| message::warn(text) }.run();
    tool.map(ompt::Tool::initialize::<inquiry::Ferromp>);
    update_modes();
    if is_observed() {
        // The initial thread is reported before any other can start.
        begin_initial_thread(Thread::current());
        extern "C" fn at_exit() {
            finalize();
            // Without a tool, a debugger has yet to hear of these.
            Thread::all().for_each(end_thread);
            debug::pass(debug::ompd_bp_device_end);
        }
        // SAFETY: the library is never unloaded. Registered after the tool's own destructors, it runs before them.
        unsafe { libc::atexit(at_exit) };
    }
}

/// Delivers the last events and ends the tool. The runtime goes on.
pub fn finalize() {
    ompt::finalize(|| {
        if let Some(thread) = Thread::known() {
            fn end_worker(worker: &Thread) {
                worker.tell_workers(end_worker);
                end_thread(worker);
            }
            thread.tell_workers(end_worker);
            if thread.team().region().parent.is_none() {
                end_initial_thread(thread);
            }
        }
        // These are busy or belong to other application threads, so this thread speaks for them.
        Thread::all().for_each(end_thread);
    });
    update_modes();
}

fn begin_thread(thread: &Thread, kind: ThreadKind) -> bool {
    // Relaxed: only makes the events happen once.
    let is_new = is_observed() && !thread.is_reported.swap(true, Relaxed);
    if is_new {
        emit::thread_begin(kind, &thread.tool_data);
        debug::pass(debug::ompd_bp_thread_begin);
    }
    is_new
}

pub(crate) fn begin_worker(thread: &Thread) {
    begin_thread(thread, ThreadKind::Worker);
}

pub(crate) fn begin_initial_thread(thread: &Thread) {
    if begin_thread(thread, ThreadKind::Initial) {
        let task = thread.task();
        task.reset_for_tool();
        emit::implicit_task(Endpoint::Begin, Some(&thread.team().tool_data), &task.tool_data, 1, 1, TaskFlags::INITIAL);
    }
}

pub(crate) fn end_initial_thread(thread: &Thread) {
    // Relaxed: as in `begin_thread`.
    if thread.is_reported.load(Relaxed) {
        end_work(thread, CallSite::NONE);
        let task = &thread.member().task;
        emit::implicit_task(Endpoint::End, Some(&thread.team().tool_data), &task.tool_data, 0, 1, TaskFlags::INITIAL);
        end_thread(thread);
    }
}

pub(crate) fn end_thread(thread: &Thread) {
    // Relaxed: as in `begin_thread`.
    if thread.is_reported.swap(false, Relaxed) {
        emit::thread_end(&thread.tool_data);
        debug::pass(debug::ompd_bp_thread_end);
    }
}
