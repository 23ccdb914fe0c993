//! Control variables.

use crate::reader::{Memory, Runtime, Subject, Task};
use crate::{Error, Result};
use omp_sys::layout::Field;
use omp_sys::omp::{ProcBind, ScheduleKind};
use omp_sys::ompd::Scope;
use omp_sys::ompt::TaskFlags as Flags;
use std::ffi::CStr;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Value {
    /// None for a variable that is only text.
    pub number: Option<i64>,
    pub text: String,
}

#[derive(Clone, Copy)]
enum Source {
    Root(Field),
    /// A field of the root that stands for one of these words.
    RootWord(Field, &'static [&'static str]),
    /// A line of the root's other settings.
    Named(&'static str),
    AffinityFormat,
    AffinityFormatLength,
    Task(Field),
    TaskFlag(Flags),
    Schedule,
    Threads,
    Bind,
    Allocator,
    ThreadNumber,

    Level,
    ActiveLevel,
    Size,
    /// The runtime keeps what a debugger needs at all times.
    AlwaysOn,
}

pub struct Variable {
    pub name: &'static CStr,
    pub scope: Scope,
    source: Source,
}

macro_rules! variables {
    ($($($name:literal)+ $scope:ident $source:expr;)*) => {{
        use Field::*;
        use Source::*;
        &[$($(Variable { name: $name, scope: Scope::$scope, source: $source },)+)*]
    }};
}

const SWITCH: &[&str] = &["disabled", "enabled"];

/// A variable's OMPD id is its index plus one. Some debuggers count on the ids of LLVM's first thirty.
pub static VARIABLES: &[Variable] = variables! {
    c"dyn-var" Thread Task(TaskDynamic);
    c"run-sched-var" Task Schedule;
    c"stacksize-var" AddressSpace Root(RootStackSize);
    c"cancel-var" AddressSpace Root(RootCancellation);
    c"max-task-priority-var" AddressSpace Root(RootMaxTaskPriority);
    c"debug-var" AddressSpace RootWord(RootDebug, SWITCH);
    c"nthreads-var" Thread Threads;
    c"display-affinity-var" AddressSpace Root(RootDisplayAffinity);
    c"affinity-format-var" AddressSpace AffinityFormat;
    c"default-device-var" Thread Task(TaskDefaultDevice);
    c"tool-var" AddressSpace RootWord(RootTool, SWITCH);
    c"tool-libraries-var" AddressSpace Named("OMP_TOOL_LIBRARIES");
    c"tool-verbose-init-var" AddressSpace Named("OMP_TOOL_VERBOSE_INIT");
    c"levels-var" Parallel Level;
    c"active-levels-var" Parallel ActiveLevel;
    c"thread-limit-var" Task Task(TaskThreadLimit);
    c"max-active-levels-var" Task Task(TaskMaxActiveLevels);
    c"bind-var" Task Bind;
    c"num-procs-var" c"ompd-num-procs-var" AddressSpace Root(RootProcessors);
    c"thread-num-var" c"ompd-thread-num-var" Thread ThreadNumber;
    c"final-task-var" c"ompd-final-var" c"ompd-final-task-var" Task TaskFlag(Flags::FINAL);
    c"implicit-task-var" c"ompd-implicit-var" c"ompd-implicit-task-var" Task TaskFlag(Flags::IMPLICIT.union(Flags::INITIAL));
    c"team-size-var" c"ompd-team-size-var" Parallel Size;
    c"explicit-task-var" Task TaskFlag(Flags::EXPLICIT);
    c"run-sched-chunk-var" Task Task(TaskChunk);
    c"ompd-state-var" AddressSpace AlwaysOn;
    c"affinity-format-len-var" AddressSpace AffinityFormatLength;
    c"wait-policy-var" AddressSpace RootWord(RootWaitPolicy, &["default", "active", "passive"]);
    c"nteams-var" AddressSpace Root(RootTeams);
    c"teams-thread-limit-var" AddressSpace Root(RootTeamsThreadLimit);
    c"spin-count-var" AddressSpace Root(RootSpinMicros);
    c"throttled-spin-count-var" AddressSpace Root(RootThrottledSpinMicros);
    c"managed-threads-var" AddressSpace Root(RootManagedThreads);
    c"target-offload-var" AddressSpace RootWord(RootOffload, &["default", "disabled", "mandatory"]);
    c"def-allocator-var" Task Allocator;
};

impl Variable {
    /// Whether a value's number is only the first of a list.
    pub fn is_list(&self, value: &Value) -> bool {
        matches!(self.source, Source::Threads | Source::Bind) && value.text.contains(',')
    }
}

impl<M: Memory> Runtime<M> {
    fn named_setting(&self, name: &str) -> Result<String> {
        let settings = self.text(Field::RootOtherSettings)?;
        Ok(settings.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix('=')).unwrap_or_default().into())
    }

    /// Adds the entries that a setting's list has for regions nested in a task's next one.
    fn with_deeper_levels(&self, mut first: Value, setting: &str, task: Task) -> Result<Value> {
        let (list, level) = (self.named_setting(setting)?.to_lowercase(), self.level(self.team_of(task)?)?);
        first.text.extend(list.split(',').skip(level as usize + 1).flat_map(|entry| [",", entry]));
        Ok(first)
    }

    /// The value of a variable for a subject of its scope.
    pub fn value(&self, variable: &Variable, subject: Subject) -> Result<Value> {
        let task = || match subject {
            Subject::Thread(thread) if variable.scope == Scope::Thread => self.current_task(thread),
            Subject::Task(task) if variable.scope == Scope::Task => Ok(task),
            _ => Err(Error::BadInput),
        };
        let team = || if let Subject::Team(team) = subject { Ok(team) } else { Err(Error::BadInput) };
        let word = |number: u64, word: Option<&str>| Value {
            number: Some(number as i64),
            text: word.unwrap_or("unknown").into(),
        };
        let last_word = |c_name: &'static CStr| c_name.to_str().ok()?.rsplit('_').next();
        let number = match variable.source {
            Source::Named(name) => return Ok(Value { number: None, text: self.named_setting(name)? }),
            Source::AffinityFormat => return Ok(Value { number: None, text: self.text(Field::RootAffinityFormat)? }),
            Source::RootWord(field, words) => {
                return self.setting(field).map(|index| word(index, words.get(index as usize).copied()));
            }
            Source::Bind => {
                let bind = self.task_field(task()?, Field::TaskBind)?;
                let first = word(bind, ProcBind::from_raw(bind as i32).and_then(|bind| last_word(bind.c_name())));
                return self.with_deeper_levels(first, "OMP_PROC_BIND", task()?);
            }
            Source::Threads => {
                let threads = self.task_field(task()?, Field::TaskThreads)?;
                return self.with_deeper_levels(word(threads, Some(&threads.to_string())), "OMP_NUM_THREADS", task()?);
            }
            Source::Schedule => {
                let (kind, chunk) =
                    (self.task_field(task()?, Field::TaskSchedule)?, self.task_field(task()?, Field::TaskChunk)?);
                let name = ScheduleKind::from_raw(kind as i32).and_then(|kind| last_word(kind.c_name()));
                // Until it is set, each compiler's code gets the default of its own runtime.
                return Ok(word(kind, Some(&name.map_or("default".into(), |name| format!("{name},{chunk}")))));
            }
            Source::Root(field) => self.setting(field)? as i64,
            Source::AffinityFormatLength => self.text(Field::RootAffinityFormat)?.len() as i64,
            Source::Allocator => self.default_allocator(task()?)? as i64,
            Source::Task(field) => (self.task_field(task()?, field)? as i32).into(),
            Source::TaskFlag(flags) => self.task_flags(task()?)?.intersects(flags).into(),
            Source::ThreadNumber => self.thread_number(task()?)?.into(),
            Source::Level => self.level(team()?)?.into(),
            Source::ActiveLevel => self.active_level(team()?)?.into(),
            Source::Size => self.team_size(team()?)?.into(),
            Source::AlwaysOn => 1,
        };
        Ok(Value { number: Some(number), text: number.to_string() })
    }

    /// The initial settings, as `NAME=value`.
    pub fn settings(&self) -> Result<Vec<String>> {
        Ok(self.text(Field::RootOtherSettings)?.lines().map(String::from).collect())
    }
}
