//! Building the prefix.

use crate::{headers, link};
use anyhow::Result;
use omp_sys::switching::{AUDITOR, GNU_FRONT};
use std::path::{Path, PathBuf};
use xshell::{Shell, cmd};

pub const VERSION: &str = env!("CARGO_PKG_VERSION");
/// The other names under which programs and linkers ask for the library.
const LIBRARY_NAMES: [&str; 4] = ["libomp.so.5", "libiomp5.so", "libgomp.so.1", "libgomp.so"];
const OLDEST_GLIBC: &str = "2.28";

#[derive(clap::Args, Default)]
pub struct Options {
    /// Build for another processor, with Debian's cross compiler, into target/dist-ARCH
    #[arg(long, value_parser = ["x86_64", "aarch64"])]
    arch: Option<String>,
    /// Link against glibc 2.28, with a toolchain that micromamba fetches, into target/dist-portable; also write a wheel
    #[arg(long, conflicts_with = "arch")]
    portable: bool,
}

impl Options {
    pub fn arch(&self) -> &str {
        self.arch.as_deref().unwrap_or(std::env::consts::ARCH)
    }

    pub fn is_portable(&self) -> bool {
        self.portable
    }

    pub fn wheel_platform(&self) -> String {
        let system =
            if self.portable { format!("manylinux_{}", OLDEST_GLIBC.replace('.', "_")) } else { "linux".into() };
        format!("{system}_{}", self.arch())
    }

    /// What the loader may put for `$PLATFORM`: in our programs, and in the 32-bit programs that run beside them.
    fn platforms(&self) -> [&[&str]; 2] {
        if self.arch() == "x86_64" {
            [&["x86_64", "haswell", "xeon_phi"], &["i586", "i686"]]
        } else {
            [&["aarch64"], &[]]
        }
    }

    /// The suffix of this build's folders, and its linker.
    fn toolchain(&self, shell: &Shell) -> Result<(String, String)> {
        let arch = self.arch();
        if self.portable {
            let (folder, platform) =
                (shell.current_dir().join("target/toolchain"), if arch == "x86_64" { "64" } else { arch });
            if !folder.exists() {
                cmd!(shell, "micromamba create -q -y -p {folder} -c conda-forge patchelf gcc_linux-{platform} sysroot_linux-{platform}={OLDEST_GLIBC}").run()?;
            }
            return Ok(("-portable".into(), format!("{}/bin/{arch}-conda-linux-gnu-gcc", folder.display())));
        }
        Ok(if arch == std::env::consts::ARCH {
            (String::new(), "cc".into())
        } else {
            (format!("-{arch}"), format!("{arch}-linux-gnu-gcc"))
        })
    }
}

/// Moves a finished file into place, so that a program that is running on the old one goes on.
fn replace(shell: &Shell, path: &Path, make: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
    let new = path.with_added_extension(format!("{}.new", std::process::id()));
    shell.create_dir(path.with_file_name(""))?;
    make(&new)?;
    Ok(std::fs::rename(new, path)?)
}

pub fn pkg_config(prefix: &str) -> String {
    format!(
        "prefix={prefix}\nlibdir=${{prefix}}/lib\nincludedir=${{prefix}}/include\n\nName: Ferromp\nDescription: OpenMP runtime\n\
         Version: {VERSION}\nCflags: -fopenmp -I${{includedir}}\nLibs: -L${{libdir}} -Wl,-rpath,${{libdir}} -lomp\n"
    )
}

/// Gives the prefix.
pub fn build(shell: &Shell, options: &Options) -> Result<PathBuf> {
    let ((suffix, linker), target) = (options.toolchain(shell)?, format!("{}-unknown-linux-gnu", options.arch()));
    let (prefix, work) = (
        shell.current_dir().join(format!("target/dist{suffix}")),
        shell.current_dir().join(format!("target/build{suffix}")),
    );
    let _linker = shell.push_env(format!("CARGO_TARGET_{}_LINKER", target.to_uppercase().replace('-', "_")), &linker);
    let build = |package: &str, profile: &str, kind: &[&str], file: &str| -> Result<PathBuf> {
        cmd!(
            shell,
            "cargo rustc -q --locked -p {package} --profile {profile} --target {target} --target-dir {work} {kind...}"
        )
        .quiet()
        .run()?;
        Ok(work.join(&target).join(profile).join(file))
    };

    let archive = build("omp-abi", "dist", &["--crate-type", "staticlib"], "libomp_abi.a")?;
    replace(shell, &prefix.join("lib/libomp.so"), |new| link::runtime(shell, &linker, options.arch(), &archive, new))?;
    for name in LIBRARY_NAMES {
        replace(shell, &prefix.join("lib").join(name), |new| Ok(std::os::unix::fs::symlink("libomp.so", new)?))?;
    }
    let (runtime, front) = (prefix.join("lib/libomp.so"), prefix.join("lib").join(GNU_FRONT));
    replace(shell, &front, |new| link::front(shell, &linker, &runtime, new))?;
    let archive = build("ferromp-audit", "dist", &["--crate-type", "staticlib"], "libferromp_audit.a")?;
    let auditor = |platform: &str| prefix.join("lib").join(AUDITOR.replace("$PLATFORM", platform));
    let [own_platforms, narrow_platforms] = options.platforms();
    for platform in own_platforms {
        replace(shell, &auditor(platform), |new| link::auditor(shell, &linker, &archive, new))?;
    }
    for platform in narrow_platforms {
        replace(shell, &auditor(platform), |new| link::idle_auditor(shell, &linker, new))?;
    }
    let copies = [
        ("lib/libompd.so", build("ompd", "dist", &["--crate-type", "cdylib"], "libompd.so")?),
        (
            "lib/libferromp_profiler.so",
            build("ferromp-profiler", "dist", &["--crate-type", "cdylib"], "libferromp_profiler.so")?,
        ),
        ("bin/ferromp", build("ferromp", "release", &[], "ferromp")?),
        ("lib/cmake/Ferromp/FerrompConfig.cmake", "xtask/FerrompConfig.cmake".into()),
        ("lib/cmake/Ferromp/OpenMP.cmake", "xtask/OpenMP.cmake".into()),
        ("share/ferromp/gdb/ferromp.py", "crates/ompd/gdb/ferromp.py".into()),
        ("share/doc/ferromp/README.md", "README.md".into()),
        ("share/doc/ferromp/CHANGELOG.md", "CHANGELOG.md".into()),
        ("share/doc/ferromp/LICENSE-MIT", "LICENSE-MIT".into()),
        ("share/doc/ferromp/LICENSE-APACHE", "LICENSE-APACHE".into()),
    ];
    for (name, source) in copies {
        replace(shell, &prefix.join(name), |new| Ok(shell.copy_file(source, new)?))?;
    }
    if options.portable {
        // conda-forge's compiler points whatever it links at its own libraries.
        let binaries = ["bin/ferromp", "lib/libomp.so", "lib/libompd.so", "lib/libferromp_profiler.so"]
            .map(|name| prefix.join(name));
        let auditors = options.platforms().concat().into_iter().map(auditor);
        cmd!(shell, "target/toolchain/bin/patchelf --remove-rpath {binaries...} {front} {auditors...}")
            .quiet()
            .run()?;
    }
    let share = prefix.join("share");
    if options.arch() == std::env::consts::ARCH {
        cmd!(shell, "{prefix}/bin/ferromp manuals {share}").quiet().run()?;
    } else {
        cmd!(shell, "cargo run -q --locked -p ferromp manuals {share}").quiet().run()?;
    }
    let texts = [
        ("include/omp.h", headers::omp_h()),
        ("include/omp-tools.h", headers::omp_tools_h()),
        ("include/omp_lib.h", headers::omp_lib_h()),
        ("include/omp_lib.f90", headers::omp_lib_f90()),
        ("lib/pkgconfig/ferromp.pc", pkg_config("${pcfiledir}/../..")),
    ];
    for (name, text) in texts {
        replace(shell, &prefix.join(name), |new| Ok(shell.write_file(new, text)?))?;
    }
    Ok(prefix)
}
