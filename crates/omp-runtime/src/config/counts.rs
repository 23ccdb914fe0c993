//! Numbers of threads: abstract names such as `n_cores`, and `OMP_THREADS_RESERVE`.

use super::machine::Machine;
use super::parse::{self, Parsed};
use super::{INT_MAX, places};

pub const LIMIT_FORMS: &str =
    "a number from 1 to 2147483647, n_threads, n_cores, n_ll_caches, n_numa_domains or n_sockets";
pub const LIST_FORMS: &str = "a number from 1 to 8192, n_threads, n_cores, n_ll_caches, n_numa_domains or n_sockets, \
                              or a list of them with commas";
pub const RESERVE_FORMS: &str = "a number, or structured(number), free_agent(number) or both, with a comma between";

/// A number up to `most`, or as many as `OMP_PLACES` has places under the name that follows `n_`.
pub fn threads(text: &str, most: u32, machine: &Machine) -> Parsed<u32> {
    match text.strip_prefix("n_") {
        Some(name) => {
            let level = places::level(name).or_else(|_| parse::word(text, &[]))?;
            Ok((machine.units(level).len() as u32).clamp(1, most))
        }
        None => parse::number(text, 1..=most.into()).map(|count| count as u32),
    }
}

/// How many threads of a contention group are kept for teams, and how many for free agents.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reserve {
    pub structured: u32,
    pub free_agents: u32,
}

impl Default for Reserve {
    fn default() -> Self {
        Self { structured: 1, free_agents: 0 }
    }
}

/// `limit` is the contention group's.
pub fn reserve(text: &str, limit: u32) -> Parsed<Reserve> {
    let count = |text: &str| parse::number(text, 0..=INT_MAX).map(|count| count as u32);
    let (structured, free_agents) = match text {
        "structured" => (limit, 0),
        "free_agent" => (1, limit),
        _ if !text.starts_with(char::is_alphabetic) => (count(text)?, 0),
        _ => {
            let mut counts = [None; 2];
            for (kind, count) in parse::list(text, |item| {
                let (kind, number) = (item.strip_suffix(')').and_then(|item| item.split_once('(')))
                    .ok_or_else(|| format!("{:?} has no number in parentheses", parse::excerpt(item)))?;
                Ok((parse::word(kind, &[("structured", 0), ("free_agent", 1)])?, count(number)?))
            })? {
                if counts[kind].replace(count).is_some() {
                    return Err("it names a kind twice".into());
                }
            }
            (counts[0].unwrap_or(1), counts[1].unwrap_or(0))
        }
    };
    // The initial thread is always a structured one.
    let (structured, free_agents) = (structured.max(1), free_agents - u32::from(free_agents == limit));
    if structured + free_agents > limit {
        return Err(format!("it reserves more than the limit of {limit} threads"));
    }
    Ok(Reserve { structured, free_agents })
}
