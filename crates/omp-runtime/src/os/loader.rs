//! What the runtime needs to know of the files that are loaded.
//!
//! `dlsym` and its kin take the loader's lock, which may be held by a thread that runs a library's constructor and
//! waits for one of ours. So they are used only as the runtime is loaded. `dl_iterate_phdr` does not take that lock.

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
    /// The C library makes threads. If not, a launcher may be counting them in order to pin each.
    pub has_plain_threads: bool,
    /// glibc 2.32 and later have this flag.
    single_threaded: Option<&'static AtomicBool>,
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
        for_each_file(|file| {
            facts.thread_local_bytes +=
                file.headers(libc::PT_TLS).map(|it| it.p_memsz + it.p_align).sum::<u64>() as usize;
            if file.holds(libc::pthread_create as *const ()) {
                facts.has_plain_threads = ["libc.so.6", "libpthread.so.0"].iter().any(|name| file.path.ends_with(name));
            }
            if file.is_own() {
                // The program may change its folder before a debugger asks.
                facts.own_path = std::path::absolute(file.path).unwrap_or_else(|_| file.path.into());
            }
        });
        // SAFETY: the flag is one byte of glibc's, which is never unloaded. `dlerror` forgets a name that is not found.
        unsafe {
            let flag = libc::dlsym(libc::RTLD_DEFAULT, c"__libc_single_threaded".as_ptr());
            facts.single_threaded = flag.cast::<AtomicBool>().as_ref();
            libc::dlerror();
        }
        facts
    }

    pub fn is_single_threaded(&self) -> bool {
        // Relaxed: it changes only while the process has one thread.
        self.single_threaded.is_some_and(|flag| flag.load(Relaxed))
    }
}

/// False if `dlsym` would find none of `names` outside the runtime's own library.
pub fn may_be_defined(names: &[&str]) -> bool {
    let mut may_be = false;
    for_each_file(|file| {
        let is_own_library = file.is_own() && !file.path.as_os_str().is_empty();
        may_be |= !is_own_library && names.iter().any(|name| file.may_define(name));
    });
    may_be
}

/// A loaded file, while the loader is kept from unloading it.
struct File<'a> {
    path: &'a Path,
    base: usize,
    all_headers: &'a [libc::Elf64_Phdr],
}

fn for_each_file<F: FnMut(File)>(mut visit: F) {
    unsafe extern "C" fn call<F: FnMut(File)>(file: *mut libc::dl_phdr_info, _: usize, visit: *mut c_void) -> c_int {
        // SAFETY: the loader passes a valid record with a name and that many headers, and the pointer from below.
        unsafe {
            let path = Path::new(OsStr::from_bytes(CStr::from_ptr((*file).dlpi_name).to_bytes()));
            let all_headers = std::slice::from_raw_parts((*file).dlpi_phdr, (*file).dlpi_phnum.into());
            (*visit.cast::<F>())(File { path, base: (*file).dlpi_addr as usize, all_headers });
        }
        0
    }
    // SAFETY: `call` takes the pointer for what it is.
    unsafe { libc::dl_iterate_phdr(Some(call::<F>), (&raw mut visit).cast()) };
}

impl File<'_> {
    fn headers(&self, kind: u32) -> impl Iterator<Item = &libc::Elf64_Phdr> {
        self.all_headers.iter().filter(move |header| header.p_type == kind)
    }

    fn holds(&self, address: *const ()) -> bool {
        let offset = (address as usize).wrapping_sub(self.base) as u64;
        self.headers(libc::PT_LOAD).any(|header| offset.wrapping_sub(header.p_vaddr) < header.p_memsz)
    }

    fn is_own(&self) -> bool {
        self.holds(facts as *const ())
    }

    /// Whether its table of exported symbols has the hash of `name`, or is of a kind that cannot tell.
    fn may_define(&self, name: &str) -> bool {
        const DT_GNU_HASH: usize = 0x6fff_fef5;
        let Some(dynamic) = self.headers(libc::PT_DYNAMIC).next() else { return false };
        let hash = name.bytes().fold(5381u32, |hash, byte| hash.wrapping_mul(33).wrapping_add(byte.into()));
        // SAFETY: the dynamic section is mapped and ends with tag 0, and the table has the layout that the loader reads:
        // four words, a Bloom filter, buckets, and chains of hashes whose last has its low bit set.
        unsafe {
            let entries = (0..).map(|index| *((self.base + dynamic.p_vaddr as usize) as *const [usize; 2]).add(index));
            let Some([_, table]) = entries.take_while(|entry| entry[0] != 0).find(|entry| entry[0] == DT_GNU_HASH)
            else {
                return true;
            };
            // The loader relocates the entry, unless the section is read-only.
            let table = if self.holds(table as *const ()) { table } else { self.base + table } as *const u32;
            let [buckets, first_symbol, filter_words, _] = *table.cast::<[u32; 4]>();
            let bucket_list = table.add(4 + 2 * filter_words as usize);
            let Some(symbol) = hash.checked_rem(buckets).map(|bucket| *bucket_list.add(bucket as usize)) else {
                return false;
            };
            if symbol == 0 {
                return false;
            }
            let chain = (symbol..).map(|symbol| *bucket_list.add((buckets + symbol - first_symbol) as usize));
            chain
                .into_iter()
                .find(|&link| link | 1 == hash | 1 || link & 1 == 1)
                .is_some_and(|link| link | 1 == hash | 1)
        }
    }
}

#[test]
fn names_are_found_without_the_loaders_lock() {
    assert!(may_be_defined(&["no_such_name", "getenv"]));
    assert!(!may_be_defined(&["no_such_name"]));
}
