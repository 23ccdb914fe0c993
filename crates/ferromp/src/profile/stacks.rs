//! From sampled stacks to callers, serial activities and the call tree.
//!
//! The time of each region, and of the serial code after it, is measured exactly. Samples only share it out.

use super::model::{Activity, ActivityKind, Call, Caller, Process, Region, WaitKind, longest_first, seconds};
use super::run::Run;
use super::sampler::{Origin, Stack, Weight, is_python};
use crate::symbols::{self, Owner, Place};
use ferromp_profiler::recording::{Kind, Site, within};
use ferromp_profiler::trail::{Doing, SERIAL};
use std::collections::{BTreeMap, HashMap};

const INSTALLED_PYTHON: [&str; 5] = ["/site-packages/", "/dist-packages/", "/lib/python", "/lib64/python", "<frozen "];
/// The leaves of a deeper stack count as their caller.
const DEEPEST_CALL: usize = 64;
/// With fewer samples a caller's own imbalance is not told.
const LEAST_SAMPLES: u64 = 5;

struct Frame {
    place: Place,
    is_users: bool,
    /// Whether its name tells a reader anything.
    is_named: bool,
    is_in_glibc: bool,
}

fn is_mpi(module: &str) -> bool {
    ["libmpi", "libopen-pal"].iter().any(|name| module.starts_with(name))
}

/// The frame to show for a stack whose innermost frame is first.
fn telling(frames: &[Frame]) -> Option<usize> {
    frames.iter().position(|frame| frame.is_users).or_else(|| frames.iter().position(|frame| frame.is_named))
}

#[derive(Default)]
struct CallerSums {
    seconds: f64,
    /// The samples at which the threads at work were counted.
    counted: Weight,
}

/// A construct that has lines of its own. gcc can give a `single` the place of its region.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Body {
    Single(Place),
    Region(Place),
}

struct Sums<'a> {
    run: &'a Run,
    has_python_frames: bool,
    callers: BTreeMap<Place, BTreeMap<(Place, bool), CallerSums>>,
    activities: BTreeMap<(ActivityKind, Place, Option<String>, Option<Place>), f64>,
    /// The time of each line of each `single`, and the first thread's in each line of each region.
    lines: BTreeMap<Body, BTreeMap<Place, u64>>,
    calls: Vec<Call>,
    call_indices: HashMap<(Option<usize>, Place), usize>,
}

impl Sums<'_> {
    /// Innermost first, as far as the interpreter, whose own frames say more.
    fn native_frames(&self, stack: &Stack) -> Vec<symbols::Frame> {
        let mut frames: Vec<_> = stack.native.iter().flat_map(|&address| self.run.frames(address).to_vec()).collect();
        frames.retain(|frame| !frame.module.is_empty());
        let interpreter = frames.iter().position(|frame| is_python(&frame.module)).filter(|_| !stack.python.is_empty());
        frames.truncate(interpreter.unwrap_or(usize::MAX));
        frames
    }

    fn with_python(native: Vec<symbols::Frame>, stack: &Stack) -> Vec<Frame> {
        let native = native.into_iter().map(|frame| {
            let (is_in_glibc, symbols::Frame { mut place, module, owner }) = (frame.is_in_glibc(), frame);
            let is_named = place.function != module;
            // Without lines, all of a function is one place.
            place.offset = place.offset.map(|offset| if is_named { 0 } else { offset });
            // Under Python, native code is what the user's line calls, whoever built it.
            let is_users = owner == Owner::User && place.line.is_some() && stack.python.is_empty();
            Frame { is_users, is_named, is_in_glibc, place }
        });
        let python = stack.python.iter().map(|place| {
            let is_installed = |file: &String| INSTALLED_PYTHON.iter().any(|part| file.contains(part));
            // A comprehension belongs to the line around it, and a decorator's wrapper says nothing.
            let is_named = !["<genexpr>", "comp>", "wrapper"].iter().any(|end| place.function.ends_with(end));
            Frame {
                place: place.clone(),
                is_users: is_named && !place.file.as_ref().is_some_and(is_installed),
                is_named,
                is_in_glibc: false,
            }
        });
        native.chain(python).collect()
    }

    fn add_parallel(&mut self, stack: &Stack, weight: &Weight, seconds: f64) {
        let (region, mut native) = (self.run.place(stack.mark.context), self.native_frames(stack));
        let is_users = self.run.is_users(stack.mark.context);
        // What the runtime called is inside the region. If the walk never got out of that, no frame is a caller.
        let outside = native.iter().rposition(|frame| frame.owner == Owner::Runtime).map_or(native.len(), |it| it + 1);
        let mut frames = Self::with_python(native.split_off(outside), stack);
        if frames.first().is_some_and(|frame| region.function.starts_with(&frame.place.function)) {
            frames.remove(0);
        }
        // glibc only starts `main` and threads.
        let is_worth_naming = |caller: &&Frame| caller.is_users || !is_users && !caller.is_in_glibc;
        if let Some(caller) = telling(&frames).map(|index| &frames[index]).filter(is_worth_naming) {
            let callers = self.callers.entry(region.clone()).or_default();
            let sums = callers.entry((caller.place.clone(), caller.is_users)).or_default();
            sums.seconds += seconds;
            if stack.origin != Origin::Post && stack.mark.region == stack.mark.context {
                sums.counted.add(weight);
            }
        }
        frames.insert(0, Frame { place: region, is_users, is_named: true, is_in_glibc: false });
        self.add_calls(&frames, seconds, seconds);
    }

    fn add_serial(&mut self, stack: &Stack, seconds: f64) {
        let native = self.native_frames(stack);
        // The cost of the measuring is not the program's, nor is that of starting a team's threads.
        let is_forking = |it: &symbols::Frame| ["fork", "parallel"].iter().any(|word| it.place.function.contains(word));
        if native.iter().any(|it| it.module == "libferromp_profiler.so" || it.owner == Owner::Runtime && is_forking(it))
        {
            return;
        }
        let is_import = |place: &Place| place.file.as_ref().is_some_and(|file| file.starts_with("<frozen importlib"));
        // Python is without frames only in its start and its end, and the loader is outermost only before `main`.
        let is_outside_python =
            stack.origin == Origin::Python || self.has_python_frames && native.iter().any(|it| is_python(&it.module));
        let is_starting = is_outside_python && stack.python.is_empty()
            || native.last().is_none_or(|it| it.module.starts_with("ld-")) && stack.python.is_empty();
        let kind = if native.iter().any(|frame| is_mpi(&frame.module)) {
            ActivityKind::Mpi
        } else if stack.python.iter().any(is_import) {
            ActivityKind::Importing
        } else if stack.is_blocked {
            ActivityKind::Blocked
        } else if is_starting {
            ActivityKind::Starting
        } else {
            ActivityKind::Computing
        };
        let frames = if kind == ActivityKind::Starting { Vec::new() } else { Self::with_python(native, stack) };
        let shown = telling(&frames).unwrap_or(0);
        let place = frames.get(shown).map(|frame| frame.place.clone()).unwrap_or_default();
        let callee = frames[..shown].iter().rfind(|frame| frame.is_named && kind != ActivityKind::Importing);
        let after = Some(stack.mark.context & !SERIAL).filter(|&code| code != 0).map(|code| self.run.place(code));
        *self.activities.entry((kind, place, callee.map(|it| it.place.function.clone()), after)).or_default() +=
            seconds;
        self.add_calls(&frames, seconds, 0.0);
    }

    /// Books a sample to its line in the body of the construct at `code`.
    fn add_line(&mut self, body: fn(Place) -> Body, code: u64, stack: &Stack, nanos: u64) {
        let construct = self.run.place(code);
        let is_body = |place: &Place| place.line.is_some() && place.function == construct.function;
        if let Some(line) = self.native_frames(stack).into_iter().map(|frame| frame.place).find(is_body) {
            *self.lines.entry(body(construct)).or_default().entry(line).or_default() += nanos;
        }
    }

    fn add_calls(&mut self, frames: &[Frame], seconds: f64, parallel_seconds: f64) {
        let mut caller = None;
        for Frame { place, is_users, .. } in frames.iter().rev().take(DEEPEST_CALL) {
            let index = *self.call_indices.entry((caller, place.clone())).or_insert(self.calls.len());
            if index == self.calls.len() {
                let (place, is_users) = (place.clone(), *is_users);
                self.calls.push(Call { caller, place, is_users, seconds: 0.0, parallel_seconds: 0.0 });
            }
            self.calls[index].seconds += seconds;
            self.calls[index].parallel_seconds += parallel_seconds;
            caller = Some(index);
        }
    }
}

/// Fills in what the samples tell of a process whose regions are known.
pub fn describe(run: &Run, sites: &[(usize, Site)], process: &mut Process) {
    let (mut measured, mut sampled) = (HashMap::<u64, u64>::new(), HashMap::<u64, u64>::new());
    for (_, site) in sites {
        if site.key.kind() == Kind::Region {
            *measured.entry(site.key.code).or_default() += site.nanos;
        } else if site.key.kind() == Kind::Serial {
            *measured.entry(SERIAL | site.key.other).or_default() += site.net_nanos;
        }
    }
    let of_leaders = || run.samples.stacks.iter().filter(|(stack, _)| stack.tells_callers());
    for (stack, weight) in of_leaders() {
        *sampled.entry(stack.mark.context).or_default() += weight.nanos();
    }
    let (callers, activities, lines, calls, call_indices) = Default::default();
    let has_python_frames = run.samples.stacks.keys().any(|stack| !stack.python.is_empty());
    let mut sums = Sums { run, has_python_frames, callers, activities, lines, calls, call_indices };
    for (stack, weight) in of_leaders() {
        let share = weight.nanos() as f64 / sampled[&stack.mark.context].max(1) as f64;
        let time = share * seconds(measured.get(&stack.mark.context).copied().unwrap_or(0));
        if stack.mark.context & SERIAL == 0 {
            sums.add_parallel(stack, weight, time)
        } else {
            sums.add_serial(stack, time)
        }
    }
    for (stack, weight) in run.samples.stacks.iter().filter(|(stack, _)| stack.tells_code()) {
        if stack.mark.doing == Doing::Single {
            sums.add_line(Body::Single, within(stack.mark.region, stack.mark.construct), stack, weight.nanos());
        }
        if stack.mark.context == stack.mark.region && stack.mark.region != 0 {
            sums.add_line(Body::Region, stack.mark.region, stack, weight.nanos());
        }
    }

    for wait in &mut process.waits {
        // A region's samples show the lines before one barrier only if those are most of its time.
        let is_most_of = |region: &Region| {
            region.place == wait.region && wait.seconds > 0.5 * region.seconds * (region.threads as f64 - 1.0)
        };
        let lines = if wait.kind == WaitKind::Single {
            sums.lines.get(&Body::Single(wait.place.clone()))
        } else {
            let is_for_first_thread = wait.is_for_first_thread && process.regions.iter().any(is_most_of);
            sums.lines.get(&Body::Region(wait.region.clone())).filter(|_| is_for_first_thread)
        };
        wait.longest_line = lines.and_then(|lines| lines.iter().max_by_key(|line| line.1)).map(|line| line.0.clone());
    }
    for region in &mut process.regions {
        let callers = sums.callers.remove(&region.place).unwrap_or_default().into_iter();
        let callers = callers.map(|((place, is_users), CallerSums { seconds, counted })| {
            let at_work = counted.working_nanos as f64 / (counted.nanos() * region.threads).max(1) as f64;
            Caller {
                place,
                is_users,
                seconds,
                imbalance: (counted.count >= LEAST_SAMPLES).then(|| (1.0 - at_work).max(0.0)),
            }
        });
        region.callers = longest_first(callers, |caller| caller.seconds);
    }
    let activity = |((kind, place, callee, after), seconds)| Activity { kind, place, callee, after, seconds };
    process.activities = longest_first(sums.activities.into_iter().map(activity), |activity| activity.seconds);
    process.calls = sums.calls;
}
