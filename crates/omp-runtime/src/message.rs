//! Messages to the user: one line each, on standard error.

use std::fmt::Display;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

static WARNINGS: AtomicBool = AtomicBool::new(true);

/// Writes without the lock of `std::io::stderr`, which another thread may have held when the process forked.
pub fn to_stderr(text: &str) {
    // SAFETY: the pointer and length are a string's.
    crate::os::uncancellably(|| unsafe { libc::write(libc::STDERR_FILENO, text.as_ptr().cast(), text.len()) });
}

pub fn enable_warnings(enabled: bool) {
    // Relaxed: guards no data.
    WARNINGS.store(enabled, Relaxed);
}

#[cold]
pub fn warn(text: impl Display) {
    if WARNINGS.load(Relaxed) {
        to_stderr(&format!("ferromp: {text}\n"));
    }
}

/// Ends the process with status 1.
#[cold]
pub fn fatal(text: impl Display) -> ! {
    to_stderr(&format!("ferromp: {text}\n"));
    exit()
}

fn exit() -> ! {
    // SAFETY: no preconditions. Unlike `std::process::exit`, it may be called from an exit handler.
    crate::os::uncancellably(|| unsafe { libc::exit(1) })
}

#[cold]
pub fn out_of_memory() -> ! {
    // Nothing here allocates.
    to_stderr("ferromp: out of memory\n");
    exit()
}

/// A warning that is given only the first time.
#[derive(Default)]
pub struct Once(AtomicBool);

impl Once {
    pub const fn new() -> Self {
        Self(AtomicBool::new(false))
    }

    #[cold]
    pub fn warn(&self, text: impl Display) {
        // Relaxed: guards no data.
        if !self.0.swap(true, Relaxed) {
            warn(text);
        }
    }
}
