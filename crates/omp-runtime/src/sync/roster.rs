//! A team's table of members, which grows while idle workers read it.

use super::primitives::AtomicPtr;
use std::cell::RefCell;
use std::sync::atomic::Ordering::{Acquire, Release};

#[repr(C)]
pub struct Roster<T: 'static> {
    pub current: AtomicPtr<&'static T>,
    /// Each table that has been published, because a reader may still be in an older one. Only the leader uses it.
    tables: RefCell<Vec<Vec<&'static T>>>,
}

impl<T> Default for Roster<T> {
    fn default() -> Self {
        Self { current: AtomicPtr::default(), tables: RefCell::default() }
    }
}

impl<T> Roster<T> {
    /// For the team's leader.
    pub fn len(&self) -> u32 {
        self.tables.borrow().last().map_or(0, Vec::len) as u32
    }

    /// For the team's leader.
    pub fn push(&self, member: &'static T) {
        let mut tables = self.tables.borrow_mut();
        let mut table = match tables.pop_if(|table| table.len() < table.capacity()) {
            Some(table) => table,
            None => {
                let mut larger = Vec::with_capacity(tables.last().map_or(2, |full| 2 * full.len()));
                larger.extend(tables.last().into_iter().flatten());
                larger
            }
        };
        table.push(member);
        // Release: a worker that sees the table sees the members in it.
        self.current.store(table.as_mut_ptr(), Release);
        tables.push(table);
    }

    /// `number` is below a size that the team has had.
    #[inline]
    pub fn get(&self, number: u32) -> &'static T {
        // SAFETY: tables only grow, and are never freed. Acquire: pairs with `push`.
        unsafe { *self.current.load(Acquire).add(number as usize) }
    }
}
