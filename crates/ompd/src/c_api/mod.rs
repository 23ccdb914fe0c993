//! The functions of the standard's OMPD chapter.
//!
//! Each `unsafe` block relies on "the standard's contract": pointers are null or valid, handles came from this
//! library and have not been released, and an address space's handle outlives those that were got through it.

mod debugger;

use crate::{Error, Runtime, Subject, Task, Team, Thread, VARIABLES, Value};
use debugger::{Outcome, Target, callbacks, hand_out, hand_out_text, set_callbacks, take_back};
use omp_sys::ompd::*;
use omp_sys::ompt::{FrameFlags, State};
use std::ffi::{c_char, c_int, c_void};
use std::mem::MaybeUninit;
use std::rc::Rc;

impl From<Error> for Code {
    fn from(error: Error) -> Self {
        match error {
            Error::Unavailable => Self::Unavailable,
            Error::Incompatible => Self::Incompatible,
            Error::Unreadable => Self::DeviceReadError,
            Error::Damaged => Self::Error,
            Error::BadInput => Self::BadInput,
        }
    }
}

/// Something in one address space; `Handle<()>` is the address space itself.
struct Handle<T> {
    runtime: Rc<Runtime<Target>>,
    item: T,
}

type Space = Handle<()>;
type In<'a, T> = Option<&'a Handle<T>>;
type Out<'a, T> = Option<&'a mut MaybeUninit<T>>;

fn open<T: Copy>(handle: In<'_, T>) -> Outcome<(&Rc<Runtime<Target>>, T)> {
    let handle = handle.ok_or(Code::StaleHandle)?;
    callbacks().map(|_| (&handle.runtime, handle.item))
}

/// Works the value out only once it is known to have a place, so that nothing is allocated in vain.
fn give<T>(out: Out<T>, value: impl FnOnce() -> Outcome<T>) -> Outcome {
    out.ok_or(Code::BadInput)?.write(value()?);
    Ok(())
}

fn derive<From: Copy, To>(
    from: In<From>,
    out: Out<*mut Handle<To>>,
    find: impl FnOnce(&Runtime<Target>, From) -> crate::Result<To>,
) -> Outcome {
    let (runtime, item) = open(from)?;
    give(out, || hand_out(vec![Handle { item: find(runtime, item)?, runtime: Rc::clone(runtime) }]))
}

fn compare<T: Copy + Ord>(first: In<T>, second: In<T>, order: Out<c_int>) -> Outcome {
    let ((_, first), (_, second)) = (open(first)?, open(second)?);
    give(order, || Ok(first.cmp(&second) as c_int))
}

macro_rules! functions {
    ($(fn $name:ident($($argument:ident: $Type:ty),*) $body:block)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $Type),*) -> Code {
            #[allow(unused_unsafe, reason = "most of the functions are safe")]
            // SAFETY: the standard's contract.
            let call = || -> Outcome { unsafe { $body } };
            call().err().unwrap_or(Code::Ok)
        }
    )*};
}

/// The kinds of thread id, and the sizes that each may have.
fn id_size_fits(kind: u64, size: u64) -> Outcome {
    match (kind, size) {
        (THREAD_ID_PTHREAD, 8) | (THREAD_ID_LWP, 4 | 8) => Ok(()),
        (THREAD_ID_PTHREAD | THREAD_ID_LWP, _) => Err(Code::BadInput),
        _ => Err(Code::Unsupported),
    }
}

/// # Safety
/// `handle` is null or a handle of that scope.
unsafe fn subject<'a>(handle: *const c_void, scope: c_int) -> Outcome<(&'a Rc<Runtime<Target>>, Subject)> {
    // SAFETY: the caller's contract.
    unsafe {
        match Scope::from_raw(scope) {
            Some(Scope::AddressSpace) => {
                open(handle.cast::<Space>().as_ref()).map(|(runtime, ())| (runtime, Subject::Process))
            }
            Some(Scope::Thread) => {
                open(handle.cast::<Handle<_>>().as_ref()).map(|(runtime, it)| (runtime, Subject::Thread(it)))
            }
            Some(Scope::Parallel) => {
                open(handle.cast::<Handle<_>>().as_ref()).map(|(runtime, it)| (runtime, Subject::Team(it)))
            }
            Some(Scope::Task | Scope::ImplicitTask) => {
                open(handle.cast::<Handle<_>>().as_ref()).map(|(runtime, it)| (runtime, Subject::Task(it)))
            }
            _ if handle.is_null() => Err(Code::StaleHandle),
            _ => Err(Code::BadInput),
        }
    }
}

/// # Safety
/// As for `subject`.
unsafe fn value(handle: *const c_void, scope: c_int, id: u64) -> Outcome<Value> {
    // SAFETY: the caller's contract.
    let (runtime, subject) = unsafe { subject(handle, scope) }?;
    Ok(runtime.value(VARIABLES.get((id as usize).wrapping_sub(1)).ok_or(Code::BadInput)?, subject)?)
}

fn frame(address: u64, flags: FrameFlags) -> Outcome<FrameInfo> {
    Ok(FrameInfo { address: Address { segment: 0, address }, flags: flags.bits().into() })
}

functions! {
    fn ompd_get_api_version(version: Out<i64>) { give(version, || Ok(API_VERSION)) }

    fn ompd_get_version_string(text: Out<*const c_char>) {
        give(text, || Ok(concat!("Ferromp OMPD ", env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()))
    }

    fn ompd_initialize(version: i64, table: Option<&Callbacks>) {
        let is_whole = |table: &&Callbacks| {
            table.alloc_memory.is_some() && table.free_memory.is_some() && table.sizeof_type.is_some()
                && table.symbol_addr_lookup.is_some() && table.read_memory.is_some()
        };
        let table = table.filter(is_whole).ok_or(Code::BadInput)?;
        // OpenMP 5.0 and 5.2 have the same interface as far as a library is concerned.
        if ![201811, API_VERSION, 202111].contains(&version) {
            return Err(Code::Unsupported);
        }
        set_callbacks(Some(*table));
        Ok(())
    }

    fn ompd_finalize() { set_callbacks(None).map(drop).ok_or(Code::Unsupported) }

    fn ompd_process_initialize(context: Context, space: Out<*mut Space>) {
        if context.is_null() {
            return Err(Code::BadInput);
        }
        give(space, || hand_out(vec![Handle { runtime: Rc::new(Runtime::open(Target::new(context)?)?), item: () }]))
    }

    // The host is the only device.
    fn ompd_device_initialize(process: In<()>) { open(process).and(Err(Code::Unsupported)) }

    fn ompd_get_device_thread_id_kinds(space: In<()>, kinds: Out<*mut u64>, sizes: Out<*mut u64>, count: Out<c_int>) {
        open(space)?;
        let (kinds, sizes) = kinds.zip(sizes).filter(|_| count.is_some()).ok_or(Code::BadInput)?;
        kinds.write(hand_out(vec![THREAD_ID_PTHREAD, THREAD_ID_LWP])?);
        sizes.write(hand_out(vec![8, 4])?);
        give(count, || Ok(2))
    }

    fn ompd_get_omp_version(space: In<()>, version: Out<i64>) { open(space).and(give(version, || Ok(omp_sys::OPENMP_VERSION.into()))) }

    fn ompd_get_omp_version_string(space: In<()>, text: Out<*const c_char>) {
        open(space).and(give(text, || Ok(c"OpenMP 5.2, by Ferromp".as_ptr())))
    }

    fn ompd_rel_address_space_handle(space: *mut Space) { take_back(space) }
    fn ompd_rel_thread_handle(thread: *mut Handle<Thread>) { take_back(thread) }
    fn ompd_rel_parallel_handle(team: *mut Handle<Team>) { take_back(team) }
    fn ompd_rel_task_handle(task: *mut Handle<Task>) { take_back(task) }

    fn ompd_thread_handle_compare(first: In<Thread>, second: In<Thread>, order: Out<c_int>) { compare(first, second, order) }
    fn ompd_parallel_handle_compare(first: In<Team>, second: In<Team>, order: Out<c_int>) { compare(first, second, order) }
    fn ompd_task_handle_compare(first: In<Task>, second: In<Task>, order: Out<c_int>) { compare(first, second, order) }

    fn ompd_get_thread_handle(space: In<()>, kind: u64, size: u64, id: *const c_void, thread: Out<*mut Handle<Thread>>) {
        open(space).and(id_size_fits(kind, size))?;
        let id = if size == 4 { id.cast::<u32>().as_ref().map(|&id| id.into()) } else { id.cast::<u64>().as_ref().copied() };
        let id = id.ok_or(Code::BadInput)?;
        derive(space, thread, |runtime, ()| if kind == THREAD_ID_LWP { runtime.thread_by_kernel_id(id) } else { runtime.thread_by_pthread(id) })
    }

    fn ompd_get_thread_id(thread: In<Thread>, kind: u64, size: u64, id: *mut c_void) {
        let (runtime, thread) = open(thread)?;
        id_size_fits(kind, size)?;
        let value = if kind == THREAD_ID_LWP { runtime.kernel_id(thread) } else { runtime.pthread(thread) }?;
        if size == 4 { give(id.cast::<MaybeUninit<u32>>().as_mut(), || Ok(value as u32)) } else { give(id.cast::<MaybeUninit<u64>>().as_mut(), || Ok(value)) }
    }

    fn ompd_get_device_from_thread(thread: In<Thread>, space: Out<*mut Space>) { derive(thread, space, |_, _| Ok(())) }

    fn ompd_get_thread_in_parallel(team: In<Team>, number: u32, thread: Out<*mut Handle<Thread>>) {
        derive(team, thread, |runtime, team| runtime.thread_in(team, number))
    }

    fn ompd_get_curr_parallel_handle(thread: In<Thread>, team: Out<*mut Handle<Team>>) {
        derive(thread, team, |runtime, thread| runtime.team_of(runtime.current_task(thread)?))
    }

    fn ompd_get_enclosing_parallel_handle(team: In<Team>, outer: Out<*mut Handle<Team>>) {
        // Checking the whole chain keeps a debugger that walks outwards from going round in circles.
        derive(team, outer, |runtime, team| runtime.enclosing_teams(team)?.get(1).copied().ok_or(Error::Unavailable))
    }

    fn ompd_get_task_parallel_handle(task: In<Task>, team: Out<*mut Handle<Team>>) { derive(task, team, Runtime::team_of) }

    fn ompd_get_curr_task_handle(thread: In<Thread>, task: Out<*mut Handle<Task>>) {
        // As above, but once for the whole walk, since chains of tasks are long.
        derive(thread, task, |runtime, thread| {
            let task = *runtime.task_stack(thread)?.first().ok_or(Error::Unavailable)?;
            runtime.ancestors(task).map(|_| task)
        })
    }

    fn ompd_get_generating_task_handle(task: In<Task>, parent: Out<*mut Handle<Task>>) { derive(task, parent, Runtime::generating_task) }
    fn ompd_get_scheduling_task_handle(task: In<Task>, below: Out<*mut Handle<Task>>) { derive(task, below, Runtime::scheduling_task) }

    fn ompd_get_task_in_parallel(team: In<Team>, number: u32, task: Out<*mut Handle<Task>>) {
        derive(team, task, |runtime, team| runtime.implicit_task(team, number))
    }

    fn ompd_get_task_function(task: In<Task>, function: Out<Address>) {
        let (runtime, task) = open(task)?;
        give(function, || Ok(Address { segment: 0, address: runtime.task_function(task)? }))
    }

    fn ompd_get_task_frame(task: In<Task>, exit: Out<FrameInfo>, enter: Out<FrameInfo>) {
        let (runtime, task) = open(task)?;
        let frames = runtime.task_frames(task)?;
        give(exit, || frame(frames.0, FrameFlags::STACKADDRESS)).and(give(enter, || frame(frames.1, FrameFlags::CFA)))
    }

    fn ompd_enumerate_states(space: In<()>, current: i64, next: Out<i64>, name: Out<*const c_char>, more: Out<i64>) {
        open(space)?;
        let index = State::ALL.iter().position(|&state| state as i64 == current).ok_or(Code::BadInput)? + 1;
        let state = State::ALL.get(index).ok_or(Code::BadInput)?;
        give(next, || Ok(*state as i64)).and(give(more, || Ok((index + 1 < State::ALL.len()).into())))?;
        give(name, || hand_out_text(state.c_name().to_bytes()))
    }

    fn ompd_get_state(thread: In<Thread>, state: Out<i64>, wait_id: Out<u64>) {
        let (runtime, thread) = open(thread)?;
        let activity = runtime.activity(thread)?;
        wait_id.map(|wait_id| wait_id.write(activity.wait_id));
        give(state, || Ok(activity.state as i64))
    }

    fn ompd_get_display_control_vars(space: In<()>, list: Out<*mut *const c_char>) {
        let (runtime, ()) = open(space)?;
        give(list, || {
            let lines = runtime.settings()?.into_iter().map(|line| hand_out_text(line.as_bytes()));
            hand_out(lines.chain([Ok(std::ptr::null())]).collect::<Outcome<_>>()?)
        })
    }

    fn ompd_rel_display_control_vars(list: Option<&mut *mut *mut c_char>) {
        let list = std::mem::take(list.filter(|list| !list.is_null()).ok_or(Code::BadInput)?);
        (0..).map(|index| *list.add(index)).take_while(|line| !line.is_null()).try_for_each(|line| take_back(line))?;
        take_back(list)
    }

    fn ompd_enumerate_icvs(space: In<()>, current: u64, next: Out<u64>, name: Out<*const c_char>, scope: Out<Scope>, more: Out<c_int>) {
        open(space)?;
        let variable = VARIABLES.get(current as usize).ok_or(Code::BadInput)?;
        give(next, || Ok(current + 1)).and(give(scope, || Ok(variable.scope)))?;
        give(more, || Ok((current as usize + 1 < VARIABLES.len()).into()))?;
        give(name, || hand_out_text(variable.name.to_bytes()))
    }

    fn ompd_get_icv_from_scope(handle: *const c_void, scope: c_int, id: u64, number: Out<i64>) {
        let value = value(handle, scope, id)?;
        give(number, || value.number.ok_or(Code::Incompatible))?;
        if VARIABLES[id as usize - 1].is_list(&value) { Err(Code::Incomplete) } else { Ok(()) }
    }

    fn ompd_get_icv_string_from_scope(handle: *const c_void, scope: c_int, id: u64, text: Out<*const c_char>) {
        let value = value(handle, scope, id)?;
        give(text, || hand_out_text(value.text.as_bytes()))
    }

    fn ompd_get_tool_data(handle: *const c_void, scope: c_int, word: Out<i64>, pointer: Out<Address>) {
        let (runtime, subject) = subject(handle, scope)?;
        let data = runtime.tool_data(subject)?;
        give(word, || Ok(data as i64)).and(give(pointer, || Ok(Address { segment: 0, address: data })))
    }
}
