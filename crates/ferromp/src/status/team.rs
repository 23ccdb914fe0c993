//! The size and binding of the next team that a process on Ferromp will start, with the reason for each.

use crate::inspect::image::Image;
use anyhow::{Context, Result};
use ompd::{Memory, Subject};
use serde::Serialize;
use std::ffi::CStr;

/// The variables that decide each matter, strongest first.
const SIZE_VARIABLES: [&str; 3] = ["OMP_NUM_THREADS", "OMP_NUM_THREADS_ALL", "KMP_HW_SUBSET"];
const BINDING_VARIABLES: [&str; 6] =
    ["KMP_AFFINITY", "OMP_PROC_BIND", "OMP_PROC_BIND_ALL", "OMP_PLACES", "OMP_PLACES_ALL", "GOMP_CPU_AFFINITY"];
/// The kernel allows no longer variable.
const LONGEST_VARIABLE: u64 = 128 << 10;

#[derive(Serialize)]
pub struct Team {
    pub size: i64,
    pub size_reason: String,
    pub binding: String,
    pub binding_reason: String,
}

/// None if the process has not used the runtime.
pub fn read(image: &Image) -> Result<Option<Team>> {
    let runtime = ompd::Runtime::open(image)?;
    let Some(&thread) = runtime.threads()?.first() else { return Ok(None) };
    let task = runtime.current_task(thread)?;
    let number = |name: &CStr, subject| -> Result<i64> {
        let variable = ompd::VARIABLES.iter().find(|variable| variable.name == name).context("no such variable")?;
        runtime.value(variable, subject)?.number.context("the variable is not a number")
    };
    let (settings, environment) = (runtime.settings()?, environment(image));
    let initial = |name| value_in(&settings, name).unwrap_or_default();
    let given = |names: &[&str]| -> Vec<String> {
        names.iter().filter_map(|name| Some(format!("{name}={}", value_in(&environment, name)?))).collect()
    };

    let first_of = |list: &str| list.split(',').next()?.trim().parse::<i64>().ok();
    // Inside a region the thread has moved on to a later item of a list, which is for nested teams.
    let has_moved_on = initial("OMP_NUM_THREADS").contains(',') && runtime.level(runtime.team_of(task)?)? > 0;
    let current = number(c"nthreads-var", Subject::Thread(thread))?;
    let wanted = first_of(initial("OMP_NUM_THREADS")).filter(|_| has_moved_on).unwrap_or(current);
    let limit = number(c"thread-limit-var", Subject::Task(task))?;
    let processors = number(c"num-procs-var", Subject::Process)?;
    let is_wanted = |list: &str| first_of(list) == Some(wanted);
    let variable = SIZE_VARIABLES.into_iter().find(|&name| {
        // The runtime has ignored a number that is not the one it uses.
        value_in(&environment, name).is_some_and(|value| is_wanted(value) || name == "KMP_HW_SUBSET")
    });
    let mut size_reason = if limit < wanted {
        "that is the thread limit (OMP_THREAD_LIMIT)".into()
    } else if !is_wanted(initial("OMP_NUM_THREADS")) {
        "the program or a library has called omp_set_num_threads".into()
    } else if value_in(&environment, "KMP_LIBRARY").is_some_and(|value| value.eq_ignore_ascii_case("serial")) {
        "KMP_LIBRARY=serial".into()
    } else if let Some(name) = variable {
        given(&[name]).concat()
    } else if wanted < processors {
        format!("its CPU quota keeps only so many of its {processors} processors busy")
    } else {
        "it may run on that many processors".into()
    };
    if number(c"dyn-var", Subject::Thread(thread))? != 0 {
        size_reason += "; teams are dynamic, so a region may get fewer";
    }

    let (policy, variables) = (initial("OMP_PROC_BIND").to_lowercase(), given(&BINDING_VARIABLES));
    Ok(Some(Team {
        size: wanted.min(limit),
        size_reason,
        binding: if policy == "false" { "none".into() } else { format!("{policy} on {}", initial("OMP_PLACES")) },
        binding_reason: if variables.is_empty() { "no variable asks for any".into() } else { variables.join(" and ") },
    }))
}

/// An empty value counts as unset.
fn value_in<'a>(pairs: &'a [String], name: &str) -> Option<&'a str> {
    pairs.iter().find_map(|pair| pair.strip_prefix(name)?.strip_prefix('=')).filter(|value| !value.is_empty())
}

pub fn word(image: &Image, address: u64) -> Option<u64> {
    let mut bytes = [0; 8];
    image.read(address, &mut bytes).then(|| u64::from_ne_bytes(bytes))
}

/// The OpenMP variables as they are now. `/proc/PID/environ` lacks those that the program has set itself.
fn environment(image: &Image) -> Vec<String> {
    let Some(list) = image.symbol(c"__environ").and_then(|address| word(image, address)) else { return Vec::new() };
    let entries = (list..).step_by(8).map_while(|slot| word(image, slot).filter(|&entry| entry != 0));
    let text = |start: u64, length: u64| {
        let bytes = (start..start.saturating_add(length)).map_while(|address| {
            let mut byte = [0];
            (image.read(address, &mut byte) && byte != [0]).then_some(byte[0])
        });
        String::from_utf8_lossy(&bytes.collect::<Vec<_>>()).into_owned()
    };
    entries.filter(|&entry| text(entry, 5).contains("MP_")).map(|entry| text(entry, LONGEST_VARIABLE)).collect()
}
