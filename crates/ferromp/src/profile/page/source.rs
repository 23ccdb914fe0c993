//! The lines of source that the page shows.

use crate::profile::model::{Process, Profile};
use crate::profile::source;
use crate::symbols::Place;
use std::collections::{BTreeMap, BTreeSet};

const LINES_BEFORE: u32 = 3;
const LINES_AFTER: u32 = 6;
const LONGEST_LINE: usize = 200;

/// For each file, its lines by their numbers.
pub type Sources<'a> = BTreeMap<&'a str, BTreeMap<u32, String>>;

/// The source around findings, regions, their lines and the user's calls, as far as the files are there.
pub fn excerpts(profile: &Profile) -> Sources<'_> {
    let mut wanted = BTreeMap::<&str, BTreeSet<u32>>::new();
    let between_ranks = profile.findings.iter().map(|finding| &finding.place);
    for place in between_ranks.chain(profile.processes.iter().flat_map(places)) {
        if let (Some(file), Some(line)) = (&place.file, place.line) {
            let around = line.saturating_sub(LINES_BEFORE)..=line.saturating_add(LINES_AFTER);
            wanted.entry(file).or_default().extend(around);
        }
    }
    wanted.into_iter().filter_map(|(file, numbers)| Some((file, read_lines(file, &numbers)?))).collect()
}

fn places(process: &Process) -> impl Iterator<Item = &Place> {
    let findings = process.findings.iter().map(|finding| &finding.place);
    let calls = process.calls.iter().filter(|call| call.is_users).map(|call| &call.place);
    let lines = process.regions.iter().flat_map(|region| &region.lines).map(|line| &line.place);
    findings.chain(process.regions.iter().map(|region| &region.place)).chain(calls).chain(lines)
}

fn read_lines(path: &str, numbers: &BTreeSet<u32>) -> Option<BTreeMap<u32, String>> {
    let text = source::read(path)?;
    let lines = (1..).zip(text.lines()).filter(|(number, _)| numbers.contains(number));
    Some(lines.map(|(number, line)| (number, line.trim_end().chars().take(LONGEST_LINE).collect())).collect())
}
