//! One thread-local word.
//!
//! `thread_local!` in a shared library calls `__tls_get_addr` on each use, and initial-exec storage makes `dlopen`
//! fail once the process's spare room is used up. A TLS descriptor works either way. Where the loader did find room, the
//! word lies at the same offset in every thread, and [`peek`] reads it there without the descriptor's call.

use std::arch::{asm, global_asm};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

global_asm!(
    ".pushsection .tbss.ferromp_thread,\"awT\",%nobits",
    ".p2align 3",
    ".globl ferromp_thread",
    ".hidden ferromp_thread",
    ".type ferromp_thread,%tls_object",
    "ferromp_thread: .zero 8",
    ".size ferromp_thread,8",
    ".popsection",
);

/// The word's offset from the thread pointer, once that is known to be fixed; else 0. Relaxed: it guards no data.
static FIXED_OFFSET: AtomicUsize = AtomicUsize::new(0);

/// The calling thread's word, or 0 if there is no quick way to it.
#[inline(always)]
pub fn peek() -> usize {
    let mut word = FIXED_OFFSET.load(Relaxed);
    if word != 0 {
        // SAFETY: every thread has the word at this offset.
        unsafe {
            #[cfg(target_arch = "x86_64")]
            asm!("mov {0}, fs:[{0}]", inout(reg) word, options(pure, readonly, nostack, preserves_flags));
            #[cfg(target_arch = "aarch64")]
            asm!("mrs {1}, tpidr_el0", "ldr {0}, [{1}, {0}]", inout(reg) word, out(reg) _, options(pure, readonly, nostack));
        }
    }
    word
}

/// Whether `peek` works. If not, a thread's first call of `slot` allocates.
pub fn has_fixed_offset() -> bool {
    FIXED_OFFSET.load(Relaxed) != 0
}

/// The calling thread's word, which starts as zero.
#[inline]
pub fn slot() -> *mut usize {
    let (_, offset, thread_pointer) = resolve();
    thread_pointer.wrapping_add(offset) as *mut usize
}

/// Lets `peek` work, if the word is in static storage.
pub fn find_fixed_offset() {
    let (descriptor, offset, _) = resolve();
    // SAFETY: unless the linker has put the offset in its place, this is the descriptor: a function and its argument.
    // For static storage that argument is the offset itself.
    if descriptor == offset || unsafe { *(descriptor as *const usize).add(1) } == offset {
        FIXED_OFFSET.store(offset, Relaxed);
    }
}

/// The descriptor's address, the offset that it gives, and the thread pointer.
#[inline(always)]
fn resolve() -> (usize, usize, usize) {
    let (descriptor, offset, thread_pointer);
    // SAFETY: the descriptor sequence of the psABI. Before glibc 2.40 its slow path can clobber vector registers.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        asm!(
            "leaq ferromp_thread@TLSDESC(%rip), %rax",
            "movq %rax, %rcx",
            "call *ferromp_thread@TLSCALL(%rax)",
            "movq %fs:0, %rdx",
            out("rcx") descriptor, out("rax") offset, out("rdx") thread_pointer,
            clobber_abi("C"), options(att_syntax, pure, nomem),
        );
    }
    // SAFETY: the descriptor sequence of the psABI.
    #[cfg(target_arch = "aarch64")]
    unsafe {
        asm!(
            "adrp x0, :tlsdesc:ferromp_thread",
            "ldr x1, [x0, #:tlsdesc_lo12:ferromp_thread]",
            "add x0, x0, #:tlsdesc_lo12:ferromp_thread",
            "mov x2, x0",
            ".tlsdesccall ferromp_thread",
            "blr x1",
            "mrs x1, tpidr_el0",
            out("x2") descriptor, out("x0") offset, out("x1") thread_pointer, out("x30") _,
            options(pure, nomem),
        );
    }
    (descriptor, offset, thread_pointer)
}
