#![doc = include_str!("../README.md")]

pub mod allowance;
pub mod companion;
mod emit;
mod inquiry;
mod search;
mod tool;
mod unique_id;

pub use emit::Emitter;
pub use inquiry::{Runtime, TaskInfo};
pub use omp_sys::ompt::*;
pub use search::Search;
pub use tool::{Tool, finalize, is_active};
