//! One thread's accounts. What it is doing is a stack, and each stretch of time goes to the top.

use crate::process;
use crate::recording::{Key, Kind, Lane, SITES, SPANS, Site, Span, now};

/// A full table would be slow to search, so beyond this many the rest of each kind share one site.
const MOST_SITES: usize = SITES * 3 / 4;

pub struct Recorder {
    lane: &'static mut Lane,
    keeps_spans: bool,
    site_count: usize,
    /// What the thread will go back to.
    suspended: Vec<Key>,
    /// The regions that it leads, each with its start.
    regions: Vec<Span>,
    /// The locks that it holds: each one's wait id, and where and when it was taken.
    held: Vec<(u64, Span)>,
    /// The worksharing construct that the next barrier ends, as that barrier's kind and `other`.
    pub last_work: Option<(Kind, u64)>,
}

impl Recorder {
    pub fn new(kind: Kind) -> Option<Self> {
        let (lane, keeps_spans) = process::take_lane()?;
        lane.open = Span { key: Key::new(kind, 0, 0, 0), start: now(), end: 0 };

        let site_count = if lane.span_count == 0 { 0 } else { lane.sites.iter().filter(|site| site.is_used()).count() };
        Some(Self {
            lane,
            keeps_spans,
            site_count,
            suspended: Vec::new(),
            regions: Vec::new(),
            held: Vec::new(),
            last_work: None,
        })
    }

    pub fn end(mut self) {
        self.switch(Key::default());
        process::return_lane(self.lane);
    }

    /// The region that the thread is in.
    pub fn region(&self) -> u64 {
        self.lane.open.key.region
    }

    pub fn current(&mut self) -> &mut Key {
        &mut self.lane.open.key
    }

    #[inline]
    fn book(&mut self, key: Key, count: u64, nanos: u64) {
        let hash = (key.code ^ key.other.rotate_left(20) ^ key.region.rotate_left(40) ^ key.kind() as u64)
            .wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let mut index = (hash >> (64 - SITES.ilog2())) as usize;
        while self.lane.sites[index].key != key {
            if !self.lane.sites[index].is_used() {
                return self.add_site(index, key, count, nanos);
            }
            index = (index + 1) % SITES;
        }
        self.lane.sites[index].count += count;
        self.lane.sites[index].nanos += nanos;
    }

    #[cold]
    fn add_site(&mut self, index: usize, key: Key, count: u64, nanos: u64) {
        let rest = Key::new(key.kind(), 0, 0, 0);
        if self.site_count >= MOST_SITES && key != rest {
            return self.book(rest, count, nanos);
        }
        self.site_count += 1;
        self.lane.sites[index] = Site { key, count, nanos };
        process::note_code(key.code);
    }

    /// Books the time so far and goes on with `next`. `count` is 1 where the stretch is its activity's last.
    #[inline]
    fn switch_counting(&mut self, next: Key, count: u64) -> u64 {
        let span = Span { end: now(), ..self.lane.open };
        self.lane.open = Span { key: next, start: span.end, end: 0 };
        if span.key.kind() != Kind::Idle {
            self.book(span.key, count, span.end - span.start);
            self.lane.timeline.add(span);
            if self.keeps_spans && self.lane.span_count < SPANS as u64 {
                self.lane.spans[self.lane.span_count as usize] = span;
            }
            self.lane.span_count += 1;
        }
        span.end
    }

    fn switch(&mut self, next: Key) -> u64 {
        self.switch_counting(next, 1)
    }

    /// Starts an activity on top of the current one.
    pub fn push(&mut self, key: Key) {
        self.suspended.push(self.lane.open.key);
        self.switch_counting(key, 0);
    }

    pub fn pop(&mut self) -> u64 {
        // The child of a fork may leave what it never saw begin.
        let resumed = self.suspended.pop().unwrap_or(Key::new(Kind::Serial, 0, 0, 0));
        self.switch(resumed)
    }

    /// Lets the current activity last until the one below it ends, which saves reading the clock.
    pub fn prolong(&mut self) {
        self.suspended.pop();
    }

    pub fn begin_region(&mut self, code: u64) {
        if self.current().kind() == Kind::Serial {
            self.current().code = code;
        }
        // Until its implicit task begins, forking counts as the region's work.
        self.push(Key::new(Kind::Work, code, code, 0));
        self.regions.push(Span { key: Key::new(Kind::Region, code, code, 1), start: self.lane.open.start, end: 0 });
        self.lane.open_region = self.regions[0];
    }

    pub fn set_team_size(&mut self, size: u32) {
        self.regions.last_mut().into_iter().for_each(|region| region.key.other = size.into());
        self.lane.open_region = self.regions.first().copied().unwrap_or(self.lane.open_region);
    }

    pub fn end_region(&mut self) {
        let end = self.pop();
        let Some(region) = self.regions.pop() else { return };
        self.book(region.key, 1, end - region.start);
        if self.regions.is_empty() {
            self.lane.open_region.start = 0;
        }
        if self.current().kind() == Kind::Serial {
            *self.current() = Key::new(Kind::Serial, 0, 0, region.key.code);
        }
    }

    /// Ends the wait for a lock, which `holder` had before.
    pub fn acquire(&mut self, wait_id: u64, code: u64, holder: u64) {
        if self.current().kind() == Kind::LockWait {
            self.current().other = holder;
            self.pop();
        }
        self.held.push((
            wait_id,
            Span { key: Key::new(Kind::LockHeld, code, self.region(), 0), start: self.lane.open.start, end: 0 },
        ));
    }

    pub fn release(&mut self, wait_id: u64) {
        if let Some(index) = self.held.iter().rposition(|held| held.0 == wait_id) {
            let (_, span) = self.held.remove(index);
            self.book(span.key, 1, now() - span.start);
        }
    }
}
