//! Threads: the record that every construct starts from, and the runtime's start and end.

mod asker;
mod inquiry;
mod process;
mod tool;
mod worker;

pub use asker::Asker;
pub(crate) use process::{LIVE_THREADS, NEWEST_THREAD};

use crate::config::{self, Library};
use crate::events::{self, CallSite};
use crate::lock::{self, LockWord};
use crate::memory::threadprivate::Threadprivates;
use crate::memory::{self, LastPinned};
use crate::os::{tls, uncancellably};
use crate::task::{BARE_MARK, Scheduler};
use crate::team::{Participant, Pool, Request};
use ompt::MutexKind;
use std::cell::Cell;
use std::mem::offset_of;
use std::sync::atomic::{AtomicBool, AtomicU32};

/// What an adapter keeps for a thread between two calls. The core does not use it.
#[derive(Default)]
pub struct AdapterState {
    /// Clauses that arrive in calls of their own, ahead of their construct.
    pub request: Cell<Request>,
    pub yields: Cell<u8>,
}

/// A thread that has used OpenMP. Records are reused and never freed, so debuggers may hold on to them.
///
/// Its constructs are those of the [`Participant`] that it dereferences to.
#[repr(C)]
pub struct Thread {
    pub(crate) participant: Participant,
    pub adapter: AdapterState,
    /// The pool for the times when this record serves an application thread.
    own_pool: Cell<Option<&'static Pool>>,
    last_pinned: LastPinned,
    threadprivates: Threadprivates,
    pub(crate) tool_data: ompt::Data,
    /// A tool has heard of this thread's begin and not of its end.
    is_reported: AtomicBool,
    pub(crate) kernel_id: AtomicU32,
    pub(crate) pthread: Cell<libc::pthread_t>,
    pub(crate) next: Option<&'static Thread>,
}

impl std::ops::Deref for Thread {
    type Target = Participant;

    #[inline(always)]
    fn deref(&self) -> &Participant {
        &self.participant
    }
}

impl Thread {
    /// The calling thread's record. The first call in a thread makes it, and the first in a process starts the runtime.
    ///
    /// # Safety
    /// The caller keeps to [the contract](crate::raw#the-contract).
    #[inline(always)]
    pub unsafe fn current() -> &'static Self {
        #[cold]
        #[inline(never)]
        fn get_ready() -> &'static Thread {
            Scheduler::of_this_thread().map_or_else(process::adopt_thread, Thread::around)
        }
        Scheduler::ready().map_or_else(get_ready, Self::around)
    }

    /// What `current` gives, unless that takes work.
    ///
    /// # Safety
    /// As for `current`.
    #[inline(always)]
    pub unsafe fn ready() -> Option<&'static Self> {
        Scheduler::ready().map(Self::around)
    }

    /// Like `ready`, but also while the current task is a bare one, which has no record.
    ///
    /// # Safety
    /// As for `current`. The caller only asks questions, uses simple locks or runs another bare task.
    #[inline(always)]
    pub unsafe fn peek() -> Option<&'static Self> {
        // SAFETY: without its mark the word is null or a record, which is never freed.
        unsafe { ((tls::peek() & !BARE_MARK) as *const Self).as_ref() }
    }

    #[inline(always)]
    fn around(scheduler: &'static Scheduler) -> &'static Self {
        const _: () = assert!(offset_of!(Thread, participant.tasks) == 0);
        // SAFETY: a scheduler is made only as the first field of the first field of this record.
        unsafe { &*(std::ptr::from_ref(scheduler) as usize as *const Self) }
    }

    /// Takes a simple lock for the calling thread.
    ///
    /// # Safety
    /// As for `current`.
    #[inline(always)]
    pub unsafe fn acquire(lock: &LockWord, kind: MutexKind, hint: u32, site: CallSite) {
        #[inline(never)]
        unsafe fn in_full(lock: &LockWord, kind: MutexKind, hint: u32, site: CallSite) {
            // SAFETY: the contract of `acquire`.
            unsafe { Thread::current() }.locks().acquire(lock, kind, hint, site);
        }
        /// A profiler may want a free lock only counted.
        #[inline(never)]
        unsafe fn counted_or_in_full(lock: &LockWord, kind: MutexKind, hint: u32, site: CallSite) {
            let id = lock::id_of(lock);
            // SAFETY: the contract of `acquire`.
            unsafe {
                let is_counted =
                    |it: &Thread| events::count_free_lock(&it.tasks, id, site, || lock.try_acquire(it.tasks.id));
                if !Thread::peek().is_some_and(is_counted) {
                    in_full(lock, kind, hint, site);
                }
            }
        }
        // SAFETY: the caller's contract.
        unsafe {
            if !Self::peek().is_some_and(|thread| !events::is_observed() && lock.try_acquire(thread.tasks.id)) {
                counted_or_in_full(lock, kind, hint, site);
            }
        }
    }

    /// # Safety
    /// As for `current`.
    #[inline(always)]
    pub unsafe fn release(lock: &LockWord, kind: MutexKind, site: CallSite) {
        #[inline(never)]
        unsafe fn in_full(lock: &LockWord, kind: MutexKind, site: CallSite) {
            // SAFETY: the contract of `release`.
            unsafe { Thread::current() }.locks().release(lock, kind, site);
        }
        #[cold]
        #[inline(never)]
        unsafe fn silently_or_in_full(lock: &LockWord, kind: MutexKind, site: CallSite) {
            // SAFETY: the contract of `release`.
            unsafe {
                match Thread::peek() {
                    Some(thread) if !events::wants_releases(&thread.tasks) => lock::release_silently(lock),
                    _ => in_full(lock, kind, site),
                }
            }
        }
        if events::is_observed() {
            // SAFETY: the caller's contract.
            unsafe { silently_or_in_full(lock, kind, site) }
        } else {
            lock::release_silently(lock)
        }
    }

    /// This thread's copy of a variable. The first thread to use OpenMP has the original.
    ///
    /// # Safety
    /// `original` has `size` bytes.
    #[inline]
    pub unsafe fn threadprivate(&self, original: *mut u8, size: usize) -> *mut u8 {
        // SAFETY: the caller's contract.
        events::revealing_thread(unsafe {
            self.threadprivates.get(original, size, self.global_number() == 0 && !self.is_worker())
        })
    }

    pub fn set_library(&self, library: Library) {
        self.override_settings(&[("KMP_LIBRARY".into(), format!("{library:?}"))]);
    }

    /// Reads the environment again, with `overrides` in front. Of the current task's control variables, only those that
    /// this names or changes are set.
    pub fn override_settings(&self, overrides: &[(String, String)]) {
        let before = config::get().icvs;
        uncancellably(|| config::load(overrides));
        events::update_modes();
        self.tasks.update_icvs(|icvs| {
            icvs.take_changes(&before, &config::get().icvs);
            overrides.iter().for_each(|(name, _)| icvs.take_setting(name, &config::get().icvs));
        });
    }
}

impl memory::Caller for Thread {
    #[inline(always)]
    fn note_allocation() {
        events::allocating();
    }

    fn default_allocator() -> usize {
        Asker::ask(Asker::default_allocator)
    }

    fn last_pinned() -> &'static LastPinned {
        // SAFETY: it touches no task.
        &unsafe { Self::peek().unwrap_or_else(|| Self::current()) }.last_pinned
    }
}
