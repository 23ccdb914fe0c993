//! Valgrind lets go of a process at `execve`, unless it was told to trace children. So a restart that is to stay under
//! it must start Valgrind itself again.

use crate::os::{self, words};
use crate::start::{Start, is_valgrinds};
use alloc::vec::Vec;

/// Whether glibc frees its own blocks at the exit. That fails under an auditor, so switching turns it off.
const CLEANUP: &[u8] = b"run-libc-freeres=";
const WITH_CLEANUP: &[u8] = b"--run-libc-freeres=yes\0";

/// The Valgrind that runs this process. Each list has a zero byte after each word.
pub struct Valgrind {
    pub launcher: Vec<u8>,
    line: Vec<u8>,
    /// From its files, its variable and its command line, in the order in which it reads them.
    options: Vec<u8>,
}

/// Only the tools that check the heap have a library of their own.
pub fn is_heap_checkers(library: &[u8]) -> bool {
    is_valgrinds(library) && !library.starts_with(b"vgpreload_core")
}

impl Valgrind {
    pub fn find(start: Start) -> Option<Self> {
        // Valgrind shows the program its own files in `/proc/self`, and the kernel's in this folder.
        let (line, variables) = (os::read(c"/proc/thread-self/cmdline")?, os::read(c"/proc/thread-self/environ")?);
        let launcher = words(&variables).find_map(|variable| variable.strip_prefix(b"VALGRIND_LAUNCHER="))?.to_vec();
        let given = || words(&line).skip(1).take_while(|word| word.starts_with(b"-"));
        let file_in = |folder: &[u8]| os::read([folder, b"/.valgrindrc"].concat()).unwrap_or_default();
        let [home, variable] = ["HOME", "VALGRIND_OPTS"].map(|name| start.values(name).next().unwrap_or_default());
        let defaults = [&file_in(home), variable, &file_in(b".")].join(&b' ');
        let takes_defaults = !given().any(|word| word == b"--command-line-only=yes");
        let options = defaults.split(u8::is_ascii_whitespace).filter(|_| takes_defaults).chain(given());
        let options = options.collect::<Vec<_>>().join(&0);
        Some(Self { launcher, line, options })
    }

    /// An option may name a tool, as in `--memcheck:trace-children=yes`.
    fn values(&self, option: &[u8]) -> impl Iterator<Item = &[u8]> {
        words(&self.options).filter_map(move |word| {
            word.strip_prefix(b"--")?.splitn(2, |&byte| byte == b':').find_map(|part| part.strip_prefix(option))
        })
    }

    pub fn traces_children(&self) -> bool {
        self.values(b"trace-children=").last() == Some(b"yes")
    }

    /// Whether a restart can give glibc's clean-up back, and would not spoil a stream of XML with a second heading.
    pub fn gains_from_restart(&self) -> bool {
        !self.traces_children() && self.values(b"xml-fd=").chain(self.values(b"xml-socket=")).next().is_none()
    }

    /// The user's command, with the clean-up unless the user too has spoken of it.
    pub fn line_for_restart(&self) -> Vec<u8> {
        let (name, rest) = self.line.split_at(words(&self.line).next().map_or(0, |name| name.len() + 1));
        [name, if self.values(CLEANUP).count() == 1 { WITH_CLEANUP } else { b"" }, rest].concat()
    }
}
