//! Records by the address of their OMPT data. The data itself is left to the user's tool.

use ompt::Data;
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::hash::BuildHasher;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

const SHARDS: usize = 256;

type Records<T> = FxHashMap<usize, Arc<T>>;

/// It has a cache line to itself.
#[repr(align(64))]
struct Shard<T>(Mutex<Records<T>>);

pub struct Registry<T>([Shard<T>; SHARDS]);

fn key(data: &Data) -> usize {
    std::ptr::from_ref(data) as usize
}

impl<T> Registry<T> {
    pub const fn new() -> Self {
        Self([const { Shard(Mutex::new(FxHashMap::with_hasher(FxBuildHasher))) }; _])
    }

    fn shard(&self, data: &Data) -> MutexGuard<'_, Records<T>> {
        // By the page, because a thread's tasks lie together. So a shard mostly stays in one core's cache.
        let number = FxBuildHasher.hash_one(key(data) >> 12) as usize % SHARDS;
        self.0[number].0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn insert(&self, data: &Data, record: Arc<T>) {
        self.shard(data).insert(key(data), record);
    }

    pub fn get(&self, data: &Data) -> Option<Arc<T>> {
        self.shard(data).get(&key(data)).cloned()
    }

    pub fn remove(&self, data: &Data) -> Option<Arc<T>> {
        self.shard(data).remove(&key(data))
    }
}
