#![doc = include_str!("../README.md")]

mod backstage;
mod budget;
mod callbacks;
mod dependences;
mod files;
mod imports;
mod key;
mod lanes;
mod private;
mod region;
mod registry;
mod sanitizer;
mod task;
mod thread;

use ompt::companion::Companion;

/// The tool, if the process has ThreadSanitizer. An error says what a sanitizer that is too old lacks.
pub fn find() -> Result<Option<Companion>, String> {
    let companion = Companion { initialize, notice: callbacks::notice, shield: |work| sanitizer::ignoring(work) };
    Ok(sanitizer::load()?.then_some(companion))
}

/// # Safety
/// `lookup` is a runtime's, and this is called once.
unsafe fn initialize(lookup: ompt::Lookup) {
    thread::make_key();
    backstage::start();
    imports::hide_calls_of(lookup as usize);
    imports::watch_loaded_files();
    // SAFETY: the caller's contract.
    unsafe { callbacks::register(lookup) };
}
