//! The loader's list of the objects that it has mapped.

use crate::elf::{Entry, Tables};
use core::ffi::{CStr, c_char, c_long};
use core::iter::successors;
use object::elf::DT_SONAME;

/// The start of `struct link_map`. Only the loader makes one, and we see one only while the list cannot change.
#[repr(C)]
pub struct Object {
    pub base: u64,
    path: *const c_char,
    dynamic: *const Entry,
    next: *const Object,
    previous: *const Object,
    // The rest is private to glibc, which has kept it so in every version that we run on.
    real: *const Object,
    namespace: c_long,
    names: *const Name,
}

/// The start of `struct libname_list`.
#[repr(C)]
struct Name {
    text: *const c_char,
    next: *const Name,
}

impl Object {
    /// Empty for the program.
    pub fn path(&self) -> &CStr {
        // SAFETY: the loader gives each object a C string.
        unsafe { CStr::from_ptr(self.path) }
    }

    pub fn tables(&self) -> Tables<'_> {
        // SAFETY: the object is mapped for as long as it is in the list.
        unsafe { Tables::loaded(self.base, self.dynamic) }
    }

    /// This object and those that were mapped after it.
    pub fn and_later(&self) -> impl Iterator<Item = &Self> {
        // SAFETY: the link is null or leads to another object.
        successors(Some(self), |object| unsafe { object.next.as_ref() })
    }

    /// This object and those that were mapped before it, newest first.
    pub fn and_earlier(&self) -> impl Iterator<Item = &Self> {
        // SAFETY: the link is null or leads to another object.
        successors(Some(self), |object| unsafe { object.previous.as_ref() })
    }

    /// The program, unless this object was loaded with `dlmopen`.
    pub fn first(&self) -> &Self {
        self.and_earlier().last().unwrap_or(self)
    }

    /// This object and all that are loaded with it.
    pub fn namespace(&self) -> impl Iterator<Item = &Self> {
        self.first().and_later()
    }

    /// The names by which it has been asked for. None if the private part is not as we know it.
    pub fn names(&self) -> impl Iterator<Item = &[u8]> {
        let first = if core::ptr::eq(self.real, self) { self.names } else { core::ptr::null() };
        // SAFETY: the list ends with null, and each of its records has a C string.
        unsafe {
            successors(first.as_ref(), |name| name.next.as_ref()).map(|name| CStr::from_ptr(name.text).to_bytes())
        }
    }

    /// The object that the loader would give for `name` without a search.
    pub fn answer_to(&self, name: &[u8]) -> Option<&Self> {
        self.namespace().find(|object| {
            object.path().to_bytes() == name
                || object.names().any(|known| known == name)
                || object.tables().text(DT_SONAME) == Some(name)
        })
    }
}
