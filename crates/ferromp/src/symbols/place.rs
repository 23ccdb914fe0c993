//! Places in a program, and whose they are.

use serde::{Deserialize, Serialize};
use std::fmt;
use std::path::Path;

/// A place in the program.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Place {
    pub file: Option<String>,
    pub line: Option<u32>,
    /// The function; where there is no symbol, the name of the program or library.
    pub function: String,
    /// From the start of that, where there is no line.
    pub offset: Option<u64>,
}

/// Text from the program, without the control characters that a terminal would obey.
pub fn printable(text: &str) -> String {
    text.chars()
        .flat_map(|letter| if letter.is_control() { letter.escape_default().collect() } else { vec![letter] })
        .collect()
}

impl fmt::Display for Place {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let function = printable(&self.function);
        match (&self.file, self.line, self.offset) {
            (Some(file), Some(line), _) => {
                write!(out, "{}:{line} ({function})", printable(file.rsplit('/').next().unwrap_or(file)))
            }
            (_, _, Some(offset)) => write!(out, "{function}+{offset:#x}"),
            _ => out.write_str("an unknown place"),
        }
    }
}

/// Whose code a frame runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Owner {
    User,
    /// What was installed: the system's libraries and headers, Python packages, Rust's library and crates.
    /// Any shared library without lines counts too.
    Library,
    /// Ferromp.
    Runtime,
}

/// One function of a call stack.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Frame {
    #[serde(flatten)]
    pub place: Place,
    /// The file name of its program or library.
    pub module: String,
    pub owner: Owner,
}

const RUNTIME_MODULES: [&str; 2] = ["libomp.so", "libferromp_profiler.so"];
/// Rust programs have the runtime linked into them.
const RUNTIME_SOURCES: [&str; 3] = ["omp-runtime/src/", "/omp-runtime-", "crates/ompt/src/"];
const INSTALLED_SOURCES: [&str; 7] =
    ["/usr/include/", "/usr/lib/", "/include/c++/", "/rustc/", "/rust/deps/", "/rustlib/src/", "/registry/src/"];
const INSTALLED_MODULES: [&str; 6] =
    ["/usr/bin/", "/usr/lib", "/lib/x86_64-", "/lib/aarch64-", "/site-packages/", "/dist-packages/"];
/// These are not the user's wherever they lie, as in a conda environment.
const COMMON_MODULES: [&str; 7] =
    ["libm.so", "libstdc++", "libgfortran", "libmpi", "libopen-pal", "libpython", "python"];
const GLIBC: [&str; 3] = ["libc.so", "libc-2.", "libpthread"];

impl Frame {
    pub(super) fn new(place: Place, module_path: &Path) -> Self {
        let module = module_path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let has_any = |text: &str, parts: &[&str]| parts.iter().any(|part| text.contains(part));
        let source = place.file.as_deref().unwrap_or_default();
        let is_in_crate = |name| place.file.is_none() && place.function.split("::").next() == Some(name);
        let is_runtime = RUNTIME_MODULES.contains(&module.as_str())
            || has_any(source, &RUNTIME_SOURCES)
            || is_in_crate("omp_runtime");
        let is_installed = has_any(source, &INSTALLED_SOURCES)
            || place.file.is_none() && module.contains(".so")
            || has_any(&module_path.to_string_lossy(), &INSTALLED_MODULES)
            || COMMON_MODULES.iter().chain(&GLIBC).any(|name| module.starts_with(name))
            || ["std", "core", "alloc", "_start"].into_iter().any(is_in_crate);
        let owner = match (is_runtime, is_installed) {
            (true, _) => Owner::Runtime,
            (false, true) => Owner::Library,
            (false, false) => Owner::User,
        };
        Self { place, module, owner }
    }

    pub fn is_in_glibc(&self) -> bool {
        GLIBC.iter().any(|name| self.module.starts_with(name))
    }
}
