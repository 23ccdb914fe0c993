//! The events of explicit tasks.

use crate::task::{Dependence, Flags, TaskRef};
use crate::thread::Thread;
use crate::{CallSite, debug};
use ompt::{CancelFlags, FrameFlags, TaskStatus, emit};

#[cold]
pub(crate) fn create_task(
    thread: &Thread,
    task: TaskRef,
    is_undeferred: bool,
    dependences: &[Dependence],
    site: CallSite,
) {
    let parent = thread.task();
    task.reset_for_tool();
    if is_undeferred {
        task.add_flags(Flags::UNDEFERRED);
    }
    let has_dependences = !dependences.is_empty();
    emit::task_create(
        &parent.tool_data,
        &parent.frame,
        &task.tool_data,
        task.flags().for_tool(),
        has_dependences.into(),
        site.code(),
    );
    if has_dependences {
        emit::dependences(&task.tool_data, dependences);
    }
}

/// Just before `task` becomes the current task.
#[cold]
pub(crate) fn begin_task(thread: &Thread, task: TaskRef, status: TaskStatus, cancelled: Option<CancelFlags>) {
    emit::task_schedule(&thread.task().tool_data, status, Some(&task.tool_data));
    if let Some(construct) = cancelled {
        emit::cancel(&task.tool_data, construct | CancelFlags::DISCARDED_TASK, 0);
    }
}

/// Just after a task has become the current task.
#[cold]
pub(crate) fn task_begun(thread: &Thread) {
    if let (true, (start, end)) = (thread.task().has(Flags::HAS_ITERATIONS), thread.task().iterations.get()) {
        super::dispatch(thread, ompt::Work::Taskloop, &(start..end), CallSite::NONE);
    }
    debug::pass(debug::ompd_bp_task_begin);
}

/// The program calls this task's function itself, so its frame both leaves the parent and holds the task.
#[cold]
pub(crate) fn begin_undeferred(thread: &Thread, task: TaskRef, site: CallSite, frame_pointer: usize) {
    thread.task().frame.enter.set(site.frame);
    create_task(thread, task, true, &[], site);
    // A frame pointer lies between the call and where the parent's code began.
    let limit = Some(thread.task().frame.exit.get()).filter(|&exit| exit != 0).unwrap_or(site.frame + (1 << 16));
    let is_real = (site.frame..limit).contains(&frame_pointer);
    task.frame.exit.set(if is_real { frame_pointer } else { site.frame });
    task.frame.exit_flags.set(FrameFlags::APPLICATION | super::EXIT_POSITION);
    begin_task(thread, task, TaskStatus::Switch, None);
}

/// While `task` is still the current task.
#[cold]
pub(crate) fn end_task(task: TaskRef, status: TaskStatus) {
    task.frame.exit.set(0);
    debug::pass(debug::ompd_bp_task_end);
    emit::task_schedule(&task.tool_data, status, task.interrupted.get().as_deref().map(|next| &next.tool_data));
}
