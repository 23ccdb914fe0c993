#![doc = include_str!("../README.md")]

mod callbacks;
mod process;
mod recorder;
pub mod recording;
