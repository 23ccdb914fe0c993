use super::*;

/// Two sockets of four cores. Processors `n` and `n + 8` share a core.
fn two_sockets() -> tempfile::TempDir {
    let root = tempfile::tempdir().unwrap();
    for cpu in 0..16 {
        let folder = root.path().join(format!("sys/devices/system/cpu/cpu{cpu}/topology"));
        std::fs::create_dir_all(&folder).unwrap();
        std::fs::write(folder.join("thread_siblings_list"), format!("{},{}\n", cpu % 8, cpu % 8 + 8)).unwrap();
        std::fs::write(folder.join("core_siblings_list"), ["0-3,8-11\n", "4-7,12-15\n"][cpu % 8 / 4]).unwrap();
    }
    root
}

/// The settings with one variable set, and the complaints.
fn read(root: &Path, name: &str, value: &str) -> (Settings, Vec<String>) {
    let lookup = |asked: &str| (asked == name).then(|| value.to_owned());
    let source = Source::new(&lookup);
    let settings = Settings::read(&source, Machine { root, cpus: (0..16).collect() });
    (settings, source.complaints.take().into_iter().map(|complaint| complaint.1).collect())
}

/// Each variable with a legal value that is not its default.
const EXAMPLES: &[(&str, &str)] = &[
    ("OMP_NUM_THREADS", "4,3"),
    ("OMP_THREAD_LIMIT", "12"),
    ("OMP_NUM_THREADS", "n_sockets,n_cores"),
    ("OMP_THREAD_LIMIT", "n_threads"),
    ("OMP_THREADS_RESERVE", "structured(5),free_agent(2)"),
    ("OMP_DEFAULT_DEVICE", "3,(kind(gpu)||isa(x))&&!uid(a)[1],initial"),
    ("OMP_AVAILABLE_DEVICES", "uid(gpu-1),kind(gpu)&&!vendor(amd)[:2],*"),
    ("OMP_DYNAMIC", "true"),
    ("OMP_NESTED", "true"),
    ("OMP_MAX_ACTIVE_LEVELS", "3"),
    ("OMP_SCHEDULE", "monotonic:dynamic,7"),
    ("OMP_WAIT_POLICY", "passive"),
    ("OMP_STACKSIZE", "123m"),
    ("OMP_CANCELLATION", "true"),
    ("OMP_MAX_TASK_PRIORITY", "9"),
    ("OMP_PROC_BIND", "spread,close"),
    ("OMP_PLACES", "{0:2}:4:2,!{2,3}"),
    ("OMP_PLACES", "cores(3)"),
    ("OMP_ALLOCATOR", "omp_high_bw_mem_alloc"),
    ("OMP_NUM_TEAMS", "5"),
    ("OMP_TEAMS_THREAD_LIMIT", "2"),
    ("OMP_DEFAULT_DEVICE", "1"),
    ("OMP_TARGET_OFFLOAD", "disabled"),
    ("OMP_ALLOCATOR", "omp_large_cap_mem_space"),
    ("OMP_DISPLAY_ENV", "verbose"),
    ("OMP_DISPLAY_AFFINITY", "true"),
    ("OMP_DEBUG", "enabled"),
    ("GOMP_CPU_AFFINITY", "0,3,4-15:2"),
    ("GOMP_SPINCOUNT", "10k"),
    ("KMP_DETERMINISTIC_REDUCTION", "true"),
    ("GOMP_STACKSIZE", "12345"),
    ("KMP_AFFINITY", "granularity=fine,proclist=[0,{1,2}],explicit"),
    ("KMP_BLOCKTIME", "30ms"),
    ("KMP_STACKSIZE", "3mb"),
    ("KMP_HW_SUBSET", "1s,2c@1,1t"),
    ("KMP_LIBRARY", "turnaround"),
    ("KMP_FORCE_REDUCTION", "tree"),
    ("KMP_TEAMS_PROC_BIND", "close"),
    ("KMP_ENABLE_TASK_THROTTLING", "false"),
    ("KMP_INHERIT_FP_CONTROL", if cfg!(target_arch = "x86_64") { "false" } else { "true" }),
    ("KMP_SETTINGS", "true"),
    ("KMP_ALL_THREADS", "6"),
    ("FERROMP_CORES", "5"),
];

const NO_SYSFS: &str = "/nonexistent";

#[test]
fn values_as_people_type_them_mean_what_clean_ones_do() {
    let (root, mut random) = (Path::new(NO_SYSFS), fastrand::Rng::with_seed(1));
    let unset = read(root, "", "");
    for &(name, value) in EXAMPLES {
        let clean = read(root, name, value);
        assert!(clean.0 != unset.0 && clean.1.is_empty(), "{name}: {:?}", clean.1);
        for _ in 0..40 {
            let letter = |letter: char| match letter {
                ',' => random.choice([",", ", ", " , "]).unwrap().to_owned(),
                _ if random.bool() => letter.to_ascii_uppercase().into(),
                _ => letter.into(),
            };
            let typed: String = value.chars().map(letter).collect();
            let (quote, end) = (["", "\"", "'"][random.usize(..3)], ["", "\r", " \n", "\t"][random.usize(..4)]);
            let typed = format!("{}{quote}{typed}{quote}{end}", " ".repeat(random.usize(..2)));
            assert_eq!(read(root, name, &typed), clean, "{name}={typed:?}");
        }
        for empty in ["", " ", "\r", "''", "\"\""] {
            assert_eq!(read(root, name, empty), unset, "{name}={empty:?}");
        }
    }
}

/// `FERROMP_FUZZ_ROUNDS` makes it a long run.
#[test]
fn any_value_is_taken_or_gets_one_line_and_changes_nothing() {
    let (root, mut random) = (Path::new(NO_SYSFS), fastrand::Rng::with_seed(2));
    let splinters = "{ } [ ] ( ) , : - ! @ = * 0 1 8191 4294967296 99999999999999999999 k é \n \u{1b} ' \" x";
    let unset = read(root, "", "").0;
    for _ in 0..std::env::var("FERROMP_FUZZ_ROUNDS").map_or(20_000, |rounds| rounds.parse().unwrap()) {
        let (name, value) = random.choice(EXAMPLES).unwrap();
        let mut letters: Vec<_> = value.chars().collect();
        for _ in 0..random.usize(1..4) {
            let start = random.usize(..=letters.len());
            let end = (start + random.usize(..3)).min(letters.len());
            letters.splice(start..end, random.choice(splinters.split(' ').collect::<Vec<_>>()).unwrap().chars());
        }
        let value = String::from_iter(letters);
        match read(root, name, &value) {
            (settings, complaints) if complaints.is_empty() => assert!(!settings.cpus.is_empty()),
            (settings, complaints) => {
                let [line] = &complaints[..] else { panic!("{complaints:?}") };
                assert!(
                    line.starts_with(name) && line.contains("; use ") && !line.contains(char::is_control),
                    "{line}"
                );
                assert_eq!(settings, unset, "{name}={value:?}");
            }
        }
    }
}

#[test]
fn a_bare_memory_space_stands_for_its_allocator() {
    for space in ["default", "large_cap", "const", "high_bw", "low_lat"] {
        let read = |kind| read(Path::new(NO_SYSFS), "OMP_ALLOCATOR", &format!("omp_{space}_mem_{kind}"));
        assert_eq!(read("space"), read("alloc"), "{space}");
    }
}

#[test]
fn absurd_values_are_refused() {
    for (name, value) in [
        ("OMP_NUM_THREADS", "1000000"),
        ("OMP_STACKSIZE", "1T"),
        ("OMP_NUM_THREADS", "n_gpus"),
        ("OMP_THREADS_RESERVE", "structured(1),structured(2)"),
        ("OMP_DEFAULT_DEVICE", "kind(gpu)&&isa(a)||isa(b)"),
        ("OMP_DEFAULT_DEVICE", "colour(red)"),
        ("OMP_DEFAULT_DEVICE", "kind(hots)"),
        ("OMP_DEFAULT_DEVICE", &"(".repeat(100_000)),
        ("OMP_AVAILABLE_DEVICES", "kind(host)"),
        ("OMP_ALLOCATOR", "omp_default_mem_space:partition=partitioner"),
        ("OMP_ALLOCATOR", "omp_default_mem_space:partitioner=1"),
        ("OMP_PLACES", "{0}:1000000000"),
        ("OMP_PLACES", "{0:8000}:8000:0"),
        ("GOMP_CPU_AFFINITY", "0-1000000000"),
    ] {
        assert_eq!(read(Path::new(NO_SYSFS), name, value).1.len(), 1, "{name}");
    }
}

#[test]
fn places_follow_the_topology() {
    let root = two_sockets();
    for (name, value, expected) in [
        ("OMP_PLACES", "sockets", "0-3,8-11 4-7,12-15"),
        ("OMP_PLACES", "cores(2)", "0,8 1,9"),
        ("OMP_PLACES", "threads(3)", "0 8 1"),
        ("OMP_PLACES", "{12:4}:3:-4", "12-15 8-11 4-7"),
        ("OMP_PLACES", "{0:4,!1},7,{99}", "0,2-3 7"),
        ("GOMP_CPU_AFFINITY", "3 0 4-8:2", "3 0 4 6 8"),
        ("KMP_AFFINITY", "granularity=fine,scatter", "0 4 1 5 2 6 3 7 8 12 9 13 10 14 11 15"),
        ("KMP_AFFINITY", "granularity=fine,compact,1,0", "0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15"),
        ("KMP_HW_SUBSET", "2c@1,1t", "1-2,5-6"),
        ("KMP_HW_SUBSET", ":2c@3", "3-4,11-12"),
        ("KMP_HW_SUBSET", ":1s,3t@1", "1,8-9"),
    ] {
        let places: Vec<_> = read(root.path(), name, value).0.places.iter().map(CpuSet::to_string).collect();
        assert_eq!(places.join(" "), expected, "{name}={value}");
    }
}

#[test]
fn abstract_names_count_places() {
    let root = two_sockets();
    let read = |name, value| read(root.path(), name, value).0;
    assert_eq!(read("OMP_NUM_THREADS", "n_sockets,n_cores,3,n_threads").threads, [2, 8, 3, 16]);
    assert_eq!(read("OMP_THREAD_LIMIT", "n_cores").icvs.thread_limit, 8);
    assert_eq!(read("OMP_TEAMS_THREAD_LIMIT", "n_sockets").teams_thread_limit, 2);
}

#[test]
fn reserves_fit_within_the_thread_limit() {
    for (value, expected) in [
        ("4", Some((4, 0))),
        ("0", Some((1, 0))),
        ("structured", Some((8, 0))),
        ("free_agent", Some((1, 7))),
        ("free_agent(8)", Some((1, 7))),
        ("free_agent(2),structured(6)", Some((6, 2))),
        ("free_agent(3),structured(6)", None),
    ] {
        assert_eq!(counts::reserve(value, 8).ok().map(|it| (it.structured, it.free_agents)), expected, "{value}");
    }
}

#[test]
fn the_default_device_is_the_first_that_exists() {
    let root = tempfile::tempdir().unwrap();
    std::fs::create_dir(root.path().join("proc")).unwrap();
    std::fs::write(root.path().join("proc/cpuinfo"), "vendor_id\t: AuthenticAMD\nflags\t\t: sse4_2 avx2\n").unwrap();
    let (host, invalid) = (omp_sys::omp::INITIAL_DEVICE, INVALID_DEVICE);
    for (value, expected) in [
        ("2", 2),
        ("2,0", 0),
        ("initial", host),
        ("invalid,initial", invalid),
        ("kind(gpu)", invalid),
        ("kind(gpu),default", 0),
        ("kind(host)[0]", host),
        ("kind(host)[1]", invalid),
        ("*,invalid", invalid),
        ("vendor(amd) && isa(sse4.2) && !isa(avx)", host),
        ("!(kind(gpu) || device_num(0))", invalid),
        ("uid(OMP_INITIAL_DEVICE)", host),
    ] {
        let (settings, complaints) = read(root.path(), "OMP_DEFAULT_DEVICE", value);
        assert_eq!((settings.icvs.default_device, complaints), (expected, Vec::new()), "{value}");
    }
}

#[test]
fn an_allocator_takes_the_traits_with_numbers() {
    let value = "omp_default_mem_space:partition=interleaved,part_size=64k,preferred_device=0,atomic_scope=all";
    let (settings, complaints) = read(Path::new(NO_SYSFS), "OMP_ALLOCATOR", value);
    assert!(complaints.is_empty() && settings.allocator != memory::DEFAULT, "{complaints:?}");
}

#[test]
fn a_complaint_names_the_variable_that_is_set() {
    let complaints = read(Path::new(NO_SYSFS), "OMP_NUM_THREADS_ALL", "x").1;
    assert!(complaints[0].starts_with("OMP_NUM_THREADS_ALL="), "{complaints:?}");
}
