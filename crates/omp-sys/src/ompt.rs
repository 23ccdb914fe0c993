//! The tool half of `omp-tools.h`.

use core::cell::Cell;
use core::ffi::{c_char, c_int, c_void};

/// `ompt_data_t`: a word that belongs to the tool.
pub type Data = Cell<u64>;

/// `ompt_frame_t`: where a task's own code begins and ends on the stack.
#[derive(Clone, Debug, Default)]
#[repr(C)]
pub struct Frame {
    pub exit: Cell<usize>,
    pub enter: Cell<usize>,
    pub exit_flags: Cell<FrameFlags>,
    pub enter_flags: Cell<FrameFlags>,
}

/// `ompt_dependence_t`
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Dependence {
    pub variable: u64,
    pub kind: DependenceKind,
}

/// `ompt_dispatch_chunk_t`
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct DispatchChunk {
    pub start: u64,
    pub iterations: u64,
}

/// `ompt_function_lookup_t`
pub type Lookup = unsafe extern "C" fn(name: *const c_char) -> *const c_void;

/// The type of `ompt_start_tool`.
pub type StartTool = unsafe extern "C" fn(omp_version: u32, runtime_version: *const c_char) -> *mut StartToolResult;

/// `ompt_start_tool_result_t`
#[repr(C)]
pub struct StartToolResult {
    pub initialize: Option<unsafe extern "C" fn(lookup: Lookup, initial_device: c_int, data: *mut Data) -> c_int>,
    pub finalize: Option<unsafe extern "C" fn(data: *mut Data)>,
    pub data: Data,
}

c_constants! {
    enum Callback as ompt_callbacks_t {
        ThreadBegin ompt_callback_thread_begin = 1,
        ThreadEnd ompt_callback_thread_end = 2,
        ParallelBegin ompt_callback_parallel_begin = 3,
        ParallelEnd ompt_callback_parallel_end = 4,
        TaskCreate ompt_callback_task_create = 5,
        TaskSchedule ompt_callback_task_schedule = 6,
        ImplicitTask ompt_callback_implicit_task = 7,
        Target ompt_callback_target = 8,
        TargetDataOp ompt_callback_target_data_op = 9,
        TargetSubmit ompt_callback_target_submit = 10,
        ControlTool ompt_callback_control_tool = 11,
        DeviceInitialize ompt_callback_device_initialize = 12,
        DeviceFinalize ompt_callback_device_finalize = 13,
        DeviceLoad ompt_callback_device_load = 14,
        DeviceUnload ompt_callback_device_unload = 15,
        SyncRegionWait ompt_callback_sync_region_wait = 16,
        MutexReleased ompt_callback_mutex_released = 17,
        Dependences ompt_callback_dependences = 18,
        TaskDependence ompt_callback_task_dependence = 19,
        Work ompt_callback_work = 20,
        Masked ompt_callback_masked = 21,
        TargetMap ompt_callback_target_map = 22,
        SyncRegion ompt_callback_sync_region = 23,
        LockInit ompt_callback_lock_init = 24,
        LockDestroy ompt_callback_lock_destroy = 25,
        MutexAcquire ompt_callback_mutex_acquire = 26,
        MutexAcquired ompt_callback_mutex_acquired = 27,
        NestLock ompt_callback_nest_lock = 28,
        Flush ompt_callback_flush = 29,
        Cancel ompt_callback_cancel = 30,
        Reduction ompt_callback_reduction = 31,
        Dispatch ompt_callback_dispatch = 32,
        TargetEmi ompt_callback_target_emi = 33,
        TargetDataOpEmi ompt_callback_target_data_op_emi = 34,
        TargetSubmitEmi ompt_callback_target_submit_emi = 35,
        TargetMapEmi ompt_callback_target_map_emi = 36,
        Error ompt_callback_error = 37,
    }
    enum SetResult as ompt_set_result_t {
        Error ompt_set_error = 0,
        Never ompt_set_never = 1,
        Impossible ompt_set_impossible = 2,
        Sometimes ompt_set_sometimes = 3,
        SometimesPaired ompt_set_sometimes_paired = 4,
        Always ompt_set_always = 5,
    }
    enum ThreadKind as ompt_thread_t {
        Initial ompt_thread_initial = 1,
        Worker ompt_thread_worker = 2,
        Other ompt_thread_other = 3,
        Unknown ompt_thread_unknown = 4,
    }
    enum Endpoint as ompt_scope_endpoint_t {
        Begin ompt_scope_begin = 1,
        End ompt_scope_end = 2,
        Beginend ompt_scope_beginend = 3,
    }
    enum Dispatch as ompt_dispatch_t {
        Iteration ompt_dispatch_iteration = 1,
        Section ompt_dispatch_section = 2,
        WsLoopChunk ompt_dispatch_ws_loop_chunk = 3,
        TaskloopChunk ompt_dispatch_taskloop_chunk = 4,
        DistributeChunk ompt_dispatch_distribute_chunk = 5,
    }
    enum SyncKind as ompt_sync_region_t {
        Barrier ompt_sync_region_barrier = 1,
        BarrierImplicit ompt_sync_region_barrier_implicit = 2,
        BarrierExplicit ompt_sync_region_barrier_explicit = 3,
        BarrierImplementation ompt_sync_region_barrier_implementation = 4,
        Taskwait ompt_sync_region_taskwait = 5,
        Taskgroup ompt_sync_region_taskgroup = 6,
        Reduction ompt_sync_region_reduction = 7,
        BarrierImplicitWorkshare ompt_sync_region_barrier_implicit_workshare = 8,
        BarrierImplicitParallel ompt_sync_region_barrier_implicit_parallel = 9,
        BarrierTeams ompt_sync_region_barrier_teams = 10,
    }
    enum Work as ompt_work_t {
        Loop ompt_work_loop = 1,
        Sections ompt_work_sections = 2,
        SingleExecutor ompt_work_single_executor = 3,
        SingleOther ompt_work_single_other = 4,
        Workshare ompt_work_workshare = 5,
        Distribute ompt_work_distribute = 6,
        Taskloop ompt_work_taskloop = 7,
        Scope ompt_work_scope = 8,
        Workdistribute ompt_work_workdistribute = 9,
        LoopStatic ompt_work_loop_static = 10,
        LoopDynamic ompt_work_loop_dynamic = 11,
        LoopGuided ompt_work_loop_guided = 12,
        LoopOther ompt_work_loop_other = 13,
    }
    enum MutexKind as ompt_mutex_t {
        Lock ompt_mutex_lock = 1,
        TestLock ompt_mutex_test_lock = 2,
        NestLock ompt_mutex_nest_lock = 3,
        TestNestLock ompt_mutex_test_nest_lock = 4,
        Critical ompt_mutex_critical = 5,
        Atomic ompt_mutex_atomic = 6,
        Ordered ompt_mutex_ordered = 7,
    }
    enum TaskStatus as ompt_task_status_t {
        Complete ompt_task_complete = 1,
        Yield ompt_task_yield = 2,
        Cancel ompt_task_cancel = 3,
        Detach ompt_task_detach = 4,
        EarlyFulfill ompt_task_early_fulfill = 5,
        LateFulfill ompt_task_late_fulfill = 6,
        Switch ompt_task_switch = 7,
        TaskwaitComplete ompt_taskwait_complete = 8,
    }
    enum DependenceKind as ompt_dependence_type_t {
        In ompt_dependence_type_in = 1,
        Out ompt_dependence_type_out = 2,
        Inout ompt_dependence_type_inout = 3,
        Mutexinoutset ompt_dependence_type_mutexinoutset = 4,
        Source ompt_dependence_type_source = 5,
        Sink ompt_dependence_type_sink = 6,
        Inoutset ompt_dependence_type_inoutset = 7,
        OutAllMemory ompt_dependence_type_out_all_memory = 34,
        InoutAllMemory ompt_dependence_type_inout_all_memory = 35,
    }
    enum Severity as ompt_severity_t {
        Warning ompt_warning = 1,
        Fatal ompt_fatal = 2,
    }
    enum State as ompt_state_t {
        Undefined ompt_state_undefined = 0x102,
        WorkSerial ompt_state_work_serial = 0x000,
        WorkParallel ompt_state_work_parallel = 0x001,
        WorkReduction ompt_state_work_reduction = 0x002,
        WorkFreeAgent ompt_state_work_free_agent = 0x003,
        WorkInduction ompt_state_work_induction = 0x004,
        WaitBarrier ompt_state_wait_barrier = 0x010,
        WaitBarrierImplicitParallel ompt_state_wait_barrier_implicit_parallel = 0x011,
        WaitBarrierImplicitWorkshare ompt_state_wait_barrier_implicit_workshare = 0x012,
        WaitBarrierImplicit ompt_state_wait_barrier_implicit = 0x013,
        WaitBarrierExplicit ompt_state_wait_barrier_explicit = 0x014,
        WaitBarrierImplementation ompt_state_wait_barrier_implementation = 0x015,
        WaitBarrierTeams ompt_state_wait_barrier_teams = 0x016,
        WaitTaskwait ompt_state_wait_taskwait = 0x020,
        WaitTaskgroup ompt_state_wait_taskgroup = 0x021,
        WaitMutex ompt_state_wait_mutex = 0x040,
        WaitLock ompt_state_wait_lock = 0x041,
        WaitCritical ompt_state_wait_critical = 0x042,
        WaitAtomic ompt_state_wait_atomic = 0x043,
        WaitOrdered ompt_state_wait_ordered = 0x044,
        WaitTarget ompt_state_wait_target = 0x080,
        WaitTargetMap ompt_state_wait_target_map = 0x081,
        WaitTargetUpdate ompt_state_wait_target_update = 0x082,
        Idle ompt_state_idle = 0x100,
        Overhead ompt_state_overhead = 0x101,
    }
    flags TaskFlags as ompt_task_flag_t {
        INITIAL ompt_task_initial = 0x1,
        IMPLICIT ompt_task_implicit = 0x2,
        EXPLICIT ompt_task_explicit = 0x4,
        TARGET ompt_task_target = 0x8,
        TASKWAIT ompt_task_taskwait = 0x10,
        IMPORTING ompt_task_importing = 0x0200_0000,
        EXPORTING ompt_task_exporting = 0x0400_0000,
        UNDEFERRED ompt_task_undeferred = 0x0800_0000,
        UNTIED ompt_task_untied = 0x1000_0000,
        FINAL ompt_task_final = 0x2000_0000,
        MERGEABLE ompt_task_mergeable = 0x4000_0000,
        MERGED ompt_task_merged = 0x8000_0000,
    }
    flags ParallelFlags as ompt_parallel_flag_t {
        INVOKER_PROGRAM ompt_parallel_invoker_program = 0x1,
        INVOKER_RUNTIME ompt_parallel_invoker_runtime = 0x2,
        LEAGUE ompt_parallel_league = 0x4000_0000,
        TEAM ompt_parallel_team = 0x8000_0000,
    }
    flags CancelFlags as ompt_cancel_flag_t {
        PARALLEL ompt_cancel_parallel = 0x01,
        SECTIONS ompt_cancel_sections = 0x02,
        LOOP ompt_cancel_loop = 0x04,
        TASKGROUP ompt_cancel_taskgroup = 0x08,
        ACTIVATED ompt_cancel_activated = 0x10,
        DETECTED ompt_cancel_detected = 0x20,
        DISCARDED_TASK ompt_cancel_discarded_task = 0x40,
    }
    flags FrameFlags as ompt_frame_flag_t {
        RUNTIME ompt_frame_runtime = 0x00,
        APPLICATION ompt_frame_application = 0x01,
        CFA ompt_frame_cfa = 0x10,
        FRAMEPOINTER ompt_frame_framepointer = 0x20,
        STACKADDRESS ompt_frame_stackaddress = 0x30,
    }
    plain ompt_record_t {
        ompt_record_ompt = 1,
        ompt_record_native = 2,
        ompt_record_invalid = 3,
    }
    plain ompt_record_native_t {
        ompt_record_native_info = 1,
        ompt_record_native_event = 2,
    }
    plain ompt_target_t {
        ompt_target = 1,
        ompt_target_enter_data = 2,
        ompt_target_exit_data = 3,
        ompt_target_update = 4,
        ompt_target_nowait = 9,
        ompt_target_enter_data_nowait = 10,
        ompt_target_exit_data_nowait = 11,
        ompt_target_update_nowait = 12,
    }
    plain ompt_target_data_op_t {
        ompt_target_data_alloc = 1,
        ompt_target_data_transfer_to_device = 2,
        ompt_target_data_transfer_from_device = 3,
        ompt_target_data_delete = 4,
        ompt_target_data_associate = 5,
        ompt_target_data_disassociate = 6,
        ompt_target_data_transfer = 7,
        ompt_target_data_memset = 8,
        ompt_target_data_transfer_rect = 9,
        ompt_target_data_alloc_async = 17,
        ompt_target_data_transfer_to_device_async = 18,
        ompt_target_data_transfer_from_device_async = 19,
        ompt_target_data_delete_async = 20,
        ompt_target_data_transfer_async = 23,
        ompt_target_data_memset_async = 24,
        ompt_target_data_transfer_rect_async = 25,
    }
    plain ompt_target_map_flag_t {
        ompt_target_map_flag_to = 0x01,
        ompt_target_map_flag_from = 0x02,
        ompt_target_map_flag_alloc = 0x04,
        ompt_target_map_flag_release = 0x08,
        ompt_target_map_flag_delete = 0x10,
        ompt_target_map_flag_implicit = 0x20,
        ompt_target_map_flag_always = 0x40,
        ompt_target_map_flag_present = 0x80,
        ompt_target_map_flag_close = 0x100,
        ompt_target_map_flag_shared = 0x200,
    }
    plain ompt_native_mon_flag_t {
        ompt_native_data_motion_explicit = 0x01,
        ompt_native_data_motion_implicit = 0x02,
        ompt_native_kernel_invocation = 0x04,
        ompt_native_kernel_execution = 0x08,
        ompt_native_driver = 0x10,
        ompt_native_runtime = 0x20,
        ompt_native_overhead = 0x40,
        ompt_native_idleness = 0x80,
    }
}
