//! A core file.

use super::kernel::{self, KernelThread};
use crate::symbols::{Mapping, map_file};
use anyhow::{Context, Result, ensure};
use libc::user_regs_struct;
use memmap2::Mmap;
use object::NativeEndian;
use object::elf::{ET_CORE, FileHeader64, NT_FILE, NT_PRSTATUS, PT_LOAD};
use object::read::elf::{FileHeader, ProgramHeader};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

pub struct Core {
    bytes: Mmap,
    /// Each segment's address, and its offset and length in the file.
    segments: Vec<[u64; 3]>,
    pub mappings: Vec<Mapping>,
    threads: Vec<(u32, user_regs_struct)>,
}

impl Core {
    pub fn open(path: &Path) -> Result<Self> {
        let (bytes, order) = (map_file(path)?, NativeEndian);
        let header = FileHeader64::<NativeEndian>::parse(&*bytes)?;
        ensure!(header.e_type(order) == ET_CORE, "it is another kind of ELF file");
        let (mut segments, mut mappings, mut threads) = (Vec::new(), Vec::new(), Vec::new());
        for segment in header.program_headers(order, &*bytes)? {
            if segment.p_type(order) == PT_LOAD {
                segments.push([segment.p_vaddr(order), segment.p_offset(order), segment.p_filesz(order)]);
            }
            for note in segment.notes(order, &*bytes)?.into_iter().flatten().map_while(Result::ok) {
                if note.n_type(order) == NT_FILE {
                    mappings = mapped_files(note.desc()).context("its list of files is damaged")?;
                } else if note.n_type(order) == NT_PRSTATUS {
                    threads.push(thread(note.desc()).context("its list of threads is damaged")?);
                }
            }
        }
        Ok(Self { bytes, segments, mappings, threads })
    }

    pub fn read(&self, mut address: u64, mut bytes: &mut [u8]) -> bool {
        while !bytes.is_empty() {
            let Some(dumped) = self.rest_of_segment(address) else { return false };
            let (part, rest) = bytes.split_at_mut(dumped.len().min(bytes.len()));
            part.copy_from_slice(&dumped[..part.len()]);
            (address, bytes) = (address.wrapping_add(part.len() as u64), rest);
        }
        true
    }

    fn rest_of_segment(&self, address: u64) -> Option<&[u8]> {
        self.segments.iter().find_map(|&[start, offset, length]| {
            let skipped = address.checked_sub(start).filter(|&skipped| skipped < length)?;
            // A limit on the size of core files may have cut the segment short.
            let rest = self.bytes.get(offset.checked_add(skipped)? as usize..).filter(|rest| !rest.is_empty())?;
            Some(&rest[..rest.len().min((length - skipped) as usize)])
        })
    }

    pub fn threads(&self, memory: &impl ompd::Memory) -> Vec<KernelThread> {
        let thread = |(id, all): &(u32, user_regs_struct)| {
            let (call, registers) = (kernel::interrupted_call(all, memory), Some(kernel::for_unwinding(all)));
            let (id, slept_throughout) = ((*id).into(), call.is_some());
            KernelThread { id, registers, stack: Vec::new(), call, slept_throughout, is_stopped: true }
        };
        self.threads.iter().map(thread).collect()
    }
}

/// `NT_PRSTATUS`, which is the `elf_prstatus` of `<sys/procfs.h>`.
fn thread(note: &[u8]) -> Option<(u32, user_regs_struct)> {
    const ID: usize = 32;
    const REGISTERS: usize = 112;
    let id = u32::from_ne_bytes(*note.get(ID..)?.first_chunk()?);
    let bytes = note.get(REGISTERS..REGISTERS + size_of::<user_regs_struct>())?;
    // SAFETY: there are enough bytes, and the record is all integers.
    Some((id, unsafe { bytes.as_ptr().cast::<user_regs_struct>().read_unaligned() }))
}

/// `NT_FILE`: a count and a page size, then each file's start, end and page, then their names.
fn mapped_files(note: &[u8]) -> Option<Vec<Mapping>> {
    let word = |index: usize| Some(u64::from_ne_bytes(*note.get(index.checked_mul(8)?..)?.first_chunk()?));
    let (count, page) = (word(0)? as usize, word(1)?);
    let names = note.get(count.checked_mul(24)?.checked_add(16)?..)?.split(|&byte| byte == 0);
    let mapping = |(index, name): (usize, &[u8])| {
        let (addresses, offset) = (word(2 + 3 * index)?..word(3 + 3 * index)?, word(4 + 3 * index)?.checked_mul(page)?);
        Some(Mapping { addresses, offset, path: OsStr::from_bytes(name).into() })
    };
    names.take(count).enumerate().map(mapping).collect()
}
