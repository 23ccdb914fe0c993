//! All that is known of each setting that was tried.

use super::statistics::{self, Estimate, Noise};
use crate::tune::printed::{Difference, Printed};
use crate::tune::setting::Setting;
use serde::Serialize;

/// A setting with few runs is taken to be about as noisy as the others. This is how many runs' worth it borrows.
const BORROWED_EVIDENCE: f64 = 5.0;
/// Settings that take more than this many times the best are often erratic too, and lend no noise to others.
const SIMILAR: f64 = 1.5;
/// A busy machine may make a single run take this many times as long, however steady the others were.
const WORST_DISTURBANCE: f64 = 4.0;

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Run {
    /// Runs of the same race were interleaved.
    pub race: usize,
    pub seconds: f64,
    pub cpu_seconds: f64,
}

/// Why a setting is never advised.
#[derive(Clone, Debug, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Fault {
    Fails {
        /// Its status or signal, in words.
        ending: String,
        /// The end of its standard error.
        last_words: String,
    },
    /// It had a deadlock, or used no CPU time, when it was stopped.
    Hangs {
        seconds: f64,
        inspection: String,
    },
    /// It was still computing when it was stopped.
    Overruns {
        seconds: f64,
        inspection: String,
        /// Not even one thread should have taken that long.
        may_hang: bool,
    },
    PrintsOther(Difference),
}

#[derive(Clone, Copy)]
pub enum Measure {
    Time,
    CpuTime,
}

impl Measure {
    fn logarithms<'a>(self, runs: impl IntoIterator<Item = &'a Run>) -> Vec<f64> {
        let seconds = |run: &Run| match self {
            Self::Time => run.seconds,
            // The kernel may count none at all for a short run.
            Self::CpuTime => run.cpu_seconds.max(1e-6),
        };
        runs.into_iter().map(|run| seconds(run).ln()).collect()
    }
}

#[derive(Clone, Copy, Default)]
struct Summary {
    typical: Option<f64>,
    /// The machine may change between races, so this is only the scatter within each one.
    noise: Noise,
}

#[derive(Default)]
pub struct Entry {
    pub setting: Setting,
    pub runs: Vec<Run>,
    /// The distinct outputs of those.
    pub outputs: Vec<Printed>,
    pub fault: Option<Fault>,
    /// How many runs of any setting had finished with its latest.
    pub turn: usize,
    /// For each measure.
    summaries: [Summary; 2],
}

impl Entry {
    fn add(&mut self, run: Run, printed: Printed) {
        self.runs.push(run);
        if !self.outputs.contains(&printed) {
            self.outputs.push(printed);
        }
        self.summaries = [Measure::Time, Measure::CpuTime].map(|measure| {
            let races = self.runs.chunk_by(|a, b| a.race == b.race);
            Summary {
                typical: statistics::level(&measure.logarithms(&self.runs)).map(f64::exp),
                noise: races.map(|runs| Noise::of(&measure.logarithms(runs))).fold(Noise::default(), Noise::pooled),
            }
        });
    }

    /// Of one race, or of all.
    pub fn runs_in(&self, race: Option<usize>) -> impl Iterator<Item = &Run> {
        self.runs.iter().filter(move |run| race.is_none_or(|race| run.race == race))
    }

    fn noise(&self, measure: Measure) -> Noise {
        self.summaries[measure as usize].noise
    }

    /// In seconds.
    pub fn typical(&self, measure: Measure) -> Option<f64> {
        self.summaries[measure as usize].typical
    }
}

#[derive(Default)]
pub struct Ledger {
    /// In the order in which they were first tried.
    pub entries: Vec<Entry>,
}

impl Ledger {
    pub fn get(&self, setting: Setting) -> Option<&Entry> {
        self.entries.iter().find(|entry| entry.setting == setting)
    }

    pub fn enter(&mut self, setting: Setting) -> &mut Entry {
        let position = self.entries.iter().position(|entry| entry.setting == setting).unwrap_or_else(|| {
            self.entries.push(Entry { setting, ..Entry::default() });
            self.entries.len() - 1
        });
        &mut self.entries[position]
    }

    pub fn add(&mut self, setting: Setting, run: Run, printed: Printed) {
        let earlier: usize = self.entries.iter().map(|entry| entry.runs.len()).sum();
        let entry = self.enter(setting);
        entry.add(run, printed);
        entry.turn = earlier + 1;
    }

    pub fn has_fault(&self, setting: Setting) -> bool {
        self.get(setting).is_some_and(|entry| entry.fault.is_some())
    }

    /// Those that have run, and have shown no fault.
    pub fn sound(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(|entry| entry.fault.is_none() && !entry.runs.is_empty())
    }

    /// The typical time of a setting that has no fault.
    pub fn seconds(&self, setting: Setting) -> Option<f64> {
        self.get(setting).filter(|entry| entry.fault.is_none())?.typical(Measure::Time)
    }

    /// Whether the `excess` of a setting could come from one run that the machine disturbed.
    pub fn may_be_fluke(&self, setting: Setting, excess: Estimate) -> bool {
        self.get(setting).is_none_or(|entry| entry.runs.len() < 2) && excess.value < WORST_DISTURBANCE.ln()
    }

    pub fn best_seconds(&self) -> Option<f64> {
        self.sound().filter_map(|entry| entry.typical(Measure::Time)).min_by(f64::total_cmp)
    }

    /// The noise that the other good settings lend to one.
    fn borrowed_noise(&self, setting: Setting, measure: Measure) -> Noise {
        let best = self.best_seconds().unwrap_or(0.0);
        let is_similar = |other: &&Entry| other.typical(Measure::Time).is_some_and(|seconds| seconds < SIMILAR * best);
        let others = self.sound().filter(|other| other.setting != setting).filter(is_similar);
        others.map(|other| other.noise(measure)).fold(Noise::GUESS, Noise::pooled).capped(BORROWED_EVIDENCE)
    }

    /// From the runs of one race, or from all.
    pub fn estimate(&self, setting: Setting, race: Option<usize>, measure: Measure) -> Option<Estimate> {
        let entry = self.get(setting)?;
        let values = measure.logarithms(entry.runs_in(race));
        let own = if race.is_some() { entry.noise(measure) } else { Noise::of(&values) };
        Estimate::of(&values, own.pooled(self.borrowed_noise(setting, measure)))
    }

    /// How much longer `setting` would take than `other`, by all their runs, if none of its own were slower than their
    /// median. Very slow runs widen an interval more than they move it, and so would hide the very loss that they are.
    pub fn least_excess(&self, setting: Setting, other: Setting) -> Option<Estimate> {
        let values = statistics::capped_at_median(&Measure::Time.logarithms(&self.get(setting)?.runs));
        let noise = Noise::of(&values).pooled(self.borrowed_noise(setting, Measure::Time));
        Some(Estimate::of(&values, noise)?.minus(self.estimate(other, None, Measure::Time)?))
    }

    /// How much longer `setting` takes than `other`: by their runs in `race` if both have some there, else by all.
    pub fn excess(&self, setting: Setting, other: Setting, race: Option<usize>) -> Option<Estimate> {
        let within = |race| {
            Some(self.estimate(setting, race, Measure::Time)?.minus(self.estimate(other, race, Measure::Time)?))
        };
        within(race).or_else(|| within(None))
    }
}
