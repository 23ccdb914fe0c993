//! `parallel` and `teams`.

use super::{Gtid, LLVM, Location};
use crate::caller;
use crate::entry::{Site, Variadic, items, nothing, text};
use omp_runtime::raw::{Body, League, Offload, Participant, Request, Thread, ThreadList, message};
use omp_sys::omp::ProcBind;
use omp_sys::ompt::Severity;

export! {
    __kmpc_fork_call = fork::<false>;
    __kmpc_fork_teams = fork::<true>;
    __kmpc_fork_call_if = fork_if;
    __kmpc_serialized_parallel = begin_serialized;
    __kmpc_end_serialized_parallel = end_serialized;
    __kmpc_push_num_threads = push_threads;
    __kmpc_push_num_threads_strict = push_threads_strict;
    __kmpc_push_num_threads_list = push_thread_list;
    __kmpc_push_num_threads_list_strict = push_thread_list_strict;
    __kmpc_push_proc_bind = push_bind;
    __kmpc_push_num_teams = push_teams;
    __kmpc_push_num_teams_51 = push_team_range;
    __kmpc_set_thread_limit = set_thread_limit;
    __kmpc_global_thread_num __kmpc_begin = global_number;
    __kmpc_global_num_threads = global_count;
    __kmpc_bound_thread_num = number;
    __kmpc_bound_num_threads = size;
    __kmpc_in_parallel = in_parallel;
    __kmpc_ok_to_fork = may_fork;
    __kmpc_get_target_offload = offload;
    __kmpc_end __kmpc_pop_num_threads = nothing;
}

/// Calls an outlined function: the addresses of the thread's two numbers, then the shared variables.
#[inline]
unsafe fn call(thread: &'static Participant, function: usize, arguments: &[usize], count: usize) {
    let numbers = [thread.global_number(), thread.member().number()];
    // SAFETY: LLVM's contract.
    unsafe { thread.call_with(function, [0, 1].map(|index| &raw const numbers[index] as usize), arguments, count) }
}

unsafe fn launch(thread: &'static Participant, body: &Body) {
    let (arguments, count) = body.arguments();
    // SAFETY: LLVM's contract.
    unsafe { call(thread, body.function(), arguments, count) }
}

/// For more arguments than a body holds.
unsafe fn launch_from_list(thread: &'static Participant, body: &Body) {
    // SAFETY: the argument is the list in `fork`, which outlives the region; then LLVM's contract.
    unsafe {
        let arguments = &*(body.arguments().0[0] as *const Vec<usize>);
        call(thread, body.function(), arguments, arguments.len());
    }
}

#[inline(always)]
fn run(thread: &'static Thread, request: Request, body: &Body, site: Site) {
    let fork = thread.fork(request, site.into());
    if let Some((severity, message)) = request.shortfall.filter(|_| fork.size() < request.threads) {
        // SAFETY: LLVM's contract.
        let message = unsafe { text(message as *const _) };
        let message = if message.is_empty() {
            b"a region cannot have all the threads that its strict num_threads asks for"
        } else {
            message
        };
        thread.error_directive(severity, message, site.into());
    }
    fork.run(body);
}

unsafe extern "C" fn fork<const TEAMS: bool>(
    site: Site,
    _: Location,
    count: i32,
    function: usize,
    a: usize,
    b: usize,
    c: usize,
    d: usize,
    e: usize,
) {
    let (thread, call) = (caller::thread(), Variadic { declared: [0, 0, 0, a, b, c, d, e], site });
    // SAFETY: LLVM's contract: `count` arguments follow the function.
    let arguments = (3..3 + count as usize).map(|index| unsafe { call.get(index) });
    let mut list = Vec::new();
    // SAFETY: LLVM's contract.
    let body = unsafe {
        if count as usize <= Body::MAX_ARGUMENTS {
            Body::new(launch, function, arguments)
        } else {
            list.extend(arguments);
            Body::new(launch_from_list, function, [&raw const list as usize])
        }
    };
    let request = thread.adapter.request.take();
    if TEAMS {
        thread.teams(
            League { teams: request.teams, thread_limit: request.thread_limit, dialect: LLVM },
            &body,
            site.into(),
        );
    } else {
        run(thread, request, &body, site);
    }
}

unsafe extern "C" fn fork_if(site: Site, _: Location, _count: i32, function: usize, condition: i32, argument: usize) {
    let thread = caller::thread();
    let request = Some(thread.adapter.request.take())
        .filter(|_| condition != 0)
        .unwrap_or(Request { threads: 1, ..Request::default() });
    // SAFETY: LLVM's contract.
    run(thread, request, &unsafe { Body::new(launch, function, [argument]) }, site);
}

extern "C" fn begin_serialized(site: Site) {
    let thread = caller::thread();
    thread.fork(Request { threads: 1, ..thread.adapter.request.take() }, site.into()).start(&Body::empty());
}

unsafe extern "C" fn end_serialized(site: Site) {
    // SAFETY: LLVM's contract.
    unsafe { caller::thread().join(site.into()) }
}

#[inline]
fn push(change: impl FnOnce(Request) -> Request) {
    caller::thread().adapter.request.update(change);
}

fn positive(count: i32) -> u32 {
    count.max(0) as u32
}

extern "C" fn push_threads(_: Site, _: Location, _: Gtid, count: i32) {
    push(|request| Request { threads: positive(count), ..request });
}

fn push_strictness(severity: i32, message: usize) {
    push(|request| Request {
        shortfall: Some((Severity::from_raw(severity).unwrap_or(Severity::Fatal), message)),
        ..request
    });
}

extern "C" fn push_threads_strict(
    site: Site,
    location: Location,
    gtid: Gtid,
    count: i32,
    severity: i32,
    message: usize,
) {
    push_threads(site, location, gtid, count);
    push_strictness(severity, message);
}

unsafe extern "C" fn push_thread_list(_: Site, _: Location, _: Gtid, length: u32, list: *const i32) {
    // SAFETY: LLVM's contract.
    let mut counts = unsafe { items(list, length) }.iter().copied().map(positive);
    push(|request| Request { threads: counts.next().unwrap_or(0), nested_threads: ThreadList::new(counts), ..request });
}

unsafe extern "C" fn push_thread_list_strict(
    site: Site,
    location: Location,
    gtid: Gtid,
    length: u32,
    list: *const i32,
    severity: i32,
    message: usize,
) {
    // SAFETY: LLVM's contract.
    unsafe { push_thread_list(site, location, gtid, length, list) };
    push_strictness(severity, message);
}

extern "C" fn push_bind(_: Site, _: Location, _: Gtid, bind: i32) {
    // Newer compilers have a number of their own for `primary`.
    push(|request| Request {
        bind: if bind == 5 { Some(ProcBind::Primary) } else { ProcBind::from_raw(bind) },
        ..request
    });
}

extern "C" fn push_teams(_: Site, _: Location, _: Gtid, teams: i32, limit: i32) {
    push(|request| Request { teams: positive(teams), thread_limit: positive(limit), ..request });
}

/// As many teams in the range as there are cores for.
extern "C" fn push_team_range(site: Site, location: Location, gtid: Gtid, fewest: i32, most: i32, limit: i32) {
    let room = caller::thread().settings().cores as i32 / limit.max(1);
    push_teams(site, location, gtid, if fewest > 0 { room.min(most).max(fewest) } else { most }, limit);
}

extern "C" fn set_thread_limit(_: Site, _: Location, _: Gtid, limit: i32) {
    caller::thread().limit_threads(positive(limit));
}

extern "C" fn global_number(_: Site) -> u32 {
    caller::thread().global_number()
}

extern "C" fn global_count(_: Site) -> u32 {
    Thread::count()
}

extern "C" fn number(_: Site) -> u32 {
    caller::thread().member().number()
}

extern "C" fn size(_: Site) -> u32 {
    caller::thread().member().size()
}

extern "C" fn in_parallel(_: Site) -> i32 {
    (caller::thread().team().active_level() > 0).into()
}

extern "C" fn may_fork(_: Site) -> i32 {
    1
}

/// libomptarget asks this as it starts.
extern "C" fn offload(_: Site) -> i32 {
    static IGNORED: message::Once = message::Once::new();
    let settings = caller::thread().settings();
    crate::api::offload::note_start();
    if settings.selects_devices {
        IGNORED.warn(
            "lists and traits in OMP_DEFAULT_DEVICE and OMP_AVAILABLE_DEVICES cannot select libomptarget's devices; \
             use OMP_DEFAULT_DEVICE with one number",
        );
    }
    match settings.offload {
        Offload::Disabled => 0,
        Offload::Default => 1,
        Offload::Mandatory => 2,
    }
}
