//! A live process, through `/proc`.

use super::kernel::{self, KernelThread, SystemCall};
use super::tracer;
use crate::symbols::{Mapping, parse_maps};
use crate::unwind::Registers;
use anyhow::{Context, Result, ensure};
use std::collections::HashMap;
use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// How long running threads are watched before they are held. On a busy machine each must first get a turn.
const WATCHING_TIME: Duration = Duration::from_millis(500);

/// After a stop the kernel resumes these calls, and the program cannot tell.
const RESUMED_CALLS: [&str; 11] = [
    "futex",
    "nanosleep",
    "clock_nanosleep",
    "restart_syscall",
    "pause",
    "poll",
    "ppoll",
    "select",
    "pselect6",
    "wait4",
    "waitid",
];

pub struct Process {
    folder: PathBuf,
    memory: File,
}

/// The lines of a `status` file that matter here.
#[derive(PartialEq)]
pub struct Status {
    pub state: char,
    pub parent: u32,
    pub own_id: Option<u64>,
    /// How often it has gone to sleep.
    pub sleeps: Option<u64>,
}

pub fn status(folder: &Path) -> Option<Status> {
    let bytes = fs::read(folder.join("status")).ok()?;
    let text = String::from_utf8_lossy(&bytes);
    let field = |name| text.lines().find_map(|line| line.strip_prefix(name)).map(str::trim);
    let last_number = |name| field(name)?.split_whitespace().next_back()?.parse().ok();
    Some(Status {
        state: field("State:")?.chars().next()?,
        parent: last_number("PPid:")? as u32,
        own_id: last_number("NSpid:"),
        sleeps: last_number("voluntary_ctxt_switches:"),
    })
}

/// The entries of a folder that are named by a process's or thread's id.
pub fn numbered(folder: &Path) -> Vec<(u32, PathBuf)> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| Some((entry.file_name().to_str()?.parse().ok()?, entry.path()))).collect()
}

/// The children of a process, their children, and so on.
pub fn descendants(pid: u32) -> Vec<u32> {
    let mut children = HashMap::<u32, Vec<u32>>::new();
    for (child, folder) in numbered(Path::new("/proc")) {
        if let Some(status) = status(&folder) {
            children.entry(status.parent).or_default().push(child);
        }
    }
    let (mut found, mut unvisited) = (Vec::new(), vec![pid]);
    while let Some(parent) = unvisited.pop() {
        let own = children.remove(&parent).unwrap_or_default();
        found.extend(&own);
        unvisited.extend(own);
    }
    found.sort_unstable();
    found
}

/// A blocked thread's `syscall` file: the call's number and six arguments, the stack pointer and the program counter.
pub fn blocked_in(folder: &Path) -> Option<(SystemCall, Registers)> {
    let text = fs::read_to_string(folder.join("syscall")).ok()?;
    let (number, words) = text.split_once(' ')?;
    let word = |word: &str| u64::from_str_radix(word.strip_prefix("0x")?, 16).ok();
    let [arguments @ .., _, _, sp, pc]: [u64; 8] =
        words.split_whitespace().filter_map(word).collect::<Vec<_>>().try_into().ok()?;
    Some((SystemCall { number: number.parse().ok()?, arguments }, Registers { pc, sp, fp: 0, lr: 0 }))
}

/// The clock ticks that a thread has spent outside the kernel, and inside it.
#[derive(Clone, Copy, Default)]
pub struct Ticks {
    pub user: u64,
    pub system: u64,
}

pub fn ticks(folder: &Path) -> Option<Ticks> {
    let bytes = fs::read(folder.join("stat")).ok()?;
    let text = String::from_utf8_lossy(&bytes);
    let mut numbers = text.rsplit_once(") ")?.1.split(' ').skip(11).map(|number| number.parse().ok());
    Some(Ticks { user: numbers.next()??, system: numbers.next()?? })
}

/// One look at a thread, which does not disturb it.
struct Look {
    id: i32,
    folder: PathBuf,
    status: Status,
    blocked: Option<(SystemCall, Registers)>,
    ticks: Ticks,
    /// It has run since this look, and all but a tick of that in the kernel.
    stays_in_kernel: bool,
    may_hold: bool,
}

impl Look {
    fn at(id: i32, folder: PathBuf) -> Option<Self> {
        let (status, blocked, ticks) = (status(&folder)?, blocked_in(&folder), ticks(&folder).unwrap_or_default());
        let may_hold = status.state == 'T' || blocked.is_some_and(|(call, _)| RESUMED_CALLS.contains(&call.name()));
        Some(Self { id, folder, status, blocked, ticks, stays_in_kernel: false, may_hold })
    }

    fn is_undecided(&self) -> bool {
        !self.may_hold && self.blocked.is_none() && !"ZXt".contains(self.status.state)
    }
}

/// A thread that runs may be in the midst of a long `write` or `recv`, which a stop would cut short. So it is watched
/// until it blocks, or is seen to run its own code without a sleep in between.
fn watch(looks: &mut [Look]) {
    let first_sleeps: Vec<_> = looks.iter().map(|look| look.status.sleeps).collect();
    let deadline = Instant::now() + WATCHING_TIME;
    while looks.iter().any(Look::is_undecided) && Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(2));
        for look in looks.iter_mut().filter(|look| look.is_undecided()) {
            let Some(now) = Look::at(look.id, look.folder.clone()) else { continue };
            if now.blocked.is_some() || now.status != look.status {
                *look = now;
            } else {
                // The first tick may have been all but complete.
                look.may_hold = now.ticks.user > look.ticks.user + 1;
                look.stays_in_kernel = !look.may_hold && now.ticks.system > look.ticks.system + 1;
            }
        }
    }
    for (look, sleeps) in looks.iter_mut().zip(first_sleeps) {
        look.may_hold |= look.is_undecided() && look.status.sleeps == sleeps && !look.stays_in_kernel;
    }
}

impl Process {
    pub fn open(pid: u32) -> Result<Self> {
        let folder = Path::new("/proc").join(pid.to_string());
        ensure!(folder.exists(), "there is no process {pid}");
        let memory = File::open(folder.join("mem"))
            .with_context(|| format!("cannot read process {pid}; it takes the rights that a debugger needs"))?;
        Ok(Self { folder, memory })
    }

    pub fn mappings(&self) -> Result<Vec<Mapping>> {
        // The process may be in a container, with files of its own.
        Ok(parse_maps(&fs::read(self.folder.join("maps"))?, &self.folder.join("root")))
    }

    /// Links that lead to a mapped file even after it was deleted. Only root may follow the first.
    pub fn links_to(&self, mapping: &Mapping) -> [PathBuf; 2] {
        let range = format!("{:x}-{:x}", mapping.addresses.start, mapping.addresses.end);
        [self.folder.join("map_files").join(range), self.folder.join("exe")]
    }

    pub fn command(&self) -> String {
        let words = fs::read(self.folder.join("cmdline")).unwrap_or_default();
        String::from_utf8_lossy(&words).replace('\0', " ").trim_end().into()
    }

    pub fn read(&self, address: u64, bytes: &mut [u8]) -> bool {
        self.memory.read_exact_at(bytes, address).is_ok()
    }

    pub fn threads(&self, memory: &impl ompd::Memory) -> Vec<KernelThread> {
        let tasks = self.folder.join("task");
        let look = |(id, folder)| Look::at(id as i32, folder);
        let mut seen: Vec<_> = numbered(&tasks).into_iter().filter_map(look).collect();
        watch(&mut seen);
        // A thread that was started meanwhile could wake the others.
        let are_all = numbered(&tasks).len() == seen.len();
        seen.retain(|look| !"ZX".contains(look.status.state));

        let mut threads = Vec::new();
        for Look { id, folder, status: earlier, blocked, .. } in &seen {
            let (call, registers) = blocked.filter(|_| "SD".contains(earlier.state)).unzip();
            let slept_throughout = are_all && call.is_some() && status(folder).as_ref() == Some(earlier);
            let (id, is_stopped) = (earlier.own_id.unwrap_or(*id as u64), "Tt".contains(earlier.state));
            threads.push(KernelThread { id, registers, stack: Vec::new(), call, slept_throughout, is_stopped });
        }

        // A thread that has slept since it was watched may be in any call now.
        let is_unchanged = |look: &&Look| status(&look.folder).as_ref() == Some(&look.status);
        let to_hold = seen.iter().filter(|look| look.may_hold).filter(is_unchanged).map(|look| look.id);
        let mut held = tracer::hold(&to_hold.collect::<Vec<_>>(), &self.memory);
        for (thread, Look { id, status: earlier, blocked, .. }) in threads.iter_mut().zip(&seen) {
            match held.remove(id) {
                Some(tracer::Held { registers, stack, .. }) => {
                    thread.call = kernel::interrupted_call(&registers, memory);
                    thread.slept_throughout |= earlier.state == 'T' && thread.call.is_some();
                    (thread.registers, thread.stack) = (Some(kernel::for_unwinding(&registers)), stack);
                }
                // A debugger has stopped it.
                None if earlier.state == 't' => (thread.call, thread.registers) = blocked.unzip(),
                None => continue,
            }
        }
        threads
    }
}
