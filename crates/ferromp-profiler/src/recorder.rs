//! One thread's accounts. What it is doing is a stack, and each stretch of time goes to the top.

use crate::clock::{Clock, Moment};
use crate::grants::Grants;
use crate::pause::Pauses;
use crate::process::{self, NewLane};
use crate::recording::{Key, Kind, Lane, OUTLINED, SPANS, SPANS_VARIABLE, Site, Span, TaskEvent};
use crate::sites::Sites;
use crate::storage::{List, Mapped};
use crate::trail::{Doing, Mark, SERIAL, Trail};
use bytemuck::Zeroable;

/// A region that takes fewer nanoseconds than this has good reason to run on one thread.
const WORTH_A_TEAM: u64 = 100_000;

/// What a thread writes to. When it ends, the next new one goes on with them.
pub struct Books {
    lane: &'static mut Lane,
    number: usize,
    trail: Option<Mapped<Trail>>,
    pub sites: Sites,
    pub grants: Grants,
    pub spans: List<Span>,
    pub tasks: List<TaskEvent>,
}

impl Books {
    pub fn new() -> Option<Self> {
        let NewLane { lane, number, trail, path } = process::add_lane()?;
        let most_spans = if std::env::var_os(SPANS_VARIABLE).is_some() { SPANS } else { 0 };
        let (spans, tasks) = (List::new(&path, number, most_spans), List::new(&path, number, usize::MAX));
        let grants = Grants::new(process::mailbox().map(|mailbox| &mailbox.clock));
        Some(Self { lane, number, trail, sites: Sites::new(&path, number), grants, spans, tasks })
    }
}

pub struct Recorder {
    pub books: Books,
    clock: Clock,
    /// The last in its trail.
    mark: Mark,
    is_in_single: bool,
    /// The net time at which the current stretch began.
    net_start: u64,
    /// The net time of its work since the last barrier.
    worked: u64,
    /// What the thread will go back to.
    suspended: Vec<Key>,
    /// The regions that it leads, each with its start.
    regions: Vec<(Key, Moment)>,
    /// Whether the outermost of those, or any inside it, has had several threads.
    has_had_team: bool,
    /// The region whose fork has begun, and is yet to be booked.
    forking: Option<u64>,
}

impl Recorder {
    /// `kind` is `Serial` for a thread of the program's own, and `Idle` for a worker.
    pub fn new(books: Books, kind: Kind) -> Self {
        let mut clock = Clock::new();
        clock.update(&mut books.lane.usage);
        books.lane.open = Span { key: Key::new(kind, 0, 0, 0), start: clock.last().time, end: 0 };
        let net_start = clock.last().net;
        if let Some(trail) = &books.trail {
            trail.claim(clock.last().real);
        }
        let mut recorder = Self {
            books,
            clock,
            mark: if kind == Kind::Serial { Mark::START } else { Mark::default() },
            is_in_single: false,
            net_start,
            worked: 0,
            suspended: Vec::new(),
            regions: Vec::new(),
            has_had_team: false,
            forking: None,
        };
        recorder.leave_mark();
        recorder
    }

    pub fn end(mut self) -> Books {
        self.end_allowances();
        self.switch(Key::default(), 1);
        self.close_serial(0);
        self.clock.update(&mut self.books.lane.usage);
        self.books
    }

    /// Has the runtime report everything again, and books what it has counted.
    #[inline]
    pub fn end_allowances(&mut self) {
        self.books.grants.settle(&mut self.books.sites);
    }

    /// The region that the thread is in.
    #[inline]
    pub fn region(&self) -> u64 {
        self.books.lane.open.key.region
    }

    #[inline]
    pub fn current(&mut self) -> &mut Key {
        &mut self.books.lane.open.key
    }

    #[inline]
    pub fn read_clock(&mut self) -> Moment {
        self.clock.read(&mut self.books.lane.usage)
    }

    #[inline]
    pub fn last_moment(&self) -> Moment {
        self.clock.last()
    }

    /// Adds what the thread does now to its trail, as of the clock's last reading.
    #[inline]
    fn leave_mark(&mut self) {
        let key = self.books.lane.open.key;
        self.mark.region = key.region;
        self.mark.doing = match key.kind() {
            _ if Pauses::current().is_paused() => Doing::Unmeasured,
            Kind::Idle => Doing::Nothing,
            Kind::Serial => Doing::Serial,
            Kind::Work if self.is_in_single => Doing::Single,
            Kind::Work | Kind::Task => Doing::Work,
            _ => Doing::Waiting,
        };
        if let Some(trail) = &self.books.trail {
            trail.push(self.clock.last().real, self.mark);
        }
    }

    /// Books all that the thread has done so far.
    pub fn settle(&mut self) {
        self.end_allowances();
        self.switch(self.books.lane.open.key, 0);
        self.clock.update(&mut self.books.lane.usage);
    }

    /// Books the time so far, and gives it, and goes on with `next`. `count` is 1 where the stretch is its activity's last.
    fn switch(&mut self, next: Key, count: u64) -> u64 {
        self.read_clock();
        self.switch_at_last_reading(next, count)
    }

    fn switch_at_last_reading(&mut self, next: Key, count: u64) -> u64 {
        let (moment, slept) = (self.clock.last(), self.clock.take_sleep());
        let span = Span { end: moment.time, ..self.books.lane.open };
        let (nanos, net_nanos) = (span.end - span.start, moment.net - self.net_start);
        (self.books.lane.open, self.net_start) = (Span { key: next, start: span.end, end: 0 }, moment.net);
        self.leave_mark();
        let Books { lane, sites, spans, .. } = &mut self.books;
        let site = match span.key.kind() {
            Kind::Idle => return nanos,
            Kind::Serial => {
                lane.serial.extra += slept;
                &mut lane.serial
            }
            Kind::Work | Kind::Task => {
                self.worked += net_nanos;
                let site = sites.for_stretch(span.key, nanos);
                site.extra += slept;
                site
            }
            _ => sites.for_stretch(span.key, nanos),
        };
        site.add(count, nanos, net_nanos);
        if nanos == 0 {
            return 0;
        }
        lane.timeline.add(span);
        lane.span_count += 1;
        if !spans.is_full() {
            spans.push(span);
        }
        nanos
    }

    /// Starts an activity on top of the current one. Gives the length of the stretch that this ends.
    #[inline]
    pub fn push(&mut self, key: Key) -> u64 {
        self.suspended.push(self.books.lane.open.key);
        self.switch(key, 0)
    }

    #[inline]
    fn resumed(&mut self) -> Key {
        // The child of a fork may leave what it never saw begin.
        self.suspended.pop().unwrap_or(Key::new(Kind::Serial, 0, 0, 0))
    }

    #[inline]
    pub fn pop(&mut self) -> u64 {
        let resumed = self.resumed();
        self.switch(resumed, 1)
    }

    /// Like `push`, but the time so far goes to whatever is on top when the clock is next read.
    #[inline]
    pub fn push_untimed(&mut self, key: Key) {
        let outer = std::mem::replace(self.current(), key);
        self.suspended.push(outer);
    }

    /// An event that comes from inside an unreported task makes that an activity like any other.
    #[inline]
    pub fn notice_unreported_task(&mut self) {
        let function = self.books.grants.allowances.running.take();
        if function != 0 {
            self.push_untimed(Key::new(Kind::Task, function | OUTLINED, self.region(), 0));
        }
    }

    /// Drops the current activity without counting it. Gives its key.
    #[inline]
    pub fn pop_untimed(&mut self) -> Key {
        let resumed = self.resumed();
        std::mem::replace(self.current(), resumed)
    }

    /// The wait that has just begun was none.
    pub fn retract(&mut self) {
        self.pop_untimed();
        self.leave_mark();
    }

    /// Lets the current activity last until the one below it ends, which saves reading the clock.
    pub fn prolong(&mut self) {
        self.suspended.pop();
    }

    /// Begins a barrier. With `counts_work`, the work since the last one is what its team mates may wait for.
    pub fn begin_barrier(&mut self, key: Key, counts_work: bool) {
        self.forget_construct();
        self.push(key);
        if counts_work {
            self.books.sites.get(key).extra += self.worked;
        }
    }

    /// The work before the `single` goes to the plain barrier, in case that turns out to be what threads wait for.
    pub fn begin_barrier_after_single(&mut self, key: Key, body_nanos: u64) {
        self.begin_barrier(key, false);
        let body_nanos = body_nanos.min(self.worked);
        self.books.sites.get(key).extra += body_nanos;
        self.books.sites.get(Key::new(Kind::Barrier, key.code, key.region, 0)).extra += self.worked - body_nanos;
    }

    pub fn forget_work(&mut self) {
        self.worked = 0;
    }

    /// Forking counts as the region's work. The team has yet to be started, so `lead` does the booking.
    pub fn fork(&mut self, code: u64) {
        self.read_clock();
        self.forking = Some(code);
    }

    fn book_fork(&mut self) {
        let Some(code) = self.forking.take() else { return };
        self.suspended.push(self.books.lane.open.key);
        self.switch_at_last_reading(Key::new(Kind::Work, code, code, 0), 0);
        self.regions.push((Key::new(Kind::Region, code, code, 1), self.clock.last()));
    }

    /// The thread has this number in a team of this size.
    #[inline]
    pub fn note_number(&mut self, number: u32, size: u32) {
        let lane = &mut self.books.lane;
        if size >= lane.largest_team {
            (lane.largest_team, lane.thread_number) = (size, number);
        }
    }

    /// The region that the thread has just forked has a team, and perhaps a better address.
    pub fn lead(&mut self, directive: Option<u64>, size: u32) {
        self.book_fork();
        let Some((key, start)) = self.regions.last_mut() else { return };
        let code = directive.unwrap_or(key.code);
        *key = Key::new(Kind::Region, code, code, size.into());
        let region = Span { key: *key, start: start.time, end: 0 };
        *self.current() = Key::new(Kind::Work, code, code, 0);
        self.has_had_team = size > 1 || self.has_had_team && self.regions.len() > 1;
        if self.regions.len() == 1 {
            self.books.lane.open_region = region;
            self.set_context(code);
            self.close_serial(code);
        }
        self.leave_mark();
    }

    /// `offered` is the size that the team would have had without clauses.
    pub fn join(&mut self, offered: u32) {
        self.pop();
        let Some((key, start)) = self.regions.pop() else { return };
        let end = self.clock.last();
        let (site, net_nanos) = (self.books.sites.for_stretch(key, end.time - start.time), end.net - start.net);
        let earlier_nanos = site.nanos;
        site.add(1, end.time - start.time, net_nanos);
        if self.regions.is_empty() && self.books.lane.open.key.kind() == Kind::Serial {
            if !self.has_had_team && offered > 1 && net_nanos > WORTH_A_TEAM {
                site.extra += net_nanos;
                self.books.lane.offered_threads = self.books.lane.offered_threads.max(offered.into());
            }
            if let Some(mailbox) = process::mailbox().filter(|_| end.time > start.time) {
                mailbox.offer_python_frames(self.books.number, key.code, [earlier_nanos, site.nanos]);
            }
        }
        if self.regions.is_empty() {
            self.books.lane.open_region.start = 0;
            self.books.lane.serial.key.other = key.code;
            self.set_context(SERIAL | key.code);
            self.leave_mark();
        }
    }

    /// The thread begins the loop or `single` at `code`, or with 0 ends one.
    pub fn set_construct(&mut self, code: u64, is_single: bool) {
        (self.mark.construct, self.is_in_single) = (code, is_single);
        self.read_clock();
        self.leave_mark();
    }

    /// Cancellation, and gcc's `single`, leave a construct without an event.
    pub fn forget_construct(&mut self) {
        (self.mark.construct, self.is_in_single) = (0, false);
    }

    /// A worker's nested regions are part of another thread's region.
    fn set_context(&mut self, context: u64) {
        if self.mark.context != 0 {
            self.mark.context = context;
        }
    }

    /// Books the serial time since the last region, now that the next is known.
    fn close_serial(&mut self, next: u64) {
        let Site { key, nanos, net_nanos, extra, .. } = std::mem::replace(&mut self.books.lane.serial, Site::zeroed());
        if nanos > 0 {
            let site = self.books.sites.for_stretch(Key::new(Kind::Serial, next, 0, key.other), nanos);
            site.add(1, nanos, net_nanos);
            site.extra += extra;
        }
    }
}
