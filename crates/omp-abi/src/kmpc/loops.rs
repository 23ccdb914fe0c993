//! Loops, `distribute`, doacross loops and sections. Bounds are inclusive in this ABI.

use super::{Gtid, LLVM, Location, LocationFlags};
use crate::caller;
use crate::entry::{Site, items, nothing, out_of_line};
use omp_runtime::raw::{CallSite, Construct, Dimension, Loop, Participant, Schedule, Space, StaticShare};
use omp_sys::omp::ScheduleKind;
use omp_sys::ompt::Work;
use std::mem::MaybeUninit;
use std::ops::Range;

macro_rules! export_for_each_type {
    ($($name:ident = $function:ident;)*) => {$(
        trampoline!(concat!(stringify!($name), "_4"), $function::<i32>);
        trampoline!(concat!(stringify!($name), "_4u"), $function::<u32>);
        trampoline!(concat!(stringify!($name), "_8"), $function::<i64>);
        trampoline!(concat!(stringify!($name), "_8u"), $function::<u64>);
    )*};
}

export_for_each_type! {
    __kmpc_for_static_init = static_init;
    __kmpc_dist_for_static_init = distribute_static_init;
    __kmpc_team_static_init = team_static_init;
    __kmpc_dispatch_init = dispatch_init;
    __kmpc_dist_dispatch_init = distribute_dispatch_init;
    __kmpc_dispatch_next = dispatch_next;
}

export! {
    // An ordered loop's turn passes at the end of an ordered region or of the chunk.
    __kmpc_dispatch_fini_4 __kmpc_dispatch_fini_4u __kmpc_dispatch_fini_8 __kmpc_dispatch_fini_8u = nothing;
    __kmpc_dispatch_deinit __kmpc_end_sections = end;
    __kmpc_sections_init = sections_init;
    __kmpc_next_section = next_section;
    __kmpc_doacross_init = doacross_init;
    __kmpc_doacross_wait = doacross_wait;
    __kmpc_doacross_post = doacross_post;
    __kmpc_doacross_fini = doacross_fini;
}

/// A loop variable's type.
trait Index: Copy + Into<i128> {
    type Signed: Index;
    const MASK: u64;
    fn wrap(value: u64) -> Self;
}

macro_rules! index_types {
    ($($Type:ty, $Signed:ty;)*) => {$(
        impl Index for $Type {
            type Signed = $Signed;
            const MASK: u64 = u64::MAX >> (64 - <$Type>::BITS);

            #[inline]
            fn wrap(value: u64) -> Self {
                value as Self
            }
        }
    )*};
}
index_types! { i32, i32; u32, i32; i64, i64; u64, i64; }

#[inline]
fn space<T: Index>(first: T, last: T, step: T::Signed) -> Space {
    let (first, last) = (first.into(), last.into());
    // flang gives an empty loop as the whole unsigned range.
    let is_whole_range = first == 0 && last == T::MASK.into();
    Space::inclusive(first, if is_whole_range { -1 } else { last }, step.into())
}

/// `enum sched_type`, without its modifiers and its offsets for ordered and unmerged loops.
const STATIC_CHUNKED: i32 = 33;
const DYNAMIC: i32 = 35;
const GUIDED: [i32; 4] = [36, 39, 42, 43];
const RUNTIME: i32 = 37;
const AUTO: i32 = 38;
const STEALING: i32 = 44;
const STATIC_SIMD: i32 = 45;
const GUIDED_SIMD: i32 = 46;
const RUNTIME_SIMD: i32 = 47;
const ORDERED: Range<i32> = 65..72;
const DISTRIBUTE_CHUNKED: i32 = 91;
const DISTRIBUTE: i32 = 92;
const UNMERGED: i32 = 128;
const MONOTONIC: i32 = 1 << 29;
const NONMONOTONIC: i32 = 1 << 30;

/// The chunk length that deals one block, of a multiple of `width` iterations, to each of `parts`.
fn simd_block(count: u64, parts: u32, width: u64) -> u64 {
    count.div_ceil(parts.into()).div_ceil(width).saturating_mul(width).max(1)
}

/// The in-and-out parameters of a static loop.
struct Share<'a, T: Index> {
    is_last: Option<&'a mut MaybeUninit<i32>>,
    first: &'a mut T,
    last: &'a mut T,
    stride: &'a mut MaybeUninit<T::Signed>,
}

impl<T: Index> Share<'_, T> {
    /// Narrows the bounds to the first chunk of a part, given by its number and how many there are. `length` is 0 for one block each.
    #[inline(always)]
    fn narrow(self, space: Space, part: (u32, u32), length: u64) -> Range<u64> {
        let (count, share) = (space.count, StaticShare::new(space.count, part, length));
        if let Some(flag) = self.is_last {
            flag.write(share.has_last_iteration.into());
        }
        self.stride.write(T::Signed::wrap(share.stride.wrapping_mul(space.step)));
        // An empty share starts just after it ends. Inside the loop that cannot overflow the type.
        let chunk = if share.first_chunk.is_empty() && length == 0 && count > 1 { 1..1 } else { share.first_chunk };
        if count > 0 {
            *self.first = T::wrap(space.value(chunk.start));
            *self.last = T::wrap(space.value(chunk.end - 1));
        }
        chunk
    }
}

#[inline(always)]
extern "C" fn static_init<T: Index>(
    site: Site,
    location: Location,
    _: Gtid,
    kind: i32,
    is_last: Option<&mut MaybeUninit<i32>>,
    first: &mut T,
    last: &mut T,
    stride: &mut MaybeUninit<T::Signed>,
    step: T::Signed,
    chunk: T::Signed,
) {
    let (thread, space, chunk) = (caller::thread(), space(*first, *last, step), chunk.into().max(1) as u64);
    let (kind, member) = (kind & !(MONOTONIC | NONMONOTONIC), thread.member());
    let is_distribute = matches!(kind, DISTRIBUTE | DISTRIBUTE_CHUNKED);
    let part = if is_distribute { thread.team().league() } else { (member.number(), member.size()) };
    let length = match kind {
        STATIC_CHUNKED | DISTRIBUTE_CHUNKED => chunk,
        STATIC_SIMD => simd_block(space.count, part.1, chunk),
        _ => 0,
    };
    let own = Share { is_last, first, last, stride }.narrow(space, part, length);
    let work = match location {
        _ if is_distribute || location.has(LocationFlags::DISTRIBUTE) => Work::Distribute,
        _ if location.has(LocationFlags::SECTIONS) => Work::Sections,
        _ => Work::LoopStatic,
    };
    thread.loops().begin_static(work, space.count, length, &own, site.into());
}

/// Narrows the bounds to this team's block, and says whether that is the last.
fn team_block<T: Index>(first: &mut T, last: &mut T, step: T::Signed) -> bool {
    let (mut is_last, space) = (MaybeUninit::new(0), space(*first, *last, step));
    Share { is_last: Some(&mut is_last), first, last, stride: &mut MaybeUninit::uninit() }.narrow(
        space,
        caller::thread().team().league(),
        0,
    );
    // SAFETY: initialized above.
    unsafe { is_last.assume_init() != 0 }
}

extern "C" fn distribute_static_init<T: Index>(
    site: Site,
    location: Location,
    gtid: Gtid,
    kind: i32,
    mut is_last: Option<&mut MaybeUninit<i32>>,
    first: &mut T,
    last: &mut T,
    team_last: &mut MaybeUninit<T>,
    stride: &mut MaybeUninit<T::Signed>,
    step: T::Signed,
    chunk: T::Signed,
) {
    if !team_block(first, last, step)
        && let Some(flag) = is_last.take()
    {
        flag.write(0);
    }
    team_last.write(*last);
    static_init(site, location, gtid, kind, is_last, first, last, stride, step, chunk);
}

extern "C" fn team_static_init<T: Index>(
    site: Site,
    location: Location,
    gtid: Gtid,
    is_last: Option<&mut MaybeUninit<i32>>,
    first: &mut T,
    last: &mut T,
    stride: &mut MaybeUninit<T::Signed>,
    step: T::Signed,
    chunk: T::Signed,
) {
    static_init(site, location, gtid, DISTRIBUTE_CHUNKED, is_last, first, last, stride, step, chunk);
}

extern "C" fn dispatch_init<T: Index>(
    site: Site,
    _: Location,
    _: Gtid,
    code: i32,
    first: T,
    last: T,
    step: T::Signed,
    chunk: T::Signed,
) {
    begin(space(first, last, step), code, chunk.into().max(0) as u64, site.into());
}

#[inline(never)]
fn begin(space: Space, code: i32, chunk: u64, site: CallSite) {
    let (thread, kind) = (caller::thread(), code & !(MONOTONIC | NONMONOTONIC | UNMERGED));
    let (kind, construct) =
        if ORDERED.contains(&kind) { (kind - 32, Construct::OrderedLoop) } else { (kind, Construct::Loop) };
    let mut schedule = match kind {
        STATIC_CHUNKED => Schedule { chunk: chunk.max(1), ..Schedule::STATIC },
        DYNAMIC | STEALING => Schedule::dynamic(chunk),
        RUNTIME | RUNTIME_SIMD => thread.loops().runtime_schedule(LLVM),
        AUTO => Schedule { kind: ScheduleKind::Auto, ..Schedule::STATIC },
        _ if kind == GUIDED_SIMD || GUIDED.contains(&kind) => Schedule::guided(chunk),
        _ => Schedule::STATIC,
    };
    // Compilers from before OpenMP 5.0 set neither modifier, and mean monotonic.
    schedule.monotonic |= code & NONMONOTONIC == 0 && kind != STEALING;
    let mut granule = 1;
    if matches!(kind, STATIC_SIMD | GUIDED_SIMD | RUNTIME_SIMD) {
        let (width, is_runtime) = (chunk.max(1), kind == RUNTIME_SIMD);
        if schedule.kind == ScheduleKind::Auto || schedule.kind == ScheduleKind::Static && schedule.chunk == 0 {
            schedule = Schedule { chunk: simd_block(space.count, thread.member().size(), width), ..Schedule::STATIC };
        } else {
            schedule.chunk = if is_runtime { schedule.chunk.max(1).saturating_mul(width) } else { width };
            granule = schedule.chunk;
        }
    }
    thread.loops().begin_loop(Loop { granule, ..Loop::new(space, schedule, construct, LLVM) }, site);
}

extern "C" fn distribute_dispatch_init<T: Index>(
    site: Site,
    location: Location,
    gtid: Gtid,
    code: i32,
    is_last: Option<&mut MaybeUninit<i32>>,
    mut first: T,
    mut last: T,
    step: T::Signed,
    chunk: T::Signed,
) {
    let is_last_team = team_block(&mut first, &mut last, step);
    if let Some(flag) = is_last {
        flag.write(is_last_team.into());
    }
    dispatch_init(site, location, gtid, code, first, last, step, chunk);
}

/// Where a chunk goes.
#[derive(Clone, Copy)]
struct Out<T: Index> {
    is_last: *mut i32,
    first: *mut T,
    last: *mut T,
    step: *mut T::Signed,
}

impl<T: Index> Out<T> {
    /// # Safety
    /// LLVM's contract, by which `is_last` and `step` may be null.
    #[inline(always)]
    unsafe fn give(self, thread: &'static Participant, chunk: Range<u64>) -> i32 {
        let space = thread.loops().space();
        // SAFETY: the caller's contract.
        unsafe {
            self.first.write(T::wrap(space.value(chunk.start)));
            self.last.write(T::wrap(space.value(chunk.end - 1)));
            (!self.is_last.is_null()).then(|| self.is_last.write((chunk.end == space.count).into()));
            (!self.step.is_null()).then(|| self.step.write(T::Signed::wrap(space.step)));
        }
        1
    }

    #[inline(never)]
    unsafe extern "C" fn fetch(
        return_address: usize,
        frame: usize,
        is_last: *mut i32,
        first: *mut T,
        last: *mut T,
        step: *mut T::Signed,
    ) -> i32 {
        let (thread, site) = (caller::thread(), CallSite { return_address, frame });
        let Some(chunk) = thread.loops().next_chunk(site) else {
            thread.loops().end_work(site);
            return 0;
        };
        // SAFETY: LLVM's contract.
        unsafe { Self { is_last, first, last, step }.give(thread, chunk) }
    }
}

/// All but the quickest case is in `fetch`, so that this needs no frame.
unsafe extern "C" fn dispatch_next<T: Index>(
    site: Site,
    _: Location,
    _: Gtid,
    is_last: *mut i32,
    first: *mut T,
    last: *mut T,
    step: *mut T::Signed,
) -> i32 {
    let site = CallSite::from(site);
    // SAFETY: LLVM's contract.
    unsafe {
        match caller::ready().and_then(|thread| Some((thread, thread.loops().next_chunk_quickly()?))) {
            Some((thread, chunk)) => Out { is_last, first, last, step }.give(thread, chunk),
            None => Out::fetch(site.return_address, site.frame, is_last, first, last, step),
        }
    }
}

extern "C" fn end(site: Site) {
    caller::thread().loops().end_work(site.into());
}

/// The number of sections comes only with each request, so the loop starts at the first of those.
extern "C" fn sections_init(_: Site) -> i32 {
    let thread = caller::thread();
    thread.loops().begin_loop(Loop::new(Space::counting(0), Schedule::STATIC, Construct::Loop, LLVM), CallSite::NONE);
    (thread.member().size() > 1).into()
}

extern "C" fn next_section(site: Site, _: Location, _: Gtid, count: u32) -> u32 {
    let thread = caller::thread();
    if thread.loops().space().count == 0 {
        thread.loops().begin_loop(
            Loop::new(Space::counting(count.into()), Schedule::dynamic(1), Construct::Sections, LLVM),
            site.into(),
        );
    }
    thread.loops().next_chunk(site.into()).map_or(count, |chunk| chunk.start as u32)
}

/// libomp documents the upper bounds as inclusive, and clang passes them exclusive.
unsafe extern "C" fn doacross_init(_: Site, _: Location, _: Gtid, rank: i32, dimensions: *const [i64; 3]) {
    let dimension = |&[first, end, step]: &[i64; 3]| Dimension {
        first,
        step,
        count: (Space::inclusive(first.into(), end.into(), step.into()).count).saturating_sub(1),
    };
    // SAFETY: LLVM's contract.
    caller::thread().loops().begin_doacross(unsafe { items(dimensions, rank) }.iter().map(dimension), true);
}

unsafe extern "C" fn doacross_wait(site: Site, _: Location, _: Gtid, variables: *const i64) {
    // SAFETY: LLVM's contract: there is one for each loop of the nest.
    let variable = move |index| unsafe { *variables.add(index) };
    if !caller::ready().is_some_and(|thread| thread.loops().is_iteration_done(variable(0))) {
        out_of_line(move || caller::thread().loops().await_iteration(variable, site.into()));
    }
}

unsafe extern "C" fn doacross_post(site: Site, _: Location, _: Gtid, variables: *const i64) {
    // SAFETY: LLVM's contract.
    unsafe { crate::gomp::post(site, variables) }
}

extern "C" fn doacross_fini(_: Site) {
    caller::thread().loops().end_doacross();
}
