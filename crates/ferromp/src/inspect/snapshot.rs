//! The runtime's state at one moment, with source lines. Threads go by their kernel ids.

use crate::symbols::{Place, Symbols};
use ompd::{Error, Memory, Runtime, State, TaskFlags};
use serde::Serialize;
use std::collections::BTreeMap;

#[derive(Serialize)]
pub struct Snapshot {
    pub threads: Vec<Thread>,
    pub teams: Vec<Team>,
}

#[derive(PartialEq, Serialize)]
pub struct Thread {
    pub id: u64,
    /// Its innermost team; none while it is idle.
    pub team: Option<u64>,
    #[serde(serialize_with = "state_name")]
    pub state: State,
    /// The call in which it waits, or else the function of its task.
    pub place: Option<Place>,
    pub wait_id: u64,
    /// The thread that holds the lock for which it waits; none if that has ended.
    pub holder: Option<u64>,
    /// The threads that run descendants of the task for which it waits.
    pub helpers: Vec<u64>,
    /// Rises with each barrier that it passes.
    #[serde(skip)]
    pub phase: u64,
}

#[derive(Serialize)]
pub struct Team {
    pub id: u64,
    pub parent: Option<u64>,
    pub level: u32,
    /// None for the implicit region around a program.
    pub place: Option<Place>,
    pub members: Vec<Member>,
}

#[derive(Serialize)]
pub struct Member {
    pub thread: u64,
    pub queued_tasks: u32,
    /// The explicit tasks that it is in, innermost first.
    pub tasks: Vec<Place>,
}

fn state_name<S: serde::Serializer>(state: &State, out: S) -> Result<S::Ok, S::Error> {
    out.serialize_str(state.c_name().to_string_lossy().trim_start_matches("ompt_state_"))
}

impl Snapshot {
    pub fn thread(&self, id: u64) -> Option<&Thread> {
        self.threads.binary_search_by_key(&id, |thread| thread.id).ok().map(|index| &self.threads[index])
    }
}

impl Thread {
    pub fn waits_for_lock(&self) -> bool {
        matches!(self.state, State::WaitLock | State::WaitCritical | State::WaitAtomic)
    }

    pub fn waits_at_barrier(&self) -> bool {
        (State::WaitBarrier as i32..=State::WaitBarrierTeams as i32).contains(&(self.state as i32))
    }

    pub fn is_at_region_end(&self) -> bool {
        matches!(self.state, State::WaitBarrierImplicitParallel | State::WaitBarrierTeams)
    }

    pub fn doing(&self) -> String {
        let what = match self.state {
            State::WaitLock => "waits for a lock",
            State::WaitCritical => "waits for a critical section",
            State::WaitAtomic => "waits for an atomic update",
            State::WaitOrdered => "waits for an earlier iteration",
            State::WaitTaskwait | State::WaitTaskgroup => "waits for tasks",
            State::Idle => "is idle",
            _ if self.is_at_region_end() => return "has finished its part of the region".into(),
            _ if self.waits_at_barrier() => "waits at a barrier",
            _ => return self.place.as_ref().map_or("runs".into(), |place| format!("runs in {place}")),
        };
        let place = self.place.as_ref().map(|place| format!(" at {place}")).unwrap_or_default();
        let holder = self.holder.map(|holder| format!(", which id {holder} holds")).unwrap_or_default();
        format!("{what}{place}{holder}")
    }
}

pub fn take<M: Memory>(runtime: &Runtime<M>, symbols: &Symbols) -> ompd::Result<Snapshot> {
    let (mut threads, mut teams) = (Vec::new(), BTreeMap::new());
    let function = |task| runtime.task_function(task).ok().map(|function| symbols.place(function));
    let (mut current_tasks, mut running_below) = (Vec::new(), BTreeMap::<ompd::Task, Vec<u64>>::new());
    for handle in runtime.threads()? {
        let (id, activity, stack) =
            (runtime.kernel_id(handle)?, runtime.activity(handle)?, runtime.task_stack(handle)?);
        let (state, wait_id) = (activity.state, activity.wait_id);
        let mut thread =
            Thread { id, team: None, state, place: None, wait_id, holder: None, helpers: Vec::new(), phase: 0 };
        if let Some(&task) = stack.first() {
            let team = runtime.team_of(task)?;
            (thread.team, thread.phase) = (Some(team.address()), runtime.phase(team, runtime.thread_number(task)?)?);
            // After a tail call the return address is the runtime's own.
            let is_users = |address| symbols.locate(address).is_some_and(|(path, _)| !path.ends_with("libomp.so"));
            thread.place = if is_users(activity.return_address) {
                Some(symbols.call(activity.return_address))
            } else {
                function(task)
            };
            for ancestor in runtime.ancestors(task)?.into_iter().skip(1) {
                running_below.entry(ancestor).or_default().push(id);
            }
        }
        if thread.waits_for_lock() {
            thread.holder = runtime.lock_owner(wait_id).and_then(|owner| runtime.kernel_id(owner)).ok();
        }
        for &task in &stack {
            let team = runtime.team_of(task)?;
            if let std::collections::btree_map::Entry::Vacant(entry) = teams.entry(team) {
                entry.insert(describe_team(runtime, symbols, team)?);
            }
            let member =
                teams.get_mut(&team).and_then(|team| team.members.get_mut(runtime.thread_number(task).ok()? as usize));
            if runtime.task_flags(task)?.contains(TaskFlags::EXPLICIT) {
                member.ok_or(Error::Damaged)?.tasks.extend(function(task));
            }
        }
        current_tasks.push(stack.first().copied());
        threads.push(thread);
    }
    for (thread, task) in threads
        .iter_mut()
        .zip(current_tasks)
        .filter(|(thread, _)| matches!(thread.state, State::WaitTaskwait | State::WaitTaskgroup))
    {
        thread.helpers = task.and_then(|task| running_below.remove(&task)).unwrap_or_default();
    }
    threads.sort_by_key(|thread| thread.id);
    Ok(Snapshot { threads, teams: teams.into_values().collect() })
}

fn describe_team<M: Memory>(runtime: &Runtime<M>, symbols: &Symbols, team: ompd::Team) -> ompd::Result<Team> {
    let member = |number| {
        let thread = runtime.kernel_id(runtime.thread_in(team, number)?)?;
        Ok(Member { thread, queued_tasks: runtime.queued_tasks(team, number)?, tasks: Vec::new() })
    };
    let parent = runtime.enclosing_teams(team)?.get(1).map(|parent| parent.address());
    Ok(Team {
        id: team.address(),
        parent,
        level: runtime.level(team)?,
        place: parent
            .map(|_| runtime.team_return_address(team).map(|address| symbols.directive(address)).unwrap_or_default()),
        members: (0..runtime.team_size(team)?).map(member).collect::<ompd::Result<_>>()?,
    })
}
