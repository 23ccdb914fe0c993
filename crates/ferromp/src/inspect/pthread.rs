//! Waits in glibc's threads library that name another thread.

use super::image::Image;
use super::kernel::FutexWait;
use crate::symbols::Frame;

/// Where `pthread_mutex_t` keeps its owner's id. Static initializers fix this layout for good.
const OWNER_OFFSET: u64 = 8;
/// The value of a plain mutex's first word while threads wait for it.
const CONTENDED: u32 = 2;

/// The thread that holds the mutex for which a thread waits; none if it waits for something else.
pub fn mutex_owner(wait: FutexWait, stack: &[Frame], image: &Image) -> Option<u64> {
    let owner = u32::from_ne_bytes(image.bytes(wait.address.checked_add(OWNER_OFFSET)?)?);
    let mut in_glibc = stack.iter().take_while(|frame| frame.is_in_glibc());
    let is_mutex = match wait.operation {
        libc::FUTEX_LOCK_PI => in_glibc.next().is_some(),
        // A thread that wakes from a condition variable takes its mutex again.
        libc::FUTEX_WAIT if wait.expected == CONTENDED => {
            in_glibc.any(|frame| ["pthread_mutex", "pthread_cond"].iter().any(|it| frame.place.function.contains(it)))
        }
        // A robust mutex has the owner in its first word too.
        libc::FUTEX_WAIT => in_glibc.next().is_some() && wait.expected == libc::FUTEX_WAITERS | owner,
        _ => false,
    };
    (is_mutex && owner != 0).then_some(owner.into())
}

/// The thread that `pthread_join` waits for: it waits on the word with that thread's id, which the kernel will clear.
pub fn joined_thread(wait: FutexWait, stack: &[Frame], is_thread: impl Fn(u64) -> bool) -> Option<u64> {
    let is_join = !wait.is_private && wait.operation == libc::FUTEX_WAIT_BITSET && stack.first()?.is_in_glibc();
    Some(wait.expected.into()).filter(|&id| is_join && is_thread(id))
}
