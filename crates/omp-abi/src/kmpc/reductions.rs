//! Reductions of worksharing constructs and of tasks.

use super::{Gtid, Location, LocationFlags};
use crate::entry::{Site, items};
use omp_runtime::CallSite;
use omp_runtime::lock::LockWord;
use omp_runtime::task::{Copies, Reductions};
use omp_runtime::team::{Partial, Reduction};
use omp_runtime::thread::Thread;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::AcqRel};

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
    lock: &LockWord,
) -> i32 {
    // SAFETY: LLVM's contract.
    let combine = combine.map(|combine| move |into, from| unsafe { combine(into, from) });
    let combine = combine.as_ref().filter(|_| !data.is_null()).map(|combine| combine as &dyn Fn(_, _));
    let partial =
        Partial { data, combine, lock, allows_atomics: location.has(LocationFlags::ATOMIC_REDUCE), nowait: NOWAIT };
    match Thread::current().reduce(partial, site.into()) {
        Reduction::Done => 0,
        Reduction::Combine => 1,
        Reduction::CombineAtomically => 2,
    }
}

extern "C" fn end_reduce<const NOWAIT: bool>(site: Site, _: Location, _: Gtid, lock: &LockWord) {
    Thread::current().end_reduce(lock, NOWAIT, site.into());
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

/// Makes and initializes each member's copy of each variable.
unsafe fn allocate(inputs: &[Input], members: u32) -> Reductions {
    let mut reductions = Reductions::default();
    for (index, input) in inputs.iter().enumerate() {
        let copies = Copies::new(input.size.max(1).next_multiple_of(128), 128, members);
        let original = if input.original.is_null() { input.shared } else { input.original };
        // SAFETY: LLVM's contract.
        input
            .initialize
            .inspect(|initialize| (0..members).for_each(|member| unsafe { initialize(copies.slot(member), original) }));
        reductions.blocks.push(copies);
        reductions.variables.push((input.shared as usize, index, 0));
    }
    reductions
}

/// Combines the copies into the shared variables, and destroys them.
unsafe fn combine_all(inputs: &[Input], blocks: &[Copies], members: u32) {
    for (input, copies) in inputs.iter().zip(blocks) {
        for copy in (0..members).map(|member| copies.slot(member)) {
            // SAFETY: LLVM's contract.
            unsafe {
                (input.combine)(input.shared, copy);
                input.finalize.inspect(|finalize| finalize(copy));
            }
        }
    }
}

unsafe fn read<T: Copy + Into<Input>>(inputs: *const T, count: i32) -> Vec<Input> {
    // SAFETY: LLVM's contract.
    unsafe { items(inputs, count) }.iter().map(|&input| input.into()).collect()
}

/// The result only comes back to `own_copy`, which finds the group through the task.
unsafe extern "C" fn init_group<T: Copy + Into<Input>>(
    _: Site,
    _: Gtid,
    count: i32,
    inputs: *const T,
) -> *const Reductions {
    let thread = Thread::current();
    // SAFETY: LLVM's contract.
    unsafe {
        let (inputs, members) = (read(inputs, count), thread.member().size());
        let reductions = Arc::new(allocate(&inputs, members));
        let (handle, kept) = (Arc::as_ptr(&reductions), Arc::clone(&reductions));
        thread.set_group_reductions(reductions, Some(Box::new(move || combine_all(&inputs, &kept.blocks, members))));
        handle
    }
}

/// With the `task` modifier all members share one set of copies. The last to finish combines them into its own
/// variables, which the construct's ordinary reduction then takes.
unsafe extern "C" fn init_team<T: Copy + Into<Input>>(
    _: Site,
    _: Location,
    _: Gtid,
    _is_workshare: i32,
    count: i32,
    inputs: *const T,
) -> *const Reductions {
    let thread = Thread::current();
    // SAFETY: LLVM's contract.
    unsafe {
        let (inputs, members) = (read(inputs, count), thread.member().size());
        let shared = thread.share(|| (allocate(&inputs, members).blocks, AtomicU32::new(members)));
        let variables = inputs.iter().enumerate().map(|(index, input)| (input.shared as usize, index, 0)).collect();
        let own = Arc::new(Reductions { blocks: shared.0.clone(), variables });
        let handle = Arc::as_ptr(&own);
        // AcqRel: the last sees what all the others' tasks wrote.
        let finish = move || _ = (shared.1.fetch_sub(1, AcqRel) == 1).then(|| combine_all(&inputs, &shared.0, members));
        thread.begin_hidden_group();
        thread.set_group_reductions(own, Some(Box::new(finish)));
        handle
    }
}

extern "C" fn end_team(site: Site) {
    Thread::current().end_group(CallSite::from(site));
}

extern "C" fn own_copy(_: Site, _: Gtid, _group: usize, address: usize) -> *mut u8 {
    Thread::current().reduction_copy(address).0
}
