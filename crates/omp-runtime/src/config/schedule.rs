//! A loop's `schedule` clause.

use omp_sys::omp::ScheduleKind;

/// How a loop's iterations are dealt to a team.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Schedule {
    pub kind: ScheduleKind,
    /// Zero for the kind's default.
    pub chunk: u64,
    /// Each thread must get its chunks in rising order.
    pub monotonic: bool,
}

impl Schedule {
    pub const STATIC: Self = Self { kind: ScheduleKind::Static, chunk: 0, monotonic: false };

    pub const fn dynamic(chunk: u64) -> Self {
        Self { kind: ScheduleKind::Dynamic, chunk, monotonic: false }
    }

    pub const fn guided(chunk: u64) -> Self {
        Self { kind: ScheduleKind::Guided, chunk, monotonic: false }
    }
}
