//! A fork-join runtime on `std::thread` that has nothing to do with Ferromp, with OMPT support.

use ompt::{Callback, Data, Endpoint, Frame, ParallelFlags, SetResult, State, TaskFlags, TaskInfo, ThreadKind};
use std::cell::Cell;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

// SAFETY: `run_thread` and `parallel` report what they do, with records that last from the first event to the last.
const EMIT: ompt::Emitter = unsafe { ompt::Emitter::new() };

struct Region {
    data: Data,
    size: u32,
}

// SAFETY: only the tool touches `data`, and it does its own locking.
unsafe impl Sync for Region {}

struct Task<'a> {
    data: Data,
    frame: Frame,
    flags: TaskFlags,
    region: &'a Region,
    number: u32,
}

thread_local! {
    static THREAD: Data = const { Data::new(0) };
    static TASK: Cell<*const Task<'static>> = const { Cell::new(std::ptr::null()) };
}

fn with_task<T>(read: impl FnOnce(&Task) -> T) -> Option<T> {
    // SAFETY: `run_thread` keeps the pointer set only while its task lives.
    unsafe { TASK.get().as_ref() }.map(read)
}

/// Runs `body` as the one implicit task of a new thread.
fn run_thread(kind: ThreadKind, region: &Region, number: u32, body: impl FnOnce(&Task)) {
    let flags = if kind == ThreadKind::Initial { TaskFlags::INITIAL } else { TaskFlags::IMPLICIT };
    let task = Task { data: Data::new(0), frame: Frame::default(), flags, region, number };
    TASK.set(std::ptr::from_ref(&task).cast());
    THREAD.with(|thread| EMIT.thread_begin(kind, thread));
    EMIT.implicit_task(Endpoint::Begin, Some(&region.data), &task.data, region.size, number, flags);
    body(&task);
    EMIT.implicit_task(Endpoint::End, None, &task.data, 0, number, flags);
    THREAD.with(|thread| EMIT.thread_end(thread));
    TASK.set(std::ptr::null());
}

fn parallel(parent: &Task, size: u32, body: impl Fn(u32) + Sync) {
    let (region, body) = (&Region { data: Data::new(0), size }, &body);
    let flags = ParallelFlags::TEAM | ParallelFlags::INVOKER_RUNTIME;
    EMIT.parallel_begin(&parent.data, &parent.frame, &region.data, size, flags, 0);
    std::thread::scope(|scope| {
        for number in 0..size {
            scope.spawn(move || run_thread(ThreadKind::Worker, region, number, |_| body(number)));
        }
    });
    EMIT.parallel_end(&region.data, &parent.data, flags, 0);
}

struct Tiny;

// SAFETY: the answers point at the records of the thread's current task, which are those of its events.
unsafe impl ompt::Runtime for Tiny {
    fn support(event: Callback) -> SetResult {
        use Callback::*;
        let reported = [ThreadBegin, ThreadEnd, ParallelBegin, ParallelEnd, ImplicitTask];
        if reported.contains(&event) { SetResult::Always } else { SetResult::Never }
    }

    fn thread_data() -> Option<*const Data> {
        with_task(|_| THREAD.with(std::ptr::from_ref))
    }

    fn state() -> (State, u64) {
        let state =
            with_task(|task| if task.flags == TaskFlags::INITIAL { State::WorkSerial } else { State::WorkParallel });
        (state.unwrap_or(State::Undefined), 0)
    }

    fn parallel_info(level: u32) -> Option<(*const Data, u32)> {
        with_task(|task| (&raw const task.region.data, task.region.size)).filter(|_| level == 0)
    }

    fn task_info(level: u32) -> Option<TaskInfo> {
        let describe = |task: &Task| TaskInfo {
            flags: task.flags,
            data: &task.data,
            frame: &task.frame,
            parallel: &task.region.data,
            thread_number: task.number,
        };
        with_task(describe).filter(|_| level == 0)
    }

    fn processors() -> u32 {
        std::thread::available_parallelism().map_or(1, |count| count.get() as u32)
    }

    fn finalize_tool() {
        // SAFETY: a tool may ask for this only while no other thread uses the runtime.
        unsafe { ompt::finalize(|| ()) };
    }
}

fn main() {
    let search = ompt::Search { runtime: c"tiny 1.0", warn: &|message| eprintln!("{message}") };
    // SAFETY: this is the process's one search.
    let attached = unsafe { search.run() }.is_some_and(ompt::Tool::initialize::<Tiny>);
    let sum = AtomicU32::new(0);
    run_thread(ThreadKind::Initial, &Region { data: Data::new(0), size: 1 }, 1, |task| {
        parallel(task, 4, |number| _ = sum.fetch_add(number, Relaxed));
    });
    // SAFETY: all other threads have ended.
    unsafe { ompt::finalize(|| ()) };
    println!("sum {}, tool attached: {attached}", sum.into_inner());
}
