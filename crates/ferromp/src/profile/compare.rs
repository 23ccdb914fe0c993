//! Two profiles, before and after a change.

use super::model::{Finding, Process, Profile, longest_first};
use super::text::{self, table};
use super::wording::{duration, name};
use crate::symbols::{Place, printable};
use anyhow::{Result, ensure};
use std::collections::{BTreeMap, BTreeSet};
use std::str::FromStr;

/// By how much a run may be slower than the one before.
#[derive(Clone, Copy)]
pub struct Threshold {
    percent: f64,
}

impl FromStr for Threshold {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let percent = text.trim().trim_end_matches('%').trim_end().parse::<f64>().ok();
        let percent = percent.filter(|percent| percent.is_finite() && *percent >= 0.0);
        percent.map(|percent| Self { percent }).ok_or("it must be a percentage from 0 up, such as 10 or 2.5%")
    }
}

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

fn longest(profile: &Profile) -> Option<&Process> {
    profile.processes.iter().max_by(|a, b| a.seconds.total_cmp(&b.seconds))
}

/// The whole time and the serial time of the longest process.
fn totals(profile: &Profile) -> [f64; 2] {
    longest(profile).map_or([0.0; 2], |process| [process.seconds, process.seconds * process.serial_fraction])
}

fn findings(profile: &Profile) -> Vec<&Finding> {
    profile.findings.iter().chain(profile.processes.iter().flat_map(|process| &process.findings)).collect()
}

/// The comparison in words, and whether the later run keeps to the threshold.
pub fn judge(before: &Profile, after: &Profile, threshold: Option<Threshold>) -> Result<(String, bool)> {
    let text = render(before, after);
    let Some(Threshold { percent }) = threshold else { return Ok((text, true)) };
    let ([old, _], [new, _]) = (totals(before), totals(after));
    ensure!(old > 0.0, "the earlier profile has measured nothing, so the threshold cannot be checked");
    ensure!(new > 0.0, "the later profile has measured nothing, so the threshold cannot be checked");
    // A run that crashes early is short, and must not pass for a fast one.
    let is_whole = |profile: &Profile| longest(profile).is_some_and(|process| process.ended_in_order);
    if is_whole(before) && !is_whole(after) {
        return Ok((text + "\nFailed: the run was cut short, and the earlier one was not.\n", false));
    }
    let has_passed = new <= old * (1.0 + percent / 100.0);
    let (verdict, change) = (if has_passed { "Passed" } else { "Failed" }, (new / old - 1.0) * 100.0);
    let line = format!("{verdict}: the whole run's time changed by {change:+.1}%, and the threshold is +{percent}%.");
    Ok((format!("{text}\n{line}\n"), has_passed))
}

fn render(before: &Profile, after: &Profile) -> String {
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
