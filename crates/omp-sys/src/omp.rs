//! `omp.h`.

/// The bit of `omp_sched_t` that carries the monotonic modifier.
pub const SCHEDULE_MONOTONIC: u32 = 0x8000_0000;

/// `omp_atv_default`
pub const TRAIT_DEFAULT: usize = usize::MAX;

/// `omp_alloctrait_t`
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct AllocatorTrait {
    pub key: i32,
    pub value: usize,
}

c_constants! {
    enum ScheduleKind as omp_sched_t {
        Static omp_sched_static = 1,
        Dynamic omp_sched_dynamic = 2,
        Guided omp_sched_guided = 3,
        Auto omp_sched_auto = 4,
    }
    enum ProcBind as omp_proc_bind_t {
        False omp_proc_bind_false = 0,
        True omp_proc_bind_true = 1,
        Primary omp_proc_bind_primary = 2,
        Close omp_proc_bind_close = 3,
        Spread omp_proc_bind_spread = 4,
    }
    enum Pause as omp_pause_resource_t {
        Soft omp_pause_soft = 1,
        Hard omp_pause_hard = 2,
        StopTool omp_pause_stop_tool = 3,
    }
    enum ControlResult as omp_control_tool_result_t {
        Notool omp_control_tool_notool = -2,
        Nocallback omp_control_tool_nocallback = -1,
        Success omp_control_tool_success = 0,
        Ignored omp_control_tool_ignored = 1,
    }
    enum TraitKey as omp_alloctrait_key_t {
        SyncHint omp_atk_sync_hint = 1,
        Alignment omp_atk_alignment = 2,
        Access omp_atk_access = 3,
        PoolSize omp_atk_pool_size = 4,
        Fallback omp_atk_fallback = 5,
        FbData omp_atk_fb_data = 6,
        Pinned omp_atk_pinned = 7,
        Partition omp_atk_partition = 8,
        PinDevice omp_atk_pin_device = 9,
        PreferredDevice omp_atk_preferred_device = 10,
        DeviceAccess omp_atk_device_access = 11,
        TargetAccess omp_atk_target_access = 12,
        AtomicScope omp_atk_atomic_scope = 13,
        PartSize omp_atk_part_size = 14,
        Partitioner omp_atk_partitioner = 15,
        PartitionerArg omp_atk_partitioner_arg = 16,
    }
    enum TraitValue as omp_alloctrait_value_t {
        False omp_atv_false = 0,
        True omp_atv_true = 1,
        Contended omp_atv_contended = 3,
        Uncontended omp_atv_uncontended = 4,
        Serialized omp_atv_serialized = 5,
        Private omp_atv_private = 6,
        Device omp_atv_device = 7,
        Thread omp_atv_thread = 8,
        Pteam omp_atv_pteam = 9,
        Cgroup omp_atv_cgroup = 10,
        DefaultMemFb omp_atv_default_mem_fb = 11,
        NullFb omp_atv_null_fb = 12,
        AbortFb omp_atv_abort_fb = 13,
        AllocatorFb omp_atv_allocator_fb = 14,
        Environment omp_atv_environment = 15,
        Nearest omp_atv_nearest = 16,
        Blocked omp_atv_blocked = 17,
        Interleaved omp_atv_interleaved = 18,
        All omp_atv_all = 19,
        Single omp_atv_single = 20,
        Multiple omp_atv_multiple = 21,
        Memspace omp_atv_memspace = 22,
        ByPartitioner omp_atv_partitioner = 23,
    }
    enum PredefinedAllocator as omp_allocator_handle_t {
        Null omp_null_allocator = 0,
        Default omp_default_mem_alloc = 1,
        LargeCap omp_large_cap_mem_alloc = 2,
        Const omp_const_mem_alloc = 3,
        HighBw omp_high_bw_mem_alloc = 4,
        LowLat omp_low_lat_mem_alloc = 5,
        Cgroup omp_cgroup_mem_alloc = 6,
        Pteam omp_pteam_mem_alloc = 7,
        Thread omp_thread_mem_alloc = 8,
    }
    enum MemorySpace as omp_memspace_handle_t {
        Default omp_default_mem_space = 99,
        LargeCap omp_large_cap_mem_space = 1,
        Const omp_const_mem_space = 2,
        HighBw omp_high_bw_mem_space = 3,
        LowLat omp_low_lat_mem_space = 4,
    }
    enum InteropResult as omp_interop_rc_t {
        Other omp_irc_other = -6,
        TypeStr omp_irc_type_str = -5,
        TypePtr omp_irc_type_ptr = -4,
        TypeInt omp_irc_type_int = -3,
        OutOfRange omp_irc_out_of_range = -2,
        Empty omp_irc_empty = -1,
        Success omp_irc_success = 0,
        NoValue omp_irc_no_value = 1,
    }
    enum InteropProperty as omp_interop_property_t {
        Targetsync omp_ipr_targetsync = -9,
        DeviceContext omp_ipr_device_context = -8,
        Device omp_ipr_device = -7,
        Platform omp_ipr_platform = -6,
        DeviceNum omp_ipr_device_num = -5,
        VendorName omp_ipr_vendor_name = -4,
        Vendor omp_ipr_vendor = -3,
        FrName omp_ipr_fr_name = -2,
        FrId omp_ipr_fr_id = -1,
    }
    plain omp_interop_fr_t {
        omp_ifr_cuda = 1,
        omp_ifr_cuda_driver = 2,
        omp_ifr_opencl = 3,
        omp_ifr_sycl = 4,
        omp_ifr_hip = 5,
        omp_ifr_level_zero = 6,
        omp_ifr_hsa = 7,
    }
    plain omp_mempartitioner_lifetime_t {
        omp_static_mempartition = 1,
        omp_allocator_mempartition = 2,
        omp_dynamic_mempartition = 3,
    }
    plain omp_impex_t {
        omp_not_impex = 0,
        omp_import = 1,
        omp_export = 2,
        omp_impex = 3,
    }
    plain omp_access_t {
        omp_access_cgroup = 0,
        omp_access_pteam = 1,
    }
    plain omp_control_tool_t {
        omp_control_tool_start = 1,
        omp_control_tool_pause = 2,
        omp_control_tool_flush = 3,
        omp_control_tool_end = 4,
    }
    plain omp_sync_hint_t {
        omp_sync_hint_none = 0,
        omp_sync_hint_uncontended = 1,
        omp_sync_hint_contended = 2,
        omp_sync_hint_nonspeculative = 4,
        omp_sync_hint_speculative = 8,
        omp_lock_hint_none = 0,
        omp_lock_hint_uncontended = 1,
        omp_lock_hint_contended = 2,
        omp_lock_hint_nonspeculative = 4,
        omp_lock_hint_speculative = 8,
    }
}

/// `omp_initial_device`
pub const INITIAL_DEVICE: i32 = -1;
/// The host's unique identifier, in libgomp too.
pub const HOST_UID: &core::ffi::CStr = c"OMP_INITIAL_DEVICE";
/// `omp_invalid_device`, in gcc's header, and in the runtime's control variables.
pub const INVALID_DEVICE: i32 = -4;

impl MemorySpace {
    /// The predefined allocator of this space that has no traits.
    pub const fn allocator(self) -> PredefinedAllocator {
        match self {
            Self::Default => PredefinedAllocator::Default,
            Self::LargeCap => PredefinedAllocator::LargeCap,
            Self::Const => PredefinedAllocator::Const,
            Self::HighBw => PredefinedAllocator::HighBw,
            Self::LowLat => PredefinedAllocator::LowLat,
        }
    }
}
