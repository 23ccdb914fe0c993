//! Building the prefix.

use crate::{headers, link};
use anyhow::Result;
use omp_sys::switching::{
    AUDITOR, BLANK_NAME, GNU_FRONT, LONGEST_NAME, NAMED_FRONT, PRELOAD, PYTHON, RUNTIME, USUAL_NAMES,
};
use std::path::{Path, PathBuf};
use xshell::{Shell, cmd};

pub const VERSION: &str = env!("CARGO_PKG_VERSION");
/// The other names under which programs and linkers ask for the library.
const LIBRARY_NAMES: [&str; 4] = ["libomp.so.5", "libiomp5.so", "libgomp.so.1", "libgomp.so"];
/// What `man` and the shells look for, in a prefix that we share with other packages.
pub const SHARED_FOLDERS: [&str; 4] = ["share/man", "share/bash-completion", "share/zsh", "share/fish"];
const OLDEST_GLIBC: &str = "2.28";

#[derive(clap::Args, Default)]
pub struct Options {
    /// Build for another processor, with Debian's cross compiler, into target/dist-ARCH
    #[arg(long, value_parser = ["x86_64", "aarch64"])]
    arch: Option<String>,
    /// Link against glibc 2.28, with a toolchain that micromamba fetches, into target/dist-portable; also write a wheel
    #[arg(long, conflicts_with = "arch")]
    portable: bool,
    /// Build only the runtime, with its assertions, into target/dist-checked
    #[arg(long, conflicts_with_all = ["arch", "portable"])]
    checked: bool,
}

impl Options {
    pub fn arch(&self) -> &str {
        self.arch.as_deref().unwrap_or(std::env::consts::ARCH)
    }

    pub fn is_portable(&self) -> bool {
        self.portable
    }

    pub fn is_checked(&self) -> bool {
        self.checked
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
        if self.checked {
            return Ok(("-checked".into(), "cc".into()));
        }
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
    let (suffix, linker) = options.toolchain(shell)?;
    let folder = |name| shell.current_dir().join(format!("target/{name}{suffix}"));
    let build = Build { shell, options, linker, prefix: folder("dist"), work: folder("build") };
    build.runtime()?;
    if !options.checked {
        build.switch()?;
        build.tools()?;
        build.manuals()?;
        build.headers()?;
    }
    if options.portable {
        build.remove_rpaths()?;
    }
    Ok(build.prefix)
}

struct Build<'a> {
    shell: &'a Shell,
    options: &'a Options,
    linker: String,
    prefix: PathBuf,
    /// Cargo's folder.
    work: PathBuf,
}

impl Build<'_> {
    /// Builds a package, and gives the path of its `file`.
    fn cargo(&self, package: &str, profile: &str, file: &str) -> Result<PathBuf> {
        let (work, target) = (&self.work, format!("{}-unknown-linux-gnu", self.options.arch()));
        let kind = match file.rsplit_once('.') {
            // Otherwise a change anywhere can shift an entry point within its cache line, and slow it by a tenth.
            Some((_, "a")) => "--crate-type=staticlib -- -Cllvm-args=-align-all-functions=6",
            Some((_, "so")) => "--crate-type=cdylib",
            // The command starts before each program. At a fixed address it has no relocations to apply first.
            _ => "-- -Crelocation-model=static",
        }
        .split(' ');
        let features = (package == "omp-abi").then_some("--features=start-heap");
        cmd!(
            self.shell,
            "cargo rustc -q --locked -p {package} --profile {profile} --target {target} --target-dir {work} {features...} {kind...}"
        )
        .env(format!("CARGO_TARGET_{}_LINKER", target.to_uppercase().replace('-', "_")), &self.linker)
        .quiet()
        .run()?;
        Ok(work.join(target).join(profile).join(file))
    }

    fn library(&self, name: &str) -> PathBuf {
        self.prefix.join("lib").join(name)
    }

    fn auditor(&self, platform: &str) -> PathBuf {
        self.library(&AUDITOR.replace("$PLATFORM", platform))
    }

    /// The path of each front, and the name that it answers to.
    fn fronts(&self) -> Vec<(PathBuf, String)> {
        let named = USUAL_NAMES.map(|name| (self.library(&format!("{NAMED_FRONT}{name}")), name.into()));
        [&[(self.library(GNU_FRONT), format!("{BLANK_NAME:_<LONGEST_NAME$}"))], &named[..]].concat()
    }

    fn runtime(&self) -> Result<()> {
        let (shell, arch) = (self.shell, self.options.arch());
        let archive = self.cargo("omp-abi", if self.options.checked { "checked" } else { "dist" }, "libomp_abi.a")?;
        replace(shell, &self.library(RUNTIME), |new| link::runtime(shell, &self.linker, arch, &archive, new))?;
        for name in LIBRARY_NAMES {
            replace(shell, &self.library(name), |new| Ok(std::os::unix::fs::symlink(RUNTIME, new)?))?;
        }
        Ok(())
    }

    /// What `ferromp run` gives the loader.
    fn switch(&self) -> Result<()> {
        let (shell, linker) = (self.shell, &self.linker);
        for (path, name) in self.fronts() {
            replace(shell, &path, |new| link::front(shell, linker, &self.library(RUNTIME), &name, new))?;
        }
        replace(shell, &self.library(PYTHON), |new| Ok(shell.copy_file("python/in_python.py", new)?))?;
        let archive = self.cargo("ferromp-audit", "dist", "libferromp_audit.a")?;
        replace(shell, &self.library(PRELOAD), |new| link::preload(shell, linker, &archive, new))?;
        let [own_platforms, narrow_platforms] = self.options.platforms();
        for platform in own_platforms {
            replace(shell, &self.auditor(platform), |new| link::auditor(shell, linker, &archive, new))?;
        }
        for platform in narrow_platforms {
            replace(shell, &self.auditor(platform), |new| link::idle_auditor(shell, linker, new))?;
        }
        Ok(())
    }

    fn tools(&self) -> Result<()> {
        let copies = [
            ("lib/libompd.so", self.cargo("ompd", "dist", "libompd.so")?),
            ("lib/libferromp_profiler.so", self.cargo("ferromp-profiler", "dist", "libferromp_profiler.so")?),
            ("bin/ferromp", self.cargo("ferromp", "release", "ferromp")?),
            ("lib/cmake/Ferromp/FerrompConfig.cmake", "xtask/FerrompConfig.cmake".into()),
            ("lib/cmake/Ferromp/OpenMP.cmake", "xtask/OpenMP.cmake".into()),
            ("share/ferromp/gdb/ferromp.py", "crates/ompd/gdb/ferromp.py".into()),
            ("share/doc/ferromp/README.md", "README.md".into()),
            ("share/doc/ferromp/CHANGELOG.md", "CHANGELOG.md".into()),
            ("share/doc/ferromp/LICENSE-MIT", "LICENSE-MIT".into()),
            ("share/doc/ferromp/LICENSE-APACHE", "LICENSE-APACHE".into()),
        ];
        for (name, source) in copies {
            replace(self.shell, &self.prefix.join(name), |new| Ok(self.shell.copy_file(source, new)?))?;
        }
        Ok(())
    }

    fn manuals(&self) -> Result<()> {
        let prefix = &self.prefix;
        let command = if self.options.arch() == std::env::consts::ARCH {
            cmd!(self.shell, "{prefix}/bin/ferromp")
        } else {
            cmd!(self.shell, "cargo run -q --locked -p ferromp")
        };
        Ok(command.arg("manuals").arg(prefix.join("share")).quiet().run()?)
    }

    fn headers(&self) -> Result<()> {
        let texts = [
            ("include/omp.h", headers::omp_h()),
            ("include/omp-tools.h", headers::omp_tools_h()),
            ("include/omp_lib.h", headers::omp_lib_h()),
            ("include/omp_lib.f90", headers::omp_lib_f90()),
            ("lib/pkgconfig/ferromp.pc", pkg_config("${pcfiledir}/../..")),
        ];
        for (name, text) in texts {
            replace(self.shell, &self.prefix.join(name), |new| Ok(self.shell.write_file(new, text)?))?;
        }
        Ok(())
    }

    /// conda-forge's compiler points whatever it links at its own libraries.
    fn remove_rpaths(&self) -> Result<()> {
        let prefix = &self.prefix;
        let libraries = [RUNTIME, PRELOAD, "libompd.so", "libferromp_profiler.so"].map(|name| self.library(name));
        let libraries = libraries.into_iter().chain(self.fronts().into_iter().map(|(path, _)| path));
        let auditors = self.options.platforms().concat().into_iter().map(|platform| self.auditor(platform));
        let patchelf = "target/toolchain/bin/patchelf";
        Ok(cmd!(self.shell, "{patchelf} --remove-rpath {prefix}/bin/ferromp {libraries...} {auditors...}")
            .quiet()
            .run()?)
    }
}
