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

/// The words of a file in `programs/abi`, each after the heading that it stands under.
fn listed(file: &str) -> Vec<(String, String)> {
    let text = std::fs::read_to_string(source(&format!("abi/{file}"))).unwrap();
    let (mut heading, mut words) = ("", Vec::new());
    for word in text.lines().filter(|line| !line.starts_with('#')).flat_map(str::split_whitespace) {
        match word.strip_suffix(':') {
            Some(next) => heading = next,
            None => words.push((heading.to_owned(), word.to_owned())),
        }
    }
    words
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
        .chain(listed("gcc17-symbols.txt").into_iter().map(|(version, name)| format!("{name}@{version}")))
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
fn the_calls_of_gcc_17_work_and_bring_their_events() {
    let [_, library] = against_our_prefix();
    // Only the tools' header is ours, as gcc has none.
    let program = build("gcc", "abi/gcc17.c", &[&library, "-idirafter", &dist("include").to_string_lossy()]);
    on_ferromp(&program).env("OMP_CANCELLATION", "true").succeeds();
    on_ferromp(&program).arg("as a tool").succeeds();
    let checked = on_ferromp(&program).env("OMP_TOOL_LIBRARIES", build_library("gcc", "tools/checker.c")).succeeds();
    assert!(checked.stdout.starts_with("checked"), "{checked:?}");
}

/// Runs a program with teams of each size, alone and under the tool that checks events.
fn run_in_all_teams(program: &Path, name: &str) {
    let checker = build_library("gcc", "tools/checker.c");
    for threads in TEAM_SIZES {
        assert_eq!(construct(on_ferromp(program), name, threads).succeeds().stderr, "");
        construct(on_ferromp(program), name, threads).env("OMP_TOOL_LIBRARIES", &checker).succeeds();
    }
}

#[test]
fn dependences_reach_through_transparent_tasks() {
    let name = "abi/transparent.c";
    run_in_all_teams(&build("clang-22", name, &["-Wl,--wrap=__kmpc_omp_task_alloc"]), name);
}

#[test]
fn cancellation_completes_tasks_whose_events_cannot_come() {
    let name = "abi/cancelled_events.c";
    compilers(name).into_iter().for_each(|compiler| run_in_all_teams(&build(compiler, name, &[]), name));
}

#[test]
fn teams_leave_the_threads_that_are_reserved_for_free_agents() {
    let program = build("gcc", "abi/team_size.c", &[]);
    for (limit, reserve, expected) in [
        ("8", "structured(2),free_agent(3)", "5 of 8"),
        ("8", "structured", "8 of 8"),
        ("", "free_agent(3)", "9 of 2147483647"),
        ("", "free_agent", "1 of 2147483647"),
    ] {
        let outcome =
            on_ferromp(&program).env("OMP_THREAD_LIMIT", limit).env("OMP_THREADS_RESERVE", reserve).succeeds();
        assert_eq!((&*outcome.stdout, &*outcome.stderr), (expected, ""), "{reserve}");
    }
}

#[test]
fn libomptarget_keeps_its_devices_under_the_settings_for_devices() {
    let options = ["-fopenmp-targets=x86_64-pc-linux-gnu", &format!("-Wl,-rpath,{LLVM}/lib")];
    let run = |name, value| on_ferromp(build("clang-22", "switching/offload.c", &options)).env(name, value).outcome();
    let mandatory = run("OMP_TARGET_OFFLOAD", "mandatory");
    assert!(mandatory.stdout.contains("on host 0") && mandatory.stderr.is_empty(), "{mandatory:?}");
    let warned = run("OMP_AVAILABLE_DEVICES", "kind(gpu)").stderr;
    assert_eq!(warned.matches("cannot select libomptarget's devices").count(), 1, "{warned}");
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
    for name in names.iter().map(String::as_str).chain(["abi/include_file.f", "abi/host60.c", "abi/containers.cpp"]) {
        for compiler in compilers(name) {
            construct(on_ferromp(build(compiler, name, &[&include, &library, "-Werror"])), name, "3").succeeds();
        }
    }
    for compiler in compilers("f90") {
        let folder = tempfile::tempdir().unwrap();
        Command::new(compiler).arg("-c").arg(&module).current_dir(&folder).succeeds();
        let options =
            [&format!("-I{}", folder.path().display()), &format!("{}/omp_lib.o", folder.path().display()), &library];
        for name in ["constructs/fortran.f90", "abi/host60.f90"] {
            on_ferromp(build(compiler, name, &options.map(String::as_str))).succeeds();
        }
    }
}

fn check_c(compiler: &str, include: &Path, text: &str) {
    let file = tempfile::Builder::new().suffix(".c").tempfile().unwrap();
    std::fs::write(&file, format!("#include <stddef.h>\n#include <omp.h>\n#include <omp-tools.h>\n{text}")).unwrap();
    Command::new(compiler).args(["-fsyntax-only", "-w", "-I"]).arg(include).arg(file.path()).succeeds();
}

#[test]
fn our_headers_module_and_libraries_have_the_standards_names() {
    let (mut c, mut fortran) = (String::new(), String::new());
    let exported = [symbols(dist("lib/libomp.so")), symbols(dist("lib/libompd.so"))];
    let is_exported = |name| exported.iter().flatten().any(|symbol| symbol.split('@').next() == Some(name));
    let names = listed("standard-names.txt");
    for (index, (heading, word)) in names.iter().enumerate() {
        let (name, value) = word.split_once('=').unwrap_or((word, word));
        match &**heading {
            "types" => c += &format!("{name} *type{index};\n"),
            "constants" => c += &format!("_Static_assert((unsigned){name} == (unsigned){value}, \"\");\n"),
            "routines" => {
                assert!(is_exported(name), "{name}");
                c += &format!("void *routine{index} = {name};\n");
            }
            "records" => {
                let (record, fields) = name.split_once('.').unwrap();
                let offsets: Vec<_> = fields.split('.').map(|field| format!("offsetof({record}, {field})")).collect();
                for (earlier, later) in std::iter::once(&"0".to_owned()).chain(&offsets).zip(&offsets) {
                    c += &format!("_Static_assert({earlier} <= {later}, \"\");\n");
                }
            }
            _ => assert_eq!(heading, "kinds"),
        }
        let is_in_fortran = name.starts_with("omp_") && !["types", "records"].contains(&&**heading);
        if is_in_fortran {
            fortran += &format!("use omp_lib, only: {name}\n");
        }
    }
    compilers("c").into_iter().for_each(|compiler| check_c(compiler, &dist("include"), &c));
    let (folder, module) =
        (tempfile::tempdir().unwrap(), std::fs::read_to_string(dist("include/omp_lib.f90")).unwrap());
    std::fs::write(folder.path().join("names.f90"), module + &fortran + "end\n").unwrap();
    Command::new("gfortran").args(["-fsyntax-only", "names.f90"]).current_dir(&folder).succeeds();
}

#[test]
fn omp_tools_h_agrees_with_omp_sys_and_with_llvms_header() {
    use omp_sys::{ompd, ompt};
    use std::mem::offset_of;
    let llvms = Path::new(LLVM).join("lib/clang/22/include");
    // It lacks some of OpenMP 6.0.
    let llvms_text = std::fs::read_to_string(llvms.join("omp-tools.h")).unwrap();
    let llvms_words: BTreeSet<_> = llvms_text.split([' ', '\n', '=']).collect();
    let mut facts: Vec<(String, usize)> = Vec::new();
    for (name, value) in ompt::ENUMERATIONS.iter().chain(ompd::ENUMERATIONS).flat_map(|enumeration| enumeration.values)
    {
        let name = name.to_str().unwrap();
        facts.extend(llvms_words.contains(name).then(|| (format!("(unsigned){name}"), *value as usize)));
    }
    assert!(facts.len() > 200, "{}", facts.len());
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
    for include in [dist("include"), llvms] {
        check_c("clang-22", &include, &assertions);
    }
}
