//! `OMP_DISPLAY_ENV`.

use super::counts::Reserve;
use super::{Dialect, RUNTIME_NAME, Schedule, Settings, WaitPolicy, allocator};
use crate::os::cpus::CpuSet;
use omp_sys::omp::{INITIAL_DEVICE, INVALID_DEVICE};

fn joined<T>(items: impl IntoIterator<Item = T>, show: impl Fn(T) -> String) -> String {
    items.into_iter().map(show).collect::<Vec<_>>().join(",")
}

fn upper(value: impl std::fmt::Debug) -> String {
    format!("{value:?}").to_uppercase()
}

fn place(cpus: &CpuSet) -> String {
    let run = |(first, length)| if length == 1 { format!("{first}") } else { format!("{first}:{length}") };
    format!("{{{}}}", joined(cpus.runs(), run))
}

impl Settings {
    /// Lines of `NAME=value`.
    pub(crate) fn for_debugger(&self) -> String {
        list(self, false, Dialect::default()).iter().flat_map(|(name, value)| [*name, "=", value, "\n"]).collect()
    }
}

/// The initial control variables, in the form that the standard gives.
pub fn describe(settings: &Settings, verbose: bool, dialect: Dialect) -> String {
    let body: String =
        list(settings, verbose, dialect).iter().map(|(name, value)| format!("  [host] {name}='{value}'\n")).collect();
    format!(
        "\nOPENMP DISPLAY ENVIRONMENT BEGIN\n  _OPENMP='{}'\n{body}OPENMP DISPLAY ENVIRONMENT END\n",
        omp_sys::OPENMP_VERSION
    )
}

fn list(settings: &Settings, verbose: bool, dialect: Dialect) -> Vec<(&'static str, String)> {
    let icvs = settings.icvs;
    let Schedule { kind, chunk, monotonic } = icvs.runtime_schedule(dialect);
    let Reserve { structured, free_agents } = settings.reserve;
    let default_device = match icvs.default_device {
        INITIAL_DEVICE => "initial".into(),
        INVALID_DEVICE => "invalid".into(),
        number => number.to_string(),
    };
    let modifier = if monotonic { "MONOTONIC:" } else { "" };
    let variable = |name| std::env::var(name).unwrap_or_default();
    let switch = |on| if on { "enabled" } else { "disabled" }.to_owned();
    let mut lines = vec![
        (
            "OMP_AFFINITY_FORMAT",
            settings.affinity_format.clone().unwrap_or_else(|| dialect.conventions().affinity_format.into()),
        ),
        ("OMP_ALLOCATOR", allocator::name(settings.allocator)),
        ("OMP_AVAILABLE_DEVICES", settings.available_devices.clone().unwrap_or("*".into())),
        ("OMP_CANCELLATION", upper(settings.cancellation)),
        ("OMP_DEBUG", switch(settings.debug)),
        ("OMP_DEFAULT_DEVICE", default_device),
        ("OMP_DISPLAY_AFFINITY", upper(settings.display_affinity)),
        (
            "OMP_DISPLAY_ENV",
            settings.display_env.map_or(upper(false), |verbose| if verbose { "VERBOSE".into() } else { upper(true) }),
        ),
        ("OMP_DYNAMIC", upper(icvs.dynamic)),
        ("OMP_MAX_ACTIVE_LEVELS", icvs.max_active_levels.to_string()),
        ("OMP_MAX_TASK_PRIORITY", settings.max_task_priority.to_string()),
        ("OMP_NESTED", upper(icvs.max_active_levels > 1)),
        ("OMP_NUM_TEAMS", settings.teams.to_string()),
        ("OMP_NUM_THREADS", joined(&settings.threads, u32::to_string)),
        ("OMP_PLACES", joined(&settings.places, place)),
        ("OMP_PROC_BIND", if settings.binds.is_empty() { upper(false) } else { joined(&settings.binds, upper) }),
        (
            "OMP_SCHEDULE",
            format!("{modifier}{}{}", upper(kind), if chunk > 0 { format!(",{chunk}") } else { String::new() }),
        ),
        ("OMP_STACKSIZE", format!("{}K", settings.stack_size.div_ceil(1024))),
        ("OMP_TARGET_OFFLOAD", upper(settings.offload)),
        ("OMP_TEAMS_THREAD_LIMIT", settings.teams_thread_limit.to_string()),
        ("OMP_THREADS_RESERVE", format!("structured({structured}),free_agent({free_agents})")),
        ("OMP_THREAD_LIMIT", icvs.thread_limit.to_string()),
        ("OMP_TOOL", switch(["", "enabled"].contains(&omp_sys::text::unwrapped(&variable("OMP_TOOL").to_lowercase())))),
        ("OMP_TOOL_LIBRARIES", variable("OMP_TOOL_LIBRARIES")),
        ("OMP_TOOL_VERBOSE_INIT", variable("OMP_TOOL_VERBOSE_INIT")),
        ("OMP_WAIT_POLICY", upper(settings.wait_policy.unwrap_or(WaitPolicy::Passive))),
    ];
    if verbose {
        lines.push(("KMP_BLOCKTIME", format!("{}us", settings.spin_micros)));
        lines.push(("KMP_FORCE_REDUCTION", settings.reduction.map(upper).unwrap_or_default()));
    }
    lines.push(("KMP_VERSION", RUNTIME_NAME.to_string_lossy().into()));
    lines
}
