//! Events inside a task: synchronization and worksharing. Guards make the begins and ends pair.

use super::{Actor, CallSite, EMIT, Wait, is_observed};
use ompt::{CancelFlags, Dependence, DependenceKind, Dispatch, DispatchChunk, Endpoint, State, SyncKind, Work};
use smallvec::SmallVec;
use std::cell::Cell;
use std::ops::Range;

/// Marks, while it lives, where a task has entered the runtime.
pub struct Entered<'a>(Option<&'a Cell<usize>>);

impl Drop for Entered<'_> {
    #[inline]
    fn drop(&mut self) {
        if let Some(frame) = self.0 {
            frame.set(0);
        }
    }
}

#[inline(always)]
pub fn enter_frame(actor: &impl Actor, site: CallSite) -> Entered<'_> {
    if !is_observed() || actor.current_task().frame.enter.get() != 0 {
        return Entered(None);
    }
    let frame = &actor.current_task().frame.enter;
    frame.set(site.frame);
    Entered(Some(frame))
}

/// A region in which a thread waits.
pub struct Waiting<'a, A: Actor> {
    actor: &'a A,
    kind: SyncKind,
    code: usize,
    outer: Wait,
    _entered: Entered<'a>,
}

#[inline(always)]
pub fn taskwait<A: Actor>(actor: &A, site: CallSite) -> Option<Waiting<'_, A>> {
    is_observed().then(|| Waiting::begin(actor, SyncKind::Taskwait, site))
}

#[inline(always)]
pub fn barrier<A: Actor>(actor: &A, kind: SyncKind, site: CallSite) -> Option<Waiting<'_, A>> {
    is_observed().then(|| Waiting::begin_barrier(actor, kind, site))
}

impl<'a, A: Actor> Waiting<'a, A> {
    /// It also ends a `single` construct whose end the compiler does not tell of.
    #[cold]
    pub fn begin_barrier(actor: &'a A, kind: SyncKind, site: CallSite) -> Self {
        if is_in_single(actor) {
            end_work(actor, site);
        }
        Self::begin(actor, kind, site)
    }

    #[cold]
    fn begin(actor: &'a A, kind: SyncKind, site: CallSite) -> Self {
        let (parallel, task, code) = (actor.parallel_data(), &actor.current_task().data, site.code(actor));
        let entered = enter_frame(actor, if kind == SyncKind::BarrierImplicitParallel { CallSite::NONE } else { site });
        // A taskgroup's region began long before its wait.
        if kind != SyncKind::Taskgroup {
            EMIT.sync_region(kind, Endpoint::Begin, Some(parallel), task, code);
        }
        let id =
            if matches!(kind, SyncKind::Taskwait | SyncKind::Taskgroup) { actor.task_id() } else { actor.team_id() };
        let outer = actor.current_wait().replace(Wait { state: Wait::state_in(kind), id, return_address: code });
        EMIT.sync_region_wait(kind, Endpoint::Begin, Some(parallel), task, code);
        Self { actor, kind, code, outer, _entered: entered }
    }
}

impl<A: Actor> Drop for Waiting<'_, A> {
    #[cold]
    fn drop(&mut self) {
        let (actor, kind) = (self.actor, self.kind);
        // The standard names no region at the end of the barrier that ends one.
        let is_last = matches!(kind, SyncKind::BarrierImplicitParallel | SyncKind::BarrierTeams);
        let (parallel, task) = ((!is_last).then_some(actor.parallel_data()), &actor.current_task().data);
        EMIT.sync_region_wait(kind, Endpoint::End, parallel, task, self.code);
        actor.current_wait().set(self.outer);
        EMIT.sync_region(kind, Endpoint::End, parallel, task, self.code);
    }
}

#[cold]
pub fn begin_group(actor: &impl Actor, site: CallSite) {
    let (_entered, task) = (enter_frame(actor, site), &actor.current_task().data);
    EMIT.sync_region(SyncKind::Taskgroup, Endpoint::Begin, Some(actor.parallel_data()), task, site.code(actor));
}

#[cold]
pub fn await_group<A: Actor>(actor: &A, site: CallSite) -> Waiting<'_, A> {
    let is_implicit = std::ptr::eq(&actor.current_task().data, actor.implicit_task_data());
    // A `single` that began inside the group is over.
    if is_implicit && actor.open_work().get().is_some_and(|work| work.group == actor.group_id()) {
        end_work(actor, site);
    }
    Waiting::begin(actor, SyncKind::Taskgroup, site)
}

/// A worksharing construct whose end has not been reported.
#[derive(Clone, Copy)]
pub struct OpenWork {
    kind: Work,
    count: u64,
    code: usize,
    /// The innermost taskgroup when it began.
    group: usize,
}

/// Whether the last construct was a `single` that has not ended; only known while observed.
#[inline]
pub fn is_in_single(actor: &impl Actor) -> bool {
    actor.open_work().get().is_some_and(|work| matches!(work.kind, Work::SingleExecutor | Work::SingleOther))
}

#[cold]
pub fn begin_work(actor: &impl Actor, kind: Work, count: u64, site: CallSite) {
    end_work(actor, site);
    let (_entered, code) = (enter_frame(actor, site), site.code(actor));
    EMIT.work(kind, Endpoint::Begin, actor.parallel_data(), actor.implicit_task_data(), count, code);
    actor.open_work().set(Some(OpenWork { kind, count, code, group: actor.group_id() }));
}

#[cold]
pub fn end_work(actor: &impl Actor, site: CallSite) {
    if let Some(work) = actor.open_work().take() {
        let code = if site.return_address == 0 { work.code } else { site.code(actor) };
        EMIT.work(work.kind, Endpoint::End, actor.parallel_data(), actor.implicit_task_data(), work.count, code);
    }
}

/// Reports a chunk of a loop, a `distribute` or a taskloop, or sections.
#[cold]
pub fn dispatch(actor: &impl Actor, work: Work, iterations: &Range<u64>, site: CallSite) {
    if iterations.is_empty() {
        return;
    }
    let (parallel, task) = (actor.parallel_data(), &actor.current_task().data);
    let chunk = DispatchChunk { start: iterations.start, iterations: iterations.end - iterations.start };
    match work {
        Work::Sections => iterations.clone().for_each(|_| EMIT.dispatch_section(parallel, task, site.code(actor))),
        Work::Distribute => EMIT.dispatch_chunk(parallel, task, Dispatch::DistributeChunk, chunk),
        Work::Taskloop => EMIT.dispatch_chunk(parallel, task, Dispatch::TaskloopChunk, chunk),
        _ => EMIT.dispatch_chunk(parallel, task, Dispatch::WsLoopChunk, chunk),
    }
}

#[cold]
pub fn taskloop(actor: &impl Actor, endpoint: Endpoint, count: u64, site: CallSite) {
    EMIT.work(Work::Taskloop, endpoint, actor.parallel_data(), &actor.current_task().data, count, site.code(actor));
}

#[cold]
pub fn masked(actor: &impl Actor, endpoint: Endpoint, site: CallSite) {
    EMIT.masked(endpoint, actor.parallel_data(), &actor.current_task().data, site.code(actor));
}

#[cold]
pub fn reduction(actor: &impl Actor, endpoint: Endpoint, site: CallSite) {
    let state = if endpoint == Endpoint::Begin { State::WorkReduction } else { Wait::NONE.state };
    actor.current_wait().set(Wait { state, ..Wait::NONE });
    EMIT.reduction(SyncKind::Reduction, endpoint, actor.parallel_data(), &actor.current_task().data, site.code(actor));
}

#[cold]
pub fn cancel(actor: &impl Actor, flags: CancelFlags, site: CallSite) {
    EMIT.cancel(&actor.current_task().data, flags, site.code(actor));
}

#[cold]
pub fn iteration(actor: &impl Actor, variables: impl Iterator<Item = i64>, kind: DependenceKind) {
    let list: SmallVec<[_; 4]> = variables.map(|variable| Dependence { variable: variable as u64, kind }).collect();
    EMIT.dependences(&actor.current_task().data, &list);
}
