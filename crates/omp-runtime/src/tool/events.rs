//! Events inside a task: synchronization, worksharing and locks. Guards make the begins and ends pair.

use super::is_observed;
use crate::CallSite;
use crate::os::call;
use crate::task::{Task, TaskRef};
use crate::thread::Thread;
use crate::wait::Wait;
use ompt::{CancelFlags, Dependence, DependenceKind, Dispatch, DispatchChunk, Endpoint, FrameFlags, MutexKind};
use ompt::{Severity, State, SyncKind, Work, emit};
use smallvec::SmallVec;
use std::ops::Range;

/// The number of the runtime's one kind of lock; see `inquiry`.
const LOCK_IMPLEMENTATION: u32 = 1;
/// An exit frame is a frame pointer. libomp flags those as canonical frame addresses, and tools accept nothing else.
pub(super) const EXIT_POSITION: FrameFlags = FrameFlags::CFA;

impl CallSite {
    /// The user's address. Where the task's function ends in a jump to the runtime, the return address is the
    /// trampoline's, and the function stands in for it.
    pub(super) fn code(self) -> usize {
        let is_trampoline = call::is_inside(self.return_address);
        Thread::known().filter(|_| is_trampoline).map_or(self.return_address, |thread| thread.task().function() + 1)
    }
}

impl Task {
    pub(super) fn reset_for_tool(&self) {
        self.tool_data.set(0);
        self.frame.exit.set(0);
        self.frame.enter.set(0);
        self.frame.exit_flags.set(FrameFlags::RUNTIME | EXIT_POSITION);
        self.frame.enter_flags.set(FrameFlags::RUNTIME | FrameFlags::CFA);
    }
}

/// Marks, while it lives, where a task has entered the runtime.
pub(crate) struct Entered(Option<TaskRef>);

impl Drop for Entered {
    #[inline]
    fn drop(&mut self) {
        self.0.inspect(|task| task.frame.enter.set(0));
    }
}

/// A region in which a thread waits.
pub(crate) struct Waiting<'a> {
    thread: &'a Thread,
    kind: SyncKind,
    code: usize,
    outer: Wait,
    _entered: Entered,
}

impl Thread {
    #[inline(always)]
    pub(crate) fn enter_frame(&self, site: CallSite) -> Entered {
        let is_outermost = is_observed() && self.task().frame.enter.get() == 0;
        Entered(is_outermost.then(|| self.task()).inspect(|task| task.frame.enter.set(site.frame)))
    }

    #[inline(always)]
    pub(crate) fn sync_region(&self, kind: SyncKind, site: CallSite) -> Option<Waiting<'_>> {
        is_observed().then(|| Waiting::begin(self, kind, site, true))
    }

    /// Like `sync_region`. It also ends a `single` construct whose end the compiler does not tell of.
    #[inline(always)]
    pub(crate) fn barrier_region(&self, kind: SyncKind, site: CallSite) -> Option<Waiting<'_>> {
        is_observed().then(|| Waiting::begin_barrier(self, kind, site))
    }

    /// Whether this member's last construct was a `single` that it has not ended; only known while observed.
    #[inline]
    pub fn is_in_single(&self) -> bool {
        self.member().open_work.get().is_some_and(|work| work.is_single())
    }
}

impl<'a> Waiting<'a> {
    #[cold]
    pub(super) fn begin_barrier(thread: &'a Thread, kind: SyncKind, site: CallSite) -> Self {
        if thread.is_in_single() {
            end_work(thread, site);
        }
        Self::begin(thread, kind, site, true)
    }

    #[cold]
    fn begin(thread: &'a Thread, kind: SyncKind, site: CallSite, opens_region: bool) -> Self {
        let (task, team, code) = (thread.task(), thread.team(), site.code());
        let entered = thread.enter_frame(if kind == SyncKind::BarrierImplicitParallel { CallSite::NONE } else { site });
        if opens_region {
            emit::sync_region(kind, Endpoint::Begin, Some(&team.tool_data), &task.tool_data, code);
        }
        let is_barrier = !matches!(kind, SyncKind::Taskwait | SyncKind::Taskgroup);
        let id =
            if is_barrier { std::ptr::from_ref(team) as usize } else { std::ptr::from_ref::<Task>(&task) as usize };
        let outer = thread.wait.replace(Wait { state: wait_state(kind), id, return_address: code });
        emit::sync_region_wait(kind, Endpoint::Begin, Some(&team.tool_data), &task.tool_data, code);
        Self { thread, kind, code, outer, _entered: entered }
    }
}

impl Drop for Waiting<'_> {
    #[cold]
    fn drop(&mut self) {
        let (thread, kind) = (self.thread, self.kind);
        // The standard names no region at the end of the barrier that ends one.
        let is_last = matches!(kind, SyncKind::BarrierImplicitParallel | SyncKind::BarrierTeams);
        let (parallel, task) = ((!is_last).then_some(&*thread.team().tool_data), thread.task());
        emit::sync_region_wait(kind, Endpoint::End, parallel, &task.tool_data, self.code);
        thread.wait.set(self.outer);
        emit::sync_region(kind, Endpoint::End, parallel, &task.tool_data, self.code);
    }
}

#[inline]
pub(crate) fn wait_state(kind: SyncKind) -> State {
    match kind {
        SyncKind::BarrierExplicit => State::WaitBarrierExplicit,
        SyncKind::BarrierImplicitWorkshare => State::WaitBarrierImplicitWorkshare,
        SyncKind::BarrierImplicitParallel => State::WaitBarrierImplicitParallel,
        SyncKind::BarrierTeams => State::WaitBarrierTeams,
        SyncKind::Taskwait => State::WaitTaskwait,
        SyncKind::Taskgroup => State::WaitTaskgroup,
        _ => State::WaitBarrierImplementation,
    }
}

#[cold]
pub(crate) fn begin_group(thread: &Thread, site: CallSite) {
    let _entered = thread.enter_frame(site);
    emit::sync_region(
        SyncKind::Taskgroup,
        Endpoint::Begin,
        Some(&thread.team().tool_data),
        &thread.task().tool_data,
        site.code(),
    );
}

#[cold]
pub(crate) fn await_group(thread: &Thread, site: CallSite) -> Waiting<'_> {
    let (member, task) = (thread.member(), thread.task());
    // A `single` that began inside the group is over.
    if task == member.implicit_task() && member.open_work.get().is_some_and(|work| work.group == task.group_address()) {
        end_work(thread, site);
    }
    Waiting::begin(thread, SyncKind::Taskgroup, site, false)
}

/// A worksharing construct whose end has not been reported.
#[derive(Clone, Copy)]
pub(crate) struct OpenWork {
    kind: Work,
    count: u64,
    code: usize,
    /// The innermost taskgroup when it began.
    group: usize,
}

impl OpenWork {
    fn is_single(self) -> bool {
        matches!(self.kind, Work::SingleExecutor | Work::SingleOther)
    }
}

#[cold]
pub fn begin_work(thread: &Thread, kind: Work, count: u64, site: CallSite) {
    end_work(thread, site);
    let (_entered, member, code) = (thread.enter_frame(site), thread.member(), site.code());
    emit::work(kind, Endpoint::Begin, &member.team.tool_data, &member.task.tool_data, count, code);
    member.open_work.set(Some(OpenWork { kind, count, code, group: member.task.group_address() }));
}

#[cold]
pub(crate) fn end_work(thread: &Thread, site: CallSite) {
    let member = thread.member();
    if let Some(work) = member.open_work.take() {
        let code = if site.return_address == 0 { work.code } else { site.code() };
        emit::work(work.kind, Endpoint::End, &member.team.tool_data, &member.task.tool_data, work.count, code);
    }
}

/// Reports a chunk of a loop, a `distribute` or a taskloop, or sections.
#[cold]
pub fn dispatch(thread: &Thread, work: Work, iterations: &Range<u64>, site: CallSite) {
    let (parallel, task) = (&thread.team().tool_data, thread.task());
    let chunk = DispatchChunk { start: iterations.start, iterations: iterations.end - iterations.start };
    match work {
        _ if iterations.is_empty() => {}
        Work::Sections => {
            iterations.clone().for_each(|_| emit::dispatch_section(parallel, &task.tool_data, site.code()))
        }
        Work::Distribute => emit::dispatch_chunk(parallel, &task.tool_data, Dispatch::DistributeChunk, chunk),
        Work::Taskloop => emit::dispatch_chunk(parallel, &task.tool_data, Dispatch::TaskloopChunk, chunk),
        _ => emit::dispatch_chunk(parallel, &task.tool_data, Dispatch::WsLoopChunk, chunk),
    }
}

/// Reports a taskloop's begin, and its end when the result is dropped.
#[cold]
pub(crate) fn taskloop(thread: &Thread, count: u64, site: CallSite) -> impl Drop {
    struct Taskloop<Report: Fn(Endpoint)>(Report);
    impl<Report: Fn(Endpoint)> Drop for Taskloop<Report> {
        fn drop(&mut self) {
            self.0(Endpoint::End);
        }
    }
    let report = move |endpoint| {
        _ = emit::work(Work::Taskloop, endpoint, &thread.team().tool_data, &thread.task().tool_data, count, site.code())
    };
    report(Endpoint::Begin);
    Taskloop(report)
}

#[cold]
pub(crate) fn masked(thread: &Thread, endpoint: Endpoint, site: CallSite) {
    emit::masked(endpoint, &thread.team().tool_data, &thread.task().tool_data, site.code());
}

#[cold]
pub(crate) fn reduction(thread: &Thread, endpoint: Endpoint, site: CallSite) {
    thread.wait.set(if endpoint == Endpoint::Begin {
        Wait { state: State::WorkReduction, ..Wait::NONE }
    } else {
        Wait::NONE
    });
    emit::reduction(SyncKind::Reduction, endpoint, &thread.team().tool_data, &thread.task().tool_data, site.code());
}

#[cold]
pub(crate) fn cancel(task: TaskRef, flags: CancelFlags, site: CallSite) {
    emit::cancel(&task.tool_data, flags, site.code());
}

#[cold]
pub(crate) fn iteration(thread: &Thread, variables: impl Iterator<Item = i64>, kind: DependenceKind) {
    let list: SmallVec<[_; 4]> = variables.map(|variable| Dependence { variable: variable as u64, kind }).collect();
    emit::dependences(&thread.task().tool_data, &list);
}

#[inline]
pub(crate) fn mutex_state(kind: MutexKind) -> State {
    match kind {
        MutexKind::Critical => State::WaitCritical,
        MutexKind::Atomic => State::WaitAtomic,
        MutexKind::Ordered => State::WaitOrdered,
        _ => State::WaitLock,
    }
}

/// Reports an attempt on a mutex, and its success.
#[cold]
#[inline(never)]
pub(crate) fn acquire<T>(
    thread: &Thread,
    mutex: &T,
    kind: MutexKind,
    hint: u32,
    site: CallSite,
    attempt: impl FnOnce() -> bool,
) -> bool {
    let (_entered, id, code) = (thread.enter_frame(site), std::ptr::from_ref(mutex) as usize, site.code());
    emit::mutex_acquire(kind, hint, LOCK_IMPLEMENTATION, id as u64, code);
    let outer = thread.wait.replace(Wait { state: mutex_state(kind), id, return_address: code });
    let is_acquired = attempt();
    thread.wait.set(outer);
    is_acquired.then(|| emit::mutex_acquired(kind, id as u64, code)).is_some()
}

#[cold]
#[inline(never)]
pub(crate) fn released<T>(mutex: &T, kind: MutexKind, site: CallSite) {
    emit::mutex_released(kind, std::ptr::from_ref(mutex) as u64, site.code());
}

#[inline]
pub(crate) fn nest_lock<T>(lock: &T, endpoint: Endpoint, site: CallSite) {
    is_observed().then(|| emit::nest_lock(endpoint, std::ptr::from_ref(lock) as u64, site.code()));
}

#[inline]
pub fn lock_initialized<T>(_thread: &Thread, lock: &T, kind: MutexKind, hint: u32, site: CallSite) {
    is_observed()
        .then(|| emit::lock_init(kind, hint, LOCK_IMPLEMENTATION, std::ptr::from_ref(lock) as u64, site.code()));
}

#[inline]
pub fn lock_destroyed<T>(lock: &T, kind: MutexKind, site: CallSite) {
    is_observed().then(|| emit::lock_destroy(kind, std::ptr::from_ref(lock) as u64, site.code()));
}

#[inline]
pub fn flushed(thread: &Thread, site: CallSite) {
    is_observed().then(|| emit::flush(&thread.tool_data, site.code()));
}

/// The `error` directive.
pub fn error_directive(thread: &Thread, severity: Severity, text: &[u8], site: CallSite) {
    let _entered = thread.enter_frame(site);
    emit::error(severity, text, site.code());
    let text = String::from_utf8_lossy(text);
    let separator = if text.is_empty() { "" } else { ": " };
    // A warning is the program's own, so it is not in the runtime's name and cannot be switched off.
    match severity {
        Severity::Warning => {
            crate::message::to_stderr(&format!("OMP: Warning from an error directive{separator}{text}\n"))
        }
        Severity::Fatal => crate::message::fatal(format_args!("stopped by an error directive{separator}{text}")),
    }
}

/// `omp_control_tool`
pub fn control(thread: &Thread, command: u64, modifier: u64, argument: usize, site: CallSite) -> i32 {
    use omp_sys::omp::ControlResult;
    let _entered = thread.enter_frame(site);
    let silence = if ompt::is_active() { ControlResult::Nocallback } else { ControlResult::Notool };
    emit::control_tool(command, modifier, argument, site.code()).unwrap_or(silence as i32)
}
