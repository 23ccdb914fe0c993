//! The memory of a live process or of a core file.

use crate::symbols::{Mapping, Symbols, map_file, parse_maps};
use anyhow::{Context, Result, ensure};
use memmap2::Mmap;
use object::NativeEndian;
use object::elf::{ET_CORE, FileHeader64, NT_FILE, PT_LOAD};
use object::read::elf::{FileHeader, ProgramHeader};
use std::ffi::{CStr, OsStr};
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::Path;

enum Source {
    /// `/proc/PID/mem`. Reading it does not stop the process, so none of its system calls is disturbed.
    Live(File),
    /// The file, and each segment's address, offset and length in it.
    Core(Mmap, Vec<[u64; 3]>),
}

pub struct Image {
    source: Source,
    pub symbols: Symbols,
}

impl Image {
    pub fn open(target: &Path) -> Result<Self> {
        match target.to_str().and_then(|text| text.parse::<u32>().ok()) {
            Some(pid) => Self::live(pid),
            None => Self::core(target).with_context(|| format!("cannot read {} as a core file", target.display())),
        }
    }

    pub fn is_live(&self) -> bool {
        matches!(self.source, Source::Live(_))
    }

    fn live(pid: u32) -> Result<Self> {
        let folder = Path::new("/proc").join(pid.to_string());
        ensure!(folder.exists(), "there is no process {pid}");
        let memory = File::open(folder.join("mem"))
            .with_context(|| format!("cannot read process {pid}; it takes the rights that a debugger needs"))?;
        // The process may be in a container, with files of its own.
        let mappings = parse_maps(&fs::read(folder.join("maps"))?, &folder.join("root"));
        Ok(Self { source: Source::Live(memory), symbols: Symbols::new(mappings) })
    }

    fn core(path: &Path) -> Result<Self> {
        let (bytes, order) = (map_file(path)?, NativeEndian);
        let header = FileHeader64::<NativeEndian>::parse(&*bytes)?;
        ensure!(header.e_type(order) == ET_CORE, "it is another kind of ELF file");
        let (mut segments, mut mappings) = (Vec::new(), Vec::new());
        for segment in header.program_headers(order, &*bytes)? {
            if segment.p_type(order) == PT_LOAD {
                segments.push([segment.p_vaddr(order), segment.p_offset(order), segment.p_filesz(order)]);
            }
            for note in segment
                .notes(order, &*bytes)?
                .into_iter()
                .flatten()
                .flatten()
                .filter(|note| note.n_type(order) == NT_FILE)
            {
                mappings = mapped_files(note.desc()).context("its list of files is damaged")?;
            }
        }
        Ok(Self { source: Source::Core(bytes, segments), symbols: Symbols::new(mappings) })
    }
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

impl ompd::Memory for &Image {
    fn symbol(&self, name: &CStr) -> Option<u64> {
        // Of two copies of the runtime, the one that has been used has something in its root.
        let is_used = |&address: &u64| {
            let mut first = [0; 8];
            self.read(address, &mut first) && first != [0; 8]
        };
        let addresses: Vec<_> = self.symbols.addresses_of(name.to_str().ok()?).collect();
        addresses.iter().copied().find(is_used).or(addresses.first().copied())
    }

    fn read(&self, address: u64, bytes: &mut [u8]) -> bool {
        match &self.source {
            Source::Live(memory) => memory.read_exact_at(bytes, address).is_ok(),
            Source::Core(core, segments) => {
                let dumped = segments
                    .iter()
                    .find(|[start, _, length]| address.checked_sub(*start).is_some_and(|offset| offset < *length));
                match dumped {
                    Some([start, offset, _]) => {
                        let part = core
                            .get(offset.wrapping_add(address - start) as usize..)
                            .and_then(|rest| rest.get(..bytes.len()));
                        part.map(|part| bytes.copy_from_slice(part)).is_some()
                    }
                    // A core file leaves out what the program's own files hold.
                    None => self.symbols.locate(address).is_some_and(|(path, offset)| {
                        File::open(path).and_then(|file| file.read_exact_at(bytes, offset)).is_ok()
                    }),
                }
            }
        }
    }
}
