//! The guide to a process without the tool. The runtime's records say what each thread does at one moment, and the
//! time since the last look is booked to that, as the tool would have.

use super::held::scheduled;
use super::space::Space;
use crate::inspect::image::Image;
use bytemuck::Zeroable;
use ferromp_profiler::recording::{Header, Key, Kind, Lane, OUTLINED, Recording, Site, Span, Thread, now};
use ferromp_profiler::trail::{Doing, Mark, SERIAL};
use omp_sys::layout::{LAYOUT_SYMBOL, ROOT_SYMBOL};
use omp_sys::switching::RUNTIME;
use ompd::{Memory, Runtime, State, TaskFlags};
use std::collections::HashMap;
use std::ffi::CStr;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

struct Live {
    memory: File,
    symbols: [(&'static CStr, Option<u64>); 2],
}

impl Memory for Live {
    fn symbol(&self, name: &CStr) -> Option<u64> {
        self.symbols.iter().find(|symbol| symbol.0 == name)?.1
    }

    fn read(&self, address: u64, bytes: &mut [u8]) -> bool {
        self.memory.read_exact_at(bytes, address).is_ok()
    }
}

fn open_runtime(pid: u32) -> anyhow::Result<Runtime<Live>> {
    let mut image = Image::live(pid)?;
    // Searching the symbols of all of a large program's libraries would take seconds.
    let is_runtime = |path: &Path| path.ends_with(RUNTIME);
    if image.symbols.mappings.iter().any(|mapping| is_runtime(&mapping.path)) {
        image.symbols.mappings.retain(|mapping| is_runtime(&mapping.path));
    }
    let symbols = [LAYOUT_SYMBOL, ROOT_SYMBOL].map(|name| (name, (&image).symbol(name)));
    Ok(Runtime::open(Live { memory: File::open(format!("/proc/{pid}/mem"))?, symbols })?)
}

/// Says why, if a process's records cannot be read.
pub fn can_read(pid: u32) -> anyhow::Result<()> {
    open_runtime(pid).map(drop)
}

#[derive(Clone)]
struct Sums {
    lane: Box<Lane>,
    sites: HashMap<Key, u64>,
}

/// What the looks have added up to.
#[derive(Clone, Default)]
pub struct Tally {
    lanes: Vec<Sums>,
    /// How often each return address was seen to have forked each region.
    forks: HashMap<u64, HashMap<u64, u64>>,
    began: u64,
    looked_at: u64,
    cores: u32,
}

impl Tally {
    /// Gives the time from which it counts.
    pub fn begin(&mut self) -> u64 {
        self.began = now();
        self.looked_at = self.began;
        self.lanes.iter_mut().for_each(|sums| sums.lane.timeline.origin = self.began);
        self.began
    }

    /// The region of each fork's return address. The commonest counts, because records change while they are read.
    pub fn forks(&self) -> HashMap<u64, u64> {
        let commonest = |regions: &HashMap<u64, u64>| regions.iter().max_by_key(|it| it.1).map(|it| *it.0);
        self.forks.iter().filter_map(|(&address, regions)| Some((address, commonest(regions)?))).collect()
    }

    /// It counts nothing, and knows waits for a processor only for each thread as a whole.
    pub fn recording(&self, pid: u32) -> Recording {
        let thread = |Sums { lane, sites }: &Sums| {
            let booked =
                sites.iter().filter(|(key, _)| key.kind() != Kind::Region).map(|(_, nanos)| nanos).sum::<u64>();
            let net_share = 1.0 - (lane.usage.runnable_nanos as f64 / booked.max(1) as f64).min(1.0);
            let site =
                |(&key, &nanos)| Site { key, nanos, net_nanos: (nanos as f64 * net_share) as u64, count: 0, extra: 0 };
            Thread { lane: lane.clone(), sites: sites.iter().map(site).collect() }
        };
        let header = Header { pid: pid.into(), began: self.began, cores: self.cores, ..Header::zeroed() };
        Recording { header, threads: self.lanes.iter().map(thread).collect() }
    }
}

/// One thread at one look.
#[derive(Default)]
struct Look {
    key: Key,
    /// The regions that it leads, innermost first.
    led: Vec<Key>,
    /// The return address of the fork of each.
    forks: Vec<u64>,
    /// Its number, and its team's size.
    seat: (u32, u32),
}

pub struct Seen {
    pub id: u32,
    pub pthread: Option<u64>,
    /// Between regions it keeps the last one, for samples whose stacks show that they are in some region.
    pub mark: Mark,
    scheduled: Option<[u64; 2]>,
}

pub struct Polled {
    runtime: Runtime<Live>,
    /// The process's, in `/proc`.
    folder: PathBuf,
    /// By lane. The first is the process's first thread.
    pub threads: Vec<Seen>,
}

impl Polled {
    pub fn open(pid: u32) -> Option<(Self, Tally)> {
        let (runtime, folder) = (open_runtime(pid).ok()?, format!("/proc/{pid}").into());
        let mut tally = Tally { cores: runtime.processors().unwrap_or(0), ..Tally::default() };
        let mut polled = Self { runtime, folder, threads: Vec::new() };
        polled.lane_of(pid, &mut tally);
        polled.threads[0].mark = Mark::START;
        Some((polled, tally))
    }

    fn lane_of(&mut self, id: u32, tally: &mut Tally) -> usize {
        self.threads.iter().position(|thread| thread.id == id).unwrap_or_else(|| {
            let mut lane = Box::new(Lane::zeroed());
            (lane.timeline.origin, lane.timeline.shift) = (tally.began, 14);
            let allowed = &mut lane.usage.allowed;
            // SAFETY: the kernel writes no more than the mask's size.
            unsafe { libc::sched_getaffinity(id as i32, size_of_val(allowed), allowed.as_mut_ptr().cast()) };
            tally.lanes.push(Sums { lane, sites: HashMap::new() });
            self.threads.push(Seen { id, pthread: None, mark: Mark::default(), scheduled: None });
            self.threads.len() - 1
        })
    }

    fn region(&self, team: ompd::Team, space: &Space) -> ompd::Result<u64> {
        let function = self.runtime.task_function(self.runtime.implicit_task(team, 0)?);
        let outlined = function.map(|function| space.lasting(function) | OUTLINED);
        outlined.or_else(|_| Ok(space.lasting(self.runtime.team_return_address(team)?)))
    }

    fn look_at(&self, thread: ompd::Thread, space: &Space) -> ompd::Result<Look> {
        let (runtime, mut look) = (&self.runtime, Look::default());
        let (activity, tasks) = (runtime.activity(thread)?, runtime.task_stack(thread)?);
        for (depth, &task) in tasks.iter().enumerate() {
            let team = runtime.team_of(task)?;
            if runtime.level(team)? == 0 {
                break;
            }
            let (region, is_explicit) =
                (self.region(team, space)?, runtime.task_flags(task)?.contains(TaskFlags::EXPLICIT));
            let (number, size) = (runtime.thread_number(task)?, runtime.team_size(team)?);
            if !is_explicit && number == 0 {
                look.led.push(Key::new(Kind::Region, region, region, size.into()));
                look.forks.push(space.lasting(runtime.team_return_address(team)?));
            }
            if depth > 0 {
                continue;
            }
            let call = if activity.return_address == 0 { region } else { space.lasting(activity.return_address) };
            use State::*;
            let (kind, code) = match activity.state {
                WaitBarrierImplicitParallel => (Kind::Barrier, region),
                WaitBarrier | WaitBarrierImplicit | WaitBarrierImplicitWorkshare => (Kind::Barrier, call),
                WaitBarrierExplicit | WaitBarrierImplementation | WaitBarrierTeams => (Kind::Barrier, call),
                WaitTaskwait | WaitTaskgroup => (Kind::TaskWait, call),
                WaitMutex | WaitLock | WaitCritical | WaitAtomic | WaitOrdered => (Kind::LockWait, call),
                _ if is_explicit => {
                    (Kind::Task, runtime.task_function(task).map_or(0, |it| space.lasting(it) | OUTLINED))
                }
                _ => (Kind::Work, region),
            };
            (look.key, look.seat) = (Key::new(kind, code, region, 0), (number, size));
        }
        Ok(look)
    }

    /// `ids` turns the process's own ids for its threads into ours, which differ in a container.
    pub fn look(&mut self, time: u64, space: &Space, ids: impl Fn(u64) -> Option<u32>, tally: &mut Tally) {
        let Ok(threads) = self.runtime.threads() else { return };
        // The first thread may have yet to use OpenMP.
        let mut looks = HashMap::from([(0, Look::default())]);
        for thread in threads {
            let Some(id) = self.runtime.kernel_id(thread).ok().and_then(&ids) else { continue };
            let lane = self.lane_of(id, tally);
            self.threads[lane].pthread = self.runtime.pthread(thread).ok();
            // The records may change while they are read.
            looks.extend((0..3).find_map(|_| self.look_at(thread, space).ok()).map(|look| (lane, look)));
        }
        let start = std::mem::replace(&mut tally.looked_at, time);
        for (number, mut look) in looks {
            if number == 0 && look.key.kind() == Kind::Idle {
                look.key = Key::new(Kind::Serial, 0, 0, 0);
            }
            for (&address, key) in look.forks.iter().zip(&look.led) {
                *tally.forks.entry(address).or_default().entry(key.region).or_default() += 1;
            }
            self.book(number, &look, Span { key: look.key, start, end: time }, &mut tally.lanes[number]);
        }
    }

    fn book(&mut self, number: usize, look: &Look, span: Span, Sums { lane, sites }: &mut Sums) {
        let seen = &mut self.threads[number];
        for &key in look.led.iter().chain([&look.key]).filter(|key| key.kind() != Kind::Idle) {
            *sites.entry(key).or_default() += span.end - span.start;
        }
        lane.timeline.add(span);
        if look.seat.1 >= lane.largest_team {
            (lane.thread_number, lane.largest_team) = look.seat;
        }
        let now = scheduled(&self.folder.join(format!("task/{}", seen.id)));
        if let Some((now, before)) = now.zip(std::mem::replace(&mut seen.scheduled, now)) {
            lane.usage.cpu_nanos += now[0].saturating_sub(before[0]);
            lane.usage.runnable_nanos += now[1].saturating_sub(before[1]);
        }
        let doing = match look.key.kind() {
            Kind::Idle => Doing::Nothing,
            Kind::Serial => Doing::Serial,
            Kind::Work | Kind::Task => Doing::Work,
            _ => Doing::Waiting,
        };
        let context = look.led.last().map_or(if number == 0 { SERIAL } else { 0 }, |outermost| outermost.code);
        let region = if look.key.region == 0 { seen.mark.region } else { look.key.region };
        seen.mark = Mark { doing, context, region, construct: 0 };
    }

    /// How many threads worked in a region at the last look.
    pub fn working(&self, region: u64) -> u64 {
        self.threads.iter().filter(|seen| (seen.mark.region, seen.mark.doing) == (region, Doing::Work)).count() as u64
    }
}
