//! The second phase, and the end: a tool's initializer and finalizer.

use crate::companion::{COMPANION, Companion};
use crate::{Runtime, emit, inquiry};
use omp_sys::ompt::StartToolResult;
use std::ffi::CStr;
use std::ptr::{self, NonNull};
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{AcqRel, Relaxed, Release};

static ACTIVE: AtomicPtr<StartToolResult> = AtomicPtr::new(ptr::null_mut());

/// A tool that has asked to attach and is not yet initialized.
pub struct Tool(pub(crate) NonNull<StartToolResult>);

impl Tool {
    /// Whether the name of the file that holds the tool contains `part`.
    pub fn is_from_file_named(&self, part: &str) -> bool {
        // SAFETY: the tool's record is alive, as in `initialize`. All zeros is a `Dl_info`, and a success gives it a name.
        unsafe {
            let (code, mut file) = (self.0.as_ref().initialize.map_or(0, |it| it as usize), std::mem::zeroed());
            libc::dladdr(code as *const _, &raw mut file) != 0
                && CStr::from_ptr(file.dli_fname).to_string_lossy().rsplit('/').take(1).any(|name| name.contains(part))
        }
    }

    /// Runs the tool's initializer, whose inquiries `R` answers. False if the tool switches itself off.
    pub fn initialize<R: Runtime>(self) -> bool {
        let tool = self.0.as_ptr();
        // SAFETY: the standard has the tool keep its record alive until its finalizer has run.
        let accepted = unsafe {
            (*tool).initialize.is_some_and(|start| {
                start(inquiry::lookup::<R, { emit::USER_TOOL }>, R::devices(), &raw mut (*tool).data) != 0
            })
        };
        // Release: whichever thread finalizes sees what the initializer wrote.
        if accepted {
            ACTIVE.store(tool, Release)
        } else {
            emit::clear()
        }
        accepted
    }
}

impl Companion {
    /// Starts the process's one companion, whose inquiries `R` answers. That comes before the first event.
    pub fn start<R: Runtime>(self) {
        let initialize = self.initialize;
        if COMPANION.set(self).is_ok() {
            // SAFETY: this is the first call, and the function is the runtime's.
            unsafe { initialize(inquiry::lookup::<R, { emit::COMPANION_TOOL }>) };
        }
    }
}

/// Whether the user's tool is initialized and not yet finalized.
pub fn is_active() -> bool {
    // Relaxed: the answer guards no data.
    !ACTIVE.load(Relaxed).is_null()
}

/// Delivers the runtime's last events, silences the tool and runs the finalizer. Only the first call does so.
///
/// # Safety
/// The finalizer frees what the callbacks use, so no thread is in a callback once `last_events` has returned.
pub unsafe fn finalize(last_events: impl FnOnce()) {
    // AcqRel: pairs with `initialize`, and picks one caller.
    let tool = ACTIVE.swap(ptr::null_mut(), AcqRel);
    if tool.is_null() {
        return;
    }
    last_events();
    emit::clear();
    // SAFETY: as in `initialize`.
    unsafe {
        if let Some(end) = (*tool).finalize {
            end(&raw mut (*tool).data);
        }
    }
}
