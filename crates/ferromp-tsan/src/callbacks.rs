//! Decodes each event, and passes it on.

use crate::region::{self, Region};
use crate::registry::Registry;
use crate::sanitizer::{self, Clock};
use crate::task::{Parent, Task};
use crate::thread::Thread;
use crate::{backstage, imports, private};
use ompt::companion::Notice;
use ompt::*;
use std::ffi::{c_int, c_void};
use std::mem::transmute;
use std::ptr::{null, null_mut};
use std::sync::{Arc, OnceLock};

static REGIONS: Registry<Region> = Registry::new();
static TASKS: Registry<Task> = Registry::new();

type SetCallback = unsafe extern "C" fn(Callback, *const ()) -> SetResult;
type GetThreadData = extern "C" fn() -> *const Data;
type GetTaskInfo = extern "C" fn(c_int, *mut (), *mut (), &mut *const Frame, *mut (), *mut ()) -> c_int;

static INQUIRIES: OnceLock<(GetThreadData, GetTaskInfo)> = OnceLock::new();

/// # Safety
/// `lookup` is a runtime's.
pub unsafe fn register(lookup: Lookup) {
    let callbacks: [(Callback, *const ()); _] = [
        (Callback::ThreadEnd, thread_end as _),
        (Callback::ParallelBegin, parallel_begin as _),
        (Callback::ParallelEnd, parallel_end as _),
        (Callback::ImplicitTask, implicit_task as _),
        (Callback::TaskCreate, task_create as _),
        (Callback::Dependences, dependences as _),
        (Callback::TaskSchedule, task_schedule as _),
        (Callback::SyncRegion, sync_region as _),
        (Callback::Reduction, reduction as _),
        (Callback::Work, work as _),
        (Callback::Dispatch, dispatch as _),
        (Callback::MutexAcquired, mutex_acquired as _),
        (Callback::Flush, flush as _),
        (Callback::Cancel, cancel as _),
    ];
    // SAFETY: the standard gives these entry points and callbacks their types.
    unsafe {
        let thread_data = transmute::<*const c_void, GetThreadData>(lookup(c"ompt_get_thread_data".as_ptr()));
        let task_info = transmute::<*const c_void, GetTaskInfo>(lookup(c"ompt_get_task_info".as_ptr()));
        INQUIRIES.get_or_init(|| (thread_data, task_info));
        let set_callback = transmute::<*const c_void, SetCallback>(lookup(c"ompt_set_callback".as_ptr()));
        callbacks.into_iter().for_each(|(event, callback)| _ = set_callback(event, callback));
    }
}

/// The frames of the current task and of those below it.
fn frames() -> impl Iterator<Item = Frame> {
    (0..).map_while(|level| {
        let mut frame = null();
        INQUIRIES.get()?.1(level, null_mut(), null_mut(), &mut frame, null_mut(), null_mut());
        // SAFETY: the frame of a task that this thread is running, or that waits for its region.
        unsafe { frame.as_ref() }.cloned()
    })
}

/// An address above the frames of the task that is about to begin. It spares the variables of the task that makes way,
/// if that has said where they end.
fn top_of_next_task() -> usize {
    /// More than the frames between the runtime's call of a task's function and a callback.
    const RUNTIME_FRAMES: usize = 8 << 10;
    let nearby = private::stack_pointer()..private::stack_pointer() + RUNTIME_FRAMES;
    frames().take(2).map(|frame| frame.enter.get()).find(|enter| nearby.contains(enter)).unwrap_or(nearby.end)
}

fn top_of_current_task() -> usize {
    frames().next().map(|frame| frame.exit.get()).filter(|&exit| exit != 0).unwrap_or(usize::MAX)
}

pub fn notice(notice: Notice) {
    /// Workers that end with the program run the destructors of their thread-local variables.
    static EXIT: Clock = Clock::new();
    match notice {
        Notice::Releasing(kind, _) if stands_for_atomic(kind) => sanitizer::end_ignoring(),
        Notice::Releasing(_, mutex) => sanitizer::release(mutex),
        Notice::ThreadData => Thread::known().into_iter().for_each(Thread::use_thread_data),
        Notice::CombiningAtomically => Thread::current().is_combining.set(true),
        Notice::MeetingToCombine => Thread::current().with_task(Parent::skip_next_barrier),
        Notice::Allocating => Thread::known().into_iter().for_each(|thread| thread.backstage.count_blocks(1)),
        Notice::Recycled(memory) => backstage::run(|| sanitizer::forget(memory)),
        Notice::Dismissing => EXIT.release(),
        Notice::Dismissed => {
            EXIT.acquire();
            Thread::end();
        }
    }
}

extern "C" fn thread_end(thread: *const Data) {
    // At exit, one thread speaks for those that are busy.
    if INQUIRIES.get().is_some_and(|(own_thread, _)| own_thread() == thread) {
        Thread::end();
    }
}

extern "C" fn parallel_begin(_task: &Data, _: &Frame, parallel: &Data, _requested: u32, _: ParallelFlags, code: usize) {
    imports::watch_file_at(code);
    // Zero is for the regions of initial tasks, which have no such event.
    let region = Arc::new(Region::new(code.max(1)));
    region.fork.release();
    REGIONS.insert(parallel, region);
}

extern "C" fn parallel_end(parallel: &Data) {
    REGIONS.remove(parallel).iter().for_each(|region| region.join());
}

extern "C" fn implicit_task(endpoint: Endpoint, parallel: Option<&Data>, _task: &Data, team_size: u32) {
    if endpoint == Endpoint::Begin {
        let region = parallel.and_then(|parallel| REGIONS.get(parallel)).unwrap_or_default();
        Thread::current().begin_implicit(region, team_size);
    } else {
        Thread::current().end_implicit();
    }
}

extern "C" fn task_create(_parent: &Data, frame: &Frame, task: &Data, flags: TaskFlags, _has_list: c_int, code: usize) {
    TASKS.insert(task, Thread::current().create(frame, flags, code));
}

unsafe extern "C" fn dependences(task: &Data, list: *const Dependence, count: c_int) {
    // SAFETY: the runtime passes that many.
    let list = unsafe { std::slice::from_raw_parts(list, count as usize) };
    Thread::current().with_task(|current| match list.first().map(|first| first.kind) {
        Some(DependenceKind::Source) => current.region().iteration(list).release(),
        Some(DependenceKind::Sink) => current.region().iteration(list).acquire(),
        _ => TASKS.get(task).iter().for_each(|child| current.add_dependences(child, list)),
    });
}

extern "C" fn task_schedule(prior: &Data, status: TaskStatus, next: Option<&Data>) {
    let end_half = |task: Arc<Task>| _ = task.is_last_half().then(|| TASKS.remove(prior));
    match status {
        TaskStatus::Switch | TaskStatus::Yield => {
            if let Some(task) = next.and_then(|next| TASKS.get(next)) {
                Thread::current().begin_explicit(task, top_of_next_task);
            }
        }
        TaskStatus::Complete | TaskStatus::Cancel => {
            Thread::current().end_explicit();
            TASKS.remove(prior);
        }
        TaskStatus::Detach => Thread::current().end_explicit().into_iter().for_each(end_half),
        TaskStatus::EarlyFulfill | TaskStatus::LateFulfill => {
            TASKS.get(prior).inspect(|task| task.complete()).into_iter().for_each(end_half)
        }
        // A `taskwait` with dependences is an empty task. Later siblings come after it through their parent.
        TaskStatus::TaskwaitComplete => TASKS.remove(prior).iter().for_each(|task| task.begin()),
    }
}

extern "C" fn sync_region(kind: SyncKind, endpoint: Endpoint) {
    let thread = Thread::current();
    thread.is_combining.set(false);
    thread.with_task(|task| match (kind, endpoint == Endpoint::Begin) {
        // Only the encountering thread goes on from a region's last barrier, and the join orders that.
        (SyncKind::BarrierImplicitParallel | SyncKind::BarrierTeams, _) | (SyncKind::Taskwait, true) => {}
        (SyncKind::Taskwait, false) => task.end_taskwait(),
        (SyncKind::Taskgroup, true) => task.begin_group(),
        (SyncKind::Taskgroup, false) => task.end_group(),
        (_, true) => task.begin_barrier(),
        (_, false) => task.end_barrier(),
    });
}

/// The members combine their results one at a time, but that promises no order for anything else.
extern "C" fn reduction(_: SyncKind, endpoint: Endpoint) {
    if endpoint == Endpoint::Begin { sanitizer::begin_ignoring() } else { sanitizer::end_ignoring() }
}

extern "C" fn work(kind: Work, endpoint: Endpoint, _parallel: &Data, _task: &Data, _count: u64, code: usize) {
    match (kind, endpoint) {
        (Work::Sections, Endpoint::Begin) => Thread::current().begin_sections(code),
        (Work::Sections, _) => Thread::current().end_sections(),
        _ => {}
    }
}

extern "C" fn dispatch(_parallel: &Data, _task: &Data, kind: Dispatch) {
    if kind == Dispatch::Section {
        Thread::current().begin_section(top_of_current_task);
    }
}

/// A lock that stands in for an atomic operation orders nothing else, just as a reduction does not.
fn stands_for_atomic(kind: MutexKind) -> bool {
    kind == MutexKind::Atomic || Thread::current().is_combining.get()
}

extern "C" fn mutex_acquired(kind: MutexKind, mutex: u64) {
    Thread::current().may_draw_from_pool();
    if stands_for_atomic(kind) { sanitizer::begin_ignoring() } else { sanitizer::acquire(mutex as usize) }
}

extern "C" fn flush() {
    region::flush();
}

extern "C" fn cancel(_task: &Data, flags: CancelFlags) {
    if flags.contains(CancelFlags::PARALLEL) {
        Thread::current().with_task(|task| task.region().cancel());
    }
}
