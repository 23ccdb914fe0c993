//! The edges of `single`, `masked` and worksharing blocks, which both ABIs tell of in the same way.

use crate::caller;
use crate::entry::Site;
use omp_runtime::raw::is_observed;

/// Only the thread that runs the block makes a call at its end.
#[inline]
pub extern "C" fn begin_single(site: Site) -> bool {
    let is_first = caller::thread().sync().single(site.into());
    if !is_first {
        end_work(site);
    }
    is_first
}

/// Ends the worksharing construct that is open, if there is one.
#[inline]
pub extern "C" fn end_work(site: Site) {
    if is_observed() {
        caller::thread().loops().end_work(site.into());
    }
}

pub extern "C" fn end_masked(site: Site) {
    caller::thread().sync().end_masked(site.into());
}
