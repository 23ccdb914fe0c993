//! Tasks that are ordered by the data that they read and write.
//!
//! Safe code cannot race here, because:
//! - a datum is borrowed mutably for the whole graph, under one name, so only tasks that list that name reach it;
//! - a datum's type names its graph, and one task starts all of a graph's tasks. So all tasks that name a datum are
//!   siblings, and OpenMP's dependences order siblings only;
//! - a task that writes a datum cannot name it a second time;
//! - a task's references end with it;
//! - `dataflow` itself waits for the tasks, also after a panic. There is no guard to forget.

use super::access::{Access, Brand, Data, Lend};
use super::panic::FirstPanic;
use super::runtime::{Context, Runtime};
use super::tasks::in_team;
use ompt::{Dependence, DependenceKind};
use smallvec::SmallVec;
use std::cell::Cell;
use std::marker::PhantomData;

/// Starts the tasks of a [`dataflow`]. They may borrow what lives for `'env`.
///
/// A task's references cannot outlast it:
///
/// ```compile_fail,E0521
/// let (mut value, kept) = (0, std::sync::Mutex::new(None));
/// omp_runtime::dataflow(|graph| graph.spawn(graph.data(&mut value).write(), |it| *kept.lock().unwrap() = Some(it)));
/// ```
///
/// A value cannot be used behind the graph's back, or be given to it twice:
///
/// ```compile_fail,E0499
/// let mut value = 0;
/// omp_runtime::dataflow(|graph| _ = (graph.data(&mut value), graph.data(&mut value)));
/// ```
///
/// It must outlive the graph:
///
/// ```compile_fail,E0597
/// omp_runtime::dataflow(|graph| {
///     let mut local = 0;
///     graph.spawn(graph.data(&mut local).write(), |local| *local = 1);
/// });
/// ```
///
/// A task cannot add to its own graph, nor can another graph use this one's data. A task can start a graph of its own
/// on the references that it has been given.
///
/// ```compile_fail,E0277
/// let mut value = 0;
/// omp_runtime::dataflow(|graph| {
///     let value = graph.data(&mut value);
///     graph.spawn(value.read(), move |_| graph.spawn(value.write(), |value| *value = 1));
/// });
/// ```
///
/// ```compile_fail
/// fn mix<'a, 'b: 'a>(graph: &omp_runtime::Graph<'a, 'static>, value: omp_runtime::Data<'b, u32>) {
///     graph.spawn(value.write(), |value| *value = 1);
/// }
/// ```
pub struct Graph<'graph, 'env: 'graph> {
    /// The parent of all tasks.
    context: Context,
    panic: &'graph FirstPanic,
    last_name: Cell<u64>,
    brand: Brand<'graph>,
    environment: PhantomData<&'env mut &'env ()>,
}

/// Runs `body`, which starts tasks, and waits for them. The tasks run side by side where their data allows it, and
/// leave the data as if each had run when it was started.
///
/// After a panic, tasks that have not begun are dropped, and the panic is passed on when the others have finished.
///
/// ```
/// let (mut left, mut right, mut sum) = (0, 0, 0);
/// omp_runtime::dataflow(|graph| {
///     let (left, right, sum) = (graph.data(&mut left), graph.data(&mut right), graph.data(&mut sum));
///     graph.spawn(left.write(), |left| *left = 20);
///     graph.spawn(right.write(), |right| *right = 22);
///     graph.spawn((left.read(), right.read(), sum.write()), |(left, right, sum)| *sum = left + right);
/// });
/// assert_eq!(sum, 42);
/// ```
pub fn dataflow<'env, R: Send>(body: impl for<'graph> FnOnce(&Graph<'graph, 'env>) -> R + Send) -> R {
    in_team(|runtime| {
        let panic = FirstPanic::default();
        let build = || {
            body(&Graph {
                context: runtime.context(),
                panic: &panic,
                last_name: Cell::new(0),
                brand: PhantomData,
                environment: PhantomData,
            })
        };
        // SAFETY: `catch` does not unwind.
        let result = unsafe { runtime.group(|| panic.catch(build)) };
        panic.resume();
        result.expect("the body did not panic")
    })
}

impl<'graph> Graph<'graph, '_> {
    /// Hands `value` over to the graph's tasks, until the graph ends.
    pub fn data<T: ?Sized>(&self, value: &'graph mut T) -> Data<'graph, T> {
        self.last_name.update(|name| name + 1);
        Data::new(value, self.last_name.get())
    }

    /// `#pragma omp task depend(...)`: runs `work` on references to the data in `access`, once the earlier tasks that
    /// conflict with it have finished.
    ///
    /// # Panics
    /// If `access` writes a datum and also names it a second time.
    pub fn spawn<A, F>(&self, access: A, work: F)
    where
        A: Access<'graph> + 'graph,
        F: for<'task> FnOnce(<A as Lend<'task>>::References) + Send + 'graph,
    {
        let runtime = Runtime::current();
        assert!(runtime.context() == self.context, "only the body of a graph can start its tasks");
        let dependences = checked_dependences(&access);
        let panic = self.panic;
        let run = move || {
            if !panic.has_happened() {
                // SAFETY: the dependences keep conflicting tasks away, and `work` cannot keep the references.
                work(unsafe { access.lend() });
            }
        };
        // SAFETY: the group ends within `'graph`, an `Access` may change threads, and `catch` does not unwind.
        unsafe { runtime.spawn(&dependences, move || _ = panic.catch(run)) }
    }
}

/// Lists each datum of `access` once.
fn checked_dependences<'graph>(access: &impl Access<'graph>) -> SmallVec<[Dependence; 6]> {
    let mut dependences = SmallVec::<[Dependence; 6]>::new();
    access.list(&mut dependences);
    dependences.sort_unstable_by_key(|dependence| dependence.variable);
    dependences.dedup_by(|next, last| {
        let is_repeated = next.variable == last.variable;
        let only_reads = next.kind == DependenceKind::In && last.kind == DependenceKind::In;
        assert!(!is_repeated || only_reads, "a task that writes a datum cannot name it twice");
        is_repeated
    });
    dependences
}
