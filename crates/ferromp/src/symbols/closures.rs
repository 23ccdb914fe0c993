//! Where Rust's closures are written.
//!
//! The function that the runtime calls for a Rust region or task is generic code of its own. Only the debug information
//! says which closure it was made for: it has a name such as `run<app::main::{closure_env#0}>`, and that closure is
//! `{closure#0}` in the namespace `app::main`.

use super::names;
use super::place::Place;
use addr2line::gimli::{self, EndianSlice, NativeEndian};
use object::{Object, ObjectSection};
use std::collections::HashMap;
use std::path::PathBuf;

type Bytes<'a> = EndianSlice<'a, NativeEndian>;
type Unit<'a> = gimli::UnitRef<'a, Bytes<'a>>;
type Entry<'a> = gimli::DebuggingInformationEntry<Bytes<'a>>;

#[derive(Default)]
pub struct Closures {
    /// The names of the functions that have closures as type arguments, by address.
    generic_functions: HashMap<u64, String>,
    /// By their paths.
    places: HashMap<String, Place>,
}

impl Closures {
    /// Keeps what comes before any damage.
    pub fn read(bytes: &[u8]) -> Self {
        let mut closures = Self::default();
        closures.add_file(bytes);
        closures
    }

    /// The closures among the type arguments of a function.
    pub fn given_to(&self, function: u64) -> impl Iterator<Item = &Place> {
        let paths = self.generic_functions.get(&function).into_iter().flat_map(|name| names::closures_in(name));
        paths.filter_map(|path| self.places.get(&path.replace("{closure_env#", "{closure#")))
    }

    fn add_file(&mut self, bytes: &[u8]) -> Option<()> {
        let file = object::File::parse(bytes).ok()?;
        let section = |id: gimli::SectionId| {
            let data = file.section_by_name(id.name()).map(|section| section.data()).transpose()?;
            Ok::<_, object::Error>(EndianSlice::new(data.unwrap_or_default(), NativeEndian))
        };
        let dwarf = gimli::Dwarf::load(section).ok()?;
        let mut headers = dwarf.units();
        while let Some(header) = headers.next().ok()? {
            self.add_unit(dwarf.unit(header).ok()?.unit_ref(&dwarf))?;
        }
        Some(())
    }

    fn add_unit(&mut self, unit: Unit) -> Option<()> {
        let (mut entries, mut scopes) = (unit.entries(), Vec::new());
        while let Some(entry) = entries.next_dfs().ok()? {
            let name = entry.attr_value(gimli::DW_AT_name).and_then(|name| text(unit, name)).unwrap_or_default();
            scopes.truncate(entry.depth() as usize);
            // The name of a closure in generic code ends with that code's type arguments.
            scopes.push(name.split('<').next().unwrap_or_default());
            if entry.tag() != gimli::DW_TAG_subprogram {
                continue;
            }
            if name.starts_with("{closure#") {
                // The first scope is the unit itself.
                let path = scopes[1..].join("::");
                self.places.extend(declaration(unit, entry, &path).map(|place| (path, place)));
            } else if name.contains("{closure_env#")
                && let Some(start) = entry.attr_value(gimli::DW_AT_low_pc)
            {
                self.generic_functions.extend(unit.attr_address(start).ok()?.map(|address| (address, name.into())));
            }
        }
        Some(())
    }
}

fn text<'a>(unit: Unit<'a>, value: gimli::AttributeValue<Bytes<'a>>) -> Option<&'a str> {
    unit.attr_string(value).ok()?.to_string().ok()
}

fn declaration<'a>(unit: Unit<'a>, entry: &Entry<'a>, path: &str) -> Option<Place> {
    let gimli::AttributeValue::FileIndex(index) = entry.attr_value(gimli::DW_AT_decl_file)? else { return None };
    let files = unit.unit.line_program.as_ref()?.header();
    let file = files.file(index)?;
    // Each part replaces those before it if it is absolute.
    let parts = [unit.comp_dir?.to_string().ok()?, text(unit, file.directory(files)?)?, text(unit, file.path_name())?];
    Some(Place {
        file: Some(PathBuf::from_iter(parts).to_string_lossy().into()),
        line: Some(entry.attr_value(gimli::DW_AT_decl_line)?.udata_value()? as u32),
        function: names::bare_path(path),
        offset: None,
    })
}
