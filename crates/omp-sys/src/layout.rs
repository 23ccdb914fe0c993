//! What a debugger may read of a stopped runtime.
//!
//! The runtime exports one [`Layout`] under the name [`LAYOUT_SYMBOL`] and its root record under [`ROOT_SYMBOL`].
//! All else is found from those two.

use core::ffi::CStr;

pub const LAYOUT_SYMBOL: &CStr = c"ferromp_debug_layout";
pub const ROOT_SYMBOL: &CStr = c"ferromp_debug_root";

/// Changes whenever [`Field`] or the meaning of a field does.
pub const VERSION: u32 = 3;

/// The length of the ring at [`Field::MemberQueueSlots`].
pub const QUEUE_SLOTS: usize = 512;

/// A private bit of [`Field::TaskFlags`].
pub const TASK_HAS_NODE: u32 = 1 << 17;

/// Where a field lies in its record, in bytes.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Extent {
    pub offset: u32,
    pub size: u32,
}

#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Layout {
    pub version: u32,
    pub count: u32,
    /// Indexed by [`Field`].
    pub fields: [Extent; Field::COUNT],
}

/// A field of the root, a thread, a team, a member of a team, or a task. The root holds only pointers: for its fields
/// the offset is that of the pointer, and the size that of the variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    /// The newest thread record.
    RootThreads,
    RootCancellation,
    RootMaxTaskPriority,
    RootStackSize,
    RootDebug,
    RootTool,
    RootDisplayAffinity,
    /// A C string.
    RootAffinityFormat,
    /// 0 when unset, 1 for active, 2 for passive.
    RootWaitPolicy,
    /// 0 for default, 1 for disabled, 2 for mandatory.
    RootOffload,
    RootTeams,
    RootTeamsThreadLimit,
    RootSpinMicros,
    RootThrottledSpinMicros,
    RootProcessors,
    RootManagedThreads,
    /// A C string of `NAME=value` lines: the initial settings.
    RootOtherSettings,

    ThreadNext,
    /// The number that a lock word holds while this thread owns the lock.
    ThreadId,
    /// 0 in a record that no thread uses.
    ThreadKernelId,
    ThreadPthread,
    ThreadTask,
    /// The innermost of the tasks that run on top of `ThreadTask` without a record, or null.
    ThreadBare,
    /// An `ompt_state_t`; `ompt_state_undefined` while the thread works.
    ThreadWaitState,
    /// The address of the lock word, team or task that the thread waits on.
    ThreadWaitId,
    ThreadWaitReturnAddress,
    ThreadToolData,

    /// An array of pointers to members.
    TeamMembers,
    TeamSize,
    TeamLevel,
    TeamActiveLevel,
    /// The task that met the construct; null for the region around the whole program.
    TeamParentTask,
    TeamReturnAddress,
    /// The number of the region that the team runs; 0 between regions.
    TeamRunning,
    TeamToolData,
    /// An array of pointers to the detached tasks that have run and wait for their event.
    TeamUnfulfilledTasks,
    TeamUnfulfilledCount,

    MemberTask,
    MemberTeam,
    MemberThread,
    MemberNumber,
    MemberAllocator,
    /// The region that the member last entered, to compare with `TeamRunning`.
    MemberRegion,
    /// Rises by one with each barrier that the member has left.
    MemberPhase,
    MemberQueueHead,
    MemberQueueTail,
    /// Points to a ring of pointers to tasks. The head and tail count round it.
    MemberQueueSlots,
    /// How many tasks that are ready it keeps outside its queue.
    MemberRankedCount,

    /// A node is a task's place in the graph of dependences.
    NodeTask,
    /// The list of the edges to its successors; 1 once its task has completed.
    NodeFirstEdge,
    EdgeNode,
    EdgeNext,

    BareFunction,
    /// The next bare task outwards, or null.
    BareOuter,
    BareFlags,

    TaskFunction,
    TaskParent,
    /// The task that the thread left to run this one.
    TaskInterrupted,
    TaskMember,
    /// An `ompt_task_flag_t`, with private bits where that type has none.
    TaskFlags,
    /// The innermost taskgroup, or null.
    TaskGroup,
    /// Valid only with [`TASK_HAS_NODE`].
    TaskNode,
    TaskToolData,
    TaskExitFrame,
    TaskEnterFrame,
    TaskThreads,
    TaskDynamic,
    TaskMaxActiveLevels,
    TaskThreadLimit,
    /// An `omp_sched_t`; 0 when unset.
    TaskSchedule,
    TaskChunk,
    TaskBind,
    TaskDefaultDevice,
}

impl Field {
    pub const COUNT: usize = Field::TaskDefaultDevice as usize + 1;
}
