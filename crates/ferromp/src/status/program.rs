//! The status that a program would have under `ferromp run`. The program itself is not run.

use super::{FERROMP, Runtime, SWITCHED_OFF, Status, team};
use crate::inspect::image::Image;
use crate::launch;
use crate::symbols::map_file;
use anyhow::{Context, Result, ensure};
use object::{Object, ObjectSection};
use omp_sys::switching::{LIST_SWITCHED, RUNTIME};
use std::ffi::{CString, OsStr, c_void};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::process::Command;

pub fn status(name: &OsStr) -> Result<Status> {
    let program = which::which(name).with_context(|| format!("cannot find a program named {}", name.display()))?;
    let mut runtimes: Vec<_> = Runtime::in_file(&program, &program).into_iter().collect();
    if let Some(reason) = launch::obstacle(&program) {
        return Ok(Status::new(runtimes, vec![format!("It cannot be switched, because {reason}.")], None));
    }
    let (libraries, mut notes) = libraries(&program)?;
    runtimes.extend(libraries.iter().filter_map(|path| Runtime::in_file(path, path)));
    if runtimes.is_empty() {
        notes.push("It loads no OpenMP runtime as it starts. If it loads one later, ask with its process id.".into());
    }
    notes.extend(launch::is_off().then(|| SWITCHED_OFF.into()));
    let has_ferromp = runtimes.iter().any(|runtime| runtime.name == FERROMP);
    Ok(Status::new(runtimes, notes, if has_ferromp { own_team()? } else { None }))
}

/// The libraries that the loader would give the program, and what was said meanwhile. A script has none.
fn libraries(program: &Path) -> Result<(Vec<PathBuf>, Vec<String>)> {
    if object::File::parse(&*map_file(program)?).is_err() {
        return Ok(Default::default());
    }
    // As `ldd` does, this asks the system's loader and not the one that the program names.
    let loader = loader_of(&std::env::current_exe()?).context("cannot find the loader")?;
    let mut command = Command::new(loader);
    launch::switch(command.arg(program.canonicalize()?).env("LD_TRACE_LOADED_OBJECTS", "1").env(LIST_SWITCHED, "1"))?;
    let output = command.output()?;
    let [listing, messages] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    // A line is `NAME => PATH (ADDRESS)` or `PATH (ADDRESS)`.
    let path = |line: &str| Some(line.trim_start().rsplit(" => ").next()?.rsplit_once(" (")?.0.into());
    Ok((listing.lines().filter_map(path).collect(), messages.lines().map(String::from).collect()))
}

fn loader_of(program: &Path) -> Option<PathBuf> {
    let bytes = map_file(program).ok()?;
    let path = object::File::parse(&*bytes).ok()?.section_by_name(".interp")?.data().ok()?;
    Some(OsStr::from_bytes(path.strip_suffix(b"\0")?).into())
}

/// The program would have our environment and our processors, so we start the runtime and ask it.
fn own_team() -> Result<Option<team::Team>> {
    let path = CString::new(launch::library(RUNTIME)?.into_os_string().into_vec())?;
    // SAFETY: the library is our runtime, and the standard fixes the routines' types.
    unsafe {
        let runtime = libc::dlopen(path.as_ptr(), libc::RTLD_NOW);
        ensure!(!runtime.is_null(), "cannot load {path:?}");
        let [get, set] = [c"omp_get_dynamic", c"omp_set_dynamic"].map(|name| libc::dlsym(runtime, name.as_ptr()));
        let get = std::mem::transmute::<*mut c_void, Option<extern "C" fn() -> i32>>(get);
        let set = std::mem::transmute::<*mut c_void, Option<extern "C" fn(i32)>>(set);
        // A mere question would make no record of this thread.
        let (get, set) = get.zip(set).context("it is not Ferromp")?;
        set(get());
    }
    team::read(&Image::open(Path::new(&std::process::id().to_string()))?)
}
