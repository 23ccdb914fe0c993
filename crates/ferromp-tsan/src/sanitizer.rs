//! ThreadSanitizer's interface. It is looked up by name, because most processes do not have it.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;

macro_rules! interface {
    ($($field:ident = $name:literal: fn($($Argument:ty),*) $(-> $Result:ty)?;)*) => {
        /// The sanitizer uses the addresses that it is given as names, and never follows them.
        struct Interface {
            $($field: extern "C" fn($($Argument),*) $(-> $Result)?,)*
        }

        impl Interface {
            fn look_up() -> Result<Self, String> {
                Ok(Self {$($field: {
                    let found = symbol($name).ok_or_else(|| format!("{:?} is missing", $name))?;
                    // SAFETY: the sanitizer's headers give the function of that name this type.
                    unsafe { std::mem::transmute::<NonNull<c_void>, extern "C" fn($($Argument),*) $(-> $Result)?>(found) }
                },)*})
            }
        }
    };
}

interface! {
    acquire = c"__tsan_acquire": fn(usize);
    release = c"__tsan_release": fn(usize);
    // These two ignore accesses and synchronization alike. Unlike `AnnotateIgnoreWritesBegin` they store no call stack.
    begin_ignoring = c"__tsan_mutex_pre_signal": fn(usize, c_uint);
    end_ignoring = c"__tsan_mutex_post_signal": fn(usize, c_uint);
    begin_ignoring_accesses = c"AnnotateIgnoreWritesBegin": fn(usize, c_int);
    end_ignoring_accesses = c"AnnotateIgnoreWritesEnd": fn(usize, c_int);
    enter_function = c"__tsan_func_entry": fn(usize);
    leave_function = c"__tsan_func_exit": fn();
    current_fiber = c"__tsan_get_current_fiber": fn() -> Fiber;
    create_fiber = c"__tsan_create_fiber": fn(c_uint) -> Fiber;
    destroy_fiber = c"__tsan_destroy_fiber": fn(Fiber);
    switch_to_fiber = c"__tsan_switch_to_fiber": fn(Fiber, c_uint);
    name_fiber = c"__tsan_set_fiber_name": fn(Fiber, *const c_char);
    // The interface for language runtimes that manage their own memory. Nothing else clears the record of accesses.
    declare_heap = c"__tsan_java_init": fn(usize, usize);
    declare_block = c"__tsan_java_alloc": fn(usize, usize);
    withdraw_block = c"__tsan_java_free": fn(usize, usize);
    is_heap = c"__sanitizer_get_ownership": fn(usize) -> c_int;
    install_hooks = c"__sanitizer_install_malloc_and_free_hooks":
        fn(extern "C" fn(usize, usize), extern "C" fn(usize)) -> c_int;
}

static INTERFACE: OnceLock<Interface> = OnceLock::new();

fn interface() -> &'static Interface {
    INTERFACE.get().expect("the tool starts only where the sanitizer is loaded")
}

fn symbol(name: &CStr) -> Option<NonNull<c_void>> {
    // SAFETY: the name is a C string.
    NonNull::new(unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) })
}

/// False if the process has no sanitizer.
pub fn load() -> Result<bool, String> {
    if symbol(c"__tsan_init").is_none() {
        return Ok(false);
    }
    let found = Interface::look_up()?;
    // Up to GCC 11 and LLVM 13 a block must lie in a declared heap. Later versions do not check that, and would search
    // the whole of such a heap for each report. This function came at the same time.
    if symbol(c"__sanitizer_syscall_pre_impl_epoll_pwait2").is_none() {
        (found.declare_heap)(WORD, 1 << 62);
    }
    Ok(INTERFACE.set(found).is_ok())
}

/// An address in the file that holds the sanitizer.
pub fn address() -> usize {
    interface().acquire as usize
}

/// Whoever acquires a clock comes after all who have released it so far. The sanitizer keeps its value under its
/// address, and drops that when the memory is freed.
#[derive(Default)]
pub struct Clock(#[expect(dead_code, reason = "it gives each clock an address of its own")] AtomicU64);

impl Clock {
    pub const fn new() -> Self {
        Self(AtomicU64::new(0))
    }

    pub fn acquire(&self) {
        acquire(std::ptr::from_ref(self) as usize);
    }

    pub fn release(&self) {
        release(std::ptr::from_ref(self) as usize);
    }
}

/// Takes any object as a clock.
pub fn acquire(address: usize) {
    (interface().acquire)(address);
}

pub fn release(address: usize) {
    (interface().release)(address);
}

/// Until the matching `end_ignoring`, the current fiber's accesses are neither checked nor recorded, and its
/// synchronization orders nothing.
pub fn begin_ignoring() {
    (interface().begin_ignoring)(0, 0);
}

pub fn end_ignoring() {
    (interface().end_ignoring)(0, 0);
}

/// The same for accesses alone.
pub fn begin_ignoring_accesses() {
    (interface().begin_ignoring_accesses)(0, 0);
}

pub fn end_ignoring_accesses() {
    (interface().end_ignoring_accesses)(0, 0);
}

pub fn ignoring<T>(work: impl FnOnce() -> T) -> T {
    begin_ignoring();
    let result = work();
    end_ignoring();
    result
}

/// Adds a frame to the call stacks that reports show for the current fiber, until `pop_frame`.
pub fn push_frame(return_address: usize) {
    (interface().enter_function)(return_address);
}

pub fn pop_frame() {
    (interface().leave_function)();
}

const WORD: usize = 8;

/// Forgets who has accessed memory that no other thread touches. The time hardly depends on its size.
pub fn forget_unused(memory: Range<usize>) {
    let (start, end) = (memory.start / WORD * WORD, memory.end.next_multiple_of(WORD));
    if !memory.is_empty() {
        (interface().declare_block)(start, end - start);
        (interface().withdraw_block)(start, WORD);
    }
}

/// The same for memory that may be in use. For a longer piece, GCC 12's sanitizer unmaps its own records for a moment.
pub fn forget(memory: Range<usize>) {
    const PIECE: usize = 32 << 10;
    memory.clone().step_by(PIECE).for_each(|start| forget_unused(start..memory.end.min(start + PIECE)));
}

/// Whether `address` lies in a block that `malloc` has given.
pub fn is_heap(address: usize) -> bool {
    const HEAP_ADDRESSES: Range<usize> = 1 << 32..1 << 48;
    HEAP_ADDRESSES.contains(&address) && (interface().is_heap)(address) != 0
}

/// The hooks run on the thread that calls `malloc` or `free`.
pub fn install_hooks(on_malloc: extern "C" fn(usize, usize), on_free: extern "C" fn(usize)) -> bool {
    (interface().install_hooks)(on_malloc, on_free) != 0
}

/// What the sanitizer takes for a thread: a clock and a call stack. Each real thread is one, and can act as others.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Fiber(NonNull<c_void>);

impl Fiber {
    pub fn current() -> Self {
        (interface().current_fiber)()
    }

    /// One that comes after nothing, not even its creator.
    pub fn new(name: &CStr) -> Self {
        let fiber = ignoring(|| (interface().create_fiber)(0));
        (interface().name_fiber)(fiber, name.as_ptr());
        fiber
    }

    /// The calling thread acts as this fiber from now on. That orders nothing.
    ///
    /// # Safety
    /// The fiber has not been destroyed, and no other thread acts as it.
    pub unsafe fn switch_to(self) {
        const WITHOUT_ORDER: c_uint = 1;
        (interface().switch_to_fiber)(self, WITHOUT_ORDER);
    }

    /// # Safety
    /// The fiber came from `new`, no thread acts as it, and it is not used again.
    pub unsafe fn destroy(self) {
        (interface().destroy_fiber)(self);
    }
}
