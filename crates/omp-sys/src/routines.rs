//! The one table of API routines.

/// Calls `$receiver!` with every `omp_*` and `kmp_*` routine.
///
/// Parameters have the names of the standard's Fortran interfaces, as programs may use them as keywords.
///
/// The library's C and Fortran entry points, `omp.h` and the Fortran interfaces all come from this table. Routines
/// under `fortran` also have entry points that take their arguments by reference. Fortran reaches those under
/// `by_value` and `c` through `bind(c)` (libomp also has the first with Fortran's underscore), and those
/// under `text` through entry points that know its strings and procedures.
#[macro_export]
macro_rules! routines {
    ($receiver:ident) => {
        $receiver! {
            fortran {
                omp_set_num_threads(num_threads: Int);
                omp_get_num_threads() -> Int;
                omp_get_max_threads() -> Int;
                omp_get_thread_num() -> Int;
                omp_get_num_procs() -> Int;
                omp_in_parallel() -> Logical;
                omp_set_dynamic(dynamic_threads: Logical);
                omp_get_dynamic() -> Logical;
                omp_set_nested(nested: Logical);
                omp_get_nested() -> Logical;
                omp_get_cancellation() -> Logical;
                omp_set_schedule(kind: Sched, chunk_size: Int);
                omp_get_schedule(kind: SchedOut, chunk_size: IntOut);
                omp_get_thread_limit() -> Int;
                omp_get_supported_active_levels() -> Int;
                omp_set_max_active_levels(max_levels: Int);
                omp_get_max_active_levels() -> Int;
                omp_get_level() -> Int;
                omp_get_active_level() -> Int;
                omp_get_ancestor_thread_num(level: Int) -> Int;
                omp_get_team_size(level: Int) -> Int;
                omp_in_final() -> Logical;
                omp_in_explicit_task() -> Logical;
                omp_get_max_task_priority() -> Int;
                omp_is_free_agent() -> Logical;
                omp_ancestor_is_free_agent(level: Int) -> Logical;
                omp_fulfill_event(event: Event);
                omp_get_num_teams() -> Int;
                omp_get_team_num() -> Int;
                omp_set_num_teams(num_teams: Int);
                omp_get_max_teams() -> Int;
                omp_set_teams_thread_limit(thread_limit: Int);
                omp_get_teams_thread_limit() -> Int;
                omp_pause_resource(kind: PauseKind, device_num: Int) -> Int;
                omp_pause_resource_all(kind: PauseKind) -> Int;
                omp_display_env(verbose: Logical);
                omp_get_wtime() -> Double;
                omp_get_wtick() -> Double;

                omp_get_proc_bind() -> Bind;
                omp_get_num_places() -> Int;
                omp_get_place_num_procs(place_num: Int) -> Int;
                omp_get_place_proc_ids(place_num: Int, ids: IntsOut);
                omp_get_place_num() -> Int;
                omp_get_partition_num_places() -> Int;
                omp_get_partition_place_nums(place_nums: IntsOut);

                omp_init_lock(svar: LockRef);
                omp_init_lock_with_hint(svar: LockRef, hint: Hint);
                omp_destroy_lock(svar: LockRef);
                omp_set_lock(svar: LockRef);
                omp_unset_lock(svar: LockRef);
                omp_test_lock(svar: LockRef) -> Logical;
                omp_init_nest_lock(nvar: NestLockRef);
                omp_init_nest_lock_with_hint(nvar: NestLockRef, hint: Hint);
                omp_destroy_nest_lock(nvar: NestLockRef);
                omp_set_nest_lock(nvar: NestLockRef);
                omp_unset_nest_lock(nvar: NestLockRef);
                omp_test_nest_lock(nvar: NestLockRef) -> Int;

                omp_set_default_device(device_num: Int);
                omp_get_default_device() -> Int;
                omp_get_num_devices() -> Int;
                omp_get_device_num() -> Int;
                omp_get_initial_device() -> Int;
                omp_is_initial_device() -> Logical;
                omp_get_max_progress_width(device_num: Int) -> Int;
                omp_get_device_num_teams(device_num: Int) -> Int;
                omp_set_device_num_teams(num_teams: Int, device_num: Int);
                omp_get_device_teams_thread_limit(device_num: Int) -> Int;
                omp_set_device_teams_thread_limit(thread_limit: Int, device_num: Int);
                omp_get_supported_active_team_dims(device: Int, is_native: Logical) -> Int;
                omp_get_supported_active_league_dims(device: Int, is_native: Logical) -> Int;

                omp_init_allocator(memspace: Memspace, ntraits: Int, traits: Traits) -> Allocator;
                omp_destroy_allocator(allocator: Allocator);
                omp_set_default_allocator(allocator: Allocator);
                omp_get_default_allocator() -> Allocator;
                omp_destroy_mempartitioner(partitioner: PartitionerRef);

                kmp_set_stacksize(bytes: Int);
                kmp_get_stacksize() -> Int;
                kmp_set_stacksize_s(bytes: Size);
                kmp_get_stacksize_s() -> Size;
                kmp_set_blocktime(milliseconds: Int);
                kmp_get_blocktime() -> Int;
                kmp_set_library(mode: Int);
                kmp_get_library() -> Int;
                kmp_set_library_serial();
                kmp_set_library_turnaround();
                kmp_set_library_throughput();
                kmp_set_disp_num_buffers(count: Int);
                kmp_set_warnings_on();
                kmp_set_warnings_off();
                kmp_get_num_known_threads() -> Int;
                kmp_get_cancellation_status(kind: Int) -> Logical;
                kmp_get_affinity_max_proc() -> Int;
                kmp_create_affinity_mask(mask: MaskRef);
                kmp_destroy_affinity_mask(mask: MaskRef);
                kmp_set_affinity(mask: MaskRef) -> Int;
                kmp_get_affinity(mask: MaskRef) -> Int;
                kmp_set_affinity_mask_proc(cpu: Int, mask: MaskRef) -> Int;
                kmp_unset_affinity_mask_proc(cpu: Int, mask: MaskRef) -> Int;
                kmp_get_affinity_mask_proc(cpu: Int, mask: MaskRef) -> Int;
                kmp_set_thread_affinity_mask_initial() -> Int;
            }
            by_value {
                omp_get_device_memspace(dev: Int, memspace: Memspace) -> Memspace;
                omp_get_device_and_host_memspace(dev: Int, memspace: Memspace) -> Memspace;
                omp_get_devices_memspace(ndevs: Int, devs: Ints, memspace: Memspace) -> Memspace;
                omp_get_devices_and_host_memspace(ndevs: Int, devs: Ints, memspace: Memspace) -> Memspace;
                omp_get_devices_all_memspace(memspace: Memspace) -> Memspace;
                omp_get_device_allocator(dev: Int, memspace: Memspace) -> Allocator;
                omp_get_device_and_host_allocator(dev: Int, memspace: Memspace) -> Allocator;
                omp_get_devices_allocator(ndevs: Int, devs: Ints, memspace: Memspace) -> Allocator;
                omp_get_devices_and_host_allocator(ndevs: Int, devs: Ints, memspace: Memspace) -> Allocator;
                omp_get_devices_all_allocator(memspace: Memspace) -> Allocator;
                omp_get_memspace_num_resources(memspace: Memspace) -> Int;
                omp_get_memspace_pagesize(memspace: Memspace) -> Size;
                omp_get_submemspace(memspace: Memspace, num_resources: Int, resources: Ints) -> Memspace;
                omp_get_num_interop_properties(interop: Interop) -> Int;
                omp_get_interop_int(interop: Interop, property_id: Property, ret_code: ResultOut) -> IntPtr;
                omp_get_interop_ptr(interop: Interop, property_id: Property, ret_code: ResultOut) -> Pointer;
            }
            c {
                omp_control_tool(command: Int, modifier: Int, argument: Pointer) -> Int;

                omp_alloc(size: Size, allocator: Allocator) -> Pointer;
                omp_aligned_alloc(alignment: Size, size: Size, allocator: Allocator) -> Pointer;
                omp_calloc(nmemb: Size, size: Size, allocator: Allocator) -> Pointer;
                omp_aligned_calloc(alignment: Size, nmemb: Size, size: Size, allocator: Allocator) -> Pointer;
                omp_realloc(ptr: Pointer, size: Size, allocator: Allocator, free_allocator: Allocator) -> Pointer;
                omp_free(ptr: Pointer, allocator: Allocator);
                omp_init_mempartition(partition: PartitionOut, nparts: Size, user_data: ConstPointer);
                omp_destroy_mempartition(partition: PartitionRef);
                omp_mempartition_set_part(partition: PartitionOut, part: Size, resource: Int, size: Size) -> Int;
                omp_mempartition_get_user_data(partition: PartitionRef) -> Pointer;

                omp_get_num_threads_dim(dimension: Int) -> Int;
                omp_get_thread_num_dim(dimension: Int) -> Int;
                omp_get_thread_limit_dim(dimension: Int) -> Int;
                omp_get_num_teams_dim(dimension: Int) -> Int;
                omp_get_team_num_dim(dimension: Int) -> Int;
                omp_get_supported_teams_dim(device: Int, dimension: Int) -> Int;
                omp_get_supported_threads_dim(device: Int, dimension: Int) -> Int;
                omp_get_device_distances(count: Int, devices: Ints, distances: IntsOut);
                omp_get_gprivate_limit(device: Int, access: Access) -> Size;

                omp_target_alloc(size: Size, device_num: Int) -> Pointer;
                omp_target_free(device_ptr: Pointer, device_num: Int);
                omp_target_is_present(ptr: ConstPointer, device_num: Int) -> Int;
                omp_target_is_accessible(ptr: ConstPointer, size: Size, device_num: Int) -> Int;
                omp_get_mapped_ptr(ptr: ConstPointer, device_num: Int) -> Pointer;
                omp_target_associate_ptr(
                    host_ptr: ConstPointer, device_ptr: ConstPointer, size: Size, device_offset: Size,
                    device_num: Int) -> Int;
                omp_target_disassociate_ptr(ptr: ConstPointer, device_num: Int) -> Int;
                omp_target_memset(ptr: Pointer, val: Int, count: Size, device_num: Int) -> Pointer;
                omp_target_memset_async(
                    ptr: Pointer, val: Int, count: Size, device_num: Int, depobj_count: Int,
                    depobj_list: Depends) -> Pointer;
                omp_target_memcpy(
                    dst: Pointer, src: ConstPointer, length: Size, dst_offset: Size, src_offset: Size,
                    dst_device_num: Int, src_device_num: Int) -> Int;
                omp_target_memcpy_async(
                    dst: Pointer, src: ConstPointer, length: Size, dst_offset: Size, src_offset: Size,
                    dst_device_num: Int, src_device_num: Int, depobj_count: Int, depobj_list: Depends) -> Int;
                omp_target_memcpy_rect(
                    dst: Pointer, src: ConstPointer, element_size: Size, num_dims: Int, volume: Sizes,
                    dst_offsets: Sizes, src_offsets: Sizes, dst_dimensions: Sizes, src_dimensions: Sizes,
                    dst_device_num: Int, src_device_num: Int) -> Int;
                omp_target_memcpy_rect_async(
                    dst: Pointer, src: ConstPointer, element_size: Size, num_dims: Int, volume: Sizes,
                    dst_offsets: Sizes, src_offsets: Sizes, dst_dimensions: Sizes, src_dimensions: Sizes,
                    dst_device_num: Int, src_device_num: Int, depobj_count: Int, depobj_list: Depends) -> Int;

                kmp_malloc(size: Size) -> Pointer;
                kmp_aligned_malloc(size: Size, alignment: Size) -> Pointer;
                kmp_calloc(count: Size, size: Size) -> Pointer;
                kmp_realloc(block: Pointer, size: Size) -> Pointer;
                kmp_free(block: Pointer);
            }
            text {
                omp_set_affinity_format(format: Text);
                omp_get_affinity_format(buffer: Buffer, size: Size) -> Size;
                omp_display_affinity(format: Text);
                omp_capture_affinity(buffer: Buffer, size: Size, format: Text) -> Size;
                omp_get_device_from_uid(uid: Text) -> Int;
                omp_get_uid_from_device(device_num: Int) -> Text;
                omp_get_interop_str(interop: Interop, property_id: Property, ret_code: ResultOut) -> Text;
                omp_get_interop_name(interop: Interop, property_id: Property) -> Text;
                omp_get_interop_type_desc(interop: Interop, property_id: Property) -> Text;
                omp_get_interop_rc_desc(interop: Interop, ret_code: Int) -> Text;
                omp_init_mempartitioner(
                    partitioner: PartitionerOut, lifetime: Lifetime, compute_proc: ComputeProcedure,
                    release_proc: ReleaseProcedure);
                kmp_set_defaults(settings: Text);
            }
        }
    };
}
