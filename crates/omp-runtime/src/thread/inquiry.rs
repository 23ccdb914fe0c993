//! The answers to a tool's questions. They only read the calling thread's records, so a signal handler may ask.

use super::Thread;
use crate::task::{Flags, TaskRef};
use crate::team::Member;
use crate::{config, events};
use ompt::{Callback, Data, SetResult, State, TaskInfo};
use std::ffi::CStr;
use std::iter::successors;
use std::ops::Range;

pub(super) struct Ferromp;

/// The calling thread, unless the tool has switched itself off. Its initializer runs in the overhead state.
fn known() -> Option<&'static Thread> {
    Thread::known().filter(|thread| events::is_observed() || thread.tasks.waiter.wait.get().state == State::Overhead)
}

/// The calling thread's task. A worker between regions has none.
fn current_task() -> Option<TaskRef> {
    known().filter(|thread| !thread.is_idle.get()).map(|thread| thread.tasks.task())
}

// SAFETY: each answer points into a record that lasts as long as the thread, region or task that it describes.
unsafe impl ompt::Runtime for Ferromp {
    const MUTEX_IMPLEMENTATIONS: &'static [&'static CStr] = &[c"spin_then_futex"];

    fn support(event: Callback) -> SetResult {
        use Callback::*;
        match event {
            Target | TargetDataOp | TargetSubmit | TargetMap | TargetEmi | TargetDataOpEmi | TargetSubmitEmi
            | TargetMapEmi | DeviceInitialize | DeviceFinalize | DeviceLoad | DeviceUnload => SetResult::Never,
            // gcc compiles these constructs, or some forms of them, without a call to the runtime.
            Work | Masked | Reduction => SetResult::SometimesPaired,
            Dispatch | Flush => SetResult::Sometimes,
            _ => SetResult::Always,
        }
    }

    fn thread_data() -> Option<*const Data> {
        known().map(|thread| &raw const thread.tool_data)
    }

    fn state() -> (State, u64) {
        // A thread that has not used OpenMP yet is an initial thread outside any region.
        let Some(thread) = known() else { return (State::WorkSerial, 0) };
        let wait = thread.tasks.waiter.wait.get();
        match current_task() {
            None => (State::Idle, 0),
            Some(_) if wait.state != State::Undefined => (wait.state, wait.id as u64),
            Some(task) if Member::of(task).is_some_and(|member| member.team.level() == 0) => (State::WorkSerial, 0),
            Some(_) => (State::WorkParallel, 0),
        }
    }

    fn parallel_info(level: u32) -> Option<(*const Data, u32)> {
        let member = successors(Member::of(current_task()?), |member| member.outer()).nth(level as usize)?;
        Some((&raw const *member.team.tasks.tool_data, member.size()))
    }

    fn task_info(level: u32) -> Option<TaskInfo> {
        // A task's ancestor is the one that it was scheduled on top of, and for an implicit task the one that forked.
        let task =
            successors(current_task(), |task| task.interrupted.get().or(task.parent.get())).nth(level as usize)?;
        let member = Member::of(task)?;
        let is_serialized = task.has(Flags::IMPLICIT) && member.size() == 1;
        Some(TaskInfo {
            flags: (task.flags.get() | if is_serialized { Flags::UNDEFERRED } else { Flags::empty() }).for_tool(),
            data: &task.tool.data,
            frame: &task.tool.frame,
            parallel: &*member.team.tasks.tool_data,
            thread_number: member.number(),
        })
    }

    fn task_memory() -> Option<*mut [u8]> {
        current_task()?.memory()
    }

    fn processors() -> u32 {
        config::process::cores()
    }

    fn finalize_tool() {
        super::tool::finalize();
    }

    fn places() -> u32 {
        config::get().places.len() as u32
    }

    fn place_processors(place: u32) -> impl Iterator<Item = u32> {
        config::get().places.get(place as usize).into_iter().flat_map(|place| place.iter())
    }

    fn place() -> Option<u32> {
        known()?.assigned_place()
    }

    fn partition() -> Range<u32> {
        known().map_or(0..0, |thread| thread.partition())
    }
}
