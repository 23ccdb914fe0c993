//! The OMPT side: from events to a thread's recorder.

use crate::process;
use crate::recorder::Recorder;
use crate::recording::{FOLDER_VARIABLE, Key, Kind};
use omp_sys::ompt::{
    Callback, Data, Endpoint, Lookup, MutexKind, StartToolResult, SyncKind, TaskStatus, ThreadKind, Work,
};
use std::cell::{Cell, RefCell};
use std::ffi::{c_char, c_int, c_void};
use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

thread_local! {
    /// Never dropped: events still come while a thread's destructors run.
    static RECORDER: RefCell<ManuallyDrop<Option<Recorder>>> = const { RefCell::new(ManuallyDrop::new(None)) };
    /// Set in the child of a fork, whose first thread gets no begin event.
    static IS_REBORN: Cell<bool> = const { Cell::new(false) };
}

/// Where each lock was last taken, by a hash of its wait id. Relaxed: the lock itself orders the accesses.
static HOLDERS: [AtomicU64; 4096] = [const { AtomicU64::new(0) }; _];

fn begin(kind: Kind) {
    RECORDER.set(ManuallyDrop::new(Recorder::new(kind)));
}

#[inline]
fn record(action: impl FnOnce(&mut Recorder)) {
    if IS_REBORN.replace(false) {
        begin(Kind::Serial);
    }
    RECORDER.with_borrow_mut(|recorder| recorder.as_mut().map(action));
}

extern "C" fn thread_begin(kind: ThreadKind) {
    IS_REBORN.set(false);
    begin(if kind == ThreadKind::Initial { Kind::Serial } else { Kind::Idle });
}

extern "C" fn thread_end() {
    if let Some(recorder) = RECORDER.with_borrow_mut(|recorder| recorder.take()) {
        recorder.end();
    }
}

extern "C" fn parallel_begin(_task: &Data, _frame: usize, parallel: &Data, _requested: u32, _flags: u32, code: u64) {
    parallel.set(code);
    record(|recorder| recorder.begin_region(code));
}

extern "C" fn parallel_end() {
    record(Recorder::end_region);
}

extern "C" fn implicit_task(endpoint: Endpoint, parallel: Option<&Data>, task: &Data, size: u32, index: u32) {
    record(|recorder| {
        recorder.last_work = None;
        // A primary thread has entered its region already, and a lone initial task has none.
        match endpoint {
            Endpoint::Begin if index == 0 => recorder.set_team_size(size),
            Endpoint::Begin if size > 1 => {
                task.set(1);
                recorder.push(Key::default());
                // Read last: it is a cache miss, which the clock would wait for and the program's code need not.
                let region = parallel.map_or(0, Data::get);
                *recorder.current() = Key::new(Kind::Work, region, region, 0);
            }
            Endpoint::End if task.get() != 0 => _ = recorder.pop(),
            _ => {}
        }
    });
}

extern "C" fn work(kind: Work, endpoint: Endpoint, _parallel: &Data, _task: &Data, _count: u64, code: u64) {
    let barrier =
        if matches!(kind, Work::SingleExecutor | Work::SingleOther) { Kind::BarrierAfterSingle } else { Kind::Barrier };
    if endpoint == Endpoint::Begin && kind != Work::Taskloop {
        record(|recorder| recorder.last_work = Some((barrier, code)));
    }
}

extern "C" fn wait(kind: SyncKind, endpoint: Endpoint, _parallel: usize, _task: usize, code: u64) {
    record(|recorder| match (endpoint, kind) {
        (Endpoint::Begin, SyncKind::Taskwait | SyncKind::Taskgroup) => {
            recorder.push(Key::new(Kind::TaskWait, code, recorder.region(), 0))
        }
        (Endpoint::Begin, _) => {
            let (barrier, work) = recorder.last_work.take().unwrap_or((Kind::Barrier, 0));
            recorder.push(Key::new(barrier, if code == 0 { recorder.region() } else { code }, recorder.region(), work));
        }
        (_, SyncKind::BarrierImplicitParallel) => recorder.prolong(),
        _ => _ = recorder.pop(),
    });
}

extern "C" fn task_create(_parent: usize, _frame: usize, task: &Data, _flags: u32, _has_dependences: c_int, code: u64) {
    task.set(code);
}

extern "C" fn task_schedule(_prior: &Data, status: TaskStatus, next: Option<&Data>) {
    record(|recorder| match (status, next) {
        (TaskStatus::Switch | TaskStatus::Yield, Some(next)) => {
            recorder.push(Key::new(Kind::Task, next.get(), recorder.region(), 0))
        }
        (TaskStatus::Complete | TaskStatus::Cancel | TaskStatus::Detach, _) => _ = recorder.pop(),
        _ => {}
    });
}

extern "C" fn mutex_acquire(kind: MutexKind, _hint: u32, _implementation: u32, _wait_id: u64, code: u64) {
    if !matches!(kind, MutexKind::TestLock | MutexKind::TestNestLock) {
        record(|recorder| recorder.push(Key::new(Kind::LockWait, code, recorder.region(), 0)));
    }
}

extern "C" fn mutex_acquired(_kind: MutexKind, wait_id: u64, code: u64) {
    let holder = &HOLDERS[(wait_id.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - HOLDERS.len().ilog2())) as usize];
    let last = holder.load(Relaxed);
    if last != code {
        holder.store(code, Relaxed);
    }
    record(|recorder| recorder.acquire(wait_id, code, last));
}

/// A nestable lock that its owner sets again is not waited for.
extern "C" fn nest_lock(endpoint: Endpoint) {
    record(|recorder| {
        _ = (endpoint == Endpoint::Begin && recorder.current().kind() == Kind::LockWait).then(|| recorder.pop())
    });
}

extern "C" fn mutex_released(_kind: MutexKind, wait_id: u64) {
    record(|recorder| recorder.release(wait_id));
}

/// The child shares the parent's mapping, so it must not write there.
extern "C" fn after_fork_in_child() {
    process::forget_parent();
    RECORDER.set(ManuallyDrop::new(None));
    IS_REBORN.set(true);
}

unsafe extern "C" fn initialize(lookup: Lookup, _device: c_int, _data: *mut Data) -> c_int {
    // Each function takes the leading arguments of its event, which the C calling convention allows.
    let callbacks: [(Callback, *const c_void); 13] = [
        (Callback::ThreadBegin, thread_begin as _),
        (Callback::ThreadEnd, thread_end as _),
        (Callback::ParallelBegin, parallel_begin as _),
        (Callback::ParallelEnd, parallel_end as _),
        (Callback::ImplicitTask, implicit_task as _),
        (Callback::Work, work as _),
        (Callback::SyncRegionWait, wait as _),
        (Callback::TaskCreate, task_create as _),
        (Callback::TaskSchedule, task_schedule as _),
        (Callback::MutexAcquire, mutex_acquire as _),
        (Callback::MutexAcquired, mutex_acquired as _),
        (Callback::NestLock, nest_lock as _),
        (Callback::MutexReleased, mutex_released as _),
    ];
    type SetCallback = Option<unsafe extern "C" fn(Callback, *const c_void) -> c_int>;
    // SAFETY: the standard fixes the type of that entry point, and the runtime never unloads a tool.
    unsafe {
        let Some(set) = std::mem::transmute::<*const c_void, SetCallback>(lookup(c"ompt_set_callback".as_ptr())) else {
            return 0;
        };
        callbacks.into_iter().for_each(|(event, callback)| _ = set(event, callback));
        libc::pthread_atfork(None, None, Some(after_fork_in_child));
    }
    1
}

unsafe extern "C" fn finalize(_data: *mut Data) {
    process::end();
}

#[unsafe(no_mangle)]
extern "C" fn ompt_start_tool(_version: u32, _runtime: *const c_char) -> Option<&'static mut StartToolResult> {
    let result = StartToolResult { initialize: Some(initialize), finalize: Some(finalize), data: Data::new(0) };
    std::env::var_os(FOLDER_VARIABLE).map(|_| Box::leak(Box::new(result)))
}
