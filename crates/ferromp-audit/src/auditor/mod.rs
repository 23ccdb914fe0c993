//! The library for `LD_AUDIT`. The loader holds its lock for each call, so all atomics here are relaxed.

mod gdb;
mod harm;
mod restart;
mod valgrind;

use crate::link_map::Object;
use crate::rebind::{self, Stage};
use crate::runtimes::{self, Family, is_runtime};
use crate::start::{List, Start};
use crate::{heap, misfit, os, prefix};
use core::ffi::{CStr, c_char, c_int, c_long, c_uint};
use core::ptr::null_mut;
use core::sync::atomic::{AtomicBool, AtomicPtr, Ordering::Relaxed};
use omp_sys::switching::{AUDITOR, LIST_SWITCHED};

/// The look-up is for the name as it was asked for, and not yet for a place where that name might be.
const LA_SER_ORIG: c_uint = 1;
/// The loader has finished adding or removing objects.
const LA_ACT_CONSISTENT: c_uint = 0;
const LM_ID_BASE: c_long = 0;
/// The libraries of glibc and of the compilers, which never need a runtime. A restart does not wait for them.
const BASIC_LIBRARIES: [&[u8]; 9] = [
    b"libc.so.6",
    b"libm.so.6",
    b"libdl.so.2",
    b"librt.so.1",
    b"libpthread.so.0",
    b"libgcc_s.so.1",
    b"libatomic.so.1",
    b"libstdc++.so.6",
    b"libquadmath.so.0",
];

/// Set until the libraries that the program starts with have loaded.
static mut START: Option<Start> = None;
/// The loader only lists the libraries, for `ldd` or a bundler, who must see the program's own.
static IS_LISTING: AtomicBool = AtomicBool::new(false);
static WANTS_RESTART: AtomicBool = AtomicBool::new(false);
static HAS_SWITCHED: AtomicBool = AtomicBool::new(false);
static HAS_MISFIT: AtomicBool = AtomicBool::new(false);
/// The first object of those that the loader is adding.
static FIRST_NEW: AtomicPtr<Object> = AtomicPtr::new(null_mut());

fn start() -> Option<Start> {
    // SAFETY: the loader's lock orders all calls.
    unsafe { START }
}

fn is_active() -> bool {
    prefix::is_wanted() && !IS_LISTING.load(Relaxed)
}

/// The library's initializer.
#[unsafe(no_mangle)]
unsafe extern "C" fn start_auditor(count: c_int, arguments: List, environment: List) {
    // SAFETY: glibc calls this with the arguments of `main`, before any code of the program's has run.
    unsafe {
        let start = Start::new(count, arguments, environment);
        prefix::remember(start);
        let is_traced = start.values("LD_TRACE_LOADED_OBJECTS").next().is_some();
        let is_listing = is_traced || start.path().is_none() && restart::loader_has_option(start, b"--list");
        IS_LISTING.store(is_listing && start.values(LIST_SWITCHED).next().is_none(), Relaxed);
        START = Some(start);
    }
}

/// Nothing that is used here has changed between versions, and aarch64's loader takes only its own.
#[unsafe(no_mangle)]
extern "C" fn la_version(version: c_uint) -> c_uint {
    version
}

/// The loader has mapped an object. The answer asks for no news of its symbols.
#[unsafe(no_mangle)]
extern "C" fn la_objopen(object: &Object, namespace: c_long, _cookie: *mut usize) -> c_uint {
    if FIRST_NEW.load(Relaxed).is_null() {
        FIRST_NEW.store(core::ptr::from_ref(object).cast_mut(), Relaxed);
    }
    let is_ours = is_runtime(object.path().to_bytes()) && prefix::is_ours(object);
    if is_active() && !is_ours {
        keep_misfits_on_their_runtime(object);
    }
    if let Some(start) = start().filter(|_| namespace == LM_ID_BASE && !IS_LISTING.load(Relaxed)) {
        if !WANTS_RESTART.load(Relaxed) && harm::is_harmed_with(object, is_ours, start) {
            WANTS_RESTART.store(true, Relaxed);
        }
        restart_if_all_are_known(object, |_| false);
    }
    0
}

fn keep_misfits_on_their_runtime(object: &Object) {
    let tables = object.tables();
    if let Some(lack) = misfit::lack_of(tables) {
        let program = start().and_then(|start| start.arguments().next()).filter(|_| object.path().is_empty());
        lack.explain(program.unwrap_or(object.path().to_bytes()), tables);
        HAS_MISFIT.store(true, Relaxed);
        if HAS_SWITCHED.load(Relaxed) {
            runtimes::needed_by(tables).for_each(|name| _ = rebind::give_up_name(object, name));
            // If the program has yet to start, all of it can still be on one runtime.
            WANTS_RESTART.store(true, Relaxed);
        }
    }
    if HAS_MISFIT.load(Relaxed) && HAS_SWITCHED.load(Relaxed) {
        let first = object.and_earlier().find(|&earlier| core::ptr::eq(earlier, FIRST_NEW.load(Relaxed)));
        rebind::bind_to_own_runtimes(first.unwrap_or(object), Stage::Mapped);
    }
}

/// The restart must wait until we have seen each library, since any may need a runtime. It must come before the loader
/// relocates them, which can fail. No call marks that moment, so we see whether any name is left to search for.
fn restart_if_all_are_known(object: &Object, is_found: impl Fn(&[u8]) -> bool) {
    if !WANTS_RESTART.load(Relaxed) || start().is_none() {
        return;
    }
    // The loader records a name such as `$ORIGIN/library.so` only as it has expanded it.
    let is_expanded = |name: &[u8]| {
        let mut known = object.namespace().flat_map(Object::names);
        name.contains(&b'$') && known.any(|known| os::file_name(known) == os::file_name(name))
    };
    let is_known = |name| is_runtime(name) || is_found(name) || object.answer_to(name).is_some() || is_expanded(name);
    let newest = object.and_later().last().unwrap_or(object);
    if newest.and_earlier().all(|object| object.tables().needs().all(is_known)) {
        restart(object.first());
    }
}

fn restart(program: &Object) {
    WANTS_RESTART.store(false, Relaxed);
    let Some(start) = start() else { return };
    // With an auditor of the user's, the process is no worse off for ours.
    if start.auditors().all(|auditor| auditor.ends_with(AUDITOR.as_bytes())) {
        let is_switched = is_active() && !HAS_MISFIT.load(Relaxed);
        // SAFETY: `START` is set only while no code of the program's has run, so there is one thread.
        unsafe { heap::in_one_batch(|| _ = restart::without_auditor(start, program, is_switched)) };
    }
}

#[unsafe(no_mangle)]
extern "C" fn la_activity(first: &&Object, activity: c_uint) {
    if activity != LA_ACT_CONSISTENT {
        return;
    }
    FIRST_NEW.store(null_mut(), Relaxed);
    if first.path().is_empty() {
        if WANTS_RESTART.load(Relaxed) {
            restart(first);
        }
        // SAFETY: the loader's lock orders all calls.
        unsafe { START = None };
    }
}

/// Gives the file that the loader is to open in place of `name`.
#[unsafe(no_mangle)]
unsafe extern "C" fn la_objsearch(name: *const c_char, asker: &&Object, stage: c_uint) -> *const c_char {
    // SAFETY: the loader passes a C string.
    let wanted = unsafe { CStr::from_ptr(name) }.to_bytes();
    if start().is_some_and(|start| start.preloads().any(|preload| preload == wanted) && gdb::is_its_shell(start)) {
        return c"libc.so.6".as_ptr();
    }
    if stage == LA_SER_ORIG && WANTS_RESTART.load(Relaxed) && has_all_preloads(wanted, asker) {
        restart_if_all_are_known(asker, |name| BASIC_LIBRARIES.contains(&name));
    }
    // A search that ends at a file which is loaded under another name is followed by no `la_objopen`.
    let may_end_the_start = WANTS_RESTART.load(Relaxed) && start().is_some() && wanted.contains(&b'/');
    if may_end_the_start && asker.namespace().any(|object| os::is_same_file(object.path(), wanted)) {
        restart_if_all_are_known(asker, |name| os::file_name(name) == os::file_name(wanted));
    }
    replacement(wanted, asker, stage).map_or(name, CStr::as_ptr)
}

/// The loader turns to what objects were linked with only after it has tried each preload.
fn has_all_preloads(wanted: &[u8], asker: &Object) -> bool {
    start().is_some_and(|start| start.preloads().all(|preload| preload != wanted))
        && asker.tables().needs().any(|needed| needed == wanted)
}

fn replacement(wanted: &[u8], asker: &Object, stage: c_uint) -> Option<&'static CStr> {
    let ours = prefix::library(Family::of(wanted)?).filter(|_| is_active())?;
    if stage == LA_SER_ORIG && runtimes::is_absent(wanted) {
        return None;
    }
    // Our front asks for the runtime once the matter is settled.
    let is_settled = Some(asker.path()) == prefix::library(Family::Gnu);
    if HAS_MISFIT.load(Relaxed) && !is_settled {
        return None;
    }
    // To check symbol versions, the loader must know our library by the name that the asker was linked with. An answer
    // at the first stage gives it that name only if it has yet to load. An answer at a later stage always does, but
    // would record the wrong path for a library that has yet to load.
    let is_loaded = asker.namespace().any(|object| object.path() == ours);
    if stage == LA_SER_ORIG && is_loaded {
        let has_later_stages = !wanted.contains(&b'/');
        if has_later_stages || asker.tables().needs().any(|needed| needed == wanted) {
            return None;
        }
    }
    HAS_SWITCHED.store(true, Relaxed);
    prefix::mention_bad_setting();
    Some(ours)
}
