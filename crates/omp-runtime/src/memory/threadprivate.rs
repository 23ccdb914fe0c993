//! `threadprivate` variables, for compilers that do not put them in thread-local storage.

use super::Copies;
use crate::os::process_lock::ProcessLock;
use rustc_hash::FxHashMap;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;

/// How C++ makes and destroys a copy.
#[derive(Clone, Copy, Default)]
pub struct Lifecycle {
    pub construct: Option<unsafe extern "C" fn(*mut u8) -> *mut u8>,
    pub destroy: Option<unsafe extern "C" fn(*mut u8)>,
}

#[derive(Default)]
struct Variable {
    lifecycle: Lifecycle,
    /// The original's bytes when any thread first asked for the variable.
    initial: Option<Arc<[u8]>>,
}

/// By the address of the original.
static VARIABLES: ProcessLock<BTreeMap<usize, Variable>> = ProcessLock::new(BTreeMap::new());

/// A thread's copies, by the address of the original.
#[derive(Default)]
pub(crate) struct Threadprivates(RefCell<FxHashMap<usize, (Option<Copies>, Lifecycle)>>);

impl Threadprivates {
    pub fn destroy(&self) {
        for (block, lifecycle) in self.0.take().into_values() {
            if let (Some(block), Some(destroy)) = (block, lifecycle.destroy) {
                // SAFETY: the contract of `register`.
                unsafe { destroy(block.slot(0)) };
            }
        }
    }
}

/// # Safety
/// The functions of `lifecycle` suit copies of the variable at `original`.
pub unsafe fn register(original: *mut u8, lifecycle: Lifecycle) {
    VARIABLES.lock().entry(original as usize).or_default().lifecycle = lifecycle;
}

impl Threadprivates {
    /// This thread's copy of a variable. One thread, which `has_originals`, needs none.
    ///
    /// # Safety
    /// `original` has `size` bytes.
    #[inline]
    pub unsafe fn get(&self, original: *mut u8, size: usize, has_originals: bool) -> *mut u8 {
        let known = self
            .0
            .borrow()
            .get(&(original as usize))
            .map(|(block, _)| block.as_ref().map_or(original, |it| it.slot(0)));
        // SAFETY: the caller's contract.
        known.unwrap_or_else(|| unsafe { self.make_copy(original, size, has_originals) })
    }

    #[cold]
    unsafe fn make_copy(&self, original: *mut u8, size: usize, has_originals: bool) -> *mut u8 {
        let (lifecycle, initial) = {
            let mut variables = VARIABLES.lock();
            let variable = variables.entry(original as usize).or_default();
            // SAFETY: the caller's contract.
            let initial =
                variable.initial.get_or_insert_with(|| unsafe { std::slice::from_raw_parts(original, size) }.into());
            (variable.lifecycle, Arc::clone(initial))
        };
        let block = (!has_originals).then(|| Copies::new(size, 64, 1));
        let copy = block.as_ref().map_or(original, |block| block.slot(0));
        if copy != original {
            // SAFETY: the block has `size` bytes, and the contract of `register` covers the constructor.
            unsafe {
                copy.copy_from_nonoverlapping(initial.as_ptr(), initial.len().min(size));
                if let Some(construct) = lifecycle.construct {
                    construct(copy);
                }
            }
        }
        self.0.borrow_mut().insert(original as usize, (block, lifecycle));
        copy
    }
}
