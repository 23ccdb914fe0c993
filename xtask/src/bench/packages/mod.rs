//! Real packages, unchanged, on each runtime in turn: alone, and sharing the machine in several ways.

mod conditions;
mod contender;
mod environments;
mod figures;
mod worker;

pub use figures::Row;

use super::{OURS, Options};
use anyhow::{Context, Result, ensure};
use conditions::{CONDITIONS, Condition};
use contender::{Contender, Setup};
use environments::{PACKAGES, Package};
use figures::{Figures, LIBGOMP, ONE_THREAD};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use xshell::Shell;

pub const SUITE: &str = "packages";
const SIZES: [&str; 2] = ["small", "large"];
/// How far results may be apart, as a share of their largest number. Threads add floating-point numbers in any order.
const TOLERANCE: f64 = 1e-5;

pub fn run(shell: &Shell, dist: &Path, peers: &BTreeMap<&'static str, PathBuf>, options: &Options) -> Result<Vec<Row>> {
    let setups = setups(dist, peers, options);
    if !options.check {
        figures::print_heading(&setups.iter().map(|setup| setup.name).collect::<Vec<_>>());
    }
    let mut rows = Vec::new();
    for package in PACKAGES {
        rows.extend(run_package(shell, package, &setups, options)?);
    }
    if !rows.is_empty() {
        figures::print_summary(&rows);
    }
    Ok(rows)
}

/// The columns, in the order of their names.
fn setups(dist: &Path, peers: &BTreeMap<&'static str, PathBuf>, options: &Options) -> Vec<Setup> {
    let mut folders = peers.clone();
    folders.extend([(OURS, dist.join("lib")), (ONE_THREAD, peers[LIBGOMP].clone())]);
    folders.retain(|name, _| !options.check || [OURS, LIBGOMP].contains(name));
    let setup = |(name, folder): (&'static str, PathBuf)| Setup {
        name,
        library: folder.join("libgomp.so.1"),
        is_serial: name == ONE_THREAD,
    };
    folders.into_iter().map(setup).collect()
}

fn run_package(shell: &Shell, package: &Package, setups: &[Setup], options: &Options) -> Result<Vec<Row>> {
    let job = |size| format!("{}_{size}", package.name);
    let conditions_for = |size| {
        let possible = CONDITIONS.iter().filter(|condition| package.is_library || condition.callers == 1);
        possible.filter(|condition| options.wants_row(&format!("{}/{}", condition.name, job(size)))).collect::<Vec<_>>()
    };
    let needed = SIZES.map(conditions_for).concat();
    if needed.is_empty() {
        return Ok(Vec::new());
    }
    let command = package.install(shell)?;
    let mut contenders: Vec<_> =
        setups.iter().map(|setup| Contender::start(setup, &command, &needed)).collect::<Result<_>>()?;
    for_each(&mut contenders, Contender::settle).with_context(|| format!("{} does not start", package.name))?;

    let mut rows = Vec::new();
    for size in SIZES {
        let conditions = conditions_for(size);
        let Some(callers) = conditions.iter().map(|condition| condition.callers).max() else { continue };
        for_each(&mut contenders, |contender| contender.warm_up(size, callers)).context(job(size))?;
        for condition in conditions {
            let name = format!("{}/{}", condition.name, job(size));
            if options.check {
                run_round(&mut contenders, size, condition, 0.0).context(name.clone())?;
                println!("{name:26} gives the same result as on libgomp");
            } else {
                let figures = measure(&mut contenders, size, condition, options).context(name)?;
                let row = Row { condition: condition.name, job: job(size), figures };
                row.print();
                rows.push(row);
            }
        }
    }
    Ok(rows)
}

/// Each contender's medians over the rounds.
fn measure(
    contenders: &mut [Contender],
    size: &'static str,
    condition: &Condition,
    options: &Options,
) -> Result<BTreeMap<&'static str, Figures>> {
    let mut rounds = BTreeMap::<_, Vec<_>>::new();
    for _ in 0..options.rounds.get() {
        for (name, figures) in run_round(contenders, size, condition, options.seconds)? {
            rounds.entry(name).or_default().push(figures);
        }
    }
    Ok(rounds.into_iter().filter_map(|(name, rounds)| Some((name, Figures::median(&rounds)?))).collect())
}

/// Runs each contender once, and checks Ferromp's results against libgomp's.
fn run_round(
    contenders: &mut [Contender],
    size: &'static str,
    condition: &Condition,
    seconds: f64,
) -> Result<BTreeMap<&'static str, Figures>> {
    let runs = for_each(contenders, |contender| contender.run(size, condition, seconds))?;
    let ((_, ours), (_, expected)) = (&runs[OURS], &runs[LIBGOMP]);
    let is_same = ours.iter().zip(expected).all(|(ours, expected)| agree(ours, expected));
    ensure!(is_same, "the result on Ferromp is not the one on libgomp");
    Ok(runs.into_iter().map(|(name, (figures, _))| (name, figures)).collect())
}

fn for_each<T>(
    contenders: &mut [Contender],
    work: impl Fn(&mut Contender) -> Result<T>,
) -> Result<BTreeMap<&'static str, T>> {
    contenders.iter_mut().map(|it| Ok((it.name, work(it).with_context(|| format!("on {}", it.name))?))).collect()
}

fn agree(result: &[f64], expected: &[f64]) -> bool {
    let margin = TOLERANCE * expected.iter().fold(0.0, |largest, number| number.abs().max(largest));
    result.len() == expected.len() && result.iter().zip(expected).all(|(a, b)| (a - b).abs() <= margin)
}

#[cfg(test)]
mod tests {
    use super::agree;

    #[test]
    fn results_agree_up_to_rounding_and_no_further() {
        assert!(agree(&[-100.0001, 0.0001], &[-100.0, 0.0]));
        for wrong in [&[-100.0, 0.01][..], &[-100.0], &[-100.0, f64::NAN]] {
            assert!(!agree(wrong, &[-100.0, 0.0]));
        }
    }
}
