//! `ferromp env`: lines that switch a shell and its children.

use super::{SKIP_GLIBC_CLEANUP, auditor};
use anyhow::{Context, Result};
use std::io::Write;
use std::path::Path;
use std::process::ExitCode;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Syntax {
    /// Also for any other POSIX shell
    #[value(alias = "sh")]
    Bash,
    Zsh,
    Fish,
    /// For Environment Modules and Lmod
    Modulefile,
}

/// An item that goes in front of a variable's list, unless it is in the list.
struct Addition {
    variable: &'static str,
    item: String,
    separator: char,
}

fn text_of(path: &Path) -> Result<String> {
    let text = path.to_str().filter(|text| !text.contains(char::is_control));
    Ok(text.with_context(|| format!("a shell cannot be given the path {path:?}"))?.into())
}

fn additions() -> Result<[Addition; 2]> {
    Ok([
        Addition { variable: "LD_AUDIT", item: text_of(&auditor()?)?, separator: ':' },
        Addition { variable: "VALGRIND_OPTS", item: SKIP_GLIBC_CLEANUP.into(), separator: ' ' },
    ])
}

impl Syntax {
    fn quote(self, text: &str) -> String {
        match self {
            Self::Bash | Self::Zsh => format!("'{}'", text.replace('\'', r"'\''")),
            Self::Fish => format!("'{}'", text.replace('\\', r"\\").replace('\'', r"\'")),
            Self::Modulefile => {
                let escaped = |letter| ["\\".repeat(r#"\"$[]{}"#.contains(letter).into()), String::from(letter)];
                format!("\"{}\"", text.chars().flat_map(escaped).collect::<String>())
            }
        }
    }

    /// A shell's line ends with a semicolon, since an `eval` without quotes joins the lines.
    fn add(self, Addition { variable, item, separator }: &Addition) -> String {
        let (item, gap) = (self.quote(item), self.quote(&separator.to_string()));
        match self {
            Self::Bash | Self::Zsh => format!(
                "case {gap}\"${{{variable}-}}\"{gap} in *{gap}{item}{gap}*) ;; \
                 *) export {variable}={item}\"${{{variable}:+{separator}${variable}}}\" ;; esac;\n"
            ),
            Self::Fish => format!(
                "contains -- {item} (string split -- {gap} \"${variable}\"); \
                 or set -gx {variable} (string trim --right --chars {gap} -- {item}{gap}\"${variable}\");\n"
            ),
            Self::Modulefile => format!("prepend-path --delim {gap} {variable} {item}\n"),
        }
    }
}

/// Scripts for conda to run as it activates and deactivates an environment, in fish or a POSIX shell.
pub fn conda_scripts(syntax: Syntax) -> Result<[String; 2]> {
    let (mut enter, mut leave) = (String::new(), String::new());
    for addition in additions()? {
        let (variable, saved) = (addition.variable, format!("_FERROMP_SAVED_{}", addition.variable));
        // The saved value starts with a mark, as some shells drop an empty variable.
        if let Syntax::Fish = syntax {
            enter += &format!("set -q {saved}; or set -gx {saved} \"=${variable}\"\n");
            leave += &format!(
                "if set -q {saved}\n  set -gx {variable} (string sub --start 2 -- ${saved})\n  \
                 test -n \"${variable}\"; or set -e {variable}\n  set -e {saved}\nend\n"
            );
        } else {
            enter += &format!("export {saved}=\"${{{saved}-=${{{variable}-}}}}\"\n");
            leave += &format!(
                "if [ -n \"${{{saved}-}}\" ]; then\n  export {variable}=\"${{{saved}#=}}\"\n  \
                 [ -n \"${variable}\" ] || unset {variable}\n  unset {saved}\nfi\n"
            );
        }
        enter += &syntax.add(&addition);
    }
    // If Ferromp is uninstalled first, the loader would complain in every process.
    let runtime = syntax.quote(&text_of(&super::library(omp_sys::switching::RUNTIME)?)?);
    let [then, end] = if let Syntax::Fish = syntax { ["", "end"] } else { ["; then", "fi"] };
    Ok([format!("if test -e {runtime}{then}\n{enter}{end}\n"), leave])
}

pub fn print(syntax: Syntax) -> Result<ExitCode> {
    let mut lines: String = additions()?.iter().map(|addition| syntax.add(addition)).collect();
    if let Syntax::Modulefile = syntax {
        let bin = syntax.quote(&text_of(std::env::current_exe()?.parent().context("the command has no folder")?)?);
        lines =
            format!("#%Module\nmodule-whatis \"Runs OpenMP programs on Ferromp\"\nprepend-path PATH {bin}\n{lines}");
    }
    std::io::stdout().write_all(lines.as_bytes())?;
    Ok(ExitCode::SUCCESS)
}
