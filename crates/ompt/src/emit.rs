//! The callback tables, and one typed method for each host event.

use crate::companion::{self, COMPANION, Notice};
use omp_sys::ompt::*;
use std::ffi::{c_int, c_void};
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::{mem, ptr};

/// The tools that can listen, as the numbers of their tables.
pub(crate) const USER_TOOL: usize = 0;
pub(crate) const COMPANION_TOOL: usize = 1;

type Table = [AtomicPtr<c_void>; Callback::Error as usize + 1];

static TABLES: [Table; 2] = [const { [const { AtomicPtr::new(ptr::null_mut()) }; _] }; _];

/// # Safety
/// `callback` is null or a function of the type that the standard gives for `event`.
pub(crate) unsafe fn register(tool: usize, event: Callback, callback: *mut c_void) {
    // Release and Acquire: a callback sees what the tool set up before it registered.
    TABLES[tool][event as usize].store(callback, Release);
}

#[inline(always)]
pub(crate) fn registered(tool: usize, event: Callback) -> Option<*mut c_void> {
    Some(TABLES[tool][event as usize].load(Acquire)).filter(|callback| !callback.is_null())
}

/// Silences the user's tool.
pub(crate) fn clear() {
    TABLES[USER_TOOL].iter().for_each(|slot| slot.store(ptr::null_mut(), Release));
}

/// The right to report events to the process's tool. A runtime makes one and keeps it to itself.
///
/// Each method does nothing unless the tool has registered for its event. `code` is the user's return address.
///
/// ```compile_fail,E0133
/// ompt::Emitter::new().thread_end(&ompt::Data::new(1));
/// ```
#[derive(Clone, Copy)]
pub struct Emitter(());

impl Emitter {
    /// # Safety
    /// Tools keep pointers in a [`Data`], and follow those and the addresses that they are given. So the events
    /// reported through the result must be true, and come in the order that the standard gives. Each `Data` and
    /// [`Frame`] stays in place while its thread, region or task lasts. A `Data` starts as zero, and only the tool
    /// changes it.
    pub const unsafe fn new() -> Self {
        Self(())
    }

    #[inline]
    pub fn notice(self, notice: Notice) {
        if let Some(companion) = COMPANION.get() {
            (companion.notice)(notice);
        }
    }

    /// Whether a tool listens to `event`, for events whose arguments take work to gather.
    #[inline]
    pub fn wanted(self, event: Callback) -> bool {
        [USER_TOOL, COMPANION_TOOL].into_iter().any(|tool| registered(tool, event).is_some())
    }
}

/// `call` calls a callback of `event`'s type. Gives the answer of the user's tool.
#[inline(always)]
fn deliver<T>(event: Callback, call: impl Fn(*mut c_void) -> T) -> Option<T> {
    #[cold]
    #[inline(never)]
    fn to_both<T>(event: Callback, call: impl Fn(*mut c_void) -> T) -> Option<T> {
        registered(COMPANION_TOOL, event).map(&call);
        registered(USER_TOOL, event).map(|callback| companion::shielded(|| call(callback)))
    }
    if companion::is_active() { to_both(event, call) } else { registered(USER_TOOL, event).map(call) }
}

macro_rules! events {
    ($($(#[$meta:meta])* $Event:ident: $visibility:vis fn $name:ident($($argument:ident: $Type:ty),*) $(-> $Result:ty)?;)*) => { impl Emitter {$(
        $(#[$meta])*
        #[inline]
        #[allow(unused_parens, reason = "the result type is optional")]
        $visibility fn $name(self, $($argument: $Type),*) -> Option<($($Result)?)> {
            type Function = unsafe extern "C" fn($($Type),*) $(-> $Result)?;
            // SAFETY: `register` takes only null or a function of this event's type, and `new` covers the arguments.
            deliver(Callback::$Event, move |callback| unsafe { mem::transmute::<*mut c_void, Function>(callback)($($argument),*) })
        }
    )*} };
}

events! {
    ThreadBegin: pub fn thread_begin(kind: ThreadKind, thread: &Data);
    ThreadEnd: pub fn thread_end(thread: &Data);
    ParallelBegin: pub fn parallel_begin(
        task: &Data, frame: &Frame, parallel: &Data, requested: u32, flags: ParallelFlags, code: usize);
    ParallelEnd: pub fn parallel_end(parallel: &Data, task: &Data, flags: ParallelFlags, code: usize);
    ImplicitTask: pub fn implicit_task(
        endpoint: Endpoint, parallel: Option<&Data>, task: &Data, size: u32, index: u32, flags: TaskFlags);
    TaskCreate: pub fn task_create(
        parent: &Data, frame: &Frame, task: &Data, flags: TaskFlags, has_dependences: c_int, code: usize);
    TaskSchedule: pub fn task_schedule(prior: &Data, status: TaskStatus, next: Option<&Data>);
    TaskDependence: pub fn task_dependence(source: &Data, sink: &Data);
    SyncRegion: pub fn sync_region(kind: SyncKind, endpoint: Endpoint, parallel: Option<&Data>, task: &Data, code: usize);
    SyncRegionWait: pub fn sync_region_wait(
        kind: SyncKind, endpoint: Endpoint, parallel: Option<&Data>, task: &Data, code: usize);
    Reduction: pub fn reduction(kind: SyncKind, endpoint: Endpoint, parallel: &Data, task: &Data, code: usize);
    Work: pub fn work(kind: Work, endpoint: Endpoint, parallel: &Data, task: &Data, count: u64, code: usize);
    Masked: pub fn masked(endpoint: Endpoint, parallel: &Data, task: &Data, code: usize);
    LockInit: pub fn lock_init(kind: MutexKind, hint: u32, implementation: u32, wait_id: u64, code: usize);
    LockDestroy: pub fn lock_destroy(kind: MutexKind, wait_id: u64, code: usize);
    MutexAcquire: pub fn mutex_acquire(kind: MutexKind, hint: u32, implementation: u32, wait_id: u64, code: usize);
    MutexAcquired: pub fn mutex_acquired(kind: MutexKind, wait_id: u64, code: usize);
    MutexReleased: pub fn mutex_released(kind: MutexKind, wait_id: u64, code: usize);
    NestLock: pub fn nest_lock(endpoint: Endpoint, wait_id: u64, code: usize);
    Flush: pub fn flush(thread: &Data, code: usize);
    Cancel: pub fn cancel(task: &Data, flags: CancelFlags, code: usize);
    /// Gives the tool's answer, if it listens.
    ControlTool: pub fn control_tool(command: u64, modifier: u64, argument: usize, code: usize) -> c_int;
    Dispatch: fn raw_dispatch(parallel: &Data, task: &Data, kind: Dispatch, instance: usize);
    Dependences: fn raw_dependences(task: &Data, list: *const Dependence, count: c_int);
    Error: fn raw_error(severity: Severity, message: *const u8, length: usize, code: usize);
}

impl Emitter {
    pub fn dependences(self, task: &Data, list: &[Dependence]) {
        self.raw_dependences(task, list.as_ptr(), list.len() as c_int);
    }

    pub fn dispatch_chunk(self, parallel: &Data, task: &Data, kind: Dispatch, chunk: DispatchChunk) {
        self.raw_dispatch(parallel, task, kind, ptr::from_ref(&chunk) as usize);
    }

    pub fn dispatch_section(self, parallel: &Data, task: &Data, code: usize) {
        self.raw_dispatch(parallel, task, Dispatch::Section, code);
    }

    pub fn error(self, severity: Severity, message: &[u8], code: usize) {
        // Tools print the message as a C string although they are given its length.
        let terminated = [message, &[0]].concat();
        self.raw_error(severity, terminated.as_ptr(), message.len(), code);
    }
}
