//! The code in a process's memory.
//!
//! An address means one library now and another after `dlclose` or `exec`. So samples keep a lasting address: a number
//! for the file, and the offset in that.

use super::{Samples, lock};
use crate::symbols::{Mapping, Symbols, original_path, parse_maps};
use crate::unwind::{Registers, Unwinder};
use ferromp_profiler::recording::mapped_addresses;
use omp_sys::switching::RUNTIME;
use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

/// No real address has this bit, nor one with a tag.
const LASTING: u64 = 1 << 61;
const OFFSET_BITS: u32 = 40;
/// The kernel's code for reading the clock.
const VDSO: &str = "[vdso]";

/// By device and inode, for all of a job's processes.
static KEPT_FILES: Mutex<BTreeMap<(u64, u64), File>> = Mutex::new(BTreeMap::new());

pub struct Space {
    /// The process's, in `/proc`.
    folder: PathBuf,
    /// With real addresses, and only code.
    symbols: Symbols,
    unwinder: Unwinder,
    /// The first lasting address of each file, and a mapping for each.
    files: HashMap<PathBuf, u64>,
    lasting: Vec<Mapping>,
    /// The pages in which a frame has had no file.
    strange: HashSet<u64>,
    /// It rises whenever code takes the place of other code.
    pub version: u64,
}

impl Space {
    pub fn new(folder: &Path) -> Self {
        let (unwinder, files, lasting, strange) = Default::default();
        Self { folder: folder.into(), symbols: Symbols::new(Vec::new()), unwinder, files, lasting, strange, version: 0 }
    }

    /// After `exec`.
    pub fn clear(&mut self) {
        self.symbols.mappings.clear();
        self.strange.clear();
        (self.unwinder, self.version) = (Unwinder::default(), self.version + 1);
    }

    pub fn read_maps(&mut self) {
        let text = fs::read(self.folder.join("maps")).unwrap_or_default();
        for line in String::from_utf8_lossy(&text).lines().filter(|line| line.contains("xp ")) {
            let vdso = mapped_addresses(line).filter(|_| line.ends_with(VDSO));
            let vdso = vdso.map(|addresses| Mapping { addresses, offset: 0, path: VDSO.into() });
            parse_maps(line.as_bytes(), Path::new("/")).into_iter().chain(vdso).for_each(|mapping| self.map(mapping));
        }
    }

    pub fn map(&mut self, new: Mapping) {
        let mappings = &mut self.symbols.mappings;
        let is_known =
            |it: &Mapping| it.addresses == new.addresses && original_path(&it.path) == original_path(&new.path);
        // Anonymous memory is called `//anon`.
        if mappings.iter().any(is_known) || new.path.as_os_str().as_encoded_bytes().starts_with(b"//") {
            return;
        }
        let count = mappings.len();
        mappings.retain(|it| it.addresses.end <= new.addresses.start || new.addresses.end <= it.addresses.start);
        if mappings.len() < count {
            (self.unwinder, self.version) = (Unwinder::default(), self.version + 1);
        }
        if !self.files.contains_key(&new.path) {
            let start = LASTING | (self.files.len() as u64) << OFFSET_BITS;
            self.files.insert(new.path.clone(), start);
            self.lasting.push(Mapping {
                addresses: start..start + (1 << OFFSET_BITS),
                offset: 0,
                path: new.path.clone(),
            });
            if let Some(contents) = self.keep_if_elsewhere(&new) {
                self.symbols.moved.insert(new.path.clone(), Some(contents));
            }
        }
        self.symbols.mappings.push(new);
    }

    /// A file that has been replaced, or that lies in a container, can be opened only while the process lives. It then
    /// stays open until the command ends.
    fn keep_if_elsewhere(&self, Mapping { addresses, path, .. }: &Mapping) -> Option<PathBuf> {
        let identity = |path: &Path| path.metadata().ok().map(|file| (file.dev(), file.ino()));
        let (theirs, program) = (self.folder.join("root").join(path.strip_prefix("/").ok()?), self.folder.join("exe"));
        if identity(path).is_some() && identity(&theirs).is_none_or(|theirs| Some(theirs) == identity(path)) {
            return None;
        }
        let mapped = self.folder.join(format!("map_files/{:x}-{:x}", addresses.start, addresses.end));
        let program = fs::read_link(&program).is_ok_and(|it| it == *path).then_some(program);
        let (found, identity) =
            [theirs, mapped].into_iter().chain(program).find_map(|it| Some((it.clone(), identity(&it)?)))?;
        let mut kept = lock(&KEPT_FILES);
        let file = match kept.entry(identity) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(found.is_file().then(|| File::open(found).ok())??),
        };
        Some(format!("/proc/self/fd/{}", file.as_raw_fd()).into())
    }

    /// Of the program and its libraries.
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.symbols.mappings.iter().map(|mapping| original_path(&mapping.path))
    }

    /// The file names of the program and its libraries.
    pub fn modules(&self) -> impl Iterator<Item = &str> {
        self.paths().filter_map(|path| path.file_name()?.to_str())
    }

    /// False in the runtime, the tool and the kernel's code for the clock, whose writes are never a finding.
    pub fn may_be_programs(&self, address: u64) -> bool {
        let is_ours = |path: &Path| [RUNTIME, "libferromp_profiler.so", VDSO].iter().any(|name| path.ends_with(name));
        self.symbols.locate(address).is_some_and(|(path, _)| !is_ours(path))
    }

    /// 0 for code that has no file.
    pub fn lasting(&self, address: u64) -> u64 {
        let lasting = |(path, offset): (&Path, u64)| Some(self.files.get(path)? + offset % (1 << OFFSET_BITS));
        self.symbols.locate(address).and_then(lasting).unwrap_or(0)
    }

    /// The lasting addresses of a stack's frames. `read` gives a word of the stack.
    pub fn unwind(&mut self, registers: Registers, read: impl Fn(u64) -> Option<u64>) -> Vec<u64> {
        let mut addresses = self.unwinder.walk(&self.symbols, registers, &read);
        // Without counters, nothing tells of a library that has been loaded.
        let unknown = addresses.iter().find(|&&address| self.symbols.locate(address).is_none());
        if unknown.is_some_and(|address| self.strange.len() < 256 && self.strange.insert(address >> 16)) {
            self.read_maps();
            addresses = self.unwinder.walk(&self.symbols, registers, &read);
        }
        // A return address may already belong to the line after the call.
        let inside = |(depth, address): (usize, u64)| self.lasting(address.wrapping_sub((depth > 0).into()));
        addresses.into_iter().enumerate().map(inside).collect()
    }

    /// Tells `samples` what the lasting addresses mean.
    pub fn explain(&self, samples: &mut Samples) {
        if samples.mappings.len() < self.lasting.len() {
            (samples.mappings, samples.moved) = (self.lasting.clone(), self.symbols.moved.clone());
        }
    }
}
