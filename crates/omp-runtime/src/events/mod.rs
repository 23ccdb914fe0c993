//! What tools hear through OMPT, and the moments at which debuggers may break.
//!
//! A construct asks [`is_observed`], one load and one predictable branch, and all the rest is out of line. This layer
//! knows no record of the runtime's: an [`Actor`] gives it the data that events carry.

pub mod debugger;
mod inside_tasks;
mod mutexes;
mod sanitizer;
mod site;

pub use inside_tasks::*;
pub use mutexes::*;
pub use sanitizer::*;
pub use site::{CallSite, Wait};

use crossbeam_utils::CachePadded;
use ompt::allowance::{self, Allowances};
use ompt::{Callback, Data, Frame, FrameFlags, companion};
use std::cell::Cell;
use std::sync::atomic::{AtomicBool, AtomicU8, Ordering::Relaxed};

// SAFETY: the runtime reports what it does, and its records stay in place while their thread, region or task lasts.
pub const EMIT: ompt::Emitter = unsafe { ompt::Emitter::new() };

/// An exit frame is a frame pointer. libomp flags those as canonical frame addresses, and tools accept nothing else.
pub const EXIT_POSITION: FrameFlags = FrameFlags::CFA;

/// The part of a task's record that a tool holds pointers to.
#[derive(Default)]
#[repr(C)]
pub struct ToolTask {
    pub data: Data,
    pub frame: Frame,
}

impl ToolTask {
    pub fn reset(&self) {
        self.data.set(0);
        self.frame.exit.set(0);
        self.frame.enter.set(0);
        self.frame.exit_flags.set(FrameFlags::RUNTIME | EXIT_POSITION);
        self.frame.enter_flags.set(FrameFlags::RUNTIME | FrameFlags::CFA);
    }
}

/// The thread to which an event happens.
pub trait Actor {
    fn parallel_data(&self) -> &Data;
    fn current_task(&self) -> &ToolTask;
    fn implicit_task_data(&self) -> &Data;
    /// The outlined function of the current task.
    fn current_function(&self) -> usize;
    fn current_wait(&self) -> &Cell<Wait>;
    fn open_work(&self) -> &Cell<Option<OpenWork>>;
    /// These three tell the innermost team, task and taskgroup from others.
    fn team_id(&self) -> usize;
    fn task_id(&self) -> usize;
    fn group_id(&self) -> usize;
}

bitflags::bitflags! {
    /// What keeps constructs off their quickest paths.
    #[derive(Clone, Copy)]
    struct Modes: u8 {
        const OBSERVED = 1;
        const UNTHROTTLED = 2;
        /// Something has been cancelled, so from now on each task is checked before it runs.
        const CANCELLED = 4;
        /// The tool gives allowances, and no debugger wants its breakpoints passed.
        const ALLOWANCES = 8;
        /// The tool for ThreadSanitizer listens.
        const SANITIZED = 1 << 7;
    }
}

/// Relaxed: set before any other thread starts, and a thread that is late to see it cleared finds no callbacks.
static MODES: CachePadded<AtomicU8> = CachePadded::new(AtomicU8::new(0));
/// For debuggers.
pub static HAS_TOOL: AtomicBool = AtomicBool::new(false);

#[inline(always)]
fn modes() -> Modes {
    Modes::from_bits_retain(MODES.load(Relaxed))
}

/// Whether a tool listens or a debugger wants its breakpoints passed.
#[inline(always)]
pub fn is_observed() -> bool {
    modes().contains(Modes::OBSERVED)
}

/// Whether no tool, debugger, setting or cancellation has a say in how tasks run.
#[inline(always)]
pub fn are_tasks_plain() -> bool {
    modes().is_empty()
}

/// Whether a tool, debugger or setting has a say in how tasks are queued.
#[inline(always)]
pub fn is_queueing_steered() -> bool {
    modes().intersects(Modes::OBSERVED | Modes::UNTHROTTLED)
}

/// What the tool lets this thread leave unreported, unless anything else has a say in how tasks run.
#[inline(always)]
pub fn allowances(actor: &impl Actor) -> Option<&'static Allowances> {
    if modes().bits() != (Modes::OBSERVED | Modes::ALLOWANCES).bits() {
        return None;
    }
    // SAFETY: that mode is set only if allowances are in use, and an actor is the calling thread.
    unsafe { EMIT.allowances(actor.implicit_task_data()) }
}

#[inline]
pub fn wants_chunks() -> bool {
    is_observed() && EMIT.wanted(Callback::Dispatch)
}

#[inline]
pub fn wants_edges() -> bool {
    is_observed() && EMIT.wanted(Callback::TaskDependence)
}

/// Called whenever the settings change, or a tool comes or goes.
pub fn update_modes() {
    let (settings, mut modes) = (crate::config::get(), Modes::empty());
    HAS_TOOL.store(ompt::is_active(), Relaxed);
    let wants_everything = settings.debug || companion::is_active();
    modes.set(Modes::OBSERVED, ompt::is_active() || wants_everything);
    modes.set(Modes::ALLOWANCES, ompt::is_active() && allowance::is_in_use() && !wants_everything);
    modes.set(Modes::SANITIZED, companion::is_active());
    modes.set(Modes::UNTHROTTLED, settings.queues_all_tasks);
    MODES.update(Relaxed, Relaxed, |old| old & Modes::CANCELLED.bits() | modes.bits());
}

/// A thread that is late to see this runs a task that it could have discarded, as the standard allows.
pub fn expect_cancelled_tasks() {
    if !modes().contains(Modes::CANCELLED) {
        MODES.fetch_or(Modes::CANCELLED.bits(), Relaxed);
    }
}
