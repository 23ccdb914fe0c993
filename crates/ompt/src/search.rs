//! The first phase: finding a tool.

use crate::Tool;
use omp_sys::ompt::StartTool;
use omp_sys::text::unwrapped;
use std::ffi::{CStr, CString, c_void};
use std::fs::File;
use std::io::{self, Write};
use std::ptr::NonNull;
use std::{env, mem};

/// A search for a tool, as `OMP_TOOL`, `OMP_TOOL_LIBRARIES` and `OMP_TOOL_VERBOSE_INIT` direct it.
pub struct Search<'a> {
    /// The name and version of the runtime, which a tool is told and may keep.
    pub runtime: &'static CStr,
    /// Shows the user a complaint about a setting.
    pub warn: &'a dyn Fn(&str),
}

fn setting(name: &str) -> String {
    unwrapped(&env::var_os(name).unwrap_or_default().to_string_lossy()).to_owned()
}

impl Search<'_> {
    /// Whether `OMP_TOOL` lets any tool start.
    pub fn is_enabled() -> bool {
        ["", "enabled"].iter().any(|word| setting("OMP_TOOL").eq_ignore_ascii_case(word))
    }

    /// Asks the process, then each listed library, and gives the first tool that wants to attach.
    ///
    /// # Safety
    /// This loads and runs the code that the environment names. A process searches at most once: tools expect one call.
    pub unsafe fn run(&self) -> Option<Tool> {
        let switch = setting("OMP_TOOL");
        let mut log = self.open_log();
        let mut note = |line: std::fmt::Arguments| _ = log.as_mut().map(|log| writeln!(log, "tool search: {line}"));
        if !Self::is_enabled() {
            if !switch.eq_ignore_ascii_case("disabled") {
                (self.warn)(&format!(
                    "OMP_TOOL={switch:?} is an unknown word, so no tool starts; use enabled or disabled"
                ));
            }
            note(format_args!("switched off by OMP_TOOL"));
            return None;
        }

        let listed = setting("OMP_TOOL_LIBRARIES");
        let libraries = listed.split(':').map(unwrapped).filter(|path| !path.is_empty());
        for library in [None].into_iter().chain(libraries.map(Some)) {
            let place = library.unwrap_or("the process");
            match library.map_or(Ok(libc::RTLD_DEFAULT), load).and_then(|scope| self.ask(scope)) {
                Ok(tool) => {
                    note(format_args!("{place}: its tool attaches"));
                    return Some(tool);
                }
                Err(reason) => note(format_args!("{place}: {reason}")),
            }
        }
        note(format_args!("no tool attaches"));
        None
    }

    fn ask(&self, scope: *mut c_void) -> Result<Tool, String> {
        let start = symbol(scope, c"ompt_start_tool").ok_or("has no ompt_start_tool")?;
        // SAFETY: the standard fixes the type of the function of that name.
        let result = unsafe {
            mem::transmute::<NonNull<c_void>, StartTool>(start)(omp_sys::OPENMP_VERSION, self.runtime.as_ptr())
        };
        NonNull::new(result).map(Tool).ok_or_else(|| "offers no tool".into())
    }

    fn open_log(&self) -> Option<Box<dyn Write>> {
        let target = setting("OMP_TOOL_VERBOSE_INIT");
        match target.to_ascii_lowercase().as_str() {
            "" | "disabled" => None,
            "stdout" => Some(Box::new(io::stdout())),
            "stderr" => Some(Box::new(io::stderr())),
            _ => match File::create(&target) {
                Ok(file) => Some(Box::new(file)),
                Err(error) => {
                    (self.warn)(&format!(
                        "OMP_TOOL_VERBOSE_INIT={target:?} cannot be written ({error}); use disabled, stdout, stderr or a file name"
                    ));
                    None
                }
            },
        }
    }
}

fn symbol(scope: *mut c_void, name: &CStr) -> Option<NonNull<c_void>> {
    // SAFETY: `scope` is RTLD_DEFAULT or came from `dlopen`.
    NonNull::new(unsafe { libc::dlsym(scope, name.as_ptr()) })
}

fn load(path: &str) -> Result<*mut c_void, String> {
    let path = CString::new(path).map_err(|error| error.to_string())?;
    // SAFETY: the user asked for this library's code to run, and `dlerror` has a message after a failure.
    unsafe {
        let library = libc::dlopen(path.as_ptr(), libc::RTLD_LAZY);
        if library.is_null() { Err(CStr::from_ptr(libc::dlerror()).to_string_lossy().into()) } else { Ok(library) }
    }
}
