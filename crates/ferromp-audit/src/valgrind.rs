//! Requests to Valgrind, from `valgrind.h`. Only instructions can make them, and those do nothing on a real processor.

use core::arch::asm;

const RUNNING_ON_VALGRIND: usize = 0x1001;
const CHANGE_OPTION: usize = 0x1203;

fn request(kind: usize, argument: usize) -> usize {
    let (words, mut answer) = ([kind, argument, 0, 0, 0, 0], 0);
    // SAFETY: the rotations add up to whole turns, and the last instruction changes nothing.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        asm!(
            "rol rdi, 3", "rol rdi, 13", "rol rdi, 61", "rol rdi, 51", "xchg rbx, rbx",
            in("rax") words.as_ptr(), inout("rdx") answer,
        );
        #[cfg(target_arch = "aarch64")]
        asm!(
            "ror x12, x12, #3", "ror x12, x12, #13", "ror x12, x12, #51", "ror x12, x12, #61", "orr x10, x10, x10",
            in("x4") words.as_ptr(), inout("x3") answer,
        );
    }
    answer
}

pub fn is_running() -> bool {
    request(RUNNING_ON_VALGRIND, 0) != 0
}

/// Has Valgrind check what `execve` starts. It does so in a new Valgrind, which has the user's options again.
pub fn follow_exec() {
    request(CHANGE_OPTION, c"--trace-children=yes".as_ptr() as usize);
}
