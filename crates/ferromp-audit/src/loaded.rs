//! The objects that the loader has mapped.

use core::ffi::{CStr, c_char};
use core::iter::successors;

const DT_NULL: usize = 0;
const DT_NEEDED: usize = 1;
const DT_STRTAB: usize = 5;
const DT_SYMTAB: usize = 6;
const DT_RELA: usize = 7;
const DT_RELASZ: usize = 8;
const DT_STRSZ: usize = 10;
const DT_GNU_HASH: usize = 0x6fff_fef5;
const DT_RELACOUNT: usize = 0x6fff_fff9;
const DT_VERNEED: usize = 0x6fff_fffe;
/// `R_X86_64_TPOFF64` or `R_AARCH64_TLS_TPREL`: a variable's distance from the thread pointer.
const THREAD_OFFSET: u32 = if cfg!(target_arch = "x86_64") { 18 } else { 1030 };

/// The public start of `struct link_map`. Only the loader makes one, and it holds its lock while it calls us.
#[repr(C)]
pub struct Object {
    base: usize,
    path: *const c_char,
    dynamic: *const Entry,
    next: *const Object,
    previous: *const Object,
}

/// `Elf64_Dyn`
#[repr(C)]
struct Entry {
    tag: usize,
    value: usize,
}

/// `Elf64_Sym`
#[repr(C)]
struct Symbol {
    name: u32,
    rest: [u32; 5],
}

/// `Elf64_Rela`
#[repr(C)]
struct Relocation {
    place: usize,
    kind: u32,
    symbol: u32,
    addend: isize,
}

/// `Elf64_Verneed`. The links are distances in bytes, and 0 at the end of a list.
#[repr(C)]
struct NeededFile {
    start: [u32; 2],
    first_version: u32,
    next: u32,
}

/// `Elf64_Vernaux`
#[repr(C)]
struct NeededVersion {
    start: [u32; 2],
    name: u32,
    next: u32,
}

/// # Safety
/// `distance` is 0, or leads from `from` to a `T` of the same table.
unsafe fn follow<F, T>(from: *const F, distance: u32) -> Option<*const T> {
    // SAFETY: the caller's contract.
    (distance != 0).then(|| unsafe { from.byte_add(distance as usize) }.cast())
}

impl Object {
    /// Empty for the program.
    pub fn path(&self) -> &CStr {
        // SAFETY: the loader gives each object a C string.
        unsafe { CStr::from_ptr(self.path) }
    }

    /// This object and all that are loaded with it.
    pub fn namespace(&self) -> impl Iterator<Item = &Self> {
        // SAFETY: both links are null or lead to another object.
        unsafe {
            let first = successors(Some(self), |object| object.previous.as_ref()).last();
            successors(first, |object| object.next.as_ref())
        }
    }

    fn values(&self, tag: usize) -> impl Iterator<Item = usize> {
        let first = Some(self.dynamic).filter(|entry| !entry.is_null());
        successors(first, |entry| Some(entry.wrapping_add(1)))
            // SAFETY: the dynamic section is mapped, up to the entry that ends it.
            .map(|entry| unsafe { &*entry })
            .take_while(|entry| entry.tag != DT_NULL)
            .filter(move |entry| entry.tag == tag)
            .map(|entry| entry.value)
    }

    fn table<T>(&self, tag: usize) -> Option<*const T> {
        let address = self.values(tag).next()?;
        // The loader adds the base to some entries, unless the section is read-only.
        Some(if address < self.base { address + self.base } else { address } as *const T)
    }

    fn strings(&self) -> &[u8] {
        let Some((start, size)) = self.table(DT_STRTAB).zip(self.values(DT_STRSZ).next()) else { return &[] };
        // SAFETY: the table is mapped for as long as the object is.
        unsafe { core::slice::from_raw_parts(start, size) }
    }

    /// The libraries that it was linked with.
    pub fn needs(&self) -> impl Iterator<Item = &[u8]> {
        let strings = self.strings();
        self.values(DT_NEEDED).filter_map(|offset| strings.get(offset..)?.split(|&byte| byte == 0).next())
    }

    /// Whether it needs a symbol version whose name starts with one of `prefixes`.
    pub fn needs_version(&self, prefixes: &[&[u8]]) -> bool {
        let strings = self.strings();
        // SAFETY: these are the lists that the loader will walk to check the versions.
        unsafe {
            successors(self.table::<NeededFile>(DT_VERNEED), |&file| follow(file, (*file).next))
                .map(|file| follow::<_, NeededVersion>(file, (*file).first_version))
                .flat_map(|first| successors(first, |&version| follow(version, (*version).next)))
                .filter_map(|version| strings.get((*version).name as usize..))
                .any(|name| prefixes.iter().any(|prefix| name.starts_with(prefix)))
        }
    }

    /// Whether its code expects a thread-local variable at a fixed distance from the thread pointer.
    pub fn uses_static_tls(&self) -> bool {
        let Some((first, size)) = self.table::<Relocation>(DT_RELA).zip(self.values(DT_RELASZ).next()) else {
            return false;
        };
        // The relative ones come first, and are most of them.
        let others = self.values(DT_RELACOUNT).next().unwrap_or(0)..size / size_of::<Relocation>();
        // SAFETY: this is the table that the loader will apply.
        others.into_iter().any(|index| unsafe { (*first.add(index)).kind } == THREAD_OFFSET)
    }

    /// Whether it calls a function whose name starts with `prefix`.
    pub fn imports(&self, prefix: &[u8]) -> bool {
        let strings = self.strings();
        // SAFETY: the second word of the hash table counts the symbols before the hashed ones: the undefined ones.
        let count = self.table::<u32>(DT_GNU_HASH).map_or(0, |table| unsafe { table.add(1).read() });
        match self.table::<Symbol>(DT_SYMTAB) {
            // SAFETY: the table has at least that many.
            Some(first) if count > 1 => unsafe { core::slice::from_raw_parts(first, count as usize) }
                .iter()
                .any(|symbol| strings.get(symbol.name as usize..).is_some_and(|name| name.starts_with(prefix))),
            // GNU ld leaves the count at 1 if there is nothing to hash.
            _ => strings.split(|&byte| byte == 0).any(|name| name.starts_with(prefix)),
        }
    }
}
