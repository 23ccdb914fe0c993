//! Tasks, their dependences, taskgroups and taskloops.

use super::reductions::Descriptor;
use super::{GNU, loops};
use crate::entry::{Flag, Site, items, out_of_line};
use omp_runtime::CallSite;
use omp_runtime::schedule::Space;
use omp_runtime::task::{Dependence, DependenceKind, Flags, Glimpse, Grain, TaskRef, Taskloop};
use omp_runtime::thread::Thread;
use smallvec::SmallVec;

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

pub type Dependences = SmallVec<[Dependence; 8]>;

fn dependence(address: usize, kind: DependenceKind) -> Dependence {
    let is_everything = address == 0 && matches!(kind, DependenceKind::Out | DependenceKind::Inout);
    Dependence { variable: address as u64, kind: if is_everything { DependenceKind::InoutAllMemory } else { kind } }
}

/// gcc's `omp_depend_t`.
pub fn depend_object(&[address, kind]: &[usize; 2]) -> Dependence {
    use DependenceKind::*;
    dependence(address, [In, Out, Inout, Mutexinoutset, Inoutset].get(kind.wrapping_sub(1)).copied().unwrap_or(Inout))
}

/// Reads gcc's array: counts by kind, then addresses, then depend objects. A first count of 0 marks the long form.
///
/// # Safety
/// `array` is null or such an array.
#[inline(always)]
pub unsafe fn read_dependences(array: *const usize, list: &mut Dependences) {
    // SAFETY: the caller's contract.
    unsafe {
        let (entries, [writes, mutexes, reads]) = match *items(array, 2) {
            [0, 0] | [] => return,
            [0, total] => (items(array.add(5), total), array.add(2).cast::<[usize; 3]>().read()),
            [total, writes, ..] => (items(array.add(2), total), [writes, 0, total - writes]),
            [_] => return,
        };
        list.extend(entries.iter().enumerate().map(|(index, &entry)| match index {
            _ if index < writes => dependence(entry, DependenceKind::Inout),
            _ if index < writes + mutexes => dependence(entry, DependenceKind::Mutexinoutset),
            _ if index < writes + mutexes + reads => dependence(entry, DependenceKind::In),
            _ => depend_object(&*(entry as *const [usize; 2])),
        }));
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
    unsafe fn instantiate(self, thread: &Thread, flags: Flags) -> (TaskRef, *mut u8) {
        // SAFETY: gcc's contract.
        unsafe {
            let (task, block) = thread.new_aligned_task(self.function, self.size, self.alignment, flags);
            match self.copy {
                Some(copy) => {
                    task.add_flags(Flags::MUST_RUN);
                    copy(block, self.data)
                }
                None => crate::entry::copy_small(self.data, block, self.size),
            }
            (task, block)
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
    let is_plain = copy.is_none() && !clauses.intersects(Clauses::SPECIAL);
    // SAFETY: gcc's contract.
    unsafe {
        match Glimpse::get().filter(|thread| is_plain && thread.runs_bare(clauses.flags())) {
            Some(thread) => run_bare(thread, function, data, clauses.flags()),
            None => copy_and_start(site, function, data, copy, size, Packed { alignment, clauses }, depend),
        }
    }
}

/// Both ways on from `task` take all their arguments in registers, so that it needs no frame.
#[repr(C)]
struct Packed {
    alignment: u32,
    clauses: Clauses,
}

#[inline(never)]
unsafe extern "C" fn run_bare(thread: Glimpse, function: usize, data: *mut u8, flags: Flags) {
    // SAFETY: gcc's contract.
    unsafe { thread.run(std::mem::transmute::<usize, unsafe extern "C" fn(*mut u8)>(function), data, flags) }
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
    let (thread, clauses) = (Thread::current(), packed.clauses);
    // SAFETY: gcc's contract.
    unsafe {
        let (task, block) = Outline { function, data, copy, size, alignment: packed.alignment as usize }
            .instantiate(thread, clauses.flags());
        if clauses.intersects(Clauses::SPECIAL) {
            let priority = if clauses.contains(Clauses::PRIORITY) { site.stack_argument(8) as i32 } else { 0 };
            let event = clauses.contains(Clauses::DETACH).then(|| (site.stack_argument(9) as *mut usize, block, size));
            start_with_clauses(thread, task, clauses, depend, priority, event, site.into());
        } else {
            thread.start_task(task, site.into());
        }
    }
}

/// `event` is where the event goes, with the task's block and its size.
#[inline(never)]
unsafe fn start_with_clauses(
    thread: &Thread,
    task: TaskRef,
    clauses: Clauses,
    depend: *const usize,
    priority: i32,
    event: Option<(*mut usize, *mut u8, usize)>,
    site: CallSite,
) {
    let mut dependences = Dependences::new();
    // SAFETY: gcc's contract, by which a detached task's block starts with its copy of the event.
    unsafe {
        if let Some((event, block, size)) = event {
            *event = task.event();
            (size >= size_of::<usize>()).then(|| block.cast::<usize>().write_unaligned(*event));
        }
        clauses.contains(Clauses::DEPEND).then(|| read_dependences(depend, &mut dependences));
    }
    task.set_priority(priority);
    // Tools then see the same events as from clang, which makes this call itself.
    if task.has(Flags::UNDEFERRED) && event.is_none() && !dependences.is_empty() {
        thread.taskwait_for(&std::mem::take(&mut dependences), site);
    }
    thread.start_task_after(task, &dependences, site);
}

extern "C" fn taskwait(site: Site) {
    if !Glimpse::get().is_some_and(Glimpse::is_bare) {
        out_of_line(move || Thread::current().taskwait(site.into()));
    }
}

unsafe extern "C" fn taskwait_depend(site: Site, depend: *const usize) {
    let mut dependences = Dependences::new();
    // SAFETY: gcc's contract.
    unsafe { read_dependences(depend, &mut dependences) };
    Thread::current().taskwait_for(&dependences, site.into());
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
    let (thread, mut dependences) = (Thread::current(), Dependences::new());
    // SAFETY: the caller's contract.
    unsafe {
        read_dependences(depend, &mut dependences);
        thread.start_task_after(thread.new_closure_task(work, flags), &dependences, site.into());
    }
}

extern "C" fn taskyield(site: Site) {
    if !Glimpse::get().is_some_and(Glimpse::skips_yield) {
        out_of_line(move || Thread::current().taskyield(site.into()));
    }
}

extern "C" fn taskgroup_start(site: Site) {
    Thread::current().begin_group(site.into());
}

extern "C" fn taskgroup_end(site: Site) {
    Thread::current().end_group(site.into());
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
    let (thread, site, outline) = (Thread::current(), site.into(), Outline { function, data, copy, size, alignment });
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
        thread.begin_group(site);
    }
    if has_group && clauses.contains(Clauses::REDUCTION) {
        // SAFETY: gcc's contract.
        unsafe { (*data.cast::<LoopHead>()).reductions.add_to_group(thread) };
    }
    let flags = clauses.flags();
    // SAFETY: gcc's contract. A block without a copy function is plain bytes, so the model's stands in for it.
    unsafe {
        let model = copy.is_none().then(|| outline.instantiate(thread, flags));
        let outline = Outline { data: model.map_or(data, |(_, block)| block), ..outline };
        let model = model.map(|(task, _)| task).inspect(|model| model.set_priority(priority));
        let plan = Taskloop { count: space.count, grain, model, is_plain_copy: model.is_some() };
        thread.taskloop(plan, site, move |thread, iterations| {
            let (task, block) = outline.instantiate(thread, flags);
            task.set_priority(priority);
            (*block.cast::<LoopHead>()).bounds = space.bounds(iterations).into();
            task
        });
    }
    if has_group {
        thread.end_group(site);
    }
}
