//! A misfit is a program or library that needs something of its runtime that Ferromp lacks.

use crate::elf::{Reference, Tables};
use crate::os::{self, Mapped};
use crate::prefix;
use crate::runtimes::{self, Family, is_runtime};
use object::elf::STB_WEAK;

/// Ferromp has these names and versions, but not what is behind them.
const DEVICE_VERSIONS: [&[u8]; 2] = [b"OACC_", b"GOACC_"];
const DEVICE_NAMES: [&[u8]; 2] = [b"GOACC_", b"GOMP_offload_register"];
/// One of the exports that only stop their caller, all of which share a section.
const A_STUB: &[u8] = b"GOACC_parallel";
/// A symbol without a version does not say which library it is from. These are taken to be the runtime's.
const RUNTIME_NAMES: [&[u8]; 3] = [b"GOMP_", b"__kmpc_", b"omp_"];

pub enum Lack<'a> {
    DeviceCode,
    /// A symbol or a version.
    Name(&'a [u8]),
}

fn starts_with_any(name: &[u8], prefixes: &[&[u8]]) -> bool {
    prefixes.iter().any(|prefix| name.starts_with(prefix))
}

/// The first thing that keeps an object from running on Ferromp.
pub fn lack_of(object: Tables<'_>) -> Option<Lack<'_>> {
    runtimes::needed_by(object).next()?;
    let file = Mapped::open(prefix::library(Family::Llvm)?)?;
    let ours = Tables::of_file(file.bytes())?;
    let stubs = ours.definition(A_STUB, None).map(|stub| stub.st_shndx);
    let versions = || object.needed_versions().filter(|version| is_runtime(version.library));
    // One bit for each index spares most symbols a walk through the versions.
    let indices = versions().fold(0u64, |bits, version| bits | 1 << (version.index.0 % 64));
    let lack_of_symbol = |reference: Reference| {
        let version = match reference.version {
            Some(index) if indices & 1 << (index.0 % 64) != 0 => Some(versions().find(|it| it.index == index)?.name),
            None if indices == 0 => None,
            _ => return None,
        };
        let name = object.name_of(reference.symbol);
        if starts_with_any(name, &DEVICE_NAMES) {
            return Some(Lack::DeviceCode);
        }
        if version.is_none() && !starts_with_any(name, &RUNTIME_NAMES) {
            return None;
        }
        // Code with a weak reference does without a routine that is missing, but would call a stub.
        let is_lacking = match ours.definition(name, version) {
            Some(definition) => Some(definition.st_shndx) == stubs,
            None => reference.symbol.st_bind() != STB_WEAK,
        };
        is_lacking.then_some(Lack::Name(name))
    };
    if versions().any(|version| starts_with_any(version.name, &DEVICE_VERSIONS)) {
        return Some(Lack::DeviceCode);
    }
    let missing = versions().find(|version| !version.is_weak && ours.version(version.name).is_none());
    missing
        .map(|version| Lack::Name(version.name))
        .or_else(|| object.references().filter(Reference::is_import).find_map(lack_of_symbol))
}

impl Lack<'_> {
    /// Tells the user why the object at `path` is not switched.
    pub fn explain(&self, path: &[u8], object: Tables) {
        // libgomp opens these by itself, so the user has been told already.
        if runtimes::is_device_plugin(path) {
            return;
        }
        let needed = runtimes::needed_by(object).next().unwrap_or_default();
        let runtime = os::file_name(needed).split(|byte| b".-".contains(byte)).next().unwrap_or_default();
        match self {
            Self::DeviceCode => os::say(&[path, b" has OpenACC or device code from gcc, so it stays on ", runtime]),
            Self::Name(name) => os::say(&[path, b" needs ", name, b", which Ferromp lacks, so it stays on ", runtime]),
        }
    }
}
