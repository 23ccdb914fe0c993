//! From addresses in a process to functions and source lines, and from names to addresses.

mod closures;
mod debug_file;
mod module;
mod names;
mod place;

pub use place::{Frame, Owner, Place, printable};

use ferromp_profiler::recording::mapped_addresses;
use memmap2::Mmap;
use module::Module;
use object::{Object, ObjectSegment, ObjectSymbol};
use std::cell::RefCell;
use std::collections::HashMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::{fs, io};

pub fn map_file(path: &Path) -> io::Result<Mmap> {
    // Opening a device or a pipe can block, or act.
    if !path.metadata()?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    // SAFETY: programs, libraries and core files are replaced, not rewritten in place.
    unsafe { Mmap::map(&fs::File::open(path)?) }
}

/// Part of a file in a process's memory.
#[derive(Clone, Debug)]
pub struct Mapping {
    pub addresses: Range<u64>,
    pub offset: u64,
    pub path: PathBuf,
}

/// Reads the format of `/proc/PID/maps`, with paths below `root`.
pub fn parse_maps(text: &[u8], root: &Path) -> Vec<Mapping> {
    let mapping = |line: &str| {
        let (addresses, offset) = (mapped_addresses(line)?, u64::from_str_radix(line.split(' ').nth(2)?, 16).ok()?);
        Some(Mapping { addresses, offset, path: root.join(line.split_once(" /")?.1) })
    };
    String::from_utf8_lossy(text).lines().filter_map(mapping).collect()
}

/// The path that a mapped file had. The kernel adds a mark to that of one which has been deleted or replaced.
pub fn original_path(path: &Path) -> &Path {
    path.to_str().and_then(|text| text.strip_suffix(" (deleted)")).map_or(path, Path::new)
}

pub struct Symbols {
    pub mappings: Vec<Mapping>,
    /// For each file that is no longer at its path: where to read it, if anywhere.
    pub moved: HashMap<PathBuf, Option<PathBuf>>,
    modules: RefCell<HashMap<PathBuf, Option<Module>>>,
}

impl Symbols {
    pub fn new(mappings: Vec<Mapping>) -> Self {
        Self { mappings, moved: HashMap::new(), modules: RefCell::default() }
    }

    /// The file that `address` lies in, and where in it.
    pub fn locate(&self, address: u64) -> Option<(&Path, u64)> {
        let mapping = self.mappings.iter().find(|mapping| mapping.addresses.contains(&address))?;
        Some((&mapping.path, (address - mapping.addresses.start).wrapping_add(mapping.offset)))
    }

    /// Where to read the file that is mapped from `path`.
    pub fn contents<'a>(&'a self, path: &'a Path) -> Option<&'a Path> {
        self.moved.get(path).map_or(Some(path), Option::as_deref)
    }

    /// The call that returns to `address`.
    pub fn call(&self, return_address: u64) -> Place {
        self.place(return_address.wrapping_sub(1))
    }

    /// Where the body of a region or task begins, given the function that the runtime calls to run it.
    pub fn function(&self, function: u64) -> Place {
        self.ask(function, Module::body).unwrap_or_else(|| self.place(function))
    }

    /// The line of the code at `address`. Code that was inlined from a library counts as the user's line that calls it.
    pub fn place(&self, address: u64) -> Place {
        let mut frames = self.frames(address);
        frames.swap_remove(frames.iter().position(|frame| frame.owner == Owner::User).unwrap_or(0)).place
    }

    /// The functions that the code at `address` is in, innermost first: one, and those that were inlined into it.
    pub fn frames(&self, address: u64) -> Vec<Frame> {
        let Some((path, offset)) = self.locate(address) else {
            return vec![Frame { place: Place::default(), module: String::new(), owner: Owner::Library }];
        };
        self.ask(address, Module::frames).unwrap_or_else(|| {
            let path = original_path(path);
            let function = path.file_name().unwrap_or_default().to_string_lossy().into();
            vec![Frame::new(Place { function, offset: Some(offset), ..Place::default() }, path)]
        })
    }

    /// Where the function begins that has the code at `address`, if it has a symbol.
    pub fn function_start(&self, address: u64) -> Option<u64> {
        self.ask(address, |module, inside| Some(address - module.offset_in_function(inside)?))
    }

    /// The name of the static variable that lies `distance` bytes from the code at `address`, in the same file.
    pub fn variable(&self, address: u64, distance: u64) -> Option<String> {
        self.ask(address, |module, inside| module.variable(inside.wrapping_add(distance)))
    }

    /// Asks the file that `address` lies in, which takes addresses in its own terms.
    fn ask<T>(&self, address: u64, question: impl FnOnce(&Module, u64) -> Option<T>) -> Option<T> {
        let (path, offset) = self.locate(address)?;
        let mut modules = self.modules.borrow_mut();
        let open = || Module::open(original_path(path), self.contents(path)?);
        let module = modules.entry(path.into()).or_insert_with(open).as_ref()?;
        question(module, module.address(offset)?)
    }

    /// The address of a symbol in each file that defines it.
    pub fn addresses_of<'a>(&'a self, name: &'a str) -> impl Iterator<Item = u64> + 'a {
        // Only a file's first mapping says where it is loaded.
        self.mappings.iter().filter(|mapping| mapping.offset == 0).filter_map(move |mapping| {
            let bytes = map_file(self.contents(&mapping.path)?).ok()?;
            let file = object::File::parse(&*bytes).ok()?;
            let mut symbols = file.dynamic_symbols().chain(file.symbols());
            let symbol = symbols.find(|symbol| symbol.is_definition() && symbol.name() == Ok(name))?;
            Some(mapping.addresses.start.wrapping_add(symbol.address()).wrapping_sub(file.segments().next()?.address()))
        })
    }
}
