//! Tasks that no thread is in: those in queues, and those that wait for an event or for other tasks.

use crate::reader::{Memory, Runtime, Task, Team, chain};
use crate::{Error, Result};
use omp_sys::layout::{Field, QUEUE_SLOTS, TASK_HAS_NODE};

/// A list of tasks is cut off here.
pub const MOST_TASKS: usize = 10_000;

impl<M: Memory> Runtime<M> {
    /// The positions of a member's queue that are in use.
    fn queue_positions(&self, member: u64) -> Result<std::ops::Range<u64>> {
        let (head, tail) = (self.field(member, Field::MemberQueueHead)?, self.field(member, Field::MemberQueueTail)?);
        // Positions wrap, and a thief's claim can pass the tail for a moment.
        let length = (tail.wrapping_sub(head) as i32).max(0);
        Ok(head..head.saturating_add(length as u64))
    }

    /// How many tasks wait for a member, or a thief, to run them.
    pub fn queued_tasks(&self, team: Team, number: u32) -> Result<u32> {
        let member = self.member(team, number)?;
        let (positions, ranked) = (self.queue_positions(member)?, self.field(member, Field::MemberRankedCount)?);
        Ok(((positions.end - positions.start) as u32).saturating_add(ranked as u32))
    }

    /// Those of them that are in its queue, oldest first: all but those with a priority, or that found it full.
    pub fn queue(&self, team: Team, number: u32) -> Result<Vec<Task>> {
        let member = self.member(team, number)?;
        let slots = self.link(member, Field::MemberQueueSlots)?;
        let task = |position: u64| self.element(slots, position % QUEUE_SLOTS as u64).map(Task::at);
        self.queue_positions(member)?.take(MOST_TASKS).map(task).collect()
    }

    /// A team's detached tasks whose code has run, and that their event has yet to complete.
    pub fn unfulfilled_tasks(&self, team: Team) -> Result<Vec<Task>> {
        let list = self.field(team.address(), Field::TeamUnfulfilledTasks)?;
        let count = self.field(team.address(), Field::TeamUnfulfilledCount)?;
        (0..count).take(MOST_TASKS).map(|index| self.element(list, index).map(Task::at)).collect()
    }

    /// The siblings that `depend` clauses hold back until this task completes.
    pub fn successors(&self, task: Task) -> Result<Vec<Task>> {
        if self.own_field(task, Field::TaskFlags)? & u64::from(TASK_HAS_NODE) == 0 {
            return Ok(Vec::new());
        }
        let first = self.link(self.link(task.address(), Field::TaskNode)?, Field::NodeFirstEdge);
        let first = first.and_then(|edge| if edge == 1 { Err(Error::Unavailable) } else { Ok(edge) });
        let edges = chain(first, |edge| self.link(edge, Field::EdgeNext))?;
        let waiter = |&edge: &u64| self.link(self.link(edge, Field::EdgeNode)?, Field::NodeTask).map(Task::at);
        edges.iter().take(MOST_TASKS).map(waiter).collect()
    }

    /// The address of a task's innermost taskgroup, which is also the wait id of that group's end.
    pub fn taskgroup(&self, task: Task) -> Result<Option<u64>> {
        Ok(Some(self.task_field(task, Field::TaskGroup)?).filter(|&group| group != 0))
    }
}
