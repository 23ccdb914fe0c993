//! `parallel` and `teams`.

use super::{GNU, reductions};
use crate::caller;
use crate::entry::{Flag, Site};
use omp_runtime::raw::{Body, CallSite, League, Participant, Reductions, Request};
use omp_sys::omp::ProcBind;
use std::sync::Arc;

export! {
    GOMP_parallel = parallel;
    GOMP_parallel_start = parallel_start;
    GOMP_parallel_end = parallel_end;
    GOMP_parallel_reductions = parallel_reductions;
    GOMP_teams_reg = teams;
    GOMP_teams4 = next_team;
    GOMP_teams = limit_teams;
}

#[inline]
pub fn request(threads: u32, flags: u32) -> Request {
    let bind = ProcBind::from_raw(flags as i32 & 7).filter(|&bind| bind != ProcBind::False);
    Request { threads, bind, dialect: GNU, ..Request::default() }
}

/// Calls the body's function on its first argument.
///
/// # Safety
/// That call is sound.
#[inline]
pub unsafe fn launch(thread: &'static Participant, body: &Body) {
    // SAFETY: the caller's contract.
    unsafe { thread.call(body.function(), body.arguments().0[0]) }
}

/// # Safety
/// Each member may call `function(data)`.
#[inline]
pub unsafe fn body(function: usize, data: usize) -> Body {
    // SAFETY: the caller's contract.
    unsafe { Body::new(launch, function, [data]) }
}

unsafe extern "C" fn parallel(site: Site, function: usize, data: usize, threads: u32, flags: u32) {
    // SAFETY: gcc's contract.
    caller::thread().parallel(request(threads, flags), &unsafe { body(function, data) }, site.into());
}

unsafe extern "C" fn parallel_start(site: Site, function: usize, data: usize, threads: u32) {
    // SAFETY: gcc's contract.
    caller::thread().fork(request(threads, 0), site.into()).start(&unsafe { body(function, data) });
}

unsafe extern "C" fn parallel_end(site: Site) {
    // SAFETY: gcc's contract.
    unsafe { caller::thread().join(site.into()) }
}

unsafe extern "C" fn parallel_reductions(
    site: Site,
    function: usize,
    data: *mut reductions::Descriptor,
    threads: u32,
    flags: u32,
) -> u32 {
    unsafe fn launch_in_group(thread: &'static Participant, body: &Body) {
        thread.tasks().begin_hidden_group();
        // SAFETY: the second argument is `shared` below, and gcc's contract covers the call.
        unsafe {
            thread.tasks().set_group_reductions(Arc::clone(&*(body.arguments().0[1] as *const Arc<Reductions>)), None);
            launch(thread, body);
            thread.tasks().end_group(CallSite::NONE);
        }
    }
    let fork = caller::thread().fork(request(threads, flags), site.into());
    let size = fork.size();
    // SAFETY: gcc's contract, by which the data starts with the descriptor. `shared` outlives the region.
    unsafe {
        let shared = (*data).allocate_and_keep(size);
        fork.run(&Body::new(launch_in_group, function, [data as usize, &raw const shared as usize]));
    }
    size
}

unsafe extern "C" fn teams(
    site: Site,
    function: unsafe extern "C" fn(usize),
    data: usize,
    teams: u32,
    thread_limit: u32,
) {
    let (thread, league) = (caller::thread(), League { teams, thread_limit, dialect: GNU });
    // SAFETY: gcc's contract.
    unsafe {
        if !thread.stand_in_for_teams(league, || function(data)) {
            thread.teams(league, &body(function as usize, data), site.into());
        }
    }
}

unsafe extern "C" fn next_team(site: Site, fewest: u32, _most: u32, thread_limit: u32, is_first: Flag) -> bool {
    // SAFETY: gcc's contract.
    unsafe {
        caller::thread().next_team(
            League { teams: fewest.max(1), thread_limit, dialect: GNU },
            is_first.is_set(),
            site.into(),
        )
    }
}

/// Before gcc 12 a target region had one team.
extern "C" fn limit_teams(_: Site, _teams: u32, thread_limit: u32) {
    caller::thread().limit_threads(thread_limit);
}
