//! The lines of source that the page shows.

use crate::profile::model::{Process, Profile};
use crate::symbols::{Place, map_file};
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

const LINES_BEFORE: u32 = 3;
const LINES_AFTER: u32 = 6;
const LONGEST_LINE: usize = 200;
/// A profile may come from someone else, and must not draw any file that it likes into a page that is then passed on.
const SOURCE_ENDINGS: &str = "c h cc cp cpp cxx c++ hh hpp hxx tcc tpp ipp inl inc cu f for ftn f77 f90 f95 f03 f08 \
                              py pyx pxd pxi rs";

/// For each file, its lines by their numbers.
pub type Sources<'a> = BTreeMap<&'a str, BTreeMap<u32, String>>;

/// The source around findings, regions and the user's calls, as far as the files are there.
pub fn excerpts(profile: &Profile) -> Sources<'_> {
    let mut wanted = BTreeMap::<&str, BTreeSet<u32>>::new();
    let between_ranks = profile.findings.iter().map(|finding| &finding.place);
    for place in between_ranks.chain(profile.processes.iter().flat_map(places)) {
        if let (Some(file), Some(line)) = (&place.file, place.line) {
            let around = line.saturating_sub(LINES_BEFORE)..=line.saturating_add(LINES_AFTER);
            wanted.entry(file).or_default().extend(around);
        }
    }
    wanted.into_iter().filter_map(|(file, numbers)| Some((file, read_lines(Path::new(file), &numbers)?))).collect()
}

fn places(process: &Process) -> impl Iterator<Item = &Place> {
    let findings = process.findings.iter().map(|finding| &finding.place);
    let calls = process.calls.iter().filter(|call| call.is_users).map(|call| &call.place);
    findings.chain(process.regions.iter().map(|region| &region.place)).chain(calls)
}

fn read_lines(path: &Path, numbers: &BTreeSet<u32>) -> Option<BTreeMap<u32, String>> {
    let ending = path.extension()?.to_str()?;
    SOURCE_ENDINGS.split(' ').find(|known| known.eq_ignore_ascii_case(ending))?;
    let bytes = map_file(path).ok()?;
    let lines = (1..=*numbers.last()?).zip(bytes.split_inclusive(|&byte| byte == b'\n'));
    let text = |line| String::from_utf8_lossy(line).trim_end().chars().take(LONGEST_LINE).collect();
    Some(lines.filter(|(number, _)| numbers.contains(number)).map(|(number, line)| (number, text(line))).collect())
}
