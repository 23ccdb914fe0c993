//! Tasks that have not completed, and what each waits for.

use super::image::Image;
use super::model::{Task, TaskState};
use crate::symbols::Place;
use ompd::{MOST_TASKS, Runtime, State, TaskFlags};
use std::collections::{BTreeMap, HashMap, VecDeque};

/// What a thread is in: its tasks, innermost first.
pub struct Stack {
    pub thread: u64,
    pub tasks: Vec<ompd::Task>,
}

/// Begins at the tasks that run, are queued or wait for an event. Every other one follows one of those, by `depend`.
///
/// The records of a busy process change as they are read, so a task that cannot be read is left out.
pub fn unfinished(runtime: &Runtime<&Image>, image: &Image, teams: &[ompd::Team], stacks: &[Stack]) -> Vec<Task> {
    let mut unvisited = VecDeque::new();
    for Stack { thread, tasks } in stacks {
        let is_explicit = |task: &&_| runtime.task_flags(**task).is_ok_and(|it| it.contains(TaskFlags::EXPLICIT));
        unvisited.extend(tasks.iter().filter(is_explicit).map(|&task| (task, TaskState::Started, Some(*thread))));
    }
    for &team in teams {
        let unfulfilled = runtime.unfulfilled_tasks(team).unwrap_or_default();
        unvisited.extend(unfulfilled.into_iter().map(|task| (task, TaskState::WaitsForEvent, None)));
        for number in 0..runtime.team_size(team).unwrap_or(0) {
            let queue = runtime.queue(team, number).unwrap_or_default();
            unvisited.extend(queue.into_iter().map(|task| (task, TaskState::Queued, None)));
        }
    }

    let (mut found, mut predecessors) = (BTreeMap::new(), HashMap::<u64, Vec<u64>>::new());
    let mut places = HashMap::<u64, Place>::new();
    let mut edges = 0;
    while let Some((task, state, thread)) = unvisited.pop_front().filter(|_| found.len() < MOST_TASKS) {
        let id = task.address();
        // A `taskwait` with `depend` has a record with no function.
        let Some(function) = runtime.task_function(task).ok().filter(|_| !found.contains_key(&id)) else { continue };
        let place = places.entry(function).or_insert_with(|| image.symbols.function(function)).clone();
        found.insert(id, Task { id, place, state, thread, waits_for: Vec::new() });
        // Two large sets of tasks have an edge for each pair.
        if edges < 10 * MOST_TASKS {
            for successor in runtime.successors(task).unwrap_or_default() {
                predecessors.entry(successor.address()).or_default().push(id);
                unvisited.push_back((successor, TaskState::WaitsForTasks, None));
                edges += 1;
            }
        }
    }
    found
        .into_values()
        .map(|task| Task { waits_for: predecessors.remove(&task.id).unwrap_or_default(), ..task })
        .collect()
}

/// For each wait for tasks, by its state and id: the threads that are in a task which it needs.
pub fn helpers(runtime: &Runtime<&Image>, stacks: &[Stack]) -> BTreeMap<(i32, u64), Vec<u64>> {
    let mut helpers = BTreeMap::<_, Vec<u64>>::new();
    for Stack { thread, tasks } in stacks {
        for (state, id) in tasks.iter().flat_map(|&task| waits_that_need(runtime, task).unwrap_or_default()) {
            let threads = helpers.entry((state as i32, id)).or_default();
            if threads.last() != Some(thread) {
                threads.push(*thread);
            }
        }
    }
    helpers
}

/// A `taskwait` needs only children, one with `depend` only its predecessors, and a taskgroup only what was made in it.
fn waits_that_need(runtime: &Runtime<&Image>, task: ompd::Task) -> ompd::Result<Vec<(State, u64)>> {
    if !runtime.task_flags(task)?.contains(TaskFlags::EXPLICIT) {
        return Ok(Vec::new());
    }
    let waiters = runtime.successors(task)?.into_iter().chain([runtime.generating_task(task)?]);
    let mut waits: Vec<_> = waiters.map(|waiter| (State::WaitTaskwait, waiter.address())).collect();
    waits.extend(runtime.taskgroup(task)?.map(|group| (State::WaitTaskgroup, group)));
    Ok(waits)
}
