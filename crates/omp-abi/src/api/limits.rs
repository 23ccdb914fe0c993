//! What a device can do, and the dimensions of teams and leagues that OpenMP 6.1 brings. The host has one dimension.

use super::devices::{is_host, omp_get_num_devices, resolve};
use super::offload::pass_on;
use super::{Call, IntsOut, queries};
use crate::entry::items;
use omp_runtime::raw::{MAX_THREADS, message};

/// Returns from a routine that is asked about another device than the host: with libomptarget's answer, or else with
/// 0 if there is no such device.
macro_rules! unless_host {
    ($call:expr, $device:expr, $name:ident $parameters:tt $(-> $Result:ty)?) => {
        if !is_host($call, $device) {
            pass_on!($call, $name $parameters $(-> $Result)?);
            refuse_real_device($call, $device, stringify!($name));
            return $(<$Result>::default())?;
        }
    };
}

fn refuse_real_device(call: Call, device: i32, routine: &str) {
    if (0..omp_get_num_devices(call)).contains(&resolve(call, device)) {
        message::fatal(format_args!(
            "the program called {routine} for device {device}, which the loaded libomptarget does not support"
        ));
    }
}

/// The standard has the host's answer be that of `omp_get_num_teams`, not what the next routine sets.
pub unsafe fn omp_get_device_num_teams(call: Call, device: i32) -> i32 {
    unless_host!(call, device, omp_get_device_num_teams(device: i32) -> i32);
    queries::omp_get_num_teams(call)
}

pub unsafe fn omp_set_device_num_teams(call: Call, count: i32, device: i32) {
    unless_host!(call, device, omp_set_device_num_teams(count: i32, device: i32));
    queries::omp_set_num_teams(call, count);
}

pub unsafe fn omp_get_device_teams_thread_limit(call: Call, device: i32) -> i32 {
    unless_host!(call, device, omp_get_device_teams_thread_limit(device: i32) -> i32);
    queries::omp_get_teams_thread_limit(call)
}

pub unsafe fn omp_set_device_teams_thread_limit(call: Call, limit: i32, device: i32) {
    unless_host!(call, device, omp_set_device_teams_thread_limit(limit: i32, device: i32));
    queries::omp_set_teams_thread_limit(call, limit);
}

/// No two of the host's hardware threads share a stream of instructions.
pub unsafe fn omp_get_max_progress_width(call: Call, device: i32) -> i32 {
    unless_host!(call, device, omp_get_max_progress_width(device: i32) -> i32);
    1
}

/// The host has no memory for `dyn_groupprivate`.
pub unsafe fn omp_get_gprivate_limit(call: Call, device: i32, access: i32) -> usize {
    unless_host!(call, device, omp_get_gprivate_limit(device: i32, access: i32) -> usize);
    0
}

/// A device that does not exist gets -1, as in libgomp.
pub unsafe fn omp_get_device_distances(call: Call, count: i32, devices: *const i32, distances: IntsOut) {
    let distance = |&device: &i32| {
        refuse_real_device(call, device, "omp_get_device_distances");
        if is_host(call, device) { 0 } else { -1i32 as u32 }
    };
    // SAFETY: the API's contract.
    unsafe { distances.fill(items(devices, count).iter().map(distance)) }
}

pub unsafe fn omp_get_supported_active_team_dims(call: Call, device: i32, is_native: i32) -> i32 {
    unless_host!(call, device, omp_get_supported_active_team_dims(device: i32, is_native: i32) -> i32);
    1
}

pub unsafe fn omp_get_supported_active_league_dims(call: Call, device: i32, is_native: i32) -> i32 {
    unless_host!(call, device, omp_get_supported_active_league_dims(device: i32, is_native: i32) -> i32);
    1
}

pub unsafe fn omp_get_supported_teams_dim(call: Call, device: i32, dimension: i32) -> i32 {
    unless_host!(call, device, omp_get_supported_teams_dim(device: i32, dimension: i32) -> i32);
    if dimension == 0 { i32::MAX } else { 1 }
}

pub unsafe fn omp_get_supported_threads_dim(call: Call, device: i32, dimension: i32) -> i32 {
    unless_host!(call, device, omp_get_supported_threads_dim(device: i32, dimension: i32) -> i32);
    if dimension == 0 { MAX_THREADS as i32 } else { 1 }
}

/// Defines routines that give another's answer in the first dimension, and a constant in the rest.
macro_rules! by_dimension {
    ($($name:ident = $first:ident, $rest:literal;)*) => {$(
        #[inline]
        pub fn $name(call: Call, dimension: i32) -> i32 {
            if dimension == 0 { queries::$first(call) } else { $rest }
        }
    )*};
}

by_dimension! {
    omp_get_num_threads_dim = omp_get_num_threads, 1;
    omp_get_thread_num_dim = omp_get_thread_num, 0;
    omp_get_thread_limit_dim = omp_get_thread_limit, 1;
    omp_get_num_teams_dim = omp_get_num_teams, 1;
    omp_get_team_num_dim = omp_get_team_num, 0;
}
