//! Threads: the record that every construct starts from.

mod process;
mod spread;
pub(crate) mod worker;

pub(crate) use process::registry;

use crate::os::tls;
use crate::task::{Bare, Slab, SpareTables, TaskRef};
use crate::team::{Member, Request, Team};
use crate::wait::{Experience, Wait};
use crate::{affinity, lock, memory, threadprivate};
use std::cell::Cell;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

/// Set in the thread-local word while a bare task runs. It makes the word negative, which no address is.
pub(crate) const BARE_MARK: usize = 1 << 63;

/// A thread that has used OpenMP. Records are reused and never freed, so other threads and debuggers may hold on
/// to them; only the atomic fields are for other threads to touch.
#[repr(C)]
pub struct Thread {
    pub(crate) task: Cell<TaskRef>,
    pub(crate) member: Cell<&'static Member>,
    /// The innermost of the tasks that run on top of `task` without a record.
    pub(crate) bare: Cell<Option<NonNull<Bare>>>,
    /// The thread-local word that points here.
    pub(crate) slot: Cell<*mut usize>,
    /// From 1, and small.
    pub(crate) id: u32,
    pub(crate) is_worker: Cell<bool>,
    /// A worker that is in no region, as far as a tool has been told.
    pub(crate) is_idle: Cell<bool>,
    /// Set when a worker is to leave its team and end.
    pub(crate) is_dismissed: Cell<bool>,
    /// Counts `taskyield` constructs; see `Glimpse::skips_yield`.
    pub(crate) yields: Cell<u8>,
    /// Teams of one, and teams with workers, that this thread can lead: stacks, so each depth keeps its team.
    pub(crate) solo_teams: Cell<Option<&'static Team>>,
    pub(crate) hot_teams: Cell<Option<&'static Team>>,
    /// Clauses that arrive in calls of their own, ahead of their construct.
    pub request: Cell<Request>,
    pub(crate) wait: Cell<Wait>,
    pub(crate) experience: Experience,
    pub(crate) lock_delay: lock::Delay,
    pub(crate) spare_tables: SpareTables,
    pub(crate) last_pinned: memory::LastPinned,
    pub(crate) binding: affinity::Binding,
    pub(crate) copies: threadprivate::Copies,
    pub(crate) tool_data: ompt::Data,
    /// A tool has heard of this thread's begin and not of its end.
    pub(crate) is_reported: AtomicBool,
    /// The thread stayed behind in the parent of a fork.
    pub(crate) is_lost: AtomicBool,
    pub(crate) kernel_id: AtomicU32,
    pub(crate) pthread: Cell<libc::pthread_t>,
    pub(crate) next: Option<&'static Thread>,
    pub(crate) slab: Slab,
}

impl Thread {
    fn new(id: u32, member: &'static Member, next: Option<&'static Thread>) -> Self {
        Self {
            task: Cell::new(member.implicit_task()),
            member: Cell::new(member),
            bare: Cell::new(None),
            slot: Cell::new(std::ptr::null_mut()),
            id,
            is_worker: Cell::new(false),
            is_idle: Cell::new(false),
            is_dismissed: Cell::new(false),
            yields: Cell::new(0),
            solo_teams: Cell::new(None),
            hot_teams: Cell::new(None),
            request: Default::default(),
            wait: Cell::new(Wait::NONE),
            experience: Default::default(),
            lock_delay: Default::default(),
            spare_tables: Default::default(),
            last_pinned: Default::default(),
            binding: Default::default(),
            copies: Default::default(),
            tool_data: Default::default(),
            is_reported: Default::default(),
            is_lost: Default::default(),
            kernel_id: Default::default(),
            pthread: Cell::new(0),
            next,
            slab: Default::default(),
        }
    }

    /// The calling thread's record. The first call in a thread makes it, and the first in a process starts the runtime.
    #[inline(always)]
    pub fn current() -> &'static Self {
        Self::ready().unwrap_or_else(Self::get_ready)
    }

    /// What `current` gives, unless that takes work.
    #[inline(always)]
    pub fn ready() -> Option<&'static Self> {
        // SAFETY: a positive word is a record, which is never freed.
        Some(tls::peek()).filter(|&word| word as isize > 0).map(|word| unsafe { &*(word as *const Self) })
    }

    #[cold]
    #[inline(never)]
    fn get_ready() -> &'static Self {
        let Some(thread) = Self::known() else { return process::adopt_thread() };
        if thread.bare.get().is_some() {
            thread.record_bare_tasks();
        }
        thread
    }

    /// The calling thread's record, if it has one, whose `task` may lie below bare ones. Safe in a signal handler.
    pub(crate) fn known() -> Option<&'static Self> {
        // SAFETY: the slot is this thread's own, and holds null or a record, which is never freed.
        unsafe { ((*tls::slot() & !BARE_MARK) as *const Self).as_ref() }
    }

    /// What `known` gives, unless there is no quick way to it.
    #[inline(always)]
    pub(crate) fn peek() -> Option<&'static Self> {
        // SAFETY: without its mark the word is null or a record, which is never freed.
        unsafe { ((tls::peek() & !BARE_MARK) as *const Self).as_ref() }
    }

    /// Makes this the calling thread's record.
    fn attach(&'static self) {
        // SAFETY: the slot is this thread's own, and neither call has preconditions.
        unsafe {
            self.pthread.set(libc::pthread_self());
            // Relaxed: for debuggers.
            self.kernel_id.store(libc::syscall(libc::SYS_gettid) as u32, Relaxed);
            self.slot.set(tls::slot());
            *tls::slot() = std::ptr::from_ref(self) as usize;
        }
    }

    /// From 0, unique among the threads that are alive.
    #[inline]
    pub fn global_number(&self) -> u32 {
        self.id - 1
    }

    /// This thread's place in its innermost team.
    #[inline]
    pub fn member(&self) -> &'static Member {
        self.member.get()
    }

    #[inline]
    pub fn team(&self) -> &'static Team {
        self.member().team
    }

    #[inline]
    pub fn task(&self) -> TaskRef {
        self.task.get()
    }

    /// A signal handler that interrupts this finds one task or the other, each complete.
    #[inline]
    pub(crate) fn switch_to(&self, task: TaskRef) {
        std::sync::atomic::compiler_fence(std::sync::atomic::Ordering::Release);
        self.task.set(task);
        std::sync::atomic::compiler_fence(std::sync::atomic::Ordering::SeqCst);
    }
}
