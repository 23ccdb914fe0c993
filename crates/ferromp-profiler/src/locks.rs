//! Locks. Reading the clock costs more than a free lock does, so it is read only where a thread may have to wait.
//! Between the short holds that are timed, the runtime has an allowance and only counts.

use crate::clock::Moment;
use crate::grants::HOLDERS;
use crate::recorder::{Books, Recorder};
use crate::recording::{Key, Kind};

/// A lock that looked free may be lost in a race, so this many attempts are timed after one that waited.
const WARY_ATTEMPTS: u32 = 16;
/// An attempt on a lock that looked free was a wait if it took more nanoseconds than this.
const SHORTEST_WAIT: u64 = 500;
/// Where holds are shorter than `SHORT_HOLD` nanoseconds on average, one in this many is timed.
const TIMED_HOLDS: u64 = 64;
const SHORT_HOLD: u64 = 1000;

#[derive(Default)]
pub struct Locks {
    wary_attempts: u32,
    /// While an attempt is timed: when it began, and whether the lock was seen to be taken.
    attempt: Option<(Moment, bool)>,
    /// The holds that are being timed, by wait id.
    held: Vec<(u64, Key, Moment)>,
}

impl Locks {
    #[inline]
    pub fn attempt(&mut self, recorder: &mut Recorder, is_taken: Option<bool>, code: u64) {
        if is_taken != Some(false) || self.wary_attempts > 0 {
            self.begin_wait(recorder, is_taken == Some(true), code);
        }
    }

    #[cold]
    fn begin_wait(&mut self, recorder: &mut Recorder, is_taken: bool, code: u64) {
        recorder.push(Key::new(Kind::LockWait, code, recorder.region(), 0));
        self.attempt = Some((recorder.last_moment(), is_taken));
    }

    #[cold]
    fn end_wait(&mut self, recorder: &mut Recorder, holder: u64) {
        let Some((start, was_taken)) = self.attempt else { return };
        if was_taken || recorder.read_clock().net - start.net > SHORTEST_WAIT {
            recorder.current().other = holder;
            recorder.pop();
            recorder.end_allowances();
            (self.attempt, self.wary_attempts) = (None, WARY_ATTEMPTS);
        } else {
            self.did_not_wait(recorder);
        }
    }

    pub fn did_not_wait(&mut self, recorder: &mut Recorder) {
        if self.attempt.take().is_some() {
            recorder.retract();
            self.wary_attempts = self.wary_attempts.saturating_sub(1);
        }
    }

    #[inline]
    pub fn acquired(&mut self, recorder: &mut Recorder, wait_id: u64, code: u64) {
        let holder = HOLDERS.replace(wait_id, code);
        if self.attempt.is_some() {
            self.end_wait(recorder, holder);
        }
        let key = Key::new(Kind::LockHeld, code, recorder.region(), 0);
        let Books { sites, grants, .. } = &mut recorder.books;
        grants.settle_lock(code, sites);
        let site = sites.get(key);
        site.count += 1;
        let is_short = site.count >= TIMED_HOLDS && site.net_nanos < site.extra * SHORT_HOLD;
        let since_timed = site.count % TIMED_HOLDS;
        if is_short && self.wary_attempts == 0 {
            grants.allow_lock(key, TIMED_HOLDS - 1 - since_timed);
        }
        if !is_short || since_timed == 0 {
            self.time_hold(recorder, wait_id, key);
        }
    }

    #[cold]
    fn time_hold(&mut self, recorder: &mut Recorder, wait_id: u64, key: Key) {
        // A program may hold any number of locks, or leave them to other threads to release.
        if self.held.len() == TIMED_HOLDS as usize {
            self.held.remove(0);
        }
        recorder.books.grants.allowances.wants_releases.set(true);
        self.held.push((wait_id, key, recorder.read_clock()));
    }

    #[inline]
    pub fn released(&mut self, recorder: &mut Recorder, wait_id: u64) {
        if !self.held.is_empty() {
            self.end_hold(recorder, wait_id);
        }
    }

    #[cold]
    fn end_hold(&mut self, recorder: &mut Recorder, wait_id: u64) {
        let Some(index) = self.held.iter().rposition(|held| held.0 == wait_id) else { return };
        let ((_, key, start), end) = (self.held.remove(index), recorder.read_clock());
        let site = recorder.books.sites.get(key);
        site.add(0, end.time - start.time, end.net - start.net);
        site.extra += 1;
        recorder.books.grants.allowances.wants_releases.set(!self.held.is_empty());
    }
}
