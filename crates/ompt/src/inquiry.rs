//! The entry points that a tool looks up.

use crate::allowance;
use crate::emit;
use crate::unique_id::get_unique_id;
use omp_sys::ompt::*;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::mem::MaybeUninit;
use std::ops::Range;
use std::ptr;

/// A task, as `ompt_get_task_info` describes it.
pub struct TaskInfo {
    pub flags: TaskFlags,
    pub data: *const Data,
    pub frame: *const Frame,
    pub parallel: *const Data,
    pub thread_number: u32,
}

/// What a runtime answers about the calling thread.
///
/// A tool may ask from a signal handler and from threads that the runtime has never seen, so no method but
/// `finalize_tool` may lock or allocate. The provided methods suit a runtime without places or devices.
///
/// # Safety
/// The tool follows the pointers in the answers. Each stays valid while the thread, region or task that it describes
/// lasts, and points at the record that events give for the same.
pub unsafe trait Runtime {
    /// The names of the runtime's kinds of lock. Events number them from 1.
    const MUTEX_IMPLEMENTATIONS: &'static [&'static CStr] = &[];

    /// How reliably the runtime reports `event`.
    fn support(event: Callback) -> SetResult;
    fn thread_data() -> Option<*const Data>;
    /// The thread's state and wait id.
    fn state() -> (State, u64);
    /// The data and team size of the region `level` steps out from the innermost.
    fn parallel_info(level: u32) -> Option<(*const Data, u32)>;
    fn task_info(level: u32) -> Option<TaskInfo>;
    fn processors() -> u32;
    /// Ends the tool through [`finalize`](crate::finalize).
    fn finalize_tool();

    /// The private data of the current explicit task.
    fn task_memory() -> Option<*mut [u8]> {
        None
    }
    fn places() -> u32 {
        0
    }
    fn place_processors(_place: u32) -> impl Iterator<Item = u32> {
        std::iter::empty()
    }
    fn place() -> Option<u32> {
        None
    }
    fn partition() -> Range<u32> {
        0..0
    }
    fn devices() -> c_int {
        0
    }
}

/// A result that the tool may or may not want.
type Out<'a, T> = Option<&'a mut MaybeUninit<T>>;

fn give<T>(out: Out<T>, value: T) {
    if let Some(out) = out {
        out.write(value);
    }
}

/// Writes as many values as fit and gives how many there are.
///
/// # Safety
/// `out` has room for `room` values.
unsafe fn give_list(values: impl Iterator<Item = u32>, room: c_int, out: *mut c_int) -> c_int {
    values.fold(0, |index, value| {
        if index < room && !out.is_null() {
            // SAFETY: within the room that the caller promised.
            unsafe { out.add(index as usize).write(value as c_int) };
        }
        index + 1
    })
}

pub(crate) unsafe extern "C" fn lookup<R: Runtime, const TOOL: usize>(name: *const c_char) -> *const c_void {
    // SAFETY: a tool passes a C string.
    match unsafe { CStr::from_ptr(name) }.to_bytes() {
        b"ompt_enumerate_states" => enumerate_states as _,
        b"ompt_enumerate_mutex_impls" => enumerate_mutex_impls::<R> as _,
        b"ompt_set_callback" => set_callback::<R, TOOL> as _,
        b"ompt_get_callback" => get_callback::<TOOL> as _,
        b"ompt_get_thread_data" => get_thread_data::<R> as _,
        b"ompt_get_num_procs" => get_num_procs::<R> as _,
        b"ompt_get_num_places" => get_num_places::<R> as _,
        b"ompt_get_place_proc_ids" => get_place_proc_ids::<R> as _,
        b"ompt_get_place_num" => get_place_num::<R> as _,
        b"ompt_get_partition_place_nums" => get_partition_place_nums::<R> as _,
        b"ompt_get_proc_id" => get_proc_id::<R> as _,
        b"ompt_get_state" => get_state::<R> as _,
        b"ompt_get_parallel_info" => get_parallel_info::<R> as _,
        b"ompt_get_task_info" => get_task_info::<R> as _,
        b"ompt_get_task_memory" => get_task_memory::<R> as _,
        b"ompt_get_target_info" => get_target_info as _,
        b"ompt_get_num_devices" => get_num_devices::<R> as _,
        b"ompt_get_unique_id" => get_unique_id as _,
        b"ompt_finalize_tool" => finalize_tool::<R> as _,
        name if name == allowance::ENTRY_POINT.to_bytes() => allowance::start_using as _,
        _ => ptr::null(),
    }
}

extern "C" fn enumerate_states(current: c_int, next: Out<State>, name: Out<*const c_char>) -> c_int {
    let Some(&state) = State::ALL.iter().skip_while(|&&state| state as c_int != current).nth(1) else { return 0 };
    give(next, state);
    give(name, state.c_name().as_ptr());
    1
}

extern "C" fn enumerate_mutex_impls<R: Runtime>(current: c_int, next: Out<c_int>, name: Out<*const c_char>) -> c_int {
    let Some(found) = R::MUTEX_IMPLEMENTATIONS.get(current as usize) else { return 0 };
    give(next, current + 1);
    give(name, found.as_ptr());
    1
}

unsafe extern "C" fn set_callback<R: Runtime, const TOOL: usize>(event: c_int, callback: *mut c_void) -> SetResult {
    let Some(event) = Callback::from_raw(event) else { return SetResult::Error };
    let support = R::support(event);
    if support != SetResult::Never {
        // SAFETY: the standard has the tool pass a function of the event's type.
        unsafe { emit::register(TOOL, event, callback) };
    }
    support
}

extern "C" fn get_callback<const TOOL: usize>(event: c_int, callback: Out<*mut c_void>) -> c_int {
    let found = Callback::from_raw(event).and_then(|event| emit::registered(TOOL, event));
    found.map(|found| give(callback, found)).is_some().into()
}

extern "C" fn get_thread_data<R: Runtime>() -> *const Data {
    R::thread_data().unwrap_or_default()
}

extern "C" fn get_num_procs<R: Runtime>() -> u32 {
    R::processors()
}

extern "C" fn get_num_places<R: Runtime>() -> u32 {
    R::places()
}

unsafe extern "C" fn get_place_proc_ids<R: Runtime>(place: u32, room: c_int, ids: *mut c_int) -> c_int {
    // SAFETY: the tool states its room.
    unsafe { give_list(R::place_processors(place), room, ids) }
}

extern "C" fn get_place_num<R: Runtime>() -> c_int {
    R::place().map_or(-1, |place| place as c_int)
}

unsafe extern "C" fn get_partition_place_nums<R: Runtime>(room: c_int, places: *mut c_int) -> c_int {
    // SAFETY: the tool states its room.
    unsafe { give_list(R::partition(), room, places) }
}

extern "C" fn get_proc_id<R: Runtime>() -> c_int {
    // SAFETY: no preconditions.
    R::thread_data().map_or(-1, |_| unsafe { libc::sched_getcpu() })
}

extern "C" fn get_state<R: Runtime>(wait_id: Out<u64>) -> State {
    let (state, id) = R::state();
    give(wait_id, id);
    state
}

/// "It exists, and its description is given."
const AVAILABLE: c_int = 2;

extern "C" fn get_parallel_info<R: Runtime>(level: c_int, data: Out<*const Data>, size: Out<u32>) -> c_int {
    let Some(info) = level.try_into().ok().and_then(R::parallel_info) else { return 0 };
    give(data, info.0);
    give(size, info.1);
    AVAILABLE
}

extern "C" fn get_task_info<R: Runtime>(
    level: c_int,
    flags: Out<TaskFlags>,
    data: Out<*const Data>,
    frame: Out<*const Frame>,
    parallel: Out<*const Data>,
    thread_number: Out<u32>,
) -> c_int {
    let Some(info) = level.try_into().ok().and_then(R::task_info) else {
        // Tools in use test the frame pointer and ignore the result.
        give(frame, ptr::null());
        return 0;
    };
    give(flags, info.flags);
    give(data, info.data);
    give(frame, info.frame);
    give(parallel, info.parallel);
    give(thread_number, info.thread_number);
    AVAILABLE
}

extern "C" fn get_task_memory<R: Runtime>(address: Out<*mut u8>, size: Out<usize>, block: c_int) -> c_int {
    let memory = R::task_memory().filter(|_| block == 0);
    give(address, memory.map_or(ptr::null_mut(), |memory| memory.cast()));
    give(size, memory.map_or(0, |memory| memory.len()));
    memory.is_some().into()
}

/// A host thread is never inside a region on a device.
extern "C" fn get_target_info(_device: Out<u64>, _target: Out<u64>, _operation: Out<u64>) -> c_int {
    0
}

extern "C" fn get_num_devices<R: Runtime>() -> c_int {
    R::devices()
}

extern "C" fn finalize_tool<R: Runtime>() {
    R::finalize_tool();
}
