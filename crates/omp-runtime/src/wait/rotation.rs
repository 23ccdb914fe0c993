//! The order in which the members of a crowded team take turns at a core.
//!
//! Threads that yield run in a ring. A member that finds the next one in the ring waiting already is the last of its
//! core to arrive. It keeps the core, which saves one switch at every meeting.
//!
//! All but the pointer is relaxed: it steers a heuristic only.

use super::{MemberWaits, channel};
use crate::sync::signal::Channels;
use std::ptr;
use std::sync::atomic::{
    AtomicPtr, AtomicU64,
    Ordering::{Acquire, Relaxed, Release},
};

/// What a whole team waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Meeting {
    Barrier,
    Join,
    Fork,
}

impl Meeting {
    pub fn awaited_on(channels: Channels) -> Option<Self> {
        let barriers = channel::barrier(0) | channel::barrier(1);
        let meetings = [(barriers, Self::Barrier), (channel::JOIN, Self::Join), (channel::FORK, Self::Fork)];
        meetings.into_iter().find(|(wanted, _)| wanted.0 & channels.0 != 0).map(|(_, meeting)| meeting)
    }

    /// Grows from each of a team's meetings to the next.
    fn ordinal(self, phase: u64) -> u64 {
        2 * phase + u64::from(self == Self::Fork)
    }
}

/// A member's place in the ring. Only threads of one core use it, except just after a move.
#[derive(Default)]
pub struct Rotation {
    /// The ordinal of the meeting that it last waited for.
    awaited: AtomicU64,
    /// Who last ran after it.
    next: AtomicPtr<MemberWaits>,
}

impl Rotation {
    pub fn note_next(&self, member: &'static MemberWaits) {
        // Release: this record's owner reads that member's.
        self.next.store(ptr::from_ref(member).cast_mut(), Release);
    }
}

fn next_mate(member: &MemberWaits) -> Option<&'static MemberWaits> {
    // SAFETY: members' records are never freed. Acquire: pairs with `note_next`.
    unsafe { member.rotation.next.load(Acquire).as_ref() }.filter(|next| ptr::eq(next.team, member.team))
}

/// Whether more than `count` members, with this one, seem to take turns at its core.
pub fn has_more_members_than(member: &MemberWaits, count: u32) -> bool {
    let mates = std::iter::successors(next_mate(member), |mate| next_mate(mate));
    mates.take_while(|&mate| !ptr::eq(mate, member)).nth(count as usize - 1).is_some()
}

/// Notes that `member` waits for `meeting`. True if a yield would only run a mate that cannot go on any sooner.
pub fn is_last_to_await(member: &MemberWaits, meeting: Meeting) -> bool {
    let ordinal = meeting.ordinal(member.phase.get());
    member.rotation.awaited.store(ordinal, Relaxed);
    next_mate(member).is_some_and(|next| next.rotation.awaited.load(Relaxed) >= ordinal)
}

#[test]
fn only_the_last_of_a_ring_to_arrive_keeps_the_core() {
    let team = Box::leak(Box::default());
    let ring: [&MemberWaits; 3] = std::array::from_fn(|at| &*Box::leak(Box::new(MemberWaits::new(team, at as u32))));
    (0..3).for_each(|at| ring[at].rotation.note_next(ring[(at + 1) % 3]));
    assert_eq!([2, 3].map(|count| has_more_members_than(ring[1], count)), [true, false]);
    assert_eq!(ring.map(|member| is_last_to_await(member, Meeting::Barrier)), [false, false, true]);

    ring.iter().for_each(|member| member.phase.update(|phase| phase + 1));
    let region_end = [(0, Meeting::Join), (1, Meeting::Fork), (2, Meeting::Fork), (0, Meeting::Join)];
    assert_eq!(region_end.map(|(at, meeting)| is_last_to_await(ring[at], meeting)), [false, false, false, true]);
}
