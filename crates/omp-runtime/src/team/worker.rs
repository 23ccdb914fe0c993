//! A worker's life: it waits at its post, runs its part of each region, and follows the pool's orders.

use super::pool::{Order, RECALL};
use super::{Body, FAN, Participant, report, startup};
use crate::events::{CallSite, Wait};
use crate::os::float_mode::FloatMode;
use crate::sync::tree::{Go, Node};
use crate::task::SchedulingPoint;
use crate::wait::channel;
use ompt::State;

/// What a worker carries from one region to the next.
struct Shift {
    /// The word that last started a region of its team.
    last_go: Go,
    /// Its floating-point mode, if it knows that.
    float_mode: Option<FloatMode>,
}

impl Participant {
    /// For a new worker, before any tool can change what its own new threads would inherit.
    pub(crate) fn start_other_workers(&self) {
        startup::start_others(self.pool.get(), self.member(), &self.tasks.waiter);
    }

    /// Serves as a worker until it is dismissed. `end_for_tool` tells a tool that the thread ends.
    pub(crate) fn serve(&'static self, end_for_tool: impl Fn()) {
        let mut shift = Shift { last_go: self.member().post.last_go.get(), float_mode: None };
        while !self.is_orphan.get() {
            let member = self.member();
            let start_node = member.seat().start_node();
            let Some(order) = self.await_work(start_node, &mut shift) else {
                self.run_region(start_node, &mut shift);
                continue;
            };
            member.tasks.withdraw_mark();
            self.tasks.waiter.sign_off();
            match order {
                Order::MoveTo(next) => {
                    shift.last_go = next.post.last_go.get();
                    self.become_member(next);
                }
                Order::EndForTool | Order::Exit => end_for_tool(),
            }
            member.post.finish_order();
            if matches!(order, Order::Exit) && !self.is_orphan.get() {
                return;
            }
        }
        self.dismiss_workers();
        end_for_tool();
    }

    /// Gives none when a region has started that needs this worker.
    #[inline(always)]
    fn await_work(&'static self, start_node: &Node, shift: &mut Shift) -> Option<Order> {
        let (member, team) = (self.member(), self.team());
        let mut patience = self.tasks.patience(None, channel::FORK, Wait::on(team, State::Idle, CallSite::NONE));
        loop {
            // A worker that has an order is in no region that starts before it has carried that out.
            let go = start_node.go();
            if std::mem::replace(&mut shift.last_go, go) != go && member.number() < go.size() {
                return None;
            }
            if let Some(order) = member.post.order() {
                return Some(order);
            }
            if member.number() >= team.size() {
                member.tasks.withdraw_mark();
                patience.listen_to(&member.post.signal, RECALL);
                patience.pause();
                continue;
            }
            patience.listen_to(team.signal(), channel::FORK | channel::TASKS);
            // The primary thread may still make tasks in the region that this one has left.
            if self.tasks.help(SchedulingPoint::barrier(), None, &mut patience) {
                if self.is_orphan.get() {
                    return Some(Order::Exit);
                }
                shift.float_mode = None;
            } else {
                // Only a crowd needs to know, and asking would slow a short wait.
                patience.are_workers_done = patience.has_lasted()
                    && self.tasks.waiter.is_crowded()
                    && member.seat().have_joined(member.counts.regions.get())();
                patience.pause();
            }
        }
    }

    #[inline(always)]
    fn run_region(&'static self, start_node: &Node, shift: &mut Shift) {
        let (member, team, go) = (self.member(), self.team(), shift.last_go);
        member.waits().size.set(go.size());
        let body = Body::receive(start_node, go);
        if go.size() > FAN && member.seat().fork(go, body.message()) {
            team.signal().notify(channel::FORK);
        }
        self.tasks.waiter.mover.begin_part(go.size());
        self.enter(member, go, body.function());
        let float_mode = team.region().float_mode;
        if let Some(mode) = float_mode.filter(|_| float_mode != shift.float_mode) {
            mode.apply();
        }
        if team.region().observed {
            report::begin_implicit_task(self);
        }
        body.run(self);
        self.finish_implicit_task(member, CallSite::NONE);
        self.tasks.waiter.mover.end_part();
        if member.seat().join(member.counts.regions.get()) {
            team.signal().notify(channel::JOIN);
        }
        // Reading the mode is slow, so it is done while nobody waits for this thread.
        shift.float_mode = float_mode.map(|_| FloatMode::current());
    }
}
