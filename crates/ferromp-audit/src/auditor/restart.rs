//! Starting the program again, without the auditor and with our libraries preloaded.

use super::valgrind::Valgrind;
use crate::front::{self, Place};
use crate::link_map::Object;
use crate::os::{self, words};
use crate::runtimes::{self, is_runtime};
use crate::start::{Start, is_valgrinds};
use crate::{handover, prefix};
use alloc::vec::Vec;
use omp_sys::switching::{PRELOAD, RUNTIME};
use rustix::fd::AsRawFd;
use rustix::io::FdFlags;

/// What ends an entry of `LD_PRELOAD`.
const SEPARATORS: &[u8] = b": ";
/// The libraries that define `dlopen`, which ours must precede.
const C_LIBRARIES: [&[u8]; 2] = [b"libc.so.6", b"libdl.so.2"];
const OFTEN_WRAPPED: [&[u8]; 4] =
    [b"GOMP_parallel", b"__kmpc_fork_call", b"omp_get_max_threads", b"omp_get_thread_num"];
const OWN_FILE: &[u8] = b"/proc/self/exe";

/// Returns only if the kernel refuses, or something that we need is missing.
///
/// # Safety
/// No code of the program's has run.
pub unsafe fn without_auditor(start: Start, program: &Object, is_switched: bool) -> Option<()> {
    let valgrind = if start.is_under_valgrind() { Some(Valgrind::find(start)?) } else { None };
    let folder = folder()?;
    let mut names: Vec<&[u8]> = start.preloads().filter(|name| is_runtime(name)).collect();
    names.extend(program.namespace().flat_map(|object| runtimes::needed_by(object.tables())));
    names.retain(|_| is_switched);
    let libraries = [Some(PRELOAD), names.first().map(|_| RUNTIME)].into_iter().flatten();
    let mut ours: Vec<_> =
        libraries.map(|name| Place { path: [&folder.path, name.as_bytes()].concat(), descriptor: None }).collect();
    for (index, &name) in names.iter().enumerate() {
        if name != front::RUNTIME_NAME && !names[..index].contains(&name) {
            ours.push(front::named(&folder.path, name)?);
        }
    }

    // The libraries that came before the runtime stay there, so each symbol is found where it was. AddressSanitizer
    // insists on being first.
    let earlier = program.tables().needs().take_while(|name| !is_runtime(name) && !C_LIBRARIES.contains(name));
    let mut preloads: Vec<&[u8]> = start.preloads().filter(|name| !is_switched || !is_runtime(name)).collect();
    // Valgrind adds its own libraries again, and its launcher should load as little as possible.
    preloads.retain(|name| !is_valgrinds(name));
    if valgrind.is_none() {
        preloads.extend(earlier.chain(wrappers(program)).filter(|name| can_be_preloaded(name)));
    }
    preloads.extend(ours.iter().map(|place| &place.path[..]));

    let descriptors = || ours.iter().chain([&folder]).filter_map(|place| place.descriptor.as_ref());
    descriptors().try_for_each(|file| rustix::io::fcntl_setfd(file, FdFlags::empty())).ok()?;
    let environment = handover::environment(start, &preloads, descriptors().map(AsRawFd::as_raw_fd));
    let execute = |path: &[u8], arguments: &[&[u8]]| execute(path, arguments, &environment);
    if let Some(valgrind) = valgrind.filter(|valgrind| !valgrind.traces_children()) {
        execute(&valgrind.launcher, &words(&valgrind.line_for_restart()).collect::<Vec<_>>());
        return None;
    }
    // SAFETY: the caller's contract.
    match unsafe { start.path() } {
        Some(path) => {
            let arguments: Vec<_> = start.arguments().collect();
            // The kernel names a process after this path, so we take it again.
            if let Some(own) = arguments_before_interpreters(path, &arguments) {
                execute(path, own);
            }
            // The path is gone, or was a descriptor that has been closed.
            if let Some(file) = os::read_link(OWN_FILE).filter(|file| os::is_same_file(&file[..], OWN_FILE)) {
                execute(&file, &arguments);
            }
            execute(OWN_FILE, &arguments);
        }
        None => {
            let line = os::read(c"/proc/self/cmdline")?;
            let words: Vec<_> = words(&line).collect();
            let loader = words.first().filter(|&&loader| os::is_same_file(loader, OWN_FILE));
            execute(&loader.map(|loader| loader.to_vec()).or_else(|| os::read_link(OWN_FILE))?, &words);
        }
    }
    None
}

/// The libraries, however deep, that come before the runtime and define its routines, as tracers and serial stubs do.
fn wrappers(program: &Object) -> impl Iterator<Item = &[u8]> {
    let earlier = program.and_later().skip(1).take_while(|object| !is_runtime(object.path().to_bytes()));
    let wraps = |object: &&Object| OFTEN_WRAPPED.iter().any(|name| object.tables().definition(name, None).is_some());
    earlier.filter(wraps).map(|object| object.path().to_bytes())
}

fn can_be_preloaded(path: &[u8]) -> bool {
    !path.iter().any(|byte| SEPARATORS.contains(byte))
}

/// The prefix's `lib`, by a path that `LD_PRELOAD` can hold.
fn folder() -> Option<Place> {
    let path = prefix::folder()?;
    if can_be_preloaded(path) {
        return Some(Place { path: path.to_vec(), descriptor: None });
    }
    let mut place = Place::of_descriptor(os::open(path)?)?;
    place.path.push(b'/');
    Some(place)
}

/// For a script, the kernel has put the words of its `#!` line in front of its path, and will do so again.
fn arguments_before_interpreters<'a>(path: &[u8], arguments: &'a [&'a [u8]]) -> Option<&'a [&'a [u8]]> {
    let mut magic = [0; 4];
    _ = os::open(path).map(|file| rustix::io::pread(file, &mut magic, 0));
    // The first test fails for a program that may not be read, and the second under Valgrind and QEMU.
    if magic == object::elf::ELFMAG || os::is_same_file(path, OWN_FILE) {
        return Some(arguments);
    }
    Some(&arguments[1 + arguments.iter().skip(1).position(|&argument| argument == path)?..])
}

/// For `ld.so OPTIONS PROGRAM`, whose options are no longer among the arguments.
pub fn loader_has_option(start: Start, option: &[u8]) -> bool {
    let line = os::read(c"/proc/self/cmdline").unwrap_or_default();
    let own = words(&line).count().saturating_sub(start.arguments().count());
    words(&line).take(own).any(|word| word == option)
}

/// Each of `arguments` and `environment` is followed by a zero byte.
fn execute(path: &[u8], arguments: &[&[u8]], environment: &[u8]) {
    let address = |text: &[u8]| text.as_ptr() as usize;
    let arguments: Vec<_> = arguments.iter().copied().map(address).chain([0]).collect();
    let variables: Vec<_> = words(environment).map(address).chain([0]).collect();
    let path = [path, b"\0"].concat();
    // SAFETY: the kernel only reads, and checks each address.
    unsafe { syscalls::raw_syscall!(syscalls::Sysno::execve, path.as_ptr(), arguments.as_ptr(), variables.as_ptr()) };
}
