//! Memory partitioners: the program's own procedures that divide an allocation among the resources of a memory space.
//!
//! Each space has one resource, so a block of ordinary memory meets every legal partition.

/// A pair of the program's procedures. Each takes the place of a partition's handle.
#[derive(Clone, Copy)]
pub struct Partitioner {
    pub compute: unsafe extern "C" fn(space: usize, size: usize, argument: usize, partition: *mut usize),
    pub release: Option<unsafe extern "C" fn(partition: *mut usize)>,
    /// Fortran's `compute` takes the space by reference.
    pub is_fortran: bool,
}

impl Partitioner {
    /// Has the program partition one allocation. Nothing needs the result later, so it is released at once; the
    /// standard allows that under every lifetime.
    ///
    /// # Safety
    /// The procedures are what the standard says.
    pub(super) unsafe fn consult(self, space: usize, size: usize, argument: usize) {
        let mut partition = 0;
        // SAFETY: the caller's contract.
        unsafe {
            (self.compute)(
                if self.is_fortran { &raw const space as usize } else { space },
                size,
                argument,
                &mut partition,
            );
            if let Some(release) = self.release {
                release(&mut partition);
            }
        }
    }
}

/// How one allocation is divided.
pub struct Partition {
    pub parts: usize,
    pub user_data: usize,
}

impl Partition {
    /// Whether `part` can have `size` bytes of `resource`. Only the last part may end within a page.
    pub fn allows(&self, part: usize, resource: i32, size: usize) -> bool {
        part < self.parts && resource == 0 && (part == self.parts - 1 || size.is_multiple_of(page_size()))
    }
}

pub fn page_size() -> usize {
    // SAFETY: no preconditions.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}
