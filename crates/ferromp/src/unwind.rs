//! From a thread's registers and stack to its return addresses, by the tables that exceptions use.

use crate::symbols::{Mapping, Symbols, map_file};
use framehop::{ExplicitModuleSectionInfo, FrameAddress, MayAllocateDuringUnwind, Module, Unwinder as _};
use memmap2::Mmap;
use object::{Object, ObjectSection, ObjectSegment};
use std::collections::HashSet;
use std::ops::{Deref, Range};
use std::sync::Arc;

const MOST_FRAMES: usize = 256;

/// The program counter, the stack and frame pointers, and aarch64's link register. What is not known is 0.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Registers {
    pub pc: u64,
    pub sp: u64,
    pub fp: u64,
    pub lr: u64,
}

impl Registers {
    #[cfg(target_arch = "x86_64")]
    fn native(self) -> framehop::UnwindRegsNative {
        let Self { pc, sp, fp, lr: _no_such_register } = self;
        framehop::UnwindRegsNative::new(pc, sp, fp)
    }

    #[cfg(target_arch = "aarch64")]
    fn native(self) -> framehop::UnwindRegsNative {
        let signature = framehop::aarch64::PtrAuthMask::from_max_known_address((1 << 48) - 1);
        framehop::UnwindRegsNative::new_with_ptr_auth_mask(signature, self.lr, self.sp, self.fp)
    }
}

/// Part of a mapped file. The tables of a large library are too big to copy.
#[derive(Clone, Default)]
struct Section(Option<Arc<Mmap>>, Range<usize>);

impl Deref for Section {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        self.0.as_ref().and_then(|file| file.get(self.1.clone())).unwrap_or_default()
    }
}

/// For the threads of one process. It opens each file when a stack first leads there.
#[derive(Default)]
pub struct Unwinder {
    tables: framehop::UnwinderNative<Section, MayAllocateDuringUnwind>,
    cache: framehop::CacheNative<MayAllocateDuringUnwind>,
    /// The first addresses of the mappings that have been opened, or could not be.
    tried: HashSet<u64>,
}

impl Unwinder {
    /// The program counter and then the return addresses, as far as they can be found. `read` gives a word of the stack.
    pub fn walk(&mut self, symbols: &Symbols, start: Registers, mut read: impl FnMut(u64) -> Option<u64>) -> Vec<u64> {
        let (mut registers, mut addresses) = (start.native(), Vec::new());
        let mut next = Some(FrameAddress::from_instruction_pointer(start.pc));
        while let Some(frame) = next.filter(|_| addresses.len() < MOST_FRAMES) {
            addresses.push(frame.address());
            if let Some(mapping) = symbols.mappings.iter().find(|mapping| mapping.addresses.contains(&frame.address()))
                && self.tried.insert(mapping.addresses.start)
                && let Some(module) = module(symbols, mapping, frame.address())
            {
                self.tables.add_module(module);
            }
            let mut read = |address| read(address).ok_or(());
            let caller = self.tables.unwind_frame(frame, &mut registers, &mut self.cache, &mut read);
            next = caller.ok().flatten().and_then(FrameAddress::from_return_address);
        }
        addresses
    }
}

/// The tables for a mapping, in which `code` is some address.
fn module(symbols: &Symbols, mapping: &Mapping, code: u64) -> Option<Module<Section>> {
    let bytes = Arc::new(map_file(symbols.contents(&mapping.path)?).ok()?);
    let file = object::File::parse(&**bytes).ok()?;
    let offset = code - mapping.addresses.start + mapping.offset;
    let stated = file.segments().find_map(|segment| {
        let (start, length) = segment.file_range();
        offset.checked_sub(start).filter(|&inside| inside < length).map(|inside| segment.address() + inside)
    })?;
    let addresses = |name| file.section_by_name(name).map(|it| it.address()..it.address() + it.size());
    let contents = |name| {
        let (start, length) = file.section_by_name(name)?.file_range()?;
        Some(Section(Some(bytes.clone()), start as usize..start.checked_add(length)? as usize))
    };
    let sections = ExplicitModuleSectionInfo {
        text_svma: addresses(".text"),
        got_svma: addresses(".got"),
        eh_frame_svma: addresses(".eh_frame"),
        eh_frame: contents(".eh_frame"),
        eh_frame_hdr_svma: addresses(".eh_frame_hdr"),
        eh_frame_hdr: contents(".eh_frame_hdr"),
        ..ExplicitModuleSectionInfo::default()
    };
    Some(Module::new(String::new(), mapping.addresses.clone(), code.checked_sub(stated)?, sections))
}
