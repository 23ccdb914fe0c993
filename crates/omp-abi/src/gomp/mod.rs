//! The entry points that gcc and gfortran call.
//!
//! Every `unsafe` block here relies on the same contract, which the comments call "gcc's contract": the arguments are
//! what gcc's code passes to libgomp.

mod announced;
mod loops;
mod reductions;
mod regions;
mod sync;
mod target;
mod tasks;

pub(crate) use loops::post;

use omp_runtime::raw::Dialect;

const GNU: Dialect = Dialect::Gnu;
