//! What a debugger reads: a table of offsets, and a root record of pointers to the process-wide state.

use crate::config::Icvs;
use crate::config::process::VARIABLES;
use crate::events::{HAS_TOOL, ToolTask, Wait};
use crate::sync::deque::ThiefEnd;
use crate::sync::ranked::Ranked;
use crate::sync::roster::Roster;
use crate::sync::successors::Edge;
use crate::task::{Bare, Flags, MemberTasks, Node, NodeRef, Queue, Scheduler, Task, TaskRef, TeamTasks, Unfulfilled};
use crate::team::{Lead, Member, Participant, Region, Team};
use crate::thread::{LIVE_THREADS, NEWEST_THREAD, Thread};
use crate::wait::{MemberWaits, TeamWaits, Waiter};
use memoffset::offset_of;
use omp_sys::layout::{Extent, Field, Layout, TASK_HAS_NODE, VERSION};
use ompt::Frame;

type Members = Roster<MemberWaits>;
type RankedTasks = Ranked<TaskRef>;
type NodeEdge = Edge<NodeRef>;

const _: () = assert!(Flags::HAS_NODE.bits() == TASK_HAS_NODE);

/// The address of each variable that a `Root` field names.
#[repr(transparent)]
pub struct Root<const COUNT: usize>([*const (); COUNT]);

// SAFETY: the runtime never reads through these.
unsafe impl<const COUNT: usize> Sync for Root<COUNT> {}

const fn size_of_field<Record, Value>(_: fn(&Record) -> &Value) -> u32 {
    size_of::<Value>() as u32
}

/// A root row names a variable. Any other is a path of fields through wrappers that add no offset, in which the last
/// field, or a given type, sets the size. No code reads the two statics, and `used` keeps them in a Rust program.
macro_rules! layout {
    (root { $($Variable:ident = $variable:expr;)* } $($Name:ident = $($Record:ident.$field:ident)=>+ $(as $Size:ty)?;)*) => {
        #[used]
        #[unsafe(export_name = "ferromp_debug_root")]
        pub static ROOT: Root<{ [$(Field::$Variable),*].len() }> = Root([$((&raw const $variable).cast()),*]);

        #[used]
        #[unsafe(export_name = "ferromp_debug_layout")]
        pub static LAYOUT: Layout = {
            let (mut fields, mut offset) = ([Extent { offset: 0, size: 0 }; Field::COUNT], 0);
            $(
                fields[Field::$Variable as usize] = Extent { offset, size: size_of_val(&$variable) as u32 };
                offset += size_of::<usize>() as u32;
            )*
            $(
                let sizes = [$(size_of_field(|record: &$Record| &record.$field),)+ $(size_of::<$Size>() as u32)?];
                fields[Field::$Name as usize] = Extent { offset: (0 $(+ offset_of!($Record, $field))+) as u32, size: sizes[sizes.len() - 1] };
            )*
            assert!(offset as usize / size_of::<usize>() + [$(Field::$Name),*].len() == Field::COUNT);
            Layout { version: VERSION, count: Field::COUNT as u32, fields }
        };
    };
}

layout! {
    root {
        RootThreads = NEWEST_THREAD;
        RootCancellation = VARIABLES.cancellation;
        RootMaxTaskPriority = VARIABLES.max_task_priority;
        RootStackSize = VARIABLES.stack_size;
        RootDebug = VARIABLES.debug;
        RootTool = HAS_TOOL;
        RootDisplayAffinity = VARIABLES.display_affinity;
        RootAffinityFormat = VARIABLES.affinity_format;
        RootWaitPolicy = VARIABLES.wait_policy;
        RootOffload = VARIABLES.offload;
        RootTeams = VARIABLES.teams;
        RootTeamsThreadLimit = VARIABLES.teams_thread_limit;
        RootSpinMicros = VARIABLES.spin_micros;
        RootThrottledSpinMicros = VARIABLES.throttled_spin_micros;
        RootProcessors = VARIABLES.cores;
        RootManagedThreads = LIVE_THREADS;
        RootOtherSettings = VARIABLES.initial_text;
    }
    ThreadNext = Thread.next;
    ThreadId = Thread.participant => Participant.tasks => Scheduler.id;
    ThreadKernelId = Thread.kernel_id;
    ThreadPthread = Thread.pthread;
    ThreadTask = Thread.participant => Participant.tasks => Scheduler.task;
    ThreadBare = Thread.participant => Participant.tasks => Scheduler.bare;
    ThreadWaitState = Thread.participant => Participant.tasks => Scheduler.waiter => Waiter.wait => Wait.state;
    ThreadWaitId = Thread.participant => Participant.tasks => Scheduler.waiter => Waiter.wait => Wait.id;
    ThreadWaitReturnAddress = Thread.participant => Participant.tasks => Scheduler.waiter => Waiter.wait => Wait.return_address;
    ThreadToolData = Thread.tool_data;
    TeamMembers = Team.tasks => TeamTasks.waits => TeamWaits.members => Members.current;
    TeamSize = Team.size;
    TeamLevel = Team.region => Region.level;
    TeamActiveLevel = Team.region => Region.active_level;
    TeamParentTask = Team.region => Region.parent;
    TeamReturnAddress = Team.lead => Lead.return_address;
    TeamRunning = Team.lead => Lead.running;
    TeamToolData = Team.tasks => TeamTasks.tool_data as u64;
    TeamUnfulfilledTasks = Team.tasks => TeamTasks.unfulfilled => Unfulfilled.first;
    TeamUnfulfilledCount = Team.tasks => TeamTasks.unfulfilled => Unfulfilled.count;
    MemberTask = Member.tasks => MemberTasks.implicit as ();
    MemberTeam = Member.team;
    MemberThread = Member.thread;
    MemberNumber = Member.tasks => MemberTasks.waits => MemberWaits.number;
    MemberAllocator = Member.allocator;
    MemberRegion = Member.region;
    MemberPhase = Member.tasks => MemberTasks.waits => MemberWaits.phase;
    MemberQueueHead = Member.tasks => MemberTasks.queue => Queue.thieves => ThiefEnd.head;
    MemberQueueTail = Member.tasks => MemberTasks.queue => Queue.tail as u32;
    MemberQueueSlots = Member.tasks => MemberTasks.queue => Queue.slots;
    MemberRankedCount = Member.tasks => MemberTasks.ranked => RankedTasks.length;
    NodeTask = Node.task;
    NodeFirstEdge = Node.successors;
    EdgeNode = NodeEdge.waiter;
    EdgeNext = NodeEdge.next;
    BareFunction = Bare.function;
    BareOuter = Bare.outer;
    BareFlags = Bare.flags;
    TaskFunction = Task.function;
    TaskParent = Task.parent;
    TaskInterrupted = Task.interrupted;
    TaskMember = Task.member;
    TaskFlags = Task.flags;
    TaskGroup = Task.group;
    TaskNode = Task.node;
    TaskToolData = Task.tool => ToolTask.data;
    TaskExitFrame = Task.tool => ToolTask.frame => Frame.exit;
    TaskEnterFrame = Task.tool => ToolTask.frame => Frame.enter;
    TaskThreads = Task.icvs => Icvs.threads;
    TaskDynamic = Task.icvs => Icvs.dynamic;
    TaskMaxActiveLevels = Task.icvs => Icvs.max_active_levels;
    TaskThreadLimit = Task.icvs => Icvs.thread_limit;
    TaskSchedule = Task.icvs => Icvs.schedule;
    TaskChunk = Task.icvs => Icvs.chunk;
    TaskBind = Task.icvs => Icvs.bind;
    TaskDefaultDevice = Task.icvs => Icvs.default_device;
}
