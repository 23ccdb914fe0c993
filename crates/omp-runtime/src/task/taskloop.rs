//! Cutting a loop into tasks.
//!
//! A long loop's tasks are made by the threads that run them. A thread works through its share from the front, and
//! leaves one task in its queue that stands for the rest: whoever runs that takes half. So no thread makes tasks for
//! all the others, and an idle one can always reach any that has not started.

use super::{Flags, NewTask, Scheduler};
use crate::config::{Dialect, process};
use crate::events::{self, CallSite};
use crate::loops::{block, chunk};
use crate::sync::remainder::Remainder;
use crossbeam_utils::CachePadded;
use ompt::Endpoint;
use std::ops::Range;

/// The numbers of tasks that are worth sharing out as ranges.
const SHARED: Range<u64> = 9..u32::MAX as u64;
/// This many members to a core make a barrier so slow that losing the core to a stranger adds little.
const MEMBERS_IN_A_THRONG: u32 = 32;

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

#[derive(Clone, Copy, Debug)]
pub struct Taskloop {
    pub count: u64,
    pub grain: Grain,
    /// Making a task runs none of the program's code, and reads nothing but the model.
    pub is_plain_copy: bool,
}

impl Taskloop {
    #[inline]
    fn tasks(&self, members: u64) -> u64 {
        let tasks = match self.grain {
            Grain::Default(dialect) => dialect.conventions().taskloop_tasks * members,
            Grain::Tasks(tasks) => tasks,
            Grain::AtLeast(length) => self.count / length.max(1),
            Grain::Exactly(length) => self.count.div_ceil(length.max(1)),
        };
        tasks.max(1).min(self.count)
    }

    #[inline(always)]
    fn iterations(&self, number: u64, tasks: u64) -> Range<u64> {
        match self.grain {
            Grain::Exactly(length) => chunk(self.count, number, length.max(1)),
            _ if tasks == self.count => number..number + 1,
            _ => block(self.count, number, tasks),
        }
    }
}

impl Scheduler {
    /// The scheduler of a thread that is running a task.
    #[inline]
    pub(super) fn running() -> &'static Self {
        Self::of_this_thread().expect("a thread that runs a task has a scheduler")
    }

    /// Starts the tasks of a loop. `make` gives the one for some iterations, as a child of a thread's current task. It
    /// may copy them from `model`, which is discarded after the last.
    ///
    /// # Safety
    /// If the tasks are plain copies, any member may call `make` for as long as the model lives.
    #[inline(always)]
    pub unsafe fn taskloop(
        &'static self,
        plan: Taskloop,
        mut model: Option<NewTask>,
        site: CallSite,
        make: impl Fn(&'static Self, Range<u64>) -> NewTask,
    ) {
        let tasks = plan.tasks(self.member().size().into());
        let may_wait = |model: &NewTask| {
            !model.has(Flags::HAS_PRIORITY | Flags::TRANSPARENT) && !self.runs_at_once(model.0.flags.get())
        };
        let is_shared = plan.is_plain_copy && SHARED.contains(&tasks) && events::are_tasks_plain();
        if let Some(model) = model.take_if(|model| is_shared && may_wait(model)) {
            let run = move |scheduler: &'static Self, number: u32| {
                let task = make(scheduler, plan.iterations(number.into(), tasks));
                task.add_flags(Flags::UNDEFERRED);
                scheduler.start(task, CallSite::NONE);
            };
            let run_all = move || {
                Self::running().run_share(0..tasks as u32, &run);
                Self::running().discard(model);
            };
            // SAFETY: the caller's contract.
            return self.start(unsafe { self.new_closure_task(run_all, Flags::SHARES_LOOP) }, site);
        }
        let is_observed = events::is_observed();
        if is_observed {
            events::taskloop(self, Endpoint::Begin, plan.count, site);
        }
        for iterations in (0..tasks).map(|number| plan.iterations(number, tasks)) {
            let task = make(self, iterations.clone());
            if events::wants_chunks() {
                task.0.iterations.set((iterations.start, iterations.end));
                task.0.add_flags(Flags::HAS_ITERATIONS);
            }
            self.start(task, site);
        }
        if let Some(model) = model {
            self.discard(model);
        }
        if is_observed {
            events::taskloop(self, Endpoint::End, plan.count, site);
        }
    }

    /// Returns when all of `numbers` have run, here or elsewhere.
    fn run_share(&'static self, numbers: Range<u32>, run: &impl Fn(&'static Self, u32)) {
        let rest = CachePadded::new(Remainder::new(numbers.start + 1..numbers.end));
        if numbers.len() > 1 {
            self.offer_half(&rest, run);
        }
        if numbers.start == 0 && self.waiter.is_crowded() {
            self.let_mates_in();
        }
        let mut next = Some(numbers.start);
        while let Some(number) = next {
            run(self, number);
            next = rest.take();
        }
        self.taskwait(CallSite::NONE);
    }

    /// In a team with more members than cores, a loop could be over before any mate has had a core to take a share.
    /// Each mate needs one before the next barrier anyway, so one yield in each phase only brings that forward.
    #[cold]
    fn let_mates_in(&self) {
        let (member, waiter) = (self.member(), &self.waiter);
        let is_cheap = waiter.should_make_way() || member.size() > MEMBERS_IN_A_THRONG * process::cores();
        if is_cheap && member.made_way_in.replace(member.waits.phase.get()) != member.waits.phase.get() {
            waiter.make_way();
        }
    }

    /// The current task must wait for its children before `rest` or `run` ends.
    fn offer_half(&'static self, rest: &Remainder, run: &impl Fn(&'static Self, u32)) {
        let take_half = move || {
            let Some((half, has_more)) = rest.split() else { return };
            if has_more {
                Self::running().offer_half(rest, run);
            }
            Self::running().run_share(half, run);
        };
        // SAFETY: the contract of `taskloop`. Both callers wait, in `run_share`.
        self.start(unsafe { self.new_closure_task(take_half, Flags::SHARES_LOOP) }, CallSite::NONE);
    }
}
