//! One thread-local word.
//!
//! `thread_local!` in a shared library calls `__tls_get_addr` on each use, and initial-exec storage makes `dlopen`
//! fail once the process's spare room is used up. A TLS descriptor is quick where there is room and works where not.

use std::arch::{asm, global_asm};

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

/// The calling thread's word, which starts as zero.
#[inline(always)]
pub fn slot() -> *mut usize {
    let address;
    // SAFETY: the descriptor sequence of the psABI. Before glibc 2.40 its slow path can clobber vector registers.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        asm!(
            "leaq ferromp_thread@TLSDESC(%rip), %rax",
            "call *ferromp_thread@TLSCALL(%rax)",
            "addq %fs:0, %rax",
            out("rax") address,
            out("xmm0") _, out("xmm1") _, out("xmm2") _, out("xmm3") _, out("xmm4") _, out("xmm5") _,
            out("xmm6") _, out("xmm7") _, out("xmm8") _, out("xmm9") _, out("xmm10") _, out("xmm11") _,
            out("xmm12") _, out("xmm13") _, out("xmm14") _, out("xmm15") _,
            options(att_syntax, pure, nomem),
        );
    }
    // SAFETY: the descriptor sequence of the psABI.
    #[cfg(target_arch = "aarch64")]
    unsafe {
        asm!(
            "adrp x0, :tlsdesc:ferromp_thread",
            "ldr x1, [x0, #:tlsdesc_lo12:ferromp_thread]",
            "add x0, x0, #:tlsdesc_lo12:ferromp_thread",
            ".tlsdesccall ferromp_thread",
            "blr x1",
            "mrs x1, tpidr_el0",
            "add x0, x0, x1",
            out("x0") address, out("x1") _, out("x30") _,
            options(pure, nomem),
        );
    }
    address
}
