#![doc = include_str!("../README.md")]

mod c_api;
mod pending;
mod reader;
mod variables;

pub use omp_sys::ompd::Scope;
pub use omp_sys::ompt::{State, TaskFlags};
pub use pending::MOST_TASKS;
pub use reader::{Activity, Memory, Runtime, Subject, Task, Team, Thread};
pub use variables::{VARIABLES, Value, Variable};

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Error {
    /// There is no such thing, such as the region around the outermost one.
    Unavailable,
    /// The target's runtime is not Ferromp, or is a version with another layout.
    Incompatible,
    /// The target's memory cannot be read at an address that its records give.
    Unreadable,
    /// The target's records contradict themselves.
    Damaged,
    /// A thread number is out of range, or a variable is asked of the wrong scope.
    BadInput,
}

pub type Result<T> = std::result::Result<T, Error>;

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Self::Unavailable => "the runtime has no such record",
            Self::Incompatible => "the process does not run on this version of Ferromp",
            Self::Unreadable => "the runtime's records point at memory that cannot be read",
            Self::Damaged => "the runtime's records are damaged",
            Self::BadInput => "the request does not fit the record",
        })
    }
}

impl std::error::Error for Error {}
