//! The process-wide side of threads: start-up, the registry, threads that end, and `fork`.

use super::Thread;
use crate::debug::{self, ROOT};
use crate::os::{keeping_errno, tls};
use crate::team::{Member, Team};
use crate::wait::{Wait, awake_workers, count_awake_workers};
use crate::{memory, settings, threadprivate, tool};
use std::cell::Cell;
use std::collections::BTreeSet;
use std::ffi::c_void;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicI32, AtomicU32};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// All that threads share under a lock. There is one such lock, so that `fork` can hold it.
pub(crate) struct Registry {
    spare_threads: Vec<&'static Thread>,
    pub spare_teams: Vec<&'static Team>,
    pub variables: threadprivate::Variables,
    /// Blocks that a Fortran `allocators` construct made.
    pub marked_blocks: BTreeSet<usize>,
    pub spare_pinned: memory::SparePinned,
    pub affinity_format: Option<std::ffi::CString>,
    pub thread_lists: BTreeSet<&'static settings::ThreadList>,
}

// SAFETY: a spare record belongs to no thread.
unsafe impl Send for Registry {}

/// The standard library's mutex is a bare futex. `parking_lot` keeps a table of its own that a fork can leave locked.
static REGISTRY: Mutex<Registry> = Mutex::new(Registry {
    spare_threads: Vec::new(),
    spare_teams: Vec::new(),
    variables: threadprivate::Variables::new(),
    marked_blocks: BTreeSet::new(),
    spare_pinned: memory::SparePinned::new(),
    affinity_format: None,
    thread_lists: BTreeSet::new(),
});

pub(crate) fn registry() -> MutexGuard<'static, Registry> {
    keeping_errno(|| REGISTRY.lock()).unwrap_or_else(PoisonError::into_inner)
}

/// The key whose destructor tells of an application thread's end; written once, under `START`.
static EXIT_KEY: AtomicU32 = AtomicU32::new(0);
/// A `pthread_once_t`, which unlike `std::sync::Once` starts afresh in the child of a fork.
static START: AtomicI32 = AtomicI32::new(libc::PTHREAD_ONCE_INIT);

unsafe extern "C" {
    fn pthread_once(once: *mut libc::pthread_once_t, run: extern "C" fn()) -> libc::c_int;
}

#[cold]
#[inline(never)]
pub(super) fn adopt_thread() -> &'static Thread {
    keeping_errno(|| {
        let thread = Thread::for_member(Team::spare().primary());
        // From here a tool may call OpenMP routines.
        thread.attach();
        thread.wait.set(Wait { state: ompt::State::Overhead, ..Wait::NONE });
        // SAFETY: `START` is used for nothing else, and `start` has made the key when `pthread_once` returns.
        unsafe {
            pthread_once(START.as_ptr(), start);
            libc::pthread_setspecific(EXIT_KEY.load(Relaxed), std::ptr::from_ref(thread).cast());
        }
        // `start` has done this for its own thread, whose tool may have set control variables since.
        if thread.team().lead.running.get() == 0 {
            thread.enter_program();
        }
        tool::begin_initial_thread(thread);
        thread.wait.set(Wait::NONE);
        thread
    })
}

extern "C" fn start() {
    static REGISTERED: std::sync::atomic::AtomicBool = std::sync::atomic::AtomicBool::new(false);
    // Relaxed: under `START`. A child forked during this function runs it again, and must not register twice.
    if !REGISTERED.swap(true, Relaxed) {
        // SAFETY: the handlers and the destructor are functions of a library that is never unloaded.
        unsafe {
            libc::pthread_atfork(Some(before_fork), Some(after_fork), Some(after_fork_in_child));
            libc::pthread_key_create(EXIT_KEY.as_ptr(), Some(end_application_thread));
        }
    }
    tls::find_fixed_offset();
    settings::load(&[]);
    Thread::current().enter_program();
    debug::announce();
    tool::start();
}

unsafe extern "C" fn end_application_thread(_: *mut c_void) {
    let Some(thread) = Thread::known() else { return };
    // A thread that ends inside a region leaves team mates that still use its records.
    if thread.team().region().parent.is_none() {
        thread.dismiss_teams();
        tool::end_initial_thread(thread);
        let team = thread.team();
        team.lead.running.set(0);
        thread.release();
        registry().spare_teams.push(team);
    }
}

impl Thread {
    /// A record for the thread that will sit at `member`.
    pub(super) fn for_member(member: &'static Member) -> &'static Self {
        let mut registry = registry();
        let thread = registry.spare_threads.pop().unwrap_or_else(|| {
            let newest = Self::all().next();
            let thread = Box::leak(Box::new(Self::new(newest.map_or(1, |newest| newest.id + 1), member, newest)));
            // Release: pairs with `all`.
            ROOT.threads.store(thread, Release);
            thread
        });
        thread.member.set(member);
        thread.task.set(member.implicit_task());
        thread.is_worker.set(member.number > 0);
        thread.is_idle.set(member.number > 0);
        thread.is_dismissed.set(false);
        thread.tool_data.set(0);
        member.thread.set(Some(thread));
        // Relaxed: a statistic.
        ROOT.managed_threads.fetch_add(1, Relaxed);
        thread
    }

    /// Gives up the record, which is the calling thread's or has never been attached.
    pub(super) fn release(&'static self) {
        self.copies.destroy();
        self.slab.empty();
        self.spare_tables.clear();
        self.binding.forget();
        if Self::known().is_some_and(|known| std::ptr::eq(known, self)) {
            // SAFETY: the slot is this thread's own.
            unsafe { *tls::slot() = 0 };
        }
        // Relaxed, both: for debuggers.
        self.kernel_id.store(0, Relaxed);
        ROOT.managed_threads.fetch_sub(1, Relaxed);
        registry().spare_threads.push(self);
    }

    /// Every record, in use or not, newest first.
    pub(crate) fn all() -> impl Iterator<Item = &'static Self> {
        // SAFETY: records are never freed. Acquire: pairs with `for_member`.
        std::iter::successors(unsafe { ROOT.threads.load(Acquire).as_ref() }, |thread| thread.next)
    }
}

thread_local! {
    static HELD_FOR_FORK: Cell<Option<std::mem::ManuallyDrop<MutexGuard<'static, Registry>>>> = const { Cell::new(None) };
}

extern "C" fn before_fork() {
    HELD_FOR_FORK.set(Some(std::mem::ManuallyDrop::new(registry())));
}

extern "C" fn after_fork() {
    drop(HELD_FOR_FORK.take().map(std::mem::ManuallyDrop::into_inner));
}

/// Only the forking thread lives on. The others' records may be in any state, so they are left, not reused.
extern "C" fn after_fork_in_child() {
    after_fork();
    let survivor = Thread::known().map(|_| Thread::current());
    // Relaxed throughout: there is one thread.
    for thread in Thread::all().filter(|&thread| survivor.is_none_or(|survivor| !std::ptr::eq(thread, survivor))) {
        if thread.kernel_id.swap(0, Relaxed) != 0 {
            thread.is_lost.store(true, Relaxed);
            thread.is_reported.store(false, Relaxed);
        }
    }
    ROOT.managed_threads.store(survivor.is_some().into(), Relaxed);
    count_awake_workers(i32::from(survivor.is_some_and(|thread| thread.is_worker.get())) - awake_workers() as i32);
    if let Some(thread) = survivor {
        thread.attach();
        thread.abandon_teams();
    }
}
