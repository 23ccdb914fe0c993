//! What the runs of one race say: who is out, who is to be advised, and whether more runs could change that.

use super::ledger::{Ledger, Measure};
use super::statistics::Estimate;
use crate::tune::setting::{Setting, Space};

/// Times that differ by less tie, however well they are known.
pub const TIE: f64 = 0.02;
/// A smaller gain over the job as given is not worth a change.
const LEAST_GAIN: f64 = 0.03;
/// So large a gain costs much if it is missed, and seldom comes by luck, so it needs less proof.
const WIDE_GAIN: f64 = 0.15;
/// A race may end when its choice is known to be at most this much slower than any other contender.
const CLOSE_ENOUGH: f64 = 0.04;
/// The confidence for steering the search.
const LIKELY: f64 = 0.95;
/// The confidence that a wide gain needs.
const VERY_LIKELY: f64 = 0.99;
/// About the chance of advising a change for nothing. It is shared out over the settings of a race, and over its rounds,
/// since each is one more chance to be lucky.
const DOUBT: f64 = 0.015;
/// CPU times that differ by a smaller factor are equally cheap.
const EQUALLY_CHEAP: f64 = 1.1;

fn is_tie(excess: Estimate) -> bool {
    excess.value <= TIE || excess.value <= CLOSE_ENOUGH && excess.confidence_above(0.0) < LIKELY
}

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
        let gain = self.ledger.excess(given, setting, self.race).filter(|&gain| !self.ledger.may_be_fluke(given, gain));
        let is_proved = |gain: Estimate| gain.confidence_above(0.0) >= self.proof() || self.has_wide_lead(setting);
        self.ledger.has_fault(given) || gain.is_some_and(|gain| gain.value > LEAST_GAIN && is_proved(gain))
    }

    /// Whether a setting is far ahead of even the better runs of the job as given, in all races taken together.
    fn has_wide_lead(&self, setting: Setting) -> bool {
        let has_run_again = self.ledger.get(setting).is_some_and(|entry| entry.runs.len() > 1);
        let is_wide = |lead: Estimate| lead.value > WIDE_GAIN && lead.confidence_above(0.0) >= VERY_LIKELY;
        has_run_again && self.ledger.least_excess(self.space.given(), setting).is_some_and(is_wide)
    }

    /// Whether the fastest seems far ahead of the choice, and lacks only proof.
    pub fn is_much_at_stake(&self) -> bool {
        let lead = |(choice, &(fastest, _))| self.ledger.excess(choice, fastest, None);
        self.choice().zip(self.times.first()).and_then(lead).is_some_and(|lead| lead.value > WIDE_GAIN)
    }

    /// Of those that tie with the fastest, the one with the fewest changes, and then with the least CPU time.
    pub fn choice(&self) -> Option<Setting> {
        let eligible: Vec<_> = self.times.iter().filter(|it| !self.wants_proof || self.has_proved_gain(it.0)).collect();
        let Some(&&(_, fastest)) = eligible.first() else {
            let given = self.space.given();
            return self.ledger.seconds(given).filter(|_| self.wants_proof).map(|_| given);
        };
        let mut tied: Vec<_> = eligible.iter().filter(|it| is_tie(it.1.minus(fastest))).map(|it| it.0).collect();
        let fewest = tied.iter().map(|&setting| self.space.changes(setting)).min()?;
        tied.retain(|&setting| self.space.changes(setting) == fewest);
        let cpu =
            |setting| self.ledger.get(setting).and_then(|entry| entry.typical(Measure::CpuTime)).unwrap_or(f64::MAX);
        let cheapest = tied.iter().map(|&setting| cpu(setting)).min_by(f64::total_cmp)?;
        tied.into_iter().find(|&setting| cpu(setting) <= cheapest * EQUALLY_CHEAP)
    }

    /// A final has few places. A setting that had none, or no luck, may still be as fast as its winner with fewer changes.
    pub fn simplest_like(&self, winner: Setting) -> Setting {
        let (ledger, given) = (self.ledger, self.space.given());
        let is_as_fast = |setting| ledger.excess(setting, winner, None).is_some_and(is_tie);
        let gains = |setting| ledger.excess(given, setting, self.race).is_none_or(|gain| gain.value > LEAST_GAIN);
        let known = ledger.sound().filter(|entry| entry.runs.len() > 1).map(|entry| entry.setting);
        let tied = known.filter(|&setting| is_as_fast(setting) && gains(setting));
        [winner].into_iter().chain(tied).min_by_key(|&setting| self.space.changes(setting)).unwrap_or(winner)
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
