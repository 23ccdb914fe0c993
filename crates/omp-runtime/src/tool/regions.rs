//! The events of parallel regions and their implicit tasks.

use super::events::{Waiting, end_work, wait_state};
use crate::team::{Kind, Team};
use crate::thread::Thread;
use crate::wait::Wait;
use crate::{CallSite, debug};
use ompt::{Endpoint, ParallelFlags, SyncKind, emit};

#[cold]
pub(crate) fn begin_parallel(thread: &Thread, team: &Team, requested: u32, invoker: ParallelFlags, site: CallSite) {
    let (task, kind) = (thread.task(), team.region().kind);
    task.frame.enter.set(site.frame);
    team.tool_data.set(0);
    team.lead.return_address.set(site.code());
    team.lead.flags.set(invoker | if kind == Kind::League { ParallelFlags::LEAGUE } else { ParallelFlags::TEAM });
    // A target region has an initial task and no parallel region of the program's.
    if kind != Kind::Initial {
        emit::parallel_begin(
            &task.tool_data,
            &task.frame,
            &team.tool_data,
            requested,
            team.lead.flags.get(),
            site.code(),
        );
    }
}

#[cold]
pub(crate) fn end_parallel(thread: &Thread, team: &Team) {
    let task = thread.task();
    if team.region().kind != Kind::Initial {
        emit::parallel_end(&team.tool_data, &task.tool_data, team.lead.flags.get(), team.lead.return_address.get());
    }
    task.frame.enter.set(0);
}

/// The standard gives the initial task of a program or a target region the index 1.
fn index(thread: &Thread) -> u32 {
    if thread.team().region().kind == Kind::Initial { 1 } else { thread.member().number }
}

#[cold]
pub(crate) fn begin_implicit_task(thread: &Thread) {
    let (member, task) = (thread.member(), thread.task());
    task.reset_for_tool();
    thread.is_idle.set(false);
    emit::implicit_task(
        Endpoint::Begin,
        Some(&member.team.tool_data),
        &task.tool_data,
        member.size(),
        index(thread),
        task.flags().for_tool(),
    );
    if member.number == 0 {
        debug::pass(debug::ompd_bp_parallel_begin);
    }
    debug::pass(debug::ompd_bp_task_begin);
}

/// An observed region ends in a full barrier, so that each member reports its own end when that happens, and before
/// the region's.
#[cold]
pub(crate) fn end_implicit_task(thread: &Thread, site: CallSite) {
    let (member, task) = (thread.member(), thread.task());
    end_work(thread, CallSite::NONE);
    let kind = if member.team.region().kind == Kind::League {
        SyncKind::BarrierTeams
    } else {
        SyncKind::BarrierImplicitParallel
    };
    let region = (member.size() > 1).then(|| Waiting::begin_barrier(thread, kind, site));
    thread.meet(Wait::on(member.team, wait_state(kind), site));
    drop(region);
    debug::pass(debug::ompd_bp_task_end);
    if member.number == 0 {
        debug::pass(debug::ompd_bp_parallel_end);
    }
    let flags = task.flags().for_tool();
    let size = if flags.contains(ompt::TaskFlags::INITIAL) { 0 } else { member.size() };
    emit::implicit_task(Endpoint::End, None, &task.tool_data, size, index(thread), flags);
    thread.is_idle.set(member.number > 0);
}
