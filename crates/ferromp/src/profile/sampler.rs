//! Collects stacks while the program runs, and never stops or traces it.
//!
//! A thread that computes posts its own stack to its process's mailbox. One that sleeps is read through `/proc`.

use crate::symbols::{Mapping, Place, Symbols, parse_maps};
use crate::unwind::{Registers, Unwinder};
use ferromp_profiler::mailbox::{Leader, Mailbox, Mapped, PERIOD, SERIAL, State};
use ferromp_profiler::recording::now;
use py_spy::{Config, PythonSpy, config::LockingStrategy};
use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

/// Further different stacks are left out, which bounds the memory.
const MOST_STACKS: usize = 50_000;
/// After each piece of work the sampler rests this many times as long, but at most `LONGEST_REST` nanoseconds.
const REST_FACTOR: u64 = 60;
const LONGEST_REST: u64 = 200_000_000;

#[derive(PartialEq, Eq, Hash)]
pub struct Stack {
    /// These two are as in [`Leader`].
    pub context: u64,
    pub single: u64,
    pub is_blocked: bool,
    /// The program counter, and then return addresses.
    pub native: Vec<u64>,
    /// Innermost first.
    pub python: Vec<Place>,
}

#[derive(Default)]
pub struct Samples {
    /// The nanoseconds that each stands for.
    pub stacks: HashMap<Stack, u64>,
    pub mappings: Vec<Mapping>,
    pub has_python_frames: bool,
    /// How long threads stood still to be sampled.
    pub paused_nanos: u64,
}

pub fn is_python(module: &str) -> bool {
    module.starts_with("python") || module.starts_with("libpython")
}

fn rest_after(began: u64) -> u64 {
    (now().saturating_sub(began) * REST_FACTOR).min(LONGEST_REST)
}

/// Samples each process that records into `folder` while `action` runs. The results are by the path of the recording.
pub fn during<T>(folder: &Path, action: impl FnOnce() -> T) -> (T, HashMap<PathBuf, Samples>) {
    // Relaxed: the results come with the threads' ends.
    let is_over = &AtomicBool::new(false);
    thread::scope(|scope| {
        let finder = scope.spawn(move || {
            leave_signals_to_the_main_thread();
            let mut watchers = HashMap::new();
            while !is_over.load(Relaxed) {
                let began = now();
                let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
                for path in paths.filter(|path| path.extension().is_some_and(|it| it == "mailbox")) {
                    let recording = path.with_extension("recording");
                    let watch = move || watch(&path, is_over);
                    watchers.entry(recording).or_insert_with(|| thread::Builder::new().spawn_scoped(scope, watch));
                }
                thread::park_timeout(Duration::from_nanos(rest_after(began).max(2 * PERIOD)));
            }
            watchers.into_iter().filter_map(|(path, watcher)| Some((path, watcher.ok()?.join().ok()??))).collect()
        });
        let result = action();
        is_over.store(true, Relaxed);
        finder.thread().unpark();
        (result, finder.join().unwrap_or_default())
    })
}

fn leave_signals_to_the_main_thread() {
    // SAFETY: the set is filled before it is used.
    unsafe {
        let mut all = std::mem::zeroed();
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_BLOCK, &all, std::ptr::null_mut());
    }
}

/// Samples one process until it ends.
fn watch(path: &Path, is_over: &AtomicBool) -> Option<Samples> {
    let name = path.file_name()?.to_str()?;
    let pid = name.split('-').next()?.parse().ok()?;
    // SAFETY: the file lies in the folder that the command has made for this run alone.
    let mailbox = unsafe { Mapped::open(path) }.ok()?;
    let mut watcher = Watcher::new(pid, &mailbox);
    // The file comes just before its mapping. If that never does, the id is from another namespace, or used again.
    let has_mailbox = |mapping: &Mapping| mapping.path.ends_with(name);
    if !watcher.symbols.mappings.iter().any(has_mailbox) {
        thread::sleep(Duration::from_nanos(PERIOD));
        watcher = Watcher::new(pid, &mailbox);
        watcher.symbols.mappings.iter().find(|mapping| has_mailbox(mapping))?;
    }
    watcher.attach_to_python();

    let (mut opens_at, mut polled_at, mut polls_at) = (0, now(), 0);
    while !is_over.load(Relaxed) {
        let time = now();
        if time >= polls_at {
            if !watcher.folder.exists() {
                break;
            }
            mailbox.clock.fetch_add(1, Relaxed);
            watcher.sample_sleepers(time - polled_at);
            (polled_at, polls_at) = (time, now() + rest_after(time).max(PERIOD));
        }
        if time >= opens_at {
            mailbox.change(State::Closed, State::Open);
        }
        let quiet = [State::Open, State::Filling].into_iter().find(|&state| mailbox.is(state)).unwrap_or(State::Closed);
        mailbox.wait_while(quiet, polls_at.saturating_sub(now()).min(PERIOD));
        if mailbox.is(State::Posted) || mailbox.is(State::Left) {
            opens_at = watcher.take_posted();
        }
    }
    mailbox.set(State::Closed);
    Some(Samples { mappings: watcher.symbols.mappings, ..watcher.samples })
}

struct Watcher<'a> {
    pid: i32,
    /// The process's, in `/proc`.
    folder: PathBuf,
    mailbox: &'a Mailbox,
    symbols: Symbols,
    /// The megabytes of the address space in which a frame has had no file.
    strange: HashSet<u64>,
    unwinder: Unwinder,
    python: Option<PythonSpy>,
    samples: Samples,
}

impl<'a> Watcher<'a> {
    fn new(pid: i32, mailbox: &'a Mailbox) -> Self {
        let (folder, symbols) = (PathBuf::from(format!("/proc/{pid}")), Symbols::new(Vec::new()));
        let (strange, unwinder, samples) = Default::default();
        let mut watcher = Self { pid, folder, mailbox, symbols, strange, unwinder, python: None, samples };
        watcher.read_maps();
        watcher
    }

    fn read_maps(&mut self) {
        let mappings = parse_maps(&fs::read(self.folder.join("maps")).unwrap_or_default(), Path::new("/"));
        // A process that has ended has none.
        if !mappings.is_empty() {
            self.symbols.mappings = mappings;
        }
    }

    fn attach_to_python(&mut self) {
        let mut names = self.symbols.mappings.iter().filter_map(|mapping| mapping.path.file_name()?.to_str());
        if names.any(is_python) {
            let (blocking, collect_thread_names) = (LockingStrategy::NonBlocking, false);
            let config = Config { blocking, collect_thread_names, full_filenames: true, ..Config::default() };
            self.python = PythonSpy::new(self.pid, &config).ok();
        }
        self.samples.has_python_frames = self.python.is_some();
        self.mailbox.wants_pause.store(self.python.is_some().into(), Relaxed);
    }

    /// None if Python's records changed while they were read.
    fn python_frames(&mut self, leader: &Leader) -> Option<Vec<Place>> {
        let Some(python) = &mut self.python else { return Some(Vec::new()) };
        let threads = python.get_stack_traces().ok()?.into_iter();
        let frames = threads.filter(|it| it.thread_id == leader.pthread.load(Relaxed)).flat_map(|it| it.frames);
        let place = |frame: py_spy::Frame| Place {
            file: Some(frame.filename),
            line: frame.line.try_into().ok(),
            function: frame.name,
            offset: None,
        };
        Some(frames.map(place).collect())
    }

    fn unwind(&mut self, registers: Registers, read: impl Fn(u64) -> Option<u64>) -> Vec<u64> {
        let addresses = self.unwinder.walk(&self.symbols, registers, &read);
        // A library may have been loaded since the maps were read.
        let unknown = addresses.iter().find(|&&address| self.symbols.locate(address).is_none());
        if unknown.is_some_and(|address| self.strange.len() < 256 && self.strange.insert(address >> 20)) {
            self.read_maps();
            return self.unwinder.walk(&self.symbols, registers, &read);
        }
        addresses
    }

    fn add(&mut self, stack: Stack, nanos: u64) {
        if self.samples.stacks.len() < MOST_STACKS || self.samples.stacks.contains_key(&stack) {
            *self.samples.stacks.entry(stack).or_default() += nanos;
        }
    }

    /// Gives the time at which to open the mailbox again.
    fn take_posted(&mut self) -> u64 {
        let mailbox = self.mailbox;
        let python = mailbox.leaders.get(mailbox.leader.load(Relaxed) as usize).and_then(|it| self.python_frames(it));
        // Once the mailbox is closed, a thread may fill it again.
        let [context, single, nanos, posted_at, length] =
            [&mailbox.context, &mailbox.single, &mailbox.nanos, &mailbox.posted_at, &mailbox.length]
                .map(|field| field.load(Relaxed));
        let [pc, sp, fp, lr] = mailbox.registers.each_ref().map(|register| register.load(Relaxed));
        let has_waited = mailbox.change(State::Posted, State::Closed);
        mailbox.change(State::Left, State::Closed);
        mailbox.wake();
        let mut opens_at = 0;
        if self.python.is_some() {
            self.samples.paused_nanos += now().saturating_sub(posted_at).min(PERIOD);
            opens_at = now() + rest_after(posted_at);
        }
        if let Some(python) = python.filter(|_| has_waited) {
            // Only the timer writes a stack, and only to an open mailbox.
            let words = mailbox.stack.get(..length as usize).unwrap_or_default();
            let read = |address: u64| Some(words.get(address.checked_sub(sp)? as usize / 8)?.load(Relaxed));
            let native = if pc == 0 { Vec::new() } else { self.unwind(Registers { pc, sp, fp, lr }, read) };
            self.add(Stack { context, single, is_blocked: false, native, python }, nanos);
        }
        opens_at
    }

    fn sample_sleepers(&mut self, nanos: u64) {
        for (slot, leader) in self.mailbox.leaders.iter().enumerate() {
            let is_wanted = leader.kernel_id.load(Relaxed) != 0 && leader.is_wanted(slot);
            if is_wanted && let Some(stack) = self.sleeping_stack(leader) {
                self.add(stack, nanos);
            }
        }
    }

    fn sleeping_stack(&mut self, leader: &Leader) -> Option<Stack> {
        let (context, single) = (leader.context.load(Relaxed), leader.single.load(Relaxed));
        // The word "running", or a system call and its arguments, the stack pointer and the program counter.
        let path = self.folder.join(format!("task/{}/syscall", leader.kernel_id.load(Relaxed)));
        let call = fs::read_to_string(&path).ok()?;
        let mut numbers = call.split_whitespace().rev().map(|it| u64::from_str_radix(it.strip_prefix("0x")?, 16).ok());
        let (pc, sp) = (numbers.next()??, numbers.next()??);
        // A thread that has posted a sample sleeps for the sampler's sake.
        if self.mailbox.is(State::Posted) {
            return None;
        }
        let memory = File::open(self.folder.join("mem")).ok()?;
        let read = |address| {
            let mut word = [0; 8];
            memory.read_exact_at(&mut word, address).ok().map(|()| u64::from_ne_bytes(word))
        };
        let (native, python) =
            (self.unwind(Registers { pc, sp, ..Registers::default() }, read), self.python_frames(leader)?);
        let is_unchanged = || fs::read_to_string(&path).is_ok_and(|again| again == call);
        if is_unchanged() && leader.context.load(Relaxed) == context {
            return Some(Stack { context, single, is_blocked: true, native, python });
        }
        // It has woken, so those frames may be of later code. For serial time it still matters that it slept.
        (context & SERIAL != 0).then(|| Stack {
            context,
            single,
            is_blocked: true,
            native: vec![pc],
            python: Vec::new(),
        })
    }
}
