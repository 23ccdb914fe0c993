//! From addresses in a process to functions and source lines, and from names to addresses.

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
        let (mut words, hex) = (line.split([' ', '-']), |word: &str| u64::from_str_radix(word, 16).ok());
        let (addresses, offset) = (hex(words.next()?)?..hex(words.next()?)?, hex(line.split(' ').nth(2)?)?);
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

    pub fn place(&self, address: u64) -> Place {
        let Some((path, offset)) = self.locate(address) else { return Place::default() };
        let open = || {
            Some(Module {
                lines: addr2line::Loader::new(path).ok()?,
                segments: segments(&object::File::parse(&*map_file(path).ok()?).ok()?),
            })
        };
        let mut modules = self.modules.borrow_mut();
        let found = modules.entry(path.into()).or_insert_with(open).as_ref().and_then(|module| module.place(offset));
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        found.unwrap_or_else(|| Place { function: name.into(), offset: Some(offset), ..Place::default() })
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
    fn place(&self, offset: u64) -> Option<Place> {
        let (range, base) = self.segments.iter().find(|(range, _)| range.contains(&offset))?;
        let address = base + offset - range.start;
        let frame = self.lines.find_frames(address).ok().and_then(|mut frames| frames.next().ok().flatten());
        let symbol = self.lines.find_symbol_info(address);
        let symbol = symbol.as_ref();
        let named = frame.as_ref().and_then(|frame| Some(frame.function.as_ref()?.demangle().ok()?.into_owned()));
        let function = named.or_else(|| Some(addr2line::demangle_auto(symbol?.name().into(), None).into_owned()))?;
        Some(match frame.and_then(|frame| frame.location).and_then(|location| location.file.zip(location.line)) {
            Some((file, line)) => Place { file: Some(file.into()), line: Some(line), function, offset: None },
            None => Place { function, offset: Some(address - symbol?.address()), ..Place::default() },
        })
    }
}
