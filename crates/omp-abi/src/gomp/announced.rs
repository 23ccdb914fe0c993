//! The version `GOMP_6.0.2`, through which GCC 17 tells of constructs that older compilers keep to themselves.
//!
//! The signatures are those of `libgomp/libgomp_g.h` at GCC's commit 3920da45779d4fe1e5fde9b8b1880a7c656b5580.
//!
//! Only `-fopenmp-ompt` brings the calls that end a construct. Without them a loop ends, for a tool, where its thread
//! begins its next construct, and `masked` ends where it begins.

use super::reductions::Descriptor;
use crate::blocks::{begin_single, end_masked, end_work};
use crate::caller::{self, ATOMIC_LOCK};
use crate::entry::Site;
use omp_runtime::raw::{Thread, is_observed};
use omp_sys::ompt::{SyncKind, Work};

export! {
    GOMP_loop_static_worksharing_start = share::<Members>;
    GOMP_distribute_static_worksharing GOMP_distribute_static_worksharing_start = share::<Teams>;
    GOMP_loop_static_worksharing_dispatch = chunk::<Members>;
    GOMP_distribute_static_worksharing_dispatch = chunk::<Teams>;
    GOMP_single_start_with_end = begin_single;
    GOMP_scope_start_with_end = scope;
    GOMP_loop_static_worksharing_end GOMP_distribute_static_worksharing_end GOMP_single_end GOMP_scope_end = end_work;

    GOMP_has_masked_thread_num = masked_without_end;
    GOMP_has_masked_thread_num_with_end = masked;
    GOMP_masked_end = end_masked;
    GOMP_barrier_ext GOMP_barrier_cancel_ext = barrier;
    GOMP_reduction_start = begin_reduction;
    GOMP_reduction_end = end_reduction;
}

/// What the program needs to work out its iterations. To C it is a `_Complex int`, which comes back in one register.
#[repr(transparent)]
struct Share(u64);

impl Share {
    /// The count is the real part, and the number the imaginary one.
    #[inline(always)]
    fn new((number, count): (u32, u32)) -> Self {
        Self(u64::from(number) << 32 | u64::from(count))
    }
}

/// Those among whom a static loop is divided.
trait Sharers {
    const WORK: Work;

    fn share(thread: &'static Thread) -> Share;
}

struct Members;

impl Sharers for Members {
    const WORK: Work = Work::LoopStatic;

    #[inline(always)]
    fn share(thread: &'static Thread) -> Share {
        Share::new((thread.member().number(), thread.member().size()))
    }
}

struct Teams;

impl Sharers for Teams {
    const WORK: Work = Work::Distribute;

    #[inline(always)]
    fn share(thread: &'static Thread) -> Share {
        Share::new(thread.team().league())
    }
}

/// Every plain loop calls this, so it is spared the trampoline. Its last call compiles to a jump, through which the
/// other entry point still sees the program's return address.
#[unsafe(no_mangle)]
extern "C" fn GOMP_loop_static_worksharing(iterations: u64) -> Share {
    unsafe extern "C" {
        safe fn GOMP_loop_static_worksharing_start(iterations: u64) -> Share;
    }
    match caller::ready() {
        Some(thread) if !is_observed() => Members::share(thread),
        _ => GOMP_loop_static_worksharing_start(iterations),
    }
}

extern "C" fn share<S: Sharers>(site: Site, iterations: u64) -> Share {
    let thread = caller::thread();
    thread.loops().begin_work(S::WORK, iterations, site.into());
    S::share(thread)
}

extern "C" fn chunk<S: Sharers>(site: Site, first: u64, count: u64) {
    caller::thread().loops().announce_chunk(S::WORK, first..first.saturating_add(count), site.into());
}

/// `reductions` is null unless the construct has task reductions.
unsafe extern "C" fn scope(site: Site, reductions: Descriptor) {
    let thread = caller::thread();
    // SAFETY: gcc's contract.
    unsafe { reductions.share(thread) };
    thread.loops().begin_work(Work::Scope, 1, site.into());
}

extern "C" fn masked(site: Site, number: i32) -> bool {
    end_work(site);
    // No member has the number that a negative filter turns into.
    caller::thread().sync().masked(number as u32, site.into())
}

extern "C" fn masked_without_end(site: Site, number: i32) -> bool {
    let is_chosen = masked(site, number);
    if is_chosen {
        end_masked(site);
    }
    is_chosen
}

/// `GOMP_BARRIER_IMPLICIT_PARALLEL` and `GOMP_BARRIER_IMPLICIT_WORKSHARE`. The third kind is the explicit one.
const OF_REGION: i32 = 0;
const OF_WORKSHARING: i32 = 1;

extern "C" fn barrier(site: Site, kind: i32) -> bool {
    let kind = match kind {
        // It follows a region's `copyin` and the like. Tools take OMPT's kind of that name for the region's end.
        OF_REGION => SyncKind::BarrierImplementation,
        OF_WORKSHARING => SyncKind::BarrierImplicitWorkshare,
        _ => SyncKind::BarrierExplicit,
    };
    // A loop that started with its region is open at that region's first barrier, and goes on after it.
    if kind != SyncKind::BarrierImplementation {
        end_work(site);
    }
    caller::thread().sync().barrier(kind, site.into())
}

/// It takes the lock of `atomic` constructs, as libgomp's does.
extern "C" fn begin_reduction(site: Site) {
    caller::thread().sync().begin_combining(&ATOMIC_LOCK.0, site.into());
}

extern "C" fn end_reduction(site: Site) {
    caller::thread().sync().end_combining(&ATOMIC_LOCK.0, site.into());
}
