//! From the samples of all threads to the functions, lines and loops that the time went to.
//!
//! Each thread's work in each region is measured. Samples only share it out.

use super::model::{Call, Function, Line, Loop, Process, Region, WaitKind, longest_first, seconds};
use super::run::Run;
use super::sampler::Stack;
use crate::symbols::{Frame, Owner, Place};
use ferromp_profiler::recording::{Kind, Site, within};
use ferromp_profiler::trail::Doing;
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

const MOST_ROWS: usize = 200;
/// The leaves of a deeper stack count as their caller, and so do calls with a smaller share of their region.
const DEEPEST_CALL: usize = 64;
const LEAST_CALL: f64 = 0.001;
pub const RUNTIME: &str = "OpenMP runtime";

/// A frame of the machine's: one function and those that were inlined into it, innermost first.
pub type Inlined = Rc<[Frame]>;
/// Seconds by lane.
pub type Lanes = BTreeMap<usize, f64>;

/// How long the lanes wait in all for the one that takes longest.
pub fn unevenness(times: &Lanes) -> f64 {
    (times.values().copied().fold(0.0, f64::max) * times.len() as f64 - times.values().sum::<f64>()).max(0.0)
}

/// glibc, its loader, or the kernel's code for the clock.
fn is_systems(frame: &Frame) -> bool {
    frame.is_in_glibc() || frame.module.starts_with("ld-") || frame.module == "[vdso]"
}

/// Whether a stack ends in the runtime's own code, or in what that calls for the clock and for sleeping.
pub fn is_in_runtime(stack: &[Inlined]) -> bool {
    let is_helper = |frame: &&Frame| {
        let is_rusts = frame.place.file.as_ref().is_some_and(|file| file.contains("/rustc/"));
        frame.owner == Owner::Library && (is_systems(frame) || is_rusts)
    };
    stack.iter().flat_map(|it| it.iter()).find(|frame| !is_helper(frame)).is_some_and(|it| it.owner == Owner::Runtime)
}

/// The function of a frame, wherever in it that is.
fn function(frame: &Frame) -> (Place, String) {
    let name = if frame.module.is_empty() { "code without a file" } else { &frame.place.function };
    (Place { file: frame.place.file.clone(), function: name.into(), ..Place::default() }, frame.module.clone())
}

fn runtime_function() -> (Place, String) {
    (Place { function: RUNTIME.into(), ..Place::default() }, String::new())
}

/// One function may have lines of several files, as `functions` knows it by its name.
#[derive(Default)]
struct Functions(BTreeMap<(String, String), (Option<String>, f64)>);

impl Functions {
    fn add(&mut self, (place, module): (Place, String), seconds: f64) {
        self.0.entry((place.function, module)).or_insert((place.file, 0.0)).1 += seconds;
    }

    fn rows(self) -> Vec<Function> {
        let row = |((name, module), (file, seconds))| Function { name, module, file, seconds };
        longest_first(self.0.into_iter().map(row), |row| row.seconds).into_iter().take(MOST_ROWS).collect()
    }
}

/// A sample of work in a region.
struct Work {
    /// The frames that the region's function has called, with that and without the runtime's.
    frames: Vec<Inlined>,
    is_in_runtime: bool,
}

impl Work {
    /// None if the thread was waiting or outside regions.
    fn of(run: &Run, stack: &Stack) -> Option<Self> {
        let mut frames: Vec<_> = stack.native.iter().map(|&address| run.frames(address)).collect();
        let is_in_runtime = is_in_runtime(&frames);
        // Tiny tasks leave no marks, so one that runs in a wait is known by its frames.
        match stack.mark.doing {
            Doing::Work | Doing::Single => (),
            Doing::Waiting if !is_in_runtime && !stack.is_blocked => (),
            _ => return None,
        }
        let has_runtime = |frames: &Inlined| frames.iter().any(|frame| frame.owner == Owner::Runtime);
        if let Some(outermost) = frames.iter().rposition(has_runtime) {
            frames.truncate(outermost + 1);
        }
        if is_in_runtime {
            frames.drain(..frames.iter().position(has_runtime).unwrap_or(0));
        }
        // In Rust the user's closure is inlined into a function of the runtime's.
        let users_part = |all: Inlined| match all.iter().rposition(|frame| frame.owner == Owner::User) {
            _ if !has_runtime(&all) => Some(all),
            outermost => Some(all[..=outermost?].iter().filter(|it| it.owner != Owner::Runtime).cloned().collect()),
        };
        Some(Self { frames: frames.into_iter().filter_map(users_part).collect(), is_in_runtime })
    }

    fn all(&self) -> impl DoubleEndedIterator<Item = &Frame> {
        self.frames.iter().flat_map(|frames| frames.iter())
    }

    /// A library's function that was inlined counts as the user's that calls it.
    fn function(&self) -> (Place, String) {
        let leaf = self.frames.first().filter(|_| !self.is_in_runtime);
        let frame = leaf.and_then(|leaf| leaf.iter().find(|frame| frame.owner == Owner::User).or(leaf.last()));
        frame.map_or_else(runtime_function, function)
    }

    /// The innermost line of the user's, or else of anybody's; with no time yet.
    fn line(&self) -> Option<Line> {
        let find = |is_wanted: fn(&Frame) -> bool| {
            let position =
                |frames: &Inlined| frames.iter().position(|frame| frame.place.line.is_some() && is_wanted(frame));
            self.frames.iter().enumerate().find_map(|(depth, frames)| Some((depth, position(frames)?)))
        };
        let (depth, inlined) = find(|frame| frame.owner == Owner::User).or_else(|| find(|frame| !is_systems(frame)))?;
        let (frame, callers) = self.frames[depth][inlined..].split_first()?;
        let callee = match depth.checked_sub(1) {
            Some(called) => self.frames[called].last().map(|frame| function(frame).0.function),
            None => self.is_in_runtime.then(|| RUNTIME.into()),
        };
        // clang wraps a region's function in another of the same name.
        let callers =
            callers.iter().map(|caller| caller.place.clone()).filter(|it| it.function != frame.place.function);
        let mut inlined_into: Vec<_> = callers.collect();
        inlined_into.dedup_by(|outer, inner| outer.function == inner.function);
        Some(Line { place: frame.place.clone(), inlined_into, callee, seconds: 0.0 })
    }
}

/// The directive of the loop that a place is in, if the source shows one.
fn loop_around(run: &Run, place: &Place, region: &Place) -> Option<Place> {
    let found = run.sources.loop_around(place)?;
    Some(if found.is_combined && place.function == region.function { region.clone() } else { found.place })
}

#[derive(Default)]
struct Sums {
    samples: u64,
    functions: Functions,
    lines: BTreeMap<(Place, Vec<Place>, Option<String>), f64>,
    loops: BTreeMap<Place, Lanes>,
    calls: Vec<Call>,
    call_indices: HashMap<(Option<usize>, String), usize>,
}

impl Sums {
    fn add(&mut self, run: &Run, stack: &Stack, work: &Work, lanes: Lanes) {
        let (seconds, region) = (lanes.values().sum(), run.place(stack.mark.region));
        self.functions.add(work.function(), seconds);
        if let Some(Line { place, inlined_into, callee, .. }) = work.line() {
            *self.lines.entry((place, inlined_into, callee)).or_default() += seconds;
        }
        let told = Some(within(stack.mark.region, stack.mark.construct))
            .filter(|&code| code != 0 && stack.mark.doing != Doing::Single);
        let told = || told.map(|code| run.place(code)).map(|place| loop_around(run, &place, &region).unwrap_or(place));
        let users = work.all().filter(|frame| frame.owner == Owner::User);
        if let Some(place) = users.into_iter().find_map(|frame| loop_around(run, &frame.place, &region)).or_else(told) {
            let times = self.loops.entry(place).or_default();
            lanes.into_iter().for_each(|(lane, seconds)| *times.entry(lane).or_default() += seconds);
        }
        self.add_calls(work, seconds);
    }

    fn add_calls(&mut self, work: &Work, seconds: f64) {
        let with_line =
            |frame: &Frame| (Place { line: frame.place.line, ..function(frame).0 }, frame.owner == Owner::User);
        let mut path: Vec<_> = work.all().rev().map(with_line).collect();
        path.extend((work.is_in_runtime || path.is_empty()).then(|| (runtime_function().0, false)));
        path.dedup_by(|inner, outer| inner.0.function == outer.0.function);
        let mut caller = None;
        for (place, is_users) in path.into_iter().take(DEEPEST_CALL) {
            let index = *self.call_indices.entry((caller, place.function.clone())).or_insert(self.calls.len());
            if index == self.calls.len() {
                self.calls.push(Call { caller, place, is_users, seconds: 0.0, parallel_seconds: 0.0 });
            }
            let call = &mut self.calls[index];
            (call.seconds, call.parallel_seconds, caller) =
                (call.seconds + seconds, call.seconds + seconds, Some(index));
        }
    }

    fn fill(self, region: &mut Region) {
        let line = |((place, inlined_into, callee), seconds)| Line { place, inlined_into, callee, seconds };
        region.lines = longest_first(self.lines.into_iter().map(line), |line| line.seconds);
        region.lines.truncate(MOST_ROWS);
        (region.samples, region.functions) = (self.samples, self.functions.rows());
        // A callee has no more time than its caller, so it never stays without that.
        let mut new_indices = Vec::new();
        for call in self.calls {
            new_indices.push(region.calls.len());
            if call.seconds >= LEAST_CALL * region.work_seconds {
                region.calls.push(Call { caller: call.caller.map(|caller| new_indices[caller]), ..call });
            }
        }
    }
}

/// Moves each barrier's waiting to the directive of the loop that causes it. gcc gives the barrier after a static loop
/// the line of that loop's last statement, and no compiler has a barrier of its own for a loop that ends its region.
fn place_waits(run: &Run, process: &mut Process, region: &Place, loops: &BTreeMap<Place, Lanes>) {
    let is_barrier = |wait: &&mut super::model::Wait| wait.region == *region && wait.kind == WaitKind::Barrier;
    let (mut unplaced, mut free) = (Vec::new(), loops.clone());
    for wait in process.waits.iter_mut().filter(is_barrier) {
        match loop_around(run, &wait.place, region).filter(|found| wait.place != *region || found == region) {
            Some(found) => {
                free.remove(&found);
                (wait.place, wait.is_for_first_thread) = (found, false);
            }
            None if free.remove(&wait.place).is_none() => unplaced.push(wait),
            None => (),
        }
    }
    for wait in unplaced {
        let is_before = |(place, _): &(&Place, &Lanes)| {
            wait.place == *region || place.file != wait.place.file || place.line < wait.place.line
        };
        let worst = free.iter().filter(is_before).max_by(|a, b| unevenness(a.1).total_cmp(&unevenness(b.1)));
        if let Some((place, _)) =
            worst.filter(|(_, times)| wait.uneven_seconds > 0.0 && unevenness(times) > 0.5 * wait.uneven_seconds)
        {
            (wait.place, wait.is_for_first_thread) = (place.clone(), false);
            free.remove(&wait.place);
        }
    }
}

fn loop_row(process: &Process, region: &Region, place: Place, times: &Lanes) -> Loop {
    let seconds: f64 = times.values().sum();
    let barriers = process.waits.iter().filter(|wait| wait.region == region.place && wait.place == place);
    // Different teams may have run it, and their threads do not wait for each other.
    let sampled = || if times.len() as u64 > region.threads { 0.0 } else { unevenness(times) };
    let unexcused = 1.0 - process.excused_share();
    let waiting = barriers
        .map(|wait| wait.uneven_seconds.max(wait.seconds * unexcused))
        .reduce(|sum, seconds| sum + seconds)
        .unwrap_or_else(sampled);
    Loop { place, seconds, imbalance: waiting / (waiting + seconds).max(f64::MIN_POSITIVE) }
}

/// The CPU time of each function of the machine's, as sampled.
fn all_functions(run: &Run) -> Vec<Function> {
    let mut functions = Functions::default();
    for (stack, weight) in run.samples.stacks.iter().filter(|(stack, _)| stack.tells_code() && !stack.is_blocked) {
        let frames: Vec<_> = stack.native.iter().map(|&address| run.frames(address)).collect();
        let leaf = frames.first().and_then(|leaf| {
            leaf.iter()
                .rfind(|frame| frame.owner == Owner::User || leaf.last().is_some_and(|it| it.owner != Owner::Runtime))
        });
        functions.add(
            leaf.filter(|_| !is_in_runtime(&frames)).map_or_else(runtime_function, function),
            seconds(weight.nanos()),
        );
    }
    functions.rows()
}

/// Fills in what the samples tell of the code of a process whose regions and waits are known.
pub fn describe(run: &Run, sites: &[(usize, Site)], process: &mut Process) {
    // For each region and lane, the nanoseconds of work that were measured, and those that were sampled.
    let mut totals = BTreeMap::<Place, BTreeMap<usize, [u64; 2]>>::new();
    for (lane, site) in sites.iter().filter(|(_, site)| matches!(site.key.kind(), Kind::Work | Kind::Task)) {
        totals.entry(run.place(site.key.region)).or_default().entry(*lane).or_default()[0] += site.net_nanos;
    }
    let in_regions = run.samples.stacks.iter().filter(|(stack, _)| stack.tells_code() && stack.mark.region != 0);
    let samples: Vec<_> =
        in_regions.filter_map(|(stack, weight)| Some((stack, weight, Work::of(run, stack)?))).collect();
    for (stack, weight, _) in &samples {
        let lanes = totals.entry(run.place(stack.mark.region)).or_default();
        weight.lanes.iter().for_each(|(&lane, nanos)| lanes.entry(lane).or_default()[1] += nanos);
    }
    let mut regions = BTreeMap::<Place, Sums>::new();
    for (stack, weight, work) in &samples {
        let region = run.place(stack.mark.region);
        let share = |(&lane, &nanos): (&usize, &u64)| {
            let [measured, sampled] = totals[&region][&lane];
            (lane, seconds(measured) * nanos as f64 / sampled.max(1) as f64)
        };
        let lanes = weight.lanes.iter().map(share).collect();
        let sums = regions.entry(region).or_default();
        sums.samples += weight.count;
        sums.add(run, stack, work, lanes);
    }
    for index in 0..process.regions.len() {
        let place = process.regions[index].place.clone();
        let mut sums = regions.remove(&place).unwrap_or_default();
        let mut loops = std::mem::take(&mut sums.loops);
        for times in loops.values_mut() {
            totals[&place].keys().for_each(|&lane| _ = times.entry(lane).or_default());
        }
        place_waits(run, process, &place, &loops);
        // Without the tool, the work before each barrier is known only from the samples of its loop.
        for wait in process.waits.iter_mut().filter(|wait| run.path.is_none() && wait.region == place) {
            if let Some(times) = loops.get(&wait.place).filter(|_| wait.place != place) {
                wait.uneven_seconds = unevenness(times).min(wait.seconds);
            }
        }
        let rows = loops.into_iter().map(|(place, times)| loop_row(process, &process.regions[index], place, &times));
        process.regions[index].loops = longest_first(rows, |row| row.seconds);
        sums.fill(&mut process.regions[index]);
    }
    process.functions = all_functions(run);
}
