//! The calling thread's stack, which grows downwards.

use std::mem::MaybeUninit;
use std::ops::Range;

/// What a stack is taken to have left if the C library cannot tell.
const ASSUMED_BYTES: usize = 1 << 20;

/// An address in the caller's frame.
#[inline(always)]
pub fn position() -> usize {
    let local = MaybeUninit::<u8>::uninit();
    local.as_ptr().addr()
}

/// For the main thread this reads `/proc/self/maps`, so it is slow.
#[cold]
pub fn bounds() -> Range<usize> {
    let (mut attributes, mut lowest, mut size) = (MaybeUninit::uninit(), std::ptr::null_mut(), 0);
    // SAFETY: the attributes are used and destroyed only if the first call has initialized them.
    super::uncancellably(|| unsafe {
        if libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) != 0 {
            return position() - ASSUMED_BYTES..position();
        }
        libc::pthread_attr_getstack(attributes.as_ptr(), &mut lowest, &mut size);
        libc::pthread_attr_destroy(attributes.as_mut_ptr());
        lowest.addr()..lowest.addr() + size
    })
}
