//! How the runtime tells `ferromp tune` what no tool event shows.

/// Names an existing file. Each process appends a byte to it for each of the facts below.
pub const VARIABLE: &str = "FERROMP_TUNE_PROBE";
/// The process runs on Ferromp.
pub const STARTED: u8 = b'f';
/// It has used the schedule that `OMP_SCHEDULE` sets.
pub const USED_SCHEDULE: u8 = b's';
