#![doc = include_str!("../README.md")]
#![no_std]

extern crate alloc;

mod auditor;
mod elf;
// The shipped libraries are built to abort. Other builds, which only check them, take these from the C library.
#[cfg(panic = "abort")]
mod freestanding;
mod front;
mod handover;
mod heap;
mod link_map;
mod misfit;
mod os;
mod prefix;
mod preload;
mod rebind;
mod runtimes;
mod start;
