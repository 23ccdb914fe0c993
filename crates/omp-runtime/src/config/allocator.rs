//! The grammar of `OMP_ALLOCATOR`.

use super::parse::{self, Parsed};
use crate::memory::create;
use omp_sys::omp::{self, AllocatorTrait, MemorySpace, PredefinedAllocator, TraitKey};

pub(crate) const SETTING_FORMS: &str =
    "an allocator such as omp_high_bw_mem_alloc, or a space with traits such as omp_default_mem_space:alignment=64";

fn constant(prefix: &str, name: &str) -> Parsed<usize> {
    let all = omp::ENUMERATIONS.iter().flat_map(|enumeration| enumeration.values);
    let is_named = |c_name: &[u8]| c_name.strip_prefix(prefix.as_bytes()) == Some(name.trim().as_bytes());
    all.into_iter()
        .find(|(c_name, _)| is_named(c_name.to_bytes()))
        .map_or_else(|| parse::word(name, &[]), |&(_, value)| Ok(value as usize))
}

fn keys() -> String {
    let name = |key: &TraitKey| key.c_name().to_string_lossy().replace("omp_atk_", "");
    TraitKey::ALL.iter().map(name).collect::<Vec<_>>().join(", ")
}

pub(crate) fn parse_setting(text: &str) -> Parsed<usize> {
    let (name, traits) = text.split_once(':').unwrap_or((text, ""));
    let is_named = |c_name: &std::ffi::CStr| c_name.to_bytes() == name.trim().as_bytes();
    if let Some(&allocator) = PredefinedAllocator::ALL[1..].iter().find(|it| is_named(it.c_name()) && traits.is_empty())
    {
        return Ok(allocator as usize);
    }
    let Some(space) = MemorySpace::ALL.iter().find(|space| is_named(space.c_name())) else {
        return parse::word(name, &[]);
    };
    if traits.trim().is_empty() {
        return Ok(space.allocator() as usize);
    }
    let traits = parse::list(traits, |item| {
        let (key, value) = item.split_once('=').ok_or("a trait has no value")?;
        let key = constant("omp_atk_", key).map_err(|cause| format!("{cause}, as the traits are {}", keys()))? as i32;
        let value = match TraitKey::from_raw(key) {
            Some(TraitKey::Alignment | TraitKey::PoolSize | TraitKey::PartSize) => {
                parse::size(value.trim(), 1, 1..=u64::MAX)? as usize
            }
            Some(TraitKey::PinDevice | TraitKey::PreferredDevice | TraitKey::PartitionerArg) => {
                parse::number(value, 0..=u64::MAX)? as usize
            }
            Some(TraitKey::Partitioner) => return Err("only a program can make a partitioner".into()),
            Some(TraitKey::Partition) if value.trim() == "partitioner" => {
                return Err("only a program can make a partitioner".into());
            }
            Some(TraitKey::FbData) => parse_setting(value.split(':').next().unwrap_or_default())?,
            _ => constant("omp_atv_", value)?,
        };
        Ok(AllocatorTrait { key, value })
    })?;
    // SAFETY: no trait is a partitioner.
    unsafe { create(*space as usize, &traits) }.ok_or("a trait has a value that it cannot take".into())
}

pub(crate) fn name(handle: usize) -> String {
    let predefined = handle.try_into().ok().and_then(PredefinedAllocator::from_raw);
    predefined
        .map_or_else(|| std::env::var("OMP_ALLOCATOR").unwrap_or_default(), |it| it.c_name().to_string_lossy().into())
}
