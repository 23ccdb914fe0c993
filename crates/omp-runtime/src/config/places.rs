//! The grammar of `OMP_PLACES`.

use super::machine::{Level, Machine};
use super::parse::{self, Parsed};
use crate::os::cpus::{CpuSet, MAX_CPUS};

pub const FORMS: &str = "threads, cores, ll_caches, numa_domains or sockets, with an optional (count) or (count:stride), \
     or a list such as {0,1},{2,3} or {0:4}:8:4";

/// The most places in a list.
pub const MAX_PLACES: usize = MAX_CPUS as usize;

pub fn level(text: &str) -> Parsed<Level> {
    use Level::*;
    let levels = [
        ("threads", Thread),
        ("cores", Core),
        ("ll_caches", LastCache),
        ("numa_domains", NumaDomain),
        ("sockets", Socket),
    ];
    parse::word(text, &levels)
}

pub fn parse(text: &str, machine: &Machine) -> Parsed<Vec<CpuSet>> {
    if !text.starts_with(|letter: char| letter.is_alphabetic()) {
        return usable(explicit(text)?, machine);
    }
    let (name, count) =
        text.strip_suffix(')').and_then(|text| text.split_once('(')).map_or((text, None), |it| (it.0, Some(it.1)));
    let (count, stride) = count
        .map_or((None, None), |count| count.split_once(':').map_or((Some(count), None), |it| (Some(it.0), Some(it.1))));
    let read = |text: Option<&str>, default| text.map_or(Ok(default), |text| parse::number(text, 1..=u32::MAX.into()));
    let (count, stride) = (read(count, u64::MAX)?, read(stride, 1)?);
    Ok(machine.units(level(name)?).into_iter().step_by(stride as usize).take(count as usize).collect())
}

/// Leaves out the processors that the process may not use, and the places that are then empty.
pub fn usable(places: Vec<CpuSet>, machine: &Machine) -> Parsed<Vec<CpuSet>> {
    let places =
        places.iter().map(|place| place.filter(|cpu| machine.cpus.contains(cpu))).filter(|place| !place.is_empty());
    Some(places.collect::<Vec<_>>())
        .filter(|places| !places.is_empty())
        .ok_or_else(|| format!("it names none of the processors {}", machine.cpus))
}

/// Splits at commas outside brackets.
pub fn items(text: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0i32;
    let is_separator = move |letter| {
        depth += i32::from("{[".contains(letter)) - i32::from("}]".contains(letter));
        letter == ',' && depth == 0
    };
    text.split(is_separator).map(str::trim)
}

pub fn cpu(text: &str) -> Parsed<u32> {
    parse::number(text, 0..=u64::from(MAX_CPUS) - 1).map(|cpu| cpu as u32)
}

/// The offsets that `:length[:stride]`, or nothing, stands for.
fn offsets(suffix: &str) -> Parsed<impl Iterator<Item = i64> + use<>> {
    let (length, stride) = match suffix.split(':').map(str::trim).collect::<Vec<_>>()[..] {
        [""] => ("1", "1"),
        ["", length] => (length, "1"),
        ["", length, stride] => (length, stride),
        _ => return Err(format!("{:?} is not of the form :length:stride", parse::excerpt(suffix))),
    };
    let stride = stride
        .strip_prefix('-')
        .map_or_else(|| cpu(stride).map(i64::from), |back| cpu(back).map(|back| -i64::from(back)))?;
    Ok((0..parse::number(length, 1..=MAX_PLACES as u64)? as i64).map(move |step| step * stride))
}

fn shifted(cpu: u32, offset: i64) -> Parsed<u32> {
    let shifted = i64::from(cpu) + offset;
    u32::try_from(shifted)
        .ok()
        .filter(|&cpu| cpu < MAX_CPUS)
        .ok_or_else(|| format!("processor {shifted} is out of range"))
}

/// The inside of a pair of braces.
pub fn place(text: &str) -> Parsed<CpuSet> {
    let mut cpus = CpuSet::default();
    for item in text.split(',').map(str::trim) {
        if let Some(excluded) = item.strip_prefix('!') {
            let excluded = cpu(excluded)?;
            cpus = cpus.filter(|cpu| cpu != excluded);
        } else {
            let (first, suffix) = item.split_at(item.find(':').unwrap_or(item.len()));
            let first = cpu(first)?;
            cpus = offsets(suffix)?
                .map(|offset| shifted(first, offset))
                .chain(cpus.iter().map(Ok))
                .collect::<Parsed<_>>()?;
        }
    }
    Ok(cpus)
}

fn explicit(text: &str) -> Parsed<Vec<CpuSet>> {
    let (mut places, mut total) = (Vec::new(), 0);
    for item in items(text) {
        let (is_excluded, item) = item.strip_prefix('!').map_or((false, item), |item| (true, item.trim()));
        let (inside, suffix) = match item.strip_prefix('{') {
            Some(rest) => rest.split_once('}').ok_or("a brace is not closed")?,
            None => item.split_at(item.find(':').unwrap_or(item.len())),
        };
        let first = place(inside)?;
        if is_excluded {
            places.retain(|place| *place != first);
            continue;
        }
        for offset in offsets(suffix)? {
            total += first.len();
            if places.len() == MAX_PLACES || total > 1 << 20 {
                return Err(format!("it has more than {MAX_PLACES} places or a million processors"));
            }
            places.push(first.iter().map(|cpu| shifted(cpu, offset)).collect::<Parsed<_>>()?);
        }
    }
    Ok(places)
}
