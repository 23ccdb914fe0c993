//! Making and ending worker threads.

use super::{Thread, tool};
use crate::config::{self, process};
use crate::os::loader;
use crate::team::{Member, Pool};
use omp_sys::omp::ProcBind;
use std::ffi::c_void;
use std::io;
use std::mem::MaybeUninit;

/// Stack for the runtime's own frames, beyond what the user asked for.
const STACK_SLACK: usize = 64 << 10;

/// Starts a worker for `member`.
pub(super) fn spawn(member: &'static Member, pool: &'static Pool) -> io::Result<libc::pthread_t> {
    let thread = Thread::for_member(member, Some(pool));
    // A worker may run where its creator may, unless the runtime has bound that. A sandbox may refuse any other mask.
    let is_bound = config::get().icvs.bind() != ProcBind::False;
    let created = create(thread, is_bound).or_else(|error| if is_bound { create(thread, false) } else { Err(error) });
    if created.is_err() {
        thread.retire();
    }
    created
}

fn create(thread: &'static Thread, sets_mask: bool) -> io::Result<libc::pthread_t> {
    let (mut handle, mut attributes) = (0, MaybeUninit::uninit());
    let stack_size = process::stack_size() + loader::facts().thread_local_bytes + STACK_SLACK;
    // SAFETY: the attributes are initialized before use and destroyed after; `run` takes the record for what it is.
    let error = unsafe {
        libc::pthread_attr_init(attributes.as_mut_ptr());
        let attributes = attributes.assume_init_mut();
        libc::pthread_attr_setstacksize(attributes, stack_size);
        if sets_mask {
            config::get().cpus.bind_new_thread(attributes);
        }
        let error = libc::pthread_create(&mut handle, attributes, run, std::ptr::from_ref(thread).cast_mut().cast());
        libc::pthread_attr_destroy(attributes);
        error
    };
    if error == 0 { Ok(handle) } else { Err(io::Error::from_raw_os_error(error)) }
}

extern "C" fn run(record: *mut c_void) -> *mut c_void {
    // SAFETY: `spawn` leaves the record to this thread, and it is never freed.
    let thread = unsafe { &*record.cast::<Thread>() };
    thread.attach();
    thread.start_other_workers();
    tool::begin_worker(thread);
    thread.serve(|| tool::end_thread(thread));
    tool::note_exit();
    thread.retire();
    std::ptr::null_mut()
}
