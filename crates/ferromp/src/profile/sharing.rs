//! From sampled writes to the cache lines that threads take from each other.

use super::model::{SharedWrite, Sharing, longest_first, seconds};
use super::run::Run;
use super::sampler::{CacheLine, Writer};
use crate::symbols::{Owner, Place};
use std::collections::{BTreeMap, BTreeSet};

/// A line that is only handed over now and then, as at the edge of a thread's part of an array, has fewer turns.
const LEAST_TURNS: u64 = 6;
/// Nobody hands over a value by updating it atomically, so fewer turns prove that.
const LEAST_ATOMIC_TURNS: u64 = 2;

/// None for bytes that several threads write without atomics: under a lock, say.
fn kind(line: &CacheLine, writer: &Writer) -> Option<Sharing> {
    let others = line.writers.iter().filter(|other| other.lane != writer.lane);
    match others.fold(0, |bytes, other| bytes | other.bytes) {
        0 => None,
        bytes if bytes & writer.bytes == 0 => (line.turns >= LEAST_TURNS).then_some(Sharing::FalseSharing),
        _ => writer.is_atomic.then_some(Sharing::ContendedAtomic),
    }
}

/// The user's line, or else the instruction's own place. None for the runtime's writes, and for libraries' locks.
fn place(run: &Run, writer: &Writer) -> Option<Place> {
    let frames: Vec<_> = writer.native.iter().flat_map(|&address| run.frames(address).to_vec()).collect();
    let inside = || frames.iter().take_while(|frame| frame.owner != Owner::Runtime);
    let own = inside().next().filter(|frame| !frame.is_in_glibc())?;
    Some(inside().find(|frame| frame.owner == Owner::User && frame.place.line.is_some()).unwrap_or(own).place.clone())
}

#[derive(Default)]
struct Sums<'a> {
    /// The time of each kind.
    kinds: BTreeMap<Sharing, u64>,
    lanes: BTreeSet<usize>,
    /// The writer that took longest, and its line.
    longest: Option<(&'a Writer, &'a CacheLine)>,
}

pub fn shared_writes(run: &Run) -> Vec<SharedWrite> {
    let mut places = BTreeMap::<(Place, Place), Sums>::new();
    for line in run.samples.cache_lines.values().filter(|line| line.turns >= LEAST_ATOMIC_TURNS) {
        for writer in &line.writers {
            let Some((kind, place)) = kind(line, writer).zip(place(run, writer)) else { continue };
            let sums = places.entry((place, run.place(writer.region))).or_default();
            *sums.kinds.entry(kind).or_default() += writer.nanos;
            sums.lanes.extend(line.writers.iter().map(|writer| writer.lane));
            if sums.longest.is_none_or(|(longest, _)| longest.nanos < writer.nanos) {
                sums.longest = Some((writer, line));
            }
        }
    }
    let row = |((own_place, region), Sums { kinds, lanes, longest }): ((Place, Place), Sums)| {
        let (writer, line) = longest?;
        let rival = line.writers.iter().filter(|other| other.lane != writer.lane).max_by_key(|other| other.nanos)?;
        Some(SharedWrite {
            kind: *kinds.iter().max_by_key(|kind| kind.1)?.0,
            variable: run.symbols.variable(writer.native[0], writer.distance),
            rival: place(run, rival).filter(|rival| *rival != own_place),
            place: own_place,
            region,
            threads: lanes.len() as u64,
            seconds: seconds(kinds.values().sum()),
        })
    };
    longest_first(places.into_iter().filter_map(row), |row| row.seconds)
}

#[test]
fn few_turns_prove_a_contended_atomic_but_not_false_sharing() {
    let with = |turns, second_bytes| {
        let first =
            Writer { lane: 0, region: 1, native: vec![], distance: 0, is_atomic: true, bytes: 1, count: 5, nanos: 1 };
        let mut line = CacheLine::default();
        (line.writers, line.turns) =
            (vec![first.clone(), Writer { lane: 1, bytes: second_bytes, ..first.clone() }], turns);
        kind(&line, &first)
    };
    assert!(
        [with(2, 1), with(2, 2), with(6, 2)] == [Some(Sharing::ContendedAtomic), None, Some(Sharing::FalseSharing)]
    );
}
