//! From a recording to a profile: sums over threads, by source line.

use super::model::*;
use super::{Run, findings, is_directive};
use crate::symbols::Place;
use ferromp_profiler::recording::{Key, Kind, Lane, Site, Span};
use std::collections::BTreeMap;

fn seconds(nanos: u64) -> f64 {
    nanos as f64 / 1e9
}

impl Run {
    /// What a lane's thread was in the midst of when the process ended.
    pub(super) fn open_spans(&self, lane: &Lane) -> impl Iterator<Item = Span> + use<> {
        let ended = self.ended;
        let is_open = move |span: &Span| (1..ended).contains(&span.start) && span.key.kind() != Kind::Idle;
        [lane.open, lane.open_region].into_iter().filter(is_open).map(move |span| Span { end: ended, ..span })
    }

    /// Serial time counts only on the first thread: other application threads may well be idle.
    fn sites(&self) -> Vec<Site> {
        let mut sites = Vec::new();
        for (number, lane) in self.recording.lanes().enumerate() {
            let open = self.open_spans(lane).map(|span| Site { key: span.key, count: 1, nanos: span.end - span.start });
            let own = lane.sites.iter().copied().filter(Site::is_used).chain(open);
            sites.extend(own.filter(|site| number == 0 || site.key.kind() != Kind::Serial));
        }
        let is_first = |site: &&mut Site| site.key.kind() == Kind::Serial && site.key.other == 0;
        sites
            .iter_mut()
            .find(is_first)
            .into_iter()
            .for_each(|site| site.nanos += self.recording.header().began.saturating_sub(self.began));
        sites
    }

    fn timeline(&self, lane: &Lane) -> Timeline {
        let mut timeline = Box::new(lane.timeline);
        self.open_spans(lane).for_each(|span| timeline.add(span));
        let elapsed = self.ended.saturating_sub(timeline.origin);
        timeline.reach(elapsed);
        let used = &timeline.buckets[..=(elapsed >> timeline.shift) as usize];
        Timeline {
            start_seconds: seconds(timeline.origin.saturating_sub(self.began)),
            bucket_seconds: seconds(1 << timeline.shift),
            buckets: used
                .iter()
                .map(|bucket| bucket.map(|nanos| ((nanos * 100) >> timeline.shift).min(100) as u8))
                .collect(),
            regions: Vec::new(),
        }
    }
}

fn by_cost<K, T>(rows: BTreeMap<K, T>, cost: impl Fn(&T) -> f64) -> Vec<T> {
    let mut rows: Vec<_> = rows.into_values().collect();
    rows.sort_by(|a, b| cost(b).total_cmp(&cost(a)));
    rows
}

#[derive(Default)]
struct Sums {
    regions: BTreeMap<Place, Region>,
    serial: BTreeMap<(Option<Place>, Option<Place>), Serial>,
    waits: BTreeMap<(Place, Place, WaitKind), Wait>,
    /// With the waiting that each holder caused.
    locks: BTreeMap<(Place, Place), (Lock, BTreeMap<Place, u64>)>,
    tasks: BTreeMap<(Place, Place), Task>,
    /// For each region, its threads' time and the part of that at barriers.
    thread_time: BTreeMap<Place, (f64, f64)>,
}

impl Sums {
    fn add(&mut self, Site { key, count, nanos }: Site, locate: &mut impl FnMut(u64) -> Place) {
        let (Key { code, other, .. }, kind, time) = (key, key.kind(), seconds(nanos));
        let (place, region) = (locate(code), locate(key.region));
        if !matches!(kind, Kind::Serial | Kind::Region | Kind::LockHeld) {
            let (all, at_barriers) = self.thread_time.entry(region.clone()).or_default();
            *all += time;
            *at_barriers += if matches!(kind, Kind::Barrier | Kind::BarrierAfterSingle) { time } else { 0.0 };
        }
        match kind {
            Kind::Idle | Kind::Work => {}
            Kind::Region => {
                let row = self.regions.entry(place.clone()).or_insert_with(|| Region { place, ..Region::default() });
                (row.count, row.seconds, row.threads) = (row.count + count, row.seconds + time, row.threads.max(other));
            }
            Kind::Serial => {
                let (after, before) = ((other != 0).then(|| locate(other)), (code != 0).then_some(place));
                let row = self.serial.entry((after.clone(), before.clone())).or_insert_with(|| Serial {
                    after,
                    before,
                    ..Serial::default()
                });
                row.seconds += time;
            }
            Kind::Task => {
                let row = self.tasks.entry((place.clone(), region.clone())).or_insert_with(|| Task {
                    place,
                    region,
                    ..Task::default()
                });
                (row.count, row.seconds) = (row.count + count, row.seconds + time);
            }
            Kind::Barrier | Kind::BarrierAfterSingle | Kind::TaskWait => {
                let place = if other == 0 { place } else { locate(other) };
                let kind = match kind {
                    Kind::Barrier => WaitKind::Barrier,
                    Kind::TaskWait => WaitKind::Taskwait,
                    _ => WaitKind::Single,
                };
                let row = self.waits.entry((place.clone(), region.clone(), kind)).or_insert_with(|| Wait {
                    place,
                    region,
                    kind,
                    ..Wait::default()
                });
                (row.count, row.seconds) = (row.count + count, row.seconds + time);
            }
            Kind::LockWait | Kind::LockHeld => {
                let new =
                    || (Lock { place: place.clone(), region: region.clone(), ..Lock::default() }, BTreeMap::new());
                let (row, blame) = self.locks.entry((place.clone(), region.clone())).or_insert_with(new);
                if kind == Kind::LockHeld {
                    row.held_seconds += time;
                } else {
                    (row.count, row.wait_seconds) = (row.count + count, row.wait_seconds + time);
                    *blame.entry(locate(other)).or_default() += nanos;
                }
            }
        }
    }
}

pub(super) fn summarize(run: &Run) -> Process {
    let (mut sums, mut places) = (Sums::default(), BTreeMap::new());
    let sites = run.sites();
    for Site { key, .. } in &sites {
        for code in [key.region].into_iter().chain(is_directive(key.kind()).then_some(key.code)) {
            places.entry(code).or_insert_with(|| run.symbols.directive(code));
        }
    }
    let mut locate = |code| places.entry(code).or_insert_with(|| run.symbols.call(code)).clone();
    sites.into_iter().for_each(|site| sums.add(site, &mut locate));
    for (place, region) in &mut sums.regions {
        region.imbalance =
            sums.thread_time.get(place).filter(|time| time.0 > 0.0).map_or(0.0, |(all, at_barriers)| at_barriers / all);
    }
    let blamed = |(lock, blame): (Lock, BTreeMap<Place, u64>)| Lock {
        holder: blame.into_iter().max_by_key(|it| it.1).unwrap_or_default().0,
        ..lock
    };
    let (header, elapsed) = (run.recording.header(), seconds(run.ended.saturating_sub(run.began).max(1)));
    let mut process = Process {
        pid: header.pid,
        ended_in_order: header.ended > 0,
        seconds: elapsed,
        threads: sums.regions.values().map(|region| region.threads).max().unwrap_or(1),
        serial_fraction: (sums.serial.values().map(|serial| serial.seconds).sum::<f64>() / elapsed).min(1.0),
        regions: by_cost(sums.regions, |region| region.seconds),
        serial: by_cost(sums.serial, |serial| serial.seconds),
        waits: by_cost(sums.waits, |wait| wait.seconds),
        locks: by_cost(sums.locks, |lock| lock.0.wait_seconds).into_iter().map(blamed).collect(),
        tasks: by_cost(sums.tasks, |task| task.seconds),
        findings: Vec::new(),
        timelines: run.recording.lanes().map(|lane| run.timeline(lane)).collect(),
        ..Process::default()
    };
    process.findings = findings::find(&process);
    process
}
