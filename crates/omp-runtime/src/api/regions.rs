//! Regions, and the constructs that a whole team meets.

use super::agenda::{Agenda, Counted};
use super::panic::FirstPanic;
use super::runtime::{Context, Runtime};
use super::{Disjoint, Schedule};
use crossbeam_utils::CachePadded;
use omp_sys::omp::ScheduleKind;
use ompt::SyncKind;
use smallvec::SmallVec;
use std::cell::Cell;
use std::ops::Range;
use std::panic::resume_unwind;

const DISAGREEMENT: &str = "the members of a team met different constructs";

/// One thread's view of its team, inside [`parallel`].
///
/// As in OpenMP, all members must meet the same loops, `single`s and barriers in the same order, and none inside
/// another. If they do not, the region panics, waits for ever at a barrier, or shares out a static loop wrongly. Memory
/// and later regions come to no harm.
///
/// A `Team` stays with its member:
///
/// ```compile_fail,E0277
/// omp_runtime::parallel(|team| omp_runtime::scope(|scope| scope.spawn(|_| team.barrier())));
/// ```
pub struct Team<'region> {
    runtime: Runtime,
    context: Context,
    number: u32,
    size: u32,
    agenda: &'region Agenda,
    barriers: Cell<u64>,
    is_on_agenda: Cell<bool>,
    /// Stays set if a panic ends the construct early.
    is_in_construct: Cell<bool>,
}

/// Runs `body` on each thread of a team, as `#pragma omp parallel` does. A panic is passed on when all have finished.
///
/// ```
/// let seen = std::sync::Mutex::new(Vec::new());
/// omp_runtime::parallel_with(3, |team| seen.lock().unwrap().push(team.number()));
/// assert_eq!(seen.into_inner().unwrap().len(), 3);
/// ```
#[inline]
pub fn parallel(body: impl Fn(&Team) + Sync) {
    parallel_with(0, body);
}

/// Like [`parallel`], with a `num_threads` clause; 0 asks for the default. The team can be smaller than was asked:
/// inside another region, or under `OMP_DYNAMIC` or `OMP_THREAD_LIMIT`.
#[inline]
pub fn parallel_with<F: Fn(&Team) + Sync>(threads: u32, body: F) {
    let agenda = Agenda::default();
    region(threads, |runtime| {
        let (number, size) = runtime.number_and_size();
        let team = Team {
            runtime,
            context: runtime.context(),
            number,
            size,
            agenda: &agenda,
            barriers: Cell::new(0),
            is_on_agenda: Cell::new(false),
            is_in_construct: Cell::new(false),
        };
        body(&team);
        assert!(!team.is_in_construct.get(), "a panic has left a team's construct unfinished");
        assert!(!team.is_on_agenda.get() || agenda.is_settled(), "{DISAGREEMENT}");
    });
}

/// Runs `body` on each member of a new team. A panic cancels the region, and is passed on after it.
#[inline]
pub(super) fn region(threads: u32, body: impl Fn(Runtime) + Sync) {
    let panic = FirstPanic::default();
    let first_panic = &panic;
    Runtime::current().run_region(threads, &move || {
        let runtime = Runtime::current();
        if first_panic.catch(|| body(runtime)).is_none() {
            runtime.cancel_region();
        }
    });
    panic.resume();
}

/// Like [`region`], and gives the members' results in the order of their numbers.
#[inline]
pub(super) fn gather<T: Send>(body: impl Fn(Runtime) -> T + Sync) -> impl Iterator<Item = T> {
    let threads = Runtime::current().default_threads();
    let mut results: SmallVec<[_; 4]> = (0..threads).map(|_| CachePadded::new(None)).collect();
    let slots = Disjoint(results.as_mut_ptr());
    region(threads, move |runtime| {
        let (number, _) = runtime.number_and_size();
        assert!(number < threads, "a team is never larger than was asked");
        let result = body(runtime);
        // SAFETY: the slot exists, and is this member's alone.
        unsafe { **slots.at(number as usize) = Some(result) };
    });
    // A team that is smaller than was asked leaves slots empty.
    results.into_iter().filter_map(CachePadded::into_inner)
}

impl Team<'_> {
    /// `omp_get_thread_num`
    pub fn number(&self) -> u32 {
        self.number
    }

    /// `omp_get_num_threads`
    pub fn size(&self) -> u32 {
        self.size
    }

    /// Waits for all members.
    #[inline]
    pub fn barrier(&self) {
        self.begin_construct(None);
        self.end_construct(SyncKind::BarrierExplicit);
    }

    /// Has the first member to come run `work`, and then waits for all.
    pub fn single(&self, work: impl FnOnce()) {
        self.begin_construct(Some(Counted::Single));
        // SAFETY: `begin_construct` has checked the context; a member that disagrees or unwinds cancels the region.
        unsafe { self.runtime.single(work) };
        self.end_construct(SyncKind::BarrierImplicitWorkshare);
    }

    /// Shares out `range` among the members, and then waits for all.
    #[inline]
    pub fn for_each(&self, range: Range<usize>, schedule: Schedule, mut body: impl FnMut(usize)) {
        let is_counted = schedule.kind != ScheduleKind::Static;
        self.begin_construct(is_counted.then(|| Counted::Loop(range.clone(), schedule)));
        // SAFETY: as in `single`.
        unsafe { self.runtime.share(range, schedule, |chunk| chunk.for_each(&mut body)) };
        self.end_construct(SyncKind::BarrierImplicitWorkshare);
    }

    #[inline]
    fn begin_construct(&self, counted: Option<Counted>) {
        assert!(
            self.runtime.context() == self.context,
            "a team's constructs cannot be used inside a task, a scope or a nested region"
        );
        assert!(!self.is_in_construct.replace(true), "a team's construct cannot begin before the last one has ended");
        if let Some(construct) = counted {
            self.is_on_agenda.set(true);
            assert!(self.agenda.attend(self.barriers.get(), construct, self.size), "{DISAGREEMENT}");
        }
    }

    #[inline]
    fn end_construct(&self, kind: SyncKind) {
        // SAFETY: `begin_construct` has checked the context.
        if unsafe { self.runtime.barrier(kind) } {
            // A team mate has panicked, and what this member would go on to read may not have been written.
            resume_unwind(Box::new("a member of the team panicked"));
        }
        self.barriers.update(|count| count + 1);
        self.is_in_construct.set(false);
    }
}
