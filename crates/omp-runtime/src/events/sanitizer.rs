//! What the tool for ThreadSanitizer hears beyond OMPT's events, and what the runtime does to help it.

use super::{EMIT, Modes, modes};
use ompt::MutexKind;
use ompt::companion::Notice;
use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

pub use ompt::companion::shielded;

#[inline(always)]
pub fn is_sanitized() -> bool {
    modes().contains(Modes::SANITIZED)
}

/// Just before a mutex is released.
#[inline(always)]
pub fn releasing(id: usize, kind: MutexKind) {
    if is_sanitized() {
        EMIT.notice(Notice::Releasing(kind, id));
    }
}

/// Gives `answer`, which tells the current task what thread it is on.
#[inline(always)]
pub fn revealing_thread<T>(answer: T) -> T {
    /// The answer goes through it, so that the caller needs no frame.
    #[cold]
    #[inline(never)]
    fn report<T>(answer: T) -> T {
        EMIT.notice(Notice::ThreadData);
        std::hint::black_box(answer)
    }
    if is_sanitized() { report(answer) } else { answer }
}

/// For a primary thread at a `single`. It tends to come first, which hides the races of a `single` with what that thread
/// always does: `masked`, and the start of a static loop. So at a program's first few it waits briefly for a mate.
#[cold]
pub fn let_a_mate_go_first(has_mate_come: impl Fn() -> bool) {
    const LONGEST_WAIT: Duration = Duration::from_millis(100);
    const MOST_WAITS: u32 = 256;
    /// Relaxed: only a count.
    static WAITS: AtomicU32 = AtomicU32::new(0);
    if WAITS.load(Relaxed) >= MOST_WAITS {
        return;
    }
    let start = Instant::now();
    while !has_mate_come() && start.elapsed() < LONGEST_WAIT {
        std::thread::yield_now();
    }
    // A long wait counts as many, one for each millisecond.
    WAITS.fetch_add(1 + start.elapsed().as_millis() as u32, Relaxed);
}

/// Whether the member is now to combine a reduction with atomic operations, which the sanitizer can check. It ignores any
/// other way of combining. With `nowait` it would not hear where the combining ends.
#[inline(always)]
pub fn wants_atomics(nowait: bool) -> bool {
    let is_wanted = is_sanitized() && !nowait;
    if is_wanted {
        EMIT.notice(Notice::CombiningAtomically);
    }
    is_wanted
}

/// Just before a barrier is reported that some members may leave before others have come.
#[inline(always)]
pub fn meeting_to_combine() {
    if is_sanitized() {
        EMIT.notice(Notice::MeetingToCombine);
    }
}

/// When the program calls one of OpenMP's allocators.
#[inline(always)]
pub fn allocating() {
    if is_sanitized() {
        EMIT.notice(Notice::Allocating);
    }
}

/// When a task is done with its private data.
#[inline(always)]
pub fn recycling(memory: impl FnOnce() -> Range<usize>) {
    if is_sanitized() {
        EMIT.notice(Notice::Recycled(memory()));
    }
}
