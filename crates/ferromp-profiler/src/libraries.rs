//! Telling apart libraries that lie at one address in turn, as plugins do after `dlclose`.
//!
//! Each library that has a region gets a tag, which goes into the spare bits of its regions' addresses.

use crate::process;
use crate::recording::{OUTLINED, TAGS};
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::ffi::{CStr, c_char, c_int, c_void};
use std::hash::BuildHasher;
use std::sync::OnceLock;

/// The start of glibc's `link_map`.
#[repr(C)]
struct LinkMap {
    bias: usize,
    name: *const c_char,
}

/// glibc's `dl_find_object`.
#[repr(C)]
struct Object {
    flags: u64,
    addresses: [u64; 2],
    link_map: *const LinkMap,
    unwind_tables: u64,
    reserved: [u64; 7],
}

/// Unlike `dladdr` it takes no lock of the loader's. It came with glibc 2.35.
type FindObject = unsafe extern "C" fn(u64, *mut Object) -> c_int;
static FIND_OBJECT: OnceLock<Option<FindObject>> = OnceLock::new();

/// Comes before the first event.
pub fn prepare() {
    // SAFETY: that is the function's type, and null becomes none.
    FIND_OBJECT.get_or_init(|| unsafe {
        std::mem::transmute::<*mut c_void, _>(libc::dlsym(libc::RTLD_DEFAULT, c"_dl_find_object".as_ptr()))
    });
}

/// A hash of the path and the addresses of the library that has `code`; none for the program itself.
fn identity(code: u64) -> Option<u64> {
    let find = (*FIND_OBJECT.get()?)?;
    // SAFETY: zeros are a valid record, and the call fills it if it succeeds. The library is about to run, so it stays
    // loaded, and its name is a C string.
    unsafe {
        let mut object: Object = std::mem::zeroed();
        let name = (find(code, &mut object) == 0).then(|| CStr::from_ptr((*object.link_map).name))?;
        (!name.is_empty()).then(|| FxBuildHasher.hash_one((name, object.addresses, object.unwind_tables)))
    }
}

/// The tags that one thread has met, by identity.
#[derive(Default)]
pub struct Libraries(FxHashMap<u64, u64>);

impl Libraries {
    /// `region` is the address of one that the thread is entering.
    #[inline]
    pub fn tagged(&mut self, region: u64) -> u64 {
        let Some(identity) = identity(region & !OUTLINED) else { return region };
        let tag = || (process::library_number(identity) << TAGS.trailing_zeros()) & TAGS;
        region | *self.0.entry(identity).or_insert_with(tag)
    }
}
