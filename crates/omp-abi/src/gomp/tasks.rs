//! Tasks, their dependences, taskgroups and taskloops.

use super::reductions::Descriptor;
use super::{GNU, loops};
use crate::caller;
use crate::dependences::{Dependences, read_gnu};
use crate::entry::{Flag, Site, out_of_line};
use omp_runtime::raw::{CallSite, Flags, Grain, NewTask, Participant, Scheduler, Space, Taskloop, Thread, is_observed};

export! {
    GOMP_task = task;
    GOMP_taskwait = taskwait;
    GOMP_taskwait_depend = taskwait_depend;
    GOMP_taskwait_depend_nowait = taskwait_depend_nowait;
    GOMP_taskyield = taskyield;
    GOMP_taskgroup_start __kmpc_taskgroup = taskgroup_start;
    GOMP_taskgroup_end __kmpc_end_taskgroup = taskgroup_end;
    GOMP_taskloop = taskloop::<true>;
    GOMP_taskloop_ull = taskloop::<false>;
}

bitflags::bitflags! {
    #[derive(Clone, Copy)]
    #[repr(transparent)]
    struct Clauses: u32 {
        const UNTIED = 1;
        const FINAL = 1 << 1;
        const MERGEABLE = 1 << 2;
        const DEPEND = 1 << 3;
        const PRIORITY = 1 << 4;
        const UP = 1 << 8;
        const GRAINSIZE = 1 << 9;
        const IF = 1 << 10;
        const NOGROUP = 1 << 11;
        const REDUCTION = 1 << 12;
        const DETACH = 1 << 13;
        const STRICT = 1 << 14;
        const SPECIAL = Self::DEPEND.bits() | Self::PRIORITY.bits() | Self::DETACH.bits();
    }
}

impl Clauses {
    #[inline(always)]
    fn flags(self) -> Flags {
        // The first three lie in the same order in both.
        let shared = Flags::from_bits_retain((self.bits() & 7) << Flags::UNTIED.bits().trailing_zeros());
        if self.contains(Self::IF) { shared } else { shared | Flags::UNDEFERRED }
    }
}

/// A task's function, and how to give the task its own copy of the argument block.
#[derive(Clone, Copy)]
struct Outline {
    function: usize,
    data: *mut u8,
    copy: CopyFunction,
    size: usize,
    alignment: usize,
}

impl Outline {
    /// # Safety
    /// gcc's contract.
    #[inline(always)]
    unsafe fn instantiate(self, tasks: &'static Scheduler, flags: Flags) -> NewTask {
        // SAFETY: gcc's contract.
        unsafe {
            let task = tasks.new_aligned_task(self.function, self.size, self.alignment, flags);
            let block = task.argument();
            match self.copy {
                Some(copy) => {
                    task.add_flags(Flags::MUST_RUN);
                    copy(block, self.data)
                }
                None => crate::entry::copy_small(self.data, block, self.size),
            }
            task
        }
    }
}

type CopyFunction = Option<unsafe extern "C" fn(*mut u8, *mut u8)>;

/// A priority and an event follow. Older versions of gcc pass fewer arguments, and never set the flags of those that
/// they lack.
unsafe extern "C" fn task(
    site: Site,
    function: usize,
    data: *mut u8,
    copy: CopyFunction,
    size: usize,
    alignment: u32,
    is_deferrable: Flag,
    clauses: Clauses,
    depend: *const usize,
) {
    let clauses = if is_deferrable.is_set() { clauses | Clauses::IF } else { clauses };
    let (is_plain, packed) = (copy.is_none() && !clauses.intersects(Clauses::SPECIAL), Packed { alignment, clauses });
    // SAFETY: gcc's contract.
    unsafe {
        match Thread::peek()
            .map(|thread| thread.tasks())
            .filter(|tasks| is_plain && tasks.runs_bare(clauses.flags(), site.into()))
        {
            Some(tasks) => run_bare(tasks, function, data, clauses.flags()),
            None if is_plain && is_observed() => observe(site, function, data, copy, size, packed, depend),
            None => copy_and_start(site, function, data, copy, size, packed, depend),
        }
    }
}

/// All ways on from `task` take all their arguments in registers, so that it needs no frame.
#[repr(C)]
struct Packed {
    alignment: u32,
    clauses: Clauses,
}

#[inline(never)]
unsafe extern "C" fn run_bare(tasks: &'static Scheduler, function: usize, data: *mut u8, flags: Flags) {
    // SAFETY: gcc's contract.
    unsafe { tasks.run_bare(std::mem::transmute::<usize, unsafe extern "C" fn(*mut u8)>(function), data, flags) }
}

/// A profiler may want a tiny task only counted.
#[inline(never)]
unsafe extern "C" fn observe(
    site: Site,
    function: usize,
    data: *mut u8,
    copy: CopyFunction,
    size: usize,
    packed: Packed,
    depend: *const usize,
) {
    // SAFETY: gcc's contract.
    unsafe {
        let code = std::mem::transmute::<usize, unsafe extern "C" fn(*mut u8)>(function);
        if !Thread::peek().is_some_and(|thread| thread.tasks().run_bare_unreported(code, data, packed.clauses.flags()))
        {
            copy_and_start(site, function, data, copy, size, packed, depend);
        }
    }
}

#[inline(never)]
unsafe extern "C" fn copy_and_start(
    site: Site,
    function: usize,
    data: *mut u8,
    copy: CopyFunction,
    size: usize,
    packed: Packed,
    depend: *const usize,
) {
    let (thread, clauses) = (caller::thread(), packed.clauses);
    // SAFETY: gcc's contract.
    unsafe {
        let task = Outline { function, data, copy, size, alignment: packed.alignment as usize }
            .instantiate(thread.tasks(), clauses.flags());
        if clauses.intersects(Clauses::SPECIAL) {
            let priority = if clauses.contains(Clauses::PRIORITY) { site.stack_argument(8) as i32 } else { 0 };
            let event = clauses.contains(Clauses::DETACH).then(|| site.stack_argument(9) as *mut usize);
            start_with_clauses(thread, task, clauses, depend, priority, event, site.into());
        } else {
            thread.tasks().start(task, site.into());
        }
    }
}

/// `event` is where the event goes.
#[inline(never)]
unsafe fn start_with_clauses(
    thread: &'static Participant,
    task: NewTask,
    clauses: Clauses,
    depend: *const usize,
    priority: i32,
    event: Option<*mut usize>,
    site: CallSite,
) {
    let mut dependences = Dependences::new();
    // SAFETY: gcc's contract, by which a detached task's block starts with its copy of the event.
    unsafe {
        if let Some(event) = event {
            *event = task.detach(thread.tasks());
            if task.size() >= size_of::<usize>() {
                task.argument().cast::<usize>().write_unaligned(*event);
            }
        }
        if clauses.contains(Clauses::DEPEND) {
            read_gnu(depend, &mut dependences);
        }
    }
    task.set_priority(priority);
    // Tools then see the same events as from clang, which makes this call itself.
    if task.has(Flags::UNDEFERRED) && event.is_none() && !dependences.is_empty() {
        thread.tasks().taskwait_for(&std::mem::take(&mut dependences), site);
    }
    thread.tasks().start_after(task, &dependences, site);
}

extern "C" fn taskwait(site: Site) {
    // SAFETY: it only asks a question.
    if !unsafe { Thread::peek() }.is_some_and(|thread| thread.tasks().is_bare()) {
        out_of_line(move || caller::thread().tasks().taskwait(site.into()));
    }
}

unsafe extern "C" fn taskwait_depend(site: Site, depend: *const usize) {
    let mut dependences = Dependences::new();
    // SAFETY: gcc's contract.
    unsafe { read_gnu(depend, &mut dependences) };
    caller::thread().tasks().taskwait_for(&dependences, site.into());
}

unsafe extern "C" fn taskwait_depend_nowait(site: Site, depend: *const usize) {
    // SAFETY: gcc's contract.
    unsafe { start_closure(depend, Flags::MERGEABLE, site, || ()) }
}

/// Starts `work` as a task, after the dependences in `depend`.
///
/// # Safety
/// `depend` is null or gcc's array, and any member may run `work`.
pub unsafe fn start_closure(depend: *const usize, flags: Flags, site: Site, work: impl FnOnce()) {
    let (thread, mut dependences) = (caller::thread(), Dependences::new());
    // SAFETY: the caller's contract.
    unsafe {
        read_gnu(depend, &mut dependences);
        thread.tasks().start_after(thread.tasks().new_closure_task(work, flags), &dependences, site.into());
    }
}

/// gcc's programs expect this to cost nothing, as in libgomp. One call in a few still runs a task, so that a loop which
/// polls for a task's result ends.
extern "C" fn taskyield(site: Site) {
    const YIELDS_FOR_A_TASK: u8 = 32;
    let is_skipped = |thread: &Thread| {
        thread.adapter.yields.update(|count| (count + 1) % YIELDS_FOR_A_TASK);
        thread.adapter.yields.get() != 0 && !is_observed()
    };
    // SAFETY: it touches no task.
    if !unsafe { Thread::peek() }.is_some_and(is_skipped) {
        out_of_line(move || caller::thread().tasks().taskyield(site.into()));
    }
}

extern "C" fn taskgroup_start(site: Site) {
    caller::thread().tasks().begin_group(site.into());
}

unsafe extern "C" fn taskgroup_end(site: Site) {
    // SAFETY: the contract of either ABI.
    unsafe { caller::thread().tasks().end_group(site.into()) }
}

/// How the argument block of a taskloop starts.
#[repr(C)]
struct LoopHead {
    bounds: [u64; 2],
    /// Only with a reduction clause.
    reductions: Descriptor,
}

unsafe extern "C" fn taskloop<const SIGNED: bool>(
    site: Site,
    function: usize,
    data: *mut u8,
    copy: CopyFunction,
    size: usize,
    alignment: usize,
    clauses: Clauses,
    amount: u64,
    priority: i32,
    first: u64,
    end: u64,
    step: u64,
) {
    let (thread, site, outline) = (caller::thread(), site.into(), Outline { function, data, copy, size, alignment });
    let space: Space = if SIGNED {
        loops::signed(first as i64, end as i64, step as i64)
    } else {
        loops::unsigned(clauses.contains(Clauses::UP), first, end, step)
    };
    let grain = match amount {
        _ if clauses.contains(Clauses::GRAINSIZE | Clauses::STRICT) => Grain::Exactly(amount),
        _ if clauses.contains(Clauses::GRAINSIZE) => Grain::AtLeast(amount),
        0 => Grain::Default(GNU),
        _ => Grain::Tasks(amount),
    };
    let has_group = !clauses.contains(Clauses::NOGROUP);
    if has_group {
        thread.tasks().begin_group(site);
    }
    if has_group && clauses.contains(Clauses::REDUCTION) {
        // SAFETY: gcc's contract.
        unsafe { (*data.cast::<LoopHead>()).reductions.add_to_group(thread) };
    }
    let flags = clauses.flags();
    // SAFETY: gcc's contract. A block without a copy function is plain bytes, so the model's stands in for it.
    unsafe {
        let model = copy.is_none().then(|| outline.instantiate(thread.tasks(), flags));
        let outline = Outline { data: model.as_ref().map_or(data, NewTask::argument), ..outline };
        if let Some(model) = &model {
            model.set_priority(priority);
        }
        let plan = Taskloop { count: space.count, grain, is_plain_copy: model.is_some() };
        thread.tasks().taskloop(plan, model, site, move |tasks, iterations| {
            let task = outline.instantiate(tasks, flags);
            task.set_priority(priority);
            (*task.argument().cast::<LoopHead>()).bounds = space.bounds(iterations).into();
            task
        });
        if has_group {
            thread.tasks().end_group(site);
        }
    }
}
