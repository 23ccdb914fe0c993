//! How the environment crosses a restart, so that the program and its children find it as it was.
//!
//! The auditor renames `LD_AUDIT`, and adds two variables at the end: an `LD_PRELOAD` that overrides the user's, and a
//! mark. The preloaded library undoes all three.

use crate::start::{List, Start, items, value_in};
use alloc::vec::Vec;
use rustix::fd::{BorrowedFd, RawFd};
use rustix::io::FdFlags;
use rustix::path::DecInt;

const AUDIT: &str = "LD_AUDIT";
/// It differs from the true name in its first letter only.
const RENAMED_AUDIT: &str = "_D_AUDIT";
/// Its value lists the descriptors that were kept open for `LD_PRELOAD`.
const MARK: &str = "_FERROMP_RESTART";
/// With this in the mark, the environment first passes through Valgrind's launcher, which must leave it as it is.
const FOR_VALGRIND: &[u8] = b"valgrind ";
const AT_IGNORE: usize = 1;

/// The environment for the second start, with a zero byte after each variable.
pub fn environment(start: Start, preloads: &[&[u8]], descriptors: impl Iterator<Item = RawFd>) -> Vec<u8> {
    let mut all = Vec::with_capacity(1 << 16);
    let mut add = |parts: &[&[u8]]| parts.iter().for_each(|part| all.extend_from_slice(part));
    for variable in start.variables() {
        match variable.strip_prefix(AUDIT.as_bytes()) {
            Some(rest @ [b'=', ..]) => add(&[RENAMED_AUDIT.as_bytes(), rest, b"\0"]),
            _ => add(&[variable, b"\0"]),
        }
    }
    add(&[b"LD_PRELOAD=", &preloads.join(&b':'), b"\0", MARK.as_bytes(), b"="]);
    add(&[if start.is_under_valgrind() { FOR_VALGRIND } else { b"" }]);
    descriptors.for_each(|descriptor| add(&[DecInt::new(descriptor).as_bytes(), b" "]));
    add(&[b"\0"]);
    all
}

/// Gives whether the process had been restarted.
///
/// # Safety
/// `list` is the process's environment, and no other thread uses it.
pub unsafe fn restore(list: List) -> bool {
    // SAFETY: the caller's contract. All indices are within the list, and its texts are writable.
    unsafe {
        let mut marks =
            items(list).enumerate().filter_map(|(index, variable)| Some((index, value_in(variable, MARK)?)));
        let Some((mark, descriptors)) = marks.next() else { return false };
        if descriptors.starts_with(FOR_VALGRIND) && !Start::new(0, list, list).is_under_valgrind() {
            return false;
        }
        for number in descriptors.split(|&byte| byte == b' ').filter_map(|it| str::from_utf8(it).ok()?.parse().ok()) {
            _ = rustix::io::fcntl_setfd(BorrowedFd::borrow_raw(number), FdFlags::CLOEXEC);
        }
        for variable in items(list).filter(|&variable| value_in(variable, RENAMED_AUDIT).is_some()) {
            variable.write(AUDIT.as_bytes()[0] as _);
        }
        // Before glibc 2.34, other libraries' initializers may have changed the list.
        let has_preloads = mark > 0 && value_in(*list.add(mark - 1), "LD_PRELOAD").is_some();
        let (first, end) = (mark - usize::from(has_preloads), items(list).count());
        list.add(mark + 1).copy_to(list.add(first), end - mark);
        if has_preloads {
            // Programs such as Go's seek the kernel's pairs behind the list. The two free words become an idle pair.
            list.add(end - 1).cast::<[usize; 2]>().write([AT_IGNORE, 0]);
        }
    }
    true
}
