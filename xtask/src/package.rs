//! Installing a prefix, and packing it.

use crate::dist::{self, Options, SHARED_FOLDERS, VERSION};
use crate::wheel;
use anyhow::Result;
use std::path::Path;
use xshell::{Shell, cmd};

/// The loader searches the `lib` folders of these, where our `libgomp.so.1` would take the system's place.
const SYSTEM_PREFIXES: [&str; 3] = ["/", "/usr", "/usr/local"];

/// Copies the built prefix to `prefix`, which is absolute, in the tree at `root`.
pub fn install(shell: &Shell, built: &Path, root: &Path, prefix: &Path) -> Result<()> {
    let real = prefix.canonicalize().unwrap_or_else(|_| prefix.into());
    let is_system = SYSTEM_PREFIXES.iter().any(|system| real == Path::new(system));
    let home = if is_system { prefix.join("lib/ferromp") } else { prefix.into() };
    let (outer, inner) = (root.join(prefix.strip_prefix("/")?), root.join(home.strip_prefix("/")?));
    shell.create_dir(&inner)?;
    cmd!(shell, "cp -R -P --remove-destination {built}/. {inner}").quiet().run()?;
    if is_system {
        let bin = shell.create_dir(outer.join("bin"))?;
        cmd!(shell, "ln -sf ../lib/ferromp/bin/ferromp {bin}/ferromp").quiet().run()?;
        // Debian makes /usr/local/share/man a link, so each folder's contents are copied, and not the folder.
        for folder in SHARED_FOLDERS {
            let to = shell.create_dir(outer.join(folder))?;
            cmd!(shell, "cp -R {built}/{folder}/. {to}/").quiet().run()?;
        }
        shell.write_file(outer.join("lib/pkgconfig/ferromp.pc"), dist::pkg_config(&home.to_string_lossy()))?;
    }
    Ok(())
}

/// Writes the tarball and, where `dpkg-deb` is installed, the .deb into a folder beside the prefix.
/// A portable build also gives a wheel.
pub fn archives(shell: &Shell, built: &Path, options: &Options) -> Result<()> {
    if options.is_checked() {
        return Ok(());
    }
    let folder = shell.create_dir(
        built.with_file_name(built.file_name().unwrap_or_default().to_string_lossy().replace("dist", "packages")),
    )?;
    if options.is_portable() {
        wheel::write(shell, built, options, &built.with_file_name("packages"))?;
    }
    let (name, arch) = (format!("ferromp-{VERSION}"), options.arch());
    let rename = format!("--transform=s,^\\.,{name},S");
    cmd!(shell, "tar -czf {folder}/{name}-{arch}-linux.tar.gz --owner=0 --group=0 {rename} -C {built} .")
        .quiet()
        .run()?;

    if cmd!(shell, "dpkg-deb --version").quiet().ignore_stdout().run().is_err() {
        eprintln!("xtask: dpkg-deb is not installed, so there is no .deb");
        return Ok(());
    }
    let tree = shell.create_temp_dir()?;
    let (tree, arch) = (&tree.path().join("root"), if arch == "x86_64" { "amd64" } else { "arm64" });
    install(shell, built, tree, Path::new("/usr"))?;
    let versions = cmd!(shell, "readelf -V {built}/lib/libomp.so {built}/bin/ferromp").quiet().read()?;
    let minor = versions
        .split("GLIBC_2.")
        .skip(1)
        .filter_map(|rest| rest.split(['.', ' ', ')']).next()?.parse::<u32>().ok())
        .max()
        .unwrap_or(28);
    let control = format!(
        "Package: ferromp\nVersion: {VERSION}\nArchitecture: {arch}\nMaintainer: The Ferromp developers\nSection: libs\n\
         Priority: optional\nDepends: libc6 (>= 2.{minor}), libgcc-s1 | libgcc1\n\
         Description: OpenMP runtime that stands in for libgomp, libomp and libiomp5\n"
    );
    shell.write_file(tree.join("DEBIAN/control"), control)?;
    Ok(cmd!(shell, "dpkg-deb -Zgzip --root-owner-group --build {tree} {folder}/ferromp_{VERSION}_{arch}.deb")
        .quiet()
        .ignore_stdout()
        .run()?)
}
