//! The grammars of the simpler settings. Each parser gets text without outer spaces or quotes, in lower case, and
//! gives the cause when it refuses.

use super::icvs::{STATIC_STEAL, TRAPEZOIDAL};
use omp_sys::omp::{ProcBind, ScheduleKind};
use omp_sys::text::unwrapped;
use std::num::IntErrorKind;
use std::ops::RangeInclusive;

pub type Parsed<T> = Result<T, String>;

pub fn number(text: &str, legal: RangeInclusive<u64>) -> Parsed<u64> {
    let text = unwrapped(text);
    match text.parse::<i64>().map_err(|error| *error.kind()) {
        Ok(value) if value >= 0 && legal.contains(&(value as u64)) => Ok(value as u64),
        Ok(_) | Err(IntErrorKind::PosOverflow | IntErrorKind::NegOverflow) => {
            Err(format!("{:?} is out of range", excerpt(text)))
        }
        Err(_) => Err(format!("{:?} is not a whole number", excerpt(text))),
    }
}

/// As much of the user's text as a message can carry.
pub fn excerpt(text: &str) -> String {
    text.char_indices().nth(60).map_or_else(|| text.into(), |(end, _)| format!("{}...", &text[..end]))
}

pub fn word<T: Copy>(text: &str, words: &[(&str, T)]) -> Parsed<T> {
    let text = unwrapped(text);
    let found = words.iter().find(|(word, _)| *word == text);
    found.map(|&(_, value)| value).ok_or_else(|| format!("{:?} is an unknown word", excerpt(text)))
}

pub fn boolean(text: &str) -> Parsed<bool> {
    let is = |words: [&str; 6]| words.contains(&text);
    if is(["true", "1", "yes", "on", "enabled", ".true."]) {
        Ok(true)
    } else if is(["false", "0", "no", "off", "disabled", ".false."]) {
        Ok(false)
    } else {
        word(text, &[])
    }
}

pub fn list<T>(text: &str, item: impl Fn(&str) -> Parsed<T>) -> Parsed<Vec<T>> {
    text.trim_end_matches(',').split(',').map(|text| item(unwrapped(text))).collect()
}

/// A number times the factor of its unit.
pub fn quantity(text: &str, units: &[(&str, u64)], legal: RangeInclusive<u64>) -> Parsed<u64> {
    let (digits, unit) = text.split_at(text.find(|letter: char| letter.is_alphabetic()).unwrap_or(text.len()));
    let amount = number(if digits.is_empty() { text } else { digits }, 0..=u64::MAX)?.checked_mul(word(unit, units)?);
    amount.filter(|amount| legal.contains(amount)).ok_or_else(|| format!("{:?} is out of range", excerpt(text)))
}

/// Bytes. `unit` applies to a bare number.
pub fn size(text: &str, unit: u64, legal: RangeInclusive<u64>) -> Parsed<u64> {
    let has_prefix = |rest: &&str| rest.ends_with(['k', 'm', 'g', 't']);
    let text = [text.strip_suffix("ib"), text.strip_suffix('b')].into_iter().flatten().find(has_prefix).unwrap_or(text);
    quantity(text, &[("", unit), ("b", 1), ("k", 1 << 10), ("m", 1 << 20), ("g", 1 << 30), ("t", 1 << 40)], legal)
}

/// The `omp_sched_t`, the chunk size, and whether it is monotonic.
pub fn schedule(text: &str) -> Parsed<(u32, u32, bool)> {
    let (modifier, rest) = text.split_once(':').unwrap_or(("nonmonotonic", text));
    let (kind, chunk) = rest.split_once(',').unwrap_or((rest, ""));
    let kinds = [
        ("static", ScheduleKind::Static as u32),
        ("dynamic", ScheduleKind::Dynamic as u32),
        ("guided", ScheduleKind::Guided as u32),
        ("auto", ScheduleKind::Auto as u32),
        ("trapezoidal", TRAPEZOIDAL),
        ("static_steal", STATIC_STEAL),
    ];
    let chunk = if chunk.trim().is_empty() { 0 } else { number(chunk, 0..=i32::MAX as u64)? };
    Ok((word(kind, &kinds)?, chunk as u32, word(modifier, &[("monotonic", true), ("nonmonotonic", false)])?))
}

pub fn bind(text: &str) -> Parsed<Vec<ProcBind>> {
    use ProcBind::*;
    let policies = [("primary", Primary), ("master", Primary), ("close", Close), ("spread", Spread)];
    boolean(text).map(|on| vec![if on { True } else { False }]).or_else(|_| list(text, |text| word(text, &policies)))
}
