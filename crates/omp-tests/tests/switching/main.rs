//! `ferromp run` and `ferromp status`. Most tests run a program with and without the command, and compare.

mod glibcs;
mod misfits;
mod sites;
mod thread_locals;

use omp_tests::*;
use serde_json::Value;
use std::ffi::OsStr;
use std::io::{BufRead, BufReader};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};

const REPORT: &str = "switching/report.c";
/// With this allocator, a program is started again without the auditor.
const WITH_JEMALLOC: &str = "LD_PRELOAD=libjemalloc.so.2";
const SYSTEM_RPATH: &str = "-Wl,--disable-new-dtags,-rpath,/usr/lib/x86_64-linux-gnu";

fn ferromp(subcommand: &str) -> Command {
    let mut command = guarded(dist("bin/ferromp"));
    command.arg(subcommand);
    command
}

/// Runs a program as it is and under `ferromp run`. Both must succeed and print the same. Gives the second outcome.
#[track_caller]
fn compare(words: &[&dyn AsRef<OsStr>], variables: &[(&str, &str)]) -> Outcome {
    let own = guarded("env").args(words).envs(variables.iter().copied()).succeeds();
    let switched = ferromp("run").args(words).envs(variables.iter().copied()).succeeds();
    assert_eq!(own.stdout, switched.stdout, "{}", switched.stderr);
    switched
}

/// Checks what `report.c` has found mapped.
#[track_caller]
fn assert_only_runtime_is_in(prefix: &Path, outcome: &Outcome) {
    let mapped: Vec<_> = outcome.stderr.lines().filter_map(|line| line.strip_prefix("mapped ")).collect();
    assert!(!mapped.is_empty() && mapped.iter().all(|file| Path::new(file).starts_with(prefix)), "{outcome:?}");
}

fn host_of_plugins() -> PathBuf {
    build("gcc", "switching/plugins.c", &["-fno-openmp"])
}

/// A copy of a plugin that needs its own renamed copy of a runtime, as in a Python wheel.
fn bundle(compiler: &str, runtime: &str, new_name: &str, folder: &Path) -> PathBuf {
    let (plugin, copy) = (folder.join(format!("plugin-{new_name}")), folder.join(new_name));
    std::fs::copy(build(compiler, REPORT, &["-shared", "-fPIC"]), &plugin).unwrap();
    std::fs::copy(Path::new("/usr/lib/x86_64-linux-gnu").join(runtime), &copy).unwrap();
    Command::new("patchelf").args(["--set-soname", new_name]).arg(copy).succeeds();
    Command::new("patchelf").args(["--replace-needed", runtime, new_name]).arg(&plugin).succeeds();
    Command::new("patchelf").args(["--force-rpath", "--set-rpath", "$ORIGIN"]).arg(&plugin).succeeds();
    plugin
}

#[test]
fn a_program_with_an_rpath_sees_its_settings_and_keeps_its_processors() {
    for compiler in compilers(REPORT) {
        let binary = build(compiler, REPORT, &[SYSTEM_RPATH]);
        let in_a_script = compare(&[&"sh", &"-c", &"OMP_PROC_BIND=true \"$0\"", &binary], &[]);
        assert!(in_a_script.stdout.starts_with("OMP_PROC_BIND true, bound 1"), "{in_a_script:?}");
        assert_only_runtime_is_in(&dist(""), &in_a_script);
        let shown = compare(&[&binary], &[("OMP_PROC_BIND", "true"), ("OMP_DISPLAY_ENV", "verbose")]).stderr;
        assert!(shown.matches("BEGIN").count() == 1 && shown.contains("Ferromp"), "{shown}");
    }
}

#[test]
fn renamed_copies_never_load_however_many_there_are() {
    let folder = tempfile::tempdir().unwrap();
    let [first, second, third, fourth] = [
        ("gcc", "libgomp.so.1", "libgomp-a34b3233.so.1"),
        ("clang-22", "libomp.so.5", "libomp-0f1e2d3c.so"),
        ("gcc", "libgomp.so.1", "libgomp-e985bcbb.so.1.0.0"),
        ("clang-22", "libomp.so.5", "libiomp5.so"),
    ]
    .map(|(compiler, runtime, name)| bundle(compiler, runtime, name, folder.path()));
    let by_path = folder.path().join("libgomp-a34b3233.so.1");
    let alone = compare(&[&host_of_plugins(), &"report", &first], &[("OMP_PROC_BIND", "true")]).stdout;
    for plugins in [[&first, &second, &third, &fourth, &by_path], [&by_path, &fourth, &third, &second, &first]] {
        for preload in ["LD_PRELOAD=", WITH_JEMALLOC] {
            let mut command = ferromp("run");
            command.args(["env", preload, "OMP_PROC_BIND=true"]).arg(host_of_plugins()).arg("report");
            let outcome = command.args(plugins).succeeds();
            assert_eq!(outcome.stdout, alone.repeat(4));
            assert_only_runtime_is_in(&dist(""), &outcome);
        }
    }
    let preloads = format!("{WITH_JEMALLOC}:{}:{}", first.display(), second.display());
    assert_only_runtime_is_in(&dist(""), &compare(&[&"env", &preloads, &host_of_plugins(), &"report", &first], &[]));
}

#[test]
fn a_runtime_at_a_path_that_does_not_exist_is_not_found() {
    for preload in ["LD_PRELOAD=", WITH_JEMALLOC] {
        let script = "\"$0\" report /no/such/libgomp.so.1; true";
        let outcome = compare(&[&"env", &preload, &"sh", &"-c", &script, &host_of_plugins()], &[]);
        assert!(outcome.stdout.contains("No such file"), "{outcome:?}");
    }
}

#[test]
fn a_program_that_is_run_by_descriptor_is_not_named_after_the_restart() {
    let script = "import os; os.execve(os.open('/bin/cat', os.O_RDONLY), ['cat', '/proc/self/comm'], os.environ)";
    let outcome = ferromp("run").args(["env", WITH_JEMALLOC, "/usr/bin/python3", "-c", script]).succeeds();
    assert_eq!(outcome.stdout, "cat\n");
}

#[test]
fn off_leaves_a_command_and_its_children_on_their_own_runtime() {
    let program = build("gcc", REPORT, &[]);
    let run = |outer, inner| {
        let words = ["env", inner, "sh", "-c", "\"$0\"; true"];
        ferromp("run").args(words).arg(&program).env("FERROMP_OFF", outer).succeeds()
    };
    assert_only_runtime_is_in(Path::new("/usr/lib"), &run("", "FERROMP_OFF=1"));
    assert_only_runtime_is_in(Path::new("/usr/lib"), &run(" True\r", WITH_JEMALLOC));
    let profiled = ferromp("profile").arg(&program).env("FERROMP_OFF", "1").succeeds();
    assert_eq!(profiled.stderr.matches("FERROMP_OFF is set").count(), 1, "{profiled:?}");
    let unclear = run("0", "FERROMP_OFF=maybe");
    assert_only_runtime_is_in(&dist(""), &unclear);
    assert_eq!(unclear.stderr.matches("FERROMP_OFF is ignored").count(), 1, "{unclear:?}");
}

#[test]
fn a_static_program_runs_as_it_is() {
    let outcome = compare(&[&build("gcc", REPORT, &["-static", "-w"])], &[("OMP_PROC_BIND", "true")]);
    assert!(outcome.stdout.contains("bound 1") && outcome.stderr.contains("statically linked"), "{outcome:?}");
}

#[test]
fn mkl_keeps_its_intel_layer() {
    let (mkl, iomp) = (installed("intel/lib"), installed("intel-openmp/lib"));
    let search = format!("-Wl,-L{iomp},-L{mkl},--disable-new-dtags,-rpath,{iomp}:{mkl},--no-as-needed");
    let program = build("gcc", "switching/mkl.c", &["-fno-openmp", &search, "-lmkl_rt"]);
    let layers = ["-lmkl_intel_lp64", "-lmkl_intel_thread", "-lmkl_core", "-liomp5"];
    let extension =
        build("gcc", "switching/mkl.c", &[&["-fno-openmp", "-shared", "-fPIC", &search], &layers[..]].concat());
    let variables = [("MKL_THREADING_LAYER", "INTEL"), ("OMP_DISPLAY_ENV", "verbose")];
    for outcome in
        [compare(&[&program], &variables), compare(&[&host_of_plugins(), &"multiply", &extension], &variables)]
    {
        assert!(outcome.stdout.contains("libmkl_intel_thread") && outcome.stderr.contains("Ferromp"), "{outcome:?}");
    }
}

#[test]
fn clang_offloads_through_libomptarget() {
    let options = ["-fopenmp-targets=x86_64-pc-linux-gnu", &format!("-Wl,-rpath,{LLVM}/lib")];
    let program = build("clang-22", "switching/offload.c", &options);
    let outcome = compare(&[&program], &[("OMP_DISPLAY_ENV", "verbose")]);
    assert!(outcome.stdout.contains("on host 0\nsum 4951") && outcome.stderr.contains("Ferromp"), "{outcome:?}");
    // Linked against us, it calls our device routines and not libomptarget's.
    let [_, library] = against_our_prefix();
    let linked = build("clang-22", "switching/offload.c", &[options[0], options[1], &library]);
    assert_eq!(on_ferromp(linked).succeeds().stdout, outcome.stdout);
}

#[test]
fn gccs_openacc_and_device_code_stay_on_libgomp() {
    let openacc = build("gcc", "switching/device.c", &["-fopenacc", "-foffload=disable"]);
    let device_code = build("gcc", "switching/device.c", &["-foffload=nvptx-none", "-fcf-protection=none"]);
    // A program that exports symbols has another form of hash table.
    let exporting = build("gcc", "switching/device.c", &["-foffload=nvptx-none", "-fcf-protection=none", "-rdynamic"]);
    for program in [&openacc, &device_code, &exporting] {
        let said = compare(&[&"env", program], &[("OMP_DISPLAY_ENV", "verbose")]).stderr;
        assert!(said.matches("stays on libgomp").count() == 1 && !said.contains("Ferromp"), "{said}");
    }
    let warning = "ferromp: this program has device code from gcc, but its target regions will run on the host\n";
    assert_eq!(on_ferromp(&device_code).succeeds().stderr, warning);
}

#[test]
fn memory_checkers_start_and_find_nothing() {
    let checked = compare(&[&"valgrind", &"--error-exitcode=1", &build("gcc", REPORT, &[])], &[]);
    assert_only_runtime_is_in(&dist(""), &checked);
    let program = build("gcc", REPORT, &["-fsanitize=address"]);
    assert_only_runtime_is_in(&dist(""), &compare(&[&program], &[]));
    assert_only_runtime_is_in(&dist(""), &compare(&[&build("gcc", REPORT, &["-fsanitize=leak"])], &[]));
}

#[test]
fn a_strict_leak_check_finds_nothing_of_glibcs() {
    let strict = "valgrind --leak-check=full --errors-for-leak-kinds=all --error-exitcode=7 /usr/bin/getconf PAGESIZE";
    for off in ["FERROMP_OFF=0", "FERROMP_OFF=1"] {
        compare(&[&"env", &off, &"sh", &"-c", &strict], &[]);
    }
    let mut streamed = ferromp("run");
    let xml = streamed.args(["valgrind", "--xml=yes", "--xml-fd=1"]).arg("/bin/true").succeeds().stdout;
    assert!(xml.matches("<valgrindoutput>").count() == 1 && !xml.contains("<error>"), "{xml}");
}

#[test]
fn valgrind_keeps_a_program_that_is_restarted() {
    let program = build("gcc", REPORT, &["-Wl,--no-as-needed", "-l:libjemalloc.so.2"]);
    let [yes, no] = ["--trace-children=yes", "--trace-children=no"];
    for (default, option) in [("", "--"), ("", yes), (yes, "--"), (yes, no)] {
        let mut command = ferromp("run");
        command.args(["valgrind", "--tool=lackey", "--basic-counts=yes", option]).arg(&program);
        let outcome = command.env("VALGRIND_OPTS", default).succeeds();
        assert_eq!(outcome.stderr.matches("Exit code:").count(), 1, "{outcome:?}");
        assert_only_runtime_is_in(&dist(""), &outcome);
    }
    let checked = compare(&[&"valgrind", &program], &[]);
    assert!(checked.stderr.contains("ERROR SUMMARY: 0 errors"), "{checked:?}");
}

#[test]
fn heap_profilers_see_their_subject_on_ferromp() {
    let (folder, program) = (tempfile::tempdir().unwrap(), build("gcc", REPORT, &[]));
    let recorded = compare(&[&"heaptrack", &"-o", &folder.path().join("heap"), &program], &[]);
    assert!(recorded.stderr.contains("allocations:"), "{recorded:?}");
    assert_only_runtime_is_in(&dist(""), &recorded);
    let summed = compare(&[&"env", &"LD_PRELOAD=libmemusage.so", &program], &[]);
    assert!(summed.stderr.contains("Memory usage summary"), "{summed:?}");
    assert_only_runtime_is_in(&dist(""), &summed);
    let child = compare(&[&"env", &"LD_PRELOAD=libmemusage.so", &"env", &"-u", &"LD_PRELOAD", &program], &[]);
    assert_only_runtime_is_in(&dist(""), &child);
}

#[test]
fn gdb_stops_in_a_program_that_is_restarted() {
    let preload = format!("set environment {WITH_JEMALLOC}");
    let mut gdb = ferromp("run");
    gdb.args(["gdb", "-nx", "-batch", "-ex", &preload, "-ex", "break report", "-ex", "run", "-ex", "continue"]);
    let outcome = gdb.arg(build("gcc", REPORT, &[])).env_remove("DEBUGINFOD_URLS").succeeds();
    assert!(outcome.stdout.contains("Breakpoint 1, ") && outcome.stdout.contains("exited normally"), "{outcome:?}");
    assert_only_runtime_is_in(&dist(""), &outcome);
}

#[test]
fn pyinstaller_packs_the_programs_own_runtime() {
    let folder = tempfile::tempdir().unwrap();
    let script = "import ctypes, sys; ctypes.CDLL(sys._MEIPASS + '/report.so').report()";
    std::fs::write(folder.path().join("app.py"), script).unwrap();
    std::fs::copy(build("gcc", REPORT, &["-shared", "-fPIC"]), folder.path().join("report.so")).unwrap();
    // On a loaded machine, this outlasts the usual guard.
    let mut bundler = Command::new("timeout");
    bundler.arg("1200").arg(dist("bin/ferromp")).arg("run");
    bundler.args(["/usr/bin/python3", "-B", "-m", "PyInstaller", "--add-binary", "report.so:.", "app.py"]);
    bundler.env("PYTHONPATH", installed("pyinstaller")).env("HOME", folder.path()).current_dir(&folder).succeeds();
    let app = folder.path().join("dist/app/app");
    assert_only_runtime_is_in(folder.path(), &guarded(&app).succeeds());
    assert_only_runtime_is_in(&dist(""), &compare(&[&app], &[]));
}

#[test]
fn a_prefix_may_have_a_space_but_no_path_that_the_loader_would_skip() {
    let folder = tempfile::Builder::new().prefix("with space").tempdir().unwrap();
    let program = build("clang-22", REPORT, &[&format!("-Wl,--disable-new-dtags,-rpath,{LLVM}/lib")]);
    let (prefix, deep_prefix) = (folder.path().join("prefix"), folder.path().join("deep".repeat(60)));
    Command::new("cp").arg("-R").arg(dist("")).arg(&prefix).succeeds();
    let outcome = guarded(prefix.join("bin/ferromp")).arg("run").arg(&program).succeeds();
    assert_eq!(outcome.stdout, guarded(&program).succeeds().stdout);
    assert_only_runtime_is_in(&prefix, &outcome);
    let mut restarted = guarded(prefix.join("bin/ferromp"));
    assert_only_runtime_is_in(&prefix, &restarted.args(["run", "env", WITH_JEMALLOC]).arg(&program).succeeds());
    let misread_prefix = folder.path().join("$LIB");
    std::fs::rename(prefix, &misread_prefix).unwrap();
    let refusal = guarded(misread_prefix.join("bin/ferromp")).arg("run").arg(&program).outcome();
    assert!(refusal.status == Some(2) && refusal.stderr.contains("has `$LIB`"), "{refusal:?}");
    std::fs::rename(misread_prefix, &deep_prefix).unwrap();
    let refusal = guarded(deep_prefix.join("bin/ferromp")).arg("run").arg(&program).outcome();
    assert!(refusal.status == Some(2) && refusal.stderr.contains("more than 254 bytes"), "{refusal:?}");
}

#[test]
fn a_32_bit_child_runs_in_silence() {
    let child = build("gcc", "switching/narrow.c", &["-m32", "-fno-openmp"]);
    let outcome = compare(&[&"sh", &"-c", &"\"$0\"; echo $?", &child], &[]);
    assert_eq!((&*outcome.stdout, &*outcome.stderr), ("32\n", ""));
}

#[test]
fn dynamic_reaches_the_runtime() {
    for subcommand in ["run", "profile"] {
        let outcome = ferromp(subcommand).arg("--dynamic").arg(build("gcc", REPORT, &[])).succeeds();
        assert!(outcome.stdout.contains("dynamic 1"), "{outcome:?}");
    }
}

#[test]
fn run_passes_on_arguments_and_status() {
    assert_eq!(ferromp("run").args(["sh", "-c", "exit 7"]).outcome().status, Some(7));
    let mut killed = Command::new(dist("bin/ferromp"));
    assert_eq!(killed.args(["run", "sh", "-c", "kill $$"]).status().unwrap().signal(), Some(15));
    assert_eq!(ferromp("run").arg("no-such-program").outcome().status, Some(127));
    assert_eq!(ferromp("run").args(["echo", "--help", "--dynamic"]).succeeds().stdout, "--help --dynamic\n");
}

#[test]
fn a_closed_stream_stays_closed() {
    for wrapper in ["", "\"$0\" run", "\"$0\" profile"] {
        let script = format!("{wrapper} sh -c 'test -e /proc/$$/fd/0; echo $?' <&-");
        assert_eq!(guarded("sh").args(["-c", &script]).arg(dist("bin/ferromp")).outcome().stdout, "1\n", "{wrapper}");
    }
}

/// A program in a process group of its own, which is killed with its test.
struct Started(Child, BufReader<ChildStdout>);

impl Started {
    fn new(command: &mut Command) -> Self {
        command.process_group(0).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut child = command.spawn().unwrap();
        let output = BufReader::new(child.stdout.take().unwrap());
        Self(child, output)
    }

    fn line(&mut self) -> String {
        let mut line = String::new();
        self.1.read_line(&mut line).unwrap();
        line
    }

    /// `whom` is `-` for the group, and empty for its leader.
    fn signal(&self, name: &str, whom: &str) {
        Command::new("sh").args(["-c", &format!("kill -s {name} -- {whom}{}", self.0.id())]).outcome();
    }
}

impl Drop for Started {
    fn drop(&mut self) {
        if let Ok(None) = self.0.try_wait() {
            self.signal("KILL", "-");
            _ = self.0.wait();
        }
    }
}

#[test]
fn each_signal_arrives_once_and_ignored_ones_stay_ignored() {
    let (program, ferromp) = (build("gcc", "switching/signals.c", &[]), dist("bin/ferromp"));
    for wrapper in ["", "\"$1\" run", "\"$1\" profile"] {
        let script = format!("trap '' PIPE; exec nohup {wrapper} \"$0\"");
        let mut started = Started::new(Command::new("sh").args(["-c", &script]).arg(&program).arg(&ferromp));
        let mut heard = started.line();
        // The first answer also shows that the command has begun to pass signals on.
        for (signal, whom) in [("USR2", ""), ("USR1", "-"), ("USR2", ""), ("USR1", "")] {
            started.signal("HUP", "-");
            started.signal(signal, whom);
            heard += &started.line();
        }
        started.signal("TERM", "");
        heard += &started.line();
        assert_eq!(heard, "ignores SIGHUP 1, SIGPIPE 1\n12\n10\n12\n10\n", "{wrapper}");
        assert!(started.0.wait().unwrap().success());
    }
}

fn status(target: impl AsRef<OsStr>, variables: &[(&str, &str)]) -> Value {
    let outcome = ferromp("status").arg("--json").arg(target).envs(variables.iter().copied()).outcome();
    let status: Value = serde_json::from_str(&outcome.stdout).unwrap_or_else(|_| panic!("{outcome:?}"));
    assert_eq!(outcome.status == Some(0), status["is_switched"]);
    status
}

#[test]
fn status_names_the_runtime_of_a_process() {
    for (compiler, own) in [("gcc", "GCC's libgomp"), ("clang-22", "LLVM's libomp")] {
        let program = build(compiler, REPORT, &[]);
        let mut plain = Started::new(Command::new(&program).arg("5"));
        let mut command = Command::new(dist("bin/ferromp"));
        let mut switched = Started::new(command.arg("run").arg(&program).arg("5").env("OMP_PROC_BIND", "spread"));
        let statuses = [(&mut plain, own), (&mut switched, "Ferromp")].map(|(process, name)| {
            process.line();
            let status = status(process.0.id().to_string(), &[]);
            let [runtime] = &status["runtimes"].as_array().unwrap()[..] else { panic!("{status}") };
            assert!(runtime["name"] == name && runtime["works_for"][0] == program.to_str().unwrap(), "{status}");
            status
        });
        let team = &statuses[1]["team"];
        assert!(statuses[0]["is_switched"] == false && statuses[1]["is_switched"] == true);
        assert!(team["size"] == 5 && team["size_reason"].to_string().contains("omp_set_num_threads"), "{team}");
        assert!(team["binding"].to_string().contains("spread on {"), "{team}");
        assert_eq!(team["binding_reason"], "OMP_PROC_BIND=spread");
    }
}

#[test]
fn status_of_a_launcher_shows_the_processes_below_it() {
    for (second, is_switched) in [("FERROMP_OFF=0", true), ("FERROMP_OFF=1", false)] {
        let script = format!("exec 3<&0; \"$0\" 3 <&3 & {second} \"$0\" 3; wait");
        let mut command = Command::new(dist("bin/ferromp"));
        let mut shell = Started::new(command.args(["run", "sh", "-c", &script]).arg(build("gcc", REPORT, &[])));
        assert!(!shell.line().is_empty() && !shell.line().is_empty());
        let status = status(shell.0.id().to_string(), &[]);
        let children = status["children"].as_array().unwrap();
        assert!(status["is_switched"] == is_switched && children.len() == 2, "{status}");
        assert!(children.iter().any(|child| child["team"]["size"] == 3), "{status}");
        let text = ferromp("status").arg(shell.0.id().to_string()).outcome().stdout;
        assert!(text.matches("Process ").count() == 2 && text.contains("FERROMP_OFF") != is_switched, "{text}");
    }
}

#[test]
fn status_says_what_a_program_would_get() {
    let switched = status(build("gcc", REPORT, &[SYSTEM_RPATH]), &[("OMP_NUM_THREADS", "7")]);
    let team = &switched["team"];
    assert!(switched["is_switched"] == true && team["size"] == 7 && team["binding"] == "none", "{switched}");
    assert_eq!(team["size_reason"], "OMP_NUM_THREADS=7");
    assert_eq!(status(build("gcc", REPORT, &["-shared", "-fPIC"]), &[])["is_switched"], true);
    assert_eq!(status(build("gcc", REPORT, &["-fsanitize=address"]), &[])["is_switched"], true);
    for (program, note) in [
        (build("gcc", REPORT, &["-static", "-w"]), "statically linked"),
        (build("gcc", "switching/device.c", &["-fopenacc", "-foffload=disable"]), "stays on libgomp"),
        (host_of_plugins(), "loads no OpenMP runtime"),
    ] {
        let status = status(program, &[]);
        assert!(status["is_switched"] == false && status["notes"].to_string().contains(note), "{status}");
    }
}
