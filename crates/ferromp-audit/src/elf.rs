//! The dynamic tables of a program or library, whether it is loaded or still a file.
//!
//! The records are `object`'s. Its readers start from a file's sections, which a loaded library does not have.

use core::iter::successors;
use object::NativeEndian as Native;
use object::elf::{self, DynamicTag, RelocationType, VersionIndex};
use object::pod::{self, Pod};

pub type Entry = elf::Dyn64<Native>;
type Header = elf::FileHeader64<Native>;
pub type Segment = elf::ProgramHeader64<Native>;
pub type Symbol = elf::Sym64<Native>;
type Relocation = elf::Rela64<Native>;

#[cfg(target_arch = "x86_64")]
mod machine {
    pub use object::elf::{
        EM_X86_64 as OURS, R_X86_64_GLOB_DAT as ADDRESS, R_X86_64_JUMP_SLOT as CALL, R_X86_64_TLSDESC as DESCRIPTOR,
        R_X86_64_TPOFF64 as THREAD_OFFSET,
    };
}
#[cfg(target_arch = "aarch64")]
mod machine {
    pub use object::elf::{
        EM_AARCH64 as OURS, R_AARCH64_GLOB_DAT as ADDRESS, R_AARCH64_JUMP_SLOT as CALL,
        R_AARCH64_TLS_TPREL as THREAD_OFFSET, R_AARCH64_TLSDESC as DESCRIPTOR,
    };
}

#[derive(Clone, Copy)]
enum Source<'a> {
    Loaded { base: u64 },
    File { bytes: &'a [u8], segments: &'a [Segment] },
}

#[derive(Clone, Copy)]
pub struct Tables<'a> {
    source: Source<'a>,
    entries: &'a [Entry],
    strings: &'a [u8],
    symbols: u64,
    versions: Option<u64>,
}

/// A version that an object asks of a library.
pub struct NeededVersion<'a> {
    pub library: &'a [u8],
    pub name: &'a [u8],
    pub index: VersionIndex,
    pub is_weak: bool,
}

/// A place at which the loader writes something about a symbol.
pub struct Reference<'a> {
    /// From the object's base.
    pub place: u64,
    kind: RelocationType,
    pub symbol: &'a Symbol,
    pub version: Option<VersionIndex>,
}

impl Reference<'_> {
    pub fn is_import(&self) -> bool {
        !is_defined(self.symbol)
    }

    /// Whether the place gets the symbol's address, and nothing else ever writes to it.
    pub fn is_slot(&self) -> bool {
        [machine::ADDRESS, machine::CALL].contains(&self.kind)
    }
}

fn is_defined(symbol: &Symbol) -> bool {
    symbol.st_shndx.get(Native) != elf::SHN_UNDEF
}

impl<'a> Tables<'a> {
    /// # Safety
    /// The loader has mapped an object at `base` for all of `'a`, and `first` is null or starts its dynamic section.
    pub unsafe fn loaded(base: u64, first: *const Entry) -> Self {
        // SAFETY: the section is mapped, up to the entry that ends it.
        let entries = unsafe {
            let count = || (0..).take_while(|&index| (*first.add(index)).d_tag.get(Native) != elf::DT_NULL).count();
            if first.is_null() { &[] } else { core::slice::from_raw_parts(first, count()) }
        };
        Self::new(Source::Loaded { base }, entries)
    }

    /// None unless the bytes are a library that this process could load.
    pub fn of_file(bytes: &'a [u8]) -> Option<Self> {
        let segments = segments_in(bytes)?;
        let dynamic = segments.iter().find(|segment| segment.p_type.get(Native) == elf::PT_DYNAMIC)?;
        let count = dynamic.p_filesz.get(Native) / size_of::<Entry>() as u64;
        let entries: &[Entry] = records(bytes, dynamic.p_offset.get(Native), count)?;
        let entries = entries.split(|entry| entry.d_tag.get(Native) == elf::DT_NULL).next()?;
        Some(Self::new(Source::File { bytes, segments }, entries))
    }

    fn new(source: Source<'a>, entries: &'a [Entry]) -> Self {
        let bare = Self { source, entries, strings: &[], symbols: 0, versions: None };
        let (symbols, versions) = (bare.value(elf::DT_SYMTAB).unwrap_or(0), bare.value(elf::DT_VERSYM));
        Self { strings: bare.table(elf::DT_STRTAB, elf::DT_STRSZ), symbols, versions, ..bare }
    }

    pub fn entries(self, tag: DynamicTag) -> impl Iterator<Item = &'a Entry> {
        self.entries.iter().filter(move |entry| entry.d_tag.get(Native) == tag)
    }

    fn value(self, tag: DynamicTag) -> Option<u64> {
        Some(self.entries(tag).next()?.d_val.get(Native))
    }

    /// Every address that is passed here comes from the object's own tables.
    fn records<T: Pod>(self, address: u64, count: u64) -> Option<&'a [T]> {
        match self.source {
            Source::Loaded { base } => {
                // The loader adds the base to some entries, unless the section is read-only.
                let address = if address < base { address + base } else { address };
                // SAFETY: the loader reads the same tables, and `object`'s records need no alignment.
                Some(unsafe { core::slice::from_raw_parts(address as *const T, count as usize) })
            }
            Source::File { bytes, segments } => segments.iter().find_map(|segment| {
                let offset = address.checked_sub(segment.p_vaddr.get(Native))?;
                let holds_it = segment.p_type.get(Native) == elf::PT_LOAD && offset < segment.p_filesz.get(Native);
                records(bytes, segment.p_offset.get(Native).checked_add(offset).filter(|_| holds_it)?, count)
            }),
        }
    }

    /// One record of the array at `address`.
    fn record<T: Pod>(self, address: u64, index: u32) -> Option<&'a T> {
        self.records(address.checked_add(u64::from(index) * size_of::<T>() as u64)?, 1)?.first()
    }

    fn word(self, address: u64, index: u32) -> Option<u32> {
        Some(self.record::<object::U32<Native>>(address, index)?.get(Native))
    }

    fn table<T: Pod>(self, start: DynamicTag, size: DynamicTag) -> &'a [T] {
        let place = self.value(start).zip(self.value(size)).filter(|&(_, size)| size != 0);
        place.and_then(|(start, size)| self.records(start, size / size_of::<T>() as u64)).unwrap_or_default()
    }

    /// A list whose records each give the distance to the next, or 0. Gives their addresses too.
    fn list<T: Pod>(self, first: Option<u64>, next: fn(&T) -> u32) -> impl Iterator<Item = (u64, &'a T)> {
        let at = move |address| Some((address, self.record(address, 0)?));
        successors(first.and_then(at), move |&(address, record)| match next(record) {
            0 => None,
            distance => at(address + u64::from(distance)),
        })
    }

    fn string(self, offset: impl Into<u64>) -> &'a [u8] {
        let rest = self.strings.get(offset.into() as usize..).unwrap_or_default();
        rest.split(|&byte| byte == 0).next().unwrap_or_default()
    }

    pub fn name_of(self, symbol: &Symbol) -> &'a [u8] {
        self.string(symbol.st_name.get(Native))
    }

    /// Quicker than `name_of`, which must find the end of a name that may be very long.
    pub fn is_named(self, symbol: &Symbol, name: &[u8]) -> bool {
        let rest = self.strings.get(symbol.st_name.get(Native) as usize..).unwrap_or_default();
        rest.get(name.len()) == Some(&0) && rest.starts_with(name)
    }

    /// The text of an entry such as `DT_SONAME`.
    pub fn text(self, tag: DynamicTag) -> Option<&'a [u8]> {
        Some(self.string(self.value(tag)?))
    }

    /// The folders that it and all libraries below it search first. A `DT_RUNPATH` voids them.
    pub fn inherited_folders(self) -> Option<&'a [u8]> {
        self.text(elf::DT_RPATH).filter(|_| self.value(elf::DT_RUNPATH).is_none())
    }

    /// The libraries that it was linked with.
    pub fn needs(self) -> impl Iterator<Item = &'a [u8]> {
        self.entries(elf::DT_NEEDED).map(move |entry| self.string(entry.d_val.get(Native)))
    }

    pub fn needed_versions(self) -> impl Iterator<Item = NeededVersion<'a>> {
        let libraries = self.list(self.value(elf::DT_VERNEED), |it: &elf::Verneed<Native>| it.vn_next.get(Native));
        libraries.flat_map(move |(address, library)| {
            let first = address + u64::from(library.vn_aux.get(Native));
            self.list(Some(first), |it: &elf::Vernaux<Native>| it.vna_next.get(Native)).map(move |(_, version)| {
                NeededVersion {
                    library: self.string(library.vn_file.get(Native)),
                    name: self.string(version.vna_name.get(Native)),
                    index: version.vna_other(Native).index(),
                    is_weak: version.vna_flags.get(Native).contains(elf::VER_FLG_WEAK),
                }
            })
        })
    }

    /// The index of a version that it defines.
    pub fn version(self, name: &[u8]) -> Option<VersionIndex> {
        let mut all = self.list(self.value(elf::DT_VERDEF), |it: &elf::Verdef<Native>| it.vd_next.get(Native));
        all.find_map(|(address, version)| {
            let names = self.record::<elf::Verdaux<Native>>(address + u64::from(version.vd_aux.get(Native)), 0)?;
            (self.string(names.vda_name.get(Native)) == name).then(|| version.vd_ndx.get(Native))
        })
    }

    fn version_of(self, symbol: u32) -> Option<VersionIndex> {
        let index = self.record::<elf::Versym<Native>>(self.versions?, symbol)?.0.get(Native).index();
        (!index.is_special()).then_some(index)
    }

    fn relocations(self) -> impl Iterator<Item = &'a Relocation> {
        // The relative ones come first, name no symbol, and are most of them.
        let relative = self.value(elf::DT_RELACOUNT).unwrap_or(0) as usize;
        let data = self.table::<Relocation>(elf::DT_RELA, elf::DT_RELASZ).iter().skip(relative);
        data.chain(self.table(elf::DT_JMPREL, elf::DT_PLTRELSZ))
    }

    /// Whether the loader must, or will try to, put some variable at a fixed distance from the thread pointer.
    pub fn wants_static_tls(self) -> bool {
        self.relocations().any(|it| matches!(it.r_type(Native, false), machine::THREAD_OFFSET | machine::DESCRIPTOR))
    }

    pub fn references(self) -> impl Iterator<Item = Reference<'a>> {
        self.relocations().filter_map(move |relocation| {
            let index = relocation.r_sym(Native, false);
            let (place, kind) = (relocation.r_offset.get(Native), relocation.r_type(Native, false));
            Some(Reference { place, kind, symbol: self.record(self.symbols, index)?, version: self.version_of(index) })
        })
    }

    /// The indices of the symbols that share a chain of the hash table with `name`, or of all symbols.
    fn candidates(self, name: Option<&[u8]>) -> Option<core::ops::Range<u32>> {
        let Some(table) = self.value(elf::DT_GNU_HASH) else {
            // The older kind of table is rare, so we only take the count of symbols from it.
            return Some(0..self.word(self.value(elf::DT_HASH)?, 1)?);
        };
        let header = self.record::<elf::GnuHashHeader<Native>>(table, 0)?;
        let (count, unhashed) = (header.bucket_count.get(Native), header.symbol_base.get(Native));
        let buckets = table + size_of_val(header) as u64 + 8 * u64::from(header.bloom_count.get(Native));
        let chain = match name {
            Some(name) => {
                // A Bloom filter, which comes before the buckets, rules out most names without a look at other pages.
                let (hash, filter) = (elf::gnu_hash(name), table + size_of_val(header) as u64);
                let index = (hash / 64).checked_rem(header.bloom_count.get(Native))?;
                let bits = 1 << (hash % 64) | 1 << (hash.checked_shr(header.bloom_shift.get(Native))? % 64);
                self.record::<object::U64<Native>>(filter, index).filter(|word| word.get(Native) & bits == bits)?;
                self.word(buckets, hash.checked_rem(count)?)?
            }
            // Chains lie in the order of their buckets.
            None => (0..count).rev().filter_map(|bucket| self.word(buckets, bucket)).find(|&chain| chain != 0)?,
        };
        // An empty bucket holds 0. The last hash of a chain has its low bit set.
        let (hashes, start) = (buckets + 4 * u64::from(count), chain.checked_sub(unhashed).filter(|_| chain != 0)?);
        let last = (start..).find(|&index| self.word(hashes, index).is_none_or(|hash| hash & 1 == 1))?;
        Some(if name.is_some() { chain } else { unhashed }..unhashed + last + 1)
    }

    /// The symbol that it defines with this name, at this version or at any.
    pub fn definition(self, name: &[u8], version: Option<&[u8]>) -> Option<&'a Symbol> {
        let mut candidates = self.candidates(Some(name))?;
        let version = version.map(|version| self.version(version));
        candidates.find_map(|index| {
            let symbol = self.record(self.symbols, index).filter(|&it| is_defined(it) && self.is_named(it, name))?;
            // A symbol without a version serves for any.
            let own = self.version_of(index);
            (own.is_none() || version.is_none_or(|version| version == own)).then_some(symbol)
        })
    }

    /// The list of segments, if it is certain to be mapped: linkers put it on the page of their first table.
    pub fn mapped_segments(self) -> Option<&'a [Segment]> {
        const PAGE: u64 = 4096;
        let Source::Loaded { base } = self.source else { return None };
        let is_on_first_page = |address: u64| address.checked_sub(base).unwrap_or(address) < PAGE;
        [elf::DT_GNU_HASH, elf::DT_HASH, elf::DT_SYMTAB]
            .into_iter()
            .filter_map(|tag| self.value(tag))
            .find(|&it| is_on_first_page(it))?;
        segments_in(self.records(base, PAGE)?)
    }

    pub fn exports_thread_locals(self) -> bool {
        let symbols = self.candidates(None).and_then(|all| self.records::<Symbol>(self.symbols, all.end.into()));
        symbols.unwrap_or_default().iter().any(|symbol| symbol.st_type() == elf::STT_TLS && is_defined(symbol))
    }
}

/// None unless the bytes start a file for this processor.
pub fn segments_in(bytes: &[u8]) -> Option<&[Segment]> {
    let (header, _) = pod::from_bytes::<Header>(bytes).ok()?;
    let kind = (header.e_ident.magic, header.e_ident.class, header.e_machine.get(Native));
    let segments = records(bytes, header.e_phoff.get(Native), header.e_phnum.get(Native).into());
    segments.filter(|_| kind == (elf::ELFMAG, elf::ELFCLASS64, machine::OURS))
}

fn records<T: Pod>(bytes: &[u8], offset: u64, count: u64) -> Option<&[T]> {
    Some(pod::slice_from_bytes(bytes.get(offset as usize..)?, count as usize).ok()?.0)
}
