//! A thread's sums, one for each thing that it has spent time on.

use crate::pause::Pauses;
use crate::process;
use crate::recording::{Key, Site, within};
use crate::storage::List;
use bytemuck::Zeroable;
use rustc_hash::FxHashMap;
use std::path::Path;

/// Beyond this many, the rest of each kind share one site.
const MOST_SITES: usize = 3072;
const RECENT: usize = 64;

pub struct Sites {
    list: List<Site>,
    indices: FxHashMap<Key, usize>,
    /// Spares most events the search of `indices`.
    recent: [(Key, usize); RECENT],
    /// Takes the sums for which the disk has no room, and the counts during a pause.
    lost: Site,
}

impl Sites {
    pub fn new(process: &Path, lane: usize) -> Self {
        let (list, recent) = (List::new(process, lane, 2 * MOST_SITES), [(Key::default(), usize::from(u16::MAX)); _]);
        Self { list, indices: FxHashMap::default(), recent, lost: Site::zeroed() }
    }

    #[inline(always)]
    pub fn get(&mut self, key: Key) -> &mut Site {
        self.for_stretch(key, 0)
    }

    /// For a stretch of time. During a pause only those have any length that began before it.
    #[inline(always)]
    pub fn for_stretch(&mut self, key: Key, nanos: u64) -> &mut Site {
        if nanos == 0 && Pauses::current().is_paused() {
            return &mut self.lost;
        }
        let hash = (key.code ^ key.other.rotate_left(20)).wrapping_add(key.kind() as u64);
        let slot = (hash.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - RECENT.ilog2())) as usize;
        if self.recent[slot].0 != key {
            self.recent[slot] = (key, self.find(key));
        }
        self.list.get_mut(self.recent[slot].1).unwrap_or(&mut self.lost)
    }

    #[cold]
    fn find(&mut self, key: Key) -> usize {
        if let Some(&index) = self.indices.get(&key) {
            return index;
        }
        let rest = Key::new(key.kind(), 0, 0, 0);
        if self.indices.len() >= MOST_SITES && key != rest {
            return self.find(rest);
        }
        process::note_code(within(key.region, key.code));
        let index = self.list.push(Site { key, ..Site::zeroed() }).unwrap_or(2 * MOST_SITES);
        self.indices.insert(key, index);
        index
    }
}
