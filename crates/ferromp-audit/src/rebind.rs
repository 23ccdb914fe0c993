//! Giving a library its own runtime in a process that has Ferromp already.
//!
//! Two things are in the way. One of our libraries answers to the runtime's name, so the loader would not look for the
//! real one. And if Ferromp is in the global scope, the library would get from it all symbols but the missing ones,
//! and run half on each runtime.

use crate::elf::{Reference, Symbol};
use crate::link_map::Object;
use crate::prefix;
use crate::runtimes::{self, is_runtime};
use object::NativeEndian as Native;
use object::elf::{DT_SONAME, STV_DEFAULT, STV_HIDDEN, STV_PROTECTED};
use object::pod::{Pod, bytes_of};
use rustix::fd::OwnedFd;
use rustix::fs::{Mode, OFlags};

/// This process's memory as a debugger sees it, so that read-only pages need no change of protection.
pub struct Memory(OwnedFd);

impl Memory {
    pub fn open() -> Option<Self> {
        rustix::fs::open(c"/proc/self/mem", OFlags::WRONLY | OFlags::CLOEXEC, Mode::empty()).ok().map(Self)
    }

    /// # Safety
    /// The place holds a `T` of the loader's, which is valid with the new value too.
    pub unsafe fn write<T: Pod>(&self, place: *const T, value: T) -> Option<()> {
        rustix::io::pwrite(&self.0, bytes_of(&value), place as u64).ok().map(drop)
    }
}

/// Has the loader search for `name` again, if one of our libraries answers to it.
pub fn give_up_name(loaded: &Object, name: &[u8]) -> Option<()> {
    let ours = loaded.answer_to(name).filter(|object| prefix::is_ours(object))?;
    let (memory, tables) = (Memory::open()?, ours.tables());
    // This write comes first, and is made even if it changes nothing: where the kernel forbids it, it forbids `bind`
    // too, and a library that does not load is better than one that runs on two runtimes.
    let soname = &tables.entries(DT_SONAME).next()?.d_val;
    let skipped = u64::from(tables.text(DT_SONAME) == Some(name));
    // SAFETY: each of these names stays a C string. It only loses or changes its first letter.
    unsafe {
        memory.write(soname, object::U64::new(Native, soname.get(Native) + skipped))?;
        ours.names().filter(|&known| known == name).try_for_each(|known| memory.write(known.as_ptr(), b'_'))
    }
}

/// How far the loader has come with some objects.
#[derive(Clone, Copy)]
pub enum Stage {
    Mapped,
    Relocated,
}

/// Binds `first` and all later objects to the runtimes that they name, as far as those are loaded and are not ours.
pub fn bind_to_own_runtimes(first: &Object, stage: Stage) {
    let Some(memory) = Memory::open() else { return };
    for object in first.and_later() {
        let needed = runtimes::needed_by(object.tables()).filter_map(|name| object.answer_to(name));
        // LLVM's runtime calls its own routines through the loader.
        let itself = Some(object).filter(|object| is_runtime(object.path().to_bytes()));
        for runtime in needed.chain(itself).filter(|runtime| !prefix::is_ours(runtime)) {
            bind(&memory, object, runtime, stage);
        }
    }
}

fn bind(memory: &Memory, object: &Object, runtime: &Object, stage: Stage) {
    let (tables, definitions) = (object.tables(), runtime.tables());
    let is_open = |reference: &Reference| {
        let is_function = reference.is_import() || reference.symbol.st_type() == object::elf::STT_FUNC;
        let may_be_runtimes = reference.is_import() || core::ptr::eq(object, runtime);
        is_function && may_be_runtimes && reference.symbol.st_visibility() == STV_DEFAULT
    };
    for reference in tables.references().filter(is_open) {
        let version = tables.needed_versions().find(|version| Some(version.index) == reference.version);
        if version.as_ref().is_some_and(|version| !is_runtime(version.library)) {
            continue;
        }
        let name = tables.name_of(reference.symbol);
        let Some(definition) = definitions.definition(name, version.map(|version| version.name)) else { continue };
        let address = runtime.base + definition.st_value.get(Native);
        // SAFETY: the loader would have come to the same address, if Ferromp were not there.
        _ = unsafe {
            match stage {
                Stage::Mapped => memory.write(reference.symbol, fixed(&reference, address.wrapping_sub(object.base))),
                Stage::Relocated if reference.is_slot() => {
                    memory.write((object.base + reference.place) as *const u64, address)
                }
                Stage::Relocated => None,
            }
        };
    }
}

/// A symbol for which the loader takes the object's base plus `offset`, and searches no other object.
fn fixed(reference: &Reference, offset: u64) -> Symbol {
    // Others must still find what a runtime defines.
    let visibility = if reference.is_import() { STV_HIDDEN } else { STV_PROTECTED };
    let st_other = reference.symbol.st_other.with_visibility(visibility);
    Symbol { st_other, st_value: object::U64::new(Native, offset), ..*reference.symbol }
}
