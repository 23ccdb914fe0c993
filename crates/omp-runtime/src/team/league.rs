//! `teams` and `target` regions on the host. Each starts a contention group of its own, at level 0.

use super::{Body, Kind, Participant, Region, Team};
use crate::config::{self, Dialect, Icvs, process};
use crate::events::{self, CallSite};
use crate::task::Flags;
use omp_sys::omp::ProcBind;

/// The clauses of a `teams` construct. Zero stands for an absent one.
#[derive(Clone, Copy, Debug)]
pub struct League {
    pub teams: u32,
    pub thread_limit: u32,
    pub dialect: Dialect,
}

/// What each thread of a league needs to run its teams.
struct Plan<'a> {
    body: &'a Body,
    teams: u32,
    icvs: Icvs,
    site: CallSite,
}

impl League {
    fn size(self) -> u32 {
        let default = self.dialect.conventions().default_teams;
        [self.teams, process::teams()].into_iter().find(|&teams| teams > 0).unwrap_or(default)
    }

    /// Zero for none.
    #[inline]
    fn thread_limit(self) -> u32 {
        if self.thread_limit > 0 { self.thread_limit } else { process::teams_thread_limit() }
    }

    fn icvs(self, mut icvs: Icvs, teams: u32) -> Icvs {
        let limit = Some(self.thread_limit()).filter(|&limit| limit > 0);
        if self.dialect.conventions().has_concurrent_teams {
            // These teams run side by side, so they divide the machine.
            let share = (process::cores() / teams).max(1);
            icvs.thread_limit = limit.unwrap_or(share.min(icvs.thread_limit));
            icvs.set_threads(limit.unwrap_or(share.min(icvs.threads.into())).min(config::MAX_THREADS));
        } else if let Some(limit) = limit {
            icvs.thread_limit = limit;
        }
        icvs.thread_limit = icvs.thread_limit.min(i32::MAX as u32);
        icvs
    }
}

impl Team {
    /// For the one member of an initial team, while it is in no other region.
    #[inline]
    fn set_league(&'static self, number: u32, teams: u32) {
        self.region.update(|region| Region { league_number: number, league_size: teams, ..region });
    }
}

impl Participant {
    /// Runs the teams of a league one after another as calls of `team`, unless it needs [`teams`](Self::teams). True if it did.
    #[inline(always)]
    pub fn stand_in_for_teams(&'static self, league: League, team: impl Fn()) -> bool {
        if !self.can_stand_in_for_teams() {
            return false;
        }
        let (teams, outer_limit) = (league.size(), self.tasks.icvs().thread_limit);
        self.limit_threads(league.thread_limit());
        for number in 0..teams {
            self.team().set_league(number, teams);
            team();
        }
        self.team().set_league(0, 1);
        self.limit_threads(outer_limit);
        true
    }

    /// Runs a `teams` construct: its teams side by side, or one after another where programs may assume that.
    #[inline(never)]
    pub fn teams(&'static self, league: League, body: &Body, site: CallSite) {
        unsafe fn launch(thread: &'static Participant, outer: &Body) {
            // SAFETY: the argument is the plan, which outlives the league.
            let plan = unsafe { &*(outer.arguments().0[0] as *const Plan) };
            let member = thread.member();
            for number in (member.number()..plan.teams).step_by(member.size() as usize) {
                thread.fork_alone(Kind::InLeague, plan.icvs, (number, plan.teams), plan.site).run(plan.body);
            }
        }
        let teams = league.size();
        let plan = Plan { body, teams, icvs: league.icvs(self.tasks.icvs(), teams), site };
        // Teams may not wait for each other, so beyond a point a thread runs several.
        let threads =
            if league.dialect.conventions().has_concurrent_teams { teams.min(process::cores().max(64)) } else { 1 };
        let mut region = self.inherited_region(Kind::League, league.dialect);
        if config::get().has_lists_or_places && region.icvs.bind() != ProcBind::False {
            region.placement = self.placement_for(config::get().teams_bind.unwrap_or(ProcBind::Spread), league.dialect);
        }
        // SAFETY: `launch` takes the argument for what it is.
        let outer = unsafe { Body::new(launch, body.function(), [&raw const plan as usize]) };
        self.fork_team(self.take_team(threads), || region, teams, site).run(&outer);
    }

    /// Enters the next team of a `teams` construct whose body the program runs itself. False after the last.
    ///
    /// # Safety
    /// Unless `is_first`, the current task is the one that the last call began.
    pub unsafe fn next_team(&'static self, league: League, is_first: bool, site: CallSite) -> bool {
        let (mut number, mut teams) = (0, league.size());
        if !is_first {
            (number, teams) = self.team().league();
            number += 1;
            if self.team().region().kind == Kind::InLeague {
                // SAFETY: the caller's contract.
                unsafe { self.join(site) }
            } else {
                self.team().set_league(0, 1)
            }
        }
        if number < teams && self.can_stand_in_for_teams() {
            // The target region ends with the last team, so its own limit is not needed again.
            self.limit_threads(league.thread_limit());
            self.team().set_league(number, teams);
        } else if number < teams {
            let icvs = league.icvs(self.tasks.icvs(), teams);
            self.fork_alone(Kind::InLeague, icvs, (number, teams), site).start(&Body::empty());
        }
        number < teams
    }

    /// Whether the current task can be the initial task of each team in turn: it is one, and no tool can tell.
    #[inline]
    fn can_stand_in_for_teams(&'static self) -> bool {
        !events::is_observed() && self.tasks.task().has(Flags::INITIAL) && self.team().region().kind == Kind::Initial
    }

    /// Applies the `thread_limit` clause of a target region; zero stands for none.
    #[inline]
    pub fn limit_threads(&'static self, limit: u32) {
        if limit > 0 {
            self.tasks.update_icvs(|icvs| icvs.thread_limit = limit.min(i32::MAX as u32));
        }
    }

    /// Runs a `target` region as a new program would start: at level 0, with the initial control variables.
    pub fn target(&'static self, thread_limit: u32, body: &Body, site: CallSite) {
        let mut icvs = config::get().icvs;
        if thread_limit > 0 {
            icvs.thread_limit = thread_limit;
        }
        self.fork_alone(Kind::Initial, icvs, (0, 1), site).run(body);
    }

    fn fork_alone(&'static self, kind: Kind, icvs: Icvs, league: (u32, u32), site: CallSite) -> super::Fork {
        let team = self.take_team(1);
        let region = || Region {
            contention: Some(team),
            thread_list: None,
            icvs,
            level: 0,
            active_level: 0,
            league_number: league.0,
            league_size: league.1,
            placement: self.member().placement.get().unchanged(),
            ..self.inherited_region(kind, self.team().region().dialect)
        };
        self.fork_team(team, region, 1, site)
    }
}
