//! How samples of a stack pass from the program to the command, which unwinds them.
//!
//! The command opens the mailbox. A thread whose timer fires claims it, fills it and posts it. The command takes the
//! sample and closes it, and so sets the pace. For Python, whose frames the command must read itself, the thread waits
//! until then, and may also claim a closed mailbox a few times for each region.

use crate::storage;
use memmap2::MmapMut;
use std::io;
use std::path::Path;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};

/// Between samples, in nanoseconds.
pub const PERIOD: u64 = 10_000_000;
/// How many threads are sampled at a time.
pub const LEADERS: usize = 64;
pub const STACK_WORDS: usize = 16 * 1024;
/// Marks a context as the serial code after a region, as opposed to that region.
pub const SERIAL: u64 = 1 << 62;

#[derive(Clone, Copy)]
pub enum State {
    Closed,
    Open,
    Filling,
    Posted,
    /// Posted, and the thread has tired of waiting.
    Left,
}

/// A thread that is sampled: one of the program's own, or a worker that has run a `single`.
/// Accesses are relaxed: a stale value misfiles one sample.
#[repr(C, align(128))]
pub struct Leader {
    /// 0 in a free slot.
    pub kernel_id: AtomicU32,
    pub pthread: AtomicU64,
    /// The outermost region that it is in, or `SERIAL` and the last one that it left.
    pub context: AtomicU64,
    /// The `single` construct that it is running, or 0.
    pub single: AtomicU64,
    pub(crate) stack: [AtomicU64; 2],
    /// Its CPU time at its last sample.
    pub(crate) sampled_at: AtomicU64,
}

impl Leader {
    /// Only the first thread's time outside regions counts as serial.
    pub fn is_wanted(&self, slot: usize) -> bool {
        slot == 0 || self.context.load(Relaxed) & SERIAL == 0 || self.single.load(Relaxed) != 0
    }
}

/// The sample's fields are relaxed: `state` orders them.
#[repr(C)]
pub struct Mailbox {
    state: AtomicU32,
    pub wants_pause: AtomicU32,
    pub leader: AtomicU64,
    pub context: AtomicU64,
    pub single: AtomicU64,
    pub posted_at: AtomicU64,
    /// The CPU time that the sample stands for.
    pub nanos: AtomicU64,
    /// The program counter, the stack and frame pointers, and aarch64's link register.
    pub registers: [AtomicU64; 4],
    pub length: AtomicU64,
    /// The command advances it about once a `PERIOD`, from 0. Relaxed: it guards no data.
    pub clock: AtomicU32,
    /// The first is the process's first thread.
    pub leaders: [Leader; LEADERS],
    /// From the stack pointer upwards.
    pub stack: [AtomicU64; STACK_WORDS],
}

pub struct Mapped(MmapMut);

impl Mapped {
    /// # Safety
    /// The file is not shortened while the result lives, and is written only through a `Mapped`.
    pub unsafe fn open(path: &Path) -> io::Result<Self> {
        storage::map(path, 0, size_of::<Mailbox>()).map(Self)
    }
}

impl std::ops::Deref for Mapped {
    type Target = Mailbox;

    fn deref(&self) -> &Mailbox {
        // SAFETY: the mapping has that size, is aligned to a page, and any bytes are valid atomics.
        unsafe { &*self.0.as_ptr().cast() }
    }
}

impl Mailbox {
    pub fn is(&self, state: State) -> bool {
        // Acquire: pairs with `set`.
        self.state.load(Acquire) == state as u32
    }

    pub fn change(&self, from: State, to: State) -> bool {
        // AcqRel: the sample's fields pass from one side to the other with the state.
        self.state.compare_exchange(from as u32, to as u32, AcqRel, Acquire).is_ok()
    }

    /// Wakes the other side too.
    pub fn set(&self, state: State) {
        // Release: as in `change`.
        self.state.store(state as u32, Release);
        self.wake();
    }

    pub fn wake(&self) {
        // SAFETY: the word is alive.
        unsafe { libc::syscall(libc::SYS_futex, &self.state, libc::FUTEX_WAKE, i32::MAX) };
    }

    /// Sleeps while the state is `state`, for at most `nanos`, which is less than a second. It may end early.
    pub fn wait_while(&self, state: State, nanos: u64) {
        let timeout = libc::timespec { tv_sec: 0, tv_nsec: nanos as i64 };
        // SAFETY: the word and the timeout are alive.
        unsafe { libc::syscall(libc::SYS_futex, &self.state, libc::FUTEX_WAIT, state as u32, &timeout) };
    }
}
