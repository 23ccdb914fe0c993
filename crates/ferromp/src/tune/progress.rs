//! Saying which run is under way.

use std::io::{IsTerminal, Write, stderr};
use std::time::{Duration, Instant};

/// A log gets a line for each new setting, and otherwise this seldom.
const LOG_INTERVAL: Duration = Duration::from_secs(5);
const ERASE_LINE: &str = "\r\x1b[K";
/// A line that wraps could not be erased.
const WIDTH: usize = 79;

pub struct Progress {
    last_line: Instant,
    runs: usize,
    seen: Vec<String>,
}

impl Progress {
    pub fn new() -> Self {
        Self { last_line: Instant::now(), runs: 0, seen: Vec::new() }
    }

    pub fn runs(&self) -> usize {
        self.runs
    }

    pub fn announce(&mut self, elapsed: f64, what: String) {
        self.runs += 1;
        let line = format!("[{elapsed:5.1} s] run {}: {what}", self.runs);
        // A closed standard error must not cost the results.
        if stderr().is_terminal() {
            _ = write!(stderr(), "{ERASE_LINE}{line:.WIDTH$}");
        } else if !self.seen.contains(&what) || self.last_line.elapsed() > LOG_INTERVAL {
            _ = writeln!(stderr(), "{line}");
            self.last_line = Instant::now();
            self.seen.push(what);
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if stderr().is_terminal() {
            _ = write!(stderr(), "{ERASE_LINE}");
        }
    }
}
