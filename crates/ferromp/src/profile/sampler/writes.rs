//! From a sample's registers and x86-64 code to the memory that the thread was writing.
//!
//! A timer's interrupt waits for a slow instruction to end, so the sample lies just after that: behind an atomic, or
//! between the load and the store of an update. A write counts only if the thread is certain to make it, and the
//! registers of the sample are those of its address.

use iced_x86::{CodeSize, Decoder, DecoderOptions, FlowControl, Instruction, InstructionInfoFactory};
use iced_x86::{Mnemonic, OpAccess, Register, UsedMemory};
use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::os::unix::fs::FileExt;

/// Instructions have no marks between them, but decoding from any byte falls into step long before this many.
const LEAD_IN: u64 = 128;
/// The bytes that are searched for a jump back to the sample.
const LOOP_BYTES: usize = 2048;
/// How many instructions ahead a store may be.
const REACH: usize = 4;
const MOST_KNOWN: usize = 1 << 16;

pub struct Write {
    /// The instruction's address.
    pub code: u64,
    pub address: u64,
    pub size: u64,
    pub is_atomic: bool,
}

/// An instruction that writes memory.
#[derive(Clone, Copy)]
struct Store {
    code: u64,
    memory: UsedMemory,
    is_atomic: bool,
}

fn writes(access: OpAccess) -> bool {
    matches!(access, OpAccess::Write | OpAccess::CondWrite | OpAccess::ReadWrite | OpAccess::ReadCondWrite)
}

/// The store that a sample at `pc` stands for. `bytes` is the code from `start` on.
fn store_at(bytes: &[u8], start: u64, pc: u64) -> Option<Store> {
    let decode = |skipped: usize| Decoder::with_ip(64, &bytes[skipped..], start + skipped as u64, DecoderOptions::NONE);
    let meets_sample =
        |skipped: &usize| decode(*skipped).into_iter().find(|it| it.ip() >= pc).is_some_and(|it| it.ip() == pc);
    let code: Vec<Instruction> = decode((0..bytes.len().min(16)).find(meets_sample)?).into_iter().collect();
    let position = code.iter().position(|instruction| instruction.ip() == pc)?;
    // After a jump, the instruction above the sample has not run.
    let is_target = code.iter().any(|instruction| instruction.near_branch_target() == pc);

    let mut factory = InstructionInfoFactory::new();
    // Gives the instruction's store, unless its address depends on a register in `changed` or on one that it changes
    // before the sample.
    let mut examine = |instruction: &Instruction, changed: &mut Vec<Register>| {
        let (info, known) = (factory.info(instruction), changed.len());
        let written = info.used_registers().iter().filter(|used| writes(used.access()));
        changed.extend(written.map(|used| used.register().full_register()));
        let stale = if instruction.ip() < pc { &changed[..] } else { &changed[..known] };
        let is_usable =
            |register: Register| register == Register::None || register.is_gpr64() && !stale.contains(&register);
        let memory = *info.used_memory().iter().find(|memory| writes(memory.access()))?;
        // The stack and thread-local storage are the thread's own.
        let is_own = memory.base() == Register::RSP || [Register::FS, Register::GS].contains(&memory.segment());
        let is_plain = memory.address_size() == CodeSize::Code64 && !instruction.is_string_instruction();
        let is_atomic = instruction.has_lock_prefix() || instruction.mnemonic() == Mnemonic::Xchg;
        (is_plain && !is_own && is_usable(memory.base()) && is_usable(memory.index())).then_some(Store {
            code: instruction.ip(),
            memory,
            is_atomic,
        })
    };
    let goes_on = |instruction: &&Instruction| instruction.flow_control() == FlowControl::Next;
    let previous = code[..position].last().filter(|_| !is_target).filter(goes_on);
    let mut changed = Vec::new();
    let behind = previous.and_then(|instruction| examine(instruction, &mut Vec::new()));
    behind.or_else(|| code[position..].iter().take(REACH).take_while(goes_on).find_map(|it| examine(it, &mut changed)))
}

impl Store {
    fn write(self, general: &[u64; 16]) -> Option<Write> {
        let value = |register: Register, _, _| Some(if register.is_gpr64() { general[register.number()] } else { 0 });
        let (address, size) = (self.memory.virtual_address(0, value)?, self.memory.memory_size().size() as u64);
        Some(Write { code: self.code, address, size, is_atomic: self.is_atomic })
    }
}

/// The stores of one process, by the program counter of a sample.
#[derive(Default)]
pub struct Stores {
    known: HashMap<u64, Option<Store>>,
    /// Decoding takes long, and is not worth it for an instruction that is sampled only once.
    seen: HashSet<u64>,
    version: u64,
}

impl Stores {
    /// `version` changes when the process's code does.
    pub fn write(&mut self, pc: u64, general: &[u64; 16], memory: &File, version: u64) -> Option<Write> {
        if std::mem::replace(&mut self.version, version) != version || self.seen.len() == MOST_KNOWN {
            self.known.clear();
            self.seen.clear();
        }
        if self.seen.insert(pc) {
            return None;
        }
        let find = || {
            let (start, mut bytes) = (pc.checked_sub(LEAD_IN)?, [0; LOOP_BYTES]);
            let length = memory.read_at(&mut bytes, start).ok()?;
            store_at(&bytes[..length], start, pc)
        };
        self.known.entry(pc).or_insert_with(find).as_ref()?.write(general)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LOCK_ADD: &[u8] = &[0xf0, 0x48, 0x83, 0x47, 0x08, 0x01]; // lock add qword [rdi + 8], 1
    const STORE: &[u8] = &[0x89, 0x04, 0xb7]; // mov [rdi + 4 * rsi], eax
    const NEXT_INDEX: &[u8] = &[0x48, 0xff, 0xc6]; // inc rsi
    const COMPUTE: &[u8] = &[0x01, 0xc0]; // add eax, eax
    const BACK_TO_COMPUTE: &[u8] = &[0x75, 0xfc]; // jne, to the two bytes before it
    const RETURN: &[u8] = &[0xc3];

    /// The address, size and atomicity of the write for a sample between two runs of code, with rsi 2 and rdi 1000.
    fn write_between(before: &[&[u8]], after: &[&[u8]]) -> Option<(u64, u64, bool)> {
        let (before, mut general) = (before.concat(), [0; 16]);
        (general[6], general[7]) = (2, 1000);
        let write = store_at(&[&before[..], &after.concat(), RETURN].concat(), 0x1000, 0x1000 + before.len() as u64)?
            .write(&general)?;
        Some((write.address, write.size, write.is_atomic))
    }

    #[test]
    fn a_sample_stands_for_the_write_just_behind_it_or_shortly_ahead() {
        assert_eq!(write_between(&[LOCK_ADD], &[COMPUTE]), Some((1008, 8, true)));
        assert_eq!(write_between(&[COMPUTE], &[COMPUTE, STORE]), Some((1008, 4, false)));
    }

    #[test]
    fn a_write_that_may_not_happen_or_whose_address_will_change_does_not_count() {
        assert_eq!(write_between(&[STORE], &[COMPUTE, BACK_TO_COMPUTE, STORE]), None);
        assert_eq!(write_between(&[COMPUTE], &[NEXT_INDEX, STORE]), None);
    }

    #[test]
    fn a_store_that_is_found_in_any_bytes_lies_beside_the_sample() {
        let mut random = fastrand::Rng::with_seed(25);
        for _ in 0..2000 {
            let bytes: Vec<u8> = (0..random.usize(..200)).map(|_| random.u8(..)).collect();
            let write = store_at(&bytes, 0x1000, 0x1080).and_then(|store| store.write(&[u64::MAX; 16]));
            assert!(write.is_none_or(|write| (0x1080 - 15..0x1080 + 15 * REACH as u64).contains(&write.code)));
        }
    }
}
