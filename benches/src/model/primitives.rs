//! Atomics of the usual sizes that report each access to the modelled machine.

use crate::machine::touch;
use std::cell::Cell;
use std::sync::atomic::Ordering;

#[derive(Default)]
#[repr(transparent)]
pub struct Atomic<T>(Cell<T>);

pub type AtomicBool = Atomic<bool>;
pub type AtomicU8 = Atomic<u8>;
pub type AtomicU16 = Atomic<u16>;
pub type AtomicU32 = Atomic<u32>;
pub type AtomicU64 = Atomic<u64>;
pub type AtomicUsize = Atomic<usize>;
pub type AtomicPtr<T> = Atomic<*mut T>;

impl<T: Copy + PartialEq> Atomic<T> {
    pub fn load(&self, _: Ordering) -> T {
        touch(self.0.as_ptr().addr(), false);
        self.0.get()
    }

    pub fn store(&self, value: T, _: Ordering) {
        touch(self.0.as_ptr().addr(), true);
        self.0.set(value);
    }

    pub fn compare_exchange(&self, expected: T, value: T, order: Ordering, _: Ordering) -> Result<T, T> {
        let old = self.0.get();
        self.store(if old == expected { value } else { old }, order);
        if old == expected { Ok(old) } else { Err(old) }
    }
}

impl AtomicU8 {
    pub fn fetch_add(&self, amount: u8, order: Ordering) -> u8 {
        let old = self.0.get();
        self.store(old.wrapping_add(amount), order);
        old
    }
}

/// Every modelled write is complete before the next access.
pub fn fence(_: Ordering) {}

pub fn relax(_attempt: u32) {
    unreachable!("no core pauses while it holds a guard");
}
