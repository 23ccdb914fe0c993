//! A thread as a member and a leader of teams.

use super::{Member, Pool, Role, Team, TeamSync, Worksharing, affinity};
use crate::config::{self, Dialect, Settings};
use crate::events::CallSite;
use crate::lock::{Backoff, Locker, NestLock};
use crate::memory;
use crate::task::Scheduler;
use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;

/// The start of a thread's record. Each kind of construct is reached through one of its accessors.
#[repr(C)]
pub struct Participant {
    pub(crate) tasks: Scheduler,
    is_worker: Cell<bool>,
    /// A worker that is in no region, as far as a tool has been told.
    pub(crate) is_idle: Cell<bool>,
    /// A worker that was in a region when it forked the process, and whose leader stayed behind.
    pub(super) is_orphan: Cell<bool>,
    /// Teams of one, and teams with workers, that this thread can lead: stacks, so each depth keeps its team.
    solo_teams: Cell<Option<&'static Team>>,
    hot_teams: Cell<Option<&'static Team>>,
    has_outermost_team: Cell<bool>,
    pub(super) pool: Cell<&'static Pool>,
    backoff: Backoff,
    pub(super) binding: affinity::Binding,
}

fn stacked(teams: &Cell<Option<&'static Team>>) -> impl Iterator<Item = &'static Team> + use<> {
    std::iter::successors(teams.get(), |team| team.lead.next.get())
}

impl Participant {
    pub(crate) fn new(id: u32, member: &'static Member, pool: &'static Pool) -> Self {
        Self {
            tasks: Scheduler::new(id, &member.tasks),
            is_worker: Cell::new(false),
            is_idle: Cell::new(false),
            is_orphan: Cell::new(false),
            solo_teams: Cell::new(None),
            hot_teams: Cell::new(None),
            has_outermost_team: Cell::new(false),
            pool: Cell::new(pool),
            backoff: Default::default(),
            binding: Default::default(),
        }
    }

    /// Readies a new or reused record for the thread that will be `member`.
    pub(crate) fn assign(&self, member: &'static Member, pool: &'static Pool) {
        self.is_worker.set(member.number() > 0);
        self.is_idle.set(member.number() > 0);
        self.is_orphan.set(false);
        self.tasks.waiter.mover.end_part();
        self.has_outermost_team.set(false);
        self.pool.set(pool);
        self.binding.forget();
        self.become_member(member);
    }

    #[inline]
    pub(super) fn become_member(&self, member: &'static Member) {
        member.thread.set(std::ptr::from_ref(self) as usize);
        self.tasks.resume(&member.tasks, member.tasks.implicit_task());
    }

    #[inline(always)]
    pub fn tasks(&'static self) -> &'static Scheduler {
        &self.tasks
    }

    #[inline(always)]
    pub fn loops(&'static self) -> Worksharing {
        Worksharing(self)
    }

    #[inline(always)]
    pub fn sync(&'static self) -> TeamSync {
        TeamSync(self)
    }

    #[inline(always)]
    pub fn locks(&self) -> Locker<'_, Scheduler> {
        Locker { id: self.tasks.id, backoff: &self.backoff, waiter: &self.tasks.waiter, actor: &self.tasks }
    }

    /// Locks, or with `wait` false tries to. Gives how often the lock is now set, or 0 on failure.
    #[inline]
    pub fn acquire_nested(&self, lock: &NestLock, wait: bool, dialect: Dialect, site: CallSite) -> u32 {
        // The tasks on one thread's stack differ in depth.
        let task = if dialect.conventions().do_tasks_own_locks { self.tasks.task().depth.get() } else { 0 };
        self.locks().acquire_nested(lock, wait, task, site)
    }

    /// This thread's place in its innermost team.
    #[inline(always)]
    pub fn member(&self) -> &'static Member {
        Member::around(self.tasks.waiter.member.get())
    }

    #[inline(always)]
    pub fn team(&self) -> &'static Team {
        self.member().team
    }

    #[inline]
    pub fn settings(&self) -> &'static Settings {
        config::get()
    }

    /// From 0, unique among the threads that are alive.
    #[inline]
    pub fn global_number(&self) -> u32 {
        self.tasks.id - 1
    }

    pub(crate) fn is_worker(&self) -> bool {
        self.is_worker.get()
    }

    pub fn default_allocator(&self) -> usize {
        self.member().allocator.get()
    }

    /// # Safety
    /// The allocator is not destroyed while it is the default.
    pub unsafe fn set_default_allocator(&self, handle: usize) {
        self.member().allocator.set(if handle == 0 { memory::DEFAULT } else { handle });
    }

    /// A team of `size`, or of as many as there can be threads for.
    #[inline]
    pub(super) fn take_team(&self, size: u32) -> &'static Team {
        let stack = if size == 1 { &self.solo_teams } else { &self.hot_teams };
        let team = stack.get().unwrap_or_else(|| self.new_team(size));
        stack.set(team.lead.next.get());
        let has_lost_workers = team.lead.role.get() == Role::Nested && !team.staff.take_back();
        if team.size() != size || has_lost_workers || team.needs_reset.load(Relaxed) {
            self.pool.get().resize(team, size, &self.tasks.waiter);
        }
        team
    }

    #[cold]
    fn new_team(&self, size: u32) -> &'static Team {
        let role = match size {
            1 => Role::Solo,
            _ if self.is_worker() || self.has_outermost_team.replace(true) => Role::Nested,
            _ => Role::Outermost,
        };
        let team = Team::spare();
        team.lead.role.set(role);
        team
    }

    /// Keeps a team whose region has ended for the next one.
    #[inline]
    pub(super) fn put_back(&self, team: &'static Team) {
        let role = team.lead.role.get();
        let stack = if role == Role::Solo { &self.solo_teams } else { &self.hot_teams };
        team.lead.next.set(stack.replace(Some(team)));
        if role == Role::Nested {
            team.staff.lend();
        }
    }

    /// The outermost team, if it runs no region.
    fn idle_outermost_team(&self) -> Option<&'static Team> {
        stacked(&self.hot_teams).find(|team| team.lead.role.get() == Role::Outermost)
    }

    /// Ends all idle workers of this thread's pool.
    pub fn dismiss_workers(&self) {
        self.pool.get().dismiss(self.idle_outermost_team());
    }

    /// Has each idle worker of this thread's pool tell the tool of its end.
    pub(crate) fn end_workers_for_tool(&self) {
        self.pool.get().end_for_tool(self.idle_outermost_team(), &self.tasks.waiter);
    }

    /// For a thread that ends, whose teams have no workers left.
    pub(crate) fn give_up_teams(&self) {
        if self.hot_teams.get().is_some() {
            // Whoever has dismissed this thread may not have told the workers of these teams yet.
            self.pool.get().await_orders();
        }
        let teams: Vec<_> = stacked(&self.hot_teams).chain(stacked(&self.solo_teams)).collect();
        self.hot_teams.set(None);
        self.solo_teams.set(None);
        teams.into_iter().for_each(Team::give_up);
    }

    /// In the child of a fork: forgets all workers, and lets the regions that this thread is in end without them.
    pub(crate) fn abandon_teams(&self, new_pool: &'static Pool) {
        self.hot_teams.set(None);
        self.has_outermost_team.set(false);
        self.pool.set(new_pool);
        self.is_orphan.set(self.is_worker());
        for member in std::iter::successors(Some(self.member()), |member| member.outer()) {
            if member.team.lead.role.get() != Role::Solo {
                // Relaxed: there is one thread.
                member.team.waits().is_abandoned.store(true, Relaxed);
            }
        }
    }
}
