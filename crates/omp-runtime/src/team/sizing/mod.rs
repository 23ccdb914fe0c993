//! The size of an outermost region under `dyn-var`: what its call site gains from, on the cores that are free.

mod site;

use crate::config::process;
use crate::os::clock::rough_nanos;
use crate::os::loader;
use crate::wait::{age, cores_to_be_had};
use rustc_hash::FxHashMap;
use site::{Site, size_on};
use std::cell::{Cell, RefCell};

/// A region this long spans several time slices, so its members gain even from cores that they share.
const LONG_NANOS: u64 = 20_000_000;
/// After a pause this long a site may have quite another job, and a wasted team costs next to nothing.
const PAUSE_NANOS: u64 = 10_000_000;
/// OpenBLAS deals work to its threads with a loop whose iterations wait for each other, so it hangs with fewer.
const NEEDS_ALL_THREADS: &str = "openblas";

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Key {
    pub return_address: usize,
    /// After a tail call, different regions can have one return address.
    pub function: usize,
    pub asked: u32,
}

/// What is known of one call site, for one size that it asks for.
struct Record {
    site: Site,
    trust: Trust,
    ended_at: u64,
}

impl Record {
    /// For code that adapts. Regions between this site's need `in_use` threads, which is at most `full`.
    fn best_size(&self, full: u32, in_use: u32, now: u64, free_cores: impl Fn() -> u32) -> u32 {
        let wanted = size_on(self.site.rung(), full);
        if self.site.usual_nanos() > LONG_NANOS {
            wanted
        } else if in_use > 1 && free_cores() < in_use {
            // Workers that are left out lose their cores, and the next region that needs them would wait for that.
            in_use
        } else if age(self.ended_at, now) > PAUSE_NANOS {
            full.min(free_cores())
        } else if wanted == 1 {
            1
        } else {
            wanted.min(free_cores())
        }
    }
}

/// Whether a site's code is right with fewer threads than it asks for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Trust {
    Unknown,
    Adapts,
    /// It went by thread numbers without regard to the team's size, so it has split its work beforehand.
    NeedsAll,
}

/// A region that could not do without the threads that it named.
#[derive(Clone, Copy, Default)]
struct Need {
    threads: u32,
    ended_at: u64,
}

impl Need {
    /// How many threads are likely to be needed again soon.
    fn at(self, now: u64) -> u32 {
        if age(self.ended_at, now) < PAUSE_NANOS { self.threads } else { 0 }
    }
}

/// The region that is running.
#[derive(Clone, Copy)]
struct Call {
    record: usize,
    full: u32,
    /// The threads that it named in a clause and got, or 0.
    named: u32,
    started_at: u64,
    /// It has the size that its site wanted, so that its time says something about that size.
    is_fair: bool,
}

/// A thread's measurements of the regions that it leads.
#[derive(Default)]
pub struct Sizer {
    index: RefCell<FxHashMap<Key, usize>>,
    records: RefCell<Vec<Record>>,
    call: Cell<Option<Call>>,
    has_asked_number: Cell<bool>,
    has_adapted: Cell<bool>,
    last_need: Cell<Need>,
}

impl Sizer {
    /// The program has asked for its thread number.
    #[inline(always)]
    pub fn note_number_asked(&self) {
        self.has_asked_number.set(true);
    }

    /// The program has asked for the team's size, or has had work dealt by it.
    #[inline(always)]
    pub fn note_adapting(&self) {
        self.has_adapted.set(true);
    }

    pub(super) fn is_timing(&self) -> bool {
        self.call.get().is_some()
    }

    /// Chooses a size of at most what is asked. `promised` is what code that has split its work beforehand may count on.
    pub(super) fn begin(&self, key: Key, promised: u32) -> u32 {
        let (mut records, full) = (self.records.borrow_mut(), key.asked.min(process::cores()));
        let record = *self.index.borrow_mut().entry(key).or_insert_with(|| {
            let code = if key.function == 0 { key.return_address } else { key.function };
            let is_known = promised > 0 && loader::is_in_file_named(code, NEEDS_ALL_THREADS);
            let trust = if is_known { Trust::NeedsAll } else { Trust::Unknown };
            records.push(Record { site: Site::default(), trust, ended_at: 0 });
            records.len() - 1
        });
        let (known, now) = (&records[record], rough_nanos());
        let size = match known.trust {
            Trust::Unknown | Trust::NeedsAll => promised.clamp(full, key.asked),
            Trust::Adapts => {
                known.best_size(full, self.last_need.get().at(now).min(full), now, || cores_to_be_had(now))
            }
        };
        self.has_asked_number.set(false);
        self.has_adapted.set(false);
        let is_fair = size == size_on(known.site.rung(), full) && known.trust == Trust::Adapts;
        // A team with more members than cores has no cores to keep.
        let named = if promised > 0 && size == full { size } else { 0 };
        self.call.set(Some(Call { record, full, named, started_at: now, is_fair }));
        size
    }

    pub(super) fn end(&self) {
        let Some(Call { record, full, named, started_at, is_fair }) = self.call.take() else { return };
        let Record { site, trust, ended_at } = &mut self.records.borrow_mut()[record];
        *trust = match (self.has_asked_number.get(), self.has_adapted.get()) {
            (true, false) => Trust::NeedsAll,
            (_, true) if *trust == Trust::Unknown => Trust::Adapts,
            _ => *trust,
        };
        *ended_at = rough_nanos();
        if *trust == Trust::NeedsAll && named > 1 {
            self.last_need.set(Need { threads: named, ended_at: *ended_at });
        }
        let nanos = ended_at.wrapping_sub(started_at);
        // The clock may have stepped back.
        if nanos < 1 << 50 && full > 1 && (is_fair || nanos > LONG_NANOS && site.rung() == 0) {
            site.note_call(nanos, full);
        }
    }
}

#[test]
fn a_region_makes_do_with_the_free_cores_unless_its_neighbours_need_more() {
    let size = |nanos, in_use, free_cores| {
        let mut record = Record { site: Site::default(), trust: Trust::Adapts, ended_at: 0 };
        record.site.note_call(nanos, 8);
        record.best_size(8, in_use, 1000, || free_cores)
    };
    let need = Need { threads: 6, ended_at: 0 };
    assert_eq!(size(100_000, 0, 8), 8);
    assert_eq!(size(100_000, need.at(PAUSE_NANOS), 3), 3);
    assert_eq!(size(100_000, need.at(1000), 3), 6);
    assert_eq!(size(100_000, 2, 3), 3);
    assert_eq!(size(2 * LONG_NANOS, 0, 3), 8);
}
