//! The objects that the loader has mapped.

use core::ffi::{CStr, c_char};
use core::iter::successors;

const DT_NULL: usize = 0;
const DT_NEEDED: usize = 1;
const DT_STRTAB: usize = 5;
const DT_STRSZ: usize = 10;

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

    /// The string table, with the names of symbols, versions and libraries.
    pub fn names(&self) -> &[u8] {
        let Some((address, size)) = self.values(DT_STRTAB).zip(self.values(DT_STRSZ)).next() else { return &[] };
        // The loader has added the base, unless the section is read-only.
        let address = if address < self.base { address + self.base } else { address };
        // SAFETY: the table is mapped for as long as the object is.
        unsafe { core::slice::from_raw_parts(address as *const u8, size) }
    }

    /// The libraries that it was linked with.
    pub fn needs(&self) -> impl Iterator<Item = &[u8]> {
        let names = self.names();
        self.values(DT_NEEDED).filter_map(|offset| names.get(offset..)?.split(|&byte| byte == 0).next())
    }
}
