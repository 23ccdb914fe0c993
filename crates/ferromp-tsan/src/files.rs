//! What the tool reads and changes in the process's ELF files.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// A loaded file, which is not unloaded while the tool looks at it.
pub struct File {
    base: usize,
    headers: &'static [libc::Elf64_Phdr],
    pub is_program: bool,
    /// The calling thread's block, or 0 if it has none yet.
    thread_locals: usize,
}

pub fn loaded() -> Vec<File> {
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

/// From the program's full symbol table, which is not loaded. None if that has been stripped.
pub fn program_symbol(name: &CStr) -> Option<libc::Elf64_Sym> {
    /// # Safety
    /// Any bytes make a `T`.
    unsafe fn records<T>(bytes: &[u8]) -> impl Iterator<Item = T> {
        // SAFETY: the caller's contract, and each chunk is long enough.
        bytes.chunks_exact(size_of::<T>()).map(|chunk| unsafe { chunk.as_ptr().cast::<T>().read_unaligned() })
    }
    const SYMBOL_TABLE: u32 = 2;
    let file = std::fs::File::open("/proc/self/exe").ok()?;
    let read = |offset, size: u64| {
        let mut bytes = vec![0; size as usize];
        file.read_exact_at(&mut bytes, offset).ok().map(|()| bytes)
    };
    // SAFETY: ELF's records consist of integers.
    unsafe {
        let header: libc::Elf64_Ehdr = records(&read(0, size_of::<libc::Elf64_Ehdr>() as u64)?).next()?;
        let size = u64::from(header.e_shnum) * u64::from(header.e_shentsize);
        let sections: Vec<libc::Elf64_Shdr> = records(&read(header.e_shoff, size)?).collect();
        let table = sections.iter().find(|section| section.sh_type == SYMBOL_TABLE)?;
        let names = sections.get(table.sh_link as usize).and_then(|it| read(it.sh_offset, it.sh_size))?;
        records(&read(table.sh_offset, table.sh_size)?).find(|symbol: &libc::Elf64_Sym| {
            names.get(symbol.st_name as usize..).is_some_and(|rest| rest.starts_with(name.to_bytes_with_nul()))
        })
    }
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

    /// Whether `address` is of something that the program can change.
    pub fn has_variable_at(&self, address: usize) -> bool {
        // What is not constant follows what the loader seals.
        self.holds(address) && self.segments(libc::PT_GNU_RELRO).all(|sealed| sealed.end <= address)
    }

    pub fn imports(&self, name: &CStr) -> bool {
        !self.slots(name).is_empty()
    }

    pub fn thread_local_segment(&self) -> Option<&libc::Elf64_Phdr> {
        self.headers.iter().find(|header| header.p_type == libc::PT_TLS)
    }

    /// From its lowest address to its highest.
    pub fn extent(&self) -> Range<usize> {
        self.segments(libc::PT_LOAD).reduce(|first, later| first.start..later.end).unwrap_or_default()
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
    pub unsafe fn rebind(&self, name: &CStr, stand_in: usize) {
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
