//! System calls inside an event, of which the program must notice nothing.

use std::ffi::c_int;

const PTHREAD_CANCEL_DISABLE: c_int = 1;

unsafe extern "C" {
    fn pthread_setcancelstate(state: c_int, earlier: &mut c_int) -> c_int;
}

/// Keeps `errno`, and keeps `open` and `read` from acting on a pending `pthread_cancel`.
pub fn discreetly<T>(action: impl FnOnce() -> T) -> T {
    let (mut state, mut unused) = (0, 0);
    // SAFETY: both are the thread's own.
    let errno = unsafe {
        pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &mut state);
        *libc::__errno_location()
    };
    let result = action();
    // SAFETY: as above.
    unsafe {
        *libc::__errno_location() = errno;
        pthread_setcancelstate(state, &mut unused);
    }
    result
}
