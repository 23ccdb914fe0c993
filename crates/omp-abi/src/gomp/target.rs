//! `target` constructs, which run on the host as they do on any machine without devices; and `allocate`.

use super::{regions, tasks};
use crate::caller;
use crate::entry::{Site, items, nothing};
use omp_runtime::raw::memory::{self, Order};
use omp_runtime::raw::{CallSite, Copies, Flags, Offload, Thread, message};
use omp_sys::omp::INVALID_DEVICE;
use smallvec::SmallVec;
use std::ptr::NonNull;

export! {
    GOMP_target_ext = target;
    GOMP_target = old_target;
    GOMP_target_update_ext GOMP_target_enter_exit_data = move_data;
    GOMP_target_data GOMP_target_data_ext GOMP_target_update = check_device;
    GOMP_offload_register GOMP_offload_register_ver = warn_of_device_code;
    GOMP_target_end_data GOMP_offload_unregister GOMP_offload_unregister_ver = nothing;
    GOMP_target_map_indirect_ptr = same_pointer;
    GOMP_interop = interop;
    GOMP_alloc = allocate;
    GOMP_free = free;
    GOMP_add_alloc = mark;
    GOMP_is_alloc = unmark;
}

const NOWAIT: u32 = 1;
/// The map kind of a variable that the region gets a copy of. The byte above it is the alignment's logarithm.
const FIRSTPRIVATE: u16 = 12;
/// Follows the data of a Fortran array. Its address is that of the descriptor's entry in the same list, and its size
/// is the word of the descriptor that must point at the copy.
const ATTACH: u16 = 0x50;
/// The device numbers that stand for the default device, and for `if(false)`.
const DEFAULT_DEVICE: i32 = -1;
const HOST_FALLBACK: i32 = -2;

/// A binary that holds code for a device announces it as it loads.
extern "C" fn warn_of_device_code(_: Site) {
    static DEVICE_CODE: message::Once = message::Once::new();
    if caller::thread().settings().offload != Offload::Disabled {
        DEVICE_CODE.warn("this program has device code from gcc, but its target regions will run on the host");
    }
}

extern "C" fn check_device(_: Site, device: i32) {
    let thread = caller::thread();
    let device = if device == DEFAULT_DEVICE { thread.tasks().icvs().default_device } else { device };
    if thread.settings().offload == Offload::Mandatory && !(HOST_FALLBACK..=0).contains(&device) {
        message::fatal("OMP_TARGET_OFFLOAD=mandatory, but there is no device: this runtime runs on the host only");
    } else if device == INVALID_DEVICE {
        message::fatal("a target construct names omp_invalid_device");
    }
}

fn task_flags(flags: u32) -> Flags {
    if flags & NOWAIT != 0 { Flags::TARGET } else { Flags::TARGET | Flags::UNDEFERRED }
}

/// The `thread_limit` clause in the list of launch arguments, or 0.
///
/// # Safety
/// `list` is null or gcc's list, which ends with 0.
unsafe fn thread_limit(mut list: *const isize) -> u32 {
    const DEVICE_AND_ID: isize = 0xff7f;
    const THREAD_LIMIT_FOR_ALL: isize = 2 << 8;
    const VALUE_FOLLOWS: isize = 1 << 7;
    // SAFETY: the caller's contract.
    unsafe {
        while let Some(&word) = list.as_ref().filter(|&&word| word != 0) {
            let (value, length) = if word & VALUE_FOLLOWS != 0 { (*list.add(1), 2) } else { (word >> 16, 1) };
            if word & DEVICE_AND_ID == THREAD_LIMIT_FOR_ALL {
                return value.clamp(0, i32::MAX as isize) as u32;
            }
            list = list.add(length);
        }
    }
    0
}

/// Points the addresses of `firstprivate` variables at copies, which live as long as the result.
///
/// # Safety
/// The three lists are gcc's.
unsafe fn copy_firstprivates(addresses: *mut *mut u8, sizes: &[usize], kinds: &[u16]) -> Vec<Copies> {
    let mut copies = Vec::new();
    for (index, &kind) in kinds.iter().enumerate().filter(|(_, kind)| *kind & 0xff == FIRSTPRIVATE) {
        // SAFETY: the caller's contract.
        unsafe {
            let Some(original) = NonNull::new(*addresses.add(index)) else { continue };
            let copy = Copies::new(sizes[index], 1 << (kind >> 8), 1);
            copy.slot(0).copy_from_nonoverlapping(original.as_ptr(), sizes[index]);
            *addresses.add(index) = copy.slot(0);
            if kinds.get(index + 1).is_some_and(|next| next & 0xff == ATTACH) {
                let descriptor = *(*addresses.add(index + 1)).cast::<*mut *mut u8>();
                descriptor.add(sizes[index + 1]).write(copy.slot(0));
            }
            copies.push(copy);
        }
    }
    copies
}

unsafe extern "C" fn target(
    site: Site,
    device: i32,
    function: usize,
    count: usize,
    addresses: *mut *mut u8,
    sizes: *const usize,
    kinds: *const u16,
    flags: u32,
    depend: *const usize,
    arguments: *const isize,
) {
    check_device(site, device);
    // SAFETY: gcc's contract.
    unsafe {
        let copies = copy_firstprivates(addresses, items(sizes, count), items(kinds, count));
        let (mut addresses, limit) = (SmallVec::<[_; 8]>::from_slice(items(addresses, count)), thread_limit(arguments));
        let site_in_task = CallSite { frame: 0, ..site.into() };
        tasks::start_closure(depend, task_flags(flags), site, move || {
            caller::thread().target(limit, &regions::body(function, addresses.as_mut_ptr() as usize), site_in_task);
            drop(copies);
        });
    }
}

unsafe extern "C" fn old_target(
    site: Site,
    device: i32,
    function: usize,
    _unused: usize,
    _count: usize,
    addresses: usize,
) {
    check_device(site, device);
    // SAFETY: gcc's contract.
    caller::thread().target(0, &unsafe { regions::body(function, addresses) }, site.into());
}

/// The data is already where it is wanted, so only the dependences are left.
unsafe extern "C" fn move_data(
    site: Site,
    device: i32,
    _count: usize,
    _addresses: usize,
    _sizes: usize,
    _kinds: usize,
    flags: u32,
    depend: *const usize,
) {
    check_device(site, device);
    if !depend.is_null() {
        // SAFETY: gcc's contract.
        unsafe { tasks::start_closure(depend, task_flags(flags), site, || ()) }
    }
}

extern "C" fn same_pointer(_: Site, pointer: usize) -> usize {
    pointer
}

/// The host has no foreign runtime, so each object is `omp_interop_none`.
unsafe extern "C" fn interop(
    site: Site,
    _device: i32,
    inits: i32,
    init: *const *mut usize,
    _kinds: usize,
    _preferences: usize,
    _uses: i32,
    _use: usize,
    destroys: i32,
    destroy: *const *mut usize,
    flags: u32,
    depend: *const usize,
) {
    // SAFETY: gcc's contract.
    unsafe {
        items(init, inits).iter().chain(items(destroy, destroys)).for_each(|object| object.write(0));
        if !depend.is_null() {
            tasks::start_closure(depend, task_flags(flags), site, || ());
        }
    }
}

unsafe extern "C" fn allocate(_: Site, alignment: usize, size: usize, allocator: usize) -> *mut u8 {
    // SAFETY: gcc's contract.
    let block = unsafe { memory::allocate::<Thread>(Order { size, alignment, is_zeroed: false, allocator }) };
    if block.is_null() && size > 0 {
        message::fatal(format_args!("out of memory: an allocate clause cannot get {size} bytes"));
    }
    block
}

unsafe extern "C" fn free(_: Site, block: *mut u8) {
    // SAFETY: gcc's contract.
    unsafe { memory::free::<Thread>(block) }
}

extern "C" fn mark(_: Site, block: *mut u8) {
    memory::mark(block);
}

extern "C" fn unmark(_: Site, block: *mut u8) -> bool {
    memory::unmark(block)
}
