//! Whether threads wait at a barrier for the `single` before it. No one thread can tell, so all their sites decide.

use ferromp_profiler::recording::{Key, Kind, Site};
use std::collections::{BTreeMap, BTreeSet};

/// A busy machine stretches the wait for a `single`, but hardly to this many times the body's net time.
const MOST_STRETCH: u64 = 10;

#[derive(Default)]
struct Barrier {
    arrivals_from_single: u64,
    /// A thread that skips a `single nowait` knows if it has had other work since.
    arrivals_from_work: u64,
    waited_nanos: u64,
}

/// gcc copies calls, so that a body and the wait for it can have different addresses. Both are in one region.
#[derive(Default)]
struct Region {
    body_nanos: u64,
    lanes: BTreeSet<usize>,
}

fn is_for_single(barrier: &Barrier, region: &Region) -> bool {
    let explained = region.body_nanos * (region.lanes.len() as u64).saturating_sub(1);
    // In a team of two, the thread that knows has only half of the arrivals.
    2 * barrier.arrivals_from_work <= barrier.arrivals_from_single && barrier.waited_nanos <= MOST_STRETCH * explained
}

/// Makes plain barriers of those where threads wait for something else. Each site comes with its lane.
pub fn settle(sites: &mut Vec<(usize, Site)>) {
    let (mut barriers, mut regions) = (BTreeMap::<_, Barrier>::new(), BTreeMap::<_, Region>::new());
    for &(lane, Site { key, count, net_nanos, extra, .. }) in sites.iter() {
        if key.kind() == Kind::BarrierAfterSingle {
            let barrier = barriers.entry((key.code, key.region)).or_default();
            barrier.arrivals_from_single += count;
            barrier.waited_nanos += net_nanos;
            let region = regions.entry(key.region).or_default();
            region.body_nanos += extra;
            region.lanes.insert(lane);
        } else if key.kind() == Kind::Barrier && key.other == 0 {
            barriers.entry((key.code, key.region)).or_default().arrivals_from_work += count;
        }
    }
    let stays = |key: Key| {
        let found = barriers.get(&(key.code, key.region)).zip(regions.get(&key.region));
        found.is_some_and(|(barrier, region)| barrier.arrivals_from_single > 0 && is_for_single(barrier, region))
    };
    // A plain barrier without arrivals only holds the work before a `single`.
    sites.retain(|(_, site)| !(site.key.kind() == Kind::Barrier && site.count == 0 && stays(site.key)));
    for (_, Site { key, .. }) in sites.iter_mut() {
        if key.kind() == Kind::BarrierAfterSingle && !stays(*key) {
            *key = Key::new(Kind::Barrier, key.code, key.region, 0);
        }
    }
}
