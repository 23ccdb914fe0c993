//! A profile, as `--json` writes it. Users keep these files: add only fields that have a default.
//! Each format only adds to the one before, so the defaults are the whole migration.
//!
//! Times are in seconds. Those of waits, locks and tasks are summed over the threads.

use crate::symbols::Place;
use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

pub const FORMAT_VERSION: u32 = 3;

pub fn seconds(nanos: u64) -> f64 {
    nanos as f64 / 1e9
}

/// Sorts rows as a profile has them.
pub fn longest_first<T>(rows: impl IntoIterator<Item = T>, seconds: impl Fn(&T) -> f64) -> Vec<T> {
    let mut rows: Vec<_> = rows.into_iter().collect();
    rows.sort_by(|a, b| seconds(b).total_cmp(&seconds(a)));
    rows
}

#[derive(Serialize, Deserialize)]
pub struct Profile {
    pub format_version: u32,
    pub command: Vec<String>,
    pub processes: Vec<Process>,
    /// What no single process shows: imbalance between MPI ranks.
    #[serde(default)]
    pub findings: Vec<Finding>,
}

impl Profile {
    /// Reads this format or any earlier one.
    pub fn parse(json: &[u8]) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            format_version: Option<u64>,
        }
        let version = serde_json::from_slice::<Versioned>(json)?.format_version.context("it is not a profile")?;
        ensure!(
            version <= FORMAT_VERSION.into(),
            "it has format version {version}, and this ferromp reads up to {FORMAT_VERSION}"
        );
        Ok(Self { format_version: FORMAT_VERSION, ..serde_json::from_slice(json)? })
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct Process {
    pub pid: u64,
    /// False if it crashed, was killed or left through `_exit`.
    pub ended_in_order: bool,
    pub seconds: f64,
    /// The size of its largest team.
    pub threads: u64,
    pub serial_fraction: f64,
    pub regions: Vec<Region>,
    pub serial: Vec<Serial>,
    pub waits: Vec<Wait>,
    pub locks: Vec<Lock>,
    pub tasks: Vec<Task>,
    /// The costliest first.
    pub findings: Vec<Finding>,
    pub timelines: Vec<Timeline>,
    /// Its MPI rank.
    #[serde(default)]
    pub rank: Option<u32>,
    /// What the measuring cost, summed over the threads: an estimate.
    #[serde(default)]
    pub overhead_seconds: f64,
    #[serde(default)]
    pub cores: Option<Cores>,
    /// What the serial time was spent in, by samples and without waits for a processor; the longest first.
    #[serde(default)]
    pub activities: Vec<Activity>,
    /// The sampled stacks of the threads that start regions, as a tree. A caller comes before its callees.
    #[serde(default)]
    pub calls: Vec<Call>,
    #[serde(default)]
    pub task_graphs: Vec<TaskGraph>,
    /// What it is to its job, such as `solver` or `joblib worker`.
    #[serde(default)]
    pub role: Option<String>,
    /// Whether it had yet to end when the profile was made.
    #[serde(default)]
    pub is_running: bool,
    /// Whether it was sampled with `--pid`. All times are then from samples, and all counts are 0.
    #[serde(default)]
    pub is_attached: bool,
    /// The sampled CPU time of all its threads, by function. Inlined code counts as the function that it is in.
    #[serde(default)]
    pub functions: Vec<Function>,
    #[serde(default)]
    pub shared_writes: Vec<SharedWrite>,
    /// What the profile lacks, and why.
    #[serde(default)]
    pub notes: Vec<String>,
    /// How long it was stopped or frozen. That is part of its time, its regions' and its waits', but of no work.
    #[serde(default)]
    pub stopped_seconds: f64,
}

impl Process {
    /// Of the time that its threads wanted a processor, the share that they had one.
    pub fn running_share(&self) -> f64 {
        let cores = self.cores.as_ref().filter(|cores| cores.cpu_seconds > 0.0);
        cores.map_or(1.0, |cores| cores.cpu_seconds / (cores.cpu_seconds + cores.runnable_seconds))
    }

    /// The share of its threads' waiting that a lack of processors or a stop may have caused.
    pub fn excused_share(&self) -> f64 {
        let runnable = self.cores.as_ref().map_or(0.0, |cores| cores.runnable_seconds);
        let waits = self.waits.iter().map(|wait| wait.seconds).chain(self.locks.iter().map(|lock| lock.wait_seconds));
        // While one thread has no processor, all the others may wait for it.
        let explained = (runnable + self.stopped_seconds) * (self.threads as f64 - 1.0);
        (explained / waits.sum::<f64>().max(f64::MIN_POSITIVE)).min(1.0)
    }

    /// The serial time that was spent in one way.
    pub fn seconds_in(&self, kind: ActivityKind) -> f64 {
        self.activities.iter().filter(|it| it.kind == kind).fold(0.0, |sum, it| sum + it.seconds)
    }
}

#[derive(Serialize, Deserialize)]
pub struct Function {
    /// Where there is no symbol, the name of the program or library. All of Ferromp is `OpenMP runtime`.
    pub name: String,
    pub module: String,
    pub file: Option<String>,
    /// Without its callees.
    pub seconds: f64,
}

#[derive(Serialize, Deserialize)]
pub struct Line {
    /// The innermost line of the user's own, or else of a library's.
    pub place: Place,
    /// The calls by which it was inlined, innermost first.
    pub inlined_into: Vec<Place>,
    /// The function that was called there, if the time was spent in that.
    pub callee: Option<String>,
    pub seconds: f64,
}

/// A worksharing loop.
#[derive(Serialize, Deserialize)]
pub struct Loop {
    pub place: Place,
    /// Its threads' work.
    pub seconds: f64,
    /// The share of its threads' time that they wait at its barrier, or would if it had one.
    pub imbalance: f64,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Sharing {
    /// Threads change the same bytes with atomic instructions.
    ContendedAtomic,
    /// Threads write different bytes of one cache line.
    FalseSharing,
}

/// A place that writes a cache line while another thread does.
#[derive(Serialize, Deserialize)]
pub struct SharedWrite {
    pub kind: Sharing,
    pub place: Place,
    pub region: Place,
    /// Known if it is static.
    pub variable: Option<String>,
    /// Where the other thread writes, if that is elsewhere.
    pub rival: Option<Place>,
    pub threads: u64,
    /// The CPU time of the samples at that write.
    pub seconds: f64,
}

/// The processors that the threads had.
#[derive(Default, Serialize, Deserialize)]
pub struct Cores {
    /// Those in any thread's affinity mask.
    pub allowed: Vec<u32>,
    /// The control group's quota in whole processors, if that is fewer.
    pub quota: Option<u32>,
    pub cpu_seconds: f64,
    /// Threads were ready to run, and had no processor.
    pub runnable_seconds: f64,
    /// The part of that in serial code.
    pub serial_runnable_seconds: f64,
}

/// A node of a call tree. In a process's tree, a leaf inside a region is that region's directive.
#[derive(Serialize, Deserialize)]
pub struct Call {
    /// An index into `calls`; none for a root.
    pub caller: Option<usize>,
    pub place: Place,
    /// False in libraries, installed packages and code without source lines.
    pub is_users: bool,
    /// With its callees.
    pub seconds: f64,
    /// The part of that in parallel regions.
    pub parallel_seconds: f64,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ActivityKind {
    Computing,
    /// Asleep in the kernel: for input, a child or another thread.
    Blocked,
    Mpi,
    /// Python's `import`.
    Importing,
    /// Loading the program, or Python's start or shutdown. Until format 3, all before the first use of OpenMP.
    Starting,
}

#[derive(Serialize, Deserialize)]
pub struct Activity {
    pub kind: ActivityKind,
    /// The innermost frame of the user's own, or else the innermost with a name.
    pub place: Place,
    /// The function that was called there, if any.
    pub callee: Option<String>,
    /// The region before it.
    pub after: Option<Place>,
    pub seconds: f64,
}

/// The first tasks of a region, as a graph. Times leave out any wait for a processor.
#[derive(Default, Serialize, Deserialize)]
pub struct TaskGraph {
    pub region: Place,
    pub tasks: u64,
    pub work_seconds: f64,
    /// The longest chain. Work divided by this is the most cores that the tasks could use.
    pub path_seconds: f64,
    /// What that chain consists of; the longest first.
    pub path: Vec<PathPart>,
}

#[derive(Serialize, Deserialize)]
pub struct PathPart {
    /// A task, or the region for the code that makes the tasks.
    pub place: Place,
    /// The kind of `depend` clause that put these tasks on the path, such as `inout`; or `out or inout`.
    pub depend: Option<String>,
    /// How many different variables that clause named.
    pub variables: u64,
    pub tasks: u64,
    pub seconds: f64,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Region {
    pub place: Place,
    pub count: u64,
    pub seconds: f64,
    pub threads: u64,
    /// The share of its threads' time that they waited at barriers.
    pub imbalance: f64,
    /// Its time by who called it, by samples; the longest first.
    #[serde(default)]
    pub callers: Vec<Caller>,
    /// Whether its directive is in code that the user has only installed, or that has no lines.
    #[serde(default)]
    pub in_library: bool,
    /// Its threads' time in its code and its tasks, without OpenMP's waits and those for a processor.
    #[serde(default)]
    pub work_seconds: f64,
    /// The waiting that comes of some threads sleeping longer in its code than others.
    #[serde(default)]
    pub uneven_sleep_seconds: f64,
    /// The first thread's computing in long runs that had no other thread, though `offered_threads` were on offer.
    #[serde(default)]
    pub alone_seconds: f64,
    #[serde(default)]
    pub offered_threads: u64,
    /// How many samples fell in its work. The rest share out `work_seconds` by those; each has the longest first.
    #[serde(default)]
    pub samples: u64,
    /// The user's functions count by themselves even where they were inlined.
    #[serde(default)]
    pub functions: Vec<Function>,
    #[serde(default)]
    pub lines: Vec<Line>,
    #[serde(default)]
    pub loops: Vec<Loop>,
    /// The functions that its threads were in, as a tree. A caller comes before its callees.
    #[serde(default)]
    pub calls: Vec<Call>,
}

#[derive(Serialize, Deserialize)]
pub struct Caller {
    /// The innermost frame of the user's own outside the region's function, or else the innermost with a name.
    pub place: Place,
    pub is_users: bool,
    pub seconds: f64,
    /// The share of the team that was not at work in its calls, by samples.
    #[serde(default)]
    pub imbalance: Option<f64>,
}

/// The first thread's time outside regions.
#[derive(Default, Serialize, Deserialize)]
pub struct Serial {
    /// The regions on either side; none at the program's start and end.
    pub after: Option<Place>,
    pub before: Option<Place>,
    pub seconds: f64,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WaitKind {
    #[default]
    Barrier,
    Single,
    Taskwait,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Wait {
    /// The loop or `single` that a barrier ends, where that is known; else the barrier or wait itself.
    pub place: Place,
    pub region: Place,
    pub kind: WaitKind,
    pub count: u64,
    pub seconds: f64,
    /// The waiting that unequal work before it accounts for, even if each thread had a processor.
    #[serde(default)]
    pub uneven_seconds: f64,
    /// Whether the team's first thread did all the work before it, as in a `master` or `masked` construct.
    #[serde(default)]
    pub is_for_first_thread: bool,
    /// For a `single` or the first thread's work, the line that took longest, by samples.
    #[serde(default)]
    pub longest_line: Option<Place>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Lock {
    pub place: Place,
    pub region: Place,
    pub count: u64,
    pub wait_seconds: f64,
    /// Without the holders' waits for a processor. Short holds are sampled.
    pub held_seconds: f64,
    /// Where the lock had been taken by those who caused most of the waiting.
    pub holder: Place,
    /// How many of the `count` times a thread had to wait.
    #[serde(default)]
    pub contended: u64,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Task {
    pub place: Place,
    pub region: Place,
    pub count: u64,
    /// In their own code, without their children's and without waits for a processor.
    pub seconds: f64,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fault {
    Imbalance,
    HotLock,
    FineTasks,
    SerialPart,
    FewTasks,
    ShortRegions,
    TooFewCores,
    DependenceChain,
    RankImbalance,
    Blocking,
    ContendedAtomic,
    FalseSharing,
}

impl Fault {
    /// For these, the saving is only an upper bound.
    pub fn is_sharing(self) -> bool {
        matches!(self, Self::ContendedAtomic | Self::FalseSharing)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Finding {
    pub fault: Fault,
    pub place: Place,
    /// The share of all threads' time that it costs.
    pub cost: f64,
    pub what: String,
    pub advice: String,
    /// How much sooner the program would end with this put right.
    #[serde(default)]
    pub saving_seconds: Option<f64>,
}

#[derive(Serialize, Deserialize)]
pub struct Timeline {
    /// From the start of the process to the first bucket, which may begin a little before that.
    pub start_seconds: f64,
    pub bucket_seconds: f64,
    /// For each bucket, the percentages of serial code, work, tasks, barrier or task waits, and lock waits.
    pub buckets: Vec<[u8; 5]>,
    /// From each of these buckets on, the thread is in that one of the process's `regions`, or in none.
    #[serde(default)]
    pub regions: Vec<(usize, Option<usize>)>,
    /// What `omp_get_thread_num` gave in the largest team that it was in. Timelines are sorted by that.
    #[serde(default)]
    pub thread: Option<u32>,
}
