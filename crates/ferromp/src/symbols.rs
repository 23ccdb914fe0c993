//! From addresses in a process to functions and source lines, and from names to addresses.

use ferromp_profiler::recording::mapped_addresses;
use memmap2::Mmap;
use object::{Object, ObjectSegment, ObjectSymbol};
use serde::{Deserialize, Serialize};
use std::cell::RefCell;
use std::collections::HashMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::{fmt, fs, io};

pub fn map_file(path: &Path) -> io::Result<Mmap> {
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

/// A place in the program.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Place {
    pub file: Option<String>,
    pub line: Option<u32>,
    /// The function; where there is no symbol, the name of the program or library.
    pub function: String,
    /// From the start of that, where there is no line.
    pub offset: Option<u64>,
}

/// Text from the program, without the control characters that a terminal would obey.
pub fn printable(text: &str) -> String {
    text.chars()
        .flat_map(|letter| if letter.is_control() { letter.escape_default().collect() } else { vec![letter] })
        .collect()
}

impl fmt::Display for Place {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let function = printable(&self.function);
        match (&self.file, self.line, self.offset) {
            (Some(file), Some(line), _) => {
                write!(out, "{}:{line} ({function})", printable(file.rsplit('/').next().unwrap_or(file)))
            }
            (_, _, Some(offset)) => write!(out, "{function}+{offset:#x}"),
            _ => out.write_str("an unknown place"),
        }
    }
}

struct Module {
    bytes: Mmap,
    lines: addr2line::Loader,
    /// Each segment's part of the file, and its address in the file's own terms.
    segments: Vec<(Range<u64>, u64)>,
}

fn segments(file: &object::File) -> Vec<(Range<u64>, u64)> {
    file.segments()
        .map(|segment| (segment.file_range().0..segment.file_range().0 + segment.file_range().1, segment.address()))
        .collect()
}

pub struct Symbols {
    pub mappings: Vec<Mapping>,
    modules: RefCell<HashMap<PathBuf, Option<Module>>>,
}

impl Symbols {
    pub fn new(mappings: Vec<Mapping>) -> Self {
        Self { mappings, modules: RefCell::default() }
    }

    /// The file that `address` lies in, and where in it.
    pub fn locate(&self, address: u64) -> Option<(&Path, u64)> {
        let mapping = self.mappings.iter().find(|mapping| mapping.addresses.contains(&address))?;
        Some((&mapping.path, (address - mapping.addresses.start).wrapping_add(mapping.offset)))
    }

    /// The call that returns to `address`.
    pub fn call(&self, return_address: u64) -> Place {
        self.place(return_address.wrapping_sub(1))
    }

    /// The directive of the region or task whose call returns to `address`. gcc gives that call no line of its own, so
    /// it may inherit any; but the function that it passes begins at the directive.
    pub fn directive(&self, return_address: u64) -> Place {
        self.ask(return_address, Module::outlined_function).unwrap_or_else(|| self.call(return_address))
    }

    pub fn place(&self, address: u64) -> Place {
        let Some((path, offset)) = self.locate(address) else { return Place::default() };
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let found = self.ask(address, |module, offset| module.place(module.address(offset)?, false));
        found.unwrap_or_else(|| Place { function: name.into(), offset: Some(offset), ..Place::default() })
    }

    fn ask(&self, address: u64, question: impl FnOnce(&Module, u64) -> Option<Place>) -> Option<Place> {
        let (path, offset) = self.locate(address)?;
        let open = || {
            let bytes = map_file(path).ok()?;
            let segments = segments(&object::File::parse(&*bytes).ok()?);
            Some(Module { lines: addr2line::Loader::new(path).ok()?, segments, bytes })
        };
        question(self.modules.borrow_mut().entry(path.into()).or_insert_with(open).as_ref()?, offset)
    }

    /// The address of a symbol in each file that defines it.
    pub fn addresses_of<'a>(&'a self, name: &'a str) -> impl Iterator<Item = u64> + 'a {
        // Only a file's first mapping says where it is loaded. Device files are not worth opening.
        self.mappings.iter().filter(|mapping| mapping.offset == 0 && mapping.path.is_file()).filter_map(
            move |mapping| {
                let bytes = map_file(&mapping.path).ok()?;
                let file = object::File::parse(&*bytes).ok()?;
                let symbol = file
                    .dynamic_symbols()
                    .chain(file.symbols())
                    .find(|symbol| symbol.is_definition() && symbol.name() == Ok(name))?;
                Some(mapping.addresses.start.wrapping_add(symbol.address()).wrapping_sub(segments(&file).first()?.1))
            },
        )
    }
}

impl Module {
    fn address(&self, offset: u64) -> Option<u64> {
        let (range, base) = self.segments.iter().find(|(range, _)| range.contains(&offset))?;
        Some(base + offset - range.start)
    }

    /// The function of gcc's making that the x86-64 code just before `offset` takes the address of.
    fn outlined_function(&self, offset: u64) -> Option<Place> {
        let (end, code) = (self.address(offset)?, self.bytes.get(offset.checked_sub(96)? as usize..offset as usize)?);
        code.array_windows().rev().zip(0..).find_map(|(&displacement, back)| {
            let target = end.wrapping_sub(back).wrapping_add_signed(i32::from_le_bytes(displacement).into());
            let symbol = self.lines.find_symbol_info(target)?;
            (symbol.address() == target && symbol.name().contains("._omp_fn.")).then_some(())?;
            self.place(target, true).filter(|place| place.line.is_some())
        })
    }

    /// With `outermost`, code that was inlined counts as the line that called it.
    fn place(&self, address: u64, outermost: bool) -> Option<Place> {
        let frame = self.lines.find_frames(address).ok().and_then(|mut frames| {
            let mut frames = std::iter::from_fn(|| frames.next().ok().flatten());
            if outermost { frames.last() } else { frames.next() }
        });
        let symbol = self.lines.find_symbol_info(address);
        let symbol = symbol.as_ref();
        let named = frame.as_ref().and_then(|frame| Some(frame.function.as_ref()?.demangle().ok()?.into_owned()));
        let function = named.or_else(|| Some(addr2line::demangle_auto(symbol?.name().into(), None).into_owned()))?;
        Some(match frame.and_then(|frame| frame.location).and_then(|location| location.file.zip(location.line)) {
            Some((file, line)) => {
                let suffix = ["._omp_fn.", " [clone ", ".omp_outlined", "..omp_par"]
                    .iter()
                    .filter_map(|mark| function.find(mark))
                    .min();
                let function = function[..suffix.filter(|&start| start > 0).unwrap_or(function.len())].into();
                Place { file: Some(file.into()), line: Some(line), function, offset: None }
            }
            None => Place { function, offset: Some(address - symbol?.address()), ..Place::default() },
        })
    }
}
