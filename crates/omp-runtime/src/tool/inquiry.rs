//! The answers to a tool's questions. They only read the calling thread's records, so a signal handler may ask.

use crate::debug::ROOT;
use crate::settings;
use crate::task::{Flags, TaskRef};
use crate::thread::Thread;
use ompt::{Callback, Data, SetResult, State, TaskInfo};
use std::ffi::CStr;
use std::iter::successors;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

pub(super) struct Ferromp;

/// The calling thread, unless the tool has switched itself off. Its initializer runs in the overhead state.
fn known() -> Option<&'static Thread> {
    Thread::known().filter(|thread| super::is_observed() || thread.wait.get().state == State::Overhead)
}

/// The calling thread's task. A worker between regions has none.
fn current_task() -> Option<TaskRef> {
    known().filter(|thread| !thread.is_idle.get()).map(Thread::task)
}

impl ompt::Runtime for Ferromp {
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
        let wait = thread.wait.get();
        match current_task() {
            None => (State::Idle, 0),
            Some(_) if wait.state != State::Undefined => (wait.state, wait.id as u64),
            Some(task) if task.running_member().team.level() == 0 => (State::WorkSerial, 0),
            Some(_) => (State::WorkParallel, 0),
        }
    }

    fn parallel_info(level: u32) -> Option<(*const Data, u32)> {
        let member = successors(current_task()?.member.get(), |member| member.outer()).nth(level as usize)?;
        Some((&raw const *member.team.tool_data, member.size()))
    }

    fn task_info(level: u32) -> Option<TaskInfo> {
        // A task's ancestor is the one that it was scheduled on top of, and for an implicit task the one that forked.
        let task =
            successors(current_task(), |task| task.interrupted.get().or(task.parent.get())).nth(level as usize)?;
        let member = task.member.get()?;
        let is_serialized = task.has(Flags::IMPLICIT) && member.size() == 1;
        Some(TaskInfo {
            flags: (task.flags() | if is_serialized { Flags::UNDEFERRED } else { Flags::empty() }).for_tool(),
            data: &task.tool_data,
            frame: &task.frame,
            parallel: &*member.team.tool_data,
            thread_number: member.number,
        })
    }

    fn task_memory() -> Option<*mut [u8]> {
        current_task()?.memory()
    }

    fn processors() -> u32 {
        // Relaxed: a setting.
        ROOT.cores.load(Relaxed)
    }

    fn finalize_tool() {
        super::finalize();
    }

    fn places() -> u32 {
        settings::get().places.len() as u32
    }

    fn place_processors(place: u32) -> impl Iterator<Item = u32> {
        settings::get().places.get(place as usize).into_iter().flat_map(|place| place.iter())
    }

    fn place() -> Option<u32> {
        known()?.assigned_place()
    }

    fn partition() -> Range<u32> {
        known().map_or(0..0, Thread::partition)
    }
}
