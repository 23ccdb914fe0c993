//! The records of threads, teams and tasks, read through the layout that the target exports.

use crate::{Error, Result};
use omp_sys::layout::{self, Extent, Field};
use omp_sys::ompt::{State, TaskFlags};
use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::ffi::CStr;

/// No sound record has a longer chain or a larger team.
const LONGEST_CHAIN: usize = 1 << 20;
const LARGEST_TEAM: u64 = 1 << 16;
const LONGEST_TEXT: usize = 1 << 20;

/// A stopped process, or its image.
pub trait Memory {
    /// The address of a symbol in the dynamic symbol table of one of the target's files.
    fn symbol(&self, name: &CStr) -> Option<u64>;

    /// Fills `bytes` from `address`. False if it cannot.
    fn read(&self, address: u64, bytes: &mut [u8]) -> bool;

    /// Puts the bytes of one integer in this machine's order. False if it cannot.
    fn to_host(&self, _integer: &mut [u8]) -> bool {
        true
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Thread(u64);

/// A parallel region, or the implicit one around a program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Team(u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Task {
    address: u64,
    /// For a task that runs without a full record, the task with one below it.
    below: Option<u64>,
}

/// What a control variable or a tool's word is asked of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subject {
    Process,
    Thread(Thread),
    Team(Team),
    Task(Task),
}

/// What a thread is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Activity {
    pub state: State,
    /// The address of the lock, team or task that it waits on; else 0.
    pub wait_id: u64,
    /// The return address of the call in which it waits; else 0.
    pub return_address: u64,
}

/// The OpenMP runtime of one target.
pub struct Runtime<M> {
    memory: M,
    root: u64,
    fields: [Extent; Field::COUNT],
    /// Records by the field that they were found under and its value. A hit is checked, so the target may run on.
    index: RefCell<HashMap<(usize, u64), Thread>>,
}

fn integer(memory: &impl Memory, address: u64, size: u32) -> Result<u64> {
    let mut bytes = [0; 8];
    let own = if cfg!(target_endian = "little") { 0..size as usize } else { 8usize.wrapping_sub(size as usize)..8 };
    let part = bytes.get_mut(own).ok_or(Error::Damaged)?;
    let is_read = address.checked_add(8).is_some() && memory.read(address, part) && memory.to_host(part);
    is_read.then_some(u64::from_ne_bytes(bytes)).ok_or(Error::Unreadable)
}

/// Turns "there is none" from an error into an answer.
fn optional<T>(result: Result<T>) -> Result<Option<T>> {
    result.map(Some).or_else(|error| if error == Error::Unavailable { Ok(None) } else { Err(error) })
}

/// Follows `next` from `first` until it is unavailable. A cycle is damage.
pub(crate) fn chain<T: Copy + Eq + std::hash::Hash>(first: Result<T>, next: impl Fn(T) -> Result<T>) -> Result<Vec<T>> {
    let (mut items, mut seen, mut current) = (Vec::new(), HashSet::new(), optional(first)?);
    while let Some(item) = current {
        if !seen.insert(item) || items.len() == LONGEST_CHAIN {
            return Err(Error::Damaged);
        }
        items.push(item);
        current = optional(next(item))?;
    }
    Ok(items)
}

impl<M: Memory> Runtime<M> {
    pub fn open(memory: M) -> Result<Self> {
        let (table, root) =
            memory.symbol(layout::LAYOUT_SYMBOL).zip(memory.symbol(layout::ROOT_SYMBOL)).ok_or(Error::Incompatible)?;
        let word = |index: usize| integer(&memory, table.wrapping_add(4 * index as u64), 4).map(|word| word as u32);
        if (word(0), word(1)) != (Ok(layout::VERSION), Ok(Field::COUNT as u32)) {
            return Err(Error::Incompatible);
        }
        let mut fields = [Extent::default(); Field::COUNT];
        for (index, field) in fields.iter_mut().enumerate() {
            *field = Extent { offset: word(2 + 2 * index)?, size: word(3 + 2 * index)? };
        }
        Ok(Self { memory, root, fields, index: RefCell::default() })
    }

    pub(crate) fn field(&self, record: u64, field: Field) -> Result<u64> {
        let Extent { offset, size } = self.fields[field as usize];
        integer(&self.memory, record.wrapping_add(offset.into()), size)
    }

    pub(crate) fn extent(&self, field: Field) -> Extent {
        self.fields[field as usize]
    }

    pub(crate) fn pointer_size(&self) -> u32 {
        self.extent(Field::RootThreads).size
    }

    /// One of an array of pointers.
    pub(crate) fn element(&self, array: u64, index: u64) -> Result<u64> {
        let width = self.pointer_size();
        integer(&self.memory, array.wrapping_add(index.wrapping_mul(width.into())), width)
    }

    /// A pointer field; null is unavailable.
    pub(crate) fn link(&self, record: u64, field: Field) -> Result<u64> {
        Some(self.field(record, field)?).filter(|&address| address != 0).ok_or(Error::Unavailable)
    }

    pub(crate) fn setting(&self, field: Field) -> Result<u64> {
        let Extent { offset, size } = self.fields[field as usize];
        integer(&self.memory, self.element(self.root.wrapping_add(offset.into()), 0)?, size)
    }

    /// The C string that a field of the root points at; empty for null.
    pub(crate) fn text(&self, field: Field) -> Result<String> {
        let (mut text, mut chunk) = (Vec::new(), [0; 32]);
        let start @ 1.. = self.setting(field)? else { return Ok(String::new()) };
        while !text.last_chunk::<32>().map_or(&text[..], |last| last).contains(&0) {
            // A chunk ends on a multiple of its size, so it reaches into no page that the string does not.
            let address = start.wrapping_add(text.len() as u64);
            let chunk = &mut chunk[address as usize % 32..];
            if text.len() > LONGEST_TEXT || !self.memory.read(address, chunk) {
                return Err(Error::Unreadable);
            }
            text.extend_from_slice(chunk);
        }
        Ok(CStr::from_bytes_until_nul(&text).unwrap_or_default().to_string_lossy().into())
    }

    /// How many processors the runtime found that it may use.
    pub fn processors(&self) -> Result<u32> {
        Ok(self.setting(Field::RootProcessors)? as u32)
    }

    /// The threads that have used OpenMP and are alive, oldest record first.
    pub fn threads(&self) -> Result<Vec<Thread>> {
        let newest = Some(self.setting(Field::RootThreads)?).filter(|&address| address != 0).ok_or(Error::Unavailable);
        let records = chain(newest, |record| self.link(record, Field::ThreadNext))?;
        let alive =
            |&record: &u64| optional(self.link(record, Field::ThreadKernelId).map(|_| Thread(record))).transpose();
        records.iter().rev().filter_map(alive).collect()
    }

    fn find_thread(&self, field: Field, value: u64) -> Result<Thread> {
        let known = self.index.borrow().get(&(field as usize, value)).copied();
        let is_current = |thread: &Thread| {
            self.field(thread.0, field) == Ok(value) && self.kernel_id(*thread).is_ok_and(|id| id != 0)
        };
        if let Some(thread) = known.filter(is_current) {
            return Ok(thread);
        }
        let mut index = self.index.borrow_mut();
        index.retain(|key, _| key.0 != field as usize);
        for thread in self.threads()? {
            index.insert((field as usize, self.field(thread.0, field)?), thread);
        }
        index.get(&(field as usize, value)).copied().ok_or(Error::Unavailable)
    }

    pub fn thread_by_kernel_id(&self, id: u64) -> Result<Thread> {
        self.find_thread(Field::ThreadKernelId, id)
    }

    pub fn thread_by_pthread(&self, pthread: u64) -> Result<Thread> {
        self.find_thread(Field::ThreadPthread, pthread)
    }

    pub fn kernel_id(&self, thread: Thread) -> Result<u64> {
        self.field(thread.0, Field::ThreadKernelId)
    }

    pub fn pthread(&self, thread: Thread) -> Result<u64> {
        self.field(thread.0, Field::ThreadPthread)
    }

    /// The thread that holds the lock or critical section at `wait_id`.
    pub fn lock_owner(&self, wait_id: u64) -> Result<Thread> {
        self.find_thread(Field::ThreadId, integer(&self.memory, wait_id, 4)?)
    }

    pub fn activity(&self, thread: Thread) -> Result<Activity> {
        let Some(task) = optional(self.current_task(thread))? else {
            return Ok(Activity { state: State::Idle, wait_id: 0, return_address: 0 });
        };
        let state = State::from_raw(self.field(thread.0, Field::ThreadWaitState)? as i32).ok_or(Error::Damaged)?;
        let (wait_id, return_address) =
            (self.field(thread.0, Field::ThreadWaitId)?, self.field(thread.0, Field::ThreadWaitReturnAddress)?);
        Ok(match state {
            State::Undefined if self.level(self.team_of(task)?)? == 0 => {
                Activity { state: State::WorkSerial, wait_id: 0, return_address: 0 }
            }
            State::Undefined => Activity { state: State::WorkParallel, wait_id: 0, return_address: 0 },
            // A worker that has done its part waits for the next region, and does not know that this one goes on.
            State::Idle => Activity { state: State::WaitBarrierImplicitParallel, wait_id, return_address },
            state => Activity { state, wait_id, return_address },
        })
    }

    /// Unavailable for a worker between regions.
    pub fn current_task(&self, thread: Thread) -> Result<Task> {
        let address = self.link(thread.0, Field::ThreadTask)?;
        let member = self.link(address, Field::TaskMember)?;
        let region = self.link(self.link(member, Field::MemberTeam)?, Field::TeamRunning)?;
        if self.field(member, Field::MemberRegion)? != region {
            return Err(Error::Unavailable);
        }
        let bare = optional(self.link(thread.0, Field::ThreadBare))?;
        Ok(bare.map_or(Task { address, below: None }, |bare| Task { address: bare, below: Some(address) }))
    }

    /// The tasks on a thread's stack, innermost first.
    pub fn task_stack(&self, thread: Thread) -> Result<Vec<Task>> {
        chain(self.current_task(thread), |task| self.task_link(task, Field::TaskInterrupted))
    }

    /// A task and its ancestors, out to an initial task.
    pub fn ancestors(&self, task: Task) -> Result<Vec<Task>> {
        chain(Ok(task), |task| self.generating_task(task))
    }

    fn task_link(&self, task: Task, field: Field) -> Result<Task> {
        let Some(below) = task.below else { return Ok(Task { address: self.link(task.address, field)?, below: None }) };
        let outer = optional(self.link(task.address, Field::BareOuter))?;
        Ok(outer.map_or(Task { address: below, below: None }, |address| Task { address, ..task }))
    }

    pub fn generating_task(&self, task: Task) -> Result<Task> {
        self.task_link(task, Field::TaskParent)
    }

    /// The task that was suspended for this explicit one to run.
    pub fn scheduling_task(&self, task: Task) -> Result<Task> {
        if self.task_flags(task)?.contains(TaskFlags::EXPLICIT) {
            self.task_link(task, Field::TaskInterrupted)
        } else {
            Err(Error::Unavailable)
        }
    }

    /// A field that a task without a full record shares with the task below it.
    pub(crate) fn task_field(&self, task: Task, field: Field) -> Result<u64> {
        self.field(task.below.unwrap_or(task.address), field)
    }

    pub(crate) fn own_field(&self, task: Task, field: Field) -> Result<u64> {
        task.below.map_or_else(|| self.field(task.address, field), |_| Ok(0))
    }

    pub fn task_flags(&self, task: Task) -> Result<TaskFlags> {
        let (field, implied) = if task.below.is_some() {
            (Field::BareFlags, TaskFlags::EXPLICIT)
        } else {
            (Field::TaskFlags, TaskFlags::empty())
        };
        Ok(TaskFlags::from_bits_truncate(self.field(task.address, field)? as u32) | implied)
    }

    /// The user's outlined function. Unavailable where the program runs the task's code itself.
    pub fn task_function(&self, task: Task) -> Result<u64> {
        if task.below.is_some() {
            return self.link(task.address, Field::BareFunction);
        }
        // A member that has yet to start will run what the primary thread does.
        let is_explicit = self.task_flags(task)?.contains(TaskFlags::EXPLICIT);
        let task = if is_explicit { task } else { self.implicit_task(self.team_of(task)?, 0)? };
        self.link(task.address, Field::TaskFunction)
    }

    /// The stack addresses at which the task's code was called, and has called the runtime; 0 where not known.
    pub fn task_frames(&self, task: Task) -> Result<(u64, u64)> {
        let exit = if task.below.is_some() { task.address } else { self.field(task.address, Field::TaskExitFrame)? };
        Ok((exit, self.own_field(task, Field::TaskEnterFrame)?))
    }

    fn member_of(&self, task: Task) -> Result<u64> {
        self.link(task.below.unwrap_or(task.address), Field::TaskMember)
    }

    pub fn team_of(&self, task: Task) -> Result<Team> {
        self.link(self.member_of(task)?, Field::MemberTeam).map(Team)
    }

    /// The number in its team of the thread that runs a task.
    pub fn thread_number(&self, task: Task) -> Result<u32> {
        Ok(self.field(self.member_of(task)?, Field::MemberNumber)? as u32)
    }

    pub(crate) fn default_allocator(&self, task: Task) -> Result<u64> {
        self.field(self.member_of(task)?, Field::MemberAllocator)
    }

    /// The task that met the team's construct.
    pub fn encountering_task(&self, team: Team) -> Result<Task> {
        Ok(Task { address: self.link(team.0, Field::TeamParentTask)?, below: None })
    }

    pub fn enclosing_team(&self, team: Team) -> Result<Team> {
        let outer = self.team_of(self.encountering_task(team)?)?;
        if outer == team { Err(Error::Damaged) } else { Ok(outer) }
    }

    /// A team and those around it, innermost first.
    pub fn enclosing_teams(&self, team: Team) -> Result<Vec<Team>> {
        chain(Ok(team), |team| self.enclosing_team(team))
    }

    pub fn team_size(&self, team: Team) -> Result<u32> {
        Some(self.field(team.0, Field::TeamSize)?)
            .filter(|size| (1..=LARGEST_TEAM).contains(size))
            .map(|size| size as u32)
            .ok_or(Error::Damaged)
    }

    pub fn level(&self, team: Team) -> Result<u32> {
        Ok(self.field(team.0, Field::TeamLevel)? as u32)
    }

    pub fn active_level(&self, team: Team) -> Result<u32> {
        Ok(self.field(team.0, Field::TeamActiveLevel)? as u32)
    }

    /// The return address of the call that started the region.
    pub fn team_return_address(&self, team: Team) -> Result<u64> {
        self.encountering_task(team)?;
        self.link(team.0, Field::TeamReturnAddress)
    }

    pub(crate) fn member(&self, team: Team, number: u32) -> Result<u64> {
        if number >= self.team_size(team)? {
            return Err(Error::BadInput);
        }
        self.element(self.link(team.0, Field::TeamMembers)?, number.into())
    }

    pub fn thread_in(&self, team: Team, number: u32) -> Result<Thread> {
        self.link(self.member(team, number)?, Field::MemberThread).map(Thread)
    }

    pub fn implicit_task(&self, team: Team, number: u32) -> Result<Task> {
        Ok(Task {
            address: self.member(team, number)?.wrapping_add(self.fields[Field::MemberTask as usize].offset.into()),
            below: None,
        })
    }

    /// A count that rises as a member passes barriers; members at the same barrier have the same.
    pub fn phase(&self, team: Team, number: u32) -> Result<u64> {
        self.field(self.member(team, number)?, Field::MemberPhase)
    }

    /// The word that an OMPT tool keeps with a thread, a team or a task.
    pub fn tool_data(&self, subject: Subject) -> Result<u64> {
        match subject {
            Subject::Process => Err(Error::BadInput),
            Subject::Thread(thread) => self.field(thread.0, Field::ThreadToolData),
            Subject::Team(team) => self.field(team.0, Field::TeamToolData),
            Subject::Task(task) => self.own_field(task, Field::TaskToolData),
        }
    }
}

impl Task {
    pub(crate) fn at(address: u64) -> Self {
        Self { address, below: None }
    }

    /// The address of its record, which is also the wait id of its `taskwait`s.
    pub fn address(self) -> u64 {
        self.address
    }
}

impl Team {
    /// The address of its record, which is also the wait id of its barriers.
    pub fn address(self) -> u64 {
        self.0
    }
}
