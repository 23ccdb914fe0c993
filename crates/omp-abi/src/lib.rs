#![doc = include_str!("../README.md")]
// The entry points' signatures are the compilers'.
#![allow(clippy::too_many_arguments)]

#[macro_use]
mod entry;

mod api;
mod blocks;
mod caller;
mod dependences;
mod gomp;
mod kmpc;
mod tool;
mod unsupported;

#[cfg(feature = "start-heap")]
#[global_allocator]
static ALLOCATOR: omp_runtime::raw::StartHeap = omp_runtime::raw::StartHeap;
