//! Worksharing loops and sections: who gets which iterations.

mod batching;
mod cut;
mod doacross;
mod dynamic;
mod homes;
mod monotonic;
mod ordered;
mod sequence;
mod space;
mod tickets;

pub use doacross::Dimension;
pub(crate) use space::block_of;
pub use space::{Space, StaticShare, block, chunk};

use crate::config::{Dialect, Schedule};
use crate::events::{self, CallSite};
use crate::os::clock::rough_nanos;
use crate::sync::batch::Batch;
use crate::sync::hints::HintWord;
use crate::sync::relay::{Relay, UNRELAYED};
use crate::sync::roster::Roster;
use crate::sync::signal::Signal;
use crate::wait::Waiter;
use crossbeam_utils::CachePadded;
use cut::Cut;
use omp_sys::omp::ScheduleKind;
use ompt::Work;
use std::cell::Cell;
use std::ops::Range;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Construct {
    #[default]
    Loop,
    OrderedLoop,
    Sections,
}

#[derive(Clone, Copy, Debug)]
pub struct Loop {
    pub space: Space,
    pub schedule: Schedule,
    pub construct: Construct,
    pub dialect: Dialect,
    /// A guided loop's chunks are multiples of this.
    pub granule: u64,
}

impl Loop {
    #[inline]
    pub fn new(space: Space, schedule: Schedule, construct: Construct, dialect: Dialect) -> Self {
        Self { space, schedule, construct, dialect, granule: 1 }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Mode {
    #[default]
    Done,
    /// Chunks dealt round the members.
    Static,
    /// Chunks claimed one at a time.
    Single,
    /// Chunks claimed in batches once they prove short.
    Batched,
    /// Chunks claimed one at a time, first from the member's own block.
    Homes,
    Guided,
}

/// What the members of a team share for all their loops.
#[derive(Default)]
pub(crate) struct TeamLoops {
    members: Roster<MemberLoops>,
    tickets: CachePadded<tickets::Tickets>,
}

impl TeamLoops {
    /// For the team's leader, between regions.
    pub fn add_member(&self, member: &'static MemberLoops) {
        self.members.push(member);
    }

    pub fn reset(&self) {
        // Relaxed: published by the next fork.
        self.tickets.counter.store(0, Relaxed);
    }
}

/// Where a member is in its current loop.
#[derive(Default)]
struct Cursor {
    space: Cell<Space>,
    cut: Cell<Cut>,
    /// Iterations in a chunk; in a guided loop, the fewest.
    length: Cell<u64>,
    /// The team's ticket for the loop's first chunk.
    base: Cell<u64>,
    /// The end of the tickets that this member last put in its batch.
    filled_to: Cell<u64>,
    /// Chunks in the loop; in a guided loop, grains.
    chunks: Cell<u64>,
    /// The next chunk of a static loop, the number of homes found empty, or the team's counter as last seen.
    next: Cell<u64>,
    mode: Cell<Mode>,
    construct: Cell<Construct>,
    /// Each chunk needs more than handing out: a turn, a dependence or an event.
    is_elaborate: Cell<bool>,
    /// Who gets which iterations depends on timing.
    is_dynamic: Cell<bool>,
    guide: Cell<monotonic::Guide>,
    rivalry: monotonic::Rivalry,
    pace: batching::Pace,
}

impl Cursor {
    /// The iterations of any chunk but the last, which alone can be short.
    #[inline(always)]
    fn whole_chunk(&self, ticket: u64) -> Range<u64> {
        let start = ticket.wrapping_sub(self.base.get()) * self.length.get();
        start..start + self.length.get()
    }
}

/// A member's side of its team's loops. Cells belong to its thread, and to the leader between regions.
///
/// All members meet the same loops in the same order, so counting them names a loop without any shared state to set up.
pub(crate) struct MemberLoops {
    team: &'static TeamLoops,
    number: u32,
    size: Cell<u32>,
    cursor: Cursor,
    /// The tickets of all loops so far.
    tickets_met: Cell<u64>,
    have_tickets_wrapped: Cell<bool>,
    /// Mates read it only when they have waited long.
    loops_begun: AtomicU32,
    /// The team's hints say that this member has a batch.
    is_marked: Cell<bool>,
    sequence: sequence::Sequence,
    order: ordered::Order,
    doacross: doacross::Doacross,

    /// The next ticket of this member's home.
    home: CachePadded<AtomicU64>,
    batch: CachePadded<Batch>,
    batch_hints: CachePadded<HintWord>,
    turns: CachePadded<sequence::Turns>,
    progress: CachePadded<sequence::Progress>,
    /// For those who wait for this member's turn or progress.
    signal: CachePadded<Signal>,
    /// For the group that starts at this member.
    relay: Relay,
}

impl MemberLoops {
    pub fn new(team: &'static TeamLoops, number: u32) -> Self {
        Self {
            team,
            number,
            size: Cell::new(1),
            cursor: Default::default(),
            tickets_met: Default::default(),
            have_tickets_wrapped: Default::default(),
            loops_begun: Default::default(),
            is_marked: Default::default(),
            sequence: Default::default(),
            order: Default::default(),
            doacross: Default::default(),
            home: Default::default(),
            batch: Default::default(),
            batch_hints: Default::default(),
            turns: Default::default(),
            progress: Default::default(),
            signal: Default::default(),
            relay: Default::default(),
        }
    }

    /// Puts all counters back to zero, between regions.
    pub fn reset(&self, size: u32) {
        self.size.set(size);
        self.tickets_met.set(0);
        self.have_tickets_wrapped.set(false);
        if size > UNRELAYED {
            self.relay.reset();
        }
        self.cursor.is_dynamic.set(false);
        self.drop_batch();
        self.order.reset();
        self.sequence.reset(&self.progress);
        // Relaxed, all: published by the next fork.
        if events::is_sanitized() {
            self.home.store(0, Relaxed);
        }
        self.loops_begun.store(0, Relaxed);
        self.turns.iter().for_each(|mark| mark.store(0, Relaxed));
    }

    #[inline]
    fn mate(&self, number: u32) -> &'static Self {
        self.team.members.get(number)
    }

    /// Starts a loop whose chunks come from [`next`](Self::next), and says what it is to a tool. No member waits.
    #[inline]
    pub fn begin(&self, Loop { space, schedule, construct, dialect, granule }: Loop) -> Work {
        let (cursor, size) = (&self.cursor, u64::from(self.size.get()));
        let is_sequenced = construct == Construct::OrderedLoop || self.doacross.is_open();
        let length = schedule.chunk.max(1);
        let (blocks, even) = (Cut::Blocks(size), Cut::Even(length));
        let (mode, cut) = match schedule.kind {
            _ if size == 1 && construct == Construct::Sections => (Mode::Static, even),
            _ if size == 1 => (Mode::Static, blocks),
            ScheduleKind::Static if schedule.chunk > 0 => (Mode::Static, even),
            ScheduleKind::Static => (Mode::Static, blocks),
            ScheduleKind::Auto if dialect.conventions().is_auto_static || is_sequenced => (Mode::Static, blocks),
            // A waiter must be able to tell which chunk holds an iteration.
            ScheduleKind::Guided if is_sequenced => (Mode::Single, Cut::Tapered { members: size, shortest: length }),
            ScheduleKind::Guided | ScheduleKind::Auto => (Mode::Guided, even),
            _ if is_sequenced || schedule.monotonic || construct == Construct::Sections => (Mode::Single, even),
            _ if self.begins_at_home(space.count) => (Mode::Homes, even),
            _ => (Mode::Batched, even),
        };
        let chunks = if mode == Mode::Guided {
            cursor.guide.update(|last| last.next(space.count, granule, size, rough_nanos()));
            cursor.guide.get().tickets_for(space.count)
        } else {
            cut.chunks(space.count)
        };
        // A cancelled loop can leave one.
        self.drop_batch();
        cursor.space.set(space);
        cursor.cut.set(cut);
        cursor.length.set(length);
        cursor.chunks.set(chunks);
        cursor.construct.set(construct);
        cursor.is_elaborate.set(is_sequenced || events::wants_chunks());
        self.count_loop(mode);
        if cursor.is_dynamic.get() {
            self.begin_claiming();
        } else {
            cursor.next.set(self.number.into());
        }
        if is_sequenced {
            self.begin_sequence(cut, space.count);
        }
        match schedule.kind {
            _ if construct == Construct::Sections => Work::Sections,
            ScheduleKind::Static => Work::LoopStatic,
            ScheduleKind::Dynamic => Work::LoopDynamic,
            ScheduleKind::Guided | ScheduleKind::Auto if mode == Mode::Static => Work::LoopStatic,
            ScheduleKind::Guided | ScheduleKind::Auto => Work::LoopGuided,
        }
    }

    /// Notes a static loop whose chunks the program works out itself; `length` is 0 for blocks.
    #[inline]
    pub fn begin_static(&self, count: u64, length: u64) {
        self.count_loop(Mode::Done);
        if self.doacross.is_open() {
            self.begin_sequence(
                if length == 0 { Cut::Blocks(self.size.get().into()) } else { Cut::Even(length) },
                count,
            );
        }
    }

    fn begin_sequence(&self, cut: Cut, count: u64) {
        let inner = if self.doacross.is_open() { self.doacross.measure(count) } else { 1 };
        self.sequence.begin(sequence::Dealing { cut, count, inner, is_dynamic: self.cursor.is_dynamic.get() });
    }

    #[inline]
    fn count_loop(&self, mode: Mode) {
        self.cursor.mode.set(mode);
        self.cursor.is_dynamic.set(matches!(mode, Mode::Single | Mode::Batched | Mode::Homes | Mode::Guided));
        // Relaxed: a hint.
        self.loops_begun.store(self.loops_begun.load(Relaxed).wrapping_add(1), Relaxed);
    }

    /// Whether `mate` has begun every loop that this member has.
    pub fn is_level_with(&self, mate: &Self) -> bool {
        // Relaxed: a hint.
        mate.loops_begun.load(Relaxed).wrapping_sub(self.loops_begun.load(Relaxed)) as i32 >= 0
    }

    #[inline]
    pub fn space(&self) -> Space {
        self.cursor.space.get()
    }

    #[inline]
    pub fn construct(&self) -> Construct {
        self.cursor.construct.get()
    }

    /// The next iterations for this member. The member that gets the loop's last iteration gets none after it.
    #[inline]
    pub fn next(&self, waiter: &Waiter, site: CallSite) -> Option<Range<u64>> {
        if let Some(iterations) = self.next_in_batch() {
            return Some(iterations);
        }
        if self.cursor.is_elaborate.get() {
            return self.next_in_sequence(waiter, site);
        }
        self.deal(waiter).map(|(_, iterations)| iterations)
    }

    #[inline(always)]
    fn next_in_batch(&self) -> Option<Range<u64>> {
        self.batch.take(self.cursor.filled_to.get()).map(|ticket| self.cursor.whole_chunk(ticket))
    }

    /// The short way to the next chunk. Where it gives none, `next` has the answer.
    #[inline(always)]
    pub fn next_quickly(&self) -> Option<Range<u64>> {
        if self.cursor.is_elaborate.get() {
            return None;
        }
        self.next_in_batch().or_else(|| self.claim_untimed().map(|ticket| self.cursor.whole_chunk(ticket)))
    }

    #[inline(never)]
    fn next_in_sequence(&self, waiter: &Waiter, site: CallSite) -> Option<Range<u64>> {
        self.pass_turn(waiter, site);
        if self.doacross.is_open() {
            self.end_doacross_chunk();
        }
        let (number, iterations) = self.deal(waiter)?;
        let is_ordered = self.cursor.construct.get() == Construct::OrderedLoop;
        if (is_ordered || self.doacross.is_open()) && self.cursor.is_dynamic.get() {
            self.list_claim(number, waiter, site);
        }
        if self.doacross.is_open() {
            self.begin_doacross_chunk(&iterations);
        }
        if is_ordered {
            self.begin_ordered_chunk(number, &iterations, waiter, site);
        }
        Some(iterations)
    }

    /// The next chunk's number and iterations.
    #[inline]
    fn deal(&self, waiter: &Waiter) -> Option<(u64, Range<u64>)> {
        let (cursor, size) = (&self.cursor, u64::from(self.size.get()));
        let (mode, count) = (cursor.mode.get(), cursor.space.get().count);
        let number = match mode {
            Mode::Single => self.claim_single(),
            Mode::Batched => self.refill_batch(waiter),
            Mode::Homes => self.claim_from_homes(),
            Mode::Guided => return self.claim_guided().map(|iterations| (0, iterations)),
            Mode::Done => None,
            Mode::Static => {
                let number = cursor.next.replace(cursor.next.get().saturating_add(size));
                (number < cursor.chunks.get()).then_some(number)
            }
        }?;
        Some((number, cursor.cut.get().iterations(count, number)))
    }
}
