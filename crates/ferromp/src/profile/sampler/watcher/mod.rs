//! Follows one process: the programs that it runs, its threads, and what guides the samples.

mod interpreted;
mod native;

use super::counter::Counter;
use super::family::{Births, pause_at_age};
use super::guide::Guide;
use super::polled::Polled;
use super::python::Python;
use super::samples::{NO_LANE, Samples, Stack};
use super::space::Space;
use super::tool::Tool;
use super::writes::Stores;
use super::{Sampler, Target, held, lock, rest_after};
use crate::inspect::live::{numbered, status};
use crate::symbols::Place;
use ferromp_profiler::mailbox::{PERIOD, State};
use ferromp_profiler::recording::{current_link, now};
use omp_sys::switching::RUNTIME;
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::Duration;

/// Each look takes a processor from the job for a moment, so there are fewer while the counters do all that is needed.
const CALM_PERIOD: u64 = 3 * PERIOD;
/// A wait that ends this many nanoseconds late shows that the command was stopped together with its job.
const LONGEST_DELAY: u64 = 1_000_000_000;

enum Source {
    Counter(Counter),
    Held(held::Usage),
}

struct Thread {
    /// In `/proc`.
    folder: PathBuf,
    /// Its id as the process knows it.
    own_id: u64,
    lane: usize,
    source: Source,
    has_ended: bool,
    /// Its latest sample.
    last_sample: Option<(u64, Stack)>,
    last_python: Vec<Place>,
    /// Its CPU time at the last of Python's samples that found it running.
    python_cpu: Option<u64>,
}

/// Something that is done as often as its cost allows.
#[derive(Default)]
struct Pace {
    last: u64,
    next: u64,
}

impl Pace {
    fn new() -> Self {
        Self { last: now(), next: 0 }
    }

    /// The time since it was last done, if it is due.
    fn due(&mut self, time: u64) -> Option<u64> {
        (time >= self.next).then(|| time.saturating_sub(std::mem::replace(&mut self.last, time)))
    }

    fn done(&mut self) {
        self.next = self.last + rest_after(self.last);
    }
}

struct Watcher<'a> {
    sampler: &'a Sampler,
    pid: u32,
    /// In `/proc`.
    folder: PathBuf,
    threads: BTreeMap<u32, Thread>,
    births: Births,
    space: Space,
    stores: Stores,
    /// The last recording that the tool's link has led to.
    link: Option<PathBuf>,
    /// For sleeping threads, held ones, Python's frames, and the runtime's records.
    paces: [Pace; 4],
    program: Program,
}

/// What `exec` replaces.
struct Program {
    /// What the kernel told it at its start, which tells it from the next.
    start_values: Vec<u8>,
    memory: Option<File>,
    guide: Guide,
    has_tried_runtime: [bool; 2],
    python: Python,
    /// The time of Python's samples that could not be taken, for the thread's next post.
    owed_nanos: u64,
    samples: Arc<Mutex<Samples>>,
}

/// The words of a process's command, given its folder in `/proc`.
pub fn command(folder: &Path) -> Vec<String> {
    let words = fs::read(folder.join("cmdline")).unwrap_or_default();
    String::from_utf8_lossy(&words).split_terminator('\0').map(String::from).collect()
}

impl Program {
    fn new(pid: u32, folder: &Path, began: u64) -> Self {
        Self {
            start_values: fs::read(folder.join("auxv")).unwrap_or_default(),
            memory: File::open(folder.join("mem")).ok(),
            guide: Guide::None,
            has_tried_runtime: [false; 2],
            python: Python::default(),
            owed_nanos: 0,
            samples: Arc::new(Mutex::new(Samples { pid, lifetime: began..now(), ..Samples::default() })),
        }
    }
}

/// Samples a process until it ends, or the sampling does. It started at about `began`.
pub fn watch(sampler: &Sampler, pid: u32, began: u64) {
    let folder = PathBuf::from(format!("/proc/{pid}"));
    let mut watcher = Watcher {
        sampler,
        pid,
        threads: BTreeMap::new(),
        births: Births::new(),
        space: Space::new(&folder),
        stores: Stores::default(),
        link: None,
        paces: std::array::from_fn(|_| Pace::new()),
        program: Program::new(pid, &folder, began),
        folder,
    };
    // Counters come first, as they tell of any code that is mapped after the maps have been read.
    watcher.find_threads();
    watcher.space.read_maps();
    if let (Target::Launched(_), Some([cpu, _])) = (&sampler.target, held::scheduled(&watcher.folder)) {
        lock(&watcher.program.samples).add(Stack::starting(), 0, cpu.max(1), 0);
    }
    loop {
        let (time, is_last) = (now(), sampler.is_over());
        let has_run = watcher.look(time);
        if !watcher.follow_exec() || is_last {
            return;
        }
        let period = if watcher.is_calm(has_run) { CALM_PERIOD } else { PERIOD };
        let is_stopped = !has_run && status(&watcher.folder).is_some_and(|status| status.state == 'T');
        let looked = now();
        watcher.wait_until(time + pause_at_age(time.saturating_sub(began), period));
        let has_slept_in = now() - looked > LONGEST_DELAY && matches!(sampler.target, Target::Launched(_));
        if is_stopped || has_slept_in {
            lock(&watcher.program.samples).stopped_nanos += now() - time;
        }
    }
}

impl Watcher<'_> {
    /// Gives whether any thread has run since the last look.
    fn look(&mut self, time: u64) -> bool {
        let has_new_lanes = self.find_guide();
        if self.births.may_have_changed() || has_new_lanes {
            self.find_threads();
        }
        let shared = self.program.samples.clone();
        let samples = &mut *lock(&shared);
        self.poll(samples);
        self.assign_lanes();
        if let Some(mailbox) = self.program.guide.mailbox() {
            // Relaxed, all: they guard no data.
            mailbox.clock.fetch_add(1, Relaxed);
            mailbox.reads_python.store(self.program.python.is_attached().into(), Relaxed);
            if mailbox.wants_flush.swap(0, Relaxed) != 0 {
                self.sampler.wants_profile.store(true, Relaxed);
            }
        }
        let has_run = self.take_counted(samples) | self.take_held(samples);
        self.threads.retain(|_, thread| !thread.has_ended);
        self.take_sleepers(samples);
        self.take_python(samples);
        self.program.python.try_to_attach(self.pid, &self.space, time.saturating_sub(samples.lifetime.start));
        samples.python_note = self.program.python.note;
        self.space.explain(samples);
        samples.lifetime.end = now();
        has_run
    }

    /// Whether the process is a launcher that sleeps, or native code that computes under counters.
    fn is_calm(&self, has_run: bool) -> bool {
        let has_counters = || self.threads.values().all(|thread| matches!(thread.source, Source::Counter(_)));
        match self.program.guide {
            Guide::None => !has_run,
            Guide::Tool(_) => has_run && has_counters() && !self.program.python.is_attached(),
            Guide::Polled(_) => false,
        }
    }

    fn wait_until(&mut self, deadline: u64) {
        let nanos = || deadline.saturating_sub(now());
        let Some(mailbox) = self.program.guide.mailbox() else {
            return std::thread::park_timeout(Duration::from_nanos(nanos()));
        };
        let quiet = [State::Open, State::Filling].into_iter().find(|&state| mailbox.is(state)).unwrap_or(State::Closed);
        mailbox.wait_while(quiet, nanos());
        self.take_post();
    }

    /// False once the process has ended.
    fn follow_exec(&mut self) -> bool {
        let start_values = fs::read(self.folder.join("auxv")).unwrap_or_default();
        if start_values != self.program.start_values || start_values.is_empty() {
            self.begin_program();
        }
        !start_values.is_empty()
    }

    fn begin_program(&mut self) {
        let last = std::mem::replace(&mut self.program, Program::new(self.pid, &self.folder, now()));
        let mut earlier = lock(&last.samples);
        earlier.has_ended = true;
        // What came before the first program with OpenMP, such as a script that wraps it, is part of its start.
        if matches!((&last.guide, &self.sampler.target), (Guide::None, Target::Launched(_))) {
            let mut samples = lock(&self.program.samples);
            let nanos = earlier.stacks.iter().filter(|it| it.0.tells_callers()).map(|it| it.1.nanos()).sum();
            samples.add(Stack::starting(), 0, nanos, 0);
            samples.lifetime.start = earlier.lifetime.start;
        }
        self.space.clear();
        self.space.read_maps();
    }

    /// Gives whether the guide has new lanes.
    fn find_guide(&mut self) -> bool {
        match &self.sampler.target {
            Target::Launched(folder) => self.find_tool(folder),
            Target::Running(_) => self.find_runtime(),
        }
        if let Guide::Tool(tool) = &mut self.program.guide { tool.find_lanes() } else { false }
    }

    fn find_tool(&mut self, folder: &Path) {
        let link = fs::read_link(current_link(folder, self.pid)).ok();
        let Some(recording) = link.filter(|link| self.link.as_ref() != Some(link)) else { return };
        if let Some(tool) = Tool::open(&recording, &self.folder) {
            if matches!(self.program.guide, Guide::Tool(_)) {
                self.begin_program();
            }
            self.follow_exec();
            lock(&self.program.samples).recording = Some(recording.clone());
            self.adopt(Guide::Tool(tool));
        }
        self.link = Some(recording);
    }

    /// A Rust program has the runtime inside it, and any other may load it later.
    fn find_runtime(&mut self) {
        let has_library = self.space.modules().any(|module| module == RUNTIME);
        let has_tried = &mut self.program.has_tried_runtime[usize::from(has_library)];
        if !matches!(self.program.guide, Guide::None) || std::mem::replace(has_tried, true) {
            return;
        }
        let Some((polled, mut tally)) = Polled::open(self.pid) else { return };
        self.program.python.try_to_attach(self.pid, &self.space, 0);
        // The measuring begins only now, after all that takes long.
        self.take_counted(&mut Samples::default());
        self.paces = std::array::from_fn(|_| Pace::new());
        let began = tally.begin();
        self.program.samples = Arc::new(Mutex::new(Samples {
            pid: self.pid,
            lifetime: began..began,
            tally: Some(tally),
            ..Samples::default()
        }));
        self.adopt(Guide::Polled(Box::new(polled)));
    }

    /// The program has turned out to use OpenMP, so its samples are wanted.
    fn adopt(&mut self, guide: Guide) {
        self.program.guide = guide;
        let mut samples = lock(&self.program.samples);
        samples.command = command(&self.folder);
        let parent = status(&self.folder).map(|status| PathBuf::from(format!("/proc/{}", status.parent)));
        samples.is_fork = parent.is_some_and(|parent| command(&parent) == samples.command);
        lock(&self.sampler.programs).push(self.program.samples.clone());
    }

    fn find_threads(&mut self) {
        self.threads.values_mut().for_each(|thread| thread.has_ended = true);
        for (id, folder) in numbered(&self.folder.join("task")) {
            let new = || Thread {
                own_id: status(&folder).and_then(|status| status.own_id).unwrap_or(id.into()),
                lane: NO_LANE,
                source: Counter::open(id, id == self.pid)
                    .map_or_else(|_| Source::Held(held::Usage::of(&folder)), Source::Counter),
                has_ended: false,
                last_sample: None,
                last_python: Vec::new(),
                python_cpu: None,
                folder,
            };
            self.threads.entry(id).or_insert_with(new).has_ended = false;
        }
    }

    fn assign_lanes(&mut self) {
        self.threads.values_mut().for_each(|thread| thread.lane = NO_LANE);
        for (lane, id) in self.program.guide.lanes(self.pid) {
            self.threads.entry(id).and_modify(|thread| thread.lane = lane);
        }
    }

    fn poll(&mut self, samples: &mut Samples) {
        let [.., pace] = &mut self.paces;
        if let (Guide::Polled(polled), Some(tally)) = (&mut self.program.guide, &mut samples.tally)
            && pace.due(now()).is_some()
        {
            let ids: BTreeMap<_, _> = self.threads.iter().map(|(&id, thread)| (thread.own_id, id)).collect();
            polled.look(now(), &self.space, |own_id| ids.get(&own_id).copied(), tally);
            pace.done();
        }
    }
}
