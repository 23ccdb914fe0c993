//! Links the libraries that rustc cannot: it builds an archive for `cc` to link.

use anyhow::Result;
use std::fmt::Write;
use std::path::Path;
use xshell::{Shell, cmd};

/// What clang-built programs ask for, all at the version `VERSION`.
const LLVM_SYMBOLS: &str = "__kmpc_*; kmp_*; kmpc_*; omp_*; ompc_*; ompx_*; ompt_start_tool; ompd_*; ferromp_debug_*; \
                            GOMP_*; GOACC_*; acc_*; _You_must_link_*;";
/// Intel's runtime has these names of libatomic's, and MKL calls them. As they are not the default version, a new link
/// still takes them from libatomic, whose locks the rest of a process uses.
const INTEL_ATOMICS: [&str; 3] = ["__atomic_load", "__atomic_store", "__atomic_compare_exchange"];

/// Each of libgomp's versions, with its symbols.
fn gnu_versions() -> Vec<(&'static str, Vec<&'static str>)> {
    let mut versions: Vec<(_, Vec<_>)> = Vec::new();
    let lines = include_str!("../../crates/omp-abi/gnu-versions.txt").lines().filter(|line| !line.starts_with('#'));
    for word in lines.flat_map(str::split_whitespace) {
        match word.strip_suffix(':') {
            Some(version) => versions.push((version, Vec::new())),
            None => versions.last_mut().expect("the list starts with a version").1.push(word),
        }
    }
    versions
}

/// `libomp.so`, which has several symbol versions of one name.
pub fn runtime(shell: &Shell, linker: &str, arch: &str, archive: &Path, output: &Path) -> Result<()> {
    let (mut script, mut aliases) = (format!("VERSION {{ global: {LLVM_SYMBOLS} __atomic_*; }};\n"), String::new());
    for (version, symbols) in gnu_versions() {
        writeln!(script, "{version} {{}};")?;
        for symbol in symbols {
            // A routine that is asked for at one of these versions was compiled against gcc's header.
            let prefix = if symbol.starts_with("omp_") { "gnu_" } else { "" };
            writeln!(aliases, "\"{symbol}@{version}\" = {prefix}{symbol};")?;
        }
    }
    for symbol in INTEL_ATOMICS.iter().filter(|_| arch == "x86_64") {
        writeln!(aliases, "\"{symbol}@VERSION\" = __kmpc_{symbol}_n;")?;
    }
    script += "FERROMP_PRIVATE { local: *; };\n";
    let (script_file, alias_file) = (archive.with_extension("versions"), archive.with_extension("ld"));
    shell.write_file(&script_file, script)?;
    shell.write_file(&alias_file, aliases)?;
    // All else binds within the library, so that two copies in a process keep apart. `-Bsymbolic` would also make
    // `dlsym` find our `ompt_start_tool` before the program's.
    let preemptible = archive.with_extension("list");
    shell.write_file(&preemptible, "{ ompd_dll_locations; };")?;
    // `nodelete`: workers and `fork` handlers outlive any plugin that loaded the library.
    let options =
        "-Wl,--gc-sections,--as-needed,--no-undefined,-O1,--strip-debug,-z,nodelete,-z,relro,-z,noseparate-code";
    cmd!(
        shell,
        "{linker} -shared -fuse-ld=bfd -static-libgcc -o {output} -Wl,-soname,libomp.so.5 -Wl,--version-script={script_file} {options}
         -Wl,--dynamic-list={preemptible} -Wl,--undefined=GOMP_parallel {alias_file} {archive} -lpthread -ldl -lm"
    )
    .quiet()
    .run()?;
    Ok(())
}

/// A library with no code, which has every symbol version and sends each look-up to the runtime.
pub fn front(shell: &Shell, linker: &str, runtime: &Path, name: &str, output: &Path) -> Result<()> {
    let folder = shell.create_temp_dir()?;
    let script = folder.path().join("versions");
    let versions = gnu_versions().into_iter().map(|(version, _)| version).chain(["VERSION"]);
    shell.write_file(&script, versions.map(|version| format!("{version} {{}};\n")).collect::<String>())?;
    // Before 2.30, glibc seeks a symbol no further than the library that it was linked from. A filter's goes first.
    cmd!(
        shell,
        "{linker} -shared -nostdlib -fuse-ld=bfd -o {output} -Wl,-soname,{name} -Wl,--version-script={script}
         -Wl,--filter=libomp.so.5,--no-as-needed,-z,nodelete,-z,noseparate-code,-z,noexecstack {runtime}"
    )
    .quiet()
    .run()?;
    Ok(())
}

/// The library for `LD_AUDIT`, which needs no other.
pub fn auditor(shell: &Shell, linker: &str, archive: &Path, output: &Path) -> Result<()> {
    let script = archive.with_extension("versions");
    shell.write_file(&script, "{ global: la_*; local: *; };")?;
    cmd!(
        shell,
        "{linker} -shared -nostdlib -fuse-ld=bfd -o {output} -Wl,--version-script={script} -Wl,--undefined=la_version,-init=start_auditor
         -Wl,--gc-sections,--no-undefined,--strip-all,-z,noseparate-code,-z,norelro {archive}"
    )
    .quiet()
    .run()?;
    Ok(())
}

/// The library that stands in front of `dlopen`, out of the auditor's archive.
pub fn preload(shell: &Shell, linker: &str, archive: &Path, output: &Path) -> Result<()> {
    let script = archive.with_extension("preload-versions");
    shell.write_file(&script, "{ global: dlopen; ferromp_switch; local: *; };")?;
    // `initfirst`: it puts the environment back before other libraries read it.
    cmd!(
        shell,
        "{linker} -shared -nostdlib -fuse-ld=bfd -o {output} -Wl,--version-script={script}
         -Wl,--defsym=dlopen=ferromp_dlopen,-init=start_preloaded,-z,initfirst,-z,nodelete
         -Wl,--gc-sections,--no-undefined,--strip-all,-z,noseparate-code,--eh-frame-hdr {archive} -ldl -lc"
    )
    .quiet()
    .run()?;
    Ok(())
}

/// An auditor for 32-bit x86 programs that changes nothing. Their loader would complain if it found none.
pub fn idle_auditor(shell: &Shell, linker: &str, output: &Path) -> Result<()> {
    let source = "unsigned la_version(unsigned newest) { return 1; }";
    Ok(cmd!(shell, "{linker} -m32 -shared -nostdlib -fPIC -s -o {output} -x c -").stdin(source).quiet().run()?)
}
