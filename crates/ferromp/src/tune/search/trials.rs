//! Single runs: whether there is time for one, when to stop it, and what it shows against its setting.

use super::budget::Budget;
use super::ledger::{Entry, Fault, Ledger, Measure, Run};
use crate::tune::printed::{self, Printed};
use crate::tune::setting::{Setting, Space};
use anyhow::Result;

/// The share of the budget that runs may fill. The rest is for stopping the last one, and for a best time that
/// proves shorter than it seemed.
const USABLE: f64 = 0.93;
/// The most runs that the reference is given to show that a difference in the output is noise.
const MOST_WITNESSES: usize = 5;

pub enum Outcome {
    Finished { seconds: f64, cpu_seconds: f64, printed: Printed },
    Failed { ending: String, last_words: String },
    Stopped { seconds: f64, is_stuck: bool, inspection: String },
    Interrupted,
}

/// What runs the job: real processes, or a model in tests.
pub trait Bench {
    /// Without a `limit` in seconds, a run is stopped only if it stands still.
    fn run(&mut self, setting: Setting, limit: Option<f64>) -> Result<Outcome>;
    /// Seconds since the tuning began.
    fn elapsed(&self) -> f64;
}

pub struct Trials<'a> {
    pub bench: &'a mut dyn Bench,
    pub space: Space,
    pub budget: Budget,
    /// How long a first run with the usual threads took, if it ended well.
    pub first_seconds: Option<f64>,
    /// The time to leave over for profiles.
    pub reserve: f64,
    pub ledger: Ledger,
    pub race: usize,
    pub is_interrupted: bool,
}

impl Trials<'_> {
    pub fn best_seconds(&self) -> Option<f64> {
        self.ledger.best_seconds().or(self.first_seconds)
    }

    /// When the last run of any kind must have ended.
    pub fn deadline(&self) -> f64 {
        USABLE * self.budget.seconds(self.best_seconds().unwrap_or(f64::INFINITY))
    }

    /// The time that the search has left.
    pub fn time_left(&self) -> f64 {
        let reserve = self.reserve.min(0.15 * self.deadline());
        if self.is_interrupted { 0.0 } else { self.deadline() - reserve - self.bench.elapsed() }
    }

    /// Whether a budget that the user has set leaves time for one run before that of the job as given.
    pub fn can_spare_a_run(&self) -> bool {
        let needed = 1.5 * self.first_seconds.unwrap_or(0.0) + 2.0 * self.best_seconds().unwrap_or(0.0);
        self.budget == Budget::Usual || self.ledger.get(self.space.given()).is_some() || self.time_left() > needed
    }

    /// How many runs of a setting would hardly dent the time that is left.
    pub fn cheap_runs(&self, setting: Setting) -> usize {
        (0.04 * self.time_left() / self.expected_seconds(setting)) as usize
    }

    pub fn expected_seconds(&self, setting: Setting) -> f64 {
        self.ledger.seconds(setting).or(self.best_seconds()).unwrap_or(0.0)
    }

    /// Some run with the usual threads must end, or a setting that skips the work would look like the fastest.
    fn is_needed_as_reference(&self, setting: Setting) -> bool {
        let given = self.space.given();
        setting == given || setting == self.space.start() && self.ledger.seconds(given).is_none()
    }

    /// A run that takes longer than this cannot be the best.
    fn patience(&self, setting: Setting) -> Option<f64> {
        let (space, best) = (&self.space, self.best_seconds()?);
        let first = self.first_seconds.unwrap_or(best);
        let usual = 2.5 * best + 1.5;
        // Gains and speed-ups are measured against these, so they are worth a longer wait.
        let generous = 5.0 * best + 3.0;
        let patience = if self.is_needed_as_reference(setting) {
            generous.max(1.5 * first + 1.5)
        } else if space.threads(setting) == 1 && space.cores <= 4 {
            generous
        } else {
            usual
        };
        Some(patience.max(self.ledger.seconds(setting).map_or(0.0, |own| 4.0 * own + 3.0)))
    }

    /// The most time that one run may have. There is no advice without a run of the job as given, so that comes first.
    fn time_for(&self, setting: Setting) -> f64 {
        let (given, is_new) = (self.space.given(), |setting| self.ledger.get(setting).is_none());
        match self.budget {
            _ if self.is_interrupted => 0.0,
            // This budget shrinks with the best time, and may be spent before the job has run as given.
            Budget::Usual if is_new(setting) && self.is_needed_as_reference(setting) => f64::INFINITY,
            Budget::Seconds(_) if is_new(given) && setting != given => self.time_left() / 2.0,
            _ => self.time_left(),
        }
    }

    /// Runs a setting once. False if there was no time for that.
    pub fn run(&mut self, setting: Setting) -> Result<bool> {
        let left = self.time_for(setting);
        if left <= self.expected_seconds(setting) {
            return Ok(false);
        }
        let patience = self.patience(setting);
        let limit = patience.map(|patience| patience.min(left)).or(self.budget.first_limit(self.bench.elapsed()));
        let fault = match self.bench.run(setting, limit)? {
            Outcome::Finished { seconds, cpu_seconds, printed } => {
                self.ledger.add(setting, Run { race: self.race, seconds, cpu_seconds }, printed);
                return Ok(true);
            }
            Outcome::Interrupted => {
                self.is_interrupted = true;
                return Ok(false);
            }
            // The budget ended, which is no fault of the setting's.
            Outcome::Stopped { .. } if patience.is_some_and(|patience| left < patience / 2.0) => return Ok(false),
            Outcome::Stopped { seconds, is_stuck: true, inspection } => Fault::Hangs { seconds, inspection },
            Outcome::Stopped { seconds, inspection, .. } => {
                Fault::Overruns { seconds, inspection, may_hang: self.is_inexplicable(seconds) }
            }
            Outcome::Failed { ending, last_words } => Fault::Fails { ending, last_words },
        };
        self.ledger.enter(setting).fault = Some(fault);
        Ok(true)
    }

    fn is_inexplicable(&self, seconds: f64) -> bool {
        let all_work = self.ledger.sound().filter_map(|entry| entry.typical(Measure::CpuTime)).fold(0.0, f64::max);
        seconds > 3.0 * all_work.max(self.best_seconds().unwrap_or(0.0))
    }

    /// The setting whose output is taken to be right: the job as given if that works, or else the nearest to it.
    pub fn reference(&self) -> Option<&Entry> {
        self.ledger.sound().min_by_key(|entry| (entry.setting.variables().len(), self.space.changes(entry.setting)))
    }

    /// Holds it against a setting if it has printed what the reference does not.
    pub fn check_output(&mut self, setting: Setting) -> Result<()> {
        while let Some(reference) = self.reference().filter(|reference| reference.setting != setting) {
            let Some(entry) = self.ledger.get(setting).filter(|entry| entry.fault.is_none()) else { break };
            let Some(difference) = printed::difference(&reference.outputs, &entry.outputs) else { break };
            let (witness, runs) = (reference.setting, reference.runs.len());
            // What changes slowly, such as the date, shows as noise only in a later run.
            let is_stale = reference.turn < entry.turn;
            let wants_more = is_stale || runs < self.cheap_runs(witness).clamp(2, MOST_WITNESSES);
            if !(wants_more && self.run(witness)?) {
                self.ledger.enter(setting).fault = Some(Fault::PrintsOther(difference));
            }
        }
        Ok(())
    }
}
