//! What the process was started with. The environment is read only while the program's libraries first load: no other
//! thread exists then, and nothing has changed it.

use core::ffi::{CStr, c_char};
use core::ptr::null_mut;
use core::sync::atomic::{AtomicPtr, Ordering::Relaxed};
use rustix::mm::{MapFlags, ProtFlags};

const AT_BASE: usize = 7;

// Both lists end with null. Relaxed: they are written before the loader first asks anything.
static ARGUMENTS: AtomicPtr<*const c_char> = AtomicPtr::new(null_mut());
static ENVIRONMENT: AtomicPtr<*const c_char> = AtomicPtr::new(null_mut());

/// # Safety
/// These are the lists that the kernel has made, and nothing else in this module has been called.
pub unsafe fn remember(arguments: *mut *const c_char, environment: *mut *const c_char) {
    ARGUMENTS.store(arguments, Relaxed);
    ENVIRONMENT.store(environment, Relaxed);
}

fn entries() -> impl Iterator<Item = *const c_char> {
    // SAFETY: the list ends with null.
    (0..).map(|index| unsafe { ENVIRONMENT.load(Relaxed).add(index).read() }).take_while(|text| !text.is_null())
}

/// The variables whose names start with `F`, `G` or `L`, which spares most others a count of their length.
pub fn variables() -> impl Iterator<Item = &'static [u8]> {
    // SAFETY: each entry is a C string.
    unsafe {
        entries()
            .filter(|text| matches!(text.read() as u8, b'F' | b'G' | b'L'))
            .map(|text| CStr::from_ptr(text).to_bytes())
    }
}

/// Puts an idle variable in its place. A shorter list would mislead programs that seek the kernel's pairs behind it.
pub fn hide_last_variable() {
    // Programs such as bash write into their variables.
    static mut IDLE: [u8; 21] = *b"_FERROMP_RESTARTED=1\0";
    if let Some(last) = entries().count().checked_sub(1) {
        // SAFETY: the entry is in the list, which is on the stack.
        unsafe { ENVIRONMENT.load(Relaxed).add(last).write((&raw mut IDLE).cast()) };
    }
}

pub fn program() -> &'static CStr {
    // SAFETY: the first argument is null or a C string.
    unsafe { ARGUMENTS.load(Relaxed).read().as_ref().map_or(c"the program", |name| CStr::from_ptr(name)) }
}

/// Whether the kernel has started the program itself, and not Valgrind or the loader, which a new start would leave out.
fn is_direct() -> bool {
    // SAFETY: the kernel's pairs of key and value follow the environment, up to the key 0.
    let has_loader = unsafe {
        let pairs = ENVIRONMENT.load(Relaxed).add(entries().count() + 1).cast::<[usize; 2]>();
        let mut pairs = (0..).map(|index| pairs.add(index).read()).take_while(|&[key, _]| key != 0);
        pairs.any(|[key, value]| key == AT_BASE && value != 0)
    };
    let mut preloads = variables().filter_map(|variable| variable.strip_prefix(b"LD_PRELOAD="));
    has_loader && !preloads.any(|list| list.split(|&byte| byte == b'/').any(|part| part.starts_with(b"vgpreload_")))
}

/// Starts the program again with one more variable, which ends with a zero byte. Returns only if that cannot be done.
pub fn again(replaces_last: bool, variable: &[u8]) {
    if !is_direct() {
        return;
    }
    // The process is named after the path that it is started with, so the link itself will not do.
    let mut path = [0u8; 4097];
    if rustix::fs::readlinkat_raw(rustix::fs::CWD, c"/proc/self/exe", &mut path[..4096]).is_err() {
        return;
    }
    let kept = entries().count() - usize::from(replaces_last);
    let (size, access) = ((kept + 2) * size_of::<usize>(), ProtFlags::READ | ProtFlags::WRITE);
    // SAFETY: the new mapping is ours alone, and has room for the entries and for the null that it is filled with.
    unsafe {
        let Ok(list) = rustix::mm::mmap_anonymous(null_mut(), size, access, MapFlags::PRIVATE) else { return };
        for (index, entry) in entries().take(kept).chain([variable.as_ptr().cast()]).enumerate() {
            list.cast::<*const c_char>().add(index).write(entry);
        }
        syscalls::raw_syscall!(syscalls::Sysno::execve, path.as_ptr(), ARGUMENTS.load(Relaxed), list);
    }
}
