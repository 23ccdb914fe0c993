//! A tool's start and end, the events of threads, and the routines that address a tool.

use super::{Thread, inquiry};
use crate::config::RUNTIME_NAME;
use crate::events::{self, CallSite, EMIT, debugger};
use crate::message;
use crate::os::loader;
use omp_sys::omp::ControlResult;
use omp_sys::text::unwrapped;
use ompt::companion::Notice;
use ompt::{Endpoint, Severity, TaskFlags, ThreadKind};
use std::sync::atomic::Ordering::Relaxed;

fn is_set(name: &str) -> bool {
    std::env::var_os(name).is_some_and(|value| !unwrapped(&value.to_string_lossy()).is_empty())
}

/// False if a search for a tool would find none.
pub(super) fn may_be_found() -> bool {
    ompt::Search::is_enabled()
        && (is_set("OMP_TOOL_LIBRARIES") || loader::may_be_defined(&["ompt_start_tool", "__tsan_init"]))
}

/// Finds and initializes the user's tool, and ours for ThreadSanitizer. Runs once, on the first thread to use OpenMP.
pub(super) fn start(thread: &Thread) {
    let search = ompt::Search { runtime: RUNTIME_NAME, warn: &|text| message::warn(text) };
    // The search takes the loader's lock, so it is made only where there may be something to find or to say.
    let may_search = may_be_found() || is_set("OMP_TOOL") || is_set("OMP_TOOL_VERBOSE_INIT");
    // SAFETY: this runs once in a process.
    let tool = may_search.then(|| unsafe { search.run() }).flatten();
    // Archer does the same job as our tool for ThreadSanitizer.
    let is_archer = tool.as_ref().is_some_and(|tool| tool.is_from_file_named("archer"));
    if may_search && !is_archer && ompt::Search::is_enabled() {
        match ferromp_tsan::find() {
            Ok(None) => {}
            Ok(Some(companion)) => {
                if std::env::var("OMP_TOOL_LIBRARIES").is_ok_and(|listed| listed.contains("libarcher")) {
                    message::warn(
                        "OMP_TOOL_LIBRARIES names Archer, which has not attached, so Ferromp's own tool for \
                         ThreadSanitizer runs; OMP_TOOL_VERBOSE_INIT=stderr says why",
                    );
                }
                companion.start::<inquiry::Ferromp>();
            }
            Err(lack) => message::warn(format_args!(
                "this ThreadSanitizer is too old to be told of OpenMP's order ({lack}); use GCC 10, clang 9 or newer"
            )),
        }
    }
    if let Some(tool) = tool {
        tool.initialize::<inquiry::Ferromp>();
    }
    events::update_modes();
    if events::is_observed() {
        // The initial thread is reported before any other can start.
        begin_initial_thread(thread);
        extern "C" fn at_exit() {
            finalize();
            if events::is_sanitized() {
                end_idle_threads();
            }
            // Without a tool, a debugger has yet to hear of these.
            Thread::all().for_each(end_thread);
            debugger::pass(debugger::ompd_bp_device_end);
        }
        // SAFETY: the library is never unloaded. Registered after the tool's own destructors, it runs before them.
        unsafe { libc::atexit(at_exit) };
    }
}

/// ThreadSanitizer sleeps for a second at exit if other threads are left.
fn end_idle_threads() {
    if let Some(thread) = Thread::known().filter(|thread| thread.team().region().parent.is_none()) {
        EMIT.notice(Notice::Dismissing);
        thread.dismiss_workers();
    }
}

/// Delivers the last events and ends the tool. The runtime goes on.
pub(super) fn finalize() {
    let last_events = || {
        if let Some(thread) = Thread::known() {
            thread.end_workers_for_tool();
            if thread.team().region().parent.is_none() {
                end_initial_thread(thread);
            }
        }
        // These are busy or belong to other application threads, so this thread speaks for them.
        Thread::all().for_each(end_thread);
    };
    // SAFETY: the program is ending or has asked for this, and every thread's end has been reported by then.
    unsafe { ompt::finalize(last_events) };
    events::update_modes();
}

fn begin_thread(thread: &Thread, kind: ThreadKind) -> bool {
    // Relaxed: only makes the events happen once.
    let is_new = events::is_observed() && !thread.is_reported.swap(true, Relaxed);
    if is_new {
        EMIT.thread_begin(kind, &thread.tool_data);
        debugger::pass(debugger::ompd_bp_thread_begin);
    }
    is_new
}

pub(super) fn begin_worker(thread: &Thread) {
    begin_thread(thread, ThreadKind::Worker);
}

/// For a worker that is about to exit.
pub(super) fn note_exit() {
    EMIT.notice(Notice::Dismissed);
}

pub(super) fn begin_initial_thread(thread: &Thread) {
    if begin_thread(thread, ThreadKind::Initial) {
        let (task, parallel) = (thread.tasks.task(), &*thread.team().tasks.tool_data);
        task.tool.reset();
        EMIT.implicit_task(Endpoint::Begin, Some(parallel), &task.tool.data, 1, 1, TaskFlags::INITIAL);
    }
}

pub(super) fn end_initial_thread(thread: &Thread) {
    // Relaxed: as in `begin_thread`.
    if thread.is_reported.load(Relaxed) {
        events::end_work(&thread.tasks, CallSite::NONE);
        let (task, parallel) = (&thread.member().tasks.implicit, &*thread.team().tasks.tool_data);
        EMIT.implicit_task(Endpoint::End, Some(parallel), &task.tool.data, 0, 1, TaskFlags::INITIAL);
        end_thread(thread);
    }
}

pub(super) fn end_thread(thread: &Thread) {
    // Relaxed: as in `begin_thread`.
    if thread.is_reported.swap(false, Relaxed) {
        EMIT.thread_end(&thread.tool_data);
        debugger::pass(debugger::ompd_bp_thread_end);
    }
}

impl Thread {
    /// `omp_pause_stop_tool`
    pub fn stop_tool(&self) {
        finalize();
    }

    /// `omp_control_tool`
    pub fn control_tool(&self, command: u64, modifier: u64, argument: usize, site: CallSite) -> i32 {
        let _entered = events::enter_frame(&self.tasks, site);
        let silence = if ompt::is_active() { ControlResult::Nocallback } else { ControlResult::Notool };
        EMIT.control_tool(command, modifier, argument, site.code(&self.tasks)).unwrap_or(silence as i32)
    }

    #[inline]
    pub fn report_flush(&self, site: CallSite) {
        if events::is_observed() {
            EMIT.flush(&self.tool_data, site.code(&self.tasks));
        }
    }

    /// The `error` directive.
    pub fn error_directive(&self, severity: Severity, text: &[u8], site: CallSite) {
        let _entered = events::enter_frame(&self.tasks, site);
        EMIT.error(severity, text, site.code(&self.tasks));
        let text = String::from_utf8_lossy(text);
        let separator = if text.is_empty() { "" } else { ": " };
        // A warning is the program's own, so it is not in the runtime's name and cannot be switched off.
        match severity {
            Severity::Warning => {
                message::to_stderr(&format!("OMP: Warning from an error directive{separator}{text}\n"))
            }
            Severity::Fatal => message::fatal(format_args!("stopped by an error directive{separator}{text}")),
        }
    }
}
