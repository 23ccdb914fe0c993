//! A run of a process that had no tool.
//!
//! Its threads' states were polled. That misleads where regions are short: the look comes some milliseconds after a
//! sample, and while it takes one thread's processor the others reach a barrier. The samples put both right.

use super::inside::{Inlined, is_in_runtime};
use super::run::Run;
use super::sampler::{Samples, Stack, Weight};
use crate::symbols::Owner;
use bytemuck::Zeroable;
use ferromp_profiler::recording::{Key, Kind, OUTLINED, Site};
use ferromp_profiler::trail::{Doing, Mark, SERIAL};
use std::collections::{BTreeSet, HashMap};

/// None unless its records were polled.
pub fn load(mut samples: Samples) -> Option<Run> {
    let (tally, stacks) = (samples.tally.take()?, std::mem::take(&mut samples.stacks));
    let (mut run, forks) = (Run::new(tally.recording(samples.pid), samples, Vec::new()), tally.forks());
    let regions = run.recording.threads.iter().flat_map(|thread| &thread.sites).map(|site| site.key.region).collect();
    for (stack, weight) in stacks {
        let mark = if stack.tells_code() { mark_by_stack(&run, &stack, &regions, &forks) } else { stack.mark };
        run.samples.stacks.entry(Stack { mark, ..stack }).or_default().add(&weight);
    }
    let mut cache_lines = std::mem::take(&mut run.samples.cache_lines);
    for writer in cache_lines.values_mut().flat_map(|line| &mut line.writers) {
        writer.region = regions_in(&run, &writer.native, &regions).next().unwrap_or(writer.region);
    }
    run.samples.cache_lines = cache_lines;
    regions.into_iter().filter(|&region| region != 0).for_each(|region| correct_times(&mut run, region));
    Some(run)
}

/// Those whose functions are on a stack, innermost first.
fn regions_in(run: &Run, native: &[u64], regions: &BTreeSet<u64>) -> impl Iterator<Item = u64> {
    let functions = native.iter().filter_map(|&address| Some(run.symbols.function_start(address)? | OUTLINED));
    functions.filter(|function| regions.contains(function))
}

fn mark_by_stack(run: &Run, stack: &Stack, regions: &BTreeSet<u64>, forks: &HashMap<u64, u64>) -> Mark {
    let (polled, mut found): (_, Vec<_>) = (stack.mark, regions_in(run, &stack.native, regions).collect());
    let frames: Vec<_> = stack.native.iter().map(|&address| run.frames(address)).collect();
    let is_runtimes = |inlined: &Inlined| inlined.iter().any(|frame| frame.owner == Owner::Runtime);
    if found.is_empty() {
        // A primary thread's stack still has the call that forked, also while it waits for the others.
        let calls = frames.iter().zip(stack.native.iter().skip(1)).filter(|(callee, _)| is_runtimes(callee));
        found.extend(calls.filter_map(|(_, call)| forks.get(&(call + 1))));
    }
    let is_waiting = is_in_runtime(&frames);
    let is_called_by_runtime = !is_waiting && frames.iter().any(is_runtimes);
    // A region's function is missing if it has no symbol, or has ended in a jump.
    let region = found.first().copied().or(is_called_by_runtime.then_some(polled.region)).filter(|&region| region != 0);
    match region {
        Some(region) => Mark {
            doing: if is_waiting { Doing::Waiting } else { Doing::Work },
            context: if polled.context == 0 { 0 } else { *found.last().unwrap_or(&region) },
            region,
            construct: 0,
        },
        None if is_waiting && polled.doing == Doing::Work => Mark { doing: Doing::Waiting, ..polled },
        None if !is_waiting && polled.context == SERIAL => Mark::START,
        None => polled,
    }
}

/// Gives each thread the work in a region that its samples show, and no more waiting than the rest of its time there.
fn correct_times(run: &mut Run, region: u64) {
    let (mut worked, mut slept) = (Weight::default(), Weight::default());
    for (stack, weight) in &run.samples.stacks {
        if stack.tells_code() && (stack.mark.region, stack.mark.doing) == (region, Doing::Work) {
            worked.add(weight);
            if stack.is_blocked {
                slept.add(weight);
            }
        }
    }
    let is_inside = |site: &Site| site.key.region == region && site.key.kind() != Kind::Region;
    let mut barriers = HashMap::<Key, u64>::new();
    for site in run.recording.threads.iter().flat_map(|thread| &thread.sites) {
        if is_inside(site) && site.key.kind() == Kind::Barrier {
            *barriers.entry(site.key).or_default() += site.nanos;
        }
    }
    let scaled =
        |nanos: u64, part: u64, whole: u64| (nanos as f64 * (part as f64 / whole.max(1) as f64).min(1.0)) as u64;
    for (lane, thread) in run.recording.threads.iter_mut().enumerate().filter(|_| worked.count > 0) {
        let sum = |test: fn(Kind) -> bool| -> u64 {
            thread.sites.iter().filter(|site| is_inside(site) && test(site.key.kind())).map(|site| site.nanos).sum()
        };
        let (all, tasks, own) = (sum(|_| true), sum(|kind| kind == Kind::Task), sum(|kind| kind == Kind::Work));
        if all == 0 {
            continue;
        }
        let work = worked.lanes.get(&lane).map_or(0, |&nanos| nanos.min(all));
        let (seen_waiting, waiting) = (all - tasks - own, (all - tasks - own).min(all - work));
        thread.sites.retain(|site| !is_inside(site) || site.key.kind() != Kind::Work);
        for site in thread.sites.iter_mut().filter(|site| is_inside(site) && site.key.kind() != Kind::Task) {
            site.nanos = scaled(site.nanos, waiting, seen_waiting);
        }
        let (key, extra) = (Key::new(Kind::Work, region, region, 0), slept.lanes.get(&lane).copied().unwrap_or(0));
        thread.sites.push(Site {
            key,
            count: 0,
            nanos: all - tasks - waiting,
            net_nanos: work.saturating_sub(tasks),
            extra,
        });
        let before =
            |(&key, &nanos)| Site { key, extra: scaled(work, nanos, barriers.values().sum()), ..Site::zeroed() };
        thread.sites.extend(barriers.iter().map(before));
    }
}
