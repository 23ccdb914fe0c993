//! What we use of the C library's interface to the loader.

use crate::link_map::Object;
use core::ffi::{c_char, c_int, c_void};
use core::ptr::null_mut;
use core::sync::atomic::{AtomicPtr, Ordering::Relaxed};

pub const RTLD_LAZY: c_int = 1;
pub const RTLD_NOLOAD: c_int = 4;
pub const RTLD_GLOBAL: c_int = 0x100;
const RTLD_DL_LINKMAP: c_int = 2;

pub type Open = unsafe extern "C" fn(*const c_char, c_int) -> *mut c_void;
type Visit = unsafe extern "C" fn(*mut c_void, usize, *mut c_void) -> c_int;

unsafe extern "C" {
    fn dlsym(scope: Scope, name: *const c_char) -> *mut c_void;
    fn dladdr1(address: *const c_void, info: *mut [usize; 4], object: *mut *const Object, wanted: c_int) -> c_int;
    fn dl_iterate_phdr(visit: Visit, data: *mut c_void) -> c_int;
}

/// `RTLD_DEFAULT` and `RTLD_NEXT`
#[repr(isize)]
pub enum Scope {
    Global = 0,
    AfterUs = -1,
}

/// Relaxed: all threads would find the same address.
static NEXT_OPEN: AtomicPtr<c_void> = AtomicPtr::new(null_mut());

/// Settles which `dlopen` we stand in front of.
pub fn find_open(scope: Scope) {
    // SAFETY: the name is a C string.
    NEXT_OPEN.store(unsafe { dlsym(scope, c"dlopen".as_ptr()) }, Relaxed);
}

pub fn next_open() -> Open {
    if NEXT_OPEN.load(Relaxed).is_null() {
        find_open(Scope::AfterUs);
    }
    // SAFETY: we are linked with a library that defines it, with this type.
    unsafe { core::mem::transmute::<*mut c_void, Open>(NEXT_OPEN.load(Relaxed)) }
}

pub fn open(path: &[u8], flags: c_int) -> *mut c_void {
    // SAFETY: the path is a C string. The library is ours, or one that the program has asked for.
    unsafe { next_open()([path, b"\0"].concat().as_ptr().cast(), flags) }
}

/// Null if no object holds the address.
pub fn object_at(address: *const c_void) -> *const Object {
    let (mut info, mut object) = ([0; 4], core::ptr::null());
    // SAFETY: `info` has the size of a `Dl_info`.
    unsafe { dladdr1(address, &mut info, &mut object, RTLD_DL_LINKMAP) };
    object
}

/// Gives `look` the program, while no object can be added or removed. It must not call the loader.
pub fn with_objects<F: FnOnce(&Object) -> T, T>(look: F) -> T {
    /// Relaxed: all threads would find the same object.
    static OWN: AtomicPtr<Object> = AtomicPtr::new(null_mut());
    unsafe extern "C" fn visit<F: FnOnce(&Object) -> T, T>(_: *mut c_void, _: usize, state: *mut c_void) -> c_int {
        // SAFETY: this is the state from below, and our own object is never unloaded.
        let ((look, result), own) = unsafe { (&mut *state.cast::<(Option<F>, Option<T>)>(), &*OWN.load(Relaxed)) };
        *result = look.take().map(|look| look(own.first()));
        1
    }
    if OWN.load(Relaxed).is_null() {
        OWN.store(object_at((&raw const OWN).cast()).cast_mut(), Relaxed);
    }
    let mut state = (Some(look), None);
    // SAFETY: `visit` takes the state for what it is. The loader holds the lock of its list for the call.
    unsafe { dl_iterate_phdr(visit::<F, T>, (&raw mut state).cast()) };
    state.1.expect("the list has an object")
}
