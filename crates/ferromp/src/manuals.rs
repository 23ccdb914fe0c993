//! The manual pages and shell completions that the packages carry.

use anyhow::Result;
use clap_complete::Shell;
use std::fs;
use std::path::Path;
use std::process::ExitCode;

/// Where each shell looks, below a `share` folder.
const COMPLETIONS: [(Shell, &str); 3] = [
    (Shell::Bash, "bash-completion/completions/ferromp"),
    (Shell::Zsh, "zsh/site-functions/_ferromp"),
    (Shell::Fish, "fish/vendor_completions.d/ferromp.fish"),
];

pub fn write(mut command: clap::Command, share: &Path) -> Result<ExitCode> {
    let pages = share.join("man/man1");
    fs::create_dir_all(&pages)?;
    clap_mangen::generate_to(command.clone(), pages)?;
    for (shell, name) in COMPLETIONS {
        let (path, mut script) = (share.join(name), Vec::new());
        clap_complete::generate(shell, &mut command, "ferromp", &mut script);
        fs::create_dir_all(path.with_file_name(""))?;
        fs::write(path, script)?;
    }
    Ok(ExitCode::SUCCESS)
}
