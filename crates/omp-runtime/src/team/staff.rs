//! Getting a team its members and workers, and letting them go.

use super::{Body, Member, Team, channel};
use crate::affinity;
use crate::message::Once;
use crate::os::{keeping_errno, prepare_fence_all_threads};
use crate::thread::{Thread, registry, worker};
use std::cell::Cell;
use std::sync::atomic::Ordering::{Relaxed, Release};

impl Team {
    /// A team without workers.
    #[cold]
    pub(crate) fn spare() -> &'static Self {
        let spare = registry().spare_teams.pop();
        let team = spare.unwrap_or_else(|| Box::leak(Box::default()));
        team.grow(1);
        team.resize(1);
        team
    }

    fn grow(&'static self, size: u32) {
        let mut tables = self.lead.tables.borrow_mut();
        if tables.last().is_none_or(|table| table.capacity() < size as usize) {
            let mut table = Vec::with_capacity(size.next_power_of_two() as usize);
            table.extend(tables.last().into_iter().flatten());
            tables.push(table);
        }
        if let Some(table) = tables.last_mut() {
            table.extend((table.len() as u32..size).map(|number| Member::new(self, number)));
            // Release: an idle worker that sees the new table sees the members in it.
            self.members.store(table.as_mut_ptr(), Release);
        }
    }

    /// Gives the team `wanted` members, or as many as there can be threads for.
    #[cold]
    pub(super) fn resize(&'static self, wanted: u32) {
        let size = wanted.min(keeping_errno(|| self.hire(wanted - 1)) + 1);
        (0..size).for_each(|number| self.member(number).reset());
        self.tickets.reset();
        self.shared.lock().into_iter().for_each(|mut shared| shared.clear());
        self.lead.needs_reset.set(false);
        // Relaxed: published by the next fork; workers in reserve are told by the signal.
        self.is_cancelled.store(false, Relaxed);
        self.size.store(size, Relaxed);
        self.signal.notify(channel::RESERVE);
    }

    /// Gives the number of workers, which is less than `wanted` only if a thread could not be created.
    fn hire(&'static self, wanted: u32) -> u32 {
        let mut workers = self.lead.workers.borrow_mut();
        if (workers.len() as u32) < wanted {
            prepare_fence_all_threads();
            let allowed = affinity::cpus_for_workers();
            for number in workers.len() as u32 + 1..=wanted {
                self.grow(number + 1);
                match worker::spawn(self.member(number), &allowed) {
                    Ok(handle) => workers.push(handle),
                    Err(error) => {
                        static SHORT_OF_THREADS: Once = Once::new();
                        SHORT_OF_THREADS.warn(format_args!(
                            "cannot create a thread ({error}), so a region runs with {number} of {} threads; \
                             lower OMP_NUM_THREADS or OMP_STACKSIZE, or raise the limits that `ulimit -a` shows",
                            wanted + 1
                        ));
                        break;
                    }
                }
            }
        }
        workers.len() as u32
    }
}

fn stacked(teams: &Cell<Option<&'static Team>>) -> impl Iterator<Item = &'static Team> + use<> {
    std::iter::successors(teams.get(), |team| team.lead.next.get())
}

impl Thread {
    /// Has each worker of each team that this thread could lead run `errand`, which no tool hears of.
    pub(crate) fn tell_workers(&self, errand: fn(&Thread)) {
        unsafe fn launch(thread: &Thread, body: &Body) {
            // SAFETY: the function is `errand`.
            unsafe { std::mem::transmute::<usize, fn(&Thread)>(body.function())(thread) }
        }
        for team in stacked(&self.hot_teams) {
            let size = team.lead.workers.borrow().len() as u32 + 1;
            // SAFETY: `launch` takes the function for what it is.
            self.run_errand(team, size, &unsafe { Body::new(launch, errand as usize, []) });
        }
    }

    /// Ends the workers of the teams that this thread is not now leading.
    pub fn dismiss_teams(&self) {
        self.tell_workers(|worker| worker.is_dismissed.set(true));
        let teams: Vec<_> = stacked(&self.hot_teams).chain(stacked(&self.solo_teams)).collect();
        self.hot_teams.set(None);
        self.solo_teams.set(None);
        for handle in teams.iter().flat_map(|team| team.lead.workers.take()) {
            // SAFETY: each handle is joined once.
            unsafe { libc::pthread_join(handle, std::ptr::null_mut()) };
        }
        registry().spare_teams.extend(teams);
    }

    /// In the child of a fork: forgets all workers, and lets the regions that this thread is in end without them.
    pub(crate) fn abandon_teams(&self) {
        self.hot_teams.set(None);
        self.is_dismissed.set(self.is_worker.get());
        for member in std::iter::successors(Some(self.member()), |member| member.outer()) {
            if !member.team.lead.workers.borrow().is_empty() {
                // Relaxed: there is one thread.
                member.team.is_abandoned.store(true, Relaxed);
            }
        }
    }
}
