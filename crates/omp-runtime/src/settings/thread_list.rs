//! The team sizes that a `num_threads` list gives for the levels below its own.

use crate::thread::registry;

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
            let (list, known) = (Self { count, rest }, &mut registry().thread_lists);
            let list = known.get(&list).copied().unwrap_or_else(|| Box::leak(Box::new(list)));
            known.insert(list);
            Some(list)
        })
    }
}
