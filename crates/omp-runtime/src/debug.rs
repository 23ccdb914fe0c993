//! What a debugger reads: the root record, the table of offsets, and the functions that it may break on.

use crate::settings::{Icvs, Settings};
use crate::sync::deque::ThiefEnd;
use crate::task::{Bare, Queue, Task};
use crate::team::{Lead, Member, Region, Team};
use crate::thread::Thread;
use crate::wait::Wait;
use memoffset::offset_of;
use omp_sys::layout::{Extent, Field, Layout, VERSION};
use ompt::Frame;
use std::ffi::{CStr, CString, OsStr, c_char};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;
use std::ptr;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, AtomicUsize};

/// The process-wide state. Accesses are relaxed, as settings guard no data; only `threads` is ordered.
#[repr(C, align(128))]
pub struct Root {
    pub(crate) threads: AtomicPtr<Thread>,
    pub(crate) stack_size: AtomicUsize,
    pub(crate) affinity_format: AtomicPtr<c_char>,
    other_settings: AtomicPtr<c_char>,
    pub(crate) spin_micros: AtomicU32,
    pub(crate) throttled_spin_micros: AtomicU32,
    pub(crate) cores: AtomicU32,
    pub(crate) managed_threads: AtomicU32,
    pub(crate) teams: AtomicU32,
    pub(crate) teams_thread_limit: AtomicU32,
    max_task_priority: AtomicU32,
    wait_policy: AtomicU32,
    offload: AtomicU32,
    cancellation: AtomicBool,
    display_affinity: AtomicBool,
    pub(crate) debug: AtomicBool,
    pub(crate) tool: AtomicBool,
}

// SAFETY: all fields are atomics, for which zero is valid.
#[unsafe(export_name = "ferromp_debug_root")]
pub static ROOT: Root = unsafe { std::mem::zeroed() };

impl Root {
    /// Takes the settings that differ from `earlier`; for the others, what routines have set since stands.
    pub(crate) fn adopt(&self, settings: &Settings, earlier: Option<&Settings>) {
        macro_rules! take {
            ($($field:ident)*) => {$(
                if earlier.is_none_or(|earlier| earlier.$field != settings.$field) {
                    self.$field.store(settings.$field, Relaxed);
                }
            )*};
        }
        take!(stack_size spin_micros throttled_spin_micros cores teams teams_thread_limit max_task_priority);
        take!(cancellation display_affinity debug);
        self.wait_policy.store(settings.wait_policy.map_or(0, |policy| policy as u32), Relaxed);
        self.offload.store(settings.offload as u32, Relaxed);
        self.other_settings.store(CString::new(settings.for_debugger()).unwrap_or_default().into_raw(), Relaxed);
        if let Some(format) = &settings.affinity_format {
            crate::affinity::set_format_setting(format.as_bytes());
        }
    }
}

const fn size_of_field<Record, Value>(_: fn(&Record) -> &Value) -> u32 {
    size_of::<Value>() as u32
}

/// Each row is a path of fields through wrappers that add no offset. The last field, or a given type, sets the size.
macro_rules! layout {
    ($($Name:ident = $($Record:ident.$field:ident)=>+ $(as $Size:ty)?;)*) => {{
        let mut fields = [Extent { offset: 0, size: 0 }; Field::COUNT];
        $(
            let sizes = [$(size_of_field(|record: &$Record| &record.$field),)+ $(size_of::<$Size>() as u32)?];
            fields[Field::$Name as usize] = Extent { offset: (0 $(+ offset_of!($Record, $field))+) as u32, size: sizes[sizes.len() - 1] };
        )*
        assert!([$(Field::$Name),*].len() == Field::COUNT);
        Layout { version: VERSION, count: Field::COUNT as u32, fields }
    }};
}

#[unsafe(export_name = "ferromp_debug_layout")]
pub static LAYOUT: Layout = layout! {
    RootThreads = Root.threads;
    RootCancellation = Root.cancellation;
    RootMaxTaskPriority = Root.max_task_priority;
    RootStackSize = Root.stack_size;
    RootDebug = Root.debug;
    RootTool = Root.tool;
    RootDisplayAffinity = Root.display_affinity;
    RootAffinityFormat = Root.affinity_format;
    RootWaitPolicy = Root.wait_policy;
    RootOffload = Root.offload;
    RootTeams = Root.teams;
    RootTeamsThreadLimit = Root.teams_thread_limit;
    RootSpinMicros = Root.spin_micros;
    RootThrottledSpinMicros = Root.throttled_spin_micros;
    RootProcessors = Root.cores;
    RootManagedThreads = Root.managed_threads;
    RootOtherSettings = Root.other_settings;
    ThreadNext = Thread.next;
    ThreadId = Thread.id;
    ThreadKernelId = Thread.kernel_id;
    ThreadPthread = Thread.pthread;
    ThreadTask = Thread.task;
    ThreadBare = Thread.bare;
    ThreadWaitState = Thread.wait => Wait.state;
    ThreadWaitId = Thread.wait => Wait.id;
    ThreadWaitReturnAddress = Thread.wait => Wait.return_address;
    ThreadToolData = Thread.tool_data;
    TeamMembers = Team.members;
    TeamSize = Team.size;
    TeamLevel = Team.region => Region.level;
    TeamActiveLevel = Team.region => Region.active_level;
    TeamParentTask = Team.region => Region.parent;
    TeamReturnAddress = Team.lead => Lead.return_address;
    TeamRunning = Team.lead => Lead.running;
    TeamToolData = Team.tool_data as u64;
    MemberTask = Member.task as ();
    MemberTeam = Member.team;
    MemberThread = Member.thread;
    MemberNumber = Member.number;
    MemberAllocator = Member.allocator;
    MemberRegion = Member.region;
    MemberPhase = Member.phase;
    MemberQueueHead = Member.queue => Queue.thieves => ThiefEnd.head;
    MemberQueueTail = Member.queue => Queue.tail as u32;
    BareFunction = Bare.function;
    BareOuter = Bare.outer;
    BareFlags = Bare.flags;
    TaskFunction = Task.function;
    TaskParent = Task.parent;
    TaskInterrupted = Task.interrupted;
    TaskMember = Task.member;
    TaskFlags = Task.flags;
    TaskToolData = Task.tool_data;
    TaskExitFrame = Task.frame => Frame.exit;
    TaskEnterFrame = Task.frame => Frame.enter;
    TaskThreads = Task.icvs => Icvs.threads;
    TaskDynamic = Task.icvs => Icvs.dynamic;
    TaskMaxActiveLevels = Task.icvs => Icvs.max_active_levels;
    TaskThreadLimit = Task.icvs => Icvs.thread_limit;
    TaskSchedule = Task.icvs => Icvs.schedule;
    TaskChunk = Task.icvs => Icvs.chunk;
    TaskBind = Task.icvs => Icvs.bind;
    TaskDefaultDevice = Task.icvs => Icvs.default_device;
};

/// The paths at which a debugger finds the OMPD library, ended by null.
#[unsafe(export_name = "ompd_dll_locations")]
pub static LIBRARY_PATHS: AtomicPtr<*const c_char> = AtomicPtr::new(ptr::null_mut());

macro_rules! breakpoints {
    ($($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        #[inline(never)]
        pub extern "C" fn $name() {
            // A body of its own keeps the compiler from dropping the call or merging the functions.
            std::hint::black_box(stringify!($name));
        }
    )*};
}

// The host is the only device, and it begins and ends with the runtime.
breakpoints! {
    ompd_dll_locations_valid
    ompd_bp_thread_begin ompd_bp_thread_end ompd_bp_parallel_begin ompd_bp_parallel_end
    ompd_bp_task_begin ompd_bp_task_end ompd_bp_device_begin ompd_bp_device_end
}

/// Passes a breakpoint function under `OMP_DEBUG=enabled`.
#[inline]
pub(crate) fn pass(breakpoint: extern "C" fn()) {
    if ROOT.debug.load(Relaxed) {
        breakpoint();
    }
}

/// Tells debuggers where the OMPD library is: beside this one.
pub(crate) fn announce() {
    // SAFETY: `dladdr` fills the record, whose name is a C string if it succeeds.
    let own = unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        if libc::dladdr(announce as *const _, &mut info) == 0 { c"" } else { CStr::from_ptr(info.dli_fname) }
    };
    let beside = Path::new(OsStr::from_bytes(own.to_bytes())).with_file_name("libompd.so");
    let beside =
        CString::new(std::path::absolute(&beside).unwrap_or(beside).into_os_string().into_vec()).unwrap_or_default();
    LIBRARY_PATHS.store(Box::leak(Box::new([beside.into_raw().cast_const(), ptr::null()])).as_mut_ptr(), Relaxed);
    ompd_dll_locations_valid();
    pass(ompd_bp_device_begin);
}
