//! Which settings to run, and which one to advise. Nothing here starts a process or reads a clock.
//!
//! The search is a series of races. In each, the leader and some challengers run in turns, and are compared by the runs
//! of that race alone, so that a machine whose speed drifts favours nobody. The last race is between the best and the
//! job as given. Its runs are fresh, so a setting that came that far by luck must be lucky again to be advised.

mod budget;
pub mod ledger;
mod standings;
pub mod statistics;
#[cfg(test)]
mod tests;
mod trials;

pub use budget::Budget;
pub use trials::{Bench, Outcome};

use super::setting::{Setting, Space};
use anyhow::Result;
use ledger::Ledger;
use standings::{Standings, TIE};
use statistics::Estimate;
use trials::Trials;

const MOST_ROUNDS: usize = 8;
const MOST_FINAL_ROUNDS: usize = 40;
/// Thread counts beyond one that takes this many times the best are not expected to be better.
const PAST_THE_BEST: f64 = 1.25;
/// Thread counts that differ by a smaller factor are not told apart.
const FINEST_STEP: f64 = 1.2;
const MOST_REFINEMENTS: usize = 5;

pub struct Conclusion {
    pub ledger: Ledger,
    /// None if no setting is known to work, or none could be compared with the job as given.
    pub advice: Option<Setting>,
    /// How much longer the job takes as given.
    pub gain: Option<Estimate>,
    /// Whether more runs are unlikely to change the advice.
    pub is_settled: bool,
    /// The setting whose output the others were held to.
    pub reference: Option<Setting>,
    /// The time from the start at which the budget is used up.
    pub deadline: f64,
}

/// `first_seconds` is the time of an earlier run with the usual threads, if that ended well.
pub fn search(bench: &mut dyn Bench, space: Space, budget: Budget, first_seconds: Option<f64>) -> Result<Conclusion> {
    // A profile with half the threads takes up to twice as long as the first.
    let reserve = 2.2 * first_seconds.unwrap_or(0.0);
    let ledger = Ledger::default();
    let trials = Trials { bench, space, budget, first_seconds, reserve, ledger, race: 0, is_interrupted: false };
    let mut search = Search { trials, space };
    let leader = search.explore()?;
    search.conclude(leader)
}

struct Search<'a> {
    trials: Trials<'a>,
    space: Space,
}

impl Search<'_> {
    fn ledger(&self) -> &Ledger {
        &self.trials.ledger
    }

    fn standings(&self, contenders: &[Setting]) -> Standings<'_> {
        Standings::new(self.ledger(), &self.space, contenders, Some(self.trials.race))
    }

    /// Gives the setting that seems best, if any works.
    fn explore(&mut self) -> Result<Option<Setting>> {
        let space = self.space;
        let Some(mut leader) = self.runtimes_and_threads()? else { return Ok(None) };
        leader = self.challenge(leader, space.with_each_schedule(self.best_team(leader)), 0.35)?;
        leader = self.challenge(leader, space.with_each_binding_and_wait(self.best_team(leader)), 0.45)?;
        for _ in 0..MOST_REFINEMENTS {
            leader = self.challenge(leader, self.neighbours(leader), 0.3)?;
        }
        Ok(Some(leader))
    }

    /// The first race. Fewer threads go first: where they are much faster, that spares long waits for the others.
    fn runtimes_and_threads(&mut self) -> Result<Option<Setting>> {
        let (space, has_all_counts) = (self.space, self.thread_counts()?);
        for setting in [space.given()].into_iter().chain(space.on_other_runtime(space.given())) {
            self.trials.run(setting)?;
            self.check_outputs(&self.tried())?;
        }
        if !has_all_counts {
            self.thread_counts()?;
            self.check_outputs(&self.tried())?;
        }
        let contenders = self.tried();
        let reserve = 0.7 * self.trials.time_left();
        self.further_rounds(&contenders, reserve, false)?;
        Ok(self.standings(&contenders).choice())
    }

    /// Runs each count that is worth it once. False if the rest must wait until the job has run as given.
    fn thread_counts(&mut self) -> Result<bool> {
        let (space, start) = (self.space, self.space.start());
        let mut counts: Vec<_> =
            std::iter::successors(Some(space.cores), |&n| (n > 1).then(|| n.div_ceil(2))).collect();
        counts.push((space.cores / space.sharers).max(1));
        counts.sort_unstable_by(|a, b| b.cmp(a));
        counts.dedup();
        counts.retain(|&threads| threads != space.usual_threads);

        let mut is_past_the_best = false;
        for threads in counts {
            if !self.trials.can_spare_a_run() {
                return Ok(false);
            }
            // One thread escapes all the costs of a team, so it may win wherever the curve was heading.
            if is_past_the_best && threads > 1 {
                continue;
            }
            let setting = space.with_threads(start, threads);
            if self.ledger().get(setting).is_none() {
                self.trials.run(setting)?;
            }
            is_past_the_best = self.is_past_the_best(setting);
        }
        Ok(true)
    }

    /// Whether still fewer threads are not worth a run. Cheap runs are made anyway, to draw the curve.
    fn is_past_the_best(&self, setting: Setting) -> bool {
        let Some(seconds) = self.ledger().seconds(setting) else {
            return self
                .ledger()
                .get(setting)
                .is_none_or(|it| matches!(it.fault, Some(ledger::Fault::Overruns { .. })));
        };
        let best = self.trials.first_seconds.into_iter().chain(self.ledger().best_seconds()).fold(seconds, f64::min);
        seconds > PAST_THE_BEST * best && self.trials.cheap_runs(setting) < 2
    }

    fn tried(&self) -> Vec<Setting> {
        self.ledger().entries.iter().map(|entry| entry.setting).collect()
    }

    /// The leader, or if that has one thread, the best team: another schedule or way to wait may make that win.
    fn best_team(&self, leader: Setting) -> Setting {
        let teams: Vec<_> = self.tried().into_iter().filter(|&setting| self.space.threads(setting) > 1).collect();
        let best = || Standings::new(self.ledger(), &self.space, &teams, None).choice();
        if self.space.threads(leader) > 1 { leader } else { best().unwrap_or(leader) }
    }

    /// The settings that are one step from the leader, the most promising first.
    fn neighbours(&self, leader: Setting) -> Vec<Setting> {
        let (space, threads) = (&self.space, self.space.threads(leader));
        let counts: Vec<_> = self.tried().into_iter().map(|setting| space.threads(setting)).collect();
        let below = counts.iter().copied().filter(|&count| count < threads).max();
        let above = counts.iter().copied().filter(|&count| count > threads && count <= space.cores).min();
        let between = |other: u32| {
            let is_far = f64::from(other.max(threads)) > FINEST_STEP * f64::from(other.min(threads));
            is_far.then(|| (f64::from(other) * f64::from(threads)).sqrt().round() as u32)
        };
        // What has won since the counts were tried may have moved the best count.
        let again = [below, above].into_iter().flatten().filter(|&count| count > 1 && !leader.is_plain());
        let counts = [below, above].into_iter().flatten().filter_map(between).chain(again);
        let mut settings: Vec<_> = counts.map(|count| space.with_threads(leader, count)).collect();
        settings.extend(space.on_other_runtime(leader));
        settings.extend(space.simplifications(leader));
        if !leader.is_plain() {
            settings.extend(space.with_each_binding_and_wait(leader));
        }
        // One thread has no use for the other changes.
        settings.retain(|&setting| setting.is_plain() || space.threads(setting) > 1);
        settings
    }

    /// A race of the leader against those settings that are new, in at most a `share` of the time that is left.
    fn challenge(&mut self, leader: Setting, challengers: Vec<Setting>, share: f64) -> Result<Setting> {
        let reserve = ((1.0 - share) * self.trials.time_left()).max(self.seconds_for_proof(leader));
        let mut contenders = vec![leader];
        for challenger in challengers {
            let is_new = self.ledger().get(challenger).is_none() && !contenders.contains(&challenger);
            let round = (contenders.len() + 1) as f64 * self.trials.expected_seconds(leader);
            if is_new && self.trials.time_left() - round > reserve {
                contenders.push(challenger);
            }
        }
        if contenders.len() == 1 {
            return Ok(leader);
        }
        self.trials.race += 1;
        self.round(&contenders)?;
        self.further_rounds(&contenders, reserve, false)?;
        Ok(self.standings(&contenders).choice().unwrap_or(leader))
    }

    /// What the shortest final would take. A better leader is of no use without one.
    fn seconds_for_proof(&self, leader: Setting) -> f64 {
        let seconds = |setting| self.trials.expected_seconds(setting);
        if self.needs_proof(leader) { seconds(leader) + seconds(self.space.given()) } else { 0.0 }
    }

    /// A loss that is beyond all doubt needs no more of the slowest runs.
    fn needs_proof(&self, leader: Setting) -> bool {
        let (ledger, given) = (self.ledger(), self.space.given());
        let is_far_behind = ledger
            .excess(given, leader, None)
            .is_some_and(|it| it.confidence_above(2f64.ln()) > 0.999 && !ledger.may_be_fluke(given, it));
        given != leader && !is_far_behind && !ledger.has_fault(given)
    }

    /// The right advice is worth more than the profiles that time is kept for. True if that time is now the search's.
    fn gives_up_profiles(&mut self) -> bool {
        let is_worth_it =
            Standings::new(self.ledger(), &self.space, &self.tried(), None).wanting_proof(true).is_much_at_stake();
        is_worth_it && std::mem::take(&mut self.trials.reserve) > 0.0
    }

    /// Runs each setting once. False if the time did not suffice.
    fn round(&mut self, settings: &[Setting]) -> Result<bool> {
        let mut is_whole = true;
        for &setting in settings {
            is_whole = is_whole && (self.ledger().has_fault(setting) || self.trials.run(setting)?);
        }
        self.check_outputs(settings)?;
        Ok(is_whole)
    }

    fn check_outputs(&mut self, settings: &[Setting]) -> Result<()> {
        settings.iter().try_for_each(|&setting| self.trials.check_output(setting))
    }

    /// Goes on with a race until it is settled, or only `reserve` seconds would be left.
    fn further_rounds(&mut self, contenders: &[Setting], reserve: f64, is_final: bool) -> Result<()> {
        for round in 1..if is_final { MOST_FINAL_ROUNDS } else { MOST_ROUNDS } {
            let standings = self.standings(contenders).wanting_proof(is_final);
            let (hopeful, mut runners) = (standings.hopeful(), contenders.to_vec());
            let lacks_runs = |setting: &Setting| self.lacks_runs(*setting, is_final);
            let is_settled = standings.is_settled() && !runners.iter().any(lacks_runs);
            runners.retain(|setting| hopeful.contains(setting) || lacks_runs(setting));
            let seconds: f64 = runners.iter().map(|&setting| self.trials.expected_seconds(setting)).sum();
            if is_settled || runners.is_empty() || self.trials.time_left() - seconds < reserve {
                break;
            }
            // No setting always runs first, or always after the same one.
            let count = runners.len();
            runners.rotate_left(round / 2 % count);
            if round % 2 == 1 {
                runners.reverse();
            }
            if !self.round(&runners)? {
                break;
            }
        }
        Ok(())
    }

    /// Whether a setting should run again however it stands, since the machine may have disturbed a run or two.
    fn lacks_runs(&self, setting: Setting, is_final: bool) -> bool {
        let cheap = self.trials.cheap_runs(setting);
        let least = if is_final { cheap.clamp(3, 6) } else { cheap.clamp(1, 3) };
        let entry = self.ledger().get(setting).filter(|entry| entry.fault.is_none());
        entry.is_some_and(|entry| entry.runs_in(Some(self.trials.race)).count() < least)
    }

    /// The leader, the job as given, and as many of the next best as there is time for.
    fn finalists(&self, leader: Setting) -> Vec<Setting> {
        let (ledger, given) = (self.ledger(), self.space.given());
        let mut others = Standings::new(ledger, &self.space, &self.tried(), None).hopeful();
        others.retain(|&setting| setting != leader && setting != given);
        let score =
            |&setting: &Setting| self.trials.expected_seconds(setting).ln() + TIE * self.space.changes(setting) as f64;
        others.sort_by(|a, b| score(a).total_cmp(&score(b)));
        let affordable_runs = self.trials.time_left() / self.trials.expected_seconds(leader);
        let places = ((affordable_runs / 5.0) as usize).clamp(2, 5);

        let mut finalists = vec![leader];
        finalists.extend(self.needs_proof(leader).then_some(given));
        finalists.extend(others);
        finalists.retain(|&setting| !ledger.has_fault(setting));
        finalists.truncate(places);
        finalists
    }

    fn conclude(mut self, leader: Option<Setting>) -> Result<Conclusion> {
        let finalists = leader.map_or_else(Vec::new, |leader| self.finalists(leader));
        self.trials.race += 1;
        let had_final = self.round(&finalists)? || self.gives_up_profiles() && self.round(&finalists)?;
        if had_final {
            self.further_rounds(&finalists, 0.0, true)?;
            if self.gives_up_profiles() {
                self.further_rounds(&finalists, 0.0, true)?;
            }
        }
        let has_survivor = had_final && self.standings(&finalists).choice().is_some();
        let (contenders, race) = if has_survivor { (finalists, Some(self.trials.race)) } else { (self.tried(), None) };
        let standings = Standings::new(self.ledger(), &self.space, &contenders, race).wanting_proof(true);
        let (advice, given) = (standings.choice().map(|winner| standings.simplest_like(winner)), self.space.given());
        let gain = advice.filter(|&advice| advice != given && !self.ledger().has_fault(given));
        Ok(Conclusion {
            advice,
            gain: gain.and_then(|advice| self.ledger().excess(given, advice, race)),
            is_settled: has_survivor && standings.is_settled(),
            reference: self.trials.reference().map(|entry| entry.setting),
            deadline: self.trials.deadline(),
            ledger: self.trials.ledger,
        })
    }
}
