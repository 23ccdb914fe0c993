//! The memory, threads and files of a live process or of a core file.

use super::core_file::Core;
use super::kernel::KernelThread;
use super::{live, lost_file};
use crate::symbols::{Mapping, Symbols, original_path};
use anyhow::{Context, Result};
use std::ffi::CStr;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use tempfile::NamedTempFile;

enum Source {
    Live(live::Process),
    Core(Core),
}

impl Source {
    fn read(&self, address: u64, bytes: &mut [u8]) -> bool {
        match self {
            Self::Live(process) => process.read(address, bytes),
            Self::Core(core) => core.read(address, bytes),
        }
    }

    /// Where the file of a mapping may be now, the surest first.
    fn candidates(&self, mapping: &Mapping) -> Vec<PathBuf> {
        let mut paths = vec![mapping.path.clone()];
        if let Self::Live(process) = self {
            paths.extend(process.links_to(mapping));
        }
        paths.push(original_path(&mapping.path).into());
        paths
    }
}

pub fn process_id(target: &Path) -> Option<u32> {
    target.to_str()?.parse().ok()
}

pub struct Image {
    source: Source,
    pub symbols: Symbols,
    /// The files that were deleted or replaced, and of which only the part in memory is left.
    pub lost_files: Vec<String>,
    copies: Vec<NamedTempFile>,
}

impl Image {
    /// `target` is a process id, or else the path of a core file.
    pub fn open(target: &Path) -> Result<Self> {
        process_id(target).map_or_else(|| Self::core(target), Self::live)
    }

    pub fn live(pid: u32) -> Result<Self> {
        let process = live::Process::open(pid)?;
        Ok(Self::new(process.mappings()?, Source::Live(process)))
    }

    fn core(path: &Path) -> Result<Self> {
        let core = Core::open(path).with_context(|| format!("cannot read {} as a core file", path.display()))?;
        Ok(Self::new(core.mappings.clone(), Source::Core(core)))
    }

    fn new(mappings: Vec<Mapping>, source: Source) -> Self {
        let starts: Vec<_> = mappings.iter().filter(|mapping| mapping.offset == 0).cloned().collect();
        let mut image = Self { source, symbols: Symbols::new(mappings), lost_files: Vec::new(), copies: Vec::new() };
        starts.iter().for_each(|mapping| image.find_file(mapping));
        image
    }

    /// Makes sure that symbols come from the file that the process loaded, and not from a later build.
    fn find_file(&mut self, mapping: &Mapping) {
        let read = |address, bytes: &mut [u8]| self.source.read(address, bytes);
        // Reading a device's memory can act on the device.
        let is_device = mapping.path.metadata().is_ok_and(|file| !file.is_file());
        if is_device || self.symbols.moved.contains_key(&mapping.path) {
            return;
        }
        let Some(loaded) = lost_file::Loaded::at(mapping.addresses.start, &read) else { return };
        let mut found = self.source.candidates(mapping).into_iter().find(|path| loaded.is_from(path));
        if found.is_none() {
            let name = original_path(&mapping.path).file_name().unwrap_or_default();
            self.lost_files.push(name.to_string_lossy().into());
            let copy = loaded.copy(&read);
            found = copy.as_ref().map(|copy| copy.path().into());
            self.copies.extend(copy);
        }
        self.symbols.moved.insert(mapping.path.clone(), found);
    }

    pub fn is_live(&self) -> bool {
        matches!(self.source, Source::Live(_))
    }

    pub fn command(&self) -> Option<String> {
        match &self.source {
            Source::Live(process) => Some(process.command()),
            Source::Core(_) => None,
        }
    }

    pub fn threads(&self) -> Vec<KernelThread> {
        match &self.source {
            Source::Live(process) => process.threads(&self),
            Source::Core(core) => core.threads(&self),
        }
    }

    pub fn bytes<const N: usize>(&self, address: u64) -> Option<[u8; N]> {
        let mut bytes = [0; N];
        ompd::Memory::read(&self, address, &mut bytes).then_some(bytes)
    }

    fn read_from_file(&self, address: u64, bytes: &mut [u8]) -> Option<()> {
        let (path, offset) = self.symbols.locate(address)?;
        let path = self.symbols.contents(path).filter(|path| path.is_file())?;
        File::open(path).and_then(|file| file.read_exact_at(bytes, offset)).ok()
    }
}

impl ompd::Memory for &Image {
    fn symbol(&self, name: &CStr) -> Option<u64> {
        // Of two copies of the runtime, the one that has been used has a thread, to which its root's first pointer leads.
        let word = |address| self.bytes(address).map(u64::from_ne_bytes);
        let is_used = |&address: &u64| word(address).and_then(word).is_some_and(|thread| thread != 0);
        let addresses: Vec<_> = self.symbols.addresses_of(name.to_str().ok()?).collect();
        addresses.iter().copied().find(is_used).or(addresses.first().copied())
    }

    fn read(&self, address: u64, bytes: &mut [u8]) -> bool {
        // A core file leaves out what the program's own files hold.
        self.source.read(address, bytes) || !self.is_live() && self.read_from_file(address, bytes).is_some()
    }
}
