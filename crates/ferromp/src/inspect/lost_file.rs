//! Programs and libraries that were rebuilt or deleted after a process loaded them.
//!
//! Memory still has a file's build id, exported symbols and unwind tables, but not the section headers through which
//! they are usually found. A copy with new section headers can be read like any other file.

use crate::symbols::map_file;
use object::elf::{self, Dyn64, FileHeader64, ProgramHeader64, SectionHeader64, Sym64};
use object::read::elf::{FileHeader, GnuHashTable, HashTable, ProgramHeader};
use object::{NativeEndian as Native, U16, U32, U64, pod};
use std::os::unix::fs::FileExt;
use std::path::Path;
use tempfile::NamedTempFile;

type Header = FileHeader64<Native>;
type Segment = ProgramHeader64<Native>;
type Read<'a> = &'a dyn Fn(u64, &mut [u8]) -> bool;

const PAGE: usize = 4096;

/// A file in a process's memory.
pub struct Loaded {
    start: u64,
    /// Core files have this much of each file too.
    first_page: Vec<u8>,
    segments: Vec<Segment>,
}

struct Section {
    name: &'static str,
    kind: elf::SectionType,
    address: u64,
    size: u64,
}

fn segments(bytes: &[u8]) -> Option<&[Segment]> {
    Header::parse(bytes).ok()?.program_headers(Native, bytes).ok()
}

fn build_id(bytes: &[u8]) -> Option<&[u8]> {
    let notes = segments(bytes)?.iter().filter_map(|segment| segment.notes(Native, bytes).ok()?);
    let mut notes = notes.flat_map(|notes| notes.map_while(Result::ok));
    Some(notes.find(|note| note.name() == elf::ELF_NOTE_GNU && note.n_type(Native) == elf::NT_GNU_BUILD_ID)?.desc())
}

impl Loaded {
    /// None if no ELF file begins at `start`.
    pub fn at(start: u64, read: Read) -> Option<Self> {
        let mut first_page = vec![0; PAGE];
        read(start, &mut first_page).then_some(())?;
        Some(Self { start, segments: segments(&first_page)?.into(), first_page })
    }

    pub fn is_from(&self, path: &Path) -> bool {
        map_file(path).is_ok_and(|bytes| match build_id(&self.first_page) {
            Some(id) => build_id(&bytes) == Some(id),
            None => bytes.starts_with(&self.first_page),
        })
    }

    fn segments_of(&self, kind: elf::ProgramType) -> impl Iterator<Item = &Segment> {
        self.segments.iter().filter(move |segment| segment.p_type(Native) == kind)
    }

    /// What loading added to the file's addresses.
    fn bias(&self) -> u64 {
        self.start.wrapping_sub(self.segments_of(elf::PT_LOAD).next().map_or(0, |first| first.p_vaddr(Native)))
    }

    /// Where an address lies in the file, and how much of its segment follows.
    fn locate(&self, address: u64) -> Option<(u64, u64)> {
        self.segments_of(elf::PT_LOAD).find_map(|segment| {
            let (offset, size) = segment.file_range(Native);
            let before = address.checked_sub(segment.p_vaddr(Native)).filter(|&before| before < size)?;
            Some((offset.checked_add(before)?, size - before))
        })
    }

    pub fn copy(&self, read: Read) -> Option<NamedTempFile> {
        let copy = NamedTempFile::new().ok()?;
        let (file, mut page) = (copy.as_file(), [0; PAGE]);
        for segment in self.segments_of(elf::PT_LOAD) {
            let (offset, size) = segment.file_range(Native);
            for done in (0..size).step_by(PAGE) {
                let part = &mut page[..PAGE.min((size - done) as usize)];
                if !read(self.bias().wrapping_add(segment.p_vaddr(Native)).wrapping_add(done), part) {
                    break;
                }
                file.write_all_at(part, offset.checked_add(done)?).ok()?;
            }
        }
        let bytes = map_file(copy.path()).ok()?;
        let mut sections: Vec<_> = self.symbol_sections(&bytes).into_iter().flatten().collect();
        sections.extend(self.unwind_sections(&bytes).into_iter().flatten());
        sections.extend(self.segments_of(elf::PT_NOTE).filter(|notes| notes.p_align(Native) == 4).map(|notes| {
            Section { name: ".note", kind: elf::SHT_NOTE, address: notes.p_vaddr(Native), size: notes.p_filesz(Native) }
        }));
        let (mut header, end) = (*Header::parse(&*self.first_page).ok()?, bytes.len().next_multiple_of(8) as u64);
        drop(bytes);

        let (table, names) = self.section_table(&sections, end);
        header.e_shoff = U64::new(Native, end);
        header.e_shnum = U16::new(Native, table.len() as u16);
        header.e_shstrndx = U16::new(Native, elf::SymbolSection::new(table.len() as u32 - 1));
        file.write_all_at(&[pod::bytes_of_slice(&table), names.as_bytes()].concat(), end).ok()?;
        file.write_all_at(pod::bytes_of(&header), 0).ok()?;
        Some(copy)
    }

    fn symbol_sections(&self, bytes: &[u8]) -> Option<[Section; 2]> {
        let entries: &[Dyn64<Native>] = self.segments.iter().find_map(|it| it.dynamic(Native, bytes).ok()?)?;
        let value = |tag| Some(entries.iter().find(|entry| entry.d_tag.get(Native) == tag)?.d_val.get(Native));
        // The loader has relocated these addresses, unless they are in read-only memory.
        let address = |tag| value(tag).map(|address| address.checked_sub(self.bias()).unwrap_or(address));
        let table = |tag| bytes.get(self.locate(address(tag)?)?.0 as usize..);
        let count = match table(elf::DT_GNU_HASH) {
            Some(table) => GnuHashTable::<Header>::parse(Native, table).ok()?.symbol_table_length(Native)?,
            None => HashTable::<Header>::parse(Native, table(elf::DT_HASH)?).ok()?.symbol_table_length(),
        };
        let size = u64::from(count) * size_of::<Sym64<Native>>() as u64;
        let symbols = Section { name: ".dynsym", kind: elf::SHT_DYNSYM, address: address(elf::DT_SYMTAB)?, size };
        let (address, size) = (address(elf::DT_STRTAB)?, value(elf::DT_STRSZ)?);
        Some([Section { name: ".dynstr", kind: elf::SHT_STRTAB, address, size }, symbols])
    }

    fn unwind_sections(&self, bytes: &[u8]) -> Option<[Section; 2]> {
        /// Version 1, and an address in four bytes that counts from where it stands. All linkers write this.
        const USUAL_START: [u8; 2] = [1, 0x1b];
        let index = self.segments_of(elf::PT_GNU_EH_FRAME).next()?;
        let data = index.data(Native, bytes).ok().filter(|data| data.starts_with(&USUAL_START))?;
        let distance = i32::from_ne_bytes(*data.get(4..)?.first_chunk()?);
        let (address, kind) = (index.p_vaddr(Native), elf::SHT_PROGBITS);
        let tables = address.checked_add_signed(4 + i64::from(distance))?;
        Some([
            Section { name: ".eh_frame_hdr", kind, address, size: data.len() as u64 },
            Section { name: ".eh_frame", kind, address: tables, size: self.locate(tables)?.1 },
        ])
    }

    /// Section headers to be written at `offset`, and the names that follow them. The last section is those names.
    fn section_table(&self, sections: &[Section], offset: u64) -> (Vec<SectionHeader64<Native>>, String) {
        let header = |name: usize, kind, address, offset, size| SectionHeader64 {
            sh_name: U32::new(Native, name as u32),
            sh_type: U32::new(Native, kind),
            sh_flags: Default::default(),
            sh_addr: U64::new(Native, address),
            sh_offset: U64::new(Native, offset),
            sh_size: U64::new(Native, size),
            // The symbols' names are in the first section.
            sh_link: U32::new(Native, (kind == elf::SHT_DYNSYM).into()),
            sh_info: Default::default(),
            sh_addralign: U64::new(Native, 4),
            sh_entsize: Default::default(),
        };
        let (mut table, mut names) = (vec![header(0, elf::SHT_NULL, 0, 0, 0)], String::from("\0"));
        for &Section { name, kind, address, size } in sections {
            table.push(header(names.len(), kind, address, self.locate(address).unwrap_or_default().0, size));
            names = names + name + "\0";
        }
        let names_offset = offset + ((table.len() + 1) * size_of::<SectionHeader64<Native>>()) as u64;
        table.push(header(0, elf::SHT_STRTAB, 0, names_offset, names.len() as u64));
        (table, names)
    }
}
