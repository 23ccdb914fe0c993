//! Each thread's timeline.

use super::model::{Region, Timeline, seconds};
use super::run::Run;
use ferromp_profiler::recording::{BUCKETS, Key, Kind, Lane, Span};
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
    let of_lane = |(number, lane)| timeline(run, lane, number == 0, most_buckets, &mut index_of);
    let mut timelines: Vec<_> = run.recording.lanes().enumerate().map(of_lane).collect();
    timelines.sort_by_key(|timeline| timeline.thread);
    timelines
}

fn timeline(
    run: &Run,
    lane: &Lane,
    is_first: bool,
    most_buckets: usize,
    mut index_of: impl FnMut(u64) -> Option<usize>,
) -> Timeline {
    let mut timeline = Box::new(lane.timeline);
    run.open_spans(lane).for_each(|span| timeline.add(span));
    let elapsed = run.ended.saturating_sub(timeline.origin);
    timeline.reach(elapsed);
    while (elapsed >> timeline.shift) as usize >= most_buckets {
        timeline.widen();
    }
    if is_first {
        // The timeline begins earlier by whole buckets, which are serial from the start of the process on.
        while (elapsed + run.nanos_before_tool()) >> timeline.shift >= BUCKETS as u64 - 1 {
            timeline.widen();
        }
        let (earlier, tool_began) = (run.nanos_before_tool().div_ceil(1 << timeline.shift), timeline.origin);
        timeline.buckets.rotate_right(earlier as usize);
        timeline.regions.rotate_right(earlier as usize);
        timeline.origin = tool_began.saturating_sub(earlier << timeline.shift);
        timeline.add(Span { key: Key::new(Kind::Serial, 0, 0, 0), start: run.began, end: tool_began });
    }
    let elapsed = run.ended.saturating_sub(timeline.origin);
    let used = ..=(elapsed >> timeline.shift) as usize;
    let percent = |nanos: u64| ((nanos * 100) >> timeline.shift).min(100) as u8;
    let mut regions: Vec<_> = timeline.regions[used].iter().map(|&code| index_of(code)).enumerate().collect();
    regions.dedup_by_key(|(_, region)| *region);
    Timeline {
        start_seconds: seconds(timeline.origin) - seconds(run.began),
        bucket_seconds: seconds(1 << timeline.shift),
        buckets: timeline.buckets[used].iter().map(|bucket| bucket.map(percent)).collect(),
        regions,
        thread: Some(lane.thread_number),
    }
}
