//! The control variables that each task has its own copy of.

use super::MAX_THREADS;
use crate::message::Once;
use crate::schedule::Schedule;
use omp_sys::omp::{ProcBind, ScheduleKind};

/// The most nested active regions.
pub const MAX_ACTIVE_LEVELS: u32 = u8::MAX as u32;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Icvs {
    pub thread_limit: u32,
    pub default_device: i32,
    pub(crate) chunk: u32,
    pub threads: u16,
    pub max_active_levels: u8,
    pub dynamic: bool,
    /// A `ScheduleKind`, or 0 for the default of the program's compiler.
    pub(crate) schedule: u8,
    pub(crate) monotonic: bool,
    /// A `ProcBind`.
    pub(crate) bind: u16,
}

impl Icvs {
    pub fn set_threads(&mut self, count: u32) {
        if count > MAX_THREADS {
            static TOO_MANY: Once = Once::new();
            TOO_MANY.warn(format_args!(
                "the program asks for {count} threads and gets {MAX_THREADS}, the most that a team can have"
            ));
        }
        self.threads = count.clamp(1, MAX_THREADS) as u16;
    }

    pub fn set_max_active_levels(&mut self, levels: u32) {
        self.max_active_levels = levels.min(MAX_ACTIVE_LEVELS) as u8;
    }

    pub fn schedule(&self) -> Option<Schedule> {
        Some(Schedule {
            kind: ScheduleKind::from_raw(self.schedule.into())?,
            chunk: self.chunk.into(),
            monotonic: self.monotonic,
        })
    }

    pub fn set_schedule(&mut self, Schedule { kind, chunk, monotonic }: Schedule) {
        (self.schedule, self.monotonic) = (kind as u8, monotonic);
        self.chunk = chunk.clamp((kind != ScheduleKind::Static).into(), i32::MAX as u64) as u32;
    }

    pub fn bind(&self) -> ProcBind {
        ProcBind::from_raw(self.bind.into()).unwrap_or(ProcBind::False)
    }
}
