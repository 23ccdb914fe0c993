//! Routines for threads, teams, tasks, time and the runtime as a whole.

use super::{Call, IntOut, devices};
use crate::caller;
use omp_runtime::raw::{Asker, Flags, Icvs, MAX_ACTIVE_LEVELS, clock, describe, fulfill, message, process};
use omp_sys::omp::{Pause, SCHEDULE_MONOTONIC};

#[inline]
fn set(change: impl FnOnce(&mut Icvs)) {
    caller::thread().tasks().update_icvs(change);
}

/// Defines routines that give an integer and change nothing of the current task.
macro_rules! queries {
    ($($name:ident $(($argument:ident))? = |$thread:pat_param| $value:expr;)*) => {$(
        #[inline(always)]
        pub fn $name(_: Call, $($argument: i32)?) -> i32 {
            omp_runtime::raw::Asker::ask(move |$thread| $value) as i32
        }
    )*};
}
pub(super) use queries;

queries! {
    omp_get_num_threads = |thread| thread.team_size();
    omp_get_max_threads = |thread| thread.icvs().threads;
    omp_get_num_procs = |thread| thread.processors();
    omp_in_parallel = |thread| thread.active_level() > 0;
    omp_get_dynamic = |thread| thread.icvs().dynamic;
    omp_get_nested = |thread| u32::from(thread.icvs().max_active_levels) > thread.active_level().max(1);
    omp_get_cancellation = |thread| thread.settings().cancellation;
    omp_get_thread_limit = |thread| thread.icvs().thread_limit;
    omp_get_supported_active_levels = |_| MAX_ACTIVE_LEVELS;
    omp_get_max_active_levels = |thread| thread.icvs().max_active_levels;
    omp_get_level = |thread| thread.level();
    omp_get_active_level = |thread| thread.active_level();
    omp_get_ancestor_thread_num(level) = |thread| thread.ancestor_number(level as u32).map_or(-1, |number| number as i32);
    omp_get_team_size(level) = |thread| thread.ancestor(level as u32).map_or(-1, |(_, size)| size as i32);
    omp_in_final = |thread| thread.task_flags().contains(Flags::FINAL);
    omp_in_explicit_task = |thread| thread.task_flags().contains(Flags::EXPLICIT);
    omp_get_max_task_priority = |thread| thread.settings().max_task_priority;
    omp_get_num_teams = |thread| thread.league().1;
    omp_get_team_num = |thread| thread.league().0;
    omp_get_max_teams = |_| process::teams();
    omp_get_teams_thread_limit = |_| process::teams_thread_limit();
    // Tasks run only on the members of their team.
    omp_is_free_agent = |_| false;
}

#[inline(always)]
pub fn omp_get_thread_num(_: Call) -> i32 {
    Asker::thread_number() as i32
}

pub fn omp_ancestor_is_free_agent(call: Call, _level: i32) -> i32 {
    omp_is_free_agent(call)
}

pub fn omp_set_num_threads(_: Call, count: i32) {
    set(|icvs| icvs.set_threads(count.max(1) as u32));
}

pub fn omp_set_dynamic(_: Call, enabled: i32) {
    set(|icvs| icvs.dynamic = enabled != 0);
}

pub fn omp_set_nested(_: Call, enabled: i32) {
    set(|icvs| {
        icvs.set_max_active_levels(if enabled != 0 { MAX_ACTIVE_LEVELS } else { icvs.max_active_levels.min(1).into() })
    });
}

pub fn omp_set_max_active_levels(_: Call, levels: i32) {
    if let Ok(levels) = levels.try_into() {
        set(|icvs| icvs.set_max_active_levels(levels));
    }
}

pub fn omp_set_schedule(_: Call, code: u32, chunk: i32) {
    set(|icvs| icvs.set_schedule(code & !SCHEDULE_MONOTONIC, chunk.max(0) as u32, code & SCHEDULE_MONOTONIC != 0));
}

pub unsafe fn omp_get_schedule(call: Call, code: *mut u32, chunk: IntOut) {
    let icvs = Asker::ask(Asker::icvs);
    let schedule = icvs.runtime_schedule(call.dialect);
    // SAFETY: the API's contract.
    unsafe {
        code.write(
            icvs.schedule_code().unwrap_or(schedule.kind as u32)
                | if schedule.monotonic { SCHEDULE_MONOTONIC } else { 0 },
        );
        chunk.fill([schedule.chunk as u32]);
    }
}

pub unsafe fn omp_fulfill_event(_: Call, event: usize) {
    // SAFETY: the API's contract.
    unsafe { fulfill(event) }
}

pub fn omp_set_num_teams(call: Call, count: i32) {
    // The query comes first: it starts the runtime, which would overwrite the value.
    let old = omp_get_max_teams(call) as u32;
    process::set_teams(count.try_into().unwrap_or(old));
}

pub fn omp_set_teams_thread_limit(call: Call, limit: i32) {
    let old = omp_get_teams_thread_limit(call) as u32;
    process::set_teams_thread_limit(limit.try_into().unwrap_or(old));
}

pub fn omp_pause_resource(call: Call, kind: i32, device: i32) -> i32 {
    // A tool does not belong to one device.
    if devices::is_host(call, device) && kind != Pause::StopTool as i32 {
        omp_pause_resource_all(call, kind)
    } else {
        -1
    }
}

pub fn omp_pause_resource_all(call: Call, kind: i32) -> i32 {
    let thread = caller::thread();
    match Pause::from_raw(kind).filter(|_| thread.team().level() == 0) {
        None => return -1,
        // Workers that stay are asleep within milliseconds anyway.
        Some(Pause::Soft) if !call.dialect.conventions().does_soft_pause_end_workers => return 0,
        Some(Pause::Soft | Pause::Hard) => thread.dismiss_workers(),
        Some(Pause::StopTool) => thread.stop_tool(),
    }
    0
}

pub fn omp_display_env(call: Call, verbose: i32) {
    message::to_stderr(&describe(caller::thread().settings(), verbose != 0, call.dialect));
}

pub fn omp_get_wtime(_: Call) -> f64 {
    clock::now().as_secs_f64()
}

pub fn omp_get_wtick(_: Call) -> f64 {
    clock::resolution().as_secs_f64()
}

pub fn omp_control_tool(call: Call, command: i32, modifier: i32, argument: *mut u8) -> i32 {
    caller::thread().control_tool(command as u64, modifier as u64, argument as usize, call.site.into())
}
