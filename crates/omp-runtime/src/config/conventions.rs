//! What each compiler's programs expect where the standard leaves a choice. `docs/support.md` has the same table.

use super::Schedule;
use omp_sys::omp::{INVALID_DEVICE, ProcBind};

/// Whose runtime a program was built for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Dialect {
    Gnu,
    #[default]
    Llvm,
}

pub struct Conventions {
    /// What `schedule(runtime)` means when nothing is set.
    pub default_schedule: Schedule,
    /// `schedule(auto)` is static, or else guided.
    pub is_auto_static: bool,
    /// A taskloop without a size makes this many tasks for each member.
    pub taskloop_tasks: u64,
    pub default_teams: u32,
    /// The teams of a league run side by side, or else one after another.
    pub has_concurrent_teams: bool,
    /// Members start with their primary thread's floating-point modes.
    pub shares_float_mode: bool,
    /// A task owns a nestable lock, as the standard says, or else a thread does.
    pub do_tasks_own_locks: bool,
    /// What `OMP_PROC_BIND=true` means.
    pub default_binding: ProcBind,
    /// Scripts parse these lines.
    pub affinity_format: &'static str,
    /// Affinity goes to standard output, or else to standard error.
    pub displays_on_stdout: bool,
    /// A thread's native id is the kernel's, or else its `pthread_t`.
    pub shows_kernel_id: bool,
    /// A soft pause ends the workers, and with them their threadprivate variables.
    pub does_soft_pause_end_workers: bool,
    pub invalid_device: i32,
}

const GNU: Conventions = Conventions {
    default_schedule: Schedule::dynamic(1),
    is_auto_static: true,
    taskloop_tasks: 1,
    default_teams: 3,
    has_concurrent_teams: false,
    shares_float_mode: false,
    do_tasks_own_locks: true,
    default_binding: ProcBind::Close,
    affinity_format: "level %L thread %i affinity %A",
    displays_on_stdout: false,
    shows_kernel_id: false,
    does_soft_pause_end_workers: true,
    invalid_device: INVALID_DEVICE,
};

const LLVM: Conventions = Conventions {
    default_schedule: Schedule::STATIC,
    is_auto_static: false,
    taskloop_tasks: 10,
    default_teams: 1,
    has_concurrent_teams: true,
    shares_float_mode: true,
    do_tasks_own_locks: false,
    default_binding: ProcBind::Spread,
    affinity_format: "OMP: pid %P tid %i thread %n bound to OS proc set {%A}",
    displays_on_stdout: true,
    shows_kernel_id: true,
    does_soft_pause_end_workers: false,
    invalid_device: -2,
};

impl Dialect {
    #[inline(always)]
    pub const fn conventions(self) -> &'static Conventions {
        match self {
            Self::Gnu => &GNU,
            Self::Llvm => &LLVM,
        }
    }
}
