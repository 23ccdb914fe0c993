//! `parallel` and `teams`.

use super::{GNU, reductions};
use crate::entry::{Flag, Site};
use omp_runtime::task::Reductions;
use omp_runtime::team::{Body, League, Request};
use omp_runtime::thread::Thread;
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
pub unsafe fn launch(thread: &Thread, body: &Body) {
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
    Thread::current().parallel(request(threads, flags), &unsafe { body(function, data) }, site.into());
}

unsafe extern "C" fn parallel_start(site: Site, function: usize, data: usize, threads: u32) {
    // SAFETY: gcc's contract.
    Thread::current().fork(request(threads, 0), site.into()).start(&unsafe { body(function, data) });
}

extern "C" fn parallel_end(site: Site) {
    Thread::current().join(site.into());
}

unsafe extern "C" fn parallel_reductions(
    site: Site,
    function: usize,
    data: *mut reductions::Descriptor,
    threads: u32,
    flags: u32,
) -> u32 {
    unsafe fn launch_in_group(thread: &Thread, body: &Body) {
        thread.begin_hidden_group();
        // SAFETY: the second argument is `shared` below, and gcc's contract covers the call.
        unsafe {
            thread.set_group_reductions(Arc::clone(&*(body.arguments().0[1] as *const Arc<Reductions>)), None);
            launch(thread, body);
        }
        thread.end_group(omp_runtime::CallSite::NONE);
    }
    let fork = Thread::current().fork(request(threads, flags), site.into());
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
    let (thread, league) = (Thread::current(), League { teams, thread_limit, dialect: GNU });
    // SAFETY: gcc's contract.
    unsafe {
        if !thread.stand_in_for_teams(league, || function(data)) {
            thread.teams(league, &body(function as usize, data), site.into());
        }
    }
}

extern "C" fn next_team(site: Site, fewest: u32, _most: u32, thread_limit: u32, is_first: Flag) -> bool {
    Thread::current().next_team(
        League { teams: fewest.max(1), thread_limit, dialect: GNU },
        is_first.is_set(),
        site.into(),
    )
}

/// Before gcc 12 a target region had one team.
extern "C" fn limit_teams(_: Site, _teams: u32, thread_limit: u32) {
    Thread::current().limit_threads(thread_limit);
}
