//! Sets of processors, and the calling thread's affinity.

use super::keeping_errno;
use std::fmt;

/// The most processors that a Linux kernel can be built for.
pub const MAX_CPUS: u32 = 8192;
type Mask = [u64; MAX_CPUS as usize / 64];

/// Processor numbers below [`MAX_CPUS`], in ascending order.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct CpuSet(Vec<u16>);

impl FromIterator<u32> for CpuSet {
    fn from_iter<I: IntoIterator<Item = u32>>(cpus: I) -> Self {
        let mut mask: Mask = [0; _];
        cpus.into_iter().filter(|&cpu| cpu < MAX_CPUS).for_each(|cpu| mask[cpu as usize / 64] |= 1 << (cpu % 64));
        Self::from_mask(&mask)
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

    fn with_mask<T>(&self, call: impl FnOnce(usize, *const libc::cpu_set_t) -> T) -> T {
        let mut mask: Mask = [0; _];
        self.iter().for_each(|cpu| mask[cpu as usize / 64] |= 1 << (cpu % 64));
        keeping_errno(|| call(size_of::<Mask>(), mask.as_ptr().cast()))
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
        // SAFETY: `with_mask` gives a mask and its size.
        self.with_mask(|size, mask| unsafe { libc::sched_setaffinity(0, size, mask) }) == 0
    }

    /// Moves the calling thread, whose mask this is, to `cpu`, and gives it its mask back. False if the kernel refuses, or
    /// someone else has set a mask meanwhile, which then stands.
    pub fn visit(&self, cpu: u32) -> bool {
        let target = Self::from_iter([cpu]);
        if !target.bind_this_thread() || Self::of_this_thread() != target {
            return false;
        }
        // Since Linux 6.2 a thread follows a growing cpuset only within the mask that it last asked for.
        let everything: Mask = [u64::MAX; _];
        // SAFETY: the size is the mask's.
        keeping_errno(|| unsafe { libc::sched_setaffinity(0, size_of::<Mask>(), everything.as_ptr().cast()) });
        Self::of_this_thread() == *self || self.bind_this_thread()
    }

    pub(crate) fn bind_new_thread(&self, attributes: &mut libc::pthread_attr_t) {
        // SAFETY: `with_mask` gives a mask and its size.
        self.with_mask(|size, mask| unsafe { libc::pthread_attr_setaffinity_np(attributes, size, mask) });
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
