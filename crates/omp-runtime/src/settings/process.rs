//! The settings that routines change for the whole process. All are relaxed: they guard no data.

use super::{Library, THROTTLED_SPIN_MICROS};
use crate::debug::ROOT;
use std::sync::atomic::Ordering::Relaxed;

macro_rules! variables {
    ($($field:ident $setter:ident: $Type:ty),*) => {$(
        pub fn $field() -> $Type {
            ROOT.$field.load(Relaxed)
        }

        pub fn $setter(value: $Type) {
            ROOT.$field.store(value, Relaxed);
        }
    )*};
}
variables!(teams set_teams: u32, teams_thread_limit set_teams_thread_limit: u32, stack_size set_stack_size: usize);

pub fn library() -> Library {
    match (super::get().threads == [1], spin_micros()) {
        (true, _) => Library::Serial,
        (_, u32::MAX) => Library::Turnaround,
        _ => Library::Throughput,
    }
}

pub fn managed_threads() -> u32 {
    ROOT.managed_threads.load(Relaxed)
}

/// `u32::MAX` stands for no end.
pub fn spin_micros() -> u32 {
    ROOT.spin_micros.load(Relaxed)
}

pub fn set_spin_micros(micros: u32) {
    ROOT.spin_micros.store(micros, Relaxed);
    ROOT.throttled_spin_micros.store(micros.min(THROTTLED_SPIN_MICROS), Relaxed);
}
