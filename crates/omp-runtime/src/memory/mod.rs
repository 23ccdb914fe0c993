//! Memory allocators. On the host every memory space is ordinary memory; the traits are what differ.

mod copies;
pub mod partitions;
mod pinned;
pub mod threadprivate;

pub use copies::Copies;
pub use pinned::LastPinned;

use crate::message;
use crate::os::process_lock::ProcessLock;
use omp_sys::omp::{AllocatorTrait, PredefinedAllocator, TRAIT_DEFAULT, TraitKey, TraitValue};
use partitions::Partitioner;
use std::collections::BTreeSet;
use std::num::NonZero;
use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// The handle of `omp_default_mem_alloc`.
pub const DEFAULT: usize = PredefinedAllocator::Default as usize;
/// Handles up to this are predefined; the others are addresses.
const LAST_PREDEFINED: usize = 1024;
/// `ompx_gnu_pinned_mem_alloc`
const GNU_PINNED: usize = 200;
const MALLOC_ALIGNMENT: usize = 16;

struct Allocator {
    alignment: usize,
    pool_size: usize,
    used: AtomicUsize,
    /// `TraitValue::AllocatorFb` goes to `fallback_allocator`.
    fallback: TraitValue,
    fallback_allocator: usize,
    is_pinned: bool,
    space: usize,
    partitioner: Option<Partitioner>,
    partitioner_argument: usize,
}

impl Allocator {
    const fn plain(fallback: TraitValue, is_pinned: bool) -> Self {
        Self {
            alignment: 1,
            pool_size: usize::MAX,
            used: AtomicUsize::new(0),
            fallback,
            fallback_allocator: 0,
            is_pinned,
            space: 0,
            partitioner: None,
            partitioner_argument: 0,
        }
    }

    /// # Safety
    /// `handle` is predefined, or came from `create` and has not been destroyed.
    unsafe fn of<'a>(handle: usize) -> &'a Self {
        static PLAIN: Allocator = Allocator::plain(TraitValue::NullFb, false);
        static PINNED: Allocator = Allocator::plain(TraitValue::NullFb, true);
        match handle {
            GNU_PINNED => &PINNED,
            ..=LAST_PREDEFINED => &PLAIN,
            // SAFETY: the caller's contract.
            _ => unsafe { &*(handle as *const Self) },
        }
    }

    fn is_malloc(&self) -> bool {
        self.pool_size == usize::MAX && !self.is_pinned && self.partitioner.is_none()
    }

    /// A pool also pays for each block's header, as in libgomp and libomp. Relaxed: only a count.
    fn reserve(&self, size: usize) -> bool {
        let grown = |used: usize| {
            used.checked_add(size)?.checked_add(size_of::<Header>()).filter(|&used| used <= self.pool_size)
        };
        self.pool_size == usize::MAX || self.used.try_update(Relaxed, Relaxed, grown).is_ok()
    }

    fn give_back(&self, size: usize) {
        if self.pool_size != usize::MAX {
            self.used.fetch_sub(size + size_of::<Header>(), Relaxed);
        }
    }
}

/// Lies just before each block.
#[derive(Clone, Copy)]
struct Header {
    base: *mut libc::c_void,
    /// The length of all that lies at `base` if it is pinned, else 0.
    pinned: usize,
    size: usize,
    allocator: usize,
}

/// A new allocator's handle; none if a trait is not legal.
///
/// # Safety
/// A partitioner's handle is the address of a [`Partitioner`] whose procedures are what the standard says.
pub unsafe fn create(space: usize, traits: &[AllocatorTrait]) -> Option<usize> {
    use TraitValue::*;
    let (mut allocator, mut partition) = (Allocator { space, ..Allocator::plain(DefaultMemFb, false) }, Environment);
    for &AllocatorTrait { key, value } in traits {
        let named =
            |legal: &[TraitValue]| TraitValue::from_raw(value.try_into().ok()?).filter(|value| legal.contains(value));
        match TraitKey::from_raw(key)? {
            _ if value == TRAIT_DEFAULT => {}
            TraitKey::Alignment => allocator.alignment = value.is_power_of_two().then_some(value)?,
            TraitKey::PoolSize => allocator.pool_size = value,
            TraitKey::Fallback => allocator.fallback = named(&[DefaultMemFb, NullFb, AbortFb, AllocatorFb])?,
            TraitKey::FbData => allocator.fallback_allocator = value,
            TraitKey::Pinned => allocator.is_pinned = named(&[False, True])? == True,
            TraitKey::Partition => partition = named(&[Environment, Nearest, Blocked, Interleaved, ByPartitioner])?,
            // SAFETY: the caller's contract.
            TraitKey::Partitioner => allocator.partitioner = unsafe { (value as *const Partitioner).as_ref() }.copied(),
            TraitKey::PartitionerArg => allocator.partitioner_argument = value,
            // These only promise or hint; all host memory meets them.
            TraitKey::SyncHint => _ = named(&[Contended, Uncontended, Serialized, Private])?,
            TraitKey::Access => _ = named(&[All, Device, Cgroup, Pteam, Thread, Memspace])?,
            TraitKey::PartSize => _ = NonZero::new(value)?,
            TraitKey::TargetAccess => _ = named(&[Single, Multiple])?,
            TraitKey::AtomicScope => _ = named(&[All, Device])?,
            TraitKey::PinDevice | TraitKey::PreferredDevice | TraitKey::DeviceAccess => {}
        }
    }
    allocator.partitioner = if partition == ByPartitioner { Some(allocator.partitioner?) } else { None };
    let is_complete = allocator.fallback != AllocatorFb || allocator.fallback_allocator != 0;
    is_complete.then(|| Box::into_raw(Box::new(allocator)) as usize)
}

/// # Safety
/// `handle` is predefined or came from `create`, and is not used again.
pub unsafe fn destroy(handle: usize) {
    if handle > LAST_PREDEFINED {
        // SAFETY: the caller's contract.
        drop(unsafe { Box::from_raw(handle as *mut Allocator) });
    }
}

/// What to allocate. Allocator 0 is the thread's default.
#[derive(Clone, Copy)]
pub struct Order {
    pub size: usize,
    pub alignment: usize,
    pub is_zeroed: bool,
    pub allocator: usize,
}

/// What is needed of the calling thread. The common allocation does not look the thread up.
pub trait Caller {
    fn default_allocator() -> usize;
    fn last_pinned() -> &'static LastPinned;
    /// It is told of each allocation.
    fn note_allocation();
}

/// Null for no bytes, and where the fallbacks end in failure.
///
/// # Safety
/// The allocator and its fallbacks have not been destroyed.
#[inline(always)]
pub unsafe fn allocate<C: Caller>(order: Order) -> *mut u8 {
    C::note_allocation();
    // SAFETY: the caller's contract.
    let allocator = unsafe { Allocator::of(order.allocator) };
    let is_plain = order.allocator != 0 && order.size > 0 && order.alignment.is_power_of_two() && allocator.is_malloc();
    if is_plain
        && let Some(block) = obtain::<C>(Order { alignment: order.alignment.max(allocator.alignment), ..order }, false)
    {
        return block.as_ptr();
    }
    // SAFETY: the caller's contract.
    unsafe { allocate_in_full::<C>(order) }
}

#[inline(never)]
unsafe fn allocate_in_full<C: Caller>(mut order: Order) -> *mut u8 {
    if order.allocator == 0 {
        order.allocator = C::default_allocator();
    }
    while order.size > 0 && order.alignment.is_power_of_two() {
        // SAFETY: the caller's contract.
        let allocator = unsafe { Allocator::of(order.allocator) };
        order.alignment = order.alignment.max(allocator.alignment);
        if allocator.reserve(order.size) {
            if let Some(partitioner) = allocator.partitioner {
                // SAFETY: the contract of `create`.
                unsafe { partitioner.consult(allocator.space, order.size, allocator.partitioner_argument) };
            }
            match obtain::<C>(order, allocator.is_pinned) {
                Some(block) => return block.as_ptr(),
                None => allocator.give_back(order.size),
            }
        }
        order.allocator = match allocator.fallback {
            TraitValue::DefaultMemFb => DEFAULT,
            TraitValue::AllocatorFb => allocator.fallback_allocator,
            TraitValue::AbortFb => message::fatal(format_args!(
                "out of memory: an allocator with abort_fb cannot give {} bytes",
                order.size
            )),
            _ => break,
        };
    }
    ptr::null_mut()
}

#[inline(always)]
fn obtain<C: Caller>(Order { size, alignment, is_zeroed, allocator }: Order, is_pinned: bool) -> Option<NonNull<u8>> {
    let alignment = alignment.max(MALLOC_ALIGNMENT);
    let total = size.checked_add(size_of::<Header>())?.checked_add(alignment - MALLOC_ALIGNMENT)?;
    // SAFETY: `total` has room for the header and the aligned block.
    unsafe {
        let base = match (is_pinned, is_zeroed) {
            (true, _) => C::last_pinned().obtain(total, is_zeroed)?.as_ptr().cast(),
            (false, true) => NonNull::new(libc::calloc(1, total))?.as_ptr(),
            (false, false) => NonNull::new(libc::malloc(total))?.as_ptr(),
        };
        let block =
            base.map_addr(|base| (base + size_of::<Header>() + alignment - 1) & !(alignment - 1)).cast::<Header>();
        block.sub(1).write(Header { base, pinned: if is_pinned { total } else { 0 }, size, allocator });
        NonNull::new(block.cast())
    }
}

/// # Safety
/// `block` is null or came from `allocate`, whose allocator has not been destroyed, and is not used again.
pub unsafe fn free<C: Caller>(block: *mut u8) {
    if !block.is_null() {
        // SAFETY: the caller's contract.
        unsafe {
            let header = block.cast::<Header>().sub(1).read();
            Allocator::of(header.allocator).give_back(header.size);
            if header.pinned > 0 {
                C::last_pinned().release(header.base.cast(), header.pinned)
            } else {
                libc::free(header.base)
            }
        }
    }
}

/// Allocator 0 is the block's own. On failure the block is left as it was.
///
/// # Safety
/// The contracts of `allocate` and `free`.
pub unsafe fn reallocate<C: Caller>(block: *mut u8, size: usize, allocator: usize) -> *mut u8 {
    // SAFETY: the caller's contract; the copy is of no more than either block holds.
    unsafe {
        let old = NonNull::new(block).map(|block| block.cast::<Header>().sub(1).read());
        let allocator = old.filter(|_| allocator == 0).map_or(allocator, |old| old.allocator);
        // The old block's share of a pool counts towards the new one.
        if let Some(old) = old {
            Allocator::of(old.allocator).give_back(old.size);
        }
        let new = allocate::<C>(Order { size, alignment: 1, is_zeroed: false, allocator });
        if let Some(old) = old {
            let pool = Allocator::of(old.allocator);
            if pool.pool_size != usize::MAX {
                // Relaxed: only a count.
                pool.used.fetch_add(old.size + size_of::<Header>(), Relaxed);
            }
            if !new.is_null() {
                new.copy_from_nonoverlapping(block, old.size.min(size));
            }
            if !new.is_null() || size == 0 {
                free::<C>(block);
            }
        }
        new
    }
}

static MARKED_BLOCKS: ProcessLock<BTreeSet<usize>> = ProcessLock::new(BTreeSet::new());

/// Notes that `block` came from an allocator, for Fortran's `deallocate`, which cannot tell.
pub fn mark(block: *mut u8) {
    MARKED_BLOCKS.lock().insert(block as usize);
}

/// Whether `block` was marked; it no longer is.
pub fn unmark(block: *mut u8) -> bool {
    MARKED_BLOCKS.lock().remove(&(block as usize))
}
