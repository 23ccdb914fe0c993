//! `ferromp env` and `ferromp switch`.

use crate::misfits::Newer;
use crate::{REPORT, assert_only_runtime_is_in, bundle, ferromp};
use omp_tests::*;
use std::path::Path;
use std::process::Command;

const MODULES: &str = "/usr/lib/x86_64-linux-gnu/modulecmd.tcl";

#[test]
fn env_switches_each_shell_once_whatever_the_prefix_is_called() {
    let folder = tempfile::Builder::new().prefix("it's a \"$HOME\" `id` [a] {b \\ *").tempdir().unwrap();
    let (prefix, files) = (folder.path().join("prefix"), tempfile::tempdir().unwrap());
    Command::new("cp").arg("-R").arg(dist("")).arg(&prefix).succeeds();
    let module = format!("eval \"$({MODULES} bash load \"$LINES_FILE\")\"");
    for (shell, syntax, load) in [
        ("sh", "sh", ". \"$LINES_FILE\""),
        ("bash", "bash", "set -u; eval \"$(cat \"$LINES_FILE\")\""),
        ("bash", "bash", "eval $(cat \"$LINES_FILE\")"),
        ("zsh", "zsh", "eval \"$(cat \"$LINES_FILE\")\""),
        ("fish", "fish", "cat $LINES_FILE | source"),
        ("bash", "modulefile", &module),
    ] {
        let lines = files.path().join(syntax);
        std::fs::write(&lines, guarded(prefix.join("bin/ferromp")).args(["env", syntax]).succeeds().stdout).unwrap();
        let mut command = guarded(shell);
        command.args(["-c", &format!("{load}; {load}; printenv LD_AUDIT VALGRIND_OPTS; sh -c '\"$PROGRAM\"' >&2")]);
        command.env("LINES_FILE", lines).env("PROGRAM", build("gcc", REPORT, &[])).env("HOME", files.path());
        let outcome = command.env("VALGRIND_OPTS", "-q").succeeds();
        let auditor = prefix.join("lib").join(omp_sys::switching::AUDITOR);
        assert_eq!(outcome.stdout, format!("{}\n--run-libc-freeres=no -q\n", auditor.display()), "{syntax}");
        assert_only_runtime_is_in(&prefix, &outcome);
    }
}

fn contents(folder: &Path) -> String {
    Command::new("sh").args(["-c", "find . | sort"]).current_dir(folder).succeeds().stdout
}

#[test]
fn a_virtual_environment_switches_by_itself_until_that_is_undone() {
    let (venv, wheel) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    Command::new("python3").args(["-m", "venv", "--without-pip"]).arg(venv.path()).succeeds();
    let plugin = bundle("gcc", "libgomp.so.1", "libgomp-a34b3233.so.1", wheel.path());
    // As Jupyter starts a kernel: by its path, with no activation.
    let python = |off| {
        let script = "import ctypes, subprocess, sys; ctypes.CDLL(sys.argv[1]).report(); subprocess.run(sys.argv[2])";
        let mut command = guarded(venv.path().join("bin/python"));
        command.args(["-Werror", "-c", script]).arg(&plugin).arg(build("gcc", REPORT, &[]));
        command.env("FERROMP_OFF", off).env("OMP_PROC_BIND", "true").succeeds()
    };
    let (before, own) = (contents(venv.path()), python(""));
    ferromp("switch").arg(venv.path()).succeeds();
    ferromp("switch").env("VIRTUAL_ENV", venv.path()).succeeds();
    let switched = python("");
    assert_only_runtime_is_in(&dist(""), &switched);
    assert_eq!((switched.stdout, &python("1").stderr), (own.stdout, &own.stderr));

    for newer in Newer::all() {
        let script = "import ctypes, sys; ctypes.CDLL(sys.argv[1]).report()";
        let late = guarded(venv.path().join("bin/python")).args(["-c", script, &newer.plugin()]).succeeds();
        assert!(late.stdout == "own\n" && late.stderr.contains("which Ferromp lacks"), "{late:?}");
    }

    for said in ["no longer switches by itself.\n", "was not switched.\n"] {
        assert!(ferromp("switch").arg("--undo").arg(venv.path()).succeeds().stdout.ends_with(said));
    }
    assert_eq!((contents(venv.path()), python("").stderr), (before, own.stderr));
    assert_eq!(ferromp("switch").arg(wheel.path()).outcome().status, Some(2));
}

#[test]
fn a_conda_environment_switches_while_it_is_active() {
    let (home, program) = (tempfile::tempdir().unwrap(), build("gcc", REPORT, &[]));
    let environment = home.path().join("environment");
    std::fs::create_dir_all(environment.join("conda-meta")).unwrap();
    std::fs::write(environment.join("conda-meta/history"), "").unwrap();
    let before = contents(&environment);
    ferromp("switch").arg(&environment).succeeds();
    for (shell, hook) in
        [("bash", "eval \"$(micromamba shell hook -s bash)\""), ("fish", "micromamba shell hook -s fish | source")]
    {
        let enter = format!("micromamba activate {}", environment.display());
        let script = format!("{hook}; {enter}; {enter}; {} >&2; micromamba deactivate; env", program.display());
        let mut command = guarded(shell);
        command.args(["-c", &script]).env("HOME", home.path()).env("MAMBA_ROOT_PREFIX", home.path());
        let outcome = command.succeeds();
        assert_only_runtime_is_in(&dist(""), &outcome);
        let is_left = |line: &&str| ["LD_AUDIT", "VALGRIND_OPTS", "_FERROMP"].iter().any(|name| line.starts_with(name));
        assert_eq!(outcome.stdout.lines().find(is_left), None, "{shell}");
    }
    ferromp("switch").arg("--undo").arg(&environment).succeeds();
    assert_eq!(contents(&environment), before);
}
