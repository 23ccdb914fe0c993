//! From a recording to a profile: sums over threads, by source line.

use super::graph::{Part, Summary, clause_name};
use super::inside::unevenness;
use super::model::*;
use super::run::Run;
use super::{findings, inside, job, sharing, singles, stacks, timeline};
use crate::symbols::Place;
use ferromp_profiler::recording::{self, Key, Kind, OUTLINED, Site, within};
use std::collections::BTreeMap;

/// The tool's cost, in readings of the clock: for an event that it times, one that it only counts, and a query of the
/// scheduler.
const COSTS: [f64; 3] = [2.0, 0.2, 200.0];
/// Threads that do less than this share of the work before a barrier have had none of their own.
const NO_SHARE: f64 = 0.01;
const NO_LINES: &str = "The program has no source lines. Compile it with -g, and do not strip it, to see them; that does not \
                        make it slower.";

#[derive(Default)]
struct LockSums {
    row: Lock,
    /// The waiting that each holder caused.
    blame: BTreeMap<Place, u64>,
}

#[derive(Default)]
struct WaitSums {
    row: Wait,
    /// Each lane's work before it.
    work: BTreeMap<usize, f64>,
    /// Whether it is known to end a worksharing construct.
    ends_construct: bool,
}

impl WaitSums {
    /// `leaders` are the lanes that have forked its region.
    fn finish(self, threads: u64, leaders: &[usize]) -> Wait {
        let uneven = match self.row.kind {
            WaitKind::Single => self.work.values().sum::<f64>() * (threads as f64 - 1.0),
            // Different teams may have run it, and their threads do not wait for each other.
            _ if self.work.len() as u64 > threads => 0.0,
            _ => unevenness(&self.work),
        };
        // gcc makes no call for `master` or `masked`, so they are told by their effect.
        let all: f64 = self.work.values().sum();
        let others: f64 = self.work.iter().filter(|(lane, _)| !leaders.contains(lane)).map(|(_, time)| time).sum();
        let is_for_first_thread =
            self.row.kind == WaitKind::Barrier && !self.ends_construct && threads > 1 && others < NO_SHARE * all;
        Wait { uneven_seconds: uneven.clamp(0.0, self.row.seconds), is_for_first_thread, ..self.row }
    }
}

/// gcc gives the barrier after a loop the line of the last code in that, which may be inlined from elsewhere.
fn barrier_place(run: &Run, code: u64) -> Place {
    let frames = run.frames(code.saturating_sub(1));
    let in_loop = frames.iter().find(|frame| code & OUTLINED == 0 && run.sources.loop_around(&frame.place).is_some());
    in_loop.map_or_else(|| run.place(code), |frame| frame.place.clone())
}

#[derive(Default)]
struct Sums {
    /// The seconds that one reading of the clock takes.
    reading: f64,
    regions: BTreeMap<Place, Region>,
    serial: BTreeMap<(Option<Place>, Option<Place>), Serial>,
    waits: BTreeMap<(Place, Place, WaitKind), WaitSums>,
    locks: BTreeMap<(Place, Place), LockSums>,
    tasks: BTreeMap<(Place, Place), Task>,
    /// For each region, its threads' time and the part of that at barriers.
    thread_time: BTreeMap<Place, (f64, f64)>,
    work: BTreeMap<Place, f64>,
    /// For each region, the lanes that have forked it.
    leaders: BTreeMap<Place, Vec<usize>>,
    /// For each region, how long each lane slept in its code.
    sleep: BTreeMap<Place, BTreeMap<usize, f64>>,
}

impl Sums {
    fn add(&mut self, run: &Run, lane: usize, site: Site) {
        let (Key { code, other, .. }, kind, time) = (site.key, site.key.kind(), seconds(site.nanos));
        let (place, region) = (run.place(code), run.place(site.key.region));
        if !matches!(kind, Kind::Serial | Kind::Region | Kind::LockHeld) {
            let (all, at_barriers) = self.thread_time.entry(region.clone()).or_default();
            *all += time;
            *at_barriers += if matches!(kind, Kind::Barrier | Kind::BarrierAfterSingle) { time } else { 0.0 };
        }
        if matches!(kind, Kind::Work | Kind::Task) {
            *self.work.entry(region.clone()).or_default() += seconds(site.net_nanos);
            *self.sleep.entry(region.clone()).or_default().entry(lane).or_default() += seconds(site.extra);
        }
        let ended = || if other == 0 { place.clone() } else { run.place(other) };
        match kind {
            Kind::Idle | Kind::Work => (),
            Kind::Region => {
                self.leaders.entry(place.clone()).or_default().push(lane);
                let row = self.regions.entry(place.clone()).or_default();
                row.alone_seconds += seconds(site.extra);
                (row.place, row.in_library, row.threads) = (place, !run.is_users(code), row.threads.max(other));
                (row.count, row.seconds) = (row.count + site.count, row.seconds + time);
            }
            Kind::Serial => {
                let (after, before) = ((other != 0).then(ended), (code != 0).then(|| place.clone()));
                let row = self.serial.entry((after.clone(), before.clone())).or_default();
                *row = Serial { after, before, seconds: row.seconds + time };
            }
            Kind::Task => {
                let row = self.tasks.entry((place.clone(), region.clone())).or_default();
                *row = Task {
                    place,
                    region,
                    count: row.count + site.count,
                    seconds: row.seconds + seconds(site.net_nanos),
                };
            }
            Kind::Barrier => self.add_wait(
                barrier_place(run, if other == 0 { code } else { other }),
                region,
                WaitKind::Barrier,
                lane,
                site,
            ),
            Kind::BarrierAfterSingle => self.add_wait(ended(), region, WaitKind::Single, lane, site),
            Kind::TaskWait => self.add_wait(place, region, WaitKind::Taskwait, lane, site),
            Kind::LockWait | Kind::LockHeld => {
                let LockSums { row, blame } = self.locks.entry((place.clone(), region.clone())).or_default();
                (row.place, row.region) = (place, region);
                if kind == Kind::LockHeld {
                    row.count += site.count;
                    // A hold with nothing in it still measures as long as a timed event takes.
                    let each = seconds(site.net_nanos) / site.extra.max(1) as f64 - COSTS[0] * self.reading;
                    row.held_seconds += each.max(0.0) * site.count as f64;
                } else {
                    (row.contended, row.wait_seconds) = (row.contended + site.count, row.wait_seconds + time);
                    *blame.entry(run.place(other)).or_default() += site.nanos;
                }
            }
        }
    }

    fn add_wait(&mut self, place: Place, region: Place, kind: WaitKind, lane: usize, site: Site) {
        let WaitSums { row, work, ends_construct } =
            self.waits.entry((place.clone(), region.clone(), kind)).or_default();
        *ends_construct |= site.key.other != 0;
        (row.place, row.region, row.kind) = (place, region, kind);
        (row.count, row.seconds) = (row.count + site.count, row.seconds + seconds(site.nanos));
        *work.entry(lane).or_default() += seconds(site.extra);
    }
}

fn cores(run: &Run, sites: &[(usize, Site)]) -> Cores {
    let serial = sites.iter().filter(|(_, site)| site.key.kind() == Kind::Serial);
    let usages = || run.recording.lanes().map(|lane| &lane.usage);
    let is_allowed = |&cpu: &u32| usages().any(|usage| usage.allowed[cpu as usize / 64] >> (cpu % 64) & 1 == 1);
    let allowed: Vec<_> = (0..1024).filter(is_allowed).collect();
    // After `exec`, the kernel's sums are those of the earlier program too.
    let (header, before_tool) = (run.recording.header, |nanos: u64| nanos.min(run.nanos_before_tool()));
    Cores {
        quota: Some(run.recording.header.cores).filter(|&cores| (1..allowed.len() as u32).contains(&cores)),
        allowed,
        cpu_seconds: seconds(usages().map(|usage| usage.cpu_nanos).sum::<u64>() + before_tool(header.cpu_before)),
        runnable_seconds: seconds(
            usages().map(|usage| usage.runnable_nanos).sum::<u64>() + before_tool(header.runnable_before),
        ),
        serial_runnable_seconds: seconds(serial.map(|(_, site)| site.nanos.saturating_sub(site.net_nanos)).sum()),
    }
}

fn time_a_reading() -> f64 {
    // The least of some trials, as any one may be interrupted.
    let trial = |_| {
        let began = recording::now();
        (0..100).fold(began, |_, _| recording::now()) - began
    };
    seconds((0..5).map(trial).min().unwrap_or(0)) / 100.0
}

fn overhead(run: &Run, sites: &[(usize, Site)], reading: f64) -> f64 {
    let usages = || run.recording.lanes().map(|lane| &lane.usage);
    let counted =
        sites.iter().filter(|(_, site)| matches!(site.key.kind(), Kind::Task | Kind::TaskWait | Kind::LockHeld));
    let counts: [u64; 3] = [
        usages().map(|usage| usage.clock_reads).sum(),
        counted.map(|(_, site)| site.count).sum(),
        usages().map(|usage| usage.queries).sum(),
    ];
    let readings: f64 = counts.into_iter().zip(COSTS).map(|(count, cost)| count as f64 * cost).sum();
    readings * reading + seconds(run.samples.paused_nanos)
}

/// Compilers tell the runtime the same for `out` and `inout`, which in Rust are one.
fn clause_as_written(run: &Run, kind: u32, directive: u64, part: &Part) -> &'static str {
    let (task, function) = (run.place(directive), directive & !OUTLINED);
    if clause_name(kind) != "inout" || task.file.as_ref().is_some_and(|file| file.ends_with(".rs")) {
        return clause_name(kind);
    }
    let name = |variable: &u64| run.symbols.variable(function, variable.wrapping_sub(function & !recording::TAGS));
    let names: Vec<_> = part.variables.iter().take(8).filter_map(name).collect();
    run.sources.writing_clause(&task, &names).unwrap_or("out or inout")
}

fn task_graph(run: &Run, region: u64, summary: &Summary) -> TaskGraph {
    let parts = summary.parts.iter().map(|(&(directive, clause), part)| PathPart {
        place: run.place(if directive == 0 { region } else { within(region, directive) }),
        depend: clause.map(|kind| clause_as_written(run, kind, within(region, directive), part).into()),
        variables: part.variables.len() as u64,
        tasks: part.tasks.len() as u64,
        seconds: seconds(part.nanos),
    });
    TaskGraph {
        region: run.place(region),
        tasks: summary.tasks,
        work_seconds: seconds(summary.work),
        path_seconds: seconds(summary.length.max(1)),
        path: longest_first(parts, |part| part.seconds),
    }
}

pub fn summarize(run: &Run) -> Process {
    let (mut sums, mut sites) = (Sums { reading: time_a_reading(), ..Sums::default() }, run.sites());
    singles::settle(&mut sites);
    sites.iter().for_each(|&(lane, site)| sums.add(run, lane, site));
    let has_one_leader =
        sites.iter().all(|(lane, site)| *lane == 0 || site.key.kind() != Kind::Region || site.extra == 0);
    for (place, region) in &mut sums.regions {
        let time = sums.thread_time.get(place).filter(|time| time.0 > 0.0 && region.threads > 1);
        region.imbalance = time.map_or(0.0, |(all, at_barriers)| at_barriers / all);
        region.work_seconds = sums.work.get(place).copied().unwrap_or(0.0);
        region.uneven_sleep_seconds = sums.sleep.get(place).map_or(0.0, unevenness);
        // A program with several threads of its own may well keep each one's regions to that thread.
        let slept = sums.sleep.get(place).and_then(|lanes| lanes.get(&0)).unwrap_or(&0.0);
        region.alone_seconds = if has_one_leader { (region.alone_seconds - slept).max(0.0) } else { 0.0 };
        region.offered_threads = run.recording.lanes().next().map_or(0, |lane| lane.offered_threads);
    }
    let blamed = |LockSums { row, blame }| {
        let holder = blame.into_iter().max_by_key(|it| it.1).map_or_else(|| row.place.clone(), |it| it.0);
        Lock { holder, ..row }
    };
    // A thread that is its whole team passes barriers, and waits for nobody.
    let has_team = |wait: &WaitSums| {
        wait.row.kind == WaitKind::Taskwait || sums.regions.get(&wait.row.region).is_none_or(|it| it.threads > 1)
    };
    let waits = sums.waits.into_values().filter(has_team).map(|wait| {
        let threads = sums.regions.get(&wait.row.region).map_or(1, |region| region.threads);
        let leaders = sums.leaders.get(&wait.row.region).map_or(&[][..], Vec::as_slice);
        wait.finish(threads, leaders)
    });
    let graphs = run.graphs.regions.iter().map(|(&region, summary)| task_graph(run, region, summary));
    // A process that runs on can book more time while its recording is read.
    let of_first_thread =
        sites.iter().filter(|(lane, site)| *lane == 0 && !matches!(site.key.kind(), Kind::Region | Kind::LockHeld));
    let booked = of_first_thread.map(|(_, site)| site.nanos).sum();
    let (header, elapsed) = (run.recording.header, seconds(run.ended.saturating_sub(run.began).max(booked).max(1)));
    let lacks_lines = sites.iter().any(|(_, site)| site.key.kind() == Kind::Region && run.lacks_lines(site.key.code));
    let mut process = Process {
        pid: header.pid,
        rank: header.rank_plus_one.checked_sub(1),
        ended_in_order: header.ended > 0,
        seconds: elapsed,
        threads: sums.regions.values().map(|region| region.threads).max().unwrap_or(1),
        serial_fraction: (sums.serial.values().fold(0.0, |sum, serial| sum + serial.seconds) / elapsed).min(1.0),
        overhead_seconds: overhead(run, &sites, sums.reading),
        cores: Some(cores(run, &sites)),
        waits: longest_first(waits, |wait| wait.seconds),
        regions: longest_first(sums.regions.into_values(), |region| region.seconds),
        serial: longest_first(sums.serial.into_values(), |serial| serial.seconds),
        locks: longest_first(sums.locks.into_values().map(blamed), |lock| lock.wait_seconds),
        tasks: longest_first(sums.tasks.into_values(), |task| task.seconds),
        task_graphs: longest_first(graphs, |graph| graph.work_seconds),
        role: job::role(&run.samples.command, run.samples.is_fork),
        is_running: run.is_running,
        stopped_seconds: seconds(run.samples.stopped_nanos).min(elapsed),
        is_attached: run.path.is_none(),
        shared_writes: sharing::shared_writes(run),
        notes: run.samples.notes().chain(lacks_lines.then_some(NO_LINES)).map(String::from).collect(),
        ..Process::default()
    };
    inside::describe(run, &sites, &mut process);
    stacks::describe(run, &sites, &mut process);
    process.timelines = timeline::timelines(run, &process.regions);
    process.findings = findings::find(&process);
    process
}
