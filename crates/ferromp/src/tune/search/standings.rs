//! What the runs of one race say: who is out, who is to be advised, and whether more runs could change that.

use super::ledger::{Ledger, Measure};
use super::statistics::Estimate;
use crate::tune::setting::{Setting, Space};

/// Times that differ by less tie, however well they are known.
pub const TIE: f64 = 0.02;
/// A smaller gain over the job as given is not worth a change.
const LEAST_GAIN: f64 = 0.03;
/// A race may end when its choice is known to be at most this much slower than any other contender.
const CLOSE_ENOUGH: f64 = 0.04;
/// The confidence for steering the search.
const LIKELY: f64 = 0.95;
/// About the chance of advising a change for nothing. It is shared out over the settings of a race, and over its rounds,
/// since each is one more chance to be lucky.
const DOUBT: f64 = 0.015;
/// CPU times that differ by a smaller factor are equally cheap.
const EQUALLY_CHEAP: f64 = 1.1;

pub struct Standings<'a> {
    ledger: &'a Ledger,
    space: &'a Space,
    race: Option<usize>,
    /// Whether a change must prove its gain over the job as given.
    wants_proof: bool,
    /// The contenders that have a time and no fault, fastest first.
    times: Vec<(Setting, Estimate)>,
}

impl<'a> Standings<'a> {
    /// By the runs of one race, or by all.
    pub fn new(ledger: &'a Ledger, space: &'a Space, contenders: &[Setting], race: Option<usize>) -> Self {
        let sound = contenders.iter().filter(|&&setting| !ledger.has_fault(setting));
        let mut times: Vec<_> = sound.filter_map(|&it| Some((it, ledger.estimate(it, race, Measure::Time)?))).collect();
        times.sort_by(|a, b| a.1.value.total_cmp(&b.1.value));
        Self { ledger, space, race, wants_proof: false, times }
    }

    pub fn wanting_proof(self, wants_proof: bool) -> Self {
        Self { wants_proof, ..self }
    }

    /// Those that are not clearly worse than the fastest.
    pub fn hopeful(&self) -> Vec<Setting> {
        let is_hopeful = |&&(setting, time): &&(Setting, Estimate)| {
            let needs_proof = self.wants_proof && setting == self.space.given();
            time.minus(self.times[0].1).confidence_above(0.0) < if needs_proof { self.proof() } else { LIKELY }
        };
        self.times.iter().filter(is_hopeful).map(|&(setting, _)| setting).collect()
    }

    /// The confidence that a gain over the job as given must have.
    fn proof(&self) -> f64 {
        let rounds = self.ledger.get(self.space.given()).map_or(0, |given| given.runs_in(self.race).count());
        // Without a final there are only a few single runs, whose wide intervals are caution enough.
        let rivals = if self.race.is_some() { self.times.len().saturating_sub(1).max(1) } else { 1 };
        1.0 - DOUBT / (rounds.max(3) * rivals) as f64
    }

    /// Anything that works gains on a job that does not.
    fn has_proved_gain(&self, setting: Setting) -> bool {
        let given = self.space.given();
        let gain = self.ledger.excess(given, setting, self.race);
        self.ledger.has_fault(given)
            || gain.is_some_and(|gain| gain.value > LEAST_GAIN && gain.confidence_above(0.0) >= self.proof())
    }

    /// Of those that tie with the fastest, the one with the fewest changes, and then with the least CPU time.
    pub fn choice(&self) -> Option<Setting> {
        let eligible: Vec<_> = self.times.iter().filter(|it| !self.wants_proof || self.has_proved_gain(it.0)).collect();
        let Some(&&(_, fastest)) = eligible.first() else {
            let given = self.space.given();
            return self.ledger.seconds(given).filter(|_| self.wants_proof).map(|_| given);
        };
        let ties = |time: Estimate| {
            let excess = time.minus(fastest);
            excess.value <= TIE || excess.value <= CLOSE_ENOUGH && excess.confidence_above(0.0) < LIKELY
        };
        let mut tied: Vec<_> = eligible.iter().filter(|it| ties(it.1)).map(|it| it.0).collect();
        let fewest = tied.iter().map(|&setting| self.space.changes(setting)).min()?;
        tied.retain(|&setting| self.space.changes(setting) == fewest);
        let cpu =
            |setting| self.ledger.get(setting).and_then(|entry| entry.typical(Measure::CpuTime)).unwrap_or(f64::MAX);
        let cheapest = tied.iter().map(|&setting| cpu(setting)).min_by(f64::total_cmp)?;
        tied.into_iter().find(|&setting| cpu(setting) <= cheapest * EQUALLY_CHEAP)
    }

    /// Whether no contender is likely to be much faster than the choice.
    pub fn is_settled(&self) -> bool {
        let Some(choice) = self.choice() else { return true };
        let is_no_threat = |other| {
            self.ledger
                .excess(choice, other, self.race)
                .is_some_and(|it| it.confidence_above(CLOSE_ENOUGH) < 1.0 - LIKELY)
        };
        self.times.iter().all(|&(other, _)| other == choice || is_no_threat(other))
    }
}
