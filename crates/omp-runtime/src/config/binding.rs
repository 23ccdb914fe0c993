//! What the settings ask of binding, taken together.

use super::machine::{Level, Machine};
use super::{Source, parse, places, vendor};
use crate::os::cpus::CpuSet;
use omp_sys::omp::ProcBind;

pub(super) struct Plan {
    pub cpus: CpuSet,
    pub places: Vec<CpuSet>,
    /// The policy for each level of nesting.
    pub binds: Vec<ProcBind>,
    /// An initial thread gets all its processors back after each outermost region.
    pub unbinds: bool,
    /// Members go round the places, also where there are more of them than places.
    pub deals_places: bool,
    /// The runtime may not change any thread's mask, even for a moment.
    pub keeps_masks: bool,
}

pub(super) fn plan(source: &Source, mut machine: Machine) -> Plan {
    let own_cpus = machine.cpus.clone();
    // `norespect` comes before the subset, and the subset before the places. A complaint is made only once.
    let affinity = source.text("KMP_AFFINITY").map(|text| vendor::affinity(&text.to_ascii_lowercase(), &machine));
    if let Some(Ok(vendor::Affinity { cpus: Some(cpus), .. })) = affinity {
        machine.cpus = cpus;
    }
    let subset = source.read("KMP_HW_SUBSET", vendor::SUBSET_FORMS, |text| vendor::subset(text, &machine));
    let has_other_cpus = subset.is_some() || machine.cpus != own_cpus;
    if let Some(subset) = subset {
        machine.cpus = subset;
    }
    let binds = source.read("OMP_PROC_BIND", "true, false, or a list of primary, close and spread", parse::bind);
    let listed = source.read("OMP_PLACES", places::FORMS, |text| places::parse(text, &machine));
    let gnu = source.read("GOMP_CPU_AFFINITY", vendor::CPU_LIST_FORMS, |text| vendor::cpu_list(text, &machine));
    let read_affinity = |text: &str| vendor::affinity(&text.replace("norespect", "respect"), &machine);
    let intel = source.read("KMP_AFFINITY", vendor::AFFINITY_FORMS, read_affinity).unwrap_or_default();

    let deals_places = matches!(intel.binding, Some((_, ProcBind::Close)));
    let chosen =
        intel.binding.or(listed.map(|places| (places, ProcBind::True))).or(gnu.map(|places| (places, ProcBind::Close)));
    let (places, binds) = match (chosen, binds) {
        (Some((places, bind)), binds) if !intel.forbids_binding => (places, binds.unwrap_or_else(|| vec![bind])),
        (None, Some(binds)) if !intel.forbids_binding && binds != [ProcBind::False] => {
            (machine.units(Level::Core), binds)
        }
        _ if has_other_cpus => (vec![machine.cpus.clone()], vec![ProcBind::True]),
        _ => Default::default(),
    };
    Plan { cpus: machine.cpus, places, binds, unbinds: intel.resets, deals_places, keeps_masks: intel.forbids_binding }
}
