//! One thread's accounts. What it is doing is a stack, and each stretch of time goes to the top.

use crate::clock::{Clock, Moment};
use crate::grants::Grants;
use crate::mailbox::SERIAL;
use crate::process;
use crate::recording::{Key, Kind, Lane, OUTLINED, SPANS, SPANS_VARIABLE, Site, Span, TaskEvent};
use crate::sampling::Sampling;
use crate::sites::Sites;
use crate::storage::List;
use bytemuck::Zeroable;
use std::cell::OnceCell;

/// A region that takes fewer nanoseconds than this has good reason to run on one thread.
const WORTH_A_TEAM: u64 = 100_000;

/// What a thread writes to. When it ends, the next new one goes on with them.
pub struct Books {
    lane: &'static mut Lane,
    pub sites: Sites,
    pub grants: Grants,
    pub spans: List<Span>,
    pub tasks: List<TaskEvent>,
}

impl Books {
    pub fn new() -> Option<Self> {
        let (lane, number, path) = process::add_lane()?;
        let most_spans = if std::env::var_os(SPANS_VARIABLE).is_some() { SPANS } else { 0 };
        let (spans, tasks) = (List::new(&path, number, most_spans), List::new(&path, number, usize::MAX));
        let grants = Grants::new(process::mailbox().map(|mailbox| &mailbox.clock));
        Some(Self { lane, sites: Sites::new(&path, number), grants, spans, tasks })
    }
}

pub struct Recorder {
    pub books: Books,
    clock: Clock,
    /// Started when first needed, which fails if too many threads are sampled.
    sampling: OnceCell<Option<Sampling>>,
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
}

impl Recorder {
    /// `kind` is `Serial` for a thread of the program's own, and `Idle` for a worker.
    pub fn new(books: Books, kind: Kind) -> Self {
        let sampling = if kind == Kind::Serial { Sampling::start().into() } else { OnceCell::new() };
        let mut clock = Clock::new();
        clock.update(&mut books.lane.usage);
        books.lane.open = Span { key: Key::new(kind, 0, 0, 0), start: clock.last().time, end: 0 };
        let net_start = clock.last().net;
        Self {
            books,
            clock,
            sampling,
            net_start,
            worked: 0,
            suspended: Vec::new(),
            regions: Vec::new(),
            has_had_team: false,
        }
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

    /// Books the time so far, and gives it, and goes on with `next`. `count` is 1 where the stretch is its activity's last.
    fn switch(&mut self, next: Key, count: u64) -> u64 {
        let moment = self.read_clock();
        let slept = self.clock.take_sleep();
        let Books { lane, sites, spans, .. } = &mut self.books;
        let span = Span { end: moment.time, ..lane.open };
        let (nanos, net_nanos) = (span.end - span.start, moment.net - self.net_start);
        (lane.open, self.net_start) = (Span { key: next, start: span.end, end: 0 }, moment.net);
        let site = match span.key.kind() {
            Kind::Idle => return nanos,
            Kind::Serial => &mut lane.serial,
            Kind::Work | Kind::Task => {
                self.worked += net_nanos;
                let site = sites.get(span.key);
                site.extra += slept;
                site
            }
            _ => sites.get(span.key),
        };
        site.add(count, nanos, net_nanos);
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

    /// Lets the current activity last until the one below it ends, which saves reading the clock.
    pub fn prolong(&mut self) {
        self.suspended.pop();
    }

    /// Begins a barrier. With `counts_work`, the work since the last one is what its team mates may wait for.
    pub fn begin_barrier(&mut self, key: Key, counts_work: bool) {
        self.push(key);
        if counts_work {
            self.books.sites.get(key).extra += self.worked;
        }
    }

    pub fn forget_work(&mut self) {
        self.worked = 0;
    }

    /// Forking counts as the region's work.
    pub fn fork(&mut self, code: u64) {
        self.push(Key::new(Kind::Work, code, code, 0));
        self.regions.push((Key::new(Kind::Region, code, code, 1), self.clock.last()));
    }

    /// The region that the thread has just forked has a team, and perhaps a better address.
    pub fn lead(&mut self, directive: Option<u64>, size: u32) {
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
    }

    /// `offered` is the size that the team would have had without clauses.
    pub fn join(&mut self, offered: u32) {
        self.pop();
        let Some((key, start)) = self.regions.pop() else { return };
        let end = self.clock.last();
        let (site, net_nanos) = (self.books.sites.get(key), end.net - start.net);
        let earlier_nanos = site.nanos;
        site.add(1, end.time - start.time, net_nanos);
        if self.regions.is_empty() && self.books.lane.open.key.kind() == Kind::Serial {
            if !self.has_had_team && offered > 1 && net_nanos > WORTH_A_TEAM {
                site.extra += net_nanos;
                self.books.lane.offered_threads = self.books.lane.offered_threads.max(offered.into());
            }
            if let Some(Some(sampling)) = self.sampling.get() {
                sampling.note_region_time(earlier_nanos, site.nanos);
            }
        }
        if self.regions.is_empty() {
            self.books.lane.open_region.start = 0;
            self.books.lane.serial.key.other = key.code;
            self.set_context(SERIAL | key.code);
        }
    }

    /// gcc gives the call that starts a `single` no line, so samples must show where it is.
    pub fn begin_single(&self, code: u64) {
        if let Some(sampling) = self.sampling.get_or_init(Sampling::start) {
            sampling.set_single(code);
        }
    }

    pub fn end_single(&self) {
        if let Some(Some(sampling)) = self.sampling.get() {
            sampling.set_single(0);
        }
    }

    /// A worker's nested regions are part of another thread's region.
    fn set_context(&self, context: u64) {
        if let Some(Some(sampling)) = self.sampling.get()
            && self.suspended.first().unwrap_or(&self.books.lane.open.key).kind() == Kind::Serial
        {
            sampling.set_context(context);
        }
    }

    /// Books the serial time since the last region, now that the next is known.
    fn close_serial(&mut self, next: u64) {
        let Site { key, nanos, net_nanos, .. } = std::mem::replace(&mut self.books.lane.serial, Site::zeroed());
        if nanos > 0 {
            self.books.sites.get(Key::new(Kind::Serial, next, 0, key.other)).add(1, nanos, net_nanos);
        }
    }
}
