//! Finding the runtimes that a call of `dlopen` would load, by the rules of `ld.so(8)`.
//!
//! The loader still makes its own search. If we miss a library, as in a folder with `$LIB`, that one keeps its runtime.

use super::dl;
use crate::elf::Tables;
use crate::link_map::Object;
use crate::misfit;
use crate::os::{self, Mapped};
use crate::runtimes::{self, is_runtime};
use crate::start::Start;
use alloc::boxed::Box;
use alloc::collections::VecDeque;
use alloc::vec::Vec;
use core::sync::atomic::{AtomicPtr, Ordering};
use object::elf::DT_RUNPATH;

/// The loader reads `LD_LIBRARY_PATH` only as the process starts.
static LIBRARY_PATH: AtomicPtr<Vec<u8>> = AtomicPtr::new(core::ptr::null_mut());

pub fn remember_library_path(start: Start) {
    if let Some(list) = start.values("LD_LIBRARY_PATH").last().filter(|list| !list.is_empty()) {
        // Release: publishes the text to the threads that search.
        LIBRARY_PATH.store(Box::leak(Box::new(list.to_vec())), Ordering::Release);
    }
}

#[derive(Default)]
pub struct Plan {
    /// The file that the call names, unless that is loaded or is a runtime.
    pub path: Option<Vec<u8>>,
    /// The loader takes the caller's folders for a bare name, and passes some on to the libraries below.
    pub is_same_for_any_caller: bool,
    /// The runtimes that are asked for, and to whose names nothing answers yet.
    pub runtimes: Vec<Vec<u8>>,
    /// The runtimes that must not be Ferromp.
    pub misfits_runtimes: Vec<Vec<u8>>,
}

/// An object that asks for libraries. Its lists have a colon after each folder.
struct Asker {
    origin: Vec<u8>,
    inherited: Vec<u8>,
    runpath: Option<Vec<u8>>,
    /// With a zero byte between two.
    names: Vec<u8>,
}

impl Asker {
    fn new(path: &[u8], tables: Tables, above: &[u8]) -> Self {
        let own_file = if path.is_empty() { os::read_link(c"/proc/self/exe") } else { None };
        let path = own_file.as_deref().unwrap_or(path);
        let origin = [&path[..path.len() - os::file_name(path).len()], b"."].concat();
        let folders = |list: &[u8]| expand(&[list, b":"].concat(), &origin);
        let inherited = [&tables.inherited_folders().map(folders).unwrap_or_default(), above].concat();
        let (runpath, names) = (tables.text(DT_RUNPATH).map(folders), tables.needs().collect::<Vec<_>>().join(&0));
        Self { origin, inherited, runpath, names }
    }

    /// Gives the path and the contents.
    fn find(&self, name: &[u8], cache: &[u8]) -> Option<(Vec<u8>, Mapped)> {
        let open = |path: Vec<u8>| {
            Mapped::open(&path[..]).filter(|file| Tables::of_file(file.bytes()).is_some()).map(|file| (path, file))
        };
        if name.contains(&b'/') {
            return open(expand(name, &self.origin));
        }
        // SAFETY: it is null or leaked. Acquire: see `remember_library_path`.
        let library_path = unsafe { LIBRARY_PATH.load(Ordering::Acquire).as_ref() };
        let lists = [self.runpath.is_none().then_some(&self.inherited), library_path, self.runpath.as_ref()];
        let folders = lists.into_iter().flatten().flat_map(|list| list.split(|&byte| byte == b':'));
        let in_folders = folders.filter(|folder| !folder.is_empty()).map(|folder| [folder, b"/", name].concat());
        // Each format of the cache ends with its paths, as C strings.
        let cached = cache.split(|&byte| byte == 0).filter(|path| path.ends_with(name) && os::file_name(path) == name);
        in_folders.chain(cached.filter(|path| path.starts_with(b"/")).map(<[u8]>::to_vec)).find_map(open)
    }
}

fn expand(mut text: &[u8], origin: &[u8]) -> Vec<u8> {
    let mut expanded = Vec::with_capacity(text.len());
    while let [first, rest @ ..] = text {
        let after_origin = text.strip_prefix(b"$ORIGIN").or(text.strip_prefix(b"${ORIGIN}"));
        expanded.extend_from_slice(if after_origin.is_some() { origin } else { core::slice::from_ref(first) });
        text = after_origin.unwrap_or(rest);
    }
    expanded
}

impl Plan {
    /// The loader's list is locked only for moments, since a `fork` meanwhile would leave it locked in the child.
    pub fn for_opening(name: &[u8], caller: *const Object) -> Self {
        let is_loaded = |name: &[u8]| dl::with_objects(|program| program.answer_to(name).is_some());
        let mut plan = Self::default();
        if is_loaded(name) {
            return plan;
        }
        let first = dl::with_objects(|program| {
            let caller = program.and_later().find(|&object| core::ptr::eq(object, caller)).unwrap_or(program);
            let passes_folders_on = !core::ptr::eq(caller, program) && caller.tables().inherited_folders().is_some();
            plan.is_same_for_any_caller = name.contains(&b'/') && !name.contains(&b'$') && !passes_folders_on;
            let above = Asker::new(b"", program.tables(), b"").inherited;
            Asker { names: name.to_vec(), ..Asker::new(caller.path().to_bytes(), caller.tables(), &above) }
        });
        let (mut askers, mut seen) = (VecDeque::from([first]), Vec::<Vec<u8>>::new());
        let cache = Mapped::open(c"/etc/ld.so.cache");
        while let Some(asker) = askers.pop_front() {
            for name in asker.names.split(|&byte| byte == 0) {
                if name.is_empty() || seen.iter().any(|seen| seen == name) || is_loaded(name) {
                    continue;
                }
                seen.push(name.to_vec());
                if is_runtime(name) {
                    plan.runtimes.extend((!runtimes::is_absent(name)).then(|| name.to_vec()));
                } else if let Some((path, file)) = asker.find(name, cache.as_ref().map_or(&[], Mapped::bytes))
                    && let Some(tables) = Tables::of_file(file.bytes())
                {
                    plan.check(&path, tables);
                    askers.push_back(Asker::new(&path, tables, &asker.inherited));
                    plan.path.get_or_insert(path);
                }
            }
        }
        plan
    }

    fn check(&mut self, path: &[u8], library: Tables) {
        if let Some(lack) = misfit::lack_of(library) {
            lack.explain(path, library);
            self.misfits_runtimes.extend(runtimes::needed_by(library).map(<[u8]>::to_vec));
        }
    }

    pub fn has_misfit(&self) -> bool {
        !self.misfits_runtimes.is_empty()
    }
}
