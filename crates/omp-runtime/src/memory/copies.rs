//! Memory for the private copies of a variable.

use crate::message;
use std::alloc::{self, Layout};
use std::ptr::NonNull;
use std::sync::Arc;

/// Zeroed memory with one slot for each member of a team. Clones share it.
#[derive(Clone)]
pub struct Copies {
    start: usize,
    stride: usize,
    memory: Arc<Memory>,
}

struct Memory(usize, Layout);

impl Copies {
    pub fn new(stride: usize, alignment: usize, members: u32) -> Self {
        let size = stride.saturating_mul(members as usize).max(1);
        let layout = Layout::from_size_align(size, alignment).unwrap_or_else(|_| message::out_of_memory());
        // SAFETY: the layout is not empty.
        let start = NonNull::new(unsafe { alloc::alloc_zeroed(layout) }).unwrap_or_else(|| message::out_of_memory());
        let start = start.as_ptr() as usize;
        Self { start, stride, memory: Arc::new(Memory(start, layout)) }
    }

    #[inline]
    pub fn slot(&self, member: u32) -> *mut u8 {
        (self.start + member as usize * self.stride) as *mut u8
    }

    /// Where in its slot `address` lies, if it lies in one.
    #[inline]
    pub(crate) fn offset_of(&self, address: usize) -> Option<usize> {
        address.checked_sub(self.start).filter(|&offset| offset < self.memory.1.size())?.checked_rem(self.stride)
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        // SAFETY: allocated in `Copies::new` with this layout.
        unsafe { alloc::dealloc(self.0 as *mut u8, self.1) }
    }
}
