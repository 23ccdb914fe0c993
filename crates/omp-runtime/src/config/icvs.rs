//! The control variables that each task has its own copy of.

use super::{Dialect, MAX_THREADS, Schedule};
use crate::message::Once;
use omp_sys::omp::{ProcBind, ScheduleKind};

/// The most nested active regions.
pub const MAX_ACTIVE_LEVELS: u32 = u8::MAX as u32;

/// Intel's two kinds of schedule, which run here as guided and as dynamic.
pub(super) const TRAPEZOIDAL: u32 = 101;
pub(super) const STATIC_STEAL: u32 = 102;

#[derive(Clone, Copy, Debug, Default, Eq)]
#[repr(C)]
pub struct Icvs {
    pub thread_limit: u32,
    pub default_device: i32,
    pub(crate) chunk: u32,
    pub threads: u16,
    pub max_active_levels: u8,
    pub dynamic: bool,
    /// An `omp_sched_t`, or 0 for the default of the program's compiler.
    pub(crate) schedule: u8,
    pub(crate) monotonic: bool,
    /// A `ProcBind`.
    pub(crate) bind: u16,
}

impl PartialEq for Icvs {
    /// Each fork compares them, and a derived `==` is not inlined.
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        // SAFETY: the fields are numbers and flags, and leave no padding.
        let words = |icvs: &Self| unsafe { std::mem::transmute::<Self, [u32; 5]>(*icvs) };
        words(self) == words(other)
    }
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

    /// The `omp_sched_t` that has been set.
    pub fn schedule_code(&self) -> Option<u32> {
        (self.schedule != 0).then_some(self.schedule.into())
    }

    pub fn schedule(&self) -> Option<Schedule> {
        let code = self.schedule_code()?;
        let kind = if code == TRAPEZOIDAL { ScheduleKind::Guided } else { ScheduleKind::from_raw(code as i32)? };
        Some(Schedule { kind, chunk: self.chunk.into(), monotonic: self.monotonic })
    }

    /// The schedule that `schedule(runtime)` stands for.
    pub fn runtime_schedule(&self, dialect: Dialect) -> Schedule {
        self.schedule().unwrap_or(dialect.conventions().default_schedule)
    }

    /// An unknown `omp_sched_t` changes nothing.
    pub fn set_schedule(&mut self, code: u32, chunk: u32, monotonic: bool) {
        let code = if code == STATIC_STEAL { ScheduleKind::Dynamic as u32 } else { code };
        if code == TRAPEZOIDAL || ScheduleKind::from_raw(code as i32).is_some() {
            (self.schedule, self.monotonic) = (code as u8, monotonic);
            self.chunk = chunk.max((code != ScheduleKind::Static as u32).into());
        }
    }

    /// Takes from `initial` what the environment variable `name` decides.
    pub(crate) fn take_setting(&mut self, name: &str, initial: &Self) {
        *self = match name {
            "OMP_NUM_THREADS" => Self { threads: initial.threads, ..*self },
            "OMP_DYNAMIC" => Self { dynamic: initial.dynamic, ..*self },
            "OMP_NESTED" | "OMP_MAX_ACTIVE_LEVELS" => Self { max_active_levels: initial.max_active_levels, ..*self },
            "OMP_SCHEDULE" => {
                Self { schedule: initial.schedule, chunk: initial.chunk, monotonic: initial.monotonic, ..*self }
            }
            "OMP_DEFAULT_DEVICE" => Self { default_device: initial.default_device, ..*self },
            _ => *self,
        };
    }

    /// Takes what differs between `old` and `new`, so that what routines have set otherwise stands.
    pub(crate) fn take_changes(&mut self, old: &Self, new: &Self) {
        macro_rules! take {
            ($($field:ident)*) => {$(
                if old.$field != new.$field {
                    self.$field = new.$field;
                }
            )*};
        }
        take!(thread_limit default_device chunk threads max_active_levels dynamic schedule monotonic bind);
    }

    pub fn bind(&self) -> ProcBind {
        ProcBind::from_raw(self.bind.into()).unwrap_or(ProcBind::False)
    }
}
