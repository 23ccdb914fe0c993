//! The control variables that the whole process shares. Routines change some of them, and debuggers read all.

use super::{Dialect, Library, Settings, THROTTLED_SPIN_MICROS};
use crate::os::process_lock::ProcessLock;
use std::ffi::{CStr, CString, c_char};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, AtomicUsize};

/// All accesses are relaxed: these guard no data.
#[repr(align(128))]
pub(crate) struct Variables {
    pub stack_size: AtomicUsize,
    pub spin_micros: AtomicU32,
    pub throttled_spin_micros: AtomicU32,
    pub cores: AtomicU32,
    pub teams: AtomicU32,
    pub teams_thread_limit: AtomicU32,
    pub max_task_priority: AtomicU32,
    pub wait_policy: AtomicU32,
    pub offload: AtomicU32,
    pub cancellation: AtomicBool,
    pub display_affinity: AtomicBool,
    pub debug: AtomicBool,
    /// The text in `AFFINITY_FORMAT`, for readers that cannot lock.
    pub affinity_format: AtomicPtr<c_char>,
    /// The initial settings, as lines of `NAME=value`.
    pub initial_text: AtomicPtr<c_char>,
}

// SAFETY: all fields are atomics, for which zero is valid.
pub(crate) static VARIABLES: Variables = unsafe { std::mem::zeroed() };

static AFFINITY_FORMAT: ProcessLock<Option<CString>> = ProcessLock::new(None);

/// Takes the settings that differ from `earlier`; for the others, what routines have set since stands.
pub(super) fn adopt(settings: &Settings, earlier: Option<&Settings>) {
    macro_rules! take {
        ($($field:ident)*) => {$(
            if earlier.is_none_or(|earlier| earlier.$field != settings.$field) {
                VARIABLES.$field.store(settings.$field, Relaxed);
            }
        )*};
    }
    take!(stack_size spin_micros throttled_spin_micros cores teams teams_thread_limit max_task_priority);
    take!(cancellation display_affinity debug);
    VARIABLES.wait_policy.store(settings.wait_policy.map_or(0, |policy| policy as u32), Relaxed);
    VARIABLES.offload.store(settings.offload as u32, Relaxed);
    VARIABLES.initial_text.store(CString::new(settings.for_debugger()).unwrap_or_default().into_raw(), Relaxed);
    if let Some(format) = &settings.affinity_format
        && earlier.is_none_or(|earlier| earlier.affinity_format != settings.affinity_format)
    {
        set_affinity_format(format.as_bytes());
    }
}

macro_rules! accessors {
    ($($field:ident $($setter:ident)?: $Type:ty),*) => {$(
        #[inline]
        pub fn $field() -> $Type {
            VARIABLES.$field.load(Relaxed)
        }

        $(pub fn $setter(value: $Type) {
            VARIABLES.$field.store(value, Relaxed);
        })?
    )*};
}
accessors!(teams set_teams: u32, teams_thread_limit set_teams_thread_limit: u32, stack_size set_stack_size: usize);
accessors!(cores: u32, spin_micros: u32, throttled_spin_micros: u32);

/// `u32::MAX` stands for no end.
pub fn set_spin_micros(micros: u32) {
    VARIABLES.spin_micros.store(micros, Relaxed);
    VARIABLES.throttled_spin_micros.store(micros.min(THROTTLED_SPIN_MICROS), Relaxed);
}

pub fn library(settings: &Settings) -> Library {
    match (settings.threads == [1], spin_micros()) {
        (true, _) => Library::Serial,
        (_, u32::MAX) => Library::Turnaround,
        _ => Library::Throughput,
    }
}

pub fn affinity_format(dialect: Dialect) -> Vec<u8> {
    AFFINITY_FORMAT.lock().as_deref().map_or(dialect.conventions().affinity_format.as_bytes(), CStr::to_bytes).to_vec()
}

pub fn set_affinity_format(format: &[u8]) {
    let format = CString::new(format.split(|&byte| byte == 0).next().unwrap_or_default()).unwrap_or_default();
    let mut current = AFFINITY_FORMAT.lock();
    VARIABLES.affinity_format.store(format.as_ptr().cast_mut(), Relaxed);
    *current = Some(format);
}
