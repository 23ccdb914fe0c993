//! Each thread's timeline.

use super::model::{Region, Timeline, seconds};
use super::run::Run;
use ferromp_profiler::recording::Lane;
use std::collections::HashMap;

/// With many threads each gets fewer, wider buckets, so that a profile stays small.
const BUCKETS_IN_ALL: usize = 128 * 1024;
const FEWEST_BUCKETS: usize = 32;

pub fn timelines(run: &Run, regions: &[Region]) -> Vec<Timeline> {
    let most_buckets = (BUCKETS_IN_ALL / run.recording.lanes().count().max(1)).max(FEWEST_BUCKETS);
    let mut indices = HashMap::from([(0, None)]);
    let mut index_of = |code| {
        let place = || run.place(code);
        *indices.entry(code).or_insert_with(|| regions.iter().position(|region| region.place == place()))
    };
    run.recording.lanes().map(|lane| timeline(run, lane, most_buckets, &mut index_of)).collect()
}

fn timeline(run: &Run, lane: &Lane, most_buckets: usize, mut index_of: impl FnMut(u64) -> Option<usize>) -> Timeline {
    let mut timeline = Box::new(lane.timeline);
    run.open_spans(lane).for_each(|span| timeline.add(span));
    let elapsed = run.ended.saturating_sub(timeline.origin);
    timeline.reach(elapsed);
    while (elapsed >> timeline.shift) as usize >= most_buckets {
        timeline.widen();
    }
    let used = ..=(elapsed >> timeline.shift) as usize;
    let percent = |nanos: u64| ((nanos * 100) >> timeline.shift).min(100) as u8;
    let mut regions: Vec<_> = timeline.regions[used].iter().map(|&code| index_of(code)).enumerate().collect();
    regions.dedup_by_key(|(_, region)| *region);
    Timeline {
        start_seconds: seconds(timeline.origin.saturating_sub(run.began)),
        bucket_seconds: seconds(1 << timeline.shift),
        buckets: timeline.buckets[used].iter().map(|bucket| bucket.map(percent)).collect(),
        regions,
    }
}
