//! The tarball, the .deb, the wheel, build systems, embedding, and aarch64.

use omp_tests::*;
use serde_json::Value;
use std::path::{Path, PathBuf};
use std::process::Command;

fn package(ending: &str) -> PathBuf {
    let mut packages = dist("../packages").read_dir().unwrap().map(|entry| entry.unwrap().path());
    packages.find(|path| path.to_string_lossy().ends_with(ending)).unwrap()
}

#[test]
fn the_tarball_works_wherever_it_is_unpacked() {
    let folder = tempfile::Builder::new().prefix("with space").tempdir().unwrap();
    Command::new("tar").arg("-xf").arg(package(".tar.gz")).arg("--strip-components=1").current_dir(&folder).succeeds();
    for (compiler, name) in
        [("gcc", "constructs/single.c"), ("clang-22", "constructs/single.c"), ("gfortran", "constructs/fortran.f90")]
    {
        let report = guarded(folder.path().join("bin/ferromp"))
            .arg("profile")
            .arg(build(compiler, name, &["-g"]))
            .succeeds()
            .stderr;
        assert!(
            report.contains("Parallel region") && report.contains(name.trim_start_matches("constructs/")),
            "{report}"
        );
    }
}

#[test]
fn the_deb_puts_no_library_where_the_loader_looks() {
    let listing = Command::new("dpkg-deb").arg("-c").arg(package(".deb")).succeeds().stdout;
    assert!(
        listing.contains("./usr/bin/ferromp -> ../lib/ferromp/bin/ferromp")
            && listing.contains("./usr/lib/ferromp/lib/libgomp.so.1")
    );
    assert!(
        listing.lines().filter(|line| line.contains(".so")).all(|line| line.contains(" ./usr/lib/ferromp/")),
        "{listing}"
    );
}

#[test]
fn the_deb_has_manual_pages_and_completions() {
    let root = tempfile::tempdir().unwrap();
    Command::new("dpkg-deb").arg("-x").arg(package(".deb")).arg(root.path()).succeeds();
    let share = root.path().join("usr/share");
    assert!(std::fs::read_to_string(share.join("man/man1/ferromp-run.1")).unwrap().contains("dynamic"));
    let complete =
        "source \"$0\"; COMP_WORDS=(ferromp sta) COMP_CWORD=1; _ferromp ferromp sta ferromp; echo $COMPREPLY";
    let script = share.join("bash-completion/completions/ferromp");
    assert_eq!(Command::new("bash").args(["-c", complete]).arg(script).succeeds().stdout, "status\n");
}

#[test]
fn the_wheel_switches_scikit_learn_and_lightgbm_without_rust() {
    Command::new(env!("CARGO")).args(["xtask", "dist", "--portable"]).current_dir(workspace()).succeeds();
    let venv = tempfile::tempdir().unwrap();
    Command::new("python3").args(["-m", "venv"]).arg(venv.path()).succeeds();
    let inside = |words: &[&str]| {
        let mut command = guarded(words[0]);
        command.args(&words[1..]).env("PATH", format!("{}/bin:/usr/bin:/bin", venv.path().display()));
        command.env("OMP_NUM_THREADS", "2").env("PYTHONPATH", installed("python")).env("PYTHONDONTWRITEBYTECODE", "1");
        command
    };
    inside(&["pip", "install", "--no-index"]).arg(package(".whl")).succeeds();

    let script = source("switching/learn.py");
    let learn = |words: &[&str], import: &str| {
        let outcome = inside(words).arg(&script).arg(import).succeeds();
        (serde_json::from_str::<Value>(&outcome.stdout).unwrap(), outcome.stderr)
    };
    let (own, _) = learn(&["python"], "never");
    let (imported, complaints) = learn(&["python"], "first");
    assert!(imported["status"].to_string().contains("runs the regions of") && complaints.is_empty(), "{complaints}");
    for switched in [imported, learn(&["ferromp", "run", "python"], "never").0] {
        assert!(switched["processors"].as_u64() >= own["processors"].as_u64().min(Some(2)), "{switched}");
        for run in switched["runs"].as_array().unwrap() {
            let is_ours = |file: &Value| Path::new(file.as_str().unwrap()).starts_with(venv.path());
            assert!(run["runtimes"].as_array().unwrap().iter().all(is_ours), "{run}");
            assert_eq!(run["results"], own["runs"][0]["results"]);
        }
    }
    let late = inside(&["python", "-c", "import sklearn.cluster, ferromp"]).succeeds().stderr;
    assert!(late.contains("ImportedTooLateWarning: sklearn loaded"), "{late}");
    let daemon = "import ctypes, os, sys, ferromp; os.closerange(3, 100); copy = os.memfd_create('plugin'); \
                  os.write(copy, open(sys.argv[1], 'rb').read()); ctypes.CDLL(f'/proc/{os.getpid()}/fd/{copy}').report()";
    inside(&["python", "-c", daemon]).arg(build("gcc", "switching/report.c", &["-shared", "-fPIC"])).succeeds();

    let target = tempfile::tempdir().unwrap();
    inside(&["pip", "install", "--no-index", "--target"]).arg(target.path()).arg(package(".whl")).succeeds();
    let status = inside(&["python", "-c", "import ferromp; print(ferromp.status())"]).current_dir(&target).succeeds();
    assert!(status.stdout.contains(&format!("Ferromp ({}", target.path().display())), "{status:?}");
}

fn assert_runs_on_ferromp(binary: &Path) {
    assert!(
        guarded(binary).env("OMP_DISPLAY_ENV", "verbose").succeeds().stderr.contains("Ferromp"),
        "{}",
        binary.display()
    );
}

#[test]
fn pkg_config_and_cmake_find_the_prefix() {
    let flags = Command::new("pkg-config")
        .args(["--cflags", "--libs", "ferromp"])
        .env("PKG_CONFIG_PATH", dist("lib/pkgconfig"))
        .succeeds()
        .stdout;
    for compiler in compilers("c") {
        assert_runs_on_ferromp(&build(compiler, "constructs/locks.c", &flags.split_whitespace().collect::<Vec<_>>()));
        let folder = tempfile::tempdir().unwrap();
        let program = |(name, target)| {
            format!(
                "add_executable({name} {:?})\ntarget_link_libraries({name} {target})\n",
                source("constructs/single.c")
            )
        };
        let programs = [("standard", "OpenMP::OpenMP_C"), ("own", "Ferromp::omp")].map(program).concat();
        let project = "cmake_minimum_required(VERSION 3.20)\nproject(p C)\nfind_package(OpenMP REQUIRED)\nfind_package(Ferromp REQUIRED)\n";
        std::fs::write(folder.path().join("CMakeLists.txt"), project.to_owned() + &programs).unwrap();
        Command::new("cmake")
            .arg(format!("-DCMAKE_PREFIX_PATH={}", dist("").display()))
            .arg("-C")
            .arg(dist("lib/cmake/Ferromp/OpenMP.cmake"))
            .arg(".")
            .env("CC", compiler)
            .current_dir(&folder)
            .succeeds();
        Command::new("make").current_dir(&folder).succeeds();
        ["standard", "own"].iter().for_each(|name| assert_runs_on_ferromp(&folder.path().join(name)));
    }
}

#[test]
fn rust_shares_its_threads_with_c() {
    let mut command = Command::new(env!("CARGO"));
    let outcome =
        command.args(["run", "-q", "-p", "omp-abi", "--example", "shared_pool"]).current_dir(workspace()).succeeds();
    assert_eq!(outcome.stdout, "two regions of 4 ran on 4 threads\n");
}

#[test]
#[cfg(target_arch = "x86_64")]
fn the_corpus_passes_on_aarch64() {
    let mut xtask = Command::new(env!("CARGO"));
    let standard_library = workspace().join("target/test-tools/aarch64");
    if standard_library.exists() {
        xtask.env(
            "CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUSTFLAGS",
            format!("--sysroot={}", standard_library.display()),
        );
    }
    xtask.args(["xtask", "dist", "--arch", "aarch64"]).current_dir(workspace()).succeeds();
    let library = workspace().join("target/dist-aarch64/lib");
    let auditor = format!("LD_AUDIT={}", library.join(omp_sys::switching::AUDITOR).display());
    let report = build("aarch64-linux-gnu-gcc", "switching/report.c", &[]);
    let mapped = guarded("qemu-aarch64").args(["-L", "/usr/aarch64-linux-gnu", "-E", &auditor]).arg(report).succeeds();
    assert!(mapped.stderr.contains("dist-aarch64/lib/libomp.so"), "{mapped:?}");
    let checker = build_library("aarch64-linux-gnu-gcc", "tools/checker.c");
    let clang_options = ["--target=aarch64-linux-gnu", &format!("-L{}", library.display())];
    for name in programs_in("constructs").iter().filter(|name| name.ends_with(".c")) {
        for binary in [build("aarch64-linux-gnu-gcc", name, &[]), build("clang-22", name, &clang_options)] {
            for (threads, tool) in [("2", checker.as_path()), ("5", Path::new(""))] {
                let mut qemu = construct(guarded("qemu-aarch64"), name, threads);
                qemu.args(["-L", "/usr/aarch64-linux-gnu", "-E", &format!("LD_LIBRARY_PATH={}", library.display())])
                    .arg(&binary);
                let outcome = qemu.env("OMP_TOOL_LIBRARIES", tool).succeeds();
                assert_eq!(outcome.stdout.contains("checked"), threads == "2", "{name}");
            }
        }
    }
}
