//! Futexes with a bit set, so that one word serves several reasons to sleep.

use super::clock;
use rustix::io::Errno;
use rustix::thread::futex::{self, Flags, Timespec};
use std::num::NonZeroU32;
use std::sync::atomic::AtomicU32;
use std::time::Duration;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Awakening {
    Notified,
    TimedOut,
    /// A signal handler ran, or the word had already changed.
    Early,
}

fn bit_set(bits: u32) -> NonZeroU32 {
    NonZeroU32::new(bits).unwrap_or(NonZeroU32::MAX)
}

pub fn wait(word: &AtomicU32, expected: u32, bits: u32, limit: Option<Duration>) -> Awakening {
    let deadline = limit.and_then(|limit| Timespec::try_from(clock::now() + limit).ok());
    match futex::wait_bitset(word, Flags::PRIVATE, expected, deadline.as_ref(), bit_set(bits)) {
        Ok(()) => Awakening::Notified,
        Err(Errno::TIMEDOUT) => Awakening::TimedOut,
        Err(_) => Awakening::Early,
    }
}

/// Wakes at most `most` sleepers, the oldest first. True if there was one.
pub fn wake(word: &AtomicU32, bits: u32, most: i32) -> bool {
    // Where the call is refused, so is the wait, and nobody sleeps.
    futex::wake_bitset(word, Flags::PRIVATE, most as u32, bit_set(bits)).is_ok_and(|woken| woken > 0)
}
