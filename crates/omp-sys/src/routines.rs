//! The one table of API routines.

/// Calls `$receiver!` with every `omp_*` and `kmp_*` routine.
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
                omp_set_num_threads(count: Int);
                omp_get_num_threads() -> Int;
                omp_get_max_threads() -> Int;
                omp_get_thread_num() -> Int;
                omp_get_num_procs() -> Int;
                omp_in_parallel() -> Logical;
                omp_set_dynamic(enabled: Logical);
                omp_get_dynamic() -> Logical;
                omp_set_nested(enabled: Logical);
                omp_get_nested() -> Logical;
                omp_get_cancellation() -> Logical;
                omp_set_schedule(kind: Sched, chunk: Int);
                omp_get_schedule(kind: SchedOut, chunk: IntOut);
                omp_get_thread_limit() -> Int;
                omp_get_supported_active_levels() -> Int;
                omp_set_max_active_levels(levels: Int);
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
                omp_set_num_teams(count: Int);
                omp_get_max_teams() -> Int;
                omp_set_teams_thread_limit(limit: Int);
                omp_get_teams_thread_limit() -> Int;
                omp_pause_resource(kind: PauseKind, device: Int) -> Int;
                omp_pause_resource_all(kind: PauseKind) -> Int;
                omp_display_env(verbose: Logical);
                omp_get_wtime() -> Double;
                omp_get_wtick() -> Double;

                omp_get_proc_bind() -> Bind;
                omp_get_num_places() -> Int;
                omp_get_place_num_procs(place: Int) -> Int;
                omp_get_place_proc_ids(place: Int, ids: IntsOut);
                omp_get_place_num() -> Int;
                omp_get_partition_num_places() -> Int;
                omp_get_partition_place_nums(places: IntsOut);

                omp_init_lock(lock: LockRef);
                omp_init_lock_with_hint(lock: LockRef, hint: Hint);
                omp_destroy_lock(lock: LockRef);
                omp_set_lock(lock: LockRef);
                omp_unset_lock(lock: LockRef);
                omp_test_lock(lock: LockRef) -> Logical;
                omp_init_nest_lock(lock: NestLockRef);
                omp_init_nest_lock_with_hint(lock: NestLockRef, hint: Hint);
                omp_destroy_nest_lock(lock: NestLockRef);
                omp_set_nest_lock(lock: NestLockRef);
                omp_unset_nest_lock(lock: NestLockRef);
                omp_test_nest_lock(lock: NestLockRef) -> Int;

                omp_set_default_device(device: Int);
                omp_get_default_device() -> Int;
                omp_get_num_devices() -> Int;
                omp_get_device_num() -> Int;
                omp_get_initial_device() -> Int;
                omp_is_initial_device() -> Logical;
                omp_get_max_progress_width(device: Int) -> Int;
                omp_get_device_num_teams(device: Int) -> Int;
                omp_set_device_num_teams(count: Int, device: Int);
                omp_get_device_teams_thread_limit(device: Int) -> Int;
                omp_set_device_teams_thread_limit(limit: Int, device: Int);
                omp_get_supported_active_team_dims(device: Int, is_native: Logical) -> Int;
                omp_get_supported_active_league_dims(device: Int, is_native: Logical) -> Int;

                omp_init_allocator(space: Memspace, count: Int, traits: Traits) -> Allocator;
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
                omp_get_device_memspace(device: Int, space: Memspace) -> Memspace;
                omp_get_device_and_host_memspace(device: Int, space: Memspace) -> Memspace;
                omp_get_devices_memspace(count: Int, devices: Ints, space: Memspace) -> Memspace;
                omp_get_devices_and_host_memspace(count: Int, devices: Ints, space: Memspace) -> Memspace;
                omp_get_devices_all_memspace(space: Memspace) -> Memspace;
                omp_get_device_allocator(device: Int, space: Memspace) -> Allocator;
                omp_get_device_and_host_allocator(device: Int, space: Memspace) -> Allocator;
                omp_get_devices_allocator(count: Int, devices: Ints, space: Memspace) -> Allocator;
                omp_get_devices_and_host_allocator(count: Int, devices: Ints, space: Memspace) -> Allocator;
                omp_get_devices_all_allocator(space: Memspace) -> Allocator;
                omp_get_memspace_num_resources(space: Memspace) -> Int;
                omp_get_memspace_pagesize(space: Memspace) -> Size;
                omp_get_submemspace(space: Memspace, count: Int, resources: Ints) -> Memspace;
                omp_get_num_interop_properties(interop: Interop) -> Int;
                omp_get_interop_int(interop: Interop, property: Property, result: ResultOut) -> IntPtr;
                omp_get_interop_ptr(interop: Interop, property: Property, result: ResultOut) -> Pointer;
            }
            c {
                omp_control_tool(command: Int, modifier: Int, argument: Pointer) -> Int;

                omp_alloc(size: Size, allocator: Allocator) -> Pointer;
                omp_aligned_alloc(alignment: Size, size: Size, allocator: Allocator) -> Pointer;
                omp_calloc(count: Size, size: Size, allocator: Allocator) -> Pointer;
                omp_aligned_calloc(alignment: Size, count: Size, size: Size, allocator: Allocator) -> Pointer;
                omp_realloc(block: Pointer, size: Size, allocator: Allocator, old_allocator: Allocator) -> Pointer;
                omp_free(block: Pointer, allocator: Allocator);
                omp_init_mempartition(partition: PartitionOut, parts: Size, user_data: ConstPointer);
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

                omp_target_alloc(size: Size, device: Int) -> Pointer;
                omp_target_free(block: Pointer, device: Int);
                omp_target_is_present(address: ConstPointer, device: Int) -> Int;
                omp_target_is_accessible(address: ConstPointer, size: Size, device: Int) -> Int;
                omp_get_mapped_ptr(address: ConstPointer, device: Int) -> Pointer;
                omp_target_associate_ptr(
                    host: ConstPointer, mapped: ConstPointer, size: Size, offset: Size, device: Int) -> Int;
                omp_target_disassociate_ptr(host: ConstPointer, device: Int) -> Int;
                omp_target_memset(to: Pointer, byte: Int, size: Size, device: Int) -> Pointer;
                omp_target_memset_async(
                    to: Pointer, byte: Int, size: Size, device: Int, count: Int, objects: Depends) -> Pointer;
                omp_target_memcpy(
                    to: Pointer, from: ConstPointer, size: Size, to_offset: Size, from_offset: Size,
                    to_device: Int, from_device: Int) -> Int;
                omp_target_memcpy_async(
                    to: Pointer, from: ConstPointer, size: Size, to_offset: Size, from_offset: Size,
                    to_device: Int, from_device: Int, count: Int, objects: Depends) -> Int;
                omp_target_memcpy_rect(
                    to: Pointer, from: ConstPointer, element: Size, rank: Int, volume: Sizes,
                    to_offsets: Sizes, from_offsets: Sizes, to_shape: Sizes, from_shape: Sizes,
                    to_device: Int, from_device: Int) -> Int;
                omp_target_memcpy_rect_async(
                    to: Pointer, from: ConstPointer, element: Size, rank: Int, volume: Sizes,
                    to_offsets: Sizes, from_offsets: Sizes, to_shape: Sizes, from_shape: Sizes,
                    to_device: Int, from_device: Int, count: Int, objects: Depends) -> Int;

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
                omp_get_uid_from_device(device: Int) -> Text;
                omp_get_interop_str(interop: Interop, property: Property, result: ResultOut) -> Text;
                omp_get_interop_name(interop: Interop, property: Property) -> Text;
                omp_get_interop_type_desc(interop: Interop, property: Property) -> Text;
                omp_get_interop_rc_desc(interop: Interop, result: Int) -> Text;
                omp_init_mempartitioner(
                    partitioner: PartitionerOut, lifetime: Lifetime, compute: ComputeProcedure,
                    release: ReleaseProcedure);
                kmp_set_defaults(settings: Text);
            }
        }
    };
}
