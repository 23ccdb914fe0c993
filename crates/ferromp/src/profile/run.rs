//! All that was recorded of one process.

use super::graph::{self, Graphs};
use super::sampler::Samples;
use crate::symbols::{Frame, Owner, Place, Symbols, parse_maps};
use anyhow::Result;
use ferromp_profiler::recording::{Key, Kind, Lane, OUTLINED, Recording, Site, Span};
use std::cell::RefCell;
use std::collections::HashMap;
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

pub struct Run {
    pub recording: Recording,
    pub samples: Samples,
    pub graphs: Graphs,
    pub symbols: Symbols,
    pub began: u64,
    pub ended: u64,
    places: RefCell<HashMap<u64, Place>>,
}

/// The processes that recorded into `folder`, oldest first. The one that the command started had `pid` and `lifetime`.
pub fn load_all(
    folder: &Path,
    pid: u32,
    lifetime: Range<u64>,
    mut samples: HashMap<PathBuf, Samples>,
) -> Result<Vec<Run>> {
    let mut recordings = Vec::new();
    let paths = fs::read_dir(folder)?.flatten().map(|entry| entry.path());
    for path in paths.filter(|path| path.extension().is_some_and(|it| it == "recording")) {
        // A process that was killed as it started has nothing to show.
        // SAFETY: the file lies in the folder that the command has made for this run alone.
        if let Ok(recording) = unsafe { Recording::open(&path) } {
            recordings.push((path, recording));
        }
    }
    // With `exec`, one process runs several programs in turn.
    let starts = || recordings.iter().map(|it| it.1.header()).filter(|it| it.pid == u64::from(pid)).map(|it| it.began);
    let (first_start, last_start) = (starts().min(), starts().max());
    let mut runs = Vec::new();
    for (path, recording) in recordings {
        let (header, mut samples) = (*recording.header(), samples.remove(&path).unwrap_or_default());
        let mut mappings = parse_maps(&fs::read(path.with_extension("maps")).unwrap_or_default(), Path::new("/"));
        mappings.append(&mut samples.mappings);
        // The tool starts at the first use of OpenMP, and a crash leaves no end; the first process's are known here.
        let last_event = recording.lanes().map(|lane| lane.open.start).max().unwrap_or(header.began);
        let is_at = |start| header.pid == u64::from(pid) && start == Some(header.began);
        let began = if is_at(first_start) { lifetime.start } else { header.began };
        let last_seen = if is_at(last_start) { lifetime.end } else { last_event };
        runs.push(Run {
            graphs: graph::replay((0..recording.lanes().count()).map(|lane| recording.list(lane)).collect()),
            recording,
            samples,
            symbols: Symbols::new(mappings),
            began,
            ended: if header.ended > 0 { header.ended } else { last_seen },
            places: RefCell::default(),
        });
    }
    runs.sort_by_key(|run| run.began);
    Ok(runs)
}

impl Run {
    /// Where an address of the recording is.
    pub fn place(&self, code: u64) -> Place {
        let find =
            || if code & OUTLINED == 0 { self.symbols.call(code) } else { self.symbols.function(code & !OUTLINED) };
        self.places.borrow_mut().entry(code).or_insert_with(find).clone()
    }

    /// Whether the user can be expected to change the code there.
    pub fn is_users(&self, code: u64) -> bool {
        let (place, frame) = (self.place(code), self.symbols.frames(code & !OUTLINED).pop());
        // In Rust the function is the runtime's, and the place that of the user's closure if that could be found.
        let is_users =
            |frame: Frame| frame.owner == Owner::User || frame.owner == Owner::Runtime && frame.place != place;
        place.line.is_some() && frame.is_some_and(is_users)
    }

    /// Whether the process has loaded a file whose name passes a test.
    pub fn has_module(&self, test: impl Fn(&str) -> bool) -> bool {
        self.symbols.mappings.iter().filter_map(|mapping| mapping.path.file_name()?.to_str()).any(test)
    }

    /// What a lane's thread was in the midst of when the process ended.
    pub fn open_spans(&self, lane: &Lane) -> impl Iterator<Item = Span> + use<> {
        let ended = self.ended;
        let is_open = move |span: &Span| (1..ended).contains(&span.start) && span.key.kind() != Kind::Idle;
        [lane.open, lane.open_region].into_iter().filter(is_open).map(move |span| Span { end: ended, ..span })
    }

    /// Each site, with its lane's number. Serial time counts only on the first thread: the others may well be idle.
    pub fn sites(&self) -> Vec<(usize, Site)> {
        let mut sites = Vec::new();
        for (number, lane) in self.recording.lanes().enumerate() {
            let last_serial = Key::new(Kind::Serial, 0, 0, lane.serial.key.other);
            let unfinished = |span: Span| {
                let key = if span.key.kind() == Kind::Serial { last_serial } else { span.key };
                Site { key, count: 1, nanos: span.end - span.start, net_nanos: span.end - span.start, extra: 0 }
            };
            let mut own: Vec<Site> = self.recording.list(number);
            own.extend(self.open_spans(lane).map(unfinished));
            if lane.serial.nanos > 0 {
                own.push(Site { key: last_serial, ..lane.serial });
            }
            let counts = |site: &Site| number == 0 || site.key.kind() != Kind::Serial;
            sites.extend(own.into_iter().filter(counts).map(|site| (number, site)));
        }
        sites
    }

    /// How long the process ran before the tool started.
    pub fn unobserved_nanos(&self) -> u64 {
        self.recording.header().began.saturating_sub(self.began)
    }
}
