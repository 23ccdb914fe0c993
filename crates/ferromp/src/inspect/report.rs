//! What is said of one process.

use super::hang::{self, Hang};
use super::image::Image;
use super::model::Snapshot;
use super::snapshot::Reader;
use serde::Serialize;
use std::time::Duration;

/// Long enough for a thread whose wait is over to have left it, even on a busy machine.
const SETTLING_TIME: Duration = Duration::from_millis(300);
const FURTHER_LOOKS: u32 = 3;

#[derive(Default, Serialize)]
pub struct Report {
    /// None for a core file, as is `command`.
    pub pid: Option<u32>,
    pub command: Option<String>,
    pub deadlocks: Vec<Hang>,
    /// What looks like a hang, but is not proved to be one. Empty if there is a deadlock.
    pub stalls: Vec<Hang>,
    #[serde(flatten)]
    pub snapshot: Snapshot,
    pub lost_files: Vec<String>,
}

pub fn examine(image: &Image, reader: &mut Reader) -> ompd::Result<Report> {
    let mut snapshot = reader.snapshot()?;
    let (mut deadlocks, mut stalls) = (hang::deadlocks(&snapshot), hang::stalls(&snapshot));
    // A live process runs on while it is read, so only what stays the same counts.
    for _ in 0..FURTHER_LOOKS {
        if !image.is_live() || deadlocks.is_empty() && stalls.is_empty() {
            break;
        }
        std::thread::sleep(SETTLING_TIME / FURTHER_LOOKS);
        let earlier = std::mem::replace(&mut snapshot, reader.snapshot()?);
        let is_still =
            |&id: &u64| snapshot.thread(id).zip(earlier.thread(id)).is_some_and(|(now, then)| now.is_still(then));
        let lasting = |before: &[Hang], mut now: Vec<Hang>| {
            let was_seen = |hang: &Hang| before.iter().any(|it| (it.kind, &it.threads) == (hang.kind, &hang.threads));
            now.retain(|hang| was_seen(hang) && hang.threads.iter().all(is_still));
            now
        };
        deadlocks = lasting(&deadlocks, hang::deadlocks(&snapshot));
        stalls = lasting(&stalls, hang::stalls(&snapshot));
    }
    if !deadlocks.is_empty() {
        stalls.clear();
    }
    Ok(Report {
        pid: None,
        command: image.command(),
        deadlocks,
        stalls,
        snapshot,
        lost_files: image.lost_files.clone(),
    })
}
