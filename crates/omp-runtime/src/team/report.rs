//! The events of parallel regions and their implicit tasks.

use super::{Kind, Participant, Team};
use crate::events::{self, CallSite, EMIT, Wait, Waiting, debugger};
use ompt::{Endpoint, ParallelFlags, SyncKind, TaskFlags};

#[cold]
pub fn begin_parallel(thread: &Participant, team: &Team, requested: u32, invoker: ParallelFlags, site: CallSite) {
    let (task, kind, code) = (thread.tasks.task(), team.region().kind, site.code(&thread.tasks));
    let flags = invoker | if kind == Kind::League { ParallelFlags::LEAGUE } else { ParallelFlags::TEAM };
    task.tool.frame.enter.set(site.frame);
    team.tasks.tool_data.set(0);
    team.lead.return_address.set(code);
    team.lead.flags.set(flags);
    // A target region has an initial task and no parallel region of the program's.
    if kind != Kind::Initial {
        EMIT.parallel_begin(&task.tool.data, &task.tool.frame, &team.tasks.tool_data, requested, flags, code);
    }
}

#[cold]
pub fn end_parallel(thread: &Participant, team: &Team) {
    let (task, lead) = (thread.tasks.task(), &team.lead);
    if team.region().kind != Kind::Initial {
        EMIT.parallel_end(&team.tasks.tool_data, &task.tool.data, lead.flags.get(), lead.return_address.get());
    }
    task.tool.frame.enter.set(0);
}

/// The standard gives the initial task of a program or a target region the index 1.
fn index(thread: &Participant) -> u32 {
    if thread.team().region().kind == Kind::Initial { 1 } else { thread.member().number() }
}

#[cold]
pub fn begin_implicit_task(thread: &Participant) {
    let (member, task) = (thread.member(), thread.tasks.task());
    task.tool.reset();
    thread.is_idle.set(false);
    let (parallel, flags) = (Some(&*member.team.tasks.tool_data), task.flags.get().for_tool());
    EMIT.implicit_task(Endpoint::Begin, parallel, &task.tool.data, member.size(), index(thread), flags);
    if member.number() == 0 {
        debugger::pass(debugger::ompd_bp_parallel_begin);
        if member.team.region().kind == Kind::League {
            debugger::pass(debugger::ompd_bp_teams_begin);
        }
    }
    debugger::pass(debugger::ompd_bp_task_begin);
}

/// An observed region ends in a full barrier, so that each member reports its own end when that happens, and before
/// the region's.
#[cold]
pub fn end_implicit_task(thread: &'static Participant, site: CallSite) {
    let (member, task) = (thread.member(), thread.tasks.task());
    events::end_work(&thread.tasks, CallSite::NONE);
    let is_league = member.team.region().kind == Kind::League;
    let kind = if is_league { SyncKind::BarrierTeams } else { SyncKind::BarrierImplicitParallel };
    let region = (member.size() > 1).then(|| Waiting::begin_barrier(&thread.tasks, kind, site));
    thread.sync().meet(Wait::on(member.team, Wait::state_in(kind), site));
    drop(region);
    debugger::pass(debugger::ompd_bp_task_end);
    if member.number() == 0 {
        if is_league {
            debugger::pass(debugger::ompd_bp_teams_end);
        }
        debugger::pass(debugger::ompd_bp_parallel_end);
    }
    let flags = task.flags.get().for_tool();
    let size = if flags.contains(TaskFlags::INITIAL) { 0 } else { member.size() };
    EMIT.implicit_task(Endpoint::End, None, &task.tool.data, size, index(thread), flags);
    thread.is_idle.set(member.number() > 0);
}
