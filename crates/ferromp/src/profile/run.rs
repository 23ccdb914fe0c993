//! All that was recorded of one process.

use super::graph::{self, Graphs};
use super::sampler::Samples;
use super::source::Sources;
use crate::symbols::{Frame, Mapping, Owner, Place, Symbols, parse_maps};
use anyhow::Result;
use ferromp_profiler::recording::{self, Key, Kind, Lane, OUTLINED, Recording, Site, Span, now};
use std::cell::RefCell;
use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::rc::Rc;

pub struct Run {
    pub recording: Recording,
    /// Of the recording; none for a process that had no tool.
    pub path: Option<PathBuf>,
    pub samples: Samples,
    pub graphs: Graphs,
    pub symbols: Symbols,
    pub sources: Sources,
    pub began: u64,
    pub ended: u64,
    pub is_running: bool,
    places: RefCell<HashMap<u64, Place>>,
    frames: RefCell<HashMap<u64, Rc<[Frame]>>>,
}

/// The processes that recorded into `folder`, oldest first. Those that have ended had done so by the time `until`.
pub fn load_all(folder: &Path, samples: Vec<Samples>, until: u64) -> Result<Vec<Run>> {
    let mut samples: HashMap<_, _> = samples.into_iter().map(|samples| (samples.recording.clone(), samples)).collect();
    let mut runs = Vec::new();
    let paths = fs::read_dir(folder)?.flatten().map(|entry| entry.path());
    for path in paths.filter(|path| path.extension().is_some_and(|it| it == "recording")) {
        // A process that was killed as it started has nothing to show.
        let Ok(recording) = Recording::read(&path) else { continue };
        let header = recording.header;
        // One that came and went between two looks has no samples.
        let unseen = || Samples { lifetime: header.began..header.began, has_ended: true, ..Samples::default() };
        let mut samples = samples.remove(&Some(path.clone())).unwrap_or_else(unseen);
        let last_seen = if samples.has_ended { samples.lifetime.end.min(until) } else { now() };
        // A crash leaves no end, and threads may have events after it.
        let end = if header.ended > 0 { header.ended } else { header.pauses.time(last_seen) };
        samples.lifetime =
            samples.lifetime.start.min(header.began)..recording.lanes().map(|it| it.open.start).fold(end, u64::max);
        let graphs = graph::replay((0..recording.threads.len()).map(|lane| recording::list(&path, lane)).collect());
        let mappings = parse_maps(&fs::read(path.with_extension("maps")).unwrap_or_default(), Path::new("/"));
        runs.push(Run { graphs, path: Some(path), ..Run::new(recording, samples, mappings) });
    }
    runs.sort_by_key(|run| run.began);
    Ok(runs)
}

/// To the tool, a thread of a stopped process sleeps in its code. That is no work, so it goes from the longest sleeps.
fn discount_stops(sites: &mut [Site], mut stopped: u64) {
    let has_sleep = |site: &&mut Site| matches!(site.key.kind(), Kind::Serial | Kind::Work | Kind::Task);
    while let Some(site) = sites.iter_mut().filter(has_sleep).max_by_key(|site| site.extra) {
        let (nanos, region) = (site.extra.min(stopped), site.key.region);
        if nanos == 0 {
            return;
        }
        (site.extra, site.net_nanos) = (site.extra - nanos, site.net_nanos.saturating_sub(nanos));
        stopped -= nanos;
        // It has also counted as work before one of the region's barriers.
        let is_barrier = |site: &&mut Site| {
            site.key.region == region && matches!(site.key.kind(), Kind::Barrier | Kind::BarrierAfterSingle)
        };
        if let Some(barrier) = sites.iter_mut().filter(is_barrier).max_by_key(|site| site.extra) {
            barrier.extra = barrier.extra.saturating_sub(nanos);
        }
    }
}

impl Run {
    /// `mappings` are for the recording's addresses.
    pub fn new(recording: Recording, samples: Samples, mappings: Vec<Mapping>) -> Self {
        let mut symbols = Symbols::new([mappings, samples.mappings.clone()].concat());
        symbols.moved.clone_from(&samples.moved);
        let (graphs, sources, places, frames) = Default::default();
        let (began, ended) = (samples.lifetime.start, samples.lifetime.end);
        let is_running = !samples.has_ended && recording.header.ended == 0;
        Self { recording, path: None, samples, graphs, symbols, sources, began, ended, is_running, places, frames }
    }

    /// Where an address of the recording is.
    pub fn place(&self, code: u64) -> Place {
        let find =
            || if code & OUTLINED == 0 { self.symbols.call(code) } else { self.symbols.function(code & !OUTLINED) };
        self.places.borrow_mut().entry(code).or_insert_with(find).clone()
    }

    /// The functions at an address, innermost first: one, and those that were inlined into it.
    pub fn frames(&self, address: u64) -> Rc<[Frame]> {
        self.frames.borrow_mut().entry(address).or_insert_with(|| self.symbols.frames(address).into()).clone()
    }

    /// Whose function an address of the recording lies in.
    fn owner(&self, code: u64) -> Option<Owner> {
        let frames = self.frames(code & !OUTLINED);
        // In Rust the function is the runtime's, and the place that of the user's closure if that could be found.
        frames
            .last()
            .map(|it| if it.owner == Owner::Runtime && it.place != self.place(code) { Owner::User } else { it.owner })
    }

    /// Whether the user can be expected to change the code there.
    pub fn is_users(&self, code: u64) -> bool {
        self.owner(code) == Some(Owner::User) && self.place(code).line.is_some()
    }

    /// Whether it would be, if it had been compiled with `-g`.
    pub fn lacks_lines(&self, code: u64) -> bool {
        self.owner(code) == Some(Owner::User) && self.place(code).line.is_none()
    }

    /// What a lane's thread was in the midst of when the process ended.
    pub fn open_spans(&self, lane: &Lane) -> impl Iterator<Item = Span> + use<> {
        let ended = self.ended;
        let is_open = move |span: &Span| (1..ended).contains(&span.start) && span.key.kind() != Kind::Idle;
        let until_end = move |span: Span| Span { key: span.key.tagged(), end: ended, ..span };
        [lane.open, lane.open_region].into_iter().filter(is_open).map(until_end)
    }

    /// Each site, with its lane's number. Serial time counts only on the first thread: the others may well be idle.
    pub fn sites(&self) -> Vec<(usize, Site)> {
        let mut sites = Vec::new();
        for (number, recording::Thread { lane, sites: own }) in self.recording.threads.iter().enumerate() {
            let last_serial = Key::new(Kind::Serial, 0, 0, lane.serial.key.other);
            let unfinished = |span: Span| {
                let key = if span.key.kind() == Kind::Serial { last_serial } else { span.key };
                Site { key, count: 1, nanos: span.end - span.start, net_nanos: span.end - span.start, extra: 0 }
            };
            let mut own = own.clone();
            own.extend(self.open_spans(lane).map(unfinished));
            if lane.serial.nanos > 0 {
                own.push(Site { key: last_serial, ..lane.serial });
            }
            discount_stops(&mut own, self.samples.stopped_nanos);
            let counts = |site: &Site| number == 0 || site.key.kind() != Kind::Serial;
            sites.extend(own.into_iter().filter(counts).map(|site| (number, site)));
        }
        if let Some((_, first)) =
            sites.iter_mut().find(|(_, site)| site.key.kind() == Kind::Serial && site.key.other == 0)
        {
            first.nanos += self.nanos_before_tool();
            first.net_nanos += self.nanos_before_tool().saturating_sub(self.recording.header.runnable_before);
        }
        sites
    }

    /// How long the process ran before its first use of OpenMP.
    pub fn nanos_before_tool(&self) -> u64 {
        self.recording.header.began.saturating_sub(self.began)
    }
}
