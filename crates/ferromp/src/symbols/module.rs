//! One program or library. Addresses here are in the file's own terms.

use super::closures::Closures;
use super::place::{Frame, Owner, Place};
use super::{debug_file, map_file, names};
use addr2line::Loader;
use memmap2::Mmap;
use object::{Object, ObjectSegment, ObjectSymbol, SymbolKind};
use std::cell::OnceCell;
use std::ops::Range;
use std::path::{Path, PathBuf};

pub struct Module {
    path: PathBuf,
    /// The file with the lines and symbols: a separate one, or the module itself.
    debug_bytes: Mmap,
    lines: Loader,
    /// Each segment's part of the file, and its address.
    segments: Vec<(Range<u64>, u64)>,
    closures: OnceCell<Closures>,
}

/// A function at an address, as the debug information has it.
struct Entry {
    symbol: Option<String>,
    line: Option<(String, u32)>,
}

impl Module {
    /// `path` is where the file was when it was loaded, and `contents` where it can be read now.
    pub fn open(path: &Path, contents: &Path) -> Option<Self> {
        let bytes = map_file(contents).ok()?;
        let file = object::File::parse(&*bytes).ok()?;
        let segment = |segment: object::Segment| {
            let (start, length) = segment.file_range();
            (start..start.saturating_add(length), segment.address())
        };
        let segments = file.segments().map(segment).collect();
        let debug_path = debug_file::find(path, &file).unwrap_or_else(|| contents.into());
        let debug_bytes = map_file(&debug_path).ok()?;
        let lines = Loader::new_with_sup(&debug_path, debug_file::supplement(&debug_path, &debug_bytes)).ok()?;
        Some(Self { path: path.into(), debug_bytes, lines, segments, closures: OnceCell::new() })
    }

    pub fn address(&self, offset: u64) -> Option<u64> {
        let (range, base) = self.segments.iter().find(|(range, _)| range.contains(&offset))?;
        base.checked_add(offset - range.start)
    }

    pub fn offset_in_function(&self, address: u64) -> Option<u64> {
        address.checked_sub(self.lines.find_symbol_info(address)?.address())
    }

    pub fn variable(&self, address: u64) -> Option<String> {
        let file = object::File::parse(&*self.debug_bytes).ok()?;
        let has_address =
            |it: &object::Symbol| it.kind() == SymbolKind::Data && address.wrapping_sub(it.address()) < it.size();
        names::variable(file.symbols().chain(file.dynamic_symbols()).find(has_address)?.name().ok()?)
    }

    /// The functions at `address`, innermost first.
    fn entries(&self, address: u64) -> Vec<Entry> {
        let mut entries = Vec::new();
        let Ok(mut frames) = self.lines.find_frames(address) else { return entries };
        while let Ok(Some(frame)) = frames.next() {
            let symbol = frame.function.and_then(|function| Some(function.raw_name().ok()?.into_owned()));
            let line = frame.location.and_then(|location| Some((location.file?.to_owned(), location.line?)));
            entries.push(Entry { symbol, line });
        }
        entries
    }

    /// Never an empty list.
    pub fn frames(&self, address: u64) -> Option<Vec<Frame>> {
        let symbol = self.lines.find_symbol_info(address);
        let with_line = |entry: Entry| {
            let (file, line) = entry.line?;
            let function = names::short(entry.symbol.as_deref().or(symbol.as_ref().map(|symbol| symbol.name()))?);
            Some(Place { file: Some(file), line: Some(line), function, offset: None })
        };
        let mut entries = self.entries(address);
        // gcc gives a lambda or a local function no more than a bare name, such as `operator()`. Its symbol says more.
        if let (Some(outermost), Some(symbol)) = (entries.last_mut(), &symbol)
            && symbol.name().starts_with("_Z")
            && !outermost.symbol.as_ref().is_some_and(|name| name.starts_with("_Z"))
        {
            outermost.symbol = None;
        }
        let mut places: Vec<_> = entries.into_iter().filter_map(with_line).collect();
        if places.is_empty() {
            let symbol = symbol?;
            // The offset counts from the start of the compiler's copy of the function, so the name says which copy.
            let function = names::short(symbol.name()) + names::copy_suffix(symbol.name());
            places.push(Place { function, offset: Some(address - symbol.address()), ..Place::default() });
        }
        Some(places.into_iter().map(|place| Frame::new(place, &self.path)).collect())
    }

    /// A compiler's outlined function begins at its directive. In Rust the function is the runtime's own, made for one
    /// closure of the user's.
    pub fn body(&self, function: u64) -> Option<Place> {
        let outermost = self.frames(function)?.pop()?;
        if outermost.place.line.is_none() {
            // flang gives the first instructions of an outlined function no line.
            return self.inlined_closure(function).or(Some(outermost.place));
        }
        if outermost.owner != Owner::Runtime {
            return Some(outermost.place);
        }
        self.declared_closure(function).or_else(|| self.inlined_closure(function)).or(Some(outermost.place))
    }

    fn declared_closure(&self, function: u64) -> Option<Place> {
        let closures = self.closures.get_or_init(|| Closures::read(&self.debug_bytes));
        closures.given_to(function).find(|&place| Frame::new(place.clone(), &self.path).owner == Owner::User).cloned()
    }

    /// The first of the user's lines among those that were inlined into `function`. This needs only line tables.
    fn inlined_closure(&self, function: u64) -> Option<Place> {
        let is_inside =
            |&address: &u64| self.lines.find_symbol_info(address).is_some_and(|it| it.address() == function);
        let rows = self.lines.find_location_range(function, u64::MAX).ok()?.map(|(address, ..)| address.max(function));
        let users_frame = |address| {
            self.frames(address)?.into_iter().rfind(|frame| frame.owner == Owner::User && frame.place.line.is_some())
        };
        rows.take_while(is_inside).filter_map(users_frame).map(|frame| frame.place).min()
    }
}
