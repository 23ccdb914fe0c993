//! Estimates from a few noisy timings.
//!
//! All work on logarithms, as noise grows with the time: a difference of 0.05 is one of about 5%. Means and variances
//! are Yuen's trimmed ones, so that a run that the machine disturbed does not decide.

use statrs::distribution::{ContinuousCDF, StudentsT};

/// One run in this many is left out at either end.
const TRIMMED: usize = 5;

/// How much single runs scatter.
#[derive(Clone, Copy, Debug, Default)]
pub struct Noise {
    squares: f64,
    /// Degrees of freedom: how much evidence there is.
    freedom: f64,
}

impl Noise {
    /// What is assumed before any setting has run twice. It counts as much as one pair of runs.
    pub const GUESS: Self = Self { squares: 0.07 * 0.07, freedom: 1.0 };

    pub fn of(logarithms: &[f64]) -> Self {
        let kept = trim(logarithms);
        let [lowest, .., highest] = kept[..] else { return Self::default() };
        let clamped: Vec<f64> = logarithms.iter().map(|value| value.clamp(lowest, highest)).collect();
        let centre = mean(&clamped);
        let squares: f64 = clamped.iter().map(|value| (value - centre).powi(2)).sum();
        Self { squares: squares * logarithms.len() as f64 / kept.len() as f64, freedom: kept.len() as f64 - 1.0 }
    }

    /// The same scatter, counting for no more evidence than `freedom`.
    pub fn capped(self, freedom: f64) -> Self {
        let share = (freedom / self.freedom).min(1.0);
        Self { squares: self.squares * share, freedom: self.freedom * share }
    }

    pub fn pooled(self, other: Self) -> Self {
        Self { squares: self.squares + other.squares, freedom: self.freedom + other.freedom }
    }
}

/// A logarithm of a time, or of a ratio of times, that is known only roughly.
#[derive(Clone, Copy, Debug)]
pub struct Estimate {
    pub value: f64,
    variance: f64,
    freedom: f64,
}

impl Estimate {
    /// `noise` must have some evidence.
    pub fn of(logarithms: &[f64], noise: Noise) -> Option<Self> {
        let variance = noise.squares / noise.freedom / logarithms.len() as f64;
        Some(Self { value: level(logarithms)?, variance, freedom: noise.freedom })
    }

    /// Welch's difference, which allows each side its own noise.
    pub fn minus(self, other: Self) -> Self {
        let variance = self.variance + other.variance;
        let freedom =
            variance.powi(2) / (self.variance.powi(2) / self.freedom + other.variance.powi(2) / other.freedom);
        Self { value: self.value - other.value, variance, freedom }
    }

    /// How sure it is that the truth is above `bound`, from 0 to 1.
    pub fn confidence_above(self, bound: f64) -> f64 {
        self.distribution().sf(bound)
    }

    /// The 95% interval.
    pub fn interval(self) -> [f64; 2] {
        [0.025, 0.975].map(|share| self.distribution().inverse_cdf(share))
    }

    fn distribution(self) -> StudentsT {
        StudentsT::new(self.value, self.variance.sqrt(), self.freedom)
            .expect("the guess gives every estimate some noise")
    }
}

/// The typical one of some values, if there are any.
pub fn level(values: &[f64]) -> Option<f64> {
    (!values.is_empty()).then(|| mean(&trim(values)))
}

/// Of an even number of values, the lower of the two in the middle is taken.
pub fn capped_at_median(values: &[f64]) -> Vec<f64> {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    values.iter().map(|value| value.min(sorted[(sorted.len() - 1) / 2])).collect()
}

fn trim(values: &[f64]) -> Vec<f64> {
    let (mut sorted, cut) = (values.to_vec(), values.len() / TRIMMED);
    sorted.sort_by(f64::total_cmp);
    sorted[cut..values.len() - cut].to_vec()
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}
