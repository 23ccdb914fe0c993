//! The library that switches a process without an auditor: one that was restarted, or Python after `import ferromp`.
//!
//! It stands in front of `dlopen`. Before the loader sees a call, it finds the runtimes that the call would load, and
//! loads a front for each.

mod dl;
mod search;

use crate::link_map::Object;
use crate::rebind::{self, Memory, Stage};
use crate::runtimes::Family;
use crate::start::{List, Start};
use crate::{front, handover, misfit, prefix};
use alloc::vec::Vec;
use core::ffi::{CStr, c_char, c_int, c_void};
use core::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use dl::{Open, RTLD_GLOBAL, RTLD_NOLOAD};
use omp_sys::switching::USUAL_NAMES;
use rustix::fd::IntoRawFd;
use search::Plan;

/// We came too late for the loader to bind `dlopen` to us, so we write into each object's slot for it.
/// Relaxed: it is set before the first slot is.
static REDIRECTS: AtomicBool = AtomicBool::new(false);

unsafe extern "C" {
    static environ: List;
}

/// The library's initializer, which the link puts before all others.
#[unsafe(no_mangle)]
unsafe extern "C" fn start_preloaded(count: c_int, arguments: List, environment: List) {
    // SAFETY: glibc calls this with the arguments of `main`. It sets `environ` in its own initializer.
    unsafe {
        let environment = if environ.is_null() { environment } else { environ };
        if handover::restore(environment) {
            remember(Start::new(count, arguments, environment));
        }
    }
}

/// # Safety
/// No other thread is in this library.
unsafe fn remember(start: Start) {
    search::remember_library_path(start);
    // SAFETY: the caller's contract.
    unsafe { prefix::remember(start) };
}

/// Switches a running process, which has put our auditor into `LD_AUDIT` for its children. With `is_global`, Ferromp
/// also takes the calls of libraries that load a runtime behind our back.
#[unsafe(no_mangle)]
unsafe extern "C" fn ferromp_switch(is_global: bool) {
    // SAFETY: Python calls this once, and holds the lock under which it changes the environment.
    unsafe { remember(Start::new(0, environ, environ)) };
    dl::find_open(dl::Scope::Global);
    let mut names: Vec<_> = USUAL_NAMES.iter().map(|name| name.as_bytes().to_vec()).collect();
    dl::with_objects(|loaded| names.retain(|name| loaded.answer_to(name).is_none()));
    load_fronts(&names, if is_global { RTLD_GLOBAL } else { 0 });
    REDIRECTS.store(true, Relaxed);
    dl::with_objects(redirect_new_objects);
}

/// What the trampoline is to do.
#[repr(C)]
struct Outcome {
    /// The `dlopen` to jump to. It then sees the true caller, whose folders it searches.
    next: Option<Open>,
    /// Else, what to return.
    handle: *mut c_void,
}

/// The link names this `dlopen`.
#[unsafe(naked)]
#[unsafe(no_mangle)]
unsafe extern "C" fn ferromp_dlopen(name: *const c_char, flags: c_int) -> *mut c_void {
    #[cfg(target_arch = "x86_64")]
    core::arch::naked_asm!(
        ".cfi_startproc",
        "mov rdx, [rsp]", "push rdi", "push rsi", "push rax", ".cfi_adjust_cfa_offset 24",
        "call {prepare}",
        "pop rcx", "pop rsi", "pop rdi", ".cfi_adjust_cfa_offset -24",
        "test rax, rax", "jz 2f", "jmp rax",
        "2:", "mov rax, rdx", "ret",
        ".cfi_endproc",
        prepare = sym prepare,
    );
    #[cfg(target_arch = "aarch64")]
    core::arch::naked_asm!(
        ".cfi_startproc",
        "mov x2, x30", "stp x29, x30, [sp, #-32]!", ".cfi_def_cfa_offset 32", ".cfi_offset x30, -24",
        "stp x0, x1, [sp, #16]",
        "bl {prepare}",
        "mov x16, x0", "mov x2, x1", "ldp x0, x1, [sp, #16]",
        "ldp x29, x30, [sp], #32", ".cfi_def_cfa_offset 0", ".cfi_restore x30",
        "cbz x16, 2f", "br x16",
        "2:", "mov x0, x2", "ret",
        ".cfi_endproc",
        prepare = sym prepare,
    );
}

unsafe extern "C" fn prepare(name: *const c_char, flags: c_int, caller: *const c_void) -> Outcome {
    let pass_on = Outcome { next: Some(dl::next_open()), handle: core::ptr::null_mut() };
    if name.is_null() || flags & RTLD_NOLOAD != 0 || !prefix::is_wanted() {
        return pass_on;
    }
    // SAFETY: the contract of `dlopen`.
    let name = unsafe { CStr::from_ptr(name) }.to_bytes();
    let mut plan = Plan::for_opening(name, dl::object_at(caller));
    let count = dl::with_objects(|program| {
        redirect_new_objects(program);
        plan.misfits_runtimes.iter().for_each(|name| _ = rebind::give_up_name(program, name));
        // As under the auditor, nothing more is switched once a library has had to stay.
        let is_misfit = |object: &Object| misfit::lack_of(object.tables()).is_some();
        if !plan.runtimes.is_empty() && (plan.has_misfit() || program.and_later().any(is_misfit)) {
            plan.runtimes.clear();
        }
        program.and_later().count()
    });
    if !plan.runtimes.is_empty() {
        load_fronts(&plan.runtimes, 0);
    }

    // To see to the new objects afterwards, we must make the call ourselves.
    let path = match &plan.path {
        Some(path) if plan.has_misfit() => path,
        Some(_) if REDIRECTS.load(Relaxed) && plan.is_same_for_any_caller => name,
        _ => return pass_on,
    };
    let handle = dl::open(path, flags);
    dl::with_objects(|program| {
        if let Some(first_new) = program.and_later().nth(count).filter(|_| plan.has_misfit()) {
            rebind::bind_to_own_runtimes(first_new, Stage::Relocated);
        }
        redirect_new_objects(program);
    });
    Outcome { next: None, handle }
}

fn load_fronts(names: &[Vec<u8>], scope: c_int) -> Option<()> {
    // Each front asks for the runtime by a name that LLVM's may have taken.
    let is_taken = |loaded: &Object| loaded.answer_to(front::RUNTIME_NAME).is_some_and(|it| !prefix::is_ours(it));
    if dl::with_objects(is_taken) {
        return None;
    }
    prefix::mention_bad_setting();
    let load = |path: &[u8], scope| (!dl::open(path, dl::RTLD_LAZY | scope).is_null()).then_some(());
    load(prefix::library(Family::Llvm)?.to_bytes(), scope)?;
    for name in names.iter().filter(|&name| name != front::RUNTIME_NAME) {
        // Tools such as threadpoolctl look for a file with the family's name.
        load(prefix::library(Family::of(name)?)?.to_bytes(), 0);
        let Some(place) = front::named(prefix::folder()?, name) else { continue };
        if load(&place.path, 0).is_some() {
            place.descriptor.map(IntoRawFd::into_raw_fd);
        }
    }
    Some(())
}

fn redirect_new_objects(program: &Object) {
    // The place in the list and the base of the newest object that we have seen. Relaxed: the list is locked.
    static NEWEST: [AtomicUsize; 2] = [const { AtomicUsize::new(usize::MAX) }; 2];
    if !REDIRECTS.load(Relaxed) {
        return;
    }
    let [index, base] = NEWEST.each_ref().map(|value| value.load(Relaxed));
    // If it has moved, a library has been unloaded, and we look at all again.
    let is_in_place = program.and_later().nth(index).is_some_and(|object| object.base as usize == base);
    for (index, object) in program.and_later().enumerate().skip(if is_in_place { index + 1 } else { 0 }) {
        let tables = object.tables();
        let imports = tables.references().filter(|reference| reference.is_import() && reference.is_slot());
        for slot in imports.filter(|reference| tables.is_named(reference.symbol, b"dlopen")) {
            let (place, hook) = ((object.base + slot.place) as *const u64, ferromp_dlopen as *const () as u64);
            // Another thread is still loading this object, and would add the base to what we write. Until then, the
            // slot is empty or holds the offset of some code.
            // SAFETY: the slot is mapped, and written as one word.
            if object.base != 0 && unsafe { place.read_volatile() } < slot.place {
                return;
            }
            // SAFETY: the slot holds a function's address, and ours does what that one does.
            Memory::open().and_then(|memory| unsafe { memory.write(place, hook) });
        }
        NEWEST[0].store(index, Relaxed);
        NEWEST[1].store(object.base as usize, Relaxed);
    }
}
