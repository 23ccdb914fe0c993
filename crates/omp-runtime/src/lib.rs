#![doc = include_str!("../README.md")]

// The layers. Each uses only those before it; `docs/architecture.md` says what each owns.
mod os;

mod sync;

mod message;

mod memory;

mod config;

mod events;

mod wait;

mod lock;
mod loops;

mod task;

mod team;

mod thread;

mod debug;

mod api;
pub mod raw;

pub use api::*;
