//! Worksharing loops and sections.

mod doacross;
mod dynamic;
mod monotonic;
mod ordered;
mod space;
mod tickets;

pub use doacross::Dimension;
pub(crate) use doacross::{Doacross, Progress};
pub(crate) use space::block_of;
pub use space::{Space, block, chunk};
pub(crate) use tickets::Tickets;

use crate::sync::batch::Batch;
use crate::thread::Thread;
use crate::{CallSite, Dialect, tool};
use omp_sys::omp::ScheduleKind;
use ompt::Work;
use std::cell::Cell;
use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Schedule {
    pub kind: ScheduleKind,
    /// Zero for the kind's default.
    pub chunk: u64,
    /// Each thread must get its chunks in rising order.
    pub monotonic: bool,
}

impl Schedule {
    pub const STATIC: Self = Self { kind: ScheduleKind::Static, chunk: 0, monotonic: false };

    pub const fn dynamic(chunk: u64) -> Self {
        Self { kind: ScheduleKind::Dynamic, chunk, monotonic: false }
    }

    pub(crate) fn default_for(dialect: Dialect) -> Self {
        if dialect == Dialect::Gnu { Self::dynamic(1) } else { Self::STATIC }
    }

    pub const fn guided(chunk: u64) -> Self {
        Self { kind: ScheduleKind::Guided, chunk, monotonic: false }
    }
}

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
    /// One block for each member.
    Blocks,
    /// Chunks dealt round the members.
    Cyclic,
    /// Chunks claimed one at a time.
    Single,
    /// Chunks claimed in batches once they prove short.
    Batched,
    Guided,
}

/// Where a member is in its current loop.
#[derive(Default)]
pub(crate) struct Cursor {
    space: Cell<Space>,
    /// Iterations in a chunk; in a guided loop, the fewest.
    length: Cell<u64>,
    /// The team's ticket for the loop's first chunk.
    base: Cell<u64>,
    /// The end of the tickets that this member last put in its batch.
    filled_to: Cell<u64>,
    /// Chunks in the loop; in a guided loop, grains.
    chunks: Cell<u64>,
    /// The next chunk of a static loop, or the team's counter as last seen.
    next: Cell<u64>,
    mode: Cell<Mode>,
    construct: Cell<Construct>,
    /// Each chunk needs more than handing out: a turn, a dependence or an event.
    is_elaborate: Cell<bool>,
    guide: Cell<monotonic::Guide>,
    rivalry: monotonic::Rivalry,
    pace: dynamic::Pace,
    order: ordered::Order,
}

impl Cursor {
    /// The iterations of any chunk but the last, which alone can be short.
    #[inline(always)]
    fn whole_chunk(&self, ticket: u64) -> Range<u64> {
        let start = ticket.wrapping_sub(self.base.get()) * self.length.get();
        start..start + self.length.get()
    }

    pub(crate) fn drop_batch(&self, batch: &Batch) {
        if batch.unstarted().is_some() {
            batch.fill(0..0);
            self.filled_to.set(0);
        }
    }
}

impl Thread {
    /// The schedule that `schedule(runtime)` stands for.
    pub fn runtime_schedule(&self, dialect: Dialect) -> Schedule {
        self.task().icvs().schedule().unwrap_or(Schedule::default_for(dialect))
    }

    /// Starts a loop whose chunks come from [`next_chunk`](Self::next_chunk). No member waits for another.
    #[inline]
    pub fn begin_loop(&self, Loop { space, schedule, construct, dialect, granule }: Loop, site: CallSite) {
        let member = self.member();
        let (cursor, size) = (&member.cursor, u64::from(member.size()));
        let is_sequenced = construct == Construct::OrderedLoop || member.doacross.is_open();
        let mode = match schedule.kind {
            _ if size == 1 && construct == Construct::Sections => Mode::Cyclic,
            _ if size == 1 => Mode::Blocks,
            ScheduleKind::Static if schedule.chunk > 0 => Mode::Cyclic,
            ScheduleKind::Static => Mode::Blocks,
            ScheduleKind::Auto if dialect == Dialect::Gnu || is_sequenced => Mode::Blocks,
            ScheduleKind::Guided | ScheduleKind::Auto if !is_sequenced => Mode::Guided,
            _ if is_sequenced || schedule.monotonic || construct == Construct::Sections => Mode::Single,
            _ => Mode::Batched,
        };
        let length = schedule.chunk.max(1);
        let chunks = match mode {
            Mode::Blocks => size.min(space.count),
            Mode::Guided => {
                cursor.guide.set(monotonic::Guide::new(space.count, granule, size, dialect));
                cursor.guide.get().tickets_for(space.count)
            }
            _ if length == 1 => space.count,
            _ => space.count.div_ceil(length),
        };
        // A cancelled loop can leave one.
        cursor.drop_batch(&member.batch);
        cursor.space.set(space);
        cursor.length.set(length);
        cursor.chunks.set(chunks);
        cursor.mode.set(mode);
        cursor.construct.set(construct);
        cursor.is_elaborate.set(is_sequenced || tool::wants_chunks());
        if matches!(mode, Mode::Blocks | Mode::Cyclic) {
            cursor.next.set(member.number.into());
        } else {
            self.begin_claiming();
        }
        if construct == Construct::OrderedLoop {
            cursor.order.begin(&member.counts.ordered_chunks, chunks);
        }
        if member.doacross.is_open() {
            member.doacross.deal(space.count, mode, length);
        }
        if tool::is_observed() {
            let work = match schedule.kind {
                _ if construct == Construct::Sections => Work::Sections,
                ScheduleKind::Static => Work::LoopStatic,
                ScheduleKind::Dynamic => Work::LoopDynamic,
                ScheduleKind::Guided | ScheduleKind::Auto if mode == Mode::Blocks => Work::LoopStatic,
                ScheduleKind::Guided | ScheduleKind::Auto => Work::LoopGuided,
            };
            tool::begin_work(self, work, space.count, site);
        }
    }

    /// The current loop's iteration space.
    #[inline]
    pub fn space(&self) -> Space {
        self.member().cursor.space.get()
    }

    /// The next iterations for this member. The member that gets the loop's last iteration gets none after it.
    #[inline]
    pub fn next_chunk(&self, site: CallSite) -> Option<Range<u64>> {
        if self.member().cursor.is_elaborate.get() {
            return self.fetch_elaborately(site);
        }
        self.next_in_batch().or_else(|| self.deal().map(|dealt| dealt.1))
    }

    #[inline(always)]
    fn next_in_batch(&self) -> Option<Range<u64>> {
        let (member, cursor) = (self.member(), &self.member().cursor);
        member.batch.take(cursor.filled_to.get()).map(|ticket| cursor.whole_chunk(ticket))
    }

    /// The short way to the next chunk. Where it gives none, `next_chunk` has the answer.
    #[inline(always)]
    pub fn next_chunk_quickly(&self) -> Option<Range<u64>> {
        let cursor = &self.member().cursor;
        if cursor.is_elaborate.get() {
            return None;
        }
        self.next_in_batch().or_else(|| self.claim_untimed().map(|ticket| cursor.whole_chunk(ticket)))
    }

    #[inline(never)]
    fn fetch_elaborately(&self, site: CallSite) -> Option<Range<u64>> {
        let member = self.member();
        let construct = member.cursor.construct.get();
        let iterations = self.next_in_batch().or_else(|| {
            self.pass_turn(site);
            let dealt = if member.doacross.is_open() { self.claim_doacross(|| self.deal()) } else { self.deal() };
            let (number, iterations) = dealt?;
            if construct == Construct::OrderedLoop {
                member.cursor.order.expect(number, iterations.end - iterations.start, member.size());
            }
            Some(iterations)
        })?;
        if tool::wants_chunks() {
            tool::dispatch(
                self,
                if construct == Construct::Sections { Work::Sections } else { Work::Loop },
                &iterations,
                site,
            );
        }
        Some(iterations)
    }

    /// The next chunk's number and iterations.
    #[inline]
    fn deal(&self) -> Option<(u64, Range<u64>)> {
        let member = self.member();
        let (cursor, size) = (&member.cursor, u64::from(member.size()));
        let (mode, count) = (cursor.mode.get(), cursor.space.get().count);
        let number = match mode {
            Mode::Single => self.claim_single(),
            Mode::Batched => self.refill_batch(),
            Mode::Guided => return self.claim_guided().map(|iterations| (0, iterations)),
            Mode::Done => None,
            Mode::Blocks | Mode::Cyclic => {
                let number = cursor.next.replace(cursor.next.get().saturating_add(size));
                (number < cursor.chunks.get()).then_some(number)
            }
        }?;
        Some((
            number,
            if mode == Mode::Blocks { block(count, number, size) } else { chunk(count, number, cursor.length.get()) },
        ))
    }

    /// Tells the runtime of a static loop whose chunks the program works out itself; `length` is 0 for blocks.
    #[inline]
    pub fn begin_static(&self, work: Work, count: u64, length: u64, first: &Range<u64>, site: CallSite) {
        let member = self.member();
        member.cursor.mode.set(Mode::Done);
        if member.doacross.is_open() {
            member.doacross.deal(count, if length == 0 { Mode::Blocks } else { Mode::Cyclic }, length);
        }
        if tool::is_observed() {
            tool::begin_work(self, work, count, site);
            tool::dispatch(self, work, first, site);
        }
    }

    /// Ends this member's part of a worksharing construct.
    #[inline]
    pub fn end_work(&self, site: CallSite) {
        if tool::is_observed() {
            tool::end_work(self, site);
        }
    }
}
