//! The allowances that a thread gives the runtime, and the counts that come back from them.

use crate::recording::{Key, OUTLINED};
use crate::sites::Sites;
use ompt::allowance::{Allowance, Allowances, Holders, SLOTS, slot_of};
use std::sync::atomic::AtomicU32;

pub static HOLDERS: Holders = Holders::none();
/// Stands in for the command's clock in a process that has no mailbox.
static STOPPED_CLOCK: AtomicU32 = AtomicU32::new(0);

/// The site of an allowance, and how much was granted.
#[derive(Clone, Copy, Default)]
struct Grant(Key, u64);

impl Grant {
    /// Ends the allowance, and books what has been drawn from it.
    fn settle(&mut self, allowance: &Allowance, sites: &mut Sites) {
        let drawn = std::mem::take(&mut self.1) - allowance.left.take();
        if drawn > 0 {
            sites.get(self.0).count += drawn;
        }
    }

    fn renew(&mut self, allowance: &Allowance, key: Key, times: u64) {
        *self = Self(key, times);
        allowance.code.set(key.code & !OUTLINED);
        allowance.left.set(times);
    }
}

pub struct Grants {
    pub allowances: &'static Allowances,
    locks: [Grant; SLOTS],
    tasks: [Grant; SLOTS],
    has_any: bool,
}

// SAFETY: the runtime uses the allowances only on the thread that has this value, and no longer once that has ended.
unsafe impl Send for Grants {}

impl Grants {
    pub fn new(clock: Option<&'static AtomicU32>) -> Self {
        let allowances = Box::leak(Box::new(Allowances::new(&HOLDERS, clock.unwrap_or(&STOPPED_CLOCK))));
        Self { allowances, locks: Default::default(), tasks: Default::default(), has_any: false }
    }

    /// What the data of the thread's implicit tasks is set to.
    pub fn address(&self) -> u64 {
        std::ptr::from_ref(self.allowances) as u64
    }

    /// Brings the count of the lock at `code` up to date.
    pub fn settle_lock(&mut self, code: u64, sites: &mut Sites) {
        self.locks[slot_of(code)].settle(&self.allowances.locks[slot_of(code)], sites);
    }

    /// Comes after `settle_lock`.
    pub fn allow_lock(&mut self, key: Key, times: u64) {
        self.locks[slot_of(key.code)].renew(&self.allowances.locks[slot_of(key.code)], key, times);
        self.has_any = true;
    }

    /// The runtime knows a task only by its function, so a key without one gets no allowance.
    #[inline]
    pub fn allow_task(&mut self, key: Key, sites: &mut Sites) {
        let slot = slot_of(key.code);
        let (grant, allowance) = (&mut self.tasks[slot], &self.allowances.tasks[slot]);
        if key.code & OUTLINED != 0 && (grant.1 == 0 || grant.0 != key) {
            grant.settle(allowance, sites);
            grant.renew(allowance, key, u64::MAX);
            self.has_any = true;
        }
    }

    /// Ends all allowances.
    #[inline]
    pub fn settle(&mut self, sites: &mut Sites) {
        if std::mem::take(&mut self.has_any) {
            let allowances = self.allowances.locks.iter().chain(&self.allowances.tasks);
            for (grant, allowance) in self.locks.iter_mut().chain(&mut self.tasks).zip(allowances) {
                grant.settle(allowance, sites);
            }
        }
    }

    /// In the child of a fork, where the first task still points to the parent's allowances.
    pub fn abandon(&self) {
        self.allowances.locks.iter().chain(&self.allowances.tasks).for_each(|allowance| allowance.left.set(0));
        self.allowances.wants_releases.set(true);
    }
}
