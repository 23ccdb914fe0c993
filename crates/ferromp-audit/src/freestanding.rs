//! What compiled code expects of the C library. The link hides these names, and fails if one more is wanted.
//!
//! Accesses are volatile, so that the compiler does not turn a loop back into a call of its own function. Each
//! `unsafe` block relies on the C standard's contract for the function.

#[global_allocator]
static ALLOCATOR: crate::heap::Pages = crate::heap::Pages;

#[panic_handler]
fn stop(_: &core::panic::PanicInfo) -> ! {
    loop {
        _ = rustix::process::kill_process(rustix::process::getpid(), rustix::process::Signal::ABORT);
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn strlen(text: *const u8) -> usize {
    // SAFETY: the standard's contract.
    (0..).take_while(|&index| unsafe { text.add(index).read_volatile() } != 0).count()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn bcmp(left: *const u8, right: *const u8, size: usize) -> i32 {
    // SAFETY: the standard's contract.
    (0..size).any(|index| unsafe { left.add(index).read_volatile() != right.add(index).read_volatile() }).into()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn memcpy(to: *mut u8, from: *const u8, size: usize) -> *mut u8 {
    // SAFETY: the standard's contract.
    (0..size).for_each(|index| unsafe { to.add(index).write_volatile(from.add(index).read()) });
    to
}

#[unsafe(no_mangle)]
unsafe extern "C" fn memmove(to: *mut u8, from: *const u8, size: usize) -> *mut u8 {
    // SAFETY: the standard's contract.
    let copy = |index| unsafe { to.add(index).write_volatile(from.add(index).read()) };
    if to.addr() < from.addr() {
        (0..size).for_each(copy)
    } else {
        (0..size).rev().for_each(copy)
    }
    to
}

#[unsafe(no_mangle)]
unsafe extern "C" fn memset(to: *mut u8, byte: i32, size: usize) -> *mut u8 {
    // SAFETY: the standard's contract.
    (0..size).for_each(|index| unsafe { to.add(index).write_volatile(byte as u8) });
    to
}
