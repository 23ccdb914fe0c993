//! Finds a job's processes as they start.

use super::{Sampler, Target, leave_signals_to_the_main_thread, rest_after, watcher};
use crate::inspect::live::numbered;
use crate::symbols::parse_maps;
use ferromp_profiler::mailbox::PERIOD;
use ferromp_profiler::recording::now;
use std::collections::{BTreeSet, HashMap};
use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::thread::{self, ScopedJoinHandle};
use std::time::Duration;

/// Tells cheaply that no process or thread can have started: the kernel has given out no new id.
pub struct Births {
    load: Option<File>,
    last_id: Vec<u8>,
    quiet_looks: u32,
}

impl Births {
    pub fn new() -> Self {
        Self { load: File::open("/proc/loadavg").ok(), last_id: Vec::new(), quiet_looks: 0 }
    }

    /// Also true now and then without a new id: a container may make that file up, and threads end too.
    pub fn may_have_changed(&mut self) -> bool {
        let mut text = [0; 80];
        let length = self.load.as_ref().and_then(|load| load.read_at(&mut text, 0).ok()).unwrap_or(0);
        let last_id = text[..length].rsplit(|&byte| byte == b' ').next().unwrap_or_default();
        self.quiet_looks = if last_id == self.last_id { self.quiet_looks + 1 } else { 0 };
        last_id.clone_into(&mut self.last_id);
        self.quiet_looks < 2 || self.quiet_looks.is_multiple_of(16)
    }
}

/// Young processes change quickly, so they are looked at more often than once a `period`.
pub fn pause_at_age(age: u64, period: u64) -> u64 {
    (age / 4).clamp(PERIOD / 10, period)
}

fn children(pid: u32) -> Vec<u32> {
    let threads = numbered(Path::new(&format!("/proc/{pid}/task"))).into_iter();
    let lists = threads.filter_map(|(_, folder)| fs::read_to_string(folder.join("children")).ok());
    lists.flat_map(|list| list.split_whitespace().filter_map(|id| id.parse().ok()).collect::<Vec<_>>()).collect()
}

/// The processes that have left a link to a recording.
fn linked(folder: &Path) -> impl Iterator<Item = u32> {
    let names = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.file_name());
    names.filter_map(|name| name.to_str()?.strip_suffix(".current")?.parse().ok())
}

/// The id in a link may be from another namespace, or have been used again.
fn records_into(pid: u32, folder: &Path) -> bool {
    let maps = parse_maps(&fs::read(format!("/proc/{pid}/maps")).unwrap_or_default(), Path::new("/"));
    maps.iter().any(|mapping| mapping.path.parent().and_then(Path::file_name) == folder.file_name())
}

/// A process that has lost its parent is nobody's child in the job, but it is `watched` already or has the tool.
fn members(target: &Target, watched: BTreeSet<u32>) -> BTreeSet<u32> {
    let mut unvisited: Vec<_> = match target {
        Target::Launched(folder) => {
            let is_new = |&pid: &u32| !watched.contains(&pid) && records_into(pid, folder);
            linked(folder).filter(is_new).chain([std::process::id()]).collect()
        }
        Target::Running(pid) => vec![*pid],
    };
    unvisited.extend(watched);
    let mut found = BTreeSet::new();
    while let Some(pid) = unvisited.pop() {
        if found.insert(pid) {
            unvisited.extend(children(pid));
        }
    }
    found
}

/// Gives each process of the job a watcher, until the sampling is over.
pub fn watch_all(sampler: &Sampler) {
    leave_signals_to_the_main_thread();
    let (ourselves, mut births) = (fs::read_link("/proc/self/exe").ok(), Births::new());
    let is_another_program =
        |pid: &u32| fs::read_link(format!("/proc/{pid}/exe")).is_ok_and(|it| Some(it) != ourselves);
    // The first to be found is what the command has started.
    let mut first_start = Some(sampler.began).filter(|_| matches!(sampler.target, Target::Launched(_)));
    thread::scope(|scope| {
        let mut watchers = HashMap::<u32, ScopedJoinHandle<()>>::new();
        while !sampler.is_over() {
            let began = now();
            if births.may_have_changed() || watchers.is_empty() {
                let watched = watchers.iter().filter(|(_, watcher)| !watcher.is_finished()).map(|(&pid, _)| pid);
                let members = members(&sampler.target, watched.collect());
                watchers.retain(|pid, watcher| !watcher.is_finished() || members.contains(pid));
                for pid in members {
                    if !watchers.contains_key(&pid) && is_another_program(&pid) {
                        let start = first_start.take().unwrap_or(began);
                        let watch = move || watcher::watch(sampler, pid, start);
                        watchers
                            .extend(thread::Builder::new().spawn_scoped(scope, watch).map(|watcher| (pid, watcher)));
                    }
                }
            }
            let pause = pause_at_age(began - sampler.began, 2 * PERIOD);
            let rest = if watchers.is_empty() && pause < PERIOD { 0 } else { rest_after(began) };
            thread::park_timeout(Duration::from_nanos(pause.max(rest)));
        }
        watchers.values().for_each(|watcher| watcher.thread().unpark());
    });
}
