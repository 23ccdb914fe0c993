//! The process-wide side of threads: start-up, the list of records, threads that end, and `fork`.

use super::{Thread, tool, worker};
use crate::events::{self, Wait, debugger};
use crate::os::once::Once;
use crate::os::process_lock::{self, ProcessLock};
use crate::os::start_heap::without_malloc;
use crate::os::{clock, tls, uncancellably, without_signals};
use crate::task::Scheduler;
use crate::team::{self, Member, Participant, Pool, Team};
use crate::{config, lock};
use std::cell::Cell;
use std::ffi::c_void;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32};

/// The head of the list of all records.
pub static NEWEST_THREAD: AtomicPtr<Thread> = AtomicPtr::new(std::ptr::null_mut());
/// Relaxed: a statistic.
pub static LIVE_THREADS: AtomicU32 = AtomicU32::new(0);

struct SpareThreads(Vec<&'static Thread>);

// SAFETY: a spare record belongs to no thread.
unsafe impl Send for SpareThreads {}

static SPARE_THREADS: ProcessLock<SpareThreads> = ProcessLock::new(SpareThreads(Vec::new()));

/// A second way to a thread's record, whose destructor tells of an application thread's end. Relaxed: it is written
/// once, by `start`.
static KEY: AtomicU32 = AtomicU32::new(NO_KEY);
const NO_KEY: u32 = u32::MAX;

#[cold]
#[inline(never)]
pub(super) fn adopt_thread() -> &'static Thread {
    static START: Once = Once::new();
    uncancellably(|| {
        read_settings();
        let thread = without_malloc(|| Thread::for_member(Team::spare().primary(), None));
        thread.enter_program();
        // From here the thread's own record answers its questions, and a tool may call OpenMP routines.
        thread.attach();
        thread.tasks.waiter.wait.set(Wait { state: ompt::State::Overhead, ..Wait::NONE });
        START.run(start);
        set_key(Some(thread));
        tool::begin_initial_thread(thread);
        thread.tasks.waiter.wait.set(Wait::NONE);
        thread
    })
}

/// Readies the runtime for a question from a thread without a record. That allocates nothing, unless a tool must start.
#[inline]
pub(super) fn prepare_answers() {
    #[cold]
    fn prepare() {
        if uncancellably(read_settings) {
            adopt_thread();
        }
    }
    if config::if_loaded().is_none() {
        prepare();
    }
}

/// True, for one caller, if a tool or debugger may be waiting for the runtime's start.
fn read_settings() -> bool {
    let read = || {
        clock::calibrate_during(|| config::load(&[]));
        events::update_modes();
        debugger::announce();
        config::get().debug || tool::may_be_found()
    };
    // A handler that asked a question meanwhile would wait for its own thread.
    config::if_loaded().is_none() && without_signals(|| without_malloc(|| config::if_loaded().is_none() && read()))
}

/// The earlier the handlers are registered, the more of the program's own handlers find the runtime in working order.
#[used]
#[unsafe(link_section = ".init_array")]
static AT_LOAD: extern "C" fn() = watch_forks;

/// Another library's constructor may use OpenMP before ours has run.
extern "C" fn watch_forks() {
    static IS_REGISTERED: AtomicBool = AtomicBool::new(false);
    // Relaxed: guards no data.
    if !IS_REGISTERED.swap(true, Relaxed) {
        // SAFETY: the handlers are functions of a library that is never unloaded.
        unsafe { libc::pthread_atfork(Some(process_lock::hold), Some(process_lock::release), Some(start_child)) };
    }
}

extern "C" fn start() {
    watch_forks();
    // A child that was forked during this function runs it again.
    if key().is_none() {
        // SAFETY: the destructor is a function of a library that is never unloaded.
        unsafe { libc::pthread_key_create(KEY.as_ptr(), Some(end_application_thread)) };
    }
    let thread = Scheduler::of_this_thread().map(Thread::around).expect("`adopt_thread` has attached a record");
    set_key(Some(thread));
    tls::find_fixed_offset();
    tool::start(thread);
}

fn key() -> Option<libc::pthread_key_t> {
    Some(KEY.load(Relaxed)).filter(|&key| key != NO_KEY)
}

fn set_key(thread: Option<&'static Thread>) {
    if let Some(key) = key() {
        // SAFETY: `start` has made the key.
        unsafe { libc::pthread_setspecific(key, thread.map_or(std::ptr::null(), std::ptr::from_ref).cast()) };
    }
}

unsafe extern "C" fn end_application_thread(record: *mut c_void) {
    // SAFETY: the key's value is a record, which is never freed.
    let thread = unsafe { &*record.cast::<Thread>() };
    // A thread that ends inside a region leaves team mates that still use its records.
    if thread.team().region().parent.is_none() {
        // The key has been cleared for this call, and a tool may still ask questions.
        set_key(Some(thread));
        uncancellably(|| {
            let are_tasks_done = thread.tasks().finish_ready_tasks();
            thread.dismiss_workers();
            tool::end_initial_thread(thread);
            let team = thread.team();
            thread.retire();
            // A task that still waits for its event keeps the team.
            if are_tasks_done {
                without_malloc(|| team.give_up());
            }
        });
    }
}

impl Thread {
    /// A record for the thread that will be `member`: a worker of `pool`, or else an application thread.
    pub(super) fn for_member(member: &'static Member, pool: Option<&'static Pool>) -> &'static Self {
        let mut spare = SPARE_THREADS.lock();
        let reused = spare.0.pop();
        let own_pool = reused.and_then(|thread| thread.own_pool.get());
        let own_pool = own_pool.or_else(|| pool.is_none().then(|| Pool::new(worker::spawn)));
        let pool = pool.or(own_pool).expect("a thread without a pool has got one");
        let thread = reused.unwrap_or_else(|| Self::add_record(member, pool));
        drop(spare);
        thread.own_pool.set(own_pool);
        thread.assign(member, pool);
        thread.tool_data.set(0);
        LIVE_THREADS.fetch_add(1, Relaxed);
        thread
    }

    /// Under the lock of `SPARE_THREADS`.
    fn add_record(member: &'static Member, pool: &'static Pool) -> &'static Self {
        let next = Self::all().next();
        let thread = Box::leak(Box::new(Self {
            participant: Participant::new(next.map_or(1, |newest| newest.tasks.id + 1), member, pool),
            adapter: Default::default(),
            own_pool: Cell::new(None),
            last_pinned: Default::default(),
            threadprivates: Default::default(),
            tool_data: Default::default(),
            is_reported: Default::default(),
            kernel_id: Default::default(),
            pthread: Cell::new(0),
            next,
        }));
        // Release: pairs with `all`.
        NEWEST_THREAD.store(thread, Release);
        thread
    }

    /// Makes this the calling thread's record.
    pub(super) fn attach(&'static self) {
        // Relaxed: for debuggers.
        self.kernel_id.store(rustix::thread::gettid().as_raw_pid() as u32, Relaxed);
        self.tasks.slot.set(tls::slot());
        // SAFETY: the slot is this thread's own, and the call has no preconditions.
        unsafe {
            self.pthread.set(libc::pthread_self());
            *tls::slot() = std::ptr::from_ref(self) as usize;
        }
        if self.is_worker() && !tls::has_fixed_offset() {
            set_key(Some(self));
        }
    }

    /// The calling thread's record, if it has one, whose task may lie below bare ones. Safe in a signal handler.
    pub(super) fn known() -> Option<&'static Self> {
        // SAFETY: the callers only ask questions. The key's value is null or a record, which is never freed.
        unsafe {
            match key() {
                // Without a fixed offset, a thread's first look at its thread-local word allocates.
                Some(key) if !tls::has_fixed_offset() => libc::pthread_getspecific(key).cast::<Self>().as_ref(),
                _ => Self::peek(),
            }
        }
    }

    /// Gives up the record, which is the calling thread's or has never been attached.
    pub(super) fn retire(&'static self) {
        self.threadprivates.destroy();
        self.give_up_teams();
        self.tasks.clear();
        if Self::known().is_some_and(|known| std::ptr::eq(known, self)) {
            // SAFETY: the slot is this thread's own.
            unsafe { *tls::slot() = 0 };
            set_key(None);
        }
        // Relaxed: for debuggers.
        self.kernel_id.store(0, Relaxed);
        LIVE_THREADS.fetch_sub(1, Relaxed);
        // A `malloc` that used OpenMP would ask for a new record, under this same lock.
        without_malloc(|| SPARE_THREADS.lock().0.push(self));
    }

    /// Every record, in use or not, newest first.
    pub(super) fn all() -> impl Iterator<Item = &'static Self> {
        // SAFETY: records are never freed. Acquire: pairs with `add_record`.
        std::iter::successors(unsafe { NEWEST_THREAD.load(Acquire).as_ref() }, |thread| thread.next)
    }

    /// How many threads have a record.
    pub fn count() -> u32 {
        LIVE_THREADS.load(Relaxed)
    }
}

/// Only the forking thread lives on. The others' records may be in any state, so they are left, not reused.
extern "C" fn start_child() {
    process_lock::release();
    if Thread::all().next().is_none() {
        return;
    }
    let survivor = Thread::known();
    // Relaxed throughout: there is one thread.
    for thread in Thread::all().filter(|&thread| survivor.is_none_or(|survivor| !std::ptr::eq(thread, survivor))) {
        if thread.kernel_id.swap(0, Relaxed) != 0 {
            lock::note_lost_thread(thread.tasks.id);
            thread.is_reported.store(false, Relaxed);
        }
    }
    team::forget_spare_teams();
    crate::os::standstill::forget_sleepers();
    LIVE_THREADS.store(survivor.is_some().into(), Relaxed);
    if let Some(thread) = survivor {
        let pool = Pool::new(worker::spawn);
        thread.attach();
        thread.own_pool.set(Some(pool));
        thread.abandon_teams(pool);
    }
}
