//! The machine's topology, as the kernel describes it.

use crate::os::cpus::CpuSet;
use rustix::fs::{Dir, Mode, OFlags, open};
use std::fs;
use std::path::Path;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    Socket,
    NumaDomain,
    LastCache,
    Core,
    Thread,
}

pub(crate) struct Machine<'a> {
    /// `/`, except in tests.
    pub root: &'a Path,
    /// The processors that the process may use.
    pub cpus: CpuSet,
}

impl Machine<'_> {
    /// The processors that are switched on, whether or not the process may use them.
    pub fn online(&self) -> Option<CpuSet> {
        CpuSet::from_list(&fs::read_to_string(self.root.join("sys/devices/system/cpu/online")).ok()?)
    }

    /// The processors that share a `level` with `cpu`.
    fn siblings(&self, cpu: u32, level: Level) -> Option<CpuSet> {
        let folder = self.root.join(format!("sys/devices/system/cpu/cpu{cpu}"));
        let last = |parent: &Path, prefix: &str| {
            // The standard library would read the folder through the C library, which calls `malloc`.
            let entries = Dir::new(open(parent, OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty()).ok()?).ok()?;
            let names = entries.flatten().map(|entry| entry.file_name().to_string_lossy().into_owned());
            names.filter(|name| name.starts_with(prefix)).max().map(|name| parent.join(name))
        };
        let file = match level {
            Level::Thread => return None,
            Level::Core => folder.join("topology/thread_siblings_list"),
            Level::LastCache => last(&folder.join("cache"), "index")?.join("shared_cpu_list"),
            Level::NumaDomain => last(&folder, "node")?.join("cpulist"),
            Level::Socket => folder.join("topology/core_siblings_list"),
        };
        CpuSet::from_list(&fs::read_to_string(file).ok()?).filter(|siblings| siblings.contains(cpu))
    }

    /// Cuts `cpus` along a level. Without the kernel's word, each processor is a core and all share the rest.
    fn split(&self, cpus: &CpuSet, level: Level) -> Vec<CpuSet> {
        let (mut rest, mut parts) = (cpus.clone(), Vec::new());
        while let Some(first) = rest.first() {
            let guess = || if level >= Level::Core { CpuSet::from_iter([first]) } else { rest.clone() };
            let part =
                self.siblings(first, level).map_or_else(guess, |siblings| siblings.filter(|cpu| rest.contains(cpu)));
            rest = rest.filter(|cpu| !part.contains(cpu));
            parts.push(part);
        }
        parts
    }

    /// All units of a level, neighbours next to each other.
    pub fn units(&self, level: Level) -> Vec<CpuSet> {
        self.units_of(&self.cpus, level)
    }

    pub fn units_of(&self, cpus: &CpuSet, level: Level) -> Vec<CpuSet> {
        let outer = [Level::Socket, Level::Core].into_iter().filter(|&outer| outer < level && level >= Level::Core);
        outer
            .chain([level])
            .fold(vec![cpus.clone()], |parts, level| parts.iter().flat_map(|part| self.split(part, level)).collect())
    }

    /// Each processor with its socket, its core in that socket and its thread in that core.
    pub fn coordinates(&self) -> Vec<(u32, [usize; 3])> {
        let mut all = Vec::new();
        for (socket, cpus) in self.split(&self.cpus, Level::Socket).iter().enumerate() {
            for (core, cpus) in self.split(cpus, Level::Core).iter().enumerate() {
                all.extend(cpus.iter().enumerate().map(|(thread, cpu)| (cpu, [socket, core, thread])));
            }
        }
        all
    }
}
