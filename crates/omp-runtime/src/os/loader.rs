//! What the runtime asks of the dynamic loader. It asks once, as it is loaded.
//!
//! Later the loader's lock may be held by a thread that runs a library's constructor and waits for one of ours.

use std::ffi::{CStr, OsStr, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

#[derive(Default)]
pub struct Facts {
    /// The file that holds the runtime; empty if that is the program itself.
    pub own_path: PathBuf,
    /// The thread-local data of all loaded files, which glibc takes out of each new thread's stack.
    pub thread_local_bytes: usize,
    /// Some other file offers an OMPT tool, or needs one.
    pub has_tool: bool,
    /// The C library makes threads. If not, a launcher may be counting them in order to pin each.
    pub has_plain_threads: bool,
    /// glibc 2.32 and later have this flag.
    single_threaded: Option<&'static AtomicBool>,
    /// The addresses of that file's segments.
    own_segments: Vec<std::ops::Range<usize>>,
}

#[used]
#[unsafe(link_section = ".init_array")]
static AT_LOAD: extern "C" fn() = {
    extern "C" fn ask() {
        facts();
    }
    ask
};

/// Another library's constructor may call this before ours has run.
pub fn facts() -> &'static Facts {
    static FACTS: OnceLock<Facts> = OnceLock::new();
    FACTS.get_or_init(|| super::keeping_errno(Facts::gather))
}

impl Facts {
    fn gather() -> Self {
        let mut facts = Self::default();
        // SAFETY: `visit` takes the pointer for what it is.
        unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut facts).cast()) };

        // SAFETY: the names are C strings, and the scopes are the loader's own.
        let find = |scope, name: &CStr| unsafe { libc::dlsym(scope, name.as_ptr()) };
        let first = find(libc::RTLD_DEFAULT, c"ompt_start_tool") as usize;
        let is_library = !facts.own_path.as_os_str().is_empty();
        let is_own = is_library && facts.own_segments.iter().any(|segment| segment.contains(&first));
        facts.has_tool = first != 0 && !is_own
            || !find(libc::RTLD_NEXT, c"ompt_start_tool").is_null()
            || !find(libc::RTLD_DEFAULT, c"__tsan_init").is_null();
        // SAFETY: the flag is one byte of glibc's, which is never unloaded. `dlerror` forgets the names not found.
        unsafe {
            facts.single_threaded = find(libc::RTLD_DEFAULT, c"__libc_single_threaded").cast::<AtomicBool>().as_ref();
            libc::dlerror();
        }
        facts
    }

    pub fn is_single_threaded(&self) -> bool {
        // Relaxed: it changes only while the process has one thread.
        self.single_threaded.is_some_and(|flag| flag.load(Relaxed))
    }
}

unsafe extern "C" fn visit(file: *mut libc::dl_phdr_info, _size: usize, facts: *mut c_void) -> c_int {
    // SAFETY: the loader passes a valid record with that many headers, and the pointer from `gather`.
    let (file, headers, facts) = unsafe {
        (&*file, std::slice::from_raw_parts((*file).dlpi_phdr, (*file).dlpi_phnum.into()), &mut *facts.cast::<Facts>())
    };
    for header in headers.iter().filter(|header| header.p_type == libc::PT_TLS) {
        facts.thread_local_bytes += (header.p_memsz + header.p_align) as usize;
    }
    let segments = headers.iter().filter(|header| header.p_type == libc::PT_LOAD).map(|header| {
        let start = file.dlpi_addr.wrapping_add(header.p_vaddr) as usize;
        start..start + header.p_memsz as usize
    });
    let holds = |function: *const ()| segments.clone().any(|segment| segment.contains(&(function as usize)));
    // SAFETY: the name is a C string.
    let path = OsStr::from_bytes(unsafe { CStr::from_ptr(file.dlpi_name) }.to_bytes());
    if holds(libc::pthread_create as *const ()) {
        facts.has_plain_threads = ["libc.so.6", "libpthread.so.0"].iter().any(|name| Path::new(path).ends_with(name));
    }
    if holds(visit as *const ()) {
        facts.own_segments = segments.collect();
        // The program may change its folder before a debugger asks.
        facts.own_path = std::path::absolute(path).unwrap_or_else(|_| path.into());
    }
    0
}
