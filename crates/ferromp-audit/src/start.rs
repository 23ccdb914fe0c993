//! What the process was started with.

use core::ffi::{CStr, c_char, c_int};

const AT_NULL: usize = 0;
const AT_BASE: usize = 7;
const AT_EXECFN: usize = 31;

/// A list of C strings that ends with null.
pub type List = *mut *mut c_char;

#[derive(Clone, Copy)]
pub struct Start {
    arguments: List,
    environment: List,
}

/// # Safety
/// The list ends with null, and does not change while it is read.
pub unsafe fn items(list: List) -> impl Iterator<Item = *mut c_char> {
    // SAFETY: the caller's contract.
    (0..).map(move |index| unsafe { list.add(index).read() }).take_while(|text| !text.is_null())
}

/// What follows `name=` in a variable. Most variables differ early, and are spared a count of their length.
///
/// # Safety
/// `variable` is a C string that lives as long as the result is used.
pub unsafe fn value_in(variable: *const c_char, name: &str) -> Option<&'static [u8]> {
    // SAFETY: the comparison ends at the first difference, which the string's end is at the latest.
    unsafe {
        let has_name = name.bytes().chain([b'=']).enumerate().all(|(at, byte)| variable.add(at).read() as u8 == byte);
        has_name.then(|| CStr::from_ptr(variable.add(name.len() + 1)).to_bytes())
    }
}

pub fn is_valgrinds(library: &[u8]) -> bool {
    crate::os::file_name(library).starts_with(b"vgpreload_")
}

impl Start {
    /// # Safety
    /// These are the lists that glibc gives a library's initializer. The result, and all that it gives, is used only
    /// until the program's own code goes on: nothing changes them before.
    pub const unsafe fn new(_count: c_int, arguments: List, environment: List) -> Self {
        Self { arguments, environment }
    }

    pub fn arguments(self) -> impl Iterator<Item = &'static [u8]> {
        // SAFETY: see `new`.
        unsafe { items(self.arguments).map(|text| CStr::from_ptr(text).to_bytes()) }
    }

    pub fn variables(self) -> impl Iterator<Item = &'static [u8]> {
        // SAFETY: see `new`.
        unsafe { items(self.environment).map(|text| CStr::from_ptr(text).to_bytes()) }
    }

    /// A name can be there more than once.
    pub fn values(self, name: &str) -> impl Iterator<Item = &'static [u8]> {
        // SAFETY: see `new`.
        unsafe { items(self.environment).filter_map(move |variable| value_in(variable, name)) }
    }

    pub fn auditors(self) -> impl Iterator<Item = &'static [u8]> {
        self.values("LD_AUDIT").flat_map(|list| list.split(|&byte| byte == b':')).filter(|entry| !entry.is_empty())
    }

    /// The loader takes only the last `LD_PRELOAD`.
    pub fn preloads(self) -> impl Iterator<Item = &'static [u8]> {
        let list = self.values("LD_PRELOAD").last().unwrap_or_default();
        list.split(|byte| b": ".contains(byte)).filter(|entry| !entry.is_empty())
    }

    /// Valgrind preloads a library of its own into each program that it runs, and into no other.
    pub fn is_under_valgrind(self) -> bool {
        self.preloads().any(is_valgrinds)
    }

    /// # Safety
    /// The environment is still the list that the kernel has made.
    unsafe fn fact(self, wanted: usize) -> Option<usize> {
        // SAFETY: the kernel's pairs of key and value follow that list.
        unsafe {
            let pairs = self.environment.add(items(self.environment).count() + 1).cast::<[usize; 2]>();
            let mut pairs = (0..).map(|index| pairs.add(index).read()).take_while(|&[key, _]| key != AT_NULL);
            pairs.find_map(|[key, value]| (key == wanted && value != 0).then_some(value))
        }
    }

    /// The path that was given to `execve`. None if that was the loader's, as in `ld.so PROGRAM`.
    ///
    /// # Safety
    /// No code of the program's has run.
    pub unsafe fn path(self) -> Option<&'static [u8]> {
        // SAFETY: the caller's contract; the value is a C string.
        unsafe { self.fact(AT_BASE).and(self.fact(AT_EXECFN)).map(|path| CStr::from_ptr(path as _).to_bytes()) }
    }
}
