//! Two profiles, before and after a change.

use super::model::{Finding, Profile, longest_first};
use super::text::{self, table};
use super::wording::{duration, name};
use crate::symbols::{Place, printable};
use std::collections::{BTreeMap, BTreeSet};

/// An edit moves lines, so a region is known by its file's name, its function, and its position in that.
type Identity<'a> = (Option<&'a str>, &'a str, usize);

/// The time of each region, in the process that spends most there.
fn regions(profile: &Profile) -> BTreeMap<Identity<'_>, (&Place, f64)> {
    let mut longest = BTreeMap::<&Place, f64>::new();
    for region in profile.processes.iter().flat_map(|process| &process.regions) {
        let seconds = longest.entry(&region.place).or_default();
        *seconds = seconds.max(region.seconds);
    }
    let (mut regions, mut counts) = (BTreeMap::new(), BTreeMap::new());
    for (place, seconds) in longest {
        let file = place.file.as_deref().and_then(|file| file.rsplit('/').next());
        let position = counts.entry((file, &place.function)).or_insert(0);
        *position += 1;
        regions.insert((file, place.function.as_str(), *position), (place, seconds));
    }
    regions
}

/// The whole time and the serial time of the longest process.
fn totals(profile: &Profile) -> [f64; 2] {
    let longest = profile.processes.iter().max_by(|a, b| a.seconds.total_cmp(&b.seconds));
    longest.map_or([0.0; 2], |process| [process.seconds, process.seconds * process.serial_fraction])
}

fn findings(profile: &Profile) -> Vec<&Finding> {
    profile.findings.iter().chain(profile.processes.iter().flat_map(|process| &process.findings)).collect()
}

pub fn render(before: &Profile, after: &Profile) -> String {
    let (old, new) = (regions(before), regions(after));
    let row = |identity| {
        let (old, new) = (old.get(identity), new.get(identity));
        Some((old.map(|it| it.1), new.map(|it| it.1), format!("region at {}", name(new.or(old)?.0))))
    };
    let identities: BTreeSet<_> = old.keys().chain(new.keys()).collect();
    let change = |(old, new, _): &(Option<f64>, Option<f64>, String)| new.unwrap_or(0.0) - old.unwrap_or(0.0);
    let sums = totals(before).into_iter().zip(totals(after)).zip(["the whole run", "serial code"]);
    let mut rows: Vec<_> = sums.map(|((old, new), what)| (Some(old), Some(new), what.into())).collect();
    rows.extend(longest_first(identities.into_iter().filter_map(row), |row| change(row).abs()));
    let mut text = text::draw(table(["Before", "After", "Change", "Part"], &rows, |row| {
        let [old, new] = [row.0, row.1].map(|seconds| seconds.map_or("-".into(), duration));
        [
            old,
            new,
            format!("{}{}", if change(row) < 0.0 { '-' } else { '+' }, duration(change(row).abs())),
            row.2.clone(),
        ]
    }));

    let (old, new) = (findings(before), findings(after));
    let is_among = |finding: &Finding, others: &[&Finding]| {
        others.iter().any(|other| other.fault == finding.fault && other.place.function == finding.place.function)
    };
    let gone = old.iter().filter(|finding| !is_among(finding, &new)).map(|finding| ("Gone", finding));
    let present = new.iter().map(|finding| (if is_among(finding, &old) { "Still there" } else { "New" }, finding));
    for (state, finding) in gone.chain(present) {
        text += &format!("\n{state}: {}\n", printable(&finding.what));
    }
    text
}
