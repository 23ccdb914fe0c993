//! A process at one moment, as `--json` prints it. Threads go by their kernel ids.

use crate::symbols::{Frame, Place, printable};
use ompd::State;
use serde::Serialize;

#[derive(Default, Serialize)]
pub struct Snapshot {
    /// Those that have used OpenMP, by id.
    pub threads: Vec<Thread>,
    /// The rest, by id.
    pub other_threads: Vec<Thread>,
    pub teams: Vec<Team>,
    /// Explicit tasks that have not completed, by id.
    pub tasks: Vec<Task>,
}

#[derive(Serialize)]
pub struct Thread {
    pub id: u64,
    /// Its innermost team; none while it is idle.
    pub team: Option<u64>,
    #[serde(serialize_with = "state_name")]
    pub state: State,
    /// The user's line that it is at, or else the function of its task.
    pub place: Option<Place>,
    /// `place` is only where its task begins.
    pub place_is_task: bool,
    /// The address of the lock, mutex, team or task for which it waits.
    pub wait_id: u64,
    /// The thread that holds the lock or mutex for which it waits; for a lock, none if that thread has ended.
    pub holder: Option<u64>,
    /// The holder of the mutex is no longer a thread of the process.
    pub holder_has_ended: bool,
    /// The threads that are in a task for which it waits.
    pub helpers: Vec<u64>,
    /// The thread for which it waits in `pthread_join`.
    pub joins: Option<u64>,
    /// The system call in which it sleeps.
    pub system_call: Option<&'static str>,
    /// The library function that it is in, unless it waits in the runtime.
    pub callee: Option<String>,
    /// Innermost first.
    pub stack: Vec<Frame>,
    /// Rises with each barrier that it passes.
    #[serde(skip)]
    pub phase: u64,
    /// It sleeps until another thread of the process wakes it.
    #[serde(skip)]
    pub needs_waking: bool,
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

#[derive(Serialize)]
pub struct Task {
    pub id: u64,
    pub place: Place,
    pub state: TaskState,
    /// The thread that is in it, once it has started.
    pub thread: Option<u64>,
    /// The tasks that its `depend` clauses still make it follow.
    pub waits_for: Vec<u64>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum TaskState {
    Started,
    /// It is ready, and needs only a thread.
    Queued,
    /// It is detached, and its code has run.
    WaitsForEvent,
    WaitsForTasks,
}

fn state_name<S: serde::Serializer>(state: &State, out: S) -> Result<S::Ok, S::Error> {
    out.serialize_str(state.c_name().to_string_lossy().trim_start_matches("ompt_state_"))
}

impl Snapshot {
    pub fn all_threads(&self) -> impl Iterator<Item = &Thread> {
        self.threads.iter().chain(&self.other_threads)
    }

    pub fn thread(&self, id: u64) -> Option<&Thread> {
        [&self.threads, &self.other_threads]
            .into_iter()
            .find_map(|threads| Some(&threads[threads.binary_search_by_key(&id, |thread| thread.id).ok()?]))
    }

    pub fn task(&self, id: u64) -> Option<&Task> {
        Some(&self.tasks[self.tasks.binary_search_by_key(&id, |task| task.id).ok()?])
    }

    /// The threads that must all move before this one can.
    pub fn awaited_by(&self, thread: &Thread) -> Vec<&Thread> {
        if thread.waits_at_barrier() {
            let team = self.teams.iter().find(|team| Some(team.id) == thread.team);
            let mates = team.into_iter().flat_map(|team| &team.members).filter_map(|member| self.thread(member.thread));
            // A thread that is slow to leave a barrier does not wait for those that have left it.
            let has_arrived =
                |mate: &Thread| mate.team == thread.team && (mate.waits_at_barrier() || mate.phase > thread.phase);
            mates.filter(|mate| !has_arrived(mate)).collect()
        } else {
            let ids = thread.holder.iter().chain(&thread.joins).chain(&thread.helpers);
            ids.filter_map(|&id| self.thread(id)).collect()
        }
    }
}

impl Thread {
    /// A thread of which nothing is known yet.
    pub fn new(id: u64) -> Self {
        Self {
            id,
            team: None,
            state: State::Undefined,
            place: None,
            place_is_task: false,
            wait_id: 0,
            holder: None,
            holder_has_ended: false,
            helpers: Vec::new(),
            joins: None,
            system_call: None,
            callee: None,
            stack: Vec::new(),
            phase: 0,
            needs_waking: false,
        }
    }

    pub fn waits_for_lock(&self) -> bool {
        matches!(self.state, State::WaitLock | State::WaitCritical | State::WaitAtomic)
    }

    pub fn waits_for_mutex(&self) -> bool {
        self.holder.is_some() && !self.waits_for_lock()
    }

    pub fn waits_for_tasks(&self) -> bool {
        matches!(self.state, State::WaitTaskwait | State::WaitTaskgroup)
    }

    pub fn waits_at_barrier(&self) -> bool {
        (State::WaitBarrier as i32..=State::WaitBarrierTeams as i32).contains(&(self.state as i32))
    }

    pub fn is_at_region_end(&self) -> bool {
        matches!(self.state, State::WaitBarrierImplicitParallel | State::WaitBarrierTeams)
    }

    /// It waits for something of OpenMP's, or for a region to join.
    pub fn waits_in_runtime(&self) -> bool {
        let is_other_wait = matches!(self.state, State::WaitOrdered | State::Idle);
        self.waits_for_lock() || self.waits_for_tasks() || self.waits_at_barrier() || is_other_wait
    }

    /// Whether nothing shows that it has moved since `earlier`. A thread that spins changes its innermost frames.
    pub fn is_still(&self, earlier: &Self) -> bool {
        let wait = |it: &Self| (it.team, it.state, it.wait_id, it.holder, it.joins, it.phase);
        wait(self) == wait(earlier) && (&self.place, &self.callee) == (&earlier.place, &earlier.callee)
    }

    pub fn doing(&self) -> String {
        let callee = self.callee.as_deref().map(printable);
        let what = match (self.state, self.joins, self.system_call) {
            (State::Idle, ..) => return "is idle".into(),
            _ if self.is_at_region_end() => return "has finished its part of the region".into(),
            (State::WaitLock, ..) => "waits for a lock".into(),
            (State::WaitCritical, ..) => "waits for a critical section".into(),
            (State::WaitAtomic, ..) => "waits for an atomic update".into(),
            (State::WaitOrdered, ..) => "waits for an earlier iteration".into(),
            _ if self.waits_for_tasks() => "waits for tasks".into(),
            _ if self.waits_at_barrier() => "waits at a barrier".into(),
            _ if self.waits_for_mutex() => "waits for a pthread mutex".into(),
            (_, Some(id), _) => format!("waits for id {id} to end"),
            (.., Some(system_call)) => format!("is blocked in {}", callee.as_deref().unwrap_or(system_call)),
            _ if self.stack.is_empty() => "is in code whose stack cannot be read".into(),
            _ => callee.map_or("runs".into(), |callee| format!("runs in {callee}")),
        };
        let relation = if self.place_is_task { "somewhere in the code that begins at" } else { "at" };
        let place = self.place.as_ref().map(|place| format!(" {relation} {place}")).unwrap_or_default();
        let holder = match self.holder {
            Some(holder) if holder == self.id => ", which it holds itself".into(),
            Some(holder) if self.holder_has_ended => format!(", which id {holder} still held when it ended"),
            Some(holder) => format!(", which id {holder} holds"),
            None => String::new(),
        };
        format!("{what}{place}{holder}")
    }
}
