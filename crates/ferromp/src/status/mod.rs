//! `ferromp status`: which OpenMP runtime does the work, with how many threads, where, and why.

mod process;
mod program;
mod team;

use crate::launch::has_runtime;
use crate::symbols::{map_file, printable};
use anyhow::Result;
use object::Object;
use omp_sys::layout::ROOT_SYMBOL;
use serde::Serialize;
use std::ffi::OsStr;
use std::io::Write;
use std::path::Path;
use std::process::ExitCode;

#[derive(Serialize)]
struct Status {
    format_version: u32,
    /// Ferromp is there or in a child, and no other runtime is.
    is_switched: bool,
    runtimes: Vec<Runtime>,
    /// What else the user should know.
    notes: Vec<String>,
    /// Known only for Ferromp.
    team: Option<team::Team>,
    /// The processes below it that have a runtime.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    children: Vec<Child>,
}

#[derive(Serialize)]
struct Child {
    pid: u32,
    command: String,
    #[serde(flatten)]
    status: Status,
}

#[derive(Serialize)]
struct Runtime {
    name: &'static str,
    path: String,
    /// The files whose parallel regions it runs, as far as the loader has bound them.
    works_for: Vec<String>,
}

const FERROMP: &str = "Ferromp";
const SWITCHED_OFF: &str = "FERROMP_OFF leaves it on its own runtime.";

impl Runtime {
    /// The runtime in the file that was loaded from `path` and can be read at `contents`, if it holds one.
    fn in_file(path: &Path, contents: &Path) -> Option<Self> {
        let bytes = map_file(contents).ok()?;
        let file = object::File::parse(&*bytes).ok().filter(has_runtime)?;
        let defines = |name: &[u8]| {
            use object::ObjectSymbol;
            let mut symbols = file.dynamic_symbols().chain(file.symbols());
            symbols.any(|symbol| symbol.is_definition() && symbol.name_bytes() == Ok(name))
        };
        let marks: [(&[u8], _); 3] = [
            (ROOT_SYMBOL.to_bytes(), FERROMP),
            (b"_You_must_link_with_Intel_OpenMP_library", "Intel's libiomp5"),
            (b"__kmpc_fork_call", "LLVM's libomp"),
        ];
        let name = marks.into_iter().find(|(mark, _)| defines(mark)).map_or("GCC's libgomp", |(_, name)| name);
        Some(Self { name, path: path.to_string_lossy().into(), works_for: Vec::new() })
    }
}

impl Status {
    fn new(runtimes: Vec<Runtime>, notes: Vec<String>, team: Option<team::Team>) -> Self {
        let is_switched = !runtimes.is_empty() && runtimes.iter().all(|runtime| runtime.name == FERROMP);
        Self { format_version: 1, is_switched, runtimes, notes, team, children: Vec::new() }
    }

    fn with_children(self, children: Vec<Child>) -> Self {
        if children.is_empty() {
            return self;
        }
        let is_launcher = self.runtimes.is_empty();
        let is_switched = (is_launcher || self.is_switched) && children.iter().all(|child| child.status.is_switched);
        Self { is_switched, notes: if is_launcher { Vec::new() } else { self.notes }, children, ..self }
    }

    fn lines(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for runtime in &self.runtimes {
            lines.push(format!("Runtime: {} ({})", runtime.name, runtime.path));
            lines.extend(runtime.works_for.iter().map(|client| format!("  runs the regions of {client}")));
        }
        if let Some(team) = &self.team {
            lines.push(format!("Team size: {}, because {}", team.size, team.size_reason));
            lines.push(format!("Binding: {}, because {}", team.binding, team.binding_reason));
        }
        lines.extend(self.notes.iter().cloned());
        for Child { pid, command, status } in &self.children {
            lines.extend((!lines.is_empty()).then(String::new));
            lines.push(format!("Process {pid}: {command}"));
            lines.extend(status.lines());
        }
        lines
    }
}

/// The exit status is 0 if Ferromp is the only runtime, and else 1.
pub fn show(target: &OsStr, as_json: bool) -> Result<ExitCode> {
    let status = match target.to_str().and_then(|text| text.parse().ok()) {
        Some(pid) => process::status(pid)?,
        None => program::status(target)?,
    };
    let text = if as_json {
        serde_json::to_string_pretty(&status)?
    } else {
        status.lines().iter().map(|line| printable(line)).collect::<Vec<_>>().join("\n")
    };
    writeln!(std::io::stdout(), "{text}")?;
    Ok(ExitCode::from(u8::from(!status.is_switched)))
}
