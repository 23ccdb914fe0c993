//! Task reductions whose copies the runtime makes and combines.

use super::TeamSync;
use crate::events::shielded;
use crate::task::{ReductionVariable, Reductions};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::AcqRel};

impl TeamSync {
    /// Has the innermost taskgroup, which has no tasks yet, reduce into `variables` when it ends.
    pub fn reduce_in_group(self, variables: Vec<impl ReductionVariable + 'static>) {
        let members = self.0.member().size();
        let reductions = Arc::new(Reductions::of(&variables, Reductions::make_copies(&variables, members)));
        let kept = Arc::clone(&reductions);
        // SAFETY: it is called once the group's tasks have finished.
        let on_end = move || unsafe { kept.absorb_copies(&variables, members) };
        self.0.tasks.set_group_reductions(reductions, Some(Box::new(on_end)));
    }

    /// Begins a group for a reduction with the `task` modifier. All members share one set of copies. The last to end its
    /// group combines them into its own variables, which the construct's ordinary reduction then takes. A race
    /// detector hears of no order between those steps, so it is not to see them.
    pub fn begin_team_reduction(self, variables: Vec<impl ReductionVariable + 'static>) {
        let members = self.0.member().size();
        let shared =
            self.share(|| (shielded(|| Reductions::make_copies(&variables, members)), AtomicU32::new(members)));
        let reductions = Arc::new(Reductions::of(&variables, shared.0.clone()));
        let kept = Arc::clone(&reductions);
        let on_end = move || {
            // AcqRel: the last sees what all the others' tasks wrote.
            if shared.1.fetch_sub(1, AcqRel) == 1 {
                // SAFETY: the tasks of every member's group have finished.
                shielded(|| unsafe { kept.absorb_copies(&variables, members) });
            }
        };
        self.0.tasks.begin_hidden_group();
        self.0.tasks.set_group_reductions(reductions, Some(Box::new(on_end)));
    }
}
