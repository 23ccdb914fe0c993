#![doc = include_str!("../README.md")]

mod callbacks;
mod clock;
mod discreet;
mod grants;
mod locks;
pub mod mailbox;
mod process;
mod recorder;
pub mod recording;
mod runtime;
mod sampling;
mod signal;
mod sites;
mod storage;
mod tasks;
