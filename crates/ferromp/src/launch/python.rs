//! `ferromp switch`: the files that make a virtual or conda environment switch by itself.

use super::shell::{self, Syntax};
use anyhow::{Context, Result, ensure};
use omp_sys::switching::PYTHON;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

/// Python runs it at each start, even without an activation, as for Jupyter's kernels.
const START_FILE: &str = "ferromp-switch.pth";
/// They switch an environment's other programs, such as R.
const CONDA_FOLDERS: [&str; 2] = ["etc/conda/activate.d", "etc/conda/deactivate.d"];
const CONDA_SCRIPTS: [(&str, Syntax); 2] = [("ferromp-switch.sh", Syntax::Bash), ("ferromp-switch.fish", Syntax::Fish)];
const HEADING: &str = "# Written by `ferromp switch`, and removed by `ferromp switch --undo`.\n";

pub fn switch(folder: Option<PathBuf>, undo: bool) -> Result<ExitCode> {
    let active = ["VIRTUAL_ENV", "CONDA_PREFIX"].into_iter().filter_map(std::env::var_os).find(|it| !it.is_empty());
    let own = std::env::current_exe()?.ancestors().nth(2).map(PathBuf::from).filter(|it| is_environment(it));
    let folder = folder.or(active.map(PathBuf::from)).or(own).context("no environment is active; name its folder")?;
    ensure!(folder.exists(), "{} does not exist", folder.display());
    ensure!(is_environment(&folder), "{} is neither a virtual nor a conda environment", folder.display());
    if undo {
        let outcome = match remove_files(&folder)? {
            0 => "was not switched.",
            // The script that would undo an activation is gone too.
            _ if is_conda(&folder) => {
                "no longer switches by itself. Shells in which it is active stay switched, even once it is \
                 deactivated: open new ones."
            }
            _ => "no longer switches by itself.",
        };
        println!("{} {outcome}", folder.display());
    } else {
        write_files(&folder)?;
        let others = if is_conda(&folder) { ", and its other programs once it is activated again" } else { "" };
        println!("Python in {} now runs on Ferromp{others}.", folder.display());
    }
    Ok(ExitCode::SUCCESS)
}

fn is_conda(folder: &Path) -> bool {
    folder.join("conda-meta").is_dir()
}

fn is_environment(folder: &Path) -> bool {
    is_conda(folder) || folder.join("pyvenv.cfg").is_file()
}

fn start_files(folder: &Path) -> Vec<PathBuf> {
    let versions = folder.join("lib").read_dir().into_iter().flatten().flatten();
    let sites = versions.map(|version| version.path().join("site-packages")).filter(|site| site.is_dir());
    sites.map(|site| site.join(START_FILE)).collect()
}

fn write_files(folder: &Path) -> Result<()> {
    // A prefix that the loader cannot use is refused here, and not at each start of Python.
    super::auditor()?;
    let script = super::library(PYTHON)?;
    // An import would leave a cache behind. The test lets Python start after Ferromp has been uninstalled.
    let line = format!(
        "import os; path = os.fsdecode(b'{}'); os.path.exists(path) and (file := open(path, 'rb')) and \
         (exec(file.read(), {{'__file__': path, '__name__': '__main__'}}), file.close())\n",
        script.as_os_str().as_bytes().escape_ascii()
    );
    let mut files: Vec<_> = start_files(folder).into_iter().map(|path| (path, line.clone())).collect();
    for (name, syntax) in CONDA_SCRIPTS.into_iter().filter(|_| is_conda(folder)) {
        files.extend(CONDA_FOLDERS.map(|it| folder.join(it).join(name)).into_iter().zip(shell::conda_scripts(syntax)?));
    }
    ensure!(!files.is_empty(), "{} has no site-packages", folder.display());
    for (path, text) in files {
        fs::create_dir_all(path.with_file_name(""))
            .and_then(|()| fs::write(&path, HEADING.to_owned() + &text))
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(())
}

/// Gives how many there were.
fn remove_files(folder: &Path) -> Result<usize> {
    let scripts = CONDA_FOLDERS.iter().flat_map(|it| CONDA_SCRIPTS.map(|(name, _)| folder.join(it).join(name)));
    let mut count = 0;
    for path in start_files(folder).into_iter().chain(scripts).filter(|path| path.exists()) {
        fs::remove_file(&path).with_context(|| format!("cannot remove {}", path.display()))?;
        // The folders that we have made are empty now.
        let above = path.ancestors().skip(1).take_while(|above| above.starts_with(folder.join("etc")));
        _ = above.into_iter().try_for_each(fs::remove_dir);
        count += 1;
    }
    Ok(count)
}
