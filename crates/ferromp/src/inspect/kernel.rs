//! A thread as the kernel sees it, in a live process or a core file.

use crate::unwind::Registers;
use libc::user_regs_struct;

#[derive(Default)]
pub struct KernelThread {
    /// As the process itself knows it, which in a container is not the id in our `/proc`.
    pub id: u64,
    /// None if it could not be read.
    pub registers: Option<Registers>,
    /// A copy of the top of its stack, from the moment of its registers.
    pub stack: Vec<u8>,
    /// The system call in which it is blocked.
    pub call: Option<SystemCall>,
    /// It did not wake while the threads were read, so all such threads were asleep at one moment.
    pub slept_throughout: bool,
    /// A signal, a debugger or a core dump has stopped it, so a wait that it is in may already be over.
    pub is_stopped: bool,
}

#[derive(Clone, Copy)]
pub struct SystemCall {
    pub number: i64,
    pub arguments: [u64; 4],
}

/// A wait on a futex that has no time limit.
#[derive(Clone, Copy)]
pub struct FutexWait {
    pub address: u64,
    pub operation: i32,
    pub expected: u32,
    /// Only a thread of the same process can end it.
    pub is_private: bool,
}

impl SystemCall {
    pub fn name(self) -> &'static str {
        syscalls::Sysno::new(self.number as usize).map_or("a system call", |number| number.name())
    }

    pub fn endless_futex_wait(self) -> Option<FutexWait> {
        let [address, flags, expected, timeout] = self.arguments;
        let operation = flags as i32 & libc::FUTEX_CMD_MASK;
        let is_wait = [libc::FUTEX_WAIT, libc::FUTEX_WAIT_BITSET, libc::FUTEX_LOCK_PI].contains(&operation);
        let is_private = flags as i32 & libc::FUTEX_PRIVATE_FLAG != 0;
        let wait = FutexWait { address, operation, expected: expected as u32, is_private };
        (self.number == libc::SYS_futex && is_wait && timeout == 0).then_some(wait)
    }
}

/// What the kernel leaves as the result of a call that it will start again, unless a signal's handler runs.
#[cfg(target_arch = "x86_64")]
pub const ERESTARTNOHAND: i64 = 514;

#[cfg(target_arch = "x86_64")]
pub fn for_unwinding(all: &user_regs_struct) -> Registers {
    Registers { pc: all.rip, sp: all.rsp, fp: all.rbp, lr: 0 }
}

/// The call that a stopped thread was blocked in. Its result is then one of the kernel's codes for "interrupted".
#[cfg(target_arch = "x86_64")]
pub fn interrupted_call(all: &user_regs_struct, _memory: &impl ompd::Memory) -> Option<SystemCall> {
    let error = (all.rax as i64).wrapping_neg();
    let is_interrupted = error == i64::from(libc::EINTR) || (512..=516).contains(&error);
    let call = SystemCall { number: all.orig_rax as i64, arguments: [all.rdi, all.rsi, all.rdx, all.r10] };
    (call.number >= 0 && is_interrupted).then_some(call)
}

#[cfg(target_arch = "aarch64")]
pub fn for_unwinding(all: &user_regs_struct) -> Registers {
    Registers { pc: all.pc, sp: all.sp, fp: all.regs[29], lr: all.regs[30] }
}

/// The call that a stopped thread was blocked in. The kernel has then set it back to the call's instruction.
#[cfg(target_arch = "aarch64")]
pub fn interrupted_call(all: &user_regs_struct, memory: &impl ompd::Memory) -> Option<SystemCall> {
    const SVC: [u8; 4] = 0xd400_0001u32.to_le_bytes();
    let mut instruction = [0; 4];
    let call = SystemCall { number: all.regs[8] as i64, arguments: *all.regs.first_chunk()? };
    (memory.read(all.pc, &mut instruction) && instruction == SVC).then_some(call)
}
