//! The command for each setting: as we start it, and as the user would type it. What is advised is what was timed.

use crate::launch;
use crate::tune::setting::{Runtime, Setting};
use anyhow::{Context, Result};
use omp_sys::switching::{AUDITOR, OFF, RUNTIME};
use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

pub struct Recipe<'a> {
    words: &'a [OsString],
    program: PathBuf,
    /// Ferromp if the shell is switched, or the job switches itself.
    pub usual_runtime: Runtime,
    /// Whether the user's environment forbids switching.
    pub is_off: bool,
}

impl<'a> Recipe<'a> {
    pub fn new(words: &'a [OsString]) -> Result<Self> {
        let hint = if words[0].as_bytes().contains(&b'=') { " (variables go in front of `ferromp tune`)" } else { "" };
        let program = which::which(&words[0]).with_context(|| format!("cannot run {}{hint}", words[0].display()))?;
        let is_off = launch::is_off();
        let is_switched = is_shell_switched() && !is_off && launch::obstacle(&program).is_none();
        Ok(Self { words, program, usual_runtime: if is_switched { Runtime::Ferromp } else { Runtime::Own }, is_off })
    }

    /// Why the program cannot be switched, if it cannot.
    pub fn obstacle(&self) -> Option<&'static str> {
        launch::obstacle(&self.program)
    }

    fn variables(&self, setting: Setting) -> Vec<(&'static str, String)> {
        let off = match setting.runtime {
            Runtime::Own => (self.usual_runtime == Runtime::Ferromp).then_some("1"),
            Runtime::Ferromp => self.is_off.then_some("0"),
        };
        off.map(|value| (OFF, value.into())).into_iter().chain(setting.variables()).collect()
    }

    fn needs_switching(&self, setting: Setting) -> bool {
        setting.runtime == Runtime::Ferromp && self.usual_runtime == Runtime::Own
    }

    pub fn command(&self, setting: Setting) -> Result<Command> {
        if self.needs_switching(setting) {
            return self.under_ferromp(setting, &["run".as_ref()]);
        }
        let mut command = Command::new(&self.program);
        command.arg0(&self.words[0]).args(&self.words[1..]).envs(self.variables(setting));
        Ok(command)
    }

    /// A command that writes its profile to `json`.
    pub fn profiling(&self, setting: Setting, json: &Path) -> Result<Command> {
        self.under_ferromp(setting, &["profile".as_ref(), "--json".as_ref(), json.as_ref()])
    }

    fn under_ferromp(&self, setting: Setting, arguments: &[&OsStr]) -> Result<Command> {
        let mut command = Command::new(env::current_exe()?);
        command.args(arguments).arg("--").args(self.words).envs(self.variables(setting));
        Ok(command)
    }

    /// One line for a shell.
    pub fn line(&self, setting: Setting) -> String {
        let mut line: Vec<_> = self.variables(setting).iter().map(|(name, value)| format!("{name}={value}")).collect();
        if self.needs_switching(setting) {
            // As the user has called us, which may not be through `PATH`.
            line.extend([quote(&env::args_os().next().unwrap_or("ferromp".into())), "run".into()]);
            line.extend(self.words[0].as_bytes().starts_with(b"-").then(|| "--".into()));
        }
        line.extend(self.words.iter().map(|word| quote(word)));
        line.join(" ")
    }
}

/// As by `ferromp env` or `ferromp run`. A saved line may name a prefix that is gone, and then switches nothing.
fn is_shell_switched() -> bool {
    let (auditors, depth) = (env::var_os("LD_AUDIT").unwrap_or_default(), Path::new(AUDITOR).iter().count());
    let has_runtime = |folder: &Path| folder.join(RUNTIME).exists();
    env::split_paths(&auditors)
        .any(|path| path.ends_with(AUDITOR) && path.ancestors().nth(depth).is_some_and(has_runtime))
}

fn quote(word: &OsStr) -> String {
    // Ordinary quotes would let a line break or a terminal's escape sequence through.
    let plain = word.to_str().filter(|text| !text.contains(char::is_control));
    match plain.and_then(|text| shlex::try_quote(text).ok()) {
        Some(quoted) => quoted.into(),
        None => format!("$'{}'", word.as_bytes().escape_ascii()),
    }
}

#[test]
fn a_shell_reads_any_quoted_word_back() {
    let (mut random, alphabet) = (fastrand::Rng::with_seed(1), b"aF0 '\"\\$`!*~#=;{},^\n\t\x1b\xc3\xa9\xff");
    let mut word = |length| (0..length % 7).map(|_| alphabet[random.usize(..alphabet.len())]).collect::<Vec<_>>();
    let words: Vec<_> = (0..3000).map(&mut word).collect();
    let line = words.iter().map(|word| quote(OsStr::from_bytes(word))).collect::<Vec<_>>().join(" ");
    assert!(!line.contains(char::is_control));
    let echoed = Command::new("bash").args(["-c", &format!("printf '%s\\0' {line}")]).output().unwrap().stdout;
    assert_eq!(echoed, [words.join(&0), vec![0]].concat());
}
