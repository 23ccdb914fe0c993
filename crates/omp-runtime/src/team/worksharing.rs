//! Loops and sections as a thread meets them: its member's side of them, and what a tool hears.

use super::Participant;
use crate::config::{Dialect, Schedule, probe};
use crate::events::{self, Actor, CallSite};
use crate::loops::{Construct, Dimension, Loop, MemberLoops, Space};
use ompt::{DependenceKind, MutexKind, Work};
use std::ops::Range;

#[derive(Clone, Copy)]
pub struct Worksharing(pub(super) &'static Participant);

impl Worksharing {
    #[inline(always)]
    fn own(self) -> &'static MemberLoops {
        &self.0.member().loops
    }

    /// The schedule that `schedule(runtime)` stands for.
    pub fn runtime_schedule(self, dialect: Dialect) -> Schedule {
        probe::note_schedule();
        self.0.tasks.icvs().runtime_schedule(dialect)
    }

    /// Starts a loop whose chunks come from [`next_chunk`](Self::next_chunk). No member waits for another.
    #[inline]
    pub fn begin_loop(self, plan: Loop, site: CallSite) {
        self.begin_work(self.own().begin(plan), plan.space.count, site);
    }

    /// Tells the runtime of a static loop whose chunks the program works out itself; `length` is 0 for blocks.
    #[inline]
    pub fn begin_static(self, work: Work, count: u64, length: u64, first: &Range<u64>, site: CallSite) {
        self.own().begin_static(count, length);
        if events::is_observed() {
            events::begin_work(&self.0.tasks, work, count, site);
            events::dispatch(&self.0.tasks, work, first, site);
        }
    }

    /// Begins a worksharing construct that only a tool needs to know of.
    #[inline]
    pub fn begin_work(self, work: Work, count: u64, site: CallSite) {
        if events::is_observed() {
            events::begin_work(&self.0.tasks, work, count, site);
        }
    }

    /// Ends this member's part of a worksharing construct.
    #[inline]
    pub fn end_work(self, site: CallSite) {
        if events::is_observed() {
            events::end_work(&self.0.tasks, site);
        }
    }

    /// The current loop's iteration space.
    #[inline]
    pub fn space(self) -> Space {
        self.own().space()
    }

    /// The next iterations for this member. The member that gets the loop's last iteration gets none after it.
    #[inline]
    pub fn next_chunk(self, site: CallSite) -> Option<Range<u64>> {
        let iterations = self.own().next(&self.0.tasks.waiter, site)?;
        if events::wants_chunks() {
            let work = if self.own().construct() == Construct::Sections { Work::Sections } else { Work::Loop };
            events::dispatch(&self.0.tasks, work, &iterations, site);
        }
        Some(iterations)
    }

    /// The short way to the next chunk. Where it gives none, `next_chunk` has the answer.
    #[inline(always)]
    pub fn next_chunk_quickly(self) -> Option<Range<u64>> {
        self.own().next_quickly()
    }

    #[inline]
    pub fn begin_ordered(self, site: CallSite) {
        let tasks = &self.0.tasks;
        if events::is_observed() {
            events::acquire(tasks, tasks.team_id(), MutexKind::Ordered, 0, site, || {
                self.own().await_turn(&tasks.waiter, site);
                true
            });
        } else {
            self.own().await_turn(&tasks.waiter, site);
        }
    }

    #[inline]
    pub fn end_ordered(self, site: CallSite) {
        events::releasing(self.0.tasks.team_id(), MutexKind::Ordered);
        self.own().end_ordered();
        if events::is_observed() {
            events::released(&self.0.tasks, self.0.tasks.team_id(), MutexKind::Ordered, site);
        }
    }

    /// Announces that the next loop is a doacross loop. With `may_be_inclusive` all counts may be one too low, and the
    /// loop's own iteration count decides.
    pub fn begin_doacross(self, dimensions: impl Iterator<Item = Dimension>, may_be_inclusive: bool) {
        self.own().begin_doacross(dimensions, may_be_inclusive);
    }

    #[inline]
    pub fn end_doacross(self) {
        self.own().end_doacross();
    }

    /// `post_iteration` for the outermost variable alone. False if that is not enough.
    #[inline(always)]
    pub fn post_quickly(self, variable: i64) -> bool {
        self.own().post_quickly(variable)
    }

    /// Whether the outermost variable alone shows that an iteration is done.
    #[inline(always)]
    pub fn is_iteration_done(self, variable: i64) -> bool {
        self.own().is_iteration_done(variable)
    }

    /// `depend(source)`. `variables` gives each loop's variable, outermost first.
    #[inline(never)]
    pub fn post_iteration(self, variables: impl Fn(usize) -> i64) {
        self.own().post(&variables, || self.report_iteration(&variables, DependenceKind::Source));
    }

    /// `depend(sink: ...)`
    #[inline]
    pub fn await_iteration(self, variables: impl Fn(usize) -> i64, site: CallSite) {
        if self.own().await_iteration(&variables, &self.0.tasks.waiter, site) {
            self.report_iteration(&variables, DependenceKind::Sink);
        }
    }

    #[inline]
    fn report_iteration(self, variables: &impl Fn(usize) -> i64, kind: DependenceKind) {
        if events::is_observed() {
            events::iteration(&self.0.tasks, (0..self.own().doacross_rank()).map(variables), kind);
        }
    }
}
