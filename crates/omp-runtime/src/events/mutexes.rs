//! The events of locks, critical sections and ordered regions. A mutex is named by its address.

use super::{Actor, CallSite, EMIT, Wait, allowances, enter_frame};
use ompt::{Endpoint, MutexKind};

/// The number of the runtime's one kind of lock, among those that a tool can list.
const LOCK_IMPLEMENTATION: u32 = 1;

/// Takes a free lock with `try_take` and counts that, if the tool allows it in place of the events.
#[inline(always)]
pub fn count_free_lock(actor: &impl Actor, id: usize, site: CallSite, try_take: impl FnOnce() -> bool) -> bool {
    allowances(actor).is_some_and(|it| it.take_lock(id as u64, site.return_address as u64, try_take))
}

/// False while the tool lets releases go unreported.
#[inline(always)]
pub fn wants_releases(actor: &impl Actor) -> bool {
    allowances(actor).is_none_or(|it| it.wants_releases.get())
}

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
    if wants_releases(actor) {
        EMIT.mutex_released(kind, id as u64, site.code(actor));
    }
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
