//! Trampolines into the user's outlined functions. Each stores its frame pointer as the task's exit frame.

use std::arch::naked_asm;
use std::cell::Cell;

/// Calls `function(first, second)`.
///
/// # Safety
/// `function` is a C function that takes those arguments, or the first alone.
#[unsafe(naked)]
pub unsafe extern "C" fn with_two(first: usize, second: usize, function: usize, exit_frame: &Cell<usize>) {
    #[cfg(target_arch = "x86_64")]
    naked_asm!(
        ".cfi_startproc",
        "push rbp",
        ".cfi_def_cfa_offset 16",
        ".cfi_offset rbp, -16",
        "mov rbp, rsp",
        "mov [rcx], rbp",
        "call rdx",
        "pop rbp",
        ".cfi_def_cfa_offset 8",
        "ret",
        ".cfi_endproc",
    );
    #[cfg(target_arch = "aarch64")]
    naked_asm!(
        ".cfi_startproc",
        "stp x29, x30, [sp, #-16]!",
        ".cfi_def_cfa_offset 16",
        ".cfi_offset x29, -16",
        ".cfi_offset x30, -8",
        "mov x29, sp",
        "str x29, [x3]",
        "blr x2",
        "ldp x29, x30, [sp], #16",
        ".cfi_def_cfa_offset 0",
        "ret",
        ".cfi_endproc",
    );
}

/// How many words after the first two go in registers; that many are always read.
pub const REGISTER_WORDS: usize = if cfg!(target_arch = "x86_64") { 4 } else { 6 };

/// Calls `function(first, second, rest[0], .., rest[count - 1])`.
///
/// # Safety
/// `function` is a C function that takes those arguments. `rest` has `count` words, and at least [`REGISTER_WORDS`].
#[unsafe(naked)]
pub unsafe extern "C" fn with_many(
    first: usize,
    second: usize,
    function: usize,
    exit_frame: &Cell<usize>,
    rest: *const usize,
    count: usize,
) {
    #[cfg(target_arch = "x86_64")]
    naked_asm!(
        ".cfi_startproc",
        "push rbp",
        ".cfi_def_cfa_offset 16",
        ".cfi_offset rbp, -16",
        "mov rbp, rsp",
        ".cfi_def_cfa_register rbp",
        "mov [rcx], rbp",
        "mov r11, rdx",
        "cmp r9, 4",
        "jbe 3f",
        // An odd number of pushes would misalign the stack.
        "test r9b, 1",
        "jz 2f",
        "push rax",
        "2: push qword ptr [r8 + 8 * r9 - 8]",
        "dec r9",
        "cmp r9, 4",
        "ja 2b",
        "3: mov rdx, [r8]",
        "mov rcx, [r8 + 8]",
        "mov r9, [r8 + 24]",
        "mov r8, [r8 + 16]",
        "call r11",
        "leave",
        ".cfi_def_cfa rsp, 8",
        "ret",
        ".cfi_endproc",
    );
    #[cfg(target_arch = "aarch64")]
    naked_asm!(
        ".cfi_startproc",
        "stp x29, x30, [sp, #-16]!",
        "mov x29, sp",
        ".cfi_def_cfa x29, 16",
        ".cfi_offset x29, -16",
        ".cfi_offset x30, -8",
        "str x29, [x3]",
        "mov x16, x2",
        "subs x9, x5, #6",
        "b.ls 3f",
        // The stack grows in pairs of words.
        "add x10, x9, #1",
        "lsr x10, x10, #1",
        "sub x10, x29, x10, lsl #4",
        "mov sp, x10",
        "add x11, x4, #48",
        "2: ldr x12, [x11], #8",
        "str x12, [x10], #8",
        "subs x9, x9, #1",
        "b.ne 2b",
        "3: ldp x2, x3, [x4]",
        "ldp x6, x7, [x4, #32]",
        "ldp x4, x5, [x4, #16]",
        "blr x16",
        "mov sp, x29",
        "ldp x29, x30, [sp], #16",
        ".cfi_def_cfa sp, 0",
        "ret",
        ".cfi_endproc",
    );
}

/// Whether `address` is where a function that a trampoline called returns to.
pub fn is_inside(address: usize) -> bool {
    // The offset just after each one's call instruction; the tests check them against the code.
    let returns = if cfg!(target_arch = "x86_64") { [9, 55] } else { [16, 76] };
    [with_two as *const (), with_many as *const ()]
        .iter()
        .zip(returns)
        .any(|(&start, offset)| address == start as usize + offset)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[unsafe(naked)]
    extern "C" fn store_return_address(_slot: &Cell<usize>) {
        #[cfg(target_arch = "x86_64")]
        naked_asm!("mov rax, [rsp]", "mov [rdi], rax", "ret");
        #[cfg(target_arch = "aarch64")]
        naked_asm!("str x30, [x0]", "ret");
    }

    #[test]
    fn return_addresses_are_recognized() {
        let (seen, frame) = ([Cell::new(0), Cell::new(0)], Cell::new(0));
        let function = store_return_address as *const () as usize;
        // SAFETY: the function takes a cell, and `rest` is long enough.
        unsafe {
            with_two(seen[0].as_ptr() as usize, 0, function, &frame);
            with_many(seen[1].as_ptr() as usize, 0, function, &frame, [0; 9].as_ptr(), 9);
        }
        assert_eq!(seen.map(|address| is_inside(address.get())), [true; 2]);
    }
}
