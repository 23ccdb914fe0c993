//! Atomics of the usual sizes that report each access to the modelled machine.

use crate::machine::{self, touch, wake};
use std::cell::{Cell, RefCell, RefMut};
use std::ops::{BitAnd, BitOr, BitXor};
use std::sync::atomic::Ordering;
use std::time::Duration;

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
        let old = self.change(order, |old| if old == expected { value } else { old });
        if old == expected { Ok(old) } else { Err(old) }
    }

    pub fn swap(&self, value: T, order: Ordering) -> T {
        self.change(order, |_| value)
    }

    fn change(&self, _: Ordering, change: impl FnOnce(T) -> T) -> T {
        touch(self.0.as_ptr().addr(), true);
        self.0.replace(change(self.0.get()))
    }
}

impl<T: Copy + PartialEq + BitAnd<Output = T> + BitOr<Output = T> + BitXor<Output = T>> Atomic<T> {
    pub fn fetch_and(&self, bits: T, order: Ordering) -> T {
        self.change(order, |old| old & bits)
    }

    pub fn fetch_or(&self, bits: T, order: Ordering) -> T {
        self.change(order, |old| old | bits)
    }

    pub fn fetch_xor(&self, bits: T, order: Ordering) -> T {
        self.change(order, |old| old ^ bits)
    }
}

impl AtomicU8 {
    pub fn fetch_add(&self, amount: u8, order: Ordering) -> u8 {
        self.change(order, |old| old.wrapping_add(amount))
    }
}

impl AtomicU32 {
    pub fn fetch_add(&self, amount: u32, order: Ordering) -> u32 {
        self.change(order, |old| old.wrapping_add(amount))
    }
}

/// Its waiters spin, and take it with one write.
pub struct Mutex<T>(RefCell<T>);
pub type MutexGuard<'a, T> = RefMut<'a, T>;

impl<T> Mutex<T> {
    pub fn new(value: T) -> Self {
        Self(RefCell::new(value))
    }
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    loop {
        touch(std::ptr::from_ref(mutex).addr(), true);
        if let Ok(guard) = mutex.0.try_borrow_mut() {
            return guard;
        }
        while mutex.0.try_borrow().is_err() {
            relax(0);
        }
    }
}

#[allow(dead_code, reason = "a modelled sleep ends only when it is woken")]
pub enum Awakening {
    Notified,
    TimedOut,
    Early,
}

pub fn futex_wait(_word: &AtomicU32, _expected: u32, _channels: u32, _limit: Option<Duration>) -> Awakening {
    machine::sleep();
    Awakening::Notified
}

pub fn futex_wake(_word: &AtomicU32, _channels: u32, most: i32) -> bool {
    wake(most as usize) > 0
}

pub fn light_fence() {}

/// Every modelled write is complete before the next access.
pub fn fence(_: Ordering) {}

pub fn relax(_attempt: u32) {
    machine::spend(20);
}
