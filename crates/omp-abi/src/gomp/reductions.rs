//! Task reductions. gcc initializes and combines the copies itself; the runtime allocates and finds them.

use crate::caller;
use crate::entry::{Flag, Site, items};
use omp_runtime::raw::{Copies, Participant, Reductions};
use omp_sys::ompt::SyncKind;
use std::ptr::NonNull;
use std::sync::Arc;

export! {
    GOMP_taskgroup_reduction_register = register;
    GOMP_taskgroup_reduction_unregister = unregister;
    GOMP_workshare_task_reduction_unregister = unregister_workshare;
    GOMP_task_reduction_remap = remap;
}

/// The head of the array in which gcc describes one block of variables. Three words for each variable follow.
#[repr(C)]
struct Block {
    variables: usize,
    stride: usize,
    /// The alignment on the way in, the copies' address on the way out.
    base: usize,
    allocator: usize,
    next: Descriptor,
    /// These two are the runtime's.
    kept: *const Reductions,
    unused: usize,
}

/// A list of blocks that gcc has set up.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Descriptor(Option<NonNull<Block>>);

/// All methods need gcc's contract: the list is valid.
impl Descriptor {
    pub const NONE: Self = Self(None);

    unsafe fn blocks(self) -> impl Iterator<Item = *mut Block> {
        // SAFETY: gcc's contract.
        std::iter::successors(self.0, |block| unsafe { block.as_ref() }.next.0).map(NonNull::as_ptr)
    }

    unsafe fn allocate(self, members: u32) -> Reductions {
        let mut reductions = Reductions::default();
        // SAFETY: gcc's contract.
        unsafe {
            for (index, block) in self.blocks().enumerate() {
                reductions.blocks.push(Copies::new((*block).stride, (*block).base, members));
                let variables = items(block.add(1).cast::<[usize; 3]>(), (*block).variables);
                reductions.variables.extend(variables.iter().map(|&[address, offset, _]| (address, index, offset)));
            }
        }
        reductions
    }

    unsafe fn point_at(self, reductions: &Reductions) {
        // SAFETY: gcc's contract.
        unsafe {
            self.blocks().zip(&reductions.blocks).for_each(|(block, copies)| (*block).base = copies.slot(0) as usize)
        }
    }

    /// Allocates copies that live until `unregister`, because gcc combines them after the construct has ended.
    pub unsafe fn allocate_and_keep(self, members: u32) -> Arc<Reductions> {
        // SAFETY: gcc's contract.
        unsafe {
            let reductions = Arc::new(self.allocate(members));
            self.point_at(&reductions);
            self.blocks().take(1).for_each(|first| (*first).kept = Arc::into_raw(Arc::clone(&reductions)));
            reductions
        }
    }

    /// For a worksharing construct, where each member has a descriptor of its own and all need the same copies.
    pub unsafe fn share(self, thread: &'static Participant) {
        if self.0.is_some() {
            // SAFETY: gcc's contract.
            let reductions = thread.sync().share(|| unsafe { self.allocate(thread.member().size()) });
            // SAFETY: gcc's contract.
            unsafe { self.point_at(&reductions) };
            thread.tasks().begin_hidden_group();
            thread.tasks().set_group_reductions(reductions, None);
        }
    }

    pub unsafe fn add_to_group(self, thread: &'static Participant) {
        // SAFETY: gcc's contract.
        thread.tasks().set_group_reductions(unsafe { self.allocate_and_keep(thread.member().size()) }, None);
    }
}

unsafe extern "C" fn register(_: Site, descriptor: Descriptor) {
    // SAFETY: gcc's contract.
    unsafe { descriptor.add_to_group(caller::thread()) }
}

unsafe extern "C" fn unregister(_: Site, first: &Block) {
    // SAFETY: `allocate_and_keep` left this reference.
    drop(unsafe { Arc::from_raw(first.kept) });
}

unsafe extern "C" fn unregister_workshare(site: Site, is_cancelled: Flag) {
    let thread = caller::thread();
    // SAFETY: gcc's contract.
    unsafe { thread.tasks().end_group(site.into()) };
    if !is_cancelled.is_set() {
        thread.sync().barrier(SyncKind::BarrierImplementation, site.into());
    }
}

/// Replaces `count` addresses by this thread's copies, and appends the originals of the first `originals`.
unsafe extern "C" fn remap(_: Site, count: usize, originals: usize, addresses: *mut usize) {
    for index in 0..count {
        // SAFETY: gcc's contract: there is room for `count + originals`.
        unsafe {
            let (copy, original) = caller::peek().tasks().reduction_copy(*addresses.add(index));
            *addresses.add(index) = copy as usize;
            if index < originals {
                *addresses.add(count + index) = original.unwrap_or_default();
            }
        }
    }
}
