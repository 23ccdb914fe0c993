//! Pauses that the program asks for. They stop the clock that all times are read from.

use crate::system_clocks::now;
use bytemuck::{Pod, Zeroable};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

const PAUSED: u64 = 1 << 63;
const FOR_GOOD: u64 = 1 << 62;

/// Relaxed: an event at the very moment of a change may count on either side.
static CURRENT: AtomicU64 = AtomicU64::new(0);

/// During a pause, the flags above and the time at which the clock stands. Otherwise the length of all pauses so far.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(transparent)]
pub struct Pauses(u64);

impl Pauses {
    #[inline]
    pub(crate) fn current() -> Self {
        Self(CURRENT.load(Relaxed))
    }

    #[inline]
    pub fn is_paused(self) -> bool {
        self.0 & PAUSED != 0
    }

    /// What the clock shows at a real time since the last change.
    #[inline]
    pub fn time(self, real: u64) -> u64 {
        if self.is_paused() { self.0 & !(PAUSED | FOR_GOOD) } else { real.saturating_sub(self.0) }
    }
}

pub(crate) fn pause(is_for_good: bool) {
    let flags = if is_for_good { PAUSED | FOR_GOOD } else { PAUSED };
    CURRENT.update(Relaxed, Relaxed, |word| Pauses(word).time(now()) | flags | word & FOR_GOOD);
}

/// False if the measuring has been ended for good.
pub(crate) fn resume() -> bool {
    let resumed = |word| {
        let real = now();
        (word & FOR_GOOD == 0).then(|| real.saturating_sub(Pauses(word).time(real)))
    };
    CURRENT.try_update(Relaxed, Relaxed, resumed).is_ok()
}

/// A child's clock starts at the real time, and is paused if its parent's was.
pub(crate) fn forget_parent() {
    let flags = CURRENT.load(Relaxed) & (PAUSED | FOR_GOOD);
    CURRENT.store(if flags == 0 { 0 } else { flags | now() }, Relaxed);
}
