//! The OMPT side: from events to a thread's recorder.

use crate::discreet::discreetly;
use crate::libraries::{self, Libraries};
use crate::locks::Locks;
use crate::recorder::{Books, Recorder};
use crate::recording::{FOLDER_VARIABLE, Key, Kind, Step, TaskEvent};
use crate::tasks::{self, Tasks};
use crate::{pause, process, runtime};
use omp_sys::omp::ControlResult;
use omp_sys::ompt::{Callback, Data, Dependence, Endpoint, Lookup, MutexKind, StartToolResult};
use omp_sys::ompt::{SyncKind, TaskFlags, TaskStatus, ThreadKind, Work};
use std::cell::{Cell, RefCell};
use std::ffi::{CStr, c_char, c_int, c_void};
use std::mem::ManuallyDrop;
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;

/// A thread that skips a `single` and takes more nanoseconds than this to reach a barrier has had work of its own.
const LONGEST_SKIP: u64 = 20_000;
/// The same for a thread's first few, which bind symbols and fault pages in. Later, the majority outvotes a slow one.
const LONGEST_COLD_SKIP: u64 = 2_000_000;
const COLD_SINGLES: u64 = 8;

/// The `single` constructs that a thread has begun or skipped.
#[derive(Clone, Copy, Default)]
struct Singles {
    count: u64,
    /// On the net clock.
    last_at: u64,
}

struct Thread {
    recorder: Recorder,
    locks: Locks,
    tasks: Tasks,
    libraries: Libraries,
    /// The worksharing construct that the next barrier ends.
    last_work: Option<(Work, u64)>,
    singles: Singles,
    /// The implicit tasks that it runs as a worker.
    joined: Vec<*const Data>,
}

thread_local! {
    /// Never dropped: events still come while a thread's destructors run.
    static THREAD: RefCell<ManuallyDrop<Option<Box<Thread>>>> = const { RefCell::new(ManuallyDrop::new(None)) };
    /// Set in the child of a fork, whose first thread gets no begin event.
    static IS_REBORN: Cell<bool> = const { Cell::new(false) };
}

/// Those of threads that have ended, each with its process. Only ever tried: a fork may have left it locked.
static SPARE_BOOKS: Mutex<Vec<(u32, Books)>> = Mutex::new(Vec::new());

#[cold]
fn begin(kind: Kind) -> Option<Box<Thread>> {
    let spare = SPARE_BOOKS.try_lock().ok().and_then(|mut spare| spare.pop_if(|(pid, _)| *pid == std::process::id()));
    let books = spare.map(|(_, books)| books).or_else(Books::new)?;
    let recorder = discreetly(|| Recorder::new(books, kind));
    Some(Box::new(Thread {
        recorder,
        locks: Locks::default(),
        tasks: Tasks::default(),
        libraries: Libraries::default(),
        last_work: None,
        singles: Singles::default(),
        joined: Vec::new(),
    }))
}

#[cold]
fn begin_if_reborn() -> Option<Box<Thread>> {
    if IS_REBORN.replace(false) { begin(Kind::Serial) } else { None }
}

#[inline(always)]
fn record(action: impl FnOnce(&mut Thread)) {
    THREAD.with(|thread| {
        // An event from a signal handler that interrupted another event is left out.
        let Ok(mut thread) = thread.try_borrow_mut() else { return };
        if thread.is_none() {
            *thread = ManuallyDrop::new(begin_if_reborn());
        }
        if let Some(thread) = thread.as_mut() {
            thread.recorder.notice_unreported_task();
            action(thread);
        }
    });
}

extern "C" fn thread_begin(kind: ThreadKind) {
    IS_REBORN.set(false);
    THREAD.set(ManuallyDrop::new(begin(if kind == ThreadKind::Initial { Kind::Serial } else { Kind::Idle })));
}

extern "C" fn thread_end() {
    let Some(thread) = THREAD.with_borrow_mut(|thread| thread.take()) else { return };
    let books = thread.recorder.end();
    if let Ok(mut spare) = SPARE_BOOKS.try_lock() {
        spare.push((std::process::id(), books));
    }
}

extern "C" fn parallel_begin(_task: &Data, _frame: usize, parallel: &Data, _requested: u32, _flags: u32, code: u64) {
    parallel.set(code);
    record(|thread| thread.recorder.fork(code));
}

unsafe extern "C" fn parallel_end(_parallel: usize, task: *const Data) {
    // SAFETY: the event's task is the current one.
    record(|thread| thread.recorder.join(unsafe { runtime::max_threads(task) }));
}

unsafe extern "C" fn implicit_task(
    endpoint: Endpoint,
    parallel: Option<&Data>,
    task: *const Data,
    size: u32,
    index: u32,
) {
    // SAFETY: the event's task is alive.
    let (data, directive) = unsafe { (&*task, runtime::directive(task)) };
    record(|Thread { recorder, libraries, last_work, joined, .. }| {
        *last_work = None;
        recorder.forget_construct();
        // An allowance counts for one region.
        recorder.end_allowances();
        if endpoint == Endpoint::Begin {
            data.set(recorder.books.grants.address());
            recorder.note_number(if size > 1 { index } else { 0 }, size);
        }
        recorder.forget_work();
        let mut directive = || directive.map(|code| libraries.tagged(code));
        // A primary thread has entered its region already, and a lone initial task has none.
        if endpoint == Endpoint::Begin && index == 0 {
            recorder.lead(directive(), size);
        } else if endpoint == Endpoint::Begin && size > 1 {
            joined.push(task);
            let region = directive().or_else(|| parallel.map(Data::get)).unwrap_or(0);
            recorder.push(Key::new(Kind::Work, region, region, 0));
        } else if endpoint == Endpoint::End && joined.pop_if(|last| *last == task).is_some() {
            recorder.pop();
        }
    });
}

extern "C" fn work(kind: Work, endpoint: Endpoint, parallel: &Data, _task: &Data, _count: u64, code: u64) {
    if endpoint == Endpoint::Begin && kind != Work::Taskloop {
        // gcc starts a region and its loop with one call, whose line may be any.
        let is_combined = kind != Work::LoopStatic && code == parallel.get();
        record(|thread| thread.last_work = Some((kind, if is_combined { 0 } else { code })));
    }
    if matches!(kind, Work::SingleExecutor | Work::SingleOther) && endpoint == Endpoint::Begin {
        record(|thread| {
            // A reading that follows long work goes on to ask the kernel, which must not count as time after this.
            thread.recorder.read_clock();
            thread.singles = Singles { count: thread.singles.count + 1, last_at: thread.recorder.read_clock().net };
        });
    }
    let is_loop =
        matches!(kind, Work::Loop | Work::LoopStatic | Work::LoopDynamic | Work::LoopGuided | Work::LoopOther);
    if is_loop || kind == Work::SingleExecutor {
        // A region and its loop that begin with one call have one place.
        let code = |recorder: &Recorder| if code == parallel.get() && is_loop { recorder.region() } else { code };
        record(|Thread { recorder, .. }| match endpoint {
            Endpoint::Begin => recorder.set_construct(code(recorder), !is_loop),
            _ => recorder.set_construct(0, false),
        });
    }
}

/// `plain` is the barrier's key if it ends no construct.
fn begin_barrier(
    recorder: &mut Recorder,
    kind: SyncKind,
    plain: Key,
    last_work: Option<(Work, u64)>,
    singles: Singles,
) {
    let (work, work_code) = last_work.unwrap_or((Work::Loop, 0));
    if !matches!(work, Work::SingleExecutor | Work::SingleOther) {
        // In a loop that balances itself, unequal shares only show which thread had more of a processor.
        let is_balanced = matches!(work, Work::LoopDynamic | Work::LoopGuided);
        return recorder.begin_barrier(Key::new(Kind::Barrier, plain.code, plain.region, work_code), !is_balanced);
    }
    let since_single = recorder.read_clock().net - singles.last_at;
    let longest_skip = if singles.count <= COLD_SINGLES { LONGEST_COLD_SKIP } else { LONGEST_SKIP };
    // After a `single nowait` there may be work without events, as in gcc's static loops.
    if work == Work::SingleOther && since_single > longest_skip {
        return recorder.begin_barrier(plain, true);
    }
    // LLVM's `copyprivate` has two barriers at one address, and only the first waits for the body.
    let code = if kind == SyncKind::BarrierImplementation { work_code } else { plain.code };
    let body = if work == Work::SingleExecutor { since_single } else { 0 };
    recorder.begin_barrier_after_single(Key::new(Kind::BarrierAfterSingle, code, plain.region, work_code), body);
}

extern "C" fn wait(kind: SyncKind, endpoint: Endpoint, _parallel: usize, _task: usize, code: u64) {
    let is_for_tasks = matches!(kind, SyncKind::Taskwait | SyncKind::Taskgroup);
    let ends_region = kind == SyncKind::BarrierImplicitParallel;
    record(|Thread { recorder, tasks, last_work, singles, .. }| {
        let region = recorder.region();
        match (endpoint, is_for_tasks) {
            (Endpoint::Begin, true) => tasks.push(recorder, Key::new(Kind::TaskWait, code, region, 0), Step::Pause, 0),
            (_, true) => tasks.pop(recorder, Step::Resume, 1),
            (Endpoint::Begin, false) => {
                let key = Key::new(Kind::Barrier, if code == 0 || ends_region { region } else { code }, region, 0);
                begin_barrier(recorder, kind, key, last_work.take(), *singles);
                tasks.barrier(recorder);
            }
            (_, false) if ends_region => recorder.prolong(),
            (_, false) => {
                recorder.pop();
                recorder.forget_work();
            }
        }
    });
}

unsafe extern "C" fn task_create(
    _parent: usize,
    _frame: usize,
    task: *const Data,
    flags: TaskFlags,
    _: c_int,
    code: u64,
) {
    // That is how a `taskwait` with dependences is reported.
    if flags.contains(TaskFlags::TASKWAIT) {
        return record(|Thread { recorder, tasks, .. }| {
            tasks.push(recorder, Key::new(Kind::TaskWait, code, recorder.region(), 0), Step::Pause, 0);
        });
    }
    // SAFETY: the event's task is alive.
    let (data, directive) = unsafe { (&*task, runtime::directive(task).unwrap_or(code)) };
    data.set(directive);
    if tasks::is_logging() {
        record(|thread| thread.tasks.create(&mut thread.recorder, task as u64, directive));
    }
}

unsafe extern "C" fn dependences(task: &Data, list: *const Dependence, count: c_int) {
    // Only an explicit task has a directive; the others are doacross loops and `taskwait`.
    if !tasks::is_logging() || task.get() == 0 || count <= 0 {
        return;
    }
    // SAFETY: the event gives that many.
    let list = unsafe { std::slice::from_raw_parts(list, count as usize) };
    record(|thread| {
        if task.get() == thread.recorder.books.grants.address() {
            return;
        }
        for clause in list {
            let event = TaskEvent::new(Step::Depend, task.as_ptr() as u64, clause.variable, clause.kind as u32);
            tasks::log(&mut thread.recorder, event);
        }
    });
}

extern "C" fn task_schedule(_prior: usize, status: TaskStatus, next: Option<&Data>) {
    record(|Thread { recorder, tasks, .. }| {
        if let (TaskStatus::Switch | TaskStatus::Yield, Some(next)) = (status, next) {
            let key = Key::new(Kind::Task, next.get(), recorder.region(), 0);
            tasks.push(recorder, key, Step::Begin, next.as_ptr() as u64);
        } else if matches!(status, TaskStatus::Complete | TaskStatus::Cancel | TaskStatus::Detach) {
            tasks.pop(recorder, Step::End, 0);
        } else if status == TaskStatus::TaskwaitComplete {
            tasks.pop(recorder, Step::Resume, 0);
        }
    });
}

unsafe extern "C" fn mutex_acquire(kind: MutexKind, _hint: u32, _implementation: u32, wait_id: u64, code: u64) {
    let is_taken = match kind {
        MutexKind::TestLock | MutexKind::TestNestLock => return,
        MutexKind::Ordered => None,
        // SAFETY: this is the event before a lock is acquired.
        _ => unsafe { runtime::is_taken(wait_id) },
    };
    record(|thread| thread.locks.attempt(&mut thread.recorder, is_taken, code));
}

extern "C" fn mutex_acquired(_kind: MutexKind, wait_id: u64, code: u64) {
    record(|thread| thread.locks.acquired(&mut thread.recorder, wait_id, code));
}

/// A nestable lock that its owner sets again is not waited for.
extern "C" fn nest_lock() {
    record(|thread| thread.locks.did_not_wait(&mut thread.recorder));
}

extern "C" fn mutex_released(_kind: MutexKind, wait_id: u64) {
    record(|thread| thread.locks.released(&mut thread.recorder, wait_id));
}

/// `omp_control_tool`
extern "C" fn control_tool(command: u64) -> c_int {
    const START: u64 = 1;
    const PAUSE: u64 = 2;
    const FLUSH: u64 = 3;
    const END: u64 = 4;
    // The thread's accounts are brought up to date before the clock changes, and its trail afterwards.
    record(|thread| thread.recorder.settle());
    let is_obeyed = match command {
        START => pause::resume(),
        PAUSE | END => {
            pause::pause(command == END);
            true
        }
        // Relaxed: it guards no data.
        FLUSH => process::mailbox().map(|mailbox| mailbox.wants_flush.store(1, Relaxed)).is_some(),
        _ => false,
    };
    process::note_pauses();
    record(|thread| thread.recorder.settle());
    (if is_obeyed { ControlResult::Success } else { ControlResult::Ignored }) as c_int
}

/// The child shares the parent's mappings, so it must not write there.
extern "C" fn after_fork_in_child() {
    process::forget_parent();
    tasks::forget_parent();
    pause::forget_parent();
    if let Some(parent) = &*THREAD.replace(ManuallyDrop::new(None)) {
        parent.recorder.books.grants.abandon();
    }
    IS_REBORN.set(true);
}

unsafe extern "C" fn initialize(lookup: Lookup, _device: c_int, _data: *mut Data) -> c_int {
    discreetly(|| runtime::find_layout(lookup));
    discreetly(libraries::prepare);
    // Each function takes the leading arguments of its event, which the C calling convention allows.
    let callbacks: [(Callback, *const c_void); 15] = [
        (Callback::ThreadBegin, thread_begin as _),
        (Callback::ThreadEnd, thread_end as _),
        (Callback::ParallelBegin, parallel_begin as _),
        (Callback::ParallelEnd, parallel_end as _),
        (Callback::ImplicitTask, implicit_task as _),
        (Callback::Work, work as _),
        (Callback::SyncRegionWait, wait as _),
        (Callback::TaskCreate, task_create as _),
        (Callback::Dependences, dependences as _),
        (Callback::TaskSchedule, task_schedule as _),
        (Callback::MutexAcquire, mutex_acquire as _),
        (Callback::MutexAcquired, mutex_acquired as _),
        (Callback::NestLock, nest_lock as _),
        (Callback::MutexReleased, mutex_released as _),
        (Callback::ControlTool, control_tool as _),
    ];
    type SetCallback = Option<unsafe extern "C" fn(Callback, *const c_void) -> c_int>;
    // SAFETY: those are the types of the entry points, and the runtime never unloads a tool. `implicit_task` keeps the
    // promise about allowances.
    unsafe {
        let Some(set) = std::mem::transmute::<*const c_void, SetCallback>(lookup(c"ompt_set_callback".as_ptr())) else {
            return 0;
        };
        callbacks.into_iter().for_each(|(event, callback)| _ = set(event, callback));
        let use_allowances = lookup(ompt::allowance::ENTRY_POINT.as_ptr());
        if let Some(use_allowances) = std::mem::transmute::<*const c_void, Option<extern "C" fn()>>(use_allowances) {
            use_allowances();
        }
        libc::pthread_atfork(None, None, Some(after_fork_in_child));
    }
    1
}

unsafe extern "C" fn finalize(_data: *mut Data) {
    process::end();
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ompt_start_tool(_version: u32, name: *const c_char) -> Option<&'static mut StartToolResult> {
    // SAFETY: the standard makes that a C string.
    runtime::note_name(unsafe { CStr::from_ptr(name) });
    let result = StartToolResult { initialize: Some(initialize), finalize: Some(finalize), data: Data::new(0) };
    std::env::var_os(FOLDER_VARIABLE).map(|_| Box::leak(Box::new(result)))
}
