//! `GOMP_CPU_AFFINITY`, `KMP_AFFINITY` and `KMP_HW_SUBSET`, turned into places.

use super::machine::{Level, Machine};
use super::parse::{self, Parsed};
use super::places::{self, MAX_PLACES};
use crate::os::cpus::CpuSet;
use omp_sys::omp::ProcBind;

pub const CPU_LIST_FORMS: &str = "processors and ranges such as 0 3 4-15:2";
pub const AFFINITY_FORMS: &str =
    "[granularity=fine,][proclist=[...],]none, compact, scatter, balanced or explicit[,permute[,offset]]";
pub const SUBSET_FORMS: &str = "counts of sockets, cores and threads such as 1s,4c@2,1t";

/// One place for each processor of a list such as `0 3,4-15:2`, and for each set in braces.
pub fn cpu_list(text: &str, machine: &Machine) -> Parsed<Vec<CpuSet>> {
    let mut list = Vec::new();
    for item in places::items(text) {
        if let Some(set) = item.strip_prefix('{').and_then(|item| item.strip_suffix('}')) {
            list.push(places::place(set)?);
            continue;
        }
        for range in item.split_whitespace() {
            let (range, stride) = range.split_once(':').unwrap_or((range, "1"));
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            let cpus = (places::cpu(first)?..=places::cpu(last)?)
                .step_by(parse::number(stride, 1..=u32::MAX.into())? as usize);
            list.extend(cpus.map(|cpu| CpuSet::from_iter([cpu])));
            if list.len() > MAX_PLACES {
                return Err(format!("it has more than {MAX_PLACES} entries"));
            }
        }
    }
    places::usable(list, machine)
}

fn unit(text: &str) -> Parsed<Level> {
    use Level::*;
    let text = text.trim();
    let names = [
        (Thread, ["t", "thread", "fine"]),
        (Core, ["c", "core", "l1_cache"]),
        (Core, ["tile", "module", "l2_cache"]),
        (LastCache, ["ll_cache", "l3_cache", "die"]),
        (NumaDomain, ["n", "numa_domain", "node"]),
        (Socket, ["s", "socket", "package"]),
    ];
    let is_named = |name: &&str| *name == text || text.strip_suffix('s') == Some(name);
    names
        .iter()
        .find(|(_, names)| names.iter().any(is_named))
        .map_or_else(|| parse::word(text, &[]), |&(level, _)| Ok(level))
}

/// What `KMP_AFFINITY` says.
#[derive(Default)]
pub struct Affinity {
    /// The places and the policy; none for the types that bind nothing.
    pub binding: Option<(Vec<CpuSet>, ProcBind)>,
    /// Its type is `none` or `disabled`, which says that someone else places the threads.
    pub forbids_binding: bool,
    /// With `norespect`, the processors that count in place of the process's mask.
    pub cpus: Option<CpuSet>,
    pub resets: bool,
}

pub fn affinity(text: &str, machine: &Machine) -> Parsed<Affinity> {
    let has = |word| places::items(text).any(|item| item == word);
    let cpus = if has("norespect") { machine.online() } else { None };
    let machine = Machine { root: machine.root, cpus: cpus.clone().unwrap_or_else(|| machine.cpus.clone()) };
    let binding = binding(text, &machine)?;
    let forbids_binding = binding.is_none() && (has("none") || has("disabled"));
    Ok(Affinity { binding, forbids_binding, cpus, resets: has("reset") })
}

fn binding(text: &str, machine: &Machine) -> Parsed<Option<(Vec<CpuSet>, ProcBind)>> {
    const MODIFIERS: [&str; 4] = ["verbose", "warnings", "respect", "reset"];
    const TYPES: [&str; 8] = ["none", "disabled", "compact", "logical", "scatter", "physical", "balanced", "explicit"];
    let (mut kind, mut granularity, mut list, mut numbers) = ("none", Level::Core, None, Vec::new());
    for item in places::items(text).filter(|item| !MODIFIERS.contains(&item.trim_start_matches("no"))) {
        match item.split_once('=').map(|(key, value)| (key.trim(), value.trim())) {
            Some(("granularity" | "gran", value)) => granularity = unit(value)?,
            Some(("proclist", value)) => list = Some(cpu_list(value.trim_matches(['[', ']']), machine)?),
            _ if TYPES.contains(&item) => kind = item,
            _ if item.starts_with(|letter: char| letter.is_ascii_digit()) => {
                numbers.push(parse::number(item, 0..=u32::MAX.into())? as usize)
            }
            _ => parse::word(item, &[])?,
        }
    }
    let (permute, offset) = (numbers.first().map_or(0, |&it| it.min(2)), numbers.get(1).copied().unwrap_or(0));
    let ordered = |inner_first: usize| {
        let mut cpus = machine.coordinates();
        cpus.sort_by_key(|(_, at)| [*at, [at[2], at[0], at[1]], [at[2], at[1], at[0]]][inner_first]);
        cpus.into_iter().map(|(cpu, _)| CpuSet::from_iter([cpu])).collect::<Vec<_>>()
    };
    let mut list = match kind {
        "compact" | "logical" | "balanced" => ordered(permute),
        "physical" => ordered(1),
        "scatter" => ordered(2 - permute),
        "explicit" => list.ok_or("explicit needs a proclist")?,
        _ => return Ok(None),
    };
    let units = machine.units(granularity);
    for place in &mut list {
        *place =
            units.iter().filter(|unit| place.iter().any(|cpu| unit.contains(cpu))).flat_map(CpuSet::iter).collect();
    }
    let turn = offset % list.len().max(1);
    list.rotate_left(turn);
    Ok(Some((list, if kind == "balanced" { ProcBind::Spread } else { ProcBind::Close })))
}

/// The processors that a subset such as `1s,4c@2,1t` leaves.
pub fn subset(text: &str, machine: &Machine) -> Parsed<CpuSet> {
    let (is_absolute, text) = text.strip_prefix(':').map_or((false, text), |text| (true, text));
    let mut limits = parse::list(&text.replace('x', ","), |item| {
        let (item, skip) = item.split_once('@').unwrap_or((item, "0"));
        let (count, name) =
            item.split_at(item.find(|letter: char| letter.is_alphabetic()).ok_or("a count has no unit")?);
        let count =
            if matches!(count.trim(), "" | "*") { u64::MAX } else { parse::number(count, 1..=u32::MAX.into())? };
        Ok((unit(name)?, count as usize, parse::number(skip, 0..=u32::MAX.into())? as usize))
    })?;
    // Without the colon, cores are counted within each socket and threads within each core, named or not.
    for level in [Level::Socket, Level::Core] {
        if !is_absolute
            && limits.iter().all(|limit| limit.0 != level)
            && limits.iter().any(|limit| limit.0 >= Level::Core)
        {
            limits.push((level, usize::MAX, 0));
        }
    }
    limits.sort();
    let parts = limits.iter().fold(vec![machine.cpus.clone()], |parts, &(level, count, skip)| {
        parts.iter().flat_map(|part| machine.units_of(part, level).into_iter().skip(skip).take(count)).collect()
    });
    Some(parts.iter().flat_map(CpuSet::iter).collect::<CpuSet>())
        .filter(|cpus| !cpus.is_empty())
        .ok_or("it leaves no processor".into())
}
