//! Loops, doacross loops, sections and `scope`.

use super::reductions::Descriptor;
use super::{GNU, regions};
use crate::caller;
use crate::entry::{Flag, Site, Variadic, items};
use omp_runtime::raw::{Body, CallSite, Construct, Copies, Dimension, Loop, Participant, Schedule, Space};
use omp_sys::omp::ScheduleKind;
use omp_sys::ompt::{CancelFlags, SyncKind};

/// gcc's schedule codes. Entry points without a schedule parameter have theirs in their name.
const RUNTIME: u32 = 0;
const STATIC: u32 = 1;
const DYNAMIC: u32 = 2;
const GUIDED: u32 = 3;
const MONOTONIC: u32 = 1 << 31;
/// Ours: the loop has an `ordered` clause.
const ORDERED: u32 = 1 << 30;

export! {
    GOMP_loop_static_start = start::<STATIC>;
    GOMP_loop_dynamic_start = start::<{ DYNAMIC | MONOTONIC }>;
    GOMP_loop_nonmonotonic_dynamic_start = start::<DYNAMIC>;
    GOMP_loop_guided_start GOMP_loop_nonmonotonic_guided_start = start::<GUIDED>;
    GOMP_loop_runtime_start = start_runtime::<MONOTONIC>;
    GOMP_loop_nonmonotonic_runtime_start GOMP_loop_maybe_nonmonotonic_runtime_start = start_runtime::<RUNTIME>;
    GOMP_loop_ordered_static_start = start::<{ STATIC | ORDERED }>;
    GOMP_loop_ordered_dynamic_start = start::<{ DYNAMIC | ORDERED }>;
    GOMP_loop_ordered_guided_start = start::<{ GUIDED | ORDERED }>;
    GOMP_loop_ordered_runtime_start = start_runtime::<ORDERED>;
    GOMP_loop_start = start_any::<0>;
    GOMP_loop_ordered_start = start_any::<ORDERED>;

    GOMP_loop_ull_static_start = start_unsigned::<STATIC>;
    GOMP_loop_ull_dynamic_start = start_unsigned::<{ DYNAMIC | MONOTONIC }>;
    GOMP_loop_ull_nonmonotonic_dynamic_start = start_unsigned::<DYNAMIC>;
    GOMP_loop_ull_guided_start GOMP_loop_ull_nonmonotonic_guided_start = start_unsigned::<GUIDED>;
    GOMP_loop_ull_runtime_start = start_unsigned_runtime::<MONOTONIC>;
    GOMP_loop_ull_nonmonotonic_runtime_start GOMP_loop_ull_maybe_nonmonotonic_runtime_start
        = start_unsigned_runtime::<RUNTIME>;
    GOMP_loop_ull_ordered_static_start = start_unsigned::<{ STATIC | ORDERED }>;
    GOMP_loop_ull_ordered_dynamic_start = start_unsigned::<{ DYNAMIC | ORDERED }>;
    GOMP_loop_ull_ordered_guided_start = start_unsigned::<{ GUIDED | ORDERED }>;
    GOMP_loop_ull_ordered_runtime_start = start_unsigned_runtime::<ORDERED>;
    GOMP_loop_ull_start = start_unsigned_any::<0>;
    GOMP_loop_ull_ordered_start = start_unsigned_any::<ORDERED>;

    GOMP_loop_doacross_static_start GOMP_loop_ull_doacross_static_start = start_doacross::<STATIC>;
    GOMP_loop_doacross_dynamic_start GOMP_loop_ull_doacross_dynamic_start = start_doacross::<DYNAMIC>;
    GOMP_loop_doacross_guided_start GOMP_loop_ull_doacross_guided_start = start_doacross::<GUIDED>;
    GOMP_loop_doacross_runtime_start GOMP_loop_ull_doacross_runtime_start = start_doacross_runtime;
    GOMP_loop_doacross_start GOMP_loop_ull_doacross_start = start_doacross_any;
    GOMP_doacross_post GOMP_doacross_ull_post = post;
    GOMP_doacross_wait GOMP_doacross_ull_wait = wait;

    GOMP_loop_static_next GOMP_loop_dynamic_next GOMP_loop_guided_next GOMP_loop_runtime_next
    GOMP_loop_nonmonotonic_dynamic_next GOMP_loop_nonmonotonic_guided_next GOMP_loop_nonmonotonic_runtime_next
    GOMP_loop_maybe_nonmonotonic_runtime_next
    GOMP_loop_ordered_static_next GOMP_loop_ordered_dynamic_next GOMP_loop_ordered_guided_next
    GOMP_loop_ordered_runtime_next
    GOMP_loop_ull_static_next GOMP_loop_ull_dynamic_next GOMP_loop_ull_guided_next GOMP_loop_ull_runtime_next
    GOMP_loop_ull_nonmonotonic_dynamic_next GOMP_loop_ull_nonmonotonic_guided_next
    GOMP_loop_ull_nonmonotonic_runtime_next GOMP_loop_ull_maybe_nonmonotonic_runtime_next
    GOMP_loop_ull_ordered_static_next GOMP_loop_ull_ordered_dynamic_next GOMP_loop_ull_ordered_guided_next
    GOMP_loop_ull_ordered_runtime_next
        = next;
    GOMP_loop_end GOMP_sections_end GOMP_sections_end_cancel = end;
    GOMP_loop_end_cancel = end_cancellable;
    GOMP_loop_end_nowait GOMP_sections_end_nowait = end_nowait;

    GOMP_parallel_loop_static = parallel_loop::<STATIC>;
    GOMP_parallel_loop_dynamic = parallel_loop::<{ DYNAMIC | MONOTONIC }>;
    GOMP_parallel_loop_nonmonotonic_dynamic = parallel_loop::<DYNAMIC>;
    GOMP_parallel_loop_guided GOMP_parallel_loop_nonmonotonic_guided = parallel_loop::<GUIDED>;
    GOMP_parallel_loop_runtime = parallel_loop_runtime::<MONOTONIC>;
    GOMP_parallel_loop_nonmonotonic_runtime GOMP_parallel_loop_maybe_nonmonotonic_runtime
        = parallel_loop_runtime::<RUNTIME>;
    GOMP_parallel_loop_static_start = parallel_loop_start::<STATIC>;
    GOMP_parallel_loop_dynamic_start = parallel_loop_start::<{ DYNAMIC | MONOTONIC }>;
    GOMP_parallel_loop_guided_start = parallel_loop_start::<GUIDED>;
    GOMP_parallel_loop_runtime_start = parallel_loop_start::<MONOTONIC>;

    GOMP_sections_start = sections_start;
    GOMP_sections2_start = sections_start_any;
    GOMP_sections_next = sections_next;
    GOMP_parallel_sections = parallel_sections;
    GOMP_parallel_sections_start = parallel_sections_start;
    GOMP_scope_start = scope_start;
}

/// Where the bounds of a chunk go, for loops of either signedness.
type Bound<'a> = &'a mut std::mem::MaybeUninit<u64>;

/// Ours, in the place of a schedule code: the construct is `sections`.
const SECTIONS: u32 = 1 << 29 | DYNAMIC;

#[inline]
fn begin(thread: &'static Participant, space: Space, code: u32, chunk: u64, site: CallSite) {
    let mut schedule = match code & 7 {
        STATIC => Schedule { chunk, ..Schedule::STATIC },
        DYNAMIC => Schedule::dynamic(chunk),
        GUIDED => Schedule::guided(chunk),
        _ => thread.loops().runtime_schedule(GNU),
    };
    schedule.monotonic |= code & MONOTONIC != 0;
    if schedule.kind == ScheduleKind::Auto {
        schedule.chunk = 0;
    }
    let construct = match code {
        SECTIONS => Construct::Sections,
        _ if code & ORDERED != 0 => Construct::OrderedLoop,
        _ => Construct::Loop,
    };
    thread.loops().begin_loop(Loop::new(space, schedule, construct, GNU), site);
}

#[inline]
pub fn signed(first: i64, end: i64, step: i64) -> Space {
    Space::new(first.into(), end.into(), step.into())
}

#[inline]
pub fn unsigned(is_rising: bool, first: u64, end: u64, step: u64) -> Space {
    Space::new(first.into(), end.into(), if is_rising { step.into() } else { -i128::from(step.wrapping_neg()) })
}

#[inline(always)]
fn give(thread: &'static Participant, chunk: std::ops::Range<u64>, from: Bound, to: Bound) -> bool {
    let (start, end) = thread.loops().space().bounds(chunk);
    from.write(start);
    to.write(end);
    true
}

/// All but the quickest case is in `fetch`, so that this needs no frame.
extern "C" fn next(site: Site, from: Bound, to: Bound) -> bool {
    match caller::ready().and_then(|thread| Some((thread, thread.loops().next_chunk_quickly()?))) {
        Some((thread, chunk)) => give(thread, chunk, from, to),
        None => fetch(site.into(), from, to),
    }
}

#[inline(never)]
fn fetch(site: CallSite, from: Bound, to: Bound) -> bool {
    let thread = caller::thread();
    thread.loops().next_chunk(site).is_some_and(|chunk| give(thread, chunk, from, to))
}

#[inline(never)]
fn begin_and_fetch(site: Site, space: Space, code: u32, chunk: u64, from: Bound, to: Bound) -> bool {
    begin(caller::thread(), space, code, chunk, site.into());
    fetch(site.into(), from, to)
}

extern "C" fn start<const CODE: u32>(
    site: Site,
    first: i64,
    end: i64,
    step: i64,
    chunk: i64,
    from: Bound,
    to: Bound,
) -> bool {
    begin_and_fetch(site, signed(first, end, step), CODE, chunk.max(0) as u64, from, to)
}

extern "C" fn start_runtime<const CODE: u32>(
    site: Site,
    first: i64,
    end: i64,
    step: i64,
    from: Bound,
    to: Bound,
) -> bool {
    start::<CODE>(site, first, end, step, 0, from, to)
}

extern "C" fn start_unsigned<const CODE: u32>(
    site: Site,
    up: Flag,
    first: u64,
    end: u64,
    step: u64,
    chunk: u64,
    from: Bound,
    to: Bound,
) -> bool {
    begin_and_fetch(site, unsigned(up.is_set(), first, end, step), CODE, chunk, from, to)
}

extern "C" fn start_unsigned_runtime<const CODE: u32>(
    site: Site,
    up: Flag,
    first: u64,
    end: u64,
    step: u64,
    from: Bound,
    to: Bound,
) -> bool {
    start_unsigned::<CODE>(site, up, first, end, step, 0, from, to)
}

/// The clauses that need memory which the team shares: task reductions, and scratch for scans and the like.
struct Extras<'a> {
    reductions: Descriptor,
    /// The size on the way in, the address on the way out.
    scratch: Option<&'a mut usize>,
}

impl Extras<'_> {
    /// # Safety
    /// gcc's contract.
    unsafe fn set_up(self, thread: &'static Participant) {
        // SAFETY: the caller's contract.
        unsafe { self.reductions.share(thread) };
        if let Some(scratch) = self.scratch {
            let block = thread.sync().share(|| Copies::new(*scratch, 64, 1));
            *scratch = block.slot(0) as usize;
            thread.sync().hold(Some(block));
        }
    }

    /// Without a place for the bounds, gcc divides the loop itself.
    unsafe fn start(self, site: Site, space: Space, code: u32, chunk: u64, bounds: Option<(Bound, Bound)>) -> bool {
        // SAFETY: gcc's contract.
        unsafe { self.set_up(caller::thread()) };
        bounds.is_none_or(|(from, to)| begin_and_fetch(site, space, code, chunk, from, to))
    }
}

unsafe extern "C" fn start_any<const CODE: u32>(
    site: Site,
    first: i64,
    end: i64,
    step: i64,
    code: u32,
    chunk: i64,
    from: Option<Bound>,
    to: Option<Bound>,
    reductions: Descriptor,
    scratch: Option<&mut usize>,
) -> bool {
    // SAFETY: gcc's contract.
    unsafe {
        Extras { reductions, scratch }.start(
            site,
            signed(first, end, step),
            code | CODE,
            chunk.max(0) as u64,
            from.zip(to),
        )
    }
}

unsafe extern "C" fn start_unsigned_any<const CODE: u32>(
    site: Site,
    up: Flag,
    first: u64,
    end: u64,
    step: u64,
    code: u32,
    chunk: u64,
    from: Option<Bound>,
    to: Option<Bound>,
    reductions: Descriptor,
    scratch: Option<&mut usize>,
) -> bool {
    // SAFETY: gcc's contract.
    unsafe {
        Extras { reductions, scratch }.start(
            site,
            unsigned(up.is_set(), first, end, step),
            code | CODE,
            chunk,
            from.zip(to),
        )
    }
}

unsafe extern "C" fn start_doacross_any(
    site: Site,
    rank: u32,
    counts: *const u64,
    code: u32,
    chunk: u64,
    from: Option<Bound>,
    to: Option<Bound>,
    reductions: Descriptor,
    scratch: Option<&mut usize>,
) -> bool {
    // SAFETY: gcc's contract.
    unsafe {
        let counts = items(counts, rank);
        caller::thread()
            .loops()
            .begin_doacross(counts.iter().map(|&count| Dimension { first: 0, step: 1, count }), false);
        Extras { reductions, scratch }.start(site, Space::counting(counts[0]), code, chunk, from.zip(to))
    }
}

unsafe extern "C" fn start_doacross<const CODE: u32>(
    site: Site,
    rank: u32,
    counts: *const u64,
    chunk: u64,
    from: Bound,
    to: Bound,
) -> bool {
    // SAFETY: gcc's contract.
    unsafe { start_doacross_any(site, rank, counts, CODE, chunk, Some(from), Some(to), Descriptor::NONE, None) }
}

unsafe extern "C" fn start_doacross_runtime(site: Site, rank: u32, counts: *const u64, from: Bound, to: Bound) -> bool {
    // SAFETY: gcc's contract.
    unsafe { start_doacross::<RUNTIME>(site, rank, counts, 0, from, to) }
}

#[inline]
pub unsafe extern "C" fn post(_: Site, variables: *const i64) {
    // SAFETY: the contract of either ABI: there is one for each loop of the nest.
    let variable = move |index| unsafe { *variables.add(index) };
    if !caller::ready().is_some_and(|thread| thread.loops().post_quickly(variable(0))) {
        caller::thread().loops().post_iteration(variable);
    }
}

unsafe extern "C" fn wait(site: Site, a: usize, b: usize, c: usize, d: usize, e: usize, f: usize, g: usize, h: usize) {
    #[inline(never)]
    unsafe extern "C" fn in_full(
        site: Site,
        a: usize,
        b: usize,
        c: usize,
        d: usize,
        e: usize,
        f: usize,
        g: usize,
        h: usize,
    ) {
        let arguments = Variadic { declared: [a, b, c, d, e, f, g, h], site };
        // SAFETY: gcc's contract: there is one for each loop of the nest.
        caller::thread().loops().await_iteration(|index| unsafe { arguments.get(index) } as i64, site.into());
    }
    if !caller::ready().is_some_and(|thread| thread.loops().is_iteration_done(a as i64)) {
        // SAFETY: gcc's contract.
        unsafe { in_full(site, a, b, c, d, e, f, g, h) }
    }
}

#[inline]
extern "C" fn end_nowait(site: Site) {
    let thread = caller::thread();
    thread.loops().end_doacross();
    thread.sync().hold(None);
    thread.loops().end_work(site.into());
}

extern "C" fn end(site: Site) -> bool {
    end_nowait(site);
    caller::thread().sync().barrier(SyncKind::BarrierImplicitWorkshare, site.into())
}

/// A member that got no more chunks because of a cancellation learns of it here.
extern "C" fn end_cancellable(site: Site) -> bool {
    caller::thread().sync().cancellation_point(CancelFlags::LOOP, site.into());
    end(site)
}

/// The body of a region whose members are in a loop from the start.
///
/// # Safety
/// Each member may call `function(data)`.
#[inline]
unsafe fn loop_body(site: Site, function: usize, data: usize, code: u32, [first, end, step, chunk]: [i64; 4]) -> Body {
    unsafe fn launch(thread: &'static Participant, body: &Body) {
        begin_combined(thread, body);
        // SAFETY: the contract of `loop_body`.
        unsafe { regions::launch(thread, body) }
    }
    let return_address = CallSite::from(site).return_address;
    let arguments =
        [data, end as usize, first as usize, step as usize, chunk.max(0) as usize, code as usize, return_address];
    // SAFETY: the caller's contract.
    unsafe { Body::new(launch, function, arguments) }
}

fn begin_combined(thread: &'static Participant, body: &Body) {
    if let [_, end, first, step, chunk, code, return_address, ..] = *body.arguments().0 {
        begin(
            thread,
            signed(first as i64, end as i64, step as i64),
            code as u32,
            chunk as u64,
            CallSite { return_address, frame: 0 },
        );
    }
}

unsafe extern "C" fn parallel_loop<const CODE: u32>(
    site: Site,
    function: usize,
    data: usize,
    threads: u32,
    first: i64,
    end: i64,
    step: i64,
    chunk: i64,
    flags: u32,
) {
    // SAFETY: gcc's contract.
    let body = unsafe { loop_body(site, function, data, CODE, [first, end, step, chunk]) };
    caller::thread().parallel(regions::request(threads, flags), &body, site.into());
}

unsafe extern "C" fn parallel_loop_runtime<const CODE: u32>(
    site: Site,
    function: usize,
    data: usize,
    threads: u32,
    first: i64,
    end: i64,
    step: i64,
    flags: u32,
) {
    // SAFETY: gcc's contract.
    unsafe { parallel_loop::<CODE>(site, function, data, threads, first, end, step, 0, flags) }
}

/// The runtime form has no chunk size, and what is read in its place is not used.
unsafe extern "C" fn parallel_loop_start<const CODE: u32>(
    site: Site,
    function: usize,
    data: usize,
    threads: u32,
    first: i64,
    end: i64,
    step: i64,
    chunk: i64,
) {
    // SAFETY: gcc's contract.
    let (thread, body) =
        (caller::thread(), unsafe { loop_body(site, function, data, CODE, [first, end, step, chunk]) });
    thread.fork(regions::request(threads, 0), site.into()).start(&body);
    begin_combined(thread, &body);
}

extern "C" fn sections_start(site: Site, count: u32) -> u32 {
    begin(caller::thread(), Space::counting(count.into()), SECTIONS, 1, site.into());
    sections_next(site)
}

unsafe extern "C" fn sections_start_any(
    site: Site,
    count: u32,
    reductions: Descriptor,
    scratch: Option<&mut usize>,
) -> u32 {
    // SAFETY: gcc's contract.
    unsafe { Extras { reductions, scratch }.set_up(caller::thread()) };
    sections_start(site, count)
}

/// Sections count from 1, and 0 says that none is left.
extern "C" fn sections_next(site: Site) -> u32 {
    let thread = caller::thread();
    let section = thread.loops().next_chunk(site.into());
    if section.is_none() {
        // A cancellation withdraws the sections that are left, and this is where a late member finds that out.
        thread.sync().cancellation_point(CancelFlags::SECTIONS, site.into());
    }
    section.map_or(0, |chunk| chunk.end as u32)
}

unsafe extern "C" fn parallel_sections(site: Site, function: usize, data: usize, threads: u32, count: u32, flags: u32) {
    // SAFETY: gcc's contract.
    unsafe { parallel_loop::<SECTIONS>(site, function, data, threads, 0, count.into(), 1, 1, flags) }
}

unsafe extern "C" fn parallel_sections_start(site: Site, function: usize, data: usize, threads: u32, count: u32) {
    // SAFETY: gcc's contract.
    unsafe { parallel_loop_start::<SECTIONS>(site, function, data, threads, 0, count.into(), 1, 1) }
}

/// gcc calls this only for a `scope` with task reductions.
unsafe extern "C" fn scope_start(_: Site, reductions: Descriptor) {
    // SAFETY: gcc's contract.
    unsafe { reductions.share(caller::thread()) }
}
