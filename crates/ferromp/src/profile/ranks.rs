//! MPI's ranks, side by side.

use super::findings::{finding, weigh};
use super::model::{ActivityKind, Fault, Finding, Process};
use super::text::Table;
use super::wording::{duration, name};
use crate::symbols::Place;
use std::collections::BTreeMap;

/// Each rank's longest process, by rank. Its children inherit the number.
pub fn by_rank(processes: &[Process]) -> BTreeMap<u32, &Process> {
    let mut ranks = BTreeMap::new();
    for (rank, process) in processes.iter().filter_map(|process| Some((process.rank?, process))) {
        if ranks.get(&rank).is_none_or(|known: &&Process| known.seconds < process.seconds) {
            ranks.insert(rank, process);
        }
    }
    ranks
}

/// Where a rank computes, and for how long if it had its processors to itself.
fn work(process: &Process) -> impl Iterator<Item = (&Place, f64)> {
    let share = process.running_share();
    let regions = process.regions.iter().map(move |region| (&region.place, region.seconds * share));
    let serial = process.activities.iter().filter(|activity| activity.kind == ActivityKind::Computing);
    regions.chain(serial.map(|activity| (&activity.place, activity.seconds)))
}

pub fn busy_seconds(process: &Process) -> f64 {
    work(process).fold(0.0, |sum, (_, seconds)| sum + seconds)
}

pub fn busiest(ranks: &BTreeMap<u32, &Process>) -> Option<u32> {
    ranks.iter().max_by(|a, b| busy_seconds(a.1).total_cmp(&busy_seconds(b.1))).map(|(&rank, _)| rank)
}

pub fn table(ranks: &BTreeMap<u32, &Process>) -> Table {
    let row = |(rank, process): (&u32, &&Process)| {
        let [all, busy, mpi] =
            [process.seconds, busy_seconds(process), process.seconds_in(ActivityKind::Mpi)].map(duration);
        let longest = process.regions.first().map(|region| name(&region.place)).unwrap_or_default();
        [rank.to_string(), process.threads.to_string(), all, busy, mpi, longest]
    };
    Table::new(["Rank", "Threads", "Time", "Computing", "In MPI", "Longest region"], ranks.iter().map(row))
}

pub fn imbalance(processes: &[Process]) -> Option<Finding> {
    let ranks = by_rank(processes);
    let (slowest, count) = (busiest(&ranks)?, ranks.len() as f64);
    // How much longer the slowest rank spends at each place than the average one does.
    let mut excess = BTreeMap::<&Place, f64>::new();
    for (&rank, process) in &ranks {
        for (place, seconds) in work(process) {
            *excess.entry(place).or_default() += seconds * (f64::from(rank == slowest) - 1.0 / count);
        }
    }
    let (saving, busy) = (excess.values().sum::<f64>(), busy_seconds(ranks[&slowest]));
    let (place, _) = excess.into_iter().max_by(|a, b| a.1.total_cmp(&b.1))?;
    let what = format!(
        "Imbalance between ranks: rank {slowest} computes for {}, and the average rank for {}. Most of the difference is at {}.",
        duration(busy),
        duration(busy - saving),
        name(place)
    );
    weigh(
        finding(Fault::RankImbalance, place, saving, what, "Give each rank an equal share of the work."),
        ranks[&slowest],
    )
}
