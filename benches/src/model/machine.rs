//! A modelled machine: cores in clusters, and cache lines that move between them.
//!
//! Each core is a coroutine. Before each access it lets every core that is behind in time go first.

use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, Yielder};
use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

const CLUSTER: usize = 8;
const NEAR_NANOS: u64 = 25;
const FAR_NANOS: u64 = 100;
/// Readers of one line overlap, but are served one after another.
const SERVICE_NANOS: u64 = 5;

/// What the kernel takes to make a thread, and to wake one. It is taken to do these side by side for several callers.
pub const THREAD_NANOS: u64 = 20_000;
pub const WAKE_NANOS: u64 = 1_500;

/// A time by which any setting up is over.
pub const LONG_AFTER: u64 = 1_000_000;

/// A point in time, with the transfers on the critical path to it.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Path {
    pub nanos: u64,
    pub near: u64,
    pub far: u64,
}

impl Path {
    pub fn since_long_after(self) -> Self {
        Self { nanos: self.nanos - LONG_AFTER, ..self }
    }

    pub fn mean_of(self, rounds: u32) -> Self {
        let mean = |total: u64| total.div_ceil(rounds.into());
        Self { nanos: mean(self.nanos), near: mean(self.near), far: mean(self.far) }
    }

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
struct Core {
    clock: Path,
    /// A line that it holds has been written since it last began to look.
    has_news: bool,
    yielder: Option<*const Yielder<(), ()>>,
    /// It spins on lines that nobody has written, or sleeps.
    is_parked: bool,
}

#[derive(Default)]
struct Machine {
    lines: HashMap<usize, Line>,
    cores: Vec<Core>,
    /// The cores that can go on, by their time.
    ready: BTreeSet<(u64, usize)>,
    sleepers: Vec<usize>,
    running: usize,
}

impl Machine {
    fn core(&mut self) -> &mut Core {
        &mut self.cores[self.running]
    }

    fn unpark(&mut self, number: usize, not_before: Path) {
        let core = &mut self.cores[number];
        if std::mem::take(&mut core.is_parked) {
            core.clock = core.clock.max(not_before);
            self.ready.insert((core.clock.nanos, number));
        }
    }
}

thread_local!(static MACHINE: RefCell<Machine> = RefCell::default());

/// Hands over to the scheduler. A core that `parks` stays away until another brings it back.
fn suspend(parks: bool) {
    let yielder = MACHINE.with_borrow_mut(|machine| {
        machine.core().is_parked = parks;
        if !parks {
            let entry = (machine.core().clock.nanos, machine.running);
            machine.ready.insert(entry);
        }
        machine.core().yielder.expect("a core runs")
    });
    // SAFETY: it is the running coroutine's own, and lives as long as that does.
    unsafe { &*yielder }.suspend(());
}

/// Charges the running core for an access.
pub fn touch(address: usize, writes: bool) {
    suspend(false);
    MACHINE.with_borrow_mut(|machine| {
        let (me, mut line) = (machine.running, machine.lines.remove(&(address / 64)).unwrap_or_default());
        let is_near = |holder: &usize| holder / CLUSTER == me / CLUSTER;
        let start = machine.core().clock.max(line.free_at);
        if writes {
            if line.holders.iter().any(|&holder| holder != me) {
                machine.core().clock = start.transfer(line.holders.iter().all(is_near));
            }
            line.free_at = machine.core().clock;
            for holder in std::mem::take(&mut line.holders).into_iter().filter(|&holder| holder != me) {
                machine.cores[holder].has_news = true;
                if !machine.sleepers.contains(&holder) {
                    machine.unpark(holder, line.free_at);
                }
            }
        } else if !line.holders.is_empty() && !line.holders.contains(&me) {
            machine.core().clock = start.transfer(line.holders.iter().any(is_near));
            line.free_at = Path { nanos: start.nanos + SERVICE_NANOS, ..start };
        }
        line.holders.insert(me);
        machine.lines.insert(address / 64, line);
    });
}

pub fn spend(nanos: u64) {
    MACHINE.with_borrow_mut(|machine| machine.core().clock.nanos += nanos);
    suspend(false);
}

pub fn now() -> u64 {
    MACHINE.with_borrow_mut(|machine| machine.core().clock.nanos)
}

/// Lets the running core idle until `nanos`, and counts its transfers from there.
pub fn wait_until(nanos: u64) {
    MACHINE.with_borrow_mut(|machine| machine.core().clock = Path { nanos, near: 0, far: 0 });
    suspend(false);
}

pub fn spin_until(mut is_done: impl FnMut() -> bool) {
    loop {
        MACHINE.with_borrow_mut(|machine| machine.core().has_news = false);
        if is_done() {
            return;
        }
        suspend(!MACHINE.with_borrow_mut(|machine| machine.core().has_news));
    }
}

/// Spins for at most `nanos`, and says whether `is_over` ended that.
pub fn linger(nanos: u64, is_over: impl Fn() -> bool) -> bool {
    const POLL_NANOS: u64 = 20;
    let start = now();
    while !is_over() {
        if now() - start >= nanos {
            return false;
        }
        spend(POLL_NANOS);
    }
    true
}

/// Puts the running core to sleep until [`wake`] picks it.
pub fn sleep() {
    MACHINE.with_borrow_mut(|machine| machine.sleepers.push(machine.running));
    suspend(true);
}

/// Wakes at most `most` sleepers, one after another. Gives how many.
pub fn wake(most: usize) -> usize {
    MACHINE.with_borrow_mut(|machine| {
        let count = most.min(machine.sleepers.len());
        // The newest first, which puts the longest way between the waker and the woken.
        for sleeper in machine.sleepers.split_off(machine.sleepers.len() - count) {
            machine.core().clock.nanos += WAKE_NANOS;
            let now = machine.core().clock;
            machine.unpark(sleeper, now);
        }
        count
    })
}

/// Runs a program on each core, and gives the end of the last that is not left asleep.
pub fn run(cores: u32, program: impl Fn(u32) + 'static) -> Path {
    let program = Rc::new(program);
    let start = |number| {
        let (program, stack) = (program.clone(), DefaultStack::new(128 << 10).expect("there is room for a stack"));
        Coroutine::with_stack(stack, move |yielder: &Yielder<(), ()>, ()| {
            MACHINE.with_borrow_mut(|machine| machine.core().yielder = Some(yielder));
            program(number);
        })
    };
    let mut programs: Vec<_> = (0..cores).map(start).collect();
    let (cores, ready) = (0..programs.len()).map(|number| (Core::default(), (0, number))).unzip();
    MACHINE.set(Machine { cores, ready, ..Machine::default() });
    while let Some((_, number)) = MACHINE.with_borrow_mut(|machine| machine.ready.pop_first()) {
        MACHINE.with_borrow_mut(|machine| machine.running = number);
        programs[number].resume(());
    }
    let Machine { cores, sleepers, .. } = MACHINE.take();
    assert_eq!(programs.iter().filter(|it| !it.done()).count(), sleepers.len(), "the modelled program hangs");
    let ended = cores.iter().zip(&programs).filter(|(_, program)| program.done());
    ended.map(|(core, _)| core.clock).max().unwrap_or_default()
}
