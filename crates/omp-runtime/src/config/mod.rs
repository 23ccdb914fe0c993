//! The environment's settings. `docs/settings.md` lists them.

mod allocator;
mod binding;
mod conventions;
mod counts;
mod devices;
mod display;
mod icvs;
mod machine;
mod parse;
mod places;
pub(crate) mod probe;
pub mod process;
mod schedule;
mod source;
#[cfg(test)]
mod tests;
mod thread_list;
mod vendor;

pub use conventions::{Conventions, Dialect};
pub use display::describe;
pub use icvs::{Icvs, MAX_ACTIVE_LEVELS};
pub use schedule::Schedule;
pub use thread_list::ThreadList;

use crate::os::cpus::CpuSet;
use crate::{memory, message};
use machine::Machine;
use omp_sys::omp::{INVALID_DEVICE, ProcBind};
use source::Source;
use std::ffi::CStr;
use std::path::Path;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Release};

pub(crate) const RUNTIME_NAME: &CStr =
    match CStr::from_bytes_with_nul(concat!("Ferromp ", env!("CARGO_PKG_VERSION"), "\0").as_bytes()) {
        Ok(name) => name,
        Err(_) => unreachable!(),
    };

/// The most threads in one team.
pub const MAX_THREADS: u32 = 8192;
pub const STACK_SIZES: std::ops::RangeInclusive<u64> = 1..=64 << 30;
/// How long an idle thread keeps its core: long enough to bridge a millisecond of serial code.
pub(crate) const SPIN_MICROS: u32 = 2_000;
/// The same on a hogged core. A mate that takes longer has probably lost its own core. Measured: with half of this, a
/// worker slept through short serial parts, and its team fell out of step.
const THROTTLED_SPIN_MICROS: u32 = 400;
/// The same where each spin is paid for: a tenth, which still bridges the gaps between a solver's loops.
const SPIN_MICROS_UNDER_QUOTA: u32 = SPIN_MICROS / 10;
const INT_MAX: u64 = i32::MAX as u64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReductionMethod {
    Critical,
    Atomic,
    Tree,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WaitPolicy {
    Active = 1,
    Passive = 2,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Offload {
    #[default]
    Default,
    Disabled,
    Mandatory,
}

/// The initial values. Those that routines change for the whole process live on in [`process`].
#[derive(Debug, Default, PartialEq)]
pub struct Settings {
    /// Whether a new region needs more than its parent's control variables.
    pub(crate) has_lists_or_places: bool,
    pub(crate) binds_or_displays: bool,
    pub(crate) unbinds: bool,
    pub(crate) deals_places: bool,
    pub(crate) keeps_masks: bool,
    /// How many threads can run at once, and for how many a CPU quota paid at the start.
    pub(crate) processors: u32,
    pub(crate) quota: Option<u32>,
    /// A seccomp filter was in place when the quota was read, and so allows that.
    pub(crate) was_sandboxed: bool,
    pub(crate) inherits_float_mode: bool,
    pub cancellation: bool,
    /// A producer never runs a task because too many are waiting.
    pub(crate) queues_all_tasks: bool,
    pub(crate) teams_bind: Option<ProcBind>,
    pub reduction: Option<ReductionMethod>,
    /// The members of a small team wait for their turn also at a `nowait`.
    pub(crate) orders_all_reductions: bool,
    pub max_task_priority: u32,
    pub icvs: Icvs,
    pub allocator: usize,
    pub offload: Offload,
    /// The value of `OMP_AVAILABLE_DEVICES`.
    pub(crate) available_devices: Option<String>,
    /// A setting picks devices by traits or from a list, and so would have to know of libomptarget's.
    pub selects_devices: bool,
    /// The default device is the invalid one only because offloading is mandatory and the runtime has no device.
    pub lacks_default_device: bool,
    pub(crate) reserve: counts::Reserve,
    pub(crate) threads: Vec<u32>,
    pub(crate) binds: Vec<ProcBind>,
    pub places: Vec<CpuSet>,
    /// The processors that the first thread to use OpenMP could run on.
    pub cpus: CpuSet,
    /// How many of those the process can keep busy under its quota.
    pub cores: u32,
    pub(crate) stack_size: usize,
    pub(crate) wait_policy: Option<WaitPolicy>,
    pub(crate) spin_micros: u32,
    pub(crate) throttled_spin_micros: u32,
    pub(crate) teams: u32,
    pub(crate) teams_thread_limit: u32,
    pub(crate) display_env: Option<bool>,
    pub(crate) display_affinity: bool,
    pub(crate) affinity_format: Option<String>,
    pub(crate) debug: bool,
    probe: Option<String>,
    overrides: Vec<(String, String)>,
}

static CURRENT: AtomicPtr<Settings> = AtomicPtr::new(std::ptr::null_mut());

/// For a thread that has its record, or has made sure that the settings have been read.
#[inline(always)]
pub(crate) fn get() -> &'static Settings {
    // SAFETY: `load` has run, and settings are never freed. Acquire: pairs with `load`.
    unsafe { &*CURRENT.load(Acquire) }
}

/// The settings, unless they have yet to be read.
pub(crate) fn if_loaded() -> Option<&'static Settings> {
    // SAFETY: as in `get`.
    unsafe { CURRENT.load(Acquire).as_ref() }
}

/// Reads the environment, with `new_overrides` and all earlier ones in front.
pub(crate) fn load(new_overrides: &[(String, String)]) {
    let earlier = if_loaded();
    let overrides: Vec<_> =
        new_overrides.iter().chain(earlier.into_iter().flat_map(|it| &it.overrides)).cloned().collect();
    let lookup = |name: &str| match overrides.iter().find(|(key, _)| key == name) {
        Some((_, value)) => Some(value.clone()),
        None => std::env::var_os(name).map(|value| value.to_string_lossy().into_owned()),
    };
    let machine =
        Machine { root: Path::new("/"), cpus: earlier.map_or_else(CpuSet::of_this_thread, |it| it.cpus.clone()) };
    let source = Source::new(&lookup);
    if let Some(enabled) = source.read("KMP_WARNINGS", "true or false", parse::boolean) {
        message::enable_warnings(enabled);
    }
    let settings = Settings::read(&source, machine);
    let is_new = |(name, _): &(&str, _)| earlier.is_none() || new_overrides.iter().any(|(key, _)| key == name);
    source.complaints.take().into_iter().filter(is_new).for_each(|(_, complaint)| message::warn(complaint));

    let settings: &'static Settings = Box::leak(Box::new(Settings { overrides: overrides.clone(), ..settings }));
    process::adopt(settings, earlier);
    // Release: other threads see the settings whole.
    CURRENT.store(std::ptr::from_ref(settings).cast_mut(), Release);
    probe::note_start();
    if let Some(verbose) = settings.display_env {
        message::to_stderr(&describe(settings, verbose, Dialect::default()));
    }
}

impl Settings {
    fn read(source: &Source, machine: Machine) -> Self {
        let quota = crate::os::cgroup::cpu_quota(machine.root);
        let root = machine.root;
        let binding::Plan { cpus, places, binds, unbinds, deals_places, keeps_masks } = binding::plan(source, machine);
        let forced_cores = source.number("FERROMP_CORES", 1);
        let quota = quota.filter(|_| forced_cores.is_none());
        let cores = forced_cores.unwrap_or(cpus.len().min(quota.unwrap_or(u32::MAX))).clamp(1, MAX_THREADS);
        let machine = Machine { root, cpus: cpus.clone() };
        let threads = source.read("OMP_NUM_THREADS", counts::LIST_FORMS, |text| {
            parse::list(text, |item| counts::threads(item, MAX_THREADS, &machine))
        });
        let limit =
            |name| source.read(name, counts::LIMIT_FORMS, |text| counts::threads(text, INT_MAX as u32, &machine));
        let thread_limit = ["OMP_THREAD_LIMIT", "KMP_DEVICE_THREAD_LIMIT", "KMP_ALL_THREADS"].map(limit);
        let thread_limit = thread_limit.into_iter().flatten().min().unwrap_or(INT_MAX as u32);
        let reserve =
            source.read("OMP_THREADS_RESERVE", counts::RESERVE_FORMS, |text| counts::reserve(text, thread_limit));
        let library = source.read("KMP_LIBRARY", "serial, turnaround or throughput", |text| {
            parse::word(
                text,
                &[
                    ("serial", Library::Serial),
                    ("turnaround", Library::Turnaround),
                    ("throughput", Library::Throughput),
                ],
            )
        });
        let threads = if library == Some(Library::Serial) { vec![1] } else { threads.unwrap_or_else(|| vec![cores]) };

        let offload = source
            .read("OMP_TARGET_OFFLOAD", "default, disabled or mandatory", |text| {
                parse::word(
                    text,
                    &[
                        ("default", Offload::Default),
                        ("disabled", Offload::Disabled),
                        ("mandatory", Offload::Mandatory),
                    ],
                )
            })
            .unwrap_or_default();
        let choice =
            source.read("OMP_DEFAULT_DEVICE", devices::DEFAULT_FORMS, |text| devices::default_device(text, root));
        let available_devices = source
            .read("OMP_AVAILABLE_DEVICES", devices::AVAILABLE_FORMS, |text| devices::available_devices(text, root));
        let default_device = choice.and_then(|choice| choice.device);
        let lacks_default_device = default_device.is_none() && offload == Offload::Mandatory;

        let mut icvs = Icvs {
            thread_limit,
            default_device: default_device.unwrap_or(if lacks_default_device { INVALID_DEVICE } else { 0 }),
            dynamic: source.boolean("OMP_DYNAMIC").unwrap_or(false),
            bind: binds.first().map_or(0, |&bind| bind as u16),
            ..Icvs::default()
        };
        icvs.set_threads(threads[0]);
        let is_nested = source.boolean("OMP_NESTED").unwrap_or(threads.len() > 1 || binds.len() > 1);
        icvs.set_max_active_levels(source.number("OMP_MAX_ACTIVE_LEVELS", 0).unwrap_or(if is_nested {
            MAX_ACTIVE_LEVELS
        } else {
            1
        }));
        let legal = "[monotonic: or nonmonotonic:]static, dynamic, guided or auto[,chunk size]";
        if let Some((code, chunk, monotonic)) = source.read("OMP_SCHEDULE", legal, parse::schedule) {
            icvs.set_schedule(code, chunk, monotonic);
        }

        let wait_policy = source.read("OMP_WAIT_POLICY", "active or passive", |text| {
            parse::word(text, &[("active", WaitPolicy::Active), ("passive", WaitPolicy::Passive)])
        });
        let wait_policy = wait_policy.or((library == Some(Library::Turnaround)).then_some(WaitPolicy::Active));
        let spin_micros = read_spin_micros(source).unwrap_or(match wait_policy {
            Some(WaitPolicy::Active) => u32::MAX,
            Some(WaitPolicy::Passive) => 0,
            // Under a quota, spinning spends time that the process could work with.
            None if cores < cpus.len() => SPIN_MICROS_UNDER_QUOTA,
            None => SPIN_MICROS,
        });
        let display_affinity = source.boolean("OMP_DISPLAY_AFFINITY").unwrap_or(false);
        let is_bound = icvs.bind() != ProcBind::False;
        Self {
            has_lists_or_places: threads.len() > 1 || is_bound,
            binds_or_displays: is_bound || display_affinity,
            unbinds: is_bound && unbinds,
            queues_all_tasks: source.boolean("KMP_ENABLE_TASK_THROTTLING") == Some(false),
            teams_bind: source
                .read("KMP_TEAMS_PROC_BIND", "primary, close or spread", parse::bind)
                .map(|binds| binds[0]),
            cancellation: source.boolean("OMP_CANCELLATION").unwrap_or(false),
            reduction: source.read("KMP_FORCE_REDUCTION", "critical, atomic or tree", |text| {
                use ReductionMethod::*;
                parse::word(text, &[("critical", Critical), ("atomic", Atomic), ("tree", Tree)])
            }),
            orders_all_reductions: source.boolean("KMP_DETERMINISTIC_REDUCTION").unwrap_or(false),
            max_task_priority: source.number("OMP_MAX_TASK_PRIORITY", 0).unwrap_or(0),
            allocator: source
                .read("OMP_ALLOCATOR", allocator::SETTING_FORMS, allocator::parse_setting)
                .unwrap_or(memory::DEFAULT),
            offload,
            selects_devices: available_devices.as_ref().is_some_and(|list| list != "*")
                || choice.is_some_and(|choice| choice.passed_over_devices),
            available_devices,
            lacks_default_device,
            reserve: reserve.unwrap_or_default(),
            stack_size: read_stack_size(source),
            throttled_spin_micros: spin_micros.min(THROTTLED_SPIN_MICROS),
            teams: source.number("OMP_NUM_TEAMS", 1).unwrap_or(0),
            teams_thread_limit: limit("OMP_TEAMS_THREAD_LIMIT").unwrap_or(0),
            display_env: (source.read("OMP_DISPLAY_ENV", "true, false or verbose", |text| {
                if text == "verbose" { Ok(Some(true)) } else { parse::boolean(text).map(|on| on.then_some(false)) }
            }))
            .flatten()
            .or(source.boolean("KMP_SETTINGS").filter(|&is_on| is_on)),
            // libomp does this on x86 only.
            inherits_float_mode: source.boolean("KMP_INHERIT_FP_CONTROL").unwrap_or(cfg!(target_arch = "x86_64")),
            affinity_format: source.text("OMP_AFFINITY_FORMAT"),
            debug: source.read("OMP_DEBUG", "enabled or disabled", parse::boolean).unwrap_or(false),
            probe: source.text(omp_sys::probe::VARIABLE),
            overrides: Vec::new(),
            deals_places,
            keeps_masks,
            processors: forced_cores.unwrap_or(cpus.len()),
            was_sandboxed: quota.is_some() && crate::os::is_sandboxed(),
            quota,
            icvs,
            threads,
            binds,
            places,
            cpus,
            cores,
            wait_policy,
            spin_micros,
            display_affinity,
        }
    }

    /// The most threads that the teams of a contention group may have under `icvs`.
    #[inline]
    pub(crate) fn structured_limit(&self, icvs: &Icvs) -> u32 {
        match self.reserve.free_agents {
            0 => icvs.thread_limit,
            reserved => icvs.thread_limit.min(self.icvs.thread_limit - reserved),
        }
    }

    /// The entry that the list of `OMP_NUM_THREADS` has for regions started at `level`.
    pub(crate) fn threads_at(&self, level: u32) -> Option<u32> {
        self.threads.get(level as usize).copied()
    }

    /// The same for `OMP_PROC_BIND`.
    pub(crate) fn bind_at(&self, level: u32) -> Option<ProcBind> {
        self.binds.get(level as usize).copied()
    }
}

/// The modes of `KMP_LIBRARY`, as `kmp_get_library` numbers them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Library {
    Serial = 1,
    Turnaround = 2,
    Throughput = 3,
}

fn read_spin_micros(source: &Source) -> Option<u32> {
    let endless = |text: &str| matches!(text, "infinite" | "infinity" | "max");
    let amount =
        |units| move |text: &str| if endless(text) { Ok(u64::MAX) } else { parse::quantity(text, units, 0..=u64::MAX) };
    let times = amount(&[("", 1000), ("ms", 1000), ("us", 1), ("s", 1_000_000)]);
    let counts = amount(&[("", 1), ("k", 1000), ("m", 1_000_000), ("g", 1_000_000_000), ("t", 1_000_000_000_000)]);
    let micros = source.read("KMP_BLOCKTIME", "milliseconds, a number with us, ms or s, or infinite", times);
    // libgomp's manual reckons a hundred spins to the microsecond.
    let spins = source.read("GOMP_SPINCOUNT", "a number, optionally with k, M, G or T, or infinite", counts);
    micros.or(spins.map(|spins| spins.div_ceil(100))).map(|micros| micros.try_into().unwrap_or(u32::MAX))
}

fn read_stack_size(source: &Source) -> usize {
    let read = |name, unit| {
        source.read(name, "a size up to 64G, with B, K, M or G", |text| parse::size(text, unit, STACK_SIZES))
    };
    let sizes = [read("OMP_STACKSIZE", 1024), read("GOMP_STACKSIZE", 1024), read("KMP_STACKSIZE", 1)];
    sizes.into_iter().flatten().next().unwrap_or_else(|| {
        let limit = rustix::process::getrlimit(rustix::process::Resource::Stack).current;
        // Who lifts the limit wants large stacks, where glibc would fall back to 2 MiB.
        limit.map_or(64 << 20, |limit| limit.clamp(2 << 20, 1 << 30))
    }) as usize
}
