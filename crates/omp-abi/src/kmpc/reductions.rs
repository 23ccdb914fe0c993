//! Reductions of worksharing constructs and of tasks.

use super::{Gtid, Location, LocationFlags};
use crate::caller;
use crate::entry::{Site, items};
use omp_runtime::raw::{Partial, Reduction, ReductionVariable};

export! {
    __kmpc_reduce = reduce::<false>;
    __kmpc_reduce_nowait = reduce::<true>;
    __kmpc_end_reduce = end_reduce::<false>;
    __kmpc_end_reduce_nowait = end_reduce::<true>;
    __kmpc_taskred_init = init_group::<Input>;
    __kmpc_task_reduction_init = init_group::<OldInput>;
    __kmpc_taskred_modifier_init = init_team::<Input>;
    __kmpc_task_reduction_modifier_init = init_team::<OldInput>;
    __kmpc_task_reduction_modifier_fini = end_team;
    __kmpc_task_reduction_get_th_data = own_copy;
}

type Combine = unsafe extern "C" fn(*mut u8, *mut u8);

unsafe extern "C" fn reduce<const NOWAIT: bool>(
    site: Site,
    location: Location,
    _: Gtid,
    _variables: i32,
    _size: usize,
    data: *mut u8,
    combine: Option<Combine>,
) -> i32 {
    // SAFETY: LLVM's contract.
    let combine = combine.map(|combine| move |into, from| unsafe { combine(into, from) });
    let combine = combine.as_ref().filter(|_| !data.is_null()).map(|combine| combine as &dyn Fn(_, _));
    let partial = Partial { data, combine, allows_atomics: location.has(LocationFlags::ATOMIC_REDUCE), nowait: NOWAIT };
    match caller::thread().sync().reduce(partial, site.into()) {
        Reduction::Done => 0,
        Reduction::Combine => 1,
        Reduction::CombineAtomically => 2,
    }
}

extern "C" fn end_reduce<const NOWAIT: bool>(site: Site) {
    caller::thread().sync().end_reduce(NOWAIT, site.into());
}

/// `kmp_taskred_input_t`
#[derive(Clone, Copy)]
#[repr(C)]
struct Input {
    shared: *mut u8,
    original: *mut u8,
    size: usize,
    initialize: Option<Combine>,
    finalize: Option<unsafe extern "C" fn(*mut u8)>,
    combine: Combine,
    flags: u32,
}

/// `kmp_task_red_input_t`, whose initializer ignores its second argument.
#[derive(Clone, Copy)]
#[repr(C)]
struct OldInput {
    shared: *mut u8,
    size: usize,
    initialize: Option<Combine>,
    finalize: Option<unsafe extern "C" fn(*mut u8)>,
    combine: Combine,
    flags: u32,
}

impl From<OldInput> for Input {
    fn from(OldInput { shared, size, initialize, finalize, combine, flags }: OldInput) -> Self {
        Self { shared, original: shared, size, initialize, finalize, combine, flags }
    }
}

/// Each method relies on LLVM's contract for the functions that the input names.
impl ReductionVariable for Input {
    fn address(&self) -> usize {
        self.shared as usize
    }

    fn size(&self) -> usize {
        self.size
    }

    unsafe fn initialize(&self, copy: *mut u8) {
        if let Some(initialize) = self.initialize {
            // SAFETY: the caller's contract, and LLVM's.
            unsafe { initialize(copy, if self.original.is_null() { self.shared } else { self.original }) };
        }
    }

    unsafe fn absorb(&self, copy: *mut u8) {
        // SAFETY: the caller's contract, and LLVM's.
        unsafe {
            (self.combine)(self.shared, copy);
            if let Some(finalize) = self.finalize {
                finalize(copy);
            }
        }
    }
}

unsafe fn read<T: Copy + Into<Input>>(inputs: *const T, count: i32) -> Vec<Input> {
    // SAFETY: LLVM's contract.
    unsafe { items(inputs, count) }.iter().map(|&input| input.into()).collect()
}

/// The result only comes back to `own_copy`, which finds the group through the task.
unsafe extern "C" fn init_group<T: Copy + Into<Input>>(_: Site, _: Gtid, count: i32, inputs: *const T) -> *const T {
    // SAFETY: LLVM's contract.
    caller::thread().sync().reduce_in_group(unsafe { read(inputs, count) });
    inputs
}

unsafe extern "C" fn init_team<T: Copy + Into<Input>>(
    _: Site,
    _: Location,
    _: Gtid,
    _is_workshare: i32,
    count: i32,
    inputs: *const T,
) -> *const T {
    // SAFETY: LLVM's contract.
    caller::thread().sync().begin_team_reduction(unsafe { read(inputs, count) });
    inputs
}

unsafe extern "C" fn end_team(site: Site) {
    // SAFETY: LLVM's contract.
    unsafe { caller::thread().tasks().end_group(site.into()) }
}

extern "C" fn own_copy(_: Site, _: Gtid, _group: usize, address: usize) -> *mut u8 {
    caller::thread().tasks().reduction_copy(address).0
}
