//! Points some of a loaded file's imported functions at stand-ins.
//!
//! The sanitizer intercepts `malloc`, `memcpy` and their kin whoever calls them, but does not see the atomic
//! operations that order the runtime's calls. Only `TSAN_OPTIONS` can exempt a library. Rebinding does the same, and
//! costs a process without the sanitizer nothing.

use crate::{backstage, region, sanitizer};
use std::ffi::{CStr, c_char, c_int, c_void};
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// Any C function of up to four integers or pointers.
type Function = unsafe extern "C" fn(usize, usize, usize, usize) -> usize;

/// Rebinds each named function in `$file` to one that calls it inside `$wrapper`.
macro_rules! wrap {
    ($file:expr, $wrapper:path: $($name:literal)*) => {$({
        /// Relaxed: a thread finds the stand-in only through a later store of the same thread, and a system call.
        static ORIGINAL: AtomicUsize = AtomicUsize::new(0);
        unsafe extern "C" fn stand_in(a: usize, b: usize, c: usize, d: usize) -> usize {
            // SAFETY: the caller means to call the original, which ignores the registers that it has no use for.
            $wrapper(|| unsafe { std::mem::transmute::<usize, Function>(ORIGINAL.load(Relaxed))(a, b, c, d) })
        }
        // SAFETY: the name is a C string.
        ORIGINAL.store(unsafe { libc::dlsym(libc::RTLD_DEFAULT, $name.as_ptr()) } as usize, Relaxed);
        // SAFETY: the stand-in does what the original does.
        unsafe { $file.rebind($name, stand_in as *const () as usize) };
    })*};
}

/// Hides from the sanitizer what the library at `address` does through the C library.
pub fn hide_calls_of(address: usize) {
    // A runtime that is linked into the program shares its imports with the user's code.
    let Some(file) = loaded_files().into_iter().find(|file| file.holds(address) && !file.is_program) else { return };
    wrap!(file, backstage::run: c"malloc" c"calloc" c"realloc" c"memalign" c"posix_memalign" c"free");
    wrap!(file, sanitizer::ignoring: c"memcpy" c"memmove" c"memset" c"memcmp" c"bcmp" c"strlen");
    wrap!(file, sanitizer::ignoring: c"open64" c"read" c"write" c"close");
    wrap!(file, sanitizer::ignoring: c"clock_gettime" c"sched_getaffinity" c"pthread_once");
}

/// gcc compiles `flush` to a fence, which the sanitizer carries out but takes for no order.
pub fn show_fences() {
    extern "C" fn fence(_order: c_int) {
        region::flush();
    }
    for file in loaded_files() {
        // SAFETY: a flush is the strongest of fences.
        unsafe { file.rebind(c"__tsan_atomic_thread_fence", fence as *const () as usize) };
    }
}

/// A loaded file, which is not unloaded while the tool looks at it.
pub struct File {
    base: usize,
    headers: &'static [libc::Elf64_Phdr],
    pub is_program: bool,
    /// The calling thread's block, or 0 if it has none yet.
    thread_locals: usize,
}

pub fn loaded_files() -> Vec<File> {
    unsafe extern "C" fn add(file: *mut libc::dl_phdr_info, _: usize, files: *mut c_void) -> c_int {
        // SAFETY: the loader passes a valid record with that many headers, and the pointer from below.
        unsafe {
            let (file, files) = (&*file, &mut *files.cast::<Vec<File>>());
            files.push(File {
                base: file.dlpi_addr as usize,
                headers: std::slice::from_raw_parts(file.dlpi_phdr, file.dlpi_phnum.into()),
                is_program: files.is_empty(),
                thread_locals: file.dlpi_tls_data as usize,
            });
        }
        0
    }
    let mut files = Vec::with_capacity(32);
    // SAFETY: `add` takes the pointer for what it is.
    unsafe { libc::dl_iterate_phdr(Some(add), (&raw mut files).cast()) };
    files
}

/// `Elf64_Rela`
#[repr(C)]
struct Relocation {
    offset: usize,
    /// The symbol's number is in the upper half.
    info: usize,
    addend: isize,
}

/// Tags of the dynamic section. Each table of relocations has one for its address and one for its size.
const STRINGS: usize = 5;
const SYMBOLS: usize = 6;
const RELOCATION_TABLES: [(usize, usize); 2] = [(7, 8), (23, 2)];

impl File {
    fn segments(&self, kind: u32) -> impl Iterator<Item = Range<usize>> {
        self.headers.iter().filter(move |header| header.p_type == kind).map(|header| {
            let start = self.base + header.p_vaddr as usize;
            start..start + header.p_memsz as usize
        })
    }

    pub fn holds(&self, address: usize) -> bool {
        self.segments(libc::PT_LOAD).any(|segment| segment.contains(&address))
    }

    /// The calling thread's.
    pub fn thread_locals(&self) -> Option<Range<usize>> {
        let size = self.segments(libc::PT_TLS).next()?.len();
        (self.thread_locals != 0).then(|| self.thread_locals..self.thread_locals + size)
    }

    fn dynamic_value(&self, tag: usize) -> Option<usize> {
        let section = self.segments(libc::PT_DYNAMIC).next()?;
        // SAFETY: the section is mapped, and consists of tags and values.
        let entries = unsafe { std::slice::from_raw_parts(section.start as *const [usize; 2], section.len() / 16) };
        entries.iter().take_while(|entry| entry[0] != 0).find(|entry| entry[0] == tag).map(|entry| entry[1])
    }

    fn dynamic_address(&self, tag: usize) -> Option<usize> {
        // The loader relocates the entry, unless the section is read-only.
        self.dynamic_value(tag).map(|address| if self.holds(address) { address } else { self.base + address })
    }

    /// The words in which the loader puts the address of `name`.
    fn slots(&self, name: &CStr) -> Vec<usize> {
        let Some((symbols, strings)) = self.dynamic_address(SYMBOLS).zip(self.dynamic_address(STRINGS)) else {
            return Vec::new();
        };
        let table = |(address, size)| {
            let count = self.dynamic_value(size)? / size_of::<Relocation>();
            // SAFETY: the loader has read the same table.
            Some(unsafe { std::slice::from_raw_parts(self.dynamic_address(address)? as *const Relocation, count) })
        };
        let is_for_name = |relocation: &&Relocation| {
            let number = relocation.info >> 32;
            // SAFETY: a relocation names an entry of the symbol table, and that one of the string table.
            number != 0
                && unsafe {
                    let symbol = &*(symbols as *const libc::Elf64_Sym).add(number);
                    CStr::from_ptr((strings + symbol.st_name as usize) as *const c_char) == name
                }
        };
        let relocations = RELOCATION_TABLES.into_iter().filter_map(table).flatten();
        relocations.filter(is_for_name).map(|relocation| self.base + relocation.offset).collect()
    }

    /// # Safety
    /// The file's code may call `stand_in` in place of the function `name`.
    unsafe fn rebind(&self, name: &CStr, stand_in: usize) {
        // SAFETY: no preconditions.
        let page_size = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
        let page_of = |address: usize| address / page_size * page_size;
        for slot in self.slots(name) {
            let page = page_of(slot);
            let is_sealed =
                self.segments(libc::PT_GNU_RELRO).any(|it| (page_of(it.start)..page_of(it.end)).contains(&page));
            // SAFETY: the page holds only data, and gets back the rights that the loader gave it.
            let protect = |rights| !is_sealed || unsafe { libc::mprotect(page as *mut c_void, page_size, rights) } == 0;
            if protect(libc::PROT_READ | libc::PROT_WRITE) {
                // SAFETY: the slot is an aligned word, now writable. Relaxed: a caller may use either function.
                unsafe { AtomicUsize::from_ptr(slot as *mut usize) }.store(stand_in, Relaxed);
                protect(libc::PROT_READ);
            }
        }
    }
}
