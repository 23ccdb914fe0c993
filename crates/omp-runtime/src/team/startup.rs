//! Making the threads that a team lacks. Where they are many, new workers help to make the others.

use super::pool::{self, Order};
use super::{Member, Pool, Team};
use crate::message::Once;
use crate::os::loader;
use crate::sync::signal::Channels;
use crate::sync::tree::halves;
use crate::wait::{Patience, Waiter};
use std::cell::Cell;
use std::io;
use std::ops::Range;
use std::sync::atomic::AtomicI32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

/// The leader makes up to this many threads alone.
const FEW: usize = 8;
const STARTED: Channels = Channels(4);
const PENDING: i32 = -1;

/// A new worker's part in making the others.
#[derive(Default)]
pub(super) struct Startup {
    /// The members that it is to start.
    numbers: Cell<Range<u32>>,
    /// `PENDING` until it and those have been tried; then the first error among them, or 0.
    outcome: AtomicI32,
}

/// Gives the end of the members that have a thread now. The caller holds the pool's lock.
pub(super) fn start_workers(pool: &'static Pool, team: &'static Team, numbers: Range<u32>, waiter: &Waiter) -> u32 {
    numbers.clone().for_each(|number| team.member(number).post.handle.set(0));
    let may_share = numbers.len() > FEW && loader::facts().has_plain_threads && !crate::config::get().keeps_masks;
    let outcome = if may_share {
        start_by_halves(pool, team, numbers.clone(), waiter)
    } else {
        numbers.clone().try_for_each(|number| start(pool, team.member(number), 0..0))
    };
    let Err(error) = outcome else { return numbers.end };

    // A team has no gaps. Those beyond the first one go, which leaves room to fill it.
    let has_thread = |number: &u32| team.member(*number).post.handle.get() != 0;
    let gap = numbers.clone().find(|number| !has_thread(number)).unwrap_or(numbers.end);
    for member in (gap..numbers.end).filter(has_thread).map(|number| team.member(number)) {
        pool::send(member, Order::Exit);
        // SAFETY: no team has this handle.
        unsafe { pool::join(member.post.handle.get()) };
    }
    let end = (gap..numbers.end).find(|&number| start(pool, team.member(number), 0..0).is_err()).unwrap_or(numbers.end);
    if end < numbers.end {
        static SHORT_OF_THREADS: Once = Once::new();
        SHORT_OF_THREADS.warn(format_args!(
            "cannot create a thread ({error}), so a region runs with {end} of {} threads; \
             lower OMP_NUM_THREADS or OMP_STACKSIZE, or raise the limits that `ulimit -a` shows",
            numbers.end
        ));
    }
    end
}

fn start(pool: &'static Pool, member: &'static Member, others: Range<u32>) -> io::Result<()> {
    // Relaxed: published by the thread's creation.
    member.post.startup.outcome.store(if others.is_empty() { 0 } else { PENDING }, Relaxed);
    member.post.startup.numbers.set(others);
    member.post.handle.set((pool.start_worker)(member, pool)?);
    Ok(())
}

/// Returns when all have been tried.
fn start_by_halves(pool: &'static Pool, team: &'static Team, numbers: Range<u32>, waiter: &Waiter) -> io::Result<()> {
    let start_half = |(number, others)| start(pool, team.member(number), others).map(|()| &team.member(number).post);
    let attempts: smallvec::SmallVec<[_; 16]> = halves(numbers).map(start_half).collect();
    let await_half = |attempt: io::Result<&crossbeam_utils::CachePadded<pool::Post>>| {
        // Acquire: pairs with `start_others`, so that the leader sees every handle.
        let (post, mut outcome) = (attempt?, PENDING);
        Patience::new(waiter, &post.signal, STARTED, waiter.wait.get()).until(|| {
            outcome = post.startup.outcome.load(Acquire);
            outcome != PENDING
        });
        if outcome == 0 { Ok(()) } else { Err(io::Error::from_raw_os_error(outcome)) }
    };
    attempts.into_iter().map(await_half).fold(Ok(()), Result::and)
}

/// The first thing that a new worker does.
pub(super) fn start_others(pool: &'static Pool, member: &'static Member, waiter: &Waiter) {
    let numbers = member.post.startup.numbers.take();
    if !numbers.is_empty() {
        let error = start_by_halves(pool, member.team, numbers, waiter).err();
        // Release: pairs with `start_by_halves`.
        member.post.startup.outcome.store(error.and_then(|error| error.raw_os_error()).unwrap_or(0), Release);
        member.post.signal.notify(STARTED);
    }
}
