//! Tasks, their dependences and taskloops.

use super::{Gtid, LLVM, Location};
use crate::caller;
use crate::dependences::{Dependences, Item, read_llvm};
use crate::entry::{FramePointer, Site, copy_small, nothing};
use omp_runtime::raw::{Flags, Grain, NewTask, Space, Taskloop, fulfill, is_observed};
use std::mem::offset_of;

export! {
    __kmpc_omp_task_alloc = allocate;
    __kmpc_omp_target_task_alloc = allocate_target;
    __kmpc_omp_task __kmpc_omp_task_parts = start;
    __kmpc_omp_task_with_deps = start_after;

    __kmpc_omp_task_complete_if0 = end_undeferred;
    __kmpc_omp_wait_deps = wait_for;
    __kmpc_omp_taskwait_deps_51 = taskwait_for;
    __kmpc_omp_taskwait = taskwait;
    __kmpc_omp_taskyield = taskyield;
    __kmpc_omp_reg_task_with_affinity = note_affinity;
    __kmpc_task_allow_completion_event = event;
    __kmpc_proxy_task_completed = complete_proxy;
    __kmpc_proxy_task_completed_ooo = complete_proxy_anywhere;
    __kmpc_taskloop = taskloop;
    __kmpc_taskloop_5 = taskloop_with_modifier;
    __kmpc_get_taskid = task_id;
    __kmpc_omp_has_task_team __kmpc_omp_get_target_async_handle_ptr = cannot_poll_devices;
}

trampoline!("__kmpc_omp_task_begin_if0", begin_undeferred, frame_pointer);

/// `kmp_task_t`, which starts a task's data. The compiler's private variables follow it, and then the shared ones.
#[repr(C)]
struct Header {
    shared: *mut u8,
    function: usize,
    part: i32,
    destructor: usize,
    priority: i32,
}

bitflags::bitflags! {
    #[derive(Clone, Copy)]
    #[repr(transparent)]
    struct Clauses: u32 {
        const TIED = 1;
        const FINAL = 1 << 1;
        const MERGEABLE = 1 << 2;
        const DESTRUCTOR = 1 << 3;
        const PROXY = 1 << 4;
        const PRIORITY = 1 << 5;
        const DETACH = 1 << 6;
        /// clang 23 sets it whatever the clause's argument is.
        const TRANSPARENT = 1 << 8;
        const SPECIAL = Self::DESTRUCTOR.bits()
            | Self::PROXY.bits()
            | Self::PRIORITY.bits()
            | Self::DETACH.bits()
            | Self::TRANSPARENT.bits();
    }
}

#[inline(always)]
unsafe extern "C" fn allocate(
    _: Site,
    _: Location,
    _: Gtid,
    clauses: Clauses,
    size: usize,
    shared_size: usize,
    function: usize,
) -> *mut Header {
    // The first three lie in the same order in both, but for the sense of the first.
    let shared = ((clauses ^ Clauses::TIED).bits() & 7) << Flags::UNTIED.bits().trailing_zeros();
    let (flags, size) = (Flags::from_bits_retain(shared) | Flags::TAKES_THREAD, size.next_multiple_of(8));
    // Intel's compilers give no function for a task that only carries dependences.
    let function = if function == 0 { nothing as *const () as usize } else { function };
    // SAFETY: LLVM's contract, by which `size` includes the header.
    unsafe {
        let task = caller::thread().tasks().new_task(function, size + shared_size, flags);
        let header = task.data().cast::<Header>();
        (*header).shared = if shared_size > 0 { task.data().add(size) } else { std::ptr::null_mut() };
        (*header).function = function;
        (*header).part = 0;
        if clauses.intersects(Clauses::SPECIAL) || is_observed() {
            note_clauses(&task, clauses);
        }
        header
    }
}

#[cold]
unsafe fn note_clauses(task: &NewTask, clauses: Clauses) {
    let has_destructor = clauses.contains(Clauses::DESTRUCTOR);
    let header =
        if has_destructor { offset_of!(Header, priority) } else { offset_of!(Header, part) + size_of::<i32>() };
    task.set_header(header as u8);
    if has_destructor {
        // SAFETY: LLVM's contract: the compiler writes it there.
        unsafe { task.set_destructor_offset(offset_of!(Header, destructor) as u8) };
    }
    // The compiler has yet to write the priority. This one has `finish` read it.
    if clauses.contains(Clauses::PRIORITY) {
        task.set_priority(1);
    }
    if clauses.contains(Clauses::TRANSPARENT) {
        task.add_flags(Flags::TRANSPARENT);
    }
    if clauses.intersects(Clauses::PROXY | Clauses::DETACH) {
        task.event();
    }
}

unsafe extern "C" fn allocate_target(
    site: Site,
    location: Location,
    gtid: Gtid,
    clauses: Clauses,
    size: usize,
    shared_size: usize,
    function: usize,
) -> *mut Header {
    // SAFETY: LLVM's contract.
    unsafe {
        let header = allocate(site, location, gtid, clauses, size, shared_size, function);
        NewTask::from_data(header.cast()).add_flags(Flags::TARGET);
        header
    }
}

/// The task of a header that the compiler has now filled in.
#[inline(always)]
unsafe fn finish(header: *mut Header) -> NewTask {
    // SAFETY: LLVM's contract.
    unsafe {
        let task = NewTask::from_data(header.cast());
        if task.has(Flags::HAS_PRIORITY) {
            task.set_priority((*header).priority);
        }
        task
    }
}

unsafe extern "C" fn start(site: Site, _: Location, _: Gtid, header: *mut Header) -> i32 {
    let tasks = caller::thread().tasks();
    // SAFETY: LLVM's contract, by which an untied task starts itself again at each of its scheduling points.
    unsafe {
        if !tasks.resume_later(header.cast()) {
            tasks.start(finish(header), site.into());
        }
    }
    0
}

unsafe extern "C" fn start_after(
    site: Site,
    _: Location,
    _: Gtid,
    header: *mut Header,
    count: i32,
    list: *const Item,
    more: i32,
    unaliased: *const Item,
) -> i32 {
    let mut dependences = Dependences::new();
    // SAFETY: LLVM's contract.
    unsafe {
        read_llvm([(count, list), (more, unaliased)], &mut dependences);
        caller::thread().tasks().start_after(finish(header), &dependences, site.into());
    }
    0
}

unsafe extern "C" fn begin_undeferred(site: Site, frame: FramePointer, _: Location, _: Gtid, header: *mut Header) {
    // SAFETY: LLVM's contract.
    caller::thread().tasks().begin_undeferred(unsafe { finish(header) }, site.into(), frame.address());
}

unsafe extern "C" fn end_undeferred(_: Site, _: Location, _: Gtid, _: *mut Header) {
    // SAFETY: LLVM's contract.
    unsafe { caller::thread().tasks().end_undeferred() }
}

unsafe extern "C" fn wait_for(
    site: Site,
    location: Location,
    gtid: Gtid,
    count: i32,
    list: *const Item,
    more: i32,
    unaliased: *const Item,
) {
    // SAFETY: LLVM's contract.
    unsafe { taskwait_for(site, location, gtid, count, list, more, unaliased, 0) }
}

unsafe extern "C" fn taskwait_for(
    site: Site,
    _: Location,
    _: Gtid,
    count: i32,
    list: *const Item,
    more: i32,
    unaliased: *const Item,
    nowait: i32,
) {
    let (thread, mut dependences) = (caller::thread(), Dependences::new());
    // SAFETY: LLVM's contract.
    unsafe { read_llvm([(count, list), (more, unaliased)], &mut dependences) };
    if nowait != 0 {
        // SAFETY: the task does nothing.
        thread.tasks().start_after(
            unsafe { thread.tasks().new_closure_task(|| (), Flags::MERGEABLE) },
            &dependences,
            site.into(),
        );
    } else {
        thread.tasks().taskwait_for(&dependences, site.into());
    }
}

extern "C" fn taskwait(site: Site) -> i32 {
    caller::thread().tasks().taskwait(site.into());
    0
}

extern "C" fn taskyield(site: Site) -> i32 {
    caller::thread().tasks().taskyield(site.into());
    0
}

/// The `affinity` clause is a hint, and tasks already stay with their creator unless a thread is idle.
extern "C" fn note_affinity(_: Site) -> i32 {
    0
}

unsafe extern "C" fn event(_: Site, _: Location, _: Gtid, header: *mut Header) -> usize {
    // SAFETY: LLVM's contract.
    let task = unsafe { NewTask::from_data(header.cast()) };
    // flang 22 does not announce the clause, and gives the task no copy of the handle, which the next task overwrites.
    if !task.has(Flags::DETACHED) {
        task.add_flags(Flags::EAGER);
    }
    task.detach(caller::thread().tasks())
}

unsafe extern "C" fn complete_proxy(site: Site, _: Gtid, header: *mut Header) {
    // SAFETY: LLVM's contract.
    unsafe { complete_proxy_anywhere(site, header) }
}

unsafe extern "C" fn complete_proxy_anywhere(_: Site, header: *mut Header) {
    // SAFETY: LLVM's contract; `note_clauses` has given a proxy task its event.
    unsafe { fulfill(header as usize) }
}

/// libomptarget asks whether a `target` task can be put back to poll its device, and where to keep its handle meanwhile.
/// Given false or null, it waits for the device inside the task.
extern "C" fn cannot_poll_devices(_: Site) -> usize {
    0
}

extern "C" fn task_id(_: Site) -> usize {
    caller::thread().tasks().task_address()
}

/// Finishes the copy of a taskloop's task, and tells it whether it is the last.
type Duplicate = Option<unsafe extern "C" fn(*mut Header, *mut Header, i32)>;

unsafe extern "C" fn taskloop(
    site: Site,
    location: Location,
    gtid: Gtid,
    pattern: *mut Header,
    condition: i32,
    first: *mut u64,
    last: *mut u64,
    step: i64,
    nogroup: i32,
    kind: i32,
    amount: u64,
    duplicate: Duplicate,
) {
    // SAFETY: LLVM's contract.
    unsafe {
        taskloop_with_modifier(
            site, location, gtid, pattern, condition, first, last, step, nogroup, kind, amount, 0, duplicate,
        )
    }
}

/// Each task is a copy of `pattern`, into which `first` and `last` point.
unsafe extern "C" fn taskloop_with_modifier(
    site: Site,
    _: Location,
    _: Gtid,
    pattern: *mut Header,
    condition: i32,
    first: *mut u64,
    last: *mut u64,
    step: i64,
    nogroup: i32,
    kind: i32,
    amount: u64,
    is_strict: i32,
    duplicate: Duplicate,
) {
    let (thread, site) = (caller::thread(), site.into());
    let grain = match kind {
        1 if is_strict != 0 => Grain::Exactly(amount),
        1 => Grain::AtLeast(amount),
        2 => Grain::Tasks(amount),
        _ => Grain::Default(LLVM),
    };
    if nogroup == 0 {
        thread.tasks().begin_group(site);
    }
    // SAFETY: LLVM's contract. Each copy has the pattern's size, so pointers into the pattern move into the copy.
    unsafe {
        let model = finish(pattern);
        let distance = (*last).wrapping_sub(*first) as i64;
        let space = Space { first: *first, ..Space::inclusive(0, distance.into(), step.into()) };
        if condition == 0 {
            model.add_flags(Flags::UNDEFERRED);
        }
        let plan = Taskloop { count: space.count, grain, is_plain_copy: duplicate.is_none() };
        thread.tasks().taskloop(plan, Some(model), site, move |tasks, iterations| {
            let task = tasks.new_task_like(pattern.cast());
            let header = task.data().cast::<Header>();
            let moved = |inside: *mut u8| task.data().offset(inside.offset_from(pattern.cast()));
            copy_small(pattern.cast(), task.data(), task.size());
            if !(*pattern).shared.is_null() {
                (*header).shared = moved((*pattern).shared);
            }
            moved(first.cast()).cast::<u64>().write(space.value(iterations.start));
            moved(last.cast()).cast::<u64>().write(space.value(iterations.end - 1));
            if let Some(duplicate) = duplicate {
                duplicate(header, pattern, (iterations.end == space.count).into());
            }
            task
        });
        if nogroup == 0 {
            thread.tasks().end_group(site);
        }
    }
}
