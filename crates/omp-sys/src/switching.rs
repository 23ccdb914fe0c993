//! The files in a prefix's `lib` folder that switch a program to the runtime.

pub const RUNTIME: &str = "libomp.so";

/// A library that has libgomp's name and symbol versions, and leaves all work to the runtime. Tools such as
/// threadpoolctl tell runtimes by the names of their files.
pub const GNU_FRONT: &str = "switch/libgomp.so.1";

/// The library for `LD_AUDIT`. The loader fills in `$PLATFORM`, so a 32-bit program finds one that it can load.
pub const AUDITOR: &str = "switch/$PLATFORM/audit.so";

/// The loader skips a longer entry of `LD_AUDIT` without a word.
pub const LONGEST_AUDITOR_PATH: usize = 254;
