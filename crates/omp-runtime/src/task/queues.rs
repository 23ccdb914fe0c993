//! Where a team keeps the tasks that are ready, and how its members learn of them.

use super::detach::Unfulfilled;
use super::record::State;
use super::retreat::Retreat;
use super::{Flags, Task, TaskRef};
use crate::events::OpenWork;
use crate::sync::deque::Deque;
use crate::sync::hints::{GROUP, HintWord, Hints, Mark};
use crate::sync::ranked::{Ranked, Waiting};
use crate::sync::scouts::Post;
use crate::wait::{MemberWaits, TeamWaits, channel};
use crossbeam_utils::CachePadded;
use omp_sys::layout::QUEUE_SLOTS;
use std::cell::Cell;
use std::mem::offset_of;
use std::ptr::NonNull;

/// The most tasks that a thief takes at once.
pub(super) const LOOT: usize = 32;
/// The rank of a detached task that has only to be counted out. It is above every priority.
pub(super) const FULFILLED: u32 = u32::MAX;
pub(crate) type Queue = Deque<Task, QUEUE_SLOTS, LOOT>;

/// Which members may have tasks in their queue, and which have ranked ones.
#[derive(Default)]
struct TaskHints {
    queued: HintWord,
    ranked: HintWord,
}

#[derive(Default)]
#[repr(C)]
pub(crate) struct TeamTasks {
    pub waits: TeamWaits,
    /// In place of member 0's, so that a wait can tell at a glance that there is no task.
    hints: CachePadded<TaskHints>,
    pub tool_data: CachePadded<ompt::Data>,
    pub unfulfilled: Unfulfilled,
}

impl TeamTasks {
    #[inline]
    pub(super) fn member(&self, number: u32) -> &'static MemberTasks {
        MemberTasks::around(self.waits.members.get(number))
    }

    #[inline]
    pub(super) fn may_have_tasks(&self) -> bool {
        self.hints.queued.has_marks() || self.has_ranked()
    }

    #[inline]
    pub(super) fn has_ranked(&self) -> bool {
        self.hints.ranked.has_marks()
    }

    /// Wakes a sleeper for a task that has become ready.
    #[inline]
    pub(super) fn call_for_help(&self) {
        self.waits.signal.notify_one(channel::TASKS, channel::DESCENDANTS);
    }
}

/// A member's side of its team's tasks. Cells belong to its thread.
#[repr(C)]
pub(crate) struct MemberTasks {
    pub waits: MemberWaits,
    pub implicit: Task,
    pub(super) retreat: Retreat,
    pub open_work: Cell<Option<OpenWork>>,
    /// Whether the team's hints say that `queue` may have tasks.
    mark: CachePadded<Mark>,
    hints: CachePadded<TaskHints>,
    pub ranked: CachePadded<Ranked<TaskRef>>,
    pub queue: Queue,
    pub(super) post: Post,
    /// The last phase in which it yielded its core for a taskloop.
    pub(super) made_way_in: Cell<u64>,
}

impl MemberTasks {
    /// The caller must call `settle` once the record is in its place.
    pub fn new(team: &'static TeamTasks, number: u32) -> Self {
        Self {
            waits: MemberWaits::new(&team.waits, number),
            implicit: Task::default(),
            retreat: Default::default(),
            mark: Default::default(),
            open_work: Cell::new(None),
            hints: Default::default(),
            ranked: Default::default(),
            queue: Default::default(),
            post: Default::default(),
            made_way_in: Cell::new(0),
        }
    }

    pub fn settle(&'static self) {
        self.implicit.member.set(Some(self));
        self.waits.team.members.push(&self.waits);
    }

    #[inline(always)]
    pub(super) fn around(waits: &'static MemberWaits) -> &'static Self {
        const _: () = assert!(offset_of!(MemberTasks, waits) == 0);
        // SAFETY: only `new` makes a `MemberWaits`, as this record's first field.
        unsafe { &*(std::ptr::from_ref(waits) as usize as *const Self) }
    }

    #[inline(always)]
    pub(super) fn team(&self) -> &'static TeamTasks {
        const _: () = assert!(offset_of!(TeamTasks, waits) == 0);
        // SAFETY: `new` has taken it from a `TeamTasks`, whose first field it is.
        unsafe { &*(std::ptr::from_ref(self.waits.team) as usize as *const TeamTasks) }
    }

    #[inline(always)]
    pub(super) fn size(&self) -> u32 {
        self.waits.size.get()
    }

    #[inline]
    pub fn implicit_task(&'static self) -> TaskRef {
        TaskRef((&self.implicit).into())
    }

    #[inline]
    fn hints(&self, word: fn(&TaskHints) -> &HintWord) -> Hints<impl Fn(u32) -> &'static HintWord> {
        let team = self.team();
        let words = move |first| word(if first == 0 { &team.hints } else { &team.member(first).hints });
        Hints { number: self.waits.number, words }
    }

    pub(super) fn hints_of(&self, is_ranked: bool) -> Hints<impl Fn(u32) -> &'static HintWord> {
        self.hints(if is_ranked { |hints| &hints.ranked } else { |hints| &hints.queued })
    }

    /// The first result that `visit` gives for the mates that may have queued tasks, nearest first.
    #[inline]
    pub(super) fn find_queued<T>(&self, mut visit: impl FnMut(&'static Self) -> Option<T>) -> Option<T> {
        let mate = |number| if number == self.waits.number { None } else { visit(self.team().member(number)) };
        self.hints(|hints| &hints.queued).find(self.size(), mate)
    }

    /// The same for ranked tasks. This member is among those visited.
    pub(super) fn find_ranked<T>(&self, mut visit: impl FnMut(&'static Self) -> Option<T>) -> Option<T> {
        self.hints(|hints| &hints.ranked).find(self.size(), |number| visit(self.team().member(number)))
    }

    /// Offers a task that is ready to the team. For the member's own thread, whose task is `current`.
    #[inline(always)]
    pub(super) fn offer(&self, task: TaskRef, current: TaskRef) {
        if task.has(Flags::HAS_PRIORITY) || !self.queue.push(task.0) {
            note_ranked(current);
            self.push_ranked(&[task]);
        } else {
            self.mark.set(self.size(), || self.flip_mark());
        }
        self.team().call_for_help();
    }

    /// Offers what a thief has taken from a mate's queue and will not run next. They become visible all at once.
    #[inline(always)]
    pub(super) fn offer_loot(&self, tasks: &[NonNull<Task>], current: TaskRef) {
        if tasks.is_empty() || !self.queue.push_all(tasks) {
            return tasks.iter().for_each(|&task| self.offer(TaskRef(task), current));
        }
        self.mark.set(self.size(), || self.flip_mark());
        self.team().call_for_help();
    }

    #[inline(never)]
    fn flip_mark(&self) {
        self.hints(|hints| &hints.queued).flip();
    }

    /// Spares team mates a look at this queue, if it is empty. For the member's own thread.
    #[inline]
    pub fn withdraw_mark(&self) {
        if self.mark.withdraw(|| self.queue.is_surely_empty(), || self.flip_mark()) {
            self.team().call_for_help();
        }
    }

    /// The same for a mate's queue, where [`Mark`] allows that.
    #[inline]
    pub(super) fn withdraw_mark_of(&self, mate: &Self) {
        if self.size() > GROUP {
            mate.withdraw_mark();
        }
    }

    /// For any thread.
    #[cold]
    pub(super) fn push_ranked(&self, tasks: &[TaskRef]) {
        let priority = |task: TaskRef| match task.state() {
            State::Closed => FULFILLED,
            _ if task.has(Flags::HAS_PRIORITY) => task.priority.get(),
            _ => 0,
        };
        self.change_ranked(|waiting| tasks.iter().for_each(|&task| waiting.push(priority(task), task)));
    }

    /// For any thread.
    pub(super) fn change_ranked<T>(&self, change: impl FnOnce(&mut Waiting<TaskRef>) -> T) -> T {
        self.ranked.change(change, || _ = self.hints(|hints| &hints.ranked).flip())
    }
}

/// Has the current task, and those that wait beneath it in this team, look at the ranked list before the deque.
#[cold]
fn note_ranked(current: TaskRef) {
    let beneath = |task: &TaskRef| task.interrupted.get().filter(|_| !task.has(Flags::IMPLICIT | Flags::INITIAL));
    // Only the current task ever loses the flag, so all beneath one that has it have it too.
    for task in std::iter::successors(Some(current), beneath).take_while(|task| !task.has(Flags::HAS_RANKED)) {
        task.add_flags(Flags::HAS_RANKED);
    }
}
