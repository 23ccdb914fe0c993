//! A modelled machine: cores in clusters, and cache lines that move between them.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};

const CLUSTER: usize = 8;
const NEAR_NANOS: u64 = 25;
const FAR_NANOS: u64 = 100;
/// Readers of one line overlap, but are served one after another.
const SERVICE_NANOS: u64 = 5;

/// A point in time, with the transfers on the critical path to it.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Path {
    pub nanos: u64,
    pub near: u64,
    pub far: u64,
}

impl Path {
    fn transfer(self, is_near: bool) -> Self {
        let nanos = self.nanos + if is_near { NEAR_NANOS } else { FAR_NANOS };
        Self { nanos, near: self.near + u64::from(is_near), far: self.far + u64::from(!is_near) }
    }
}

#[derive(Default)]
struct Line {
    holders: BTreeSet<usize>,
    free_at: Path,
}

#[derive(Default)]
struct Machine {
    lines: HashMap<usize, Line>,
    clocks: Vec<Path>,
    /// Spinning on lines that nobody has written since.
    is_stalled: Vec<bool>,
    running: usize,
}

thread_local!(static MACHINE: RefCell<Machine> = RefCell::default());

/// Charges the running core for an access.
pub fn touch(address: usize, writes: bool) {
    MACHINE.with_borrow_mut(|Machine { lines, clocks, is_stalled, running: core }| {
        let (core, line) = (*core, lines.entry(address / 64).or_default());
        let is_near = |holder: &usize| holder / CLUSTER == core / CLUSTER;
        let start = clocks[core].max(line.free_at);
        if writes {
            if line.holders.iter().any(|&holder| holder != core) {
                clocks[core] = start.transfer(line.holders.iter().all(is_near));
            }
            line.free_at = clocks[core];
            std::mem::take(&mut line.holders).into_iter().for_each(|holder| is_stalled[holder] = false);
        } else if !line.holders.is_empty() && !line.holders.contains(&core) {
            clocks[core] = start.transfer(line.holders.iter().any(is_near));
            line.free_at = Path { nanos: start.nanos + SERVICE_NANOS, ..start };
        }
        line.holders.insert(core);
    });
}

/// Lets the cores that are behind in time catch up.
pub async fn pause() {
    let mut has_paused = false;
    poll_fn(|_| if std::mem::replace(&mut has_paused, true) { Poll::Ready(()) } else { Poll::Pending }).await;
}

pub async fn spin_until(is_done: impl Fn() -> bool) {
    pause().await;
    while !is_done() {
        MACHINE.with_borrow_mut(|machine| machine.is_stalled[machine.running] = true);
        pause().await;
    }
    pause().await;
}

/// Runs a program on each core, and gives the end of the last.
pub fn run(cores: u32, program: impl AsyncFn(u32)) -> Path {
    let mut programs: Vec<_> = (0..cores).map(|core| Some(Box::pin(program(core)))).collect();
    let (clocks, is_stalled) = (vec![Path::default(); programs.len()], vec![false; programs.len()]);
    MACHINE.set(Machine { clocks, is_stalled, ..Machine::default() });
    while let Some(core) = MACHINE.with_borrow_mut(|machine| {
        let ready = (0..programs.len()).filter(|&core| programs[core].is_some() && !machine.is_stalled[core]);
        ready.min_by_key(|&core| machine.clocks[core]).inspect(|&core| machine.running = core)
    }) {
        programs[core].take_if(|program| Pin::new(program).poll(&mut Context::from_waker(Waker::noop())).is_ready());
    }
    assert!(programs.iter().all(Option::is_none), "the modelled program hangs");
    MACHINE.take().clocks.into_iter().max().unwrap_or_default()
}
