//! Figures and places in words.

use super::model::{Activity, ActivityKind, Function, Serial};
use crate::symbols::{Place, printable};

pub fn duration(seconds: f64) -> String {
    let units = [(1.0, "s"), (1e-3, "ms"), (1e-6, "µs")];
    let (scale, unit) = units.into_iter().find(|unit| seconds >= unit.0).unwrap_or((1e-9, "ns"));
    let figure = seconds / scale;
    format!("{figure:.*} {unit}", if figure < 10.0 { 2 } else { usize::from(figure < 100.0) })
}

/// The regions of several threads of the program's overlap, so a sum of them can pass the whole.
pub fn percent(share: f64) -> String {
    format!("{:.0}%", share.min(1.0) * 100.0)
}

/// A function without lines is named alone, if the place is its start.
pub fn name(place: &Place) -> String {
    let place = Place { function: without_packages(&place.function).into(), ..place.clone() };
    if place.offset == Some(0) { printable(&place.function) } else { place.to_string() }
}

/// With its source file, or else its library.
pub fn function_name(function: &Function) -> String {
    let home = function.file.as_ref().and_then(|file| file.rsplit('/').next()).unwrap_or(&function.module);
    let name = without_packages(&function.name);
    printable(&if home.is_empty() || home == name { name.into() } else { format!("{name} ({home})") })
}

/// Of Cython's `package.module.Class.method._omp_fn.0`, the class and what follows.
fn without_packages(function: &str) -> &str {
    let path = function.split("._omp_fn.").next().unwrap_or(function);
    // Compilers' own names have dots too, as in `.omp_task_entry..2` and `solve.constprop.0`.
    let is_identifier = |part: &str| part.starts_with(|first: char| !first.is_ascii_digit());
    let is_dotted = !path.contains(".so") && !path.contains(['<', ':']) && path.split('.').all(is_identifier);
    path.rmatch_indices('.').nth(1).filter(|_| is_dotted).map_or(function, |(dot, _)| &function[dot + 1..])
}

pub fn stretch(serial: &Serial) -> String {
    match (serial.after.as_ref().map(name), serial.before.as_ref().map(name)) {
        (Some(after), Some(before)) if after == before => format!("between runs of the region at {before}"),
        (Some(after), Some(before)) => format!("after the region at {after} and before the one at {before}"),
        (None, Some(before)) => format!("before the first region, at {before}"),
        (Some(after), None) => format!("after the last region, at {after}"),
        (None, None) => "outside regions".into(),
    }
}

pub fn whereabouts(activity: &Activity) -> String {
    match &activity.callee {
        Some(callee) => format!("in {}, called at {}", printable(callee), name(&activity.place)),
        None if activity.place != Place::default() => format!("at {}", name(&activity.place)),
        None if activity.after.is_none() => "before the first region".into(),
        None if activity.kind == ActivityKind::Starting => "in Python's shutdown".into(),
        None => "at an unknown place".into(),
    }
}

#[test]
fn only_a_dotted_path_loses_its_start() {
    assert_eq!(without_packages("tree.Grower.find_node._omp_fn.1"), "Grower.find_node._omp_fn.1");
    for name in [".omp_task_entry.", ".omp_task_entry..2", "main.omp_outlined.3", "solve.constprop.0"] {
        assert_eq!(without_packages(name), name);
    }
}
