//! The check that the members of a team meet the same constructs.
//!
//! Each member counts for itself the `single`s and the chunks of dynamic loops that its team has been through, and the
//! counts last from one region to the next. If they drifted apart, a later loop could give one element of a slice to
//! two threads. So members that disagree panic, which cancels the region and has the counts reset.

use super::Schedule;
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

/// A construct that members count.
#[derive(PartialEq)]
pub(super) enum Counted {
    Single,
    Loop(Range<usize>, Schedule),
}

struct Item {
    /// The barriers that come before it in the region. Each construct ends with one, so no two have the same number.
    barriers: u64,
    construct: Counted,
    /// The members that have yet to meet it.
    missing: u32,
}

/// The last counted construct that any member of a team has met.
#[derive(Default)]
pub(super) struct Agenda(Mutex<Option<Item>>);

impl Agenda {
    /// Notes that a member of a team of `size` meets `construct`. False if the members disagree, here or earlier.
    pub fn attend(&self, barriers: u64, construct: Counted, size: u32) -> bool {
        let mut last = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        match last.as_mut().filter(|item| item.missing > 0) {
            Some(item) if item.barriers != barriers || item.construct != construct => return false,
            Some(item) => item.missing -= 1,
            None => *last = Some(Item { barriers, construct, missing: size - 1 }),
        }
        true
    }

    /// Whether all members have met the last construct.
    pub fn is_settled(&self) -> bool {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).as_ref().is_none_or(|item| item.missing == 0)
    }
}
