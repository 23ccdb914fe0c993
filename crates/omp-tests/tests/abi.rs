//! Symbols, headers, and the newest compilers.

use omp_tests::*;
use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

fn symbols(library: impl AsRef<Path>) -> BTreeSet<String> {
    let listing = Command::new("nm")
        .args(["-D", "--defined-only", "--with-symbol-versions", "-j"])
        .arg(library.as_ref())
        .succeeds();
    listing.stdout.lines().map(|line| line.replace("@@", "@")).collect()
}

#[test]
fn every_symbol_of_the_newest_peers_is_exported_at_its_version() {
    let ours = symbols(dist("lib/libomp.so"));
    let gnu = symbols(installed("lib/libgomp.so.1"));
    let is_wanted =
        |name: &String| ["__kmpc_", "omp_", "GOMP_", "ompt_start"].iter().any(|prefix| name.starts_with(prefix));
    let llvm = symbols(installed("llvm/lib/libomp.so"))
        .into_iter()
        .filter(|name| is_wanted(name) && name.ends_with("@VERSION"));
    // The other entries name the versions themselves.
    let wanted: Vec<_> = gnu
        .into_iter()
        .chain(llvm)
        .filter(|name| name.split_once('@').is_some_and(|(name, version)| name != version))
        .collect();
    assert!(wanted.len() > 1400, "{}", wanted.len());
    assert_eq!(wanted.iter().filter(|name| !ours.contains(*name)).collect::<Vec<_>>(), [""; 0]);
}

/// Intel's runtime shares these with its own debuggers, profilers and offloading library. No compiler emits them.
const PRIVATE_TO_INTEL: [&str; 16] = [
    "__kmp_",
    "___kmp_",
    "kmp_ext_",
    "kmp_max_mem_",
    "kmp_mutex_impl_info",
    "kmp_target_",
    "kmp_threadprivate_insert",
    "kmpc_alloc_ptr",
    "kmpc_aligned_alloc_ptr",
    "kmpc_free_ptr",
    "kmpc_global_thread_num_ptr",
    "ompt_libomp_connect",
    "__kmpc_get_ompt_callbacks",
    "__kmpc_get_offload_device_num",
    "__kmpc_getenv_device",
    "__kmpc_set_device_trait",
];

#[test]
fn every_name_that_intels_compilers_and_libraries_call_is_exported() {
    let name = |symbol: &str| symbol.split('@').next().unwrap().to_owned();
    let names = |library: &Path| symbols(library).iter().map(|symbol| name(symbol)).collect::<BTreeSet<_>>();
    let (intels, ours) = (names(installed("intel-openmp/lib/libiomp5.so").as_ref()), names(&dist("lib/libomp.so")));
    let missing: Vec<_> = intels.difference(&ours).collect();
    let is_private = |name: &str| PRIVATE_TO_INTEL.iter().any(|start| name.starts_with(start));
    assert_eq!(missing.iter().copied().filter(|name| !is_private(name)).collect::<Vec<_>>(), [""; 0]);
    for library in ["intel/lib/libmkl_intel_thread.so", "intel-openmp/lib/libomptarget.so"] {
        let listing = Command::new("nm").args(["-D", "-u", "-j", &installed(library)]).succeeds().stdout;
        assert_eq!(listing.lines().map(name).filter(|name| missing.contains(&name)).collect::<Vec<_>>(), [""; 0]);
    }
}

#[test]
fn programs_from_intels_compilers_run() {
    let runtime = installed("intel-openmp");
    let options =
        ["-fiopenmp", "-fp-model=precise", &format!("-I{runtime}/opt/compiler/include"), &format!("-L{runtime}/lib")];
    // icx 2025 crashes on the first, and its `scan` is wrong on Intel's runtime too.
    let is_sound = |name: &&String| !["/cancel.c", "/reductions.c", ".f90"].iter().any(|end| name.ends_with(end));
    for name in programs_in("constructs").iter().filter(is_sound) {
        let compiler = installed(if name.ends_with(".cpp") { "intel/bin/icpx" } else { "intel/bin/icx" });
        let program = build(&compiler, name, &[&options[..], &["-static-intel"]].concat());
        construct(on_ferromp(program), name, "3").succeeds();
    }
}

#[test]
fn programs_from_gcc_16_run() {
    for name in programs_in("constructs") {
        let compiler = installed(&format!("bin/x86_64-conda-linux-gnu-{}", compilers(&name)[0]));
        // Without this the compiler's own runtime would be found first.
        construct(on_ferromp(build(&compiler, &name, &["-Wl,--enable-new-dtags"])), &name, "3")
            .env("OMP_DISPLAY_ENV", "verbose")
            .succeeds()
            .stderr
            .find("Ferromp")
            .unwrap_or_else(|| panic!("{name} ran on another runtime"));
    }
}

#[test]
fn the_newest_constructs_work() {
    // LLVM keeps the device routines in a library of their own, which needs a device.
    let [_, library] = against_our_prefix();
    for (compiler, option) in
        [(installed("bin/x86_64-conda-linux-gnu-gcc"), "-Wl,--enable-new-dtags"), ("clang-22".into(), &*library)]
    {
        let Outcome { status, stderr, .. } = on_ferromp(build(&compiler, "abi/newest.c", &[option])).outcome();
        let expected =
            "OMP: Warning from an error directive: careful\nferromp: stopped by an error directive: enough\n";
        assert_eq!((status, &*stderr), (Some(1), expected), "{compiler}");
    }
}

#[test]
fn target_regions_of_gcc_16_behave_as_without_devices() {
    let build = |compiler, name| {
        build(&installed(&format!("bin/x86_64-conda-linux-gnu-{compiler}")), name, &["-Wl,--enable-new-dtags"])
    };
    on_ferromp(build("gfortran", "abi/newest.f90")).succeeds();
    for (arguments, offload, expected) in [
        (&["default", "device"][..], "default", "on the host"),
        (&["default", "device"], "mandatory", "OMP_TARGET_OFFLOAD=mandatory, but there is no device"),
        (&["invalid"], "default", "names omp_invalid_device"),
    ] {
        let Outcome { status, stdout, stderr } =
            on_ferromp(build("gcc", "abi/newest.c")).args(arguments).env("OMP_TARGET_OFFLOAD", offload).outcome();
        assert_eq!(status, Some((!stderr.is_empty()).into()));
        assert!((stdout + &stderr).contains(expected), "{stderr}");
    }
}

#[test]
fn intels_atomic_calls_and_older_entry_points_work() {
    let [_, library] = against_our_prefix();
    on_ferromp(build("gcc", "abi/atomics.c", &[&library])).succeeds();
    on_ferromp(build("gcc", "abi/any_size.c", &[&library])).succeeds();
    let raw_calls = build("gcc", "abi/raw_calls.c", &[&library]);
    on_ferromp(&raw_calls).env("OMP_NUM_THREADS", "5,2,2,2,2,6").succeeds();
    let Outcome { status, stderr, .. } = on_ferromp(&raw_calls).arg("openacc").outcome();
    assert_eq!(
        (status, &*stderr),
        (Some(1), "ferromp: the program called acc_get_num_devices, but OpenACC is not supported\n")
    );
}

#[test]
fn programs_build_against_our_headers_and_module() {
    let [include, library] = against_our_prefix();
    let module = dist("include/omp_lib.f90");
    let names = ["locks.c", "allocators.c", "detach.c", "dependences.c", "teams.c", "destructors.cpp"]
        .map(|name| format!("constructs/{name}"));
    for name in names.iter().map(String::as_str).chain(["abi/include_file.f"]) {
        for compiler in compilers(name) {
            construct(on_ferromp(build(compiler, name, &[&include, &library, "-Werror"])), name, "3").succeeds();
        }
    }
    for compiler in compilers("f90") {
        let folder = tempfile::tempdir().unwrap();
        Command::new(compiler).arg("-c").arg(&module).current_dir(&folder).succeeds();
        let options =
            [&format!("-I{}", folder.path().display()), &format!("{}/omp_lib.o", folder.path().display()), &library];
        on_ferromp(build(compiler, "constructs/fortran.f90", &options.map(String::as_str))).succeeds();
    }
}

#[test]
fn omp_tools_h_agrees_with_omp_sys_and_with_llvms_header() {
    use omp_sys::{ompd, ompt};
    use std::mem::offset_of;
    let mut facts: Vec<(String, usize)> = Vec::new();
    for (name, value) in ompt::ENUMERATIONS.iter().chain(ompd::ENUMERATIONS).flat_map(|enumeration| enumeration.values)
    {
        facts.push((format!("(unsigned){}", name.to_string_lossy()), *value as usize));
    }
    macro_rules! layouts {
        ($($Type:ty = $c_type:ident { $($field:ident = $c_field:ident),* })*) => {$(
            facts.push((format!("sizeof({})", stringify!($c_type)), size_of::<$Type>()));
            $(facts.push((format!("offsetof({}, {})", stringify!($c_type), stringify!($c_field)), offset_of!($Type, $field)));)*
        )*};
    }
    layouts! {
        ompt::Data = ompt_data_t {}
        ompt::Frame = ompt_frame_t { enter = enter_frame, exit_flags = exit_frame_flags, enter_flags = enter_frame_flags }
        ompt::Dependence = ompt_dependence_t { kind = dependence_type }
        ompt::DispatchChunk = ompt_dispatch_chunk_t { iterations = iterations }
        ompt::StartToolResult = ompt_start_tool_result_t { finalize = finalize, data = tool_data }
        ompd::Address = ompd_address_t { address = address }
        ompd::FrameInfo = ompd_frame_info_t { flags = frame_flag }
        ompd::TypeSizes = ompd_device_type_sizes_t { pointer = sizeof_pointer }
        ompd::Callbacks = ompd_callbacks_t { sizeof_type = sizeof_type, read_memory = read_memory, device_to_host = device_to_host }
    }
    let assertions: String =
        facts.iter().map(|(fact, value)| format!("_Static_assert({fact} == {value}, \"\");\n")).collect();
    let file = tempfile::Builder::new().suffix(".c").tempfile().unwrap();
    std::fs::write(&file, format!("#include <stddef.h>\n#include <omp-tools.h>\n{assertions}")).unwrap();
    for include in [dist("include"), Path::new(LLVM).join("lib/clang/22/include")] {
        Command::new("clang-22").args(["-fsyntax-only", "-w", "-I"]).arg(include).arg(file.path()).succeeds();
    }
}
