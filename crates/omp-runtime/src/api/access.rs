//! How a task of a [`Graph`](super::Graph) names the data that it reads and writes.

use ompt::{Dependence, DependenceKind};
use std::marker::PhantomData;

/// Ties a value to one graph. The lifetime is invariant, and each call of `dataflow` has one of its own.
pub(super) type Brand<'graph> = PhantomData<*mut &'graph ()>;

/// A value that [`Graph::data`](super::Graph::data) has taken over. Only the graph's tasks can reach it.
pub struct Data<'graph, T: ?Sized> {
    value: *mut T,
    /// What dependences call it. An address would not do: values without a size can share theirs.
    name: u64,
    brand: Brand<'graph>,
}

impl<T: ?Sized> Clone for Data<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: ?Sized> Copy for Data<'_, T> {}

impl<'graph, T: ?Sized> Data<'graph, T> {
    /// No other datum of the graph may have the same `name`.
    pub(super) fn new(value: &'graph mut T, name: u64) -> Self {
        Self { value, name, brand: PhantomData }
    }

    /// `depend(in)`: the task follows the last one that writes the value, and gets a `&T`.
    ///
    /// Readers run side by side, so the value must be `Sync`:
    ///
    /// ```compile_fail,E0277
    /// let mut count = std::cell::Cell::new(0);
    /// let count = &mut count;
    /// omp_runtime::dataflow(|graph| graph.spawn(graph.data(count).read(), |count| count.set(1)));
    /// ```
    pub fn read(self) -> Reading<'graph, T>
    where
        T: Sync,
    {
        Reading(self)
    }

    /// `depend(inout)`: the task follows all earlier ones that name the value, and gets a `&mut T`.
    pub fn write(self) -> Writing<'graph, T>
    where
        T: Send,
    {
        Writing(self)
    }
}

/// What [`Data::read`] gives.
pub struct Reading<'graph, T: ?Sized>(Data<'graph, T>);

/// What [`Data::write`] gives.
pub struct Writing<'graph, T: ?Sized>(Data<'graph, T>);

/// The references that an [`Access`] turns into while its task runs.
///
/// `Outlives` is never given. Its default limits `for<'task>` to the lifetimes that the data outlives.
pub trait Lend<'task, Outlives = &'task Self> {
    type References;

    /// # Safety
    /// For all of `'task` the data is alive, and nothing uses it in a way that conflicts with this access.
    #[doc(hidden)]
    unsafe fn lend(self) -> Self::References;
}

/// The data of one task: a [`Reading`], a [`Writing`], or a tuple, array or vector of accesses.
///
/// # Safety
/// `list` names all that `lend` gives out, which belongs to the graph `'graph` and may be used on another thread.
pub unsafe trait Access<'graph>: for<'task> Lend<'task> {
    #[doc(hidden)]
    fn list(&self, dependences: &mut impl Extend<Dependence>);
}

impl<'task, T: ?Sized> Lend<'task> for Reading<'_, T> {
    type References = &'task T;

    unsafe fn lend(self) -> &'task T {
        // SAFETY: the caller's contract.
        unsafe { &*self.0.value }
    }
}

// SAFETY: it lists its one datum, and `Data::read` asks for `Sync`.
unsafe impl<'graph, T: ?Sized> Access<'graph> for Reading<'graph, T> {
    fn list(&self, dependences: &mut impl Extend<Dependence>) {
        dependences.extend([Dependence { variable: self.0.name, kind: DependenceKind::In }]);
    }
}

impl<'task, T: ?Sized> Lend<'task> for Writing<'_, T> {
    type References = &'task mut T;

    unsafe fn lend(self) -> &'task mut T {
        // SAFETY: the caller's contract.
        unsafe { &mut *self.0.value }
    }
}

// SAFETY: it lists its one datum, and `Data::write` asks for `Send`.
unsafe impl<'graph, T: ?Sized> Access<'graph> for Writing<'graph, T> {
    fn list(&self, dependences: &mut impl Extend<Dependence>) {
        dependences.extend([Dependence { variable: self.0.name, kind: DependenceKind::Inout }]);
    }
}

impl<'task, A: Lend<'task>> Lend<'task> for Vec<A> {
    type References = Vec<A::References>;

    unsafe fn lend(self) -> Self::References {
        // SAFETY: the caller's contract covers each element.
        self.into_iter().map(|access| unsafe { access.lend() }).collect()
    }
}

// SAFETY: it lists and lends what its elements do.
unsafe impl<'graph, A: Access<'graph>> Access<'graph> for Vec<A> {
    fn list(&self, dependences: &mut impl Extend<Dependence>) {
        self.iter().for_each(|access| access.list(dependences));
    }
}

impl<'task, A: Lend<'task>, const N: usize> Lend<'task> for [A; N] {
    type References = [A::References; N];

    unsafe fn lend(self) -> Self::References {
        // SAFETY: the caller's contract covers each element.
        self.map(|access| unsafe { access.lend() })
    }
}

// SAFETY: it lists and lends what its elements do.
unsafe impl<'graph, A: Access<'graph>, const N: usize> Access<'graph> for [A; N] {
    fn list(&self, dependences: &mut impl Extend<Dependence>) {
        self.iter().for_each(|access| access.list(dependences));
    }
}

macro_rules! tuple_access {
    ($($field:tt: $Type:ident),+) => {
        impl<'task, $($Type: Lend<'task>),+> Lend<'task> for ($($Type,)+) {
            type References = ($($Type::References,)+);

            unsafe fn lend(self) -> Self::References {
                // SAFETY: the caller's contract covers each field.
                unsafe { ($(self.$field.lend(),)+) }
            }
        }

        // SAFETY: it lists and lends what its fields do.
        unsafe impl<'graph, $($Type: Access<'graph>),+> Access<'graph> for ($($Type,)+) {
            fn list(&self, dependences: &mut impl Extend<Dependence>) {
                $(self.$field.list(dependences);)+
            }
        }
    };
}
tuple_access!(0: A, 1: B);
tuple_access!(0: A, 1: B, 2: C);
tuple_access!(0: A, 1: B, 2: C, 3: D);
tuple_access!(0: A, 1: B, 2: C, 3: D, 4: E);
tuple_access!(0: A, 1: B, 2: C, 3: D, 4: E, 5: F);
