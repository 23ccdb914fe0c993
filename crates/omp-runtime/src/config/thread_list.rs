//! The team sizes that a `num_threads` list gives for the levels below its own.

use crate::os::process_lock::ProcessLock;
use std::collections::BTreeSet;

static KNOWN: ProcessLock<BTreeSet<&'static ThreadList>> = ProcessLock::new(BTreeSet::new());

/// Equal lists are stored once and never freed, so a region holds one as a plain pointer.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ThreadList {
    pub(crate) count: u32,
    pub(crate) rest: Option<&'static Self>,
}

impl ThreadList {
    /// None if there are no counts.
    pub fn new(counts: impl DoubleEndedIterator<Item = u32>) -> Option<&'static Self> {
        counts.rfold(None, |rest, count| {
            let (list, mut known) = (Self { count, rest }, KNOWN.lock());
            let list = known.get(&list).copied().unwrap_or_else(|| Box::leak(Box::new(list)));
            known.insert(list);
            Some(list)
        })
    }
}
