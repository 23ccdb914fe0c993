//! CPython's frames, read from its memory while it runs.

use super::space::Space;
use crate::symbols::{Place, map_file};
use ferromp_profiler::mailbox::PERIOD;
use object::{Object, ObjectSymbol};
use py_spy::config::LockingStrategy;
use py_spy::{Config, PythonSpy, StackTrace};
use std::path::Path;

/// The interpreter cannot be read until it has started. The time between attempts doubles.
const MOST_ATTEMPTS: u32 = 7;
const FREE_THREADED: &str = "There are no Python frames, because this Python is free-threaded and its records cannot \
                             be read. The usual build of the same version shows them.";
const UNREADABLE: &str = "There are no Python frames, because the interpreter's records could not be read. That takes \
                          a known version of CPython, and the right to read the process's memory.";

pub fn is_python(module: &str) -> bool {
    module.starts_with("python") || module.starts_with("libpython")
}

/// Its file's name need not tell, but only such a build exports this function.
fn is_free_threaded(path: &Path) -> bool {
    let has_function =
        |file: object::File| file.dynamic_symbols().any(|it| it.name() == Ok("_Py_MergeZeroLocalRefcount"));
    path.file_name().and_then(|name| name.to_str()).is_some_and(is_python)
        && map_file(path).is_ok_and(|bytes| object::File::parse(&*bytes).is_ok_and(has_function))
}

#[derive(Default)]
pub struct Python {
    spy: Option<PythonSpy>,
    attempts: u32,
    next_attempt: u64,
    /// Why there are no frames.
    pub note: Option<&'static str>,
}

/// The frames of all threads.
pub struct Frames(Vec<StackTrace>);

impl Python {
    pub fn is_attached(&self) -> bool {
        self.spy.is_some()
    }

    /// `age` is how long the program has been watched.
    pub fn try_to_attach(&mut self, pid: u32, space: &Space, age: u64) {
        if self.is_attached()
            || self.attempts == MOST_ATTEMPTS
            || age < self.next_attempt
            || !space.modules().any(is_python)
        {
            return;
        }
        if self.attempts == 0 && space.paths().any(is_free_threaded) {
            (self.attempts, self.note) = (MOST_ATTEMPTS, Some(FREE_THREADED));
            return;
        }
        let (blocking, collect_thread_names) = (LockingStrategy::NonBlocking, false);
        let config = Config { blocking, collect_thread_names, full_filenames: true, ..Config::default() };
        self.spy = PythonSpy::new(pid as i32, &config).ok();
        (self.attempts, self.next_attempt) = (self.attempts + 1, age + ((2 * PERIOD) << self.attempts));
        self.note = (self.spy.is_none() && self.attempts > 3).then_some(UNREADABLE);
    }

    /// None if Python's records changed while they were read.
    pub fn frames(&mut self) -> Option<Frames> {
        self.spy.as_mut()?.get_stack_traces().ok().map(Frames)
    }
}

impl Frames {
    /// Innermost first. Without a `pthread`, those of the first thread, which Python lists last.
    pub fn of(&self, pthread: Option<u64>) -> Vec<Place> {
        let thread = self.0.iter().rfind(|thread| pthread.is_none_or(|pthread| thread.thread_id == pthread));
        let place = |frame: &py_spy::Frame| Place {
            file: Some(frame.filename.clone()),
            line: frame.line.try_into().ok(),
            function: frame.name.clone(),
            offset: None,
        };
        thread.iter().flat_map(|thread| &thread.frames).map(place).collect()
    }
}
