#![doc = include_str!("../README.md")]

mod api;
mod site;
mod sync;
mod wait;

pub mod affinity;
pub mod debug;
pub mod lock;
pub mod memory;
pub mod message;
pub mod os;
pub mod schedule;
pub mod settings;
pub mod task;
pub mod team;
pub mod thread;
pub mod threadprivate;
pub mod tool;

pub use api::*;
pub use site::CallSite;

/// Whose defaults a program expects where the standard leaves a choice.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Dialect {
    Gnu,
    #[default]
    Llvm,
}
