//! Sets of processors, and the calling thread's affinity.

use super::{keeping_errno, without_signals};
use std::fmt;

/// The most processors that a Linux kernel can be built for.
pub const MAX_CPUS: u32 = 8192;
/// A kilobyte. Functions that hold one are not inlined, so that it stays out of the frames of regions.
type Mask = [u64; MAX_CPUS as usize / 64];

/// Processor numbers below [`MAX_CPUS`], in ascending order.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct CpuSet(Vec<u16>);

impl FromIterator<u32> for CpuSet {
    fn from_iter<I: IntoIterator<Item = u32>>(cpus: I) -> Self {
        Self::from_mask(&mask_of(cpus))
    }
}

impl CpuSet {
    fn from_mask(mask: &Mask) -> Self {
        let words = (0..).step_by(64).zip(mask).filter(|(_, word)| **word != 0);
        Self(
            words
                .flat_map(|(base, word)| (0..64).filter(move |bit| word >> bit & 1 == 1).map(move |bit| base + bit))
                .collect(),
        )
    }

    /// Reads the kernel's list format, such as `0-3,8`.
    pub fn from_list(text: &str) -> Option<Self> {
        let range = |item: &str| {
            let (first, last) = item.split_once('-').unwrap_or((item, item));
            Some(first.parse::<u32>().ok()?..=last.parse::<u32>().ok()?.min(MAX_CPUS))
        };
        Some(text.trim().split(',').map(range).collect::<Option<Vec<_>>>()?.into_iter().flatten().collect())
    }

    /// Where the calling thread may run; every processor if the kernel will not say.
    pub fn of_this_thread() -> Self {
        own_mask().map_or_else(|| (0..online()).collect(), |mask| Self::from_mask(&mask))
    }

    /// False if the kernel refuses.
    pub fn bind_this_thread(&self) -> bool {
        set_own_mask(self.iter())
    }

    pub fn is_mask_of_this_thread(&self) -> bool {
        is_own_mask(self.iter())
    }

    /// Moves the calling thread to `cpu`, and gives it this set back as its mask. False if the kernel refuses, or the
    /// thread is found with another mask, which then stands.
    ///
    /// The program's code could see the masks in between, so this lets no signal in and calls no `malloc`.
    pub fn visit(&self, cpu: u32) -> bool {
        without_signals(|| {
            if !(self.is_mask_of_this_thread() && set_own_mask([cpu]) && is_own_mask([cpu])) {
                return false;
            }
            // Since Linux 6.2 a thread follows a growing cpuset only within the mask that it last asked for.
            set_own_mask(0..MAX_CPUS);
            self.is_mask_of_this_thread() || self.bind_this_thread()
        })
    }

    pub(crate) fn bind_new_thread(&self, attributes: &mut libc::pthread_attr_t) {
        let mask = mask_of(self.iter());
        // SAFETY: the size is the mask's.
        keeping_errno(|| unsafe {
            libc::pthread_attr_setaffinity_np(attributes, size_of::<Mask>(), mask.as_ptr().cast())
        });
    }

    pub fn iter(&self) -> impl Iterator<Item = u32> + Clone {
        self.0.iter().map(|&cpu| cpu.into())
    }

    pub fn first(&self) -> Option<u32> {
        self.iter().next()
    }

    pub fn len(&self) -> u32 {
        self.0.len() as u32
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn contains(&self, cpu: u32) -> bool {
        self.position(cpu).is_some()
    }

    pub(crate) fn position(&self, cpu: u32) -> Option<u32> {
        self.0.binary_search(&cpu.try_into().ok()?).ok().map(|index| index as u32)
    }

    pub(crate) fn nth(&self, index: u32) -> Option<u32> {
        self.0.get(index as usize).map(|&cpu| cpu.into())
    }

    pub fn filter(&self, keep: impl Fn(u32) -> bool) -> Self {
        Self(self.0.iter().copied().filter(|&cpu| keep(cpu.into())).collect())
    }

    /// Each run of consecutive processors, as its first and its length.
    pub fn runs(&self) -> impl Iterator<Item = (u32, u32)> {
        self.0.chunk_by(|a, b| a + 1 == *b).map(|run| (run[0].into(), run.len() as u32))
    }
}

impl fmt::Display for CpuSet {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let run =
            |(first, length)| if length == 1 { format!("{first}") } else { format!("{first}-{}", first + length - 1) };
        out.write_str(&self.runs().map(run).collect::<Vec<_>>().join(","))
    }
}

fn mask_of(cpus: impl IntoIterator<Item = u32>) -> Mask {
    let mut mask: Mask = [0; _];
    cpus.into_iter().filter(|&cpu| cpu < MAX_CPUS).for_each(|cpu| mask[cpu as usize / 64] |= 1 << (cpu % 64));
    mask
}

/// False if the kernel refuses.
#[inline(never)]
fn set_own_mask(cpus: impl IntoIterator<Item = u32>) -> bool {
    let mask = mask_of(cpus);
    // SAFETY: the size is the mask's.
    keeping_errno(|| unsafe { libc::sched_setaffinity(0, size_of::<Mask>(), mask.as_ptr().cast()) }) == 0
}

#[inline(never)]
fn is_own_mask(cpus: impl IntoIterator<Item = u32>) -> bool {
    own_mask() == Some(mask_of(cpus))
}

fn own_mask() -> Option<Mask> {
    let mut mask: Mask = [0; _];
    // SAFETY: the size is the mask's.
    let status = keeping_errno(|| unsafe { libc::sched_getaffinity(0, size_of::<Mask>(), mask.as_mut_ptr().cast()) });
    (status == 0).then_some(mask)
}

fn online() -> u32 {
    // SAFETY: no preconditions.
    keeping_errno(|| unsafe { libc::sysconf(libc::_SC_NPROCESSORS_ONLN) }).max(1) as u32
}

/// The length of [`CpuSet::of_this_thread`], without allocating.
pub fn allowed() -> u32 {
    own_mask().map_or_else(online, |mask| mask.iter().map(|word| word.count_ones()).sum())
}

/// The processor that the calling thread runs on.
pub fn current() -> u32 {
    // SAFETY: no preconditions.
    keeping_errno(|| unsafe { libc::sched_getcpu() }) as u32
}
