//! Where a thread is in the user's code, and what it waits for.

use super::Actor;
use crate::os::call;
use ompt::{MutexKind, State, SyncKind};

/// Where the user's code called the runtime. Every entry point makes one and hands it down.
#[derive(Clone, Copy, Debug, Default)]
pub struct CallSite {
    pub return_address: usize,
    /// The stack pointer before the call: the canonical frame address of the entry point.
    pub frame: usize,
}

impl CallSite {
    /// For work that no call of the user's stands behind.
    pub const NONE: Self = Self { return_address: 0, frame: 0 };

    /// The user's address. Where the task's function ends in a jump to the runtime, the return address is the
    /// trampoline's, and the function stands in for it.
    pub(crate) fn code(self, actor: &impl Actor) -> usize {
        if call::is_inside(self.return_address) { actor.current_function() + 1 } else { self.return_address }
    }
}

/// What a thread waits for, as tools and debuggers see it.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Wait {
    pub state: State,
    pub id: usize,
    pub return_address: usize,
}

impl Wait {
    pub const NONE: Self = Self { state: State::Undefined, id: 0, return_address: 0 };

    #[inline]
    pub fn on<T>(object: *const T, state: State, site: CallSite) -> Self {
        Self { state, id: object as usize, return_address: site.return_address }
    }

    #[inline]
    pub fn state_in(kind: SyncKind) -> State {
        match kind {
            SyncKind::BarrierExplicit => State::WaitBarrierExplicit,
            SyncKind::BarrierImplicitWorkshare => State::WaitBarrierImplicitWorkshare,
            SyncKind::BarrierImplicitParallel => State::WaitBarrierImplicitParallel,
            SyncKind::BarrierTeams => State::WaitBarrierTeams,
            SyncKind::Taskwait => State::WaitTaskwait,
            SyncKind::Taskgroup => State::WaitTaskgroup,
            _ => State::WaitBarrierImplementation,
        }
    }

    #[inline]
    pub fn state_at(kind: MutexKind) -> State {
        match kind {
            MutexKind::Critical => State::WaitCritical,
            MutexKind::Atomic => State::WaitAtomic,
            MutexKind::Ordered => State::WaitOrdered,
            _ => State::WaitLock,
        }
    }
}
