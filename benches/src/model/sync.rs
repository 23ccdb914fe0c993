//! The runtime's own protocols, over the modelled atomics.
#![allow(dead_code, reason = "the model times only the main paths")]

#[path = "../../../crates/omp-runtime/src/sync/batch.rs"]
pub mod batch;
#[path = "../../../crates/omp-runtime/src/sync/deque.rs"]
pub mod deque;
#[path = "../../../crates/omp-runtime/src/sync/guard.rs"]
pub mod guard;
#[path = "../../../crates/omp-runtime/src/sync/hints.rs"]
pub mod hints;
#[path = "../../../crates/omp-runtime/src/sync/ranked.rs"]
pub mod ranked;
#[path = "../../../crates/omp-runtime/src/sync/relay.rs"]
pub mod relay;
#[path = "../../../crates/omp-runtime/src/sync/scouts.rs"]
pub mod scouts;
#[path = "../../../crates/omp-runtime/src/sync/signal.rs"]
pub mod signal;
#[path = "../../../crates/omp-runtime/src/sync/tree.rs"]
pub mod tree;

use crate::primitives;
