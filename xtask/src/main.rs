mod headers;
mod link;
use xshell::cmd;
fn main() -> anyhow::Result<()> {
    let sh = xshell::Shell::new()?;
    cmd!(sh, "cargo rustc -q -p omp-abi --profile dist --crate-type staticlib --target-dir target/build").run()?;
    sh.create_dir("target/dist/lib")?;
    link::shared_library(&sh, "cc", "target/build/dist/libomp_abi.a".as_ref(), "target/dist/lib/libomp.so".as_ref())?;
    for n in ["libomp.so.5", "libiomp5.so", "libgomp.so.1", "libgomp.so"] {
        cmd!(sh, "ln -sf libomp.so target/dist/lib/{n}").quiet().run()?;
    }
    for (n, t) in [
        ("omp.h", headers::omp_h()),
        ("omp-tools.h", headers::omp_tools_h()),
        ("omp_lib.h", headers::omp_lib_h()),
        ("omp_lib.f90", headers::omp_lib_f90()),
    ] {
        sh.write_file(format!("target/dist/include/{n}"), t)?;
    }
    Ok(())
}
