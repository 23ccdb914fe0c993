//! The events of explicit tasks.

use super::{Dependence, Flags, Scheduler, TaskRef};
use crate::events::{self, CallSite, EMIT, debugger};
use ompt::{CancelFlags, FrameFlags, TaskStatus};

#[cold]
pub(super) fn created(
    scheduler: &Scheduler,
    task: TaskRef,
    is_undeferred: bool,
    dependences: &[Dependence],
    site: CallSite,
) {
    let (parent, has_dependences) = (scheduler.task(), !dependences.is_empty());
    task.tool.reset();
    if is_undeferred {
        task.add_flags(Flags::UNDEFERRED);
    }
    let (flags, code) = (task.flags.get().for_tool(), site.code(scheduler));
    EMIT.task_create(&parent.tool.data, &parent.tool.frame, &task.tool.data, flags, has_dependences.into(), code);
    if has_dependences {
        EMIT.dependences(&task.tool.data, dependences);
    }
}

/// The program calls this task's function itself, so its frame both leaves the parent and holds the task.
#[cold]
pub(super) fn created_in_place(scheduler: &Scheduler, task: TaskRef, site: CallSite, frame_pointer: usize) {
    let parent = scheduler.task();
    parent.tool.frame.enter.set(site.frame);
    created(scheduler, task, true, &[], site);
    // A frame pointer lies between the call and where the parent's code began.
    let limit = Some(parent.tool.frame.exit.get()).filter(|&exit| exit != 0).unwrap_or(site.frame + (1 << 16));
    let is_real = (site.frame..limit).contains(&frame_pointer);
    task.tool.frame.exit.set(if is_real { frame_pointer } else { site.frame });
    task.tool.frame.exit_flags.set(FrameFlags::APPLICATION | events::EXIT_POSITION);
}

/// Just before `task` becomes the current task.
#[cold]
pub(super) fn switching_to(scheduler: &Scheduler, task: TaskRef, status: TaskStatus, cancelled: Option<CancelFlags>) {
    EMIT.task_schedule(&scheduler.task().tool.data, status, Some(&task.tool.data));
    if let Some(construct) = cancelled {
        EMIT.cancel(&task.tool.data, construct | CancelFlags::DISCARDED_TASK, 0);
    }
}

/// Just after a task has become the current task.
#[cold]
pub(super) fn begun(scheduler: &Scheduler) {
    if scheduler.task().has(Flags::HAS_ITERATIONS) {
        let (start, end) = scheduler.task().iterations.get();
        events::dispatch(scheduler, ompt::Work::Taskloop, &(start..end), CallSite::NONE);
    }
    debugger::pass(debugger::ompd_bp_task_begin);
}

/// While `task` is still the current task.
#[cold]
pub(super) fn ending(task: TaskRef, status: TaskStatus) {
    task.tool.frame.exit.set(0);
    debugger::pass(debugger::ompd_bp_task_end);
    recycling(task);
    EMIT.task_schedule(&task.tool.data, status, task.interrupted.get().as_deref().map(|next| &next.tool.data));
}

/// When no code will use the task's private data again.
#[inline]
pub(super) fn recycling(task: TaskRef) {
    events::recycling(|| task.data() as usize..task.data() as usize + task.size.get() as usize);
}
