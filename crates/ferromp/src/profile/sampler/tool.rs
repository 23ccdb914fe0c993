//! The guide to a process that has the tool: its mailbox, and its threads' trails.

use ferromp_profiler::Mapped;
use ferromp_profiler::mailbox::Mailbox;
use ferromp_profiler::trail::{Doing, Mark, Trail};
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::{Acquire, Relaxed};

pub struct Tool {
    recording: PathBuf,
    pub mailbox: Mapped<Mailbox>,
    /// By lane; none where the disk was full.
    trails: Vec<Option<Mapped<Trail>>>,
}

impl Tool {
    /// `folder` is the process's, in `/proc`.
    pub fn open(recording: &Path, folder: &Path) -> Option<Self> {
        let path = recording.with_extension("mailbox");
        // The id in its name may be from another namespace, or have been used again.
        let maps = std::fs::read(folder.join("maps")).ok()?;
        String::from_utf8_lossy(&maps).contains(path.file_name()?.to_str()?).then_some(())?;
        // SAFETY: the file lies in the folder that the command has made for this run alone.
        Some(Self { recording: recording.into(), mailbox: unsafe { Mapped::open(&path) }.ok()?, trails: Vec::new() })
    }

    /// Gives whether there are new ones.
    pub fn find_lanes(&mut self) -> bool {
        // Acquire: their files are there.
        let new = self.trails.len()..self.mailbox.lanes.load(Acquire) as usize;
        // SAFETY: as in `open`.
        let open = |lane| unsafe { Mapped::open(&Trail::path(&self.recording, lane)) }.ok();
        self.trails.extend(new.clone().map(open));
        !new.is_empty()
    }

    pub fn trail(&self, lane: usize) -> Option<&Trail> {
        self.trails.get(lane)?.as_deref()
    }

    /// Each lane's number and its thread's id.
    pub fn lanes(&self) -> impl Iterator<Item = (usize, u32)> {
        // Relaxed: a stale id misfiles a few samples.
        (0..self.trails.len()).filter_map(|lane| Some((lane, self.trail(lane)?.kernel_id.load(Relaxed))))
    }

    /// None if that is no longer known.
    pub fn mark(&self, lane: usize, time: u64) -> Option<Mark> {
        let trail = self.trail(lane)?;
        // Relaxed: as in `lanes`.
        if time >= trail.since.load(Relaxed) {
            trail.at(time)
        } else {
            Some(if lane == 0 { Mark::START } else { Mark::default() })
        }
    }

    /// How many threads worked in a region at a time.
    pub fn working(&self, region: u64, time: u64) -> u64 {
        let marks = (0..self.trails.len()).filter_map(|lane| self.mark(lane, time));
        marks.filter(|mark| mark.region == region && matches!(mark.doing, Doing::Work | Doing::Single)).count() as u64
    }
}
