#![doc = include_str!("../README.md")]

mod callbacks;
mod clock;
mod discreet;
mod grants;
mod libraries;
mod locks;
pub mod mailbox;
mod pause;
mod process;
mod recorder;
pub mod recording;
mod runtime;
mod sites;
mod storage;
mod system_clocks;
mod tasks;
mod ticker;
pub mod trail;

pub use pause::Pauses;
pub use storage::{Mapped, Shared};
