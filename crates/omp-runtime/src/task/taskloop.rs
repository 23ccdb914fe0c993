//! Cutting a loop into tasks.

use crate::schedule::{block, chunk};
use crate::thread::Thread;
use crate::{CallSite, Dialect, tool};
use std::ops::Range;

/// The clause that sizes a taskloop's tasks.
#[derive(Clone, Copy, Debug)]
pub enum Grain {
    Default(Dialect),
    Tasks(u64),
    /// At least this many iterations to a task, and fewer than twice as many.
    AtLeast(u64),
    /// Exactly this many to each task but the last.
    Exactly(u64),
}

impl Thread {
    /// Calls `start` with the iterations of each task of a loop of `count`.
    #[inline]
    pub fn taskloop(&self, count: u64, grain: Grain, site: CallSite, mut start: impl FnMut(Range<u64>)) {
        let size = u64::from(self.member().size());
        let tasks = match grain {
            Grain::Default(Dialect::Gnu) => size,
            Grain::Default(Dialect::Llvm) => 10 * size,
            Grain::Tasks(tasks) => tasks,
            Grain::AtLeast(length) => count / length.max(1),
            Grain::Exactly(length) => count.div_ceil(length.max(1)),
        };
        let tasks = tasks.max(1).min(count);
        let _work = tool::is_observed().then(|| tool::taskloop(self, count, site));
        for number in 0..tasks {
            start(match grain {
                Grain::Exactly(length) => chunk(count, number, length.max(1)),
                _ if tasks == count => number..number + 1,
                _ => block(count, number, tasks),
            });
        }
    }
}
