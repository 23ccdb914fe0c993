//! The debugger half of `omp-tools.h`.

use core::ffi::{c_char, c_int, c_void};

pub const API_VERSION: i64 = 202011;
/// `OMPD_THREAD_ID_PTHREAD`
pub const THREAD_ID_PTHREAD: u64 = 0;
/// `OMPD_THREAD_ID_LWP`
pub const THREAD_ID_LWP: u64 = 1;

/// `ompd_address_t`
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Address {
    pub segment: u64,
    pub address: u64,
}

/// `ompd_frame_info_t`
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct FrameInfo {
    pub address: Address,
    pub flags: i64,
}

/// `ompd_device_type_sizes_t`
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct TypeSizes {
    pub char: u8,
    pub short: u8,
    pub int: u8,
    pub long: u8,
    pub long_long: u8,
    pub pointer: u8,
}

/// The debugger's own handle of a process or a thread.
pub type Context = *mut c_void;

type Transfer = unsafe extern "C" fn(Context, Context, *const Address, u64, *mut c_void) -> c_int;
type Convert = unsafe extern "C" fn(Context, *const c_void, u64, u64, *mut c_void) -> c_int;

/// `ompd_callbacks_t`. Each callback returns an `ompd_rc_t`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Callbacks {
    pub alloc_memory: Option<unsafe extern "C" fn(u64, *mut *mut c_void) -> c_int>,
    pub free_memory: Option<unsafe extern "C" fn(*mut c_void) -> c_int>,
    pub print_string: Option<unsafe extern "C" fn(*const c_char, c_int) -> c_int>,
    pub sizeof_type: Option<unsafe extern "C" fn(Context, *mut TypeSizes) -> c_int>,
    pub symbol_addr_lookup:
        Option<unsafe extern "C" fn(Context, Context, *const c_char, *mut Address, *const c_char) -> c_int>,
    pub read_memory: Option<Transfer>,
    pub write_memory: Option<Transfer>,
    pub read_string: Option<Transfer>,
    pub device_to_host: Option<Convert>,
    pub host_to_device: Option<Convert>,
    pub get_thread_context_for_thread_id:
        Option<unsafe extern "C" fn(Context, u64, u64, *const c_void, *mut Context) -> c_int>,
}

c_constants! {
    enum Scope as ompd_scope_t {
        Global ompd_scope_global = 1,
        AddressSpace ompd_scope_address_space = 2,
        Thread ompd_scope_thread = 3,
        Parallel ompd_scope_parallel = 4,
        ImplicitTask ompd_scope_implicit_task = 5,
        Task ompd_scope_task = 6,
        Teams ompd_scope_teams = 7,
        Target ompd_scope_target = 8,
    }
    enum Code as ompd_rc_t {
        Ok ompd_rc_ok = 0,
        Unavailable ompd_rc_unavailable = 1,
        StaleHandle ompd_rc_stale_handle = 2,
        BadInput ompd_rc_bad_input = 3,
        Error ompd_rc_error = 4,
        Unsupported ompd_rc_unsupported = 5,
        NeedsStateTracking ompd_rc_needs_state_tracking = 6,
        Incompatible ompd_rc_incompatible = 7,
        DeviceReadError ompd_rc_device_read_error = 8,
        DeviceWriteError ompd_rc_device_write_error = 9,
        Nomem ompd_rc_nomem = 10,
        Incomplete ompd_rc_incomplete = 11,
        CallbackError ompd_rc_callback_error = 12,
        IncompatibleHandle ompd_rc_incompatible_handle = 13,
    }
    plain ompd_team_generator_t {
        ompd_generator_program = 0,
        ompd_generator_parallel = 1,
        ompd_generator_teams = 2,
        ompd_generator_target = 3,
    }
}
