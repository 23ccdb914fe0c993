//! The status of a running process.

use super::{Child, FERROMP, Runtime, SWITCHED_OFF, Status, team};
use crate::inspect::descendants;
use crate::inspect::image::Image;
use crate::launch::FORKS;
use crate::symbols::{Mapping, map_file};
use anyhow::Result;
use object::{Object, ObjectSegment, ObjectSymbol, ObjectSymbolTable, RelocationTarget};
use omp_sys::switching::{AUDITOR, OFF, is_off};
use std::path::{Path, PathBuf};

/// A process and those below it, so that the id of `mpirun` or a shell will do.
pub fn status(pid: u32) -> Result<Status> {
    let child = |pid| {
        // It may have ended, or be another user's.
        let image = Image::live(pid).ok()?;
        let status = own_status(pid, &image).ok().filter(|status| !status.runtimes.is_empty())?;
        Some(Child { pid, command: image.command().unwrap_or_default(), status })
    };
    let children = descendants(pid).into_iter().filter(|&pid| pid != std::process::id()).filter_map(child);
    Ok(own_status(pid, &Image::open(Path::new(&pid.to_string()))?)?.with_children(children.collect()))
}

fn own_status(pid: u32, image: &Image) -> Result<Status> {
    let root = PathBuf::from(format!("/proc/{pid}/root"));
    let as_seen_inside = |path: &Path| Path::new("/").join(path.strip_prefix(&root).unwrap_or(path));
    // Only a file's first mapping says where it is loaded.
    let files: Vec<_> = image.symbols.mappings.iter().filter(|mapping| mapping.offset == 0).collect();
    let bindings: Vec<_> = files.iter().map(|file| (&file.path, forks_bound_by(image, file))).collect();

    let mut runtimes: Vec<Runtime> = Vec::new();
    for Mapping { path, .. } in files {
        let runtime = image.symbols.contents(path).and_then(|file| Runtime::in_file(&as_seen_inside(path), file));
        let Some(mut runtime) = runtime.filter(|new| runtimes.iter().all(|known| known.path != new.path)) else {
            continue;
        };
        for (client, forks) in bindings.iter().filter(|(client, _)| *client != path) {
            if forks.iter().flatten().any(|&fork| image.symbols.locate(fork).is_some_and(|(file, _)| file == path)) {
                runtime.works_for.push(as_seen_inside(client).to_string_lossy().into());
            }
        }
        runtimes.push(runtime);
    }

    let has_ferromp = runtimes.iter().any(|runtime| runtime.name == FERROMP);
    let team = if has_ferromp { team::read(image)? } else { None };
    let mut notes = Vec::new();
    if runtimes.is_empty() {
        notes.push("It has loaded no OpenMP runtime, and nor have its children.".into());
    } else if !has_ferromp {
        notes.push(why_not_switched(pid).into());
    } else if team.is_none() {
        notes.push("It has not used Ferromp yet.".into());
    }
    Ok(Status::new(runtimes, notes, team))
}

fn why_not_switched(pid: u32) -> &'static str {
    let environment = std::fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
    let environment = String::from_utf8_lossy(&environment);
    let value = |name| environment.split('\0').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='));
    if value(OFF).is_some_and(|value| is_off(value.as_bytes()) == Some(true)) {
        SWITCHED_OFF
    } else if value("LD_AUDIT").is_some_and(|list| list.contains(AUDITOR)) {
        "It could not be switched. `ferromp status FILE` says why, for the program or a library that it has loaded."
    } else {
        "It is not switched. Start it with `ferromp run`, or put `import ferromp` first."
    }
}

/// The addresses that the loader has given a file for the functions that start a region.
fn forks_bound_by(image: &Image, mapping: &Mapping) -> Option<Vec<u64>> {
    let bytes = map_file(image.symbols.contents(&mapping.path)?).ok()?;
    let file = object::File::parse(&*bytes).ok()?;
    let (symbols, base) =
        (file.dynamic_symbol_table()?, mapping.addresses.start.wrapping_sub(file.segments().next()?.address()));
    let bound = |(slot, relocation): (u64, object::Relocation)| {
        let RelocationTarget::Symbol(index) = relocation.target() else { return None };
        let name = symbols.symbol_by_index(index).ok()?.name().ok()?;
        // gcc has more of them, such as `GOMP_parallel_loop_dynamic`.
        FORKS.iter().find(|&fork| name.starts_with(fork))?;
        team::word(image, base.wrapping_add(slot))
    };
    Some(file.dynamic_relocations()?.filter_map(bound).collect())
}
