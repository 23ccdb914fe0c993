//! A profile, as `--json` writes it. Users keep these files: add only fields that have a default.
//!
//! Times are in seconds. Those of waits, locks and tasks are summed over the threads.

use crate::symbols::Place;
use serde::{Deserialize, Serialize};

pub const FORMAT_VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
pub struct Profile {
    pub format_version: u32,
    pub command: Vec<String>,
    pub processes: Vec<Process>,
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
}

#[derive(Default, Serialize, Deserialize)]
pub struct Region {
    pub place: Place,
    pub count: u64,
    pub seconds: f64,
    pub threads: u64,
    /// The share of its threads' time that they waited at barriers.
    pub imbalance: f64,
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
}

#[derive(Default, Serialize, Deserialize)]
pub struct Lock {
    pub place: Place,
    pub region: Place,
    pub count: u64,
    pub wait_seconds: f64,
    pub held_seconds: f64,
    /// Where the lock had been taken by those who caused most of the waiting.
    pub holder: Place,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Task {
    pub place: Place,
    pub region: Place,
    pub count: u64,
    /// In their own code, without their children's.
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
}

#[derive(Serialize, Deserialize)]
pub struct Finding {
    pub fault: Fault,
    pub place: Place,
    /// The share of all threads' time that it costs.
    pub cost: f64,
    pub what: String,
    pub advice: String,
}

#[derive(Serialize, Deserialize)]
pub struct Timeline {
    /// From the start of the process to the first bucket.
    pub start_seconds: f64,
    pub bucket_seconds: f64,
    /// For each bucket, the percentages of serial code, work, tasks, barrier or task waits, and lock waits.
    pub buckets: Vec<[u8; 5]>,
}
