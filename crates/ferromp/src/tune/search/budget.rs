//! How long a tuning may take, and one run within it.

use std::str::FromStr;

const USUAL_SECONDS: f64 = 20.0;
const USUAL_RUNS: f64 = 30.0;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Budget {
    /// 30 runs at the best setting so far, or 20 s if that is more.
    #[default]
    Usual,
    Seconds(f64),
}

impl Budget {
    pub fn seconds(self, best_run: f64) -> f64 {
        match self {
            Self::Usual => USUAL_SECONDS.max(USUAL_RUNS * best_run),
            Self::Seconds(seconds) => seconds,
        }
    }

    /// When to stop a run while nothing is known of the job. One that needs half of the budget cannot be compared.
    pub fn first_limit(self, elapsed: f64) -> Option<f64> {
        match self {
            Self::Usual => None,
            Self::Seconds(seconds) => Some((seconds - elapsed) / 2.0),
        }
    }
}

impl FromStr for Budget {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim().to_lowercase();
        let number = text.trim_end_matches(char::is_alphabetic);
        let unit = match &text[number.len()..] {
            "" | "s" => Some(1.0),
            "m" | "min" => Some(60.0),
            "h" => Some(3600.0),
            _ => None,
        };
        let seconds = number.trim_end().parse::<f64>().ok().zip(unit).map(|(number, unit)| number * unit);
        let seconds = seconds.filter(|seconds| seconds.is_finite() && *seconds > 0.0);
        seconds.map(Self::Seconds).ok_or("it must be a time above 0, such as 45, 45s, 10m or 1.5h")
    }
}

#[test]
fn a_budget_is_read_as_people_type_it() {
    for text in ["90", "90s", " 90 S\r", "1.5m", "1.5 min", "0.025h"] {
        assert_eq!(text.parse(), Ok(Budget::Seconds(90.0)), "{text}");
    }
    for text in ["", "0", "-5", "inf", "nan", "5ms", "1e999", "1:30", "m", "５"] {
        assert!(text.parse::<Budget>().is_err(), "{text}");
    }
}
