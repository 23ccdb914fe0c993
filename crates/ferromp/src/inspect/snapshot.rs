//! Joins what the runtime and the kernel know of each thread.

use super::image::Image;
use super::kernel::{FutexWait, KernelThread};
use super::model::{Member, Snapshot, Task, Team, Thread};
use super::{pthread, stack, tasks};
use crate::symbols::{Owner, Place};
use crate::unwind::Unwinder;
use ompd::{Error, Runtime, TaskFlags};
use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

/// A process that is running can change its records under the reader.
const ATTEMPTS: usize = 20;

pub struct Reader<'a> {
    image: &'a Image,
    runtime: Runtime<&'a Image>,
    unwinder: Unwinder,
}

/// What the runtime knows.
#[derive(Default)]
struct Records {
    threads: BTreeMap<u64, Thread>,
    teams: BTreeMap<ompd::Team, Team>,
    tasks: Vec<Task>,
    /// The threads that wait in a call which the runtime knows. Their stacks can add nothing to that.
    placed: BTreeSet<u64>,
}

impl<'a> Reader<'a> {
    pub fn open(image: &'a Image) -> ompd::Result<Self> {
        Ok(Self { image, runtime: Runtime::open(image)?, unwinder: Unwinder::default() })
    }

    pub fn has_used_openmp(&self) -> bool {
        self.runtime.threads().is_ok_and(|threads| !threads.is_empty())
    }

    pub fn snapshot(&mut self) -> ompd::Result<Snapshot> {
        let kernel_threads = self.image.threads();
        let mut records = (1..ATTEMPTS).find_map(|_| self.records().ok()).map_or_else(|| self.records(), Ok)?;
        let ids = kernel_threads.iter().map(|thread| thread.id).collect();
        let mut others = BTreeMap::new();
        for seen in &kernel_threads {
            let known = records.threads.get_mut(&seen.id);
            let thread = known.unwrap_or_else(|| others.entry(seen.id).or_insert(Thread::new(seen.id)));
            thread.stack = stack::walk(seen, self.image, &mut self.unwinder);
            stack::place_region_starts(&mut thread.stack, &regions_led_by(seen.id, &records.teams));
            if !records.placed.contains(&seen.id) {
                place_by_stack(thread);
            }
            self.add_blocking(thread, seen, &ids);
        }
        Ok(Snapshot {
            threads: records.threads.into_values().collect(),
            other_threads: others.into_values().collect(),
            teams: records.teams.into_values().collect(),
            tasks: records.tasks,
        })
    }

    fn add_blocking(&self, thread: &mut Thread, seen: &KernelThread, ids: &BTreeSet<u64>) {
        let wait = seen.call.and_then(|call| call.endless_futex_wait());
        thread.system_call = seen.call.map(|call| call.name());
        if !thread.waits_in_runtime() {
            thread.callee = stack::callee(&thread.stack);
            if let Some(wait) = wait {
                thread.holder = pthread::mutex_owner(wait, &thread.stack, self.image);
                // The holder of a mutex that is not private may be in another process.
                thread.holder_has_ended = wait.is_private && thread.holder.is_some_and(|id| !ids.contains(&id));
                thread.joins = pthread::joined_thread(wait, &thread.stack, |id| ids.contains(&id));
                thread.wait_id = wait.address;
            }
        }
        // A signal's handler may post a semaphore.
        let is_semaphore = thread.stack.iter().any(|it| it.is_in_glibc() && it.place.function.contains("sem_wait"));
        let is_for_own_thread = wait.is_some_and(|wait| wait.is_private && !is_semaphore) || thread.joins.is_some();
        // Threads stop one by one, so another may have ended this one's wait after it stopped.
        let is_over = seen.is_stopped && wait.is_some_and(|wait| self.has_changed(wait));
        thread.needs_waking = seen.slept_throughout && is_for_own_thread && !is_over;
        // It may have been stopped just as it got the lock.
        if seen.is_stopped && seen.call.is_none() && thread.holder == Some(thread.id) {
            thread.holder = None;
        }
    }

    /// Whether the wait would return at once if it were started again.
    fn has_changed(&self, wait: FutexWait) -> bool {
        let word = self.image.bytes(wait.address).map(u32::from_ne_bytes);
        wait.operation != libc::FUTEX_LOCK_PI && word != Some(wait.expected)
    }

    fn records(&self) -> ompd::Result<Records> {
        let (runtime, mut records) = (&self.runtime, Records::default());
        let mut stacks = Vec::new();
        for handle in runtime.threads()? {
            let (id, activity) = (runtime.kernel_id(handle)?, runtime.activity(handle)?);
            let mut thread = Thread { state: activity.state, wait_id: activity.wait_id, ..Thread::new(id) };
            let tasks = runtime.task_stack(handle)?;
            if let Some(&task) = tasks.first() {
                let team = runtime.team_of(task)?;
                thread.team = Some(team.address());
                thread.phase = runtime.phase(team, runtime.thread_number(task)?)?;
                thread.place = self.function(task);
                thread.place_is_task = thread.place.is_some();
            }
            if activity.return_address != 0 {
                records.placed.insert(id);
                if let Some(call) = self.call(activity.return_address) {
                    (thread.place, thread.place_is_task) = (Some(call), false);
                }
            }
            if thread.waits_for_lock() {
                thread.holder = runtime.lock_owner(thread.wait_id).and_then(|owner| runtime.kernel_id(owner)).ok();
            }
            for &task in &tasks {
                self.add_to_team(task, &mut records.teams)?;
            }
            records.threads.insert(id, thread);
            stacks.push(tasks::Stack { thread: id, tasks });
        }
        let mut helpers = tasks::helpers(runtime, &stacks);
        for thread in records.threads.values_mut() {
            thread.helpers = helpers.remove(&(thread.state as i32, thread.wait_id)).unwrap_or_default();
            // A task that has begun a taskgroup has that as its innermost.
            thread.helpers.retain(|&helper| helper != thread.id);
        }
        let teams: Vec<_> = records.teams.keys().copied().collect();
        records.tasks = tasks::unfinished(runtime, self.image, &teams, &stacks);
        Ok(records)
    }

    fn function(&self, task: ompd::Task) -> Option<Place> {
        self.runtime.task_function(task).ok().map(|function| self.image.symbols.function(function))
    }

    /// None after a tail call, whose return address is the runtime's own.
    fn call(&self, return_address: u64) -> Option<Place> {
        let symbols = &self.image.symbols;
        let frames = symbols.frames(return_address.wrapping_sub(1));
        frames.iter().any(|frame| frame.owner != Owner::Runtime).then(|| symbols.call(return_address))
    }

    /// Enters a task that a thread is in, and its team.
    fn add_to_team(&self, task: ompd::Task, teams: &mut BTreeMap<ompd::Team, Team>) -> ompd::Result<()> {
        let handle = self.runtime.team_of(task)?;
        let team = match teams.entry(handle) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(self.team(handle)?),
        };
        if self.runtime.task_flags(task)?.contains(TaskFlags::EXPLICIT) {
            let member = team.members.get_mut(self.runtime.thread_number(task)? as usize).ok_or(Error::Damaged)?;
            member.tasks.extend(self.function(task));
        }
        Ok(())
    }

    fn team(&self, team: ompd::Team) -> ompd::Result<Team> {
        let runtime = &self.runtime;
        let member = |number| {
            let thread = runtime.kernel_id(runtime.thread_in(team, number)?)?;
            Ok(Member { thread, queued_tasks: runtime.queued_tasks(team, number)?, tasks: Vec::new() })
        };
        let parent = runtime.enclosing_teams(team)?.get(1).map(|parent| parent.address());
        // A region with a false `if` clause may have no function: the program then runs its code itself.
        let function = self.function(runtime.implicit_task(team, 0)?);
        let place = function.or_else(|| self.call(runtime.team_return_address(team).ok()?));
        Ok(Team {
            id: team.address(),
            parent,
            level: runtime.level(team)?,
            place: parent.map(|_| place.unwrap_or_default()),
            members: (0..runtime.team_size(team)?).map(member).collect::<ompd::Result<_>>()?,
        })
    }
}

/// Where the regions begin that a thread has started, innermost first.
fn regions_led_by(id: u64, teams: &BTreeMap<ompd::Team, Team>) -> Vec<&Place> {
    let is_led = |team: &&Team| team.members.first().is_some_and(|leader| leader.thread == id);
    let mut led: Vec<_> = teams.values().filter(is_led).collect();
    led.sort_by_key(|team| team.level);
    led.into_iter().rev().filter_map(|team| team.place.as_ref()).collect()
}

/// Moves a thread from the start of its task to the line that it has reached, if its stack has one inside that task.
fn place_by_stack(thread: &mut Thread) {
    let is_outside_task = if thread.waits_in_runtime() {
        thread.is_at_region_end()
    } else {
        thread.place.is_some() && stack::skips_users_code(&thread.stack)
    };
    if let Some(line) = stack::users_line(&thread.stack).filter(|_| !is_outside_task) {
        (thread.place, thread.place_is_task) = (Some(line), false);
    }
}
