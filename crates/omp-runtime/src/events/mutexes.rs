//! The events of locks, critical sections and ordered regions. A mutex is named by its address.

use super::{Actor, CallSite, EMIT, Wait, enter_frame};
use ompt::{Endpoint, MutexKind};

/// The number of the runtime's one kind of lock, among those that a tool can list.
const LOCK_IMPLEMENTATION: u32 = 1;

/// Reports an attempt on a mutex, and its success.
#[cold]
#[inline(never)]
pub fn acquire(
    actor: &impl Actor,
    id: usize,
    kind: MutexKind,
    hint: u32,
    site: CallSite,
    attempt: impl FnOnce() -> bool,
) -> bool {
    let (_entered, code) = (enter_frame(actor, site), site.code(actor));
    EMIT.mutex_acquire(kind, hint, LOCK_IMPLEMENTATION, id as u64, code);
    let outer = actor.current_wait().replace(Wait { state: Wait::state_at(kind), id, return_address: code });
    let is_acquired = attempt();
    actor.current_wait().set(outer);
    if is_acquired {
        EMIT.mutex_acquired(kind, id as u64, code);
    }
    is_acquired
}

#[cold]
#[inline(never)]
pub fn released(actor: &impl Actor, id: usize, kind: MutexKind, site: CallSite) {
    EMIT.mutex_released(kind, id as u64, site.code(actor));
}

#[cold]
pub fn nest_lock(actor: &impl Actor, id: usize, endpoint: Endpoint, site: CallSite) {
    EMIT.nest_lock(endpoint, id as u64, site.code(actor));
}

#[cold]
pub fn lock_initialized(actor: &impl Actor, id: usize, kind: MutexKind, hint: u32, site: CallSite) {
    EMIT.lock_init(kind, hint, LOCK_IMPLEMENTATION, id as u64, site.code(actor));
}

#[cold]
pub fn lock_destroyed(actor: &impl Actor, id: usize, kind: MutexKind, site: CallSite) {
    EMIT.lock_destroy(kind, id as u64, site.code(actor));
}
