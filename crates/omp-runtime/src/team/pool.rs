//! The workers of one application thread and of all the teams nested below it.
//!
//! An idle worker stays at its post in its last team, so that the team's next region starts at once. A team that needs
//! more workers takes idle ones from the others before it makes new threads. A worker is idle if its number lies beyond
//! its team's size, or if its team is a nested one between two regions.

use super::{Member, Team, startup};
use crate::events::Wait;
use crate::os::process_lock::{self, ProcessLock};
use crate::os::{keeping_errno, lock, prepare_fence_all_threads, uncancellably};
use crate::sync::signal::{Channels, Signal};
use crate::sync::tree::Go;
use crate::wait::{Patience, Waiter, channel};
use std::cell::Cell;
use std::io;
use std::sync::Mutex;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU8, AtomicUsize};

/// Starts a thread that serves as this member.
pub type StartWorker = fn(&'static Member, &'static Pool) -> io::Result<libc::pthread_t>;

pub struct Pool {
    pub(super) start_worker: StartWorker,
    /// The teams that have workers. The lock also covers each one's `Staff::workers`, its size, and its posts' cells.
    teams: Mutex<Vec<&'static Team>>,
}

/// A team's part of the pool.
#[derive(Default)]
pub(super) struct Staff {
    /// Members 1 to this have a thread.
    workers: Cell<u32>,
    lease: AtomicU8,
}

/// The states of a lease. Only a nested team's is ever other than `IN_USE`.
const IN_USE: u8 = 0;
const LENT: u8 = 1;
const BORROWED_FROM: u8 = 2;

impl Staff {
    /// For the leader, after a region.
    #[inline]
    pub fn lend(&self) {
        // Release: a borrower sees that the region is over.
        self.lease.store(LENT, Release);
    }

    /// For the leader, before a region. False if it must look at its workers under the pool's lock.
    #[inline]
    pub fn take_back(&self) -> bool {
        // AcqRel: of the leader and a borrower, one sees that the other came first.
        self.lease.swap(IN_USE, AcqRel) != BORROWED_FROM
    }

    /// Under the pool's lock. True if the team runs no region until that lock is released.
    fn borrow(&self) -> bool {
        // AcqRel and Acquire: as in `take_back`.
        self.lease.compare_exchange(LENT, BORROWED_FROM, AcqRel, Acquire).unwrap_or_else(|lease| lease) != IN_USE
    }
}

/// What an idle worker is told to do.
#[derive(Clone, Copy)]
pub(super) enum Order {
    Exit,
    /// Tell the tool of the thread's end, and stay.
    EndForTool,
    MoveTo(&'static Member),
}

/// Where the pool reaches a member's worker.
#[derive(Default)]
pub(super) struct Post {
    /// An `Order` until the worker has carried it out; then 0.
    order: AtomicUsize,
    /// A worker beyond its team's size sleeps here, where the team's regions do not wake it.
    pub signal: Signal,
    /// The word that started the last region before the worker came.
    pub last_go: Cell<Go>,
    pub handle: Cell<libc::pthread_t>,
    pub startup: startup::Startup,
}

/// The channels of a post's signal: the worker is wanted, and it has carried out its order.
pub(super) const RECALL: Channels = Channels(1);
const DONE: Channels = Channels(2);

impl Post {
    #[inline]
    pub fn order(&self) -> Option<Order> {
        // Acquire: pairs with `send`.
        match self.order.load(Acquire) {
            0 => None,
            1 => Some(Order::Exit),
            2 => Some(Order::EndForTool),
            // SAFETY: `send` has stored the address of a member, which is never freed.
            member => Some(Order::MoveTo(unsafe { &*(member as *const Member) })),
        }
    }

    pub fn finish_order(&self) {
        // Release: the next worker here sees all that this one did with the member.
        self.order.store(0, Release);
        self.signal.notify(DONE);
    }

    fn await_order(&self, waiter: &Waiter) {
        Patience::new(waiter, &self.signal, DONE, waiter.wait.get()).until(|| self.order().is_none());
    }
}

pub(super) fn send(member: &Member, order: Order) {
    let word = match order {
        Order::Exit => 1,
        Order::EndForTool => 2,
        Order::MoveTo(member) => std::ptr::from_ref(member) as usize,
    };
    // Release: a worker that moves sees its new post.
    member.post.order.store(word, Release);
    member.post.signal.notify(RECALL);
    member.team.signal().notify(channel::FORK);
}

/// Waits for a worker that has been told to exit.
///
/// # Safety
/// No team has this handle any more, so it is joined once.
pub(super) unsafe fn join(handle: libc::pthread_t) {
    // SAFETY: the caller's contract.
    process_lock::unheld(|| uncancellably(|| unsafe { libc::pthread_join(handle, std::ptr::null_mut()) }));
}

/// The numbers of a team's idle workers. `is_resting` says that the caller leads it and runs no region on it.
fn idle_numbers(team: &Team, is_resting: bool) -> std::ops::RangeInclusive<u32> {
    let first = if is_resting || team.staff.borrow() { 1 } else { team.size() };
    first..=team.staff.workers.get()
}

/// Takes the last worker off a team's staff.
fn remove_idle_worker(teams: &mut Vec<&'static Team>, except: &Team) -> Option<&'static Member> {
    let others = || teams.iter().enumerate().filter(|(_, team)| **team != except);
    // A worker beyond its team's size comes last, because the program may count on its threadprivate data.
    let (index, &team) = (others().find(|(_, team)| team.staff.borrow()))
        .or_else(|| others().find(|(_, team)| team.staff.workers.get() >= team.size()))?;
    let number = team.staff.workers.replace(team.staff.workers.get() - 1);
    if number == 1 {
        teams.swap_remove(index);
    }
    Some(team.member(number))
}

impl Pool {
    pub(crate) fn new(start_worker: StartWorker) -> &'static Self {
        Box::leak(Box::new(Self { start_worker, teams: Mutex::default() }))
    }

    /// Gives `team`, which the caller is about to lead, `wanted` members, or as many as there can be threads for.
    #[cold]
    pub(super) fn resize(&'static self, team: &'static Team, wanted: u32, waiter: &Waiter) {
        let old_size = team.size();
        {
            let mut teams = lock(&self.teams);
            process_lock::unheld(|| keeping_errno(|| self.hire(&mut teams, team, wanted, waiter)));
            // Relaxed: published by the next fork; the workers beyond the old size are told below.
            team.size.store(wanted.min(team.staff.workers.get() + 1), Relaxed);
        }
        team.reset();
        (old_size..team.size()).for_each(|number| team.member(number).post.signal.notify(RECALL));
    }

    fn hire(&'static self, teams: &mut Vec<&'static Team>, team: &'static Team, wanted: u32, waiter: &Waiter) {
        let (old_workers, mut vacant) = (team.staff.workers.get(), team.staff.workers.get() + 1..wanted);
        for number in vacant.clone() {
            if number == team.waits().members.len() {
                Member::add_to(team);
            }
            let member = team.member(number);
            // The last worker here may not have left yet.
            member.post.await_order(waiter);
            member.post.last_go.set(member.seat().start_node().go());
        }
        while !vacant.is_empty()
            && let Some(idle) = remove_idle_worker(teams, team)
        {
            let member = team.member(vacant.start);
            member.post.handle.set(idle.post.handle.get());
            send(idle, Order::MoveTo(member));
            vacant.start += 1;
        }
        if !vacant.is_empty() {
            if teams.is_empty() {
                prepare_fence_all_threads();
            }
            vacant.start = startup::start_workers(self, team, vacant.clone(), waiter);
        }
        team.staff.workers.set(vacant.start - 1);
        if old_workers == 0 && vacant.start > 1 {
            teams.push(team);
        }
    }

    /// Ends all idle workers, and those of `resting`, which the caller leads.
    pub(super) fn dismiss(&self, resting: Option<&Team>) {
        let mut handles = Vec::new();
        {
            let mut teams = lock(&self.teams);
            if let Some(team) = resting {
                // Relaxed: under the lock.
                team.size.store(1, Relaxed);
            }
            // All are taken off their teams before any is told, because one that ends gives up the teams that it led.
            let mut idle = Vec::new();
            for team in teams.iter() {
                let numbers = idle_numbers(team, false);
                team.staff.workers.update(|workers| workers.min(numbers.start() - 1));
                idle.extend(numbers.map(|number| team.member(number)));
            }
            teams.retain(|team| team.staff.workers.get() > 0);
            handles.extend(idle.iter().map(|member| member.post.handle.get()));
            idle.into_iter().for_each(|member| send(member, Order::Exit));
        }
        // SAFETY: the handles have left the pool.
        handles.into_iter().for_each(|handle| unsafe { join(handle) });
    }

    /// Returns when no thread is in the midst of sending orders.
    pub(super) fn await_orders(&self) {
        drop(lock(&self.teams));
    }

    pub(super) fn end_for_tool(&self, resting: Option<&Team>, waiter: &Waiter) {
        let outer = waiter.wait.replace(Wait::NONE);
        for &team in lock(&self.teams).iter() {
            let members = idle_numbers(team, resting == Some(team)).map(|number| team.member(number));
            members.clone().for_each(|member| send(member, Order::EndForTool));
            members.for_each(|member| member.post.await_order(waiter));
        }
        waiter.wait.set(outer);
    }
}

struct SpareTeams(Vec<&'static Team>);

// SAFETY: a spare team belongs to no thread.
unsafe impl Send for SpareTeams {}

static SPARE_TEAMS: ProcessLock<SpareTeams> = ProcessLock::new(SpareTeams(Vec::new()));

/// In the child of a fork, where a worker that had yet to leave a spare team never will.
pub fn forget_spare_teams() {
    SPARE_TEAMS.lock().0.clear();
}

impl Team {
    /// A team of one, without workers.
    #[cold]
    pub(crate) fn spare() -> &'static Self {
        let spare = SPARE_TEAMS.lock().0.pop();
        let team = spare.unwrap_or_else(|| {
            let team: &'static Self = Box::leak(Box::default());
            Member::add_to(team);
            team
        });
        team.lead.next.set(None);
        team.lead.role.set(super::Role::Solo);
        // Relaxed, both: no pool lists it.
        team.staff.lease.store(IN_USE, Relaxed);
        team.size.store(1, Relaxed);
        team.reset();
        team
    }

    /// Makes a team without workers spare.
    pub(crate) fn give_up(&'static self) {
        self.lead.running.set(0);
        SPARE_TEAMS.lock().0.push(self);
    }
}
